"""Whom each row is tied to on a trial: the rest of its group, its neighbours, or one partner."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from ibl_abm.core.arrays import Array, Floats

_FEW = 8


class Ties:
    """For each row, a list of other rows.

    Attributes:
        most: The length of the longest list.
        is_even: Whether every list has that length.
    """

    most: int
    is_even = True

    def sizes(self, rows: Array) -> Array:
        """Return the lengths of some rows' lists."""
        return np.full(len(rows), self.most)

    def nth(self, rows: Array, n: int) -> Array:
        """Return one entry of each of some rows' lists; -1 where a list is too short."""
        raise NotImplementedError

    def totals(self, rows: Array, values: Floats) -> Floats:
        """Return for each of some rows the sum of the values of the rows in its list."""
        total = np.zeros(len(rows))
        for n in range(self.most):
            total += values[self.nth(rows, n)]
        return total

    def of(self, row: int, i: int) -> list[int]:
        """Return the list of one row, which is the i-th of its cohort."""
        raise NotImplementedError


class Groups(Ties):
    """Groups of one size. A row's list starts with the next seat.

    Attributes:
        members: The rows, by group and seat.
        positions: Each row's place in the flattened `members`; 0 for a row that is in no group.
    """

    def __init__(self, members: Array, rows: int) -> None:
        self.members, self.players = members, members.shape[1]
        self.most = self.players - 1
        self.positions = np.zeros(rows, np.int32)
        self.positions[members.ravel()] = np.arange(members.size, dtype=np.int32)

    def place_of(self, rows: Any) -> tuple[Array, Array]:
        """Return the group and the seat of some rows, from 0."""
        # A row that was added after this trial is in no group either.
        positions = self.positions.take(rows, mode="clip")
        groups = positions // self.players
        return groups, positions - groups * self.players

    def nth(self, rows: Array, n: int) -> Array:
        groups, seats = self.place_of(rows)
        seats += n + 1
        seats -= (seats >= self.players) * np.int32(self.players)
        found: Array = self.members.take(groups * self.players + seats)
        return found

    def totals(self, rows: Array, values: Floats) -> Floats:
        if self.players <= _FEW:  # taking one's own value off again would leave a rounding error
            return super().totals(rows, values)
        totals: Floats = values[self.members].sum(axis=1)[self.place_of(rows)[0]] - values[rows]
        return totals

    def of(self, row: int, i: int) -> list[int]:
        group, seat = divmod(self.positions.item(row), self.players)
        members: list[int] = self.members[group].tolist()
        return members[seat + 1 :] + members[:seat]


class Neighbours(Ties):
    """The links of a network. The list of row r is `targets[starts[r]:starts[r + 1]]`."""

    is_even = False

    def __init__(self, sources: Array, targets: Array, rows: int) -> None:
        order = np.argsort(sources, kind="stable")
        self.sources, self.targets = (
            sources[order].astype(np.int32),
            targets[order].astype(np.int32),
        )
        # A further empty list serves the rows that are added later.
        self._sizes = np.bincount(sources, minlength=rows + 1)
        self.starts, self.most = np.append(0, self._sizes.cumsum()), int(self._sizes.max())

    @cached_property
    def is_mutual(self) -> bool:
        """Whether every link runs both ways."""
        a, b = self.sources.astype(np.int64), self.targets.astype(np.int64)
        return np.array_equal(np.sort(a << 32 | b), np.sort(b << 32 | a))

    def keeping(self, links: Array) -> Self:
        """Return the network with only the links that are marked."""
        return type(self)(self.sources[links], self.targets[links], len(self._sizes) - 1)

    def sizes(self, rows: Array) -> Array:
        return self._sizes.take(rows, mode="clip")

    def nth(self, rows: Array, n: int) -> Array:
        entries = self.targets.take(self.starts.take(rows, mode="clip") + n, mode="clip")
        return np.where(n < self.sizes(rows), entries, -1)

    def totals(self, rows: Array, values: Floats) -> Floats:
        totals = np.bincount(self.sources, values.take(self.targets), len(self._sizes))
        return np.asarray(totals.take(rows, mode="clip"), float)

    def of(self, row: int, i: int) -> list[int]:
        listed: list[int] = self.targets[self.starts[row] : self.starts[row + 1]].tolist()
        return listed


class Partners(Ties):
    """One partner for each entry of a cohort, in which a row stands once for each of its games."""

    most = 1

    def __init__(self, partners: Array) -> None:
        self.partners = partners

    def nth(self, rows: Array, n: int) -> Array:
        return self.partners

    def of(self, row: int, i: int) -> list[int]:
        return [self.partners.item(i)]
