"""Time the product beside its peers, and print the tables of docs/performance.md.

Words on the command line pick the rows that contain them: python benchmarks/run.py 12,000
"""

import gc
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import grid
import page
import scaling
from analyses import ANALYSES
from cases import CASES, COMMANDS
from features import FEATURES

from ibl_abm.core.threads import threads

ROUNDS = 5


def rate(job):
    """Decisions a second. A short job is repeated for a fifth of a second.

    A job returns its decisions, and also its seconds if only a part of its time counts.
    """
    gc.collect()
    decisions = seconds = 0
    while seconds < 0.2:
        start, done = time.perf_counter(), job()
        done = done if isinstance(done, tuple) else (done, time.perf_counter() - start)
        decisions, seconds = decisions + done[0], seconds + done[1]
    return decisions / seconds


def wanted(name):
    return not sys.argv[1:] or any(word in name for word in sys.argv[1:])


def time_cases():
    print("| One core | Decisions a second | Peer | Its rate | Ratio |\n|---|--:|---|--:|--:|")
    for name in filter(wanted, CASES):
        ours, peer = CASES[name]
        ours()  # loads the compiled code
        # In turns, so that both meet the same load on the machine.
        rounds = [(rate(ours), rate(peer)) for _ in range(ROUNDS)]
        own, other = map(statistics.median, zip(*rounds, strict=True))
        label = "SpeedyIBL" if "speedy" in getattr(peer, "func", peer).__name__ else "PyIBL"
        rates = f"{round(own, -2):,.0f} | {label} | {round(other, -1):,.0f}"
        print(f"| {name} | {rates} | {own / other:,.1f} |", flush=True)


def time_grid():
    print(f"\n| Share of IBL-Inertia's TPT rate | {' | '.join(grid.PROBLEMS)} | Own |")
    print("|---" + "|--:" * (len(grid.PROBLEMS) + 1) + "|")
    standard = partial(grid.cell, grid.POLICIES["ibl-inertia"], *grid.PROBLEMS["TPT"])
    for name, policy in grid.POLICIES.items():
        if wanted(f"grid {name}"):
            jobs = [standard, *(partial(grid.cell, policy, *x) for x in grid.PROBLEMS.values())]
            base, *rates = map(rate, jobs)
            pair = [partial(grid.cell, policy, *grid.PROBLEMS[x]) for x in ("Sampling", "TPT")]
            sampling = statistics.median(rate(pair[0]) / rate(pair[1]) for _ in range(3))
            shares = [*(own / base for own in rates), sampling]
            print(f"| {name} | {' | '.join(f'{share:.2f}' for share in shares)} |", flush=True)


def time_analyses():
    print("\n| In Python, on all cores | Seconds | Result |\n|---|--:|---|")
    for name in filter(wanted, ANALYSES):
        job, start = ANALYSES[name](), time.perf_counter()
        result = job()
        print(f"| {name} | {time.perf_counter() - start:.1f} | {result} |", flush=True)


def time_cores():
    print("\n| In Python | One core, seconds | All cores | Gain |\n|---|--:|--:|--:|")
    for name in filter(wanted, scaling.JOBS):
        job, rounds = scaling.JOBS[name], 9 if name.startswith("One") else 1
        times = [[seconds_of(job, jobs) for jobs in (1, None)] for _ in range(rounds)]
        one, every = map(statistics.median, zip(*times, strict=True))
        print(f"| {name} | {one:.1f} | {every:.1f} | {one / every:.2f} |", flush=True)


def seconds_of(job, *arguments):
    gc.collect()
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


def time_commands():
    print("\n| Command, on all cores | Seconds |\n|---|--:|")
    for command in filter(wanted, COMMANDS):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            line = [sys.executable, "-m", "ibl_abm", *command.split()]
            subprocess.run(line, cwd=folder, check=True, capture_output=True)
            print(f"| `ibl-abm {command}` | {time.perf_counter() - start:.1f} |", flush=True)


def time_features():
    print("\n| Feature | Small | Seconds | Large | Seconds |\n|---|--:|--:|--:|--:|")
    for name in filter(wanted, FEATURES):
        (prepare, *sizes), cells = FEATURES[name], []
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder:
                cells.append(f"{size:,} | {seconds_of(prepare(size, Path(folder))):.2f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def time_page():
    print("\n| Browser app, from click to new pictures | Median | Slowest |\n|---|--:|--:|")
    for name in filter(wanted, page.STEPS):
        times = page.step_times(*page.STEPS[name])
        print(f"| {name} | {statistics.median(times):.0f} ms | {max(times):.0f} ms |", flush=True)


if __name__ == "__main__":
    with threads(1):
        time_cases()
        time_grid()
    time_cores()
    time_commands()
    time_analyses()
    time_features()
    time_page()
