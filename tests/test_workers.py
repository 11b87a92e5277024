import subprocess
import sys

SCRIPT = """
import os
import time
from ibl_abm.fitting.workers import Workers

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


def test_leaving_early_stops_the_workers_quietly():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=50)
    assert (run.stdout, run.stderr) == ("done\n", "")
