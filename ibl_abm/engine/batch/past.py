"""The part of `Batch` that gives the participants' past choices and outcomes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array, Floats, compiled, read_only
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.core.random import Purpose
from ibl_abm.engine.batch.cohort import Cohort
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
        trial: The number of this trial, from 1.
        size: The number of rows.
    """

    def __init__(self, cohort: Cohort, trial: int, played: bool = False) -> None:
        self.cohort = cohort
        self.options = cohort.history.options
        self.trial = trial
        self.size = len(cohort.rows)
        self._played = played
        self.knows_choices = played or cohort.purpose is Purpose.PROBLEM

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
        history, earlier = self.cohort.history, (slice(self.trial - 1), self.cohort.index)
        choices = history.choices[earlier]
        if history.made is not None:
            choices = np.where(history.made[earlier], choices, -1)
        return read_only(choices).view(_Choices)

    @property
    def outcomes(self) -> Floats:
        """What earlier choices paid, by trial and row; NaN where the outcome was not seen."""
        return read_only(self.known_outcomes()[: self.trial - 1, self.cohort.index])

    @property
    def last_choice(self) -> Array:
        """Each row's last choice, as an index into `options`; -1 on the first trial."""
        return self._on(self.trial - 1, self.cohort.history.choices, -1).view(_Choices)

    @property
    def last_outcome(self) -> Floats:
        """What each row's last choice paid; NaN on the first trial, or if it was not seen.

        Raises:
            InputError: If a policy asks for an outcome that is delayed.
        """
        self._require_prompt(self.trial - 1)
        carried = self.cohort.history.last_shown
        return self._on(
            self.trial - 1, self.known_outcomes() if carried is None else carried, np.nan
        )

    @property
    def choice(self) -> Array:
        """This trial's choices by row, as indices into `options`.

        Raises:
            InputError: If read outside a problem's `payoffs` or a `next_state` method.
        """
        self._require(self.knows_choices, "choice")
        return self._on(self.trial, self.cohort.history.choices, -1).view(_Choices)

    @property
    def outcome(self) -> Floats:
        """What this trial's choices paid, by row; NaN where the outcome was not seen.

        Raises:
            InputError: If read outside `next_state`, or if a policy asks for a delayed outcome.
        """
        self._require(self._played, "outcome")
        self._require_prompt(self.trial)
        return self._on(self.trial, self.known_outcomes(), np.nan)

    @property
    def seen(self) -> Floats:
        """The outcomes seen on this trial, by option and row; NaN for outcomes not seen.

        Raises:
            InputError: If read outside `next_state`, or if a policy asks for a delayed outcome.
        """
        self._require(self._played, "seen")
        self._require_prompt(self.trial)
        if (seen := self.cohort.history.seen.get(self.trial)) is not None:
            return read_only(seen[:, self.cohort.index])
        return _spread(np.asarray(self.choice), self.outcome, len(self.options))

    @property
    def open(self) -> Array | None:
        """Which options can be chosen, by option and row; None if all can."""
        is_open = self.cohort.history.open.get(self.trial)
        return None if is_open is None else read_only(is_open[:, self.cohort.index])

    @property
    def seat(self) -> Array:
        """Each row's place in its group of players, from 1."""
        seats: Array = self.cohort.rows.astype(int) % self.cohort.history.players + 1
        return seats

    @property
    def others(self) -> list["Past"]:
        """The other players of each row's group: in the next seat, the one after, and so on."""
        others = [Past(cohort, self.trial, self._played) for cohort in self.cohort.others]
        for other in others:
            other.knows_choices = self.knows_choices
        return others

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

    def missed(self) -> Array | None:
        """Return whether each row missed this trial in a replay, or None if nobody missed it."""
        made = self.cohort.history.made
        return (
            None
            if made is None or made[self.trial - 1].all()
            else ~made[self.trial - 1, self.cohort.index]
        )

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
        chosen: Array = np.arange(len(self.options))[:, None] == np.asarray(choices)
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
        except (IndexError, TypeError, ValueError):
            raise InputError(
                f"got {describe(values)}. Give an entry for each of the options {self.options}, "
                f"each a number or an array of {self.size}: options first, rows last."
            ) from None
        return result

    def attribute_codes(self) -> dict[str, Array]:
        """Return the engine's integer codes for the attributes that this batch may see, by name."""
        scene = self.cohort.history.scenes.get(self.trial)
        if scene is None:
            return {}
        hidden = () if self.cohort.purpose is Purpose.PROBLEM else scene.hidden
        return {name: codes for name, codes in scene.codes.items() if name not in hidden}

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
        return read_only(record[trial - 1][self.cohort.index])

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
