"""Trials laid out for the engine, with a row for each person on each problem."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ibl_abm.arrays import Array, Floats
from ibl_abm.errors import InputError, unknown
from ibl_abm.history import History, checked_options
from ibl_abm.scene import coded, scene_of
from ibl_abm.trials.describing import settled_prior
from ibl_abm.trials.grid import Grid
from ibl_abm.trials.table import Trials


@dataclass(frozen=True)
class Dataset:
    """Some rows of a table of trials. Trials that a filter hides are lived through, but not scored.

    Attributes:
        grid: The rows, and in a game the rest of their groups.
        ids: Each row's place in the whole table, which its draws are tied to.
        prior: For policies that set none. It is settled before any split.
        attributes: The columns that make the situation.
        planned: The number of trials that the run was to have, if that is known.
        mean_outcomes: What random play would earn each row, or NaN.
    """

    grid: Grid
    ids: Array
    prior: float
    attributes: tuple[str, ...]
    players: int
    planned: int | None
    mean_outcomes: Floats

    @classmethod
    def of(cls, trials: Trials) -> Self:
        """Lay out a table."""
        if not isinstance(trials, Trials):
            raise InputError(
                f"The trials are a {type(trials).__name__}. Use read_trials on it first."
            )
        if trials.info.get("delayed"):
            raise InputError(
                "These outcomes were delayed, so memory held values that depend on noise which is "
                "not known. They have no likelihood here: use calibrate."
            )
        grid, info = trials._grid, trials.info
        checked_options(grid.options, "The trials")
        ids = np.arange(grid.choices.shape[1])
        known = settled_prior(trials), tuple(info.get("attributes", ()))
        whole = cls(grid, ids, *known, 1, info.get("trials"), np.full(len(ids), np.nan))
        if not whole.scored.any():
            raise InputError("The trials hold no choice. Check the filter.")
        if {"group", "seat"} <= grid.columns.keys():
            whole = whole._in_groups()
        return whole.part(whole.counted)

    @cached_property
    def scored(self) -> Array:
        """By trial and row, whether a choice was made that counts."""
        made: Array = self.grid.choices >= 0
        return made if self.grid.present is None else made & self.grid.present

    @cached_property
    def counted(self) -> Array:
        """Whether each row has any such choice."""
        return np.asarray(self.scored.any(axis=0))

    def by_row(self, name: str) -> Array:
        """Return a column that is the same throughout each row."""
        if not isinstance(name, str):
            raise InputError(f"Got the columns {name!r}. Give one; trials.assign can join several.")
        values = np.broadcast_to(self.grid.column(name), self.grid.choices.shape)
        made = self.grid.choices >= 0
        first: Array = values[made.argmax(axis=0), np.arange(len(self.ids))]
        if (
            self.grid.column(name).shape[0] > 1
            and (((values != first) | pd.isna(values)) & made).any()
        ):
            raise InputError(
                f"The column {name!r} is empty or changes within one person's problem. "
                "Use one that has a single value for each."
            )
        return first

    def part(self, wanted: Array) -> Self:
        """Return the rows that are marked. The rest of their groups come along, unscored."""
        needed = wanted.reshape(-1, self.players).any(axis=1).repeat(self.players)
        return replace(self, grid=self.grid.keeping(wanted))._taking(np.flatnonzero(needed))

    def history(self, seed: int) -> History:
        """Return the record of all the trials, as if they had been played."""
        history = History(self.grid.options, len(self.ids), len(self.grid.choices), seed)
        self.prepare(history, slice(None))
        for _ in self.grid.choices:
            self.feed(history, slice(None))
        return history

    def prepare(self, history: History, rows: slice | Array) -> None:
        """Tell a history what is known of the task. Our rows are these of its own."""
        history.players, history.prior, history.prior_is_sure = self.players, self.prior, True
        history.expect_misses()
        lengths = np.ones(history.rows, int)
        lengths[rows] = self.planned or self._lengths
        history.planned_by_row = lengths if np.ptp(lengths[rows]) else None
        history.planned = int(lengths.max())
        means = np.full(history.rows, np.nan)
        means[rows] = self.mean_outcomes
        history.mean_outcomes = means.copy

    def feed(self, history: History, rows: slice | Array) -> None:
        """Commit the next trial to a history."""
        now, options = history.completed, self.grid.options

        def spread(values: Any, elsewhere: Any) -> Array:
            values = np.asarray(values)
            wide = np.full((*values.shape[:-1], history.rows), elsewhere, values.dtype)
            wide[..., rows] = values
            return wide

        choices = self.grid.choices[now]
        made, chosen = choices >= 0, np.arange(len(options))[:, None] == choices
        if (is_open := self._by_option("open_", now, 1) != 0).all() or not made.any():
            is_open = np.ones_like(chosen)
        elif not (is_open := is_open | ~made).all():
            history.open[now + 1] = spread(is_open, True)
        if self.attributes:
            known = history.memory.situations
            given = {name: self._attribute(name, now, spread) for name in self.attributes}
            codes = coded(known, given, options, history.rows)
            history.scenes[now + 1] = scene_of(known, codes, options, None)
        outcomes, shown = self._on("outcome", now, np.nan), self._on("feedback", now, 1) == 1
        seen = np.where(chosen, outcomes, self._by_option("forgone_", now, np.nan))
        seen[:, ~(made & shown)] = np.nan
        plain = np.array_equal(~np.isnan(seen), chosen) and not np.isnan(outcomes[made]).any()
        paid = np.where(made, outcomes, np.nan)
        history.replay(
            spread(choices, -1), spread(paid, np.nan), None if plain else spread(seen, np.nan)
        )

    @cached_property
    def choices_open(self) -> Array:
        """By trial and row, the number of options that were open."""
        trials = range(len(self.grid.choices))
        if not any(f"open_{option}" in self.grid.columns for option in self.grid.options):
            return np.full((1, 1), len(self.grid.options))
        return np.array(
            [(self._by_option("open_", now, 1) != 0).sum(axis=0) for now in trials]
        ).clip(1)

    @cached_property
    def _lengths(self) -> Array:
        lived = (self.grid.choices >= 0) | (
            False if self.grid.present is None else self.grid.present
        )
        lengths: Array = len(lived) - lived[::-1].argmax(axis=0)
        return lengths

    def _on(self, name: str, now: int, otherwise: float) -> Floats:
        column = self.grid.columns.get(name, np.full((1, 1), otherwise))
        values = np.broadcast_to(column, self.grid.choices.shape)[now].astype(float)
        return np.where(np.isnan(values), otherwise, values)

    def _by_option(self, prefix: str, now: int, otherwise: float) -> Floats:
        return np.array([self._on(f"{prefix}{x}", now, otherwise) for x in self.grid.options])

    def _attribute(self, name: str, now: int, spread: Any) -> Any:
        if name not in self.grid.columns:
            if f"{name}_{self.grid.options[0]}" not in self.grid.columns:
                raise unknown("column", name, self.grid.names, "The situation")
            return {x: self._attribute(f"{name}_{x}", now, spread) for x in self.grid.options}
        values = np.broadcast_to(self.grid.columns[name], self.grid.choices.shape)
        # Where no choice was made the value is never used, but it must be one that could be.
        usable = (self.grid.choices >= 0) & (values == values if values.dtype.kind == "f" else True)
        filler = values[np.unravel_index(usable.argmax(), usable.shape)]
        own = values[now].copy()
        own[~usable[now]] = (
            np.fromiter([filler], values.dtype, 1) if values.dtype == object else filler
        )
        wide = spread(np.arange(len(own)), 0)
        return own[wide]

    def _taking(self, rows: Array) -> Self:
        lived = np.asarray((self.grid.choices[:, rows] >= 0).any(axis=1))
        if self.grid.present is not None:
            lived |= self.grid.present[:, rows].any(axis=1)
        grid = self.grid.taking(len(lived) - int(lived[::-1].argmax()), rows)
        return replace(self, grid=grid, ids=self.ids[rows], mean_outcomes=self.mean_outcomes[rows])

    def _in_groups(self) -> Self:
        """Return the rows in the order of their seats, if they make whole groups."""
        seats = pd.DataFrame({name: self.by_row(name) for name in ("problem", "group", "seat")})
        sizes = seats.groupby(["problem", "group"]).size()
        if sizes.nunique() > 1 or seats.duplicated().any():
            return self
        order = seats.sort_values(list(seats.columns)).index.to_numpy()
        return replace(self._taking(order), players=int(sizes.iloc[0]))
