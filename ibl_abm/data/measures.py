"""How far a model's rates are from people's (Dutt and Gonzalez 2012)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ibl_abm.core.arrays import Floats
from ibl_abm.core.errors import InputError

MEASURES = {"R": "r_rate", "A": "a_rate"}


@dataclass(frozen=True, eq=False)
class Rates:
    """Average rates, in the columns `r_rate` and, if it is known, `a_rate`.

    Attributes:
        by_problem: Indexed by problem.
        by_trial: Indexed by trial, if known. The first trial has no A-rate.
        option: The option, or options, whose share is the R-rate.
        where: The trials that count, as for `Trials.where`, such as {"final": True}.
    """

    by_problem: pd.DataFrame
    by_trial: pd.DataFrame | None = None
    option: Any = "risky"
    where: Mapping[str, Any] = field(default_factory=dict)

    @property
    def measures(self) -> dict[str, str]:
        """The measures that it has, "R" and perhaps "A", each with its column."""
        known = getattr(self.by_problem, "columns", ())
        return {name: column for name, column in MEASURES.items() if name == "R" or column in known}

    @property
    def size(self) -> int:
        """The number of rates by problem."""
        return len(self.by_problem) * len(self.measures)

    def __post_init__(self) -> None:
        for name, table in (("by_problem", self.by_problem), ("by_trial", self.by_trial)):
            if table is None:
                continue
            for column in self.measures.values():
                if not isinstance(table, pd.DataFrame) or column not in table:
                    raise InputError(f"Rates: {name} must be a DataFrame with a column {column!r}.")
                given = table[column]
                numbers = pd.to_numeric(given.to_numpy(), errors="coerce")
                outside = ~((numbers >= 0) & (numbers <= 1) | pd.isna(given.to_numpy()))
                if outside.any():
                    label, value = next(iter(given[outside].items()))
                    raise InputError(
                        f"Rates: {name} has the {column} {value!r} at {label!r}. "
                        "Give shares from 0 to 1."
                    )

    @classmethod
    def mean(cls, runs: Sequence["Rates"]) -> "Rates":
        """Average the rates of equal-sized runs."""

        def average(tables: Sequence[Any]) -> pd.DataFrame:
            mean: pd.DataFrame = pd.concat(tables).groupby(level=0).mean()
            return mean

        curves = [run.by_trial for run in runs if run.by_trial is not None]
        by_problem = average([run.by_problem for run in runs])
        return cls(by_problem, average(curves) if curves else None, runs[0].option, runs[0].where)


def msd(model: ArrayLike, human: ArrayLike) -> float:
    """Return the mean squared deviation between two sets of rates by problem."""
    ours, theirs = _paired(model, human)
    return float(np.mean((ours - theirs) ** 2))


def mse(model: ArrayLike, human: ArrayLike) -> float:
    """Return the mean squared error between two curves over trials: their `msd`."""
    return msd(model, human)


def pearson_r(model: ArrayLike, human: ArrayLike) -> float:
    """Return the correlation between two curves over trials; NaN if either is flat."""
    ours, theirs = _paired(model, human)
    if np.ptp(ours) == 0 or np.ptp(theirs) == 0:
        return math.nan
    return float(np.corrcoef(ours, theirs)[0, 1])


def aic(mse: float, trials: int, parameters: int) -> float:
    """Return trials * ln(MSE) + 2 * parameters, the paper's AIC of a curve."""
    return trials * (math.log(mse) if mse else -math.inf) + 2 * parameters


def score(model: Rates, human: Rates, parameters: int = 0) -> pd.DataFrame:
    """Return `msd`, `mse`, `r` and `aic` for the measures "R" and "A".

    The last three need both sets of rates by trial. `parameters` counts the free ones.
    """
    rows = {}
    for measure, column in human.measures.items():
        row = {"msd": msd(model.by_problem[column], human.by_problem[column])}
        if model.by_trial is not None and human.by_trial is not None:
            curves = model.by_trial[column].dropna(), human.by_trial[column].dropna()
            row |= {"mse": mse(*curves), "r": pearson_r(*curves)}
            row["aic"] = aic(row["mse"], len(curves[0]), parameters)
        rows[measure] = row
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("measure")


def _paired(model: Any, human: Any) -> tuple[Floats, Floats]:
    """Match two sets of rates: Series by their labels, anything else by position."""
    labelled = isinstance(model, pd.Series) and isinstance(human, pd.Series)
    if labelled and not model.index.equals(human.index):
        kind = model.index.name or "label"
        for one, other, name in ((model, human, "the model's"), (human, model, "the human")):
            if extra := one.index.difference(other.index, sort=False).tolist():
                raise InputError(
                    f"Only {name} rates have {kind} {extra[0]!r}. Compare the same {kind}s."
                )
        human = human.reindex(model.index)
    ours, theirs = np.asarray(model, float), np.asarray(human, float)
    if ours.shape != theirs.shape or ours.size == 0:
        raise InputError(
            f"There are {ours.size} model rates and {theirs.size} human ones. Give one of each "
            "for every problem or trial."
        )
    gaps = np.isnan(ours + theirs)
    if gaps.any():
        place = model.index[gaps][0] if labelled else np.flatnonzero(gaps)[0]
        raise InputError(f"The rate at {place} is missing. Leave that one out of both sets.")
    return ours, theirs
