"""Who takes part in a run, and how they come and go."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array
from ibl_abm.core.random import Purpose
from ibl_abm.engine.history import History, Option
from ibl_abm.engine.policy import Policy
from ibl_abm.engine.problem import Problem
from ibl_abm.engine.roster import Roster
from ibl_abm.engine.ties import Neighbours


class Population:
    """The participants. Each holds one row of the history.

    Attributes:
        labels: The label of each problem.
        policies: The policy of each row. It is empty where all choices are given.
        problems: The problem of each row. It is empty where all outcomes are given.
        presents: Whether any problem shows a situation or closes an option.
        columns: The quantities that the problems always record.
        roles: The options of each role; None if the problems have no roles.
        network: Who neighbours whom from now on; None if there is no network.
        matching: How the players of a game meet.
        observe: Whose choices and outcomes people remember beside their own; or None.
        inherits: Whether a newcomer was ever given a policy, which may depend on how others did.
        kept: A cache of values that need to be computed only once.
    """

    def __init__(self, history: History, labels: Sequence[Hashable]) -> None:
        self._history, history.places.each = history, history.rows // len(labels)
        self.labels: Array = pd.Index(list(labels), tupleize_cols=False).to_numpy()
        self.set_policies([], np.empty(0, int))
        self.problems = Roster[Problem](history, Purpose.PROBLEM, [], np.empty(0, int))
        self.presents, self.columns = False, tuple[str, ...]()
        self.roles: Mapping[str, Sequence[Option]] | None = None
        self.network: Neighbours | None = None
        self.matching, self.inherits = "fixed", False
        self.observe: str | None = None
        self.kept: dict[Any, Any] = {}

    @property
    def has_running_problem(self) -> bool:
        """Whether a problem has a running state that has left its start."""
        parts = (part for problem in self.problems.values for part in problem.parts())
        return self._history.completed > 0 and any(getattr(x, "has_state", False) for x in parts)

    def set_policies(self, policies: Sequence[Policy], which: Array) -> None:
        """Give row i the policy `policies[which[i]]`."""
        self.policies = Roster(self._history, Purpose.POLICY, policies, which)

    def set_problems(self, problems: Sequence[Problem]) -> None:
        """Put a problem under each label. In mid-run, running states carry over."""
        roster = Roster(self._history, Purpose.PROBLEM, problems, self._history.places.problems)
        if self._history.completed:
            roster.take_over(self.problems.cohorts())
        self.problems, self.roles = roster, problems[0].roles
        self.presents = bool(self.roles) or any(problem.presents for problem in problems)
        self.columns = tuple(dict.fromkeys(x for problem in problems for x in problem.columns))
        self._deal_roles()
        self._history.has_episodes = problems[0].has_episodes
        if self._history.has_episodes:
            self._history.index_memory()

    def role_offers(self) -> Array | None:
        """Return whether each row's role has each option, by option and row; None with no roles."""
        if not self.roles:
            return None
        options, numbers = self._history.options, self._history.places.numbers
        has = np.array([[option in own for own in self.roles.values()] for option in options])
        return has.take(numbers % len(self.roles), axis=1)

    def enter(self, row: int, number: int) -> None:
        """Give a place to a newcomer with an id, who has an empty memory."""
        history, now = self._history, self._history.completed
        was_vacant = history.places.give(row, number, now)
        history.memory.clear(row, now)
        history.priors.restart(now, row)
        for trial in history.due:
            history.due[trial][row] = 0
        if was_vacant or self.policies.is_personal:
            self.policies.changed.add(row)
        if was_vacant or self.problems.is_personal:
            self.problems.changed.add(row)

    def leave(self, row: int) -> None:
        """Make a place vacant."""
        self._history.places.give(row, 0, self._history.completed)
        self.policies.changed.add(row)
        self.problems.changed.add(row)

    def add_rows(self, like: int, count: int) -> None:
        """Add vacant places, in whole groups, at the same problem as a row."""
        self._history.add_rows(like, count)
        for roster in (self.policies, self.problems):
            roster.add_rows(like, count)
        self._deal_roles()

    def _deal_roles(self) -> None:
        names, places = np.array(list(self.roles or ()), object), self._history.places
        places.roles = names[places.numbers % len(names)] if self.roles else None
