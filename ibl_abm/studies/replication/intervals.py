"""Paired 95% intervals for the difference between two models, by resampling problems."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ibl_abm.core.arrays import Floats
from ibl_abm.data.intervals import RESAMPLES, percentiles, resamples
from ibl_abm.data.measures import MEASURES, Rates

_CHOICES_A_TRIAL = 60 * 20


class Difference(NamedTuple):
    """One model's score less another's, with its interval."""

    estimate: float
    low: float
    high: float


def msd_difference(first: Floats, second: Floats, human: Floats, seed: int) -> Difference:
    """Compare the MSD, summed over measures. Each array is by measure and problem."""
    gaps = ((first - human) ** 2 - (second - human) ** 2).sum(axis=0)
    return _interval(gaps.mean(), _seeded_weights(len(gaps), seed) @ gaps)


def resampled_curve(
    human: Rates, measure: str, weights: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return people's curve, and that of each resample.

    Their curves are published only as a mean over problems. So a resample's is that mean, moved
    to the level of the problems drawn, with binomial noise on each trial.
    """
    assert human.by_trial is not None
    column = MEASURES[measure]
    curve, levels = human.by_trial[column].dropna().to_numpy(), human.by_problem[column].to_numpy()
    noise = rng.normal(0, np.sqrt(curve * (1 - curve) / _CHOICES_A_TRIAL), (RESAMPLES, len(curve)))
    return curve, curve + (weights @ levels - levels.mean())[:, None] + noise


def curve_differences(
    first: Floats, second: Floats, human: Rates, measure: str, seed: int
) -> dict[str, Difference]:
    """Compare the MSE, r and t ln(MSE) of two models' curves, each given by problem and trial."""
    rng = np.random.default_rng(seed)
    weights = weights_of(len(first), rng)
    curve, resampled = resampled_curve(human, measure, weights, rng)
    first, second = first[:, -len(curve) :], second[:, -len(curve) :]
    observed = _scores(first.mean(axis=0), curve) - _scores(second.mean(axis=0), curve)
    draws = _scores(weights @ first, resampled) - _scores(weights @ second, resampled)
    return dict(zip(("mse", "r", "aic"), map(_interval, observed, draws, strict=True), strict=True))


def _scores(model: Floats, human: Floats) -> Floats:
    mse = ((model - human) ** 2).mean(axis=-1)
    ours, theirs = (x - x.mean(axis=-1, keepdims=True) for x in (model, human))
    r = np.vecdot(ours, theirs) / np.sqrt(np.vecdot(ours, ours) * np.vecdot(theirs, theirs))
    return np.array([mse, r, model.shape[-1] * np.log(mse)])


def weights_of(problems: int, rng: np.random.Generator) -> Floats:
    """Return each problem's share of each resample."""
    return resamples(np.zeros(problems), rng) / problems


@lru_cache(1)
def _seeded_weights(problems: int, seed: int) -> Floats:
    return weights_of(problems, np.random.default_rng(seed))


def _interval(estimate: float, draws: Floats) -> Difference:
    return Difference(float(estimate), *percentiles(draws))
