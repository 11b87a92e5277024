"""The strength of an instance: the sum of (t - t_i)^-decay over the times that it was seen."""

import numpy as np

from ibl_abm.arrays import Array, Floats, PerRow, compiled
from ibl_abm.errors import InputError
from ibl_abm.memory.instances import Memory
from ibl_abm.simd import LANES, add_lanes, aligned_zeros

_TILE = 128  # rows whose lanes fit in the fastest cache


class Strengths:
    """The strengths of some rows' instances under one decay, trial after trial.

    The sum is exact. Each instance has a lane for each of `LANES` consecutive trials, and an
    event adds its share to all of them at once. So history is read once in `LANES` trials.
    """

    def __init__(self, memory: Memory, rows: Array, decay: PerRow) -> None:
        self._memory = memory
        self._rows = rows
        self._decays, which = np.unique(decay, return_inverse=True)
        self._which = np.broadcast_to(which, len(rows)).astype(np.uint32)
        self._weights = np.empty((0, 0))
        self._lanes = np.empty((0, len(rows), LANES))
        self._first_time = -LANES
        self._layers = 0
        self._edits = memory.edits

    def at(self, time: int) -> Floats:
        """Return strengths by slot and row, from what was seen before this time.

        Rank 0 has the strength of an instance seen at time 0: the prior.
        """
        memory = self._memory
        outgrown = memory.slots > len(self._lanes) or memory.edits != self._edits
        if outgrown or not 0 <= time - self._first_time < LANES:
            self._start(time)
        layers = memory.layers_before(time)
        done, self._layers = self._layers, max(layers, self._layers)
        return _strengths(
            self._lanes,
            self._first_time,
            time,
            memory.events,
            memory.times,
            done,
            layers,
            memory.used,
            self._rows,
            self._weights,
            self._which,
        )

    def _start(self, time: int) -> None:
        if time + 2 * LANES > self._weights.shape[1]:
            self._tabulate_weights(oldest=2 * time + 16 * LANES)
        slots = self._memory.slots
        if slots > len(self._lanes):
            self._lanes = aligned_zeros((slots * 5 // 4, len(self._rows), LANES))
        self._first_time, self._layers, self._edits = time, 0, self._memory.edits

    def _tabulate_weights(self, oldest: int) -> None:
        """Tabulate by decay and by age + LANES. What is yet to be seen weighs nothing."""
        if self._decays[-1] * np.log(oldest) > 700:
            raise InputError(f"A decay of {self._decays[-1]} is too high to compute. Lower it.")
        self._weights = np.zeros((len(self._decays), LANES + oldest))
        self._weights[:, LANES + 1 :] = np.arange(1.0, oldest) ** -self._decays[:, None]


@compiled
def _strengths(
    lanes: Floats,
    first_time: int,
    time: int,
    events: Array,
    times: Array,
    first_layer: int,
    stop_layer: int,
    used: Array,
    rows: Array,
    weights: Floats,
    which: Array,
) -> Floats:
    """Add some layers to the lanes (cleared first, if from layer 0), and read off one time."""
    options, count = len(used), len(rows)
    result = np.empty((used.max() * options, count))
    flat = lanes.ravel()
    for start in range(0, count, _TILE):
        stop = min(start + _TILE, count)
        # Unsigned indices spare Numba its check for negative ones.
        tile = range(np.uint64(start), np.uint64(stop))
        if first_layer == 0:
            for slot in range(options, len(result)):
                flat[(slot * count + start) * LANES : (slot * count + stop) * LANES] = 0
        for layer in range(first_layer, stop_layer):
            age = LANES + first_time - times[layer]
            for i in tile:
                target = np.int64(events[layer, rows[i]]) * count + np.int64(i)
                add_lanes(lanes, target * LANES, weights, which[i] * weights.shape[1] + age)
        for slot in range(len(result)):
            rank, option = divmod(slot, options)
            if rank == 0:
                for i in tile:
                    result[slot, i] = weights[which[i], np.uint64(LANES + time)]
            elif rank < used[option]:
                lane = flat[slot * count * LANES + time - first_time :]
                for i in tile:
                    result[slot, i] = lane[i * np.uint64(LANES)]
            else:
                result[slot, start:stop] = 0
    return result
