"""The replay of a credit rule, which needs a memory of its own for each candidate."""

import numpy as np

from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError
from ibl_abm.core.random import Purpose
from ibl_abm.engine.batch import Batch, Cohort
from ibl_abm.engine.errors import blamed
from ibl_abm.engine.history import History
from ibl_abm.engine.policy import Policy
from ibl_abm.memory import IndexedMemory


class Rewriter:
    """Builds the memory of some rows again, trial after trial, under one stacked policy."""

    def __init__(self, history: History, policy: Policy, rows: Array, trials: range) -> None:
        self._history, self._rows, self._rules = history, rows, policy.revisers
        self.memory = IndexedMemory(len(history.options), len(rows), 0, history.memory.situations)
        self._cohort = Cohort(history, rows, Purpose.POLICY)
        self._cohort.memory = self.memory
        name = type(self._rules[0]).__name__
        if trials.start > 1 or history.memory.told is not None:
            raise InputError(
                f"{name} cannot be replayed where a scenario swaps it in, or puts instances "
                "into memory. Use calibrate."
            )
        if not any(rule.looks_ahead for rule in self._rules):
            return
        if any(np.any(getattr(part, "noise", 0)) for part in policy.parts()):
            raise InputError(
                f"{name} stores blended values, which depend on noise that is not known. "
                "Set noise=0 and give a temperature, or use calibrate."
            )
        assert history.made is not None
        goes_on = np.logical_or.accumulate(history.made[: history.completed, rows][::-1])[::-1]
        for trial in range(1, history.completed) if history.steps else ():
            if (history.steps[trial].cut_off[rows] & goes_on[trial]).any():
                raise InputError(
                    f"{name} needs the situation after each step, and the trials do not have it "
                    f"for the episode that was cut off on trial {trial}. Use calibrate."
                )

    def learn(self, trial: int) -> None:
        """Store a trial, and let the rules revise it."""
        if trial == self._history.completed:  # nothing follows that it could bear on
            return
        self._history.store_in(self.memory, trial, self._rows)
        for rule in self._rules:
            try:
                rule.revise(Batch(self._cohort, trial))
            except Exception as error:
                raise blamed(error, rule, trial) from error.__cause__
