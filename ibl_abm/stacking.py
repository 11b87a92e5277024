"""Many objects of one class as one object, whose parameters hold a value for each row."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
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
    if hasattr(value, "__post_init__"):  # it may have worked out other attributes from the fields
        return id(value)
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


def fingerprint(value: Parameterised) -> Hashable:
    """Return what is the same for two objects only if they are equal. It serves for stacks too."""
    return _shape(value), tuple(map(_identity, value.parameters.values()))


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
            if (inner := _stack(fields, which)) is not fields[0]:
                changes[name] = inner
        elif limits is not None and len(set(fields)) > 1:
            changes[name] = read_only(np.array(fields)[which])
    return _copied(values[0], changes) if changes else values[0]


def unstacked(value: Value, size: int) -> list[Value]:
    """Return the object of each row. Each remembers the stack, which `stack_of` gives back."""
    columns = {}
    for name, limits in field_ranges(value).items():
        field = getattr(value, name)
        if isinstance(field, Parameterised):
            if (inner := unstacked(field, size))[0] is not field:
                columns[name] = inner
        elif limits is not None and isinstance(field, np.ndarray):
            columns[name] = field.tolist()
    if not columns:
        return [value] * size
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return [_copied(value, row | {"_stack": value}) for row in rows]


def stack_of(value: Value) -> Value:
    """Return the stack that a row's object was taken from, or else the object."""
    stack: Value = vars(value).get("_stack", value)
    return stack


def varied(value: Value, changes: dict[str, Any]) -> Value:
    """Return the object with other values for one trial. It keeps its running state."""
    return _copied(value, changes | {"_origin": origin(value)})


def origin(value: Value) -> Value:
    """Return the object that this one was varied from, or else the object."""
    first: Value = vars(value).get("_origin", value)
    return first


def _copied(value: Value, changes: dict[str, Any]) -> Value:
    """Copy it, unchecked. What a cached property made of the old values is left behind."""
    changed, cls = object.__new__(type(value)), type(value)
    kept = {
        k: v for k, v in vars(value).items() if type(getattr(cls, k, None)) is not cached_property
    }
    vars(changed).update(kept | changes)
    return changed
