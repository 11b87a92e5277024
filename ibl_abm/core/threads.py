"""Sharing the rows of one large simulation among the machine's cores."""

import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numba
lazy import loky

GRAIN = 1792
"""Parts begin at multiples of this, so the blending's tiles do not depend on the threads."""

_LEAST_WORK = 120_000  # for a thread, in rows times passes; waking one for less loses time
_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def in_parts[Result](
    kernel: Callable[..., Result], rows: int, passes: int, *arguments: Any
) -> list[Result]:
    """Call `kernel(*arguments, start, stop)` on parts of the rows. Results come in any order.

    The kernel must release the GIL, and write only to its own rows. `passes` says roughly how many
    times it goes over them.
    """
    most = rows * passes // _LEAST_WORK
    if most < 2 or (count := min(most, _limit.get() or _cores())) < 2:
        return [kernel(*arguments, 0, rows)]
    # Each thread takes parts until none is left, so one that wakes late holds nobody up.
    size = -(-rows // (min(most, 4 * count) * GRAIN)) * GRAIN
    waiting, results = deque(range(0, rows, size)), list[Result]()

    def work() -> None:
        while True:
            try:
                start = waiting.popleft()
            except IndexError:
                return
            results.append(kernel(*arguments, start, min(start + size, rows)))

    helpers = [_pool().submit(work) for _ in range(count - 1)]
    try:
        work()
    finally:  # after Ctrl-C too, or they would write into a trial that is tried again
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results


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
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_cores.cache_clear)
