"""The Technion Prediction Tournament's problems, and people's rates (Erev et al. 2010)."""

import pandas as pd

from ibl_abm.errors import unknown
from ibl_abm.problems.risky_safe import RiskySafe
from ibl_abm.shipped import DATA
from ibl_abm.trials.measures import Rates

SETS = ("estimation", "competition")

SAMPLING_ERROR = {
    "estimation": {"R": 0.0044, "A": 0.0011},
    "competition": {"R": 0.0046, "A": 0.0009},
}
"""The MSD that a perfect model would have: the variance between a problem's people, over 20.

It is averaged over problems, and comes from the raw archives.
"""


def problems(name: str) -> list[RiskySafe]:
    """Return the 60 problems of the "estimation" or the "competition" set."""
    payoffs = _read("problem", name)[["high", "p_high", "low", "safe"]]
    return [RiskySafe(*row) for row in payoffs.itertuples(index=False)]


def human(name: str) -> Rates:
    """Return people's rates in the "estimation" or the "competition" set."""
    return Rates(*(_read(unit, name)[["r_rate", "a_rate"]] for unit in ("problem", "trial")))


def _read(unit: str, name: str) -> pd.DataFrame:
    if name not in SETS:
        raise unknown("TPT set", name, SETS)
    table = pd.read_csv(DATA / "tpt-summary" / f"{unit}s.csv", index_col=unit)
    return table[table["set"] == name]
