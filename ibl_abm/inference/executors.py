"""Where tasks are sent: processes on this machine, or a Dask cluster."""

import os
import signal
import threading
import time
import warnings
from concurrent.futures import Executor
from contextlib import suppress
from importlib.util import find_spec
from multiprocessing import resource_tracker
from typing import Any, Protocol

import loky

from ibl_abm.core.errors import InputError, missing_extra

LOST = "The scheduler has gone, or cancelled the work. See that it is up, and run this again."

# A job that is over sooner than this never starts other processes.
_SECONDS_ALONE = 0.3
_SECONDS_TO_CONNECT = 5
# Each worker has one core, for which threads of its own would only fight.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# loky would take a worker that compiles the engine, or runs a large simulation, for one that leaks.
_NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}


class Pool(Protocol):
    """An executor, once `up` is set, and how many tasks to keep at it."""

    up: threading.Event
    executor: Executor

    def room(self) -> int: ...
    def close(self) -> None: ...


class Processes:
    """They start in the background, and are not kept: they might hold a module since edited."""

    executor: Any = None

    def __init__(self, count: int) -> None:
        self.up, self._count = threading.Event(), count
        self._earlier_threads = set(threading.enumerate())
        self._starter = threading.Timer(_SECONDS_ALONE, self._start)
        self._starter.daemon = True
        self._starter.start()

    def room(self) -> int:
        return self._count

    def close(self) -> None:
        self._starter.cancel()
        self._starter.join()
        if self.executor is not None:
            self.executor.shutdown(kill_workers=True)
            # loky does not wait for this thread, and reports a leak if Python ends before it.
            for thread in set(threading.enumerate()) - self._earlier_threads:
                if thread.name == "QueueFeederThread":
                    thread.join(timeout=0.5)

    def _start(self) -> None:
        self.executor = loky.ProcessPoolExecutor(
            self._count, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD | _NO_RESTARTS
        )
        if os.name == "posix":
            # They inherit this thread's mask, and so are deaf to Ctrl-C even while they start.
            resource_tracker.ensure_running()  # which would lift the mask
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        for _ in range(self._count):
            self.executor.submit(_warm_up).add_done_callback(lambda _: self.up.set())


class Cluster:
    """A Dask client, or one that is made for a scheduler's address and closed after."""

    def __init__(self, scheduler: Any) -> None:
        self._is_own = isinstance(scheduler, str)
        self._client = _connected(scheduler) if self._is_own else scheduler
        if not hasattr(self._client, "get_executor"):
            raise InputError(
                f"scheduler is {scheduler!r}. Give a Dask Client, or an address such as "
                "'tcp://10.0.0.1:8786'."
            )
        self.executor, self.up = self._client.get_executor(pure=False), threading.Event()
        self.up.set()
        if not self._client.nthreads():
            warnings.warn("The scheduler has no workers yet. Waiting for one.", stacklevel=1)

    def threads(self) -> int:
        """Return how many tasks it can work on at once."""
        try:
            return max(sum(self._client.nthreads().values()), 1)
        except Exception as error:
            raise InputError(LOST) from error

    def room(self) -> int:
        # One more waits for each, so that none idles while its result travels.
        return 2 * self.threads()

    def close(self) -> None:
        self.executor.shutdown(wait=False)
        if self._is_own:
            self._client.close(timeout=_SECONDS_TO_CONNECT)


def _connected(address: str) -> Any:
    if not find_spec("distributed"):
        raise missing_extra("A cluster", "cluster")
    from distributed import Client

    found: list[Any] = []

    def connect() -> None:
        with suppress(OSError, ValueError):
            found.append(Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False))

    # Dask's own timeout does not cover a port that takes the call and then stays silent.
    (caller := threading.Thread(target=connect, daemon=True)).start()
    caller.join(_SECONDS_TO_CONNECT + 1)
    if not found:
        raise InputError(
            f"No Dask scheduler answers at {address!r}. Start one with `dask scheduler` and give "
            "the address that it prints, or leave this out to use this machine's cores."
        )
    return found[0]


def _serve(parent: int) -> None:
    """Leave Ctrl-C, which reaches every process in the terminal, to the parent. End with it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _warm_up() -> None:
    """Load the engine. This module leaves that until now, so that workers can start before it."""
    from ibl_abm import RiskySafe, Simulation, preset

    Simulation([RiskySafe(1, 0.5, 0, 0.5)], preset("ibl-inertia"), 2, 18, rng=0).run()
