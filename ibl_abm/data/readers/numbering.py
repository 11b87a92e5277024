"""Numbers the trials within each participant's problem."""

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array
from ibl_abm.data.readers import cells
from ibl_abm.data.readers.names import BREAKS, is_named
from ibl_abm.data.readers.sheet import Sheet, joined

ORDER = "order played"
_IN_ORDER = ("If the rows are in order", {"columns": {"trial": None}})


def written(sheet: Sheet) -> pd.Series | None:
    """Return the file's trial numbers, if it has any."""
    if not sheet.roles["trial"]:
        return None
    (name,) = sheet.roles["trial"]
    values = (
        cells.numbers(sheet.table[name], None, None)
        if sheet.amounts(name) is None
        else sheet.amounts(name)
    )
    assert values is not None
    if (faults := ~(abs(values) < 1e15) | (values % 1 != 0)).any():
        sheet.ask(f"{sheet.fault(name, faults)} Give every trial a whole number.", _IN_ORDER)
        return None
    return values.astype(np.int64)


def repeats(rows: pd.Series, trial: pd.Series) -> bool:
    """Return whether any number comes twice among rows that have the same code."""
    return bool(joined(pd.factorize(rows)[0], pd.factorize(trial)[0]).max() + 1 < len(rows))


def numbered(
    sheet: Sheet, people: pd.Series, rows: pd.Series, given: pd.Series | None, blocks: pd.DataFrame
) -> pd.DataFrame:
    """Return trial numbers that count from 1 in each problem. A gap stays, as a missed trial.

    Args:
        sheet: The table.
        people: Each row's participant.
        rows: A number for each person's problem.
        given: The file's own trial numbers.
        blocks: The columns that mark pauses, after which those may start again.
    """
    found = pd.DataFrame({"trial": rows.groupby(rows).cumcount() + 1, ORDER: 0})
    if given is None:
        return found
    person = pd.Series(pd.factorize(people)[0], people.index)
    runs_through = not repeats(person, given)
    restarts = not runs_through and repeats(rows, given)
    block = _blocks(rows, blocks) if restarts else rows
    if restarts and repeats(block, given):
        _ask_about_repeats(sheet, people, block, given)
        return found
    trial = _without_gaps(sheet, person if runs_through else block, given)
    if restarts:
        sizes = pd.DataFrame({"row": rows, "length": trial}).groupby(block).max()
        before = sizes.groupby("row")["length"].cumsum() - sizes["length"]
        trial = trial + before.to_numpy()[block]
    elif runs_through and rows.max() > person.max():
        # One count runs through all of a person's problems: take out the others' trials.
        _ask_about_screens(sheet, person, trial)
        trial = trial - trial.groupby(person).rank() + trial.groupby(rows).rank()
        trial = trial - trial.groupby(rows).transform("min") + 1
    else:
        _ask_about_screens(sheet, person, trial)
    found = found.assign(trial=trial.astype(np.int64), **{ORDER: given * runs_through})
    if not found["trial"].equals(given):
        sheet.notes.append("Trials were renumbered from 1; the file's are in trial_in_file.")
        found["trial_in_file"] = given
    return found


def as_played(keys: pd.DataFrame) -> pd.Index:
    """Return the rows with each person's problems in the order of a count that runs through all."""
    if not keys[ORDER].any():
        return keys.index
    return keys.index[np.lexsort((keys[ORDER], pd.factorize(keys["participant"])[0]))]


def _blocks(rows: pd.Series, blocks: pd.DataFrame) -> pd.Series:
    """Number each problem's blocks in order: by their own numbers, or else as in the file."""
    order = [
        values
        if values.dtype.kind in "iuf" and is_named(str(name), BREAKS)
        else rows.index.to_series().groupby([rows, values], dropna=False).transform("min")
        for name, values in blocks.items()
    ]
    return rows.groupby([rows, *order], dropna=False).ngroup()


def _without_gaps(sheet: Sheet, count: pd.Series, given: pd.Series) -> pd.Series:
    """Return numbers from 1 in each count, without the gaps left by rows that are no trials."""
    (name,), other = sheet.roles["trial"], sheet.passed_over
    theirs = cells.numbers(other[name], ".", None).dropna() if name in other else given[:0]
    if theirs.empty:
        return given - (int(given.min()) - 1)
    both = pd.concat([sheet.table, other.loc[theirs.index]])
    who = [x for x in sheet.roles["participant"] if x in other]
    person: Array = (
        both.groupby(who, dropna=False).ngroup().to_numpy() if who else np.zeros(len(both), int)
    )
    numbers, ranks = np.unique(np.concatenate([given, theirs]), return_inverse=True)
    places = person * len(numbers) + ranks
    passed, own = np.unique(places[len(given) :]), pd.Series(places[: len(given)], given.index)
    order = np.lexsort((given, count))
    own, trial, count = own.iloc[order], given.iloc[order], count.iloc[order]
    start = own - ranks[: len(given)][order] + np.searchsorted(numbers, given.min())
    after = (own.groupby(count).shift() + 1).fillna(start)
    skipped = passed.searchsorted(own) - passed.searchsorted(after)
    steps = trial.groupby(count).diff().fillna(trial - given.min() + 1) - skipped
    return steps.groupby(count).cumsum().astype(np.int64).reindex(given.index)


def _ask_about_screens(sheet: Sheet, person: pd.Series, trial: pd.Series) -> None:
    order = np.lexsort((trial, person))
    steps = np.diff(trial.to_numpy()[order])[np.diff(person.to_numpy()[order]) == 0]
    if len(steps) > 3 and steps.min() > 1:
        name = sheet.roles["trial"][0]
        text = f"column {name!r} never goes up by 1, so it may count screens rather than choices."
        sheet.ask(text, _IN_ORDER)


def _ask_about_repeats(sheet: Sheet, people: pd.Series, block: pd.Series, given: pd.Series) -> None:
    if sheet.questions:  # an answer to those may tell the rows apart
        return
    second = given.index[int(pd.DataFrame({"block": block, "trial": given}).duplicated().argmax())]
    first = (block == block[second]) & (given == given[second])
    sheet.ask(
        f"{sheet.place(first)} and {sheet.source.place(second)}, column "
        f"{sheet.roles['trial'][0]!r}: participant {people[second]} has trial {given[second]} "
        "twice in one problem. Remove one, or add a column that tells them apart.",
        ("If both are trials, memory runs on and the rows are in order", _IN_ORDER[1]),
    )
