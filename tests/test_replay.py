import math

import numpy as np
import pandas as pd
import pytest
import reference
from helpers import GAMBLE, PAPER, small
from test_extending import CloseCallInertia, Delta, SmallCloseCall, SmallDelta
from test_policies import POLICIES, PROBLEMS
from test_situations import Shop

import ibl_abm as ibl
from ibl_abm import IBL, Inertia, InputError, RandomChoice, Simulation, Trials, Uniform, replay

pytestmark = pytest.mark.filterwarnings("ignore:The likelihood is approximate")


def chances(policy, trials, **options):
    return replay(policy, trials, rng=1, **options)["p_choice"].to_numpy()


def simulated_chances(trials):
    frame = trials.to_frame()
    return [row[f"probabilities_{row['choice']}"] for _, row in frame.iterrows()]


@pytest.mark.parametrize("policy", [IBL(3, 1), IBL(3, 1, temperature=0.5), IBL(10, 0.3), IBL(0, 0)])
@pytest.mark.parametrize("problem", [GAMBLE, ibl.RiskySafe(3, 0.8, 0, 3)], ids=["apart", "shared"])
def test_the_likelihood_is_that_of_the_simulation(policy, problem):
    """Many people live through one history, and the share who would take each choice counts."""
    person = small(PAPER, problems=[problem], participants=1).run()
    frame, shares = person.to_frame(), []
    paid = ibl.Schedule(ibl.RiskySafe(0, 0, 0, 3), {"low": frame["outcome"].tolist()})

    class Guided(ibl.Policy):
        def probabilities(self, batch):
            chosen = batch.index(frame["choice"][batch.trial - 1])
            shares.append(policy.probabilities(batch)[chosen].mean())
            return batch.best([chosen == 0, chosen == 1])

    Simulation([paid], Guided(), 20_000, 20, prior=person.info["prior"], rng=1).run()
    assert chances(policy, person, draws=8192) == pytest.approx(shares, abs=0.02)


def test_the_quick_path_for_mixtures_gives_what_copies_do():
    class Same(Inertia):
        pass

    trials = small(problems=ibl.tpt.problems("estimation")[:3]).run()
    slow = chances(Same(PAPER.base, PAPER.p), trials, draws=4096)
    assert chances(PAPER, trials, draws=4096) == pytest.approx(slow, abs=0.006)
    three = ibl.Gambles({"a": {4: 0.8, 0: 0.2}, "b": {3: 1}, "c": {9: 0.3, 0: 0.7}})
    trials = small(problems=[three]).run()  # only two options have a term integrated exactly
    slow = chances(Same(PAPER.base, PAPER.p), trials)
    assert chances(PAPER, trials) == pytest.approx(slow, abs=1e-12)


def test_a_choice_that_no_draw_makes_has_its_exact_small_chance():
    rows = {"trial": [1, 2, 3], "choice": ["a", "b", "a"], "outcome": [0, 9, 0]}
    policy, trials = IBL(2, 0.25, prior=10), ibl.read_trials(pd.DataFrame(rows))
    noise = np.random.default_rng(1).logistic(0, 0.25, (4, 2_000_000))
    weights = np.exp((-2 * np.log([[3], [2], [3], [1]]) + noise) / (0.25 * np.sqrt(2)))
    values = 10 * weights[0] / weights[:2].sum(0), [10, 9] @ weights[2:] / weights[2:].sum(0)
    exact = np.mean(values[0] > values[1])
    assert exact < 1 / 64
    assert chances(policy, trials, draws=32)[2] == pytest.approx(exact, rel=0.3)


@pytest.mark.parametrize("name", POLICIES)
def test_every_policys_chances_are_calibrated_on_its_own_choices(name):
    """The mean of 1 / p over choices drawn with chance p is the number of possible options."""
    policy = ibl.Lapse(POLICIES[name], 0.3)
    scenario = type("Game", (Simulation,), {"problems": [PROBLEMS["dilemma"]]})
    trials = scenario(policy=policy, participants=200, trials=10, rng=1).run()
    found = chances(policy, trials, scenario=scenario, draws=64, trait_draws=9)
    assert np.mean(1 / found) == pytest.approx(2, abs=0.12)


@pytest.mark.parametrize(
    ("policy", "settings"),
    [
        (SmallDelta(), {}),
        (Delta(), {"feedback": {3: "none", 6: "full", 12: "partial"}}),
        (ibl.Softmax(IBL(1, 0, temperature=1, loss_aversion=2, sensitivity=0.5)), {}),
        (
            ibl.Softmax(IBL(1, 0, temperature=1, mismatch=2, similarity={"price": ibl.Linear(10)})),
            {"problems": [Shop()], "feedback": "full"},
        ),
        (ibl.Softmax(IBL(1, 0, other_weight=0.5)), {"problems": [PROBLEMS["dilemma"]]}),
        (ibl.NormalizedRL(start=1), {"problems": [PROBLEMS["sampling"]]}),
    ],
)
def test_a_policy_without_noise_replays_exactly(policy, settings):
    trials = small(policy, record="probabilities", **settings).run()
    assert chances(policy, trials, draws=4) == pytest.approx(simulated_chances(trials))


def test_both_forms_of_a_noisy_rule_agree():
    trials = small(participants=2).run()
    batch, one = (
        chances(cls(IBL(3, 1)), trials, draws=1500) for cls in (CloseCallInertia, SmallCloseCall)
    )
    assert one == pytest.approx(batch, abs=0.05)


@pytest.mark.parametrize(
    "policy", [PAPER, ibl.ISAW(), SmallDelta()], ids=["ibl", "traits", "small"]
)
def test_only_that_persons_earlier_trials_count(policy):
    frame = small(participants=3).run().to_frame()
    changed = frame.copy()
    later = (frame["trial"] > 10) | (frame["participant"] == 2)
    changed.loc[later, ["choice", "outcome"]] = ["safe", 7.0]
    before, after = (chances(policy, Trials(x), draws=32, trait_draws=8) for x in (frame, changed))
    assert after[~later] == pytest.approx(before[~later], abs=1e-12)
    assert not np.allclose(after[later], before[later])


def test_a_filter_hides_trials_from_the_score_but_not_from_memory():
    trials = small().run()
    whole = replay(PAPER, trials, rng=1).query("participant == 3 and trial > 10")
    assert (
        chances(PAPER, trials.where(participant=3, trial=range(11, 21))).tolist()
        == whole["p_choice"].tolist()
    )


def one_person(choices, outcomes):
    trials = range(1, len(choices) + 1)
    columns = {"trial": trials, "choice": choices, "outcome": outcomes}
    return Trials(pd.DataFrame({"participant": 1, "problem": 1, **columns}), ("a", "b"))


def test_on_a_missed_trial_time_passes_and_nothing_else():
    trials = one_person([None, "a", None, "a", "b"], [9, 4, 9, np.nan, 1])
    policy = Inertia(ibl.Softmax(IBL(1, 0, 30, temperature=1), 0.1), 0.5)
    frame = replay(policy, trials, record="blended_values")
    value = reference.blended_value([(2, "a", 4)], "a", 4, 1, 1)
    assert frame["blended_values_a"][3] == pytest.approx(value)
    expected = [np.nan, 0.5, np.nan, 0.5 + 0.5 / (1 + math.exp(0.1 * (30 - value)))]
    assert frame["p_choice"][:4].tolist() == pytest.approx(expected, nan_ok=True)
    gapless = one_person(["a", "b"], [4, 1])
    for learner in (Delta(), SmallDelta(), ibl.WinStayLoseShift(0.9, 0.8)):
        assert chances(learner, one_person([None, "a", None, "b"], [0, 4, 0, 1]))[
            1::2
        ] == pytest.approx(chances(learner, gapless))


def test_traits_are_integrated_for_each_person_over_all_their_problems():
    frame = one_person(list("aaaaaa"), [0] * 6).to_frame()
    trials = Trials(pd.concat([frame, frame.assign(problem=2)]), ("a", "b"))
    found = chances(Inertia(RandomChoice(), Uniform(0, 1)), trials, trait_draws=512)
    # The integral of ((1 + p) / 2)^10 over p, and two first choices at even odds.
    assert found.prod() == pytest.approx(0.25 * 2 * (1 - 0.5**11) / 11, rel=1e-3)


def test_the_lapse_is_explicit():
    trials, stubborn = one_person(["a", "b"], [0, 0]), Inertia(RandomChoice(), 1)
    assert chances(stubborn, trials).tolist() == [0.5, 0]
    assert chances(stubborn, trials, lapse=0.1).tolist() == pytest.approx([0.5, 0.05])


def test_a_state_that_depends_on_noise_is_called_approximate():
    with pytest.warns(UserWarning, match="approximate"):
        replay("ibl-surprise", small().run(), draws=4)


def test_a_scenarios_hooks_run():
    class Warned(Simulation):
        problems = {"x": GAMBLE, "y": GAMBLE}

        def before_trial(self, trial):
            if trial == 5:
                self.remember("risky", -9, problem="y")
            if trial == 9:
                self.policy = Inertia(self.policy, 0.7)

    policy = ibl.Softmax(IBL(1, 0, temperature=1))
    trials = Warned(policy=policy, participants=3, trials=12, record="probabilities", rng=1).run()
    some = trials.where(participant=[1, 2, 6])
    assert chances(policy, some, scenario=Warned) == pytest.approx(simulated_chances(some))
    with pytest.raises(InputError, match="Give that scenario"):
        replay(policy, trials)


def test_a_design_is_simulated_with_its_people_problems_and_lengths():
    frame = small(problems=[GAMBLE, GAMBLE], participants=3).run().to_frame()
    frame = frame.assign(participant=frame["participant"] % 3, age=frame["participant"] % 3 + 20)
    design = Trials(frame[frame["trial"] <= 10 + frame["participant"]])
    scenario = type("S", (Simulation,), {"problems": [GAMBLE, GAMBLE], "record": ["p"]})
    again = ibl.simulate_like(design, Inertia(IBL(), Uniform(0, 1)), scenario, rng=1).to_frame()
    keys = ["participant", "problem", "trial", "age"]
    assert again[keys].equals(design.to_frame()[keys])
    assert again.groupby("participant")["p"].nunique().tolist() == [1, 1, 1]
    observed = ibl.simulate_like(design, "random", "observed", rng=1).to_frame()
    assert set(zip(observed["choice"], observed["outcome"], strict=True)) == {
        ("risky", 4),
        ("risky", 0),
        ("safe", 3),
    }


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        ("normalized-rl", {}, "Give the problem a `mean_outcome`"),
        (PAPER, {"record": "blended"}, "unknown quantity"),
        (PAPER, {"draws": 10**9}, "draws is"),
        (PAPER, {"scenario": "iowa-gambling"}, "has the options"),
        (PAPER, {"scenario": "hot-stove"}, "has no problem 1"),
        (ibl.PolicyBy("participant", {1: PAPER}), {}, "no policy for participant"),
    ],
)
def test_bad_input_is_named(policy, options, message):
    with pytest.raises(InputError, match=message):
        replay(policy, small().run(), **options)


def test_observed_payoffs_keep_each_problems_feedback_or_are_refused():
    design = small(problems=[ibl.Feedback(GAMBLE, kind) for kind in ("none", "full")]).run()
    again = ibl.simulate_like(design, PAPER, "observed").to_frame()
    assert again["feedback"].equals(design.to_frame()["feedback"])
    with pytest.raises(InputError, match="differ in their feedback"):
        ibl.simulate_like(Trials(design.to_frame().assign(problem=1)), PAPER, "observed")
    gains = small(problems=[GAMBLE, ibl.RiskySafe(-1, 0.8, -5, -2)], trials=60).run().to_frame()
    with pytest.raises(InputError, match=r"differ in what '(risky|safe)' paid"):
        ibl.simulate_like(Trials(gains.assign(problem=1)), PAPER, "observed")
    short = design.where(lambda frame: frame["trial"] <= 10 * frame["problem"])
    with pytest.raises(InputError, match="from 10 to 20 trials"):
        ibl.calibrate(PAPER, "observed", short)


def test_a_scenario_like_the_data_has_their_offers_and_forced_choices():
    rows = [
        (person, "p", trial, choice, pay, trial == 2, person == 2 or trial != 3)
        for person, choices in ((1, "abaab"), (2, "babba"))
        for trial, (choice, pay) in enumerate(((x, float(x == "a")) for x in choices), start=1)
    ]
    names = ["participant", "problem", "trial", "choice", "outcome", "forced", "open_b"]
    data = Trials(pd.DataFrame(rows, columns=names))
    sim = ibl.scenario_like(data)(policy=RandomChoice(), participants=40, rng=1)
    frame = sim.run().to_frame().assign(like=lambda x: 2 - x.participant % 2)
    chosen = frame.groupby(["like", "trial"])["choice"].agg(lambda x: "".join(sorted(set(x))))
    assert chosen[1].tolist() == ["ab", "b", "a", "ab", "ab"] and chosen[2, 2] == "a"
    assert frame["outcome"].equals((frame["choice"] == "a").astype(float))
    assert 2 not in sim.history.rate("a", "trial").index
    assert (
        ibl.scenario_like(data, ibl.Gambles({"a": 7, "b": 7}))(trials=2, rng=1).run().mean_outcome()
        == 7
    )
    with pytest.raises(InputError, match="Give the problem the options of the trials"):
        ibl.scenario_like(data, ibl.Gambles({"a": 7, "c": 7}))


def test_in_a_scenario_like_the_data_each_stops_with_its_person_and_gets_its_payoffs():
    rows = [
        (person, 1, trial, "ab"[trial % 2], 10 * person + trial)
        for person, length in ((1, 2), (2, 2), (3, 5))
        for trial in range(1, length + 1)
    ]
    frame = pd.DataFrame(rows, columns=["participant", "problem", "trial", "choice", "outcome"])
    data = ibl.read_trials(
        frame.assign(a=frame.outcome, b=frame.outcome), columns={"payoffs": {"a": "a", "b": "b"}}
    )
    played = ibl.scenario_like(data)(participants=600, rng=1).run().to_frame()
    assert played["outcome"].tolist() == frame["outcome"].tolist() * 200
