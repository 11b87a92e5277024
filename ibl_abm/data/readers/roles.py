"""Finds which column of a file holds the participant, the choice, and each other role."""

import re
from dataclasses import replace

import numpy as np

from ibl_abm.core.errors import InputError
from ibl_abm.data.readers import names
from ibl_abm.data.readers.files import Table
from ibl_abm.data.readers.names import USUAL, has_word, is_named, plain
from ibl_abm.data.readers.questions import Answer, UnclearFileError
from ibl_abm.data.readers.sheet import Sheet, determines

_CHOSEN = "choice chosen selected picked chose pick"
_RESPONSES = "response resp action"
# What PsychoPy, jsPsych and E-Prime call the key or the button that was pressed.
_KEYS = r"(?i).+\.(keys|clicked_name|resp|response)|key_press|button_pressed"
_OTHER_TRIALS = "trialinblock trialwithinblock trialblock blocktrial trialcount iter iteration"
_MOST_OPTIONS = 20


def find_roles(sheet: Sheet) -> None:
    """Find by their names the columns that the user did not name, but for gains and losses."""
    for role in ("participant", "trial", "forgone", "feedback", "forced", "problem"):
        if role not in sheet.given:
            _take(sheet, role, _candidates(sheet, role))
    if "choice" not in sheet.given:
        _find_choice(sheet)
    if not sheet.roles["choice"]:
        raise InputError("the choice was given as none. Name the column that holds it.")
    if "problem" not in sheet.given:  # `bandit` may be the one that was chosen
        choice = sheet.roles["choice"][0]
        sheet.roles["problem"] = [
            name
            for name in sheet.roles["problem"]
            if not (is_named(name, "bandit gamble") and _alike(sheet, name, choice))
        ]
        for name in sheet.roles["problem"]:
            if is_named(name, "bandit gamble"):
                _ask_about_flipping(sheet, name)


def with_loops_joined(source: Table) -> Table:
    """Join the keyboards of several loops of trials, and note in a column whose each row is."""
    keys = [name for name in source.cells.columns if re.fullmatch(_KEYS, name)]
    if len(keys) < 2:
        return source
    sheet = Sheet(source, {}, None)
    paid = sheet.filled(outcome_columns(sheet))
    keys = [x for x in keys if 2 * paid[sheet.filled([x])].sum() > sheet.filled([x]).sum()]
    choices = {value for x in keys if len(sheet.values(x)) > 1 for value in sheet.values(x)}
    keys = [x for x in keys if choices.issuperset(sheet.values(x))]
    if len(keys) < 2 or not sheet.are_apart(keys):
        return source
    loop = sheet.table[keys].notna().idxmax(axis=1).where(sheet.filled(keys)).ffill().bfill()
    sheet.join(keys)
    return replace(source, cells=sheet.table.assign(keyboard_part=loop))


def is_jspsych(sheet: Sheet) -> bool:
    """Return whether jsPsych wrote the file, with a row for each screen."""
    return len({"trial_type", "trial_index", "time_elapsed"} & set(sheet.table.columns)) > 1


def outcome_columns(sheet: Sheet) -> list[str]:
    """Return the columns from which the outcome comes, or else those that are named like it."""
    known = [name for role in ("outcome", "gain", "loss") for name in sheet.roles[role]]
    usual = f"{USUAL['outcome']} {USUAL['gain']}"
    return known or [name for name in sheet.unused if is_named(name, usual)]


def _candidates(sheet: Sheet, role: str) -> list[str]:
    found = [name for name in sheet.unused if is_named(name, USUAL[role])]
    if role == "trial":
        # jsPsych's index counts screens. Its rows are in order, as PsychoPy's are.
        index = [name for name in found if plain(name) == "trialindex"]
        found = [name for name in found if name not in index] or index * (not is_jspsych(sheet))
        return found or [name for name in sheet.unused if is_named(name, _OTHER_TRIALS)]
    if role == "participant":  # an `id` may number the rows
        return [name for name in found if len(sheet.values(name)) < max(len(sheet.table), 6)]
    if role == "problem":
        return [name for name in found if len(sheet.values(name)) > 1] or found[:1]
    return found


def _take(sheet: Sheet, role: str, found: list[str]) -> None:
    """Give a role the one column that it can mean, or ask which it is."""
    if role in ("participant", "problem", "choice"):
        found = [
            x for at, x in enumerate(found) if not any(_alike(sheet, x, y) for y in found[:at])
        ]
    if len(found) > 1:
        answers: list[Answer] = [(f"For {x!r}", {"columns": {role: x}}) for x in found]
        if role in ("participant", "problem"):
            answers.append(("For each combination", {"columns": {role: found}}))
        sheet.ask(f"the {role} could be {' or '.join(map(repr, found))}.", *answers)
        sheet.settled.update(found)
    sheet.roles[role] = found[:1]


def _alike(sheet: Sheet, first: str, second: str) -> bool:
    """Return whether two columns say the same, such as a deck's number and its letter."""
    return bool(np.array_equal(sheet.codes(first), sheet.codes(second)))


def _find_choice(sheet: Sheet) -> None:
    paid = sheet.filled(outcome_columns(sheet)).sum()
    other = f"{names.TIME} {names.CORRECT} {names.CHANCE} prev previous last"
    usable = [name for name in sheet.unused if not has_word(name, other)]
    named = sorted(
        (name for name in usable if is_named(name, USUAL["choice"])),
        key=lambda name: (not is_named(name, "choice"), is_named(name, _RESPONSES)),
    )
    items = [
        x for x in usable if has_word(x, _CHOSEN) and has_word(x, names.ITEM) and x not in named
    ]
    if paired := [x for x in items if f"un{plain(x)}" in map(plain, usable)]:
        sheet.settled.update(named)  # beside the chosen and the unchosen item, those are sides
        named, items = [], paired
    keys = [name for name in usable if re.fullmatch(_KEYS, name)]
    # Other screens have responses too, but fewer than the trials do, and seldom different ones.
    most = max((sheet.filled([name]).sum() for name in named + items + keys), default=0)
    frequent = [
        x for x in named + items + keys if 2 * sheet.filled([x]).sum() > min(paid or most, most)
    ]
    varied = [name for name in frequent if len(sheet.values(name)) > 1] or frequent
    if found := [name for name in varied if name not in keys] or varied:
        _take(sheet, "choice", found)
    else:
        _guess_choice(sheet)


def _ask_about_flipping(sheet: Sheet, name: str) -> None:
    """Ask about a `bandit` or `gamble` that keeps changing, and so may be what was chosen."""
    codes, people = sheet.codes(name), sheet.groups(sheet.roles["participant"])
    changes = (codes[1:] != codes[:-1])[people[1:] == people[:-1]]
    few = len(sheet.values(name)) <= len(sheet.values(sheet.roles["choice"][0]))
    if few and changes.sum() > max(0.2 * len(changes), 2) and "choice" not in sheet.given:
        sheet.ask(
            f"column {name!r} changes from trial to trial.",
            ("If it is what was chosen", {"columns": {"choice": name, "problem": None}}),
            ("If it names problems that were interleaved", {"columns": {"problem": name}}),
            ("If it is neither", {"columns": {"problem": None}}),
        )


def _guess_choice(sheet: Sheet) -> None:
    """Ask, with the columns that have a few values and keep changing, the likeliest first."""
    people, outcomes = sheet.groups(sheet.roles["participant"]), outcome_columns(sheet)
    events = {"onset", "trial_type"} <= set(sheet.table.columns)
    if events and not outcomes and not any(has_word(x, _CHOSEN) for x in sheet.unused):
        raise InputError(
            "it is a BIDS events file with no column for the choices or for the outcomes. If those "
            "are words in trial_type, write them in columns named choice and outcome, with the "
            "outcomes as numbers. They may stay on separate rows."
        )
    unlikely = f"{names.TIME} {names.STRETCH} {names.LOSS} {names.AMOUNT} {names.CHANCE} trial"
    guesses = [
        name
        for name in sheet.unused + sheet.roles["problem"]
        if 1 < len(sheet.values(name)) <= _MOST_OPTIONS
        and name not in outcomes
        and not has_word(name, unlikely)
        and not determines(people, sheet.codes(name))
    ]
    hints = (f"{_CHOSEN} {_RESPONSES} answer", "key keys button", f"{names.CORRECT} risky")
    guesses.sort(key=lambda x: ([not has_word(x, hint) for hint in hints], len(sheet.values(x))))
    listed = ", ".join(map(repr, sheet.table.columns[:40]))
    text = f"no column is named as the choice. The columns are {listed}."
    if sum(bool(re.search(r"\d$", name)) for name in sheet.table.columns) > 0.7 * len(
        sheet.table.columns
    ):
        raise InputError(
            "it has a column for each trial, and so is a wide table. Read it in Python with "
            "read_wide(choices, outcomes), and save the result for the commands to read."
        )
    sheet.ask(text, *((f"If it is {x!r}", {"columns": {"choice": x}}) for x in guesses[:4]))
    if not guesses:
        sheet.questions[-1] = sheet.questions[-1]._replace(text=f"{text} Add the choices to it.")
        raise UnclearFileError(sheet.questions)
    sheet.roles["choice"] = guesses[:1]
    sheet.roles["problem"] = [name for name in sheet.roles["problem"] if name != guesses[0]]
