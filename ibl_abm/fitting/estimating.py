"""One maximum-likelihood fit: of one person, or of several together."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ibl_abm.arrays import Array, Floats
from ibl_abm.errors import InputError, unknown
from ibl_abm.fitting.space import Free, Space, is_searchable, named_bounds
from ibl_abm.fitting.surface import Surface
from ibl_abm.likelihood.dataset import Dataset
from ibl_abm.likelihood.replaying import Likelihood
from ibl_abm.policies.base import Policy
from ibl_abm.simulation.naming import Setting

Map = Callable[..., Iterable[Any]]

ENOUGH_PEOPLE = 10
"""With fewer, a bootstrap over people is too coarse, and intervals come from the profile."""

_MOST_LEVELS = 12


@dataclass(frozen=True)
class Model:
    """A policy, and what is free in it. `differing` has a value for each level of `column`."""

    policy: Policy
    free: dict[str, Any]
    differing: tuple[str, ...] = ()
    column: str | None = None

    @classmethod
    def of(cls, policy: Policy, free: Free, differs: Mapping[str, str] | None) -> "Model":
        """Check the names and the bounds."""
        values, ranges, differs = policy.parameters, policy.ranges, differs or {}
        own = [name for name, value in values.items() if is_searchable(value, ranges.get(name))]
        if not isinstance(differs, Mapping) or len(set(differs.values())) > 1:
            raise InputError(
                f"differs is {differs!r}. Give one column, as in {{'p': 'condition'}}."
            )
        wanted = named_bounds(free, own)
        wanted |= {name: None for name in differs if name not in wanted}
        for name in wanted.keys() - ranges.keys():
            raise unknown("parameter", name, ranges, type(policy).__name__)
        model = cls(policy, wanted, tuple(differs), next(iter(differs.values()), None))
        model.space([None])
        return model

    def levels(self, data: Dataset) -> tuple[Array, list[Any]]:
        """Return each row's level as a number, and the levels."""
        if self.column is None:
            return np.zeros(len(data.ids), int), [None]
        values = pd.Series(data.by_row(self.column))
        levels = sorted(values[data.counted].unique().tolist())
        if len(levels) > _MOST_LEVELS:
            raise InputError(
                f"{self.column!r} has {len(levels)} values. Use {_MOST_LEVELS} at most."
            )
        return pd.Index(levels).get_indexer(pd.Index(values)).clip(0), levels

    def space(self, levels: list[Any]) -> Space:
        """Return what is searched."""
        values, ranges = self.policy.parameters, self.policy.ranges
        names = {self.label(name, level): name for name in self.free for level in levels}
        settings = {
            x: Setting("policy", name, values[name], ranges[name]) for x, name in names.items()
        }
        return Space(settings, {x: self.free[name] for x, name in names.items()}, warped=True)

    def label(self, name: str, level: Any) -> str:
        """Return a parameter's name in the results."""
        return f"{name}[{level}]" if name in self.differing else name

    def at(self, values: Mapping[str, float], level: Any) -> Policy:
        """Return the policy of one level."""
        return self.policy.replace(**{name: values[self.label(name, level)] for name in self.free})


class Estimate(NamedTuple):
    """A row of a fit's table, the policy of each level, and the differences between levels."""

    row: dict[str, Any]
    policies: dict[Any, Policy]
    differences: list[dict[str, Any]]
    approximate: bool
    interrupted: bool


class Estimator:
    """Fits a model to all the people of a likelihood."""

    def __init__(
        self, model: Model, likelihood: Likelihood, spread: Map = map, parts: int = 1
    ) -> None:
        self._model, self._likelihood, self._spread = model, likelihood, spread
        self._codes, self._levels = model.levels(likelihood.data)
        self._space = model.space(self._levels)
        self._blocks = likelihood.blocks(model.policy, parts)
        self._surface = Surface(self._evaluate, len(self._space.start), likelihood.seed)
        self._approximate = False

    def run(self, starts: int, intervals: bool, interruptible: bool = False) -> Estimate:
        """Search, and then find intervals. If `interruptible`, Ctrl-C gives the best so far."""
        cloud, method, interrupted = None, "", False
        try:
            self._surface.climb(self._space.start, starts)
            if intervals and len(self._space.start):
                cloud, method = self._cloud()
        except KeyboardInterrupt:
            if not (interruptible and len(self._surface.points)):
                raise
            interrupted = True
        values = self._space.values(self._surface.peak)
        row = values | self._scores(len(values))
        row["at_bound"] = "; ".join(self._space.at_bounds(values))
        differences = []
        if cloud is not None:
            spread = pd.DataFrame(map(self._space.values, cloud))
            ends = [0.025, 0.975] if method == "bootstrap" else [0, 1]
            row |= {"ridge": _ridges(cloud, list(values), ends), "interval": method}
            for name in values:
                row[f"{name}_low"], row[f"{name}_high"] = spread[name].quantile(ends)
            differences = list(self._differences(values, spread)) if method == "bootstrap" else []
        policies = {level: self._model.at(values, level) for level in self._levels}
        return Estimate(row, policies, differences, self._approximate, interrupted)

    def _evaluate(self, points: Floats) -> Floats:
        values = [self._space.values(point) for point in points]
        policies = [self._model.at(own, level) for own in values for level in self._levels]
        levels = pd.Series(self._codes, self._likelihood.data.ids)
        first = np.arange(len(points))[:, None] * len(self._levels)
        tasks = [(x, first + levels[x.data.ids].to_numpy()) for x in self._blocks]
        found = list(self._spread(partial(_by_person, policies), tasks))
        self._approximate |= any(approximate for _, approximate in found)
        return np.hstack([totals for totals, _ in found])

    def _cloud(self) -> tuple[Floats, str]:
        people, labels = self._likelihood.people
        if len(labels) < ENOUGH_PEOPLE:
            self._surface.widen_region()
            return self._surface.region(), "profile"
        # Those who were in the same conditions are resampled together, so that none runs empty.
        conditions = pd.Series(self._codes).groupby(people).agg(frozenset).drop(-1, errors="ignore")
        return self._surface.resampled_peaks(pd.factorize(conditions)[0]), "bootstrap"

    def _scores(self, size: int) -> dict[str, Any]:
        best, choices = float(self._surface.totals.max()), int(self._likelihood.data.scored.sum())
        penalties = {"aic": 2 * size, "bic": size * np.log(choices)}
        criteria = {name: penalty - 2 * best for name, penalty in penalties.items()}
        return {"log_likelihood": best, **criteria, "choices": choices}

    def _differences(
        self, values: Mapping[str, float], peaks: pd.DataFrame
    ) -> Iterable[dict[str, Any]]:
        for name in self._model.differing:
            for pair in combinations(self._levels, 2):
                first, second = (self._model.label(name, level) for level in pair)
                low, high = (peaks[second] - peaks[first]).quantile([0.025, 0.975])
                estimate = values[second] - values[first]
                yield {
                    "difference": f"{second} - {first}",
                    "estimate": estimate,
                    "low": low,
                    "high": high,
                }


def _by_person(policies: list[Policy], task: tuple[Likelihood, Array]) -> tuple[Floats, bool]:
    return task[0].by_person(policies, task[1])


def _ridges(cloud: Floats, names: list[str], ends: list[Any]) -> str:
    """Name the pairs that trade off over a long stretch, and any that hardly matters alone."""
    widths = np.ptp(np.quantile(cloud, ends, axis=0), axis=0)
    found = [name for name, width in zip(names, widths, strict=True) if width > 0.8]
    for i, j in combinations(range(len(names)), 2):
        long = min(widths[i], widths[j]) > 0.02 and max(widths[i], widths[j]) > 0.2
        if long and abs(np.corrcoef(cloud[:, i], cloud[:, j])[0, 1]) > 0.85:
            found.append(f"{names[i]} ~ {names[j]}")
    return "; ".join(found)
