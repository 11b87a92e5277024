"""`read_trials`, which reads a table with a row for each trial."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.core.errors import InputError, unknown
from ibl_abm.data import storage
from ibl_abm.data.facts import FACTS, OPTIONS, SITUATION, attributes_in, situation_fact
from ibl_abm.data.grid import CORE, MAX_CELLS
from ibl_abm.data.readers import cells, files, numbering, sources
from ibl_abm.data.readers.blocks import find_blocks
from ibl_abm.data.readers.choices import choices_of, forced_of
from ibl_abm.data.readers.episodes import find_episodes
from ibl_abm.data.readers.files import FILE, File, naming
from ibl_abm.data.readers.names import USUAL, header_score
from ibl_abm.data.readers.outcome_columns import find_outcome
from ibl_abm.data.readers.outcomes import (
    checked_outcomes,
    feedback_of,
    forgone_of,
    outcomes_of,
)
from ibl_abm.data.readers.questions import UnclearFileError
from ibl_abm.data.readers.roles import find_roles, with_loops_joined
from ibl_abm.data.readers.rows import keep_trials, keep_where
from ibl_abm.data.readers.sheet import Columns, Sheet, names_in
from ibl_abm.data.trials import Trials


def read_trials(
    source: File | Sequence[File] | pd.DataFrame,
    columns: Columns | None = None,
    *,
    where: Mapping[str, Any] | None = None,
    missed: Collection[Any] = (),
    options: Sequence[Any] | None = None,
    situation: Sequence[str] = (),
    decimal: str | None = None,
    sheet: str | None = None,
) -> Trials:
    """Read people's trials from CSV, TSV, JSON, Excel or Parquet files, or from a DataFrame.

    Columns with usual names, such as "subject" or "reward", are recognised automatically. If the
    data could be understood in several ways, the error lists each question with the arguments that
    answer it. When the trials are replayed or fitted, memory restarts with each `problem`.

    Args:
        source: A file, a folder, a pattern such as "data/*.csv", a list of these, or a DataFrame.
            If there is no participant column, each file is one person.
        columns: A dict from a role to the name of the column with that role, such as {"choice":
            "key"}. The roles are participant, problem, trial, choice, outcome, gain, loss, forgone,
            feedback, forced, offered and payoffs. None says that no column has the role. The
            participant and the problem may each be a list of columns. `offered` is a list of the
            columns that name the open options; if the response is a position, give a dict from each
            response to such a column. `payoffs` is a dict from each choice to the column with its
            payoff.
        where: A dict from a column to the value, or list of values, that a row must have to count
            as a trial. None matches a blank, and "*" matches anything but a blank.
        missed: The values in the choice column, such as -1, that mean that no choice was made. A
            blank choice always counts as missed.
        options: The names of all the options. Give them if some option was never chosen.
        situation: The columns that participants saw as attributes of each trial.
        decimal: The decimal mark, "." or ",". Give it if a number such as 1,250 is ambiguous.
        sheet: The name of the sheet to read, if a workbook has trials on several sheets.

    Returns:
        The `Trials`, with all other columns kept. Call their `describe` method to check how the
        data were understood.

    Raises:
        InputError: If a file or a cell cannot be read, if an argument does not fit the data, or if
            the data could be understood in several ways.

    Examples:
        >>> import pandas as pd
        >>> from ibl_abm import read_trials
        >>> table = pd.DataFrame(
        ...     {
        ...         "subject": ["ann", "ann", "bo", "bo"],
        ...         "key": ["left", "right", "left", "left"],
        ...         "reward": [0, 1, 1, 0],
        ...     }
        ... )
        >>> trials = read_trials(table, columns={"choice": "key"})
        >>> trials.rate("left", by="participant").to_dict()
        {'ann': 0.5, 'bo': 1.0}
    """
    if decimal not in (None, ".", ","):
        raise unknown("decimal mark", decimal, ".,")
    if not isinstance(given := {} if columns is None else columns, Mapping):
        raise InputError(f"columns is {columns!r}. Give a dict, as in {{'choice': 'response'}}.")
    with naming(source):
        if isinstance(source, pd.DataFrame):
            table = files.table_of(sources.numbered(source))
        elif saved := _saved(paths := files.listed(source)):
            if given or where or missed or options or situation:
                raise InputError(
                    "it was saved as Trials, and needs no options. Leave them out, or apply "
                    "them to its table: read_trials(read_trials(path).to_frame(), ...)."
                )
            return saved[0] if len(saved) == 1 else Trials.concat(saved)
        else:
            named = [name for names in given.values() for name in names_in(names)]
            table = files.read_files(paths, partial(header_score, named=named), sheet)
            if len(paths) > 1 and not given and _is_ours(table.cells):  # each is a run of its own
                how = {"where": where, "missed": missed, "options": options, "situation": situation}
                return Trials.concat([read_trials(path, **how) for path in paths])  # type: ignore[arg-type]
        if not given and _is_ours(table.cells):
            given = {
                role: role
                if role in (*CORE, "feedback", "forced") and role in table.cells
                else None
                for role in USUAL
            }
        reading = Sheet(table if "choice" in given else with_loops_joined(table), given, decimal)
        try:
            trials = _trials(reading, where or {}, _listed(missed), options, _listed(situation))
        except InputError:
            if not reading.questions:  # if there are, the fault may be that of a wrong guess
                raise
        if reading.questions:
            raise UnclearFileError(reading.questions)
        return trials


def _listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | int | float) else list(values)


def _is_ours(table: pd.DataFrame) -> bool:
    """Return whether `Trials.save` wrote a table, so that its columns mean what they say."""
    return set(CORE) <= set(table.columns) and any(name in table for name in FACTS)


def _saved(paths: Sequence[Path]) -> list[Trials]:
    """Return the trials that `Trials.save` wrote, if it wrote all these files."""
    found = []
    for path in paths:
        with sources.opening(path):
            if path.suffix.lower() != ".parquet" or not storage.is_saved(path):
                return []
            grid, info = storage.restored(sources.read_parquet(path, MAX_CELLS))
            found.append(Trials(grid, info=info))
    return found


def _trials(
    sheet: Sheet,
    where: Mapping[str, Any],
    missed: list[Any],
    options: Sequence[Any] | None,
    situation: list[str],
) -> Trials:
    attributes = [sheet.find(name) for name in situation]
    sheet.settled.update(attributes)
    if _is_ours(sheet.table):  # a situation such as "None" is a word, and no blank
        for name in {
            x for cell in set(sheet.table.get(SITUATION, ())) for x in attributes_in(cell)
        }:
            if name in sheet.table:
                raw = sheet.source.raw[name].reindex(sheet.table.index)
                sheet.replace(
                    sheet.table.assign(**{name: sheet.table[name].fillna(raw[raw != ""])})
                )
    keep_where(sheet, where)
    find_roles(sheet)
    if not _is_ours(sheet.table):
        find_episodes(sheet, bool(attributes))
    _find_people(sheet)
    find_outcome(sheet)
    if not _is_ours(sheet.table):
        keep_trials(sheet, where)
    outcome, forced = checked_outcomes(sheet, outcomes_of(sheet), missed), forced_of(sheet)
    choice, options, is_open, payoffs = choices_of(sheet, outcome, missed, options)
    shown = feedback_of(sheet, outcome) | forgone_of(sheet, choice, is_open, options)
    frame, pauses = _keys(sheet)
    more: dict[str, Any] = forced | shown | payoffs
    if not all(own[choice.notna()].all() for own in is_open.values()):
        more |= {f"open_{option}": own for option, own in is_open.items()}
    taken = {*CORE, "feedback", "forced", *more}
    used = {
        name
        for role in (*CORE, "feedback", "forgone", "forced")
        for name in sheet.roles[role]
        if len(sheet.roles[role]) == 1
    }
    kept = {
        f"{name}_in_file" if name in taken else name: _kept(sheet, name)
        for name in sheet.table.columns
        if name not in used - set(attributes)
        and name != OPTIONS
        and (name not in more or name not in sheet.roles["payoffs"])
    }
    played = numbering.as_played(frame)
    frame = frame.assign(choice=choice, outcome=outcome, **kept | more)
    trials = Trials(frame.loc[played].drop(columns=numbering.ORDER), options)
    if attributes:
        renamed = [f"{name}_in_file" if name in taken else name for name in attributes]
        trials.grid.columns[SITUATION] = situation_fact(renamed)
    roles = {role: names for role, names in sheet.roles.items() if names}
    trials.info = {"columns": roles, "pauses": pauses, "notes": sheet.notes}
    return trials


def _find_people(sheet: Sheet) -> None:
    """Make each file one person if no column says who is who."""
    table, several = sheet.table, len(sheet.source.files) > 1
    file = sheet.groups([FILE] if several else [])
    for name in sheet.roles["participant"]:  # it may stand on one screen's row alone
        if not sheet.filled([name]).all():
            own = table[name].groupby(file)
            only = own.transform("first").where(own.transform("nunique") == 1)
            sheet.replace(
                table := table.assign(**{name: table[name].where(table[name].notna(), only)})
            )
    if not several:
        return
    (choice,) = sheet.roles["choice"]
    if not (chosen := table[choice].notna().groupby(table[FILE]).any()).all():
        raise InputError(
            f"{chosen.idxmin()} has no choice in a column {choice!r}. Leave that file out, or move "
            "it to another folder."
        )
    if not sheet.roles["participant"] and "participant" not in sheet.given:
        sheet.roles["participant"] = [FILE]


def _keys(sheet: Sheet) -> tuple[pd.DataFrame, list[str]]:
    """Return each row's participant, problem and trial, and the columns that mark pauses."""
    keys = pd.DataFrame({role: _labels(sheet, role) for role in ("participant", "problem")})
    rows = keys.groupby(["participant", "problem"], sort=False).ngroup()
    written = numbering.written(sheet)
    runs_on = written is not None and not numbering.repeats(rows, written)
    pauses = find_blocks(sheet, rows.to_numpy(), runs_on and bool(sheet.roles["problem"]))
    blocks = pd.DataFrame({name: _kept(sheet, name) for name in pauses}, keys.index)
    return keys.join(numbering.numbered(sheet, keys["participant"], rows, written, blocks)), pauses


def _labels(sheet: Sheet, role: str) -> pd.Series:
    parts = []
    for name in sheet.roles[role]:
        sheet.refuse(name, ~sheet.filled([name]), f"Fill in the {role}, or remove the row")
        values = cells.labels(pd.Series(sheet.values(name), dtype=object))
        twins = ~values.duplicated() & values.astype(str).str.casefold().duplicated()
        remedy = "Another row has this name in other capitals. Spell it the same way in every row"
        sheet.refuse(name, twins.to_numpy()[sheet.codes(name)], remedy)
        parts.append(values.take(sheet.codes(name)).set_axis(sheet.table.index))
    if len(parts) > 1:
        return reduce(lambda a, b: a.astype(str) + "/" + b.astype(str), parts)
    return parts[0] if parts else pd.Series(1, sheet.table.index)


def _kept(sheet: Sheet, name: str) -> pd.Series:
    """Return any other column: as numbers if it all is, and else as it was."""
    given, distinct = sheet.table[name], pd.Series(sheet.values(name), dtype=object)
    if given.dtype != object or not isinstance(next(iter(given.dropna()), ""), str | int | float):
        return given
    if len(distinct) and distinct.astype(str).str.lower().isin(["true", "false"]).all():
        return cells.truths(given).infer_objects()
    values = sheet.amounts(name, guess=False)
    if values is None or distinct.astype(str).str.match(r"0\d|\d{16}").any():
        return given
    return values.astype(np.int64) if ((values % 1 == 0) & (abs(values) < 1e15)).all() else values
