"""Turns the cells of a table into blanks, words and numbers, however they were typed."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.core.errors import InputError
from ibl_abm.core.files import GUARDED

KEYS_OR_BLANKS = (".", "-", "none", "None", "NONE")
"""These stand for a blank, but a choice may be one of them too."""

MISSED = ("timeout", "timedout", "miss", "missed", "missing", "noresponse", "tooslow")

_BLANK = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", ".", "-")
_TRUTH = dict.fromkeys(("1", "true", "yes", "y", "t", "correct"), True) | dict.fromkeys(
    ("0", "false", "no", "n", "f", "incorrect"), False
)
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+"


class DecimalMarkError(InputError):
    """A number that could be read with either decimal mark."""

    def __init__(self, value: str) -> None:
        super().__init__(
            f"{value} may have a decimal mark or be in thousands. Say which mark is the decimal "
            "one, as in decimal=','."
        )
        self.value = value


def spelling(value: Any) -> str | None:
    """Return what is the same for a value however it was typed: 2, 2.0 and "2"; "A" and "a"."""
    if value is None or value != value:
        return None
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", str(value).strip().casefold())


def shown(values: Iterable[Any]) -> list[Any]:
    """Return values as a user would type them, with whole numbers as such."""
    listed: list[Any] = labels(pd.Series(list(values), dtype=object)).tolist()
    return listed


def named(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with a name for each column, and without nameless empty ones."""
    kept: dict[str, pd.Series] = {}
    for place, (name, column) in enumerate(table.items(), start=1):
        if (name := GUARDED.sub("", str(name))) in kept:
            raise InputError(f"two columns are named {name!r}. Rename one.")
        filled = column.index[:1] if name else tidy(column).dropna().index
        if len(filled) and not name and place == table.shape[1] and "separator" in table.attrs:
            raise InputError(
                f"row {filled[0]} has more cells than the header. Remove the extra cells, or put "
                "quotation marks around any text that contains the separator."
            )
        if name or len(filled):
            kept[name or f"column_{place}"] = column
    result = pd.DataFrame(kept)
    result.attrs = table.attrs
    return result


def cleaned(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with named columns and tidy cells, and without its empty rows."""
    table = pd.DataFrame({name: tidy(x) for name, x in named(table).items()}).dropna(how="all")
    # Files that were joined end to end repeat their header.
    repeats = np.logical_and.reduce([table[name].eq(name) for name in table.columns[:3]])
    if (table := table[~repeats] if len(table) and repeats.any() else table).empty:
        raise InputError("it has no trials. Give a row for each, under the header.")
    return table


def by_value(column: pd.Series, convert: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Convert each different value once. Blanks stay blank."""
    codes, values = pd.factorize(column)
    converted = convert(pd.Series(np.asarray(values, object), dtype=object))
    filled = pd.api.extensions.take(converted.to_numpy(), codes, allow_fill=True)
    return pd.Series(filled, column.index, filled.dtype, column.name)


def tidy(column: pd.Series) -> pd.Series:
    """Return a column with its text trimmed, and each way of writing a blank as a blank."""
    if column.dtype.kind in "biufmM":
        return column

    def trimmed(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        # Two spellings that look the same would be two people, problems or options.
        text = unicodedata.normalize("NFC", value).replace("\N{NO-BREAK SPACE}", " ").strip()
        return None if text.lower() in _BLANK else GUARDED.sub("", text) if text[0] == "'" else text

    try:
        return by_value(column, lambda values: pd.Series(list(map(trimmed, values)), dtype=object))
    except TypeError:  # lists and the like, which stay as they are
        return column


def numbers(column: pd.Series, decimal: str | None, separator: str | None) -> pd.Series:
    """Return floats, with NaN for any cell that is no number."""
    if column.dtype.kind in "biuf":
        return column.astype(float)

    def parsed(values: pd.Series) -> pd.Series:
        is_text = values.map(type) == str  # noqa: E721
        text = values[is_text].astype(str).str.replace("\N{MINUS SIGN}", "-")
        text = text.str.replace(r"\s*[$€£¥]\s*", "", regex=True)
        mark = decimal or _decimal_mark(text, separator)
        group = ("." if mark == "," else ",") + " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'"
        grouped = text.str.fullmatch(_GROUPED.format(group) + rf"(?:[{mark}]\d*)?")
        text = text.mask(grouped, text[grouped].str.replace(f"[{group}]", "", regex=True))
        text = text.mask(text.str.contains(group[0], regex=False), "?").str.replace(",", ".")
        return values.mask(is_text, text.astype(object)).map(_float).astype(float)

    return by_value(column, parsed).astype(float)


def labels(column: pd.Series) -> pd.Series:
    """Return whole numbers if that loses nothing, such as the zeros of 007; and else text."""

    def converted(values: pd.Series) -> pd.Series:
        text = values.astype(str).str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
        if text.str.fullmatch(r"-?(?:0|[1-9]\d{0,17})").all():
            return text.astype(np.int64).astype(object)
        return values if values.map(type).nunique() == 1 else text.astype(object)

    return by_value(column, converted).infer_objects() if column.dtype.kind != "i" else column


def truths(column: pd.Series) -> pd.Series:
    """Return True or False, with a blank for any cell that is neither."""
    return by_value(column, lambda values: values.map(truth).astype(object))


def truth(value: Any) -> bool | None:
    """Return whether a cell says true or false, or None if it says neither."""
    return _TRUTH.get(spelling(value) or "")


def _float(value: Any) -> float:
    try:
        return np.nan if "_" in str(value) else float(value)
    except TypeError, ValueError:
        return np.nan


def _decimal_mark(text: pd.Series, separator: str | None) -> str:
    """Tell a decimal comma from a comma between thousands, or raise if nothing does."""
    text = text[text.str.fullmatch(r"[+-]?[\d\s.,']+(?:[eE][+-]?\d+)?")]
    marked = {mark: text[text.str.contains(mark, regex=False)] for mark in ".,"}
    for mark, other in (".,", ",."):
        before = marked[mark].str.contains(rf"[{mark}].*[.,]")
        if (~marked[mark].str.fullmatch(_GROUPED.format(mark)) & ~before).any():
            return mark
        if before.any():
            return other
    for mark in ",." if separator == ";" else ",":
        if len(marked[mark]):
            raise DecimalMarkError(marked[mark].iloc[0])
    return "."
