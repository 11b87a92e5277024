"""Spreading independent tasks over the machine's cores."""

import importlib
import signal
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, wait
from typing import Any, Self, TypeVar

import loky

from ibl_abm.parameters import Range

Task = TypeVar("Task")
Result = TypeVar("Result")

_JOBS = Range(1, 1024, whole=True)
# Workers take seconds to start, so a job that is over sooner than this never starts them.
_SECONDS_ALONE = 0.5
# Tasks are sent in chunks of about this length, so that sending costs little and progress shows.
_SECONDS_A_CHUNK = 0.25
# Each worker has one core, for which threads of its own would only fight.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Workers:
    """A pool of processes that lasts for a `with` block. This process works until they are up.

    They are not kept for later calls, where they might hold a module that has since been edited.
    """

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs = loky.cpu_count() if jobs is None else int(_JOBS.check(jobs, "jobs"))
        self._executor: Any = None
        self._starting: list[Future[None]] = []
        self._seconds = 0.0
        self._tasks = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)

    def start(self) -> None:
        """Start them now, and wait for them: for a few long tasks."""
        self._seconds, self._tasks = self._seconds + 2 * _SECONDS_ALONE, self._tasks + 1
        self._are_up()
        wait(self._starting)

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
        """Yield each task's result, in order. Classes from scripts and notebooks travel too."""
        for done, task in enumerate(tasks):
            if self._are_up() and len(tasks) - done > 1:
                yield from self._spread(self._executor, function, tasks[done:])
                return
            start = time.perf_counter()
            result = function(task)
            self._seconds += time.perf_counter() - start
            self._tasks += 1
            yield result

    def _are_up(self) -> bool:
        if self._executor is None and self.jobs > 1 and self._seconds > _SECONDS_ALONE:
            # Ctrl-C reaches every process in the terminal. Only this one should act on it.
            ignore = (signal.SIGINT, signal.SIG_IGN)
            self._executor = loky.ProcessPoolExecutor(
                self.jobs, initializer=signal.signal, initargs=ignore, env=_ONE_THREAD
            )
            self._starting = [self._executor.submit(_warm_up) for _ in range(self.jobs)]
        return bool(self._starting) and all(future.done() for future in self._starting)

    def _spread(
        self, executor: Executor, function: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> Iterator[Result]:
        even_share = -(-len(tasks) // self.jobs)
        affordable = int(_SECONDS_A_CHUNK * self._tasks / self._seconds) + 1
        rounds = -(-even_share // affordable)
        size = -(-even_share // rounds)
        # Not executor.map: on Ctrl-C it cancels its futures, and loky then fails to shut down.
        chunks = [tasks[start : start + size] for start in range(0, len(tasks), size)]
        futures = deque(executor.submit(_each, function, chunk) for chunk in chunks)
        while futures:
            yield from futures.popleft().result()


def _each(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    return list(map(function, tasks))


def _warm_up() -> None:
    importlib.import_module("ibl_abm.simulation.model")
