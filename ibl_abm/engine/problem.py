"""`Problem`, the base class of all choice tasks."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import product
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ibl_abm.core.distributions import extremes, is_distribution
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.core.parameters import Range
from ibl_abm.core.stacking import varied
from ibl_abm.engine.adapters import ParticipantView, each
from ibl_abm.engine.batch import Batch, Rule
from ibl_abm.engine.history import Option
from ibl_abm.engine.scene import gathered


class Problem(Rule):
    """The base class of choice tasks. Subclass `Problem` to write your own task.

    The fields of a problem are its parameters. Give the class its `options`, and write one of two
    methods: `pay`, for one participant, or `payoffs`, for a batch of participants. The method is
    asked about every open option, chosen or not. Before the choice, `situation` or `situations` may
    show attributes, and `offer` or `offers` may close options.

    Attributes:
        options: The names of the options.
        highest_outcome: The most that an option can pay, or None if this is not known.
        mean_outcome: What random choice earns per trial, or None if this is not known. The default
            prior is computed from `highest_outcome` and `mean_outcome`. If either is None, a short
            run of random choices estimates it.
        standard_prior: The customary prior for this problem, or None. It replaces the computed
            prior if it is above the highest outcome.
        players: The number of players in a group, if the problem is a game.
        roles: The options of each role, by the name of the role, if the game has roles.
        has_episodes: Whether the problem is `Episodic`, or is built from one that is.
        columns: The names of published quantities that are always added to the trials.
        hidden: The names of the situation's attributes that participants do not see.

    Raises:
        InputError: If a parameter is unknown, or its value is outside the declared range.

    Examples:
        >>> from ibl_abm import Problem, RandomChoice, Simulation
        >>> class Doors(Problem):
        ...     options = ("left", "right")
        ...
        ...     def pay(self, option, participant):
        ...         return 1 if option == "left" else 0
        >>> trials = Simulation(Doors(), RandomChoice(), participants=5, trials=10, rng=1).run()
        >>> sorted(set(trials.to_frame()["outcome"]))
        [0.0, 1.0]
    """

    if TYPE_CHECKING:  # a subclass may give each as a constant, a field or a property

        @property
        def options(self) -> tuple[Option, ...]: ...
        @property
        def highest_outcome(self) -> float | None: ...
        @property
        def mean_outcome(self) -> Any: ...
        @property
        def standard_prior(self) -> float | None: ...
        @property
        def players(self) -> int: ...
        @property
        def roles(self) -> Mapping[str, Sequence[Option]] | None: ...
        @property
        def has_episodes(self) -> bool: ...
        @property
        def columns(self) -> tuple[str, ...]: ...
        @property
        def hidden(self) -> tuple[str, ...]: ...
    else:
        highest_outcome = mean_outcome = standard_prior = roles = None
        has_episodes = False
        players = 1
        columns = hidden = ()

    @cached_property
    def presents(self) -> bool:
        """Whether the problem shows a situation or closes options before the choice."""
        return any(map(self._own, ("situation", "situations", "offer", "offers")))

    @cached_property
    def stated_highest(self) -> float | None:
        """The largest `highest_outcome` over all values of the traits; None if not stated."""
        return highest_of(case.highest_outcome for case in self._extremes())

    @cached_property
    def stated_mean(self) -> float | None:
        """The `mean_outcome` if it is one finite number for all participants; otherwise None."""
        first, *rest = (case.mean_outcome for case in self._extremes())
        is_number = isinstance(first, Real) and math.isfinite(first)
        return float(first) if is_number and all(mean == first for mean in rest) else None

    def forms_during(self, trials: range) -> list[tuple[Problem, int]]:
        """List the forms that the problem takes, if its parameters change during a run.

        Args:
            trials: The trial numbers to look at.

        Returns:
            Pairs of a problem and the number of trials on which it holds. A problem that does not
            change returns one pair, with itself.
        """
        return [(self, len(trials))]

    def _extremes(self) -> list[Problem]:
        """Return a copy of the problem for each combination of its traits' extreme values."""
        values, ranges = self.parameters, self.ranges
        traits = {name: extremes(values[name]) for name in ranges if is_distribution(values[name])}
        corners = [dict(zip(traits, corner, strict=True)) for corner in product(*traits.values())]
        return [varied(self, corner) for corner in corners] if traits else [self]

    def situation(self, participant: ParticipantView) -> Mapping[str, Any]:
        """Describe the situation that one participant meets before the choice.

        Args:
            participant: The participant who is about to choose.

        Returns:
            The attribute values by name; by default there are none. An attribute that differs
            between the options has a dict by option.

        Raises:
            InputError: If this method is called on a class that defines only `situations`.
        """
        self._require_small("situations")
        return {}

    def situations(self, batch: Batch) -> Any:
        """Describe the situations that many participants meet before the choice.

        Args:
            batch: The participants who are about to choose.

        Returns:
            A dict by attribute name, or None if there is no situation. Each entry is one value for
            all, an array with participants on the last axis, or a dict of these by option.

        Raises:
            InputError: If `situation` does not return a dict with the same attributes for everyone.
        """
        if (situation := self._own("situation")) is None:
            return None
        return gathered([situation(*pair) for pair in each(self, batch)])

    def offer(self, participant: ParticipantView) -> Collection[Option]:
        """Say which options one participant can choose on this trial.

        Args:
            participant: The participant who is about to choose.

        Returns:
            The names of the open options. By default all options are open.

        Raises:
            InputError: If this method is called on a class that defines only `offers`.
        """
        self._require_small("offers")
        return self.options

    def offers(self, batch: Batch) -> Any:
        """Say which options many participants can choose on this trial.

        Args:
            batch: The participants who are about to choose.

        Returns:
            For each option, whether it is open: one value for all, or one for each participant.
            None means that all options are open.

        Raises:
            InputError: If `offer` does not return a collection of known options.
        """
        if (offer := self._own("offer")) is None:
            return None
        is_open = np.zeros((len(batch.options), batch.size))
        lines: dict[Any, Any] = dict(zip(batch.options, (x.data for x in is_open), strict=True))
        for i, pair in enumerate(each(self, batch)):
            offered = offer(*pair)
            if not isinstance(offered, Collection) or isinstance(offered, str):
                raise InputError(f"offer returned {offered!r}. Return a list of options.")
            try:
                for option in offered:
                    lines[option][i] = 1.0
            except KeyError, TypeError:
                raise unknown("option", option, batch.options) from None
        return is_open

    def pay(self, option: Any, participant: ParticipantView) -> float:
        """Compute what one option pays one participant on this trial.

        Args:
            option: The name of an open option, which may or may not be the chosen option.
            participant: The participant, whose choice is in `participant.choice`.

        Returns:
            The outcome, as a finite number.

        Raises:
            InputError: If the class defines neither `pay` nor `payoffs`.
        """
        return participant.own(self, self._written("payoffs"))[option]

    def payoffs(self, batch: Batch) -> Any:
        """Compute what every option pays many participants on this trial.

        Args:
            batch: The participants, whose choices are in `batch.choice`.

        Returns:
            A list in the order of `options`, or a dict by option. Each entry is one number for all,
            or an array with a number for each participant.

        Raises:
            InputError: If the class defines neither `pay` nor `payoffs`, or `pay` returns something
                other than a number.
        """
        options, pay = batch.options, self._written("pay")
        all_open = batch.open is None
        paid = [
            pay(problem, option, participant) if all_open or option in participant.options else 0.0
            for problem, participant in each(self, batch)
            for option in options
        ]
        for kind in set(map(type, paid)):
            if not issubclass(kind, Real | np.bool_):
                i, option = divmod(place := list(map(type, paid)).index(kind), len(options))
                raise InputError(
                    f"pay returned {paid[place]!r} for option {options[option]!r} and participant "
                    f"{batch.cohort.id_of(i)}. Return a number for every option, chosen or not."
                )
        return np.array(paid, float).reshape(batch.size, -1).T

    def _require_small(self, name: str) -> None:
        if self._own(name):
            raise InputError(
                f"`{name}` is written for a batch. Override `{name}` in your subclass, "
                "not the method for one participant."
            )

    _forms: ClassVar[tuple[tuple[str, str], ...]] = (
        ("pay", "payoffs"),
        ("situation", "situations"),
        ("offer", "offers"),
    )


def checked_problem(problem: object, place: str) -> Problem:
    """Return the value if it is a problem, and raise `InputError` otherwise."""
    if isinstance(problem, Problem):
        return problem
    remedy = (
        f"Add brackets: {problem.__name__}()." if isinstance(problem, type) else "Give a Problem."
    )
    raise InputError(f"{place} is {problem!r}. {remedy}")


def highest_of(outcomes: Iterable[float | None]) -> float | None:
    """Return the highest, or None if any is not known."""
    listed = list(outcomes)
    if None in listed:
        return None
    return float(max(Range().check(x, "A problem's highest_outcome") for x in listed))
