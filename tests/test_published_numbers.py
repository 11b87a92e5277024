"""Rates that independent builds of the model give."""

import numpy as np
import pytest
import reference
from helpers import GAMBLE, PAPER

from ibl_abm import IBL, Inertia, Simulation, score, tpt


@pytest.mark.parametrize(
    ("decay", "noise", "p", "r_rate", "a_rate"),
    [
        (5, 1.5, 0, 0.493, 0.331),
        (6.71, 1.4, 0.62, 0.507, 0.137),
        (0.5, 0.25, 0, 0.828, 0.249),
        (10, 0.02, 0, 0.136, 0.059),
        (0, 10, 0, 0.348, 0.455),
    ],
)
def test_rates_on_one_gamble(decay, noise, p, r_rate, a_rate):
    trials = Simulation([GAMBLE], Inertia(IBL(decay, noise, prior=30), p), 40_000, rng=1).run()
    assert (trials.r_rate(), trials.a_rate()) == pytest.approx((r_rate, a_rate), abs=0.003)


def test_precision_where_two_options_share_an_outcome():
    trials = Simulation(tpt.problems("estimation")[:1], IBL(5, 0.5), 40_000, rng=1).run()
    assert (trials.r_rate(), trials.a_rate()) == pytest.approx((0.313, 0.609), abs=0.003)


# MSD(R), MSD(A), MSE(R), MSE(A), r(R), r(A)
@pytest.mark.parametrize(
    ("policy", "name", "expected"),
    [
        (PAPER, "estimation", (0.0065, 0.0027, 0.0008, 0.0033, 0.959, 0.851)),
        (PAPER, "competition", (0.0052, 0.0026, 0.0003, 0.0033, 0.969, 0.875)),
        (IBL(8.31, 1.26), "estimation", (0.0149, 0.0070, 0.0037, 0.0079, 0.964, 0.953)),
        (IBL(8.31, 1.26), "competition", (0.0208, 0.0104, 0.0104, 0.0098, 0.976, 0.963)),
        (IBL(5, 1.5), "estimation", (0.0063, 0.0614, 0.0010, 0.0591, 0.967, 0.853)),
        (IBL(5, 1.5), "competition", (0.0050, 0.0731, 0.0002, 0.0682, 0.974, 0.875)),
    ],
)
def test_tpt_scores(policy, name, expected):
    table = score(
        Simulation(tpt.problems(name), policy, 1000, rng=1).run().rates(), tpt.human(name)
    )
    assert [*table["msd"], *table["mse"]] == pytest.approx(expected[:4], abs=0.0003, rel=0.01)
    assert list(table["r"]) == pytest.approx(expected[4:], abs=0.006)


@pytest.mark.parametrize("feedback", ["partial", "full"])
def test_curves_match_a_naive_simulation(feedback):
    runs = [
        reference.play((4, 0.8, 0, 3), 3, 1, 0.3, 12, seed, feedback == "full")
        for seed in range(3000)
    ]
    risky = np.array(runs) == "risky"
    trials = Simulation(
        [GAMBLE], Inertia(IBL(3, 1, prior=30), 0.3), 40_000, 12, feedback=feedback, rng=1
    ).run()
    assert list(trials.r_rate("trial")) == pytest.approx(risky.mean(axis=0), abs=0.03)
    assert list(trials.a_rate("trial")) == pytest.approx(np.diff(risky).mean(axis=0), abs=0.03)


@pytest.mark.parametrize("decay", [0, 1e-9, 0.5, 10])
@pytest.mark.parametrize("noise", [0, 5e-324, 1e-9, 0.04, 10])
def test_the_whole_box_gives_finite_values(decay, noise):
    sim = Simulation(
        tpt.problems("estimation"), IBL(decay, noise), 2, record="blended_values", rng=1
    )
    values = sim.run().to_frame().filter(like="blended_values").to_numpy()
    assert values.shape == (12_000, 2)
    assert ((values >= -30) & (values <= 30 + 1e-9)).all()


def test_the_human_data_have_their_published_means():
    means = [tpt.human(name).by_problem.mean().tolist() for name in tpt.SETS]
    assert np.ravel(means) == pytest.approx([0.3954, 0.1412, 0.3810, 0.1297], abs=5e-5)
