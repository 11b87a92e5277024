"""Features through Python, the command line and the page, each at a small and a large size.

A feature takes a size and a folder, does what is not to be timed, and returns the job.
"""

import subprocess
import sys
from functools import partial

from scipy import stats

import ibl_abm as ibl
from ibl_abm import load_scenario, preset
from ibl_abm.app.catalog import Catalog, Coded
from ibl_abm.app.layout import Page

BANDIT = ibl.Gambles({f"arm {k}": {10 * k + 5: 0.9 - 0.2 * k, -3: 0.1 + 0.2 * k} for k in range(3)})
DRIFTING = ibl.Gambles({"a": stats.norm(50, 9), "b": stats.norm(47, 15)})
QUIET = {"rng": 1, "progress": False}


def people(count, problem=BANDIT):
    policy = preset("q-learning").replace(rate=ibl.Uniform(0.1, 0.6))
    return ibl.Simulation(problem, policy, count, 70, rng=1).run()


def saved(count, folder):
    people(count).to_frame().to_csv(folder / "people.csv", index=False)
    return folder / "people.csv"


def command(line, folder):
    words = [sys.executable, "-m", "ibl_abm", *line.split()]
    return partial(subprocess.run, words, cwd=folder, check=True, capture_output=True)


def simulating(name):
    return lambda size, _: lambda: load_scenario(name)(participants=size, rng=1).run()


def running(name):
    return lambda size, folder: command(f"run {name} --participants {size} --seed 1", folder)


def finished(page):
    page.answer({"action": "finish"})
    while page.view.tab.run.running:
        page.answer({"action": "tick"})


def on_page(name, then=None):
    """The page's own work, without a browser: Run to end, or else one message after that."""

    def prepare(size, _):
        page = Page(Catalog.of(name, {}, None))
        page.answer({"action": "enter", "control": "run/participants", "text": str(size)})
        if then is None:
            return partial(finished, page)
        finished(page)
        return partial(page.answer, {"action": "enter", "control": then[0], "text": then[1]})

    return prepare


def reading_a_folder(size, folder):
    for name, own in people(size).to_frame().groupby("participant"):
        own.drop(columns="participant").to_csv(folder / f"{name}.csv", index=False)
    return partial(ibl.read_trials, folder)


def opening_data(size, _):
    data = Coded(people(size, DRIFTING), "data")
    return lambda: finished(Page(Catalog.of(None, {}, data)))


def fitting(name, function=ibl.fit):
    return lambda size, _: partial(function, name, people(size), **QUIET)


def on_a_file(line):
    return lambda size, folder: command(f"{line} --seed 1 {saved(size, folder)}", folder)


def skating(size, _):
    policy = ibl.TDCredit(ibl.IBL(prior=1))
    return lambda: ibl.Simulation(ibl.Gym("FrozenLake-v1"), policy, size, episodes=30, rng=1).run()


SCENARIOS = {
    "social-learning": (300, 30_000),
    "spatial-dilemma": (49, 4900),
    "evolving-inertia": (30, 1500),
    "el-farol": (30, 3000),
    "gridworld": (7, 300),
    "insider-attack": (7, 500),
}

# name: (what prepares the job, the small size, the large size)
FEATURES = {
    f"{interface}: {name}": (prepare(name), *sizes)
    for name, sizes in SCENARIOS.items()
    for interface, prepare in (("Python", simulating), ("Command", running), ("Page", on_page))
} | {
    "Python: `read_trials`, a file for each person": (reading_a_folder, 7, 300),
    "Python: `fit`, a population of Q-learners": (fitting("q-learning"), 7, 70),
    "Command: `fit`, the same": (on_a_file("fit --policy q-learning --out fit"), 7, 70),
    "Python: `compare`, two policies": (fitting(["q-learning", "pvl-delta"], ibl.compare), 7, 70),
    "Command: `compare`, the same": (
        on_a_file("compare --policy q-learning --policy pvl-delta"),
        7,
        70,
    ),
    "Python: `reliability`": (fitting("q-learning", ibl.reliability), 7, 70),
    "Python: `Gym`, 30 episodes": (skating, 7, 300),
    "Page: a class's own task": (opening_data, 7, 700),
    "Page: explain an earlier trial": (on_page("warning", ("person/trial", "90")), 30, 30_000),
    "Page: split by outcome": (on_page("iowa-gambling", ("view/split by", "4")), 30, 30_000),
}
