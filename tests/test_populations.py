"""Networks, observation, matching and roles."""

import pickle
import random

import mesa
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import reference
from mesa.discrete_space import Network, OrthogonalVonNeumannGrid

from ibl_abm import (
    IBL,
    DataCollector,
    DecisionMaker,
    Delayed,
    Gambles,
    Game,
    Inertia,
    InputError,
    MarketEntry,
    Markov,
    Participant,
    Policy,
    PrisonersDilemma,
    Problem,
    RandomChoice,
    Schedule,
    Simulation,
    TitForTat,
    Trials,
    check_problem,
    fit,
    parameter,
    read_trials,
    replay,
    sweep,
)

EVEN = Gambles({"risky": [0, 20], "safe": 10})
DILEMMA = PrisonersDilemma(reward=3, temptation=4, sucker=0, punishment=1)
PAID = {"cooperate": {"cooperate": 3, "defect": 0}, "defect": {"cooperate": 4, "defect": 1}}
QUIET = {"rng": 1, "progress": False}


def wide(trials, column):
    return trials.to_frame().pivot(index="trial", columns="participant", values=column)


def partners(frame):
    """The trials, each with the id, choice and outcome of the other player of its pair."""
    both = frame.merge(frame, on=["trial", "group"], suffixes=("", "_other"))
    return both[both.participant != both.participant_other]


def naive_rates(record, option):
    choices = np.array(record)[len(record) // 2 :]
    return (choices == option).mean(), (choices[1:] != choices[:-1]).mean()


def our_rates(trials, option):
    late = trials.where(trial=range(16, 31))
    return late.rate(option), trials.where(trial=range(17, 31)).a_rate()


@pytest.mark.slow
def test_observing_on_a_network_gives_the_rates_of_a_naive_loop():
    rng, found = random.Random(1), {}
    record = reference.play_population(
        lambda: reference.Learner(("risky", "safe"), rng, 5, 1.5, 0.3, 30),
        1000,
        30,
        rng,
        lambda choice, _: 10 if choice == "safe" else rng.choice([0, 20]),
        sees=nx.cycle_graph(1000),
    )
    for observe in (None, "neighbours"):
        settings = {"network": nx.cycle_graph(10_000), "observe": observe, "prior": 30, "rng": 1}
        trials = Simulation(EVEN, Inertia(IBL(5, 1.5), 0.3), 10_000, 30, **settings).run()
        found[observe] = our_rates(trials, "risky")
    assert found["neighbours"] == pytest.approx(naive_rates(record, "risky"), abs=0.02)
    assert found["neighbours"] != pytest.approx(found[None], abs=0.04)


@pytest.mark.parametrize("matching", ["fixed", "random", "neighbours"])
def test_each_matching_gives_the_rates_of_a_naive_loop(matching):
    rng, size = random.Random(2), 1200

    def meets():
        if matching == "neighbours":
            return [[i - 1, (i + 1) % size] for i in range(size)]
        order = rng.sample(range(size), size) if matching == "random" else range(size)
        other = {order[i]: [order[i ^ 1]] for i in range(size)}
        return [other[i] for i in range(size)]

    record = reference.play_population(
        lambda: reference.Learner(("cooperate", "defect"), rng, 5, 1.5, 0, 8),
        size,
        30,
        rng,
        lambda own, other: PAID[own][other],
        meets,
    )
    settings = {"network": nx.cycle_graph(10_000), "matching": matching, "prior": 8, "rng": 1}
    trials = Simulation(DILEMMA, IBL(5, 1.5), 10_000, 30, **settings).run()
    expected = naive_rates(record, "cooperate")
    assert our_rates(trials, "cooperate") == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("observe", ["neighbours", "group"])
@pytest.mark.parametrize("feedback", ["partial", "full"])
def test_what_is_observed_is_blended_exactly(observe, feedback):
    graph = nx.gnp_random_graph(12, 0.4, seed=1, directed=True)
    settings = {"network": graph, "observe": observe, "feedback": feedback, "matching": "random"}
    sim = Simulation(MarketEntry(), IBL(2, 0.5, prior=40), 12, 41, rng=3, **settings)
    frame = sim.run().to_frame().query("trial < 41")
    for agent in sim.agents:
        own = frame[frame.participant == agent.unique_id]
        if observe == "group":
            rows = frame.merge(own[["trial", "group"]])
        else:
            rows = frame[(frame.participant - 1).isin([agent.node, *graph[agent.node]])]
        seen = list(rows[["trial", "choice", "outcome"]].itertuples(index=False))
        for option in sim.options if feedback == "full" else ():
            forgone = own.set_index("trial")[f"forgone_{option}"].dropna()
            seen += [(trial, option, outcome) for trial, outcome in forgone.items()]
        expected = {
            x: reference.blended_value(seen, x, 41, 2, 0.5 * 2**0.5, 40) for x in sim.options
        }
        assert agent.explain(noise=False).blended_values == pytest.approx(expected)


def test_two_people_seen_with_one_outcome_count_twice_beside_an_instance_put_in():
    class Safe(IBL):
        def choose(self, participant):
            return "safe"

    sim = Simulation(EVEN, Safe(prior=30), 3, 3, network=nx.path_graph(3), observe="neighbours")
    sim.step()
    sim.remember("safe", 10, time=0)
    sim.step()
    assert sim.agents[1].memory.to_frame()["times"].tolist()[-1] == (0, 1, 1, 1, 2, 2, 2)


class Crowd(Problem):
    """Pays what the neighbours do, by counts or by a loop over them."""

    how: str = "count"
    options = ("a", "b")

    def pay(self, option, participant):
        near = participant.neighbours
        if self.how == "count":
            return near.count(option) + (near.mean_outcome("a") or 0) / 2 + len(near) / 8
        paid = [x.last_outcome for x in near if x.last_choice == "a"]
        return sum(x.choice == option for x in near) + np.mean(paid or 0) / 2 + len(list(near)) / 8


class Crowds(Crowd):
    def payoffs(self, batch):
        near = batch.neighbours
        rest = np.nan_to_num(near.mean_outcome("a")) / 2 + near.size / 8
        if self.how == "count":
            return [near.count(option) + rest for option in self.options]
        return [sum(x.choice == index for x in near) + rest for index in range(2)]


def test_neighbours_read_the_same_in_every_form():
    graph = nx.gnp_random_graph(15, 0.2, seed=2)
    graph.add_node("alone")
    first, *rest = (
        wide(Simulation(cls(how), RandomChoice(), 16, 6, network=graph, rng=1).run(), "outcome")
        for cls in (Crowd, Crowds)
        for how in ("loop", "count")
    )
    assert first[16].eq(0).all() and first.to_numpy().std() > 0.5
    assert all(np.allclose(first, other) for other in rest)


def test_a_policy_counts_only_the_last_trial_and_only_what_was_shown():
    class Watch(Policy):
        def choose(self, participant):
            participant.publish("risky_near", participant.neighbours.count("risky"))
            participant.publish("blind", participant.neighbours.mean_outcome() is None)
            return {"risky": 0.5, "safe": 0.5}

    settings = {"network": nx.path_graph(2), "record": ["risky_near", "blind"], "rng": 1}
    trials = Simulation(EVEN, Watch(), 2, 9, feedback={5: "none"}, **settings).run()
    expected = (wide(trials, "choice")[2] == "risky").shift(fill_value=False)
    assert (wide(trials, "risky_near")[1] == expected).all()
    assert wide(trials, "blind")[1].tolist() == [1, 0, 0, 0, 0, 1, 1, 1, 1]


def test_counts_in_a_large_group_leave_out_oneself():
    class Bar(Game):
        options, players = ("go", "stay"), 20

        def pay(self, option, participant):
            return participant.others.count("go")

    frame = Simulation(Bar(), RandomChoice(), 60, 4, matching="random", rng=1).run().to_frame()
    goes = frame.choice == "go"
    assert (frame.outcome == goes.groupby([frame.trial, frame.group]).transform("sum") - goes).all()


def test_random_matching_is_even_and_stays_within_a_problem():
    frame = Simulation([DILEMMA] * 2, IBL(), 6, 1000, matching="random", rng=1).run().to_frame()
    pairs = partners(frame)
    assert len(pairs) == len(frame) and (pairs.problem == pairs.problem_other).all()
    assert pairs.groupby(["participant", "participant_other"]).size().between(155, 245).all()
    paid = [PAID[a][b] for a, b in zip(pairs.choice, pairs.choice_other, strict=True)]
    assert (pairs.outcome == paid).all()


def test_tit_for_tat_copies_the_partner_whom_it_meets():
    trials = Simulation(DILEMMA, [RandomChoice(), TitForTat()], 10, 20, matching="random").run()
    choices = wide(trials, "choice")
    for row in partners(trials.to_frame()).query("participant % 2 == 0").itertuples():
        last = choices.loc[row.trial - 1, row.participant_other] if row.trial > 1 else "cooperate"
        assert row.choice == last


@pytest.mark.parametrize("matching", ["random", "neighbours"])
def test_other_weight_adds_what_the_real_partners_got(matching):
    graph, policy = nx.star_graph(5), IBL(2, 0.5, prior=5, other_weight=0.5)
    sim = Simulation(DILEMMA, policy, 6, 21, network=graph, matching=matching, rng=1)
    trials = sim.run()
    choices, outcomes = wide(trials, "choice"), wide(trials, "outcome")
    for agent in sim.agents:
        me, seen = agent.unique_id, []
        for trial in range(1, 21):
            met = [node + 1 for node in graph[me - 1]]
            if matching == "random":
                groups = wide(trials, "group").loc[trial].drop(me)
                met = groups.index[groups == wide(trials, "group").loc[trial, me]]
            mine, theirs = choices.loc[trial, me], choices.loc[trial, met]
            assert outcomes.loc[trial, me] == pytest.approx(
                np.mean([PAID[mine][x] for x in theirs])
            )
            got = np.mean([PAID[x][mine] for x in theirs])
            seen.append((trial, mine, outcomes.loc[trial, me] + got / 2))
        expected = reference.blended_value(seen, "defect", 21, 2, 0.5 * 2**0.5, 7.5)
        assert agent.explain(noise=False).blended_values["defect"] == pytest.approx(expected)


@pytest.mark.parametrize("matching", ["random", "neighbours"])
def test_partners_share_their_draws(matching):
    class Weather(Game):
        options = ("a",)

        def pay(self, option, participant):
            return participant.group_rng.random()

    graph = nx.Graph([(0, 1), (2, 3)])
    trials = Simulation(Weather(), RandomChoice(), 4, 9, network=graph, matching=matching).run()
    frame = trials.to_frame()
    groups = frame.get("group", (frame.participant - 1) // 2)
    assert (frame.groupby(["trial", groups]).outcome.nunique() == 1).all()
    assert frame.outcome.nunique() == 18


def test_a_rematched_population_shares_one_markov_state():
    game = Markov(DILEMMA, {"reward": (3, 2)}, switch=0.3)
    trials = Simulation(game, IBL(), 20, 30, matching="random", record=["reward"], rng=1).run()
    rewards = wide(trials, "reward")
    assert (rewards.nunique(axis=1) == 1).all() and rewards[1].nunique() == 2


def test_the_same_payoffs_from_neighbours_in_any_order_are_one_instance():
    game = Schedule(PrisonersDilemma(0.1, 0.7, 0.2, 0.3), {"reward": {500: 1}})
    settings = {"network": nx.complete_graph(7), "matching": "neighbours", "record": "reward"}
    frame = Simulation(game, RandomChoice(), 7, 200, rng=1, **settings).run().to_frame()
    assert frame.outcome.nunique() == frame.outcome.round(9).nunique()
    assert set(frame.reward) == {0.1}


def test_a_player_with_no_neighbours_has_no_outcome():
    graph = nx.path_graph(2)
    graph.add_node(2)
    for network, policy in ((graph, IBL(other_weight=1)), (nx.empty_graph(3), TitForTat())):
        sim = Simulation(DILEMMA, policy, 3, 5, network=network, matching="neighbours")
        assert wide(sim.run(), "outcome")[3].isna().all() and sim.agents[2].last_outcome is None


class Inspection(Game):
    roles = {"worker": ("work", "shirk"), "boss": ("inspect", "trust")}

    def pay(self, option, participant):
        other = participant.others[0].choice
        if participant.role == "worker":
            return 2 if option == "work" else 3 * (other == "trust")
        return (other == "work") * 4 - (1 if option == "inspect" else 2 * (other == "shirk"))


@pytest.mark.parametrize("matching", ["fixed", "random", "neighbours"])
def test_roles_have_their_own_options_policies_and_rates(matching):
    policy = {"boss": RandomChoice(), "worker": IBL()}
    settings = {"matching": matching, "network": nx.circulant_graph(40, [1, 2]), "rng": 1}
    sim = Simulation(Inspection(), policy, 40, 30, **settings)
    trials = sim.run()
    frame = trials.to_frame()
    assert frame.groupby("role").choice.agg(set).to_dict() == {
        role: set(options) for role, options in Inspection.roles.items()
    }
    assert all(agent.policy == policy[agent.role] for agent in sim.agents)
    assert all(x.role != agent.role for agent in sim.agents for x in agent.others)
    workers = frame[frame.role == "worker"]
    assert trials.rate("work") == pytest.approx((workers.choice == "work").mean())
    last, last_work = (
        sim.datacollector.get_model_vars_dataframe().loc[30],
        workers.query("trial == 30"),
    )
    assert last["work_rate"] + last["shirk_rate"] == pytest.approx(1)
    assert last["worker_mean_outcome"] == pytest.approx(last_work.outcome.mean())
    assert trials.summary()["boss_a_rate"] == pytest.approx(0.5, abs=0.07)
    assert set(replay(RandomChoice(), trials)["p_choice"]) == {0.5}


def test_roles_that_share_an_option_each_get_its_rate():
    class Market(Game):
        roles, players = {"buyer": ("yes", "no"), "seller": ("yes", "wait")}, 4

        def payoffs(self, batch):
            return {"yes": np.where(batch.role == "buyer", 1, -1), "no": 0, "wait": 0}

    found = Simulation(Market(), IBL(), 40, 50, matching="random", rng=1).run().summary()
    assert found["buyer_yes_rate"] > 0.7 > 0.3 > found["seller_yes_rate"]


class Rewiring(Simulation):
    problems, policy, participants, trials = [DILEMMA], IBL(), 8, 12
    network, matching, observe = nx.cycle_graph(8), "neighbours", "neighbours"

    def after_trial(self, trial):
        self.network.add_edge(*self.random.sample(range(8), 2))


class Rematching(Rewiring):
    matching, observe = "random", "group"


class Walking(Rewiring):
    participants, matching, network = 6, "fixed", None

    def __init__(self, **settings):
        super().__init__(**settings)
        self.network = OrthogonalVonNeumannGrid((4, 4), random=self.random)
        for agent in self.agents:
            agent.cell = self.network.all_cells.select_random_cell()

    def after_trial(self, trial):
        for agent in self.agents:
            agent.cell = agent.cell.neighborhood.select_random_cell()


@pytest.mark.parametrize("scenario", [Rewiring, Rematching, Walking])
def test_one_seed_gives_one_run_stepped_forked_or_pickled(scenario):
    whole, sim = scenario(rng=1).run().to_frame(), scenario(rng=1)
    for _ in range(5):
        sim.step()
        assert sum(len(agent.neighbours) for agent in sim.agents) % 2 == 0
    for other in (sim.fork(), pickle.loads(pickle.dumps(sim)), sim):
        pd.testing.assert_frame_equal(other.run().to_frame(), whole)
    assert Rewiring.network.number_of_edges() == 8


def test_workers_give_the_same_runs():
    grid = {"matching": ["random", "neighbours"]}
    one, two = (
        sweep(Rewiring, grid, replications=3, network=nx.path_graph(8), jobs=jobs, **QUIET)
        for jobs in (1, 2)
    )
    pd.testing.assert_frame_equal(one, two)
    again = Rewiring(network=nx.path_graph(8), rng=one.seed.iloc[-1]).run()
    assert again.mean_outcome() == one.mean_outcome.iloc[-1]


@pytest.mark.parametrize("as_space", [False, True])
def test_a_network_can_change_in_place_or_be_assigned(as_space):
    def made(graph):
        return Network(graph, random=random.Random(1)) if as_space else graph

    sim = Simulation(Crowd(), RandomChoice(), 3, 3, network=made(nx.empty_graph(3)), rng=1)
    sim.step()
    a, b, _ = (agent.node for agent in sim.agents)
    if as_space:
        a.connect(b), b.connect(a)
    else:
        sim.network.add_edge(a, b)
    sim.step()
    sim.network = made(nx.complete_graph("xyz"))
    assert (wide(sim.run(), "outcome") > 0).sum(axis=1).tolist() == [0, 2, 3]


def test_those_in_the_same_or_the_next_cell_are_neighbours():
    sim = Walking(rng=2)
    sim.run()
    for agent in sim.agents:
        near = set(agent.cell.get_neighborhood(include_center=True).agents) - {agent}
        assert set(agent.neighbours) == near


def test_a_graph_of_the_wrong_size_leaves_the_run_at_its_last_whole_trial():
    with pytest.raises(InputError, match="has 5 nodes, and problem 1 has 8 participants"):
        Rewiring(network=nx.path_graph(5))
    sim = Rewiring(rng=1)
    sim.step()
    with pytest.raises(InputError, match="has 9 nodes"):
        sim.network = nx.path_graph(9)
    sim.network.add_node("extra")
    with pytest.raises(InputError, match="has 9 nodes"):
        sim.step()
    assert sim.trial == 1
    sim.network.remove_node("extra")
    assert sim.run().to_frame().equals(Rewiring(rng=1).run().to_frame())


RING = {"network": nx.cycle_graph(4)}


@pytest.mark.parametrize(
    ("problem", "policy", "settings", "message"),
    [
        (Inspection(), {"worker": IBL()}, {}, "the role 'boss' has no policy"),
        (Inspection(), {"worker": IBL(), "bos": IBL()}, {}, "Did you mean 'boss'"),
        (EVEN, IBL(), {"matching": "random"}, "needs a game"),
        (EVEN, IBL(), {"observe": "group"}, "needs a game"),
        (EVEN, IBL(), {"observe": "neighbours"}, "needs a network"),
        (EVEN, IBL(), {"observe": "neighbors", **RING}, "Give one of None, 'neighbours'"),
        (EVEN, IBL(), {"network": [[0, 1]]}, "Give a networkx graph"),
        (EVEN, IBL(), {"network": OrthogonalVonNeumannGrid((3, 3), random=random)}, "9 cells"),
        (EVEN, RandomChoice(), {"observe": "neighbours", **RING}, "no policy here uses"),
        (Delayed(EVEN), IBL(), {"observe": "neighbours", **RING}, "are delayed"),
        (Crowd(), IBL(), {}, "there is no network"),
        (MarketEntry(), IBL(), {"matching": "neighbours", **RING}, "for 2 players, not 4"),
        (DILEMMA, IBL(other_weight=1), {"observe": "group"}, "only one of other_weight"),
        (
            DILEMMA,
            IBL(),
            {"matching": "neighbours", "network": nx.cycle_graph(4, nx.DiGraph)},
            "both ways",
        ),
        (
            Markov(DILEMMA, {"reward": (1, 2)}),
            IBL(),
            {"matching": "neighbours", **RING},
            "running state",
        ),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(problem, policy, settings, message):
    with pytest.raises(InputError, match=message):
        Simulation(problem, policy, 4, 3, **settings).run()


@pytest.mark.parametrize("ending", [".csv", ".parquet"])
def test_linked_people_get_intervals_only_from_replications(tmp_path, ending):
    def saved(trials):
        trials.save(tmp_path / f"trials{ending}")
        return read_trials(tmp_path / f"trials{ending}")

    runs = [Rematching(rng=seed).run() for seed in range(4)]
    with pytest.warns(UserWarning, match="at least 3 populations, and there is 1"):
        assert np.isnan(saved(runs[0]).rate("defect", interval=0.95)["low"])
    rates = np.array([run.rate("defect") for run in runs])
    found = saved(Trials.concat(runs)).rate("defect", interval=0.95)
    assert found["high"] == pytest.approx(rates.mean() + 3.182446 * rates.std(ddof=1) / 2)
    for method in (replay, fit):
        with pytest.raises(InputError, match="do not say who saw whom"):
            method(IBL(), saved(runs[0]))


def test_rematched_trials_replay_unless_the_policy_reads_its_partners():
    trials = Simulation(
        DILEMMA, IBL(noise=0), 6, 9, matching="random", record="probabilities"
    ).run()
    table = replay(IBL(noise=0), trials)
    own = table["probabilities_defect"].where(
        table.choice == "defect", table.probabilities_cooperate
    )
    assert np.allclose(table["p_choice"], own)
    for policy in (TitForTat(), IBL(other_weight=1)):
        with pytest.raises(InputError, match="a replay does not have them"):
            replay(policy, trials)


class Shop(Problem):
    options = ("buy", "wait")

    def pay(self, option, participant):
        return participant.agent.wealth - participant.model.price


class Shops(Shop):
    def payoffs(self, batch):
        return [np.array([agent.wealth for agent in batch.agents]) - batch.model.price] * 2


class Customer(Participant):
    def __init__(self, model):
        super().__init__(model)
        self.wealth, self.role, self.neighbours = 10 * self.unique_id, "own", []


class Town(Simulation):
    price = parameter(1)
    problems, policy, participants, trials = [Shop()], IBL(), 2, 2
    participant_class = Customer
    model_reporters = {"price": "price", "twice": lambda model: 2 * model.trial}
    agenttype_reporters = {Customer: {"wealth": "wealth"}}


@pytest.mark.parametrize("problem", [Shop(), Shops()])
def test_a_problem_reads_its_own_copy_of_the_world(problem):
    sim = Town(problems=[problem])
    sim.step()
    fork = sim.fork()
    fork.price, fork.agents[0].wealth = 5, 0
    assert fork.run().to_frame()["outcome"].tolist() == [9, -5, 19, 15]
    assert sim.run().to_frame()["outcome"].tolist() == [9, 9, 19, 19]
    wealth = fork.datacollector.get_agenttype_vars_dataframe(Customer)["wealth"]
    assert wealth.to_dict() == {(1, 1): 10, (1, 2): 20, (2, 1): 0, (2, 2): 20}


def test_a_sweep_keeps_reporters_and_shows_the_model():
    table = sweep(Town, {"price": [1, 3]}, measure=lambda _, model: model.price, jobs=1, **QUIET)
    assert table[["value", "reported_price", "twice"]].to_numpy().tolist() == [[1, 1, 4], [3, 3, 4]]
    table = sweep(Town, measure=lambda trials: trials.mean_outcome("trial"), jobs=1, **QUIET)
    assert table["twice"].tolist() == [2, 4]


@pytest.mark.slow
def test_mesas_habits_work_or_say_what_to_do():
    sim = Simulation(EVEN, IBL(), model_reporters={"own": "trial"})
    assert {"r_rate", "a_rate", "own"} <= set(sim.datacollector.get_model_vars_dataframe())
    assert "r_rate" in sim.datacollector.model_vars
    collector = DataCollector(None, None, {mesa.Agent: {"id": "unique_id"}}, {"log": ["x"]})
    assert list(collector.tables) == ["log"] and mesa.Agent in collector.agenttype_reporters
    cell = OrthogonalVonNeumannGrid((3, 3), random=sim.random)[1, 1]
    assert DecisionMaker(IBL()).choose(cell.neighborhood) in cell.neighborhood
    for call in (
        lambda: Town(seed=4),
        lambda: sweep(Town, seed=4),
        lambda: DecisionMaker(IBL(), seed=4),
    ):
        with pytest.raises(InputError, match="rng="):
            call()


def test_a_fork_keeps_people_who_share_a_cell_in_that_cell():
    sim = Simulation(
        EVEN, IBL(), 4, 5, network=OrthogonalVonNeumannGrid((2, 2), random=random.Random(1))
    )
    sim.step()
    sim.agents[0].cell = sim.agents[1].cell
    for copy in (sim.fork(), pickle.loads(pickle.dumps(sim))):
        copy.step()
        assert [x.cell.coordinate for x in copy.agents] == [(0, 1), (0, 1), (1, 0), (1, 1)]
        assert copy.network[0, 1].agents == [copy.agents[1], copy.agents[0]]


def test_rewiring_moves_no_bystander():
    sim = Simulation(EVEN, IBL(), 5, 5, network=nx.path_graph(5))
    sim.network.remove_node(1)
    sim.network.add_edge(1, 4)
    sim.step()
    assert [agent.node for agent in sim.agents] == [0, 1, 2, 3, 4]
    sim.network.remove_node(1)
    sim.network.add_edge(9, 0)
    assert [agent.node for agent in sim.agents] == [0, 9, 2, 3, 4]


def test_saved_runs_are_read_as_different_people(tmp_path):
    for seed in range(3):
        Rewiring(rng=seed).run().save(tmp_path / f"{seed}.csv")
    found = read_trials(tmp_path).rate("defect", interval=0.95)
    assert found["participants"] == 24 and found["low"] < found["high"]


def test_what_comes_from_the_network_or_the_game_cannot_be_assigned():
    sim = Simulation(Inspection(), IBL(), 4, network=nx.path_graph(4))
    for name in ("role", "node", "neighbours"):
        with pytest.raises(InputError, match="cannot be assigned"):
            setattr(sim.agents[0], name, 1)
    assert sim.run().rate("work", "role").index.tolist() == ["worker"]


def test_seats_that_changed_are_not_replayed_and_group_states_are_not_mixed():
    class BySeat(Policy):
        def probabilities(self, batch):
            return [batch.seat == 1, batch.seat == 2]

    with pytest.raises(InputError, match="a replay does not have them"):
        replay(BySeat(), Simulation(DILEMMA, BySeat(), matching="random", rng=1).run())
    sim = Simulation(Markov(DILEMMA, {"reward": (1, 2)}), IBL())
    sim.step()
    with pytest.raises(InputError, match="cannot be mixed"):
        sim.matching = "random"


def test_classes_that_read_the_world_can_be_checked():
    assert check_problem(Crowds(), network=nx.cycle_graph(6)) is None
    assert check_problem(Shop(), scenario=Town) is None
    with pytest.raises(InputError, match="there is no network"):
        check_problem(Crowds())
