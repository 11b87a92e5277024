"""The strength of an instance: the sum of (t - t_i)^-decay over the times that it was seen."""

from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array, Floats, PerRow, compiled, span
from ibl_abm.core.simd import LANES, add_lanes, aligned, lanes_at, transpose, use_wide_vectors
from ibl_abm.core.threads import in_parts
from ibl_abm.memory.kernels.weights import Weights

_CACHE_LINES = 320  # what the fastest cache has room for
_TILE = 512


class Strengths:
    """The strengths of some rows' instances in a `DenseMemory`, trial after trial.

    The sum is exact. One pass over the history gives its share of the next `LANES` trials'
    strengths, and each of those trials adds only what has been seen since.
    """

    def __init__(self, memory: Any, rows: Array, decay: PerRow) -> None:
        self._memory = memory
        self._rows = rows
        self._weights = Weights(decay, len(rows))
        self._ahead = np.empty((0, LANES, len(rows)))
        self._first_time = -LANES
        self._edits, self._births = memory.edits, 0
        self._born = np.zeros(len(rows), np.int64)

    def at(self, time: int) -> Floats:
        """Return strengths by slot and row, from what was seen before this time.

        Rank 0 has the strength of the prior, an instance that is as old as the row's memory.
        """
        memory = self._memory
        memory.settle()
        if memory.born is not None and memory.births != self._births:
            born, self._births = memory.born[self._rows], memory.births
            self._ahead[:, :, np.flatnonzero(born != self._born)], self._born = 0, born
        if memory.edits != self._edits or not 0 <= time - self._first_time < LANES:
            self._start(time)
        strengths = np.empty((memory.slots, len(self._rows)))
        in_parts(
            _catch_up,
            len(self._rows),
            len(strengths),
            strengths,
            self._ahead,
            self._used,
            time - self._first_time,
            time,
            memory.events,
            memory.counts,
            memory.times,
            self._layers,
            memory.layers,
            self._rows,
            self._weights.table,
            self._weights.which,
        )
        if self._births:
            _age_priors(
                strengths[: len(memory.used)],
                time,
                self._born,
                self._weights.table,
                self._weights.which,
            )
        return strengths

    def rest(self) -> None:
        """Give up the room that the lanes take, until they are next needed."""
        self._ahead, self._first_time = np.empty((0, LANES, len(self._rows))), -LANES

    def _start(self, time: int) -> None:
        memory = self._memory
        self._weights.cover(time + LANES)
        self._first_time, self._edits = time, memory.edits
        self._layers, self._used = memory.layers_before(time), memory.used.copy()
        held = sum(self._used.tolist()) - len(self._used)
        first = memory.layers_before(min(self._born.min(), time)) if self._births else 0
        if self._layers - first <= 2 * held:  # lanes would cost more than they save
            self._layers, self._used[:] = first, 1
            return
        if held > len(self._ahead):
            # The rows are written in whole groups.
            self._ahead = np.empty((held * 5 // 4, LANES, -(-len(self._rows) // LANES) * LANES))
        past = (
            memory.events[first:],
            memory.counts[first:],
            time - memory.times[first : self._layers],
        )
        given = self._ahead, self._used, *past, self._rows, self._weights.table, self._weights.which
        in_parts(_look_ahead, len(self._rows), self._layers - first, *given)


@compiled
def _look_ahead(
    ahead: Floats,
    used: Array,
    events: Array,
    counts: Array,
    ages: Array,
    rows: Array,
    weights: Floats,
    which: Array,
    first: int,
    stop: int,
) -> None:
    """Give each slot in use a lane for each coming trial, with the share of these layers."""
    use_wide_vectors()
    options, slots, width = len(used), used.max() * len(used), weights.shape[1]
    tile = max(_CACHE_LINES // (used.sum() - options + 1) // LANES, 2) * LANES
    length = ahead.shape[2]
    lanes = aligned(slots * tile * LANES)  # by slot and row; each group fills one cache line
    for start in range(first, stop, tile):
        size = min(tile, stop - start)
        own_rows, own_decay = rows[start : start + size], which[start:]
        plain = _is_plain(own_rows, weights)
        for slot in range(slots):
            if slot == 0 or 0 < slot // options < used[slot % options]:
                for i in span(slot * tile * LANES, (slot * tile + size) * LANES):
                    lanes[i] = 0.0
        for layer in range(len(ages)):
            if len(counts):
                event, age, count = events[layer], ages[layer], counts[layer]
                for i in span(0, size):
                    row, shares = own_rows[i], lanes_at(weights, own_decay[i] * width + age)
                    add_lanes(lanes, (event[row] * tile + np.int64(i)) * LANES, shares, count[row])
            elif plain:
                event, shares = events[layer, own_rows[0] :], lanes_at(weights, ages[layer])
                for i in span(0, size):
                    add_lanes(lanes, (event[i] * tile + np.int64(i)) * LANES, shares, 1)
            else:
                event, age = events[layer], ages[layer]
                for i in span(0, size):
                    shares = lanes_at(weights, own_decay[i] * width + age)
                    add_lanes(lanes, (event[own_rows[i]] * tile + np.int64(i)) * LANES, shares, 1)
        held = 0
        for slot in range(options, slots):
            if slot // options < used[slot % options]:
                for i in range(0, size, LANES):
                    place = held * LANES * length + start + i
                    transpose(ahead, place, length, lanes, (slot * tile + i) * LANES)
                held += 1


@compiled
def _catch_up(
    strengths: Floats,
    ahead: Floats,
    used: Array,
    lane: int,
    time: int,
    events: Array,
    counts: Array,
    times: Array,
    first_layer: int,
    layers: int,
    rows: Array,
    weights: Floats,
    which: Array,
    first: int,
    last: int,
) -> None:
    """Take one lane of what was worked out ahead, and add the layers since."""
    use_wide_vectors()
    options = len(used)
    for start in range(first, last, _TILE):
        stop = min(start + _TILE, last)
        tile, held, plain = span(start, stop), 0, _is_plain(rows[start:stop], weights)
        for slot in range(options, len(strengths)):
            if slot // options < used[slot % options]:
                for i in tile:
                    strengths[slot, i] = ahead[held, lane, i]
                held += 1
            else:
                for i in tile:
                    strengths[slot, i] = 0.0
        for layer in range(first_layer, layers):
            age = time - times[layer]
            if age > 0 and len(counts):
                for i in tile:
                    share = weights[which[i], np.uint64(age)] * counts[layer, rows[i]]
                    strengths[events[layer, rows[i]], i] += share
            elif age > 0 and plain:
                event, share = events[layer, rows[start] :], weights[0, age]
                for i in tile:
                    strengths[event[i - tile.start], i] += share
            elif age > 0:
                for i in tile:
                    strengths[events[layer, rows[i]], i] += weights[which[i], np.uint64(age)]
        for option in range(options):
            if plain:
                strengths[option, start:stop] = weights[0, time]
            else:
                for i in tile:
                    strengths[option, i] = weights[which[i], np.uint64(time)]


@compiled
def _age_priors(priors: Floats, time: int, born: Array, weights: Floats, which: Array) -> None:
    """Give each option's prior the strength of the row's own age."""
    for option in range(len(priors)):
        for i in range(len(born)):
            priors[option, i] = weights[which[i], np.uint64(max(time - born[i], 1))]


@compiled
def _is_plain(rows: Array, weights: Floats) -> bool:
    """Return whether the rows follow each other and share a decay, so that neither is looked up."""
    gaps = len(weights) - 1
    for i in range(len(rows) - 1):
        gaps += np.uint32(rows[i + 1] - rows[i]) != 1
    return gaps == 0
