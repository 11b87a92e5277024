"""`Trials`: a table with one row for each choice."""

import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array
from ibl_abm.core.display import Table, html
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.core.files import staged, write_csv
from ibl_abm.data import grid as grids
from ibl_abm.data import storage
from ibl_abm.data.description import describe, suspicions
from ibl_abm.data.facts import FACTS, OPTIONS
from ibl_abm.data.measures import Rates
from ibl_abm.data.rates import share

if TYPE_CHECKING:
    from matplotlib.figure import Figure

By = str | Sequence[str] | None
Options = Hashable | set[Any] | list[Any]


class Trials:
    """Choices and their outcomes. It never changes: methods return new tables.

    Args:
        frame: Columns participant, problem, trial, choice and outcome, and any others.
        options: The options' names, if not just those that were chosen.

    Attributes:
        info: What is known of the run, such as its `seed` and `prior`.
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
        cls, parts: Sequence["Trials"] | Mapping[Any, "Trials"], column: str = "condition"
    ) -> Self:
        """Join tables of different people. Participants are renumbered if their ids collide.

        The keys of a dict go into a new column. Problems keep their labels.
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
        """Write a .parquet file, which `read_trials` reopens without loss, or a .csv."""
        path = Path(path)
        if path.suffix.lower() not in (".parquet", ".csv"):
            raise InputError(f"Cannot save trials as {path.name}. End it in .parquet or .csv.")
        with staged(path.parent, [path.name]) as folder:
            self.write_in_place(folder / path.name)

    def describe(self) -> str:
        """Return what it holds, where memory restarts, its rates, and anything suspicious."""
        return describe(
            self.grid, self.info, {x: self.rate(x) for x in self.options}, self.a_rate()
        )

    def suspicions(self) -> list[str]:
        """Return what to look at before trusting a fit, such as a person who never switched."""
        return list(suspicions(self.grid, self.info))

    def where(self, keep: Callable[[pd.DataFrame], Any] | Any = None, /, **equals: Any) -> Self:
        """Return some of the trials. A kept trial still knows whether it was an alternation.

        Args:
            keep: True or False for each row of `to_frame()`, or a function that gives it that.
            **equals: For any column, the value to keep, or a list, set or range of values.
        """
        grid = self.grid
        if keep is not None:
            wanted = grid.spread(keep(self.to_frame()) if callable(keep) else keep, "The filter")
            if wanted.dtype != bool:
                raise InputError("The filter must be True or False for each row of to_frame().")
            grid = grid.keeping(wanted)
        for name, value in equals.items():
            values = list(value) if isinstance(value, list | set | range | np.ndarray) else [value]
            column = grid.column(name)
            grid = grid.keeping(pd.Index(column.ravel()).isin(values).reshape(column.shape))
        return type(self)(grid, info=self.info)

    def assign(self, **columns: Any) -> Self:
        """Return the trials with further columns.

        Each is one value, a value for each row of `to_frame()`, or a function that gives it those.
        """
        grid = self.grid
        for name, values in columns.items():
            given = values(grid.to_frame()) if callable(values) else values
            grid = grid.with_column(name, grid.spread(given, f"The column {name!r}"))
        return type(self)(grid, info=self.info)

    def rate(self, option: Options, by: By = None, interval: float | None = None) -> Any:
        """Return the share of free choices of an option, or of any in a list or set.

        Args:
            option: Its name.
            by: A column or columns. The result is then a Series, not a float.
            interval: A level such as 0.95, to get `rate`, `low`, `high` and `participants`.
                It is over people, or in a game over groups, and needs at least three.
        """
        choices = self.grid.choices
        hits = np.zeros(choices.shape, bool)
        for name in option if isinstance(option, list | set) else [option]:
            if name not in self.options:
                raise unknown("option", name, self.options, "rate()")
            hits |= choices == self.options.index(name)
        return share(self.grid, hits, self.grid.free(), by, interval, "rate")

    def r_rate(self, by: By = None, interval: float | None = None) -> Any:
        """Return the share of risky choices: `rate("risky")`."""
        if "risky" not in self.options:
            raise InputError(
                f"r_rate() needs an option named 'risky', and these are {self.options}. "
                f"Use rate({self.options[0]!r}), for example."
            )
        rate = self.rate("risky", by, interval)
        return rate.rename("r_rate") if by and not interval else rate

    def a_rate(self, by: By = None, interval: float | None = None) -> Any:
        """Return the share of choices that differ from the one before on the same problem."""
        return share(self.grid, *self._alternations(), by, interval, "a_rate")

    def mean_outcome(self, by: By = None) -> Any:
        """Return the mean of what the choices paid, where that is known."""
        outcomes = self.grid.column("outcome")
        known = self.grid.free() & ~np.isnan(outcomes)
        return share(self.grid, outcomes, known, by, None, "mean_outcome")

    def summary(self, by: By = None) -> dict[str, Any]:
        """Return `r_rate` or `<option>_rate` for each option, `a_rate` and `mean_outcome`."""
        rates = {
            "r_rate" if option == "risky" else f"{option}_rate": self.rate(option, by)
            for option in self.options
        }
        return rates | {"a_rate": self.a_rate(by), "mean_outcome": self.mean_outcome(by)}

    def rates(self, option: Options | None = None) -> Rates:
        """Return the R-rates and A-rates by problem and by trial.

        `option` names what counts as risky. Of two options, the default is "risky" or the first.
        """
        option = self.risky_option(option)
        tables = [
            pd.DataFrame({"r_rate": self.rate(option, by), "a_rate": self.a_rate(by)})
            for by in ("problem", "trial")
        ]
        return Rates(tables[0], tables[1], option)

    def rates_like(self, human: Rates, curves: bool = True) -> Rates:
        """Return the rates as people's were measured: the same option, trials and measures."""
        counted = self.where(**human.where)

        def table(by: str) -> pd.DataFrame:
            rates = {"r_rate": counted.rate(human.option, by)}
            return pd.DataFrame(
                rates | ({"a_rate": counted.a_rate(by)} if "A" in human.measures else {})
            )

        by_trial = table("trial") if curves and human.by_trial is not None else None
        return Rates(table("problem"), by_trial, human.option, human.where)

    def risky_option(self, option: Options | None = None) -> Options:
        """Return the option, or if it is None the one whose share stands for the R-rate."""
        if option is not None or "risky" in self.options:
            return "risky" if option is None else option
        if len(self.options) > 2:
            raise InputError(
                f"It is not clear which of the options {self.options} count as risky. "
                f"Name them, as in trials.rates({list(self.options[:2])})."
            )
        return self.options[0]

    def plot(
        self, by: str | None = None, interval: float | None = None, human: Rates | None = None
    ) -> "Figure":
        """Plot choice rates and the A-rate over trials, and return the Matplotlib figure.

        Args:
            by: A column, to draw a line for each of its values.
            interval: A level such as 0.95, to draw bands.
            human: People's rates, to draw beside.
        """
        from ibl_abm.data.plots import plot_curves  # Matplotlib is slow to import

        keys = [by, "trial"] if by else "trial"
        shown: Sequence[Any] = self.options
        if human or len(shown) <= 2 or "risky" in shown:
            shown = (self.risky_option(human.option if human else None),)
        rates: dict[Any, Any] = {option: self.rate(option, keys, interval) for option in shown}
        return plot_curves(rates, self.a_rate(keys, interval), by, human)

    def write_in_place(self, path: Path) -> None:
        """Write the file in place, for a caller that stages it."""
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

    def _alternations(self) -> tuple[Array, Array]:
        """Return where the choice changed, and where there was one before it to change from."""
        choices = self.grid.choices
        changed, follows = choices >= 0, np.zeros(choices.shape, bool)
        np.logical_and(self.grid.free()[1:], changed[:-1], out=follows[1:])
        np.not_equal(choices[1:], choices[:-1], out=changed[1:])
        return changed, follows
