"""How `Trials` is laid out: arrays by trial and row, a row being one person on one problem.

A column that is the same along an axis has length 1 there. So a simulation's arrays serve as
they are, and a rate by problem or by trial is a sum along one axis.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ibl_abm.arrays import Array
from ibl_abm.errors import InputError, unknown

CORE = ("participant", "problem", "trial", "choice", "outcome")
MAX_CELLS = 500_000_000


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
        return [*CORE, *(name for name in self.columns if name not in CORE)]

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

    def to_frame(self) -> pd.DataFrame:
        """Return the table."""
        options = pd.Index(self.options, tupleize_cols=False).array
        choice = options.take(self.flat(self.choices), allow_fill=True)
        flat = {name: self.flat(values) for name, values in self.columns.items()}
        return pd.DataFrame({name: flat.get(name, choice) for name in self.names}, copy=False)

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


def from_frame(frame: pd.DataFrame, options: Sequence[Hashable] | None) -> Grid:
    """Lay out a table that has the core columns."""
    _check(frame)
    if options is None:
        options = frame["choice"].dropna().unique().tolist()
        options = sorted(options, key=lambda name: (isinstance(name, str), name))
    names: list[Any] = list(options)
    choices = pd.Index(names, tupleize_cols=False).get_indexer(pd.Index(frame["choice"]))
    for stray in frame["choice"][choices < 0].dropna()[:1]:
        raise unknown("option", stray, options, "The column 'choice'")

    row = frame.groupby(["participant", "problem"], sort=False).ngroup().to_numpy()
    trial = frame["trial"].to_numpy(np.int64)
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

    columns = {"trial": np.arange(first, last + 1)[:, None]}
    one_of_row = np.unique(row, return_index=True)[1]
    for name in frame.columns.drop(["trial", "choice"]):
        values = frame[name].to_numpy()
        if name == "outcome":
            values = pd.to_numeric(frame[name]).to_numpy(float, na_value=np.nan)
        by_row = name in ("participant", "problem")
        columns[name] = values[one_of_row][None, :] if by_row else laid_out(values)
    codes = choices.astype(np.min_scalar_type(-len(options) - 1))
    return Grid(tuple(options), laid_out(codes, -1), columns, laid_out(np.ones(len(frame), bool)))


def concat(grids: Sequence[Grid]) -> Grid:
    """Join the grids of different people."""
    frames = list(map(with_hidden, grids))
    people = [frame["participant"].unique() for frame in frames]
    if len(set().union(*people)) < sum(map(len, people)):
        so_far = 0
        for frame, ids in zip(frames, people, strict=True):
            frame["participant"] = so_far + 1 + pd.factorize(frame["participant"])[0]
            so_far += len(ids)
    options = list(dict.fromkeys(option for grid in grids for option in grid.options))
    joined = pd.concat(frames, ignore_index=True)
    if "feedback" in joined:  # a table without the column had all its outcomes shown
        joined["feedback"] = joined["feedback"].ne(False)
    return from_frame_with_hidden(joined, options)


def with_hidden(grid: Grid) -> pd.DataFrame:
    """Return the table with the choices that a filter hides, on which later trials depend."""
    shown = np.ones((1, 1), bool) if grid.present is None else grid.present
    before_some = np.logical_or.accumulate(shown[::-1])[::-1]
    whole = replace(grid, present=shown | (before_some & (grid.choices >= 0)))
    return whole.to_frame().assign(_shown=whole.flat(shown))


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
        "has an outcome that is not a finite number. Mend it, or leave it empty": (
            frame["outcome"].notna() & ~np.isfinite(outcome)
        ),
    }
    for fault, where in faults.items():
        for label, row in frame.loc[where, list(CORE)].head(1).iterrows():
            raise InputError(f"Row {label} of the trials, {row.to_dict()}, {fault}.")
