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
    """Average choice rates of people or of a model, by problem and by trial.

    Each table has a column `r_rate`, the share of risky choices. The tables may also have a column
    `a_rate`, the share of choices that differ from the previous choice.

    Attributes:
        by_problem: A DataFrame of rates whose index is the problem.
        by_trial: A DataFrame of rates whose index is the trial, or None if these rates are not
            known. The first trial has no A-rate.
        option: The option, or the list of options, that counts as risky.
        where: The trials that the rates were computed from, as arguments for `Trials.where`, such
            as {"final": True}. By default all trials count.

    Raises:
        InputError: If a table is not a DataFrame, lacks a column, or has a rate outside 0 to 1.
    """

    by_problem: pd.DataFrame
    by_trial: pd.DataFrame | None = None
    option: Any = "risky"
    where: Mapping[str, Any] = field(default_factory=dict)

    @property
    def measures(self) -> dict[str, str]:
        """A dict from each available measure, "R" and perhaps "A", to the name of its column."""
        known = getattr(self.by_problem, "columns", ())
        return {name: column for name, column in MEASURES.items() if name == "R" or column in known}

    @property
    def size(self) -> int:
        """The number of rates in `by_problem`: one for each problem and each measure."""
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
    def mean(cls, runs: Sequence[Rates]) -> Rates:
        """Average the rates of several runs.

        Args:
            runs: The rates of each run. All runs get the same weight, so they should have the same
                number of participants.

        Returns:
            The mean rates, with the `option` and `where` of the first run.
        """
        if not runs:
            raise InputError("Rates.mean was given no runs. Give a list of at least one.")

        def average(tables: Sequence[Any]) -> pd.DataFrame:
            mean: pd.DataFrame = pd.concat(tables).groupby(level=0).mean()
            return mean

        curves = [run.by_trial for run in runs if run.by_trial is not None]
        by_problem = average([run.by_problem for run in runs])
        return cls(by_problem, average(curves) if curves else None, runs[0].option, runs[0].where)


def msd(model: ArrayLike, human: ArrayLike) -> float:
    """Return the mean squared deviation (MSD) between a model's rates and people's rates.

    Two pandas Series are matched by their labels. Other sequences are matched by position.

    Args:
        model: The model's rate for each problem.
        human: People's rate for each problem.

    Returns:
        The mean of the squared differences. 0 is a perfect fit.

    Raises:
        InputError: If the two sets are empty, differ in length or labels, or have a missing rate.
    """
    ours, theirs = _paired(model, human)
    return float(np.mean((ours - theirs) ** 2))


def mse(model: ArrayLike, human: ArrayLike) -> float:
    """Return the mean squared error (MSE) between two curves of rates over trials.

    The computation is the same as in `msd`.

    Args:
        model: The model's rate on each trial.
        human: People's rate on each trial.

    Returns:
        The mean of the squared differences. 0 is a perfect fit.

    Raises:
        InputError: If the curves are empty, differ in length or labels, or have a missing rate.
    """
    return msd(model, human)


def pearson_r(model: ArrayLike, human: ArrayLike) -> float:
    """Return Pearson's correlation between two curves of rates over trials.

    Args:
        model: The model's rate on each trial.
        human: People's rate on each trial.

    Returns:
        The correlation, from -1 to 1, or NaN if either curve is flat.

    Raises:
        InputError: If the curves are empty, differ in length or labels, or have a missing rate.
    """
    ours, theirs = _paired(model, human)
    if np.ptp(ours) == 0 or np.ptp(theirs) == 0:
        return math.nan
    return float(np.corrcoef(ours, theirs)[0, 1])


def aic(mse: float, trials: int, parameters: int) -> float:
    """Return Akaike's information criterion (AIC) of a curve, as in Dutt and Gonzalez (2012).

    Args:
        mse: The mean squared error between the model's curve and people's curve.
        trials: The number of trials in the curve.
        parameters: The number of free parameters of the model.

    Returns:
        The value of trials * ln(mse) + 2 * parameters. Lower is better. If `mse` is 0, the result
        is minus infinity.
    """
    if mse < 0:
        raise InputError(f"mse is {mse}. Give a mean squared error, which is never negative.")
    return trials * (math.log(mse) if mse else -math.inf) + 2 * parameters


def score(model: Rates, human: Rates, parameters: int = 0) -> pd.DataFrame:
    """Measure how well a model's rates agree with people's rates.

    Args:
        model: The model's rates, such as the result of `trials.rates_like(human)`.
        human: People's rates.
        parameters: The number of free parameters of the model. Only the AIC depends on it.

    Returns:
        A DataFrame with a row "R" for the R-rate, and a row "A" if `human` has A-rates. The column
        `msd` compares the rates by problem. If both sets have rates by trial, the columns `mse`,
        `r` and `aic` compare the curves over trials.

    Raises:
        InputError: If the two sets have different problems or trials, or a problem has no rate.
    """
    rows = {}
    for measure, column in human.measures.items():
        if column not in model.by_problem:
            raise InputError(f"The model's rates have no {column}. Use trials.rates_like(human).")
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
        raise InputError(f"The rate at {place} is missing. Leave it out of both sets of rates.")
    return ours, theirs
