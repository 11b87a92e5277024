"""Which policy, or which problem, each row has."""

import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ibl_abm.core.arrays import Array, Floats, widened
from ibl_abm.core.parameters import Parameterised
from ibl_abm.core.random import Purpose, stream, uniforms
from ibl_abm.core.stacking import joined, one_of, part_of, shape_of, stacks
from ibl_abm.engine.batch import Cohort
from ibl_abm.engine.history import History

Kind = tuple[Hashable, int | None]
"""What a cohort's rows share: the shape of their values, and if need be their time of birth."""


@dataclass
class _Served[Value: Parameterised]:
    """A cohort with its stacked value.

    A shape may rest on ids, which a fork changes. So it is found anew from an example.
    """

    value: Value
    cohort: Cohort
    example: Value
    born: int | None


class Roster[Value: Parameterised]:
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
        self._served: list[_Served[Value]] | None = None
        self._cohorts: list[tuple[Value, Cohort]] = []
        self.changed: set[int] = set()
        self._by_age: list[Value] = []  # an example of each shape whose cohorts must be of one age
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
        for own in () if self._served is None or row in self.changed else self._served:
            if (i := own.cohort.place_of(row)) is not None:
                return one_of(own.value, i)  # drawing its traits again would take far longer
        ((value, _),) = self.stacked(np.array([row]))
        return one_of(value, 0)

    def stacked(self, rows: Array) -> list[tuple[Value, Array]]:
        """Return the stacked values of some rows, each with the rows that it serves."""
        return list(stacks(self.values, self.which, rows, self._quantiles)) if len(rows) else []

    def cohorts(self) -> list[tuple[Value, Cohort]]:
        """Return each stacked value with the rows that it serves."""
        if self._served is None or self.changed:
            self._served = self._regrouped()
            self._cohorts = [(own.value, own.cohort) for own in self._served]
        return self._cohorts

    def keep_ages_apart(self, row: int) -> bool:
        """From now on, split a row's cohort by age. Return whether that is a change."""
        if shape_of(self[row]) in map(shape_of, self._by_age):
            return False
        before = self.cohorts()
        self._by_age.append(self[row])
        self._served, self.is_personal = None, True
        self.take_over(before)
        return True

    def drop_ended(self) -> None:
        """Leave the rows that have ended out of the cohorts, once 30% of them have ended."""
        history, before = self.history, self.cohorts()
        if sum(len(cohort.rows) for _, cohort in before) <= 256:
            return
        playing = [history.is_playing(cohort.index) for _, cohort in before]
        if 0 < sum(map(np.count_nonzero, playing)) < sum(map(len, playing)) * 0.7:
            pairs = zip(self._served or (), playing, strict=True)
            self._served = [self._part(own, kept) for own, kept in pairs if kept.any()]
            self._cohorts = [(own.value, own.cohort) for own in self._served]

    def rest(self) -> None:
        """Free the caches that only speed up further trials."""
        for _, cohort in self._cohorts:
            for blender in cohort.blenders.values():
                blender.retrieval.rest()

    def take_over(self, earlier: Sequence[tuple[Value, Cohort]]) -> None:
        """Go on with the running states of the problems that these replace. Policies replay."""
        if self.purpose is Purpose.PROBLEM:
            states = [cohort.states for _, cohort in earlier]
            for _, cohort in self.cohorts():
                cohort.states.take_over(states, self.history.completed + 1)

    def _part(self, whole: _Served[Value], kept: Array) -> _Served[Value]:
        value, cohort = (
            part_of(whole.value, kept),
            Cohort(self.history, whole.cohort.rows[kept], self.purpose),
        )
        cohort.succeed(whole.cohort, whole.value, value)
        return replace(whole, value=value, cohort=cohort)

    def _regrouped(self) -> list[_Served[Value]]:
        if len(self.values) > 1:
            held, self.which = np.unique(self.which, return_inverse=True)
            self.values = [self.values[index] for index in held.tolist()]
        history, changed = self.history, np.full(len(self.which), self._served is None)
        changed[list(self.changed)] = True
        before = {(shape_of(own.example), own.born): own for own in self._served or ()}
        pieces, served = self._pieces(changed), {}
        for kind, own in before.items():
            if (stays := ~changed[own.cohort.index]).all() and kind not in pieces:
                served[kind] = own
            elif stays.any():
                part = part_of(own.value, stays), own.cohort.rows[stays]
                pieces.setdefault(kind, []).insert(0, part)
        for kind, parts in pieces.items():
            value, rows = parts[0]
            if len(parts) > 1:
                rows = np.sort(np.concatenate([some for _, some in parts]))
                value = joined([x for x, _ in parts], [rows.searchsorted(x) for _, x in parts])
            cohort = Cohort(history, rows, self.purpose)
            served[kind] = _Served(value, cohort, self[rows.item(0)], kind[1])
            # A policy that was swapped in must work out its state from the row's whole past.
            if kind in before and history.completed:
                is_old = history.places.born[rows] < history.completed
                if self.purpose is Purpose.PROBLEM or not (changed[rows] & is_old).any():
                    cohort.succeed(before[kind].cohort, before[kind].value, value)
        self.changed.clear()
        return list(served.values())

    def _pieces(self, changed: Array) -> dict[Kind, list[tuple[Value, Array]]]:
        """Return the stacks of the changed rows that someone holds, by kind."""
        places, pieces = self.history.places, dict[Kind, list[tuple[Value, Array]]]()
        by_age = set(map(shape_of, self._by_age))
        for value, rows in self.stacked(
            np.flatnonzero(changed & (places.ids > 0) if places.vacant else changed)
        ):
            if (shape := shape_of(self[rows.item(0)])) not in by_age:
                pieces[shape, None] = [(value, rows)]
                continue
            born = places.born[rows]
            for time in np.unique(born).tolist():
                pieces[shape, time] = [(part_of(value, born == time), rows[born == time])]
        return pieces

    def _quantiles(self, trait: str, rows: Array) -> Floats:
        history, self.is_personal = self.history, True
        key = stream(history.root, Purpose.TRAIT, self.purpose)
        if history.people is not None:
            rows = history.people[rows]
        elif history.places.version:
            rows = history.places.ids[rows] - 1
        return uniforms(key, zlib.crc32(trait.encode()), rows.astype(np.uint32), 1).ravel()
