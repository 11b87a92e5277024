"""Writing results so that a failure leaves what was there before."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from ibl_abm.errors import InputError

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
def staged(folder: Path, replacing: Iterable[str] = ()) -> Iterator[Path]:
    """Lend an empty folder, whose files replace those in `folder` once all are complete.

    Any of `replacing` that was not written is from an earlier run, and is removed with the rest.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".unfinished-") as name:
            yield Path(name)
            written = {path.name for path in Path(name).iterdir()}
            for file in written:
                Path(name, file).replace(folder / file)
            for file in set(replacing) - written:
                (folder / file).unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(folder, error) from None


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table. Text that a spreadsheet would take for a formula gets an apostrophe."""
    guarded = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        codes, values = pd.factorize(table[name])
        guarded[name] = _guarded(values).array.take(codes, allow_fill=True)
    guarded.to_csv(path, index=False, header=list(_guarded(table.columns)))


def _guarded(values: Iterable[object]) -> pd.Series:
    return pd.Series(list(values), dtype=object).replace(_FORMULA, "'", regex=True)


def _unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot write in {folder}: {error.strerror or error}. "
        "Choose a folder that you can write in, with room to spare."
    )
