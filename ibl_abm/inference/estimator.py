"""One maximum-likelihood fit: of one person, or of several together."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.core.random import child_seed
from ibl_abm.data.intervals import FEWEST_UNITS, percentiles, resampled_interval, resamples, too_few
from ibl_abm.engine.policy import Policy
from ibl_abm.inference.likelihood.replay import Likelihood
from ibl_abm.inference.likelihood_surface import Surface
from ibl_abm.inference.models import Model
from ibl_abm.inference.search_space import Scale
from ibl_abm.policies.ibl import with_prior

Map = Callable[..., Iterable[Any]]


class Estimate(NamedTuple):
    """A row of a fit's table, the policy of each level, and the differences between levels."""

    row: dict[str, Any]
    policies: dict[Any, Policy]
    differences: list[dict[str, Any]]
    approximate: bool
    interrupted: bool
    cautions: list[str]
    own_priors: bool = False


class Estimator:
    """Fits a model to all the people of a likelihood. It uses nothing of anyone else."""

    def __init__(
        self, model: Model, likelihood: Likelihood, spread: Map = map, parts: int = 1
    ) -> None:
        self._model, self._likelihood = model.under(likelihood), likelihood
        self._spread, self._parts = spread, parts
        self._codes, self._levels = model.levels(likelihood.data)
        self._space = model.space(self._levels, Scale.of(likelihood.data.experienced))
        self._blocks = [
            (block, self._codes[likelihood.data.places_of(block.data.ids)])
            for block in likelihood.blocks(model.policy, parts)
        ]
        self._surface = Surface(self._evaluate, len(self._space.start), likelihood.seed)
        self._approximate = False
        self._cautions: list[str] = []

    def run(self, starts: int, intervals: bool, interruptible: bool = False) -> Estimate:
        """Search, and then find intervals. If `interruptible`, Ctrl-C gives the best so far."""
        space, surface = self._space, self._surface
        cloud, at_edges, interrupted = None, np.ones(len(space.start), bool), False
        try:
            surface.climb(space.start, starts)
            if rival := self._with_own_priors(starts):
                found = rival.run(starts, intervals, interruptible)
                unset = dict.fromkeys(space.bounds, np.nan)
                return found._replace(row=unset | found.row, own_priors=True)
            if intervals and len(space.start):
                cloud = self._cloud()
            if space.near_bounds(space.values(surface.peak)):
                at_edges = surface.fit_at_edges()
        except KeyboardInterrupt:
            if not (interruptible and len(surface.points)):
                raise
            interrupted = True
        values = space.values(surface.peak)
        near = space.near_bounds(values)
        row = values | self._scores(len(values)) | {"converged": surface.converged}
        row["at_bound"] = "; ".join(
            x for x, at in zip(values, at_edges, strict=True) if at and x in near
        )
        differences = []
        if cloud is not None:
            points, places = np.unique(cloud, axis=0, return_inverse=True)  # resamples share peaks
            spread = pd.DataFrame(space.values_at(points), columns=list(values), dtype=float)
            spread = spread.iloc[places.ravel()]
            row |= {"ridge": _ridges(cloud, list(values), self._method), "interval": self._method}
            row |= self._intervals(values, spread)
            differences = list(self._differences(values, spread))
        priors = self._likelihood.data.priors
        policies = {x: with_prior(self._model.at(values, x), priors) for x in self._levels}
        return Estimate(row, policies, differences, self._approximate, interrupted, self._cautions)

    def _with_own_priors(self, starts: int) -> Estimator | None:
        """Return the fit to make instead, if problems of different scales share no prior well."""
        if (model := self._model.with_own_priors(self._likelihood.data)) is None:
            return None
        rival = partial(Estimator, model, self._likelihood, self._spread, self._parts)
        aic = rival().run(starts, intervals=False).row["aic"]
        return rival() if aic < self._scores(len(self._space.start))["aic"] else None

    def _evaluate(self, points: Floats) -> Floats:
        values = self._space.values_at(points)
        policies = [self._model.at(own, level) for own in values for level in self._levels]
        first = np.arange(len(points))[:, None] * len(self._levels)
        tasks = [(block, first + codes) for block, codes in self._blocks]
        found = list(self._spread(partial(_by_person, policies), tasks))
        self._approximate |= any(approximate for _, approximate in found)
        return np.hstack([totals for totals, _ in found])

    @cached_property
    def _units(self) -> tuple[Array, Array]:
        """Each person's independent unit, and by unit and level whether it was in that level."""
        (people, labels), data = self._likelihood.data.people, self._likelihood.data
        counted, of_person = people >= 0, np.zeros(len(labels), int)
        of_person[people[counted]] = units = pd.factorize(data.units[counted])[0]
        in_level = np.zeros((units.max() + 1, len(self._levels)), bool)
        in_level[units, self._codes[counted]] = True
        return of_person, in_level

    @cached_property
    def _strata(self) -> Array:
        """Units from the same conditions are resampled together, so that none runs empty."""
        return np.unique(self._units[1], axis=0, return_inverse=True)[1].ravel()

    @cached_property
    def _method(self) -> str:
        if len(self._units[0]) == 1:
            return "profile"
        return "bootstrap" if len(self._strata) >= FEWEST_UNITS else "none"

    def _cloud(self) -> Floats:
        """Return the points that span the intervals, which are none where there can be none."""
        if self._method == "profile":
            self._surface.widen_region()
            return self._surface.region()
        if self._method == "none":
            return self._surface.points[:0]
        rng = np.random.default_rng(child_seed(self._likelihood.seed))
        weights = resamples(self._strata, rng)
        return self._surface.resampled_peaks(weights[:, self._units[0]])

    def _scores(self, size: int) -> dict[str, Any]:
        best, choices = float(self._surface.totals.max()), int(self._likelihood.data.scored.sum())
        penalties = {"aic": 2 * size, "bic": size * np.log(choices)}
        criteria = {name: penalty - 2 * best for name, penalty in penalties.items()}
        return {"log_likelihood": best, **criteria, "choices": choices}

    def _intervals(self, values: Mapping[str, float], spread: pd.DataFrame) -> dict[str, float]:
        found = {}
        for label, name in self._model.labels(self._levels).items():
            bearing = [self._model.label(name, level) == label for level in self._levels]
            sample, box = (
                np.asarray(self._units[1][:, bearing].any(axis=1)),
                self._space.bounds[label],
            )
            ends = self._ends(label, values[label], spread[label], [sample])
            found[f"{label}_low"], found[f"{label}_high"] = np.clip(ends, box.low, box.high)
        return found

    def _differences(
        self, values: Mapping[str, float], spread: pd.DataFrame
    ) -> Iterable[dict[str, Any]]:
        for name in self._model.differs:
            for pair in combinations(range(len(self._levels)), 2):
                first, second = (self._model.label(name, self._levels[at]) for at in pair)
                label, estimate = f"{second} - {first}", values[second] - values[first]
                one, other = self._units[1][:, pair].T
                samples = [one] if (one == other).all() else [one, other]
                ends = self._ends(label, estimate, spread[second] - spread[first], samples)
                box = self._space.bounds[first]
                low, high = np.clip(ends, box.low - box.high, box.high - box.low)
                yield {"difference": label, "estimate": estimate, "low": low, "high": high}

    def _ends(
        self, label: str, estimate: float, spread: pd.Series, samples: list[Array]
    ) -> tuple[float, float]:
        """Return the interval of a value from the marked units, or note why there is none."""
        if self._method == "profile":
            return spread.min(), spread.max()
        low, high = resampled_interval(estimate, spread, [self._strata[x] for x in samples])
        if np.isnan(low):
            fewest = min(int(sample.sum()) for sample in samples)
            reason = too_few(fewest, self._likelihood.data.grid.unit)
            if fewest >= FEWEST_UNITS:
                reason = "No two people were in the same conditions, so none can be resampled."
            self._cautions.append(reason if self._method == "none" else f"{label}: {reason}")
        return low, high


def _by_person(policies: list[Policy], task: tuple[Likelihood, Array]) -> tuple[Floats, bool]:
    return task[0].by_person(policies, task[1])


def _ridges(cloud: Floats, names: list[str], method: str) -> str:
    """Name the pairs that trade off over a long stretch, and any that hardly matters alone."""
    if method == "none":
        return ""
    widths = [np.ptp(own if method == "profile" else percentiles(own)) for own in cloud.T]
    found = [name for name, width in zip(names, widths, strict=True) if width > 0.8]
    for i, j in combinations(range(len(names)), 2):
        long = min(widths[i], widths[j]) > 0.02 and max(widths[i], widths[j]) > 0.2
        if long and abs(np.corrcoef(cloud[:, i], cloud[:, j])[0, 1]) > 0.85:
            found.append(f"{names[i]} ~ {names[j]}")
    return "; ".join(found)
