"""The paper's four figures, and one of the ridge along which decay and noise trade off."""

import io
from functools import partial

import numpy as np
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure

from ibl_abm import tpt
from ibl_abm.data.measures import MEASURES
from ibl_abm.data.plots import HUMAN, rate_axes
from ibl_abm.policies.presets import preset
from ibl_abm.studies.replication.study import (
    MODELS,
    RIDGE_DECAYS,
    RIDGE_NOISES,
    Study,
    rates,
    scores,
)

NAMES = ("figure1.png", "figure2.png", "figure3.png", "figure4.png", "ridge.png")

_COLOURS = {"ibl": "#d55e00", "ibl-inertia": "#0072b2"}


def png(study: Study, name: str) -> bytes:
    """Return the figure with this file's name."""
    first, second = (partial(_fit, name=x) for x in tpt.SETS)
    draw = (_people, first, _sweep, second, _ridge)[NAMES.index(name)]
    draw(study).savefig(picture := io.BytesIO(), format="png", dpi=150)
    return picture.getvalue()


def _people(_: Study) -> Figure:
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    for axes, letter, name in zip(figure.subplots(1, 2), "AB", tpt.SETS, strict=True):
        curves = tpt.human(name).by_trial
        assert curves is not None
        axes.plot(curves["r_rate"].loc[2:], color="0.15", linewidth=1.3, label="R-rate")
        axes.plot(curves["a_rate"].loc[2:], color="#009e73", linewidth=1.3, label="A-rate")
        rate_axes(axes, "Rate")
        axes.set_title(f"({letter}) People, {name} set", loc="left")
        axes.legend(frameon=False)
    return figure


def _fit(study: Study, name: str) -> Figure:
    figure = Figure(figsize=(9, 5.8), layout="constrained")
    human = tpt.human(name).by_trial
    for row, (model, curves) in zip(figure.subplots(2, 2), study.curves[name].items(), strict=True):
        own, table = rates(curves).by_trial, scores(curves, name)
        assert human is not None and own is not None
        for axes, (measure, column) in zip(row, MEASURES.items(), strict=True):
            axes.plot(human[column], **HUMAN)
            axes.plot(own[column], color=_COLOURS[model], linewidth=2, label=MODELS[model])
            rate_axes(axes, f"{measure}-rate")
            axes.set_title(f"{MODELS[model]}, {name} set", loc="left", fontsize=11)
            fit = f"MSE {table['mse'][measure]:.4f}, r {table['r'][measure]:.3f}"
            axes.legend(title=fit, loc="upper right", frameon=False, alignment="left")
    return figure


def _sweep(study: Study) -> Figure:
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    table = study.sweep_table().set_index("p_inertia")
    ibl = scores(study.curves["estimation"]["ibl"], "estimation")["msd"]
    panels = {"msd_r": "MSD(R)", "msd_a": "MSD(A)", "msd_sum": "MSD(R) + MSD(A)"}
    row = figure.subplots(1, 3, sharey=True)
    for axes, (column, title), level in zip(row, panels.items(), [*ibl, ibl.sum()], strict=True):
        axes.plot(table[column], "o-", color=_COLOURS["ibl-inertia"], ms=3.5, label="IBL-Inertia")
        axes.axhline(level, color=_COLOURS["ibl"], linestyle=":", linewidth=2, label="IBL")
        axes.set(xlabel="pInertia", title=title)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="0.92")
    row[0].set(ylabel="MSD", ylim=(0, None))
    row[0].legend(frameon=False, loc="upper left")
    return figure


def _ridge(study: Study) -> Figure:
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    levels = np.array([0.008, 0.010, 0.011, 0.012, 0.015, 0.02, 0.03, 0.05])
    norm = BoundaryNorm(levels, 256, extend="max")
    mesh = axes.pcolormesh(RIDGE_DECAYS, RIDGE_NOISES, study.ridge, cmap="Blues_r", norm=norm)
    figure.colorbar(mesh, label="MSD(R) + MSD(A)")
    for label, marker, values in (
        ("This run's fit", "o", study.fits["ibl-inertia"].parameters),
        ("The paper's fit", "D", preset("ibl-inertia").parameters),
    ):
        point = values["decay"], values["noise"]
        axes.plot(*point, marker, color="#f0c419", markeredgecolor="black", ms=9, label=label)
    axes.set(xlabel="Decay", ylabel="Noise", xticks=RIDGE_DECAYS)
    axes.legend(loc="upper left")
    return figure
