"""The Technion Prediction Tournament's problems, and people's rates (Erev et al. 2010)."""

import numpy as np
import pandas as pd
lazy from scipy.stats import geom

from ibl_abm.core.errors import unknown
from ibl_abm.core.installation import DATA
from ibl_abm.core.parameters import Range
from ibl_abm.core.random import Seed, settle_seed
from ibl_abm.data.measures import Rates
from ibl_abm.problems.risky_safe import RiskySafe, TPTProblem
from ibl_abm.problems.variants import Sampling

SETS = ("estimation", "competition")

SAMPLING_ERROR = {
    "estimation": {"R": 0.0044, "A": 0.0011},
    "competition": {"R": 0.0046, "A": 0.0009},
}
"""The MSD that a perfect model would have: the variance between a problem's people, over 20.

It is averaged over problems, and comes from the raw archives.
"""


def problems(name: str) -> list[RiskySafe]:
    """Return the 60 problems of one set of the tournament.

    Args:
        name: The name of the set, "estimation" or "competition".

    Returns:
        A list of `RiskySafe` problems. Each has the prior of Dutt and Gonzalez (2012), 30.

    Raises:
        InputError: If there is no set with this name.
    """
    payoffs = _read("problem", name)[["high", "p_high", "low", "safe"]]
    return [TPTProblem(*row) for row in payoffs.itertuples(index=False)]


def human(name: str) -> Rates:
    """Return people's rates in the repeated-choice condition of one set of the tournament.

    Args:
        name: The name of the set, "estimation" or "competition".

    Returns:
        The R-rates (risky choices) and A-rates (alternations), by problem and by trial.

    Raises:
        InputError: If there is no set with this name.
    """
    columns = ["r_rate", "a_rate"]
    return Rates(_read("problem", name)[columns], _read("trial", name)[columns])


def sampling_problems(name: str) -> list[Sampling]:
    """Return the 60 problems of one set, as they were played in the sampling condition.

    Each participant draws a number of samples from a geometric distribution that starts at 2 and
    has people's mean for the problem. People's numbers are close to this distribution: the smallest
    is 2, and in the estimation set the standard deviation, 11.2, is near the mean, 11.5.

    Args:
        name: The name of the set, "estimation" or "competition".

    Returns:
        A list of `Sampling` problems.

    Raises:
        InputError: If there is no set with this name.
    """
    means = _read("problem", name, "sampling")["mean_samples"]
    pairs = zip(problems(name), means, strict=True)
    return [
        Sampling(problem).replace(samples=geom(1 / (mean - 1), loc=1)) for problem, mean in pairs
    ]


def sampling_human(name: str) -> Rates:
    """Return how often people's final choice was risky in the sampling condition.

    Args:
        name: The name of the set, "estimation" or "competition".

    Returns:
        The R-rates by problem. There are no A-rates, and no rates by trial.

    Raises:
        InputError: If there is no set with this name.
    """
    return Rates(_read("problem", name, "sampling")[["r_rate"]], where={"final": True})


def generate(count: int, rng: Seed = None) -> list[RiskySafe]:
    """Draw new random problems with the algorithm that the tournament's organisers used.

    Args:
        count: The number of problems.
        rng: A seed. The same seed gives the same problems. If it is None, a new seed is drawn.

    Returns:
        A list of `RiskySafe` problems. Each has the prior of Dutt and Gonzalez (2012), 30.

    Raises:
        InputError: If `count` is not a whole number from 1 to 1,000,000.
    """
    count = Range(1, 1_000_000, whole=True).check(count, "The number of problems")
    draw = np.random.default_rng(settle_seed(rng))
    digit = draw.integers(1, 10, count)
    p_high = np.choose(draw.integers(3, size=count), [digit, 10 * digit, 90 + digit]) / 100
    low, high = draw.uniform(-10, 0, count), draw.uniform(0, 10, count)
    mean = low + p_high * (high - low)
    safe = draw.normal(mean, np.minimum(np.minimum(mean - low, high - mean) / 2, 2))
    shift = draw.integers(-1, 2, count) * (high - low)
    high, low, safe = np.round(np.array([high, low, safe]) + shift, 1) + 0.0
    return [TPTProblem(*values) for values in zip(high, p_high, low, safe, strict=True)]


def _read(unit: str, name: str, file: str = "") -> pd.DataFrame:
    if name not in SETS:
        raise unknown("TPT set", name, SETS)
    table = pd.read_csv(DATA / "tpt-summary" / f"{file or unit + 's'}.csv", index_col=unit)
    return table[table["set"] == name]
