"""Tables with a row for each person and a column for each trial, as the Iowa data come."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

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
    missed: Collection[Any] = (),
    decimal: str | None = None,
) -> Trials:
    """Read wide tables, whose columns are numbered by trial and whose first may name the person.

    Args:
        choices: The table of choices.
        outcomes: One table, or several that add up to the outcome, such as wins and losses.
        people: A table whose columns are kept. Its rows go by their ids, or else in order.
        missed: Choices that mean none was made.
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
            table = _table(people, lambda row: 0)
            if len(table) != len(chosen):
                raise InputError(f"it has {len(table)} people, not {len(chosen)}. Match them.")
            table = _in_order(table, chosen.index).drop(columns="", errors="ignore")
        frame = frame.join(table.rename(columns={x: f"{x}_in_file" for x in CORE}))
    # Blanks after a person's last choice are no trials.
    last = frame["trial"].where(frame["choice"].notna()).groupby(level=0).transform("max")
    roles = {name: name for name in ("participant", "trial", "choice", "outcome")}
    unused = dict.fromkeys(("problem", "forgone", "feedback"))
    return read_trials(
        frame[(frame["trial"] <= last).to_numpy()], {**roles, **unused}, missed=missed
    )


def _numbers_trials(row: Sequence[str]) -> int:
    """Return how many names end in rising numbers, as a header's do."""
    numbers = [int(found[0]) for cell in row if (found := re.search(r"\d+$", cell.strip()))]
    rising = len(numbers) > 1 and all(b == a + 1 for a, b in pairwise(numbers))
    return len(numbers) if rising else 0


def _in_order(people: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    """Match by the first column if that holds the ids, and else by position."""
    first = people.iloc[:, 0].astype(str)
    if ids.astype(str).isin(first).all():
        return people.set_axis(first).loc[ids.astype(str)].set_axis(ids)
    if ids.dtype.kind != "i" and ids.isin(first).any():
        raise InputError("its first column has some of the people's ids, but not all. Match them.")
    return people.set_axis(ids)


def _table(path: File, score: sources.HeaderScore) -> pd.DataFrame:
    table = sources.read_table(Path(path), score)
    tidy = pd.concat([cells.tidy(column) for _, column in table.items()], axis=1).dropna(how="all")
    tidy = tidy.loc[:, (tidy.columns != "") | tidy.notna().any().to_numpy()]
    tidy.attrs = table.attrs
    return tidy


def _by_person(path: File) -> pd.DataFrame:
    with naming(path):
        table = _table(path, _numbers_trials)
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
