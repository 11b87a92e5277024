"""An unset prior, and that nothing depends on the unit of payoff."""

import math

import numpy as np
import pandas as pd
import pytest
import reference
from helpers import GAMBLE, PAPER, ROOT, Scripted, Table, small
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import ibl_abm as ibl
from ibl_abm import IBL, DecisionMaker, Gambles, RiskySafe, Simulation, Trials, Uniform, fit, replay
from ibl_abm.policies.presets import PRESETS

FAST = {"progress": False, "jobs": 1, "rng": 1}
# The others' published rules have an amount in them: a first gap, or a first variability.
WITH_A_UNIT = {"q-learning", "kalman", "pvl-delta", "orl", "explorative-sampler", "normalized-rl"}
TASKS = ROOT.parent / "shared/data/tasks"


def rule(outcomes):
    highest = max(outcomes, default=0)
    gap = highest - np.mean(outcomes) if len(set(outcomes)) > 1 else abs(highest) or 1
    return highest + 4 * gap


def moved(trials, times=1, plus=0):
    """People's trials, which carry no prior, in another unit."""
    frame = trials.to_frame()
    return Trials(frame.assign(outcome=frame["outcome"] * times + plus), trials.options)


class Undeclared(ibl.Problem):
    prize: float = ibl.parameter(20)
    options = ("risky", "safe")

    def payoffs(self, batch):
        return [batch.chance(0.05, self.prize, 0.0), self.prize / 20]


WIDE = stats.lognorm(2, scale=10)


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        (GAMBLE, 4 + 4 * (4 - 3.1)),
        (RiskySafe(-1, 0.5, -3, -2), -1 + 4 * (-1 + 2)),
        (RiskySafe(-0.1, 0.3, -0.1, -0.1), 0.3),
        (RiskySafe(0, 0.5, 0, 0), 4),
        (Gambles({"a": WIDE, "b": WIDE}), 5 * WIDE.ppf(0.999) - 4 * WIDE.mean()),
        (ibl.tpt.problems("competition")[3], 30),
        (ibl.tpt.sampling_problems("estimation")[3], 30),
        (ibl.tpt.problems("estimation")[3].replace(high=40, low=40, safe=20), 80),
    ],
)
def test_a_problems_prior_follows_the_rule(problem, expected):
    assert small(problems=[problem]).prior == pytest.approx(expected)


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        (Undeclared(), 20 + 4 * 19),
        (GAMBLE.replace(high=Uniform(0, 100)), 100 + 4 * (100 - 21.5)),
        (Gambles({"a": stats.cauchy(), "b": 0}), 5 * stats.cauchy.ppf(0.999)),
    ],
)
def test_what_is_not_declared_is_estimated_alike_in_every_run(problem, expected):
    other = Undeclared(9) if problem.options[0] == "risky" else Gambles({"a": 1, "b": 2})
    alone = small(problems=[problem]).prior
    assert alone == pytest.approx(expected, rel=0.05)
    assert small(problems=[other, problem], participants=3, rng=7).prior[2] == alone


def test_another_problem_changes_nothing():
    alone = small(participants=200).run().to_frame()
    beside = small(problems=[GAMBLE, RiskySafe(5000, 0.01, 0, 3)], participants=200).run()
    assert beside.where(problem=1).to_frame().equals(alone)


@pytest.mark.parametrize("others", [[], [RiskySafe(5000, 0.5, 0, 3)]])
def test_an_outcome_that_reaches_the_prior_raises_it_for_that_participant(others):
    policy = ibl.Softmax(IBL(1, 0, temperature=1), 0.02)
    sim = small(policy, problems=[GAMBLE, *others], record=["probabilities", "blended_values"])
    for _ in range(3):
        sim.step()
    sim.problems = [RiskySafe(100, 0.5, 0, 3), *others]
    trials = sim.run().where(problem=1)
    frame = trials.to_frame()
    for _, own in frame.groupby("participant"):
        seen = list(zip(own["trial"], own["choice"], own["outcome"], strict=True))
        for now, value in enumerate(own["blended_values_safe"], start=1):
            paid = [outcome for _, _, outcome in seen[: now - 1]]
            prior = rule(paid) if 100 in paid else 7.6
            expected = reference.blended_value(seen[: now - 1], "safe", now, 1, 1, prior)
            assert value == pytest.approx(expected)
    again = replay(policy, trials, record="blended_values")
    assert again["blended_values_safe"].tolist() == pytest.approx(
        frame["blended_values_safe"].tolist()
    )


@given(st.lists(st.tuples(st.sampled_from("ab"), st.none() | st.integers(-3, 3), st.booleans())))
@pytest.mark.slow
def test_with_no_problem_to_ask_it_follows_the_outcomes_seen(history):
    mind, seen, values = DecisionMaker(IBL(1, 0, temperature=2), rng=1), [], []
    for now, (choice, outcome, shows_other) in enumerate(history, start=1):
        mind.choose(["a", "b"])
        prior = rule([paid for _, _, paid in seen])
        values.append(reference.blended_value(seen, "a", now, 1, 2, prior))
        assert mind.explain().blended_values["a"] == pytest.approx(values[-1])
        forgone = {"ab"[choice == "a"]: 0.5} if shows_other and outcome is not None else {}
        mind.observe(outcome, choice, forgone)
        seen += [
            (now, x, paid) for x, paid in {choice: outcome, **forgone}.items() if paid is not None
        ]
    if history:
        frame = pd.DataFrame(history, columns=["choice", "outcome", "shown"])
        frame = frame.assign(participant=1, problem=1, trial=frame.index + 1)
        for option in "ab":
            shown = frame["shown"] & frame["outcome"].notna() & (frame["choice"] != option)
            frame[f"forgone_{option}"] = np.where(shown, 0.5, np.nan)
        found = replay(mind.policy, Trials(frame, "ab"), record="blended_values")
        assert found["blended_values_a"].tolist() == pytest.approx(values)


def test_late_and_told_outcomes_count_as_seen_and_expected_ones_do_not():
    def prior():
        return mind.memory.to_frame()["outcome"][0]

    mind = DecisionMaker(IBL(), rng=1)
    mind.observe(2, "a")
    mind.choose(["a"])
    pending = mind.expect()
    assert prior() == rule([2])
    pending.resolve(6)
    assert prior() == rule([2, 6])
    mind.memory.add("a", 100)
    assert prior() == pytest.approx(rule([2, 6, 100]))


def test_a_prior_that_was_given_never_rises():
    table = Table(("a", "b"), ((50, 50),) * 20)
    sim = small(IBL(), problems=[table], prior=2)
    assert sim.run().a_rate() == 0 and sim.prior == 2
    assert small(Scripted(("a",) * 20), problems=[table]).prior == 250


@pytest.mark.filterwarnings("ignore:The likelihood is approximate")
@pytest.mark.parametrize("name", sorted(PRESETS.keys() - WITH_A_UNIT))
def test_a_preset_chooses_and_predicts_alike_in_any_unit(name):
    def run(times, plus=0):
        amounts = np.array([[4, 0, 3], [0, -10, -1]]) * times + plus
        problems = [RiskySafe(high, 0.8, low, safe) for high, low, safe in amounts]
        return small(PRESETS[name].policy, problems=problems, participants=100).run()

    def loss(trials):
        found = replay(name, trials, lapse=0.01, draws=8, trait_draws=4, rng=1)
        return -np.log(found["p_choice"]).mean()

    first = run(1)
    for unit in [(0.01, 0), (1000, 0), *[(1, -50), (1, 1000)] * (name in ("ibl", "ibl-inertia"))]:
        same = run(*unit).to_frame()["choice"] == first.to_frame()["choice"]
        assert same.mean() > 0.995
        assert loss(moved(first, *unit)) == pytest.approx(loss(moved(first)), abs=0.001)


@pytest.mark.parametrize(
    ("policy", "free"),
    [(IBL(), None), (ibl.Softmax(IBL(1, 0, temperature=1)), ["precision", "prior"])],
)
@pytest.mark.slow
def test_a_fit_is_the_same_in_any_unit(policy, free):
    people = small(ibl.Softmax(IBL(1, 0, 5, temperature=1), 2), participants=4, trials=25).run()
    fits = [
        fit(
            policy,
            moved(people, *unit),
            None,
            free=free,
            intervals=False,
            draws=8,
            starts=1,
            **FAST,
        )
        for unit in [(1, 0), (0.01, 0), (1000, 5e4)]
    ]
    first, hundredths, shifted = (found.table.iloc[0] for found in fits)
    for other, times, plus in ((hundredths, 0.01, 0), (shifted, 1000, 5e4)):
        if "precision" in other:
            assert other["precision"] * times == pytest.approx(first["precision"])
        assert other["log_likelihood"] == pytest.approx(first["log_likelihood"])
        assert other["prior"] == pytest.approx(first["prior"] * times + plus)
        assert other["at_bound"] == first["at_bound"] and "precision" not in other["at_bound"]


def test_a_small_value_that_fits_better_than_the_bound_is_not_at_it():
    trials = small(ibl.Lapse(Scripted(("safe",) * 50), 0.008), participants=100, trials=50).run()
    found = fit(ibl.Lapse(Scripted(("safe",) * 50)), trials, None, intervals=False, **FAST)
    assert 0.002 < found.table["lapse"][0] < 0.01 and found.table["at_bound"][0] == ""


@pytest.mark.parametrize(
    ("policy", "options", "free"),
    [
        (IBL(), {}, "decay noise prior lapse"),
        (PAPER.replace(prior=9), {}, "p decay noise lapse"),
        (IBL(untried=1), {"lapse": 0.01}, "decay noise"),
        (
            IBL(),
            {"scenario": type("S", (Simulation,), {"problems": [GAMBLE], "prior": 5})},
            "decay noise lapse",
        ),
        (ibl.Softmax(IBL()), {}, "precision decay noise prior"),
        (ibl.WinStayLoseShift(), {}, "stay shift"),
        (ibl.NormalizedRL(), {"free": ["start", "lapse"]}, "start lapse"),
        (IBL(), {"free": []}, ""),
    ],
)
def test_what_is_fitted_and_that_a_replay_gives_the_fits_likelihood(policy, options, free):
    trials = moved(small(participants=2, trials=12).run())
    found = fit(policy, trials, intervals=False, draws=4, starts=1, **FAST | options)
    assert found.parameters == free.split()
    frame = replay(found, trials)
    logs = np.log(frame["p_choice"]).groupby(frame["participant"]).sum()
    assert logs.tolist() == pytest.approx(found.table["log_likelihood"].tolist())
    assert math.isfinite(logs.sum())


@pytest.mark.slow
def test_a_persons_fit_depends_on_nothing_but_their_own_earlier_outcomes():
    def fitted(trials):
        found = fit(IBL(), trials, intervals=False, draws=8, starts=1, **FAST)
        return found.table.drop(columns="participant").iloc[-1].tolist()

    frame = small(problems=[RiskySafe(900, 0.5, 0, 3), GAMBLE], participants=1).run().to_frame()
    alone = frame[frame["participant"] == 2]
    expected = fitted(Trials(alone))
    assert fitted(Trials(frame)) == expected
    assert fitted(Trials(frame).where(participant=2)) == expected
    assert fitted(Trials(alone.assign(participant="x"))) == expected
    assert fitted(Trials(alone.assign(outcome=[*alone["outcome"][:-1], 999]))) == expected


@pytest.mark.skipif(not TASKS.exists(), reason="the other labs' tasks are not at hand")
@pytest.mark.slow
def test_fitted_by_default_ibl_beats_chance_on_a_public_bandit():
    trials = ibl.read_trials(TASKS / "two-armed.csv").where(problem=range(1, 5))
    table = ibl.compare(["ibl"], trials, folds=2, draws=16, **FAST).table.set_index("policy")
    assert table["log_loss"]["ibl"] < 0.55


SMALL, LARGE = ibl.RiskySafe(4, 0.8, 0, 3), ibl.RiskySafe(40, 0.8, 0, 30)
BRIEF = {"by": None, "draws": 16, "starts": 1, "intervals": False, "jobs": 1, "rng": 1}


@pytest.mark.parametrize(
    ("problem", "highest", "mean"),
    [
        (ibl.Blocks([SMALL, LARGE], 50), 40, (3.1 + 31) / 2),
        (ibl.Blocks([LARGE, SMALL], 25), 40, (31 + 3 * 3.1) / 4),
        (ibl.Blocks([SMALL, LARGE], 100), 4, 3.1),
        (ibl.Schedule(SMALL, {"safe": {11: -50, 500: 99}}), 4, 0.1 * 3.1 + 0.9 * -23.4),
        (ibl.Gambles({"a": {1: 1, 5000: 0}, "b": 0}), 1, 0.5),
        (ibl.RiskySafe(5000, 0, 0, 3), 3, 1.5),
    ],
)
def test_the_prior_rests_on_what_the_run_can_pay(problem, highest, mean):
    prior = ibl.Simulation([problem], ibl.IBL(), trials=100).prior
    assert prior == pytest.approx(highest + 4 * (highest - mean))


@pytest.mark.slow
def test_problems_of_far_different_scales_keep_their_own_priors_in_a_fit():
    problems, policy = [SMALL, ibl.RiskySafe(400, 0.8, 0, 300)], ibl.IBL(5, 1.5)
    trials = ibl.Simulation(problems, policy, participants=12, trials=60, rng=1).run()
    fitted, unfitted = (ibl.fit(policy, trials, free=x, **BRIEF) for x in (None, []))
    assert fitted.table["log_likelihood"][0] >= unfitted.table["log_likelihood"][0]
    assert np.isnan(fitted.table["prior"][0])
    assert "each problem kept its own" in str(fitted)
    assert ibl.fit(policy, trials, free="prior", **BRIEF).table["prior"][0] > 0


class Tiring(ibl.Simulation):
    problems, policy, participants, trials = [SMALL], ibl.IBL(5, 1.5), 4, 20

    def after_trial(self, trial):
        if trial == 10:
            self.policy = ibl.Inertia(self.policy.replace(noise=self.policy.noise / 2), p=1)


@pytest.mark.slow
def test_hooks_see_the_users_policy_and_the_fitted_lapse_outlasts_their_swap():
    trials = Tiring(participants=30, rng=1).run()
    found = ibl.fit(Tiring.policy, trials, scenario=Tiring, free={"lapse": (0.4, 0.401)}, **BRIEF)
    replayed = ibl.replay(found, trials).query("trial > 10")["p_choice"]
    assert replayed.to_numpy() == pytest.approx(0.8, abs=0.001)
    late = ibl.simulate_like(trials, found, rng=2).where(trial=range(11, 21))
    assert late.a_rate() == pytest.approx(0.2, abs=0.06)


def test_simulate_like_plays_a_fits_fixed_lapse_and_gives_only_the_designs_trials():
    trials = ibl.Simulation([SMALL], ibl.RandomChoice(), participants=50, trials=30, rng=1).run()
    found = ibl.fit(ibl.Inertia(ibl.RandomChoice(), p=1), trials, free=[], lapse=0.4, **BRIEF)
    simulated = ibl.simulate_like(late := trials.where(trial=range(11, 31)), found, rng=2)
    assert len(simulated) == len(late)
    assert simulated.a_rate() == pytest.approx(0.2, abs=0.04)


def test_a_prior_that_was_set_is_not_silently_kept_for_none():
    simulation = ibl.Simulation([SMALL], ibl.IBL(), prior=30)
    with pytest.raises(ibl.InputError, match="cannot be unset"):
        simulation.prior = None


@pytest.mark.slow
def test_the_command_also_leaves_such_problems_their_priors(cli, tmp_path):
    problems = [SMALL, ibl.RiskySafe(400, 0.8, 0, 300)]
    trials = ibl.Simulation(problems, ibl.IBL(5, 1.5), participants=2, trials=60, rng=1).run()
    table = trials.to_frame()
    table.assign(participant=table["participant"] % 2).to_csv(tmp_path / "two.csv", index=False)
    options = ["--policy", "ibl", "--seed", "1", "--jobs", "1", "--out", str(tmp_path / "out")]
    result = cli(["fit", str(tmp_path / "two.csv"), *options])
    assert "each problem kept its own" in result.output
    assert (tmp_path / "out/report.html").exists()
