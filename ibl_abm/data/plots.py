"""Plots of choice rates over trials."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ibl_abm.data.measures import Rates

HUMAN: dict[str, Any] = {"color": "0.15", "linewidth": 1.1, "label": "People"}
_MOST_LABELS = 12


def plot_curves(
    rates: Mapping[Hashable, Any], a_rate: Any, by: str | None, human: Rates | None
) -> Figure:
    """Draw the rate of each given option on the left, and the A-rate on the right."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    if len(rates) == 1:
        ((option, rate),) = rates.items()
        _draw(left, rate, "Model" if human else "")
        rate_axes(left, "R-rate" if option == "risky" else plain(f"Share of {option}"))
    else:
        for option, rate in rates.items():
            _draw(left, rate, str(option))
        rate_axes(left, "Share of choices")
        if not by:  # its one line is no option's
            right.set_prop_cycle(color=["0.3"])
    _draw(right, a_rate, "")
    rate_axes(right, "A-rate")
    if human and human.by_trial is not None:
        left.plot(human.by_trial["r_rate"], **HUMAN)
        if "a_rate" in human.by_trial.columns:
            right.plot(human.by_trial["a_rate"], **HUMAN)
    return _with_legend(figure, left, by)


def plot_learning(returns: Any, steps: Any, by: str | None) -> Figure:
    """Draw the mean return of each episode on the left, and its mean length on the right."""
    figure, both = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    for axes, means, label in zip(both, (returns, steps), ("Return", "Steps"), strict=True):
        _draw(axes, means, "")
        limits = axes.get_ylim()
        rate_axes(axes, label)
        axes.set(xlabel="Episode", ylim=(min(limits[0], 0), limits[1]))
    return _with_legend(figure, both[0], by)


def _with_legend(figure: Figure, left: Axes, by: str | None) -> Figure:
    handles, labels = left.get_legend_handles_labels()
    if 1 < len(labels) <= _MOST_LABELS:
        figure.legend(
            handles, labels, title=plain(by or ""), loc="outside right upper", frameon=False
        )
    return figure


def rate_axes(axes: Axes, label: str) -> None:
    """Set up axes for a rate over trials."""
    axes.set(xlabel="Trial", ylabel=label, ylim=(-0.02, 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="0.92")


def plain(text: str) -> str:
    """Keep Matplotlib from reading the dollars in a user's label as mathematics."""
    return text.replace("$", r"\$")


def _draw(axes: Axes, rates: pd.Series | pd.DataFrame, name: str) -> None:
    table = rates.to_frame("rate") if isinstance(rates, pd.Series) else rates
    for label, curve in _lines(table, name):
        (line,) = axes.plot(curve.iloc[:, 0], label=plain(label), linewidth=1.6)
        if "low" in curve:
            band = curve.index, curve["low"], curve["high"]
            axes.fill_between(*band, color=line.get_color(), alpha=0.18, linewidth=0)


def _lines(table: pd.DataFrame, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
    if table.index.nlevels == 1:
        yield name, table
        return
    for value, curve in table.groupby(level=0, dropna=False):
        yield f"{name} {value}".strip(), curve.droplevel(0)
