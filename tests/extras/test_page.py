"""What lies behind the page, with no browser."""

import random
import re
import socket
import subprocess
import sys
from pathlib import Path

import nbformat
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from nbclient import NotebookClient

from ibl_abm import (
    IBL,
    Gambles,
    Gridworld,
    Inertia,
    InputError,
    Policy,
    Problem,
    RiskySafe,
    Simulation,
    Trials,
    load_scenario,
    parameter,
    preset,
    read_trials,
    score,
)
from ibl_abm.app import controls, typed
from ibl_abm.app.catalog import Catalog, Coded
from ibl_abm.app.decision import decision
from ibl_abm.app.layout import Page
from ibl_abm.app.maps import maps_of
from ibl_abm.app.tab import FIRST, Tab
from ibl_abm.app.view import View
from ibl_abm.simulation.loading import scenario_names


def opened(scenario, data=None, policies=None, **values):
    catalog = Catalog.of(scenario, policies or {}, data and Coded(data, "data"))
    tab = Tab(catalog, catalog.first)
    for name, value in values.items():
        control(tab, name).set(value)
    return tab


def problem_controls(tab, in_view=None):
    return [x for own in controls.problem_controls(tab, in_view).values() for x in own]


def control(tab, name):
    found = [*controls.run_controls(tab), *controls.policy_controls(tab), *problem_controls(tab)]
    return next(x for x in found if x.name == name)


def played(tab, trials=10**6):
    while tab.run.running and tab.run.sim.trial < trials:
        tab.run.step()
    return tab.run.sim.history


def assert_repeats(tab, **names):
    exec(tab.run.script(), names)
    pd.testing.assert_frame_equal(names["trials"].to_frame(), tab.run.sim.history.to_frame())


@pytest.mark.parametrize("name", scenario_names())
def test_every_scenario_is_drawn_explained_and_repeated_whatever_was_done(name):
    rng, page = random.Random(name), Page(Catalog.of(name, {}, None))
    tab, whys = page.view.tab, {}

    def show(action, **more):
        html = page.answer({"action": action, **more})[0]["html"]
        assert not re.search(r'class="(failure|fault)|cannot be drawn', html), html[-3000:]

    show("enter", control="run/participants", text="4")
    for x in problem_controls(tab)[:1]:
        x.set(x.value / 2 if isinstance(x.value, float) else x.value)
    for _ in range(6):
        for _ in range(rng.choice([1, 1, 7])):
            tab.run.step()
            if tab.run.sim.engine.history.trials_of(0) == (trial := tab.run.sim.trial):
                whys[trial] = str(tab.run.explain(0, trial))
        tab.pick_policy(rng.choice(["the scenario's own", "ibl", "ibl-surprise", "random"]))
        for x in controls.policy_controls(tab)[:1]:
            x.set(rng.random())
        tab.swap(rng.choice([None, 1, 3]) if isinstance(tab.policy.value, Policy) else None)
    assert_repeats(tab)
    for trial in rng.sample(sorted(whys), min(3, len(whys))):
        assert str(tab.run.explain(0, trial)) == whys[trial]
    show(
        "enter",
        control="view/split by",
        text=str(rng.randrange(len(tab.run.sim.history.columns) - 1)),
    )
    show("keep")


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
    assert controls.policy_controls(tab) == [] and len(tab.policies) == 20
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
    view = View(tab := opened(Arms))
    played(tab, 3)
    view.controls(tab.run.sim.history)[-1].set(4)
    assert view.options == [4] and tab.run.marks == {2: "scenario"}
    assert_repeats(tab, Arms=Arms)
    control(tab, "arms").set(3)
    assert (control(tab, "trials").value, control(tab, "decay").value) == (6, 3)
    assert not tab.can_swap
    control(tab, "trials").set(10)
    tab.reset()
    assert (tab.run.sim.trials, view.options) == (10, [0, 1, 2])
    control(tab, "arms").set(FIRST)
    assert len(tab.run.sim.options) == 5


def test_each_problem_shows_its_own_feedback():
    groups = controls.problem_controls(opened("hot-stove"), None)
    shown = {k: x.value for k, own in groups.items() for x in own if x.name == "feedback"}
    assert shown == {"Problem: own outcome": "partial", "Problem: control": "full"}


@pytest.mark.parametrize(
    ("policy", "name"),
    [("ibl", "blended_values"), ("q-learning", "values"), ("win-stay-lose-shift", "probabilities")],
)
def test_the_values_drawn_are_those_that_the_policy_chose_by(policy, name):
    tab = opened("hot-stove", participants=3, trials=9)
    tab.pick_policy(policy)
    played(tab)
    recorded = load_scenario("hot-stove")(None, preset(policy), 3, 9, record=[name], rng=1).run()
    own = recorded.where(participant=5).to_frame()[[f"{name}_risky", f"{name}_safe"]]
    assert tab.run.values(4, 9)[0] == name and np.array_equal(tab.run.values(4, 9)[1], own.T)


def test_the_instances_that_decided_come_first():
    trials = played(tab := opened("depleting-resource", participants=2))
    rows = re.findall(
        r"<tr>\s*<td>(\w+)</td>.*?</td>\s*<td>(.*?)<", decision(View(tab), trials)["table"], re.S
    )
    chances = [float(chance) for _, chance in rows]
    assert chances == sorted(chances, reverse=True) and chances[1] > 0.2 and len(rows) > 9


def test_a_run_that_does_not_repeat_is_not_explained_from_another():
    class Unseeded(Problem):
        options, highest_outcome = ("a", "b"), 1

        def pay(self, option, participant):
            return random.random()

    tab = opened(type("Loose", (Simulation,), {"problems": [Unseeded()], "policy": IBL()}))
    played(tab, 4)
    with pytest.raises(InputError, match="does not repeat from its seed"):
        tab.run.explain(0, 2)


def test_maps_put_choices_and_paths_in_their_places():
    graph = nx.grid_2d_graph(2, 3)
    given = {"problems": [RiskySafe(4, 0.8, 0, 3)], "network": graph, "participants": 6}
    trials = played(tab := opened(type("Grid", (Simulation,), given | {"policy": IBL()})), 5)
    _, risky, safe = maps_of(View(tab), trials.grid)[0].strokes
    for agent in tab.run.sim.agents:
        path = (risky if agent.last_choice == "risky" else safe)[0]
        assert "M{1:.2f} {0:.2f}h0".format(*agent.node) in path
    maze = Gridworld(["#S", ".a"], {"a": 1})
    given = {"problems": [maze], "policy": IBL(), "episodes": 3}
    trials = played(tab := opened(type("Maze", (Simulation,), given)))
    (walked,) = [x for x in maps_of(View(tab), trials.grid)[0].strokes if "L" in x[0]]
    assert walked[0] == "M1.00 0.00L1.00 1.00"
    assert (1, -0.14, "↓", 0.34) in decision(View(tab), trials)["maze"].words


def test_amounts_are_split_by_quartile():
    task = Gambles({"a": list(range(40)), "b": list(range(40))})
    trials = played(
        tab := opened(type("Wide", (Simulation,), {"problems": [task], "policy": IBL()}))
    )
    (view := View(tab)).controls(trials)[0].set("outcome")
    frame = trials.to_frame()
    shares = (frame.choice == "a").groupby(pd.qcut(frame.outcome, 4)).mean()
    assert [line.means[0] for line in view.lines(trials)[0]] == pytest.approx(shares.tolist())


@pytest.mark.parametrize("name", ["tpt-estimation", "tpt-sampling"])
def test_the_last_msd_is_the_score_of_the_run(name):
    trials, scenario = played(tab := opened(name, participants=2)), load_scenario(name)
    rates = scenario(participants=2, rng=1).run().rates_like(scenario.human)
    found = tab.people[0].deviations(trials, ["risky"])
    assert found == pytest.approx(score(rates, scenario.human)["msd"].to_dict())
    assert View(tab).lines(trials)[0][0].means[0] == trials.where(**rates.where).r_rate()
    control(tab, "feedback").set("full")
    assert not tab.has_other_task
    tab.reset()
    assert tab.has_other_task and tab.people


def test_data_are_scored_on_the_trials_that_people_played():
    data = load_scenario("habit")(participants=10, trials=20, rng=2).run()
    data = Trials(data.to_frame().query("participant < 3 or trial <= 8"))
    tab = opened("habit", data)
    assert tab.run.sim.trials == 20
    model = played(tab).r_rate("trial")
    expected = (10 * model[:8].sum() + 2 * model[8:].sum()) / len(data) - data.r_rate()
    assert tab.people[0].deviations(tab.run.sim.history, ["risky"])["R"] == pytest.approx(
        expected**2
    )


def test_data_of_another_task_are_refused_with_a_remedy():
    data = load_scenario("tpt-estimation")(participants=2, trials=5, rng=2).run()
    with pytest.raises(InputError, match=r"'risky', and IowaGambling has only 'A'.*leave out the"):
        opened("iowa-gambling", data)
    with pytest.raises(InputError, match="the problem 2, and Habit has only 1"):
        opened("habit", data)
    unnamed = read_trials(data.where(problem=7).to_frame().drop(columns="problem"))
    with pytest.raises(InputError, match="do not say which of the 60 problems"):
        opened("tpt-estimation", unnamed)
    with pytest.raises(InputError, match=r'(?s)Nobody saw what.*--problem "risky: 4'):
        opened(None, Trials(data.to_frame().query("trial == 1")))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a: 32 with .1, or 0\nB:3", {"a": {32: 0.1, 0: 0.9}, "b": {3: 1}}),
        ("b: 1 or 1 or 2 or 3; a: -1e3;", {"a": {-1000: 1}, "b": {1: 0.5, 2: 0.25, 3: 0.25}}),
        ("a: 1 with 0.7 or 2 with 0.7; b: 1", "sum to 1.4"),
        ("a: 1 with 0.7; b: 1", "sum to 0.7"),
        ("a: 0,9; b: 1", "is '0,9'"),
        ("a: 1", "lack 'b'"),
        ("a: 1; c: 1", "unknown option 'c'"),
        ("a: 1; a: 2", "twice"),
        ("4 or 0", "names no option"),
    ],
)
def test_typed_payoffs(text, expected):
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            typed.gambles(text, "ab")
    else:
        assert typed.gambles(text, "ab") == expected == typed.gambles(typed.text_of(expected), "ab")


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
    assert [x for x in outputs if x.get("name") == "stderr"] == []


def test_a_column_of_the_data_alone_splits_the_people():
    data = load_scenario("habit")(participants=6, trials=4, rng=2).run()
    data = data.assign(room=lambda x: x.participant % 2)
    trials = played(tab := opened("habit", data))
    (view := View(tab)).controls(trials)[0].set("room")
    means = {line.label: line.means[0] for line in view.lines(trials)[0]}
    rates = {f"Your data, room {k}": x for k, x in data.r_rate("room").items()}
    assert means == {"This run": trials.r_rate(), **rates}


def test_forced_choices_carry_no_weight_and_closed_options_no_value():
    rows = [
        (
            person,
            1,
            trial,
            "ab"[trial == 1 and person > 1],
            1.0,
            trial == 1 and person > 1,
            trial < 3,
        )
        for person in (1, 2, 3)
        for trial in (1, 2, 3)
    ]
    names = ["participant", "problem", "trial", "choice", "outcome", "forced", "open_b"]
    trials = played(tab := opened(None, Trials(pd.DataFrame(rows, columns=names))))
    model = np.average(trials.rate("a", "trial"), weights=[1, 3, 3])
    assert tab.people[0].deviations(trials, ["a"])["R"] == pytest.approx((1 - model) ** 2)
    assert np.isnan(tab.run.values(0, 3)[1]).tolist() == [[False] * 3, [False, False, True]]


def test_a_runs_label_leaves_out_a_policy_that_was_replaced_before_it_chose():
    played(tab := opened("hot-stove", participants=2), 2)
    for name in ("ibl", "random"):
        tab.pick_policy(name)
        tab.swap(None)
    played(tab, 3)
    assert tab.run_label == "the scenario's own, then random, seed 1, participants 2"


def test_a_maze_shows_the_latest_episode():
    class Turning(Policy):
        def choose(self, participant):
            return "left" if participant.trial == 1 else "right"

    given = {"problems": [Gridworld(["aSa"], {"a": 1})], "policy": Turning(), "episodes": 2}
    trials = played(tab := opened(type("Maze", (Simulation,), given)))
    strokes = maps_of(View(tab), trials.grid)[0].strokes
    assert [x[0] for x in strokes if "L" in x[0]] == ["M1.00 0.00L2.00 0.00"]
