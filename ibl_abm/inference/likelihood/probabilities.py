"""The probability that policies give to the choices in a history, with their noise integrated."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ibl_abm.core.arrays import Array, Floats, as_slice, compiled
from ibl_abm.core.errors import InputError
from ibl_abm.core.random import Purpose, stream, uniforms
from ibl_abm.core.simd import mean
from ibl_abm.core.stacking import part_of, stacks
from ibl_abm.engine.batch import Batch, Cohort
from ibl_abm.engine.batch.cohort import Integration
from ibl_abm.engine.choices import draw
from ibl_abm.engine.errors import blamed
from ibl_abm.engine.history import History
from ibl_abm.engine.policy import PREDICTION_ERROR, Policy, prediction_error
from ibl_abm.inference.likelihood.rewriting import Rewriter
from ibl_abm.memory import FixedDraws

_COLUMNS = 30_000  # more would fall out of the processor's cache


class Units(NamedTuple):
    """Rows of a history, each under one policy. A row may come up any number of times.

    Attributes:
        ids: What each one's noise is tied to.
        which: Each one's policy.
        trait_draws: Which of `trait_count` draws of the traits each has.
    """

    rows: Array
    ids: Array
    which: Array
    trait_draws: Array
    trait_count: int


@dataclass
class Chances:
    """Results by trial and unit.

    Attributes:
        of_choice: The probability of the choice that was made.
        quantities: The mean of each that was asked for.
        approximate: Whether some state depended on the policy's own earlier noise.
    """

    of_choice: Floats
    wanted: Sequence[str] = ()
    quantities: dict[str, Floats] = field(default_factory=dict)
    published: set[str] = field(default_factory=set)
    approximate: bool = False

    def fill(
        self,
        history: History,
        policies: Sequence[Policy],
        units: Units,
        trials: range,
        draws: FixedDraws,
    ) -> None:
        """Work out some trials."""
        for policy, own in _cohorts(history, policies, units):
            linear = is_linear(policy)
            step = _COLUMNS // (8 if linear else 1)
            for some, part in _pieces(policy, own, step):
                once = Integration(units.ids[some], 1, draws if linear else None)
                if not self._play(history, part, some, units.rows[some], trials, once):
                    for few, piece in _pieces(part, some, max(_COLUMNS // draws.count, 1)):
                        many = Integration(units.ids[few], draws.count, draws)
                        self._play(history, piece, few, units.rows[few], trials, many)

    def take(self, part: Chances, units: Array) -> None:
        """Fill in the results of some units, which may have played fewer trials."""
        self.of_choice[: len(part.of_choice), units] = part.of_choice
        self.published |= part.published
        self.approximate |= part.approximate
        for name, values in part.quantities.items():
            self._column(name)[: len(values), units] = values

    def _column(self, name: str) -> Floats:
        if name not in self.quantities:
            self.quantities[name] = np.full(self.of_choice.shape, np.nan)
        return self.quantities[name]

    def _play(
        self,
        history: History,
        policy: Policy,
        units: Array,
        rows: Array,
        trials: range,
        how: Integration,
    ) -> bool:
        """Return False, and stop, if the policy turns out to need draws that it was not given."""
        cohort = Cohort(history, rows.repeat(how.copies), Purpose.POLICY, how)
        stacked = part_of(policy, np.arange(len(rows)).repeat(how.copies))
        chosen = history.choices.take(rows, axis=1)
        columns = as_slice(units)
        tutor = Rewriter(history, policy, rows, trials) if policy.revisers else None
        cohort.memory = None if tutor is None else tutor.memory
        for trial in trials:
            batch = Batch(cohort, trial)
            try:
                probabilities = batch.by_option(stacked.probabilities(batch))
                if how.drew and how.draws is None:
                    return False
                found, sound = _mean_of_chosen(probabilities, chosen[trial - 1], how.copies)
                if not sound or batch.open is not None:
                    draw(np.empty(batch.size, np.int16), batch, probabilities, 0)  # to check them
            except Exception as error:
                raise blamed(error, policy, trial) from error.__cause__
            self.of_choice[trial - 1, columns] = found
            if self.wanted:
                own = {"probabilities": probabilities, **batch.quantities}
                own |= prediction_error(stacked, batch) if PREDICTION_ERROR in self.wanted else {}
                self._note(own, batch, units)
            if tutor is not None:
                tutor.learn(trial)
        self.approximate |= how.state_drew
        return True

    def _note(self, quantities: dict[str, Any], batch: Batch, units: Array) -> None:
        self.published.update(quantities)
        for name in filter(quantities.__contains__, self.wanted):
            values = np.asarray(quantities[name])
            if values.dtype.kind not in "biuf":
                raise InputError(
                    f"Cannot average {name!r} over the noise. "
                    "Publish numbers under that name, or leave it out of `record`."
                )
            for column, own in batch.columns(name, values).items():
                means = np.broadcast_to(own, batch.size).reshape(len(units), -1).mean(axis=1)
                self._column(column)[batch.trial - 1, units] = means


def is_linear(policy: Policy) -> bool:
    """Return whether it only mixes choices, so that its mean needs no copy for each draw."""
    return all(vars(type(part)).get("_linear") for part in policy.parts())


def _cohorts(
    history: History, policies: Sequence[Policy], units: Units
) -> Iterator[tuple[Policy, Array]]:
    def quantiles(trait: str, some: Array) -> Floats:
        """A Latin hypercube, the same for everyone."""
        key, places = stream(history.root, Purpose.TRAIT, 0), np.arange(units.trait_count)
        order, within = uniforms(key, 2 * zlib.crc32(trait.encode()), places.astype(np.uint32), 2)
        found: Floats = ((order.argsort() + within) / len(places))[units.trait_draws[some]]
        return found

    return stacks(policies, units.which, np.arange(len(units.rows)), quantiles)


def _pieces(policy: Policy, units: Array, most: int) -> Iterator[tuple[Array, Policy]]:
    for places in np.array_split(np.arange(len(units)), -(-len(units) // most)):
        yield units[places], part_of(policy, places)


@compiled
def _mean_of_chosen(probabilities: Floats, chosen: Array, copies: int) -> tuple[Floats, bool]:
    """Average over each row's copies. Also say whether all were plainly probabilities."""
    total, faults = np.zeros(probabilities.shape[1]), 0
    for option in range(len(probabilities)):
        for i in range(len(total)):
            total[i] += probabilities[option, i]
            faults += probabilities[option, i] < 0
    for i in range(len(total)):
        faults += not abs(total[i] - 1) < 1e-9
    means = np.empty(len(chosen))
    for i in range(len(chosen)):
        if copies == 1:  # a slice would cost ten times as much
            means[i] = probabilities[max(chosen[i], 0), i]
        else:
            means[i] = mean(probabilities[max(chosen[i], 0), i * copies : (i + 1) * copies])
    return means, faults == 0
