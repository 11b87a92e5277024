"""Trials laid out for the engine, with a row for each person on each problem."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.data.episodes import steps_of
from ibl_abm.data.facts import DELAYED, OBSERVED, PLANNED, PRIOR, SITUATION, attributes_in
from ibl_abm.data.grid import OWN_TRIAL, Grid
from ibl_abm.data.trials import Trials
from ibl_abm.engine.engine import Engine, Given, Offer, Outcomes
from ibl_abm.engine.episodes import Steps
from ibl_abm.engine.history import History, checked_options

_ENOUGH_FOR_A_SPAN = 20
_KEYS = 2**18  # times the most draws, it still fits in 32 bits


@dataclass(frozen=True)
class Dataset:
    """Some rows of a table of trials. Trials that a filter hides are lived through, but not scored.

    Attributes:
        grid: The rows, and in a game the rest of their groups.
        ids: Each row's place in the whole table.
        units: Each row's independent unit, as a number.
        mean_outcomes: What random play would earn each row, or NaN.
    """

    grid: Grid
    ids: Array
    units: Array
    players: int
    mean_outcomes: Floats

    @classmethod
    def of(cls, trials: Trials) -> Self:
        """Lay out a table."""
        if not isinstance(trials, Trials):
            raise InputError(
                f"The trials are a {type(trials).__name__}. Use read_trials to convert them first."
            )
        grid = trials.grid.by_person()
        checked_options(grid.options, "The trials")
        ids = np.arange(grid.choices.shape[1])
        whole = cls(grid, ids, grid.units()[0], 1, np.full(len(ids), np.nan))
        if not whole.scored.any():
            raise InputError("The trials hold no choice. Check what `where` has left out.")
        if whole.has(DELAYED):
            raise InputError(
                "These outcomes were delayed, so memory held values that depend on noise which is "
                "not known. They have no likelihood here: use calibrate."
            )
        if whole.has(OBSERVED):
            raise InputError(
                "These people also remembered what others chose and got, and the trials do not say "
                "who saw whom. They have no likelihood here: use calibrate."
            )
        if grid.in_groups and OWN_TRIAL not in grid.columns:
            whole = whole._in_groups()
        return whole.part(whole.counted)

    def has(self, fact: str) -> bool:
        """Return whether a fact is true of any row that counts."""
        return bool((self.grid.by_row(fact) == 1)[self.counted].any())

    @cached_property
    def attributes(self) -> list[str]:
        """The columns that make the situation."""
        return self.grid.attributes

    @cached_property
    def keys(self) -> Array:
        """What each row's draws are tied to.

        It is the problem alone, so that a person's likelihood does not depend on who else is there.
        """
        problems = self.grid.by_row("problem").tolist()
        return np.array([zlib.crc32(str(label).encode()) % _KEYS for label in problems])

    @cached_property
    def priors(self) -> Floats:
        """The priors that the trials carry, by trial and row; NaN for a row that has none."""
        first = self.grid.by_row(PRIOR).astype(float)[None]
        if len(column := self.grid.columns.get(PRIOR, first)) == 1:
            return first
        priors = np.where(self.grid.lived, column, first).astype(float)
        return first if np.array_equal(priors, first.repeat(len(priors), 0), True) else priors

    @cached_property
    def lengths(self) -> Array:
        """The number of trials that each row had, or could have had if it ended early."""
        lived, planned = self.grid.lived, self.grid.by_row(PLANNED).astype(float)
        own = len(lived) - lived[::-1].argmax(axis=0)
        return np.where(np.isnan(planned), own, planned).astype(int)

    @cached_property
    def experienced(self) -> Floats:
        """The outcomes that were seen before some choice that counts, and so could bear on one."""
        followed = np.logical_or.accumulate(self.scored[::-1])[::-1][1:]
        seen = [self._seen(now)[:, rows].T.ravel() for now, rows in enumerate(followed)]
        return np.concatenate([np.empty(0), *(own[~np.isnan(own)] for own in seen)])

    @cached_property
    def differs_in_scale(self) -> bool:
        """Whether some problem's outcomes span under a fifth of what all of them do."""
        outcomes = np.where(self.scored, self.grid.column("outcome"), np.nan)
        problems = np.broadcast_to(pd.factorize(self.grid.by_row("problem"))[0], outcomes.shape)
        own = pd.Series(outcomes.ravel()).groupby(problems.ravel()).agg(["min", "max", "count"])
        spans = (own["max"] - own["min"])[own["count"] >= _ENOUGH_FOR_A_SPAN]
        return bool((5 * spans < own["max"].max() - own["min"].min()).any())

    @cached_property
    def scored(self) -> Array:
        """By trial and row, whether a free choice was made that counts."""
        made = self.grid.free()
        return made if self.grid.present is None else made & self.grid.present

    @cached_property
    def counted(self) -> Array:
        """Whether each row has any such choice."""
        return np.asarray(self.scored.any(axis=0))

    @cached_property
    def people(self) -> tuple[Array, pd.Index]:
        """Each row's person as a number, -1 if it is not scored; and their labels."""
        labels = pd.Series(self.by_row("participant")).astype(object)
        return pd.factorize(labels.where(self.counted))

    @cached_property
    def first_rows(self) -> Array:
        """Each person's first row that is scored."""
        codes, rows = np.unique(self.people[0], return_index=True)
        return rows[codes >= 0]

    def places_of(self, ids: Array) -> Array:
        """Return where the rows with these ids are."""
        return np.asarray(pd.Index(self.ids).get_indexer(pd.Index(ids)))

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
                "Use a column that has a single value for each person on each problem."
            )
        return first

    def part(self, wanted: Array) -> Self:
        """Return the rows that are marked. The rest of their groups come along, unscored."""
        needed = wanted.reshape(-1, self.players).any(axis=1).repeat(self.players)
        return replace(self, grid=self.grid.keeping(wanted)).taking(np.flatnonzero(needed))

    def scoring(self, cells: Array) -> Self:
        """Return the data with only these cells scored, by trial and row."""
        marked = replace(self, grid=self.grid.keeping(cells))
        return marked.part(marked.counted)

    @cached_property
    def order(self) -> Array:
        """By trial and row, how many scored choices the person had made before."""
        totals = pd.Series(self.scored.sum(axis=0))
        before = (totals.groupby(self.people[0]).cumsum() - totals).to_numpy()
        return np.asarray(before + self.scored.cumsum(axis=0) - self.scored)

    @cached_property
    def records(self) -> dict[Any, Array]:
        """For each person, a hash of each trial, by which that person can be known again."""
        made, grid = (self.grid.choices >= 0) & self.counted, self.grid
        trials, rows = np.nonzero(made)
        cells = {
            "problem": self.keys[rows],
            "trial": trials,
            "choice": np.array(list(map(str, grid.options)), object)[grid.choices[made]],
            "outcome": np.broadcast_to(grid.column("outcome"), made.shape)[made].astype(np.float32),
        }
        hashes = pd.util.hash_pandas_object(pd.DataFrame(cells), index=False)
        codes, labels = self.people
        return dict(
            zip(labels, (x.to_numpy() for _, x in hashes.groupby(codes[rows])), strict=True)
        )

    def history(self, seed: int) -> History:
        """Return the record of all the trials, as if they had been played."""
        history = History(self.grid.options, len(self.ids), len(self.grid.choices), seed)
        self.prepare(history, slice(None))
        engine = Engine(history)
        engine.script = partial(self.given, history, slice(None))
        for _ in self.grid.choices:
            engine.step()
        return history

    def prepare(self, history: History, rows: slice | Array) -> None:
        """Tell a history what is known of the task. Our rows are these of its own."""
        history.players = self.players
        history.ties_known = self.players > 1 or self.grid.unit == "person"
        if "role" in self.grid.columns and history.places.roles is None:
            history.places.roles = np.full(history.rows, None)
            history.places.roles[rows] = self.grid.by_row("role")
        for trial, own in enumerate(self.priors, start=1):
            priors = np.full(history.rows, np.nan)
            priors[rows] = own
            history.priors.give(trial, priors)
        history.expect_misses()
        if self.steps is not None:
            history.has_episodes = True
            history.index_memory()
        lengths = np.ones(history.rows, int)
        lengths[rows] = self.lengths
        history.planned_by_row = lengths if np.ptp(lengths[rows]) else None
        history.planned = int(lengths.max())
        means = np.full(history.rows, np.nan)
        means[rows] = self.mean_outcomes
        history.mean_outcomes = means.copy
        self.dictate(history, rows)

    def dictate(self, history: History, rows: slice | Array) -> None:
        """Tell a history which choices were forced. Our rows are these of its own."""
        choices = self.grid.choices
        if (forced := (choices >= 0) & ~self.grid.free()).any():
            shape = max(len(history.choices), len(choices)), history.rows
            history.dictated = np.full(shape, -1, history.choices.dtype)
            history.dictated[: len(choices), rows] = np.where(forced, choices, -1)

    def given(self, history: History, rows: slice | Array) -> Given:
        """Return the trial that a history is to have next. Our rows are these of its own."""
        now, options = history.completed, self.grid.options

        def spread(values: Any, elsewhere: Any) -> Array:
            values = np.asarray(values)
            wide = np.full((*values.shape[:-1], history.rows), elsewhere, values.dtype)
            wide[..., rows] = values
            return wide

        choices = self.grid.choices[now]
        made, chosen = choices >= 0, np.arange(len(options))[:, None] == choices
        is_open = self.open_on(now)
        situation = {name: self._attribute(name, now, spread) for name in self.attributes}
        offer = Offer(None if is_open.all() else spread(is_open, True), situation or None)
        outcomes, seen = self._on("outcome", now, np.nan), self._seen(now)
        plain = np.array_equal(~np.isnan(seen), chosen) and not np.isnan(outcomes[made]).any()
        paid = np.where(made, outcomes, np.nan)
        shown = None if plain else spread(seen, np.nan)
        steps = self.steps and Steps(*(spread(values[now], False) for values in self.steps))
        return Given(offer, spread(choices, -1), Outcomes(spread(paid, np.nan), shown, steps=steps))

    @cached_property
    def steps(self) -> Steps | None:
        """Where each row was in its episode, by trial and row; None unless the trials say so."""
        if not self.grid.has_episodes:
            return None
        return steps_of(self.grid)

    def open_on(self, now: int) -> Array:
        """Return whether each option was open, by option and row. On a missed trial all were."""
        is_open: Array = (self._by_option("open_", now, 1) != 0) | (self.grid.choices[now] < 0)
        return is_open

    @cached_property
    def choices_open(self) -> Array:
        """By trial and row, the number of options that were open."""
        trials = range(len(self.grid.choices))
        if not any(f"open_{option}" in self.grid.columns for option in self.grid.options):
            return np.full((1, 1), len(self.grid.options))
        return np.array([self.open_on(now).sum(axis=0) for now in trials]).clip(1)

    def _seen(self, now: int) -> Floats:
        """Return the outcomes that a trial showed, by option and row."""
        choices = self.grid.choices[now]
        chosen = np.arange(len(self.grid.options))[:, None] == choices
        forgone = self._by_option("forgone_", now, np.nan)
        seen = np.where(chosen, self._on("outcome", now, np.nan), forgone)
        seen[:, (choices < 0) | (self._on("feedback", now, 1) != 1)] = np.nan
        return seen

    def _on(self, name: str, now: int, otherwise: float) -> Floats:
        column = self.grid.columns.get(name, np.full((1, 1), otherwise))
        values = np.broadcast_to(column, self.grid.choices.shape)[now].astype(float)
        return np.where(np.isnan(values), otherwise, values)

    def _by_option(self, prefix: str, now: int, otherwise: float) -> Floats:
        return np.array([self._on(f"{prefix}{x}", now, otherwise) for x in self.grid.options])

    def _attribute(self, name: str, now: int, spread: Any) -> Any:
        values, wide = self._situations[name], spread(np.arange(len(self.ids)), 0)
        if isinstance(values, dict):
            return {option: own[now][wide] for option, own in values.items()}
        return values[now][wide]

    @cached_property
    def _situations(self) -> dict[str, Any]:
        """Each attribute's values by trial and row, or a dict of those by option."""
        grid, found = self.grid, dict[str, Any]()
        codes, cells = pd.factorize(grid.by_row(SITUATION), use_na_sentinel=False)
        for name in self.attributes:
            used = (grid.choices >= 0) & np.array([name in attributes_in(x) for x in cells])[codes]
            if name in grid.columns or not any(f"{name}_{x}" in grid.columns for x in grid.options):
                found[name] = self._filled(name, used)
            else:
                is_open = {x: grid.columns.get(f"open_{x}", 1) != 0 for x in grid.options}
                found[name] = {x: self._filled(f"{name}_{x}", used & is_open[x]) for x in is_open}
        return found

    def _filled(self, name: str, used: Array) -> Array:
        """Return an attribute with one value in all the cells where it plays no part.

        A row without the attribute then always matches its own instances, as it should.
        """
        if name not in self.grid.columns and used.any():
            raise unknown("column", name, self.grid.names, "The situation")
        values = np.array(np.broadcast_to(self.grid.columns.get(name, 0), used.shape))
        blank = pd.isna(values)
        if values.dtype == object:
            values[blank] = None
        elif (blank & used).any():
            now, row = np.argwhere(blank & used)[0]
            raise InputError(
                f"The attribute {name!r} is empty on trial {now + 1} of participant "
                f"{self.grid.by_row('participant')[row]}. Give it a value for every choice."
            )
        example = used if used.any() else ~blank
        values[~used] = values.ravel()[[example.argmax()]] if example.any() else 0
        return values

    def taking(self, rows: Array) -> Self:
        """Return some rows, in this order, up to the last trial that any of them played."""
        lived = np.asarray((self.grid.choices[:, rows] >= 0).any(axis=1))
        if self.grid.present is not None:
            lived |= self.grid.present[:, rows].any(axis=1)
        grid = self.grid.taking(len(lived) - int(lived[::-1].argmax()), rows)
        ids, units, means = self.ids[rows], self.units[rows], self.mean_outcomes[rows]
        return replace(self, grid=grid, ids=ids, units=units, mean_outcomes=means)

    def _in_groups(self) -> Self:
        """Return the rows in the order of their seats, if those that count make whole groups."""
        seats = pd.DataFrame({x: self.grid.by_row(x) for x in ("problem", "group", "seat")})
        if seats[self.counted].isna().any(axis=None):  # some played alone
            return self
        together = seats.assign(counts=self.counted).groupby(["problem", "group"])["counts"]
        seats = seats[together.transform("any").eq(True)]
        sizes = seats.groupby(["problem", "group"]).size()
        if sizes.nunique() > 1 or seats.duplicated().any():
            return self
        for name in ("group", "seat"):
            labels = self.grid.column(name)
            if ((labels != self.grid.by_row(name)) & self.grid.lived)[:, seats.index].any():
                return self  # partners changed
        order = seats.sort_values(list(seats.columns)).index.to_numpy()
        return replace(self.taking(order), players=int(sizes.iloc[0]))
