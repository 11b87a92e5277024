"""Terms of an option's score that several policies share."""

import numpy as np

from ibl_abm.core.arrays import Array, Floats, PerRow, compiled, of_row
from ibl_abm.engine.batch import Batch


def gaps(values: Floats, rivals: Array | None) -> Floats:
    """Return how far each value lies below the highest of the rivals, or of all if that is None."""
    best = values.max(axis=0, where=True if rivals is None else rivals, initial=-np.inf)
    found: Floats = np.maximum(best - values, 0)
    return found


def followed(trace: Floats, batch: Batch, rate: PerRow) -> Floats:
    """Move a trace, in place, towards 1 for each row's choice and 0 for the other options."""
    _follow(trace, np.asarray(batch.choice), rate)
    return trace


@compiled
def _follow(trace: Floats, choice: Array, rate: PerRow) -> None:
    for option in range(len(trace)):
        for i in range(len(choice)):
            trace[option, i] += of_row(rate, i) * ((choice[i] == option) - trace[option, i])
