"""A fit as files: its tables, and a report on its values, their certainty and the model's fit."""

import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd

from ibl_abm.core.errors import InputError
from ibl_abm.core.files import write_csv
from ibl_abm.core.random import child_seed
from ibl_abm.data.trials import Trials
from ibl_abm.engine.policy import Policy
from ibl_abm.inference.compare import BASELINES, held_out
from ibl_abm.inference.likelihood.dataset import Dataset
from ibl_abm.inference.likelihood.designs import simulate_like
from ibl_abm.inference.likelihood.observed import OBSERVED, observed_scenario
from ibl_abm.inference.parallel import Workers
from ibl_abm.inference.population import chains
from ibl_abm.inference.population.result import PopulationFit
from ibl_abm.inference.result import Fit
from ibl_abm.policies.noisy import Lapse
from ibl_abm.reports import fit_figures
from ibl_abm.reports.html import write_report

TABLES = ("fits", "population", "differences")
FILES = (*(f"{x}.csv" for x in TABLES), "report.html", "curves.png", "people.png", "parameters.png")

_MODEL = "the fitted model"
_SIMULATED_CHOICES = 1_000_000


def write_tables(fit: Fit, folder: Path, ending: str = "") -> None:
    """Write the tables that the fit has."""
    population = fit.population if isinstance(fit, PopulationFit) else pd.DataFrame()
    tables = fit.table.assign(**fit.settings), population, fit.differences
    for name, table in zip(TABLES, tables, strict=True):
        if len(table):
            write_csv(table, folder / f"{name}{ending}.csv")


def write_fit(
    fit: Fit, trials: Trials, workers: Workers, folder: Path, about: dict[str, str]
) -> None:
    """Write the tables and the report. `about` names the policy, the file and the command."""
    write_tables(fit, folder)
    fitted = (
        trials.where(**{fit.by: fit.table[fit.by].tolist()}) if fit.by and fit.failures else trials
    )
    figures, shown = {}, dict[str, object](unsimulated="", unscored="")
    observed = (scenario := fit.conditions["scenario"]) in (None, OBSERVED)
    try:
        task = observed_scenario(Dataset.of(fitted)) if observed else scenario
        runs = int(np.clip(_SIMULATED_CHOICES // len(fitted), 5, 20))
        seeds = [child_seed(fit.settings["seed"], run) for run in range(runs)]
        simulated = [simulate_like(fitted, fit, task, seed) for seed in seeds]
        figures["curves.png"], inside = fit_figures.curves(fitted, simulated)
        figures["people.png"] = fit_figures.people(fitted, simulated)
        switching = fitted.a_rate(), np.mean([x.a_rate() for x in simulated])
        shown |= {"runs": runs, "inside": inside, "switching": switching}
    except InputError as error:
        shown["unsimulated"] = str(error)
    try:
        scores = held_out(fit, fitted, _MODEL, workers)
        shown |= {"scores": scores, "verdicts": _verdicts(scores.table)}
    except InputError as error:
        shown["unscored"] = str(error)
    if len(fit.table) > 1 and fit.parameters:
        figures["parameters.png"] = fit_figures.parameters(fit)
    for name, figure in figures.items():
        figure.savefig(folder / name, dpi=150)
    meanings = {x: _meaning(fit.method.model.policy, x) for x in fit.parameters}
    shown |= {"figures": list(figures), "meanings": meanings, "observed": observed}
    shown |= {"description": trials.describe(), "prior": chains, "model": _MODEL}
    write_report("fit.html", folder, fit=fit, columns=fit_figures.columns(fit), **about, **shown)


def _verdicts(table: pd.DataFrame) -> dict[str, str]:
    """Say how the model predicts, beside each baseline."""
    rows, verdicts = table.set_index("policy"), {}
    for name in BASELINES:
        better, worse = sorted([_MODEL, name], key=list(rows.index).index)
        # Each interval is paired with the best policy, whose own is exactly 0.
        is_clear = rows["behind_low"][worse] > rows["behind_high"][better]
        word = "better than" if better == _MODEL else "worse than"
        verdicts[name] = word if is_clear else "not clearly different from"
    return verdicts


def _meaning(policy: Policy, label: str) -> str:
    """Return the first sentence that a docstring has for a parameter, if there is one."""
    name = label.split("[")[0].split(".")[-1]
    for cls in [*(cls for part in policy.parts() for cls in type(part).__mro__), Lapse]:
        text = inspect.cleandoc(cls.__doc__ or "")
        if found := re.search(rf"^    {name}: (.+(?:\n {{8}}.+)*)", text, re.MULTILINE):
            return re.split(r"(?<=\.) ", " ".join(found[1].split()))[0].replace("`", "")
    return ""
