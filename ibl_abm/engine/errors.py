"""Naming the class and the trial in which something went wrong."""

from dataclasses import FrozenInstanceError

import numpy as np

from ibl_abm.core.errors import InputError, pass_on_interrupt
from ibl_abm.core.parameters import Parameterised


def blamed(error: Exception, owner: Parameterised, trial: int) -> Exception:
    """Return the error with its place added. It keeps its type and its traceback."""
    pass_on_interrupt(error)
    place = f"{_name(owner)}, trial {trial}"
    if isinstance(error, InputError):
        error.args = (f"{place}: {error}",)
    else:
        error.add_note(f"In {place}. {_remedy(error, owner)}".strip())
    return error


def is_blamed(error: Exception, owner: Parameterised) -> bool:
    """Return whether `blamed` has named this policy or problem in an error."""
    texts = str(error), *(note.removeprefix("In ") for note in getattr(error, "__notes__", ()))
    return any(text.startswith(f"{_name(owner)}, trial ") for text in texts)


def _name(owner: Parameterised) -> str:
    """Name what it wraps too, since the fault may lie there."""
    return " around ".join(type(part).__name__ for part in owner.parts())


def _remedy(error: Exception, owner: Parameterised) -> str:
    if isinstance(error, FrozenInstanceError):
        return (
            "A policy or problem is shared by all, so it cannot change. "
            "Keep values that change in a running state: see initial_state."
        )
    if isinstance(error, ValueError) and "read-only" in str(error):
        return "The batch's arrays are shared. Change a copy."
    per_row = [name for name, value in owner.parameters.items() if isinstance(value, np.ndarray)]
    if per_row and isinstance(error, ValueError | TypeError):
        return (
            f"Here {', '.join(per_row)} has a value for each row. "
            "Use NumPy on it: np.where, not `if`, and np.exp, not math.exp."
        )
    return ""
