"""The study of inertia as files, and as a few lines for the terminal."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ibl_abm import tpt
from ibl_abm.core.files import write_csv
from ibl_abm.data.plots import HUMAN, rate_axes
from ibl_abm.inference.calibrate import RIDGE, SCORING_PEOPLE
from ibl_abm.reports.html import write_report
from ibl_abm.studies.inertia import DRAWS, EVENTS, MODELS, STANDARD, TRAIT_DRAWS, InertiaStudy

_FIGURES = ("scores.png", "curves.png", "repeats.png", "tasks.png")
FILES = ("report.html", "scores.csv", "repeats.csv", "tasks.csv", *_FIGURES)

_COLOURS = {name: f"C{place}" for place, name in enumerate(MODELS)} | {"people": "0.15"}


def write_inertia(study: InertiaStudy, folder: Path) -> None:
    """Write the tables, the figures and the report."""
    for name in ("scores", "repeats", "tasks"):
        write_csv(getattr(study, name), folder / f"{name}.csv")
    for name, draw in zip(_FIGURES, (_scores, _curves, _repeats, _tasks), strict=True):
        draw(study).savefig(folder / name, dpi=150)
    method = {"people": SCORING_PEOPLE, "draws": DRAWS, "trait_draws": TRAIT_DRAWS}
    known = {"standard": STANDARD, "floor": tpt.SAMPLING_ERROR, "ridge": RIDGE}
    write_report("inertia.html", folder, study=study, **known, **method)


def summary(study: InertiaStudy) -> str:
    """Return the main scores."""
    main = study.scores[study.scores["measure"].isin(["MSD sum", "MSE(A)", "r(A)", "log-loss"])]
    table = main.pivot_table("score", "model", ["set", "measure"], sort=False)
    return table.to_string(float_format="{:.4f}".format)


def _scores(study: InertiaStudy) -> Figure:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2, sharey=True, sharex=True), tpt.SETS, strict=True):
        rows = study.scores[(study.scores["set"] == name) & (study.scores["measure"] == "MSD sum")]
        _bars(axes, rows["model"], rows["score"], rows["low"], rows["high"])
        axes.axvline(sum(tpt.SAMPLING_ERROR[name].values()), color="0.4", linestyle=":")
        axes.set(title=f"{name.capitalize()} set", xlabel="MSD(R) + MSD(A)")
    figure.axes[0].set_xlim(left=0)
    figure.axes[0].invert_yaxis()
    return figure


def _curves(study: InertiaStudy) -> Figure:
    figure = Figure(figsize=(9, 4.8), layout="constrained")
    human = tpt.human("competition").by_trial
    assert human is not None
    grid = figure.subplots(2, 4, sharex=True, sharey=True)
    for axes, (model, curves) in zip(
        grid.ravel(), study.curves["competition"].items(), strict=True
    ):
        axes.plot(human["a_rate"], **HUMAN)
        axes.plot(human.index, curves[1].mean(axis=0), color=_COLOURS[model], linewidth=2)
        rate_axes(axes, "A-rate")
        axes.set_title(model, fontsize=11)
        axes.label_outer()
    grid[0, 0].legend(frameon=False)
    return figure


def _repeats(study: InertiaStudy) -> Figure:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, event in zip(figure.subplots(1, 3, sharey=True, sharex=True), EVENTS, strict=True):
        rows = study.repeats[study.repeats["after"] == event]
        _bars(axes, rows["model"], rows["repeated"], rows["low"], rows["high"])
        for level in rows["repeated"][rows["model"] == "people"]:
            axes.axvline(level, color="0.4", linestyle=":")
        axes.set(title=f"After {event}", xlabel="Share repeated")
    figure.axes[0].invert_yaxis()
    return figure


def _tasks(study: InertiaStudy) -> Figure:
    figure = Figure(figsize=(9, 6), layout="constrained")
    words = {
        "outcomes": ("Outcomes of the risky option", "R-rate"),
        "switch rate": ("Chance of a reversal on each trial", "Share on the better option"),
    }
    for row, (task, (across, share)) in zip(figure.subplots(2, 2), words.items(), strict=True):
        for axes, column, label in zip(row, ("share", "a_rate"), (share, "A-rate"), strict=True):
            for model, own in study.tasks[study.tasks["task"] == task].groupby("model", sort=False):
                levels = [f"{level:g}" for level in own["level"]]
                axes.plot(levels, own[column], "o-", ms=4, color=_COLOURS[str(model)], label=model)
            axes.set(xlabel=across, ylabel=label)
            axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False
    )
    return figure


def _bars(axes: Axes, models: Any, values: Any, low: Any, high: Any) -> None:
    colours = [_COLOURS[model] for model in models]
    axes.hlines(np.arange(len(models)), low, high, colours)
    axes.scatter(values, np.arange(len(models)), c=colours, zorder=3)
    axes.set_yticks(np.arange(len(models)), list(models))
    axes.spines[["top", "right"]].set_visible(False)
