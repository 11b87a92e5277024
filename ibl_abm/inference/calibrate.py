"""Fitting a model to people's average rates."""

import math
import operator
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ibl_abm.core.arrays import Floats
from ibl_abm.core.display import Displayed, Table
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.core.random import Seed, child_seed, settle_seed
from ibl_abm.data.measures import Rates, msd, score
from ibl_abm.data.trials import Trials
from ibl_abm.engine.policy import Policy
from ibl_abm.engine.random_play import random_play
from ibl_abm.inference.likelihood.dataset import Dataset
from ibl_abm.inference.likelihood.observed import OBSERVED, observed_scenario
from ibl_abm.inference.optimizers import OPTIMIZERS, Optimizer
from ibl_abm.inference.parallel import Workers
from ibl_abm.inference.search_space import Free, Scale, Space, is_searchable, named_bounds
from ibl_abm.policies.ibl import with_prior
from ibl_abm.simulation.loading import load_recipe
from ibl_abm.simulation.model import Simulation
from ibl_abm.simulation.names import find_setting, settings_of
from ibl_abm.simulation.recipe import Recipe

SCORING_PEOPLE = 1000
RIDGE = (
    "At high decay the data fix the ratio of decay to noise, not each: "
    "other pairs with that ratio fit about as well."
)
_SEARCH, _OPTIMIZER, _FRESH = range(3)


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Displayed):
    """The result of `calibrate`: the best parameter values found, and how well they fit.

    The scores come from new simulations, with random draws that the search did not use.

    Attributes:
        policy: The policy with the fitted values. It includes the task's prior if all the problems
            share one prior.
        parameters: A dict from the name of each fitted parameter to its value.
        scores: A DataFrame with a row for the R-rate ("R") and a row for the A-rate ("A"), where
            people's rates include them. Its columns are `msd`, `mse`, `r` and `aic`, as in `score`.
        rates: The rates of the fitted model, from which the scores were computed.
        candidates: A DataFrame with one row for each set of values that the search tried. Its
            column `loss` was computed with the random draws of the search.
        at_bounds: The names of the parameters that ended at, or next to, an end of their range.
        optimizer: The search method that was used, either "cma" or "genetic".
        seed: The seed that was used. Give it as `rng` to repeat the calibration.
        interrupted: Whether you stopped the search early with Ctrl-C.
    """

    policy: Any
    parameters: dict[str, float]
    scores: pd.DataFrame
    rates: Rates
    candidates: pd.DataFrame
    at_bounds: list[str]
    optimizer: str
    seed: int
    interrupted: bool

    @property
    def loss(self) -> float:
        """The sum MSD(R) + MSD(A) of the fitted model, taken from `scores`. Lower is better."""
        return float(self.scores["msd"].sum())

    def parts(self) -> Iterator[str | Table]:
        """Yield the lines of text and the tables that are shown when the result is printed."""
        values = ", ".join(f"{name} = {value:.4g}" for name, value in self.parameters.items())
        measures = " + ".join(f"MSD({measure})" for measure in self.scores.index)
        yield f"{'Interrupted. Best so far' if self.interrupted else 'Best fit'}: {values}"
        yield f"{measures} = {self.loss:.4f} on fresh draws"
        yield Table(self.scores.reset_index(), "{:.4f}")
        method = OPTIMIZERS[self.optimizer].description
        yield f"{method}, {len(self.candidates):,} candidates, seed {self.seed}"
        if self.at_bounds:
            yield f"At a bound: {', '.join(self.at_bounds)}."
        if len(self.parameters) > self.rates.size:
            yield _too_many(list(self.parameters), self.rates.size)
        elif {"decay", "noise"} <= self.parameters.keys():
            yield RIDGE


def calibrate(
    policy: Policy | str | None,
    scenario: type[Simulation] | str,
    target: Rates | Trials | None = None,
    *,
    free: Free = None,
    optimizer: str = "cma",
    rng: Seed = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
    **settings: Any,
) -> Calibration:
    """Find the parameter values with which a model's average rates are closest to people's.

    The search minimises MSD(R) + MSD(A). These are the mean squared deviations, over the scenario's
    problems, between the model's and people's R-rates (the share of risky choices) and A-rates (the
    share of alternations). Each set of values is tried by running the whole scenario, including its
    hooks, with the same random draws.

    If you press Ctrl-C, `calibrate` gives a warning and returns the best values found so far.

    Args:
        policy: The policy to calibrate, or the name of a preset. None uses the scenario's policy.
        scenario: A subclass of `Simulation`, or the name of one of the package's scenarios.
            "observed" builds a scenario from the trials in `target`, in which each option pays the
            outcomes that it paid in those trials.
        target: People's rates or trials. The default is the scenario's `human` attribute.
        free: The parameters to fit, as a list of names or a dict of bounds such as `{"decay": (0,
            5)}`. They may belong to the policy, the problems or the scenario. By default, a
            parameter of the policy is fitted if its value is a number and it either has two bounds
            or is a precision.
        optimizer: The search method. "cma" is CMA-ES. "genetic" is the genetic algorithm, with its
            stopping rule, of Dutt and Gonzalez (2012).
        rng: The seed of the random draws. By default a new seed is drawn.
        jobs: The number of processor cores to use. The default is all cores. The number does not
            change the result.
        scheduler: A Dask client, or the address of a Dask scheduler. If you give one, the work runs
            on that cluster instead of the local cores.
        progress: Whether to show a progress bar.
        **settings: Arguments of the scenario, such as `problems`, or values of parameters that are
            to stay fixed.

    Returns:
        A `Calibration`, which holds the fitted values, the fitted policy and its scores.

    Raises:
        InputError: If there are no people's rates, if people played a different number of trials
            than the scenario, if there is no parameter to fit, if a parameter is both free and
            fixed, or if the free parameters do not change the rates. It is also raised if you leave
            out `free` and the default parameters outnumber people's rates.

    Examples:
        >>> from ibl_abm import Inertia, RandomChoice, calibrate, load_scenario
        >>> people = load_scenario("rare-events")(participants=20, trials=5, rng=1).run()
        >>> policy = Inertia(RandomChoice())
        >>> size = {"participants": 500, "trials": 5}
        >>> result = calibrate(policy, "rare-events", people, rng=1, jobs=1, progress=False, **size)
        >>> list(result.parameters)
        ['p']
        >>> list(result.scores.index)
        ['R', 'A']
    """
    recipe = recipe_for(scenario, settings | ({} if policy is None else {"policy": policy}), target)
    with Workers(jobs, scheduler) as workers:
        fit = calibrate_recipe(recipe, target, free, optimizer, settle_seed(rng), workers, progress)
    if fit.interrupted:
        warnings.warn("The calibration was interrupted: this is the best so far.", stacklevel=2)
    return fit


def recipe_for(
    scenario: type[Simulation] | str, settings: Mapping[str, Any], target: Any
) -> Recipe:
    """Return a scenario with settings. "observed" is one that is made from the target's trials."""
    if scenario == OBSERVED:
        if not isinstance(target, Trials) or "policy" not in settings:
            raise InputError(
                f"The scenario {OBSERVED!r} needs trials as the target, and a policy. Give both."
            )
        scenario = observed_scenario(Dataset.of(target))
    return load_recipe(scenario, settings)


def calibrate_recipe(
    recipe: Recipe,
    target: Rates | Trials | None,
    free: Free,
    optimizer: str,
    seed: int,
    workers: Workers,
    progress: bool,
) -> Calibration:
    """Do the work of `calibrate`, with workers that may serve other jobs too."""
    if optimizer not in OPTIMIZERS:
        raise unknown("optimizer", optimizer, OPTIMIZERS)
    method = OPTIMIZERS[optimizer]
    workers.start()
    example = recipe.build(seed)
    human = _human_rates(target, example)
    space = _space(example, free, recipe.settings)
    if free is None and len(space.bounds) > human.size:
        name = next(reversed(space.bounds))
        raise InputError(
            f"{_too_many(list(space.bounds), human.size)} Say which to fit, as in free=[{name!r}] "
            f"or --free {name}. With people's trials, `fit` can find more of them."
        )
    for end in (0.0, 1.0):  # so that a bound that cannot be used shows before work begins
        recipe.with_settings(space.values(np.full(len(space.start), end))).build(seed)

    def seeds(purpose: int, people: int) -> list[int]:
        runs = math.ceil(people / example.participants)
        return [child_seed(seed, purpose, run) for run in range(runs)]

    loss = partial(_loss, recipe, human, seeds(_SEARCH, method.people))
    tried, interrupted = _search(
        method, loss, space, child_seed(seed, _OPTIMIZER), workers, progress
    )
    best = min(tried, key=lambda candidate: candidate[1])[0]
    fitted = recipe.with_settings(best)
    runs = workers.map(partial(simulated_rates, fitted, human), seeds(_FRESH, SCORING_PEOPLE))
    rates = Rates.mean(list(runs))
    return Calibration(
        policy=_with_prior(fitted.build(seed)),
        parameters=best,
        scores=score(rates, human, len(best)),
        rates=rates,
        candidates=pd.DataFrame([{**values, "loss": value} for values, value in tried]),
        at_bounds=space.near_bounds(best),
        optimizer=optimizer,
        seed=seed,
        interrupted=interrupted,
    )


def _too_many(names: Sequence[str], rates: int) -> str:
    given = "1 rate" if rates == 1 else f"{rates} rates"
    return (
        f"People's {given} cannot fix {len(names)} parameters ({', '.join(names)}): many other "
        "values would fit just as well."
    )


def simulated_rates(recipe: Recipe, human: Rates, seed: int, curves: bool = True) -> Rates:
    """Run a scenario once, and return its rates."""
    with recipe.built(seed) as simulation:
        return simulation.run().rates_like(human, curves)


def _search(
    method: Optimizer, loss: Any, space: Space, seed: int, workers: Workers, progress: bool
) -> tuple[list[tuple[dict[str, float], float]], bool]:
    """Return every candidate with its loss, and whether the search was interrupted."""
    tried: list[tuple[dict[str, float], float]] = []
    bar = tqdm(
        total=method.most_candidates,
        desc="Calibrating",
        unit=" candidates",
        disable=not progress,
        leave=False,
    )
    lowest = math.inf

    def losses(points: Floats) -> Floats:
        nonlocal lowest
        candidates = [space.values(point) for point in points]
        for values, value in zip(candidates, workers.map(loss, candidates), strict=True):
            tried.append((values, value))
            lowest = min(lowest, value)
            bar.set_postfix_str(f"best {lowest:.4f}", refresh=False)
            bar.update()
        if len(tried) == len(points) and len({value for _, value in tried}) == 1:
            raise InputError(
                f"{len(tried)} values of {', '.join(space.bounds)} all gave the very same rates. "
                "Fit parameters that the scenario uses, and that its hooks do not replace."
            )
        return np.array([value for _, value in tried[-len(points) :]])

    with bar:
        try:
            method.search(losses, space.start, seed)
        except KeyboardInterrupt:
            if not tried:
                raise
            return tried, True
    return tried, False


def _loss(recipe: Recipe, human: Rates, seeds: Sequence[int], values: Mapping[str, float]) -> float:
    candidate = recipe.with_settings(values)
    runs = [simulated_rates(candidate, human, seed, curves=False).by_problem for seed in seeds]
    total = reduce(operator.add, runs)
    return sum(msd(total[x] / len(runs), human.by_problem[x]) for x in human.measures.values())


def _human_rates(target: Rates | Trials | None, simulation: Simulation) -> Rates:
    name = type(simulation).__name__
    human = simulation.human if target is None else target
    if isinstance(human, Trials):
        lengths = human.to_frame().groupby(["participant", "problem"])["trial"].max()
        ends_vary = human.has_episodes or {"final", "own_trial"} & set(human.columns)
        if not ends_vary and lengths.mean() < 0.98 * lengths.max():
            raise InputError(
                f"People played from {lengths.min()} to {lengths.max()} trials, and simulated ones "
                "all play equally many. Keep only the trials that everyone played, with "
                "trials.where(trial=...), or use fit."
            )
        human = human.rates()
    if not isinstance(human, Rates):
        raise InputError(
            f"There are no people's rates to calibrate {name} to. Give Rates or Trials, as "
            "`target` or as the scenario's `human` attribute."
        )
    if simulation.trials < 2 and "A" in human.measures:
        raise InputError(f"{name} has one trial, and so no A-rate. Give two or more trials.")
    if simulation.episodes is not None:  # each plays at its own pace, so trials do not line up
        return replace(human, by_trial=None)
    if human.by_trial is not None and human.by_trial.index.max() != simulation.trials:
        raise InputError(
            f"People played trials {human.by_trial.index.min()} to {human.by_trial.index.max()}, "
            f"and {name} plays 1 to {simulation.trials}. "
            "Give the scenario the same number of trials as the people."
        )
    if human.by_trial is not None and len(human.by_trial) < simulation.trials:
        return replace(human, where={**human.where, "trial": human.by_trial.index.tolist()})
    return human


def _space(simulation: Simulation, free: Free, fixed: Collection[str]) -> Space:
    settings = settings_of(simulation)
    others = {setting.name for setting in settings if setting.owner != "policy"}
    own = [
        f"policy.{name}" if name in others else name
        for owner, name, value, limits in settings
        if owner == "policy" and is_searchable(value, limits) and f"policy.{name}" not in fixed
    ]
    wanted = named_bounds(free, [name for name in own if name not in fixed])
    if not wanted:
        raise InputError(
            "There is nothing to calibrate. Declare a parameter with parameter(low=..., "
            "high=...), or name one with its bounds, as in free={'temperature': (0, 5)}."
        )
    if both := wanted.keys() & set(fixed):
        name = both.pop()
        raise InputError(f"{name} is both free and fixed. Either fit it or give it a value.")
    found = {name: find_setting(simulation, name, settings) for name in wanted}
    scale = Scale()
    if any(setting.range and setting.range.unit for setting in found.values()):
        scale = Scale.of(
            np.concatenate(
                random_play(simulation.engine.population.problems.held(), simulation.trials)
            )
        )
    return Space(found, wanted, scale)


def _with_prior(simulation: Simulation) -> Any:
    policy, prior = simulation.policy, simulation.engine.history.prior_at(1)
    return (
        with_prior(policy, prior)
        if isinstance(policy, Policy)
        else [with_prior(x, prior) for x in policy]
    )
