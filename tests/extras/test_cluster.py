"""A real `dask scheduler` and two `dask worker` processes, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pandas as pd
import pytest
from distributed import Client

from ibl_abm import IBL, InputError, Trials, calibrate, compare, fit, load_scenario, recover, sweep

QUIET = {"rng": 1, "progress": False}
SCRIPT = """
from ibl_abm import Policy, parameter

class Stubborn(Policy):
    stay: float = parameter(0.5, low=0, high=1)

    def probabilities(self, batch):
        return batch.repeat(self.stay, otherwise=batch.evenly())

if __name__ == "__main__":
    import sys
    from ibl_abm import sweep

    grid = {"stay": [0.2, 0.9]}
    settings = {"policy": Stubborn(), "trials": 30, "rng": 1, "progress": False}
    there = sweep("habit", grid, scheduler=sys.argv[1], **settings)
    print(there.equals(sweep("habit", grid, jobs=1, **settings)), there.a_rate.round(2).tolist())
"""


@contextmanager
def cluster(folder, workers=2):
    """Yield the scheduler's address, and the processes."""
    file, processes = folder / "scheduler.json", []

    def start(*arguments):
        line = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", file]
        line += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        processes.append(subprocess.Popen(line, cwd=folder, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(workers):
            start("worker", "--nthreads", "1", "--no-nanny")
        with Client(scheduler_file=file, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=60)
        yield json.loads(file.read_text())["address"], processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("cluster")) as (address, _):
        yield address


@pytest.fixture(scope="module")
def people():
    return load_scenario("habit")(participants=4, trials=25, rng=1).run()


JOBS = {
    "sweep": lambda people, **how: sweep("habit", {"decay": [1, 5]}, replications=3, **how),
    "calibrate": lambda people, **how: (
        calibrate(IBL(), "habit", people, free=["noise"], trials=25, **how).candidates
    ),
    "fit": lambda people, **how: fit(IBL(), people, draws=16, intervals=False, **how).table,
    "population": lambda people, **how: (
        fit(IBL(), Trials.concat([people] * 2), free=["noise"], draws=16, **how).table
    ),
    "pooled fit": lambda people, **how: (
        fit(IBL(), people, by=None, free=["noise"], draws=16, intervals=False, **how).table
    ),
    "compare": lambda people, **how: (
        compare("ibl", people, free={"ibl": ["noise"]}, folds=2, draws=16, **how).table
    ),
    "recover": lambda people, **how: (
        recover("ibl", people, scenario="observed", free={"ibl": "noise"}, draws=16, **how).table
    ),
}


@pytest.mark.parametrize("name", JOBS)
def test_results_are_those_of_a_local_run(name, address, people):
    with Client(address, set_as_default=False) as client:
        before = client.run(lambda dask_worker: dask_worker.state.executed_count)
        there = JOBS[name](people, scheduler=client, **QUIET)
        after = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(after.values()) > sum(before.values())
    pd.testing.assert_frame_equal(there, JOBS[name](people, jobs=1, **QUIET), check_exact=True)


def test_a_policy_from_a_script_or_a_file_reaches_the_workers(address, cli, tmp_path):
    (tmp_path / "mine.py").write_text(SCRIPT)
    run = subprocess.run([sys.executable, "mine.py", address], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("True [0.4, 0.05]\n", "")
    line = "sweep habit --policy mine.py --grid stay=0.1,0.7 --trials 9 --seed 1"
    assert cli(f"{line} --scheduler {address}").output == cli(f"{line} --jobs 1").output


def test_a_module_that_the_workers_lack_is_named(address, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text(SCRIPT)
    monkeypatch.syspath_prepend(tmp_path)
    policy = __import__("only_here").Stubborn()
    with pytest.raises(InputError, match="A worker has no module 'only_here'"):
        sweep("habit", policy=policy, scheduler=address, **QUIET)


def test_a_worker_killed_in_mid_run_costs_only_time(tmp_path):
    def measure(trials, mark=tmp_path / "killed", here=os.getpid()):  # noqa: B008
        if os.getpid() != here and trials.info["seed"] % 5 == 0:
            try:
                mark.touch(exist_ok=False)
                os.kill(os.getpid(), 9)
            except FileExistsError:
                pass
        return trials.a_rate()

    how = {"replications": 40, "measure": measure, "trials": 10, **QUIET}
    with cluster(tmp_path) as (address, processes):
        there = sweep("habit", scheduler=address, **how)
        assert [process.poll() for process in processes].count(-9) == 1
        pd.testing.assert_frame_equal(there, sweep("habit", jobs=1, **how))

        def stop_the_scheduler(trials, pid=processes[0].pid):
            os.kill(pid, 9)
            time.sleep(60)

        with pytest.raises(InputError, match="The scheduler has gone"):
            sweep("habit", measure=stop_the_scheduler, scheduler=address, **QUIET)


@pytest.mark.parametrize("silent", [False, True])
def test_an_unreachable_scheduler_is_an_error_in_seconds(silent):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if silent:
            port.listen()
        address = f"tcp://127.0.0.1:{port.getsockname()[1]}"
        line = [sys.executable, "-m", "ibl_abm", "sweep", "habit", "--scheduler", address]
        run = subprocess.run(line, capture_output=True, text=True, timeout=30)
    assert run.returncode == 1
    assert run.stderr.startswith(f"Error: No Dask scheduler answers at '{address}'")
