"""Columns that split one person's trials, and so may mean that memory restarts."""

import numpy as np

from ibl_abm.core.arrays import Array
from ibl_abm.data.readers import names
from ibl_abm.data.readers.files import FILE
from ibl_abm.data.readers.names import has_word, is_named
from ibl_abm.data.readers.questions import Answer
from ibl_abm.data.readers.rows import kind_columns
from ibl_abm.data.readers.sheet import Sheet, determines, joined

_MOST_CONDITIONS = 50


def find_blocks(sheet: Sheet, rows: Array, runs_on: bool) -> list[str]:
    """Return the columns that mark pauses. Ask unless it is known that they mean no more.

    Args:
        sheet: The table.
        rows: A number for each person's problem.
        runs_on: Whether there is a problem column, and its trial numbers never start again.
    """
    order = np.argsort(rows, kind="stable")
    filtered = [name for name in sheet.table.columns if name in sheet.settled]
    made = sheet.filled(sheet.roles["choice"])
    varying = [
        x for x in sheet.unused + filtered if not determines(rows[made], sheet.codes(x)[made])
    ]
    # A loop that only some trials ran in counts those trials.
    varying = [x for x in varying if not has_word(x, "this") or sheet.filled([x])[made].all()]
    # A session comes before its blocks.
    named = [x for usual in names.BREAKS.split() for x in varying if _is_block(x, usual)]
    others = [
        x for x in varying if x not in named and _comes_in_blocks(sheet, x, rows[order], order)
    ]
    if "problem" not in sheet.given:
        blocks = [x for x in named + others if x not in filtered and not (runs_on and x in named)]
        mixed = [
            x
            for x in varying
            if x not in named + others + filtered and _is_condition(sheet, x, rows)
        ]
        trials = joined(rows, sheet.groups(sheet.roles["trial"] + blocks))
        apart = bool(sheet.roles["trial"]) and trials.max() + 1 < len(trials)
        _ask(sheet, _distinct(sheet, blocks, rows), _distinct(sheet, mixed, rows), apart)
    elif not sheet.roles["participant"] and "participant" not in sheet.given:
        _ask_about_people(
            sheet, [x for x in others if x not in filtered and not has_word(x, names.STRETCH)]
        )
    return named + others


def _is_block(name: str, usual: str) -> bool:
    return is_named(name.removesuffix(".thisN").removesuffix(".thisRepN"), usual)


def _comes_in_blocks(sheet: Sheet, name: str, rows: Array, order: Array) -> bool:
    """Return whether a column keeps its value for a stretch of trials, and may matter."""
    codes = sheet.codes(name)[order]
    starts = np.flatnonzero(np.append(True, (codes[1:] != codes[:-1]) | (rows[1:] != rows[:-1])))
    lengths = np.diff(starts, append=len(codes))
    if has_word(name, names.STRETCH) and not has_word(name, f"{names.TOTAL} {names.CHANCE}"):
        return bool(lengths.mean() >= 2 and not has_word(name, names.TIME))
    if (
        has_word(name, names.HARMLESS)
        or name.endswith(".thisRepN")
        or _follows_the_trial(sheet, name)
    ):
        return False
    amounts = sheet.amounts(name)
    if amounts is not None and (amounts.dropna() % 1 != 0).any():
        return False
    return bool(np.quantile(lengths, 0.2, method="lower") >= 3)


def _is_condition(sheet: Sheet, name: str, rows: Array) -> bool:
    """Return whether a column may say which of several interleaved problems a trial is of."""
    count, codes = len(sheet.values(name)), sheet.codes(name)
    if has_word(name, names.HARMLESS) or "." in name or (codes < 0).mean() > 0.1:
        return False
    sizes = np.bincount(joined(rows, codes))
    if not 1 < count <= _MOST_CONDITIONS or sizes.mean() < 2 or _follows_the_trial(sheet, name):
        return False
    if has_word(name, names.CONDITION):
        return True
    unseen = any(name in family.values() for family in names.families(sheet.unused))
    if unseen or has_word(name, f"{names.SIDE} left right trial"):
        return False
    is_text = (
        sheet.amounts(name) is None
        and count > 1
        and not {str(x).casefold() for x in sheet.values(name)} <= {"true", "false"}
    )
    return is_text or bool(sizes.min() >= 3 and np.ptp(sizes) == 0)


def _follows_the_trial(sheet: Sheet, name: str) -> bool:
    """Return whether a column only restates the choice or the outcome."""
    own = [x for role in ("choice", "outcome", "gain", "loss", "forced") for x in sheet.roles[role]]
    codes = sheet.codes(name)
    # In a few rows that may be so by chance.
    return any(
        determines(sheet.codes(x), codes) and 3 * len(sheet.values(x)) < len(codes) for x in own
    )


def _distinct(sheet: Sheet, columns: list[str], rows: Array) -> list[str]:
    """Return the columns but those that split the trials just as an earlier one does."""
    splits = [joined(rows, sheet.codes(name)).tobytes() for name in columns]
    return [name for at, name in enumerate(columns) if splits[at] not in splits[:at]]


def _ask(sheet: Sheet, blocks: list[str], mixed: list[str], counted_apart: bool) -> None:
    if not (columns := (blocks + mixed)[:6]):
        return
    known, problem = sheet.roles["problem"], list[Answer]()

    def restarting(more: list[str]) -> dict[str, object]:
        every = known + more
        return {"columns": {"problem": every if len(every) > 1 else next(iter(every), None)}}

    if len(columns) > 1:
        problem.append(("If it restarts whenever any of them changes", restarting(columns)))
    problem += [
        (f"If each {name!r} is a problem of its own", restarting([name])) for name in columns
    ]
    for name in mixed[:3]:
        if name in kind_columns(sheet):
            problem += [
                (f"If only the rows with {value!r} are trials", {"where": {name: value}})
                for value in sheet.values(name)[:1]
                if not str(value).isdigit()
            ]
        cue: dict[str, object] = {"situation": [name]}
        if counted_apart:  # its trials are numbered within each cue
            cue["columns"] = {"trial": None}
        problem.append((f"If people saw {name!r} as a cue, in one memory", cue))
    for name in blocks[:3]:
        if has_word(name, "phase part stage") and len(values := sheet.values(name)) <= 4:
            problem.append((f"If {values[0]!r} is practice", {"where": {name: values[1:]}}))
        if has_word(name, "group site study cohort lab") and sheet.roles["participant"]:
            both = {"participant": [name, *sheet.roles["participant"]]}
            problem.insert(0, (f"If ids start again in each {name!r}", {"columns": both}))
    listed = " and ".join(map(repr, columns))
    sheet.ask(
        f"{listed} may mean a new problem, where memory restarts, or only a pause or a label. The "
        "wrong reading ruins a fit.",
        *problem,
        ("If memory runs on", restarting([])),
        *_people(sheet, [name for name in blocks if not has_word(name, names.BREAKS)]),
    )


def _ask_about_people(sheet: Sheet, blocks: list[str]) -> None:
    if blocks:
        sheet.ask(
            "no column is named as the participant.",
            *_people(sheet, blocks),
            ("If all the trials are one person's", {"columns": {"participant": None}}),
        )


def _people(sheet: Sheet, blocks: list[str]) -> list[Answer]:
    """Return the answers that make a column the participant, where none is known to be."""
    unknown = "participant" not in sheet.given and not sheet.roles["participant"]
    return [
        (f"If each {name!r} is another person", {"columns": {"participant": name}})
        for name in blocks[:3]
        if unknown or name == FILE
    ]
