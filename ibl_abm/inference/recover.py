"""`recover`: can a design tell parameters, and models, apart?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.core.display import Displayed, Table
from ibl_abm.core.distributions import Uniform, at_quantile, is_distribution, shown
from ibl_abm.core.errors import InputError, require_known
from ibl_abm.core.parameters import PAYOFF, Range
from ibl_abm.core.random import Seed, child_seed, settle_seed
from ibl_abm.data.measures import pearson_r
from ibl_abm.data.trials import Trials
from ibl_abm.inference.compare import Named, best_shares, fixed_lapse, labelled, models_of
from ibl_abm.inference.fit import fixed_by
from ibl_abm.inference.likelihood.assignment import PolicyBy
from ibl_abm.inference.likelihood.dataset import Dataset
from ibl_abm.inference.likelihood.designs import Scenario, simulate_like
from ibl_abm.inference.likelihood.observed import OBSERVED, observed_scenario
from ibl_abm.inference.likelihood.replay import TRAIT_DRAWS, Likelihood
from ibl_abm.inference.method import Method
from ibl_abm.inference.models import Model
from ibl_abm.inference.parallel import Workers
from ibl_abm.inference.population.result import POPULATION
from ibl_abm.inference.search_space import Free, Scale
from ibl_abm.memory.priors import prior_above
from ibl_abm.policies.simple import RandomChoice
from ibl_abm.simulation.loading import load_recipe


@dataclass(frozen=True, repr=False, eq=False)
class Recovery(Displayed):
    """The result of `recover`: how well fitting finds the values that generated simulated data.

    Attributes:
        table: A DataFrame with one row for each policy, simulated person and parameter. The column
            `true` is the value that generated the data, and `fitted` is the value that was found.
        summary: A DataFrame with one row for each policy and parameter. It gives the distribution
            of the true values, the correlation `r` between true and fitted values, the median
            absolute error, and the median bias (fitted minus true).
        confusion: A DataFrame with a row for each policy that generated data, and a column for each
            policy that was fitted. A cell is the share of the row's people for whom the column's
            policy had the lowest BIC.
        settings: The number of people, the lapse of the policies that did not fit one, the number
            of draws if it was given, and the seed.
        notes: Sentences about fits that did not converge, or that could not use a population.
    """

    table: pd.DataFrame
    summary: pd.DataFrame
    confusion: pd.DataFrame
    settings: dict[str, Any]
    notes: list[str]

    def parts(self) -> Iterator[str | Table]:
        """Yield the lines of text and the tables that are shown when the result is printed."""
        yield Table(self.summary, "{:.3f}")
        if len(self.confusion) > 1:
            yield "Share of people best fitted, by BIC:"
            yield Table(self.confusion, "{:.2f}", labelled=True)
        yield ", ".join(f"{name} {value}" for name, value in self.settings.items())
        yield from self.notes


def recover(
    policies: Named,
    design: Trials | None = None,
    *,
    scenario: Scenario | None = None,
    by: str = POPULATION,
    ranges: Mapping[str, Any] | None = None,
    people: int | None = None,
    problems_each: int | None = None,
    free: Mapping[str, Free] | None = None,
    lapse: float | None = None,
    draws: int | None = None,
    rng: Seed = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Recovery:
    """Test whether fitting can recover known parameter values, and can tell policies apart.

    The function simulates people whose parameter values are known, fits them, and compares
    the fitted values with the true values. If you give several policies, every policy is also
    fitted to the people that the other policies generated.

    Args:
        policies: One policy or the name of a preset, or several in a list or in a dict by name.
        design: The trials of an experiment. The simulation has the same people, problems and
            numbers of trials. Without a design, the problems and the number of trials come from the
            scenario.
        scenario: The scenario that decides what the options pay. You must give one. With
            "observed", each option pays the outcomes that it paid in `design`.
        by: How the simulated people are fitted: as a "population", or each "participant" alone.
        ranges: A dict that says how to draw the true values of each parameter: a pair `(low, high)`
            or a SciPy distribution. The default is the whole range that is searched, which is
            seldom realistic. There are four exceptions: a prior is drawn from around the task's
            prior, a lapse goes up to about 0.1, a parameter with a unit, such as a precision,
            follows the scale of the task's outcomes, and a weight without bounds runs from -3 to 3.
        people: The number of people to simulate if there is no design. The default is 100.
        problems_each: The number of problems that each person plays if there is no design. The
            default is all the problems.
        free: A dict from a policy's name to the parameters to fit in that policy, written as in
            `fit`. A policy that is not in the dict gets the default of `fit`.
        lapse: The share of choices that are assumed to be random. If you give a value, it is fixed
            for all policies. Otherwise each policy gets the lapse that `fit` would give it.
        draws: The number of random draws over which the policy's noise is averaged on each trial.
            More draws are more exact, but slower. The default is 256, or 32 for IBL with two
            options, where part of the noise is integrated exactly.
        rng: The seed of the random draws. By default a new seed is drawn.
        jobs: The number of processor cores to use. The default is all cores. The number does not
            change the result.
        scheduler: A Dask client, or the address of a Dask scheduler. If you give one, the work runs
            on that cluster instead of the local cores.
        progress: Whether to show a progress bar.

    Returns:
        A `Recovery`, which holds the true and the fitted values and a summary of their agreement.

    Raises:
        InputError: If there is no scenario, if "observed" or a game is used without a design, if a
            design is given together with `people` or `problems_each`, if a range is not valid or
            names a parameter that is not fitted, or if a fit fails.
    """
    if scenario is None or (scenario == OBSERVED and design is None):
        raise InputError(
            "Recovery simulates people, so it needs to know what the options pay. Give a scenario, "
            f"or with a design scenario={OBSERVED!r}, to draw from the outcomes in it."
        )
    if design is not None and (people or problems_each):
        raise InputError(
            "A design has its own people and problems. "
            "Leave out `people` and `problems_each`, or leave out the design."
        )
    models, seed = models_of(labelled(policies), free, fixed_by(scenario, lapse)), settle_seed(rng)
    design = (
        _design(scenario, 100 if people is None else people, problems_each, seed)
        if design is None
        else design
    )
    if scenario == OBSERVED:
        scenario = observed_scenario(Dataset.of(design))
    task = Dataset.of(simulate_like(design, RandomChoice(), scenario, seed))
    ids = design.to_frame()["participant"].unique().tolist()
    if by not in (POPULATION, "participant"):
        raise InputError(f"by is {by!r}. Give {POPULATION!r} or 'participant'.")
    models = {
        name: (x.with_traits() if by == POPULATION else x).with_unit(task)
        for name, x in models.items()
    }
    sources = _sources(models, ranges or {}, task)
    tables, winners, notes = [], {}, dict[str, None]()
    with Workers(jobs, scheduler) as workers:
        for number, (name, model) in enumerate(models.items()):
            random = np.random.default_rng(child_seed(seed, number))
            true = pd.DataFrame(
                {
                    x: at_quantile(source, random.random(len(ids)), model.ranges[x].whole)
                    for x, source in sources[name].items()
                },
                ids,
            )
            own = PolicyBy("participant", {x: model.at(dict(true.loc[x])) for x in ids})
            trials = simulate_like(design, own, scenario, random)
            likelihood = Likelihood.of(trials, scenario, seed, draws, TRAIT_DRAWS, lapse)
            fits = {}
            for rival in models:
                method = Method.of(models[rival], likelihood, by, workers)
                found = replace(method, estimates_only=True).whole_fit(
                    likelihood, workers, progress
                )
                fits[rival] = found.table.set_index("participant")
                notes |= dict.fromkeys(method.notes)
                if found.by == POPULATION and not found.converged:
                    notes[f"The fit of {rival} to the people of {name} did not converge."] = None
            winners[name] = best_shares(pd.DataFrame({x: own["bic"] for x, own in fits.items()}))
            tables.append(_paired(true, fits[name]).assign(policy=name))
    table = pd.concat(tables, ignore_index=True)[
        ["policy", "participant", "parameter", "true", "fitted"]
    ]
    settings = {"people": len(ids), **fixed_lapse(models, likelihood)}
    settings |= {"seed": seed} if draws is None else {"draws": draws, "seed": seed}
    confusion = pd.DataFrame(winners).T.rename_axis("generated by")
    return Recovery(table, _summary(table, sources), confusion, settings, list(notes))


def _sources(
    models: Mapping[str, Model], ranges: Mapping[str, Any], task: Dataset
) -> dict[str, dict[str, Any]]:
    """Return what each policy's free parameters are drawn from."""
    free = dict.fromkeys(name for model in models.values() for name in model.free)
    require_known("free parameter", ranges, free, "ranges")
    sources: dict[str, dict[str, Any]] = {}
    for label, model in models.items():
        sources[label] = {}
        for name, box in model.space([None], Scale.of(task.experienced)).bounds.items():
            if model.free[name] is None or name == "lapse":
                given, box = ranges.get(name, _usual(name, box, task)), model.ranges[name]
            else:
                given = ranges.get(name, (box.low, box.high))
            if not is_distribution(given) and np.shape(given) != (2,):
                raise InputError(
                    f"The range of {name} is {given!r}. Give two ends, as in (0, 1), "
                    "or a distribution."
                )
            source = given if is_distribution(given) else Uniform(*given)
            sources[label][name] = box.check_trait(source, f"The range of {name}")
    return sources


def _usual(name: str, box: Range, task: Dataset) -> tuple[float, float]:
    """Return the range to draw from: all that is searched, unless most of that is absurd."""
    outcomes, (centre, spread) = task.experienced, Scale.of(task.experienced)
    low, high = box.low, box.high
    if name == "lapse":
        high = low + (high - low) / 10
    elif name.split(".")[-1] == "prior":
        low = outcomes.max(initial=centre)
        carried = task.priors[np.isfinite(task.priors)]
        high = 2 * (carried.max() if len(carried) else prior_above(low, centre)) - low
    elif box.unit:
        low, high = (centre - spread, centre + spread) if box.unit == PAYOFF else (0, 5 / spread)
    elif box.free:
        low, high = -3, 3
    low, high = np.clip(sorted([low, high]), box.low, box.high).tolist()
    return low, high


def _design(scenario: Scenario, people: int, problems_each: int | None, seed: int) -> Trials:
    """Deal the problems out to people, each about equally often."""
    with load_recipe(scenario, {}).built(0) as simulation:
        labels, trials = simulation.engine.population.labels, simulation.trials
        options, players = simulation.options, simulation.engine.history.players
    people = Range(3, 10_000, whole=True).check(people, "people")
    each = Range(1, len(labels), whole=True).check(
        len(labels) if problems_each is None else problems_each, "problems_each"
    )
    if players > 1:
        raise InputError(
            "A game's design says who plays with whom. Give the trials of one run as design."
        )
    order = np.random.default_rng(seed).permutation(len(labels))
    place, trial = np.divmod(np.arange(people * each * trials), trials)
    rows = {"participant": place // each + 1, "problem": labels[order[place % len(labels)]]}
    frame = pd.DataFrame(rows | {"trial": trial + 1, "outcome": 0.0})
    frame["choice"] = pd.Series([options[0]] * len(frame))
    return Trials(frame, options)


def _paired(true: pd.DataFrame, fitted: pd.DataFrame) -> pd.DataFrame:
    both, true = {}, true[true.columns.intersection(fitted.columns)]  # some may have had no effect
    for kind, values in (
        ("true", true),
        ("fitted", fitted.reindex(true.index, columns=true.columns)),
    ):
        if {"decay", "noise"} <= set(values):  # the data fix their ratio far better than each
            ratio = values["decay"].clip(0.01) / values["noise"].clip(0.01)
            values = values.assign(**{"log(decay / noise)": np.log(ratio)})
        both[kind] = values.rename_axis(index="participant", columns="parameter").stack()
    return pd.DataFrame(both).reset_index()


def _summary(table: pd.DataFrame, sources: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    rows = []
    for (policy, name), own in table.groupby(["policy", "parameter"], sort=False):
        errors, source = own["fitted"] - own["true"], sources[str(policy)].get(str(name))
        rows.append(
            {
                "policy": policy,
                "parameter": name,
                "generated from": shown(source) if source else "",
                "r": pearson_r(own["fitted"], own["true"]),
                "median error": errors.abs().median(),
                "median bias": errors.median(),
            }
        )
    return pd.DataFrame(rows)
