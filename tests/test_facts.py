"""What a replay needs survives saving, joining and filtering, and "observed" keeps the task."""

import numpy as np
import pandas as pd
import pytest
from helpers import GAMBLE, PAPER, ROOT, small
from scipy import stats
from test_situations import Shop

import ibl_abm as ibl
from ibl_abm import IBL, InputError, RiskySafe, Schedule, Trials, read_trials, replay, simulate_like

SOFT = ibl.Softmax(IBL(1, 0, temperature=1), 0.5)


class Cued(ibl.Problem):
    options = ("risky", "safe")

    def situations(self, batch):
        return {"cue": np.where(batch.uniform() < 0.5, "red", "green")}

    def payoffs(self, batch):
        return [3.0 * (batch.situation["cue"] == "red"), 1]


class Blind(Cued):
    hidden = ("cue",)


def through_csv(trials, folder):
    trials.save(folder / "t.csv")
    return read_trials(folder / "t.csv")


def through_parquet(trials, folder):
    trials.save(folder / "t.parquet")
    return read_trials(folder / "t.parquet")


ROUTES = pytest.mark.parametrize("route", [lambda trials, _: trials, through_csv, through_parquet])


@ROUTES
@pytest.mark.parametrize(
    "problems",
    [
        [Cued()],
        [Cued(), GAMBLE],
        [Blind(), Cued()],
        [Shop(), Cued()],
        [GAMBLE, RiskySafe(9, 0.5, 0, 4)],
    ],
    ids=["alone", "no cue", "hidden cue", "other options", "other prior"],
)
def test_each_condition_replays_as_it_was_played(problems, route, tmp_path):
    parts = [
        small(SOFT, problems=[x], participants=3, record="probabilities").run() for x in problems
    ]
    frame = replay(SOFT, route(Trials.concat(dict(enumerate(parts))), tmp_path))
    expected = [row[f"probabilities_{row['choice']}"] for _, row in frame.iterrows()]
    assert frame["p_choice"].tolist() == pytest.approx(expected)


@ROUTES
@pytest.mark.parametrize("fault", ["were delayed", "put into memory"])
def test_a_refusal_stays_with_its_condition(fault, route, tmp_path):
    odd = small(problems=[ibl.Delayed(GAMBLE) if "delayed" in fault else GAMBLE])
    if "memory" in fault:
        odd.remember("risky", -9)
    trials = route(Trials.concat({"odd": odd.run(), "control": small().run()}), tmp_path)
    with pytest.raises(InputError, match=fault):
        replay(PAPER, trials)
    assert replay(PAPER, trials.where(condition="control"))["p_choice"].notna().all()


def test_format_1_kept_its_facts_in_info():
    assert (
        "Situation:       shape" in read_trials(ROOT / "tests/stored/trials-1.parquet").describe()
    )
    old = read_trials(ROOT / "tests/stored/simulated-1.parquet")
    frame = replay(SOFT, old)
    assert frame["p_choice"].tolist() == pytest.approx(
        [row[f"probabilities_{row['choice']}"] for _, row in frame.iterrows()]
    )


def test_a_file_of_format_2_opens():
    frame = replay(SOFT, read_trials(ROOT / "tests/stored/trials-2.parquet"))
    assert frame["p_choice"].tolist() == pytest.approx(
        [row[f"probabilities_{row['choice']}"] for _, row in frame.iterrows()]
    )


def test_hidden_trials_are_not_missed_ones():
    frame = small(participants=3).run().to_frame()
    trials = Trials(frame[(frame["trial"] != 15) | (frame["participant"] != 1)])
    assert "20 a problem; 59 choices, 1 missed" in trials.describe()
    late = trials.where(trial=range(11, 21))
    assert "10 a problem; 29 choices, 1 missed" in late.describe()
    assert "5 a problem; 15 choices, 0 missed" in trials.where(trial=range(1, 11, 2)).describe()
    assert not any("missed" in note for note in late.suspicions())


def test_joining_keeps_large_whole_numbers():
    joined = Trials.concat([small().run().assign(code=2**60 + 1), small().run()])
    assert joined.to_frame()["code"][0] == 2**60 + 1 and joined.to_frame()["code"][0] != 2**60


def paid_by_half(trials):
    left = trials.where(choice="left").assign(late=lambda frame: frame["trial"] > 30)
    return left.mean_outcome("late").tolist()


def learning(p_left, **settings):
    problem = Schedule(ibl.ProbabilityLearning(), {"p_left": p_left})
    return small(problems=[problem], trials=60, **settings).run()


@pytest.mark.parametrize("people", [3, 40])
def test_observed_keeps_a_reversal(people):
    design = learning({1: 0.94, 31: 0.13}, participants=people)
    again = Trials.concat([simulate_like(design, "random", "observed", seed) for seed in range(5)])
    assert paid_by_half(again) == pytest.approx([0.94, 0.13], abs=0.15 if people < 9 else 0.04)


def counterbalanced(first, second):
    parts = [
        small(problems=[x], participants=10, trials=60, rng=n).run()
        for n, x in enumerate([first, second])
    ]
    return Trials.concat(parts)


@pytest.mark.parametrize(
    "make",
    [
        lambda: counterbalanced(ibl.ProbabilityLearning(0.7), ibl.ProbabilityLearning(0.3)),
        lambda: counterbalanced(*(ibl.Gambles({x: [0, 10], y: [4, 6]}) for x, y in ("ab", "ba"))),
        lambda: counterbalanced(
            *(Schedule(ibl.ProbabilityLearning(x), {"p_left": {31: 1 - x}}) for x in (0.9, 0.1))
        ),
        lambda: small(
            problems=[ibl.Markov(ibl.ProbabilityLearning(), {"p_left": (0.9, 0.1)})], trials=100
        ).run(),
    ],
    ids=["means", "spreads", "reversals", "restless"],
)
def test_observed_refuses_people_who_met_different_payoffs(make):
    with pytest.raises(InputError, match="differ in what"):
        simulate_like(make(), PAPER, "observed")


@pytest.mark.parametrize("seed", range(4))
def test_observed_accepts_payoffs_that_stand_still_whatever_people_make_of_them(seed):
    normal = ibl.Gambles({"risky": stats.norm(3, 2), "safe": stats.expon(3)})
    problems = [*ibl.tpt.problems("estimation")[:20], normal]
    design = small(IBL(5, 0.2), problems=problems, trials=60, rng=seed).run()
    again = simulate_like(design, "random", "observed", seed)
    gaps = again.where(choice="safe").mean_outcome("problem") - pd.Series(
        [x.safe for x in problems[:20]], range(1, 21)
    )
    assert gaps.abs().max() < 1e-9


def test_frequent_reversals_in_a_small_sample_are_kept():
    def pays(p):
        return {"left": {1: p, 0: 1 - p}, "right": {1: 1 - p, 0: p}}

    def better(trials):
        frame = trials.to_frame()
        return (frame["choice"].eq("left") == ((frame["trial"] - 1) // 10 % 2 == 0)).mean()

    stages = {trial: pays(0.3 if trial // 10 % 2 else 0.7) for trial in range(1, 100, 10)}
    task, policy = ibl.Schedule(ibl.Gambles(pays(0.7)), {"gambles": stages}), ibl.IBL(5, 1.5)
    trials = ibl.Simulation([task], policy, participants=10, rng=1).run()
    again = np.mean([better(ibl.simulate_like(trials, policy, rng=seed)) for seed in range(4)])
    assert again == pytest.approx(better(trials), abs=0.04)
    assert again > 0.56


def test_a_situation_that_looks_like_a_blank_comes_back_from_csv(tmp_path):
    class Warned(ibl.Problem):
        options = ("a", "b")

        def situation(self, participant):
            return {"warning": ["None", "NA", "loud"][participant.rng.integers(3)]}

        def pay(self, option, participant):
            return float(option == "a")

    trials = ibl.Simulation([Warned()], ibl.IBL(), participants=2, trials=12, rng=1).run()
    trials.save(tmp_path / "warned.csv")
    reopened = ibl.read_trials(tmp_path / "warned.csv")
    assert reopened.to_frame()["warning"].tolist() == trials.to_frame()["warning"].tolist()
