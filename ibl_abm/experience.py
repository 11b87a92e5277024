"""One participant's past, read from the history."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from ibl_abm.arrays import Floats
from ibl_abm.errors import InputError
from ibl_abm.history import History, Option


class PastTrial(NamedTuple):
    """A choice, and what it paid."""

    trial: int
    choice: Option
    outcome: float


class InstanceMemory:
    """One participant's instances."""

    def __init__(
        self, history: History, row: int, prior: float | None, tell: Callable[..., None] | None
    ) -> None:
        self._history, self._row, self._prior, self._tell = history, row, prior, tell

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each instance: option, attributes, outcome, count and times seen.

        If the policy has a prior, that is each option's instance at time 0.
        """
        history, row = self._history, self._row
        return history.memory.to_frame(row, history.options, self._prior, history.trials_of(row))

    def add(
        self,
        option: Option,
        outcome: float,
        situation: Mapping[str, Any] | None = None,
        *,
        time: int | None = None,
    ) -> None:
        """Put an instance into memory, as seen at `time`: by default the trial just completed.

        Without a situation it matches every one.
        """
        if self._tell is None:
            raise InputError("memory cannot be changed here. Add instances in a scenario's hook.")
        self._tell(option, outcome, situation, time)

    def __len__(self) -> int:
        return len(self.to_frame())

    def __repr__(self) -> str:
        return self.to_frame().to_string(index=False, max_colwidth=60)


class Experience:
    """A read-only view of one row of a history."""

    __slots__ = ()
    _history: History
    _row: int
    _tell: Any = None

    @property
    def options(self) -> tuple[Option, ...]:
        """The names of the options."""
        return self._history.options

    @property
    def group(self) -> int:
        """The number of its group of players, from 1."""
        return self._row // self._history.players + 1

    @property
    def seat(self) -> int:
        """Its place in that group, from 1."""
        return self._row % self._history.players + 1

    @property
    def last_choice(self) -> Option | None:
        """The option chosen last; None before the first choice."""
        history, trials = self._history, self._known()[0]
        return history.options[history.choices.item(trials - 1, self._row)] if trials else None

    @property
    def last_outcome(self) -> float | None:
        """What the last choice paid; None before the first choice, and if it is not known."""
        trials, outcomes = self._known()
        outcome: float = outcomes.item(trials - 1, self._row) if trials else math.nan
        return None if math.isnan(outcome) else outcome

    @property
    def choices(self) -> list[Option]:
        """The options chosen so far, oldest first."""
        history, options = self._history, self._history.options
        return [options[i] for i in history.choices[: self._known()[0], self._row].tolist()]

    @property
    def outcomes(self) -> list[float]:
        """What the choices so far paid, oldest first; NaN where that is not known."""
        trials, outcomes = self._known()
        paid: list[float] = outcomes[:trials, self._row].tolist()
        return paid

    @property
    def history(self) -> list[PastTrial]:
        """The trials so far, each with its `trial`, `choice` and `outcome`."""
        return list(map(PastTrial, itertools.count(1), self.choices, self.outcomes))

    @property
    def memory(self) -> InstanceMemory:
        """The instances in memory."""
        return InstanceMemory(self._history, self._row, self._prior(), self._tell)

    def _known(self) -> tuple[int, Floats]:
        """Return the number of trials in view, and the record of their outcomes."""
        return self._history.trials_of(self._row), self._history.outcomes

    def _prior(self) -> float | None:
        raise NotImplementedError
