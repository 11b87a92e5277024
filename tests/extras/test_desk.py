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
from ibl_abm.app.desk import FIRST, Desk
from ibl_abm.app.panels import Painter
from ibl_abm.app.shelf import Shelf
from ibl_abm.catalog import scenario_names


def opened(scenario, data=None, policies=None, **values):
    desk = Desk(Shelf.of(scenario, policies or {}, data))
    for name, value in values.items():
        control(desk, name).set(value)
    return desk


def control(desk, name):
    controls = [*desk.run_controls(), *desk.policy_controls(), *desk.problem_controls()]
    return next(x for x in controls if x.name == name)


def assert_repeats(desk, **names):
    exec(desk.run.script(), names)
    pd.testing.assert_frame_equal(names["trials"].to_frame(), desk.run.trials().to_frame())


@pytest.mark.parametrize("name", scenario_names())
def test_the_script_repeats_whatever_was_done(name):
    rng, desk = random.Random(name), opened(name, participants=4, trials=60, seed=3)
    painter = Painter(desk)
    painter.paint()
    for x in desk.problem_controls()[:1]:
        x.set(x.value / 2 if isinstance(x.value, float) else x.value)
    for _ in range(8):
        for _ in range(rng.choice([0, 1, 17])):
            desk.run.step()
        desk.pick_policy(rng.choice(["the scenario's own", "ibl", "ibl-surprise", "random"]))
        for x in desk.policy_controls()[:1]:
            x.set(rng.random())
        desk.swap(rng.choice([None, 1, 3]) if isinstance(desk.policy.value, Policy) else None)
    assert desk.run.failure == "" and desk.run.sim.trial > 0
    assert_repeats(desk)
    desk.keep()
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
    desk = opened(Mixed, policies={"third": IBL(noise=1 / 3)}, bonus=1.5, safe=2.5)
    assert desk.policy_controls() == [] and len(desk.policies) == 15
    for name in ("third", "the scenario's own, no. 2: Inertia", "the scenario's own"):
        desk.run.step()
        desk.pick_policy(name)
        desk.swap(None)
        desk.run.step()
    assert "0.3333333333333333" in desk.run.script()
    assert desk.run.marks == {1: "swap", 2: "scenario", 3: "swap", 5: "swap"}
    assert_repeats(desk, Mixed=Mixed)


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

    desk = opened(Fussy)
    for _ in range(6):
        desk.run.step()
    assert "AssertionError" in desk.run.failure and desk.run.sim.trial == 2
    desk.pick_policy("ibl-inertia")
    desk.swap(None)
    desk.run.step()
    assert desk.run.sim.trial == 3
    assert_repeats(desk, Fussy=Fussy)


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
    desk = opened(Arms)
    desk.watch(4)
    for _ in range(3):
        desk.run.step()
    blended = desk.run.past(1, desk.run.trials())[1]
    assert desk.run.marks == {2: "scenario"} and np.isfinite(blended).all()
    assert_repeats(desk, Arms=Arms)
    control(desk, "arms").set(3)
    assert (control(desk, "trials").value, control(desk, "decay").value) == (6, 3)
    assert not desk.can_swap
    control(desk, "trials").set(10)
    desk.reset()
    assert (desk.run.sim.trials, desk.option) == (10, 0)
    desk.run.step()
    desk.keep()
    control(desk, "arms").set(FIRST)
    desk.reset()
    desk.watch(4)
    assert "Run 1" not in Painter(desk).paint().lines


def test_the_last_msd_is_the_score_of_the_run():
    desk = opened("tpt-estimation", participants=2)
    while desk.run.running:
        desk.run.step()
    scenario = load_scenario("tpt-estimation")
    scores = score(scenario(participants=2, rng=1).run().rates(), scenario.human)
    assert desk.people[0].deviations(desk.run.trials()) == pytest.approx(scores["msd"].to_dict())
    control(desk, "feedback").set("full")
    assert len(desk.people) == 1
    desk.reset()
    assert desk.people == []  # they did not play this task
    control(desk, "feedback").set("partial")
    assert len(desk.people) == 1


def test_data_are_matched_by_problem_or_refused():
    data = load_scenario("tpt-estimation")(participants=2, trials=5, rng=2).run()
    desk = opened("tpt-estimation", data.where(problem=[3, 17]), trials=5)
    yours = desk.people[1]
    assert yours.name == "Your data (2 of 60 problems)" and yours.curves(4, 5) is None
    assert yours.curves(17, 5)[1]["r_rate"].equals(data.where(problem=17).r_rate("trial"))
    desk.open("habit")
    assert desk.people == []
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
