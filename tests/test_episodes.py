"""Episodic problems, credit rules and their replay."""

import math
import random

import networkx as nx
import numpy as np
import pandas as pd
import pyactup
import pytest
import reference
from helpers import GAMBLE

from ibl_abm import (
    IBL,
    Credit,
    DecisionMaker,
    DiscountedCredit,
    Episodic,
    EqualCredit,
    Gridworld,
    Gym,
    Inertia,
    InputError,
    Linear,
    Move,
    RandomChoice,
    Schedule,
    Simulation,
    Softmax,
    TDCredit,
    Trials,
    Uniform,
    calibrate,
    check_policy,
    check_problem,
    fit,
    read_trials,
    replay,
)

LAYOUT = ["S.#a", "....", "#..b"]
MAZE = Gridworld(LAYOUT, {"a": 0.3, "b": 1.0}, limit=12, step_cost=0.01, wall_cost=0.05)
WAYS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
QUIET = IBL(0.5, 0, prior=0.4, temperature=0.35)


def stepped(cell, option):
    """Where a step in the maze leads, what it pays, and whether it ends the episode."""
    row, column = cell[0] + WAYS[option][0], cell[1] + WAYS[option][1]
    mark = LAYOUT[row][column] if 0 <= row < 3 and 0 <= column < 4 else "#"
    if mark == "#":
        return cell, -0.05, False
    return (row, column), {"a": 0.3, "b": 1.0}.get(mark, -0.01), mark in "ab"


class Maze(Episodic):
    options, limit = tuple(WAYS), 12

    def start(self, participant):
        return {"row": 0, "column": 0}

    def move(self, situation, option, participant):
        (row, column), paid, done = stepped((situation["row"], situation["column"]), option)
        return Move(None if done else {"row": row, "column": column}, paid, done)


class Wandering(IBL):
    """Blends as IBL does, but walks at random."""

    def probabilities(self, batch):
        self.blended_values(batch)
        return [0.15, 0.3, 0.15, 0.4]


def pyactup_values(seen, cell, now):
    """`seen` has [time, cell, option, outcome] for each step."""
    memory, found = pyactup.Memory(noise=0, decay=0.5, temperature=0.35), {}
    for option in WAYS:
        memory.learn({"option": option, "outcome": 0.4})
    for time, where, option, outcome in seen:
        if where == cell:
            memory.advance(time - memory.time)
            memory.learn({"option": option, "outcome": outcome})
    memory.advance(now - memory.time)
    for option in WAYS:
        found[option] = memory.blend("outcome", {"option": option})
    return found


def credited(rule, choices):
    """Yield each step's cell, blended values and outcome, and whether it is done or cut off."""
    seen, cell, first = [], (0, 0), 0
    for now, option in enumerate(choices, start=1):
        values = pyactup_values(seen, cell, now)
        following, paid, done = stepped(cell, option)
        seen.append([now, cell, option, paid])
        if rule is TDCredit:
            best = 0 if done else max(pyactup_values(seen, following, now + 1).values())
            for step in (step for step in seen if step[1:3] == [cell, option]):
                step[3] = values[option] + 0.5 * (paid + 0.9 * best - values[option])
        for step in seen[first:] if done and rule is not TDCredit else ():
            step[3] = paid * (0.9 if rule is DiscountedCredit else 1) ** (now - step[0])
        is_over = done or now - first == 12
        yield cell, values, paid, done, is_over and not done
        cell, first = ((0, 0), now) if is_over else (following, first)


def with_rule(rule, base):
    return rule(base) if rule is EqualCredit else rule(base, discount=0.9)


RULES = pytest.mark.parametrize("rule", [EqualCredit, DiscountedCredit, TDCredit])


@RULES
@pytest.mark.parametrize("problem", [MAZE, Maze()], ids=["batch", "one"])
def test_blended_values_equal_pyactups(rule, problem):
    policy = Inertia(with_rule(rule, Wandering(**QUIET.parameters)), p=0.1)
    trials = Simulation(problem, policy, 2, episodes=14, record="blended_values", rng=1).run()
    frame = trials.to_frame()
    assert frame.done.sum() > 8 and frame.cut_off.sum() > 4
    for _, own in frame.groupby("participant"):
        cells, values, *rest = zip(*credited(rule, own.choice), strict=True)
        assert list(cells) == list(zip(own.row, own.column, strict=True))
        assert list(map(list, rest)) == [own[x].tolist() for x in ("outcome", "done", "cut_off")]
        assert np.allclose(own.filter(like="blended"), pd.DataFrame(values), rtol=0, atol=1e-9)
        assert own.episode.max() == 14 and (own.step == own.groupby("episode").cumcount() + 1).all()


@RULES
def test_a_decision_maker_gives_credit_in_the_same_way(rule):
    mind, rng = DecisionMaker(with_rule(rule, QUIET)), random.Random(3)
    choices = rng.choices(list(WAYS), [1, 4, 1, 6], k=120)
    for option, (cell, values, paid, done, cut_off) in zip(
        choices, credited(rule, choices), strict=True
    ):
        mind.choose(list(WAYS), {"cell": cell})
        assert mind.explain().blended_values == pytest.approx(values, abs=1e-9)
        if cut_off and rule is TDCredit:
            with pytest.raises(InputError, match="needs the situation after"):
                mind.observe(paid, option, cut_off=True)
            break
        mind.observe(paid, option, done=done, cut_off=cut_off)
    assert mind.trial > 20


@pytest.mark.slow
def test_the_learning_curve_is_that_of_a_naive_loop():
    rng, returns = random.Random(1), np.zeros((400, 12))
    for person in range(400):
        seen, now = {}, 0
        for episode in range(12):
            cell, steps, done = (0, 0), [], False
            while len(steps) < 12 and not done:
                now, values = now + 1, {}
                for option in WAYS:
                    times = reference.instances(seen.get(cell, ()), option, 0.4)
                    draws = {x: math.log(1 / rng.random() - 1) for x in times}
                    noisy = {
                        x: reference.activation(times[x], now, 0.5) + 0.25 * draws[x] for x in times
                    }
                    values[option] = (
                        round(reference.blend(noisy, 0.25 * 2**0.5), 12),
                        rng.random(),
                    )
                following, paid, done = stepped(cell, option := max(values, key=values.get))
                steps.append([now, option, paid])
                seen.setdefault(cell, []).append(steps[-1])
                cell, returns[person, episode] = following, returns[person, episode] + paid
            for step in steps if done else ():
                step[2] = paid
    ours = Simulation(MAZE, EqualCredit(IBL(prior=0.4)), 4000, episodes=12, rng=1).run()
    errors = returns.std(axis=0) / 19
    assert (abs(ours.mean_return("episode") - returns.mean(axis=0)) < 3.5 * errors).all()


def test_returns_and_steps_are_those_of_finished_episodes():
    trials = Simulation([MAZE] * 2, EqualCredit(IBL()), 150, 60, episodes=6, rng=1).run()
    frame = trials.to_frame().assign(over=lambda x: x.done | x.cut_off)
    each = frame.groupby(["participant", "episode"]).agg(
        {"outcome": "sum", "step": "max", "over": "any"}
    )
    assert not each.over.all() and frame.groupby("participant").size().nunique() > 2
    means = each[each.over].groupby("episode").mean()
    assert np.allclose(trials.mean_return("episode"), means.outcome)
    assert np.allclose(trials.summary("episode")["mean_steps"], means.step)
    found = trials.mean_steps(interval=0.95)
    assert 1 < found["low"] < found["mean_steps"] < found["high"]
    left, right = trials.plot("problem", interval=0.95).axes
    assert (left.get_ylabel(), right.get_xlabel(), len(left.lines)) == ("Return", "Episode", 2)


@RULES
def test_a_run_is_the_same_stepped_forked_or_among_more_people(rule):
    def new(people):
        policy = rule(Inertia(IBL(Uniform(0.3, 1)), 0.2))
        return Simulation(Gridworld(["S.a", "S#."], {"a": 1}), policy, people, episodes=5, rng=1)

    sim, whole = new(20), new(600).run().where(participant=range(21)).to_frame()
    for _ in range(9):
        sim.step()
    assert whole.query("step == 1").row.nunique() == 2
    for other in (sim.fork(), sim):
        pd.testing.assert_frame_equal(other.run().to_frame(), whole)


def test_rewritten_outcomes_survive_a_swap_and_a_failed_rule_is_tried_again():
    class Fussy(Credit):
        def credit(self, episode):
            return None if sim.is_broken else episode.outcomes.sum(axis=0)

    sim = Simulation(Gridworld(["S.a"], {"a": 1}, step_cost=0.25), Fussy(IBL(prior=9)), 1, 99)
    sim.is_broken = True
    with pytest.raises(InputError, match=r"Fussy.*credit returned None"):
        sim.run()
    paid, done = sum(sim.agents[0].outcomes), sim.trial
    sim.is_broken, sim.policy = False, IBL(prior=9)
    sim.step()
    memory = sim.agents[0].memory.to_frame().explode("times").query("0 < times <= @done")
    assert set(memory.outcome) == {paid} and len(memory) == done


class Stages(Episodic):
    options = ("near", "far", "go", "stop")

    def start(self, participant):
        return {"target": None}

    def offer(self, participant):
        return self.options[:2] if participant.situation["target"] is None else self.options[2:]

    def move(self, situation, option, participant):
        if situation["target"] is None:
            return Move({"target": option})
        return Move({}, (option == "go") * (1 if situation["target"] == "far" else -1), done=True)


@RULES
def test_options_may_differ_by_state(rule):
    trials = Simulation(Stages(), rule(IBL(prior=2)), 50, episodes=40, rng=1).run()
    assert trials.mean_steps() == 2 and trials.where(step=1).rate(["go", "stop"]) == 0
    assert trials.where(episode=range(31, 41)).mean_return() > 0.7


def test_other_features_work_with_episodes():
    class Renewing(Simulation):
        def after_trial(self, trial):
            self.agents[trial % 5].renew()

    problem = Schedule(MAZE, {"step_cost": {20: 0.02}})
    policy = EqualCredit(IBL(mismatch=1, similarity={"row": Linear(3)}))
    frame = Renewing(problem, policy, 6, 40, rng=1).run().to_frame()
    assert not frame.query("own_trial == 1").eval("row + column + step + episode - 2").any()
    assert set(frame.query("trial >= 20").outcome) <= {-0.02, -0.05, 0.3, 1}
    assert check_problem(MAZE) is check_problem(Stages()) is check_policy(policy, MAZE) is None


@pytest.mark.parametrize("ending", [".csv", ".parquet"])
@RULES
def test_a_replay_gives_the_probabilities_that_the_run_had(rule, ending, tmp_path):
    policy = with_rule(rule, Softmax(QUIET, 4))
    problem = MAZE.replace(limit=None if rule is TDCredit else 12)
    trials = Simulation(problem, policy, 4, episodes=6, record="probabilities", rng=1).run()
    trials.save(tmp_path / f"trials{ending}")
    table = replay(policy, read_trials(tmp_path / f"trials{ending}"))
    chances = [row[f"probabilities_{row.choice}"] for _, row in table.iterrows()]
    assert len(table) == len(trials) and np.allclose(table.p_choice, chances)


def test_a_noisy_replay_averages_what_many_runs_would_choose():
    policy = DiscountedCredit(IBL(prior=0.4), 0.8)
    trials = Simulation(MAZE, policy, 300, episodes=4, rng=1).run()
    for candidate in (policy, Inertia(policy, 0.0)):
        table = replay(candidate, trials, record="probabilities", draws=64, rng=1)
        assert table.probabilities_right.mean() == pytest.approx(trials.rate("right"), abs=0.012)
    assert replay(IBL(prior=0.4), trials, draws=64).p_choice.mean() < table.p_choice.mean() - 0.03


@pytest.mark.slow
def test_a_discount_is_recovered_from_a_labs_file():
    policy, how = DiscountedCredit(Softmax(QUIET, 8), 0.7), {"rng": 1, "jobs": 1, "progress": False}
    frame = Simulation(MAZE, policy, 40, episodes=12, rng=1).run().to_frame()
    names = ["participant", "trial", "episode", "row", "column", "choice", "outcome", "done"]
    people = read_trials(frame[names], situation=["row", "column"])
    found = fit(policy.replace(discount=0.3), people, free="discount", by=None, **how)
    assert found.policy.discount == pytest.approx(0.7, abs=0.05)


@pytest.mark.parametrize(
    ("policy", "message"),
    [(TDCredit(IBL()), "depend on noise"), (TDCredit(QUIET), "was cut off")],
)
def test_td_is_not_replayed_where_its_outcomes_are_unknown(policy, message):
    with pytest.raises(InputError, match=message):
        replay(policy, Simulation(MAZE, policy, 5, episodes=3, rng=1).run())


@pytest.mark.slow
def test_a_gymnasium_environment_is_learned_repeatably():
    def new(**arguments):
        lake = Gym("FrozenLake-v1", arguments=arguments)
        return Simulation(lake, EqualCredit(IBL(prior=0.5)), 8, episodes=60, rng=1)

    trials = new(is_slippery=False).run()
    assert (
        trials.options == (0, 1, 2, 3) and trials.where(step=1).to_frame().observation.eq(0).all()
    )
    assert trials.where(episode=range(51, 61)).mean_return() > 0.7
    sim = new(desc=["SF", "HG"])
    sim.step()
    pd.testing.assert_frame_equal(sim.fork().run().to_frame(), sim.run().to_frame())
    pole = Gym("CartPole-v1", lambda seen: seen[2:].round(1), {"max_episode_steps": 12})
    frame = Simulation(pole, RandomChoice(), 5, episodes=9, rng=1).run().to_frame()
    assert set(frame[frame.cut_off].step) == {12} and frame.done.any()


def moving(returned):
    return type("Odd", (Maze,), {"move": lambda *_: returned})()


class Endless(Episodic):
    options = ("a",)

    def starts(self, batch):
        return {}

    def moves(self, situation, choice, batch):
        return Move({})


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Gridworld(["..a"], {"a": 1}), "has no start"),
        (lambda: Gridworld(["S.a", "."], {"a": 1}), "strings of one length"),
        (lambda: Gridworld(["S.b"], {"a": 1}), "'a' must be in both"),
        (lambda: Gridworld(["S#a"], {"a": 1}), "would never end"),
        (lambda: MAZE.replace(limit=0), "limit is 0"),
        (
            lambda: Simulation(moving(({}, 1, False)), IBL()).run(),
            r"move returned \({}, 1, False\)",
        ),
        (
            lambda: Simulation(moving(Move({"row": 1, "column": 1}, "x")), IBL()).run(),
            "a finite number",
        ),
        (lambda: Simulation(moving(Move(3)), IBL()).run(), "gave the situation 3"),
        (lambda: Simulation(moving(Move({"row": 1})), IBL()).run(), "the same attributes"),
        (
            lambda: Simulation(Endless(), RandomChoice(), 1, episodes=2, prior=1).run(),
            "not ended after 10,000",
        ),
        (lambda: Simulation(MAZE, IBL(), feedback="full").run(), "no forgone outcomes"),
        (lambda: Simulation(GAMBLE, IBL(), episodes=3), "the problems have none"),
        (lambda: Simulation(GAMBLE, EqualCredit(IBL())).run(), "needs episodes"),
        (lambda: EqualCredit(RandomChoice()), "no instance memory"),
        (lambda: EqualCredit(TDCredit(IBL())), "Use only one"),
        (lambda: Gym("CartPole-v1"), "not discrete"),
        (lambda: Gym("Pendulum-v1"), "Discrete actions"),
        (lambda: Gym("Nowhere-v1"), "cannot make"),
        (lambda: Trials.mean_return(Simulation(GAMBLE, IBL()).run()), "unknown column 'episode'"),
    ],
)
def test_mistakes_get_clear_errors(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


def test_those_who_have_finished_are_no_longer_observed():
    settings = {"network": nx.complete_graph(2), "observe": "neighbours", "episodes": 2, "rng": 1}
    sim = Simulation(Gridworld(["S.a"], {"a": 1}, 30), IBL(prior=0.4), 2, **settings)
    sim.run()
    short, long = sorted(sim.agents, key=lambda agent: len(agent.choices))
    assert len(short.choices) < len(long.choices)
    assert long.memory.to_frame().dropna()["count"].sum() == len(sim.history)


def test_td_is_replayed_up_to_an_unfinished_last_episode():
    policy = TDCredit(QUIET)
    trials = Simulation(MAZE.replace(limit=None), policy, 3, 30, rng=1).run()
    frame = trials.to_frame().drop(columns="cut_off")
    people = read_trials(frame, situation=["row", "column"], columns={"problem": "problem"})
    assert np.allclose(replay(policy, people).p_choice, replay(policy, trials).p_choice)


def test_a_users_rule_gets_episodes_of_one_length_and_is_checked_for_its_axes():
    class Share(Credit):
        def credit(self, episode):
            return episode.outcomes.sum(axis=0) / len(episode.outcomes)

    class Pooled(Credit):
        def credit(self, episode):
            return episode.outcomes.sum()

    sim = Simulation(Gridworld(["S.a"], {"a": 1}), Share(IBL(prior=2)), 50, 30, rng=1)
    first = sim.run().where(episode=1, done=True).to_frame()
    for row in first.itertuples():
        memory = sim.participant_in(row.participant - 1).memory.to_frame().explode("times")
        assert memory.query("times == 1").outcome.item() == pytest.approx(1 / row.step)
    assert first.step.nunique() > 5 and check_policy(Share(IBL())) is None
    with pytest.raises(InputError, match="who else ends an episode"):
        check_policy(Pooled(IBL()))


def test_a_filter_keeps_an_episodes_whole_return():
    trials = Simulation(Stages(), RandomChoice(), 20, episodes=9, rng=1).run()
    each = trials.to_frame().groupby(["participant", "episode"])
    expected = each.outcome.sum().groupby(each.choice.first()).mean()
    assert trials.where(step=1).mean_return("choice").to_dict() == pytest.approx(expected.to_dict())
    assert trials.where(step=1).mean_steps() == 2


def test_a_labs_episodes_read_right_or_raise_a_question(tmp_path, cli):
    rows = ["Subject;Episode;Step;State;Choice;Reward;Done"]
    for person in (1, 2):
        rows += [f"{person};1;1;s0;l;0;no", f"{person};1;2;s1;r;1;yes", f"{person};2;1;s0;r;0;no"]
        rows += [f"{person};2;2;s2;l;0;no", f"{person};2;3;s1;r;3;yes"]
    (path := tmp_path / "lab.csv").write_text("\n".join(rows))
    with pytest.raises(InputError, match=r"situation=\['State'\]"):
        read_trials(path)
    people = read_trials(path, situation="State")
    assert people.mean_return("episode").tolist() == [1, 3] and people.mean_steps() == 2.5
    assert "4 reached an end" in people.describe()
    assert replay(EqualCredit(QUIET), people).p_choice[4] == 1
    with pytest.raises(InputError, match="Episode 1 of participant 1 goes on"):
        people.assign(done=True).mean_return()


@pytest.mark.slow
def test_a_scenario_with_episodes_can_be_calibrated_and_run_as_a_command(cli):
    class Staged(Simulation):
        problems, participants, episodes = [Gridworld(["a.S.b"], {"a": 0.5, "b": 1}, 4)], 100, 6

    target = Staged(policy=TDCredit(IBL(prior=2), 0.9), participants=900, rng=2).run().rates("left")
    found = calibrate(
        TDCredit(IBL(prior=2)), Staged, target, free="rate", rng=1, jobs=1, progress=False
    )
    assert found.scores["msd"].sum() < 0.001 and found.parameters["rate"] != 0.5
    printed = cli("run gridworld --participants 3 --set episodes=2 --seed 1").output
    assert "3 participants x 2 episodes" in printed and "TDCredit" in printed
