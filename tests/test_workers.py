import subprocess
import sys

SCRIPT = """
import time
from ibl_abm.fitting.workers import Workers

with Workers(2) as workers:
    workers.start()
    for _ in workers.map(time.sleep, [0.05] * 2 + [60] * 40):
        break
print("done")
"""


def test_leaving_early_stops_the_workers_quietly():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=50)
    assert (run.stdout, run.stderr) == ("done\n", "")
