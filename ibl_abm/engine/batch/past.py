"""The part of `Batch` that gives the participants' past choices and outcomes."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from ibl_abm.core.arrays import Array, Floats, compiled, read_only
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.core.random import Purpose
from ibl_abm.engine.batch.cohort import Cohort
from ibl_abm.engine.batch.others import Others
from ibl_abm.engine.history import Option


class _Choices(np.ndarray):
    """Indices of options. NumPy would compare them with a name, and silently find no match."""

    def __eq__(self, other: object) -> Any:
        if isinstance(other, str):
            raise InputError(f"choices are indices. Compare them with batch.index({other!r}).")
        return self.view(np.ndarray) == other

    def __ne__(self, other: object) -> Any:
        return ~(self == other)

    def __array_wrap__(self, result: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return result[()] if return_scalar else result.view(np.ndarray)


class Past:
    """Read-only arrays. A policy gets the outcomes that were seen, and a problem those paid.

    Attributes:
        options: The names of the options.
        run_trial: The number of this trial in the run, from 1.
        size: The number of rows.
    """

    _is_another = False  # whether these are the partners or the neighbours of a batch's rows

    def __init__(self, cohort: Cohort, trial: int, played: bool = False) -> None:
        self.cohort = cohort
        self.options = cohort.history.options
        self.run_trial = trial
        self.size = len(cohort.rows)
        self._played = played
        self.knows_choices = played or cohort.purpose is Purpose.PROBLEM

    @property
    def trial(self) -> int:
        """The number of this trial, from 1. A policy counts from the participant's own first trial.

        Where people come and go, a policy that reads `trial`, `choices` or `outcomes` is called
        once for each age. `own_trial` lets one call serve all ages, which is faster.
        """
        return self.run_trial - (self.cohort.born() if self.cohort.purpose is Purpose.POLICY else 0)

    @property
    def own_trial(self) -> Array:
        """The number of this trial by row, counting from each participant's own first trial."""
        own: Array = self.run_trial - self.cohort.history.places.born[self.cohort.index]
        return own.clip(1)

    @property
    def trials(self) -> Any:
        """The number of planned trials. In a replay where people differ, this is given by row."""
        history = self.cohort.history
        return (
            history.planned
            if history.planned_by_row is None
            else history.planned_by_row[self.cohort.index]
        )

    @property
    def choices(self) -> Array:
        """Earlier choices, as indices into `options`, by trial and row; -1 where none was made."""
        history, choices = self.cohort.history, self._earlier(self.cohort.history.choices, -1)
        if history.earlier_options:  # an option that is no longer among these becomes -1
            places, choices = (
                {name: at for at, name in enumerate(self.options)},
                choices.astype(int),
            )
            for trial, own in enumerate(choices, self.run_trial - len(choices)):
                own[:] = np.array([places.get(name, -1) for name in history.options_on(trial)])[own]
        if history.made is not None:
            choices = np.where(self._earlier(history.made, False), choices, -1)
        return read_only(choices).view(_Choices)

    @property
    def outcomes(self) -> Floats:
        """What earlier choices paid, by trial and row; NaN where the outcome was not seen."""
        return read_only(self._earlier(self.known_outcomes(), np.nan))

    @property
    def last_choice(self) -> Array:
        """Each row's last choice, as an index into `options`; -1 on the first trial."""
        return self._on(self.run_trial - 1, self.cohort.history.choices, -1).view(_Choices)

    @property
    def last_outcome(self) -> Floats:
        """What each row's last choice paid; NaN on the first trial, or if it was not seen.

        Raises:
            InputError: If a policy asks for an outcome that is delayed.
        """
        self._require_prompt(self.run_trial - 1)
        carried = self.cohort.history.last_shown
        return self._on(
            self.run_trial - 1, self.known_outcomes() if carried is None else carried, np.nan
        )

    @property
    def choice(self) -> Array:
        """This trial's choices by row, as indices into `options`.

        Raises:
            InputError: If read outside a problem's `payoffs` or a `next_state` method.
        """
        self._require(self.knows_choices, "choice")
        return self._on(self.run_trial, self.cohort.history.choices, -1).view(_Choices)

    @property
    def outcome(self) -> Floats:
        """What this trial's choices paid, by row; NaN where the outcome was not seen.

        Raises:
            InputError: If read outside `next_state`, or if a policy asks for a delayed outcome.
        """
        self._require(self._played, "outcome")
        self._require_prompt(self.run_trial)
        return self._on(self.run_trial, self.known_outcomes(), np.nan)

    @property
    def seen(self) -> Floats:
        """The outcomes seen on this trial, by option and row; NaN for outcomes not seen.

        Raises:
            InputError: If read outside `next_state`, or if a policy asks for a delayed outcome.
        """
        return self.seen_as(np.asarray)

    def seen_as(self, utility: Callable[[Floats], Floats]) -> Floats:
        """Give `utility(batch.seen)`, and save time where only the chosen outcome was seen.

        Args:
            utility: A function of an array of outcomes, which returns NaN for NaN.

        Returns:
            The utilities by option and row; NaN for outcomes not seen.
        """
        self._require(self._played, "seen")
        self._require_prompt(self.run_trial)
        if (seen := self.cohort.history.seen.get(self.run_trial)) is not None:
            return utility(read_only(seen[:, self.cohort.index]))
        return _spread(np.asarray(self.choice), utility(self.outcome), len(self.options))

    @property
    def forced(self) -> Array:
        """Whether this trial's choice is dictated, by row, as in people's data it may be."""
        if (dictated := self.cohort.history.dictated) is None:
            return np.zeros(self.size, bool)
        return np.asarray(dictated[self.run_trial - 1, self.cohort.index] >= 0)

    @property
    def open(self) -> Array | None:
        """Which options can be chosen, by option and row; None if all can."""
        is_open = self.cohort.history.open.get(self.run_trial)
        return None if is_open is None else read_only(is_open[:, self.cohort.index])

    @property
    def seat(self) -> Array:
        """Each row's place in its group of players, from 1."""
        seats: Array = self.cohort.history.seats(self.cohort.rows.astype(int), self.run_trial)[1]
        return seats + 1

    @property
    def role(self) -> Array:
        """The name of each row's role.

        Raises:
            InputError: If the problem has no roles.
        """
        if (roles := self.cohort.history.places.roles) is None:
            raise InputError("it reads a role, and the problem has none. Give the game `roles`.")
        return read_only(roles[self.cohort.index])

    @property
    def others(self) -> Others:
        """The other players that each row meets on this trial."""
        return Others(self, self.cohort.others_on(self.run_trial), are_partners=True)

    @property
    def neighbours(self) -> Others:
        """Each row's neighbours in the network.

        Raises:
            InputError: If there is no network.
        """
        return Others(self, self.cohort.history.neighbours_on(self.run_trial))

    @property
    def situation(self) -> dict[str, Array]:
        """This trial's attributes: each by row, or by option and row if it was given by option."""
        vocabulary, index = self.cohort.history.memory.situations.vocabulary, self.cohort.index
        return {
            name: vocabulary(name).values(codes[:, index] if len(codes) > 1 else codes[0, index])
            for name, codes in self.attribute_codes().items()
        }

    @property
    def mean_outcome(self) -> Floats:
        """What random choice would earn per trial at the start of the run, by row.

        Raises:
            InputError: If the problem does not state its `mean_outcome`.
        """
        means = self.cohort.history.mean_outcomes()[self.cohort.index]
        if np.isnan(means).any():
            raise InputError(
                "it needs the mean payoff of random play, which the problem does not state. Give "
                "the problem a `mean_outcome`, or the policy its own starting value."
            )
        return means

    def of(self, choices: Array, values: Floats) -> Floats:
        """Pick one option's value for each row.

        Args:
            choices: The index of an option for each row, such as `batch.choice`.
            values: An array by option and row.

        Returns:
            The value of each row's option.
        """
        picked: Floats = values.take(np.asarray(choices, int) * self.size + np.arange(self.size))
        return picked

    def is_playing(self) -> Array:
        """Return whether each row still plays. One that has ended may stay in the batch a while."""
        ends = self.cohort.history.last_trial
        return (
            np.ones(self.size, bool) if ends is None else ends[self.cohort.index] >= self.run_trial
        )

    def is_starting(self) -> Array:
        """Return whether each row is a newcomer on this trial, or True for all if none is."""
        new = self.cohort.history.places.newcomers(self.run_trial)
        own = (
            np.zeros(self.size, bool)
            if new is None or self.run_trial == 1
            else new[self.cohort.index]
        )
        return own if own.any() else ~own

    def missed(self) -> Array | None:
        """Return whether each row missed this trial in a replay, or None if nobody missed it."""
        made = self.cohort.history.made
        if made is None or np.count_nonzero(made := made[self.run_trial - 1]) == len(made):
            return None
        return np.asarray(~made[self.cohort.index])

    def index(self, option: Option) -> int:
        """Find the position of an option on the first axis of the arrays.

        Args:
            option: The name of the option.

        Returns:
            The index of the option in `options`, counting from 0.

        Raises:
            InputError: If the option is unknown.
        """
        if option not in self.options:
            raise unknown("option", option, self.options)
        return self.options.index(option)

    def mask(self, choices: Array) -> Array:
        """Mark one option for each row.

        Args:
            choices: The index of an option for each row, such as `batch.last_choice`.

        Returns:
            An array by option and row that is True at each row's option, and False elsewhere.
        """
        chosen: Array = np.arange(len(self.options), dtype=np.int16)[:, None] == np.asarray(choices)
        return chosen

    def by_option(self, values: Any) -> Floats:
        """Turn the values of the options into an array by option and row.

        Args:
            values: An entry for each option, as a list in the order of `options` or a dict by name.
                Each entry is one number for all, or a number for each row.

        Returns:
            An array of floats, with the options on the first axis and the rows on the last.

        Raises:
            InputError: If an option is missing or unknown, or an entry has the wrong shape.
        """
        shape = (len(self.options), self.size)
        if type(values) is np.ndarray and values.shape == shape:
            return np.ascontiguousarray(values, np.float64)
        if isinstance(values, dict):
            by_index = {self.index(option): value for option, value in values.items()}
            values = [by_index[index] for index in sorted(by_index)]
        result, option = np.empty(shape), -1
        try:
            for option, value in enumerate(values):
                result[option] = value
            if option + 1 < shape[0]:
                raise ValueError
        except IndexError, TypeError, ValueError:
            raise InputError(
                f"got {describe(values)}. Give an entry for each of the options {self.options}, "
                f"each a number or an array of {self.size}: options first, rows last."
            ) from None
        return result

    def attribute_codes(self) -> dict[str, Array]:
        """Return the engine's integer codes for the attributes that this batch may see, by name."""
        scene = self.cohort.history.scenes.get(self.run_trial)
        if scene is None:
            return {}
        hidden = () if self.cohort.purpose is Purpose.PROBLEM else scene.hidden
        return {name: codes for name, codes in scene.codes.items() if name not in hidden}

    def of_tied(self, cohort: Cohort) -> Past:
        """Give the same trial for other rows. The engine calls this method.

        Args:
            cohort: The partners or the neighbours of this batch's rows.

        Returns:
            Their choices and outcomes, as far as this batch may know them.
        """
        past = Past(cohort, self.run_trial, self._played)
        past.knows_choices, past._is_another = self.knows_choices, True
        return past

    def latest(self, outcomes: bool) -> tuple[int, Array]:
        """Find the latest choices or outcomes that are known here. The engine calls this method.

        Args:
            outcomes: Whether outcomes are wanted, and not choices.

        Returns:
            The number of their trial, and their values for all rows of the run.
        """
        history = self.cohort.history
        trial = self.run_trial - (not (self._played if outcomes else self.knows_choices))
        if outcomes:
            self._require_prompt(trial)
        record, blank = (self.known_outcomes(), np.nan) if outcomes else (history.choices, -1)
        values = record[trial - 1] if trial else np.full(history.rows, blank)
        if trial and history.made is not None:
            values = np.where(history.made[trial - 1], values, blank)
        if trial < self.run_trial and (new := history.places.newcomers(self.run_trial)) is not None:
            values = np.where(new, blank, values)
        return trial, values

    def _require_prompt(self, trial: int) -> None:
        delayed = self.cohort.history.delayed.get(trial)
        if (
            delayed is not None
            and self.cohort.purpose is Purpose.POLICY
            and delayed[self.cohort.index].any()
        ):
            raise InputError(
                f"it learns from each outcome at once, and that of trial {trial} is delayed. Use a "
                "policy that learns through memory, or read batch.outcomes, which fills in later."
            )

    def known_outcomes(self) -> Floats:
        """Return the run's outcomes by trial and row: as paid for a problem, else as seen."""
        history = self.cohort.history
        return history.outcomes if self.cohort.purpose is Purpose.PROBLEM else history.shown

    def _on(self, trial: int, record: Array, at_first: float) -> Array:
        if trial == 0:
            return read_only(np.full(self.size, at_first, record.dtype))
        cohort, values = self.cohort, record[trial - 1][self.cohort.index]
        if trial < self.run_trial and self.run_trial in cohort.history.places.changes:
            new = cohort.history.places.newcomers(self.run_trial)
            values = np.where(cast(Array, new)[cohort.index], at_first, values)
        return read_only(
            values if cohort.absent is None else np.where(cohort.absent, at_first, values)
        )

    def _earlier(self, record: Array, blank: float) -> Array:
        """Return the earlier trials. A row has the blank on those from before it came."""
        cohort, places = self.cohort, self.cohort.history.places
        first = 0 if self._is_another else self.run_trial - self.trial
        values = record[first : self.run_trial - 1, cohort.index]
        if places.version:
            lived = np.arange(first, self.run_trial - 1)[:, None] >= places.born[cohort.index]
            values = np.where(lived, values, blank)
        return values if cohort.absent is None else np.where(cohort.absent, blank, values)

    def _require(self, known: bool, name: str) -> None:
        if not known:
            raise InputError(
                f"batch.{name} is not known until the trial is played. Use it in next_state, "
                "or use batch.last_choice and batch.last_outcome here."
            )


def describe(values: object) -> str:
    """Say what was given, without listing it all."""
    if isinstance(values, np.ndarray):
        return f"an array of shape {values.shape}"
    listed = isinstance(values, Sequence) and not isinstance(values, str)
    return f"{len(values)} entries" if listed else repr(values)  # type: ignore[arg-type]


@compiled
def _spread(choices: Array, outcomes: Floats, options: int) -> Floats:
    seen = np.empty((options, len(choices)))
    for option in range(options):
        for i in range(len(choices)):
            outcome = outcomes[i]
            seen[option, i] = outcome if choices[i] == option else np.nan
    return seen
