"""Putting instances into memory: a warning, a description, or experience from before the run."""

import numpy as np

from ibl_abm.arrays import Array
from ibl_abm.engine.paying import OUTCOME
from ibl_abm.engine.roster import Roster
from ibl_abm.errors import InputError, unknown
from ibl_abm.history import History, Option
from ibl_abm.policies.base import Policy


def tell(
    history: History, policies: Roster[Policy], rows: Array, option: Option, outcome: float
) -> None:
    """Store an instance for some rows, at the time of the trial just completed."""
    if option not in history.options:
        raise unknown("option", option, history.options, "An instance for memory")
    outcome = OUTCOME.check(outcome, f"The outcome of an instance for {option!r}")
    for index in np.unique(policies.which[rows]).tolist():
        policy = policies.values[index]
        if not any(getattr(part, "reads_memory", False) for part in policy.parts()):
            raise InputError(
                f"{type(policy).__name__} does not use instance memory, so an instance put there "
                "would have no effect. Use a policy built on IBL."
            )
    history.memory.forget_from(history.completed + 1)
    history.memory.tell(history.completed, rows, history.options.index(option), outcome)
