"""More cores, a million participants, and a cluster."""

import os
import subprocess
import sys
import time

import loky
from distributed import Client, LocalCluster

from ibl_abm import calibrate, load_scenario, sweep
from ibl_abm.core.threads import threads
from ibl_abm.inference.parallel import Workers

QUIET = {"rng": 1, "progress": False}
GRID = {"decay": range(1, 11), "noise": [0.5, 1, 1.5, 2], "p": [0, 0.2, 0.4, 0.6, 0.8]}


def one_simulation(jobs):
    with threads(jobs or loky.cpu_count()):
        load_scenario("tpt-estimation")(participants=2000, rng=1).run()


# name: a job, given the number of cores
JOBS = {
    "One simulation of 120,000 TPT participants": one_simulation,
    "`calibrate`, IBL-Inertia on tpt-estimation": lambda jobs: calibrate(
        None, "tpt-estimation", jobs=jobs, **QUIET
    ),
    "`sweep`, 200 cells of 12,000 participants": lambda jobs: sweep(
        "tpt-estimation", GRID, participants=200, jobs=jobs, **QUIET
    ),
}

_MILLION = """
import time
from ibl_abm import load_scenario

scenario = load_scenario("tpt-estimation")
scenario(participants=2).run()
start = time.perf_counter()
trials = scenario(participants=16_667, rng=1).run()
trials.r_rate("trial"), trials.a_rate("trial")
rate = len(trials) / (time.perf_counter() - start)
peak = int(next(x for x in open("/proc/self/status") if "VmHWM" in x).split()[1]) * 1024
print(f"{round(rate, -5):,.0f} decisions a second, {peak / 1e9:.2f} GB at the peak", end="")
"""


def million():
    """In a process of its own, for its peak of memory. That is read as Linux gives it."""
    one_core = os.environ | {"NUMBA_NUM_THREADS": "1"}
    return subprocess.check_output([sys.executable, "-c", _MILLION], text=True, env=one_core)


def beside_plain_loky():
    """Time `Workers` beside a plain pool of as many processes, on jobs of three lengths."""
    found = []
    for cells in (4, 100, 400):
        start = time.perf_counter()
        with Workers() as workers:
            list(workers.map(_cell, range(cells)))
        middle = time.perf_counter()
        with loky.ProcessPoolExecutor() as pool:
            list(pool.map(_cell, range(cells)))
        found.append(f"{middle - start:.1f} against {time.perf_counter() - middle:.1f}")
    return "; ".join(found)


def _cell(seed):
    return load_scenario("tpt-estimation")(participants=200, rng=seed).run().a_rate()


def empty_tasks(count=500):
    def job():
        how = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=2, **how) as cluster, Client(cluster) as client:
            with Workers(scheduler=client) as workers:
                list(workers.map(abs, range(8)))
                start = time.perf_counter()
                for _ in range(count // 2):  # two at a time, or they would travel in chunks
                    list(workers.map(abs, range(2)))
                trip = (time.perf_counter() - start) / (count // 2)
            start, executor = time.perf_counter(), client.get_executor(pure=False)
            for future in [executor.submit(abs, i) for i in range(count)]:
                future.result()
            rate = count / (time.perf_counter() - start)
        return f"{trip * 1000:.0f} ms there and back; {rate:.0f} a second"

    return job
