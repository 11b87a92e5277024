"""Which columns hold the outcome, or the gains and the losses."""

import re
from collections.abc import Mapping
from itertools import permutations

import numpy as np
import pandas as pd

from ibl_abm.core.errors import InputError
from ibl_abm.data.readers import cells, names
from ibl_abm.data.readers.names import USUAL, has_word, is_named
from ibl_abm.data.readers.questions import Answer, UnclearFileError
from ibl_abm.data.readers.roles import outcome_columns
from ibl_abm.data.readers.sheet import Sheet

_HINTS = (f"{names.AMOUNT} won earned money rewarded", "feedback result", names.CORRECT)
_NOT_OF_A_CHOICE = f"{names.TIME} {names.TOTAL} {names.CHANCE} {' '.join(names.FORGONE)} "
_NOT_OF_A_CHOICE += "aversion shift switch stay"


def find_outcome(sheet: Sheet) -> None:
    """Find the column of outcomes, or those of gains and losses. No loss is passed over."""
    roles, given = sheet.roles, sheet.given
    if "outcome" in given and not roles["outcome"] and not roles["gain"] + roles["loss"]:
        if not roles["payoffs"]:
            raise InputError(
                "the outcome was given as none. Name the column of outcomes, the columns of gains "
                "and losses, or the columns of payoffs."
            )
        return
    if roles["gain"] and roles["outcome"]:
        raise InputError("both an outcome and a gain were named. Name only one of these columns.")
    named = [name for name in outcome_columns(sheet) if name not in roles["loss"]]
    if roles["loss"] and not named and "gain" not in given:
        named = [x for x in sheet.unused if is_named(x, f"{USUAL['outcome']} {USUAL['gain']}")]
    losses = roles["loss"] if "loss" in given else _losses(sheet, named)
    named = [name for name in named if name not in losses]
    if not named and not (roles["payoffs"] or roles["loss"]):
        named = _guess_outcome(sheet, losses)
    if named:
        _settle(sheet, named, losses)


def _losses(sheet: Sheet, named: list[str]) -> list[str]:
    """Return the columns that may hold each choice's loss: by their name, or by their sign."""
    hidden = {
        x for family in names.families(sheet.unused) if _by_option(family) for x in family.values()
    }
    usable = [x for x in sheet.unused if not has_word(x, _NOT_OF_A_CHOICE) and x not in hidden]
    # One cell that is no number must not hide a column of losses.
    by_name = [
        name
        for name in usable
        if has_word(name, names.LOSS)
        and any(re.search(r"\d", str(x)) or cells.truth(x) for x in sheet.values(name))
    ]
    if by_name or not any(x is not None and x.min() >= 0 for x in map(sheet.amounts, named)):
        return by_name
    amounts = {
        x: sheet.amounts(x)
        for x in usable
        if x not in named and "0" in map(cells.spelling, sheet.values(x)[:1000])
    }
    return [name for name, x in amounts.items() if x is not None and x.min() < x.max() == 0]


def _by_option(family: Mapping[str, str]) -> bool:
    """Return whether columns differ only in a side, a letter or a number."""
    return all(len(word) == 1 or word.isdigit() or word in ("left", "right") for word in family)


def _settle(sheet: Sheet, named: list[str], losses: list[str]) -> None:
    """Choose among columns that are named like an outcome, and those that may hold losses."""
    roles = sheet.roles
    amounts = {name: sheet.amounts(name) for name in named + losses}
    if "loss" not in sheet.given:
        for loss in losses:
            for gain, net in permutations(dict.fromkeys(named + sheet.unused), 2):
                if (
                    (gain in named or net in named)
                    and loss not in (gain, net)
                    and _is_net(sheet, gain, loss, net)
                ):
                    if "gain" in sheet.given or "outcome" not in sheet.given:
                        roles["outcome"], roles["gain"], roles["loss"] = [], [gain], [loss]
                        sheet.settled.add(net)
                        return
                    if named == [net]:
                        return
    if len(named) > 1 and "outcome" not in sheet.given and sheet.are_apart(named):
        sheet.join(named)  # such as those of files that name it differently
        named = named[:1]
    # A flag such as `win` says less than the amount beside it.
    named = [name for name in named if is_named(name, USUAL["outcome"])] or named
    named = [
        x
        for at, x in enumerate(named)
        if not any(sheet.table[x].equals(sheet.table[y]) for y in named[:at])
    ]
    first, answers = named[0], list[Answer]()
    if losses and "loss" not in sheet.given:
        if (
            len(named) == len(losses) == 1
            and "outcome" not in sheet.given
            and _is_gain_beside(first, losses[0], amounts)
        ):
            roles["outcome"], roles["gain"], roles["loss"] = [], named, losses
            return
        for name in named:
            role = "outcome" if "outcome" in sheet.given else "gain"
            answers += [
                (f"For {name!r} less {x!r}", {"columns": {role: name, "loss": x}}) for x in losses
            ]
            role = "gain" if "gain" in sheet.given else "outcome"
            answers.append((f"For {name!r} alone", {"columns": {role: name, "loss": None}}))
        sheet.ask(
            f"column {losses[0]!r} may hold losses that the outcome does not include.", *answers
        )
    elif len(named) > 1:
        answers = [(f"For {name!r}", {"columns": {"outcome": name}}) for name in named]
        sheet.ask(f"the outcome could be {' or '.join(map(repr, named))}.", *answers)
    roles["outcome"], roles["gain"] = ([], [first]) if roles["loss"] else ([first], [])
    sheet.settled.update(named + losses)


def _is_net(sheet: Sheet, gain: str, loss: str, net: str) -> bool:
    """Return whether one column is another less the size of a third, which is not always 0."""
    won, lost, left = (sheet.amounts(name) for name in (gain, loss, net))
    if won is None or lost is None or left is None or not lost.fillna(0).any():
        return False
    return bool(np.allclose(won.fillna(0) - lost.abs().fillna(0), left.fillna(0)))


def _is_gain_beside(gain: str, loss: str, amounts: Mapping[str, pd.Series | None]) -> bool:
    """Return whether a column plainly holds gains alone, and another the losses beside them."""
    won, lost = amounts[gain], amounts[loss]
    if not is_named(loss, USUAL["loss"]):
        return False
    if won is None or lost is None:  # reading them will point at the cell that is no number
        return is_named(gain, USUAL["gain"])
    if won.min() < 0:
        return False
    if set(lost.dropna()) == {0, 1} and won.max() != 1:  # it may only mark a loss
        return False
    return (
        is_named(gain, USUAL["gain"]) or bool((lost.abs() > won.fillna(0)).any()) or not lost.any()
    )


def _guess_outcome(sheet: Sheet, losses: list[str]) -> list[str]:
    """Ask which column it is, with the likeliest first. Return that one."""
    (choice,), answers = sheet.roles["choice"], list[Answer]()
    usable = [
        name
        for name in sheet.roles["feedback"] + sheet.unused
        if name not in losses
        and not has_word(name, f"{names.TIME} {names.STRETCH} trial this index")
        and (sheet.amounts(name) is not None or None not in map(cells.truth, sheet.values(name)))
    ]
    # Of two choices, the one that is coded 1 is usually the better.
    chosen = sorted(cells.shown(sheet.values(choice)), key=str)
    for family in names.families(usable):
        by_accuracy = family.keys() == {"cor", "inc"} and not has_word(family["cor"], names.ITEM)
        paying = by_accuracy or all(has_word(x, names.AMOUNT) for x in family.values())
        if len(family) == len(chosen) and paying:
            columns = sorted(family.values(), key=lambda name: has_word(name, names.CORRECT))
            for order in [columns, columns[::-1]][: 1 + (len(chosen) == 2)]:
                mapping = dict(zip(chosen, order, strict=True))
                case = " and ".join(f"{key!r} takes {name!r}" for key, name in mapping.items())
                answers.append((f"If {case}", {"columns": {"payoffs": mapping}}))
            usable = [name for name in usable if name not in columns]
            sheet.settled.update(columns)
    usable = [name for name in usable if len(sheet.values(name)) > 1] or usable
    usable.sort(key=lambda name: [not has_word(name, hint) for hint in _HINTS])
    for name in usable[: 0 if answers else 3]:
        columns_given = {"gain": name, "loss": losses[0]} if losses else {"outcome": name}
        answers.append(
            (
                f"If it is {name!r}" + f", less {losses[0]!r}" * bool(losses)
                if losses
                else f"If it is {name!r}",
                {"columns": columns_given},
            )
        )
    if losses and not usable:
        answers.append(
            (
                f"If there are only the losses in {losses[0]!r}",
                {"columns": {"gain": None, "loss": losses[0]}},
            )
        )
    listed = ", ".join(map(repr, sheet.table.columns[:40]))
    remedy = "" if answers else " Add the outcomes to it, as numbers."
    sheet.ask(f"no column is named as the outcome. The columns are {listed}.{remedy}", *answers)
    if not answers:
        raise UnclearFileError(sheet.questions)
    first = answers[0][1]["columns"]
    sheet.given = {**sheet.given, **first}
    for role, value in first.items():
        sheet.roles[role] = list(value.values()) if role == "payoffs" else [value] * bool(value)
    sheet.roles["feedback"] = [x for x in sheet.roles["feedback"] if x not in first.values()]
    return []
