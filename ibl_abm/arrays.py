"""Array types and the few array tools that every layer uses."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
PerRow = float | Floats
"""A parameter inside a batch: one number for all rows, or one for each."""

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile a function with Numba, and keep the result on disk for later runs."""
    # Of the fast-math flags only fused multiply-add is safe: infinities and NaN carry meaning.
    jit = numba.njit(cache=True, error_model="numpy", fastmath={"contract"})
    return cast(Function, jit(function))


@compiled
def span(start: int, stop: int) -> Any:
    """Return a range for compiled code. It is unsigned, which spares a check on every index."""
    return range(np.uint64(start), np.uint64(stop))


def read_only(array: Array) -> Array:
    """Return a view of an array that cannot be written through."""
    view = array.view()
    view.setflags(write=False)
    return view


def grown(array: Array, length: int, fill: float = 0) -> Array:
    """Return the array if its first axis has this length, or else a longer copy."""
    if length <= len(array):
        return array
    longer = np.full((max(length, len(array) * 3 // 2), *array.shape[1:]), fill, array.dtype)
    longer[: len(array)] = array
    return longer


def pick(mask: Array, then: Any, otherwise: Any) -> Floats:
    """Return np.where(mask, then, otherwise), by row. NumPy's is slow on a random mask."""
    given = [np.asarray(values) for values in (then, otherwise)]
    if len(mask) < 500 or any(x.dtype.kind != "f" or x.ndim > 1 for x in given):
        return np.where(mask, *given)
    full = (x if x.shape == mask.shape else np.full(len(mask), x) for x in given)
    return _pick(mask, *(read_only(np.ascontiguousarray(x, float)) for x in full))


@compiled
def _pick(mask: Array, then: Floats, otherwise: Floats) -> Floats:
    result = np.empty(len(mask))
    for i in range(len(mask)):
        first, second = then[i], otherwise[i]
        result[i] = first if mask[i] else second
    return result
