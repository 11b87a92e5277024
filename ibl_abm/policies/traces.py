"""The trace of past choices, which several policies keep."""

import numpy as np

from ibl_abm.core.arrays import Array, Floats, PerRow, compiled, of_row
from ibl_abm.engine.batch import Batch


def followed(trace: Floats, batch: Batch, rate: PerRow) -> Floats:
    """Move a trace, in place, towards 1 for each row's choice and 0 for the other options."""
    _follow(trace, np.asarray(batch.choice), rate)
    return trace


@compiled
def _follow(trace: Floats, choice: Array, rate: PerRow) -> None:
    for option in range(len(trace)):
        for i in range(len(choice)):
            trace[option, i] += of_row(rate, i) * ((choice[i] == option) - trace[option, i])
