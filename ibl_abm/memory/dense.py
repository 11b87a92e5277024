"""Memory for tasks without situations, in which every instance counts on every trial."""

import math
from collections.abc import Iterator

import numpy as np

from ibl_abm.core.arrays import Array, Floats, PerRow, compiled, grown, span, widened
from ibl_abm.core.simd import use_wide_vectors
from ibl_abm.core.threads import in_parts
from ibl_abm.memory.candidates import Candidates
from ibl_abm.memory.instances import Event, Memory, Retrieval, check_room
from ibl_abm.memory.kernels.strength import Strengths
from ibl_abm.memory.situations import Situations

_TILE = 1024


class DenseMemory(Memory):
    """Arrays with a place for each instance of each row, which are fast to work through.

    A row's instances of one option are ranked by first appearance, and live in slot
    `rank * options + option`. Rank 0 is kept for the prior. A layer of events holds, for each row,
    the slot that was seen at that layer's time, or 0 if the row saw nothing.

    Attributes:
        outcomes: By slot and row; NaN where the row has no such instance.
        used: For each option, the number of ranks that any row uses.
        slots: The number of slots that any row may use.
        events: Slots, by layer and row.
        counts: How often each event was seen at its time, by layer and row. It is empty while that
            is always once.
        times: The time of each layer, in rising order.
        edits: How often the past was changed, rather than added to.
    """

    def __init__(self, options: int, rows: int, layers: int, situations: Situations) -> None:
        super().__init__(options, rows, layers, situations)
        self.outcomes = np.full((4 * options, rows), np.nan)
        self.used = np.ones(options, np.int64)
        self.slots = options
        self.events: Array = np.empty((layers, rows), np.uint8)
        self.counts: Array = np.empty((0, rows), np.uint32)
        self.times = np.empty(layers, np.int64)
        self.layers = self.edits = 0
        self._told_layers: list[int] = []

    def store(
        self,
        time: int,
        options: Array,
        outcomes: Floats,
        ids: Array | None = None,
        counts: Array | None = None,
        chosen: bool = False,
    ) -> None:
        layer = self.layers
        if layer == len(self.times):
            self.events, self.times = grown(self.events, layer + 1), grown(self.times, layer + 1)
        self._make_room()
        self._find(options, outcomes, self.events[layer])
        if counts is not None or len(self.counts):
            self.counts = grown(self.counts, len(self.times), 1)
            self.counts[layer] = 1 if counts is None else counts
        self.times[layer], self.layers = time, layer + 1

    def replace(self, time: int, options: Array, outcomes: Floats) -> None:
        self._make_room()
        rows, event = np.flatnonzero(~np.isnan(outcomes)), self.events[self.layers_before(time)]
        self.outcomes = self.outcomes.copy()  # the last decision may still be explained from it
        new, old = np.empty_like(event), event[rows]
        self._find(options, outcomes, new)
        event[rows], self.edits = new[rows], self.edits + 1
        unused = ~(self.events[: self.layers].take(rows, axis=1) == old).any(axis=0)
        self.outcomes[old[unused], rows[unused]] = np.nan

    def tell(self, time: int, rows: Array, option: int, outcome: float, situation: int) -> None:
        self._make_room()
        outcomes, event = np.full(self.rows, np.nan), np.empty(self.rows, self.events.dtype)
        outcomes[rows] = outcome
        self._find(np.full(self.rows, option, np.int16), outcomes, event)
        # Rows that are told one by one share a layer, or the history would grow with each.
        told = self._told_layers
        free = (x for x in told if self.times[x] == time and not self.events[x, rows].any())
        if (layer := next(free, None)) is None:
            layer = self.layers_before(time + 1)
            self.events = np.insert(self.events[: self.layers], layer, 0, axis=0)
            if len(self.counts):
                self.counts = np.insert(grown(self.counts, self.layers, 1), layer, 1, axis=0)
            self.times = np.insert(self.times[: self.layers], layer, time)
            self._told_layers = [*(x + (x >= layer) for x in told), layer]
            self.layers += 1
        self.events[layer, rows], self.edits = event[rows], self.edits + 1
        super().tell(time, rows, option, outcome, situation)

    def forget_from(self, time: int) -> None:
        if (layers := self.layers_before(time)) < self.layers:
            self.layers, self.edits = layers, self.edits + 1

    def events_of(self, row: int) -> Iterator[Event]:
        slots, times = self.events[: self.layers, row].tolist(), self.times[: self.layers].tolist()
        counts = self.counts[: self.layers, row].tolist() or [1] * self.layers
        for slot, time, count in zip(slots, times, counts, strict=True):
            if slot:
                yield Event(slot % len(self.used), 0, self.outcomes.item(slot, row), time, count)

    def retrieval(self, rows: Array, decay: PerRow) -> Retrieval:
        return _Everything(self, rows, decay)

    def add_rows(self, count: int) -> None:
        super().add_rows(count)
        for name in ("outcomes", "events", "counts"):
            setattr(self, name, widened(getattr(self, name), 0, count))

    def layers_before(self, time: int) -> int:
        """Return the number of layers that were stored before this time."""
        if self.layers == 0 or self.times.item(self.layers - 1) < time:
            return self.layers
        return int(self.times[: self.layers].searchsorted(time))

    def _empty(self, rows: Array, oldest: int) -> None:
        _clear(self.events[self.layers_before(oldest) : self.layers], rows)
        self.outcomes[:, rows] = np.nan

    def _make_room(self) -> None:
        """See that the arrays are up to date, and can hold one more rank."""
        self.settle()
        options = len(self.used)
        check_room(self.slots // options + 1, options, self.rows)
        if self.slots + options > len(self.outcomes):
            self.outcomes = grown(self.outcomes, self.slots + options, np.nan)
        if self.slots + options > 256:
            self.events = self.events.astype(np.uint16, copy=False)

    def _find(self, options: Array, outcomes: Floats, event: Array) -> None:
        """Fill a layer with the slots of these instances, which are made if they are new."""
        given = self.outcomes, self.used, options, outcomes, event
        in_parts(_look_up, len(event), self.slots // 2, *given)
        self.slots, highest = _store_new(*given)
        if highest > self.highest:
            self.highest = highest


class _Everything(Retrieval):
    def __init__(self, memory: DenseMemory, rows: Array, decay: PerRow) -> None:
        self._memory, self._rows, self._strengths = memory, rows, Strengths(memory, rows, decay)
        self._has_all = np.array_equal(rows, np.arange(memory.rows))

    def candidates(
        self, time: int, probes: Array | None, is_open: Array | None, only_matching: bool
    ) -> Candidates:
        memory, strengths = self._memory, self._strengths.at(time)
        outcomes = memory.outcomes[: memory.slots]
        if not (self._has_all and len(self._rows) == memory.rows):
            outcomes = outcomes.take(self._rows, axis=1)
        return Candidates(strengths, outcomes, memory.used.copy(), None, None)

    def rest(self) -> None:
        self._strengths.rest()


@compiled
def _look_up(
    known: Floats,
    used: Array,
    options: Array,
    outcomes: Floats,
    event: Array,
    start: int,
    stop: int,
) -> None:
    """Give each row the slot of its instance, or 0 if that is new. No branch slows this search."""
    use_wide_vectors()
    for first in range(start, stop, _TILE):
        tile = span(first, min(first + _TILE, stop))
        for i in tile:
            event[i] = 0
        for option in range(len(used)):
            for rank in range(1, used[option]):
                slot = rank * len(used) + option
                stored, own, number = known[slot], np.int16(option), np.uint16(slot)
                for i in tile:
                    match = (np.int16(options[i]) == own) & (stored[i] == outcomes[i])
                    event[i] |= number if match else np.uint16(0)


@compiled
def _store_new(
    known: Floats, used: Array, options: Array, outcomes: Floats, event: Array
) -> tuple[int, float]:
    """Give slots to the new instances. Return the slots now in use, and the highest new outcome."""
    count, highest = len(used), -math.inf
    for i in range(len(event)):
        if event[i] == 0 and not np.isnan(outcomes[i]):
            slot = count + options[i]
            while not np.isnan(known[slot, i]):
                slot += count
            known[slot, i] = outcomes[i]
            event[i] = slot
            used[options[i]] = max(used[options[i]], slot // count + 1)
            highest = max(highest, outcomes[i])
    return int(used.max() * count), highest


@compiled
def _clear(events: Array, rows: Array) -> None:
    for event in events:
        for row in rows:
            event[row] = 0
