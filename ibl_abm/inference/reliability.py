"""`reliability`: does a second set of trials give each person the same values?"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError
from ibl_abm.core.random import Seed
from ibl_abm.data.intervals import correlation_interval
from ibl_abm.data.trials import Trials
from ibl_abm.engine.policy import Policy
from ibl_abm.inference.fit import as_policy, fixed_by
from ibl_abm.inference.likelihood.dataset import Dataset
from ibl_abm.inference.likelihood.designs import Scenario
from ibl_abm.inference.likelihood.replay import TRAIT_DRAWS, Likelihood
from ibl_abm.inference.method import FEWEST_PEOPLE, Method
from ibl_abm.inference.models import Model
from ibl_abm.inference.parallel import Workers
from ibl_abm.inference.population.result import POPULATION
from ibl_abm.inference.search_space import Free


def reliability(
    policy: Policy | str,
    trials: Trials,
    retest: str | None = None,
    *,
    free: Free = None,
    scenario: Scenario | None = None,
    lapse: float | None = None,
    draws: int | None = None,
    rng: Seed = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Measure how well people's fitted values agree between two halves, or two sessions.

    A population is fitted to each of the two parts, and each parameter's values are correlated over
    the people who are in both. The halves are each person's odd and even problems. If someone
    played only one problem, they are everyone's odd and even choices.

    Args:
        policy: The policy to fit, or the name of a preset.
        trials: People's trials, for example from `read_trials`.
        retest: The name of a column with two values, such as "session", for test-retest
            reliability. The default gives split-half reliability.
        free: The parameters to fit, as in `fit`.
        scenario: The scenario that people played, as in `fit`.
        lapse: A fixed share of random choices, as in `fit`.
        draws: The number of random draws over which the policy's noise is averaged on each trial.
        rng: The seed of the random draws. By default a new seed is drawn.
        jobs: The number of processor cores to use. The default is all cores.
        scheduler: A Dask client, or the address of a Dask scheduler.
        progress: Whether to show a progress bar.

    Returns:
        A DataFrame with one row for each parameter. `r` is Pearson's correlation between the two
        parts, and `low` and `high` are its 95% interval. For halves, `spearman_brown` is the
        reliability to expect of all the trials together.

    Raises:
        InputError: If the column does not have exactly two values, if fewer than five people are in
            both parts, or if no parameter is fitted.

    Examples:
        >>> from ibl_abm import Inertia, RandomChoice, Uniform, load_scenario, reliability
        >>> policy = Inertia(RandomChoice(), p=Uniform(0, 1))
        >>> trials = load_scenario("habit")(policy=policy, participants=20, rng=1).run()
        >>> table = reliability(policy, trials, rng=1, jobs=1, progress=False)
        >>> bool(table["r"][0] > 0.5)
        True
    """
    likelihood = Likelihood.of(trials, scenario, rng, draws, TRAIT_DRAWS, lapse)
    data, model = (
        likelihood.data,
        Model.of(as_policy(policy), free, None, fixed_by(scenario, lapse)),
    )
    first = _odd_half(data) if retest is None else _first_session(data, retest)
    sides = [data.scored & first, data.scored & ~first]
    both = np.intersect1d(
        data.people[0][sides[0].any(axis=0)], data.people[0][sides[1].any(axis=0)]
    )
    if len(both) < FEWEST_PEOPLE:
        raise InputError(
            f"Reliability needs {FEWEST_PEOPLE} people who have choices in both parts, and there "
            f"are {len(both)}. Give each person the same id in both parts."
        )
    if not model.with_traits().free:
        raise InputError(
            "No parameter is fitted, so there is nothing to correlate. Name some in `free`."
        )
    with Workers(jobs, scheduler) as workers:
        method = replace(Method.of(model, likelihood, POPULATION, workers), estimates_only=True)
        parts = (replace(likelihood, data=data.scoring(side)) for side in sides)
        fits = [replace(method, tried={}).whole_fit(part, workers, progress) for part in parts]
    for caution in dict.fromkeys(x for fit in fits for x in fit.cautions):
        warnings.warn(caution, stacklevel=2)
    one, other = (x.table.set_index("participant").loc[data.people[1][both]] for x in fits)
    rows = [(x, *correlation_interval(one[x], other[x])) for x in fits[0].parameters]
    table = pd.DataFrame(rows, columns=["parameter", "r", "low", "high"])
    if retest is None:
        table["spearman_brown"] = (2 * table["r"] / (1 + table["r"])).clip(0)
    return table.assign(people=len(both), seed=likelihood.seed)


def _odd_half(data: Dataset) -> Array:
    """Return which cells are in the first half, by trial and row."""
    rows = pd.Series(data.counted).groupby(data.people[0])
    if rows.transform("sum")[data.counted].min() < 2:
        return np.asarray(data.order % 2 == 0)
    return np.asarray(rows.cumcount() % 2 == 0)[None]


def _first_session(data: Dataset, column: str) -> Array:
    values = np.broadcast_to(data.grid.column(column), data.scored.shape)
    if len(levels := pd.unique(values[data.scored])) != 2 or pd.isna(levels).any():
        raise InputError(
            f"The column {column!r} has {len(levels)} values, counting an empty cell as one. "
            "Keep the trials of two sessions, with `where`."
        )
    return np.asarray(values == levels[0])
