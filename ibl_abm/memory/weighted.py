"""Blending at temperature 1 without noise or a prior, where instances count by their strength."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from ibl_abm.core.arrays import Array, Floats, PerRow
from ibl_abm.core.simd import LANES
from ibl_abm.memory.dense import DenseMemory
from ibl_abm.memory.kernels.sums import over_events
from ibl_abm.memory.kernels.weights import Weights


class Recalled(NamedTuple):
    """What is remembered of each option, by option and row. All is 0 where there is no instance.

    Attributes:
        strength: The summed strength of the instances.
        values: The blended utility.
        wins: The blended sign of the utility.
    """

    strength: Floats
    values: Floats
    wins: Floats

    @classmethod
    def of(cls, sums: Floats) -> Self:
        """Turn the three sums of `kernels.sums` into blends."""
        return cls(sums[0], *sums[1:] / np.maximum(sums[0], 1e-300))


class Replayed:
    """What some rows recall on each trial of a finished history.

    It adds up events and not instances, which is several times faster where outcomes seldom repeat.
    """

    def __init__(
        self, memory: DenseMemory, rows: Array, decay: PerRow, utility: Callable[[Floats], Floats]
    ) -> None:
        self._memory, self._rows, self._first = memory, rows, -LANES
        self._utilities = utility(memory.outcomes[: memory.slots].take(rows, axis=1))
        self._weights = Weights(decay, len(rows))

    def at(self, time: int) -> Recalled:
        """Return what is recalled from before this time."""
        if not 0 <= time - self._first < LANES:
            memory, weights, self._first = self._memory, self._weights, time
            weights.cover(time + LANES)
            times = memory.times[: memory.layers_before(time + LANES)]
            table = np.zeros((len(weights.table), time + 2 * LANES))
            table[:, LANES:] = weights.table[:, : time + LANES]
            own = self._rows, memory.used.size, self._utilities
            self._sums = over_events(memory.events, times, time, *own, table, weights.which)
        return Recalled.of(self._sums[time - self._first])
