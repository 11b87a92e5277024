"""How `Trials` is laid out: arrays by trial and row, a row being one person on one problem.

A column that is the same along an axis has length 1 there. So a simulation's arrays serve as
they are, and a rate by problem or by trial is a sum along one axis.

Where people come and go, a row holds several of them, one after another. Otherwise the arrays would
have a cell for everyone who ever took part, on every trial.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
lazy from scipy.sparse import coo_array, csgraph

from ibl_abm.core.arrays import Array, fits_floats
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.data.facts import FACTS, POPULATION, SITUATION, attributes_in
from ibl_abm.engine.history import CORE as CORE

MAX_CELLS = 500_000_000
OWN_TRIAL = "own_trial"
"""The column that numbers each person's trials from 1, where people come and go."""


@dataclass(frozen=True)
class Grid:
    """Arrays by trial and row.

    Attributes:
        options: The names that choices index.
        choices: -1 where none was made. Those that a filter hides are still here.
        columns: All but the choice.
        present: Which cells are rows of the table; None for all.
    """

    options: tuple[Hashable, ...]
    choices: Array
    columns: dict[str, Array]
    present: Array | None = None

    @property
    def names(self) -> list[str]:
        """The names of the columns, in order."""
        return [*CORE, *(name for name in self.columns if name not in CORE + FACTS)]

    @property
    def size(self) -> int:
        """The number of rows in the table."""
        return self.choices.size if self.present is None else int(self.present.sum())

    def column(self, name: str) -> Array:
        """Return a column, by trial and row."""
        if name == "choice":
            return np.fromiter([*self.options, None], object)[self.choices]
        if name not in self.columns:
            raise unknown("column", name, self.names)
        return self.columns[name]

    def by_row(self, name: str) -> Array:
        """Return a column's value on each row's first trial; NaN if there is no such column."""
        values = self.columns.get(name, np.full((1, 1), np.nan))
        if len(values) == 1:
            return np.broadcast_to(values[0], self.choices.shape[1])
        first: Array = np.broadcast_to(values, self.choices.shape)[
            self.lived.argmax(axis=0), np.arange(self.choices.shape[1])
        ]
        return first

    @property
    def lived(self) -> Array:
        """Which cells hold a trial, shown or hidden by a filter."""
        return (self.choices >= 0) | (True if self.present is None else self.present)

    def free(self) -> Array:
        """Return a new array of where a choice was made, and was not forced."""
        made: Array = self.choices >= 0
        return made & (self.columns["forced"] != 1) if "forced" in self.columns else made

    @property
    def in_groups(self) -> bool:
        """Whether people played together."""
        return {"group", "seat"} <= self.columns.keys()

    @property
    def has_episodes(self) -> bool:
        """Whether the trials are the steps of episodes."""
        return {"episode", "done"} <= self.columns.keys()

    @property
    def unit(self) -> str:
        """What is independent here: a "person", a "group" or a "population"."""
        return (
            "population" if POPULATION in self.columns else "group" if self.in_groups else "person"
        )

    def units(self) -> Array:
        """Return a column of numbers, the same for a person and all who may have influenced it."""
        people = _codes(self.columns["participant"])
        if self.unit == "person":
            return people
        shared = _codes(self.by_row(POPULATION)[None])
        if self.in_groups and (shared < 0).any():
            groups, problems = _codes(self.columns["group"]), _codes(self.by_row("problem")[None])
            tables = shared.max() + 1 + groups * (problems.max() + 1) + problems
            shared = np.where((shared < 0) & (groups >= 0), tables, shared)
        own, shared = np.broadcast_arrays(people, shared)
        cells = (shared >= 0) & (self.lived if len(own) > 1 else self.lived.any(axis=0))
        ends = own[cells], people.max() + 1 + pd.factorize(shared[cells])[0]
        size = ends[1].max(initial=people.max()) + 1
        links = coo_array((np.ones(len(ends[0])), ends), (size, size))
        units: Array = csgraph.connected_components(links, directed=False)[1][people]
        return units

    def by_person(self) -> Grid:
        """Return the same table with a row for each person, which starts at its own first trial."""
        if OWN_TRIAL not in self.columns:
            return self
        grid = from_frame(with_hidden(self), self.options, OWN_TRIAL)
        return grid.keeping(grid.columns.pop("_shown"))

    @property
    def attributes(self) -> list[str]:
        """The columns that made the situation, in any row."""
        cells = pd.unique(self.by_row(SITUATION))
        return list(dict.fromkeys(name for cell in cells for name in attributes_in(cell)))

    def to_frame(self, facts: bool = False) -> pd.DataFrame:
        """Return the table, with or without the columns of `facts`."""
        names = self.names + [name for name in FACTS if facts and name in self.columns]
        options = pd.Index(self.options, tupleize_cols=False).array
        choice = options.take(self.flat(self.choices), allow_fill=True)
        flat = {x: choice if x == "choice" else self.flat(self.columns[x]) for x in names}
        return pd.DataFrame(flat, copy=False)

    def head(self, count: int) -> pd.DataFrame:
        """Return the first lines of the table, without making the rest."""
        has_some = np.ones(self.choices.shape[1]) if self.present is None else self.present.any(0)
        first = self.taking(len(self.choices), np.flatnonzero(has_some)[:count])
        return first.to_frame().head(count)

    def flat(self, values: Array) -> Array:
        """Return a copy of a column in the order of the table."""
        by_row = np.broadcast_to(values, self.choices.shape).T
        return by_row.flatten() if self.present is None else by_row[self.present.T]

    def spread(self, values: Any, what: str) -> Array:
        """Undo `flat`. A single value serves for every cell."""
        if np.ndim(values) == 0:
            return pd.Series([values]).to_numpy().reshape(1, 1)
        if len(values) != self.size:
            raise InputError(
                f"{what} has {len(values):,} values. Give one for each of the {self.size:,} "
                "rows of to_frame()."
            )
        values = pd.Series(values).to_numpy()
        result = np.zeros(self.choices.shape, values.dtype)
        result.T[np.ones(result.T.shape, bool) if self.present is None else self.present.T] = values
        return result

    def keeping(self, cells: Array) -> Self:
        """Return the grid with only these cells present."""
        present = np.broadcast_to(cells, self.choices.shape)
        return replace(self, present=present if self.present is None else present & self.present)

    def everything(self) -> Self:
        """Return the grid with the trials that a filter hides, in the rows that it leaves any."""
        return (
            self
            if self.present is None
            else replace(self, present=self.lived & self.present.any(0))
        )

    def taking(self, trials: int, rows: Array) -> Self:
        """Return the first trials of some rows."""

        def taken(values: Array) -> Array:
            return values[:trials] if values.shape[1] == 1 else values[:trials, rows]

        columns = {name: taken(values) for name, values in self.columns.items()}
        present = None if self.present is None else self.present[:trials, rows]
        return replace(self, choices=self.choices[:trials, rows], columns=columns, present=present)

    def with_column(self, name: str, values: Array) -> Self:
        """Return the grid with a further column."""
        if name in CORE:
            raise InputError(f"The column {name!r} cannot be replaced. Use another name.")
        return replace(self, columns={**self.columns, name: values})


def _codes(column: Array) -> Array:
    return pd.factorize(column.ravel())[0].reshape(column.shape)


def options_in(frame: pd.DataFrame) -> list[Any]:
    """Return the options that were chosen, in order."""
    chosen = frame["choice"].dropna().unique().tolist()
    return sorted(chosen, key=lambda name: (isinstance(name, str), name))


def from_frame(
    frame: pd.DataFrame, options: Sequence[Hashable] | None, time: str = "trial"
) -> Grid:
    """Lay out a table that has the core columns, with one of its columns as the first axis."""
    _check(frame)
    options = options_in(frame) if options is None else options
    names: list[Any] = list(options)
    choices = pd.Index(names, tupleize_cols=False).get_indexer(pd.Index(frame["choice"]))
    if strays := frame["choice"][choices < 0].dropna().tolist():
        raise unknown("option", strays[0], options, "The column 'choice'")

    row = frame.groupby(["participant", "problem"], sort=False).ngroup().to_numpy()
    trial = frame[time].fillna(frame["trial"]).to_numpy(np.int64)
    if is_packed := OWN_TRIAL in frame and time == "trial":
        alike = [name for name in ("problem", "role", POPULATION) if name in frame]
        row = _packed(
            row, trial, frame.groupby(alike, dropna=False, sort=False).ngroup().to_numpy()
        )
    first, last = int(trial.min()), int(trial.max())
    shape = (last - first + 1, int(row.max()) + 1)
    if shape[0] * shape[1] > MAX_CELLS:
        raise InputError(
            f"Trials run from {first:,} to {last:,} for {shape[1]:,} pairs of participant and "
            f"problem, which is over {MAX_CELLS:,} in all. Number each problem's trials from 1."
        )

    def laid_out(values: Array, elsewhere: int = 0) -> Array:
        result = np.full(shape, elsewhere, values.dtype)
        result[trial - first, row] = values
        return result

    columns = {time: np.arange(first, last + 1)[:, None]}
    one_of_row = np.unique(row, return_index=True)[1]
    for name in frame.columns.drop([time, "choice"]):
        values = frame[name].to_numpy()
        if name == "outcome":
            values = pd.to_numeric(frame[name]).to_numpy(float, na_value=np.nan)
        by_row = name == "problem" or (name == "participant" and not is_packed)
        columns[name] = values[one_of_row][None, :] if by_row else laid_out(values)
    codes = choices.astype(np.min_scalar_type(-len(options) - 1))
    return Grid(tuple(options), laid_out(codes, -1), columns, laid_out(np.ones(len(frame), bool)))


def _packed(people: Array, trials: Array, kinds: Array) -> Array:
    """Return rows for people. One who starts after one of its kind has ended shares its row."""
    spans = pd.DataFrame({"trial": trials, "kind": kinds}).groupby(people)
    first, last = spans.min().to_numpy(), spans.max().to_numpy()
    is_new = (first[1:, 0] <= last[:-1, 0]) | (first[1:, 1] != last[:-1, 1])
    rows: Array = np.append(0, is_new.cumsum())[people]
    return rows


def concat(grids: Sequence[Grid]) -> Grid:
    """Join the grids of different people."""
    frames = list(map(with_hidden, grids))
    _keep_apart(frames, "participant")
    _keep_apart([frame for frame in frames if {"group", "seat"} <= set(frame)], "group")
    _keep_apart([frame for frame in frames if POPULATION in frame], POPULATION)
    options = list(dict.fromkeys(option for grid in grids for option in grid.options))
    for frame in frames:  # beside another table's blanks, large whole numbers would be rounded
        for name in frame.select_dtypes("integer"):
            if not fits_floats(frame[name].to_numpy()) and not all(name in x for x in frames):
                frame[name] = frame[name].astype(object)
    for grid, frame in zip(grids, frames, strict=True):
        # A table with other options is of another task. One with fewer may just not show them all.
        if any(set(grid.options).isdisjoint(other.options) for other in grids):
            for name in options:
                frame[f"open_{name}"] = frame.get(f"open_{name}", name in grid.options)
    joined = pd.concat(frames, ignore_index=True)
    if OWN_TRIAL in joined:
        joined[OWN_TRIAL] = joined[OWN_TRIAL].fillna(joined["trial"]).astype(int)
    if "feedback" in joined:  # a table without the column had all its outcomes shown
        joined["feedback"] = joined["feedback"].ne(False)
    return from_frame_with_hidden(joined, options)


def _keep_apart(frames: Sequence[pd.DataFrame], column: str) -> None:
    """Number a column anew if tables share any of its values."""
    values = [frame[column].dropna().unique() for frame in frames]
    if len(set().union(*values)) < sum(map(len, values)):
        so_far = 0
        for frame, own in zip(frames, values, strict=True):
            codes = pd.Series(pd.factorize(frame[column])[0], frame.index)
            frame[column] = (so_far + 1 + codes).where(codes >= 0)
            so_far += len(own)


def with_hidden(grid: Grid) -> pd.DataFrame:
    """Return the table with the choices that a filter hides, on which later trials depend."""
    shown = np.ones((1, 1), bool) if grid.present is None else grid.present
    before_some = np.logical_or.accumulate(shown[::-1])[::-1]
    whole = replace(grid, present=shown | (before_some & (grid.choices >= 0)))
    return whole.to_frame(facts=True).assign(_shown=whole.flat(shown))


def from_frame_with_hidden(frame: pd.DataFrame, options: Sequence[Hashable]) -> Grid:
    """Undo `with_hidden`."""
    grid = from_frame(frame, options)
    return grid.keeping(grid.columns.pop("_shown"))


def _check(frame: pd.DataFrame) -> None:
    if not isinstance(frame, pd.DataFrame) or frame.empty:
        raise InputError(f"Trials needs a DataFrame with rows, and the columns {', '.join(CORE)}.")
    for name in CORE:
        if name not in frame.columns:
            raise InputError(f"There is no column {name!r}. Trials needs {', '.join(CORE)}.")
    keys = frame[["participant", "problem", "trial"]]
    outcome = pd.to_numeric(frame["outcome"], errors="coerce")
    faults = {
        "lacks its participant, problem or trial. Fill it in": keys.isna().any(axis=1),
        "has a trial that is not a whole number. Number the trials 1, 2, 3": (
            pd.to_numeric(frame["trial"], errors="coerce") % 1 != 0
        ),
        "repeats an earlier row's participant, problem and trial. Keep one": keys.duplicated(),
        "has an outcome that is not a finite number. Correct it, or leave it empty": (
            frame["outcome"].notna() & ~np.isfinite(outcome)
        ),
    }
    for fault, where in faults.items():
        if np.any(where):
            label, row = next(frame.loc[where, list(CORE)].iterrows())
            raise InputError(f"Row {label} of the trials, {row.to_dict()}, {fault}.")
