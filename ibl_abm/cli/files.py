"""The files that commands read."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ibl_abm.cli.options import READING

if TYPE_CHECKING:
    from ibl_abm.trials.table import Trials


def read(file: Path, given: dict[str, Any]) -> "Trials":
    """Read trials by the options of `options.reading`, which are taken out of `given`."""
    from ibl_abm.reading.archives import read_tpt
    from ibl_abm.reading.reader import read_trials

    own = {name: given.pop(name) for name in READING}
    return read_tpt(file) if file.suffix.lower() == ".zip" else read_trials(file, **own)
