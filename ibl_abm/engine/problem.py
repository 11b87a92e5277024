"""What every problem is."""

import math
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import product
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from ibl_abm.core.distributions import extremes, is_distribution
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import Range
from ibl_abm.core.stacking import varied
from ibl_abm.engine.adapters import ParticipantView, each
from ibl_abm.engine.batch import Batch, Rule
from ibl_abm.engine.history import Option
from ibl_abm.engine.scene import gathered


class Problem(Rule):
    """A choice between options that pay. Its fields are its parameters.

    Write one of two methods: `pay`, for one participant, or `payoffs`, for a batch. Both are
    asked about every open option, chosen or not. Before the choice, `situation` or `situations`
    may show attributes, and `offer` or `offers` may close options.

    Attributes:
        options: The names of the options.
        highest_outcome: The most that an option can pay, or None if that is not known.
        mean_outcome: What random play earns on a trial, or None. An unset prior is worked out
            from these two, and a short play at random estimates any that is None.
        standard_prior: The prior that is customary for this problem, to use in place of that.
        players: The size of a group, in a game.
        columns: Quantities that it publishes, and that the trials always get.
        hidden: Attributes of its situation that participants do not see.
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
        def columns(self) -> tuple[str, ...]: ...
        @property
        def hidden(self) -> tuple[str, ...]: ...
    else:
        highest_outcome = mean_outcome = standard_prior = None
        players = 1
        columns = hidden = ()

    @cached_property
    def presents(self) -> bool:
        """Whether it has anything to do before the choice."""
        return any(map(self._own, ("situation", "situations", "offer", "offers")))

    @cached_property
    def stated_highest(self) -> float | None:
        """The most that it says it can pay, whatever traits are drawn for it."""
        return highest_of(case.highest_outcome for case in self._extremes())

    @cached_property
    def stated_mean(self) -> float | None:
        """What it says that random play earns, if that is a number and the same for everyone."""
        first, *rest = (case.mean_outcome for case in self._extremes())
        is_number = isinstance(first, Real) and math.isfinite(first)
        return float(first) if is_number and all(mean == first for mean in rest) else None

    def forms_during(self, trials: range) -> list[tuple["Problem", int]]:
        """Return each form that it takes on some trials, and on how many of them."""
        return [(self, len(trials))]

    def _extremes(self) -> list["Problem"]:
        """Return it with its traits at each combination of their ends."""
        values, ranges = self.parameters, self.ranges
        traits = {name: extremes(values[name]) for name in ranges if is_distribution(values[name])}
        corners = [dict(zip(traits, corner, strict=True)) for corner in product(*traits.values())]
        return [varied(self, corner) for corner in corners] if traits else [self]

    def situation(self, participant: ParticipantView) -> Mapping[str, Any]:
        """Return this trial's attributes by name. A value that differs by option is a dict."""
        self._require_small("situations")
        return {}

    def situations(self, batch: Batch) -> Any:
        """Return them for a batch: each one value, an array with rows last, or a dict by option."""
        if (situation := self._own("situation")) is None:
            return None
        return gathered([situation(*pair) for pair in each(self, batch)])

    def offer(self, participant: ParticipantView) -> Collection[Option]:
        """Return the options that are open on this trial."""
        self._require_small("offers")
        return self.options

    def offers(self, batch: Batch) -> Any:
        """Return for each option whether it is open: for all, or for each row."""
        if (offer := self._own("offer")) is None:
            return None
        is_open = np.zeros((len(batch.options), batch.size))
        for i, pair in enumerate(each(self, batch)):
            offered = offer(*pair)
            if not isinstance(offered, Collection) or isinstance(offered, str):
                raise InputError(f"offer returned {offered!r}. Return a list of options.")
            is_open[[batch.index(option) for option in offered], i] = 1
        return is_open

    def pay(self, option: Any, participant: ParticipantView) -> float:
        """Return what an option pays this participant on this trial."""
        return participant.own(self, self._written("payoffs"))[option]

    def payoffs(self, batch: Batch) -> Any:
        """Return what each option pays on this trial: a number, or one for each row.

        Give a list in the order of `options`, or a dict by name.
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
                    f"{batch.cohort.rows[i] + 1}. Return a number for every option, chosen or not."
                )
        return np.array(paid, float).reshape(batch.size, -1).T

    def _require_small(self, name: str) -> None:
        if self._own(name):
            raise InputError(f"`{name}` is written for a batch. Override that, in the same form.")

    _forms = (("pay", "payoffs"), ("situation", "situations"), ("offer", "offers"))


def checked_problem(problem: object, place: str) -> Problem:
    """Return the problem, or raise if it is none."""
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
