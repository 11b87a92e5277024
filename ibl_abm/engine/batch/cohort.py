"""The rows behind a batch."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array, as_slice
from ibl_abm.core.parameters import Parameterised
from ibl_abm.core.random import Purpose
from ibl_abm.engine.batch.state import MixedAgesError, States
from ibl_abm.engine.history import History
from ibl_abm.engine.ties import Partners, Ties
from ibl_abm.memory import Blender, FixedDraws, IndexedMemory


@dataclass
class Integration:
    """How a replay averages over a cohort's noise.

    Attributes:
        ids: What each row's draws are tied to.
        copies: How many times in a row each row stands in the cohort, with draws of its own.
        draws: The activation noise. With one copy, blends are averaged over it.
        drew: Whether anything random was asked for.
        state_drew: Whether a running state asked for it.
    """

    ids: Array
    copies: int
    draws: FixedDraws | None
    drew: bool = False
    state_drew: bool = False


class Cohort:
    """The rows that share a stacked policy or problem, and what is kept for them between trials.

    Attributes:
        rows: The indices of the rows in the history.
        keys: The number that identifies each row's random draws.
        index: The same indices as `rows`, as a slice where possible.
        purpose: Whether the cohort serves a policy or a problem.
        kept: A cache of values that need to be computed only once.
        partners: If a row stands here once for each of its games, its partner in each.
        memory: In a replay that rewrites outcomes, a memory of these rows alone.
        absent: If these are the n-th neighbours of some rows, which of those have too few.
    """

    partners: Partners | None = None
    absent: Array | None = None
    memory: IndexedMemory | None = None
    _born = (0, 0)

    def __init__(
        self,
        history: History,
        rows: Array,
        purpose: Purpose,
        integration: Integration | None = None,
    ) -> None:
        self.history = history
        self.rows = rows.astype(np.uint32)
        self.purpose = purpose
        self.integration = integration
        self.keys = self.rows
        if integration is not None:
            copies = integration.copies
            self.keys = (
                (integration.ids[:, None] * copies + np.arange(copies)).astype(np.uint32).ravel()
            )
        self.index = as_slice(rows)
        self.blenders: dict[Hashable, Blender] = {}
        self.states = States(history, self.rows, purpose)
        self.kept: dict[Any, Any] = {}

    def place_of(self, row: int) -> int | None:
        """Return where a row of the history stands in the cohort; None if it is not there."""
        i = int(self.rows.searchsorted(np.uint32(row)))
        return i if i < len(self.rows) and self.rows[i] == row else None

    @cached_property
    def group_keys(self) -> Array:
        """What the draws that a fixed group of players shares are tied to."""
        first: Array = self.keys - self.keys % np.uint32(self.history.players)
        return first

    def id_of(self, i: Any) -> int:
        """Return the id of the i-th participant."""
        return self.history.places.id_of(self.rows[i])

    def born(self) -> int:
        """Return the number of trials that the run had completed when these participants came.

        Raises:
            MixedAgesError: If that differs between them.
        """
        places = self.history.places
        if self._born[0] != places.version:
            born = places.born[self.index]
            if born.min() != born.max():
                raise MixedAgesError(self.purpose, self.rows.item(0))
            self._born = places.version, born.item(0)
        return self._born[1]

    def others_on(self, trial: int) -> Ties:
        """Return whom the rows play with on a trial."""
        return self.history.others_on(trial) if self.partners is None else self.partners

    def tied(self, ties: Ties, n: int) -> Cohort:
        """Return the n-th of those whom each row is tied to."""
        if (known := self.kept.get((type(ties), n))) is None or known[0] is not ties:
            rows = ties.nth(self.rows, n)
            cohort = Cohort(self.history, rows if ties.is_even else rows.clip(0), self.purpose)
            cohort.absent = None if ties.is_even else rows < 0
            cohort.partners = Partners(self.rows) if ties is self.partners else None
            known = self.kept[type(ties), n] = ties, cohort
        found: Cohort = known[1]
        return found

    def succeed(self, earlier: Cohort, old: Parameterised, new: Parameterised) -> None:
        """Go on where a cohort left off, whose rule was `old`. Any further rows are newcomers."""
        owners = dict(zip(map(id, old.parts()), new.parts(), strict=True))
        self.states.carry_on(earlier.states, owners, self.history.completed + 1)
        if np.array_equal(self.rows, earlier.rows):
            self.blenders, self.kept = earlier.blenders, earlier.kept
