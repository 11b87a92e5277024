"""`fit`: maximum likelihood, for each person or for all together."""

import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ibl_abm.core.display import Displayed, Table
from ibl_abm.core.errors import InputError, pass_on_interrupt
from ibl_abm.core.parameters import Range
from ibl_abm.core.random import Seed
from ibl_abm.data.trials import Trials
from ibl_abm.engine.policy import Policy, checked_policy
from ibl_abm.inference.estimator import Estimate, Estimator
from ibl_abm.inference.likelihood.assignment import Fitted, PolicyBy
from ibl_abm.inference.likelihood.designs import Scenario
from ibl_abm.inference.likelihood.observed import OBSERVED
from ibl_abm.inference.likelihood.replay import APPROXIMATE, DRAWS, TRAIT_DRAWS, Likelihood
from ibl_abm.inference.models import Model
from ibl_abm.inference.parallel import Workers
from ibl_abm.inference.search_space import Free
from ibl_abm.policies.ibl import with_prior
from ibl_abm.simulation.loading import load_policy, load_scenario

STARTS = 3


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Displayed, Fitted):
    """The result of `fit`: the fitted values, how well they fit, and how certain they are.

    Print the result to see a summary. You can pass it to `replay` or `simulate_like` in place of a
    policy.

    Attributes:
        table: A DataFrame with one row for each fit. It has a column for each fitted parameter, and
            the columns `log_likelihood`, `aic`, `bic` and `choices` (the number of choices).
            `at_bound` names the parameters that ended at an end of their range. If intervals were
            computed, columns such as `decay_low` and `decay_high` give the 95% intervals, and
            `ridge` names the parameters that the data determine only in combination.
        policy: The policy with the fitted values, including its prior and any fitted lapse. It is a
            `PolicyBy` if the values differ between people or conditions.
        parameters: The names of the columns of `table` that hold fitted values.
        differences: A DataFrame of the differences between the levels of each parameter named in
            `differs`, with their intervals. It is empty without `differs` or without intervals.
        failures: The error message of each fit that failed, by participant or other value of `by`.
        settings: The seed and the number of draws, and also the lapse and the prior if they were
            fixed.
        conditions: The arguments that `replay` needs to compute the same log-likelihood again.
        gaps: Sentences that explain why a value or an interval is missing from `table`.
        approximate: Whether the likelihood is only approximate. This happens when the policy's
            state depends on its own earlier noise.
        interrupted: Whether you stopped the fitting early with Ctrl-C.
    """

    table: pd.DataFrame
    policy: Any
    parameters: list[str]
    differences: pd.DataFrame
    failures: dict[Any, str]
    settings: dict[str, Any]
    conditions: dict[str, Any]
    gaps: list[str]
    approximate: bool
    interrupted: bool

    @property
    def summary(self) -> pd.DataFrame:
        """A DataFrame that summarises the fitted values, with one row for each parameter.

        For a single fit, a row gives the estimate and any 95% interval. For several fits, a row
        gives the median and the quartiles. The columns `at_bound` and `ridge` count the fits in
        which the parameter was marked in this way.
        """
        table, rows = self.table, {}
        for name in self.parameters:
            if len(table) == 1:
                ends = {
                    end: table[f"{name}_{end}"][0]
                    for end in ("low", "high")
                    if f"{name}_low" in table
                }
                rows[name] = {"estimate": table[name][0], **ends}
            else:
                low, middle, high = table[name].quantile([0.25, 0.5, 0.75])
                rows[name] = {"median": middle, "lower quartile": low, "upper quartile": high}
            for flag in table.columns.intersection(["at_bound", "ridge"]):
                rows[name][flag] = sum(name in re.split("; | ~ ", text) for text in table[flag])
        return pd.DataFrame.from_dict(rows, orient="index")

    @property
    def cautions(self) -> list[str]:
        """The warnings to read before you use the fitted values, as a list of sentences."""
        flags = self.table.reindex(columns=["at_bound", "ridge"], fill_value="") != ""
        return [
            *["Interrupted: this is what was done so far."] * self.interrupted,
            *(f"The fit of {key} failed: {error}" for key, error in self.failures.items()),
            *[APPROXIMATE] * self.approximate,
            *self.gaps,
            *["A value at a bound is where the search was stopped."] * int(flags["at_bound"].any()),
            *["On a ridge, several combinations of values fit about equally well."]
            * int(flags["ridge"].any()),
        ]

    def parts(self) -> Iterator[str | Table]:
        """Yield the lines of text and the tables that are shown when the result is printed."""
        count, totals = (
            len(self.table),
            self.table[["log_likelihood", "aic", "bic", "choices"]].sum(),
        )
        yield (
            f"{count} fit{'s' * (count != 1)} to {totals['choices']:,.0f} choices: log-likelihood "
            f"{totals['log_likelihood']:,.1f}, AIC {totals['aic']:,.1f}, BIC {totals['bic']:,.1f}"
        )
        if self.parameters:
            yield Table(self.summary, "{:.3g}", labelled=True)
        if len(self.differences):
            yield Table(self.differences, "{:.3g}")
        yield ", ".join(f"{name} {value:.12g}" for name, value in self.settings.items())
        yield from self.cautions


def fit(
    policy: Policy | str,
    trials: Trials,
    by: str | None = "participant",
    *,
    free: Free = None,
    differs: Mapping[str, str] | None = None,
    scenario: Scenario | None = None,
    intervals: bool = True,
    starts: int = STARTS,
    lapse: float | None = None,
    draws: int = DRAWS,
    trait_draws: int = TRAIT_DRAWS,
    rng: Seed = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Fit:
    """Find the parameter values under which people's choices are most likely.

    This is maximum-likelihood fitting. The policy goes through each person's real trials, and gives
    a probability to each choice that the person made.

    If you press Ctrl-C, `fit` gives a warning and returns the fits that are finished. With
    `by=None`, it returns the best values found so far. If the fit of one person fails, `fit` gives
    a warning and still returns the fits of the other people.

    Args:
        policy: The policy to fit, or the name of a preset. Parameters that are not fitted keep the
            values that they have in this policy.
        trials: People's trials, for example from `read_trials`.
        by: The name of a column. A separate fit is made for each value in that column, so the
            default fits each participant separately. None makes one fit to all the trials.
        free: The parameters to fit, as a list of names or a dict of bounds such as `{"decay": (0,
            5)}`. By default, a parameter is fitted if its value is a number and it either has two
            bounds or is a precision. IBL's prior is also fitted unless you set it, and a lapse is
            fitted if IBL always chooses the highest blended value. You can name "lapse" for any
            policy.
        differs: The parameters that get a separate value for each level of one column. For example,
            `{"p": "condition"}` fits one `p` for each condition.
        scenario: The scenario that people played, as a subclass of `Simulation` or a name. Give it
            if its hooks, such as `before_trial`, must run, or if the policy needs to know the
            problems.
        intervals: Whether to compute 95% intervals and to look for ridges (see `Fit`). This about
            doubles the time.
        starts: The number of searches for each fit, from 1 to 50. More searches make it less likely
            that the best values are missed.
        lapse: The share of choices that are assumed to be random, so that no choice has a
            probability of zero. If you give a value, the lapse is fixed. A lapse that is neither
            given nor fitted is 0.002.
        draws: The number of random draws over which the policy's noise is averaged on each trial.
            More draws are more exact, but slower.
        trait_draws: The number of random draws over which the policy's traits are averaged for each
            person. A trait is a parameter whose value is a distribution.
        rng: The seed of the random draws. By default a new seed is drawn.
        jobs: The number of processor cores to use. The default is all cores. The number does not
            change the result.
        scheduler: A Dask client, or the address of a Dask scheduler. If you give one, the work runs
            on that cluster instead of the local cores.
        progress: Whether to show a progress bar.

    Returns:
        A `Fit`, which holds the table of fitted values and the fitted policy.

    Raises:
        InputError: If a parameter or a column is unknown, if a bound or another argument is not
            valid, if `lapse` is 0, or if the trials have only one option or delayed outcomes.

    Examples:
        >>> from ibl_abm import Inertia, RandomChoice, fit, load_scenario
        >>> trials = load_scenario("rare-events")(participants=2, trials=20, rng=1).run()
        >>> policy = Inertia(RandomChoice())
        >>> result = fit(policy, trials, by=None, intervals=False, rng=1, jobs=1, progress=False)
        >>> result.parameters
        ['p']
        >>> len(result.table)
        1
    """
    likelihood = Likelihood.of(trials, scenario, rng, draws, trait_draws, lapse)
    model = Model.of(as_policy(policy), free, differs, fixed_by(scenario, lapse))
    with Workers(jobs, scheduler) as workers:
        result = fit_model(model, likelihood, by, starts, intervals, workers, progress)
    if result.interrupted or result.failures:
        warnings.warn(result.cautions[0], stacklevel=2)
    return result


def as_policy(policy: Policy | str) -> Policy:
    """Return a policy that may have been given by name."""
    return load_policy(policy) if isinstance(policy, str) else checked_policy(policy, "The policy")


def fixed_by(scenario: Scenario | None, lapse: float | None) -> list[str]:
    """Return the parameters that these arguments set, and that are therefore not fitted."""
    if isinstance(scenario, str):
        scenario = None if scenario == OBSERVED else load_scenario(scenario)
    given = {"lapse": lapse, "prior": getattr(scenario, "prior", None)}
    return [name for name, value in given.items() if value is not None]


def fit_model(
    model: Model,
    likelihood: Likelihood,
    by: str | None,
    starts: int,
    intervals: bool,
    workers: Workers,
    progress: bool,
) -> Fit:
    """Do the work of `fit`, with workers that may serve other jobs too."""
    starts = Range(1, 50, whole=True).check(starts, "starts")
    if len(options := likelihood.data.grid.options) < 2:
        raise InputError(
            f"The only option is {options[0]!r}, so every model is sure of every choice. Name the "
            "others when you read the trials: options=[...]."
        )
    if not likelihood.lapse > 0:
        raise InputError(
            "lapse is 0, so one choice could make a fit impossible. Give a small positive "
            "lapse, such as 0.002."
        )
    likelihood, names = model.judged_by(likelihood), model.labels(model.levels(likelihood.data)[1])
    done: dict[Any, Estimate | Exception] = {}
    interrupted = False
    try:
        for key, found in _estimates(model, likelihood, by, (starts, intervals), workers, progress):
            done[key] = found
            # What fails for the first few is the model's fault, and not theirs.
            if len(done) == 3 and all(isinstance(x, Exception) for x in done.values()):
                break
    except KeyboardInterrupt:
        if not (interrupted := any(isinstance(x, Estimate) for x in done.values())):
            raise
    good = {key: x for key, x in done.items() if isinstance(x, Estimate)}
    if not good:
        raise next(x for x in done.values() if isinstance(x, Exception))
    table = pd.DataFrame([({by: key} if by else {}) | x.row for key, x in good.items()])
    prior = with_prior(model.policy, likelihood.data.priors).parameters.get("prior")
    settings = {"lapse": likelihood.lapse, "draws": likelihood.draws, "seed": likelihood.seed}
    settings |= {"prior": prior} if isinstance(prior, float) else {}
    cautions = [f"{by} {key}: " * bool(by) + x for key, own in good.items() for x in own.cautions]
    if own_priors := sum(x.own_priors for x in good.values()):
        cautions.append(
            f"In {own_priors} of {len(good)} fits the problems differ too much in scale to share a "
            "prior. There each problem kept its own, and the fitted prior is left empty."
        )
    return Fit(
        table=table,
        policy=_policy(good, by, model.column),
        parameters=[name for name in names if name in table],
        differences=pd.DataFrame(
            [({by: key} if by else {}) | row for key, x in good.items() for row in x.differences]
        ),
        failures={key: f"{type(x).__name__}: {x}" for key, x in done.items() if key not in good},
        settings={name: x for name, x in settings.items() if name not in model.free},
        conditions=likelihood.conditions,
        gaps=list(dict.fromkeys(cautions)),
        approximate=any(x.approximate for x in good.values()),
        interrupted=interrupted or any(x.interrupted for x in good.values()),
    )


def _estimates(
    model: Model,
    likelihood: Likelihood,
    by: str | None,
    how: tuple[int, bool],
    workers: Workers,
    progress: bool,
) -> Iterator[tuple[Any, Estimate | Exception]]:
    if by is None:
        with tqdm(desc="Fitting", unit=" generations", leave=False, disable=not progress) as bar:

            def spread(function: Any, tasks: Any) -> Any:
                bar.update()
                return workers.map(function, tasks)

            yield (
                None,
                Estimator(model, likelihood, spread, workers.jobs).run(*how, interruptible=True),
            )
        return
    values, counted = likelihood.data.by_row(by), likelihood.data.counted
    codes, labels = pd.factorize(values[counted], sort=True)
    keys, places = labels.tolist(), np.full(len(values), -1)
    places[counted] = codes
    parts = [likelihood.part(places == place) for place in range(len(keys))]
    results = workers.map(partial(_estimate, model, how), parts)
    yield from zip(
        keys, tqdm(results, "Fitting", len(keys), leave=False, disable=not progress), strict=True
    )


def _estimate(model: Model, how: tuple[int, bool], likelihood: Likelihood) -> Estimate | Exception:
    try:
        return Estimator(model, likelihood).run(*how)
    except Exception as error:
        pass_on_interrupt(error)
        return error


def _policy(fits: Mapping[Any, Estimate], by: str | None, column: str | None) -> Any:
    columns, policies = [name for name in (by, column) if name], {}
    for key, estimate in fits.items():
        for level, policy in estimate.policies.items():
            own = tuple(value for value, name in ((key, by), (level, column)) if name)
            policies[own[0] if len(own) == 1 else own] = policy
    return PolicyBy(columns, policies) if columns else policies[()]
