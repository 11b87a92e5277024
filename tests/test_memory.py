import math

import numpy as np
import pyactup
import pytest
import reference
from helpers import after, small
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ibl_abm import IBL, Simulation, tpt
from ibl_abm.core import simd

HISTORY = [("risky", 4), ("safe", 3), ("risky", 0), ("risky", 4)]
OPTIONS = ("a", "b", "c")
outcomes = st.sampled_from([-2.5, 0, 1, 7, 12]) | st.floats(-20, 20)
histories = st.lists(st.tuples(st.sampled_from(OPTIONS), st.tuples(*[outcomes] * 3)), max_size=40)


@pytest.mark.parametrize(
    ("decay", "noise", "risky", "safe"),
    [(5, 1.5, 3.8396527009, 9.2305068830), (0.5, 0.25, 4.3223729439, 11.8252488832)],
)
def test_exact_blended_values(decay, noise, risky, safe):
    values = after(HISTORY, IBL(decay, noise)).explain(noise=False).blended_values
    assert values == pytest.approx({"risky": risky, "safe": safe}, abs=1e-9)


def test_activations_worked_by_hand():
    table = after(HISTORY, IBL(decay=1, noise=0.5)).explain(noise=False).instances
    assert table["outcome"].tolist() == [30, 4, 0, 30, 3]
    assert np.exp(table["activation"]).tolist() == pytest.approx(
        [1 / 5, 5 / 4, 1 / 2, 1 / 5, 1 / 3]
    )
    assert table.groupby("option")["retrieval_probability"].sum().tolist() == pytest.approx([1, 1])


@given(histories, st.floats(0, 10), st.floats(0.05, 10), st.sampled_from([30, 7]), st.booleans())
def test_blending_matches_the_reference(history, decay, temperature, prior, full):
    policy = IBL(decay, noise=1, prior=prior, temperature=temperature)
    person = after(history, policy, OPTIONS, feedback="full" if full else "partial")
    seen = [
        (time, option, outcome)
        for time, (choice, paid) in enumerate(history, start=1)
        for option, outcome in zip(OPTIONS, paid, strict=True)
        if full or option == choice
    ]
    expected = {
        option: reference.blended_value(seen, option, len(history) + 1, decay, temperature, prior)
        for option in OPTIONS
    }
    assert person.explain(noise=False).blended_values == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_blending_matches_pyactup(seed):
    rng = np.random.default_rng(seed)
    history = [(OPTIONS[rng.integers(3)], float(rng.integers(5))) for _ in range(150)]
    decay, temperature = rng.uniform(0, 5), rng.uniform(0.3, 3)
    memory = pyactup.Memory(noise=0, decay=decay, temperature=temperature)
    for option in OPTIONS:
        memory.learn({"option": option, "outcome": 30})
    for option, outcome in history:
        memory.advance()
        memory.learn({"option": option, "outcome": outcome})
    memory.advance()
    expected = {option: memory.blend("outcome", {"option": option}) for option in OPTIONS}
    ours = after(history, IBL(decay, 1, temperature=temperature), OPTIONS).explain(noise=False)
    assert ours.blended_values == pytest.approx(expected, abs=1e-9)


def test_at_noise_zero_the_most_active_instance_is_retrieved():
    assert after(HISTORY, IBL(5, 0)).explain().blended_values == {"risky": 4, "safe": 3}


def test_an_old_instance_counts_after_thousands_of_trials():
    history = [("risky", 10)] + [("safe", 1)] * 7000
    values = after(history, IBL(10, 1.5)).explain(noise=False).blended_values
    expected = reference.blended_value([(1, "risky", 10)], "risky", 7002, 10, 1.5 * math.sqrt(2))
    assert values["risky"] == pytest.approx(expected)


def test_noise_is_logistic_and_fresh_for_each_instance_and_trial():
    sim, draws = small(IBL(decay=1, noise=2, prior=30), participants=600), []
    for _ in range(2):
        sim.step()
        tables = [person.explain().instances for person in sim.agents]
        priors = np.array([table["activation"][table["outcome"] == 30] for table in tables])
        draws += list((priors + math.log(sim.trial)).T / 2)
    assert stats.kstest(np.ravel(draws), "logistic").pvalue > 0.01
    assert stats.kstest(np.ravel(draws), "norm").pvalue < 1e-6
    assert np.abs(np.corrcoef(draws) - np.eye(4)).max() < 0.13


def test_instances_of_one_option_have_noise_of_their_own():
    person = after(HISTORY, IBL(1, 1))
    noisy, still = (person.explain(noise).instances["activation"] for noise in (True, False))
    assert (noisy - still).round(6).nunique() == len(noisy) == 5


@pytest.mark.parametrize(("decay", "noise"), [(10, 0.5), (10, 0.02), (5, 0.5)])
def test_choices_between_options_that_share_an_outcome_follow_exact_arithmetic(decay, noise):
    sim = Simulation(tpt.problems("estimation")[:1], IBL(decay, noise), 4, 40, rng=1)
    for _ in range(40):
        sim.step()
        for person in sim.agents if sim.trial > 25 else ():
            why = person.explain()
            values = {
                option: reference.exact_blend(
                    dict(zip(own["outcome"], own["activation"], strict=True)), noise * math.sqrt(2)
                )
                for option, own in why.instances.groupby("option")
            }
            assert why.probabilities[max(values, key=values.get)] == 1


def test_memory_lists_instances_with_their_times():
    table = after(HISTORY, IBL(prior=4)).memory.to_frame().set_index(["option", "outcome"])
    assert table["times"]["risky", 4] == (0, 1, 4)
    assert table["times"]["safe", 4] == (0,)


@given(st.floats(1e-300, 1e300), st.floats(-699, 699))
def test_vectorised_log_and_exp_match_the_standard_ones(x, y):
    assert simd.log(x) == pytest.approx(math.log(x), abs=1e-12)
    assert simd.exp(y) == pytest.approx(math.exp(y), rel=1e-12, abs=0)
