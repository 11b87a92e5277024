"""How alike two values of an attribute are, from 0 to 1. Any function of two values will do too."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ibl_abm.core.parameters import Range


@dataclass(frozen=True)
class Vectorised:
    """A similarity that takes two arrays of values at once, and so is far faster."""

    function: Callable[[Any, Any], Any]

    def __call__(self, a: Any, b: Any) -> Any:
        return self.function(a, b)


@dataclass(frozen=True)
class Linear:
    """1 - |a - b| / span, for numbers that are at most `span` apart."""

    span: float

    def __post_init__(self) -> None:
        Range(low=1e-300).check(self.span, "Linear: span")

    def __call__(self, a: Any, b: Any) -> Any:
        return 1 - abs(a - b) / self.span


def equality(a: Any, b: Any) -> float:
    """Return 1 for equal values and 0 for others, which then count for less but still count."""
    return float(a == b)
