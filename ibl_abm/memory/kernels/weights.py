"""What one sight of an instance adds to its strength: age^-decay."""

import numpy as np

from ibl_abm.core.arrays import PerRow
from ibl_abm.core.errors import InputError


class Weights:
    """A table of them, since a power is slow to compute.

    Attributes:
        table: By decay and by age. Age 0 has no weight.
        which: The line of each row's decay.
    """

    def __init__(self, decay: PerRow, rows: int) -> None:
        shared = type(decay) is float
        self._decays, which = (np.array([decay]), 0) if shared else np.unique(decay, False, True)
        self.which = np.full(rows, which, np.uint32)
        self.table = np.empty((0, 0))

    def cover(self, age: int) -> None:
        """See that the table reaches an age."""
        if age < self.table.shape[1]:
            return
        oldest = 2 * age + 112
        if self._decays[-1] * np.log(oldest) > 700:
            raise InputError(f"A decay of {self._decays[-1]} is too high to compute. Lower it.")
        self.table = np.zeros((len(self._decays), oldest))
        self.table[:, 1:] = np.arange(1.0, oldest) ** -self._decays[:, None]
