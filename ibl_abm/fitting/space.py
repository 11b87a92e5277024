"""The parameters that a search may vary, and their bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ibl_abm.arrays import Floats
from ibl_abm.errors import InputError
from ibl_abm.parameters import Range
from ibl_abm.simulation.model import Simulation
from ibl_abm.simulation.naming import Setting, find_setting, settings_of

Free = str | Sequence[str] | Mapping[str, tuple[float, float] | None] | None

_NEAR_BOUND = 0.01


class Space:
    """Maps the unit cube onto the free parameters.

    Attributes:
        bounds: The range to search, by name.
        start: The point of the values that were given.
    """

    def __init__(self, simulation: Simulation, free: Free, fixed: Sequence[str]) -> None:
        if free is None:
            free = _own_parameters(simulation, fixed)
        wanted = (
            free
            if isinstance(free, Mapping)
            else dict.fromkeys([free] if isinstance(free, str) else free)
        )
        if not wanted:
            raise InputError(
                "There is nothing to calibrate. Declare a parameter with parameter(low=..., "
                "high=...), or name one with its bounds, as in free={'prior': (0, 50)}."
            )
        for name in wanted.keys() & set(fixed):
            raise InputError(f"{name} is both free and fixed. Keep one.")
        settings = {name: find_setting(simulation, name) for name in wanted}
        self.bounds = {name: _bounds(settings[name], given) for name, given in wanted.items()}
        self.start = np.array(
            [_place(settings[name].value, box) for name, box in self.bounds.items()]
        )

    def values(self, point: Floats) -> dict[str, float]:
        """Return the parameters at a point."""
        values = {}
        for (name, box), share in zip(self.bounds.items(), point.tolist(), strict=True):
            # Whole numbers get a cell each, so that the two ends are as likely as the rest.
            value = min(box.low + share * (box.high - box.low + box.whole), box.high)
            values[name] = int(value // 1) if box.whole else value
        return values

    def at_bounds(self, values: Mapping[str, float]) -> list[str]:
        """Return the names of the values that are at, or next to, an end of their range."""
        places = {name: _place(values[name], box) for name, box in self.bounds.items()}
        return [name for name, place in places.items() if min(place, 1 - place) < _NEAR_BOUND]


def _own_parameters(simulation: Simulation, fixed: Sequence[str]) -> list[str]:
    """Return the policy's parameters that have a value and a range with two ends."""
    settings = settings_of(simulation)
    others = {setting.name for setting in settings if setting.owner != "policy"}
    names = [
        f"policy.{name}" if name in others else name
        for owner, name, value, limits in settings
        if owner == "policy" and isinstance(value, int | float) and limits and limits.bounded
    ]
    return [name for name in names if name not in fixed and f"policy.{name}" not in fixed]


def _bounds(setting: Setting, given: Any) -> Range:
    declared = setting.range or Range(whole=isinstance(setting.value, int))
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


def _place(value: Any, box: Range) -> float:
    if not isinstance(value, int | float):
        return 0.5
    return float(np.clip((value - box.low) / (box.high - box.low), 0, 1))
