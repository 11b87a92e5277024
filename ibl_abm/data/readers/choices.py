"""Finds each trial's choice, the options that were open, and whether the choice was forced."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError
from ibl_abm.data.facts import OPTIONS, PAYOFF
from ibl_abm.data.readers import cells, names
from ibl_abm.data.readers.names import has_word
from ibl_abm.data.readers.offers import offered_of
from ibl_abm.data.readers.outcomes import payoff_columns, pays_by_position
from ibl_abm.data.readers.sheet import Sheet
from ibl_abm.data.readers.sides import find_offered
from ibl_abm.engine.history import MAX_OPTIONS

_FORCED = "forced instructed dictated imposed"
_MISS_CODES = (-1, -9, -99, -999, 99, 999, 9999)


class Choices(NamedTuple):
    """Each row's choice, all the options, and by option where it was open and what it would pay."""

    choice: pd.Series
    options: list[Any]
    is_open: dict[Any, Array]
    payoffs: dict[str, pd.Series]


def choices_of(
    sheet: Sheet, outcome: pd.Series, missed: Collection[Any], options: Sequence[Any] | None
) -> Choices:
    """Read the choices. A response that is a position becomes the option that was there."""
    if options is None and OPTIONS in sheet.table:
        options = json.loads(sheet.values(OPTIONS)[0])
    response = _responses(sheet, outcome, missed, options or ())
    if "offered" not in sheet.given:
        find_offered(sheet, response, outcome)
    offered, choice = offered_of(sheet, response), response
    if isinstance(sheet.given.get("offered"), Mapping):
        choice = _at_positions(sheet, response, offered)
    shown = [choice, *offered.values()]
    found = dict.fromkeys(x for column in shown for x in column.dropna().unique().tolist())
    paid = payoff_columns(sheet)
    if choice is response:
        found |= dict.fromkeys(_like(key, found) for key in paid)
    listed = _options(sheet, list(found), options)
    spelt = {cells.spelling(option): option for option in listed}
    choice, *places = (
        cells.by_value(x, lambda values: values.map(cells.spelling).map(spelt.get)) for x in shown
    )
    is_open = {
        x: np.logical_or.reduce([(place == x).to_numpy() for place in places])
        for x in listed
        if places
    }
    if places:
        closed = choice.notna() & ~np.logical_or.reduce([choice == place for place in places])
        remedy = (
            "It is not among those offered. If it is a position, give offered as a dict by position"
        )
        sheet.refuse(sheet.roles["choice"][0], closed, remedy)
    payoffs = {f"{PAYOFF}{x}": pd.Series(np.nan, choice.index) for x in listed if paid}
    at = dict(zip(offered, places, strict=True))
    for key, name in paid.items():
        whose = at.get(cells.spelling(key)) if pays_by_position(sheet) else None
        for option in listed:
            own = (
                cells.spelling(option) == cells.spelling(key) if whose is None else whose == option
            )
            payoffs[f"{PAYOFF}{option}"] = payoffs[f"{PAYOFF}{option}"].mask(
                np.broadcast_to(own, len(choice)), sheet.numbers(name)
            )
    return Choices(choice, listed, is_open, payoffs)


def forced_of(sheet: Sheet) -> dict[str, pd.Series]:
    """Return the column `forced`, if the file says which choices were dictated."""
    unforced = ("If none was", {"columns": {"forced": None}})
    for name in sheet.unused:
        if "forced" in sheet.given or sheet.roles["forced"]:
            break
        words = [x for x in sheet.values(name)[:5] if isinstance(x, str) and len(x) < 30]
        named = has_word(name, f"{_FORCED} free") or any(has_word(x, _FORCED) for x in words)
        named |= _counts_options(name)
        if named and _has_both(sheet, name):
            answer = ("If it does", {"columns": {"forced": name}})
            sheet.ask(
                f"column {name!r} seems to say which choices were dictated.", answer, unforced
            )
            sheet.roles["forced"] = [name]
    if not sheet.roles["forced"]:
        return {}
    (name,) = sheet.roles["forced"]
    marks = np.array([*_marks(sheet, name), False], object)[sheet.codes(name)]
    if (faults := pd.Series(marks).isna()).any():
        text = "If that column says which choices were dictated, write 1 or 0 in it."
        sheet.ask(f"{sheet.fault(name, faults)} {text}", unforced)
    return {"forced": pd.Series(marks, sheet.table.index).eq(True)}


def _counts_options(name: str) -> bool:
    return names.plain(name) in ("noptions", "numoptions", "nchoices", "nalternatives")


def _has_both(sheet: Sheet, name: str) -> bool:
    """Return whether a column marks some choices as forced, and leaves some free."""
    marks = _marks(sheet, name)
    return True in marks and (False in marks or not sheet.filled([name]).all())


def _marks(sheet: Sheet, name: str) -> list[bool | None]:
    """Return whether each of a column's values says that a choice was forced."""
    values = sheet.values(name)[: MAX_OPTIONS + 1]
    if _counts_options(name):
        return [cells.spelling(value) == "1" for value in sheet.values(name)]
    # It may name the option that was dictated, with a blank or one other value for a free choice.
    codes, (choice,) = sheet.codes(name), sheet.roles["choice"]
    same = [sheet.among(choice, [x])[codes == at].all() for at, x in enumerate(values)]
    if sum(same) > 1 and len(sheet.values(name)) - sum(same) == (codes >= 0).all():
        return list(map(bool, same))
    if any(has_word(str(value), _FORCED) for value in values):
        return [has_word(str(value), _FORCED) for value in sheet.values(name)]
    inverse = has_word(name, "free") and not has_word(name, _FORCED)
    truths = map(cells.truth, sheet.values(name))
    return [None if truth is None else truth != inverse for truth in truths]


def _responses(
    sheet: Sheet, outcome: pd.Series, missed: Collection[Any], options: Sequence[Any]
) -> pd.Series:
    """Return the choice column, with a blank where none was made."""
    (name,) = sheet.roles["choice"]
    none, known = ({cells.spelling(x) for x in given} for given in (missed, options))
    response = _with_keys(
        sheet, outcome, {str(x).casefold() for x in missed}, {str(x).casefold() for x in options}
    )

    def spelt_alike(values: pd.Series) -> pd.Series:
        first = {"risky": "risky", "safe": "safe"}
        for value in sorted(values, key=str, reverse=True):
            first.setdefault(str(value).casefold(), value)
        keys = [str(value).casefold() for value in values]
        is_missed = [
            cells.spelling(key) in none
            or ((names.plain(key) in cells.MISSED or key == "[]") and key not in known)
            for key in keys
        ]
        return pd.Series([first[key] for key in keys], dtype=object).mask(np.array(is_missed, bool))

    for _ in range(2):  # numbers are such only once the words for a miss are gone
        response = cells.by_value(cells.labels(response), spelt_alike)
    if response.isna().all():
        raise InputError(f"column {name!r} holds no choice. Name another column as the choice.")
    paid = outcome.notna().groupby(response).any()
    unpaid = [
        x for x in paid.index[~paid].tolist() if paid.any() and cells.spelling(x) not in known
    ]
    if unpaid:
        sheet.ask(
            f"{sheet.fault(name, response == unpaid[0])} That choice never has an outcome.",
            ("If it means that no choice was made", {"missed": [*missed, *unpaid]}),
            ("If it is an option", {"options": paid.index.tolist()}),
        )
    elif unpaid := [
        x for x in _odd_ones(sheet, response, outcome) if cells.spelling(x) not in known
    ]:
        sheet.ask(
            f"{sheet.fault(name, response == unpaid[0])} That looks like a code for no response.",
            ("If it means that no choice was made", {"missed": [*missed, *cells.shown(unpaid)]}),
            ("If it is an option", {"options": cells.shown(paid.index)}),
        )
    return response.mask(response.isin(unpaid)) if unpaid else response


def _odd_ones(sheet: Sheet, response: pd.Series, outcome: pd.Series) -> list[Any]:
    """Return the responses that alone have no response time, or are a usual code and pay alike."""
    amounts = outcome.groupby(response).nunique()
    if len(amounts) < 3:
        return []
    for name in sheet.unused:
        if has_word(name, "rt latency") and (times := sheet.amounts(name)) is not None:
            timed = (times > 0).groupby(response).any()
            if timed.sum() == len(timed) - 1:
                return list(timed.index[~timed])
    codes = [x for x in amounts.index if x in _MISS_CODES]
    alone = len(codes) == 1 and (codes[0] < 0 or codes[0] - 1 not in amounts.index)
    return codes if alone and amounts[codes[0]] == 1 else []


def _with_keys(sheet: Sheet, outcome: pd.Series, missed: set[str], options: set[str]) -> pd.Series:
    """Return the choice column, with any response put back that was taken for a blank."""
    (name,), response = sheet.roles["choice"], sheet.table[sheet.roles["choice"][0]]
    if name not in sheet.source.raw or response.notna().all():
        return response
    raw = sheet.source.raw[name].reindex(response.index).where(response.isna())
    others = cells.shown(sheet.values(name))
    for word in dict.fromkeys(map(str.casefold, raw[raw.isin(cells.KEYS_OR_BLANKS)].unique())):
        own = raw.astype(str).str.casefold() == word
        paid = outcome[own].dropna()
        if word in missed or not (word in options or paid.any()):
            continue
        is_key = (
            word == "none"
            or len(others) < 2
            or all(len(str(x)) == 1 and not str(x).isdigit() for x in others)
        )
        if word not in options and not (paid.nunique() > 1 and is_key):
            sheet.ask(
                f"column {name!r} has {word!r}, with an outcome.",
                ("If it means a missed trial", {"missed": [word]}),
                ("If it is an option", {"options": [*others, word]}),
            )
        else:
            response = response.astype(object).mask(own, word)
    return response


def _at_positions(sheet: Sheet, response: pd.Series, offered: dict[Any, pd.Series]) -> pd.Series:
    """Return the option at each row's position.

    Of two options and two positions, one position's column is enough: the other gets the rest.
    """
    positions = cells.by_value(response, lambda values: values.map(cells.spelling))
    lacking, known = set(positions.dropna()) - offered.keys(), next(iter(offered.values()))
    if len(offered) == len(lacking) == 1 and len(pair := known.dropna().unique().tolist()) == 2:
        offered[lacking.pop()] = known.map(dict(zip(pair, pair[::-1], strict=True)))
    remedy = "No column was given for that position. Add one to offered, or name it as missed"
    sheet.refuse(sheet.roles["choice"][0], positions.isin(lacking), remedy)
    choice = pd.Series(None, response.index, object)
    for position, option in offered.items():
        choice = choice.mask(positions == position, option.astype(object))
    remedy = "Nothing was offered at that position. Fill it in"
    sheet.refuse(sheet.roles["choice"][0], response.notna() & choice.isna(), remedy)
    return choice


def _like(key: Any, options: Collection[Any]) -> Any:
    """Return the option that a user's text stands for, or else a new one of their kind."""
    spelt = {cells.spelling(option): option for option in options}
    if cells.spelling(key) in spelt:
        return spelt[cells.spelling(key)]
    return (
        cells.shown([key])[0]
        if isinstance(key, str) and not any(isinstance(x, str) for x in options)
        else key
    )


def _options(sheet: Sheet, found: list[Any], given: Sequence[Any] | None) -> list[Any]:
    (name,) = sheet.roles["choice"]
    found = list({cells.spelling(option): option for option in found[::-1]}.values())
    if all(isinstance(option, float) for option in found):  # a blank made floats of them
        found = cells.shown(found)
    if len(found) > MAX_OPTIONS:
        raise InputError(
            f"column {name!r} has {len(found):,} different choices. Name the right column, which "
            f"may have {MAX_OPTIONS:,} at most."
        )
    if given is None:
        if len(found) == 1:
            sheet.ask(
                f"column {name!r} has only {found[0]!r}, so the other options are not known.",
                ("With the other's real name", {"options": [found[0], "other"]}),
            )
        return sorted(found, key=lambda option: (isinstance(option, str), option))
    listed = [_like(option, found) for option in given]
    if lacking := [option for option in found if option not in listed]:
        raise InputError(
            f"column {name!r} has {lacking[0]!r}, which is not among the options {listed}. Add it "
            "to them, or name it as missed."
        )
    if len(set(listed)) < len(listed):
        raise InputError(f"the options {listed} include a repeated name. Give each option once.")
    return listed
