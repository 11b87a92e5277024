"""The choice in a trial: policies give probabilities, and choices are drawn from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array, Floats, compiled
from ibl_abm.core.errors import InputError
from ibl_abm.core.random import Purpose, stream, substream, uniform
from ibl_abm.core.simd import use_wide_vectors
from ibl_abm.core.threads import in_parts
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.errors import blamed
from ibl_abm.engine.history import History
from ibl_abm.engine.policy import Policy
from ibl_abm.engine.roster import Roster

# Loose enough for probabilities that were computed in single precision.
_TOLERANCE = 1e-6
_TILE = 448


@dataclass
class Decision:
    """How the rows of one cohort chose on one trial. `is_open` is by option, for all rows."""

    policy: Policy
    batch: Batch
    probabilities: Floats
    choices: Array
    is_open: Array | None

    @cached_property
    def quantities(self) -> dict[str, Any]:
        """The decision's quantities by name, each by row or by option and row."""
        return {
            "probabilities": self.probabilities,
            "inertia": self.batch.inertia_decided(self.probabilities, self.choices),
            **self.batch.quantities,
        }


def decide(history: History, policies: Roster[Policy]) -> list[Decision]:
    """Draft every row's choice on the next trial, and return how they came about."""
    trial = history.completed + 1
    key = stream(history.root, Purpose.CHOICE, trial)
    choices = history.draft_choices()
    decisions = []
    for policy, cohort in policies.cohorts():
        batch, drawn = Batch(cohort, trial), choices[cohort.index]
        try:
            probabilities = batch.by_option(policy.probabilities(batch))
            if history.lapses is not None:
                lapses = history.lapses[cohort.index]
                probabilities = batch.by_option(batch.mix(lapses, batch.evenly(), probabilities))
            draw(drawn, batch, probabilities, key)
        except Exception as error:
            raise blamed(error, policy, trial) from error.__cause__
        if history.dictated is not None:
            dictated = history.dictated[trial - 1, cohort.index]
            np.copyto(drawn, dictated, where=dictated >= 0)
        if type(cohort.index) is not slice:
            choices[cohort.index] = drawn
        decisions.append(Decision(policy, batch, probabilities, drawn, history.open.get(trial)))
    return decisions


def draw(drawn: Array, batch: Batch, probabilities: Floats, key: int) -> None:
    """Fill in a choice for each row, or raise if the probabilities are not valid."""
    if batch.run_trial in batch.cohort.history.open:
        _check_open(batch, probabilities, batch.cohort.history.open[batch.run_trial])
    given = drawn, probabilities, key, batch.cohort.rows
    if (faulty := min(in_parts(_draw, batch.size, len(probabilities), *given))) < batch.size:
        raise _not_probabilities(batch, probabilities, faulty)


def _check_open(batch: Batch, probabilities: Floats, is_open: Array) -> None:
    option, i = _closed_chance(probabilities, is_open, batch.cohort.rows)
    if option >= 0:
        raise InputError(
            f"participant {batch.cohort.id_of(i)} might choose {batch.options[option]!r}, which "
            "is closed. Choose among participant.options, or those that batch.open marks."
        )


def _not_probabilities(batch: Batch, probabilities: Floats, i: int) -> InputError:
    given = dict(zip(batch.options, probabilities[:, i].tolist(), strict=True))
    return InputError(
        f"participant {batch.cohort.id_of(i)} got the probabilities {given}, which sum to "
        f"{sum(given.values()):g}. Return numbers from 0 to 1 that sum to 1 over the options."
    )


@compiled
def _closed_chance(probabilities: Floats, is_open: Array, rows: Array) -> tuple[int, int]:
    """Return an option and a row for which a closed option has a chance, or -1 for both."""
    for option in range(len(probabilities)):
        for i in range(len(rows)):
            if (probabilities[option, i] > 0) > is_open[option, rows[i]]:
                return option, i
    return -1, -1


@compiled
def _draw(drawn: Array, probabilities: Floats, key: int, rows: Array, first: int, stop: int) -> int:
    """Draw an option for each row. Return the first row with invalid chances, or `len(rows)`."""
    use_wide_vectors()
    row_key, totals = substream(key, 0), np.empty(_TILE)
    for start in range(first, stop, _TILE):
        size, faults = min(_TILE, stop - start), 0
        choices, own_rows = drawn[start:], rows[start:]
        for i in range(size):
            totals[i], choices[i] = 0.0, 0
        for option in range(len(probabilities)):
            chances = probabilities[option, start:]
            for i in range(size):
                totals[i] += chances[i] if chances[i] >= -_TOLERANCE else np.nan
        for i in range(size):
            faults += not abs(totals[i] - 1) <= _TOLERANCE
        for i in range(size if faults else 0):
            if not abs(totals[i] - 1) <= _TOLERANCE:
                return start + i
        for i in range(size):
            totals[i] *= uniform(row_key, own_rows[i])
        for option in range(len(probabilities) - 1):
            chances = probabilities[option, start:]
            for i in range(size):
                totals[i] -= chances[i]
                choices[i] += totals[i] > 0
    return len(rows)
