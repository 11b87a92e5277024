"""`Trials`: a table with one row for each choice."""

import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from ibl_abm.core.arrays import Array
from ibl_abm.core.display import Table, html
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.core.files import staged, write_csv
from ibl_abm.data import grid as grids
from ibl_abm.data import storage
from ibl_abm.data.description import describe, suspicions
from ibl_abm.data.episodes import steps_of, totals_of
from ibl_abm.data.facts import FACTS, OPTIONS, POPULATION
from ibl_abm.data.measures import Rates
from ibl_abm.data.rates import share
from ibl_abm.engine.episodes import Steps
lazy from ibl_abm.data.plots import plot_curves, plot_learning

By = str | Sequence[str] | None
Options = Hashable | set[Any] | list[Any]


class Trials:
    """A table of choices and their outcomes, with one row for each trial of each participant.

    A simulation returns `Trials`, and so does `read_trials`. The table never changes: methods such
    as `where` and `assign` return a new table.

    Args:
        frame: A DataFrame with the columns participant, problem, trial, choice and outcome. Any
            other columns are kept. A blank choice is a missed trial.
        options: The names of all the options. By default, the options are the choices that occur.
        info: A dict of facts about the data, which is copied to the attribute `info`.

    Attributes:
        info: A dict of what is known about the data, such as a simulation's `seed` and `prior`.

    Raises:
        InputError: If `frame` is empty or lacks a column, if a row is invalid or repeats a trial,
            or if a choice is not among `options`.

    Examples:
        >>> import pandas as pd
        >>> from ibl_abm import Trials
        >>> frame = pd.DataFrame({"participant": 1, "problem": 1, "trial": [1, 2, 3, 4]})
        >>> frame["choice"] = ["risky", "risky", "risky", "safe"]
        >>> frame["outcome"] = [4, 4, 0, 3]
        >>> trials = Trials(frame)
        >>> trials.r_rate(), round(trials.a_rate(), 2)
        (0.75, 0.33)
        >>> trials.where(trial=[3, 4]).mean_outcome()
        1.5
    """

    def __init__(
        self,
        frame: pd.DataFrame | grids.Grid,
        options: Sequence[Hashable] | None = None,
        *,
        info: Mapping[str, Any] | None = None,
    ) -> None:
        self.grid = frame if isinstance(frame, grids.Grid) else grids.from_frame(frame, options)
        self.info: dict[str, Any] = dict(info or {})

    @classmethod
    def concat(
        cls, parts: Sequence[Trials] | Mapping[Any, Trials], column: str = "condition"
    ) -> Self:
        """Join the trials of different people into one table.

        If two tables share a participant id, all participants are numbered again from 1. Problems
        keep their labels.

        Args:
            parts: A list of `Trials`, or a dict from a label, such as a condition, to `Trials`.
            column: The name of the new column that holds the labels, if `parts` is a dict.

        Returns:
            The joined trials. Their `info` has the entries that all the parts share.

        Raises:
            InputError: If `parts` is empty.
        """
        if isinstance(parts, Mapping):
            parts = [part.assign(**{column: label}) for label, part in parts.items()]
        if not parts:
            raise InputError("There are no trials to join. Give at least one table.")
        shared = [
            item for item in parts[0].info.items() if all(item in p.info.items() for p in parts)
        ]
        return cls(grids.concat([part.grid for part in parts]), info=dict(shared))

    @property
    def options(self) -> tuple[Hashable, ...]:
        """The names of the options."""
        return self.grid.options

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return self.grid.names

    @property
    def has_episodes(self) -> bool:
        """Whether the trials have the columns `episode` and `done`."""
        return self.grid.has_episodes

    def __len__(self) -> int:
        return self.grid.size

    def __repr__(self) -> str:
        return (
            f"<Trials: {len(self):,} choices among {', '.join(map(str, self.options))}; "
            f"columns {', '.join(self.columns)}>"
        )

    def _repr_html_(self) -> str:
        if not len(self):
            return html("No trials.")
        rates, first = pd.DataFrame([self.summary()]), self.grid.head(5)
        return html(f"{len(self):,} choices. The first:", Table(first), Table(rates), self.plot())

    def to_frame(self) -> pd.DataFrame:
        """Return a copy as a DataFrame, each participant's trials together and in order."""
        return self.grid.to_frame()

    def save(self, path: str | PathLike[str]) -> None:
        """Save the trials in a file that `read_trials` can open again.

        Args:
            path: The name of the file, ending in .parquet or .csv. A Parquet file keeps everything.
                A CSV file does not keep `info`.

        Raises:
            InputError: If the name has another ending, or a value cannot be saved.
        """
        path = Path(path)
        if path.suffix.lower() not in (".parquet", ".csv"):
            raise InputError(f"Cannot save trials as {path.name}. End it in .parquet or .csv.")
        with staged(path.parent, [path.name]) as folder:
            self.write_in_place(folder / path.name)

    def describe(self) -> str:
        """Return a text that says what the table holds, and what in the data looks suspicious."""
        return describe(
            self.grid, self.info, {x: self.rate(x) for x in self.options}, self.a_rate()
        )

    def suspicions(self) -> list[str]:
        """Return a list of things to check before fitting, such as a person who never switched."""
        return list(suspicions(self.grid, self.info))

    def where(self, keep: Callable[[pd.DataFrame], Any] | Any = None, /, **equals: Any) -> Self:
        """Select the trials that meet all the given conditions.

        A selected trial still counts as an alternation if its choice differs from the previous
        choice, even when the previous trial is not selected.

        Args:
            keep: True or False for each row of `to_frame()`. You may also give a function that
                takes that DataFrame and returns these values.
            **equals: For any column, the value to keep, or a list, set or range of values to keep,
                as in `trial=range(1, 51)`.

        Returns:
            A new table with the selected trials.

        Raises:
            InputError: If a column does not exist, or `keep` is not True or False for each row.
        """
        grid = self.grid
        if keep is not None:
            wanted = grid.spread(keep(self.to_frame()) if callable(keep) else keep, "The filter")
            if wanted.dtype != bool:
                raise InputError("The filter must be True or False for each row of to_frame().")
            grid = grid.keeping(wanted)
        for name, value in equals.items():
            # A tuple may be one label.
            is_several = isinstance(value, list | set | range | np.ndarray) or (
                isinstance(value, tuple) and value not in set(self.grid.column(name).ravel())
            )
            values = list(value) if is_several else [value]
            column = grid.column(name)
            grid = grid.keeping(pd.Index(column.ravel()).isin(values).reshape(column.shape))
        return type(self)(grid, info=self.info)

    def assign(self, **columns: Any) -> Self:
        """Add columns to a copy of the trials.

        Args:
            **columns: The values of each new column, under the column's name. Give one value for
                all rows, a value for each row of `to_frame()`, or a function that takes that
                DataFrame and returns the values.

        Returns:
            A new table with the added columns. An older column of the same name is replaced.

        Raises:
            InputError: If the number of values is wrong, or if the name is participant, problem,
                trial, choice or outcome.
        """
        grid = self.grid
        for name, values in columns.items():
            given = values(grid.to_frame()) if callable(values) else values
            grid = grid.with_column(name, grid.spread(given, f"The column {name!r}"))
        return type(self)(grid, info=self.info)

    def rate(self, option: Options, by: By = None, interval: float | None = None) -> Any:
        """Return the share of choices in which an option was chosen.

        Forced choices and missed trials are not counted. In a game with roles, only the roles that
        have the option are counted.

        Args:
            option: The name of an option, or a list or set of options to count together.
            by: The name of a column, or a list of names, to get a rate for each of their values.
            interval: A confidence level such as 0.95, to get a confidence interval too. The
                interval is computed over participants, or over groups in a game, and needs at least
                three of them.

        Returns:
            A number, or a Series if `by` is given. With `interval`, the result has the entries
            `rate`, `low`, `high` and `participants`: a Series, or a DataFrame if `by` is given.

        Raises:
            InputError: If an option or a column does not exist, or `interval` is not between 0 and
                1.
        """
        choices = self.grid.choices
        hits = np.zeros(choices.shape, bool)
        for name in (names := option if isinstance(option, list | set) else [option]):
            if name not in self.options:
                raise unknown("option", name, self.options, "rate()")
            hits |= choices == self.options.index(name)
        counted = self.grid.free()
        if roles := self._roles:
            own = [role for role, options in roles.items() if options & set(names)]
            counted &= pd.Index(self.grid.by_row("role")).isin(own) | pd.isna(
                self.grid.by_row("role")
            )
        return share(self.grid, hits, counted, by, interval, "rate")

    def r_rate(self, by: By = None, interval: float | None = None) -> Any:
        """Return the R-rate: the share of choices in which the option "risky" was chosen.

        Args:
            by: The name of a column, or a list of names, to get a rate for each of their values.
            interval: A confidence level such as 0.95, to get a confidence interval too.

        Returns:
            A number, a Series or a DataFrame, as for `rate`.

        Raises:
            InputError: If no option is named "risky", if a column does not exist, or if `interval`
                is not between 0 and 1.
        """
        if "risky" not in self.options:
            raise InputError(
                f"r_rate() needs an option named 'risky', and these are {self.options}. "
                f"Use rate({self.options[0]!r}), for example."
            )
        rate = self.rate("risky", by, interval)
        return rate.rename("r_rate") if by and not interval else rate

    def a_rate(self, by: By = None, interval: float | None = None) -> Any:
        """Return the A-rate: the share of choices that differ from the previous trial's choice.

        The first trial of a problem, a trial after a missed trial and a forced choice are not
        counted.

        Args:
            by: The name of a column, or a list of names, to get a rate for each of their values.
            interval: A confidence level such as 0.95, to get a confidence interval too.

        Returns:
            A number, a Series or a DataFrame, as for `rate`.

        Raises:
            InputError: If a column does not exist, or `interval` is not between 0 and 1.
        """
        return share(self.grid, *self._alternations(), by, interval, "a_rate")

    def mean_outcome(self, by: By = None) -> Any:
        """Return the mean outcome of the choices, without forced choices and unknown outcomes.

        Args:
            by: The name of a column, or a list of names, to get a mean for each of their values.

        Returns:
            A number, or a Series if `by` is given.

        Raises:
            InputError: If a column does not exist.
        """
        outcomes = self.grid.column("outcome")
        known = self.grid.free() & ~np.isnan(outcomes)
        return share(self.grid, outcomes, known, by, None, "mean_outcome")

    def mean_return(self, by: By = None, interval: float | None = None) -> Any:
        """Return the mean return of an episode, which is the sum of its outcomes.

        A finished episode counts once, with the last of its steps that is in the table. So
        `where(step=1).mean_return("choice")` gives the return after each first choice.

        Args:
            by: The name of a column, or a list of names, to get a mean for each of their values.
                "episode" gives the learning curve.
            interval: A confidence level such as 0.95, to get a confidence interval too.

        Returns:
            A number, a Series or a DataFrame, as for `rate`.

        Raises:
            InputError: If there is no column `episode`, or a column in `by` does not exist.
        """
        found = totals_of(self.grid, self._steps, self.grid.column("outcome"))
        return share(self.grid, *found, by, interval, "mean_return")

    def mean_steps(self, by: By = None, interval: float | None = None) -> Any:
        """Return the mean number of steps of an episode.

        Args:
            by: The name of a column, or a list of names, to get a mean for each of their values.
            interval: A confidence level such as 0.95, to get a confidence interval too.

        Returns:
            A number, a Series or a DataFrame, as for `rate`.

        Raises:
            InputError: If there is no column `episode`, or a column in `by` does not exist.
        """
        found = totals_of(self.grid, self._steps, np.ones(self.grid.choices.shape))
        return share(self.grid, *found, by, interval, "mean_steps")

    def summary(self, by: By = None) -> dict[str, Any]:
        """Return the rate of each option, the A-rate and the mean outcome.

        Args:
            by: The name of a column, or a list of names, to get results for each of their values.

        Returns:
            A dict with the keys `<option>_rate` for each option, `a_rate` and `mean_outcome`. The
            key for the option "risky" is `r_rate`, and that for an option "a" is `option_a_rate`.
            In a game with roles there are also `<role>_a_rate`, `<role>_mean_outcome`, and
            `<role>_<option>_rate` for an option that several roles have. With episodes there are
            `mean_return` and `mean_steps`. Each value is a number, or a Series if `by` is given.

        Raises:
            InputError: If a column does not exist.
        """
        keys = {x: "option_a_rate" if x == "a" else f"{x}_rate" for x in self.options}
        renamed: dict[Hashable, str] = (
            {"risky": "r_rate", "r": "option_r_rate"} if "risky" in self.options else {}
        )
        rates = {renamed.get(x, key): self.rate(x, by) for x, key in keys.items()}
        rates |= {"a_rate": self.a_rate(by), "mean_outcome": self.mean_outcome(by)}
        if self.has_episodes:
            rates |= {"mean_return": self.mean_return(by), "mean_steps": self.mean_steps(by)}
        for role, options in self._roles.items():
            own = self.where(role=[role])
            for option in self.options:
                if option in options and sum(option in x for x in self._roles.values()) > 1:
                    rates[f"{role}_{keys[option]}"] = own.rate(option, by)
            rates |= {
                f"{role}_a_rate": own.a_rate(by),
                f"{role}_mean_outcome": own.mean_outcome(by),
            }
        return rates

    def rates(self, option: Options | None = None) -> Rates:
        """Return the R-rates and A-rates, by problem and by trial.

        Args:
            option: The option, or the list of options, that counts as risky. The default is the
                option named "risky", or else the first of two options.

        Returns:
            The `Rates`, which `score` and `calibrate` accept.

        Raises:
            InputError: If the option does not exist, or if `option` is needed because there are
                more than two options and none is named "risky".
        """
        option = self.risky_option(option)
        tables = [
            pd.DataFrame({"r_rate": self.rate(option, by), "a_rate": self.a_rate(by)})
            for by in ("problem", "trial")
        ]
        return Rates(tables[0], tables[1], option)

    def rates_like(self, human: Rates, curves: bool = True) -> Rates:
        """Compute rates from these trials in the same way as people's rates were computed.

        Args:
            human: People's rates. They say which option is risky, which trials count, and whether
                A-rates are needed.
            curves: Whether to compute the rates by trial too, if `human` has rates by trial.

        Returns:
            The `Rates`, ready to be compared with `human` by `score`.

        Raises:
            InputError: If these trials lack an option or a column that `human` names.
        """
        counted = self.where(**human.where)

        def table(by: str) -> pd.DataFrame:
            rates = {"r_rate": counted.rate(human.option, by)}
            return pd.DataFrame(
                rates | ({"a_rate": counted.a_rate(by)} if "A" in human.measures else {})
            )

        by_trial = table("trial") if curves and human.by_trial is not None else None
        return Rates(table("problem"), by_trial, human.option, human.where)

    def risky_option(self, option: Options | None = None) -> Options:
        """Return the option that counts as risky in the R-rate.

        Args:
            option: An option or a list of options, or None to use the default.

        Returns:
            The given `option`. The default is "risky", or else the first of two options.

        Raises:
            InputError: If `option` is None, there are more than two options, and none is named
                "risky".
        """
        if option is not None or "risky" in self.options:
            return "risky" if option is None else option
        if len(self.options) > 2:
            raise InputError(
                f"It is not clear which of the options {self.options} count as risky. "
                f"Name them, as in trials.rates({list(self.options[:2])}), and use those rates."
            )
        return self.options[0]

    def plot(
        self, by: str | None = None, interval: float | None = None, human: Rates | None = None
    ) -> Figure:
        """Plot the choice rates and the A-rate over trials.

        With episodes, the plot shows the return and the steps of each episode instead.

        Args:
            by: The name of a column, to draw a line for each of its values.
            interval: A confidence level such as 0.95, to draw a confidence band around each line.
            human: People's rates, to draw their curves for comparison.

        Returns:
            A Matplotlib figure, with the choice rates on the left and the A-rate on the right.

        Raises:
            InputError: If the column does not exist, or `interval` is not between 0 and 1.
        """
        if self.has_episodes and human is None:
            each = [by, "episode"] if by else "episode"
            return plot_learning(
                self.mean_return(each, interval), self.mean_steps(each, interval), by
            )
        keys = [by, "trial"] if by else "trial"
        shown: Sequence[Any] = self.options
        if human or len(shown) <= 2 or "risky" in shown:
            shown = (self.risky_option(human.option if human else None),)
        rates: dict[Any, Any] = {option: self.rate(option, keys, interval) for option in shown}
        return plot_curves(rates, self.a_rate(keys, interval), by, human)

    def write_in_place(self, path: Path) -> None:
        """Write the trials straight to a file. Most users should call `save` instead.

        Unlike `save`, this method may leave an incomplete file if writing fails.

        Args:
            path: The file to write. The format is CSV if the name ends in .csv, and otherwise
                Parquet.

        Raises:
            InputError: If a value cannot be saved.
        """
        if path.suffix.lower() == ".csv":
            frame = self.grid.to_frame(facts=True)
            plain = all(isinstance(option, str | int) for option in self.options)
            # Any one fact tells the reader that the columns mean what they say.
            marked = any(name in frame for name in FACTS)
            if plain and not (
                marked and len(self.options) > 1 and list(self.options) == grids.options_in(frame)
            ):
                frame[OPTIONS] = json.dumps(self.options, ensure_ascii=False)
            write_csv(frame, path)
        else:
            storage.save(self.grid, self.info, path)

    @cached_property
    def _steps(self) -> Steps:
        return steps_of(self.grid)

    @cached_property
    def _roles(self) -> dict[str, set[Hashable]]:
        """The options that were ever open to each role of a game; empty if there are no roles."""
        grid = self.grid
        if "role" not in grid.columns or not (grid.in_groups or POPULATION in grid.columns):
            return {}
        codes, roles = pd.factorize(grid.by_row("role"))
        found: dict[str, set[Hashable]] = {role: set() for role in roles}
        for option in self.options:
            is_open = (grid.columns.get(f"open_{option}", 1) != 0) & grid.lived
            had = is_open.any(axis=0) | (len(is_open) == 0)
            for code in np.unique(codes[had & (codes >= 0)]):
                found[roles[code]].add(option)
        return found

    def _alternations(self) -> tuple[Array, Array]:
        """Return where the choice changed, and where there was one before it to change from."""
        choices = self.grid.choices
        changed, follows = choices >= 0, np.zeros(choices.shape, bool)
        np.logical_and(self.grid.free()[1:], changed[:-1], out=follows[1:])
        if len(people := self.grid.columns["participant"]) > 1:
            follows[1:] &= people[1:] == people[:-1]
        np.not_equal(choices[1:], choices[:-1], out=changed[1:])
        return changed, follows
