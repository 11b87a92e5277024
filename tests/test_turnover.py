"""People who come and go."""

import random
import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import reference
from mesa.discrete_space import OrthogonalMooreGrid

from ibl_abm import (
    IBL,
    ISAW,
    Blocks,
    Delayed,
    Gambles,
    Game,
    Inertia,
    InputError,
    Markov,
    NormalizedRL,
    Participant,
    Policy,
    PrisonersDilemma,
    Problem,
    RandomChoice,
    RiskySafe,
    Sampling,
    Schedule,
    Simulation,
    Trials,
    Uniform,
    WinStayLoseShift,
    preset,
    read_trials,
    replay,
)
from ibl_abm.policies.presets import PRESETS

GAMBLE = RiskySafe(4, 0.8, 0, 3)
QUIET = IBL(2, 0, temperature=0.7)


class Churn(Simulation):
    """After each trial some are replaced, some leave and some join."""

    problems, participants, trials = [GAMBLE, RiskySafe(20, 0.1, 0, 2)], 8, 40

    def after_trial(self, trial):
        for agent in self.agents.shuffle():
            if (draw := self.random.random()) < 0.08:
                agent.renew(self.heir(agent))
            elif draw < 0.1:
                agent.remove()
        self.add_participants(self.random.choice([0, 0, 1]))

    def heir(self, agent):
        return None


class Replacing(Simulation):
    share = 0.05

    def after_trial(self, trial):
        for agent in self.random.sample(
            self.all_participants(), round(self.share * self.participants)
        ):
            agent.renew()


def of_choice(frame):
    return frame["probabilities_risky"].where(frame.choice == "risky", frame.probabilities_safe)


def test_turnover_gives_the_rates_of_a_naive_loop():
    rng = random.Random(1)
    record = reference.play_population(
        lambda: reference.Learner(("risky", "safe"), rng, 0.5, 0.25, 0.3, 30),
        1500,
        30,
        rng,
        lambda choice, _: 3 if choice == "safe" else 4 * (rng.random() < 0.8),
        turnover=0.05,
    )
    ours, without = (
        cls(GAMBLE, Inertia(IBL(), 0.3), 5000, 30, prior=30, rng=1).run().where(trial=range(16, 31))
        for cls in (Replacing, Simulation)
    )
    assert ours.r_rate() == pytest.approx((np.array(record)[15:] == "risky").mean(), abs=0.02)
    assert ours.r_rate() < without.r_rate() - 0.04


class ByTrial(Policy):
    def probabilities(self, batch):
        if batch.trial == 1:
            return [0.9, 0.1]
        p = ((batch.choices == 0).sum(axis=0) + (batch.outcomes[0] > 0)) / (batch.trial + 1)
        return [p, 1 - p]


class OneByOne(Policy):
    def choose(self, participant):
        past = participant.history
        assert (participant.last_choice is None) == (participant.last_outcome is None) == (not past)
        p = participant.trial / (50 + sum(participant.outcomes) + sum(x.trial for x in past))
        return {"risky": p, "safe": 1 - p}


class Counting(Policy):
    """Only its state reads the trial."""

    def initial_state(self, batch):
        return {"total": 2}

    def next_state(self, state, batch):
        return {"total": state["total"] + batch.trial}

    def probabilities(self, batch):
        return [1 / batch.state(self)["total"], 1 - 1 / batch.state(self)["total"]]


@pytest.mark.parametrize(
    "policy",
    [
        QUIET,
        Inertia(QUIET, 0.4),
        preset("ibl-surprise").replace(base=QUIET),
        preset("ibl-expectation").replace(base=QUIET),
        preset("ibl-adaptive"),
        NormalizedRL(start=1),
        WinStayLoseShift(0.9, 0.7, 2),
        ISAW(0.1, 1, 0, 0.5, 1),
        ByTrial(),
        OneByOne(),
        Counting(),
    ],
    ids=lambda policy: type(policy).__name__,
)
def test_a_newcomer_chooses_exactly_as_a_founder_with_its_history_would(policy):
    trials = Churn(policy=policy, record=["probabilities"], rng=1).run()
    frame = trials.to_frame()
    assert frame.participant.nunique() > 50
    as_founders = frame.drop(columns="own_trial").assign(trial=frame["own_trial"])
    prior = frame.problem.map(Churn(policy=policy).prior)
    founders = Trials(as_founders.assign(ibl_prior=prior, ibl_planned=40), trials.options)
    assert np.allclose(replay(policy, founders, rng=1)["p_choice"], of_choice(frame))
    assert np.allclose(replay(policy, trials, rng=1)["p_choice"], of_choice(frame))


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_runs_the_same_stepped_looked_at_or_forked(name):
    problems = [PrisonersDilemma()] if name == "tit-for-tat" else Churn.problems

    def new():
        scenario = Replacing if name == "tit-for-tat" else Churn
        return scenario(problems, preset(name), 20, 16, rng=2)

    sim = new()
    for _ in range(8):
        sim.step()
        sim.engine.population.policies.cohorts(), sim.history, sim.agents[-1].parameters
    whole = new().run().to_frame()
    for other in (sim.fork(), sim):
        pd.testing.assert_frame_equal(other.run().to_frame(), whole)


def test_newcomers_with_policies_of_their_own_and_swaps_keep_every_state_right():
    class Evolving(Churn):
        def heir(self, agent):
            rate = self.random.random()
            return self.random.choice([NormalizedRL(rate, start=1), Inertia(QUIET, rate)])

        def after_trial(self, trial):
            super().after_trial(trial)
            self.random.choice(self.all_participants()).policy = NormalizedRL(
                self.random.random(), start=1
            )

    sim = Evolving(policy=NormalizedRL(start=1), record=["probabilities"], trials=25, rng=3)
    for _ in range(24):
        sim.step()
    policies = {agent.unique_id: agent.policy for agent in sim.agents}
    trials = sim.run()
    for number, policy in policies.items():
        last = replay(policy, trials.where(participant=number)).tail(1)
        assert np.allclose(last["p_choice"], of_choice(last))


def test_memory_goes_by_age_with_observation_and_a_prior_that_follows_the_outcomes():
    class Unknown(Problem):
        options = ("risky", "safe")

        def pay(self, option, participant):
            return participant.agent.unique_id % 3 + (option == "risky") * participant.trial % 4

    settings = {"network": nx.cycle_graph(20), "observe": "neighbours", "rng": 1}
    sim = Replacing(Unknown(), IBL(1, 0.3), 20, 61, **settings)
    for _ in range(60):
        sim.step()
    frame, nodes = sim.history.to_frame(), {agent: agent.node for agent in sim.agents}
    choices, outcomes = (frame[x].to_numpy().reshape(20, 60) for x in ("choice", "outcome"))
    sim.share = 0
    sim.step()
    for agent, node in nodes.items():
        born, near = 61 - len(agent.choices), [node - 1, node, (node + 1) % 20]
        seen = [
            (t + 1 - born, choices[x, t], outcomes[x, t]) for x in near for t in range(born, 60)
        ]
        if (own := agent.outcomes[:-1]) and max(own) > min(own):
            prior = max(own) + 4 * (max(own) - np.mean(own))
            expected = reference.blended_value(seen, "risky", 61 - born, 1, 0.3 * 2**0.5, prior)
            assert agent.explain(noise=False).blended_values["risky"] == pytest.approx(expected)
        assert max(map(max, agent.memory.to_frame()["times"])) == 61 - born


def test_other_weight_starts_afresh_for_a_newcomer():
    policy, game = QUIET.replace(other_weight=1, prior=9), PrisonersDilemma()
    sim = Simulation(game, policy, 2, 9, rng=1)
    for _ in range(5):
        sim.step()
    newcomer, other = sim.agents[0].renew(), sim.agents[1]
    sim.run()
    joint = np.add(newcomer.outcomes, other.outcomes[5:])
    seen = list(zip(range(1, 4), newcomer.choices, joint, strict=False))
    expected = {x: reference.blended_value(seen, x, 4, 2, 0.7, 18) for x in sim.options}
    assert newcomer.explain().blended_values == pytest.approx(expected)


def test_leaving_joining_and_renewing():
    class Person(Participant):
        def __init__(self, model):
            super().__init__(model)
            self.wealth = 0

    problem = Schedule(Gambles({"a": 1, "b": 1}), {"gambles": {3: {"a": 2, "b": 2}}})
    policy, reporters = Inertia(IBL(), Uniform(0, 1)), {"wealth": "wealth"}
    sim = Simulation(problem, policy, 3, 4, participant_class=Person, agent_reporters=reporters)
    first, second, third = sim.agents.set("wealth", 5)
    sim.step()
    trait = second.parameters["p"]
    first.remove(), first.remove()
    newcomer = second.renew()
    assert (newcomer.choices, newcomer.last_choice, newcomer.wealth) == ([], None, 0)
    assert newcomer.parameters["p"] != trait and len(newcomer.memory) == 2
    sim.step()
    newcomer.memory.add("a", -7, time=0)
    assert newcomer.memory.to_frame().set_index("outcome")["times"][-7] == (0,)
    joined = sim.add_participants(2, RandomChoice())
    trials = sim.run()
    assert list(sim.agents) == [newcomer, third, *joined]
    assert trials.to_frame().groupby("participant").trial.agg(list).to_dict() == {
        **{1: [1], 2: [1], 3: [1, 2, 3, 4]},
        **{4: [2, 3, 4], 5: [3, 4], 6: [3, 4]},
    }
    assert (first.outcomes, newcomer.outcomes, joined[0].outcomes) == ([1], [1, 2, 2], [2, 2])
    wealth = sim.datacollector.get_agent_vars_dataframe()["wealth"]
    assert wealth[3].to_dict() == {3: 5, 4: 0, 5: 0, 6: 0} and len(wealth) == len(trials)
    for call in (first.renew, first.explain, lambda: first.memory):
        with pytest.raises(InputError, match="left after trial 1"):
            call()


def test_the_run_ends_when_nobody_is_left():
    sim = Simulation(GAMBLE, IBL(), 3, 9)
    sim.step()
    sim.remove_all_agents()
    assert len(sim.run()) == 3
    sim.add_participants()
    assert len(sim.run()) == 11


@pytest.mark.parametrize("ending", [".csv", ".parquet"])
def test_the_trials_keep_people_apart_however_they_are_stored(tmp_path, ending):
    trials = Churn(policy=IBL(), feedback={20: "full"}, rng=1).run()
    frame = trials.to_frame()
    last = frame.groupby("participant").choice.shift()
    trials.save(tmp_path / f"trials{ending}")
    for found in (trials, read_trials(tmp_path / f"trials{ending}"), Trials(frame)):
        assert found.a_rate() == pytest.approx((frame.choice != last)[last.notna()].mean())
        assert found.grid.choices.shape[1] < frame.participant.nunique() / 2
        assert " 0 missed" in found.describe()
        assert np.allclose(found.r_rate(interval=0.95), trials.r_rate(interval=0.95))
    opened = read_trials(tmp_path / f"trials{ending}")
    assert np.allclose(*(replay(IBL(), x, rng=1)["p_choice"] for x in (opened, trials)))
    assert trials.r_rate(interval=0.95)["participants"] == frame.participant.nunique()
    both = Trials.concat([trials, Simulation(GAMBLE, IBL(), 3, 9).run()])
    assert replay(IBL(), both)["p_choice"].notna().sum() == len(frame) + 27


def test_people_who_inherit_policies_are_not_independent():
    sim = Simulation(GAMBLE, IBL(), 9, 4)
    sim.step()
    sim.agents[0].renew(policy=IBL(3))
    with pytest.warns(UserWarning, match="at least 3 populations"):
        sim.run().r_rate(interval=0.95)


def test_memory_follows_the_living_and_the_record():
    class Fast(Replacing):
        share = 0.5

    def peak(trials):
        tracemalloc.start()
        assert Fast(GAMBLE, IBL(), 20, trials, rng=1).run().a_rate() > 0
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(5)
    assert peak(800) < 5 * peak(200)


def test_a_personal_state_restarts_and_a_games_goes_on():
    class Tiring(Problem):
        options = ("a",)

        def initial_state(self, batch):
            return {"done": 0}

        def next_state(self, state, batch):
            return {"done": state["done"] + 1}

        def payoffs(self, batch):
            return [batch.state(self)["done"]]

    frame = Churn([Tiring()], RandomChoice(), rng=1).run().to_frame()
    assert (frame.outcome == frame.own_trial - 1).all()
    game = Markov(PrisonersDilemma(), {"reward": (1, 2)})
    frame = Replacing(game, IBL(), 20, 30, record="reward", rng=1).run().to_frame()
    assert (frame.groupby(["trial", "group"]).reward.nunique() == 1).all()


def test_a_delayed_outcome_does_not_reach_a_newcomer():
    sim = Simulation(Delayed(Gambles({"a": 7}), 2), IBL(prior=9), 1, 3)
    sim.step()
    newcomer = sim.agents[0].renew()
    sim.run()
    assert newcomer.memory.to_frame()["outcome"].tolist() == [9]


@pytest.mark.parametrize(
    ("matching", "message"),
    [("fixed", "group 2 of problem 1 has 1 of its 2"), ("random", "3 participants, who do not")],
)
def test_a_group_that_cannot_be_filled_leaves_the_run_at_its_last_whole_trial(matching, message):
    sim = Simulation(PrisonersDilemma(), IBL(), 4, 4, matching=matching, observe="group")
    sim.step()
    sim.agents[2].remove()
    with pytest.raises(InputError, match=message):
        sim.step()
    assert (sim.trial, len(sim.history)) == (1, 4)
    sim.add_participants(3)
    sim.step()
    for agent in [sim.agents[0], *sim.agents[0].others]:
        agent.remove()
    sizes = sim.run().to_frame().groupby(["trial", "group"]).size()
    assert set(sizes) == {2} and sizes.groupby("trial").size().tolist() == [2, 3, 2, 2]


def test_people_keep_their_nodes_while_others_come_and_go():
    sim = Simulation(GAMBLE, IBL(), 4, 9, network=nx.path_graph("abcd"), observe="neighbours")

    def near():
        sim.step()
        return {x.node: "".join(other.node for other in x.neighbours) for x in sim.agents}

    a, b, c, d = sim.agents
    b.remove()
    assert near() == {"a": "", "c": "d", "d": "c"}
    assert a.renew().node == "a" and sim.add_participants()[0].node == "b"
    sim.network.remove_node("c")
    c.remove()
    sim.network.add_edge("e", "d")
    (e,) = sim.add_participants()
    assert near() == {"a": "b", "b": "a", "d": "e", "e": "d"} and (d.node, e.node) == ("d", "e")
    sim.add_participants()
    with pytest.raises(InputError, match="4 nodes, and problem 1 has 5"):
        sim.step()
    sim.network = nx.star_graph("vwxyz")
    assert near()["v"] == "wxyz"


def test_a_newcomer_takes_over_a_cell():
    grid = OrthogonalMooreGrid((2, 2), capacity=1, random=random.Random(1))
    sim = Simulation(GAMBLE, IBL(), 4, 3, network=grid, observe="neighbours")
    sim.step()
    old = sim.agents[1]
    cell = old.cell
    assert cell.agents == [old]
    new = old.renew()
    assert cell.agents == [new]
    new.remove()
    assert cell.is_empty and len(sim.run()) == 10


def test_turnover_is_refused_where_it_has_no_meaning():
    class Fatal(Problem):
        options = ("a",)

        def pay(self, option, participant):
            participant.agent.remove()

    with pytest.raises(InputError, match="during a trial"):
        Simulation(Fatal(), IBL(prior=1)).step()
    sim = Simulation(Sampling(GAMBLE), IBL())
    with pytest.raises(InputError, match="cannot come and go"):
        sim.agents[0].remove()
    assert len(sim.agents) == 20
    with pytest.raises(InputError, match="lets people come and go"):
        replay(IBL(), Churn(policy=IBL(), rng=1).run(), scenario=Churn)


class Late(Problem):
    """Its state is first read on trial 6."""

    options = ("a",)

    def initial_state(self, batch):
        return {"done": 0}

    def next_state(self, state, batch):
        return {"done": state["done"] + 1}

    def payoffs(self, batch):
        return [batch.state(self)["done"] if batch.trial > 5 else 0]


@pytest.mark.parametrize(
    "problem",
    [Late(), Blocks([Markov(GAMBLE, {"p_high": (0.9, p)}, switch=0.1) for p in (0.1, 0.2)], 3)],
)
def test_a_departure_changes_nothing_for_the_others(problem):
    sim = Simulation(problem, ISAW(), 30, 8, rng=1)
    for _ in range(4):
        sim.step()
    fork = sim.fork()
    fork.agents[29].remove()
    one, other = (x.run().where(participant=range(30)).to_frame() for x in (sim, fork))
    pd.testing.assert_frame_equal(one, other.drop(columns="own_trial"))


def test_a_games_state_stays_with_its_group_in_a_fork_too():
    class Dwindling(Late, Game):
        costs: list

        def payoffs(self, batch):
            return [batch.state(self)["done"]]

    sim = Simulation(Dwindling([1]), RandomChoice(), 4, 7, rng=1)
    sim.step(), sim.step(), sim.add_participants(2), sim.step(), sim.step()
    for own in (sim.fork(), sim):
        own.participant_in(4).remove()
        (newcomer,) = own.add_participants(1)
        own.run()
        assert newcomer.outcomes == [2, 3, 4]


def test_turnover_before_the_first_trial():
    sim = Simulation(GAMBLE, ISAW(), 4, 5, rng=1)
    sim.add_participants(1), sim.agents[0].renew()
    assert sorted(sim.run().to_frame().participant.unique()) == [2, 3, 4, 5, 6]


def test_looking_at_a_node_changes_nothing():
    found = []
    for look in (False, True):
        sim = Simulation(GAMBLE, IBL(), 6, 9, network=nx.path_graph(6), observe="neighbours", rng=1)
        sim.step()
        sim.agents[2].remove()
        (first,) = sim.add_participants()
        assert not look or first.node == 2
        sim.network.add_edge(5, 6)
        sim.add_participants()
        found.append(sim.run().to_frame())
    pd.testing.assert_frame_equal(*found)


def test_agent_reporters_cover_those_who_played_and_nobody_else():
    sim = Churn(policy=IBL(), agent_reporters={"played": lambda x: len(x.choices)}, rng=1)
    trials = sim.run()
    table = sim.datacollector.get_agent_vars_dataframe()
    assert len(table) == len(trials) and (table["played"] == table["own_trial"]).all()


def test_those_who_left_leave_no_trace_in_the_prior_and_keep_their_facts():
    sim = Simulation(RiskySafe(-100, 0.5, -102, -101), IBL(), 4, 6, rng=1)
    sim.agents[0].memory.add("risky", -200)
    sim.step()
    sim.agents[0].renew(), sim.agents[1].remove()
    assert sim.run().info["prior"] == -96
    with pytest.raises(InputError, match="put into memory"):
        replay(IBL(), sim.history)


def test_each_problem_can_have_its_own_policy_which_newcomers_get_too():
    policy = {"b": RandomChoice(), "a": IBL()}
    sim = Simulation({"a": GAMBLE, "b": GAMBLE}, policy, 3, 2)
    sim.add_participants(2)
    assert len(sim.run()) == 20 and all(x.policy == policy[x.problem] for x in sim.agents)
