"""Who is in each row of the engine's arrays, now and on earlier trials."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from ibl_abm.core.arrays import Array, widened


class Places:
    """A row is a place at one problem, which participants may hold one after another.

    The arrays by row are made when they are first read, since most runs never need them.

    Attributes:
        each: The number of places that each problem began with.
        changes: For each trial before which people came or went, the new id of each such row.
        version: The number of such changes so far.
        vacant: The number of places that nobody holds.
        roles: The role of each row, or None if the problems have no roles.
    """

    def __init__(self, rows: int) -> None:
        self.founders = self.each = rows
        self.changes = defaultdict[int, dict[int, int]](dict)
        self.version = self.vacant = 0
        self.roles: Array | None = None
        self._newcomers: tuple[tuple[int, int], Array] = (0, 0), np.empty(0, bool)

    @cached_property
    def ids(self) -> Array:
        """The number by which the trials and Mesa know each row's participant; 0 for nobody."""
        return np.arange(1, self.founders + 1)

    @cached_property
    def born(self) -> Array:
        """The number of trials that the run had completed when each row's participant came."""
        return np.zeros(self.founders, np.int64)

    @cached_property
    def problems(self) -> Array:
        """The index of each row's problem."""
        return np.arange(self.founders) // self.each

    @cached_property
    def numbers(self) -> Array:
        """Each row's number among the places of its problem, from 0."""
        return np.arange(self.founders) % self.each

    def id_of(self, row: int) -> int:
        """Return the id of a row's participant."""
        return int(self.ids[row] if self.version else row + 1)

    def rows_of(self, problem: int) -> Array:
        """Return the rows at a problem that someone holds."""
        return np.flatnonzero((self.problems == problem) & (self.ids > 0))

    def give(self, row: int, to: int, completed: int) -> bool:
        """Give a place to the participant with an id, or for 0 to nobody. Say if it was vacant."""
        was_vacant: bool = self.ids.item(row) == 0
        self.vacant += (to == 0) - was_vacant
        self.ids[row], self.born[row] = to, completed
        self.changes[completed + 1][row] = to
        self.version += 1
        return was_vacant

    def add_rows(self, like: int, count: int) -> None:
        """Add vacant places at the same problem as a row."""
        first = np.count_nonzero(self.problems == self.problems[like])
        self.numbers = np.append(self.numbers, np.arange(first, first + count))
        self.problems = widened(self.problems, like, count)
        self.ids, self.born = np.pad(self.ids, (0, count)), np.pad(self.born, (0, count))
        self.vacant, self.version = self.vacant + count, self.version + 1

    def newcomers(self, trial: int) -> Array | None:
        """Return whether each row changed hands just before a trial; None if no row did."""
        if trial not in self.changes:
            return None
        if self._newcomers[0] != (trial, self.version):
            marks = np.zeros(len(self.ids), bool)
            marks[list(self.changes[trial])] = True
            self._newcomers = (trial, self.version), marks
        return self._newcomers[1]

    def record(self, trials: int) -> tuple[Array, Array]:
        """Return by trial and row the participant's id, and the number of its own trial."""
        ids, own = np.empty((2, trials, len(self.ids)), np.int64)
        holders, born = np.zeros((2, len(self.ids)), np.int64)
        holders[: self.founders] = np.arange(1, self.founders + 1)
        for now in range(trials):
            if changes := self.changes.get(now + 1):
                rows = np.fromiter(changes, np.intp)
                holders[rows], born[rows] = list(changes.values()), now
            ids[now], own[now] = holders, now + 1 - born
        return ids, own
