"""`Batch`, which adds published quantities and running state to its base classes."""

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
    """Many participants on one trial, as a policy or a problem sees them.

    Each participant is called a row. Arrays have the options on the first axis and the rows on the
    last axis. A value "by row" has one entry for each participant. A policy gets the outcomes that
    were seen, and a problem gets the outcomes that were paid.

    Attributes:
        options: The names of the options.
        trial: The number of this trial, counting from 1.
        size: The number of rows.
        feedback: What this trial shows: "partial", "full" or "none". A problem may change it.
        ending: Whether this trial is the participant's last, by row. A problem may set it.
        delay: How many trials late the outcome is shown, for all or by row. A problem may set it.
        earlier_trials: For a problem, how many trials were played before its block began.
        decided: For a problem, the batches in which the policies chose.
    """

    feedback = "partial"
    ending: Array | None = None
    delay: Any = None
    earlier_trials = 0
    decided: Sequence["Batch"] = ()

    def before_choices(self) -> Self:
        """Prepare and return the batch for `situations` and `offers`. The engine calls this."""
        self.knows_choices, self._draws = False, 1 << 19
        return self

    def published(self, name: str) -> Floats:
        """Read, in a problem, a quantity that the policies published on this trial.

        Args:
            name: The name of a quantity that has one value for each row.

        Returns:
            The value by row, with NaN where the row's policy did not publish the quantity.
        """
        values = np.full(self.cohort.history.rows, np.nan)
        for batch in self.decided:
            values[batch.cohort.index] = batch.quantities.get(name, np.nan)
        return values[self.cohort.index]

    def publish(self, name: str, values: ArrayLike) -> None:
        """Make a quantity available to `explain()` and to `record=`.

        Args:
            name: The name under which the quantity is shown and recorded.
            values: One value for all, a value by row, or a value by option and row.

        Raises:
            InputError: If the values have any other shape.
        """
        values = np.array(values)
        if values.shape not in ((), (self.size,), (len(self.options), self.size)):
            raise InputError(
                f"{name!r} has the shape {values.shape}. Publish one value, one for each of the "
                f"{self.size} rows, or one for each option and row."
            )
        self.quantities[name] = values

    def columns(self, name: str, values: Array) -> dict[str, Array]:
        """Lay out a quantity as columns of the trials.

        Args:
            name: The name of the quantity.
            values: The values by row, or by option and row.

        Returns:
            A dict with one column called `name`, or a column `name_option` for each option.
        """
        if values.ndim < 2:
            return {name: values}
        return {f"{name}_{option}": row for option, row in zip(self.options, values, strict=True)}

    def state(self, owner: Parameterised) -> State:
        """Get the running state of a policy or problem at the start of this trial.

        Args:
            owner: The policy or problem that defines the state, usually `self`.

        Returns:
            A dict by name, whose arrays are read-only and have the rows on the last axis.

        Raises:
            InputError: If the owner has no `initial_state`, or returns a state that is not valid.
        """
        state = self.cohort.states.at(owner, self.trial, self._for_state)
        self.cohort.kept["last blends"] = self.trial, self.blends
        return state

    def advance_states(self) -> None:
        """Compute the states for the next trial. The engine calls this after the payoffs."""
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
