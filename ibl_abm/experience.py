"""One participant's past, read from the history."""

from typing import NamedTuple

import pandas as pd

from ibl_abm.history import History, Option


class PastTrial(NamedTuple):
    """A choice, and what it paid."""

    trial: int
    choice: Option
    outcome: float


class InstanceMemory:
    """One participant's instances."""

    def __init__(self, history: History, row: int, prior: float | None) -> None:
        self._history, self._row, self._prior = history, row, prior

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each instance: option, outcome, count, and the times it was seen.

        If the policy has a prior, that is each option's instance at time 0.
        """
        return self._history.memory.to_frame(self._row, self._history.options, self._prior)

    def __len__(self) -> int:
        return len(self.to_frame())

    def __repr__(self) -> str:
        return self.to_frame().to_string(index=False, max_colwidth=60)


class Experience:
    """A read-only view of one row of a history."""

    __slots__ = ()
    _history: History
    _row: int

    @property
    def options(self) -> tuple[Option, ...]:
        """The names of the options."""
        return self._history.options

    @property
    def last_choice(self) -> Option | None:
        """The option chosen last; None before the first choice."""
        history = self._history
        if history.completed == 0:
            return None
        choice: Option = history.options[history.choices.item(history.completed - 1, self._row)]
        return choice

    @property
    def last_outcome(self) -> float | None:
        """What the last choice paid; None before the first choice."""
        history = self._history
        return (
            history.outcomes.item(history.completed - 1, self._row) if history.completed else None
        )

    @property
    def choices(self) -> list[Option]:
        """The options chosen so far, oldest first."""
        history, options = self._history, self._history.options
        return [options[i] for i in history.choices[: history.completed, self._row].tolist()]

    @property
    def outcomes(self) -> list[float]:
        """What the choices so far paid, oldest first."""
        outcomes: list[float] = self._history.outcomes[
            : self._history.completed, self._row
        ].tolist()
        return outcomes

    @property
    def history(self) -> list[PastTrial]:
        """The trials so far, each with its `trial`, `choice` and `outcome`."""
        trials = range(1, self._history.completed + 1)
        return list(map(PastTrial, trials, self.choices, self.outcomes))

    @property
    def memory(self) -> InstanceMemory:
        """The instances in memory."""
        return InstanceMemory(self._history, self._row, self._prior())

    def _prior(self) -> float | None:
        raise NotImplementedError
