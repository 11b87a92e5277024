"""Who takes part in a run."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array
from ibl_abm.core.random import Purpose
from ibl_abm.engine.history import History
from ibl_abm.engine.policy import Policy
from ibl_abm.engine.problem import Problem
from ibl_abm.engine.roster import Roster


class Population:
    """The participants. Each is one row of the history, and each problem's rows lie together.

    Attributes:
        labels: The label of each problem.
        each: The number of participants that each problem has.
        policies: The policy of each row. It is empty where all choices are given.
        problems: The problem of each row. It is empty where all outcomes are given.
        presents: Whether any problem shows a situation or closes an option.
        columns: The quantities that the problems always record.
    """

    def __init__(self, history: History, labels: Sequence[Hashable]) -> None:
        self._history, self.each = history, history.rows // len(labels)
        self.labels: Array = pd.Index(list(labels), tupleize_cols=False).to_numpy()
        self.set_policies([], np.empty(0, int))
        self.problems = Roster[Problem](history, Purpose.PROBLEM, [], np.empty(0, int))
        self.presents, self.columns = False, tuple[str, ...]()

    @property
    def ids(self) -> Array:
        """The number by which the trials and Mesa know each row."""
        return np.arange(1, self._history.rows + 1)

    def problem_labels(self) -> Array:
        """Return the label of the problem that each row plays."""
        return self.labels.repeat(self.each)

    def rows_of(self, label: Hashable) -> Array:
        """Return the rows that play a problem."""
        first = self.labels.tolist().index(label) * self.each
        return np.asarray(np.arange(first, first + self.each))

    def seating(self) -> dict[str, Array]:
        """Return each row's `group` and `seat` in a game. Outside a game the dict is empty."""
        if (players := self._history.players) == 1:
            return {}
        group, seat = np.divmod(np.arange(self._history.rows), players)
        return {"group": group + 1, "seat": seat + 1}

    def set_policies(self, policies: Sequence[Policy], which: Array) -> None:
        """Give row i the policy `policies[which[i]]`."""
        self.policies = Roster(self._history, Purpose.POLICY, policies, which)

    def set_problems(self, problems: Sequence[Problem]) -> None:
        """Put a problem under each label. In mid-run, running states carry over."""
        which = np.arange(len(problems)).repeat(self.each)
        roster = Roster(self._history, Purpose.PROBLEM, problems, which)
        if self._history.completed:
            roster.take_over(self.problems.cohorts())
        self.problems, self.presents = roster, any(problem.presents for problem in problems)
        self.columns = tuple(dict.fromkeys(x for problem in problems for x in problem.columns))
