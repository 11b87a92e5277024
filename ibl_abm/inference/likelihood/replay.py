"""`replay`, and the likelihood that fitting maximises."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
lazy from scipy.special import softmax

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.core.distributions import Listed, is_distribution
from ibl_abm.core.errors import InputError, require_known
from ibl_abm.core.parameters import Range
from ibl_abm.core.random import Seed, settle_seed
from ibl_abm.data.facts import TOLD
from ibl_abm.data.trials import Trials
from ibl_abm.engine.engine import Given
from ibl_abm.engine.history import History
from ibl_abm.engine.policy import Policy
from ibl_abm.inference.likelihood import designs
from ibl_abm.inference.likelihood.assignment import Assignment, Fitted, assigned, in_use
from ibl_abm.inference.likelihood.dataset import Dataset
from ibl_abm.inference.likelihood.probabilities import Chances, Units, is_linear
from ibl_abm.memory import FixedDraws
from ibl_abm.simulation.model import Simulation
from ibl_abm.simulation.recipe import Recipe

DRAWS, TRAIT_DRAWS, LAPSE = 256, 64, 0.002
APPROXIMATE = (
    "The likelihood is approximate: the policy's state depends on its own earlier noise, which is "
    "drawn afresh rather than inferred from the choices."
)

_SMOOTH_DRAWS = 32  # with one term integrated exactly, they are as good as DRAWS without
_CELLS = 1_000_000  # of trials, rows and trait draws, for one candidate at a time
_ROWS = 8000  # of candidates that are worked out together, within the processor's cache


@dataclass(frozen=True)
class Likelihood:
    """How likely some data are under any policy. The draws are fixed, so it repeats exactly."""

    data: Dataset
    recipe: Recipe | None  # only if its hooks must run
    seed: int
    draws: int
    trait_draws: int
    lapse: float
    scenario: designs.Scenario | None
    draws_given: bool = True

    @classmethod
    def of(
        cls,
        trials: Trials,
        scenario: designs.Scenario | None,
        rng: Seed,
        draws: int | None,
        trait_draws: int,
        lapse: float | None,
    ) -> Self:
        """Check the settings, and lay out the trials."""
        data, recipe = Dataset.of(trials), None
        if scenario is not None:
            recipe, data = designs.scenario_for(scenario, data)
        elif data.has(TOLD):
            raise InputError(
                "These people had instances put into memory. "
                "Give that scenario, which put them there, with scenario=... or --scenario."
            )
        counts = Range(1, 16_384, whole=True)
        return cls(
            data,
            recipe if recipe and designs.has_code(recipe) else None,
            settle_seed(rng),
            counts.check(DRAWS if draws is None else draws, "draws"),
            counts.check(trait_draws, "trait_draws"),
            Range(0, 1).check(LAPSE if lapse is None else lapse, "lapse"),
            scenario,
            draws is not None,
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def conditions(self) -> dict[str, Any]:
        """The arguments that make it again, for any trials."""
        own = {name: getattr(self, name) for name in ("scenario", "draws", "trait_draws", "lapse")}
        return own | {"rng": self.seed}

    def suited_to(self, policy: Policy) -> Self:
        """Return it with fewer draws, where they suffice and no number was asked for."""
        is_smooth = len(self.data.grid.options) == 2 and is_linear(policy) and not self.recipe
        if self.draws_given or not is_smooth or policy.parameters.get("temperature") is not None:
            return self
        return replace(self, draws=_SMOOTH_DRAWS)

    def part(self, rows: Array) -> Self:
        """Return the likelihood of the rows that are marked."""
        return replace(self, data=self.data.part(rows))

    def of_people(self, people: Array) -> Self:
        """Return the likelihood of the people with these numbers."""
        return self.part(np.isin(self.data.people[0], people))

    def blocks(self, policy: Policy, least: int = 1) -> list[Self]:
        """Split it between people, into parts that each fit in memory."""
        labels = self.data.people[1]
        size = self.data.scored.size * (self.trait_draws if _has_traits([policy]) else 1)
        count = min(max(-(-size // _CELLS), least), len(labels))
        parts = np.array_split(np.arange(len(labels)), count)
        return list(map(self.of_people, parts)) if count > 1 else [self]

    def by_person(self, policies: Sequence[Policy], which: Array) -> tuple[Floats, bool]:
        """Return log-likelihoods by candidate and person, and whether they are approximate.

        `which` gives the policy of each candidate and row.
        """
        size = self.data.scored.size * (self.trait_draws if _has_traits(policies) else 1)
        batches = np.array_split(which, -(-len(which) * size // (3 * _CELLS)))
        return _joined([self._summed(self.chances(policies, x)) for x in batches if len(x)])

    def of_candidates(
        self, policy_at: Callable[[dict[str, Any]], Policy], values: Mapping[str, Floats]
    ) -> tuple[Floats, bool]:
        """Do as `by_person`, for parameter values that are given by candidate and row.

        One policy object then serves thousands of candidates.
        """
        return _joined([self._summed(x) for x in self.each_candidate(policy_at, values)])

    def each_candidate(
        self, policy_at: Callable[[dict[str, Any]], Policy], values: Mapping[str, Floats]
    ) -> Iterator[Chances]:
        """Yield the chances under values by candidate and row, for some candidates at a time."""
        count, rows = next(iter(values.values())).shape
        probe = policy_at({name: Listed(own[0]) for name, own in values.items()})
        traits = self.trait_draws if _has_traits([probe]) else 1
        most = min(_ROWS // rows, 3 * _CELLS // self.data.scored.size) // traits
        for some in np.array_split(np.arange(count), -(-count // max(most, 1))):
            listed = {x: Listed(own[some].repeat(traits, 0).ravel()) for x, own in values.items()}
            yield self.chances([policy_at(listed)], np.zeros((len(some), rows), int))

    def _summed(self, found: Chances) -> tuple[Floats, bool]:
        codes, labels = self.data.people
        by_row = np.log(found.of_choice.clip(1e-300)).sum(axis=0)
        sums = [np.bincount(codes + 1, own, len(labels) + 1)[1:] for own in by_row]
        return np.array(sums), found.approximate

    def replayed(
        self, policy: Assignment, rows: Array, wanted: Sequence[str] = (), spread: Any = map
    ) -> Chances:
        """Return results by trial and row, for the marked rows; NaN where there is none."""
        result = Chances(np.full(self.data.scored.shape, np.nan), wanted)
        own, tasks = self.part(rows), []
        policies, which = assigned(policy, own.data)
        # Traits multiply the work, so those who have none are kept apart.
        varies = np.array([_has_traits([x]) for x in policies])[which]
        for kind in (varies & own.data.counted, ~varies & own.data.counted):
            for block in own.part(kind).blocks(policies[which[kind][0]]) if kind.any() else ():
                theirs = which[own.data.places_of(block.data.ids)]
                used, places = in_use(policies, theirs, block.data)
                tasks.append((block, used, places[None], wanted))
        for (block, *_), found in zip(tasks, spread(_replay_block, tasks), strict=True):
            result.take(found, self.data.places_of(block.data.ids[block.data.counted]))
        return result

    def chances(
        self, policies: Sequence[Policy], which: Array, wanted: Sequence[str] = ()
    ) -> Chances:
        """Return results by trial, candidate and row; a probability of 1 where none is scored."""
        data = self.data
        traits = self.trait_draws if _has_traits(policies) else 1
        shape = (len(data.scored), len(which), traits, len(data.ids))
        found = Chances(np.ones((shape[0], np.prod(shape[1:]))), wanted)
        _, draw, row = np.indices(shape[1:]).reshape(3, -1)
        units = Units(row, data.keys[row], which.repeat(traits, axis=0).ravel(), draw, traits)
        if self.recipe is None:
            found.fill(self._history, policies, units, range(1, shape[0] + 1), self._draws)
        else:
            self._fill_with_hooks(self.recipe, found, policies, units)
        own = found.of_choice.reshape(shape)
        own *= 1 - self.lapse
        own += self.lapse / data.choices_open[:, None, None]
        np.copyto(own, 1, where=~data.scored[:, None, None])
        weights = self._trait_weights(own) if traits > 1 else 1
        found.of_choice = (weights * own).sum(axis=2) if traits > 1 else own[:, :, 0]
        for name, values in found.quantities.items():
            found.quantities[name] = (weights * values.reshape(shape)).sum(axis=2)
        return found

    @cached_property
    def _history(self) -> History:
        return self.data.history(self.seed)

    @cached_property
    def _draws(self) -> FixedDraws:
        return FixedDraws(self.draws, self.seed)

    def _trait_weights(self, chances: Floats) -> Floats:
        """Weigh each draw of the traits by how well it explains that person's earlier choices."""
        logs = np.log(chances.clip(1e-300))
        earlier, totals = logs.cumsum(axis=0) - logs, logs.sum(axis=0)
        codes, labels = self.data.people
        for person in range(len(labels)):
            own = totals[..., codes == person]
            earlier[..., codes == person] += own.cumsum(axis=-1) - own
        weights: Floats = softmax(earlier, axis=2)
        return weights

    def _fill_with_hooks(
        self, recipe: Recipe, found: Chances, policies: Sequence[Policy], units: Units
    ) -> None:
        """Run the scenario for each policy, with the trials given, and note who had which when."""
        for index in np.unique(units.which).tolist():
            given, held = policies[index], designs.for_hooks(policies[index])
            simulation, seats = designs.seated(recipe, self.data, held, self.seed)
            spells = self._spells(simulation, seats)
            if simulation.trial < len(self.data.scored):
                raise InputError(
                    f"{recipe.scenario.__name__} stops before the trials end. "
                    "Make the scenario run for as many trials as the people played."
                )
            if simulation.engine.history.backdated:  # the trials between would recall it too
                raise InputError(
                    f"{recipe.scenario.__name__} puts an instance into memory with an earlier "
                    "time, which a replay cannot follow. Leave out `time=`, or use calibrate."
                )
            own = np.flatnonzero(units.which == index)
            part = Chances(found.of_choice[:, own], found.wanted)
            ends = [first for first, _, _ in spells[1:]] + [simulation.trial + 1]
            for (first, values, which), end in zip(spells, ends, strict=True):
                rows = units.rows[own]
                values = values if held is given else [replace(given, base=x) for x in values]
                some = Units(
                    seats[rows],
                    units.ids[own],
                    which[rows],
                    units.trait_draws[own],
                    units.trait_count,
                )
                if _has_traits(values) and units.trait_count == 1:
                    raise InputError(
                        f"{recipe.scenario.__name__} adds traits during the run. "
                        "Put them in the policy that you fit or replay instead."
                    )
                part.fill(simulation.engine.history, values, some, range(first, end), self._draws)
            found.take(part, own)

    def _spells(
        self, simulation: Simulation, seats: Array
    ) -> list[tuple[int, list[Policy], Array]]:
        """Play the given trials. Return from which trial each assignment of policies held."""
        engine, spells = simulation.engine, list[tuple[int, list[Policy], Array]]()

        def script() -> Given:
            policies = engine.population.policies
            held = list(policies.values), policies.which[seats]
            if not spells or spells[-1][1] != held[0] or (spells[-1][2] != held[1]).any():
                spells.append((simulation.trial + 1, *held))
            return self.data.given(engine.history, seats)

        self.data.prepare(engine.history, seats)
        engine.script = script
        for _ in self.data.scored:
            simulation.step()
        return spells


def _replay_block(task: tuple[Likelihood, list[Policy], Array, Sequence[str]]) -> Chances:
    """Return the results of the rows that count. A forced trial has quantities, but no score."""
    found, data = task[0].chances(*task[1:]), task[0].data
    shown = (data.grid.choices >= 0) & (True if data.grid.present is None else data.grid.present)
    quantities = {x: np.where(shown, own[:, 0], np.nan) for x, own in found.quantities.items()}
    return replace(
        found,
        of_choice=np.where(data.scored, found.of_choice[:, 0], np.nan)[:, data.counted],
        quantities={name: own[:, data.counted] for name, own in quantities.items()},
    )


def _has_traits(policies: Sequence[Policy]) -> bool:
    values = (x for policy in policies for x in policy.parameters.values())
    return any(is_distribution(x) and not isinstance(x, Listed) for x in values)


def _joined(parts: list[tuple[Floats, bool]]) -> tuple[Floats, bool]:
    return np.vstack([logs for logs, _ in parts]), any(approximate for _, approximate in parts)


def replay(
    policy: Assignment,
    trials: Trials,
    *,
    record: Sequence[str] = (),
    scenario: designs.Scenario | None = None,
    lapse: float | None = None,
    draws: int | None = None,
    trait_draws: int | None = None,
    rng: Seed = None,
) -> pd.DataFrame:
    """Compute the probability that a policy gives to each choice that people made.

    The policy goes through each person's real choices and outcomes. The probability of a choice
    depends only on the earlier trials of the same person.

    Args:
        policy: A policy, the name of a preset, a `PolicyBy`, or the result of `fit`. The result of
            `fit` supplies its own scenario, lapse, draws and seed, unless you give others. The
            probabilities then reproduce the log-likelihood of the fit.
        trials: The trials to replay, from real or simulated people.
        record: The names of the policy's quantities to add as columns, such as "blended_values".
            Each quantity is averaged over the policy's noise.
        scenario: The scenario that people played, as a subclass of `Simulation` or a name. Give it
            if its hooks, such as `before_trial`, must run, or if the policy needs to know the
            problems.
        lapse: The share of choices that are assumed to be random. The default is 0.
        draws: The number of random draws over which the policy's noise is averaged on each trial.
            More draws are more exact, but slower. The default is 256.
        trait_draws: The number of random draws over which the policy's traits are averaged for each
            person. A trait is a parameter whose value is a distribution. The default is 64.
        rng: The seed of the random draws. By default a new seed is drawn.

    Returns:
        The DataFrame of `trials.to_frame()`, with the column `p_choice` and the recorded quantities
        added. `p_choice` is the probability of the choice that was made. It is NaN if the choice
        was missed or forced.

    Raises:
        InputError: If `record` names a quantity that the policy does not have, if a `PolicyBy` has
            no policy for someone, if the outcomes were delayed, or if the scenario is needed but
            missing or does not match the trials.

    Examples:
        >>> from ibl_abm import RandomChoice, load_scenario, replay
        >>> trials = load_scenario("rare-events")(participants=2, trials=10, rng=1).run()
        >>> table = replay(RandomChoice(), trials, rng=1)
        >>> table["p_choice"].head(3).tolist()
        [0.5, 0.5, 0.5]
    """
    usual = {"scenario": None, "rng": None, "draws": DRAWS, "trait_draws": TRAIT_DRAWS, "lapse": 0}
    given: dict[str, Any] = dict(
        zip(usual, (scenario, rng, draws, trait_draws, lapse), strict=True)
    )
    conditions: dict[str, Any] = policy.conditions if isinstance(policy, Fitted) else usual
    likelihood = Likelihood.of(
        trials, **conditions | {name: x for name, x in given.items() if x is not None}
    )
    names, grid = [record] if isinstance(record, str) else list(record), trials.grid.by_person()
    found = likelihood.replayed(policy, likelihood.data.counted, names)
    require_known("quantity", names, sorted(found.published), "record")
    if found.approximate:
        warnings.warn(APPROXIMATE, stacklevel=2)
    frame = trials.to_frame()
    for name, values in {"p_choice": found.of_choice, **found.quantities}.items():
        column = np.full(grid.choices.shape, np.nan)
        column[: len(values), likelihood.data.ids] = values
        frame[name] = grid.flat(column)
    return frame
