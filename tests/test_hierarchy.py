"""Population fits."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import GAMBLE, small
from scipy import stats
from scipy.special import ndtr
from test_fitting import FAST, REPEAT, repeaters

import ibl_abm as ibl
from ibl_abm import InputError, Policy, Simulation, Trials, Uniform, fit, parameter, replay
from ibl_abm.data.intervals import correlation_interval
from ibl_abm.inference.population import chains, sampler

PEOPLE = Uniform(0.2, 0.9)


@pytest.fixture(scope="module")
def trials():
    return repeaters(PEOPLE, 12, 40)


@pytest.fixture(scope="module")
def found(trials):
    return fit(REPEAT, trials, **FAST)


@pytest.mark.parametrize("exact", [False, True])
def test_the_posterior_is_that_of_a_grid(trials, found, exact, monkeypatch):
    if exact:
        monkeypatch.setattr(chains.Draws, "vague", lambda *_: np.array([True]))
        monkeypatch.setattr(sampler, "_FEWEST_ROUNDS", 6)
        found = fit(REPEAT, trials, **FAST)
    scores, centres = np.linspace(-5, 5, 1001), np.linspace(-2, 2, 81)
    spreads = np.exp(np.linspace(-4, 1.5, 56))
    switches = (39 * trials.a_rate("participant")).round().to_numpy()
    likelihood = stats.binom.pmf(switches[:, None], 39, (1 - 0.998 * ndtr(scores)) / 2)
    density = stats.norm.pdf(scores, centres[:, None, None], spreads[:, None])
    each = density @ likelihood.T
    prior = np.outer(stats.norm.pdf(centres), stats.norm.pdf(np.log(spreads), math.log(0.3)))
    joint = prior * each.prod(axis=2)
    joint /= joint.sum()
    own = np.einsum("csi,csz->iz", joint[..., None] / each, density) * likelihood

    def quantiles(weights, grid):
        return np.interp(
            [0.5, 0.025, 0.975], (weights.cumsum() - weights / 2) / weights.sum(), grid
        )

    row, table = found.population.loc["p"], found.table
    expected = ndtr(quantiles(joint.sum(axis=1), centres))
    assert list(row[["centre", "centre_low", "centre_high"]]) == pytest.approx(expected, abs=0.025)
    widths = (ndtr(centres[:, None] + spreads) - ndtr(centres[:, None] - spreads)).ravel() / 2
    expected = quantiles(joint.ravel()[widths.argsort()], np.sort(widths))
    assert list(row[["spread", "spread_low", "spread_high"]]) == pytest.approx(expected, abs=0.025)
    assert list(table["p"]) == pytest.approx(ndtr(own @ scores / own.sum(axis=1)), abs=0.025)
    ends = ndtr([quantiles(x, scores)[1:] for x in own])
    assert abs(table[["p_low", "p_high"]].to_numpy() - ends).mean() < 0.015
    assert found.converged and "converged" in repr(found)


def test_a_seed_repeats_the_fit_however_the_people_are_split(trials, found, monkeypatch):
    monkeypatch.setattr(sampler, "_CELLS", 200)
    assert fit(REPEAT, trials, **FAST).table.equals(found.table)


def test_the_population_can_be_simulated(found):
    table = Simulation([GAMBLE], found.policy, 4000, 2, record=["p"], rng=1).run().to_frame()
    low, middle, high = table["p"].quantile([0.1587, 0.5, 0.8413])
    expected = list(found.population.loc["p", ["centre", "spread"]])
    assert [middle, (high - low) / 2] == pytest.approx(expected, abs=0.02)


def test_replay_gives_fitted_people_their_own_values(trials, found):
    logs = np.log(replay(found, trials).set_index("participant")["p_choice"])
    assert list(logs.groupby("participant").sum()) == pytest.approx(found.table["log_likelihood"])
    start = Trials(trials.to_frame().query("trial < 30 and participant == 3"))
    assert replay(found, start)["p_choice"].equals(
        replay(found.policies[3], start, lapse=0.002)["p_choice"]
    )


def test_a_stranger_with_a_known_id_is_learned_from_earlier_trials_alone(found):
    def chances(choices):
        rows = {"participant": 3, "trial": range(1, 41), "choice": choices, "outcome": 3.0}
        return replay(found, ibl.read_trials(pd.DataFrame(rows), options=["risky", "safe"]))[
            "p_choice"
        ]

    steady, changed = chances(["safe"] * 40), chances(["safe"] * 20 + ["risky", "safe"] * 10)
    assert steady[1] == pytest.approx((1 + 0.998 * found.policy.p.mean()) / 2, abs=0.002)
    assert steady[1:].is_monotonic_increasing and steady[39] > steady[1] + 0.1
    assert list(steady[:20]) == pytest.approx(list(changed[:20]))


def test_groups_and_covariates():
    ages = np.linspace(20, 60, 24)
    policies = [REPEAT.replace(p=0.1 + 0.015 * (age - 20)) for age in ages]
    played = Simulation([GAMBLE], policies, 24, 80, rng=1).run()
    played = played.assign(age=lambda x: ages[x["participant"] - 1])
    played = played.assign(group=lambda x: np.where(x["age"] < 40, "young", "old"))
    slope = fit(REPEAT, played, differs={"p": "age"}, **FAST).differences.iloc[0]
    assert (
        slope["difference"] == "p per age" and 0.008 < slope["low"] < 0.015 < slope["high"] < 0.025
    )
    groups = fit(REPEAT, played, differs={"p": "group"}, **FAST)
    assert list(groups.population["centre"]) == pytest.approx([0.56, 0.24], abs=0.07)
    assert groups.differences["low"][0] < -0.31 < groups.differences["high"][0] < -0.1
    assert groups.policy["old"].p.mean() > groups.policy["young"].p.mean()
    assert groups.table.columns[:3].tolist() == ["participant", "group", "p"]
    with pytest.raises(InputError, match="value of group 'child'"):
        replay(groups, played.assign(group="child"))


def test_a_difference_between_groups_is_not_taken_for_one_between_people():
    groups = Trials.concat({"a": repeaters(0.1, 6, 30), "b": repeaters(0.9, 6, 30)})
    result = fit(REPEAT, groups, differs={"p": "condition"}, **FAST)
    assert result.population["determined"].max() < 0.4


def test_an_estimate_lies_in_its_interval_where_the_choices_say_little():
    table = fit(ibl.QLearning(), repeaters(0, 8, 30), **FAST).table
    assert table["precision"].between(table["precision_low"], table["precision_high"]).all()


def test_a_condition_within_people_is_compared_within_them():
    own = np.linspace(0.15, 0.7, 12)
    frames = [
        Simulation([GAMBLE], [REPEAT.replace(p=p) for p in own + shift], 12, 300, rng=seed)
        .run()
        .to_frame()
        .assign(problem=seed, drug=name)
        for seed, (name, shift) in enumerate([("off", 0), ("on", 0.15)])
    ]
    result = fit(REPEAT, Trials(pd.concat(frames)), differs={"p": "drug"}, **FAST)
    change, off = result.differences.iloc[0], result.population.loc["p[off]"]
    assert 0.05 < change["low"] < 0.15 < change["high"]
    assert change["high"] - change["low"] < 0.8 * (off["centre_high"] - off["centre_low"])
    assert result.policies[12, "on"].p == pytest.approx(result.table["p[on]"][11])


class Streak(Policy):
    """A user's policy, for one participant and with a whole number."""

    length: int = parameter(2, low=1, high=6)

    def choose(self, participant):
        stays = participant.options[(participant.trial - 1) // self.length % 2]
        return {x: 0.9 if x == stays else 0.1 for x in participant.options}


def test_a_users_policy_with_a_whole_number():
    people = Simulation([GAMBLE], [Streak(2), Streak(4)], 6, 16, rng=1).run()
    result = fit(Streak(), people, **FAST)
    assert [x.length for x in result.policies.values()] == [2, 4] * 3


class Derived(ibl.Inertia):
    def __post_init__(self):
        math.sqrt(self.p)


class Tiring(Simulation):
    problems = [GAMBLE]

    def before_trial(self, trial):
        if trial == 3:
            self.policy = self.policy.replace(p=self.policy.p / 2)


@pytest.mark.parametrize(
    ("people", "policy", "scenario", "reason"),
    [
        (4, REPEAT, None, "at least 5 people"),
        (5, Derived(ibl.RandomChoice()), None, "__post_init__"),
        (5, REPEAT, Tiring, "hooks"),
    ],
)
@pytest.mark.slow
def test_where_there_can_be_no_population_each_is_fitted(people, policy, scenario, reason):
    how = {"scenario": scenario, "intervals": False, "free": {"p": (0.4, 0.41)}}
    result = fit(policy, repeaters(0.5, people, 4), **how, **FAST)
    assert (result.by, len(result.table)) == ("participant", people) and reason in repr(result)


def test_hooks_that_swap_the_policy_run_under_a_population():
    class Random(Simulation):
        problems = [GAMBLE]

        def before_trial(self, trial):
            if trial == 15:
                self.policy = ibl.RandomChoice()

    people = small(REPEAT.replace(p=0.9), Random, participants=8, trials=30).run()
    assert fit(REPEAT, people, scenario=Random, **FAST).population["centre_low"]["p"] > 0.6


def test_a_fit_that_runs_out_of_rounds_says_so(trials, monkeypatch):
    monkeypatch.setattr(sampler, "_MOST_ROUNDS", 1)
    with pytest.warns(UserWarning, match="Not converged: the chains disagree about p"):
        assert not fit(REPEAT, trials, **FAST).converged


def test_ctrl_c_keeps_the_last_round(trials, found, monkeypatch, cli):
    chain, calls = sampler.chain, []

    def stopped(*arguments):
        calls.append(1)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return chain(*arguments)

    monkeypatch.setattr(sampler, "chain", stopped)
    trials.save("t.csv")
    result = cli("fit t.csv --policy ibl-inertia --free p --seed 1 --jobs 1 --out out")
    assert result.exit_code and "Interrupted" in result.output and "not converged" in result.output
    assert len(pd.read_csv("out/fits-unfinished.csv")) == 12
    assert Path("out/population-unfinished.csv").exists() and not Path("out/fits.csv").exists()


def test_a_large_population_starts_from_a_few_of_its_people():
    result = fit(REPEAT, repeaters(PEOPLE, 60, 30), **FAST)
    assert result.converged and result.population["centre"]["p"] == pytest.approx(0.55, abs=0.08)


@pytest.mark.parametrize("holdout", ["participant", "later"])
def test_compare_gives_the_share_of_people_that_each_policy_suits(holdout):
    wsls = ibl.WinStayLoseShift(0.9, 0.9, aspiration=3)
    people = Simulation([GAMBLE], [wsls, *[REPEAT.replace(p=0.8)] * 3], 12, 40, rng=1).run()
    table = ibl.compare({"wsls": wsls}, people, holdout, folds=2, free={"wsls": []}, **FAST).table
    shares = table.set_index("policy")["best_for"]
    assert shares.to_dict() == {"repeat the last choice": 0.75, "wsls": 0.25, "chance": 0}


def test_later_trials_are_not_fitted():
    rows = {"trial": range(1, 21), "choice": ["a"] * 10 + ["b", "a"] * 5, "outcome": 0}
    table = ibl.compare({}, ibl.read_trials(pd.DataFrame(rows)), "later", by=None, **FAST).table
    assert list(table["log_loss"]) == pytest.approx([np.log(2), -np.log(0.001)])


@pytest.mark.slow
def test_reliability_tells_stable_people_from_changing_ones():
    first, second = (repeaters(PEOPLE, 20, 150, rng).to_frame() for rng in (1, 2))
    halves = ibl.reliability(REPEAT, Trials(first), **FAST).iloc[0]
    assert 0.3 < halves["low"] < halves["r"] < halves["spearman_brown"] < 1
    both = Trials(pd.concat([first.assign(day=1), second.assign(day=2, problem=2)]))
    retest = ibl.reliability(REPEAT, both, "day", **FAST).iloc[0]
    assert retest["low"] < 0 < retest["high"]


def test_the_interval_of_a_correlation_is_right_for_skewed_values():
    normals = np.random.default_rng(1).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], (600, 30))
    truth = np.expm1(0.6 / 4) / np.expm1(1 / 4)
    ends = np.array([correlation_interval(*np.exp(own.T / 2))[1:] for own in normals])
    assert 0.9 < np.mean((ends[:, 0] < truth) & (truth < ends[:, 1])) < 0.98


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: fit(REPEAT, t.assign(x=1), differs={"p": "x"}), "is 1 for everyone"),
        (
            lambda t: fit(REPEAT, t.assign(x=lambda f: f.participant > 2), differs={"p": "x"}),
            "only 2",
        ),
        (lambda t: fit(REPEAT, t.assign(x=np.nan), differs={"p": "x"}), "empty"),
        (lambda t: ibl.reliability(REPEAT, t, "participant"), "has 12 values"),
        (lambda t: ibl.reliability("random", t), "No parameter"),
        (lambda t: ibl.compare({}, t, "late"), "Did you mean 'later'"),
    ],
)
def test_bad_input_is_named(trials, call, message):
    with pytest.raises(InputError, match=message):
        call(trials)


@pytest.mark.slow
def test_the_report_says_when_a_model_loses_to_repeating(trials, cli):
    trials.save("t.csv")
    result = cli("fit t.csv --policy pvl-delta --free consistency --seed 1 --jobs 1 --out out")
    assert result.exit_code == 0, result.output
    page = " ".join(Path("out/report.html").read_text().split())
    assert "worse than</span> repeating the last choice" in page
    assert "How strongly higher values are preferred." in page and page.count("data:image") == 3
    assert pd.read_csv("out/population.csv")["parameter"].tolist() == ["consistency"]
    assert (
        "spearman_brown"
        in cli("reliability t.csv --policy q-learning --free rate --seed 1 --jobs 1").output
    )


def test_ctrl_c_keeps_the_policies_that_were_compared(trials):
    class Stopped(Policy):
        def probabilities(self, batch):
            raise KeyboardInterrupt

    with pytest.warns(UserWarning, match="Interrupted before Stopped"):
        table = ibl.compare(["random", Stopped()], trials, "later", **FAST).table
    assert set(table["policy"]) == {"random", "chance", "repeat the last choice"}


def test_people_at_both_ends_of_a_range_are_pointed_out(found):
    people = Trials.concat([repeaters(1, 8, 80), repeaters(0, 8, 80)])
    assert "p pile up at the ends" in repr(fit(REPEAT, people, **FAST))
    assert not found.cautions
