from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import GAMBLE, PAPER, small
from scipy import optimize, stats
from test_extending import Delta

import ibl_abm as ibl
from ibl_abm import (
    IBL,
    Inertia,
    InputError,
    RandomChoice,
    RiskySafe,
    Simulation,
    Trials,
    Uniform,
    compare,
    fit,
    replay,
)
from ibl_abm.inference.likelihood.replay import Likelihood

FAST = {"progress": False, "jobs": 1, "rng": 1}
REPEAT = Inertia(RandomChoice())


def repeaters(p, people=12, trials=60, rng=1):
    return small(REPEAT.replace(p=p), participants=people, trials=trials, rng=rng).run()


def p_from(a_rate):
    """The maximum-likelihood p of "repeat or flip a coin", with the lapse."""
    return (1 - 2 * a_rate) / (1 - 0.002)


def test_each_persons_fit_is_the_analytic_one():
    trials = repeaters(Uniform(0.3, 0.8), people=4)
    found = fit(REPEAT, trials, "participant", **FAST)
    table = found.table.set_index("participant")
    assert list(table["p"]) == pytest.approx(list(p_from(trials.a_rate("participant"))), abs=0.01)
    logs = np.log(replay(found.policy, trials, lapse=0.002).set_index("participant")["p_choice"])
    assert list(table["log_likelihood"]) == pytest.approx(list(logs.groupby("participant").sum()))
    assert list(table["bic"] - table["aic"]) == pytest.approx([np.log(60) - 2] * 4)
    for person, row in table.iterrows():
        changes = round(59 * trials.a_rate("participant")[person])

        def drop(rate, changes=changes):
            return stats.binom.logpmf(changes, 59, [changes / 59, rate]) @ [1, -1] - 1.92

        ends = [p_from(optimize.brentq(drop, changes / 59, edge)) for edge in (0.99, 1e-6)]
        assert [row["p_low"], row["p_high"]] == pytest.approx(np.clip(ends, 0, 1), abs=0.015)
    assert len(ibl.Simulation([GAMBLE], found.policy, 4).run()) == 400


def test_profile_intervals_span_what_a_grid_finds():
    trials = small(IBL(4, 1), participants=1, trials=150).run()
    row = fit(IBL(), trials, free=["decay", "noise"], draws=64, **FAST).table.iloc[0]
    grid = pd.MultiIndex.from_product([np.linspace(0.5, 10, 39), np.linspace(0.1, 3.5, 52)])
    likelihood = Likelihood.of(trials, None, 1, 64, 1, 0.002)
    logs = likelihood.by_person([IBL(*point) for point in grid], np.arange(len(grid))[:, None])[0]
    inside = grid[logs[:, 0] >= logs.max() - 1.92].to_frame().to_numpy()
    assert row["log_likelihood"] > logs.max() - 0.2
    assert [row["decay_low"], row["noise_low"]] == pytest.approx(inside.min(axis=0), rel=0.2)
    assert [row["decay_high"], row["noise_high"]] == pytest.approx(inside.max(axis=0), rel=0.2)
    assert "decay ~ noise" in row["ridge"]


@pytest.mark.slow
def test_a_pooled_fit_recovers_ibl_inertia():
    truth = Inertia(IBL(3, 0.8), 0.4)
    trials = small(truth, problems=ibl.tpt.problems("estimation")[1:9], trials=40).run()
    found = fit(PAPER, trials, None, intervals=False, draws=16, **FAST)
    assert found.parameters == ["p", "decay", "noise", "prior", "lapse"]
    assert 15 < found.policy.parameters["prior"] < 60 and found.policy.lapse < 0.03
    decay, noise, p = found.table.loc[0, ["decay", "noise", "p"]]
    assert [decay / noise, p] == pytest.approx([3 / 0.8, 0.4], rel=0.2)
    assert (
        found.table["log_likelihood"][0]
        > np.log(replay(truth, trials, rng=1, lapse=0.002, draws=16)["p_choice"]).sum()
    )


def test_a_difference_between_groups_has_a_bootstrap_over_people():
    groups = {"a": repeaters(Uniform(0.1, 0.5), 25), "b": repeaters(Uniform(0.4, 0.9), 25, rng=2)}
    trials = Trials.concat(groups)
    found = fit(REPEAT, trials, None, differs={"p": "condition"}, **FAST)
    own = [p_from(group.a_rate("participant")) for group in groups.values()]
    expected = [own[1].mean() - own[0].mean(), *stats.ttest_ind(*own[::-1]).confidence_interval()]
    assert found.differences.iloc[0].tolist()[1:] == pytest.approx(expected, abs=0.015)
    assert found.policy["b"].p == found.table["p[b]"][0]


def test_bounds_are_flagged_and_what_is_not_free_stays():
    found = fit(PAPER, repeaters(0.9, 1), free={"p": (0, 0.2)}, draws=8, **FAST)
    assert found.table.loc[0, ["p", "at_bound"]].tolist() == [0.2, "p"]
    assert found.policy[1].base == PAPER.base.replace(prior=7.6)
    assert "at a bound" in repr(found)


@pytest.mark.parametrize("fault", [KeyboardInterrupt, ZeroDivisionError])
def test_ctrl_c_or_one_failure_keeps_the_fits_that_are_done(fault):
    class Fragile(Delta):
        def probabilities(self, batch):
            if (batch.last_outcome == 13).any():
                raise fault
            return super().probabilities(batch)

    frame = repeaters(0.5, 4, 10).to_frame()
    frame.loc[frame["participant"] == 3, "outcome"] = 13
    with pytest.warns(UserWarning, match="Interrupted|The fit of 3 failed"):
        found = fit(Fragile(), Trials(frame), **FAST)
    assert found.table["participant"].tolist() == [1, 2, 4][: 2 if found.interrupted else 3]


@pytest.mark.parametrize(("holdout", "by"), [("participant", None), ("problem", "participant")])
@pytest.mark.slow
def test_compare_finds_the_generating_policy_beside_the_baselines(holdout, by):
    frame = small(Delta(0.5), problems=[GAMBLE] * 3, participants=3, trials=60).run().to_frame()
    trials = Trials(frame.assign(participant=frame["participant"] % 3))
    table = compare([Delta()], trials, holdout, by=by, **FAST).table.set_index("policy")
    assert list(table.index) == ["Delta", "repeat the last choice", "chance"]
    assert table.loc["chance", ["log_loss", "low"]].tolist() == pytest.approx([np.log(2)] * 2)
    assert table["behind_low"]["chance"] > 0


def test_compare_scores_what_was_not_fitted():
    trials = Trials.concat([repeaters(1, 1), repeaters(0, 1, 200)])
    found = compare({}, trials, **FAST)
    assert found.by_unit["repeat the last choice"][2] > 3


@pytest.mark.slow
def test_recover_finds_parameters_and_models():
    policies = {"repeat": REPEAT, "delta": Delta()}
    ranges = {"p": (0.3, 0.9), "rate": stats.loguniform(0.05, 0.9)}
    found = ibl.recover(
        policies, scenario="tpt-estimation", people=8, problems_each=3, ranges=ranges, **FAST
    )
    assert found.summary["r"].min() > 0.85
    assert np.diag(found.confusion).min() > 0.8
    assert "loguniform(0.05, 0.9)" in repr(found)


@pytest.mark.slow
def test_calibrate_takes_trials_without_a_scenario():
    found = ibl.calibrate(REPEAT, "observed", repeaters(0.6, 300, 20), participants=1000, **FAST)
    assert found.parameters["p"] == pytest.approx(0.6, abs=0.04)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: fit(PAPER, t, free="dekay"), "Did you mean 'decay'"),
        (lambda t: fit(PAPER, t, "trial"), "changes within"),
        (lambda t: fit(PAPER, t, lapse=0), "lapse is 0"),
        (lambda t: fit(PAPER, t.to_frame()), "Use read_trials"),
        (lambda t: fit("normalized-rl", t, **FAST), "mean_outcome"),
        (lambda t: compare(["ibl"], t, "problem"), "There is one problem"),
        (lambda t: compare(["ibl"], t, by="participant"), "fall in one fold"),
        (lambda t: ibl.recover("ibl", t), "Give a scenario"),
        (lambda t: ibl.recover("ibl", t, scenario="habit", ranges={"decay": (0, 99)}), "runs from"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(repeaters(0.5, 4, 5))


@pytest.mark.slow
def test_the_commands(cli):
    frame = repeaters(0.5, 3, 20).to_frame()
    frame["participant"] = frame["participant"].map({1: "=1+1", 2: "<b>x</b>", 3: "c"})
    Trials(frame.replace({"choice": {"safe": "<i>$"}})).save("t.csv")
    result = cli(
        "fit t.csv --policy ibl-inertia --set decay=5 --draws 8 --seed 1 --jobs 1 --out out"
    )
    assert result.exit_code == 0, result.output
    fits, page = pd.read_csv("out/fits.csv"), Path("out/report.html").read_text()
    assert fits["participant"].tolist() == ["<b>x</b>", "'=1+1", "c"]
    assert "decay" not in fits and {"noise", "p", "p_low", "lapse", "prior"} <= set(fits)
    assert page.count("data:image/png") == 3 and "<i>" not in page and "--seed 1" in page
    assert "chance" in cli("compare t.csv --policy win-stay-lose-shift --jobs 1").output
    line = "recover t.csv --scenario observed --policy win-stay-lose-shift --range stay=0.5:1:log"
    assert "loguniform(0.5, 1)" in cli(f"{line} --jobs 1").output
    assert "is the data file" in cli("compare t.csv --policy ibl --out t.csv").stderr


def test_ctrl_c_in_compiled_code_is_not_taken_for_one_persons_failure():
    calls = []

    class Stopped(IBL):
        def probabilities(self, batch):
            calls.append(1)
            if len(calls) == 5:
                raise SystemError(
                    "returned a result with an exception set"
                ) from KeyboardInterrupt()
            return super().probabilities(batch)

    people = Simulation([RiskySafe(4, 0.8, 0, 3)], IBL(), 2, 5, rng=1).run()
    with pytest.raises(KeyboardInterrupt):
        fit(Stopped(), people, free=[], jobs=1, progress=False)
