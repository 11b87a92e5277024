"""`read_trials`: a table with a row for each trial, as labs keep them."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.errors import InputError, unknown
from ibl_abm.output import GUARDED
from ibl_abm.reading import cells, columns, numbering, sources
from ibl_abm.reading.columns import Columns, ask, header_score
from ibl_abm.trials import storage
from ibl_abm.trials.facts import SITUATION, situation_fact
from ibl_abm.trials.grid import CORE, MAX_CELLS
from ibl_abm.trials.table import Trials

_MISSED = ("timeout", "timedout", "miss", "missed", "missing", "noresponse", "tooslow")
_TOTALS = r"(?i)(grand |sub)?(totals?|sum|mean|average):?"


def read_trials(
    source: str | PathLike[str] | pd.DataFrame,
    columns: Columns | None = None,
    *,
    missed: Collection[Any] = (),
    options: Sequence[Any] | None = None,
    situation: Sequence[str] = (),
    decimal: str | None = None,
    sheet: str | None = None,
) -> Trials:
    """Read CSV, TSV, Excel, Parquet or a DataFrame. Memory restarts at each `problem`.

    Args:
        source: A table with a row for each trial, or a file that `Trials.save` wrote.
        columns: The file's name for any of participant, problem, trial, choice, outcome, forgone
            and feedback; None if it has no such column. The first two may be lists. Usual names
            need no mention.
        missed: Choices, such as -1, that mean none was made. A blank always does.
        options: All the options, if some were never chosen.
        situation: The columns that participants saw as attributes of each trial.
        decimal: "." or ",", for numbers that could be read either way.
        sheet: Of a workbook that has several with trials.
    """
    if decimal not in (None, ".", ","):
        raise unknown("decimal mark", decimal, ".,")
    given = columns or {}
    with naming(source):
        if isinstance(source, pd.DataFrame):
            table = sources.numbered(source)
        elif (saved := _saved(Path(source))) is not None:
            if given or missed or options or situation:
                raise InputError(
                    "it was saved as Trials, and needs no options. Leave them out, or apply "
                    "them to its table: read_trials(read_trials(path).to_frame(), ...)."
                )
            return saved
        else:
            table = sources.read_table(Path(source), partial(header_score, given=given), sheet)
        return _Reader(table, given, decimal).trials(missed, options, situation)


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of what is being read before any complaint about it."""
    try:
        yield
    except InputError as error:
        name = "The table" if isinstance(source, pd.DataFrame) else source
        raise InputError(f"{name}: {error}") from None


def _saved(path: Path) -> Trials | None:
    with sources.opening(path):
        if path.suffix.lower() != ".parquet" or not storage.is_saved(path):
            return None
        return Trials.from_grid(*storage.restored(sources.read_parquet(path, MAX_CELLS)))


class _Reader:
    def __init__(self, table: pd.DataFrame, given: Columns, decimal: str | None) -> None:
        self.separator, self.decimal, self.given = table.attrs.get("separator"), decimal, given
        self.raw, self.table = table, _cleaned(table)
        self.roles = columns.roles(list(self.table.columns), given)
        self.notes: list[str] = []
        unchosen = self.table[self.table[self.roles["choice"][0]].isna()]
        named = unchosen.iloc[:, :3].astype(str).apply(lambda cells: cells.str.fullmatch(_TOTALS))
        if len(totals := unchosen.index[named.eq(True).any(axis=1)]):
            self.table = self.table.drop(totals)
            self.notes.append(f"Rows of totals or means were left out, such as row {totals[0]}.")

    def trials(self, missed: Any, options: Any, situation: Sequence[str]) -> Trials:
        used = {name for names in self.roles.values() if len(names) == 1 for name in names}
        others = {name: self._kept(name) for name in self.table.columns if name not in used}
        keys = pd.DataFrame({role: self._labels(role) for role in ("participant", "problem")})
        for name in self.roles["trial"]:
            keys["trial"] = self._numbers(name, whole=True).astype(np.int64)
        breaks = pd.DataFrame({x: others[x] for x in columns.breaks(list(others))}, keys.index)
        paused = numbering.pauses(keys, breaks, self.roles["problem"], "problem" in self.given)
        trial = numbering.renumbered(keys, paused, "".join(self.roles["trial"]))
        if "trial" in keys and not trial.equals(keys["trial"]):
            others["trial_in_file"] = keys["trial"]
            self.notes.append("Trials were renumbered from 1; the file's are in trial_in_file.")
        outcome = self._numbers(self.roles["outcome"][0])
        choice = self._choices(missed, outcome)
        if options is None:
            options = sorted(choice.dropna().unique().tolist(), key=lambda x: (type(x) is str, x))
        frame = keys.assign(trial=trial, choice=choice, outcome=outcome)
        shown = self._feedback(outcome) | self._forgone(choice, options, others)
        for name in filter(lambda x: columns.plain(x).startswith(columns.FORGONE), others):
            self.notes.append(f"{name!r} was not read as forgone outcomes: it names no option.")
        if "trial" in keys and not keys.duplicated(["participant", "trial"]).any():
            frame = frame.loc[_as_played(keys)]
        kept = {f"{x}_in_file" if x in (*CORE, "feedback") else x: y for x, y in others.items()}
        trials = Trials(frame.assign(**kept | shown), options)
        attributes = [situation] if isinstance(situation, str) else situation
        if attributes:
            names = [columns.find(list(kept), name) for name in attributes]
            trials._grid.columns[SITUATION] = situation_fact(names)
        trials.info = {
            "columns": {role: names for role, names in self.roles.items() if names},
            "pauses": list(paused),
            "notes": self.notes,
        }
        return trials

    def _labels(self, role: str) -> pd.Series:
        parts = []
        for name in self.roles[role]:
            self._refuse(name, self.table[name].isna(), f"Fill in the {role}, or remove the row")
            parts.append(values := cells.labels(self.table[name]))
            distinct = values.drop_duplicates()
            twin = (
                distinct.astype(str)
                .str.casefold()
                .duplicated()
                .reindex(values.index, fill_value=False)
            )
            self._refuse(name, twin, "Another row has it in other capitals. Spell them alike")
        if len(parts) > 1:
            return reduce(lambda a, b: a.astype(str) + "/" + b.astype(str), parts)
        return parts[0] if parts else pd.Series(1, self.table.index)

    def _numbers(self, name: str, whole: bool = False) -> pd.Series:
        given = self.table[name]
        values = cells.numbers(given, self.decimal, self.separator)
        if whole:
            self._refuse(name, ~(abs(values) < 1e15) | (values % 1 != 0), "Give a whole number")
        self._refuse(name, given.notna() & ~np.isfinite(values), "Give a number, or leave it empty")
        return values

    def _choices(self, missed: Any, outcome: pd.Series) -> pd.Series:
        (name,) = self.roles["choice"]
        codes = [missed] if isinstance(missed, str | int | float) else missed
        none = {re.sub(r"\.0+$", "", str(code)).casefold() for code in codes}

        def spelt_alike(values: pd.Series) -> pd.Series:
            first = {"risky": "risky", "safe": "safe"}
            for value in sorted(values, key=str, reverse=True):
                first.setdefault(str(value).casefold(), value)
            keys = [str(value).casefold() for value in values]
            is_missed = [key in none or columns.plain(key) in _MISSED for key in keys]
            return pd.Series([first[key] for key in keys], dtype=object).mask(
                np.array(is_missed, bool)
            )

        choice = self.table[name]
        # A blank's usual spelling, but one that was paid: PsychoPy's for a miss, or an option.
        worded = self.raw.get(name, choice).reindex(choice.index).isin(["none", "None", "NONE"])
        if "none" not in none and (worded & outcome.fillna(0).ne(0)).any():
            if outcome[worded].nunique() == 1:
                raise InputError(
                    f"column {name!r} has 'none', with an outcome. If it means a missed trial, say "
                    "missed=['none'], or --missed none. If it is an option, rename it."
                )
            choice = choice.mask(worded, "none")
        for _ in range(2):  # numbers are such only once the words for a miss are gone
            choice = cells.by_value(cells.labels(choice), spelt_alike)
        if choice.isna().all():
            raise InputError(
                f"column {name!r} holds no choice. Name another: {ask('choice', '...')}."
            )
        paid = outcome.notna().groupby(choice).any()
        for option in paid.index[~paid][:1] if paid.any() else ():
            remedy = (
                f"It never has an outcome. If it means none, say missed=[{option!r}], or --missed"
            )
            self._refuse(name, choice == option, remedy)
        return choice

    def _feedback(self, outcome: pd.Series) -> dict[str, pd.Series]:
        for name in self.roles["feedback"]:
            shown = cells.truths(self.table[name])
            remedy = f"Give 1 if the outcome was shown, or else 0; or say {ask('feedback', None)}"
            self._refuse(name, shown.isna() & outcome.notna(), remedy)
            shown = shown.eq(True)
            by_outcome = shown.groupby(outcome).nunique()
            if (
                "feedback" not in self.given
                and by_outcome.max() == 1 < shown[outcome.notna()].nunique()
            ):
                raise InputError(
                    f"column {name!r} follows from the outcome, so it may mean a win. If it means "
                    f"that the outcome was shown, say {ask('feedback', name)}. If not, say "
                    f"{ask('feedback', None)}."
                )
            return {"feedback": shown}
        return {}

    def _forgone(
        self, choice: pd.Series, options: Sequence[Any], others: dict[str, Any]
    ) -> dict[str, pd.Series]:
        found = {}
        for option in options:
            pattern = rf"(?i)({'|'.join(columns.FORGONE)})[ _.]?{re.escape(str(option))}"
            for name in [x for x in others if re.fullmatch(pattern, x)]:
                found[f"forgone_{option}"] = self._numbers(name)
                del others[name]
        for name in self.roles["forgone"]:
            if len(options) != 2:
                raise InputError(
                    f"column {name!r} cannot say which of {len(options)} options it is of. Give a "
                    f"column forgone_<option> for each, or say {ask('forgone', None)}."
                )
            values = self._numbers(name)
            found = {f"forgone_{x}": values.where(choice.notna() & (choice != x)) for x in options}
        return found

    def _kept(self, name: str) -> pd.Series:
        """Return any other column: as numbers if it all is, and else as it was."""
        given = self.table[name]
        if given.dtype != object or not isinstance(
            next(iter(given.dropna()), ""), str | int | float
        ):
            return given
        distinct = given.dropna().drop_duplicates()
        if distinct.astype(str).isin(["True", "False", "TRUE", "FALSE"]).all():
            return cells.truths(given).infer_objects()
        try:
            values = cells.numbers(given, self.decimal, self.separator)
        except InputError:
            return given
        if (
            values[distinct.index].isna().any()
            or distinct.astype(str).str.match(r"0\d|\d{16}").any()
        ):
            return given
        return (
            values.astype(np.int64) if ((values % 1 == 0) & (abs(values) < 1e15)).all() else values
        )

    def _refuse(self, name: str, faults: pd.Series, remedy: str) -> None:
        for row in self.table.index[faults.to_numpy(bool)][:1]:
            value = self.table.at[row, name]
            more = f" ({faults.sum() - 1:,} more are like it)" if faults.sum() > 1 else ""
            found = "is empty" if pd.isna(value) else f"has {str(value)!r}"
            raise InputError(f"row {row}, column {name!r} {found}{more}. {remedy}.")


def _as_played(keys: pd.DataFrame) -> pd.Index:
    """Return the rows with each person's problems in the order of a count that runs through all."""
    people = pd.factorize(keys["participant"])[0]
    return keys.index[np.lexsort((keys["trial"], people))]


def _cleaned(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table without its empty rows and nameless empty columns, and with tidy cells."""
    kept: dict[str, pd.Series] = {}
    for place, (name, column) in enumerate(table.items(), start=1):
        name, values = GUARDED.sub("", str(name)), cells.tidy(column)
        if name in kept:
            raise InputError(f"two columns are named {name!r}. Rename one.")
        if not name and place == table.shape[1] and "separator" in table.attrs:
            for row in values.dropna().index[:1]:
                raise InputError(f"row {row} has more cells than the header. Quote or remove them.")
        elif name or values.notna().any():
            kept[name or f"column_{place}"] = values
    cleaned = pd.DataFrame(kept).dropna(how="all")
    # Files that were joined end to end repeat their header.
    repeats = np.logical_and.reduce([cleaned[name].eq(name) for name in cleaned.columns[:3]])
    if (cleaned := cleaned[~repeats] if len(cleaned) else cleaned).empty:
        raise InputError("it has no trials. Give a row for each, under the header.")
    return cleaned
