"""Situations as numbers, so that memory can keep them in arrays."""

import copy
import math
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from ibl_abm.core.arrays import EXACT_WHOLE, Array, grown
from ibl_abm.core.errors import InputError
from ibl_abm.core.index import Index

_KINDS = np.array([0]), np.array([1])  # whole and real numbers, whose bits may be alike


class Vocabulary:
    """The values that an attribute has had, each with its code. Code -1 stands for none."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._codes: dict[Hashable, int] = {}
        self._objects = np.empty(0, object)
        self._numbers: Array | None = np.empty(0)
        self._kinds: set[type] = set()
        self._index, self._indexed, self._coded = Index(), np.empty(0, np.int32), 0
        self._rounded = False  # whether a float fails to hold one of its whole numbers

    @property
    def numeric(self) -> bool:
        """Whether all its values are numbers."""
        return self._numbers is not None

    def codes(self, values: Iterable[Any]) -> Array:
        """Return the code of each value. A list or an array is one value: a vector."""
        new: list[Any] = []
        known, codes = self._codes, []
        try:
            for value in values:
                code = known.get(key := self._key(value))
                if code is None:
                    code = known[key] = len(known)
                    new.append(value if key is value else copy.deepcopy(value))
                codes.append(code)
        finally:
            self._extend(new)
        return np.array(codes, np.int32)

    def codes_of_array(self, values: Array) -> Array:
        """Return the code of each value of a flat array. Python sees only those that are new."""
        if values.dtype.kind not in "bif":
            distinct, which = np.unique(values, return_inverse=True)
            return self.codes(distinct.tolist())[which]
        is_real = values.dtype.kind == "f"
        bits = (
            values.astype(float).view(np.int64) if is_real else values.astype(np.int64, copy=False)
        )
        numbers = self._index.numbers(bits, _KINDS[is_real])
        if self._index.count > self._coded:  # it stays so if a value is refused
            self._indexed = grown(self._indexed, self._index.count, -1)
            new = np.flatnonzero(self._indexed.take(numbers) < 0)
            self._indexed[numbers[new]] = self.codes(values[new].tolist())
            self._coded += len(set(numbers[new].tolist()))
        codes: Array = self._indexed.take(numbers)
        return codes

    def given(self, code: int) -> Any:
        """Return a value as it was given."""
        return None if code < 0 else self._objects[code]

    def objects(self, codes: Array) -> list[Any]:
        """Return values as they were given."""
        objects: list[Any] = self._objects.take(codes).tolist()
        return objects

    def operands(self, codes: Array) -> Array:
        """Return values to compute with: floats, vectors on the last axis, or else objects."""
        if self._numbers is not None:
            return self._numbers.take(codes)
        if all(issubclass(kind, list | tuple | np.ndarray) for kind in self._kinds):
            distinct, which = np.unique(codes, return_inverse=True)
            return np.array(self._objects[distinct].tolist())[which]
        return self._objects.take(codes)

    def values(self, codes: Array) -> Array:
        """Return the values of codes: as numbers if all are, and otherwise as objects."""
        if not self._codes:
            return np.full(codes.shape, np.nan)
        numbers = None if self._rounded else self._numbers
        values = (self._objects if numbers is None else numbers).take(codes)
        if (codes < 0).any():
            return np.where(codes < 0, np.nan, values)
        kind = next(iter(self._kinds)) if len(self._kinds) == 1 else None
        if kind in (bool, int):
            with suppress(OverflowError):
                return values.astype(kind)
        return values

    def _key(self, value: Any) -> Hashable:
        if type(value) in (float, int, str) and value == value:
            key: Hashable = value
            return key
        if isinstance(value, list | np.ndarray):
            return tuple(np.ravel(value).tolist())
        if not isinstance(value, Hashable) or (isinstance(value, float) and math.isnan(value)):
            raise InputError(
                f"the attribute {self._name!r} is {value!r}. Give a number, a word, a vector, or "
                "None; or a dict of those by option."
            )
        return value

    def _extend(self, new: list[Any]) -> None:
        if not new:
            return
        places = slice(len(self._codes) - len(new), len(self._codes))
        self._objects = grown(self._objects, places.stop)
        self._objects[places] = np.fromiter(new, object, len(new))
        self._kinds.update(map(type, new))
        if self._numbers is not None and all(issubclass(x, Real | np.bool_) for x in self._kinds):
            self._numbers = grown(self._numbers, places.stop)
            self._numbers[places] = new
            self._rounded |= bool(
                self._kinds != {float} and abs(self._numbers[places]).max() >= EXACT_WHOLE
            )
        else:
            self._numbers = None


class Situations:
    """Every combination of the attributes' values that has occurred, each with its id.

    Id 0 is no situation at all. An instance that has it matches any, as the prior does.

    Attributes:
        names: The attributes. They are fixed once `settled`.
        codes: By id and attribute.
    """

    def __init__(self) -> None:
        self.names: tuple[str, ...] = ()
        self.settled = False
        self.codes = np.full((1, 0), -1, np.int32)
        self._vocabularies: dict[str, Vocabulary] = {}
        self._indexes: list[Index] = []

    def vocabulary(self, name: str) -> Vocabulary:
        """Return an attribute's values."""
        if name not in self._vocabularies:
            self._vocabularies[name] = Vocabulary(name)
        return self._vocabularies[name]

    def expect(self, names: Iterable[str]) -> None:
        """Raise unless these are the attributes, or none are settled yet."""
        if (given := tuple(names)) == self.names or set(given) == set(self.names):
            return
        if self.settled:
            lacking = [name for name in self.names if name not in given]
            fault = f"lacks {lacking[0]!r}" if lacking else f"has {given}"
            raise InputError(
                f"the situation {fault}. Give the same attributes on every trial, and in every "
                "instance that is put into memory. So far they are: "
                f"{', '.join(self.names) or 'here, none'}."
            )
        self.names, self.codes = given, np.full((1, len(given)), -1, np.int32)
        self._indexes = [Index() for _ in given[1:] or given]

    def ids(self, codes: Mapping[str, Array]) -> Array:
        """Return the id of each combination of codes, which are given by attribute."""
        self.expect(codes)
        columns = [codes[name] for name in self.names]
        if len({column.shape for column in columns}) > 1:
            columns = list(np.broadcast_arrays(*columns))
        shape, flat, known = columns[0].shape, [x.ravel() for x in columns], self._indexes[-1].count
        ids = flat[0]
        for index, column in zip(self._indexes, flat[1:] or flat, strict=True):
            ids = index.numbers(ids, column)
        ids += 1
        if self._indexes[-1].count > known:
            self.codes = grown(self.codes, self._indexes[-1].count + 1)
            self.codes[ids] = np.stack(flat, axis=1)
        return ids.reshape(shape)

    def columns(self, ids: Array) -> dict[str, Array]:
        """Return the attributes' values in these situations; NaN in situation 0."""
        codes = self.codes[ids].T
        return {x: self.vocabulary(x).values(own) for x, own in zip(self.names, codes, strict=True)}
