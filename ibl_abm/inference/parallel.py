"""Spreading independent tasks over the machine's cores, or over a cluster."""

import pickle
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import suppress
from functools import lru_cache
from queue import SimpleQueue
from typing import Any, NamedTuple, Self

import cloudpickle
import loky

from ibl_abm.core.errors import InputError, explained
from ibl_abm.core.installation import versions
from ibl_abm.core.parameters import Range
from ibl_abm.core.threads import threads
from ibl_abm.inference.executors import LOST, Cluster, Pool, Processes

_JOBS = Range(1, 1024, whole=True)
# Tasks are sent in chunks of about this length, so that sending costs little and progress shows.
_SECONDS_A_CHUNK = 0.25


class _Job(NamedTuple):
    """A packed function, with the versions and the folders that unpacking it calls for."""

    versions: dict[str, str]
    folders: list[str]
    function: bytes


class Workers:
    """They last for a `with` block. This process is one of them, unless there is a cluster.

    Args:
        jobs: The number of this machine's cores to use; all by default.
        scheduler: A Dask client or its scheduler's address, to use in place of those.
    """

    def __init__(self, jobs: int | None = None, scheduler: Any = None) -> None:
        if jobs is not None and scheduler is not None:
            raise InputError(
                "jobs counts this machine's cores, which a scheduler does not use. Give one."
            )
        self.jobs = loky.cpu_count() if jobs is None else int(_JOBS.check(jobs, "jobs"))
        self._pool: Pool | None = None
        self._works_here = scheduler is None
        if scheduler is not None:
            self._pool = cluster = Cluster(scheduler)
            self.jobs = cluster.threads()
        self._seconds, self._tasks = 0.0, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            self._pool.close()

    def start(self) -> None:
        """Have the other processes start now, for a job that is sure to need them."""
        if self._pool is None and self.jobs > 1:
            self._pool = Processes(self.jobs - 1)

    def map[Task, Result](
        self, function: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> Iterator[Result]:
        """Yield each task's result, in order. Classes from scripts and notebooks travel too."""
        waiting, ready = deque(range(len(tasks))), dict[int, Result]()
        arrived: SimpleQueue[bytes | BaseException] = SimpleQueue()
        if not self._works_here or (self.jobs > 1 and len(tasks) > 1):
            self._share(function, tasks, waiting, arrived)
        try:
            for place in range(len(tasks)):
                while place not in ready:
                    if self._works_here and arrived.empty() and (own := _claim(waiting, 1)):
                        cores = self.jobs if len(tasks) == 1 else 1
                        seconds, found = _timed(function, {own[0]: tasks[own[0]]}, cores)
                    elif isinstance(packed := arrived.get(), bytes):
                        seconds, found = pickle.loads(packed)
                    else:
                        raise packed
                    self._seconds, self._tasks = self._seconds + seconds, self._tasks + len(found)
                    ready |= found
                yield ready.pop(place)
        finally:
            waiting.clear()

    def _share(
        self, function: Any, tasks: Sequence[Any], waiting: deque[int], arrived: SimpleQueue[Any]
    ) -> None:
        # Packed here, since running a task may add to the objects in it.
        try:
            job = _Job(versions(), list(sys.path) * self._works_here, cloudpickle.dumps(function))
            packed = list(map(cloudpickle.dumps, tasks))
        except Exception as error:
            fault = (
                f"The work cannot be sent to other processes: {error}. Keep locks, open files and "
                "the like out of scenarios, policies and measures."
            )
            if not self._works_here:
                raise InputError(fault) from error
            warnings.warn(f"{fault} Using one core.", stacklevel=1)
            return
        self.start()
        arguments = (self._pool, pickle.dumps(job), packed, waiting, arrived)
        threading.Thread(target=self._feed, args=arguments, daemon=True).start()

    def _feed(
        self, pool: Pool, job: bytes, tasks: list[bytes], waiting: deque[int], arrived: Any
    ) -> None:
        """Keep the pool at work while any task waits."""
        running: set[Future[bytes]] = set()
        try:
            while waiting and not pool.up.wait(0.1):
                pass
            while waiting or running:
                room = pool.room()
                while len(running) < room and (chunk := _claim(waiting, self._size(waiting, room))):
                    own = {place: tasks[place] for place in chunk}
                    running.add(pool.executor.submit(_run, job, own))
                done, running = wait(running, timeout=2, return_when=FIRST_COMPLETED)
                for future in done:
                    arrived.put(future.result())
        except CancelledError:
            arrived.put(InputError(LOST))
        except BaseException as error:
            arrived.put(error)

    def _size(self, waiting: deque[int], room: int) -> int:
        affordable = int(_SECONDS_A_CHUNK * self._tasks / self._seconds) if self._seconds else 1
        return max(min(affordable, len(waiting) // (room + self._works_here)), 1)


def _claim(waiting: deque[int], count: int) -> list[int]:
    claimed = []
    with suppress(IndexError):
        for _ in range(count):
            claimed.append(waiting.popleft())
    return claimed


def _timed(
    function: Callable[[Any], Any], tasks: dict[int, Any], cores: int = 1
) -> tuple[float, dict[int, Any]]:
    start = time.perf_counter()
    with threads(cores):  # the other cores have tasks of their own
        found = {place: function(task) for place, task in tasks.items()}
    return time.perf_counter() - start, found


def _run(job: bytes, tasks: dict[int, bytes]) -> bytes:
    try:
        unpacked = _function(job), {place: pickle.loads(x) for place, x in tasks.items()}
    except ModuleNotFoundError as error:
        raise InputError(
            f"A worker has no module {error.name!r}. Install it there, or on a cluster send it "
            "with client.upload_file."
        ) from None
    try:
        packed: bytes = cloudpickle.dumps(_timed(*unpacked))
    except Exception as error:
        try:
            pickle.loads(cloudpickle.dumps(error))
        except Exception:  # it would not survive the way back
            raise RuntimeError(explained(error)) from error
        raise
    return packed


@lru_cache(1)
def _function(packed: bytes) -> Any:
    job: _Job = pickle.loads(packed)
    for name in ("ibl-abm", "numpy", "scipy"):
        if versions()[name] != job.versions[name]:
            raise InputError(
                f"A worker has {name} {versions()[name]}, and the client {job.versions[name]}, so "
                "results might differ. Install the same on both."
            )
    sys.path += [folder for folder in job.folders if folder not in sys.path]
    return pickle.loads(job.function)
