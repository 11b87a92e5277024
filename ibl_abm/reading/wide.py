"""Tables with a row for each person and a column for each trial, as the Iowa data come."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from ibl_abm.errors import InputError
from ibl_abm.reading import cells, sources
from ibl_abm.reading.reader import naming, read_trials
from ibl_abm.trials.grid import CORE
from ibl_abm.trials.table import Trials

File = str | PathLike[str]


def read_wide(
    choices: File,
    outcomes: File | Sequence[File],
    people: File | None = None,
    *,
    decimal: str | None = None,
) -> Trials:
    """Read wide tables, whose columns are numbered by trial and whose first may name the person.

    Args:
        choices: The table of choices.
        outcomes: One table, or several that add up to the outcome, such as wins and losses.
        people: A table with a row for each person, in the same order, whose columns are kept.
        decimal: "." or ",", for numbers that could be read either way.
    """
    chosen = _by_person(choices)
    frame = chosen.melt(var_name="trial", value_name="choice", ignore_index=False).assign(
        outcome=0.0
    )
    for path in [outcomes] if isinstance(outcomes, str | PathLike) else outcomes:
        paid = _by_person(path)
        with naming(path):
            if set(paid.index) != set(chosen.index) or set(paid) != set(chosen):
                raise InputError(f"its people or trials are not those of {choices}. Match them.")
            given = paid.loc[chosen.index, chosen.columns].melt(value_name="outcome")["outcome"]
            values = cells.numbers(given, decimal, paid.attrs.get("separator"))
            for at in given.index[given.notna() & values.isna()][:1]:
                place = f"person {frame.index[at]}, trial {frame['trial'].iloc[at]}"
                raise InputError(f"{place} has {given[at]!r}. Give a number, or leave it empty.")
        frame["outcome"] += values.to_numpy()
    if people is not None:
        with naming(people):
            table = _table(people).drop(columns="", errors="ignore")
            if len(table) != len(chosen):
                raise InputError(f"it has {len(table)} people, not {len(chosen)}. Match them.")
        frame = frame.join(
            table.set_axis(chosen.index).rename(columns={x: f"{x}_in_file" for x in CORE})
        )
    # Blanks after a person's last choice are no trials.
    last = frame["trial"].where(frame["choice"].notna()).groupby(level=0).transform("max")
    roles = {name: name for name in ("participant", "trial", "choice", "outcome")}
    unused = dict.fromkeys(("problem", "forgone", "feedback"))
    return read_trials(frame[(frame["trial"] <= last).to_numpy()], {**roles, **unused})


def _table(path: File) -> pd.DataFrame:
    table = sources.read_table(
        Path(path), lambda row: not any(map(str.isdigit, row)) and len(row) > 1
    )
    tidy = pd.concat([cells.tidy(column) for _, column in table.items()], axis=1).dropna(how="all")
    tidy = tidy.loc[:, (tidy.columns != "") | tidy.notna().any().to_numpy()]
    tidy.attrs = table.attrs
    return tidy


def _by_person(path: File) -> pd.DataFrame:
    with naming(path):
        table = _table(path)
        numbers = [re.search(r"\d+$", name) for name in table.columns]
        if numbers[0] is None:
            table, numbers = table.set_index(table.columns[0]), numbers[1:]
        else:
            table = table.set_axis(range(1, len(table) + 1))
        trials = [int(number[0]) for number in numbers if number]
        if len(set(trials)) < table.shape[1] or table.index.has_duplicates:
            raise InputError(
                "it is not a wide table. Give each person one row, and each trial one column whose "
                "name ends in its number."
            )
        return table.set_axis(trials, axis=1).rename_axis("participant")
