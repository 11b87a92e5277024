"""Cells as values: blanks, words and numbers, however they were typed."""

import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.errors import InputError
from ibl_abm.output import GUARDED

_BLANK = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", ".", "-")
_TRUTH = dict.fromkeys(("1", "1.0", "true", "yes", "y", "t"), True) | dict.fromkeys(
    ("0", "0.0", "false", "no", "n", "f"), False
)
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+"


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
        mark = decimal or _decimal_mark(text, separator, column)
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
    return by_value(
        column, lambda values: values.astype(str).str.lower().map(_TRUTH).astype(object)
    )


def _float(value: Any) -> float:
    try:
        return np.nan if "_" in str(value) else float(value)
    except (TypeError, ValueError):
        return np.nan


def _decimal_mark(text: pd.Series, separator: str | None, column: pd.Series) -> str:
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
        for value in marked[mark][:1]:
            rows = column.index[column.astype(str).str.replace("\N{MINUS SIGN}", "-") == value]
            raise InputError(
                f"row {rows[0]}, column {column.name!r}: {value} may have a decimal mark or be in "
                "thousands. Say which mark is the decimal one: decimal=, or --decimal."
            )
    return "."
