"""The rows behind a batch."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array
from ibl_abm.core.random import Purpose
from ibl_abm.engine.batch.state import States
from ibl_abm.engine.history import History
from ibl_abm.memory import Blender, FixedDraws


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
    """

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
        unbroken = (np.diff(rows) == 1).all()
        self.index: slice | Array = slice(int(rows[0]), int(rows[-1]) + 1) if unbroken else rows
        self.blenders: dict[Hashable, Blender] = {}
        self.states = States(self.rows)
        self.kept: dict[Any, Any] = {}

    @cached_property
    def group_keys(self) -> Array:
        """What the draws that a group of players shares are tied to."""
        first: Array = self.keys - self.keys % np.uint32(self.history.players)
        return first

    @cached_property
    def others(self) -> list["Cohort"]:
        """For each further seat, the rows that sit so many places on from these."""
        players = self.history.players
        first = self.rows.astype(int) // players * players
        seats = [(self.rows + step) % players for step in range(1, players)]
        return [Cohort(self.history, first + seat, self.purpose) for seat in seats]
