"""Charts over trials, as coordinates for a template, and a scenario's own plot.

Matplotlib needs a tenth of a second for each chart, and its text shrinks with the picture.
"""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from ibl_abm.app import colours
from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError
from ibl_abm.simulation.model import Simulation

MOST_ROWS = 400

_LARGEST = 9, 4  # inches, at which text is still 10 pixels high in a window that is 1024 wide
_PYPLOT = Lock()  # its state is shared by all tabs


@dataclass
class Chart:
    """Axes with things drawn on them. Coordinates are in percent, from the top left.

    Attributes:
        length: The last trial or episode on the horizontal axis.
        marks: Labels, by the trial after which a dashed line stands.
        paths: The SVG path, the colour and the CSS class of each thing.
        picture: An image that fills the axes up to a trial, and that trial.
    """

    title: str
    axis: str
    length: int
    low: float = 0
    high: float = 1
    marks: Mapping[Any, str] = field(default_factory=dict)
    paths: list[tuple[str, str, str]] = field(default_factory=list)
    picture: tuple[str, int] | None = None

    def x(self, trials: Any) -> Any:
        """Return where trials are."""
        return 100 * (trials - 0.5) / self.length

    def y(self, values: Any) -> Any:
        """Return where values are."""
        return 100 * (self.high - values) / (self.high - self.low)

    def fit(self, values: Array, below: float = 0.04) -> None:
        """Make the vertical axis span some values, with a share of that to spare below them."""
        known = values[np.isfinite(values)]
        low, high = (known.min(), known.max()) if len(known) else (0, 1)
        span = high - low or abs(high) or 1
        self.low, self.high = low - span * below, high + span * 0.04

    def line(self, trials: ArrayLike, values: ArrayLike, colour: str, kind: str) -> None:
        """Draw a line through the values that are known."""
        if points := self._points(trials, values):
            self.paths.append((f"M{'L'.join(points)}h0", colour, kind + " dots" * (not points[1:])))

    def dots(self, trials: ArrayLike, values: ArrayLike, colour: str, kind: str) -> None:
        """Draw a dot for each value that is known."""
        self.paths.append(("".join(f"M{x}h0" for x in self._points(trials, values)), colour, kind))

    @property
    def x_ticks(self) -> list[tuple[float, str]]:
        """The place and the label of each tick."""
        return [(self.x(x), f"{x:,.0f}") for x in _ticks(1, self.length, whole=True)]

    @property
    def y_ticks(self) -> list[tuple[float, str]]:
        """The place and the label of each tick."""
        ticks = _ticks(self.low, self.high, whole=self.picture is not None)
        return [(self.y(y), f"{y + 0:.6g}".replace("-", "\N{MINUS SIGN}")) for y in ticks]

    @property
    def labelled_marks(self) -> list[tuple[float, str]]:
        """The place of each mark, with its label if there is room for one."""
        found, last = [], -np.inf
        for trial, label in sorted(self.marks.items()):
            has_room = (place := self.x(trial + 0.5)) > last + 20
            found.append((place, label * has_room))
            last = place if has_room else last
        return found

    def _points(self, trials: ArrayLike, values: ArrayLike) -> list[str]:
        x, y = np.broadcast_arrays(np.asarray(trials, float), np.asarray(values, float))
        known = np.isfinite(y)
        x, y = self.x(x[known]), self.y(y[known]).clip(-1e4, 1e4)
        return [f"{a:.2f} {b:.2f}" for a, b in zip(x.tolist(), y.tolist(), strict=True)]


def raster(choices: Array, options: int) -> str:
    """Return choices by trial and row as an image, with the first row at the bottom."""
    palette = to_rgba_array([*map(colours.option, range(options)), "white"])
    pixels = (palette * 255).astype(np.uint8)[choices.T[::-1]]
    plt.imsave(file := io.BytesIO(), pixels, format="png", pil_kwargs={"compress_level": 1})
    return _address("image/png", file)


def own_plot(sim: Simulation) -> str:
    """Return the figure of a scenario's `plot` as an image."""
    cycle = cycler(color=[colours.group(index) for index in range(10)])
    style: Any = {"svg.fonttype": "none", "axes.prop_cycle": cycle}
    with _PYPLOT, plt.ioff(), plt.rc_context(style):
        before = plt.get_fignums()
        try:
            if (figure := getattr(sim.plot(), "figure", None)) is None:
                raise InputError("plot() must return its Matplotlib figure. Add `return figure`.")
            figure.set_size_inches(np.minimum(figure.get_size_inches(), _LARGEST))
            figure.savefig(file := io.BytesIO(), format="svg")
        finally:
            for number in set(plt.get_fignums()).difference(before):
                plt.close(number)
    return _address("image/svg+xml", file)


def _address(kind: str, file: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def _ticks(low: float, high: float, whole: bool) -> list[float]:
    locator = MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1)
    return [float(x) for x in locator.tick_values(low, max(high, low + whole)) if low <= x <= high]
