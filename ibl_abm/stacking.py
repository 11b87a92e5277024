"""Many objects of one class as one object, whose parameters hold a value for each row."""

import copy
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from ibl_abm.arrays import Array, read_only
from ibl_abm.parameters import Parameterised, field_ranges

Value = TypeVar("Value", bound=Parameterised)


def stacks(values: Sequence[Value], which: Array) -> Iterator[tuple[Value, Array]]:
    """Yield as few stacked objects as possible, each with its rows.

    Row i holds `values[which[i]]`. Objects stack if they differ only in real-valued parameters.
    """
    if len(values) == 1:
        yield values[0], np.arange(len(which))
        return
    alike: dict[Hashable, list[int]] = {}
    for index in np.flatnonzero(np.bincount(which)).tolist():
        alike.setdefault(_shape(values[index]), []).append(index)
    for members in alike.values():
        position = np.full(len(values), -1)
        position[members] = range(len(members))
        rows = np.flatnonzero(position[which] >= 0)
        yield _stack([values[index] for index in members], position[which[rows]]), rows


def _shape(value: Parameterised) -> Hashable:
    """Return what two objects must have in common to be stacked."""
    shape: list[Any] = [type(value)]
    for name, limits in field_ranges(value).items():
        field = getattr(value, name)
        if limits is not None and isinstance(field, float):
            shape.append(float)
        elif isinstance(field, Parameterised):
            shape.append(_shape(field))
        else:
            shape.append(_identity(field))
    return tuple(shape)


def _identity(field: object) -> Hashable:
    try:
        hash(field)
    except TypeError:
        return ("object at", id(field))
    return field


def _stack(values: Sequence[Value], which: Array) -> Value:
    changes: dict[str, Any] = {}
    for name, limits in field_ranges(values[0]).items():
        fields = [getattr(value, name) for value in values]
        if isinstance(fields[0], Parameterised):
            changes[name] = _stack(fields, which)
        elif limits is not None and len(set(fields)) > 1:
            changes[name] = read_only(np.array(fields)[which])
    return _unchecked(values[0], changes)


def _unchecked(value: Value, changes: dict[str, Any]) -> Value:
    changed = copy.copy(value)
    vars(changed).update(changes)
    return changed
