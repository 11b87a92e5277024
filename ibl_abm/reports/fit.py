"""A fit as files: its table, and a report that sets people beside the fitted model."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ibl_abm.core.errors import InputError
from ibl_abm.core.files import write_csv
from ibl_abm.core.random import child_seed
from ibl_abm.data.plots import HUMAN, plain, rate_axes
from ibl_abm.data.trials import Trials
from ibl_abm.inference.likelihood.dataset import Dataset
from ibl_abm.inference.likelihood.designs import Scenario, simulate_like
from ibl_abm.inference.likelihood.observed import OBSERVED, observed_scenario
from ibl_abm.inference.result import Fit
from ibl_abm.reports.html import write_report

FILES = ("fits.csv", "differences.csv", "report.html", "curves.png", "people.png", "parameters.png")

_SIMULATED_CHOICES, _MOST_OPTIONS = 1_000_000, 5
_MODEL: dict[str, Any] = {"color": "#0072b2", "linewidth": 2, "label": "Fitted model"}


def write_fit(
    fit: Fit, trials: Trials, scenario: Scenario | None, folder: Path, about: dict[str, str]
) -> None:
    """Write `fits.csv` and the report. `about` names the policy, the file and the command."""
    fitted = _fitted_trials(fit, trials)
    figures, unsimulated, runs = {}, "", 0
    try:
        runs = int(np.clip(_SIMULATED_CHOICES // len(fitted), 2, 20))
        seeds = [child_seed(fit.settings["seed"], run) for run in range(runs)]
        task = observed_scenario(Dataset.of(fitted)) if scenario in (None, OBSERVED) else scenario
        simulated = [simulate_like(fitted, fit, task, seed) for seed in seeds]
        figures = {
            "curves.png": _curves(fitted, simulated),
            "people.png": _people(fitted, simulated),
        }
    except InputError as error:
        unsimulated = str(error)
    if len(fit.table) > 1 and fit.parameters:
        figures["parameters.png"] = _parameters(fit)
    write_csv(fit.table.assign(**fit.settings), folder / "fits.csv")
    if len(fit.differences):
        write_csv(fit.differences, folder / "differences.csv")
    for name, figure in figures.items():
        figure.savefig(folder / name, dpi=150)
    shown = {"figures": list(figures), "runs": runs, "unsimulated": unsimulated}
    details = {"description": trials.describe(), "observed": scenario in (None, OBSERVED)}
    write_report("fit.html", folder, fit=fit, **about, **shown, **details)


def _mean(runs: list[pd.Series]) -> pd.Series:
    return pd.concat(runs, axis=1).mean(axis=1)


def _fitted_trials(fit: Fit, trials: Trials) -> Trials:
    by = fit.table.columns[0]
    return trials.where(**{by: fit.table[by].tolist()}) if fit.failures else trials


def _shown_options(trials: Trials) -> list[object]:
    if len(trials.options) <= 2:
        return [trials.risky_option()]
    return sorted(
        sorted(trials.options, key=trials.rate)[-_MOST_OPTIONS:], key=trials.options.index
    )


def _curves(people: Trials, simulated: list[Trials]) -> Figure:
    options = _shown_options(people)
    columns = min(len(options) + 1, 3)
    rows = -(-(len(options) + 1) // columns)
    figure = Figure(figsize=(9, 3.1 * rows), layout="constrained")
    for place, option in enumerate([*options, None], start=1):
        axes = figure.add_subplot(rows, columns, place)
        own, *runs = (
            x.a_rate("trial") if option is None else x.rate(option, "trial")
            for x in (people, *simulated)
        )
        axes.plot(own, **HUMAN)
        axes.plot(_mean(runs), **_MODEL)
        rate_axes(axes, "A-rate" if option is None else plain(f"Share of {option}"))
    figure.axes[0].legend(frameon=False)
    return figure


def _people(people: Trials, simulated: list[Trials]) -> Figure:
    figure, option = Figure(figsize=(9, 4), layout="constrained"), _shown_options(people)[-1]
    for axes, name in zip(
        figure.subplots(1, 2), (plain(f"Share of {option}"), "A-rate"), strict=True
    ):
        own, *runs = (
            x.a_rate("participant") if name == "A-rate" else x.rate(option, "participant")
            for x in (people, *simulated)
        )
        axes.axline((0, 0), slope=1, color="0.7", linewidth=1)
        axes.scatter(own, _mean(runs).reindex(own.index), s=16, alpha=0.6, color=_MODEL["color"])
        axes.set(xlabel="Person", ylabel="Fitted model", title=name, xlim=(0, 1), ylim=(0, 1))
        axes.set_aspect("equal")
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _parameters(fit: Fit) -> Figure:
    columns = min(len(fit.parameters), 4)
    rows = -(-len(fit.parameters) // columns)
    figure = Figure(figsize=(9, 2.6 * rows), layout="constrained")
    for place, name in enumerate(fit.parameters, start=1):
        axes = figure.add_subplot(rows, columns, place)
        axes.hist(fit.table[name].dropna(), bins=20, color=_MODEL["color"])
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.set(xlabel=plain(name), ylabel="Fits" if (place - 1) % columns == 0 else "")
        axes.spines[["top", "right"]].set_visible(False)
    return figure
