"""Which policy, or which problem, each row has."""

import zlib
from collections.abc import Hashable, Iterator, Sequence
from typing import Generic

import numpy as np

from ibl_abm.core.arrays import Array, Floats, widened
from ibl_abm.core.random import Purpose, stream, uniforms
from ibl_abm.core.stacking import Value, joined, part_of, shape_of, stacks, unstacked
from ibl_abm.engine.batch import Cohort
from ibl_abm.engine.history import History

Kind = tuple[Hashable, int | None]
"""What a cohort's rows share: the shape of their values, and if need be their time of birth."""


class Roster(Generic[Value]):
    """Row i has `values[which[i]]`. After a change, only the rows that changed are regrouped.

    Attributes:
        changed: The rows whose value or participant is new since the cohorts were made.
        is_personal: Whether the cohorts depend on who is in a row, through traits or age.
    """

    def __init__(
        self, history: History, purpose: Purpose, values: Sequence[Value], which: Array
    ) -> None:
        self.history, self.purpose = history, purpose
        self.values = list(values)
        self.which = which
        self._served: dict[Kind, tuple[Value, Cohort]] | None = None
        self.changed: set[int] = set()
        self._by_age: set[Hashable] = set()  # the shapes whose cohorts must be of one age
        self.is_personal = False

    def __getitem__(self, row: int) -> Value:
        value: Value = self.values[self.which.item(row)]
        return value

    def __setitem__(self, row: int, value: Value) -> None:
        if value is self[row]:
            return
        if value is not self.values[-1]:
            self.values.append(value)
        self.which[row] = len(self.values) - 1
        self.changed.add(row)

    def add_rows(self, like: int, count: int) -> None:
        """Add vacant rows."""
        self.which = widened(self.which, like, count)

    def held(self) -> list[Value]:
        """Return the values that some participant has."""
        if len(self.values) == 1:
            return self.values
        places = self.history.places
        which = self.which[places.ids > 0] if 0 < places.vacant < len(self.which) else self.which
        return [self.values[index] for index in np.flatnonzero(np.bincount(which))]

    def drawn(self, row: int) -> Value:
        """Return a row's value with its own traits in place of their distributions."""
        ((value, _),) = self.stacked(np.array([row]))
        return unstacked(value, 1)[0]

    def stacked(self, rows: Array) -> list[tuple[Value, Array]]:
        """Return the stacked values of some rows, each with the rows that it serves."""
        return list(stacks(self.values, self.which, rows, self._quantiles)) if len(rows) else []

    def cohorts(self) -> list[tuple[Value, Cohort]]:
        """Return each stacked value with the rows that it serves."""
        if self._served is None or self.changed:
            self._served = self._regrouped(self._served)
        return list(self._served.values())

    def keep_ages_apart(self, row: int) -> bool:
        """From now on, split a row's cohort by age. Return whether that is a change."""
        if (shape := shape_of(self[row])) in self._by_age:
            return False
        before = self.cohorts()
        self._by_age.add(shape)
        self._served, self.is_personal = None, True
        self.take_over(before)
        return True

    def drop_ended(self) -> None:
        """Leave the rows that have ended out of the cohorts, once more than half have ended."""
        history, before = self.history, self.cohorts()
        playing = [history.is_playing(cohort.index) for _, cohort in before]
        served = sum(map(len, playing))
        if served > 256 and 0 < sum(map(np.count_nonzero, playing)) < served / 2:
            self._served = {
                kind: (part_of(value, kept), Cohort(history, cohort.rows[kept], self.purpose))
                for kind, (value, cohort), kept in zip(
                    self._served or (), before, playing, strict=True
                )
                if kept.any()
            }
            self.take_over(before)

    def rest(self) -> None:
        """Free the caches that only speed up further trials."""
        for _, cohort in (self._served or {}).values():
            for blender in cohort.blenders.values():
                blender.strengths.rest()

    def take_over(self, earlier: Sequence[tuple[Value, Cohort]]) -> None:
        """Go on with the running states of the problems that these replace. Policies replay."""
        if self.purpose is Purpose.PROBLEM:
            states = [cohort.states for _, cohort in earlier]
            for _, cohort in self.cohorts():
                cohort.states.take_over(states, self.history.completed + 1)

    def _regrouped(
        self, before: dict[Kind, tuple[Value, Cohort]] | None
    ) -> dict[Kind, tuple[Value, Cohort]]:
        if len(self.values) > 1:
            held, self.which = np.unique(self.which, return_inverse=True)
            self.values = [self.values[index] for index in held.tolist()]
        places, changed = self.history.places, np.full(len(self.which), before is None)
        changed[list(self.changed)] = True
        served, pieces = dict(before or {}), dict[Kind, list[tuple[Value, Array]]]()
        for kind, value, rows in self._kinds(
            changed & (places.ids > 0) if places.vacant else changed
        ):
            pieces.setdefault(kind, []).append((value, rows))
        for kind, (value, cohort) in (before or {}).items():
            if not (stays := ~changed[cohort.index]).any():
                del served[kind]
            elif kind in pieces or not stays.all():
                pieces.setdefault(kind, []).insert(0, (part_of(value, stays), cohort.rows[stays]))
        for kind, own in pieces.items():
            value, rows = own[0]
            if len(own) > 1:
                rows = np.sort(np.concatenate([some for _, some in own]))
                value = joined([x for x, _ in own], [rows.searchsorted(some) for _, some in own])
            served[kind] = value, Cohort(self.history, rows, self.purpose)
            # A policy that was swapped in must work out its state from the row's whole past.
            swapped = changed[rows] & (places.born[rows] < self.history.completed) if before else ()
            if before and kind in before and not np.any(swapped):
                served[kind][1].succeed(before[kind][1])
        self.changed.clear()
        return served

    def _kinds(self, wanted: Array) -> Iterator[tuple[Kind, Value, Array]]:
        for value, rows in self.stacked(np.flatnonzero(wanted)):
            if (shape := shape_of(self[rows.item(0)])) not in self._by_age:
                yield (shape, None), value, rows
                continue
            born = self.history.places.born[rows]
            for time in np.unique(born).tolist():
                yield (shape, time), part_of(value, born == time), rows[born == time]

    def _quantiles(self, trait: str, rows: Array) -> Floats:
        history, self.is_personal = self.history, True
        key = stream(history.root, Purpose.TRAIT, self.purpose)
        if history.people is not None:
            rows = history.people[rows]
        elif history.places.version:
            rows = history.places.ids[rows] - 1
        return uniforms(key, zlib.crc32(trait.encode()), rows.astype(np.uint32), 1).ravel()
