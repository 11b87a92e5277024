"""Reading and fitting, timed whole. Each job returns what is worth showing beside its time."""

import os
import tempfile
from pathlib import Path

import episodes
import populations
import scaling
from scipy import stats

from ibl_abm import Simulation, fetch_tpt, fit, preset, read_tpt, read_trials, recover, tpt


def million_rows():
    path = Path(tempfile.mkdtemp()) / "trials.csv"
    Simulation(tpt.problems("estimation"), preset("ibl"), 167, rng=1).run().save(path)
    return lambda: f"{len(read_trials(path)):,} rows"


def fits():
    trials = read_tpt(os.environ.get("TPT_ARCHIVE") or fetch_tpt("estimation"))

    def job():
        table = fit("ibl-inertia", trials, rng=1, progress=False).table
        return f"{(table['at_bound'] != '').sum()} of {len(table)} at a bound"

    return job


def recovery():
    ranges = {"decay": stats.loguniform(0.5, 10), "noise": stats.loguniform(0.25, 3), "p": (0, 0.9)}
    design = {"scenario": "tpt-estimation", "people": 100, "problems_each": 12}

    def job():
        summary = recover("ibl-inertia", ranges=ranges, rng=1, progress=False, **design).summary
        return "r: " + ", ".join(f"{row.parameter} {row.r:.3f}" for row in summary.itertuples())

    return job


# name: what prepares the job
ANALYSES = {
    "1,000,020 participants on one core, with rates by trial": lambda: scaling.million,
    "100,000 participants who observe four neighbours": lambda: populations.peak_memory,
    "A decision with 100 and with 10,000 states, each visited ten times": lambda: (
        episodes.cost_by_states
    ),
    "Empty tasks on a Dask scheduler with two workers": scaling.empty_tasks,
    "4, 100 and 400 simulations: our workers against a plain loky pool": lambda: (
        scaling.beside_plain_loky
    ),
    "`read_trials`, a CSV file": million_rows,
    "`fit`, IBL-Inertia to each TPT participant": fits,
    "`recover`, 100 people with 12 problems each": recovery,
}
