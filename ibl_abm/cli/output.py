"""What a command writes: checked before the work, and saved with a record of how it was made."""

import hashlib
import json
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import click
import pandas as pd

from ibl_abm.core.distributions import shown
from ibl_abm.core.errors import InputError
from ibl_abm.core.files import check_writable, staged, write_csv
from ibl_abm.core.installation import DATA, versions

RECORD = "run.json"
FORMAT = 1

_OUTPUTS, _SEEDS = ("out", "plot"), ("seed", "rng")


class Output:
    """Some files in a folder, the last of which is the record.

    Make it before the work: it refuses a place that cannot be written, and hashes the input.
    """

    def __init__(self, folder: Path, names: Sequence[str], option: str = "--out") -> None:
        self._folder, self._names = folder, names
        self._context = click.get_current_context()
        self._options = {k: x for k, x in self._context.params.items() if k not in _OUTPUTS}
        check_writable(folder, names)
        inputs = list(_files_in(self._options))
        for path in (folder / name for name in names):
            if path.exists() and any(map(path.samefile, inputs)):
                raise click.BadParameter(
                    f"{path} is the data file. Choose another.", None, None, option
                )
        self._hashes = {str(path): _sha256(path) for path in inputs}
        self._hashes["the shipped tpt-summary"] = _sha256(DATA / "tpt-summary")

    def command(self, seed: int) -> str:
        """Return the command line, with the seed if that was left out."""
        has_seed = any(self._options.get(name) is not None for name in _SEEDS)
        added = [] if has_seed else ["--seed", str(seed)]
        return shlex.join(["ibl-abm", *self._context.meta["arguments"], *added])

    def _write_record(self, folder: Path, seed: int, parameters: Mapping[str, Any]) -> None:
        record = {
            "format": FORMAT,
            "command": self.command(seed),
            "seed": seed,
            "options": {k: x for k, x in sorted(self._options.items()) if k not in _SEEDS},
            "parameters": parameters,
            "input_sha256": self._hashes,
            "versions": versions(),
        }
        text = json.dumps(
            record, indent=2, default=lambda x: str(x) if isinstance(x, Path) else shown(x)
        )
        (folder / self._names[-1]).write_text(text + "\n", encoding="utf-8")


class Folder(Output):
    """A report's folder. What an earlier run left there is kept, under `earlier`."""

    def __init__(self, folder: Path, names: Iterable[str], record: str = RECORD) -> None:
        super().__init__(folder, [*names, record])

    @contextmanager
    def writing(self, seed: int, **parameters: Any) -> Iterator[Path]:
        """Lend a folder to write in."""
        with staged(self._folder, self._names, keep=True) as folder:
            yield folder
            self._write_record(folder, seed, parameters)


class File(Output):
    """A file that the user named, which is replaced. With no path, nothing is written."""

    def __init__(
        self, path: Path | None, suffixes: Sequence[str] = (".csv",), option: str = "--out"
    ) -> None:
        self.path = path
        if path is None:
            return
        if path.suffix.lower() not in suffixes:
            fault = f"got {path}. End it in {' or '.join(suffixes)}."
            raise click.BadParameter(fault, None, None, option)
        super().__init__(path.parent, [path.name, f"{path.name}.{RECORD}"], option)

    def write(self, save: Any, seed: int, **parameters: Any) -> None:
        """Write a table, or whatever a function saves at the path that it is given."""
        if self.path is not None:
            with staged(self._folder, self._names) as folder:
                place = folder / self.path.name
                (partial(write_csv, save) if isinstance(save, pd.DataFrame) else save)(place)
                self._write_record(folder, seed, parameters)
            click.echo(f"Wrote {self.path}")


def _files_in(value: Any) -> Iterator[Path]:
    """Yield the data files and Python files that options name."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _files_in(item)
    elif isinstance(value, str) and ".py" in value:
        yield from _files_in(Path(value[: value.rindex(".py") + 3]))
    elif isinstance(value, Path) and value.is_file():
        yield value
    elif isinstance(value, Path):
        from ibl_abm.data.readers.files import listed

        with suppress(InputError):  # the reader says what is wrong
            yield from (path for path in listed(value) if path.is_file())


def _sha256(path: Path) -> str:
    """Hash a file, or the hashes of a folder's tables."""
    if path.is_dir():
        tables = sorted(x for x in path.iterdir() if x.suffix in (".csv", ".txt"))
        return hashlib.sha256("".join(map(_sha256, tables)).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
