"""Finds each trial's outcome, its forgone outcomes, and whether feedback was shown."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.core.errors import InputError
from ibl_abm.data.readers import cells, names
from ibl_abm.data.readers.names import USUAL, is_named
from ibl_abm.data.readers.roles import outcome_columns
from ibl_abm.data.readers.sheet import Sheet, determines

_NO_OUTCOME = (-99, -999, -9999)


def outcomes_of(sheet: Sheet) -> pd.Series:
    """Return what each row's choice paid, or NaN."""
    parts = [sheet.numbers(name) for name in sheet.roles["outcome"] + sheet.roles["gain"]]
    parts += [-sheet.numbers(name).abs() for name in sheet.roles["loss"]]
    outcome = parts[0] if len(parts) == 1 else None
    if len(parts) > 1:
        outcome = parts[0].add(parts[1], fill_value=0)
    if not sheet.roles["payoffs"]:
        assert outcome is not None
        return outcome + 0.0
    choice, paid = sheet.roles["choice"][0], pd.Series(np.nan, sheet.table.index)
    offered = sheet.given.get("offered")
    for key, name in payoff_columns(sheet).items():
        taken = sheet.among(choice, [key])
        if isinstance(offered, Mapping) and not pays_by_position(sheet):
            places = zip(offered, sheet.roles["offered"], strict=True)
            taken = np.any([sheet.among(choice, [x]) & sheet.among(y, [key]) for x, y in places], 0)
        paid = paid.mask(taken, sheet.numbers(name))
    if outcome is None:
        return paid
    if (differs := ~np.isclose(paid, outcome) & paid.notna() & outcome.notna()).any():
        name = (sheet.roles["outcome"] + sheet.roles["gain"] + sheet.roles["loss"])[0]
        sheet.ask(
            f"{sheet.fault(name, differs)} The payoff of its choice differs. Check which column "
            "belongs to which option.",
            ("If the payoffs are right", {"columns": {"outcome": None}}),
        )
    return outcome


def payoff_columns(sheet: Sheet) -> dict[Any, str]:
    """Return the column of payoffs for each value of the choice column."""
    given = sheet.given.get("payoffs") or {}
    if not isinstance(given, Mapping):
        raise InputError(
            f"the payoffs were given as {given!r}. Give the column for each choice, as in "
            "{1: 'reward_1', 2: 'reward_2'}, or 1:reward_1,2:reward_2 in a command."
        )
    return dict(zip(given, sheet.roles["payoffs"], strict=True))


def pays_by_position(sheet: Sheet) -> bool:
    """Return whether the response is a position, and the payoffs are by that and not by option.

    Where both have the same codes, the names tell: `stim_1` goes with `pay_1`, but `left` does not.
    """
    offered, keys = sheet.given.get("offered"), set(map(cells.spelling, payoff_columns(sheet)))
    if not isinstance(offered, Mapping) or not keys <= set(map(cells.spelling, offered)):
        return False
    options = {cells.spelling(x) for name in sheet.roles["offered"] for x in sheet.values(name)}
    places, paid = (
        set(next(iter(names.families(sheet.roles[role])), {})) for role in ("offered", "payoffs")
    )
    return not (options == keys == paid != places)


def checked_outcomes(sheet: Sheet, outcome: pd.Series, missed: Collection[Any]) -> pd.Series:
    """Return them without any code for none, and ask if they may not be what one choice paid."""
    name = (outcome_columns(sheet) or sheet.roles["payoffs"])[0]
    outcome = outcome.mask(outcome.isin(set(_NO_OUTCOME) & set(cells.shown(missed))))
    if sheet.given.keys() & {"outcome", "gain", "payoffs"}:
        return outcome
    as_it_is = ("If it is what each choice paid", {"columns": {_role_of(sheet, name): name}})
    coded = outcome.isin(_NO_OUTCOME)
    if coded.any() and -outcome[coded].max() > 20 * outcome[~coded].abs().max():
        code = ("If it does", {"missed": [*missed, *cells.shown(outcome[coded].unique())]})
        sheet.ask(f"{sheet.fault(name, coded)} That may mean no outcome.", code, as_it_is)
    rows = sheet.groups(sheet.roles["participant"] + sheet.roles["problem"])
    steps = outcome.groupby(rows).diff().dropna()
    amounts = {x: sheet.amounts(x) for x in sheet.roles["feedback"] + sheet.unused}
    usable = {x: own for x, own in amounts.items() if own is not None and own.nunique() > 1}
    if outcome.nunique() > 5 and len(steps) >= 10 and steps.nunique() > 1:
        parts = [x for x, own in usable.items() if _in_step(steps, own[steps.index])]
        if parts or (steps >= 0).all():
            answers = [(f"If the outcome is {x!r}", {"columns": {"outcome": x}}) for x in parts]
            sheet.ask(f"column {name!r} seems to be a running total.", *answers, as_it_is)
            sheet.settled.update(parts)
            sheet.roles["feedback"] = [x for x in sheet.roles["feedback"] if x not in parts]
    sizes = [x for x, own in usable.items() if is_named(x, "amount money") and own.nunique() > 1]
    if sizes and is_named(name, USUAL["gain"]) and outcome.dropna().isin([-1, 0, 1]).all():
        signed = [(f"If it is {x!r}", {"columns": {"outcome": x, "loss": None}}) for x in sizes]
        sheet.ask(
            f"column {name!r} may only mark a win, whose size is in {sizes[0]!r}. If that has no "
            "sign, add a column of outcomes to the file.",
            as_it_is,
            *signed,
        )
    return outcome


def _role_of(sheet: Sheet, name: str) -> str:
    return next(role for role in ("outcome", "gain", "loss") if name in sheet.roles[role])


def _in_step(steps: pd.Series, amounts: pd.Series) -> bool:
    """Return whether one series is a positive multiple of another, on nearly every row."""
    ratio = (steps / amounts)[amounts != 0].median()
    return bool(ratio > 0 and np.isclose(steps, ratio * amounts).mean() > 0.9)


def feedback_of(sheet: Sheet, outcome: pd.Series) -> dict[str, pd.Series]:
    """Return the column `feedback`, if the file says which outcomes were shown."""
    if not sheet.roles["feedback"]:
        return {}
    (name,), unknown = sheet.roles["feedback"], ("If not", {"columns": {"feedback": None}})
    shown = cells.truths(sheet.table[name])
    if (faults := shown.isna() & outcome.notna()).any():
        text = "If that column says whether the outcome was shown, write 1 or 0 in it."
        sheet.ask(f"{sheet.fault(name, faults)} {text}", unknown)
        return {}
    shown, paid = shown.eq(True), outcome.notna()
    follows = determines(pd.factorize(outcome[paid])[0], shown[paid].to_numpy())
    if "feedback" not in sheet.given and follows and shown[paid].nunique() > 1:
        sheet.ask(
            f"column {name!r} follows from the outcome, so it may mean a win.",
            ("If it does", unknown[1]),
            ("If it means that the outcome was shown", {"columns": {"feedback": name}}),
        )
    return {"feedback": shown}


def forgone_of(
    sheet: Sheet, choice: pd.Series, is_open: Mapping[Any, Any], options: Sequence[Any]
) -> dict[str, pd.Series]:
    """Return a column `forgone_<option>` for each option, if the file has forgone outcomes."""
    found, unused = {}, sheet.unused
    candidates = [name for name in unused if names.plain(name).startswith(names.FORGONE)]
    for option in options:
        pattern = rf"(?i)({'|'.join(names.FORGONE)})[ _.]?{re.escape(str(option))}"
        for name in [name for name in candidates if re.fullmatch(pattern, name)]:
            found[f"forgone_{option}"] = sheet.numbers(name)
            sheet.replace(sheet.table.drop(columns=name))
            candidates.remove(name)
    not_shown = ("If nothing was shown but the chosen outcome", {"columns": {"forgone": None}})
    if candidates and "forgone" not in sheet.given and not sheet.roles["forgone"]:
        shown = ("If it is that of the other option", {"columns": {"forgone": candidates[0]}})
        sheet.ask(f"column {candidates[0]!r} seems to hold forgone outcomes.", shown, not_shown)
    for name in sheet.roles["forgone"]:
        values = sheet.numbers(name).where(choice.notna())
        others = {x: (choice != x) & is_open.get(x, True) for x in options}
        if (sum(others.values()) * values.notna() > 1).any():
            sheet.ask(
                f"column {name!r} does not say which option it belongs to. Give a column "
                "forgone_<option> for each.",
                not_shown,
            )
        found = {f"forgone_{option}": values.where(other) for option, other in others.items()}
    return found
