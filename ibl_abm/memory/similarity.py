"""Similarity functions, which say how alike two values of an attribute are, from 0 to 1.

Any function of two values that returns a number from 0 to 1 can also serve as a similarity.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ibl_abm.core.parameters import Range


@dataclass(frozen=True)
class Vectorised:
    """Mark a similarity function as one that works on whole arrays, which is much faster.

    Attributes:
        function: A function that takes two NumPy arrays of attribute values, and returns the
            similarity of each pair of values, from 0 to 1.
    """

    function: Callable[[Any, Any], Any]

    def __call__(self, a: Any, b: Any) -> Any:
        return self.function(a, b)


@dataclass(frozen=True)
class Linear:
    """A similarity for numbers, which falls in a straight line: 1 - |a - b| / span.

    Attributes:
        span: The distance at which the similarity is 0. No two values may be further apart.

    Raises:
        InputError: If `span` is not a positive number.
    """

    span: float

    def __post_init__(self) -> None:
        Range(low=1e-300).check(self.span, "Linear: span")

    def __call__(self, a: Any, b: Any) -> Any:
        return 1 - abs(a - b) / self.span


def equality(a: Any, b: Any) -> float:
    """Return a similarity of 1 for equal values, and 0 for different values.

    With this similarity, an instance with a different value gets the mismatch penalty but is still
    blended. Without any similarity, such an instance would be left out.

    Args:
        a: One value of an attribute.
        b: Another value of the same attribute.

    Returns:
        1.0 if the two values are equal, and otherwise 0.0.
    """
    return float(a == b)
