"""Parameters that are distributions, from which each person draws a value once."""

import inspect
import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ibl_abm.core.errors import InputError

EXTREME = 0.999
"""The quantile that stands for the end of an unbounded distribution."""


@dataclass(frozen=True)
class Uniform:
    """A uniform distribution, for a parameter whose value differs between people.

    Each person draws one value, as in `IBL(decay=Uniform(0, 5))`. For a parameter that takes whole
    numbers, both ends can be drawn.

    Attributes:
        low: The lowest value.
        high: The highest value.

    Raises:
        InputError: If an end is not a finite number, or `low` is above `high`.
    """

    low: float
    high: float

    def __post_init__(self) -> None:
        ends = (self.low, self.high)
        if not all(isinstance(x, Real) and math.isfinite(x) for x in ends) or ends[0] > ends[1]:
            raise InputError(f"Uniform got {ends}. Give two finite numbers, the lower one first.")

    def __repr__(self) -> str:
        return f"Uniform({self.low:g}, {self.high:g})"

    def support(self) -> tuple[float, float]:
        """Return the pair `(low, high)`, as SciPy's distributions do."""
        return self.low, self.high

    def ppf(self, quantile: Any) -> Any:
        """Find the value below which a given share of the draws falls.

        Args:
            quantile: The share, from 0 to 1, or an array of shares.

        Returns:
            The value at each quantile.
        """
        return self.low + quantile * (self.high - self.low)

    def mean(self) -> float:
        """Return the mean."""
        return (self.low + self.high) / 2


@dataclass(frozen=True, eq=False)
class Listed:
    """A trait that is not drawn: row i has `values[i]`. A fit tries its candidates in this way."""

    values: Any

    def support(self) -> tuple[float, float]:
        """Return the lowest and the highest value."""
        return self.values.min(), self.values.max()


def is_distribution(value: object) -> bool:
    """Return whether this is a `Uniform` or one of SciPy's distributions, old or new."""
    return type(value) is not float and hasattr(value, "support")


def at_quantile(distribution: Any, quantile: Any, whole: bool = False) -> Any:
    """Return a distribution's value at a quantile, or at each of an array."""
    if whole and isinstance(distribution, Uniform):
        distribution = Uniform(math.ceil(distribution.low), math.floor(distribution.high) + 1)
        return np.floor(distribution.ppf(quantile))
    return (getattr(distribution, "ppf", None) or distribution.icdf)(quantile)


def extremes(distribution: Any) -> tuple[float, float]:
    """Return the lowest and highest value, or a far quantile where there is no end."""
    ends = zip(distribution.support(), (1 - EXTREME, EXTREME), strict=True)
    low, high = (end if math.isfinite(end) else at_quantile(distribution, q) for end, q in ends)
    return float(low), float(high)


def shown(value: Any) -> str:
    """Return a parameter's value as it would be written. SciPy's own text is an address."""
    if type(value) is float:
        return f"{value:.10g}"
    if is_distribution(value) and hasattr(value, "dist"):
        given = [*map(shown, value.args), *(f"{k}={shown(x)}" for k, x in value.kwds.items())]
        return f"{value.dist.name}({', '.join(given)})"
    if hasattr(value, "items") and not hasattr(value, "index"):
        return "{" + ", ".join(f"{key!r}: {shown(x)}" for key, x in value.items()) + "}"
    return value.__name__ if inspect.isfunction(value) else repr(value)
