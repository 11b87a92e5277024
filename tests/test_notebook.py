"""Forks, and what a notebook shows."""

import matplotlib.pyplot as plt
import pandas as pd
import pytest

from ibl_abm import IBL, Gambles, Inertia, Simulation, fit, load_scenario
from ibl_abm.simulation.loading import scenario_names


def stepped(sim, trials):
    for _ in range(trials):
        sim.step()
    return sim


@pytest.mark.parametrize("name", scenario_names())
def test_a_fork_goes_on_as_the_run_would_have(name):
    def new():
        return load_scenario(name)(participants=4, trials=14, rng=1)

    sim = stepped(new(), 5)
    whole, fork = new().run().to_frame(), sim.fork()
    pd.testing.assert_frame_equal(fork.run().to_frame(), whole)
    assert sim.trial == 5
    pd.testing.assert_frame_equal(sim.run().to_frame(), whole)


def test_a_fork_shares_the_past_and_nothing_after():
    sim = stepped(load_scenario("habit")(trials=30, rng=1), 10)
    sim.agents[0].name = "first"
    fork = sim.fork()
    fork.policy = Inertia(fork.policy, p=1)
    fork.agents[0].memory.add("risky", -99)
    stuck, free = fork.run(), sim.run()
    assert stuck.where(trial=range(11, 31)).a_rate() == 0 < free.where(trial=range(11, 31)).a_rate()
    assert stuck.where(trial=range(11)).to_frame().equals(free.where(trial=range(11)).to_frame())
    assert fork.agents[0].name == "first" and fork.agents[0].model is fork
    assert -99 not in sim.agents[0].memory.to_frame()["outcome"].tolist()
    assert fork.datacollector.get_model_vars_dataframe()["a_rate"].iloc[-1] == 0


def test_displays_hold_the_numbers_and_keep_text_as_text():
    problem = Gambles({"<b>x</b>": [0, 4], "=1+1": [3]})
    sim = Simulation({"<i>p</i>": problem}, IBL(), 3, 8, rng=1)
    assert "trial 0 of 8" in sim._repr_html_() and "<td>10<" in sim.agents[0]._repr_html_()
    assert "No trials" in sim.history._repr_html_()
    trials, first = sim.run(), sim.agents[0]
    fitted = fit(IBL(), trials, free=["noise"], intervals=False, draws=8, rng=1, progress=False)
    pages = [x._repr_html_() for x in (sim, trials, first, first.memory, first.explain(), fitted)]
    for page in pages:
        assert "<table" in page and "<b>" not in page and "<i>" not in page
    assert all("&lt;b&gt;x&lt;/b&gt;" in page for page in pages[:-1])
    assert all(f"{trials.a_rate():.4g}" in page and "<img" in page for page in pages[:2])
    assert plt.get_fignums() == []


def test_the_head_of_filtered_trials_is_that_of_their_table():
    trials = (
        load_scenario("habit")(trials=3, rng=1).run().where(participant=[7, 9, 30], trial=[2, 3])
    )
    assert trials.grid.head(5).equals(trials.to_frame().head(5))
