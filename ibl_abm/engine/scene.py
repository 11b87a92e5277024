"""What a trial shows before the choice: a situation with each option."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.memory import Situations, Vocabulary

_TAKEN = ("participant", "problem", "trial", "choice", "outcome", "option", "group", "seat")
_ABSENT = object()


@dataclass
class Scene:
    """One trial's situations.

    Attributes:
        codes: By attribute: one line of codes by row, or a line for each option if they differ.
        hidden: The attributes that only the problem sees.
        ids: The situation that memory gets, with lines as in `codes`; None if all is hidden.
    """

    codes: dict[str, Array]
    hidden: Collection[str]
    ids: Array | None

    def ids_of(self, options: Array | int) -> Array | None:
        """Return the situation that each row has with an option."""
        if self.ids is None or len(self.ids) == 1:
            return None if self.ids is None else self.ids[0]
        found: Array = self.ids[options, np.arange(self.ids.shape[1])]
        return found


def scene_of(
    situations: Situations,
    codes: dict[str, Array],
    options: Sequence[Hashable],
    is_open: Array | None,
    hidden: Collection[str] = (),
) -> Scene:
    """Return the scene of these codes, or raise if an open option lacks a value."""
    for name, own in codes.items():
        if len(own) > 1 and (lacking := (own < 0) & (True if is_open is None else is_open)).any():
            option, row = np.argwhere(lacking)[0]
            raise InputError(
                f"the situation lacks {name!r} for option {options[option]!r} and participant "
                f"{row + 1}. Give every attribute a value for each option that is open."
            )
    shown = {name: own for name, own in codes.items() if name not in hidden}
    if not shown:
        situations.expect(())
        return Scene(codes, hidden, None)
    ids = situations.ids(shown)
    return Scene(codes, hidden, ids)


def coded(
    situations: Situations, given: Any, options: Sequence[Hashable], size: int
) -> dict[str, Array]:
    """Return the codes of a batch's situation.

    An attribute has one value for all rows, or a list or array with rows last; or a dict of those
    by option. A tuple is one value.
    """
    if not (type(given) is dict or isinstance(given, Mapping)) or not all(
        isinstance(name, str) for name in given
    ):
        raise InputError(f"the situation is {given!r}. Give a dict of values by attribute name.")
    codes = {}
    for name, values in given.items():
        if name in _TAKEN:
            raise InputError(
                f"an attribute is named {name!r}, like a column of the trials. Use another name."
            )
        if type(values) is np.ndarray and values.shape == (size,) and values.dtype != object:
            codes[name] = situations.vocabulary(name).codes_of_array(values)[None]
            continue
        by_option = values if isinstance(values, Mapping) else {options[0]: values}
        codes[name] = np.full((len(options) if by_option is values else 1, size), -1, np.int32)
        for option, own in by_option.items():
            if option not in options:
                raise unknown("option", option, options, f"the attribute {name!r}")
            codes[name][options.index(option)] = _by_row(
                situations.vocabulary(name), own, size, name
            )
    return codes


def gathered(each: Sequence[Any]) -> dict[str, Any]:
    """Return the situations of single participants as that of a batch."""
    for own in each:
        if not isinstance(own, Mapping) or own.keys() != each[0].keys():
            raise InputError(
                f"the situation is {own!r}. Give a dict of values by attribute name, with the same "
                "attributes for everyone."
            )
    batch: dict[str, Any] = {}
    for name in each[0]:
        values = batch[name] = [own[name] for own in each]
        if all(isinstance(value, Mapping) for value in values):
            options = dict.fromkeys(option for value in values for option in value)
            batch[name] = {x: [value.get(x, _ABSENT) for value in values] for x in options}
    return batch


def _by_row(vocabulary: Vocabulary, values: Any, size: int, name: str) -> Array:
    if isinstance(values, np.ndarray | np.generic) and values.ndim == 0:
        values = values.item()
    if not isinstance(values, list | np.ndarray):
        return vocabulary.codes([values])
    if (len(values) if isinstance(values, list) else values.shape[-1]) != size:
        raise InputError(
            f"the attribute {name!r} does not have {size} values. Give one for each row, on the "
            "last axis, or one for all. To give all rows the same vector, use a tuple."
        )
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype != object:
        return vocabulary.codes_of_array(values)
    listed = list(np.moveaxis(values, -1, 0)) if isinstance(values, np.ndarray) else values
    codes = np.full(size, -1, np.int32)
    codes[[value is not _ABSENT for value in listed]] = vocabulary.codes(
        value for value in listed if value is not _ABSENT
    )
    return codes
