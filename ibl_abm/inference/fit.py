"""`fit`: the values of a policy's parameters, from people's choices."""

import warnings
from collections.abc import Mapping
from typing import Any

from ibl_abm.core.random import Seed
from ibl_abm.data.trials import Trials
from ibl_abm.engine.policy import Policy, checked_policy
from ibl_abm.inference.likelihood.designs import Scenario
from ibl_abm.inference.likelihood.observed import OBSERVED
from ibl_abm.inference.likelihood.replay import TRAIT_DRAWS, Likelihood
from ibl_abm.inference.method import STARTS, Method
from ibl_abm.inference.models import Model
from ibl_abm.inference.parallel import Workers
from ibl_abm.inference.population.result import POPULATION
from ibl_abm.inference.result import Fit
from ibl_abm.inference.search_space import Free
from ibl_abm.simulation.loading import load_policy, load_scenario


def fit(
    policy: Policy | str,
    trials: Trials,
    by: str | None = POPULATION,
    *,
    free: Free = None,
    differs: Mapping[str, str] | None = None,
    scenario: Scenario | None = None,
    intervals: bool = True,
    starts: int = STARTS,
    lapse: float | None = None,
    draws: int | None = None,
    trait_draws: int = TRAIT_DRAWS,
    rng: Seed = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Fit:
    """Fit a policy's parameters to people's choices.

    The policy goes through each person's real trials, and gives a probability to each choice that
    the person made. By default the fit is hierarchical: each person's values come from a
    population, whose centre and spread are fitted too. With fewer than five people, `fit` says so
    in its result, and fits each person alone.

    If you press Ctrl-C, `fit` gives a warning and returns what is done. If the separate fit of one
    person fails, `fit` gives a warning and still returns the fits of the other people.

    Args:
        policy: The policy to fit, or the name of a preset. Parameters that are not fitted keep the
            values that they have in this policy.
        trials: People's trials, for example from `read_trials`.
        by: "population" makes a hierarchical fit. The name of a column, such as "participant",
            makes a separate maximum-likelihood fit for each value in that column. None makes one
            such fit to all the trials.
        free: The parameters to fit, as a list of names or a dict of bounds such as `{"decay": (0,
            5)}`. By default, a parameter is fitted if its value is a number and it has two bounds,
            is a precision, or is declared `free`. A population also fits the policy's traits. IBL's
            prior is fitted unless you set it, and a lapse is fitted if IBL always chooses the
            highest blended value. You can name "lapse" for any policy.
        differs: A dict from a parameter to a column of groups or conditions, such as `{"p":
            "condition"}`. The parameter gets a value for each of them. In a population, a column
            with more than two different numbers, such as age, gives the parameter a slope instead.
        scenario: The scenario that people played, as a subclass of `Simulation` or a name. Give it
            if its hooks, such as `before_trial`, must run, or if the policy needs to know the
            problems.
        intervals: Whether a maximum-likelihood fit computes 95% intervals and looks for ridges (see
            `Fit`). This about doubles its time. A population always has intervals.
        starts: The number of searches with which a maximum-likelihood fit begins, from 1 to 50. It
            adds further searches until the best values are confirmed.
        lapse: The share of choices that are assumed to be random, so that no choice has a
            probability of zero. If you give a value, the lapse is fixed. A lapse that is neither
            given nor fitted is 0.002.
        draws: The number of random draws over which the policy's noise is averaged on each trial.
            More draws are more exact, but slower. The default is 256, or 32 for IBL with two
            options, where part of the noise is integrated exactly.
        trait_draws: The number of random draws over which the policy's traits are averaged for each
            person. A trait is a parameter whose value is a distribution.
        rng: The seed of the random draws. By default a new seed is drawn.
        jobs: The number of processor cores to use. The default is all cores. The number does not
            change the result.
        scheduler: A Dask client, or the address of a Dask scheduler. If you give one, the work runs
            on that cluster instead of the local cores.
        progress: Whether to show a progress bar.

    Returns:
        A `PopulationFit` or a `Fit`, which holds the fitted values and the fitted policy.

    Raises:
        InputError: If a parameter or a column is unknown, if a bound or another argument is not
            valid, if `lapse` is 0, or if the trials have only one option or delayed outcomes.

    Examples:
        >>> from ibl_abm import Inertia, RandomChoice, fit, load_scenario
        >>> trials = load_scenario("rare-events")(participants=5, trials=20, rng=1).run()
        >>> result = fit(Inertia(RandomChoice()), trials, rng=1, jobs=1, progress=False)
        >>> result.population["parameter"].tolist(), len(result.table), result.converged
        (['p'], 10, True)
    """
    likelihood = Likelihood.of(trials, scenario, rng, draws, trait_draws, lapse)
    model = Model.of(as_policy(policy), free, differs, fixed_by(scenario, lapse))
    with Workers(jobs, scheduler) as workers:
        method = Method.of(model, likelihood, by, workers)
        result = method.fit(likelihood, workers, progress, starts, intervals)
    if result.failures or result.interrupted or (method.by == POPULATION and not result.converged):
        warnings.warn(" ".join(result.cautions[:3]), stacklevel=2)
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
