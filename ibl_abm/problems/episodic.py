"""Tasks in which a choice leads to the next situation, and its outcome may come steps later."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import Range
from ibl_abm.engine.adapters import ParticipantView, each
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.batch.past import describe
from ibl_abm.engine.batch.state import State
from ibl_abm.engine.episodes import Steps
from ibl_abm.engine.problem import Problem

MOST_STEPS = 10_000
"""Without a limit, an episode that is this long is taken never to end."""

Situation = Mapping[str, Any]
_AT, _AHEAD = "at ", "ahead "  # the starts of the names of attributes in the running state
_NUMBERS = (float, int, Real, np.bool_)


class Move(NamedTuple):
    """What one step of an episode leads to.

    In the batch form, each entry and each attribute is one value for all, or an array by row.

    Attributes:
        situation: The attribute values of the next step, by name. At an end they are not used.
        outcome: What the step pays.
        done: Whether the episode has reached an end.
        cut_off: Whether the episode stops here without an end, as it does at its limit.
    """

    situation: Situation
    outcome: Any = 0.0
    done: Any = False
    cut_off: Any = False


class Episodic(Problem):
    """The base class of tasks with episodes. A trial is one step of an episode.

    Give the class its `options`, and write `start` and `move` for one participant, or `starts` and
    `moves` for a batch. If the options differ by situation, also write `offer` or `offers`, which
    can read the situation. Each participant starts a new episode as soon as the last is over.

    Attributes:
        limit: The number of steps after which an episode is cut off. With None, an episode of
            10,000 steps is an error.

    Raises:
        InputError: If `limit` is not a whole number of at least 1, or the class has `players`.

    Examples:
        >>> from ibl_abm import IBL, Episodic, EqualCredit, Move, Simulation
        >>> class Corridor(Episodic):
        ...     options = ("left", "right")
        ...     limit = 30
        ...
        ...     def start(self, participant):
        ...         return {"cell": 0}
        ...
        ...     def move(self, situation, option, participant):
        ...         cell = max(situation["cell"] + (1 if option == "right" else -1), 0)
        ...         return Move({"cell": cell}, outcome=float(cell == 5), done=cell == 5)
        >>> trials = Simulation(Corridor(), EqualCredit(IBL(prior=0.4)), episodes=10, rng=1).run()
        >>> len(trials.mean_return("episode"))
        10
    """

    if TYPE_CHECKING:

        @property
        def limit(self) -> int | None: ...
    else:
        limit = None
        has_episodes = presents = True

    def start(self, participant: ParticipantView) -> Situation:
        """Give the situation in which one participant starts an episode.

        Args:
            participant: The participant, whose `rng` can draw the start.

        Returns:
            The attribute values by name. Every situation must have the same attributes.

        Raises:
            InputError: If this method is called on a class that defines only `starts`.
        """
        self._require_small("starts")
        raise InputError("it has no start. Write a method `start`, or `starts` for a batch.")

    def starts(self, batch: Batch) -> Situation:
        """Give the situations in which many participants would start an episode.

        Args:
            batch: All the participants. Only those whose episode is over use the result.

        Returns:
            A dict by attribute name. Each entry is one value for all, or an array by row.

        Raises:
            InputError: If `start` does not return a dict with the same attributes for everyone.
        """
        start, wanted = self._own("start") or Episodic.start, batch.cohort.kept[Episodic.starts]
        pairs = [pair for pair, is_new in zip(each(self, batch), wanted, strict=True) if is_new]
        found = _stacked([start(*pair) for pair in pairs], "start")
        return {name: values[wanted.cumsum() - 1] for name, values in found.items()}

    def move(self, situation: Situation, option: Any, participant: ParticipantView) -> Move:
        """Take one step for one participant.

        Args:
            situation: The attribute values of this step, by name.
            option: The name of the option that the participant chose.
            participant: The participant, whose `rng` can draw what happens.

        Returns:
            A `Move`, with the next situation, the outcome, and whether the episode is done.

        Raises:
            InputError: If this method is called on a class that defines only `moves`.
        """
        self._require_small("moves")
        raise InputError("it has no rule. Write a method `move`, or `moves` for a batch.")

    def moves(self, situation: Situation, choice: Array, batch: Batch) -> Move:
        """Take one step for many participants.

        Args:
            situation: The attribute values of this step by name, each an array by row.
            choice: The index of each row's chosen option.
            batch: The participants.

        Returns:
            A `Move` whose entries are by row.

        Raises:
            InputError: If `move` returns something other than a `Move` of numbers and a dict.
        """
        move, made = self._own("move") or Episodic.move, []
        rows = zip(
            *(x.tolist() for x in (choice, batch.is_playing(), *situation.values())), strict=True
        )
        for (problem, participant), (index, plays, *values) in zip(
            each(self, batch), rows, strict=True
        ):
            now = dict(zip(situation, values, strict=True))
            own = (
                move(problem, dict(now), batch.options[index], participant) if plays else Move(now)
            )
            if type(own) is not Move or not _is_sound(own):
                raise InputError(
                    f"move returned {own!r} for participant {participant.unique_id}. Return "
                    "Move(situation, outcome=a finite number, done=True or False)."
                )
            made.append(own._replace(situation=now) if own.done else own)
        situations, *rest = zip(*made, strict=True)
        return Move(_stacked(situations, "move"), *map(np.array, rest))

    def initial_state(self, batch: Batch) -> State:
        ones = np.ones(batch.size, np.int32)
        first = self._starting(batch, batch.is_starting())
        return {"episode": ones, "step": ones, **_named(first, first)}

    def next_state(self, state: State, batch: Batch) -> State:
        at, steps = batch.cohort.kept[Episodic.payoffs]
        is_over, ahead = steps.done | steps.cut_off, at
        if np.count_nonzero(is_over):
            at = _either(is_over, self._starting(batch, is_over, at), at)
            ahead = _either(steps.cut_off, ahead, at) if np.count_nonzero(steps.cut_off) else at
        step = steps.step * ~is_over + 1
        return {"episode": steps.episode + is_over, "step": step, **_named(at, ahead)}

    def situations(self, batch: Batch) -> Any:
        return _part(batch.state(self), _AHEAD if batch.looks_ahead else _AT)

    def payoffs(self, batch: Batch) -> Any:
        state = batch.state(self)
        now, step = _part(state, _AT), state["step"]
        move = self.moves(now, batch.choice, batch)
        outcomes = np.empty((len(batch.options), batch.size))
        try:
            if type(move) is not Move or np.ndim(move.outcome) > 1 or move.outcome is None:
                raise TypeError
            outcomes[:] = move.outcome
            done, cut_off = _flags(move.done, batch.size), _flags(move.cut_off, batch.size)
        except TypeError, ValueError:
            raise InputError(
                f"moves returned {describe(move) if type(move) is not Move else move}. Return a "
                "Move with outcome= numbers and done= True or False, for all or for each of the "
                f"{batch.size} rows."
            ) from None
        if self.limit is not None:
            cut_off |= step >= self.limit
        elif batch.run_trial >= MOST_STEPS:
            self._check_length(batch, step * (batch.is_playing() & ~done & ~cut_off))
        batch.steps = Steps(state["episode"], step, done, cut_off > done)
        following = _by_row(move.situation, batch.size, "move", now)
        batch.cohort.kept[Episodic.payoffs] = following, batch.steps
        return outcomes

    def _starting(self, batch: Batch, wanted: Array, like: Situation | None = None) -> Situation:
        batch.cohort.kept[Episodic.starts] = wanted
        return _by_row(self.starts(batch), batch.size, "start", like)

    def _check_length(self, batch: Batch, steps: Array) -> None:
        if steps.max() >= MOST_STEPS:
            raise InputError(
                f"an episode of participant {batch.cohort.id_of(steps.argmax())} has not ended "
                f"after {MOST_STEPS:,} steps. See that `move` can return done=True, or set a limit."
            )

    def _check(self) -> None:
        name = type(self).__name__
        if self.limit is not None and "limit" not in self.ranges:
            Range(1, whole=True).check(self.limit, f"{name}: limit")
        if self.players > 1:
            raise InputError(
                f"{name}: episodes are played alone, at each one's pace. Remove players."
            )
        for method in ("pay", "situation"):
            if self._own(method):
                raise InputError(f"{name}.{method} would be ignored. Write `start` and `move`.")

    _forms = (*Problem._forms, ("start", "starts"), ("move", "moves"))  # noqa: SLF001


def _is_sound(move: Move) -> bool:
    is_number = isinstance(move.outcome, _NUMBERS) and math.isfinite(move.outcome)
    return is_number and move.done in (True, False) and move.cut_off in (True, False)


def _named(at: Situation, ahead: Situation) -> State:
    return {_AT + k: x for k, x in at.items()} | {_AHEAD + k: x for k, x in ahead.items()}


def _part(state: State, start: str) -> Situation:
    return {key[len(start) :]: x for key, x in state.items() if key.startswith(start)}


def _flags(given: Any, size: int) -> Array:
    """Return a new array by row. Words and fractions are refused."""
    flags = np.zeros(size, bool)
    if given is not False:
        if np.asarray(given).dtype.kind not in "biu":
            raise TypeError
        flags[:] = given
    return flags


def _either(mask: Array, then: Situation, otherwise: Situation) -> Situation:
    """Return one situation where a mask is true, and another elsewhere."""
    found = {}
    for name, first in then.items():
        second = otherwise[name]
        if first.dtype.kind != second.dtype.kind:  # NumPy would turn numbers into words
            first, second = first.astype(object), second.astype(object)
        found[name] = np.where(mask, first, second)
    return found


def _stacked(situations: Sequence[Any], method: str) -> dict[str, Array]:
    """Return the situations of single participants as arrays by row."""
    for own in situations:
        _check_situation(own, method, situations[0])
    return {name: _array([own[name] for own in situations]) for name in situations[0]}


def _array(values: list[Any]) -> Array:
    if len(kinds := set(map(type, values))) == 1 and kinds <= {int, float, bool}:
        return np.array(values)
    return np.fromiter(values, object, len(values))


def _by_row(situation: Any, size: int, method: str, like: Situation | None) -> dict[str, Array]:
    """Return a batch's situation with an array for each attribute."""
    _check_situation(situation, method, situation if like is None else like)
    found = {}
    for name, values in situation.items():
        if like is None and name in Steps._fields:
            raise InputError(f"an attribute is named {name!r}, like a column. Use another name.")
        if not isinstance(values, np.ndarray):
            values = _array(values) if isinstance(values, list) else _array([values]).repeat(size)
        found[name] = values
        if values.shape != (size,):
            raise InputError(
                f"{method} gave {name!r} the shape {values.shape}. Give one value, or one for each "
                f"of the {size} rows."
            )
    return found


def _check_situation(situation: Any, method: str, like: Any) -> None:
    if not (type(situation) is dict or isinstance(situation, Mapping)):
        raise InputError(
            f"{method} gave the situation {situation!r}. Give a dict by attribute, such as "
            "{'cell': 0}."
        )
    if situation.keys() != like.keys():
        raise InputError(
            f"{method} gave a situation with {list(situation)}, where others have {list(like)}. "
            "Give every situation the same attributes. Use None for one that does not apply."
        )
