"""Naming the class and the trial in which something went wrong."""

from dataclasses import FrozenInstanceError

from ibl_abm.errors import InputError


def blamed(error: Exception, owner: object, trial: int) -> Exception:
    """Return the error with its place added. It keeps its type and its traceback."""
    place = f"{type(owner).__name__}, trial {trial}"
    if isinstance(error, InputError):
        error.args = (f"{place}: {error}",)
    elif isinstance(error, FrozenInstanceError):
        error.add_note(f"In {place}. A policy or problem is shared by all, so it cannot change.")
    else:
        error.add_note(f"In {place}.")
    return error
