"""The files that commands read and write."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ibl_abm.cli.options import READING

if TYPE_CHECKING:
    import pandas as pd

    from ibl_abm.trials.table import Trials


def read(file: Path, given: dict[str, Any]) -> "Trials":
    """Read trials by the options of `options.reading`, which are taken out of `given`."""
    from ibl_abm.reading.archives import read_tpt
    from ibl_abm.reading.reader import read_trials

    own = {name: given.pop(name) for name in READING}
    return read_tpt(file) if file.suffix.lower() == ".zip" else read_trials(file, **own)


def check_out(
    path: Path | None, option: str = "--out", suffixes: tuple[str, ...] = (".csv",)
) -> None:
    """Raise now if a file could not be written later."""
    from ibl_abm.output import check_writable

    if path is None:
        return
    if path.suffix.lower() not in suffixes:
        raise click.BadParameter(
            f"got {path}. End it in {' or '.join(suffixes)}.", None, None, option
        )
    check_writable(path.parent, [path.name])


def check_apart(source: Path | None, *outputs: Path | None) -> None:
    """Raise if an output would replace the data."""
    for out in outputs:
        if source and out and source.exists() and out.exists() and out.samefile(source):
            raise click.BadParameter(
                f"{out} is the data file. Choose another.", None, None, "--out"
            )


def write(table: "pd.DataFrame", path: Path | None) -> None:
    """Write a table, if a place was given."""
    from ibl_abm.output import staged, write_csv

    if path:
        with staged(path.parent) as folder:
            write_csv(table, folder / path.name)
        click.echo(f"Wrote {path}")
