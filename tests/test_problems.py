import math

import numpy as np
import pytest
import reference
from helpers import GAMBLE, PAPER, Scripted, small
from scipy import stats
from test_extending import Jackpot, Stubborn, Well

import ibl_abm as ibl
from ibl_abm import (
    IBL,
    Gambles,
    InputError,
    Markov,
    RandomChoice,
    Sampling,
    Schedule,
    Simulation,
    Uniform,
    preset,
    tpt,
)


def played(problem, policy=None, **settings):
    settings = {"participants": 2000} | settings
    return small(policy or RandomChoice(), problems=[problem], **settings).run().to_frame()


def test_gambles_pay_by_their_distributions():
    gambles = {"a": {4: 0.7, 0: 0.2, -1: 0.1}, "b": 3, "c": stats.gamma(2), "d": list(range(50))}
    paid = dict(list(played(Gambles(gambles)).groupby("choice")["outcome"]))
    assert paid["a"].value_counts(normalize=True).to_dict() == pytest.approx(
        gambles["a"], abs=0.015
    )
    assert set(paid["b"]) == {3}
    assert stats.kstest(paid["c"], gambles["c"].cdf).pvalue > 0.01
    assert stats.chisquare(np.bincount(paid["d"].astype(int), minlength=50)).pvalue > 0.01


@pytest.mark.parametrize(
    "problem",
    [
        GAMBLE,
        Gambles({"a": {4: 0.7, 0: 0.3}, "b": stats.gamma(2)}),
        ibl.ProbabilityLearning(0.9, 5, 1),
        Markov(GAMBLE, {"p_high": (0.1, 0.5, 0.6)}),
        ibl.PrisonersDilemma(3, 5, 0, 1),
        ibl.MarketEntry(),
    ],
    ids=lambda problem: type(problem).__name__,
)
def test_mean_and_highest_outcome_are_as_declared(problem):
    outcomes = played(problem, participants=8000)["outcome"]
    assert outcomes.mean() == pytest.approx(problem.mean_outcome, abs=0.05)
    assert outcomes.quantile(0.999) <= problem.highest_outcome


def test_in_probability_learning_exactly_one_option_pays():
    frame = played(ibl.ProbabilityLearning(0.7), Scripted(("left",) * 20), feedback="full")
    assert (frame["outcome"] + frame["forgone_right"] == 1).all()
    assert frame["outcome"].mean() == pytest.approx(0.7, abs=0.01)


def test_a_schedule_changes_any_field():
    problem = Schedule(GAMBLE, {"p_high": {1: 1, 4: 0}, "high": {3: 100}, "low": [9, 8, 7, 6, 5]})
    frame = played(problem, Stubborn(), participants=1, trials=6, record="high")
    assert frame["outcome"].tolist() == [4, 4, 100, 6, 5, 5]
    assert frame["high"].tolist() == [4, 4, 100, 100, 100, 100]
    assert problem.highest_outcome == 100
    swap = Schedule(Gambles({"risky": 1}), {"gambles": {2: {"risky": 2}}})
    assert played(swap, participants=1, trials=3)["outcome"].tolist() == [1, 2, 2]


def test_a_schedule_keeps_state_and_works_on_the_small_form():
    well = played(Schedule(Well(), {"use": {3: 5}}), Stubborn(), participants=1, trials=5)
    assert well["outcome"].tolist() == [20, 19, 18, 13, 8]
    prizes = played(Schedule(Jackpot(), {"prize": {2: 7}}), Stubborn(), participants=200, trials=2)
    assert prizes.groupby("trial")["outcome"].max().tolist() == [20, 7]


def test_a_markov_chain_switches_at_its_rate():
    frame = played(Markov(GAMBLE, {"safe": (1, 2, 3)}, switch=0.2), record="safe")
    states = frame["safe"].to_numpy().reshape(2000, 20)
    assert (np.diff(states) != 0).mean() == pytest.approx(0.2, abs=0.01)
    assert np.bincount(states[:, 0].astype(int))[1:] / 2000 == pytest.approx([1 / 3] * 3, abs=0.03)
    assert (frame["outcome"] == frame["safe"])[frame["choice"] == "safe"].all()


def test_feedback_by_trial_decides_what_is_remembered():
    script = Scripted(("safe",) * 4)
    sim = small(script, participants=1, trials=4, feedback={2: "none", 3: "full", 4: "partial"})
    frame = sim.run().to_frame()
    assert frame["outcome"].tolist() == [3] * 4
    assert frame["feedback"].tolist() == [True, False, True, True]
    assert sim.agents[0].memory.to_frame()["times"].tolist() == [(3,), (1, 3, 4)]


def test_a_policy_never_sees_an_outcome_that_was_not_shown():
    class Peeks(ibl.Policy):
        def choose(self, participant):
            seen = participant.last_outcome is not None or np.isfinite(participant.outcomes).any()
            return "safe" if seen else "risky"

    assert small(Peeks(), feedback="none").run().r_rate() == 1
    assert small(ibl.WinStayLoseShift(aspiration=9), feedback="none").run().a_rate() == 0


@pytest.mark.parametrize("policy", [PAPER, ibl.ISAW()], ids=["ibl", "i-saw"])
def test_sampling_ends_each_participant_and_changes_nothing_before(policy):
    restless = Markov(GAMBLE, {"p_high": (0, 1)})
    frame = played(ibl.Sampling(restless, Uniform(0, 25)), policy, record="samples")
    last = frame.groupby("participant").last()
    assert (last["trial"] == np.minimum(last["samples"] + 1, 20)).all()
    assert frame["final"].sum() == last["final"].sum() == 2000
    keys = ["participant", "trial", "choice", "outcome"]
    assert len(frame[keys].merge(played(restless, policy)[keys])) == len(frame)


def test_a_participant_that_has_ended_stays_as_it_was():
    sim = small(problems=[ibl.Sampling(GAMBLE, 2), ibl.Sampling(GAMBLE, 6)])
    trials, first = sim.run(), sim.agents[0]
    assert (sim.trial, sim.running, len(trials.where(final=True))) == (7, False, 24)
    assert len(first.choices) == first.memory.to_frame()["count"].sum() - 2 == 3
    with pytest.raises(InputError, match="ended on trial 3"):
        first.explain()


def test_the_generator_makes_problems_like_the_tournaments():
    def columns(problems):
        high, p, low, safe = np.array([list(x.parameters.values()) for x in problems]).T
        return p, high - low, safe - low - p * (high - low), (high + low) / 2

    made = columns(tpt.generate(3000, rng=1))
    real = columns(tpt.problems("estimation") + tpt.problems("competition"))
    assert set(made[0]) == set(real[0])
    assert all(stats.ks_2samp(a, b).pvalue > 0.01 for a, b in zip(made, real, strict=True))


def test_market_entry_pays_by_the_number_of_entrants():
    frame = played(ibl.MarketEntry(k=2, high=18, p_high=0.1, scale=4), feedback="full")
    frame["in"] = frame["choice"] == "enter"
    groups = [frame["group"], frame["trial"]]
    others = frame["in"].groupby(groups).transform("sum") - frame["in"]
    gamble = frame["outcome"].where(frame["in"], frame["forgone_enter"]) - 10 + 2 * (others + 1)
    out = frame["forgone_stay out"].where(frame["in"], frame["outcome"])
    assert set(zip(gamble, out, strict=True)) == {(18, 5), (18, -5), (-2, 1), (-2, -1)}
    assert gamble.groupby(groups).nunique().max() == 1
    assert frame.groupby("group")["seat"].unique().map(list).tolist() == [[1, 2, 3, 4]] * 500


def test_a_game_is_the_same_in_both_forms():
    class Dilemma(ibl.Game):
        options = ("cooperate", "defect")

        def pay(self, option, participant):
            (other,) = participant.others
            return {"cc": 1, "cd": -10, "dc": 10, "dd": -1}[option[0] + other.choice[0]]

    class Copies(ibl.Policy):
        def choose(self, participant):
            return participant.others[0].last_choice or "cooperate"

    batch = played(ibl.PrisonersDilemma(), [PAPER, ibl.TitForTat()], participants=20)
    assert played(Dilemma(), [PAPER, Copies()], participants=20).equals(batch)


def test_a_group_can_share_a_draw_and_a_policy_cannot_peek():
    class Weather(ibl.Game):
        options, players = ("a", "b"), 3

        def pay(self, option, participant):
            return participant.group_rng.random() + 0 * participant.rng.random()

    class Peeks(ibl.Policy):
        def choose(self, participant):
            return participant.others[0].choice

    frame = played(Weather(), Scripted(("a",)), participants=12, trials=1)
    assert frame["outcome"].value_counts().tolist() == [3] * 4
    with pytest.raises(InputError, match="all choose at once"):
        played(Weather(), Peeks(), participants=3)


def test_an_instance_put_into_memory_counts_from_that_time():
    sim = small(IBL(1, 1, 30), problems=[GAMBLE, GAMBLE], participants=2)
    sim.remember("risky", -50, problem=2)
    for _ in range(3):
        sim.step()
    for person in sim.agents[::3]:
        person.memory.add("risky", 4)
    sim.step()
    told = [[(3, "risky", 4)], [], [(0, "risky", -50)], [(0, "risky", -50), (3, "risky", 4)]]
    for person, extra in zip(sim.agents, told, strict=True):
        value = reference.blended_value(person.history[:3] + extra, "risky", 4, 1, math.sqrt(2))
        assert person.explain(noise=False).blended_values["risky"] == pytest.approx(value)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Gambles({"a": {1: 0.5, 2: 0.4}}), "option 'a' has probabilities that sum to 0.9"),
        (lambda: Gambles({"a": {1: 1.2, 2: -0.2}}), "a probability is 1.2"),
        (lambda: Gambles({"a": [math.nan]}), "an amount is nan"),
        (lambda: Gambles({"a": stats.norm(0, -1)}), "highest outcome of 'a' is nan"),
        (lambda: Gambles([1, 2]), "Give a dict by option"),
        (lambda: Schedule(GAMBLE, {"p_high": {5: 2}}), "p_high is 2"),
        (lambda: Schedule(GAMBLE, {"p_hig": [1]}), "Did you mean 'p_high'"),
        (lambda: Schedule(GAMBLE, {"safe": {0: 1}}), "counting from 1"),
        (lambda: Schedule(GAMBLE, {"safe": [1, 2]}).replace(safe=5), "unknown parameter 'safe'"),
        (lambda: Markov(GAMBLE, {"safe": [1]}), "two or more values"),
        (lambda: ibl.Feedback(GAMBLE, {3: "al"}), "unknown feedback 'al'"),
        (lambda: Markov(Schedule(GAMBLE, {"safe": {5: 1}}), {"safe": (7, 8)}), "both set safe"),
        (lambda: ibl.Delayed(ibl.Delayed(GAMBLE)), "both set the delay"),
        (lambda: ibl.Blocks([ibl.Sampling(GAMBLE), GAMBLE]), "an end of its own"),
        (lambda: ibl.Sampling(ibl.MarketEntry()), "Give it no game"),
        (lambda: played(ibl.MarketEntry(), participants=10), "give a multiple of 4"),
        (lambda: small(ibl.ISAW()).remember("risky", 1), "ISAW does not use instance memory"),
        (lambda: small().remember("risky", 1, problem=7), "unknown problem 7"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_nested_markov_chains_are_independent():
    nested = Markov(Markov(GAMBLE, {"p_high": (0.9, 0.1)}, 0.3), {"safe": (1, 2)}, 0.3)
    frame = played(nested, record=["p_high", "safe"])
    assert abs(frame["p_high"].corr(frame["safe"])) < 0.03


def test_everyone_makes_a_final_choice_however_short_the_run():
    assert played(ibl.Sampling(GAMBLE), ibl.PrimedSampler(), trials=6)["final"].sum() == 2000


def test_a_schedule_counts_from_the_start_of_its_block():
    rising = Schedule(GAMBLE, {"safe": [1, 2, 3]})
    frame = played(
        ibl.Blocks([rising, rising], 3), Scripted(("safe",) * 6), participants=1, trials=6
    )
    assert frame["outcome"].tolist() == [1, 2, 3, 1, 2, 3]


@pytest.mark.parametrize(
    "wrap", [lambda x: x, lambda x: Sampling(x).replace(samples=Uniform(1, 30))]
)
def test_gambles_that_are_stacked_pay_what_each_pays_alone(wrap):
    class Apart(Gambles):
        pass

    tables = [
        {"a": {4: 0.8, 0: 0.2}, "b": 3},
        {"a": list(range(60)), "b": {-1: 0.0, 7: 0.5, 9: 0.5}},
        {"a": -2, "b": [1, 1, 5]},
    ]
    for some in (tables, tables[::2]):
        runs = [
            Simulation([wrap(kind(x)) for x in some], preset("normalized-rl"), 300, 20, rng=1)
            for kind in (Gambles, Apart)
        ]
        assert [len(x.engine.population.problems.cohorts()) for x in runs] == [1, len(some)]
        assert runs[0].run().to_frame().equals(runs[1].run().to_frame())


def test_newcomers_to_stacked_gambles_play_their_own_problem():
    problems = {"x": Gambles({"a": 1, "b": 1}), "y": Gambles({"a": 2, "b": 2})}
    sim = Simulation(problems, preset("ibl"), 3, 4, rng=1)
    sim.step()
    sim.agents[4].remove()
    sim.add_participants(2, problem="x")
    sim.step()
    sim.add_participants(2, problem="y")
    frame = sim.run().to_frame()
    assert frame["outcome"].tolist() == frame["problem"].map({"x": 1, "y": 2}).tolist()
