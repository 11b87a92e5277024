"""What an option pays, if that is one of a list of amounts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array, Floats, PerRow, compiled, span
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import Range
from ibl_abm.core.simd import use_wide_vectors

_MOST_COUNTED = 40  # up to here, counting beats a search, whose branches cannot be predicted
_TILE = 1024


class Amounts:
    """Discrete distributions, with the few methods of SciPy's that are needed, and far faster.

    Args:
        gambles: For each run of rows a sure amount, a list of amounts, or a dict of their chances.
        starts: The first row of each run, and then the end of the last.
    """

    def __init__(self, gambles: Sequence[Any], starts: Array) -> None:
        listed, self._starts = list(map(_listed, gambles)), starts
        shape = len(listed), max(len(amounts) for amounts, _ in listed)
        self._amounts, self._chances = np.zeros(shape), np.zeros(shape)
        for run, (amounts, chances) in enumerate(listed):
            self._amounts[run, : len(amounts)], self._chances[run, : len(amounts)] = (
                amounts,
                chances,
            )
        totals = self._chances.cumsum(axis=1)
        self._steps = totals[:, :-1] / totals[:, -1:]

    def support(self) -> tuple[float, float]:
        """Return the lowest and the highest amount that can be paid."""
        possible = self._amounts[self._chances > 0]
        return possible.min(), possible.max()

    def mean(self) -> PerRow:
        """Return the mean: one for all rows, or by row."""
        means = np.vecdot(self._amounts, self._chances)
        return means.repeat(np.diff(self._starts)) if len(means) > 1 else float(means[0])

    def ppf(self, quantiles: Floats) -> Floats:
        """Return the amount at each row's quantile."""
        _draw(
            drawn := np.empty(len(quantiles)), quantiles, self._amounts, self._steps, self._starts
        )
        return drawn


def check_amounts(gamble: Any, place: str) -> None:
    """Raise unless these are finite amounts, with probabilities that sum to 1."""
    amounts, chances = _listed(gamble)
    for amount in amounts:
        Range().check(amount, f"{place}: an amount")
    if (
        abs((total := sum(Range(0, 1).check(p, f"{place}: a probability") for p in chances)) - 1)
        > 1e-6
    ):
        raise InputError(
            f"{place} has probabilities that sum to {total:g}. Make them sum to 1, with each "
            "amount once: {amount: probability, ...}."
        )


def _listed(gamble: Any) -> tuple[list[Any], list[Any]]:
    if isinstance(gamble, Mapping):
        return list(gamble), list(gamble.values())
    amounts = list(gamble) if np.ndim(gamble) == 1 else [gamble]
    return amounts, [1 / len(amounts) for _ in amounts]


@compiled
def _draw(drawn: Floats, quantiles: Floats, amounts: Floats, steps: Floats, starts: Array) -> None:
    use_wide_vectors()
    for run in range(len(amounts)):
        stop = min(starts[run + 1], len(drawn))
        for start in range(starts[run], stop, _TILE):
            tile = span(start, min(start + _TILE, stop))
            if steps.shape[1] > _MOST_COUNTED:
                for i in tile:
                    drawn[i] = amounts[run, np.searchsorted(steps[run], quantiles[i])]
                continue
            for place in range(amounts.shape[1]):
                step, amount = steps[run, place - 1] if place else -1.0, amounts[run, place]
                for i in tile:
                    drawn[i] = amount if quantiles[i] > step else drawn[i]
