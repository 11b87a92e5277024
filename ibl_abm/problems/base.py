"""What every problem is."""

from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from ibl_abm.batch import Batch, Rule
from ibl_abm.errors import InputError
from ibl_abm.history import Option
from ibl_abm.one_by_one import ParticipantView, each


class Problem(Rule):
    """A choice between options that pay. Its fields are its parameters.

    Write one of two methods: `pay`, for one participant, or `payoffs`, for a batch. Both are
    asked about every option, chosen or not.

    Attributes:
        options: The names of the options.
        highest_outcome: The most that an option can pay, from which an unset prior is settled;
            None if that is not known.
        mean_outcome: What random play earns on a trial, for policies that start from it; or None.
        players: The size of a group, in a game.
        columns: Quantities that it publishes, and that the trials always get.
    """

    if TYPE_CHECKING:  # a subclass may give each as a constant, a field or a property

        @property
        def options(self) -> tuple[Option, ...]: ...
        @property
        def highest_outcome(self) -> float | None: ...
        @property
        def mean_outcome(self) -> Any: ...
        @property
        def players(self) -> int: ...
        @property
        def columns(self) -> tuple[str, ...]: ...
    else:
        highest_outcome = mean_outcome = None
        players = 1
        columns = ()

    def pay(self, option: Any, participant: ParticipantView) -> float:
        """Return what an option pays this participant on this trial."""
        return participant.own(self, self._written("payoffs"))[option]

    def payoffs(self, batch: Batch) -> Any:
        """Return what each option pays on this trial: a number, or one for each row.

        Give a list in the order of `options`, or a dict by name.
        """
        options, pay = batch.options, self._written("pay")
        paid = [
            pay(problem, option, participant)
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

    _adapters = {"pay": pay, "payoffs": payoffs}


def checked_problem(problem: object, place: str) -> Problem:
    """Return the problem, or raise if it is none."""
    if isinstance(problem, Problem):
        return problem
    remedy = (
        f"Add brackets: {problem.__name__}()." if isinstance(problem, type) else "Give a Problem."
    )
    raise InputError(f"{place} is {problem!r}. {remedy}")
