"""How a model is fitted: as a population where that is asked for and possible, or else without."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from tqdm.auto import tqdm

from ibl_abm.core.errors import InputError, interruptible, pass_on_interrupt
from ibl_abm.core.parameters import Range
from ibl_abm.inference.likelihood.replay import Likelihood
from ibl_abm.inference.models import Model
from ibl_abm.inference.parallel import Workers
from ibl_abm.inference.population.effects import Effect
from ibl_abm.inference.population.result import POPULATION, Population, summarised
from ibl_abm.inference.population.sampler import Posterior, Tried, exact_rounds, rounds
from ibl_abm.inference.result import Fit
from ibl_abm.inference.search_space import Axis, Scale
from ibl_abm.inference.separate import fit_separately

STARTS, FEWEST_PEOPLE = 3, 5
_MOST_VALUES = 200_000
_PROBES = 24


@dataclass(frozen=True)
class Method:
    """A model that is ready to be fitted to some data, or to any part of them.

    Attributes:
        notes: Sentences about what was decided from the data.
        tried: The candidates of earlier population fits, which later ones go on from.
        estimates_only: Whether a population's intervals will go unused. Those of a vague centre
            take far longer than the estimates.
    """

    model: Model
    by: str | None
    notes: tuple[str, ...] = ()
    effects: tuple[Effect, ...] = ()
    tried: Tried = field(default_factory=dict)
    estimates_only: bool = False

    @classmethod
    def of(
        cls,
        model: Model,
        likelihood: Likelihood,
        by: str | None,
        workers: Workers,
        otherwise: str | None = "participant",
        people: int | None = None,
    ) -> Self:
        """Settle what the data decide.

        Where there can be no population, the fits are by `otherwise`. `people` is the number in the
        smallest part that will be fitted.
        """
        data = likelihood.data
        _check(likelihood)
        model = model.with_unit(data)
        if by != POPULATION:
            return cls(model, by)
        whole = replace(model.with_traits(), differs={}).under(likelihood)
        if not whole.free:
            return cls(model, otherwise)
        if reason := _obstacle(whole, likelihood, people or len(data.people[1])):
            instead = (
                "Each person was fitted alone" if otherwise else "One fit was made to everyone"
            )
            lost = " No difference or slope between people was fitted." * bool(model.differs)
            return cls(model, otherwise, (f"{reason} {instead} instead.{lost}",))
        if (size := len(data.people[1]) * len(whole.free)) > _MOST_VALUES:
            raise InputError(
                f"The people times the free parameters come to {size:,}, and a population can have "
                f"{_MOST_VALUES:,}. Fit a sample of the people, or free fewer parameters."
            )
        notes = []
        if (rival := whole.with_own_priors(data)) and rival.free:
            pooled = cls(whole, None).whole_fit(likelihood, workers, starts=1)
            if pooled.table[list(whole.default_priors)].isna().any(axis=None):
                whole = rival
                notes.append(
                    "The problems differ too much in scale to share a prior, so each kept its own."
                )
        axes = whole.space([None], Scale.of(data.experienced), False).axes
        idle = [x for x in _idle(whole, axes, likelihood) if x not in model.differs]
        if 0 < len(idle) < len(axes):
            whole = replace(whole, free={x: own for x, own in whole.free.items() if x not in idle})
            notes.append(f"Not fitted, for lack of any effect on these trials: {', '.join(idle)}.")
        effects: list[Effect] = []
        for name in filter(whole.free.__contains__, axes):
            first = effects[-1].scores.stop if effects else 0
            effects.append(Effect.of(name, axes[name], first, model.differs.get(name), data))
        return cls(whole, by, tuple(notes), tuple(effects))

    def fit(
        self,
        likelihood: Likelihood,
        workers: Workers,
        progress: bool = False,
        starts: int = STARTS,
        intervals: bool = False,
    ) -> Fit:
        """Fit the model. After Ctrl-C, return what is done."""
        starts = Range(1, 50, whole=True).check(starts, "starts")
        model, likelihood = self.model, self.model.judged_by(likelihood)
        if self.by != POPULATION:
            found = fit_separately(model, likelihood, self.by, starts, intervals, workers, progress)
            return replace(found, gaps=[*self.notes, *found.gaps], method=self)
        posterior, interrupted = None, False
        steps = self._rounds(likelihood, workers)
        bar = tqdm(steps, "Fitting", unit=" rounds", leave=False, disable=not progress)
        try:
            with bar, interruptible():
                for posterior in bar:
                    bar.set_postfix(r_hat=posterior.r_hats.max(), draws=int(posterior.sizes.min()))
        except KeyboardInterrupt:
            if posterior is None:
                raise
            interrupted = True
        assert posterior is not None
        population = Population(model, self.effects, posterior.draws)
        facts = {"interrupted": interrupted, "method": self}
        return summarised(population, posterior, likelihood, self.notes, **facts)

    def _rounds(self, likelihood: Likelihood, workers: Workers) -> Iterator[Posterior]:
        for posterior in rounds(self.model, self.effects, likelihood, workers, self.tried):
            yield posterior
        if self.estimates_only:  # for which the chains need not agree about a vague centre
            yield posterior._replace(r_hats=np.where(posterior.vague, 1, posterior.r_hats))
        elif posterior.vague.any():
            yield from exact_rounds(self.model, self.effects, likelihood, workers, posterior)

    def whole_fit(
        self, likelihood: Likelihood, workers: Workers, progress: bool = False, starts: int = STARTS
    ) -> Fit:
        """Fit, and raise unless every fit is done: a part would mislead."""
        found = self.fit(likelihood, workers, progress, starts)
        if found.interrupted:
            raise KeyboardInterrupt
        if found.failures:
            raise InputError(found.cautions[0])
        return found


def _check(likelihood: Likelihood) -> None:
    if len(options := likelihood.data.grid.options) < 2:
        raise InputError(
            f"The only option is {options[0]!r}, so every model is sure of every choice. Name the "
            "others when you read the trials: options=[...]."
        )
    if not likelihood.lapse > 0:
        raise InputError(
            "lapse is 0, so one choice could make a fit impossible. Give a small positive "
            "lapse, such as 0.002."
        )


def _idle(model: Model, axes: Mapping[str, Axis], likelihood: Likelihood) -> list[str]:
    """Return those of the default parameters that change nobody's likelihood.

    A population of such a parameter would show only the prior, and would never converge. At any one
    place a parameter can be hidden by the values of the others, so many places are tried.
    """
    idle, likelihood = list(axes) if model.by_default else [], model.judged_by(likelihood)
    for here, there in np.random.default_rng(0).beta(2, 2, (_PROBES, 2, len(axes))):
        if not idle:
            break
        # The last candidate is `here`. Each of the others has one parameter moved.
        shape = len(idle) + 1, len(likelihood.data.ids)
        values = {
            name: axis.values(np.full(shape, [[b if x == name else a] for x in [*idle, None]]))
            for (name, axis), a, b in zip(axes.items(), here, there, strict=True)
        }
        logs = likelihood.of_candidates(model.at, values)[0]
        changes = abs(logs[:-1] - logs[-1]).max(axis=1)
        idle = [name for name, change in zip(idle, changes, strict=True) if change < 1e-10]
    return idle


def _obstacle(model: Model, likelihood: Likelihood, people: int) -> str:
    """Return the reason that no population can be fitted, or nothing."""
    if people < FEWEST_PEOPLE:
        return f"A population needs at least {FEWEST_PEOPLE} people to fit, and had {people}."
    if any(hasattr(part, "__post_init__") for part in model.policy.parts()):
        return (
            "A policy with __post_init__ cannot have traits; use cached_property for a population."
        )
    if likelihood.recipe is not None:
        one, space = likelihood.of_people(np.zeros(1)), model.space([None], Scale())
        start = space.values(space.start)
        try:
            one.of_candidates(
                model.at, {x: np.full((1, len(one.data.ids)), start[x]) for x in start}
            )
        except Exception as error:  # if it has another cause, the other fits will raise it
            pass_on_interrupt(error)
            return (
                "The scenario's hooks need one value of each parameter, and a population has many."
            )
    return ""
