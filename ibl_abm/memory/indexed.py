"""Memory for tasks with situations or episodes, in which few instances count on a trial."""

from collections.abc import Iterator

import numpy as np

from ibl_abm.core.arrays import Array, Floats, PerRow, grown
from ibl_abm.core.index import Index
from ibl_abm.memory.candidates import Candidates
from ibl_abm.memory.instances import Event, Memory, Retrieval, check_room
from ibl_abm.memory.kernels import lists as kernels
from ibl_abm.memory.kernels.blending import ALL_OPEN
from ibl_abm.memory.kernels.lists import (
    ADD,
    CHOOSE,
    LENGTH,
    OWNER,
    REPLACE,
    REPLACE_ALL,
    SITUATION,
    START,
)
from ibl_abm.memory.kernels.weights import Weights
from ibl_abm.memory.situations import Situations

_NO_IDS, _NO_PROBES = np.empty(0, np.int32), np.empty((0, 0), np.int32)
_ONCE = np.empty(0, np.uint32)


class IndexedMemory(Memory):
    """Lists of events, found by row, option and situation. `kernels/lists.py` has the layout.

    Attributes:
        codes: The lasting code of each option that is now in use.
        has_general: Whether an instance was stored without a situation, and so matches any.
    """

    def __init__(self, options: int, rows: int, layers: int, situations: Situations) -> None:
        super().__init__(options, rows, layers, situations)
        self.codes, self.has_general = np.arange(options), False
        self.index, self.by_row = Index(columns=6), np.zeros((rows, 3), np.int64)
        self.events, self._end = np.empty((64, 2), np.int64), 0
        self._choices = np.empty((0, rows), np.int32)  # the list of each choice, by time and row
        self._latest, self._now = -1, np.zeros(1, np.int64)

    @classmethod
    def like(cls, memory: Memory, options: int) -> IndexedMemory:
        """Return one with the instances that were put into another memory before any trial."""
        memory.settle()
        made = cls(options, memory.rows, 0, memory.situations)
        made.born, made.births = memory.born, memory.births
        told: dict[tuple[int, Event], list[int]] = {}
        for row in () if memory.told is None else np.flatnonzero(memory.told).tolist():
            for turn, event in enumerate(memory.events_of(row)):
                told.setdefault((turn, event), []).append(row)
        for (_, event), rows in sorted(told.items()):
            made.tell(event.time, np.array(rows), event.option, event.outcome, 0)
        return made

    def store(
        self,
        time: int,
        options: Array,
        outcomes: Floats,
        ids: Array | None = None,
        counts: Array | None = None,
        chosen: bool = False,
    ) -> None:
        self.settle()
        if chosen and time >= len(self._choices):
            self._choices = grown(self._choices, time + 8, -1)
        which, index = self._choices[time] if chosen else np.empty(self.rows, np.int32), self.index
        index.reserve(self.rows)
        given = self.by_row, self.codes, options, _NO_IDS if ids is None else ids
        index.count = kernels.lists_of(which, index.table, index.entries, index.count, *given)
        self._latest = max(time, self._latest)
        how = CHOOSE if chosen else ADD
        self._now[0] = time
        self._write(which, self._now, outcomes, how, _ONCE if counts is None else counts)

    def replace(self, time: int, options: Array, outcomes: Floats) -> None:
        self.rewrite(np.full(self.rows, time), np.arange(self.rows), outcomes)

    def rewrite(self, times: Array, rows: Array, outcomes: Floats, all_times: bool = False) -> None:
        """Change what some choices paid, or with `all_times` every instance of their lists."""
        self.settle()
        self._write(
            self._choices[times, rows], times, outcomes, REPLACE_ALL if all_times else REPLACE
        )

    def tell(self, time: int, rows: Array, option: int, outcome: float, situation: int) -> None:
        options, ids = np.full(self.rows, -1, np.int16), np.full(self.rows, situation, np.int32)
        options[rows], self.has_general = option, self.has_general or not situation
        self.store(time, options, np.full(self.rows, outcome), ids)
        self.situations.settled |= bool(situation)
        super().tell(time, rows, option, outcome, situation)

    def forget_from(self, time: int) -> None:
        if self._latest >= time:
            kernels.drop(self.index.entries, self.events, np.arange(self.index.count), time)
            self._latest = time - 1

    def events_of(self, row: int) -> Iterator[Event]:
        lists = self.index.entries
        for own in lists[kernels.lists_by_row(lists, self.by_row, np.array([row]))].tolist():
            bits, stamps = self.events[own[START] : own[START] + own[LENGTH]].T.copy()
            for outcome, stamp in zip(bits.view(float).tolist(), stamps.tolist(), strict=True):
                count, time = divmod(stamp, 2**32)
                yield Event(own[OWNER] % 2**32, own[SITUATION], outcome, time, max(count, 1))

    def retrieval(self, rows: Array, decay: PerRow) -> Retrieval:
        return _Lookup(self, rows, decay)

    def add_rows(self, count: int) -> None:
        super().add_rows(count)
        self.by_row = np.pad(self.by_row, ((0, count), (0, 0)))
        self._choices = np.pad(self._choices, ((0, 0), (0, count)), constant_values=-1)

    def _code(self, option: int) -> int:
        return int(self.codes[option])

    def _empty(self, rows: Array, oldest: int) -> None:
        lists = self.index.entries
        kernels.drop(lists, self.events, kernels.lists_by_row(lists, self.by_row, rows), 0)
        self._choices[oldest:, rows] = -1

    def _write(
        self, which: Array, times: Array, outcomes: Floats, how: int, counts: Array = _ONCE
    ) -> None:
        done = 0
        while True:
            done, self._end, highest = kernels.write(
                self.index.entries,
                self.events,
                self._end,
                which,
                times,
                outcomes,
                counts,
                how,
                done,
            )
            if highest > self.highest:
                self.highest = highest
            if done == len(which):
                return
            longer = np.empty((2 * len(self.events), 2), np.int64)
            longer[: self._end], self.events = self.events[: self._end], longer


class _Lookup(Retrieval):
    def __init__(self, memory: IndexedMemory, rows: Array, decay: PerRow) -> None:
        self._memory, self._rows, self._weights = memory, rows, Weights(decay, len(rows))
        self._born, self._room = np.zeros(len(rows), np.int64), 4

    def candidates(
        self, time: int, probes: Array | None, is_open: Array | None, only_matching: bool
    ) -> Candidates:
        memory, rows, weights = self._memory, self._rows, self._weights
        memory.settle()
        weights.cover(time)
        used = np.empty(len(memory.codes), np.int64)
        assert is_open is None or len(is_open) == len(used)
        shape = (self._room * len(used), len(rows))
        strengths, outcomes, ids = np.empty(shape), np.empty(shape), np.empty(shape, np.int32)
        ranks = kernels.recall(
            strengths,
            outcomes,
            ids,
            used,
            memory.index.table,
            memory.index.entries,
            memory.events,
            memory.by_row,
            rows,
            memory.codes,
            _NO_PROBES if probes is None else np.ascontiguousarray(probes),
            ALL_OPEN if is_open is None else np.ascontiguousarray(is_open),
            only_matching,
            memory.has_general,
            time,
            self._born if memory.born is None else memory.born[rows],
            weights.table,
            weights.which,
        )
        if not ranks:
            check_room(self._room + 1, len(used), len(rows))
            self._room += self._room // 2
            return self.candidates(time, probes, is_open, only_matching)
        slots, self._room = ranks * len(used), max(ranks + 2, self._room - 1)
        return Candidates(strengths[:slots], outcomes[:slots], used, ids[:slots], probes)
