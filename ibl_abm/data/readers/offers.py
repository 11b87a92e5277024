"""The ways in which a file lists the options that were open on each trial."""

import re
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.data.readers import cells, names
from ibl_abm.data.readers.names import has_word
from ibl_abm.data.readers.sheet import Sheet

_AVAILABLE = "avail available open offer offered shown present presented"
_MOST_LISTS = 5000


def offered_of(sheet: Sheet, response: pd.Series) -> dict[Any, pd.Series]:
    """Return an open option for each place and row. The keys are any positions that were given."""
    given, columns = sheet.given.get("offered"), sheet.roles["offered"]
    if not columns:
        return {}
    if isinstance(given, Mapping):
        places = dict(
            zip(map(cells.spelling, given), (sheet.table[x] for x in columns), strict=True)
        )
    elif flags := _flags(sheet, columns, response):
        places = flags
    elif len(columns) == 1:
        places = _listed(sheet.table[columns[0]], response)
    else:
        places = {name: as_chosen(sheet.table[name], response) for name in columns}
    both = cells.labels(pd.concat(places.values(), keys=range(len(places))))
    return {key: both[at] for at, key in enumerate(places)}


def find_listing(sheet: Sheet, response: pd.Series) -> list[str]:
    """Return the columns that list the open options other than by place, if any plainly do."""
    (choice,) = sheet.roles["choice"]
    if rest := [x for x in sheet.unused if names.plain(x) == f"un{names.plain(choice)}"]:
        return [choice, rest[0]]
    for family in names.families([x for x in sheet.unused if has_word(x, _AVAILABLE)]):
        if _flags(sheet, list(family.values()), response):
            return list(family.values())
    rows = sheet.groups(sheet.roles["participant"] + sheet.roles["problem"])
    for name in sheet.unused:
        lists = sheet.values(name)
        if 1 < len(lists) <= _MOST_LISTS and has_word(name, f"{_AVAILABLE} pair options stimuli"):
            places = list(_listed(sheet.table[name], response).values())
            varies = pd.Series(sheet.codes(name)).groupby(rows).nunique().max() > 1
            if len(places) > 1 and varies and is_among(response, places):
                return [name]
    return []


def is_among(response: pd.Series, places: list[pd.Series]) -> bool:
    """Return whether every response is one of the options of its row."""
    found = [_spelt(place) == _spelt(response) for place in places]
    return bool(np.logical_or.reduce(found)[response.notna()].all())


def as_chosen(column: pd.Series, response: pd.Series) -> pd.Series:
    """Return a column of options without folders or endings, if the responses have none."""
    if any("." in str(value) for value in cells.shown(response.dropna().unique())):
        return column

    def stem(value: Any) -> Any:
        is_file = isinstance(value, str) and re.search(r"\.[a-zA-Z]\w{1,3}$", value)
        return PureWindowsPath(value).stem if is_file else value

    return cells.by_value(column, lambda values: values.map(stem))


def _flags(sheet: Sheet, columns: list[str], response: pd.Series) -> dict[Any, pd.Series]:
    """Read columns such as `avail_A`, each of which says whether one option was open."""
    chosen = {cells.spelling(option): option for option in response.dropna().unique().tolist()}
    family = next((x for x in names.families(columns) if len(x) == len(columns)), {})
    truths = (cells.truth(value) for name in columns for value in sheet.values(name)[:3])
    if not chosen.keys() <= family.keys() or None in truths:
        return {}
    return {
        name: pd.Series(chosen.get(word, word), sheet.table.index, object).where(
            cells.truths(sheet.table[name]).eq(True)
        )
        for word, name in family.items()
    }


def _listed(column: pd.Series, response: pd.Series) -> dict[Any, pd.Series]:
    """Read a column of cells such as "A,B", or "AB" if each option is one letter."""
    letters = all(len(str(x)) == 1 for x in cells.shown(response.dropna().unique()))
    codes, values = pd.factorize(column.map(str, "ignore"))
    lists = pd.DataFrame([re.findall(r"[^\W_]" if letters else r"\w+", x) for x in values])
    return {at: own.reindex(codes).set_axis(column.index) for at, own in lists.items()}


def _spelt(column: pd.Series) -> pd.Series:
    return cells.by_value(column, lambda values: values.map(cells.spelling))
