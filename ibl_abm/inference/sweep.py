"""Running a scenario over a grid of parameters."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import Parameterised, Range
from ibl_abm.core.random import Seed, child_seed, settle_seed
from ibl_abm.data.trials import Trials
from ibl_abm.inference.parallel import Workers
from ibl_abm.simulation.collector import DataCollector
from ibl_abm.simulation.loading import load_recipe
from ibl_abm.simulation.model import Simulation
from ibl_abm.simulation.recipe import Recipe

Measure = Callable[[Trials], Any] | Callable[[Trials, Any], Any]

MAX_RUNS = 1_000_000
_REPLICATIONS = Range(1, MAX_RUNS, whole=True)


def sweep(
    scenario: type[Simulation] | str,
    grid: Mapping[str, Iterable[Any]] | None = None,
    *,
    measure: Measure = Trials.summary,
    replications: int = 1,
    rng: Seed = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
    **settings: Any,
) -> pd.DataFrame:
    """Run a scenario for every combination of some values, and return a table of results.

    Each run has its own seed, so the runs are independent of each other.

    Args:
        scenario: A subclass of `Simulation`, or the name of one of the package's scenarios.
        grid: A dict from a name to a list of values to try. A name is an argument of the scenario,
            such as `policy` or `participants`, or a parameter of the scenario, its policy or its
            problems. To label the values in the table, give a dict from labels to values instead of
            a list.
        measure: A function that takes the `Trials` of one run and returns a number, a dict of
            numbers, a Series or a DataFrame. The default is `Trials.summary`. If the function has a
            second argument without a default, that argument gets the simulation.
        replications: The number of runs for each combination of values.
        rng: The seed of the random draws. By default a new seed is drawn.
        jobs: The number of processor cores to use. The default is all cores. The number does not
            change the result.
        scheduler: A Dask client, or the address of a Dask scheduler. If you give one, the work runs
            on that cluster instead of the local cores.
        progress: Whether to show a progress bar.
        **settings: Values that are the same in all runs. They take the same names as in `grid`.

    Returns:
        A DataFrame with a column for each name in `grid`, then `replication`, the run's `seed`, the
        run's `prior` if it had just one, and the measures. Each run has one row, or several rows if
        `measure` returns several. The scenario's model reporters follow, with their values on the
        row's `trial` if it has one, and otherwise on the last trial. The seed of the whole sweep is
        in `attrs["seed"]`.

    Raises:
        InputError: If a name is unknown or is in both `grid` and `settings`, if a value is not
            valid, if there would be more than 1,000,000 runs, or if the result of `measure` cannot
            be put in the table.

    Examples:
        >>> from ibl_abm import sweep
        >>> grid = {"decay": [0.5, 5]}
        >>> table = sweep("rare-events", grid, trials=10, rng=1, jobs=1, progress=False)
        >>> table["decay"].tolist()
        [0.5, 5.0]
        >>> "a_rate" in table.columns
        True
    """
    axes = {name: _labelled(name, values) for name, values in (grid or {}).items()}
    replications = _REPLICATIONS.check(replications, "replications")
    if (runs := math.prod(map(len, axes.values())) * replications) > MAX_RUNS:
        raise InputError(f"This sweep has {runs:,} runs. Keep it to {MAX_RUNS:,}, or split it.")
    if both := axes.keys() & settings.keys():
        name = both.pop()
        raise InputError(f"{name} is both in the grid and fixed. Give it in only one place.")
    if not callable(measure):
        raise InputError(f"measure is {measure!r}. Give a function, as in lambda t: t.a_rate().")
    cells = [dict(zip(axes, cell, strict=True)) for cell in product(*axes.values())]
    labels = [{name: label for name, (label, _) in cell.items()} for cell in cells]
    variants = [{name: value for name, (_, value) in cell.items()} for cell in cells]
    with Workers(jobs, scheduler) as workers:
        if runs > 1:
            workers.start()
        recipe, seed = load_recipe(scenario, settings), settle_seed(rng)
        for variant in variants:  # so that a mistake in any shows before work begins
            with recipe.with_settings(variant).built(0):
                pass
        tasks = [
            ({**labels[cell], "replication": run}, variants[cell], child_seed(seed, cell, run))
            for cell, run in product(range(len(cells)), range(1, replications + 1))
        ]
        results = workers.map(partial(_measured, recipe, measure), tasks)
        shown = tqdm(results, "Sweeping", runs, leave=False, unit=" runs", disable=not progress)
        table = pd.DataFrame([row for rows in shown for row in rows])
    table.attrs["seed"] = seed
    return table


def _labelled(name: str, values: Any) -> list[tuple[Any, Any]]:
    """Return each value with what stands for it in the table."""
    listed = hasattr(values, "__len__") and not isinstance(values, str | set)
    if not listed or not 0 < len(values) <= MAX_RUNS:
        raise InputError(
            f"The grid's {name} is {values!r}. Give a list of 1 to {MAX_RUNS:,} values, or make it "
            f"an argument, {name}=..., to hold it fixed."
        )
    if isinstance(values, Mapping):
        return list(values.items())
    labelled = [(repr(x) if isinstance(x, Parameterised | list | dict) else x, x) for x in values]
    if any(isinstance(label, str) for label, _ in labelled):  # or None would show as missing
        return [("none" if label is None else label, x) for label, x in labelled]
    return labelled


def _measured(
    recipe: Recipe, measure: Measure, task: tuple[dict[str, Any], dict[str, Any], int]
) -> list[dict[str, Any]]:
    labels, variant, seed = task
    try:
        with recipe.with_settings(variant).built(seed) as simulation:
            given = (simulation.run(), simulation)[: _arguments(measure)]
            rows = _with_reporters(_rows(measure(*given)), simulation, {*labels, "seed", "prior"})
            run = labels | {"seed": seed, "prior": labels.get("prior", simulation.prior_in_use)}
    except Exception as error:
        error.add_note(f"In the run with {labels} and rng={seed}.")
        raise
    if both := run.keys() & set().union(*rows):
        name = both.pop()
        raise InputError(
            f"The measure gives a column {name!r}, and so does the sweep. "
            "Rename it in your measure."
        )
    return [run | row for row in rows]


def _arguments(measure: Measure) -> int:
    """Return 2 if a measure needs the simulation as well as the trials, and otherwise 1."""
    try:
        inspect.signature(measure).bind(None)
    except TypeError:
        return 2
    except ValueError:  # some built-in functions do not say
        pass
    return 1


def _with_reporters(
    rows: list[dict[Any, Any]], simulation: Simulation, taken: set[str]
) -> list[dict[Any, Any]]:
    """Add the model reporters. One that is named as a setting gets the prefix `reported_`."""
    collector = simulation.datacollector
    if isinstance(collector, DataCollector):
        table = collector.reported()
    else:  # Mesa's own collector counts its steps from 0
        table = pd.DataFrame(collector.model_vars).rename(index=lambda step: step + 1)
    if table.empty:
        return rows
    by_trial = table.rename(columns={x: f"reported_{x}" for x in taken}).to_dict("index")
    return [row | by_trial.get(row.get("trial", simulation.trial), {}) | row for row in rows]


def _rows(result: Any) -> list[dict[Any, Any]]:
    if isinstance(result, pd.Series) and not any(result.index.names):
        result = result.to_dict()
    if isinstance(result, Mapping) and any(isinstance(x, pd.Series) for x in result.values()):
        result = pd.DataFrame(dict(result))
    if isinstance(result, pd.Series):
        result = result.to_frame(result.name or "value")
    if isinstance(result, pd.DataFrame):
        return result.reset_index(drop=not any(result.index.names)).to_dict("records")
    if isinstance(result, Mapping):
        return [dict(result)]
    if not np.isscalar(result):
        raise InputError(
            f"The measure returned {result!r}. Return a number, a dict of numbers, a Series "
            "or a DataFrame."
        )
    return [{"value": result}]
