"""All that has happened in a run: choices, outcomes, and the memory that they made."""

from collections.abc import Hashable, Sequence

import numpy as np

from ibl_abm.arrays import Array, Floats, grown
from ibl_abm.draws import child_seed
from ibl_abm.errors import InputError
from ibl_abm.memory import Memory

Option = Hashable

MAX_OPTIONS = 100
PAPER_PRIOR = 30.0


def prior_above(highest_outcome: float) -> float:
    """Return the prior for a task: one above every outcome, so that each option gets tried."""
    return PAPER_PRIOR if highest_outcome < PAPER_PRIOR else 1.1 * highest_outcome


def checked_options(options: object, place: str) -> tuple[Option, ...]:
    """Return option names as a tuple, or raise if they are not a list of distinct names."""
    names = tuple(options) if isinstance(options, Sequence | np.ndarray) else ()
    usable = all(isinstance(name, Hashable) and name is not None for name in names)
    if isinstance(options, str) or not names or not usable or len(set(names)) < len(names):
        raise InputError(
            f"{place}: options is {options!r}. Give distinct names, such as ('risky', 'safe')."
        )
    if len(names) > MAX_OPTIONS:
        raise InputError(f"{place} has {len(names)} options. Use at most {MAX_OPTIONS}.")
    return names


class History:
    """A record that only grows, a whole trial at a time. Rows are on the last axis.

    Attributes:
        completed: The number of trials recorded. Entries past it mean nothing.
        planned: The number of trials that the run is to have.
        choices: Indices into `options`, by trial and row.
        outcomes: What each choice paid, by trial and row.
        full_feedback: For each trial on which all outcomes were seen, those, by option and row.
        prior: The task's prior, for policies that set none.
    """

    def __init__(self, options: tuple[Option, ...], rows: int, planned: int, seed: int) -> None:
        self.options = options
        self.rows = rows
        self.planned = planned
        self.root = child_seed(seed)
        self.completed = 0
        self.choices: Array = np.empty((planned, rows), np.int8)
        self.outcomes: Floats = np.empty((planned, rows))
        self.full_feedback: dict[int, Floats] = {}
        self.memory = Memory(len(options), rows, planned)
        self.prior = PAPER_PRIOR

    def append(self, choices: Array, outcomes: Floats, all_outcomes: Floats | None = None) -> None:
        """Record a trial. `all_outcomes`, by option and row, is given if all were seen."""
        self.memory.check_room()
        trial = self.completed + 1
        self.choices = grown(self.choices, trial)
        self.outcomes = grown(self.outcomes, trial)
        self.choices[trial - 1], self.outcomes[trial - 1] = choices, outcomes
        if all_outcomes is None:
            self.memory.store(trial, self.choices[trial - 1], self.outcomes[trial - 1])
        else:
            self.full_feedback[trial] = all_outcomes
            for option, paid in enumerate(all_outcomes):
                self.memory.store(trial, np.full(self.rows, option, np.int8), paid)
        self.completed = trial

    def usable_prior(self) -> float:
        """Return the task's prior, unless an outcome has reached it."""
        if self.memory.highest >= self.prior:
            highest = self.memory.highest
            raise InputError(
                f"an outcome of {highest:g} has reached the prior of {self.prior:g}, so untried "
                "options no longer look worth trying. Set a prior above every outcome, such as "
                f"IBL(prior={prior_above(highest):g}), or give the problem a `highest_outcome`."
            )
        return self.prior
