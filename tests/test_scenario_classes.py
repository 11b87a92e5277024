"""Scenarios as users write them: parameters, hooks, reporters, and Mesa's own tools."""

import inspect

import mesa
import pandas as pd
import pytest
from helpers import GAMBLE, PAPER, small

from ibl_abm import IBL, InputError, Participant, Simulation, load_scenario, parameter
from ibl_abm.simulation.loading import scenario_names


class Cut(Simulation):
    at: int = parameter(5, low=1, high=20)
    safe = parameter(3)
    how = parameter("sudden", choices=("sudden", "never"))
    policy = PAPER
    participants, trials = 6, 8

    def problems(self):
        return [GAMBLE.replace(safe=self.safe)]

    def before_trial(self, trial):
        if trial == self.at and self.how == "sudden":
            self.problems = [GAMBLE.replace(safe=-1)]


def test_declared_parameters_are_arguments():
    frame = Cut(at=3, safe=2.5, participants=50, rng=1).run().to_frame()
    paid = frame[frame["choice"] == "safe"].groupby("trial")["outcome"].mean()
    assert paid.tolist() == [2.5] * 2 + [-1] * 6
    assert inspect.signature(Cut).parameters["at"].default == Cut.at == 5


def test_a_subclass_changes_defaults_and_keeps_its_own_init():
    class Later(Cut):
        at = 7
        rng = 3

        def __init__(self, people=2, rng=None):
            super().__init__(participants=people, rng=rng)

    assert (Later().at, Later(at=2).at, Later(4).participants, Later().seed) == (7, 2, 4, 3)


def test_memory_stays_when_the_problems_change():
    sim = Cut(policy=IBL(5, 1.5), trials=40, rng=1)
    sim.run()
    memory = sim.agents[0].memory.to_frame()
    assert set(memory["outcome"][memory["option"] == "safe"]) == {7.6, 3, -1}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Cut(at=0), "Cut: at is 0. Give a whole number from 1 to 20"),
        (lambda: Cut(how="slow"), "Give one of 'sudden', 'never'"),
        (lambda: Cut(save=1), "Did you mean 'safe'"),
        (lambda: type("S", (Cut,), {"participant": 5}), "Did you mean participants"),
        (lambda: type("S", (Cut,), {"before_trail": print}), "Did you mean before_trial"),
        (lambda: type("S", (Cut,), {"seed": 5}), "Did you mean rng"),
        (lambda: type("S", (Cut,), {"policy": property(print)}), "Drop @property"),
        (lambda: type("P", (Participant,), {"step": print}), "would never be called"),
        (lambda: setattr(Cut(), "problem", GAMBLE), "Assign problems"),
        (lambda: GAMBLE.replace(safe=parameter(3)), "Read it from self"),
    ],
)
def test_what_would_be_ignored_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_a_hook_reads_the_run_so_far_and_can_stop_it():
    class Settle(Simulation):
        def after_trial(self, trial):
            if trial == 3:
                self.rate = self.history.r_rate()
                self.running = False

    sim = small(scenario=Settle)
    assert sim.run().r_rate() == sim.rate
    assert sim.trial == 3


def test_participant_class_and_reporters():
    class Saver(Participant):
        def __init__(self, model):
            super().__init__(model)
            self.start = self.random.randint(1, 9)

        @property
        def wealth(self):
            return self.start + sum(self.outcomes)

    sim = small(
        participant_class=Saver,
        model_reporters={"richest": lambda model: max(model.agents.get("wealth"))},
        agent_reporters={"wealth": "wealth"},
    )
    sim.run()
    agents = sim.datacollector.get_agent_vars_dataframe()
    start = agents["wealth"] - agents.groupby("AgentID")["outcome"].cumsum()
    assert start.tolist() == sim.agents.get("start") * 20
    richest = sim.datacollector.get_model_vars_dataframe()["richest"]
    assert richest.tolist() == agents.groupby("Step")["wealth"].max().tolist()


def test_a_misspelt_quantity_is_named():
    with pytest.raises(InputError, match="Did you mean 'blended_values'"):
        small(record="blended_value").run()


def test_batch_run_gives_the_rows_of_a_plain_run():
    seeds = {"rng": [4]} if "rng" in inspect.signature(mesa.batch_run).parameters else {}
    grid = {"at": [2, 6], "rng": 4}
    rows = mesa.batch_run(Cut, grid, data_collection_period=1, display_progress=False, **seeds)
    table = pd.DataFrame(rows).query("at == 2 and 1 <= Step <= 7")
    expected = Cut(at=2, rng=4).run().where(trial=range(8))
    by_trial = expected.to_frame().sort_values(["trial", "participant"])
    assert table["outcome"].tolist() == by_trial["outcome"].tolist()
    assert table.groupby("Step")["r_rate"].first().tolist() == expected.r_rate("trial").tolist()


@pytest.mark.parametrize("name", scenario_names())
def test_batch_run_works_on_every_shipped_scenario(name):
    rows = mesa.batch_run(
        load_scenario(name), {"participants": 4, "trials": 3}, display_progress=False
    )
    assert all(row["choice"] is not None and row["Step"] >= 2 for row in rows)
    assert len(rows) == 4 * len(load_scenario(name)().problems)


def test_a_hook_that_failed_is_called_again_and_only_then():
    calls = []

    class Flaky(Simulation):
        def after_trial(self, trial):
            calls.append(trial)
            assert calls != [1, 2]

    sim = small(scenario=Flaky, trials=3)
    with pytest.raises(AssertionError, match=r"In Flaky.after_trial, trial 2"):
        sim.run()
    sim.run()
    assert calls == [1, 2, 2, 3]


@pytest.mark.parametrize(("name", "value"), [("trials", 4), ("running", False)])
def test_before_trial_can_end_the_run(name, value):
    class Short(Simulation):
        def before_trial(self, trial):
            if trial == 5:
                setattr(self, name, value)

    assert len(small(scenario=Short).run()) == 4 * 12


def test_a_reporter_keeps_a_list_as_it_was():
    log = []
    sim = small(participants=1, trials=2, agent_reporters={"log": lambda _: log.append(1) or log})
    sim.run()
    assert sim.datacollector.get_agent_vars_dataframe()["log"].tolist() == [[1], [1, 1]]
