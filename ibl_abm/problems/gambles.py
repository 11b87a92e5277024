"""Options that pay by chance, whatever was chosen before."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Floats, PerRow, pick
from ibl_abm.core.distributions import at_quantile, extremes, is_distribution
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import Range, parameter
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.history import Option, checked_options
from ibl_abm.engine.problem import Problem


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
        return tuple(self.gambles)

    @property
    def highest_outcome(self) -> float:
        return max(extremes(gamble)[1] for gamble in self._distributions)

    @property
    def mean_outcome(self) -> float:
        return float(np.mean([gamble.mean() for gamble in self._distributions]))

    def payoffs(self, batch: Batch) -> list[PerRow]:
        return [at_quantile(gamble, batch.uniform()) for gamble in self._distributions]

    @cached_property
    def _distributions(self) -> list[Any]:
        return [
            gamble if is_distribution(gamble) else _Amounts(gamble, f"Gambles: option {option!r}")
            for option, gamble in self.gambles.items()
        ]

    def _check(self) -> None:
        if not isinstance(self.gambles, Mapping):
            raise InputError(
                f"Gambles got {self.gambles!r}. Give a dict by option, such as "
                "{'risky': {4: 0.8, 0: 0.2}, 'safe': 3}."
            )
        checked_options(list(self.gambles), "Gambles")
        object.__setattr__(self, "gambles", frozendict(self.gambles))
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


class _Amounts:
    """A discrete distribution, with the few methods of SciPy's that are needed, and far faster."""

    def __init__(self, gamble: Any, place: str) -> None:
        if isinstance(gamble, Mapping):
            amounts, chances = list(gamble), list(gamble.values())
        else:
            amounts = list(gamble) if np.ndim(gamble) == 1 else [gamble]
            chances = [1 / len(amounts) for _ in amounts]
        self._amounts = np.array([Range().check(x, f"{place}: an amount") for x in amounts])
        self._chances = np.array([Range(0, 1).check(p, f"{place}: a probability") for p in chances])
        if abs(self._chances.sum() - 1) > 1e-6:
            raise InputError(
                f"{place} has probabilities that sum to {self._chances.sum():g}. Make them sum to "
                "1, with each amount once: {amount: probability, ...}."
            )
        self._steps = np.cumsum(self._chances[:-1]) / self._chances.sum()

    def support(self) -> tuple[float, float]:
        possible = self._amounts[self._chances > 0]
        return possible.min(), possible.max()

    def mean(self) -> float:
        return float(self._amounts @ self._chances)

    def ppf(self, quantiles: Floats) -> Floats:
        if len(self._steps) > 40:
            places = np.searchsorted(self._steps, quantiles)
        else:  # counting beats a search, whose branches cannot be predicted
            places = (quantiles > self._steps[:, None]).sum(axis=0, dtype=np.uint8)
        amounts: Floats = self._amounts.take(places)
        return amounts
