"""Baselines that remember one trial at most."""

import numpy as np

from ibl_abm.core.arrays import Floats
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import parameter
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.policy import Policy


class RandomChoice(Policy):
    """Choose evenly among the options."""

    reads_memory = False

    def probabilities(self, batch: Batch) -> Floats:
        return batch.evenly()


class WinStayLoseShift(Policy):
    """Stay after a win and shift after a loss: Pavlov, in games (Nowak and Sigmund 1993).

    A win is an outcome above `aspiration`, or one that was not shown. A shift goes to any other
    option, evenly.

    Attributes:
        stay: The probability of staying after a win.
        shift: The probability of shifting after a loss.
    """

    stay: float = parameter(1, low=0, high=1)
    shift: float = parameter(1, low=0, high=1)
    aspiration: float = parameter(0, unit="payoff")

    reads_memory = False

    def probabilities(self, batch: Batch) -> Floats:
        lost = batch.last_outcome <= self.aspiration
        last = batch.mask(batch.last_choice).astype(float)
        stays = lost * (1 - self.shift) + ~lost * self.stay
        return batch.mix(stays, batch.best(last), otherwise=batch.best(-last))


class TitForTat(Policy):
    """Start with the first option, then do what the other player did last (Axelrod 1980)."""

    reads_memory = False

    def probabilities(self, batch: Batch) -> Floats:
        if len(batch.others) != 1:
            raise InputError(
                f"it copies one other player, and here there are {len(batch.others)}. "
                "Use it in a game for two."
            )
        copied = batch.mask(np.maximum(batch.others[0].last_choice, 0))
        if batch.open is not None and (closed := (copied & ~batch.open).any(axis=1)).any():
            raise InputError(
                f"it must choose {batch.options[closed.argmax()]!r}, which is closed. Keep that "
                "option open, or write a policy that says what to do instead."
            )
        return copied.astype(float)
