import os
import subprocess
import sys
import threading

import pytest

from ibl_abm.inference.parallel import Workers

LATE = """
import os, time

class Odd(Exception):
    def __init__(self, a, b):
        super().__init__(f"{a} and {b}")

def fail_elsewhere(here):
    time.sleep(0.01)
    if os.getpid() != here:
        raise Odd("one", "two")
"""
SCRIPT = """
import os
import time
from ibl_abm.inference.parallel import Workers

HERE, calls = os.getpid(), []

def slow_elsewhere(task):
    calls.append(task)
    time.sleep(60 if os.getpid() != HERE and len(calls) > 40 else 0.01)
    return os.getpid()

with Workers(2) as workers:
    for pid in workers.map(slow_elsewhere, range(4000)):
        if pid != HERE:
            break
print("alone" if pid == HERE else "done")
"""


@pytest.mark.slow
def test_leaving_early_stops_the_workers_quietly():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=50)
    assert (run.stdout, run.stderr) == ("done\n", "")


@pytest.mark.slow
def test_an_error_that_cannot_be_unpickled_keeps_its_message(tmp_path, monkeypatch):
    with Workers(2) as workers:
        workers.start()
        assert workers._pool.up.wait(60)
        # The module comes into reach only now, as when a scenario's file adds to the path.
        (tmp_path / "late.py").write_text(LATE)
        monkeypatch.syspath_prepend(tmp_path)
        with pytest.raises(RuntimeError, match="Odd: one and two"):
            list(workers.map(__import__("late").fail_elsewhere, [os.getpid()] * 500))


def test_work_that_cannot_be_sent_stays_here_and_says_so():
    lock = threading.Lock()
    with Workers(2) as workers, pytest.warns(UserWarning, match="Using one core"):
        assert list(workers.map(lambda x: lock.locked() + x, [1, 2])) == [1, 2]


@pytest.mark.skipif(os.name != "posix", reason="it needs signals")
@pytest.mark.slow
def test_workers_end_with_a_parent_that_is_killed():
    killed = SCRIPT.replace("break", "os.kill(HERE, 9)")
    # The pipes close only once every process that shares them has ended.
    run = subprocess.run([sys.executable, "-c", killed], capture_output=True, timeout=30)
    assert run.returncode == -9
