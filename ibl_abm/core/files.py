"""Writing results so that a failure leaves what was there before."""

import filecmp
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path
from typing import BinaryIO

import pandas as pd
lazy from filelock import SoftFileLock, Timeout

from ibl_abm.core.errors import InputError

# A spreadsheet would run such a cell. One that starts with the guard itself gets another.
_FORMULA = r"^(?='*[=+\-@\t\r])"
GUARDED = re.compile(r"^'(?='*[=+\-@\t\r])")
"""The apostrophe that `write_csv` adds."""


def check_writable(folder: Path, names: Iterable[str]) -> None:
    """Raise now if these files could not be written later. Nothing is created."""
    try:
        existing = next(
            path for path in (folder, *folder.absolute().parents) if os.path.lexists(path)
        )
        with tempfile.NamedTemporaryFile(dir=existing):
            pass
        taken = [folder / name for name in names if (folder / name).is_dir()]
    except OSError as error:
        raise _unwritable(folder, error) from None
    if taken:
        raise InputError(f"Cannot write {taken[0]}: it is a folder. Choose another name.")


@contextmanager
def staged(folder: Path, names: Sequence[str], keep: bool = False) -> Iterator[Path]:
    """Lend an empty folder, whose files replace these in `folder` once all are complete.

    One that was not written is removed. The last goes first and comes back last, so if it is
    there, the others belong with it. With `keep`, what is replaced is copied to `earlier/N`.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".unfinished-") as temporary:
            yield (new := Path(temporary))
            _flush(new)
            with _alone_in(folder):
                if keep:
                    _keep(folder, new, names)
                _move_in(folder, new, names)
    except OSError as error:
        raise _unwritable(folder, error) from None


def _alone_in(folder: Path) -> AbstractContextManager[object]:
    """Make commands that finish together take turns."""
    lock = SoftFileLock(path := folder / ".unfinished-lock", timeout=60)
    try:
        return lock.acquire()
    except Timeout:  # moving files takes a moment, so the holder was killed, on another machine
        path.unlink(missing_ok=True)
        return lock.acquire()


def _move_in(folder: Path, new: Path, names: Sequence[str]) -> None:
    if len(names) > 1:
        (folder / names[-1]).unlink(missing_ok=True)
    for name in names:
        if (new / name).exists():
            (new / name).replace(folder / name)
        else:
            (folder / name).unlink(missing_ok=True)


def _keep(folder: Path, new: Path, names: Sequence[str]) -> None:
    old = [name for name in names if (folder / name).exists()]
    if len(filecmp.cmpfiles(folder, new, old, shallow=False)[0]) < len(old):
        (copies := new / "earlier").mkdir()
        for name in old:
            shutil.copyfile(folder / name, copies / name)
        _flush(copies)
        (earlier := folder / "earlier").mkdir(exist_ok=True)
        copies.rename(next(x for n in count(1) if not (x := earlier / str(n)).exists()))


def _flush(folder: Path) -> None:
    """See that its files are on the disk. Some file systems report being full only now."""
    for path in folder.iterdir():
        with path.open("rb+") as file:
            os.fsync(file)


def write_csv(table: pd.DataFrame, path: Path | BinaryIO) -> None:
    """Write a table. Text that a spreadsheet would take for a formula gets an apostrophe."""
    guarded = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        codes, values = pd.factorize(table[name])
        guarded[name] = _guarded(values).array.take(codes, allow_fill=True)
    guarded.to_csv(path, index=False, header=list(_guarded(table.columns)))


def _guarded(values: Iterable[object]) -> pd.Series:
    return pd.Series(
        [re.sub(_FORMULA, "'", x) if isinstance(x, str) else x for x in values], dtype=object
    )


def _unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot write in {folder}: {error.strerror or error}. "
        "Choose a folder that you can write in, with room to spare."
    )
