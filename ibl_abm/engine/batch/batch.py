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
from ibl_abm.engine.episodes import Steps


class Batch(Choosing):
    """Many participants on one trial, as a policy or a problem sees them.

    Each participant is called a row. Arrays have the options on the first axis and the rows on the
    last axis. A value "by row" has one entry for each participant. A policy gets the outcomes that
    were seen, and a problem gets the outcomes that were paid.

    Attributes:
        options: The names of the options.
        run_trial: The number of this trial in the run, counting from 1.
        size: The number of rows.
        feedback: What this trial shows: "partial", "full" or "none". A problem may change it.
        ending: Whether this trial is the participant's last, by row. A problem may set it.
        delay: How many trials late the outcome is shown, for all or by row. A problem may set it.
        steps: Where each row is in its episode. An `Episodic` problem sets it.
        earlier_trials: For a problem, how many trials were played before its block began.
        decided: For a problem, the batches in which the policies chose.
    """

    feedback = "partial"
    ending: Array | None = None
    delay: Any = None
    steps: Steps | None = None
    earlier_trials = 0
    decided: Sequence[Batch] = ()

    @property
    def model(self) -> Any:
        """The simulation. In a `fork`, this is the copy.

        Raises:
            InputError: If there is no simulation, as in a `DecisionMaker` or a replay.
        """
        if (model := self.cohort.history.model) is None:
            raise InputError("it reads the Mesa model, and here is none. Use it in a Simulation.")
        return model

    @property
    def agents(self) -> list[Any]:
        """Each row's `Participant`, which is a Mesa agent."""
        return list(map(self.model.participant_in, self.cohort.rows.tolist()))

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
        if self.cohort.partners is not None:
            raise InputError(
                "it keeps a running state, and under matching='neighbours' there is no one group "
                "that the state could belong to. Keep the state in the model, or use a Schedule."
            )
        state = self.cohort.states.at(owner, self.run_trial, self._for_state)
        self.cohort.kept["last blends"] = self.run_trial, self.blends
        return state

    def advance_states(self) -> None:
        """Compute the states for the next trial. The engine calls this after the payoffs."""
        self.cohort.states.advance(self.run_trial, self._for_state)

    def _for_state(self, label: str, trial: int, played: bool) -> Batch:
        batch = Batch(self.cohort, trial, played)
        batch.knows_choices, batch._for_a_state = played, True
        for at, blends in (
            self.cohort.kept.get("last blends", (0, {})),
            (self.run_trial, self.blends),
        ):
            if played and at == trial:
                batch.blends = blends
        # Draws of its own, which are the same whether the trial is live or replayed.
        batch._draws = zlib.crc32(f"{label} {played}".encode()) << 20
        return batch
