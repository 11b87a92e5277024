"""Many objects of one class as one object, whose parameters hold a value for each row."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array, Floats, read_only
from ibl_abm.core.distributions import Listed, at_quantile, is_distribution
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import Parameterised, Range, field_ranges

Quantiles = Callable[[str, Array], Floats]
"""Gives the place of some rows in the distribution of a named trait."""


class Objects(np.ndarray):
    """A field without a range, such as a table of payoffs, that holds an object for each row."""


def stacks[Value: Parameterised](
    values: Sequence[Value], which: Array, rows: Array, quantiles: Quantiles
) -> Iterator[tuple[Value, Array]]:
    """Yield as few stacked objects as possible, each with its part of the rows.

    Row i holds `values[which[i]]`. Objects stack if they differ only in real-valued parameters,
    in traits, which are drawn here, and in fields that their class names in `_field_shapes`.
    """
    which = which[rows]
    alike: dict[Hashable, list[int]] = {}
    for index in np.flatnonzero(np.bincount(which)).tolist():
        alike.setdefault(shape_of(values[index]), []).append(index)
    for members in alike.values():
        position = np.full(len(values), -1)
        position[members] = range(len(members))
        own = position[which] >= 0
        stacker = _Stacker(position[which[own]], rows[own], quantiles)
        yield stacker.stack([values[index] for index in members]), rows[own]


class _Stacker:
    def __init__(self, which: Array, rows: Array, quantiles: Quantiles) -> None:
        self._which, self._rows, self._quantiles = which, rows, quantiles
        self._traits: list[str] = []

    def stack[Value: Parameterised](self, values: Sequence[Value]) -> Value:
        changes: dict[str, Any] = {}
        # What is wrapped comes first, so that a wrapper added later leaves its traits as they were.
        for name, limits in sorted(field_ranges(values[0]).items(), key=lambda x: x[1] is not None):
            fields = [getattr(value, name) for value in values]
            if isinstance(fields[0], Parameterised):
                if (inner := self.stack(fields)) is not fields[0]:
                    changes[name] = inner
            elif limits is not None and any(map(is_distribution, fields)):
                changes[name] = self._drawn(fields, limits, name, type(values[0]).__name__)
            elif limits is not None and len(set(fields)) > 1:
                changes[name] = read_only(np.array(fields)[self._which])
            elif name in values[0]._field_shapes and len(set(map(id, fields))) > 1:
                changes[name] = np.fromiter(fields, object)[self._which].view(Objects)
        return _copied(values[0], changes) if changes else values[0]

    def _drawn(self, fields: Sequence[Any], limits: Range, name: str, place: str) -> Array:
        values = self._quantiles(f"{name} {self._traits.count(name)}", self._rows)
        self._traits.append(name)
        order = np.argsort(self._which, kind="stable")
        parts = np.split(order, np.cumsum(np.bincount(self._which))[:-1])
        for field, own in zip(fields, parts, strict=True):
            if isinstance(field, Listed):  # a scenario that runs for its hooks may have more rows
                values[own] = field.values.take(self._rows[own], mode="wrap")
            elif is_distribution(field):
                values[own] = at_quantile(field, values[own], limits.whole)
            else:
                values[own] = field
        if (faults := ~np.isfinite(values) | (limits.whole & (values % 1 != 0))).any():
            bad = values[faults][0]
            raise InputError(f"{place}: {name} drew {bad}. Give a distribution of {limits}.")
        return read_only(values.astype(int) if limits.whole else values)


def unstacked[Value: Parameterised](value: Value, size: int) -> list[Value]:
    """Return the object of each row. Each remembers the stack, which `stack_of` gives back."""
    columns = {}
    for name, limits in field_ranges(value).items():
        field = getattr(value, name)
        if isinstance(field, Parameterised):
            if (inner := unstacked(field, size))[0] is not field:
                columns[name] = inner
        elif _is_by_row(field, limits):
            columns[name] = field.tolist()
    if not columns:
        return [value] * size
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return [_copied(value, row | {"_stack": value}) for row in rows]


def part_of[Value: Parameterised](value: Value, kept: Array) -> Value:
    """Return the stack for some of its rows."""
    changes: dict[str, Any] = {}
    for name, limits in field_ranges(value).items():
        field = getattr(value, name)
        if isinstance(field, Parameterised):
            if (inner := part_of(field, kept)) is not field:
                changes[name] = inner
        elif _is_by_row(field, limits):
            changes[name] = read_only(field[kept])
    return _copied(value, changes) if changes else value


def one_of[Value: Parameterised](value: Value, i: int) -> Value:
    """Return the object of a stack's i-th row."""
    return unstacked(part_of(value, np.array([i])), 1)[0]


def joined[Value: Parameterised](values: Sequence[Value], places: Sequence[Array]) -> Value:
    """Return one stack made of several that have one shape. Each fills the given places in it."""
    changes: dict[str, Any] = {}
    for name, limits in field_ranges(values[0]).items():
        fields = [getattr(value, name) for value in values]
        if all(field is fields[0] for field in fields) and type(fields[0]) is not np.ndarray:
            continue
        if isinstance(fields[0], Parameterised):
            if (inner := joined(fields, places)) is not fields[0]:
                changes[name] = inner
        elif limits is not None and (np.ndarray in map(type, fields) or len(set(fields)) > 1):
            column = np.empty(sum(map(len, places)), np.result_type(*fields))
            for field, own in zip(fields, places, strict=True):
                column[own] = field
            changes[name] = read_only(column)
        elif name in values[0]._field_shapes:
            changes[name] = np.empty(sum(map(len, places)), object).view(Objects)
            for field, own in zip(fields, places, strict=True):
                changes[name][own] = field if type(field) is Objects else [field]
    return _copied(values[0], changes) if changes else values[0]


def stack_of[Value: Parameterised](value: Value) -> Value:
    """Return the stack that a row's object was taken from, or else the object."""
    stack: Value = vars(value).get("_stack", value)
    return stack


def varied[Value: Parameterised](value: Value, changes: Mapping[str, Any]) -> Value:
    """Return the object with other values, unchecked, for a while. It keeps its running state."""
    own = {name: changes[name] for name in changes.keys() & field_ranges(value).keys()}
    for name in field_ranges(value):
        inner = getattr(value, name)
        if isinstance(inner, Parameterised) and (rest := changes.keys() - own.keys()):
            own[name] = varied(inner, {key: changes[key] for key in rest & inner.parameters.keys()})
    changed = _copied(value, own | {"_origin": origin(value)})
    getattr(changed, "__post_init__", lambda: None)()
    return changed


def origin[Value: Parameterised](value: Value) -> Value:
    """Return the object that this one was varied from, or else the object."""
    first: Value = vars(value).get("_origin", value)
    return first


def fingerprint(value: Parameterised) -> Hashable:
    """Return what is the same for two objects only if they are equal. It serves for stacks too."""
    return shape_of(value), tuple(map(_identity, value.parameters.values()))


def shape_of(value: Parameterised) -> Hashable:
    """Return what two objects must have in common to be stacked."""
    if hasattr(value, "__post_init__"):  # it may have worked out other attributes from the fields
        return id(value)
    shape: list[Any] = [type(value)]
    for name, limits in field_ranges(value).items():
        field = getattr(value, name)
        if limits is not None and (isinstance(field, float) or is_distribution(field)):
            shape.append(float)
        elif isinstance(field, Parameterised):
            shape.append(shape_of(field))
        else:
            shape.append(value._field_shapes.get(name) or _identity(field))
    return tuple(shape)


def _is_by_row(field: object, limits: Range | None) -> bool:
    return type(field) is Objects or (limits is not None and isinstance(field, np.ndarray))


def _identity(field: object) -> Hashable:
    try:
        hash(field)
    except TypeError:
        return ("object at", id(field))
    return field


def _copied[Value: Parameterised](value: Value, changes: dict[str, Any]) -> Value:
    """Copy it, unchecked. What a cached property made of the old values is left behind."""
    changed, cls = object.__new__(type(value)), type(value)
    for name, field in vars(value).items():
        if type(getattr(cls, name, None)) is not cached_property:
            vars(changed)[name] = field
    vars(changed).update(changes)
    return changed
