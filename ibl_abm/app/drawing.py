"""The page's pictures. Their layout is fixed, since working one out takes longer than a step."""

import io
from collections.abc import Mapping, Sequence
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ibl_abm.core.arrays import Array
from ibl_abm.data.plots import plain, rate_axes

RUN = "#1565c0"
PEOPLE = ("#6b747c", "#00897b")
KEPT = ("#ab47bc", "#e53935", "#8d6e63", "#9e9d24")
MOST_ROWS = 400

_OPTIONS = ("#d95f02", "#74b3d8", "#1b9e77", "#7570b3", "#e7298a", "#e6ab02", "#666666", "#a6761d")
_DRAWING = Lock()  # Matplotlib's fonts are not safe for two threads


def option_colour(index: int) -> str:
    """Return the colour of an option."""
    return _OPTIONS[index] if index < len(_OPTIONS) else to_hex(colormaps["tab20b"](index * 7 % 20))


class Picture:
    """One set of axes over trials, which is kept and drawn on again."""

    def __init__(self, width: float, height: float) -> None:
        self._figure = Figure((width, height))
        left, bottom, right, top = 0.5 / width, 0.4 / height, 0.14 / width, 0.16 / height
        self.axes: Axes = self._figure.add_axes((left, bottom, 1 - left - right, 1 - bottom - top))
        rate_axes(self.axes, "")
        self.axes.locator_params("x", min_n_ticks=1)
        self.axes.tick_params(labelsize=9, color="0.6")
        self.axes.xaxis.label.set_fontsize(9)
        self.axes.xaxis.set_label_coords(0.5, -0.125)
        self.axes.yaxis.set_label_coords(0, 0)
        self.axes.spines[:].set_color("0.6")

    def start(self, trials: int, marks: Mapping[int, str]) -> Axes:
        """Wipe it, and mark the changes of policy."""
        axes = self.axes
        for artist in [*axes.lines, *axes.images, *axes.texts, *axes.collections]:
            artist.remove()
        axes.set_xlim(0.5, trials + 0.5)
        labelled = -trials
        for trial, label in sorted(marks.items()):
            axes.axvline(trial + 0.5, color="0.25", linewidth=0.9, linestyle=(0, (4, 3)), zorder=4)
            if trial - labelled > trials / 5:
                place, labelled = axes.get_xaxis_transform(), trial
                axes.text(trial, 1.015, plain(label), transform=place, ha="center", size=8)
        return axes

    def png(self) -> bytes:
        """Return it, at twice the size shown."""
        out = io.BytesIO()
        with _DRAWING:
            self._figure.savefig(out, format="png", dpi=170, pil_kwargs={"compress_level": 1})
        return out.getvalue()


def draw_rates(axes: Axes, lines: Sequence[tuple[pd.Series, str]]) -> None:
    """Draw rates by trial, the last on top."""
    for rates, colour in lines:
        known, width = rates.dropna(), 1.8 if colour == RUN else 1.1
        axes.plot(known, color=colour, linewidth=width, marker="." if len(known) == 1 else "")


def draw_choices(axes: Axes, choices: Array, numbers: range, picked: int, options: int) -> None:
    """Draw choices by trial and participant; -1 is none."""
    colours = to_rgba_array([*map(option_colour, range(options)), "white"])
    top, bottom = numbers[0] - 0.5, numbers.stop - 0.5
    if len(choices):
        pixels = (colours * 255).astype(np.uint8)[choices.T]
        edges = (0.5, len(choices) + 0.5, bottom, top)
        limits = axes.get_xlim()
        axes.imshow(pixels, extent=edges, aspect="auto", interpolation="nearest")
        axes.set_xlim(limits)
    axes.plot([0], [picked], ">", color="0.15", transform=axes.get_yaxis_transform(), clip_on=False)
    axes.set_ylim(bottom, top)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.grid(visible=False)


def draw_values(
    axes: Axes, options: Sequence[Any], played: pd.DataFrame, blended: Array, inertia: Array
) -> None:
    """Draw one participant's blended values and outcomes, over a strip of its choices."""
    trials, outcomes = played["trial"].to_numpy(), played["outcome"].to_numpy()
    by_inertia, strip, seen = inertia == 1, axes.get_xaxis_transform(), [outcomes]
    for index, (option, own) in enumerate(zip(options, blended, strict=True)):
        colour, chosen = option_colour(index), (played["choice"] == option).to_numpy()
        if len(known := own[np.isfinite(own)]):
            axes.plot(trials, own, color=colour, linewidth=1.4, marker="." * (len(known) == 1))
            # The prior would flatten all the rest, so its early peaks may leave the picture.
            seen.append(np.array([known.min(), np.quantile(known, 0.8), known[-1]]))
        axes.plot(trials[chosen], outcomes[chosen], "+", color=colour, markersize=3.5, mew=0.8)
        for marked, height in ((chosen, 0.085), (chosen & by_inertia, 0.03)):
            shade = colour if height > 0.03 else "0.35"
            axes.plot(
                trials[marked],
                [height] * marked.sum(),
                "s",
                color=shade,
                ms=3.2,
                mew=0,
                transform=strip,
            )
    values = np.concatenate(seen)
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    span = high - low or max(abs(high), 1)
    peak = blended.max(initial=high, where=np.isfinite(blended))
    span += (top := min(peak, high + span / 2)) - high
    axes.set_ylim(low - span / 4, top + span / 16)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
