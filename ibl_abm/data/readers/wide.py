"""Tables with a row for each person and a column for each trial, as the Iowa data come."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ibl_abm.core.errors import InputError
from ibl_abm.data.grid import CORE
from ibl_abm.data.readers import cells, sources
from ibl_abm.data.readers.files import File, naming
from ibl_abm.data.readers.names import LOSS, USUAL, has_word, is_named
from ibl_abm.data.readers.reader import read_trials
from ibl_abm.data.trials import Trials


class _Wide(NamedTuple):
    """Cells by person and trial, whether the people have ids, and what its columns are called."""

    cells: pd.DataFrame
    has_ids: bool
    heading: str


def read_wide(
    choices: File,
    outcomes: File | Sequence[File],
    people: File | None = None,
    *,
    missed: Collection[Any] = (),
    options: Sequence[Any] | None = None,
    decimal: str | None = None,
) -> Trials:
    """Read wide tables, which have a row for each person and a column for each trial.

    The name of each trial's column must end in the trial's number, as in "Choice_12". Another
    column may hold the people's ids.

    Args:
        choices: The file with the table of choices.
        outcomes: The file with the table of outcomes, or a list of files whose tables add up to the
            outcome, such as wins and losses. A blank counts as 0 if another table has a number in
            that place. If the name of one of several files, or of its columns, shows that it holds
            losses, the losses are subtracted whether they are written as positive or negative
            numbers.
        people: A file with a row for each person, whose columns are added to the trials. The rows
            are matched by id if both tables have ids, and otherwise by position.
        missed: The values in the table of choices that mean that no choice was made.
        options: The names of all the options. Give them if some option was never chosen.
        decimal: The decimal mark, "." or ",". Give it if a number such as 1,250 is ambiguous.

    Returns:
        The `Trials`, with one problem for each person. Blanks after a person's last choice are left
        out.

    Raises:
        InputError: If a file cannot be read or is not a wide table, if the tables have different
            people or trials, or if an outcome is not a number.
    """
    chosen = _by_person(choices)
    frame = chosen.cells.melt(var_name="trial", value_name="choice", ignore_index=False)
    paths = [outcomes] if isinstance(outcomes, str | PathLike) else list(outcomes)
    if not paths:
        raise InputError("No table of outcomes was given. Give one, or several that add up.")
    parts = [_amounts(path, chosen, decimal, len(paths) > 1) for path in paths]
    frame["outcome"] = pd.concat(parts, axis=1).sum(axis=1, min_count=1).to_numpy()
    if people is not None:
        with naming(people):
            table = _joined(_table(people, lambda row: 0), chosen).drop(columns="", errors="ignore")
        frame = frame.join(table.rename(columns={x: f"{x}_in_file" for x in CORE}))
    # Blanks after a person's last choice are no trials.
    last = frame["trial"].where(frame["choice"].notna()).groupby(level=0).transform("max")
    roles = {role: role if role in CORE and role != "problem" else None for role in USUAL}
    played = frame[(frame["trial"] <= last).to_numpy()]
    return read_trials(played, roles, missed=missed, options=options)


def _amounts(path: File, chosen: _Wide, decimal: str | None, is_part: bool) -> pd.Series:
    """Return a table's numbers, in the order of the choices."""
    paid, ids = _by_person(path), chosen.cells.index
    with naming(path):
        if paid.has_ids != chosen.has_ids and list(paid.cells.index) != list(ids):
            raise InputError(
                "either this table or the table of choices has no ids. Give both the same ids."
            )
        if set(paid.cells.index) != set(ids) or set(paid.cells) != set(chosen.cells):
            raise InputError(
                "its people or trials are not those of the choices. Give both tables the same "
                "people and the same trial numbers."
            )
        given = paid.cells.loc[ids, chosen.cells.columns].unstack()
        assert isinstance(given, pd.Series)
        values = cells.numbers(given, decimal, paid.cells.attrs.get("separator"))
        if (faults := given.notna() & values.isna()).any():
            trial, person = given.index[int(faults.argmax())]
            raise InputError(
                f"person {person}, trial {trial} has {given[trial, person]!r}. Give a number, or "
                "leave it empty."
            )
    is_loss = is_part and has_word(f"{Path(path).stem} {paid.heading}", LOSS)
    return -values.abs() if is_loss else values


def _numbers_trials(row: Sequence[str]) -> int:
    """Return how many names end in rising numbers, as a header's do."""
    numbers = [int(found[0]) for cell in row if (found := re.search(r"\d+$", cell.strip()))]
    rising = len(numbers) > 1 and all(b == a + 1 for a, b in pairwise(numbers))
    return len(numbers) if rising else 0


def _joined(people: pd.DataFrame, chosen: _Wide) -> pd.DataFrame:
    """Return each person's row: by id, or by position only if one of the tables has no ids."""
    ids = chosen.cells.index
    named = [name for name in people.columns if is_named(name, USUAL["participant"])]
    candidates = named or [name for name in people.columns if name and people[name].is_unique]
    spellings = [cells.spelling, _number] if chosen.has_ids else []
    for spell in spellings:
        wanted = ids.map(spell)
        # Row names count only if no other column holds the ids.
        for names in (candidates, [""] if "" in people and not named else []):
            own = {name: pd.Index(people[name].map(spell)) for name in names}
            places = {
                tuple(keys.get_indexer(wanted)): name
                for name, keys in own.items()
                if keys.is_unique
                and wanted.is_unique
                and wanted.notna().all()
                and wanted.isin(keys).all()
            }
            if len(places) > 1:
                raise InputError(
                    f"the ids could be in {' or '.join(map(repr, places.values()))}. Name the "
                    "right column participant."
                )
            if places:
                return people.iloc[list(next(iter(places)))].set_axis(ids)
    first = people.iloc[:, 0].map(cells.spelling)
    if chosen.has_ids and (
        named or (first.is_unique and ids.map(cells.spelling).isin(first).any())
    ):
        raise InputError(
            "its ids are not those of the choices. Give it exactly one row for each person in the "
            "table of choices."
        )
    if len(people) != len(ids):
        raise InputError(
            f"it has {len(people)} people, but the table of choices has {len(ids)}. Give it one "
            "row for each person, in the same order."
        )
    return people.set_axis(ids)


def _number(label: Any) -> str | None:
    """Return the number that an id ends in, so that Subj_7 can be matched with 7."""
    found = re.search(r"(\d+)$", cells.spelling(label) or "")
    return found[1].lstrip("0") if found else None


def _table(path: File, score: sources.HeaderScore) -> pd.DataFrame:
    table = sources.read_table(Path(path), score)
    tidy = pd.concat([cells.tidy(column) for _, column in table.items()], axis=1).dropna(how="all")
    tidy = tidy.loc[:, (tidy.columns != "") | tidy.notna().any().to_numpy()]
    tidy.attrs = table.attrs
    return tidy


def _by_person(path: File) -> _Wide:
    with naming(path):
        table = _table(path, _numbers_trials)
        numbers = {name: re.search(r"\d+$", name) for name in table.columns}
        others = [name for name, number in numbers.items() if not number]
        # R's row names have no heading, and stand for the ids only if no other column does.
        others.sort(key=lambda name: (not is_named(name, USUAL["participant"]), bool(name)))
        ids = (
            cells.labels(table.loc[:, others[:1]].iloc[:, 0])
            if others
            else range(1, len(table) + 1)
        )
        has_ids, table = bool(others), table.drop(columns=others).set_axis(ids)
        trials = [int(number[0]) for number in numbers.values() if number]
        unclear = table.index.has_duplicates or table.index.hasnans or table.empty
        if len(set(trials)) < table.shape[1] or unclear:
            raise InputError(
                "it is not a wide table. Give each person one row, and each trial one column whose "
                "name ends in its number."
            )
        return _Wide(
            table.set_axis(trials, axis=1).rename_axis("participant"), has_ids, table.columns[0]
        )
