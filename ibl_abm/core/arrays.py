"""Array types and the few array tools that every layer uses."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
PerRow = float | Floats
"""A parameter inside a batch: one number for all rows, or one for each."""

EXACT_WHOLE = 2**53
"""From here on, floats no longer hold every whole number."""

_FLOAT = np.dtype(float)


def compiled[Function: Callable[..., Any]](function: Function, **flags: Any) -> Function:
    """Compile a function with Numba, and keep the result on disk if there is a place for it."""
    # Of the fast-math flags only fused multiply-add is safe: infinities and NaN carry meaning.
    jit = numba.njit(
        function, nogil=True, error_model="numpy", **{"fastmath": {"contract"}} | flags
    )
    # Numba names its cache after the function, and notices a change to that function's file alone.
    # But a kernel holds a copy of those that it calls, so the name must stand for all of them.
    name, function.__qualname__ = function.__qualname__, f"{function.__qualname__}-{_kernels()}"
    with suppress(RuntimeError):  # neither the package's folder nor the user's can be written
        jit.enable_caching()
    function.__qualname__ = name
    return cast(Function, jit)


@cache
def _kernels() -> str:
    """Return a checksum of the files that have compiled code, or the constants that it uses."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return f"{zlib.crc32(b''.join(source for source in sources if b'compiled' in source)):08x}"


@compiled
def span(start: int, stop: int) -> Any:
    """Return a range for compiled code. It is unsigned, which spares a check on every index."""
    return range(np.uint64(start), np.uint64(stop))


@cache
def keep_freed_memory() -> None:
    """Stop glibc from handing a trial's arrays back to the system, only to ask for them again.

    It keeps freed blocks up to the largest size that it has freed so far. This block is never
    touched, and so costs nothing. Without it, 12,000 participants run about a tenth slower.
    """
    np.empty(31 << 20, np.uint8)


def read_only(array: Array) -> Array:
    """Return a view of an array that cannot be written through."""
    view = array.view()
    view.setflags(write=False)
    return view


def as_slice(rows: Array) -> slice | Array:
    """Return the fastest index to some rows, which is a slice if they follow each other."""
    first, last = rows.item(0), rows.item(-1)
    is_unbroken = last - first == len(rows) - 1 and (np.diff(rows) == 1).all()
    return slice(first, last + 1) if is_unbroken else rows.astype(np.intp)


def grown(array: Array, length: int, fill: float = 0) -> Array:
    """Return the array if its first axis has this length, or else a longer copy."""
    if length <= len(array):
        return array
    longer = np.full((max(length, len(array) * 3 // 2), *array.shape[1:]), fill, array.dtype)
    longer[: len(array)] = array
    return longer


def widened(array: Array, like: int, count: int) -> Array:
    """Return an array with further rows, each a copy of one that it has. Rows are last."""
    return np.concatenate([array, array[..., like : like + 1].repeat(count, axis=-1)], axis=-1)


def fits_floats(values: Array) -> bool:
    """Return whether these are numbers that floats hold exactly."""
    if values.dtype.kind in "iu" and values.size:
        return max(int(values.max()), -int(values.min())) <= EXACT_WHOLE
    return values.dtype.kind in "biuf"


def is_per_row(value: Any, rows: int) -> bool:
    """Return whether compiled code can take this as a float for all rows, or one for each."""
    if type(value) is np.ndarray:
        return value.shape == (rows,) and value.dtype is _FLOAT
    return type(value) is float


@compiled
def of_row(value: Any, i: int) -> Any:
    """Return a row's part of a `PerRow`."""
    return value if isinstance(value, float) else value[i]


def pick(mask: Array, then: Any, otherwise: Any) -> Floats:
    """Return np.where(mask, then, otherwise), by row. NumPy's is slow on a random mask."""
    if is_per_row(then, len(mask)) and is_per_row(otherwise, len(mask)):
        return _pick(mask, then, otherwise)
    picked: Floats = np.where(mask, then, otherwise)
    return picked


@compiled
def _pick(mask: Array, then: PerRow, otherwise: PerRow) -> Floats:
    result = np.empty(len(mask))
    for i in range(len(mask)):
        first, second = of_row(then, i), of_row(otherwise, i)
        result[i] = first if mask[i] else second
    return result
