"""The files that commands read."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ibl_abm.cli.options import READING
from ibl_abm.core.errors import InputError

if TYPE_CHECKING:
    from ibl_abm.data.trials import Trials


def read(paths: Sequence[Path], given: dict[str, Any]) -> Trials | None:
    """Read trials by the options of `options.reading`, which are taken out of `given`."""
    from ibl_abm.data.readers.archives import is_tpt, read_tpt
    from ibl_abm.data.readers.questions import UnclearFileError
    from ibl_abm.data.readers.reader import read_trials

    own = {name: given.pop(name) for name in READING}
    if not paths or (len(paths) == 1 and is_tpt(paths[0])):
        if any(own.values()):
            what = "The tournament's archive needs none" if paths else "There is no file to read"
            raise InputError(f"Options for reading a file were given. {what}: leave them out.")
        return read_tpt(paths[0]) if paths else None
    own["options"] = own["options"] or None
    try:
        return read_trials(paths, **own)
    except UnclearFileError as error:
        raise InputError(error.worded(for_command=True)) from None


def required(paths: Sequence[Path], given: dict[str, Any]) -> Trials:
    """Read the trials of a command that cannot go without."""
    trials = read(paths, given)
    assert trials is not None
    return trials
