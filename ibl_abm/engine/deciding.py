"""The first half of a trial: policies give probabilities, and choices are drawn from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ibl_abm.arrays import Array, Floats, compiled
from ibl_abm.batch import Batch
from ibl_abm.draws import Purpose, stream, substream, uniform
from ibl_abm.engine.blame import blamed
from ibl_abm.engine.roster import Roster
from ibl_abm.errors import InputError
from ibl_abm.history import History
from ibl_abm.policies.base import Policy

# Loose enough for probabilities that were computed in single precision.
_TOLERANCE = 1e-6


@dataclass
class Decision:
    """How the rows of one cohort chose on one trial."""

    policy: Policy
    batch: Batch
    probabilities: Floats
    choices: Array

    @cached_property
    def quantities(self) -> dict[str, Any]:
        """All that is known of it by name, each by row or by option and row."""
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
        batch = Batch(cohort, trial)
        try:
            probabilities = batch.by_option(policy.probabilities(batch))
            drawn = checked_probabilities(batch, probabilities, key)
        except Exception as error:
            raise blamed(error, policy, trial) from error.__cause__
        choices[cohort.index] = drawn
        decisions.append(Decision(policy, batch, probabilities, drawn))
    return decisions


def checked_probabilities(batch: Batch, probabilities: Floats, key: int = 0) -> Array:
    """Return a choice drawn for each row, or raise if its probabilities are none."""
    if (is_open := batch.open) is not None:
        _check_open(batch, probabilities, is_open)
    drawn, faults = _draw(probabilities, key, batch.cohort.rows)
    if faults:
        raise _not_probabilities(batch, probabilities, int(drawn.argmin()))
    return drawn


def _check_open(batch: Batch, probabilities: Floats, is_open: Array) -> None:
    for option, i in np.argwhere((probabilities > 0) & ~is_open)[:1]:
        raise InputError(
            f"participant {batch.cohort.rows[i] + 1} might choose {batch.options[option]!r}, which "
            "is closed. Choose among participant.options, or those that batch.open marks."
        )


def _not_probabilities(batch: Batch, probabilities: Floats, i: int) -> InputError:
    given = dict(zip(batch.options, probabilities[:, i].tolist(), strict=True))
    return InputError(
        f"participant {batch.cohort.rows[i] + 1} got the probabilities {given}, which sum to "
        f"{sum(given.values()):g}. Return numbers from 0 to 1 that sum to 1 over the options."
    )


@compiled
def _draw(probabilities: Floats, key: int, rows: Array) -> tuple[Array, int]:
    """Draw an option for each row; -1 where its probabilities are none. Count those too."""
    count, row_key = len(rows), substream(key, 0)
    total = np.zeros(count)
    for option in range(len(probabilities)):
        for i in range(count):
            p = probabilities[option, i]
            total[i] += p if p >= -_TOLERANCE else np.nan
    choices, faults = np.empty(count, np.int16), 0
    for i in range(count):
        faulty = not abs(total[i] - 1) <= _TOLERANCE
        choices[i] = -faulty
        faults += faulty
        total[i] *= uniform(row_key, rows[i])
    if faults == 0:
        for option in range(len(probabilities) - 1):
            for i in range(count):
                total[i] -= probabilities[option, i]
                choices[i] += total[i] > 0
    return choices, faults
