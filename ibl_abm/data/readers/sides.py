"""Whether a file shows a few of many options on each trial, or moves them between the sides."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array
from ibl_abm.data.readers import cells, names
from ibl_abm.data.readers.names import has_word
from ibl_abm.data.readers.offers import as_chosen, find_listing, is_among
from ibl_abm.data.readers.questions import Answer
from ibl_abm.data.readers.sheet import Sheet, determines, joined

# Places on the screen, and the keys that stand for them, each from the first to the last.
_PLACES = (
    "left l top up upper first a middle centre center b second c third d right r bottom down lower "
    "incorrect inc correct cor"
)
_KEYS = "arrowleft left q a z w s x e d c f v g h j n m i k o l p r right arrowright"
_AS_IT_IS = ("If the choice column names the option itself", {"columns": {"offered": None}})


def find_offered(sheet: Sheet, response: pd.Series, outcome: pd.Series) -> None:
    """Take the columns that plainly name the open options, and ask about any that may."""
    if listing := find_listing(sheet, response):
        sheet.roles["offered"] = listing
        return
    responses = sorted(cells.shown(response.dropna().unique()), key=_order)
    rows = sheet.groups(sheet.roles["participant"] + sheet.roles["problem"])
    usable = [name for name in sheet.unused if not has_word(name, "this")]  # PsychoPy's counters
    found = [x for x in names.families(usable) if all(map(_is_place, x))]
    for family in sorted(found, key=lambda x: not has_word(next(iter(x.values())), names.ITEM)):
        family = dict(sorted(family.items(), key=lambda item: _place_order(item[0])))
        columns = list(family.values())
        if not _names_options(sheet, columns, response, outcome):
            continue
        among = is_among(response, [as_chosen(sheet.table[name], response) for name in columns])
        could_be_places = len(responses) <= len(columns) and all(map(_is_position, responses))
        if among and not could_be_places:
            sheet.roles["offered"] = columns
            return
        if len(responses) > len(columns) or determines(rows, sheet.groups(columns)):
            sheet.settled.update(columns)  # each position keeps its option
            continue
        answers = _positions(sheet, family, found, responses, response, outcome)
        itself = ("If it names the option itself", {"columns": {"offered": columns}})
        sheet.ask(
            f"the choice may be a position, with options in {' and '.join(map(repr, columns))}.",
            *answers,
            itself if among else _AS_IT_IS,
        )
        sheet.settled.update(columns)
        return
    if len(responses) == 2 and all(map(_is_position, responses)):
        _ask_about_one_side(sheet, responses, response, rows)


def _names_options(
    sheet: Sheet, columns: list[str], response: pd.Series, outcome: pd.Series
) -> bool:
    """Return whether columns may hold a different option each, and not what the options pay."""
    harmless = set(names.HARMLESS.split()).intersection(*map(names.words, columns))
    if has_word(columns[0], names.ITEM) and not harmless:
        return True
    if has_word(columns[0], f"{names.HARMLESS} magnitude mag x y") or _paying(
        sheet, columns, response, outcome
    ):
        return False
    amounts = [x for x in map(sheet.amounts, columns) if x is not None]
    if any((x.dropna() % 1 != 0).any() for x in amounts):
        return False
    same = (sheet.table[a] == sheet.table[b] for a, b in combinations(columns, 2))
    return not any((both & response.notna()).any() for both in same)


def _paying(
    sheet: Sheet, columns: list[str], response: pd.Series, outcome: pd.Series
) -> dict[Any, str]:
    """Return for each response the one column that always equals its outcome, if all have one."""
    amounts, found = {name: sheet.amounts(name) for name in columns}, {}
    for value, paid in outcome.dropna().groupby(response):
        equal = [
            x
            for x, own in amounts.items()
            if own is not None and np.allclose(own[paid.index], paid)
        ]
        if len(equal) != 1:
            return {}
        found[value] = equal[0]
    return found if len(set(found.values())) == len(found) else {}


def _positions(
    sheet: Sheet,
    family: Mapping[str, str],
    others: list[dict[str, str]],
    responses: list[Any],
    response: pd.Series,
    outcome: pd.Series,
) -> list[Answer]:
    """Return the ways in which responses may go with columns. Payoffs by side can tell which."""
    orders = [list(family.values()), list(family.values())[::-1]]
    for other in others:
        paying = _paying(sheet, list(other.values()), response, outcome)
        if other.keys() == family.keys() and paying.keys() == set(responses):
            sides = {name: word for word, name in other.items()}
            orders = [[family[sides[paying[value]]] for value in responses]]
    mappings = [dict(zip(responses, order, strict=False)) for order in orders]
    return [
        (
            "If " + " and ".join(f"{key!r} takes {name!r}" for key, name in mapping.items()),
            {"columns": {"offered": mapping}},
        )
        for mapping in mappings
    ]


def _ask_about_one_side(
    sheet: Sheet, responses: list[Any], response: pd.Series, rows: Array
) -> None:
    """Ask about a column such as `risky_side`, which says where one of two options was."""
    for name in sheet.unused:
        codes, marks = sheet.codes(name), has_word(name, f"{names.SIDE} left right")
        if (
            not marks
            or len(sheet.values(name)) != 2
            or has_word(name, f"{names.CHANCE} {names.AMOUNT}")
        ):
            continue
        changes = (codes[1:] != codes[:-1])[rows[1:] == rows[:-1]]
        chosen = joined(rows, pd.factorize(response)[0])
        if changes.sum() > 0.2 * len(changes) and not determines(chosen, codes):
            sheet.ask(
                f"column {name!r} may say where an option was, and the choice may be a side.",
                (
                    f"To name each option by the {name!r} that puts it at {responses[0]!r}"
                    + ", which is right only if the correct option never changed"
                    * has_word(name, names.CORRECT),
                    {"columns": {"offered": {responses[0]: name}}},
                ),
                _AS_IT_IS,
            )
            sheet.settled.add(name)
            return


def _is_place(word: str) -> bool:
    return word.isdigit() or word in _PLACES.split()


def _place_order(word: str) -> int:
    return int(word) if word.isdigit() else _PLACES.split().index(word)


def _is_position(response: Any) -> bool:
    text = names.plain(str(response))
    return len(text) <= 1 or text.isdigit() or _is_place(text) or text in _KEYS.split()


def _order(response: Any) -> tuple[Any, ...]:
    """Sort responses from left to right, as far as their names tell."""
    if not isinstance(response, str):
        return 0, response
    text, keys = response.casefold(), _KEYS.split()
    return (1, keys.index(text)) if text in keys else (2, text)
