from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import small

import ibl_abm as ibl
from ibl_abm import Gambles, Inertia, QLearning, RandomChoice, Trials, Uniform
from ibl_abm.inference.likelihood.replay import Likelihood
from ibl_abm.inference.method import Method
from ibl_abm.inference.models import Defaults, Model
from ibl_abm.inference.parallel import Workers
from ibl_abm.inference.population import sampler
from ibl_abm.studies import tasks

QUIET = {"rng": 1, "jobs": 1, "progress": False}
BANDIT = Gambles({"a": {1: 0.8, -1: 0.2}, "b": {1: 0.3, -1: 0.7}})
MINE = """
from ibl_abm import *

repeat = Inertia(RandomChoice())
"""


def repeaters(people=12, seed=1):
    policy = Inertia(RandomChoice(), Uniform(0.3, 0.9))
    return small(policy, problems=[BANDIT], participants=people, rng=seed).run().to_frame()


def test_the_command_scores_a_users_policy_on_every_third_person(cli):
    Path("tasks").mkdir()
    Path("mine.py").write_text(MINE)
    first, second = repeaters(), repeaters(seed=2)
    first.to_csv("tasks/first.csv", index=False)
    named = second.assign(participant="p" + second["participant"].astype(str))
    named.to_csv("tasks/named.csv", index=False, sep=";")
    own = "--policy mine.py:repeat --policy random --seed 1 --jobs 1"
    result = cli(f"study tasks --data tasks --out out {own} --set p=0.5")
    assert result.exit_code == 0, result.output
    scores = pd.read_csv("out/scores.csv").set_index(["task", "policy"])
    for task, frame in (("first", first), ("named", second)):
        held = frame[frame["participant"] % 3 == 0]
        stays = held["choice"] == held.groupby("participant")["choice"].shift()
        chances = np.where(held["trial"] == 1, 0.5, 0.001 + 0.998 * np.where(stays, 0.75, 0.25))
        loss = -np.log(chances).mean()
        assert scores["log_loss"][task, "mine.py:repeat"] == pytest.approx(loss)
        assert scores["difference"][task, "random"] == pytest.approx(np.log(2) - loss)
    means = scores["log_loss"].unstack()
    assert means.loc[tasks.MEAN].tolist() == pytest.approx(means.drop(tasks.MEAN).mean().tolist())
    assert cli(f"study tasks --data tasks --out out {own}").exit_code == 0
    assert pd.read_csv("out/populations.csv")["parameter"].tolist() == ["p", "p"]


def test_the_command_refuses_a_small_task_before_it_fits_any(cli):
    Path("tasks").mkdir()
    repeaters().to_csv("tasks/a.csv", index=False)
    repeaters(6).to_csv("tasks/few.csv", index=False)
    result = cli("study tasks --data tasks --out out")
    assert result.exit_code == 1 and "'few' has 2" in result.output
    assert "log_loss" not in result.output and not Path("out/scores.csv").exists()


def test_the_people_who_are_held_out_have_no_effect_on_the_fit():
    frame, model = repeaters(), Model.of(QLearning(power=1), ["precision", "power"])
    held = frame["participant"] % 3 == 0
    changed = frame.assign(
        outcome=frame["outcome"].mask(held, 500), choice=frame["choice"].mask(held, "a")
    )
    with Workers(1) as workers:
        fits = [tasks.Task.of("", Trials(x), 1).fit(model, workers) for x in (frame, changed)]
    assert fits[0].population.equals(fits[1].population)


@pytest.mark.slow
def test_the_interval_of_a_mean_over_tasks_is_right_for_people_who_differ():
    rng, hits = np.random.default_rng(1), []
    for _ in range(200):
        rows = []
        for people, spread in ((10, 0.2), (40, 0.1), (15, 0.05)):
            counts = rng.integers(50, 150, people)
            sums = counts * rng.gamma((0.5 / spread) ** 2, spread**2 / 0.5, people)
            own = tasks._estimate("log_loss", sums, counts) | tasks._estimate(
                "difference", sums, counts
            )
            rows.append({"task": people, "policy": "", **own, "parameters": 1, "converged": True})
        mean = tasks._means(pd.DataFrame(rows)).iloc[0]
        hits.append(mean["low"] <= 0.5 <= mean["high"])
    assert 0.91 <= np.mean(hits) <= 0.99


def test_a_fit_leaves_out_what_has_no_effect_unless_it_is_asked_for():
    wins = Trials(repeaters().assign(outcome=lambda x: x["outcome"] + 2))
    policy = ibl.PVLDelta(unit=1)
    found = ibl.fit(policy, wins, **QUIET)
    assert set(Model.of(policy, None).free) - set(found.parameters) == {"loss_aversion"}
    assert any("loss_aversion" in caution for caution in found.cautions)
    assert "loss_aversion" in ibl.fit(policy, wins, free=["rate", "loss_aversion"], **QUIET).table


def test_an_outline_finds_the_posterior_and_leaves_the_fit_as_it_was(monkeypatch):
    policy = QLearning(Uniform(0.1, 0.5), Uniform(1, 3))
    trials = small(policy, problems=[BANDIT], participants=20, trials=80).run()
    blind, outlines, outlined = ibl.fit(QLearning(), trials, **QUIET), [], sampler.outlined
    monkeypatch.setattr(sampler, "_FEW_SCORES", 0)
    monkeypatch.setattr(
        sampler, "outlined", lambda *x: outlines.append(outlined(*x)) or outlines[0]
    )
    steered = ibl.fit(QLearning(0.9, 0.1), trials, **QUIET)
    for effect, score in zip(steered.method.effects, outlines[0].expected.centres, strict=True):
        row = blind.population.loc[effect.name]
        assert row["centre_low"] < effect.value(np.array(score)) < row["centre_high"]
        width = row["centre_high"] - row["centre_low"]
        for column in ("centre", "centre_low", "centre_high"):
            assert abs(steered.population[column][effect.name] - row[column]) < 0.25 * width
        assert steered.table[effect.name].corr(blind.table[effect.name]) > 0.95


@pytest.mark.parametrize("seed", range(4))
def test_a_parameter_that_others_can_hide_is_still_fitted(seed):
    rare = ibl.RiskySafe(high=32, p_high=0.1, low=0, safe=3)
    trials = small(ibl.GeneralIBL(), problems=[rare], participants=6, trials=25, rng=seed).run()
    likelihood = Likelihood.of(trials, None, 1, None, 16, None)
    with Workers(1) as workers:
        method = Method.of(
            Model.of(ibl.preset("q-learning"), None), likelihood, "population", workers
        )
    assert len(method.effects) == 8


def test_recovery_goes_on_without_a_parameter_that_has_no_effect():
    free = {"ibl-general": Defaults(["stickiness", "routine"])}
    found = ibl.recover("ibl-general", Trials(repeaters()), scenario="observed", free=free, **QUIET)
    assert found.summary["parameter"].tolist() == ["stickiness"] and "routine" in found.notes[0]
