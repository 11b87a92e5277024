"""Delayed feedback: what was expected is stored, until the outcome arrives and replaces it."""

from collections.abc import Iterable

import numpy as np

from ibl_abm.core.arrays import Floats
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.history import History


def expectations(history: History, decided: Iterable[Batch]) -> Floats:
    """Return what each row's blending expected of its drafted choice; NaN if it did not blend."""
    expected, choices = np.full(history.rows, np.nan), history.choices[history.completed]
    for batch in decided:
        if batch.blends:
            blend, index = next(iter(batch.blends.values())), batch.cohort.index
            expected[index] = batch.of(choices[index], blend.expected_outcomes)
    return expected


def deliver(history: History) -> None:
    """Show the delayed outcomes that are due."""
    for trial, due in list(history.due.items()):
        arriving = (due > 0) & (due <= history.completed)
        if arriving.any():
            history.reveal(trial, np.where(arriving, history.outcomes[trial - 1], np.nan))
            due[arriving] = 0
        if not due.any():
            del history.due[trial]
