"""Reads one file as a table of cells, with the rows numbered as they are in the file."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
lazy from bs4 import UnicodeDammit
lazy from pyarrow import Table, parquet

from ibl_abm.core.errors import InputError, unknown
from ibl_abm.data.readers.formats import refuse_unread
from ibl_abm.data.readers.questions import Question, UnclearFileError

MAX_BYTES = 500_000_000
MAX_ROWS = 20_000_000
_BYTES_A_ROW = 100  # of a Parquet file with the most rows, in memory

HeaderScore = Callable[[Sequence[str]], int]
"""How much a row looks like the header; 0 for not at all."""

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_SEPARATORS = (",", ";", "\t", "|", " ")
_HEAD = 50  # lines in which to look for the header


def read_table(path: Path, score: HeaderScore, sheet: str | None = None) -> pd.DataFrame:
    """Return the table in a text file, a workbook or a Parquet file."""
    with opening(path):
        refuse_unread(path)
        if path.suffix.lower() in WORKBOOKS:
            return _workbook(path, score, sheet)
        if path.suffix.lower() == ".parquet":
            return numbered(read_parquet(path).to_pandas())
        return _text(path, score)


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Check a file's size, and turn whatever a library raises about it into an `InputError`."""
    try:
        _check_size(path)
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        reason = str(error).strip().rstrip(".")
        raise InputError(
            f"cannot read it: {reason}. Correct that, or save or download the file again."
        ) from None


def _check_size(path: Path) -> None:
    """Raise if there is no such file, or if it is too large, packed or unpacked."""
    if not path.is_file():
        raise InputError("there is no such file. Check the name and the folder.")
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > MAX_BYTES:
        raise InputError(f"it holds {size:,} bytes, and at most {MAX_BYTES:,} are read. Split it.")


def read_parquet(path: Path, most_rows: int = MAX_ROWS) -> Any:
    """Return an Arrow table, unless it would be too large."""
    with parquet.ParquetFile(path, page_checksum_verification=True) as file:
        rows, columns = file.metadata.num_rows, file.metadata.num_columns
        most, size, batches = _BYTES_A_ROW * max(MAX_ROWS, min(rows, most_rows)), 0, []
        # Its size on disk says little: one long text may stand for millions.
        if rows <= most_rows and rows * columns * 8 <= most:
            for batch in file.iter_batches(4096):
                if (size := size + batch.nbytes) > most:
                    break
                batches.append(batch)
        if sum(map(len, batches)) < rows:
            raise InputError(
                f"its {rows:,} rows of {columns:,} columns are too much to read at once. Split it "
                "into smaller files."
            )
        return Table.from_batches(batches, file.schema_arrow)


def numbered(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a DataFrame with named index levels as columns, and rows numbered from 1."""
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(named) if named else frame
    return frame.set_axis(range(1, len(frame) + 1)).rename(columns=str)


def _text(path: Path, score: HeaderScore) -> pd.DataFrame:
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    refuse_unread(path, text[:100])
    if "\0" in text:
        raise InputError(
            "it is not text in UTF-8, Windows-1252 or UTF-16 with a byte-order mark. Export it "
            "from the program that made it, as CSV in UTF-8."
        )
    if path.suffix.lower() in (".json", ".jsonl") or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return _json(text)
    lines = io.StringIO(text, newline=None)
    head = [lines.readline() for _ in range(_HEAD)]
    readings = [
        (place, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
        for place, line in enumerate(head)
        for separator in _SEPARATORS
        if separator != " " or not any(other in line for other in _SEPARATORS[:-1])
    ]
    place, separator, names = readings[_header((cells for _, _, cells in readings), score)]
    lines.seek(0)
    for _ in range(place + 1):
        lines.readline()
    # R leaves the header of its row names out, and others end each row with a separator.
    body = [cells for at, used, cells in readings if at > place and used == separator and cells]
    if {len(cells) for cells in body} == {len(names) + 1} and any(x[-1].strip() for x in body):
        names = ["", *names]
    # One column to spare, so that a row with too many cells is noticed and not cut short.
    table = pd.read_csv(
        lines,
        sep=separator,
        names=range(len(names) + 1),
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    table = _with_header(table, [*names, ""], place + 2)
    table.attrs["separator"] = separator
    return table


def _json(text: str) -> pd.DataFrame:
    """Return a list of records, or a list on each line, as servers for online studies save them."""
    decoder, records, lists, place = json.JSONDecoder(), [], 0, 0
    while start := re.compile(r"\S").search(text, place):
        found, place = decoder.raw_decode(text, start.start())
        if isinstance(found, dict):
            inner = [
                x for x in found.values() if isinstance(x, list) and x and isinstance(x[0], dict)
            ]
            about = {key: x for key, x in found.items() if not isinstance(x, list | dict)}
            found = [about | x for x in max(inner, key=len)] if inner else found
        lists += isinstance(found, list)
        records += [(lists, x) for x in found] if isinstance(found, list) else [(lists, found)]
    if not records or not all(isinstance(record, dict) for _, record in records):
        raise InputError("it is JSON, but not a list of records. Give one record for each trial.")
    table = pd.json_normalize([record for _, record in records]).astype(object)
    table = table.map(lambda cell: json.dumps(cell) if isinstance(cell, list) else cell)
    if lists > 1 and "line" not in table:
        table["line"] = [line for line, _ in records]
    return numbered(table.astype(object))


def _workbook(path: Path, score: HeaderScore, sheet: str | None) -> pd.DataFrame:
    with warnings.catch_warnings():
        # That is about pandas's call, not ours.
        warnings.filterwarnings("ignore", "The default load_merged_cells")
        with pd.ExcelFile(path, engine="calamine") as file:
            book: Any = file.book
            for name in file.sheet_names:
                row, column = book.get_sheet_by_name(name).end or (0, 0)
                if row * column > MAX_BYTES / 8:
                    raise InputError(
                        f"the sheet {name!r} has a cell in row {row + 1:,}, column {column + 1:,}: "
                        "the sheet is too large. Delete that cell, or save the trials as CSV."
                    )
            sheets = pd.read_excel(file, None, header=None, dtype=object, na_filter=False)
    if sheet is not None and sheet not in sheets:
        raise unknown("sheet", sheet, sheets)
    heads = {name: cells.head(_HEAD).map(str).to_numpy().tolist() for name, cells in sheets.items()}
    found = [sheet] if sheet else [name for name in heads if any(map(score, heads[name]))]
    if len(found) > 1:
        answers = [(f"For {name!r}", {"sheet": name}) for name in found]
        raise UnclearFileError([Question("several sheets hold trials.", answers)])
    name = found[0] if found else next(iter(sheets))
    place = _header(heads[name], score)
    return _with_header(sheets[name][place + 1 :], heads[name][place], place + 2)


def _header(rows: Iterable[Sequence[str]], score: HeaderScore) -> int:
    """Return the place of the header: the first of the best, so as to pass over a title."""
    listed = list(rows)
    widths = [max((at for at, x in enumerate(row, 1) if x.strip()), default=0) for row in listed]
    if not any(widths):
        raise InputError("it is empty. Give a table with a header, and a row for each trial.")
    return max(range(len(listed)), key=lambda place: (score(listed[place]), widths[place]))


def _with_header(table: pd.DataFrame, names: Sequence[str], first_row: int) -> pd.DataFrame:
    rows = pd.RangeIndex(first_row, first_row + len(table))
    if not isinstance(table.index, pd.RangeIndex):  # pandas took the surplus cells for an index
        raise InputError(
            f"row {first_row} has more cells than the header. Remove the extra cells, or put "
            "quotation marks around any text that contains the separator."
        )
    return table.set_axis(rows).set_axis([name.strip() for name in names], axis=1)
