"""Which policy, or which problem, each row has."""

from collections.abc import Sequence
from typing import Generic, Self

import numpy as np

from ibl_abm.arrays import Array
from ibl_abm.batch import Cohort
from ibl_abm.draws import Purpose
from ibl_abm.history import History
from ibl_abm.stacking import Value, stacks


class Roster(Generic[Value]):
    """Row i has `values[which[i]]`. Rows are regrouped into cohorts only after a change."""

    def __init__(
        self, history: History, purpose: Purpose, values: Sequence[Value], which: Array
    ) -> None:
        self._history = history
        self._purpose = purpose
        self._values = list(values)
        self._which = which
        self._cohorts: list[tuple[Value, Cohort]] | None = None

    def __getitem__(self, row: int) -> Value:
        value: Value = self._values[self._which[row]]
        return value

    def __setitem__(self, row: int, value: Value) -> None:
        if value is self[row]:
            return
        if value is not self._values[-1]:
            self._values.append(value)
        self._which[row] = len(self._values) - 1
        self._cohorts = None

    def take_over(self, earlier: Self) -> None:
        """Go on with the running states of the roster that this one replaces."""
        states = [cohort.states for _, cohort in earlier.cohorts()]
        for _, cohort in self.cohorts():
            cohort.states.take_over(states, self._history.completed + 1)

    def cohorts(self) -> list[tuple[Value, Cohort]]:
        """Return each stacked value with the rows that it serves."""
        if self._cohorts is None:
            if len(self._values) > 1:
                held, self._which = np.unique(self._which, return_inverse=True)
                self._values = [self._values[index] for index in held]
            self._cohorts = [
                (value, Cohort(self._history, rows, self._purpose))
                for value, rows in stacks(self._values, self._which)
            ]
        return self._cohorts
