"""The field's usual learners, against plain loops that follow their published equations."""

import math

import numpy as np
import pandas as pd
import pytest
from helpers import small
from scipy.special import softmax

import ibl_abm as ibl
from ibl_abm import ORL, Kalman, PVLDelta, QLearning, Trials, Uniform, replay

TASK = ibl.Gambles({"a": {150: 0.5, -200: 0.5}, "b": {50: 0.7, 0: 0.3}, "c": {-40: 0.4, 70: 0.6}})


def q_learning(p, trials):
    def worth(x):
        return p.unit * math.copysign(abs(x / p.unit) ** p.power, x)

    q, trace = np.full(3, worth(p.start)), np.zeros(3)
    for c, seen in trials:
        yield softmax(p.precision * q + p.stickiness * trace)[c], worth(seen[c]) - q[c]
        for j in range(3):
            if j in seen:
                error = worth(seen[j]) - q[j]
                q[j] += (p.rate if error > 0 else p.negative_rate) * error
            else:
                q[j] += p.forgetting * (worth(p.start) - q[j])
            trace[j] += p.trace_rate * ((j == c) - trace[j])


def kalman(p, trials, sd=4):
    m, v = np.full(3, p.start), np.full(3, (p.uncertainty * sd) ** 2)
    for c, seen in trials:
        yield softmax(p.precision * m + p.bonus / sd * np.sqrt(v))[c], seen[c] - m[c]
        for j, x in seen.items():
            gain = v[j] / (v[j] + sd**2)
            m[j], v[j] = m[j] + gain * (x - m[j]), v[j] * (1 - gain)
        m = p.retention * m + (1 - p.retention) * p.centre
        v = p.retention**2 * v + (p.drift * sd) ** 2


def pvl_delta(p, trials):
    e = np.zeros(3)
    for c, seen in trials:
        x = seen[c] / 100
        u = x**p.sensitivity if x >= 0 else -p.loss_aversion * (-x) ** p.sensitivity
        yield softmax((3**p.consistency - 1) * e)[c], u - e[c]
        e[c] += p.rate * (u - e[c])


def orl(p, trials):
    e, f, trace = np.zeros((3, 3))
    for c, seen in trials:
        x, rates = seen[c] / 100, (p.reward_rate, p.punishment_rate)
        yield softmax(e + p.frequency_weight * f + p.perseverance_weight * trace)[c], x - e[c]
        own, other = rates if x >= 0 else rates[::-1]
        e[c] += own * (x - e[c])
        for j in range(3):
            f[j] += own * (np.sign(x) - f[j]) if j == c else other * (-np.sign(x) / 2 - f[j])
        trace[c] = 1
        trace /= 3**p.forgetting


RIVALS = {
    q_learning: QLearning(0.4, 0.03, 0.15, 0.1, 20, 0.7, 0.8, 0.3, unit=60),
    kalman: Kalman(0.02, 30, 1.5, 0.6, 0.9, -10, bonus=0.5),
    pvl_delta: PVLDelta(0.3, 0.6, 0.9, 2.2),
    orl: ORL(0.35, 0.1, 0.6, 1.3, -0.7),
}


@pytest.mark.parametrize("feedback", ["partial", "full"])
@pytest.mark.parametrize("reference", RIVALS, ids=lambda x: x.__name__)
def test_probabilities_and_prediction_errors_follow_the_equations(reference, feedback):
    policy, how = RIVALS[reference], {"feedback": feedback, "record": ["prediction_error"]}
    trials = small(policy, problems=[TASK], participants=2, trials=25, **how).run()
    found = replay(policy, trials, record="prediction_error")
    assert list(found["prediction_error"]) == pytest.approx(trials.to_frame()["prediction_error"])
    for _, own in found.groupby("participant"):
        history = []
        for row in own.to_dict("records"):
            shown = {j: row.get(f"forgone_{x}", np.nan) for j, x in enumerate("abc")}
            shown[c := "abc".index(row["choice"])] = row["outcome"]
            history.append((c, {j: x for j, x in shown.items() if x == x}))
        expected = np.array(list(reference(policy, history)))
        assert own[["p_choice", "prediction_error"]].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("name", ["ibl-inertia", "normalized-rl", "explorative-sampler", "i-saw"])
def test_other_learners_record_their_prediction_error(name):
    values = "blended_values" if name.startswith("ibl") else "values"
    frame = small(ibl.preset(name), record=["prediction_error", values]).run().to_frame()
    expected = frame[f"{values}_risky"].where(frame["choice"] == "risky", frame[f"{values}_safe"])
    assert frame["prediction_error"].notna().mean() > 0.8
    np.testing.assert_allclose(frame["prediction_error"], frame["outcome"] - expected)


def test_a_forced_trial_has_a_prediction_error_and_a_missed_one_has_none():
    rows = {"trial": [1, 2, 3, 4], "choice": ["a", None, "a", "b"], "forced": [1, 0, 0, 0]}
    trials = ibl.read_trials(pd.DataFrame(rows | {"outcome": [4, None, 4, 1]}))
    found = replay(QLearning(rate=0.5), trials, record="prediction_error")
    np.testing.assert_allclose(found["prediction_error"], [4, np.nan, 2, 1])
    assert found["p_choice"].isna().tolist() == [True, True, False, False]


def test_a_population_of_q_learners_does_not_depend_on_the_unit_of_payoff():
    policy = QLearning(Uniform(0.1, 0.6), 0.03, power=0.8, unit=100)
    frame = small(policy, problems=[TASK], participants=6).run().to_frame()
    small_fit, large_fit = (
        ibl.fit(QLearning(power=1), Trials(x), rng=1, jobs=1, progress=False).population["centre"]
        for x in (frame, frame.assign(outcome=frame["outcome"] * 1024))
    )
    assert list(large_fit * [1, 1024, 1]) == pytest.approx(list(small_fit), rel=0.05)
