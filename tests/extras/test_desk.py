"""What lies behind the page, with no browser."""

import random
import socket
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from nbclient import NotebookClient

from ibl_abm import (
    IBL,
    Gambles,
    Inertia,
    InputError,
    Policy,
    RiskySafe,
    Simulation,
    load_scenario,
    parameter,
    score,
)
from ibl_abm.app.catalog import Catalog
from ibl_abm.app.panels import Painter
from ibl_abm.app.tab import FIRST, Tab
from ibl_abm.simulation.loading import scenario_names


def opened(scenario, data=None, policies=None, **values):
    tab = Tab(Catalog.of(scenario, policies or {}, data))
    for name, value in values.items():
        control(tab, name).set(value)
    return tab


def control(tab, name):
    controls = [*tab.run_controls(), *tab.policy_controls(), *tab.problem_controls()]
    return next(x for x in controls if x.name == name)


def assert_repeats(tab, **names):
    exec(tab.run.script(), names)
    pd.testing.assert_frame_equal(names["trials"].to_frame(), tab.run.trials().to_frame())


@pytest.mark.parametrize("name", scenario_names())
def test_the_script_repeats_whatever_was_done(name):
    rng, tab = random.Random(name), opened(name, participants=4, trials=60, seed=3)
    painter = Painter(tab)
    painter.paint()
    for x in tab.problem_controls()[:1]:
        x.set(x.value / 2 if isinstance(x.value, float) else x.value)
    for _ in range(8):
        for _ in range(rng.choice([0, 1, 17])):
            tab.run.step()
        tab.pick_policy(rng.choice(["the scenario's own", "ibl", "ibl-surprise", "random"]))
        for x in tab.policy_controls()[:1]:
            x.set(rng.random())
        tab.swap(rng.choice([None, 1, 3]) if isinstance(tab.policy.value, Policy) else None)
    assert tab.run.failure == "" and tab.run.sim.trial > 0
    assert_repeats(tab)
    tab.keep()
    assert "Run 1" in painter.paint().lines


class Mixed(Simulation):
    bonus = parameter(0.0, low=0, high=5)
    policy = [IBL(), Inertia(IBL())]
    trials = 6

    def problems(self):
        return {"only": RiskySafe(4 + self.bonus, 0.8, 0, 3)}

    def before_trial(self, trial):
        if trial == 3:
            self.policy = IBL(decay=9, prior=2 + 2 * self.bonus)


def test_a_notebooks_classes_and_exact_values_are_repeated():
    tab = opened(Mixed, policies={"third": IBL(noise=1 / 3)}, bonus=1.5, safe=2.5)
    assert tab.policy_controls() == [] and len(tab.policies) == 20
    for name in ("third", "the scenario's own, no. 2: Inertia", "the scenario's own"):
        tab.run.step()
        tab.pick_policy(name)
        tab.swap(None)
        tab.run.step()
    assert "0.3333333333333333" in tab.run.script()
    assert tab.run.marks == {1: "swap", 2: "scenario", 3: "swap", 5: "swap"}
    assert_repeats(tab, Mixed=Mixed)


def test_a_swap_after_a_failed_step_is_repeated():
    class Fussy(Mixed):
        def after_trial(self, trial):
            assert trial != 3 or self.agents[0].last_choice == "safe" or self.swapped

        swapped = property(lambda self: isinstance(self.first_policy, Inertia))

        def before_trial(self, trial):
            self.first_policy = self.policy
            if trial == 3:
                self.policy = IBL(prior=0.1)
                self.remember("risky", 99)

    tab = opened(Fussy)
    for _ in range(6):
        tab.run.step()
    assert "AssertionError" in tab.run.failure and tab.run.sim.trial == 2
    tab.pick_policy("ibl-inertia")
    tab.swap(None)
    tab.run.step()
    assert tab.run.sim.trial == 3
    assert_repeats(tab, Fussy=Fussy)


class Arms(Simulation):
    arms: int = parameter(5, low=2, high=9)
    record = ["p_inertia"]

    def __init__(self, trials=None, rng=None):
        super().__init__(trials=trials or 2 * self.arms, rng=rng)

    def problems(self):
        return [Gambles({arm: arm for arm in range(self.arms)})]

    def policy(self):
        return Inertia(IBL(decay=self.arms))

    def after_trial(self, trial):
        if trial == 2:
            self.policy, self.record = IBL(), ["blended_values"]


def test_controls_follow_what_a_scenario_works_out_from_its_parameters():
    tab = opened(Arms)
    tab.watch(4)
    for _ in range(3):
        tab.run.step()
    blended = tab.run.past(1, tab.run.trials())[1]
    assert tab.run.marks == {2: "scenario"} and np.isfinite(blended).all()
    assert_repeats(tab, Arms=Arms)
    control(tab, "arms").set(3)
    assert (control(tab, "trials").value, control(tab, "decay").value) == (6, 3)
    assert not tab.can_swap
    control(tab, "trials").set(10)
    tab.reset()
    assert (tab.run.sim.trials, tab.option) == (10, 0)
    tab.run.step()
    tab.keep()
    control(tab, "arms").set(FIRST)
    tab.reset()
    tab.watch(4)
    assert "Run 1" not in Painter(tab).paint().lines


def test_the_last_msd_is_the_score_of_the_run():
    tab = opened("tpt-estimation", participants=2)
    while tab.run.running:
        tab.run.step()
    scenario = load_scenario("tpt-estimation")
    scores = score(scenario(participants=2, rng=1).run().rates(), scenario.human)
    assert tab.people[0].deviations(tab.run.trials()) == pytest.approx(scores["msd"].to_dict())
    control(tab, "feedback").set("full")
    assert len(tab.people) == 1
    tab.reset()
    assert tab.people == []  # they did not play this task
    control(tab, "feedback").set("partial")
    assert len(tab.people) == 1


def test_data_are_matched_by_problem_or_refused():
    data = load_scenario("tpt-estimation")(participants=2, trials=5, rng=2).run()
    tab = opened("tpt-estimation", data.where(problem=[3, 17]), trials=5)
    yours = tab.people[1]
    assert yours.name == "Your data (2 of 60 problems)" and yours.curves(4, 5) is None
    assert yours.curves(17, 5)[1]["r_rate"].equals(data.where(problem=17).r_rate("trial"))
    tab.open("habit")
    assert tab.people == []
    with pytest.raises(InputError, match="the option 'risky', and IowaGambling has only 'A'"):
        opened("iowa-gambling", data)
    with pytest.raises(InputError, match="the problem 2, and Habit has only 1"):
        opened("habit", data)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        line = [sys.executable, "-m", "ibl_abm", "app", "--port", str(taken.getsockname()[1])]
        result = subprocess.run(line, capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.endswith("Give another --port.\n")


def test_the_tutorial_notebook_runs(tmp_path):
    notebook = nbformat.read(Path(ROOT, "docs/tutorial.ipynb"), 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [x for cell in notebook.cells for x in cell.get("outputs", [])]
    kinds = {kind for x in outputs for kind in x.get("data", {})}
    assert {"text/html", "image/png", "application/vnd.jupyter.widget-view+json"} <= kinds
    assert [x for x in outputs if x.get("name") == "stderr" or "solara.dev" in str(x)] == []
