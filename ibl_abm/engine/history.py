"""All that has happened in a run: choices, outcomes, and the memory that they made."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array, Floats, PerRow, grown
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import Parameterised
from ibl_abm.core.random import child_seed
from ibl_abm.engine.scene import Scene
from ibl_abm.memory import Memory
from ibl_abm.memory.priors import Priors

Option = Hashable

CORE = ("participant", "problem", "trial", "choice", "outcome")
"""The columns that every table of trials has."""

MAX_OPTIONS = 1000
_NEVER = 2**31 - 1


def checked_options(options: object, place: str) -> tuple[Option, ...]:
    """Return option names as a tuple, or raise if they are not a list of distinct names."""
    names = tuple(options) if isinstance(options, Sequence | np.ndarray) else ()
    usable = all(isinstance(name, Hashable) and name is not None for name in names)
    if isinstance(options, str) or not names or not usable or len(set(names)) < len(names):
        raise InputError(
            f"{place}: options is {options!r}. Give distinct names, such as ('risky', 'safe')."
        )
    if len(names) > MAX_OPTIONS:
        raise InputError(f"{place} has {len(names):,} options. Use at most {MAX_OPTIONS:,}.")
    return names


class History:
    """A record that only grows, a whole trial at a time. Rows are on the last axis.

    The next trial is drafted past the end, and counts only once it is committed.

    Attributes:
        completed: The number of trials committed.
        planned: The number of trials that the run is to have.
        choices: Indices into `options`, by trial and row.
        outcomes: What each choice paid, by trial and row.
        shown: The same, with NaN for those that were not seen.
        seen: For each trial that showed more or less than the chosen outcomes, all that it
            showed, by option and row.
        open: For each trial on which some option was closed, those open, by option and row.
        scenes: For each trial that had situations, those.
        delayed: For each trial with delayed outcomes, whether each row's was.
        due: For those still awaited, after which trial each row's arrives; 0 if none is to come.
        expected: What memory holds for each row's last delayed outcome, until that arrives.
        last_trial: Each row's, once a problem has ended some. Their entries past it mean nothing.
        made: In a replay, whether a choice was made, by trial and row. Where none was, `choices`
            has the one before, or -1, and so does `last_shown` of `shown`.
        planned_by_row: In a replay whose rows differ in length, those lengths.
        people: Whose each row is, where a person has several, for drawing traits.
        dictated: In a design that is simulated, the forced choices by trial and row; else -1.
        offered: In such a design, the options that may be open, by trial, option and row.
        lapses: In such a design, each row's share of random choices, whatever its policy.
        players: How many rows, one after another, make a group.
        priors: Each row's, for policies that set none.
        mean_outcomes: Gives the mean payoff of random play for each row, or NaN.
    """

    def __init__(self, options: tuple[Option, ...], rows: int, planned: int, seed: int) -> None:
        self.options = options
        self.rows = rows
        self.planned = planned
        self.root = child_seed(seed)
        self.completed = 0
        self.choices: Array = np.empty((planned, rows), _index_type(options))
        self.outcomes: Floats = np.empty((planned, rows))
        self.shown = self.outcomes
        self.seen: dict[int, Floats] = {}
        self.open: dict[int, Array] = {}
        self.scenes: dict[int, Scene] = {}
        self.delayed: dict[int, Array] = {}
        self.due: dict[int, Array] = {}
        self.expected: Floats = np.empty(0)
        self.memory = Memory(len(options), rows, planned)
        self.last_trial: Array | None = None
        self.made: Array | None = None
        self.last_shown: Floats | None = None
        self.planned_by_row: Array | None = None
        self.people: Array | None = None
        self.dictated: Array | None = None
        self.offered: Array | None = None
        self.lapses: Floats | None = None
        self._all_chose_by = 0
        self.players = 1
        self.priors = Priors(rows, self._seen_on)
        self.mean_outcomes: Callable[[], Floats] = partial(np.full, rows, np.nan)

    def is_playing(self, rows: slice | Array) -> Array:
        """Return whether each of some rows has trials to come, once a problem has ended some."""
        assert self.last_trial is not None
        return self.last_trial[rows] > self.completed

    def trials_of(self, row: int) -> int:
        """Return the number of trials that a row has played."""
        ends = self.last_trial
        return self.completed if ends is None else min(self.completed, int(ends[row]))

    def draft_choices(self) -> Array:
        """Return the place for the next trial's choices."""
        if self.completed == len(self.choices):
            all_shown, length = self.shown is self.outcomes, self.completed + 1
            self.choices, self.outcomes = grown(self.choices, length), grown(self.outcomes, length)
            self.shown = self.outcomes if all_shown else grown(self.shown, length)
        draft: Array = self.choices[self.completed]
        if self.last_trial is not None:
            self.last_trial[self.last_trial == self.completed + 1] = _NEVER  # from a failed try
            draft[:] = 0
        return draft

    def draft_end(self, rows: Array) -> None:
        """Make the next trial the last for these rows, unless they have ended already."""
        if self.last_trial is None:
            self.last_trial = np.full(self.rows, _NEVER, np.int32)
        self.last_trial[rows] = np.minimum(self.last_trial[rows], self.completed + 1)

    def draft_outcomes(self, outcomes: Floats, seen: Floats | None = None) -> None:
        """Note what the choices paid. `seen` is given if not just those outcomes were shown."""
        now = self.completed
        self.outcomes[now] = shown = outcomes
        if self.seen:
            for drafted in (self.seen, self.delayed, self.due):
                drafted.pop(now + 1, None)
        if seen is not None:
            self.seen[now + 1] = seen
            if (hidden := np.isnan(seen)).any():
                shown = np.take_along_axis(seen, self.choices[now, None], axis=0)[0]
            if self.shown is self.outcomes and hidden.any() and np.isnan(shown).any():
                self.shown = self.outcomes.copy()
        if self.shown is not self.outcomes:
            self.shown[now] = shown
        if self.made is not None and self.last_shown is not None:
            before = self.last_shown[now - 1] if now else np.nan
            self.last_shown[now] = np.where(self.made[now], shown, before)

    def expect_misses(self) -> None:
        """Get ready for trials that are given, some of which may have no choice."""
        self.made, self.last_shown = np.ones(self.choices.shape, bool), np.empty(self.choices.shape)

    def draft_given(self, choices: Array) -> None:
        """Draft choices that were made elsewhere. For -1, none was: time passes, and no more."""
        now, draft = self.completed, self.draft_choices()
        if self.made is None:
            draft[:] = choices
            return
        self.made[now] = choices >= 0
        draft[:] = np.where(self.made[now], choices, self.choices[now - 1] if now else -1)
        if draft.min() < 0:
            self._all_chose_by = now + 2

    def is_new(self, trial: int) -> bool:
        """Return whether some row may have missed every trial before this one."""
        return trial <= self._all_chose_by

    def draft_delay(self, delayed: Array, expected: Floats) -> None:
        """Note whose outcomes come later, and what memory is to hold until then."""
        self.delayed[self.completed + 1] = delayed
        self.expected = np.where(delayed, expected, np.nan)

    def commit(self) -> None:
        """Store what was seen in memory, and count the trial."""
        memory, now, trial = self.memory, self.completed, self.completed + 1
        memory.check_room()
        memory.forget_from(trial)  # Ctrl-C may have cut an earlier try short
        chosen = self.chosen_situations(trial) if self.scenes else None
        if trial not in self.seen:
            memory.store(trial, self.choices[now], self.outcomes[now], chosen)
        else:
            if trial in self.delayed:
                memory.store(trial, self.choices[now], self.expected, chosen)
            ids = self.scenes[trial].ids if trial in self.scenes else None
            for option, outcomes in enumerate(self.seen[trial]):
                if not np.isnan(outcomes).all():
                    options = np.full(self.rows, option, self.choices.dtype)
                    memory.store(trial, options, outcomes, None if ids is None else ids[option])
        memory.situations.settled, self.completed = True, trial

    def reveal(self, trial: int, outcomes: Floats) -> None:
        """Show a trial's delayed outcomes, to the rows for which they are not NaN."""
        self.memory.replace(trial, self.choices[trial - 1], outcomes, self.chosen_situations(trial))
        np.copyto(self.shown[trial - 1], outcomes, where=~np.isnan(outcomes))
        rows = np.flatnonzero(~np.isnan(outcomes))
        self.priors.add(self.completed, rows, outcomes[rows])

    def chosen_situations(self, trial: int) -> Array | None:
        """Return the situation of each row's choice on a trial, if there were any."""
        if trial not in self.scenes or (ids := self.scenes[trial].ids) is None:
            return None
        chosen: Array = ids[self.choices[trial - 1], np.arange(self.rows)]
        return chosen

    def add_options(self, names: Sequence[Option]) -> None:
        """Add options, which were closed on all trials so far."""
        options = checked_options((*self.options, *names), "This run")
        padding = ((0, len(names)), (0, 0))
        self.memory.add_options(len(names))
        all_open = np.ones((len(self.options), self.rows), bool)
        for trial in range(1, self.completed + 1):
            self.open[trial] = np.pad(self.open.get(trial, all_open), padding)
            if trial in self.seen:
                self.seen[trial] = np.pad(self.seen[trial], padding, constant_values=np.nan)
            if trial in self.scenes:
                self.scenes[trial].add_options(len(names))
        self.choices = self.choices.astype(_index_type(options), copy=False)
        self.options = options

    def prior_at(self, trial: int) -> PerRow:
        """Return each row's prior on a trial, for policies that set none."""
        return self.priors.at(trial, self.memory.highest)

    def prior_of(self, policy: Parameterised, row: int) -> Any:
        """Return the prior that a policy now blends with in a row, or None if it has none."""
        if "prior" not in policy.ranges or policy.parameters.get("untried") is not None:
            return None
        if (prior := policy.parameters["prior"]) is not None:
            return prior
        return np.broadcast_to(self.prior_at(self.completed + 1), self.rows).item(row)

    def _seen_on(self, trial: int) -> Floats:
        """Return the outcomes that a trial showed at the time, with rows last."""
        return self.seen[trial] if trial in self.seen else self.outcomes[trial - 1 : trial]


def _index_type(options: Sequence[Option]) -> type:
    return np.int8 if len(options) < 128 else np.int16
