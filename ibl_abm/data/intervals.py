"""Intervals, from the units that are independent: people, groups or whole populations.

A person's trials are not independent of each other, and nor are the players of one game.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import stdtrit

from ibl_abm.core.arrays import Array, Floats

LEVEL = 0.95
FEWEST_UNITS = 3
RESAMPLES = 4000


_UNITS = {
    "person": ("people", ""),
    "group": ("groups of players", " The players of one group are not independent."),
    "population": (
        "populations",
        " People who share a network, change partners or inherit policies are not independent. Run "
        "replications with other seeds, and join them with Trials.concat.",
    ),
}


def too_few(count: int, unit: str) -> str:
    """Return the reason that there is no interval."""
    units, why = _UNITS[unit]
    there = "there is 1" if count == 1 else f"there are {count}"
    return f"An interval needs at least {FEWEST_UNITS} {units}, and {there}.{why}"


def ratio_interval(
    totals: Floats, counts: Array, sets: Array | None = None, level: float = LEVEL
) -> tuple[Floats, Floats, Floats]:
    """Return sum(totals) / sum(counts) and the ends of its t interval, which are NaN for too few.

    There is an entry for each unit. `sets` numbers the sets of units that each get a result. Where
    all counts are equal, this is the usual t interval of the units' own ratios.
    """
    sets = np.zeros(len(totals), int) if sets is None else sets
    size, count = np.bincount(sets), np.bincount(sets, counts)
    ratio = np.bincount(sets, totals) / count
    with np.errstate(invalid="ignore", divide="ignore"):
        # A unit with many of the trials pulls the ratio towards its own, and so hides its distance.
        squares = (totals - counts * ratio[sets]) ** 2 / (1 - counts / count[sets])
    effective_size = count**2 / np.bincount(sets, counts**2.0)  # Kish's
    margin = _t((effective_size - 1).clip(1), level) * np.sqrt(np.bincount(sets, squares)) / count
    margin[size < FEWEST_UNITS] = np.nan
    return ratio, ratio - margin, ratio + margin


def correlation_interval(first: ArrayLike, second: ArrayLike) -> tuple[float, float, float]:
    """Return Pearson's r over some people, and the ends of its interval.

    The interval is a t interval of Fisher's z. Its standard error comes from leaving out one person
    at a time, since fitted values are too skewed for the textbook one.
    """
    x, y = (own - own.mean() for own in (np.asarray(first, float), np.asarray(second, float)))
    size = len(x)
    xy, xx, yy = (a @ b - a * b * size / (size - 1) for a, b in ((x, y), (x, x), (y, y)))
    with np.errstate(invalid="ignore", divide="ignore"):
        r, without = x @ y / np.sqrt((x @ x) * (y @ y)), np.arctanh(xy / np.sqrt(xx * yy))
        margin = _t(size - 1, LEVEL) * np.sqrt((size - 1) * without.var())
        low, high = np.tanh(np.arctanh(r) + np.array([-margin, margin]))
    return float(r), float(low), float(high)


def resamples(strata: Array, rng: np.random.Generator) -> Floats:
    """Return how often each unit is drawn, by resample and unit. Each stratum keeps its size."""
    weights = np.zeros((RESAMPLES, len(strata)))
    for own in (strata == stratum for stratum in np.unique(strata)):
        weights[:, own] = rng.multinomial(own.sum(), own[own] / own.sum(), RESAMPLES)
    return weights


def percentiles(draws: ArrayLike, level: float = LEVEL) -> tuple[float, float]:
    """Return the ends of the middle share of the resamples' values. It needs many units."""
    values = np.asarray(draws, float)
    ends = [(1 - level) / 2, (1 + level) / 2]
    low, high = np.quantile(
        values, ends, method="linear" if np.isfinite(values).all() else "nearest"
    )
    return float(low), float(high)


def resampled_interval(
    estimate: float, draws: ArrayLike, samples: Sequence[Array], level: float = LEVEL
) -> tuple[float, float]:
    """Return the percentile interval, widened as a t interval is for few units; NaN for too few.

    Args:
        estimate: The value for the units themselves.
        draws: Its value in each resample.
        samples: For the one sample that it rests on, or the two that it compares, the stratum of
            each unit.
        level: The share of intervals that are to hold the truth.
    """
    size = np.array([len(strata) for strata in samples])
    freedom = size - [len(np.unique(strata)) for strata in samples]
    if size.min() < FEWEST_UNITS or freedom.min() < 1:
        return np.nan, np.nan
    # Resamples vary less than new samples would, and most of all those of a small sample.
    inflation = np.sqrt((1 / freedom).sum() / (1 / size).sum())
    # These are Satterthwaite's degrees of freedom where the units of both samples vary alike.
    # Those from the observed variances are too high whenever a few people happen to agree.
    degrees = (1 / size).sum() ** 2 / (1 / (size**2 * freedom)).sum()
    factor = float(inflation * _t(degrees, level) / _t(np.inf, level))
    low, high = (factor * (end - estimate) for end in percentiles(draws, level))
    return estimate + min(low, 0), estimate + max(high, 0)


def profile_drop(level: float = LEVEL) -> float:
    """Return how far below its peak the log-likelihood is at the ends of one person's interval."""
    return float(_t(np.inf, level) ** 2 / 2)


def _t(degrees: ArrayLike, level: float) -> Floats:
    return np.asarray(stdtrit(np.asarray(degrees, float), (1 + level) / 2))
