import math

import numpy as np
import pytest
import reference
from helpers import GAMBLE, PAPER, Scripted, Table, after, small
from scipy import stats

import ibl_abm as ibl
from ibl_abm import IBL, ISAW, InputError, Simulation, Uniform, preset, score, tpt
from ibl_abm.policies.presets import PRESETS

HISTORY = [("risky", 4), ("safe", 3), ("risky", -2), ("risky", 4)]
POLICIES = {name: preset(name) for name in PRESETS} | {
    "softmax": ibl.Softmax(IBL()),
    "lapse": ibl.Lapse(PAPER),
    "utility": IBL(loss_aversion=2, sensitivity=0.8),
    "social": IBL(other_weight=0.5),
    "tit-for-tat": ibl.TitForTat(),
}
PROBLEMS = {
    "pays 100": ibl.RiskySafe(100, 0.5, 60, 70),
    "continuous": ibl.Gambles({"a": stats.norm(40, 9), "b": stats.expon(), "c": 1}),
    "one option": ibl.Gambles({"only": [1, 2]}),
    "learning": ibl.ProbabilityLearning(),
    "schedule": ibl.Schedule(GAMBLE, {"high": {5: 90}}),
    "markov": ibl.Markov(GAMBLE, {"p_high": (0.1, 0.9)}),
    "feedback": ibl.Feedback(GAMBLE, {1: "none", 3: "full", 6: "none", 9: "partial"}),
    "sampling": ibl.Sampling(GAMBLE, Uniform(0, 9)),
    "dilemma": ibl.PrisonersDilemma(),
    "market": ibl.MarketEntry(),
}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("explorative-sampler", (0.0075, 0.0066)),
        ("normalized-rl", (0.0092, 0.0084)),
        ("primed-sampler", (0.0172, 0.0245)),
    ],
)
@pytest.mark.slow
def test_the_tournaments_baselines_score_as_published(name, expected):
    sampling = name == "primed-sampler"
    for data, msd in zip(tpt.SETS, expected, strict=True):
        problems = tpt.sampling_problems(data) if sampling else tpt.problems(data)
        human = tpt.sampling_human(data) if sampling else tpt.human(data)
        rates = Simulation(problems, preset(name), 600, rng=1).run().rates_like(human)
        assert score(rates, human)["msd"]["R"] == pytest.approx(msd, abs=0.001)


@pytest.mark.parametrize("name", POLICIES)
def test_every_policy_runs_on_every_problem_or_says_why_not(name):
    needs = {"social": ("dilemma", "market"), "tit-for-tat": ("dilemma",)}
    for kind, problem in PROBLEMS.items():
        sim = small(POLICIES[name], problems=[problem])
        if kind in needs.get(name, PROBLEMS):
            assert sim.run().to_frame()["outcome"].notna().all()
        else:
            with pytest.raises(InputError, match="other player"):
                sim.run()


@pytest.mark.parametrize("name", POLICIES)
def test_every_policy_passes_the_checks(name):
    assert ibl.check_policy(POLICIES[name], PROBLEMS["dilemma"]) is None


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_problem_passes_the_checks(name):
    assert ibl.check_problem(PROBLEMS[name]) is None


@pytest.mark.parametrize("name", POLICIES)
def test_a_policy_swapped_in_after_any_other_acts_as_if_it_had_always_been_there(name):
    def chances(policies):
        sim = small(policies[0], problems=[PROBLEMS["dilemma"]], record="probabilities")
        for policy in policies:
            sim.policy = policy
            sim.step()
        return sim.history.to_frame()

    own = POLICIES[name]
    assert chances([own.replace() for _ in range(9)]).equals(chances([own] * 9))
    for other in POLICIES.values():
        assert chances([other] * 3 + [own])["probabilities_defect"].between(0, 1 + 1e-9).all()


def test_softmax_and_lapse():
    why = after(HISTORY, ibl.Lapse(ibl.Softmax(IBL(5, 1.5), precision=0.3), lapse=0.2)).explain()
    gap = why.blended_values["risky"] - why.blended_values["safe"]
    assert why.probabilities["risky"] == pytest.approx(0.1 + 0.8 / (1 + math.exp(-0.3 * gap)))


def test_a_lapse_takes_its_share_from_inertia():
    frame = small(ibl.Lapse(PAPER, 0.5), participants=2000, record="inertia").run().to_frame()
    assert frame["inertia"][frame["trial"] > 1].mean() == pytest.approx(0.31, abs=0.01)


def test_utility_is_applied_to_outcomes_and_the_prior():
    person = after(HISTORY, IBL(1, 1, temperature=2, loss_aversion=3, sensitivity=0.5))
    seen = [(1, "risky", 2), (3, "risky", -3 * 2**0.5), (4, "risky", 2)]
    expected = reference.blended_value(seen, "risky", 5, 1, 2, prior=30**0.5)
    assert person.explain(noise=False).blended_values["risky"] == pytest.approx(expected)


def test_the_other_players_payoff_can_count():
    policies = [Scripted(("cooperate",) * 4), Scripted(("cooperate", "defect", "cooperate") * 2)]
    sim = Simulation([ibl.PrisonersDilemma()], policies, 2, prior=30, rng=1)
    for _ in range(3):
        sim.step()
    sim.agents[0].policy = IBL(1, 1, temperature=2, other_weight=0.5)
    sim.step()
    seen = [(1, "c", 1.5), (2, "c", -5), (3, "c", 1.5)]
    values = sim.agents[0].explain(noise=False).blended_values
    assert values["cooperate"] == pytest.approx(reference.blended_value(seen, "c", 4, 1, 2, 45))
    with pytest.raises(InputError, match="a forgone outcome has none"):
        small(POLICIES["social"], problems=[PROBLEMS["market"]], feedback="full").run()


@pytest.mark.parametrize("cls", [ibl.SurpriseInertia, ibl.ExpectationInertia])
def test_surprise_follows_its_formulas(cls):
    sim = small(cls(IBL(3, 1), p=0.3), participants=1, record=["blended_values", "p_inertia"])
    mean, surprise = 1e-5, 1
    for row in sim.run().to_frame().itertuples():
        values = {"risky": row.blended_values_risky, "safe": row.blended_values_safe}
        if cls is ibl.SurpriseInertia:
            gap = abs(values["risky"] - values["safe"])
            surprise = gap / (mean + gap)
        assert row.p_inertia == pytest.approx(0.3**surprise * (row.trial > 1))
        if cls is ibl.ExpectationInertia:
            gap = abs(row.outcome - values[row.choice])
            surprise = gap / (mean + gap)
        mean += (gap - mean) / 20


def test_i_saw_matches_a_naive_simulation():
    risky = np.array([reference.play_i_saw((10, 0.2, 0, 2), 15, seed) for seed in range(5000)])
    problem = ibl.RiskySafe(10, 0.2, 0, 2)
    trials = Simulation([problem], ISAW(), 40_000, 15, feedback="full", rng=1).run()
    assert list(trials.r_rate("trial")) == pytest.approx(risky.mean(axis=0), abs=0.02)
    assert list(trials.a_rate("trial")) == pytest.approx(np.diff(risky).mean(axis=0), abs=0.02)


def test_i_saw_samples_whole_trials_when_all_was_shown():
    amounts = tuple((x + 1, x) for x in (0, 50, -50, 9) * 5)
    policy = ISAW(explore=0, weight=0, recency=0, p=0, sample=1)
    trials = small(policy, problems=[Table(("risky", "safe"), amounts)], feedback="full").run()
    assert trials.where(trial=range(2, 21)).r_rate() == 1


def test_normalized_rl_worked_by_hand():
    why = after([("risky", 4)], ibl.NormalizedRL(start=2)).explain()
    variability = (1.1 + 2) / 2
    assert why.probabilities["risky"] == pytest.approx(1 / (1 + math.exp(-1.1 * 0.3 / variability)))
    with pytest.raises(InputError, match="Give the problem a `mean_outcome`"):
        after([], ibl.NormalizedRL())


@pytest.mark.parametrize(("outcome", "expected"), [(1, [0.9, 0.05, 0.05]), (0, [0.4, 0.3, 0.3])])
def test_win_stay_lose_shift(outcome, expected):
    why = after([("a", outcome)], ibl.WinStayLoseShift(0.9, 0.6), ("a", "b", "c")).explain()
    assert list(why.probabilities.values()) == pytest.approx(expected)


def test_the_primed_sampler_stops_by_its_own_rule():
    frame = small(ibl.PrimedSampler(3), problems=[ibl.Sampling(GAMBLE, 1)]).run().to_frame()
    for _, own in frame.groupby("participant"):
        samples = own[:-1].groupby("choice")["outcome"]
        assert samples.size().tolist() == [3, 3]
        assert own["choice"].iloc[-1] == samples.mean().idxmax()


def test_traits_are_drawn_once_for_each_person():
    policy = IBL(decay=stats.beta(2, 5), noise=Uniform(1, 2))
    sim = small(policy, participants=1500, trials=3, record=["decay", "noise"])
    sim.step()
    sim.policy = ibl.Inertia(sim.policy, p=Uniform(0, 1))
    people = sim.run().to_frame().groupby("participant")[["decay", "noise"]]
    assert people.nunique().max().tolist() == [1, 1]
    drawn = people.first()
    assert stats.kstest(drawn["decay"], stats.beta(2, 5).cdf).pvalue > 0.01
    assert abs(drawn.corr().iloc[0, 1]) < 0.08
    assert sim.agents[7].parameters["decay"] == drawn["decay"][8]


def test_a_trait_acts_as_the_value_that_was_drawn():
    sim = small(IBL(Uniform(0, 10), stats.Uniform(a=0, b=2)))
    own = [IBL(person.parameters["decay"], person.parameters["noise"]) for person in sim.agents]
    assert sim.run().to_frame().equals(small(own).run().to_frame())


def test_a_whole_number_trait_includes_both_ends():
    frame = small(ISAW(), participants=4000, trials=1, record="sample").run().to_frame()
    shares = frame["sample"].value_counts(normalize=True).to_dict()
    assert shares == pytest.approx(dict.fromkeys([1, 2, 3, 4], 0.25), abs=0.025)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: IBL(stats.norm(5, 1)), r"decay is norm\(5, 1\), which runs from -inf"),
        (lambda: IBL(stats.uniform(0, -1)), "runs from nan"),
        (lambda: Uniform(2, 1), "the lower one first"),
        (lambda: small(ISAW(sample=stats.uniform(1, 3))).run(), "ISAW: sample drew"),
        (lambda: ibl.Softmax(PAPER), "has no blended values"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_tit_for_tat_does_not_guess_when_the_option_to_copy_is_closed():
    class Closing(ibl.PrisonersDilemma):
        def offer(self, participant):
            return ["defect"] if participant.trial == 3 else self.options

    with pytest.raises(ibl.InputError, match="trial 3: it must choose 'cooperate'"):
        ibl.Simulation([Closing()], ibl.TitForTat(), 2, 5).run()
