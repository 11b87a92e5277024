"""The parameters that a search may vary, and their bounds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ibl_abm.core.arrays import Floats
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import PAYOFF, PER_PAYOFF, Range
from ibl_abm.simulation.names import Setting

Free = str | Sequence[str] | Mapping[str, tuple[float, float] | None] | None

_NEAR_BOUND = 0.01


def named_bounds(free: Free, default: Sequence[str]) -> dict[str, Any]:
    """Return the names that are to be fitted, each with its bounds or None."""
    if isinstance(free, Mapping):
        return dict(free)
    return dict.fromkeys(default if free is None else [free] if isinstance(free, str) else free)


def is_searchable(value: Any, limits: Range | None) -> bool:
    """Return whether a parameter is fitted by default."""
    if limits is None or not isinstance(value, int | float):
        return False
    return limits.bounded or limits.free or limits.unit == PER_PAYOFF


class Scale(NamedTuple):
    """The mean and the standard deviation of a task's outcomes."""

    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, outcomes: Floats) -> Scale:
        """Measure some outcomes. Where they do not vary, their size stands for the spread."""
        if not len(outcomes):
            return cls()
        centre = float(outcomes.mean())
        return cls(centre, float(outcomes.std()) if np.ptp(outcomes) else abs(centre) or 1.0)


@dataclass(frozen=True)
class Axis:
    """Lays a range along a side of the cube. A power above 1 gives its low end more room."""

    box: Range
    power: int = 1

    def values(self, places: Floats) -> Floats:
        """Return the values at some places from 0 to 1."""
        box = self.box
        # Whole numbers get a cell each, so that the two ends are as likely as the rest.
        values = np.minimum(
            box.low + places**self.power * (box.high - box.low + box.whole), box.high
        )
        return values // 1 if box.whole else values

    def place(self, value: float) -> float:
        """Return where a value lies, from 0 to 1."""
        share = np.clip((value - self.box.low) / (self.box.high - self.box.low), 0, 1)
        return float(share ** (1 / self.power))


@dataclass(frozen=True)
class _ScaledAxis(Axis):
    """It is even within a `step` of its origin, and logarithmic beyond."""

    origin: float = 0.0
    step: float = 1.0

    def values(self, places: Floats) -> Floats:
        box = self.box
        low, high = self._warped(box.low), self._warped(box.high)
        values = self.origin + self.step * np.sinh(low + places * (high - low))
        return np.select(
            [places == 0, places == 1], [box.low, box.high], values.clip(box.low, box.high)
        )

    def place(self, value: float) -> float:
        low, high = self._warped(self.box.low), self._warped(self.box.high)
        return float(np.clip((self._warped(value) - low) / (high - low), 0, 1))

    def _warped(self, value: float) -> float:
        return math.asinh((value - self.origin) / self.step)


class Space:
    """Maps the unit cube onto the free parameters.

    Those that carry a unit are laid out on the task's scale, so a search takes the same path in
    any unit of payoff.

    Attributes:
        axes: Each parameter's side of the cube, by name.
        bounds: The range to search, by name.
        start: The point of the values that were given.
    """

    def __init__(
        self,
        settings: Mapping[str, Setting],
        given: Mapping[str, Any],
        scale: Scale,
        warped: bool = False,
    ) -> None:
        axes = {name: _axis(x, given[name], scale, warped) for name, x in settings.items()}
        self.axes = {name: axis for name, (axis, _) in axes.items()}
        self.bounds = {name: axis.box for name, axis in self.axes.items()}
        self.start = np.array([start for _, start in axes.values()])

    def values(self, point: Floats) -> dict[str, float]:
        """Return the parameters at a point."""
        return self.values_at(point[None])[0]

    def values_at(self, points: Floats) -> list[dict[str, float]]:
        """Return the parameters at each of some points."""
        columns = {
            name: axis.values(places).astype(int if axis.box.whole else float).tolist()
            for (name, axis), places in zip(self.axes.items(), points.T, strict=True)
        }
        return [{name: own[i] for name, own in columns.items()} for i in range(len(points))]

    def near_bounds(self, values: Mapping[str, float]) -> list[str]:
        """Return the names of the values that are at, or next to, an end of their range."""
        places = {name: axis.place(values[name]) for name, axis in self.axes.items()}
        return [name for name, place in places.items() if min(place, 1 - place) < _NEAR_BOUND]


def _axis(setting: Setting, given: Any, scale: Scale, warped: bool) -> tuple[Axis, float]:
    """Return a parameter's axis, and the place on it at which to start."""
    box = _bounds(setting, given)
    if (box.unit or (box.free and not box.bounded)) and not box.whole:
        centre, spread = scale
        origin, step, reach, start = {
            PAYOFF: (centre, spread, 100 * spread, centre + (0 if box.free else 5 * spread)),
            PER_PAYOFF: (0.0, 0.1 / spread, 1000 / spread, 1 / spread),
            None: (0.0, 3.0, 30.0, 0.0),
        }[box.unit]
        if given is None:
            middle = min(max(origin, box.low), box.high)
            box = replace(box, low=max(box.low, middle - reach), high=min(box.high, middle + reach))
        axis: Axis = _ScaledAxis(box, origin=origin, step=step)
        return axis, axis.place(start)
    if not box.bounded:
        raise InputError(
            f"{setting.name} has no range with two ends to search. "
            f"Give bounds, as in free={{{setting.name!r}: (0, 50)}}."
        )
    # A scale such as noise matters most near its low end.
    axis = Axis(box, 2 if warped and box.low >= 0 and box.high > 1 and not box.whole else 1)
    return axis, axis.place(setting.value) if isinstance(setting.value, int | float) else 0.5


def _bounds(setting: Setting, given: Any) -> Range:
    declared = setting.range or Range(whole=isinstance(setting.value, int))
    if declared.choices:
        raise InputError(
            f"{setting.name} is {declared}, which cannot be searched. "
            "Make a separate fit with each of these values."
        )
    if given is None:
        return declared
    if np.shape(given) != (2,):
        raise InputError(f"The bounds of {setting.name} are {given!r}. Give two, as in (0, 1).")
    low, high = (declared.check(end, f"A bound of {setting.name}") for end in given)
    if low >= high:
        raise InputError(f"The bounds of {setting.name} are {given!r}. Put the lower one first.")
    return replace(declared, low=low, high=high)
