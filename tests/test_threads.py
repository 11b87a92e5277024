"""One large simulation on several cores."""

import threading

import numpy as np
import pytest

from ibl_abm import IBL, Gambles, Inertia, InputError, Policy, Simulation, Uniform, sweep, tpt
from ibl_abm.core import threads


@pytest.fixture
def parts(monkeypatch):
    """Share out even small jobs, and list the tasks that go to other threads."""
    pool, submitted = threads._pool(), []

    class Watched:
        def submit(self, work):
            submitted.append(work)
            return pool.submit(work)

    monkeypatch.setattr(threads, "_LEAST_WORK", 2000)
    monkeypatch.setattr(threads, "_pool", Watched)
    monkeypatch.setattr(threads, "_cores", lambda: 3)
    return submitted


@pytest.mark.parametrize(
    ("problems", "policy"),
    [
        (tpt.problems("estimation")[:7], [Inertia(IBL(Uniform(1, 8), 1.4)), IBL(noise=0)]),
        ([Gambles({x: list(range(x + 2)) for x in range(4)})] * 7, Inertia(IBL())),
    ],
)
def test_threads_give_the_very_numbers_that_one_does(parts, problems, policy):
    def run():
        return Simulation(problems, policy, 1111, 40, record=["blended_values"], rng=1).run()

    with threads.threads(1):
        alone = run().to_frame()
    assert not parts
    assert run().to_frame().equals(alone) and len(parts) > 200


def test_every_row_is_in_one_part(parts):
    counts, names = np.zeros(20_001, int), set()

    def count(start, stop):
        counts[start:stop] += 1
        names.add(threading.current_thread().name)
        threading.Event().wait(0.02)
        return start

    starts = threads.in_parts(count, len(counts), 1)
    assert (counts == 1).all() and len(names) > 1 and not any(x % threads.GRAIN for x in starts)


def test_the_first_faulty_participant_is_named(parts):
    class Faulty(Policy):
        def probabilities(self, batch):
            return [np.where(np.isin(np.arange(batch.size), [2500, 7000]), 9, 1), 0]

    with pytest.raises(InputError, match="participant 2501 got"):
        Simulation(tpt.problems("estimation")[0], Faulty(), 8000).run()


def test_the_runs_of_a_sweep_keep_to_one_core(parts):
    settings = {"decay": [1, 2], "participants": [5000], "trials": [3]}
    assert len(sweep("habit", settings, jobs=1, rng=1, progress=False)) == 2 and not parts


def test_a_process_that_a_pool_started_keeps_to_one_core(monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 8)
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 4)
    assert threads._cores.__wrapped__() == 4
    monkeypatch.setattr("multiprocessing.parent_process", object)
    assert threads._cores.__wrapped__() == 1
