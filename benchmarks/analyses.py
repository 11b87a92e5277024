"""Large jobs, timed whole. Each job returns what is worth showing beside its time."""

import tempfile
from pathlib import Path

import episodes
import populations
import scaling

from ibl_abm import Simulation, preset, read_trials, tpt


def million_rows():
    path = Path(tempfile.mkdtemp()) / "trials.csv"
    Simulation(tpt.problems("estimation"), preset("ibl"), 167, rng=1).run().save(path)
    return lambda: f"{len(read_trials(path)):,} rows"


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
}
