"""Sharing the rows of one large simulation among the machine's cores."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numba
lazy import loky

GRAIN = 1792
"""Parts begin at multiples of this, and so do tiles. Every row then meets the same instructions."""

_LEAST_WORK = 40_000  # for a thread, in rows times passes: about what it takes to wake one
_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def in_parts[Result](
    kernel: Callable[..., Result], rows: int, passes: int, *arguments: Any
) -> list[Result]:
    """Call `kernel(*arguments, start, stop)` for all the rows, and return each part's result.

    The kernel must release the GIL, and write only to its own rows. `passes` says roughly how many
    times it goes over them.
    """
    if rows * passes < 2 * _LEAST_WORK:
        return [kernel(*arguments, 0, rows)]
    count = min(_limit.get() or _cores(), rows * passes // _LEAST_WORK)
    size = -(-rows // (count * GRAIN)) * GRAIN
    parts = [(start, min(start + size, rows)) for start in range(0, rows, size)]
    others = [_pool().submit(kernel, *arguments, *part) for part in parts[1:]]
    try:
        first = kernel(*arguments, *parts[0])
    finally:
        wait(others)  # after Ctrl-C too, or they would write into a trial that is tried again
    return [first, *(other.result() for other in others)]


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Use at most so many threads within the block."""
    token = _limit.set(count)
    try:
        yield
    finally:
        _limit.reset(token)


@cache
def _cores() -> int:
    """Return the cores to use. A process that a pool started shares them with its siblings."""
    if multiprocessing.parent_process() is not None:
        return 1
    return int(min(loky.cpu_count(), numba.config.NUMBA_NUM_THREADS))


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "ibl-abm")


if hasattr(os, "register_at_fork"):  # a forked process has none of its parent's threads
    os.register_at_fork(after_in_child=lambda: (_pool.cache_clear(), _cores.cache_clear()))
