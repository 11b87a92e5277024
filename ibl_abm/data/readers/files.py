"""Joins the files of a folder, a pattern or a list into one table."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ibl_abm.core.errors import InputError
from ibl_abm.data.readers import cells, sources
from ibl_abm.data.readers.names import USUAL, is_named, plain
from ibl_abm.data.readers.questions import UnclearFileError

File = str | os.PathLike[str]

FILE = "file"
"""The column that says which of several files a row is from."""

MAX_FILES = 100_000
_ROWS_A_FILE = 10**9
_TABLES = (".csv", ".tsv", ".txt", ".dat", ".json", ".jsonl", ".parquet", *sources.WORKBOOKS)
_BIDS = {"sub": "participant", "ses": "session", "task": "task", "run": "run"}


@dataclass
class Table:
    """Cells, each row labelled by its file and its number there.

    Attributes:
        cells: Trimmed, with every way of writing a blank as a blank.
        raw: As they were written.
        files: Each file's name, as short as tells them apart.
    """

    cells: pd.DataFrame
    raw: pd.DataFrame
    files: Sequence[str] = ("",)
    separator: str | None = None

    def place(self, row: int) -> str:
        """Return where a person would find a row."""
        file, number = divmod(row, _ROWS_A_FILE)
        return f"row {number}" + (f" of {self.files[file]}" if len(self.files) > 1 else "")


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of what is being read before any complaint about it."""
    if isinstance(source, list | tuple):
        source = source[0] if len(source) == 1 else f"The {len(source):,} files"
    name = "The table" if isinstance(source, pd.DataFrame) else str(source)
    try:
        yield
    except UnclearFileError as error:
        raise UnclearFileError(error.questions, name) from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def listed(source: File | Sequence[File]) -> list[Path]:
    """Return the files that paths, folders and patterns stand for, each once."""
    given = [source] if isinstance(source, str | os.PathLike) else source
    if not isinstance(given, Sequence) or not all(isinstance(x, str | os.PathLike) for x in given):
        raise InputError("it is not a file. Give a path, a list of paths or a DataFrame.")
    found = {file.resolve(): file for path in given for file in _files(Path(path))}
    if not 0 < len(found) <= MAX_FILES:
        raise InputError(f"there are {len(found):,} files. Give from 1 to {MAX_FILES:,}.")
    return list(found.values())


def table_of(frame: pd.DataFrame) -> Table:
    """Return a table of cells, cleaned."""
    return Table(cells.cleaned(frame), frame, separator=frame.attrs.get("separator"))


def read_files(paths: Sequence[Path], score: sources.HeaderScore, sheet: str | None) -> Table:
    """Return the rows of all the files. A column is the same however its name is written."""
    if len(paths) == 1:
        return table_of(sources.read_table(paths[0], score, sheet))
    if (size := sum(x.stat().st_size for x in paths if x.is_file())) > sources.MAX_BYTES:
        raise InputError(f"they hold {size:,} bytes. Give at most {sources.MAX_BYTES:,} at a time.")
    root = os.path.commonpath([path.absolute() for path in paths])
    names = [path.absolute().relative_to(root).as_posix() for path in paths]
    stages = _stages([name.removesuffix(x.suffix) for name, x in zip(names, paths, strict=True)])
    frames, spellings, separators = [], dict[str, str](), set()
    for number, (path, name) in enumerate(zip(paths, names, strict=True)):
        with naming(name):
            frame = cells.named(sources.read_table(path, score, sheet))
            if frame.empty:
                raise InputError(
                    "it has no trials. Leave this file out, or move it to another folder."
                )
        separators.add(frame.attrs.get("separator"))
        if len(set(map(plain, frame.columns))) == frame.shape[1]:
            frame = frame.rename(columns=lambda x: spellings.setdefault(plain(x), x))
        entities = dict(re.findall(r"([a-z]+)-([a-zA-Z0-9]+)_", path.name))
        for key in _BIDS.keys() & entities.keys():
            if "sub" in entities and _BIDS[key] not in map(plain, frame.columns):
                frame[_BIDS[key]] = f"sub-{entities[key]}" if key == "sub" else entities[key]
        if stages and not any(is_named(x, USUAL["participant"]) for x in frame.columns):
            person, stage, count = stages[number]
            frame = frame.assign(participant=person)
            frame[stage] = frame.get(stage, count)
        frame = frame.rename(columns={FILE: f"{FILE}_in_file"})
        frame[FILE] = name.removesuffix(path.suffix)
        frames.append(frame.set_axis(frame.index + number * _ROWS_A_FILE))
    whole = pd.concat(frames)
    return Table(cells.cleaned(whole), whole, names, ";" if ";" in separators else None)


def _stages(names: list[str]) -> list[tuple[str, ...]]:
    """Split names such as P1_day2 into person, word and number, if people have several files."""
    pattern = r"(?i)(.+?)[_ -]*(day|session|sess?|run|block|visit|part)[_ -]?(\d+)"
    found = [match.groups() for name in names if (match := re.fullmatch(pattern, name))]
    repeats = len({person for person, _, _ in found}) < len(found) == len(names)
    return [(who, word.lower(), count) for who, word, count in found] if repeats else []


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        return _in_folder(path)
    if path.exists() or not re.search(r"[*?[]", str(path)):
        return [path]
    if found := _in_order([Path(x) for x in glob.glob(str(path), recursive=True)]):  # noqa: PTH207
        return found
    raise InputError("no file matches that pattern. Check the name and the folder.")


def _in_folder(folder: Path) -> list[Path]:
    """Return a BIDS folder's events, or else its tables, which must be of one kind."""
    if events := _in_order(
        list(folder.glob("sub-*/**/*_events.tsv")) or list(folder.glob("*_events.tsv"))
    ):
        return events
    for pattern in ("*", "**/*"):
        tables = [x for x in _in_order(list(folder.glob(pattern))) if x.suffix.lower() in _TABLES]
        tables = [x for x in tables if not re.match(r"(?i)readme|licen[cs]e|.*run\.json$", x.name)]
        kinds = pd.Series([path.suffix for path in tables]).value_counts().index
        if len({kind.lower() for kind in kinds}) > 1:
            raise InputError(
                f"it holds {' and '.join(kinds)} files. Say which hold the trials, with a pattern "
                f"such as '{folder / pattern}{kinds[0]}'."
            )
        if tables:
            return tables
    raise InputError(f"it holds no table. Give a folder of {', '.join(_TABLES[:3])} or JSON files.")


def _in_order(paths: list[Path]) -> list[Path]:
    """Return the files but hidden ones, with p2 before p10."""
    files = (path for path in paths if path.is_file() and not path.name.startswith((".", "~$")))
    return sorted(files, key=lambda x: re.sub(r"\d+", lambda n: n[0].zfill(20), x.as_posix()))
