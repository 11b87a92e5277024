"""Which rows are trials. Files also hold instructions, practice and several screens to a trial."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError
from ibl_abm.data.readers import cells, names
from ibl_abm.data.readers.names import has_word, is_named, plain
from ibl_abm.data.readers.roles import is_jspsych, outcome_columns
from ibl_abm.data.readers.sheet import Sheet, determines, joined

ANY = "*"
"""In `where`, any value but a blank."""

_KINDS = (
    "trialtype task phase part testpart trialpart screen screentype event eventtype eventname "
    "sender routine stage label tag type"
)
_SCREEN = (
    r"(?i)instruct|intro|welcome|consent|survey|question|quiz|debrief|fullscreen|preload|fixation|"
    r"goodbye|thank|call-function|browser|\b(iti|isi|blank|break|rest|pause|start|end)\b"
)
_PRACTICE = r"(?i)pra[ck]ti|\bprac\b|train|warm|\bdemo\b|example|tutorial|familiar|instruction"
_TOTALS = r"(?i)(grand |sub)?(totals?|sum|mean|average):?"
_COUNTER = r".+\.this(N|TrialN|RepN)"  # of a loop in PsychoPy
_FEW = 30


def keep_where(sheet: Sheet, where: Mapping[str, Any]) -> None:
    """Keep the rows that the user asked for, as far as that can be done screen by screen."""
    if not isinstance(where, Mapping):
        raise InputError(f"where is {where!r}. Give values by column, as in {{'phase': 'test'}}.")
    _keep(sheet, {name: x for name, x in where.items() if not _marks_one_screen(sheet, name)})


def _marks_one_screen(sheet: Sheet, wanted: str) -> bool:
    """Return whether a column may mark practice on only one of a trial's screens."""
    name = sheet.find(wanted)
    return is_jspsych(sheet) and bool(re.search(_PRACTICE, name)) and sheet.table[name].hasnans


def _keep(sheet: Sheet, where: Mapping[str, Any]) -> None:
    kept = np.ones(len(sheet.table), bool)
    for wanted, value in where.items():
        name = sheet.find(wanted)
        values = list(value) if isinstance(value, list | set | tuple | range) else [value]
        own = sheet.among(name, values) | (sheet.filled([name]) & (ANY in values))
        if not own.any():
            there = ", ".join(map(repr, sheet.values(name)[:_FEW]))
            raise InputError(f"no row has {value!r} in column {name!r}. Use one of: {there}.")
        kept &= own
    if not kept.any():
        raise InputError(f"no row meets all of {dict(where)}. Remove one of these conditions.")
    sheet.keep(kept)


def keep_trials(sheet: Sheet, where: Mapping[str, Any]) -> None:
    """Leave one row for each trial. Nothing is asked about a column that `where` names."""
    filtered, before = {sheet.find(name) for name in where}, sheet.table
    _drop_totals(sheet)
    if not (_chosen(sheet) & _paid(sheet)).all():
        _join_screens(sheet)
    _join_repeats(sheet)
    joins = len(sheet.table) < len(before)
    _keep(sheet, {name: x for name, x in where.items() if re.search(_PRACTICE, name)})
    if not (_chosen(sheet) & _paid(sheet)).all():
        _drop_screens(sheet, filtered, joins)
    if len(sheet.table) < len(before):
        first = sheet.source.place(before.index.difference(sheet.table.index)[0])
        sheet.notes.append(
            f"Of {len(before):,} rows, {len(sheet.table):,} are trials; {first} is not."
        )
    _ask_about_practice(sheet, filtered, before if joins else sheet.table)
    sheet.settled |= filtered


def kind_columns(sheet: Sheet) -> list[str]:
    """Return the columns that may say what kind of screen a row is."""
    named = (name for name in sheet.table.columns if plain(name) in _KINDS.split())
    return [
        name
        for name in named
        if len(sheet.values(name)) <= _FEW and name not in sheet.roles["choice"]
    ]


def _chosen(sheet: Sheet) -> Array:
    """Return which rows have a response. One that looks like a blank counts if it was paid."""
    (name,) = sheet.roles["choice"]
    chosen = sheet.filled([name])
    if chosen.all() or name not in sheet.source.raw:
        return chosen
    worded = sheet.source.raw[name].reindex(sheet.table.index).isin(cells.KEYS_OR_BLANKS)
    return np.asarray(chosen | (worded.to_numpy() & _paid(sheet)))


def _paid(sheet: Sheet) -> Array:
    names = outcome_columns(sheet) or sheet.roles["payoffs"] or sheet.roles["choice"]
    return sheet.filled(names)


def _drop_totals(sheet: Sheet) -> None:
    unchosen = sheet.table[~sheet.filled(sheet.roles["choice"])].iloc[:, :3]
    totals = unchosen.astype(str).apply(lambda column: column.str.fullmatch(_TOTALS))
    sheet.keep(~sheet.table.index.isin(unchosen.index[totals.eq(True).any(axis=1)]), False)


def _join_screens(sheet: Sheet) -> None:
    """Where outcomes have rows of their own, join each to the last response before it."""
    choice, paid = sheet.codes(sheet.roles["choice"][0]), _paid(sheet)
    asked = (choice >= 0) & ~paid
    # A key that only dismisses the outcome's screen is no choice.
    dismissals, responses = (len(np.unique(choice[(choice >= 0) & x])) for x in (paid, ~paid))
    if not paid.any() or dismissals > (responses > 1) or 2 * asked.sum() < paid.sum():
        return
    kind = sheet.groups(kind_columns(sheet))
    asks = np.bincount(kind, asked) > np.bincount(kind) / 2  # so a blank one there was missed
    rows = np.flatnonzero(asked | paid | asks[kind])
    people, paid = sheet.groups(sheet.roles["participant"])[rows], paid[rows]
    follows = np.append(False, paid[1:] & ~paid[:-1] & (people[1:] == people[:-1]))
    for name in sheet.roles["trial"]:
        trial = sheet.codes(name)[rows]
        apart = follows & (trial != np.roll(trial, 1)) & (np.minimum(trial, np.roll(trial, 1)) >= 0)
        follows &= ~apart if 2 * apart.sum() < follows.sum() else True  # else it counts screens
    table = sheet.table.iloc[rows].copy()
    table.loc[paid, sheet.roles["choice"][0]] = None
    sheet.replace(table)
    _merge(sheet, follows)


def _join_repeats(sheet: Sheet) -> None:
    """Join the screens of one numbered trial, where they agree on its choice and its outcome."""
    kinds = kind_columns(sheet)
    if not (kinds and sheet.roles["trial"]):
        return
    blocks = [name for name in sheet.unused if is_named(name, names.BREAKS)] + sheet.roles[
        "problem"
    ]
    keys = sheet.roles["participant"] + sheet.roles["trial"] + [x for x in blocks if x not in kinds]
    trial = sheet.groups(keys)
    follows = np.append(False, trial[1:] == trial[:-1]) & sheet.filled(sheet.roles["trial"])
    run = np.cumsum(~follows)
    if not follows.any() or determines(run, sheet.groups(kinds)):
        return
    for codes in map(sheet.codes, sheet.roles["choice"] + outcome_columns(sheet)):
        if not determines(run[codes >= 0], codes[codes >= 0]):
            return
    sheet.settled.update(x for x in sheet.unused if not determines(run, sheet.codes(x)))
    sheet.roles["problem"] = [x for x in sheet.roles["problem"] if determines(run, sheet.codes(x))]
    _merge(sheet, follows)


def _merge(sheet: Sheet, follows: Array) -> None:
    """Make one row of each row and those that follow on, with the first value in each column."""
    merged = sheet.table.groupby(np.cumsum(~follows)).first()
    sheet.replace(merged.set_axis(sheet.table.index[~follows]))


def _drop_screens(sheet: Sheet, filtered: set[str], joins: bool) -> None:
    """Leave out the rows that lack a choice or an outcome, and also look unlike the trials."""
    (choice,), chosen, paid = sheet.roles["choice"], _chosen(sheet), _paid(sheet)
    if not (whole := chosen & paid).any():
        return
    uncounted, foreign, other_kind, is_screen = _differences(sheet, whole)
    codes = sheet.codes(choice)
    strays = np.unique(codes[chosen & ~np.isin(codes, codes[whole])])
    # One key that is never paid dismisses a screen. Several may be a test without feedback.
    idle = ~chosen & ~paid | np.isin(codes, strays) & (len(strays) == 1)
    dropped = ~whole & (is_screen | uncounted & (idle | ~chosen) | idle & (foreign | other_kind))
    doubtful = (~whole & ~dropped & chosen & (uncounted | foreign | other_kind))[~dropped]
    sheet.keep(~dropped, is_screen & (not joins))
    chosen, paid, whole = (marks[~dropped] for marks in (chosen, paid, whole))
    for name, rows, what in (
        (next(iter(outcome_columns(sheet)), choice), doubtful, "a response with no outcome"),
        (choice, ~chosen & _too_many(sheet, ~chosen), "no choice"),
    ):
        if rows.any() and not filtered & {name, *kind_columns(sheet)}:
            sheet.ask(
                f"{rows.sum():,} rows, such as {sheet.place(rows)}, have {what}.",
                ("If they are not trials", {"where": {name: ANY}}),
                ("If they are", {"where": {name: [ANY, None]}}),
            )
            sheet.keep(sheet.filled([name]))
            return


def _differences(sheet: Sheet, whole: Array) -> tuple[Array, Array, Array, Array]:
    """Return the ways in which each row differs from those with a choice and an outcome.

    It may lack their count of trials, have a column that they all lack, be of a kind that none
    of them is, or be of such a kind that is named like a screen.
    """
    uncounted, foreign, other_kind, is_screen = np.zeros((4, len(whole)), bool)
    counters = [name for name in sheet.table.columns if re.fullmatch(_COUNTER, name)]
    counters = [
        name for name in counters + sheet.roles["trial"] if sheet.filled([name])[whole].all()
    ]
    for name in counters:
        uncounted |= ~sheet.filled([name])
    telling = [] if counters else sheet.unused  # a count of trials says more than other columns
    for name in telling:
        filled = sheet.filled([name])
        if not filled[whole].any() and not has_word(name, "slow timeout missed miss note notes"):
            foreign |= filled
        elif is_jspsych(sheet) and filled[whole].all() and not has_word(name, names.HARMLESS):
            codes = sheet.codes(name)
            foreign |= ~filled if np.ptp(codes[whole]) else codes != codes[whole][0]
    for name in kind_columns(sheet):
        unseen = ~np.isin(sheet.codes(name), sheet.codes(name)[whole])
        other_kind |= unseen & ~sheet.among(name, cells.MISSED)
        is_screen |= unseen & sheet.among(name, _matching(sheet, name, _SCREEN))
    return uncounted, foreign, other_kind, is_screen


def _too_many(sheet: Sheet, missed: Array) -> bool:
    """Return whether so many rows lack a choice that they are more likely other screens."""
    share = 0.1 if is_jspsych(sheet) else 1 / 3
    return not sheet.roles["trial"] and bool(missed.sum() > max(share * len(missed), 3))


def _ask_about_practice(sheet: Sheet, filtered: set[str], every_row: pd.DataFrame) -> None:
    people, answers = sheet.groups(sheet.roles["participant"]), []
    kept = np.ones(len(people), bool)
    for name in sheet.unused + sheet.roles["problem"] + sheet.roles["trial"]:
        if name in filtered or (found := _practice_in(sheet, name)) is None:
            continue
        practice, values, everything = found
        if practice.any() and not determines(people, practice.astype(int)):
            if filtered and determines(joined(*map(sheet.codes, filtered)), practice.astype(int)):
                continue  # the user has said that these are to stay
            if len(every_row) > len(people) and every_row[name].isna().any() and None not in values:
                values, everything = [*values, None], [*everything, None]
            if (kept & practice).any():
                answers.append((name, values, everything))
                kept &= ~practice
    for name, values, everything in answers:
        sheet.ask(
            f"column {name!r} seems to mark practice trials.",
            ("To leave them out", {"where": {name: values[0] if len(values) == 1 else values}}),
            ("To keep them", {"where": {name: everything}}),
        )
    if kept.any():
        sheet.keep(kept)


def _practice_in(sheet: Sheet, name: str) -> tuple[Array, list[Any], list[Any]] | None:
    """Return the rows that a column marks as practice, its other values, and all its values."""
    blank = [None] * (not sheet.filled([name]).all())
    few = [*sheet.values(name), *blank] if len(sheet.values(name)) <= _FEW else []
    if marks := _matching(sheet, name, _PRACTICE):
        return sheet.among(name, marks), [x for x in few if x not in marks], few
    if not re.search(_PRACTICE, " ".join(names.words(name))):
        return None
    truths = {value: cells.truth(value) for value in few if value is not None}
    if truths and None not in truths.values() and not re.fullmatch(_COUNTER, name):
        marks = [value for value, truth in truths.items() if truth]
        return sheet.among(name, marks), [x for x in few if x not in marks], few
    return sheet.filled([name]), [None], [ANY, None]


def _matching(sheet: Sheet, name: str, pattern: str) -> list[str]:
    """Return the short labels in a column that match, if it has few different values."""
    values = sheet.values(name) if len(sheet.values(name)) <= _FEW else []
    labels = (value for value in values if isinstance(value, str) and len(value) < 50)
    return [label for label in labels if re.search(pattern, label.replace("_", " "))]
