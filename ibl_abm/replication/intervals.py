"""Paired 95% intervals for the difference between two models, by resampling problems."""

from typing import NamedTuple

import numpy as np

from ibl_abm.arrays import Floats
from ibl_abm.trials.measures import MEASURES, Rates

RESAMPLES = 4000


class Difference(NamedTuple):
    """One model's score less another's, with its interval."""

    estimate: float
    low: float
    high: float


def msd_difference(first: Floats, second: Floats, human: Floats, seed: int) -> Difference:
    """Compare the MSD, summed over measures. Each array is by measure and problem."""
    gaps = ((first - human) ** 2 - (second - human) ** 2).sum(axis=0)
    return _interval(gaps.mean(), _weights(len(gaps), np.random.default_rng(seed)) @ gaps)


def curve_differences(
    first: Floats, second: Floats, human: Rates, measure: str, choices: int, seed: int
) -> dict[str, Difference]:
    """Compare the MSE, r and t ln(MSE) of two models' curves, each given by problem and trial.

    People's curves are published only as a mean over problems, of `choices` choices a trial. So
    a resample's human curve is that mean, moved to the level of the problems drawn, with binomial
    noise on each trial.
    """
    assert human.by_trial is not None
    column, rng = MEASURES[measure], np.random.default_rng(seed)
    curve, levels = human.by_trial[column].dropna().to_numpy(), human.by_problem[column].to_numpy()
    first, second = first[:, -len(curve) :], second[:, -len(curve) :]
    weights = _weights(len(levels), rng)
    noise = rng.normal(0, np.sqrt(curve * (1 - curve) / choices), (RESAMPLES, len(curve)))
    resampled = curve + (weights @ levels - levels.mean())[:, None] + noise
    observed = _scores(first.mean(axis=0), curve) - _scores(second.mean(axis=0), curve)
    draws = _scores(weights @ first, resampled) - _scores(weights @ second, resampled)
    return dict(zip(("mse", "r", "aic"), map(_interval, observed, draws), strict=True))


def _scores(model: Floats, human: Floats) -> Floats:
    from scipy.stats import pearsonr  # slow to import

    mse = ((model - human) ** 2).mean(axis=-1)
    r = pearsonr(model, human, axis=-1).statistic
    return np.array([mse, r, model.shape[-1] * np.log(mse)])


def _weights(problems: int, rng: np.random.Generator) -> Floats:
    """Return each problem's share of each resample."""
    return rng.multinomial(problems, np.full(problems, 1 / problems), RESAMPLES) / problems


def _interval(estimate: float, draws: Floats) -> Difference:
    low, high = np.quantile(draws, [0.025, 0.975])
    return Difference(float(estimate), float(low), float(high))
