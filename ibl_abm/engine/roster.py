"""Which policy, or which problem, each row has."""

import zlib
from collections.abc import Sequence
from typing import Generic

import numpy as np

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.core.random import Purpose, stream, uniforms
from ibl_abm.core.stacking import Value, part_of, stacks, unstacked
from ibl_abm.engine.batch import Cohort
from ibl_abm.engine.history import History


class Roster(Generic[Value]):
    """Row i has `values[which[i]]`. Rows are regrouped into cohorts only after a change."""

    def __init__(
        self, history: History, purpose: Purpose, values: Sequence[Value], which: Array
    ) -> None:
        self.history, self.purpose = history, purpose
        self.values = list(values)
        self.which = which
        self._cohorts: list[tuple[Value, Cohort]] | None = None

    def __getitem__(self, row: int) -> Value:
        value: Value = self.values[self.which[row]]
        return value

    def __setitem__(self, row: int, value: Value) -> None:
        if value is self[row]:
            return
        if value is not self.values[-1]:
            self.values.append(value)
        self.which[row] = len(self.values) - 1
        self._cohorts = None

    def held(self) -> list[Value]:
        """Return the values that some row has."""
        if len(self.values) == 1:
            return self.values
        return [self.values[index] for index in np.flatnonzero(np.bincount(self.which))]

    def drawn(self, row: int) -> Value:
        """Return a row's value with its own traits in place of their distributions."""
        ((value, _),) = self.stacked(np.array([row]))
        return unstacked(value, 1)[0]

    def stacked(self, rows: Array) -> list[tuple[Value, Array]]:
        """Return the stacked values of some rows, each with the rows that it serves."""
        return list(stacks(self.values, self.which, rows, self._quantiles)) if len(rows) else []

    def cohorts(self) -> list[tuple[Value, Cohort]]:
        """Return each stacked value with the rows that it serves."""
        if self._cohorts is None:
            if len(self.values) > 1:
                held, self.which = np.unique(self.which, return_inverse=True)
                self.values = [self.values[index] for index in held]
            self._cohorts = [
                (value, Cohort(self.history, rows, self.purpose))
                for value, rows in self.stacked(np.arange(len(self.which)))
            ]
        return self._cohorts

    def drop_ended(self) -> None:
        """Leave the rows that have ended out of the cohorts, once more than half have ended."""
        history, before = self.history, self.cohorts()
        playing = [history.is_playing(cohort.index) for _, cohort in before]
        served = sum(map(len, playing))
        if served > 256 and 0 < sum(map(np.count_nonzero, playing)) < served / 2:
            self._cohorts = [
                (part_of(value, kept), Cohort(history, cohort.rows[kept], self.purpose))
                for (value, cohort), kept in zip(before, playing, strict=True)
                if kept.any()
            ]
            self.take_over(before)

    def rest(self) -> None:
        """Free the caches that only speed up further trials."""
        for _, cohort in self._cohorts or ():
            for blender in cohort.blenders.values():
                blender.strengths.rest()

    def take_over(self, earlier: Sequence[tuple[Value, Cohort]]) -> None:
        """Go on with the running states of the problems that these replace. Policies replay."""
        if self.purpose is Purpose.PROBLEM:
            states = [cohort.states for _, cohort in earlier]
            for _, cohort in self.cohorts():
                cohort.states.take_over(states, self.history.completed + 1)

    def _quantiles(self, trait: str, rows: Array) -> Floats:
        key = stream(self.history.root, Purpose.TRAIT, self.purpose)
        rows = rows if self.history.people is None else self.history.people[rows]
        return uniforms(key, zlib.crc32(trait.encode()), rows.astype(np.uint32), 1).ravel()
