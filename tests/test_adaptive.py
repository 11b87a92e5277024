import math

import numpy as np
import pandas as pd
import pytest
import reference
from helpers import ROOT, small

import ibl_abm as ibl
from ibl_abm import AdaptiveIBL, Gambles, InputError, Simulation, preset, score, tpt
from ibl_abm.inference.parallel import Workers
from ibl_abm.studies import inertia, inertia_report
from ibl_abm.studies.adaptive import check_estimation
from ibl_abm.studies.joint import JointFit

RAW = ROOT.parent / "shared/data/tpt-raw/RawDecExpEst.zip"
POLICY = preset("ibl-adaptive")


def three_options(scale=1.0, shift=0.0):
    amounts = {"a": [0, 4, 9], "b": [3], "c": [-5, 6]}
    return Gambles({name: [scale * x + shift for x in own] for name, own in amounts.items()})


def test_it_follows_its_equations():
    own, options = POLICY.parameters, "abc"
    assert len(own) == 10
    trials = small(
        POLICY, problems=[three_options()], participants=1, trials=60, record="probabilities"
    )
    seen, last, letdown, switching = [], None, 0, own["restlessness"]
    recent, usual = dict.fromkeys(options, 0), dict.fromkeys(options, 0)
    for row in trials.run().to_frame().itertuples():
        values = {
            x: reference.blended_value(seen, x, row.trial, own["decay"], own["temperature"], None)
            for x in {option for _, option, _ in seen}
        }
        span = np.ptp([outcome for _, _, outcome in seen] or [0]) or 1
        stay = own["steadiness"] * math.log(1 / switching - 1) - own["disappointment"] * letdown
        pulls = [
            (
                -own["precision"] * ((max(values.values()) - values[x]) / span) ** (1 / 3)
                if x in values
                else own["novelty"]
            )
            + own["persistence"] * recent[x]
            + own["habit"] * usual[x]
            + stay * (x == last)
            for x in options
        ]
        found = [getattr(row, f"probabilities_{x}") for x in options]
        assert found == pytest.approx(np.exp(pulls) / np.exp(pulls).sum(), abs=1e-5)
        seen.append((row.trial, row.choice, row.outcome))
        span = np.ptp([outcome for _, _, outcome in seen]) or 1
        letdown = max(values.get(row.choice, row.outcome) - row.outcome, 0) / span
        if last:
            switching += (own["rate"] + (1 - own["rate"]) / row.trial) * (
                (row.choice != last) - switching
            )
        for x in options:
            recent[x] += 0.5 * ((x == row.choice) - recent[x])
            usual[x] += own["rate"] * ((x == row.choice) - usual[x])
        last = row.choice


@pytest.mark.parametrize(("scale", "shift"), [(1000, 0), (0.001, 0), (1, -500)])
def test_the_scale_of_payoffs_does_not_matter(scale, shift):
    first, second = (
        small(POLICY, problems=[problem], trials=100).run().to_frame()["choice"]
        for problem in (three_options(), three_options(scale, shift))
    )
    assert first.equals(second)


def test_it_fits_the_averages_and_the_trend_of_the_estimation_set():
    rates = Simulation(tpt.problems("estimation"), POLICY, 500, rng=1).run().rates()
    table = score(rates, tpt.human("estimation"))
    assert table["msd"].sum() < 0.009
    assert table["r"]["A"] > 0.98 and table["mse"]["A"] < 0.0008


@pytest.mark.skipif(not RAW.exists(), reason="the raw TPT archive is not at hand")
def test_people_in_the_raw_trials():
    people = ibl.read_tpt(RAW)
    check_estimation(people)
    assert (
        -np.log(ibl.replay(POLICY, people, lapse=0.002).query("trial > 1")["p_choice"]).mean()
        < 0.265
    )
    assert inertia._repeats(people)["repeated"].tolist() == pytest.approx(
        [0.885, 0.861, 0.737], abs=1e-3
    )


@pytest.mark.slow
def test_the_joint_fit_recovers_known_values():
    problems = dict(enumerate(tpt.problems("estimation")[:10], start=1))
    truth = AdaptiveIBL(precision=1.5, steadiness=0.7)
    people = Simulation(problems, truth, 60, rng=1).run()
    found = JointFit(POLICY, ["precision", "steadiness"], problems, people, seed=1).run()
    assert [found.precision, found.steadiness] == pytest.approx([1.5, 0.7], rel=0.1)
    with pytest.raises(InputError, match="not the TPT's estimation trials"):
        check_estimation(people)


@pytest.mark.slow
def test_the_study_scores_and_reports(monkeypatch, tmp_path):
    monkeypatch.setattr(inertia, "_calibrated", lambda name, *_: preset(name))
    monkeypatch.setattr(inertia, "SCORING_PEOPLE", 200)
    monkeypatch.setattr(inertia, "OUTCOME_COUNTS", (2,))
    with Workers(1) as workers:
        inertia_report.write_inertia(inertia.run_inertia(None, 1, workers, False), tmp_path)
    scores = pd.read_csv(
        tmp_path / "scores.csv", index_col=["set", "model", "measure"]
    ).sort_index()
    own = scores.loc["competition", "normalized-rl"]
    assert own["score"]["MSD(R)"] == pytest.approx(0.0084, abs=0.001)
    assert own["score"]["ENO"] == pytest.approx(0.0928 / (own["score"]["MSD(R)"] - 0.0928 / 20))
    assert own["difference_low"]["MSD(A)"] > 0
    tasks = pd.read_csv(tmp_path / "tasks.csv").query("task == 'switch rate' and model == 'ibl'")
    assert tasks["share"].is_monotonic_decreasing
    assert (tmp_path / "report.html").read_text().count("data:image/png") == 4
