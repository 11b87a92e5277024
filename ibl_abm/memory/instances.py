"""What every row has seen, and when. There are two ways to hold it, with one interface."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array, Floats, PerRow, widened
from ibl_abm.core.errors import InputError
from ibl_abm.memory import equations
from ibl_abm.memory.candidates import Candidates
from ibl_abm.memory.situations import Situations

MAX_SLOTS = 2**16
MAX_INSTANCES = 2**29  # slots times rows


class Event(NamedTuple):
    """That an instance was seen at a time, by so many people."""

    option: int
    situation: int
    outcome: float
    time: int
    times: int


class Retrieval:
    """Finds the instances of some rows, with their strengths under one decay."""

    def candidates(
        self, time: int, probes: Array | None, is_open: Array | None, only_matching: bool
    ) -> Candidates:
        """Return what was seen before a time: all, or what matches the probes exactly."""
        raise NotImplementedError

    def rest(self) -> None:
        """Give up any room that only speeds up further trials."""


class Memory:
    """The instances of all rows. An instance is an option with an outcome, in a situation.

    The prior belongs to the policy, and is not stored.

    Attributes:
        highest: The highest outcome that was stored for any row.
        told: Whether each row had an instance put in, rather than experienced; None if no row had.
        born: The time at which each row's memory began; None while that is 0 for all.
        births: How often some rows' memories have begun anew.
    """

    def __init__(self, options: int, rows: int, layers: int, situations: Situations) -> None:
        self.rows, self.situations, self.highest = rows, situations, -math.inf
        self.told: Array | None = None
        self.born: Array | None = None
        self.births = 0
        self._to_clear: dict[int, int] = {}

    def store(
        self,
        time: int,
        options: Array,
        outcomes: Floats,
        ids: Array | None = None,
        counts: Array | None = None,
        chosen: bool = False,
    ) -> None:
        """Store an instance for each row whose outcome is not NaN, seen once or `counts` times.

        `chosen` says that these are the rows' own choices, whose outcomes `replace` can change.
        """
        raise NotImplementedError

    def replace(self, time: int, options: Array, outcomes: Floats) -> None:
        """Change what the choices of a time paid, for the rows whose outcome is not NaN."""
        raise NotImplementedError

    def tell(self, time: int, rows: Array, option: int, outcome: float, situation: int) -> None:
        """Put an instance into some rows' memory, as if it had been seen at this time."""
        self.told = np.zeros(self.rows, bool) if self.told is None else self.told
        self.told[rows] = True

    def forget_from(self, time: int) -> None:
        """Drop the events of this time and later."""
        raise NotImplementedError

    def events_of(self, row: int) -> Iterator[Event]:
        """Yield all that a row has seen."""
        raise NotImplementedError

    def retrieval(self, rows: Array, decay: PerRow) -> Retrieval:
        """Return what finds the instances of some rows, trial after trial."""
        raise NotImplementedError

    def clear(self, row: int, time: int) -> None:
        """Have a row emptied before memory is next used. Its memory then begins at this time."""
        self._to_clear[row] = time

    def settle(self) -> None:
        """Empty the rows that wait for it, which is far faster for many at once."""
        if self._to_clear:
            self.born = np.zeros(self.rows, np.int64) if self.born is None else self.born
            self._empty(rows := np.fromiter(self._to_clear, np.intp), self.born[rows].min())
            self.born[rows] = list(self._to_clear.values())
            self.births, self._to_clear = self.births + 1, {}

    def add_rows(self, count: int) -> None:
        """Add rows, each of which must be cleared before it is used."""
        self.born = None if self.born is None else widened(self.born, 0, count)
        self.told = None if self.told is None else np.pad(self.told, (0, count))
        self.rows += count

    def to_frame(
        self, row: int, options: Sequence[Hashable], prior: float | None, now: int
    ) -> pd.DataFrame:
        """Return a row's instances, with the times up to now at which each was seen, by its age."""
        self.settle()
        seen: dict[tuple[int, int, float], list[int]] = {}
        if prior is not None:
            seen = {(option, 0, prior): [0] for option in range(len(options))}
        born = 0 if self.born is None else self.born.item(row)
        for event in sorted(self.events_of(row), key=lambda event: event.time):
            if event.time <= now:
                seen.setdefault(event[:3], []).extend([event.time - born] * event.times)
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

    def times_behind(
        self,
        row: int,
        instances: Sequence[tuple[int, int, float]],
        strengths: Floats,
        now: int,
        decay: float,
    ) -> list[tuple[int, ...] | None]:
        """Return the times, by a row's age, that gave some instances their strengths at a time.

        An instance is an option, a situation and an outcome, which is NaN for the prior. A credit
        rule or a late outcome may since have changed what memory holds. So times are given only if
        they add up to the strength, and are otherwise None.
        """
        born = 0 if self.born is None else self.born.item(row)
        seen = defaultdict[tuple[Any, ...], list[int]](list)
        for event in sorted(self.events_of(row), key=lambda event: event.time):
            for key in (event[:2], event[:3]) if event.time < now else ():
                seen[key] += [event.time - born] * event.times

        def behind(instance: tuple[int, int, float], strength: float) -> tuple[int, ...] | None:
            key = (self._code(instance[0]), *instance[1:])
            # The prior is one instance with an equal outcome, and TD credit rewrites a whole list.
            for times in (seen[key], [0, *seen[key]], seen[key[:2]]):
                if math.isclose(equations.strength(times, now - born, decay), strength):
                    return tuple(times)
            return None

        return list(map(behind, instances, strengths, strict=True))

    def _code(self, option: int) -> int:
        """Return the number under which events hold one of the options that are now in use."""
        return option

    def _empty(self, rows: Array, oldest: int) -> None:
        raise NotImplementedError


def check_room(ranks: int, options: int, rows: int) -> None:
    """Raise unless each option can have so many different instances, for all rows."""
    if ranks * options > MAX_SLOTS:
        raise InputError(
            f"A participant has {ranks:,} different instances of one option, which is all that "
            "memory holds. Round their values, or run fewer trials."
        )
    if ranks * options * rows > MAX_INSTANCES:
        raise InputError(
            f"A participant has {ranks:,} different instances of one option, and memory cannot "
            f"give all {rows:,} participants that much room. Round the outcomes, or use fewer "
            "participants."
        )
