"""`Batch`: the layers below, with published quantities and running state."""

import zlib
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import Parameterised
from ibl_abm.engine.batch.choice_rules import Choosing
from ibl_abm.engine.batch.state import State


class Batch(Choosing):
    """Some participants on one trial. Options are on the first axis of arrays, rows on the last.

    Attributes:
        feedback: What this trial shows: "partial", "full" or "none". A problem may change it.
        ending: A problem may set it, by row, to whether this trial is that participant's last.
        delay: A problem may set it, for all or by row, to how many trials late the outcome shows.
        earlier_trials: For a problem, how many trials were played before its block began.
        decided: For a problem, the batches in which the policies chose.
    """

    feedback = "partial"
    ending: Array | None = None
    delay: Any = None
    earlier_trials = 0
    decided: Sequence["Batch"] = ()

    def before_choices(self) -> Self:
        """Make this the batch in which a problem sets the scene, with draws of its own."""
        self.knows_choices, self._draws = False, 1 << 19
        return self

    def published(self, name: str) -> Floats:
        """Return, for a problem, what each row's policy has just published; NaN if it did not."""
        values = np.full(self.cohort.history.rows, np.nan)
        for batch in self.decided:
            values[batch.cohort.index] = batch.quantities.get(name, np.nan)
        return values[self.cohort.index]

    def publish(self, name: str, values: ArrayLike) -> None:
        """Name a quantity for `explain()` and `record=`: a value by row, or by option and row."""
        values = np.array(values)
        if values.shape not in ((), (self.size,), (len(self.options), self.size)):
            raise InputError(
                f"{name!r} has the shape {values.shape}. Publish one value, one for each of the "
                f"{self.size} rows, or one for each option and row."
            )
        self.quantities[name] = values

    def columns(self, name: str, values: Array) -> dict[str, Array]:
        """Return a quantity as columns of the trials: one, or one for each option."""
        if values.ndim < 2:
            return {name: values}
        return {f"{name}_{option}": row for option, row in zip(self.options, values, strict=True)}

    def state(self, owner: Parameterised) -> State:
        """Return the running state of a policy or problem at the start of this trial, read-only."""
        state = self.cohort.states.at(owner, self.trial, self._for_state)
        self.cohort.kept["last blends"] = self.trial, self.blends
        return state

    def advance_states(self) -> None:
        """Work out the states that follow this trial. The engine calls this once it is paid."""
        self.cohort.states.advance(self.trial, self._for_state)

    def _for_state(self, label: str, trial: int) -> "Batch":
        batch = Batch(self.cohort, max(trial, 1), played=trial > 0)
        batch.knows_choices, batch._for_a_state = trial > 0, True
        for at, blends in (self.cohort.kept.get("last blends", (0, {})), (self.trial, self.blends)):
            if at == trial > 0:
                batch.blends = blends
        # Draws of its own, which are the same whether the trial is live or replayed.
        batch._draws = zlib.crc32(f"{label} {trial > 0}".encode()) << 20
        return batch
