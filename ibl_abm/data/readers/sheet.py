"""A table while it is being read: what is known of its columns, and what is still to be asked."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.data.facts import FACTS
from ibl_abm.data.readers import cells
from ibl_abm.data.readers.files import Table
from ibl_abm.data.readers.names import USUAL, plain
from ibl_abm.data.readers.questions import Answer, Question

Columns = Mapping[str, str | Sequence[str] | Mapping[Any, str] | None]

_SEVERAL = ("participant", "problem", "offered", "payoffs")


def names_in(given: Any) -> list[str]:
    """Return the columns that one entry of `columns` names."""
    if given is None or isinstance(given, str):
        return [] if given is None else [given]
    if not isinstance(given, Collection):
        raise InputError(f"columns has {given!r}. Give the name of a column, as text.")
    return list(map(str, given.values() if isinstance(given, Mapping) else given))


class Sheet:
    """Where something is unclear, a question is noted and reading goes on with its first answer.

    So all the questions can be asked at once.

    Attributes:
        table: The rows that may still be trials.
        given: What the user said of the columns.
        roles: The file's columns for each role: none, one, or several that act together.
        settled: Further columns whose meaning is known, such as those of `where`.
        passed_over: The rows that are known not to be trials, and so leave no gap.
    """

    def __init__(self, source: Table, given: Columns, decimal: str | None) -> None:
        self.source, self.table, self.given = source, source.cells, given
        self._decimal = decimal
        self.questions: list[Question] = []
        self.notes: list[str] = []
        self.settled: set[str] = set()
        self.passed_over = self.table.iloc[:0]
        self._codes: dict[str, tuple[Array, list[Any]]] = {}
        self.roles: dict[str, list[str]] = {role: [] for role in USUAL}
        for role, names in given.items():
            if role not in USUAL:
                raise unknown("role", role, USUAL, "columns")
            self.roles[role] = [self.find(name) for name in names_in(names)]
            if len(self.roles[role]) > 1 and role not in _SEVERAL:
                raise InputError(f"the {role} was given as {names!r}. Name one column.")

    @property
    def unused(self) -> list[str]:
        """The columns that hold something, and have no meaning yet."""
        used = self.settled.union(FACTS, *self.roles.values())
        return [name for name in self.table.columns if name not in used and self.values(name)]

    def find(self, wanted: str) -> str:
        """Return the column of this name, whatever its case."""
        alike = [name for name in self.table.columns if plain(name) == plain(str(wanted))]
        if wanted not in self.table.columns and len(alike) != 1:
            raise unknown("column", wanted, self.table.columns)
        return wanted if wanted in self.table.columns else alike[0]

    def ask(self, text: str, *answers: Answer) -> None:
        """Note a question."""
        if all(text != question.text for question in self.questions):
            self.questions.append(Question(text, answers))

    def replace(self, table: pd.DataFrame) -> None:
        """Go on with other rows or cells."""
        self.table, self._codes = table, {}

    def keep(self, rows: Array, gapless: Array | bool = True) -> None:
        """Leave out all but the marked rows. Those that are `gapless` do not count as missed."""
        if not rows.all():
            self.passed_over = pd.concat([self.passed_over, self.table[~rows & gapless]])
            self.replace(self.table[rows])

    def are_apart(self, names: Sequence[str]) -> bool:
        """Return whether no row has a value in two of these columns."""
        return bool((sum(self.filled([name]) for name in names) <= np.ones(1)).all())

    def join(self, names: Sequence[str]) -> None:
        """Move the values of some columns that are apart into the first of them."""
        values = reduce(pd.Series.combine_first, (self.table[x].astype(object) for x in names))
        self.replace(self.table.assign(**{names[0]: values}).drop(columns=list(names[1:])))

    def codes(self, name: str) -> Array:
        """Return a column as numbers that stand for its `values`, with -1 for a blank."""
        if name not in self._codes:
            try:
                codes, values = pd.factorize(self.table[name])
            except TypeError:  # lists and the like
                codes, values = pd.factorize(self.table[name].map(str, "ignore"))
            self._codes[name] = codes, values.tolist()
        return self._codes[name][0]

    def values(self, name: str) -> list[Any]:
        """Return a column's different values, in the order in which they first appear."""
        self.codes(name)
        return self._codes[name][1]

    def filled(self, names: Iterable[str]) -> Array:
        """Return for each row whether any of these columns has a value."""
        blank = np.zeros(len(self.table), bool)
        return np.asarray(np.logical_or.reduce([blank, *(self.codes(x) >= 0 for x in names)]))

    def among(self, name: str, values: Iterable[Any]) -> Array:
        """Return for each row whether a column has one of these values, however it is written."""
        wanted = set(map(cells.spelling, values))
        found = [cells.spelling(value) in wanted for value in [*self.values(name), None]]
        return np.array(found)[self.codes(name)]

    def groups(self, names: Iterable[str]) -> Array:
        """Return a number for each row, which is the same where all these columns are."""
        return joined(np.zeros(len(self.table), int), *map(self.codes, names))

    def amounts(self, name: str, guess: bool = True) -> pd.Series | None:
        """Return a column as numbers if all its cells are, and else None.

        If its decimal mark is unclear, that is None too unless a `guess` will do.
        """
        try:
            values = cells.numbers(
                pd.Series(self.values(name)), self._decimal, self.source.separator
            )
        except cells.DecimalMarkError:
            if not guess:
                return None
            values = cells.numbers(pd.Series(self.values(name)), ".", None)
        if not np.isfinite(values).all():
            return None
        return pd.Series(np.append(values, np.nan)[self.codes(name)], self.table.index)

    def numbers(self, name: str) -> pd.Series:
        """Return a column as numbers, with 1 for true and 0 for false; or raise."""
        given = self.table[name]
        try:
            values = cells.numbers(given, self._decimal, self.source.separator)
        except cells.DecimalMarkError as error:
            place = self.place(self.among(name, [error.value]))
            self.ask(
                f"{place}, column {name!r}: {error.value} may have decimals or be in thousands.",
                ("If decimals follow a comma", {"decimal": ","}),
                ("If they follow a point", {"decimal": "."}),
            )
            self._decimal = ","
            return self.numbers(name)
        if values.isna().all():
            values = cells.truths(given).astype(float)
        self.refuse(
            name, self.filled([name]) & ~np.isfinite(values), "Give a number, or leave it empty"
        )
        return values

    def refuse(self, name: str, faults: Any, remedy: str) -> None:
        """Raise if any row is marked."""
        if np.any(faults):
            raise InputError(f"{self.fault(name, faults)} {remedy}.")

    def place(self, rows: Any) -> str:
        """Return where a person would find the first of the marked rows."""
        return self.source.place(self.table.index[int(np.argmax(rows))])

    def fault(self, name: str, faults: Any) -> str:
        """Return a sentence that points at the first of the marked cells."""
        code, count = self.codes(name)[np.argmax(faults)], int(np.sum(faults))
        found = "is empty" if code < 0 else f"has {str(self.values(name)[code])!r}"
        more = f" ({count - 1:,} more are like it)" * (count > 1)
        return f"{self.place(faults)}, column {name!r} {found}{more}."


def joined(*codes: Array) -> Array:
    """Return a number from 0 for each row, which is the same where all these codes are."""
    result = codes[0]
    for more in codes[1:]:
        result = pd.factorize(result.astype(np.int64) * (int(more.max()) + 2) + more + 1)[0]
    return result


def determines(one: Array, other: Array) -> bool:
    """Return whether rows with the same code in one array have the same code in the other."""
    example = np.empty(int(one.max(initial=0)) + 2, other.dtype)
    example[one] = other
    return bool((example[one] == other).all())
