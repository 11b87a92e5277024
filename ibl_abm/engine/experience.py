"""One participant's past, read from the history."""

import math
from collections.abc import Mapping
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Floats
from ibl_abm.core.display import Table, html
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import Range
from ibl_abm.engine.history import History, Option


class PastTrial(NamedTuple):
    """A choice, and what it paid."""

    trial: int
    choice: Option
    outcome: float


class InstanceMemory:
    """One participant's instances."""

    def __init__(self, owner: Experience) -> None:
        self._owner = owner

    def to_frame(self) -> pd.DataFrame:
        """List the instances in memory.

        Returns:
            A table with the option, attributes, outcome, count and times seen of each instance. If
            the policy has a prior, each option has an instance of the prior at time 0.
        """
        owner, history = self._owner, self._owner._history
        return history.memory.to_frame(
            owner._row, history.all_options, owner._prior(), owner._known()[0]
        )

    def add(
        self,
        option: Option,
        outcome: float,
        situation: Mapping[str, Any] | None = None,
        *,
        time: int | None = None,
    ) -> None:
        """Put an instance into this participant's memory.

        Args:
            option: The name of the option that the instance is about.
            outcome: The outcome to remember.
            situation: The attribute values of the instance, by name. An instance without a
                situation matches every situation.
            time: The participant's own trial on which the instance counts as seen. The default is
                the trial just completed, or 0 before the first trial.

        Raises:
            InputError: If an argument is not valid, the policy does not use instance memory, or the
                call comes from inside a policy or a problem. A `DecisionMaker` also refuses while a
                choice waits for its outcome.
        """
        if self._owner._tell is None:
            raise InputError("memory cannot be changed here. Add instances in a scenario's hook.")
        self._owner._tell(option, outcome, situation, time)

    def __len__(self) -> int:
        return len(self.to_frame())

    def __repr__(self) -> str:
        return self.to_frame().to_string(index=False, max_colwidth=60)

    def _repr_html_(self) -> str:
        frame = self.to_frame()
        times = [shorten(", ".join(map(str, seen)), 60, placeholder=" ...") for seen in frame.times]
        return html(Table(frame.assign(times=times), "{:.10g}"))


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
        """The number of the participant's group of players, counting from 1."""
        return int(self._history.seats(self._row, self._now())[0]) + 1

    @property
    def seat(self) -> int:
        """The participant's place in the group of players, counting from 1."""
        return int(self._history.seats(self._row, self._now())[1]) + 1

    @property
    def last_choice(self) -> Option | None:
        """The option chosen last; None before the first choice."""
        history, trials = self._history, self._known()[0]
        has_played = trials > (self._born() if history.places.version else 0)
        index: int = history.choices.item(trials - 1, self._row) if has_played else -1
        return None if index < 0 else history.options[index]

    @property
    def last_outcome(self) -> float | None:
        """What the last choice paid; None before the first choice, and if it is not known."""
        trials, outcomes = self._known()
        if self._history.last_shown is not None:
            outcomes = self._history.last_shown
        outcome: float = outcomes.item(trials - 1, self._row) if trials > self._born() else math.nan
        return None if math.isnan(outcome) else outcome

    @property
    def choices(self) -> list[Option]:
        """The options chosen so far, oldest first."""
        history, options = self._history, self._history.options
        chosen = history.choices[self._choosing_trials(), self._row].tolist()
        if history.earlier_options:
            return [history.options_on(t)[i] for t, i in enumerate(chosen, self._born() + 1)]
        return [options[i] for i in chosen]

    @property
    def outcomes(self) -> list[float]:
        """What each choice so far paid, oldest first; NaN where the outcome is not known."""
        paid: list[float] = self._known()[1][self._choosing_trials(), self._row].tolist()
        return paid

    @property
    def history(self) -> list[PastTrial]:
        """The participant's own trials, numbered from 1, each with its `choice` and `outcome`."""
        trials = np.arange(1, self._known()[0] + 1)[self._choosing_trials()] - self._born()
        return list(map(PastTrial, trials.tolist(), self.choices, self.outcomes, strict=True))

    @property
    def memory(self) -> InstanceMemory:
        """The instances in memory. `memory.to_frame()` lists them, and `memory.add` adds one."""
        return InstanceMemory(self)

    def _choosing_trials(self) -> Any:
        """Return the index of the trials in view on which a choice was made."""
        trials, made = self._known()[0], self._history.made
        if made is None:
            return slice(self._born(), trials)
        return np.flatnonzero(made[:trials, self._row])

    def _born(self) -> int:
        """Return the number of trials that the run had completed when the participant came."""
        places = self._history.places
        born: int = places.born.item(self._row) if places.version else 0
        return born

    def _run_time(self, time: int | None, option: Option) -> int | None:
        """Return the trial of the run that was one of the participant's own."""
        if time is None or not (born := self._born()):
            return time
        lived = Range(0, self._history.completed - born, whole=True)
        return born + int(lived.check(time, f"An instance for {option!r}: the time"))

    def _now(self) -> int:
        """Return the number of the run's trial that is in view."""
        return max(self._known()[0], 1)

    def _known(self) -> tuple[int, Floats]:
        """Return the number of trials in view, and the record of their outcomes."""
        return self._history.trials_of(self._row), self._history.outcomes

    def _prior(self) -> float | None:
        raise NotImplementedError
