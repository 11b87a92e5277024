"""The figures of a fit's report."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import stdtrit

from ibl_abm.data.plots import HUMAN, plain, rate_axes
from ibl_abm.data.trials import Trials
from ibl_abm.inference.population.result import PopulationFit
from ibl_abm.inference.result import Fit

_MOST_OPTIONS, _COLOUR = 5, "#0072b2"


def columns(fit: Fit) -> list[str]:
    """Return the columns of a fit's table that hold the values of parameters."""
    names = (x if x in fit.table else x.split("[")[0] for x in fit.parameters)
    return list(dict.fromkeys(names))


def curves(real: Trials, simulated: list[Trials]) -> tuple[Figure, float]:
    """Draw people's rates in the band of the simulations. Also return the share that is inside."""
    options, inside = _shown_options(real), []
    figure, grid = _panels(len(options) + 1, 3, 3.1)
    reach = stdtrit(len(simulated) - 1, 0.975) * np.sqrt(1 + 1 / len(simulated))
    for axes, option in zip(grid, [*options, None], strict=True):
        own, runs = _rates(real, simulated, option, "trial")
        mean, margin = runs.mean(axis=1), reach * runs.std(axis=1)
        band = (mean - margin).clip(0), (mean + margin).clip(upper=1)
        axes.fill_between(own.index, *band, color=_COLOUR, alpha=0.25, linewidth=0)
        axes.plot(mean, color=_COLOUR, linewidth=1.6, label="Fitted model")
        axes.plot(own, **HUMAN)
        rate_axes(axes, _label(option))
        inside += own.between(*band)[own.notna()].tolist()
    grid[0].legend(frameon=False)
    return figure, float(np.mean(inside))


def people(real: Trials, simulated: list[Trials]) -> Figure:
    """Draw each person's rates against those of their simulations."""
    figure, grid = _panels(2, 2, 4)
    for axes, option in zip(grid, (_shown_options(real)[-1], None), strict=True):
        own, runs = _rates(real, simulated, option, "participant")
        axes.axline((0, 0), slope=1, color="0.7", linewidth=1)
        axes.scatter(own, runs.mean(axis=1), s=16, alpha=0.6, color=_COLOUR, clip_on=False)
        axes.set(xlabel="Person", ylabel="Fitted model", title=_label(option), aspect="equal")
        axes.set(xlim=(0, 1), ylim=(0, 1))
    return figure


def parameters(fit: Fit) -> Figure:
    """Draw each person's value and interval, in rising order."""
    names = columns(fit)
    figure, grid = _panels(len(names), 3, 2.5)
    for axes, name in zip(grid, names, strict=True):
        table = fit.table.dropna(subset=name).sort_values(name)
        ranks, width = np.arange(1, len(table) + 1), min(60 / max(len(table), 1), 1.5)
        if f"{name}_low" in table:
            ends = table[f"{name}_low"], table[f"{name}_high"]
            axes.vlines(ranks, *ends, color=_COLOUR, alpha=0.4, linewidth=width)
        axes.plot(ranks, table[name], ".", color=_COLOUR, markersize=1.5 + 2 * width)
        if isinstance(fit, PopulationFit) and name in fit.population.index:
            axes.axhline(fit.population["centre"][name], color="0.15", linewidth=0.8)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.set_title(plain(name), fontsize="medium")
    figure.supxlabel("Rank, from the lowest value to the highest", fontsize="medium")
    return figure


def _panels(count: int, most_across: int, height: float) -> tuple[Figure, list[Any]]:
    across = min(count, most_across)
    down = -(-count // across)
    figure = Figure(figsize=(9, height * down), layout="constrained")
    grid = [figure.add_subplot(down, across, place + 1) for place in range(count)]
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


def _shown_options(trials: Trials) -> list[object]:
    if len(trials.options) <= 2:
        return [trials.risky_option()]
    most_chosen = sorted(trials.options, key=trials.rate)[-_MOST_OPTIONS:]
    return sorted(most_chosen, key=trials.options.index)


def _label(option: object) -> str:
    return "Share of switches" if option is None else plain(f"Share choosing {option}")


def _rates(
    real: Trials, simulated: list[Trials], option: object, by: str
) -> tuple[pd.Series, pd.DataFrame]:
    """Return the rate of an option, or of switching: the people's, and that of each simulation."""
    own, *runs = (
        x.a_rate(by) if option is None else x.rate(option, by) for x in (real, *simulated)
    )
    return own, pd.concat(runs, axis=1).reindex(own.index)
