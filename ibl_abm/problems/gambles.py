"""Options that pay by chance, whatever was chosen before."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array, PerRow, pick
from ibl_abm.core.distributions import at_quantile, extremes, is_distribution
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import Range, parameter
from ibl_abm.core.stacking import Objects
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.history import Option, checked_options
from ibl_abm.engine.problem import Problem
from ibl_abm.problems.amounts import Amounts, check_amounts


class Gambles(Problem):
    """A problem with any number of options, each of which pays independently of the others.

    Attributes:
        gambles: A dict from the name of each option to what the option pays. Give a sure amount, a
            dict from amounts to their probabilities, a list of equally likely amounts, or a SciPy
            distribution.

    Raises:
        InputError: If `gambles` is not a dict, if an amount is not a finite number, or if an
            option's probabilities do not sum to 1.

    Examples:
        >>> from ibl_abm import IBL, Gambles, Simulation
        >>> problem = Gambles({"long shot": {32: 0.1, 0: 0.9}, "coin": [0, 6], "sure": 3})
        >>> problem.options
        ('long shot', 'coin', 'sure')
        >>> trials = Simulation([problem], IBL(), participants=100, trials=50, rng=1).run()
        >>> round(trials.rate("sure"), 2)
        0.4
    """

    gambles: Mapping[Any, Any]

    @cached_property
    def options(self) -> tuple[Option, ...]:
        return tuple(self._runs[0][0])

    @property
    def highest_outcome(self) -> float:
        return max(extremes(gamble)[1] for gamble in self._distributions)

    @property
    def mean_outcome(self) -> PerRow:
        means = np.mean([gamble.mean() for gamble in self._distributions], axis=0)
        return means if np.ndim(means) else float(means)

    def payoffs(self, batch: Batch) -> list[PerRow]:
        return [at_quantile(gamble, batch.uniform()) for gamble in self._distributions]

    @cached_property
    def _distributions(self) -> list[Any]:
        each, starts = self._runs
        return [
            gamble if is_distribution(gamble) else Amounts([x[option] for x in each], starts)
            for option, gamble in each[0].items()
        ]

    @cached_property
    def _runs(self) -> tuple[list[Mapping[Any, Any]], Array]:
        """The gambles of each run of rows in a stack, with the bounds of the runs."""
        rows: Any = self.gambles
        if type(rows) is not Objects:
            return [rows], np.array([0, np.iinfo(np.intp).max])
        ids = np.fromiter(map(id, rows.tolist()), np.intp)
        starts = np.flatnonzero(np.diff(ids, prepend=0, append=0))
        return rows[starts[:-1]].tolist(), starts

    @cached_property
    def _field_shapes(self) -> Mapping[str, Hashable]:
        # A subclass may read `gambles` as the dict that it was given.
        is_plain = type(self) is Gambles and not any(
            map(is_distribution, self._runs[0][0].values())
        )
        return {"gambles": self.options} if is_plain else {}

    def _check(self) -> None:
        if not isinstance(self.gambles, Mapping):
            raise InputError(
                f"Gambles got {self.gambles!r}. Give a dict by option, such as "
                "{'risky': {4: 0.8, 0: 0.2}, 'safe': 3}."
            )
        checked_options(list(self.gambles), "Gambles")
        object.__setattr__(self, "gambles", frozendict(self.gambles))
        for option, gamble in self.gambles.items():
            if not is_distribution(gamble):
                check_amounts(gamble, f"Gambles: option {option!r}")
        for option, gamble in zip(self.options, self._distributions, strict=True):
            Range().check(extremes(gamble)[1], f"Gambles: the highest outcome of {option!r}")


class ProbabilityLearning(Problem):
    """A problem in which exactly one of the options "left" and "right" is correct on each trial.

    This task is also called binary prediction (Estes and Straughan 1954).

    Attributes:
        p_left: The probability that "left" is the correct option.
        reward: The amount that the correct option pays.
        otherwise: The amount that the other option pays.
    """

    p_left: float = parameter(0.7, low=0, high=1)
    reward: float = parameter(1)
    otherwise: float = parameter(0)

    options = ("left", "right")

    @property
    def highest_outcome(self) -> float:
        return max(self.reward, self.otherwise)

    @property
    def mean_outcome(self) -> float:
        return (self.reward + self.otherwise) / 2

    def payoffs(self, batch: Batch) -> list[PerRow]:
        left = batch.uniform() < self.p_left
        return [pick(pays, self.reward, self.otherwise) for pays in (left, ~left)]
