"""What every row has seen, and when."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from ibl_abm.arrays import Array, Floats, compiled, grown
from ibl_abm.errors import InputError

MAX_SLOTS = 2**16


class Memory:
    """The instances of all rows. An instance is an option with an outcome.

    A row's instances of one option are ranked by first appearance, and live in slot
    `rank * options + option`. Rank 0 is kept for the prior, which belongs to the policy and is
    not stored. A layer of events holds, for each row, the slot that was seen at that layer's time,
    or 0 if the row saw nothing.

    Attributes:
        outcomes: By slot and row; NaN where the row has no such instance.
        used: For each option, the number of ranks that any row uses.
        slots: The number of slots that any row may use.
        events: Slots, by layer and row.
        times: The time of each layer, in rising order.
        highest: The highest outcome that any row has seen.
        told: Whether any instance was put in, rather than experienced.
        edits: How often the past was changed, rather than added to.
    """

    def __init__(self, options: int, rows: int, layers: int = 0) -> None:
        self.outcomes = np.full((4 * options, rows), np.nan)
        self.used = np.ones(options, np.int64)
        self.slots = options
        self.events = np.empty((layers, rows), np.uint16)
        self.times = np.empty(layers, np.int64)
        self.layers = 0
        self.highest = -math.inf
        self.told = False
        self.edits = 0

    def store(self, time: int, options: Array, outcomes: Floats) -> None:
        """Store one instance for each row: its option's index, and its outcome or NaN."""
        self.outcomes = grown(self.outcomes, self.slots + len(self.used), np.nan)
        self.events = grown(self.events, self.layers + 1)
        self.times = grown(self.times, self.layers + 1)
        event = self.events[self.layers]
        self.slots, highest = _store(self.outcomes, self.used, options, outcomes, event)
        self.highest = max(self.highest, highest)
        self.times[self.layers] = time
        self.layers += 1

    def tell(self, time: int, rows: Array, option: int, outcome: float) -> None:
        """Put an instance into some rows' memory, as if it had been seen at this time."""
        self.check_room()
        outcomes = np.full(self.events.shape[1], np.nan)
        outcomes[rows] = outcome
        self.store(time, np.full(len(outcomes), option, np.int16), outcomes)
        # Rows that are told one by one share a layer, or the history would grow with each.
        new = self.layers - 1
        for layer in np.flatnonzero(self.times[:new] == time):
            if not self.events[layer, rows].any():
                self.events[layer, rows], self.layers = self.events[new, rows], new
                break
        self.told, self.edits = True, self.edits + 1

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
        outcomes = np.full(((ranks + 3) * (options + count), self.outcomes.shape[1]), np.nan)
        outcomes[moved] = self.outcomes[: self.slots]
        self.outcomes, self.slots = outcomes, ranks * (options + count)
        self.events[: self.layers] = moved[self.events[: self.layers]]
        self.used = np.append(self.used, np.ones(count, np.int64))
        self.edits += 1

    def check_room(self) -> None:
        """Raise unless every option can take another instance."""
        if self.slots + 2 * len(self.used) > MAX_SLOTS:
            raise InputError(
                f"A participant has seen {self.used.max() - 1:,} different outcomes of one option, "
                "which is all that memory holds. Round the outcomes, or run fewer trials."
            )

    def to_frame(
        self, row: int, options: Sequence[Hashable], prior: float | None, now: int
    ) -> pd.DataFrame:
        """Return a row's instances, with the times up to now at which each was seen."""
        seen: dict[tuple[int, float], list[int]] = {}
        if prior is not None:
            seen = {(option, prior): [0] for option in range(len(options))}
        slots = self.events[: self.layers, row].tolist()
        for slot, time in zip(slots, self.times[: self.layers].tolist(), strict=True):
            if slot and time <= now:
                instance = (slot % len(options), float(self.outcomes[slot, row]))
                seen.setdefault(instance, []).append(time)
        records = [
            (options[option], outcome, len(times), tuple(times))
            for (option, outcome), times in sorted(seen.items(), key=lambda item: item[0][0])
        ]
        return pd.DataFrame(records, columns=["option", "outcome", "count", "times"])

    def layers_before(self, time: int) -> int:
        """Return the number of layers that were stored before this time."""
        if self.layers == 0 or self.times[self.layers - 1] < time:
            return self.layers
        return int(np.searchsorted(self.times[: self.layers], time))


@compiled
def _store(
    known: Floats, used: Array, options: Array, outcomes: Floats, event: Array
) -> tuple[int, float]:
    """Fill a layer of events. Return the slots now in use, and the highest new outcome."""
    count, highest = len(used), -math.inf
    event[:] = 0
    # Most outcomes are known already, and this search for them has no branch to slow it.
    for option in range(count):
        for rank in range(1, used[option]):
            slot = rank * count + option
            stored = known[slot]
            for i in range(len(event)):
                match = (options[i] == option) & (stored[i] == outcomes[i])
                event[i] += match * slot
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
