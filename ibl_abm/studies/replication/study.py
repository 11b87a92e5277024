"""The paper's simulations: calibrate both models, generalise them, and vary the inertia."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ibl_abm import tpt
from ibl_abm.core.arrays import Floats
from ibl_abm.core.random import child_seed
from ibl_abm.data.measures import MEASURES, Rates, score
from ibl_abm.data.trials import Trials
from ibl_abm.engine.policy import Policy
from ibl_abm.inference.calibrate import SCORING_PEOPLE, Calibration, calibrate_recipe
from ibl_abm.inference.optimizers import OPTIMIZERS
from ibl_abm.inference.parallel import Workers
from ibl_abm.policies.presets import preset
from ibl_abm.simulation.loading import load_scenario
from ibl_abm.simulation.recipe import Recipe

MODELS = {"ibl": "IBL", "ibl-inertia": "IBL-Inertia"}
SWEEP = np.arange(21) / 20
RIDGE_DECAYS, RIDGE_NOISES = np.arange(1.0, 11), np.arange(1, 13) / 4
RIDGE_PEOPLE = 50

_PEOPLE_A_RUN = 100  # for each problem; larger runs fall out of the processor's cache
_CALIBRATION, _SCORING, _SWEEP, _RIDGE = range(4)

Curves = Floats
"""Rates by measure (R, A), problem and trial. The first trial's A-rate is NaN."""


@dataclass(frozen=True)
class Study:
    """All that was simulated. Every score comes from draws that the calibrations never saw.

    Attributes:
        seed: What all randomness flowed from.
        fits: By model.
        curves: Of each calibrated model, by TPT set and model.
        published_values: The same for IBL-Inertia at the paper's values, by TPT set.
        sweep: On the estimation set, for each p in `SWEEP`.
        ridge: MSD(R) + MSD(A) of IBL-Inertia at its fitted p, by noise and decay.
    """

    seed: int
    fits: dict[str, Calibration]
    curves: dict[str, dict[str, Curves]]
    published_values: dict[str, Curves]
    sweep: list[Curves]
    ridge: Floats

    def table(self, name: str) -> pd.DataFrame:
        """Return Table 1 for the "estimation" set, or Table 2 for the "competition" set."""
        rows = []
        for model, fit in self.fits.items():
            values = {key: fit.parameters[key] for key in ("decay", "noise")}
            values["p_inertia"] = fit.parameters.get("p", 0.0)
            table = scores(self.curves[name][model], name, len(fit.parameters))
            rows += [
                {"model": model, "measure": measure, **values, **row}
                for measure, row in table.iterrows()
            ]
        return pd.DataFrame(rows)

    def sweep_table(self) -> pd.DataFrame:
        """Return the MSDs for each value of p."""
        msds = np.array([scores(curves, "estimation")["msd"] for curves in self.sweep])
        columns = {"msd_r": msds[:, 0], "msd_a": msds[:, 1], "msd_sum": msds.sum(axis=1)}
        return pd.DataFrame({"p_inertia": SWEEP, **columns})


def run_study(optimizer: str, seed: int, workers: Workers, progress: bool) -> Study:
    """Run it all. Ctrl-C raises KeyboardInterrupt, with any best fit so far as its message."""
    fits = {}
    for index, model in enumerate(MODELS):
        recipe = _recipe("estimation", preset(model), OPTIMIZERS[optimizer].people)
        own_seed = child_seed(seed, _CALIBRATION, index)
        fits[model] = calibrate_recipe(recipe, None, None, optimizer, own_seed, workers, progress)
        if fits[model].interrupted:
            raise KeyboardInterrupt(f"{MODELS[model]}\n{fits[model]}")

    def simulate(name: str, policies: Sequence[Policy], people: int, *path: int) -> list[Curves]:
        return simulated(name, policies, people, (seed, *path), workers, progress)

    curves, published = {}, {}
    policies = [*(fit.policy for fit in fits.values()), preset("ibl-inertia")]
    for index, name in enumerate(tpt.SETS):
        *fitted, published[name] = simulate(name, policies, SCORING_PEOPLE, _SCORING, index)
        curves[name] = dict(zip(MODELS, fitted, strict=True))
    inertia = fits["ibl-inertia"].policy
    sweep = simulate("estimation", [inertia.replace(p=p) for p in SWEEP], SCORING_PEOPLE, _SWEEP)
    grid = [inertia.replace(noise=s, decay=d) for s, d in product(RIDGE_NOISES, RIDGE_DECAYS)]
    human = by_problem(tpt.human("estimation"))
    ridge = [
        ((np.nanmean(cell, axis=2) - human) ** 2).mean(axis=1).sum()
        for cell in simulate("estimation", grid, RIDGE_PEOPLE, _RIDGE)
    ]
    return Study(seed, fits, curves, published, sweep, np.reshape(ridge, (len(RIDGE_NOISES), -1)))


def simulated(
    name: str,
    policies: Sequence[Policy],
    people: int,
    path: Sequence[int],
    workers: Workers,
    progress: bool,
) -> list[Curves]:
    """Run policies on a TPT set. They share their draws, which steadies their differences."""
    size = min(people, _PEOPLE_A_RUN)
    seeds = [child_seed(*path, run) for run in range(people // size)]
    tasks = list(product([_recipe(name, policy, size) for policy in policies], seeds))
    runs = workers.map(_curves, tasks)
    done = np.array(list(tqdm(runs, "Scoring", len(tasks), leave=False, disable=not progress)))
    return list(done.reshape(len(policies), len(seeds), *done.shape[1:]).mean(axis=1))


def rates(curves: Curves) -> Rates:
    """Return the rates by problem and by trial."""

    def table(values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values.T, range(1, values.shape[1] + 1), list(MEASURES.values()))

    return Rates(table(np.nanmean(curves, axis=2)), table(curves.mean(axis=1)))


def scores(curves: Curves, name: str, parameters: int = 0) -> pd.DataFrame:
    """Score curves against the people of a TPT set."""
    return score(rates(curves), tpt.human(name), parameters)


def by_problem(human: Rates) -> Floats:
    """Return rates by measure and problem."""
    return human.by_problem[list(MEASURES.values())].to_numpy().T


def _recipe(name: str, policy: Policy, participants: int) -> Recipe:
    return Recipe(load_scenario(f"tpt-{name}"), {"policy": policy, "participants": participants})


def _curves(task: tuple[Recipe, int]) -> Curves:
    recipe, seed = task
    with recipe.built(seed) as simulation:
        return curves_of(simulation.run())


def curves_of(trials: Trials) -> Curves:
    """Return the rates of a run by measure, problem and trial."""
    risky, changed = (rate(["problem", "trial"]) for rate in (trials.r_rate, trials.a_rate))
    count = len(risky.index.levels[0])
    by_problem = [rates.to_numpy().reshape(count, -1) for rates in (risky, changed)]
    return np.array([by_problem[0], np.insert(by_problem[1], 0, np.nan, axis=1)])
