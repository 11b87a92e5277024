"""Putting instances into memory: a warning, a description, or experience from before the run."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.core.parameters import Range
from ibl_abm.engine.engine import Engine
from ibl_abm.engine.history import Option
from ibl_abm.engine.payoffs import OUTCOME
from ibl_abm.engine.policy import uses_memory
from ibl_abm.engine.scene import coded, gathered


def tell(
    engine: Engine,
    rows: Array,
    option: Option,
    outcome: float,
    situation: Mapping[str, Any] | None,
    time: int | None,
) -> None:
    """Store an instance for some rows; by default at the time of the trial just completed."""
    history, policies = engine.history, engine.population.policies
    place, memory = f"An instance for {option!r}", history.memory
    if option not in history.options:
        raise unknown("option", option, history.options, "An instance for memory")
    outcome = OUTCOME.check(outcome, f"{place}: the outcome")
    past = Range(0, history.completed, whole=True)
    time = history.completed if time is None else past.check(time, f"{place}: the time")
    if history.places.version:  # those who came later cannot have seen it
        rows = rows[(history.places.born[rows] <= time) & (history.places.ids[rows] > 0)]
    for index in np.unique(policies.which[rows]).tolist():
        policy = policies.values[index]
        if not uses_memory(policy):
            raise InputError(
                f"{type(policy).__name__} does not use instance memory, so an instance put there "
                "would have no effect. Use a policy built on IBL."
            )
    try:
        codes = coded(memory.situations, gathered([situation or {}]), [option], 1)
        known = memory.situations.ids(codes).item() if codes else 0
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    if known:
        history.index_memory()
    history.backdated |= time < history.completed
    history.memory.forget_from(history.completed + 1)
    history.memory.tell(time, rows, history.options.index(option), outcome, known)
    history.priors.add(history.completed, rows, np.full(len(rows), outcome))
