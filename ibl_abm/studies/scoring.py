"""The measures of these studies, with intervals from resampling problems."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
lazy from scipy.stats import pearsonr

from ibl_abm import tpt
from ibl_abm.core.arrays import Floats
from ibl_abm.data.intervals import RESAMPLES, percentiles
from ibl_abm.data.trials import Trials
from ibl_abm.engine.policy import Policy
from ibl_abm.inference.likelihood.replay import LAPSE, replay
from ibl_abm.studies.replication.intervals import resampled_curve, weights_of
from ibl_abm.studies.replication.study import Curves, by_problem

VARIANCE = {"estimation": 0.0875, "competition": 0.0928}
"""S², the organisers' pooled variance of people's R-rates, for ENO."""


def log_losses(policy: Policy, people: Trials, seed: int, **options: object) -> pd.Series:
    """Return the log-loss of each problem, from trial 2."""
    frame = replay(policy, people, lapse=LAPSE, rng=seed, **options).query("trial > 1")  # type: ignore[arg-type]
    return pd.Series(-np.log(frame["p_choice"])).groupby(frame["problem"]).mean()


def resampled(curves: Curves, losses: pd.Series | None, name: str, seed: int) -> pd.DataFrame:
    """Return the scores, and under them those of each resample. One seed pairs all models."""
    human, rng = tpt.human(name), np.random.default_rng(seed)
    weights = weights_of(curves.shape[1], rng)
    every = np.vstack([np.full(curves.shape[1], 1 / curves.shape[1]), weights])
    msds = every @ ((np.nanmean(curves, axis=2) - by_problem(human)) ** 2).T
    scores = {"MSD(R)": msds[:, 0], "MSD(A)": msds[:, 1], "MSD sum": msds.sum(axis=1)}
    for place, measure in enumerate("RA"):
        people = np.vstack(resampled_curve(human, measure, weights, rng))
        model = every @ curves[place, :, place:]
        scores[f"MSE({measure})"] = ((model - people) ** 2).mean(axis=1)
        scores[f"r({measure})"] = pearsonr(model, people, axis=1).statistic
    scores["late MSE(A)"] = ((model - people)[:, 4:] ** 2).mean(axis=1)
    excess = msds[:, 0] - VARIANCE[name] / 20
    scores["ENO"] = np.where(excess > 0, VARIANCE[name] / excess.clip(1e-12), np.inf)
    scores["log-loss"] = (
        np.full(RESAMPLES + 1, np.nan) if losses is None else every @ losses.to_numpy()
    )
    return pd.DataFrame(scores)


def with_intervals(scores: Mapping[str, pd.DataFrame], against: str) -> pd.DataFrame:
    """Return a row for each model and measure, with its paired difference from one model's."""
    rows = []
    for model, table in scores.items():
        for measure in table.columns[table.iloc[0].notna()]:
            own = table[measure].to_numpy()
            with np.errstate(invalid="ignore"):
                gaps = own - scores[against][measure].to_numpy()
            row = {"model": model, "measure": measure, "score": own[0]}
            # The noise added to people's curve shifts every model's MSE and r, so only their
            # differences get intervals.
            row |= _ends(own, "") if measure.startswith(("MSD", "ENO", "log")) else {}
            rows.append(
                row
                | (
                    {}
                    if measure == "ENO"
                    else {"difference": gaps[0], **_ends(gaps, "difference_")}
                )
            )
    return pd.DataFrame(rows)


def _ends(values: Floats, prefix: str) -> dict[str, float]:
    low, high = percentiles(values[1:])
    return {f"{prefix}low": low, f"{prefix}high": high}
