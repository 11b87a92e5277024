"""The parameters that a search may vary, and their bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ibl_abm.arrays import Floats
from ibl_abm.errors import InputError
from ibl_abm.parameters import Range
from ibl_abm.simulation.naming import Setting

Free = str | Sequence[str] | Mapping[str, tuple[float, float] | None] | None

_NEAR_BOUND = 0.01


def named_bounds(free: Free, default: Sequence[str]) -> dict[str, Any]:
    """Return the names that are to be fitted, each with its bounds or None."""
    if isinstance(free, Mapping):
        return dict(free)
    return dict.fromkeys(default if free is None else [free] if isinstance(free, str) else free)


def is_searchable(value: Any, limits: Range | None) -> bool:
    """Return whether a parameter is fitted by default: a number, with a range that has two ends."""
    return isinstance(value, int | float) and limits is not None and limits.bounded


class Space:
    """Maps the unit cube onto the free parameters.

    Attributes:
        bounds: The range to search, by name.
        start: The point of the values that were given.
    """

    def __init__(
        self, settings: Mapping[str, Setting], given: Mapping[str, Any], warped: bool = False
    ) -> None:
        self.bounds = {name: _bounds(setting, given[name]) for name, setting in settings.items()}
        # A scale such as noise matters most near its low end, so that end can be given more room.
        self._powers = {
            name: 2 if warped and box.low >= 0 and box.high > 1 and not box.whole else 1
            for name, box in self.bounds.items()
        }
        self.start = np.array([self._place(name, settings[name].value) for name in self.bounds])

    def values(self, point: Floats) -> dict[str, float]:
        """Return the parameters at a point."""
        values = {}
        for (name, box), share in zip(self.bounds.items(), point.tolist(), strict=True):
            # Whole numbers get a cell each, so that the two ends are as likely as the rest.
            span = box.high - box.low + box.whole
            value = min(box.low + share ** self._powers[name] * span, box.high)
            values[name] = int(value // 1) if box.whole else value
        return values

    def at_bounds(self, values: Mapping[str, float]) -> list[str]:
        """Return the names of the values that are at, or next to, an end of their range."""
        places = {name: self._place(name, values[name]) for name in self.bounds}
        return [name for name, place in places.items() if min(place, 1 - place) < _NEAR_BOUND]

    def _place(self, name: str, value: Any) -> float:
        if not isinstance(value, int | float):
            return 0.5
        box = self.bounds[name]
        share = np.clip((value - box.low) / (box.high - box.low), 0, 1)
        return float(share ** (1 / self._powers[name]))


def _bounds(setting: Setting, given: Any) -> Range:
    declared = setting.range or Range(whole=isinstance(setting.value, int))
    if declared.choices:
        raise InputError(f"{setting.name} is {declared}, which cannot be searched. Try each.")
    if given is None:
        if not declared.bounded:
            raise InputError(
                f"{setting.name} has no range with two ends to search. "
                f"Give bounds, as in free={{{setting.name!r}: (0, 50)}}."
            )
        return declared
    if np.shape(given) != (2,):
        raise InputError(f"The bounds of {setting.name} are {given!r}. Give two, as in (0, 1).")
    low, high = (declared.check(end, f"A bound of {setting.name}") for end in given)
    if low >= high:
        raise InputError(f"The bounds of {setting.name} are {given!r}. Put the lower one first.")
    return replace(declared, low=low, high=high)
