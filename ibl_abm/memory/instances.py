"""What every row has seen, and when."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array, Floats, compiled, grown, widened
from ibl_abm.core.errors import InputError
from ibl_abm.memory.situations import Situations

MAX_SLOTS = 2**16
MAX_INSTANCES = 2**29  # slots times rows

_NO_IDS = np.empty(0, np.int32)
_NONE_KNOWN = np.empty((0, 0), np.int32)


class Memory:
    """The instances of all rows. An instance is an option with an outcome, in a situation.

    A row's instances of one option are ranked by first appearance, and live in slot
    `rank * options + option`. Rank 0 is kept for the prior, which belongs to the policy and is
    not stored. A layer of events holds, for each row, the slot that was seen at that layer's time,
    or 0 if the row saw nothing.

    Attributes:
        outcomes: By slot and row; NaN where the row has no such instance.
        situation_ids: The same; None while no instance has a situation.
        used: For each option, the number of ranks that any row uses.
        slots: The number of slots that any row may use.
        events: Slots, by layer and row.
        counts: How often each event was seen at its time, by layer and row. It is empty while that
            is always once.
        times: The time of each layer, in rising order.
        born: The time at which each row's memory began; None while that is 0 for all.
        births: How often some rows' memories have begun anew.
        highest: The highest outcome that was stored for any row.
        told: The layers of instances that were put in, rather than experienced.
        edits: How often the past was changed, rather than added to.
    """

    def __init__(
        self, options: int, rows: int, layers: int = 0, situations: Situations | None = None
    ) -> None:
        self.situations = situations or Situations()
        self.outcomes = np.full((4 * options, rows), np.nan)
        self.situation_ids: Array | None = None
        self.used = np.ones(options, np.int64)
        self.slots = options
        self.events: Array = np.empty((layers, rows), np.uint8)
        self.counts: Array = np.empty((0, rows), np.uint32)
        self.times = np.empty(layers, np.int64)
        self.born: Array | None = None
        self.births = 0
        self._to_clear: dict[int, int] = {}
        self.layers = 0
        self.highest = -math.inf
        self.told: list[int] = []
        self.edits = 0

    def store(
        self,
        time: int,
        options: Array,
        outcomes: Floats,
        ids: Array | None = None,
        counts: Array | None = None,
    ) -> None:
        """Store an instance for each row whose outcome is not NaN, seen once or `counts` times."""
        layer = self.layers
        if layer == len(self.times):
            self.events, self.times = grown(self.events, layer + 1), grown(self.times, layer + 1)
        self._make_room()
        self._find(options, outcomes, ids, self.events[layer])
        if counts is not None or len(self.counts):
            self.counts = grown(self.counts, len(self.times), 1)
            self.counts[layer] = 1 if counts is None else counts
        self.times[layer], self.layers = time, layer + 1

    def clear(self, row: int, time: int) -> None:
        """Have a row emptied before memory is next used. Its memory then begins at this time."""
        self._to_clear[row] = time

    def settle(self) -> None:
        """Empty the rows that wait for it, which is far faster for many at once."""
        if not self._to_clear:
            return
        if self.born is None:
            self.born = np.zeros(self.events.shape[1], np.int64)
        rows = np.fromiter(self._to_clear, np.intp)
        _clear(self.events[self.layers_before(self.born[rows].min()) : self.layers], rows)
        self.outcomes[:, rows], self.born[rows] = np.nan, list(self._to_clear.values())
        self.births, self._to_clear = self.births + 1, {}

    def add_rows(self, count: int) -> None:
        """Add rows, each of which must be cleared before it is used."""
        for name in ("outcomes", "situation_ids", "events", "counts", "born"):
            if (values := getattr(self, name)) is not None:
                setattr(self, name, widened(values, 0, count))

    def replace(self, time: int, options: Array, outcomes: Floats, ids: Array | None) -> None:
        """Store instances in place of those in the first layer of a time, for the rows not NaN."""
        self.check_room()
        self._make_room()
        rows, event = np.flatnonzero(~np.isnan(outcomes)), self.events[self.layers_before(time)]
        # Copies, since the last decision may still be explained from these.
        self.outcomes = self.outcomes.copy()
        self.situation_ids = None if self.situation_ids is None else self.situation_ids.copy()
        new, old = np.empty_like(event), event[rows]
        self._find(options, outcomes, ids, new)
        event[rows], self.edits = new[rows], self.edits + 1
        unused = ~(self.events[: self.layers].take(rows, axis=1) == old).any(axis=0)
        self.outcomes[old[unused], rows[unused]] = np.nan

    def tell(self, time: int, rows: Array, option: int, outcome: float, situation: int) -> None:
        """Put an instance into some rows' memory, as if it had been seen at this time."""
        self.check_room()
        self._make_room()
        size = self.events.shape[1]
        outcomes, event = np.full(size, np.nan), np.empty(size, self.events.dtype)
        outcomes[rows] = outcome
        ids = np.full(size, situation, np.int32) if situation else None
        self._find(np.full(size, option, np.int16), outcomes, ids, event)
        # Rows that are told one by one share a layer, or the history would grow with each.
        free = (x for x in self.told if self.times[x] == time and not self.events[x, rows].any())
        if (layer := next(free, None)) is None:
            layer = self.layers_before(time + 1)
            self.events = np.insert(self.events[: self.layers], layer, 0, axis=0)
            if len(self.counts):
                self.counts = np.insert(grown(self.counts, self.layers, 1), layer, 1, axis=0)
            self.times = np.insert(self.times[: self.layers], layer, time)
            self.told = [*(x + (x >= layer) for x in self.told), layer]
            self.layers += 1
        self.events[layer, rows], self.edits = event[rows], self.edits + 1

    def forget_from(self, time: int) -> None:
        """Drop the events of this time and later."""
        if (layers := self.layers_before(time)) < self.layers:
            self.layers, self.edits = layers, self.edits + 1

    def add_options(self, count: int) -> None:
        """Make room for further options, which moves every slot."""
        options, ranks = len(self.used), int(self.used.max(initial=1))
        if (ranks + 2) * (options + count) > MAX_SLOTS:
            raise InputError(
                "Memory has no room for more options. Use fewer, or round the outcomes."
            )
        rank, option = np.divmod(np.arange(self.slots), max(options, 1))
        moved = rank * (options + count) + option

        def widened(values: Array, fill: float) -> Array:
            wider = np.full(((ranks + 3) * (options + count), values.shape[1]), fill, values.dtype)
            wider[moved] = values[: len(moved)]
            return wider

        self.outcomes, self.slots = widened(self.outcomes, np.nan), ranks * (options + count)
        self.situation_ids = None if self.situation_ids is None else widened(self.situation_ids, 0)
        self._make_room()
        self.events[: self.layers] = moved[self.events[: self.layers]]
        self.used = np.append(self.used, np.ones(count, np.int64))
        self.edits += 1

    def check_room(self) -> None:
        """Raise unless every option can take another instance."""
        if self.slots + 3 * len(self.used) > MAX_SLOTS:
            raise InputError(
                f"A participant has {self.used.max() - 1:,} different instances of one option, "
                "which is all that memory holds. Round their values, or run fewer trials."
            )
        if self.slots * self.events.shape[1] > MAX_INSTANCES:
            raise InputError(
                f"A participant has {self.used.max() - 1:,} different instances of one option, and "
                f"memory cannot give all {self.events.shape[1]:,} participants that much room. "
                "Round the outcomes, or use fewer participants."
            )

    def to_frame(
        self, row: int, options: Sequence[Hashable], prior: float | None, now: int
    ) -> pd.DataFrame:
        """Return a row's instances, with the times up to now at which each was seen, by its age."""
        self.settle()
        seen: dict[tuple[int, int, float], list[int]] = {}
        if prior is not None:
            seen = {(option, 0, prior): [0] for option in range(len(options))}
        slots = self.events[: self.layers, row].tolist()
        counts = self.counts[: self.layers, row].tolist() or [1] * self.layers
        born = 0 if self.born is None else self.born.item(row)
        for slot, time, count in zip(
            slots, self.times[: self.layers].tolist(), counts, strict=True
        ):
            if slot and time <= now:
                situation = 0 if self.situation_ids is None else self.situation_ids.item(slot, row)
                instance = (slot % len(options), situation, self.outcomes.item(slot, row))
                seen.setdefault(instance, []).extend([time - born] * count)
        instances = sorted(seen, key=lambda instance: instance[0])
        return pd.DataFrame(
            {
                "option": [options[option] for option, _, _ in instances],
                **self.situations.columns(np.array([x for _, x, _ in instances], int)),
                "outcome": [outcome for _, _, outcome in instances],
                "count": [len(seen[instance]) for instance in instances],
                "times": [tuple(seen[instance]) for instance in instances],
            }
        )

    def layers_before(self, time: int) -> int:
        """Return the number of layers that were stored before this time."""
        if self.layers == 0 or self.times.item(self.layers - 1) < time:
            return self.layers
        return int(self.times[: self.layers].searchsorted(time))

    def _make_room(self) -> None:
        """See that the arrays are up to date, and can hold one more rank."""
        self.settle()
        slots = self.slots + len(self.used)
        if slots > len(self.outcomes):
            self.outcomes = grown(self.outcomes, slots, np.nan)
        if slots > 256:
            self.events = self.events.astype(np.uint16, copy=False)

    def _find(self, options: Array, outcomes: Floats, ids: Array | None, event: Array) -> None:
        """Fill a layer with the slots of these instances, which are made if they are new."""
        known, given = _NONE_KNOWN, _NO_IDS
        if ids is not None or self.situation_ids is not None:
            self.situations.settled = True
            known = self.situation_ids = grown(
                np.zeros((0, len(event)), np.int32)
                if self.situation_ids is None
                else self.situation_ids,
                len(self.outcomes),
            )
            given = np.zeros(len(event), np.int32) if ids is None else np.array(ids, np.int32)
        self.slots, highest = _store(
            self.outcomes, known, self.used, options, outcomes, given, event
        )
        if highest > self.highest:
            self.highest = highest


@compiled
def _store(
    known: Floats,
    known_ids: Array,
    used: Array,
    options: Array,
    outcomes: Floats,
    ids: Array,
    event: Array,
) -> tuple[int, float]:
    """Fill a layer of events. Return the slots now in use, and the highest new outcome."""
    count, highest = len(used), -math.inf
    for i in range(len(event)):
        event[i] = 0
    # Most instances are known already, and this search for them has no branch to slow it.
    for option in range(count):
        for rank in range(1, used[option]):
            slot = rank * count + option
            stored, own, number = known[slot], np.int16(option), np.uint16(slot)
            for i in range(len(event)):
                match = (np.int16(options[i]) == own) & (stored[i] == outcomes[i])
                if len(ids):
                    match &= known_ids[slot, i] == ids[i]
                event[i] |= number if match else np.uint16(0)
    for i in range(len(event)):
        if event[i] == 0 and not np.isnan(outcomes[i]):
            slot = count + options[i]
            while not np.isnan(known[slot, i]):
                slot += count
            known[slot, i] = outcomes[i]
            if len(ids):
                known_ids[slot, i] = ids[i]
            event[i] = slot
            used[options[i]] = max(used[options[i]], slot // count + 1)
            highest = max(highest, outcomes[i])
    return int(used.max() * count), highest


@compiled
def _clear(events: Array, rows: Array) -> None:
    for event in events:
        for row in rows:
            event[row] = 0
