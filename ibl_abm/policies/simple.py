"""Baselines that remember one trial at most."""

from ibl_abm.core.arrays import Floats
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import parameter
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.policy import Policy


class RandomChoice(Policy):
    """Choose at random, with the same probability for every open option."""

    reads_memory = False

    def probabilities(self, batch: Batch) -> Floats:
        return batch.evenly()


class WinStayLoseShift(Policy):
    """Repeat the last choice after a win, and shift to another option after a loss.

    In games this policy is called Pavlov (Nowak and Sigmund 1993). In a shift, all the other
    options are equally likely.

    Attributes:
        stay: The probability of staying after a win.
        shift: The probability of shifting after a loss.
        aspiration: The highest outcome that counts as a loss. A higher outcome is a win, and so is
            an outcome that was not shown.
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
    """Choose the first option, and then copy the other player's last choice (Axelrod 1980).

    The other player is the partner of this trial, even if that partner last played with someone
    else. Under `matching="neighbours"`, the policy copies a neighbour at random. It chooses the
    first option on its own first trial, and if the partner has not chosen yet.

    Raises:
        InputError: During a run, if the problem is not a game for two players, or if the option to
            be copied is closed.
    """

    reads_memory = False

    def probabilities(self, batch: Batch) -> Floats:
        others, players = batch.others, batch.cohort.history.players
        if players != 2:
            raise InputError(
                f"it copies one other player, and here there are {players - 1}. "
                "Use it in a game for two."
            )
        if len(others) == 1:  # this also looks past a trial that the partner missed
            copied = batch.mask(others[0].last_choice).astype(float)
        else:
            copied = batch.by_option([others.count(option) for option in batch.options])
        copied *= batch.own_trial > 1
        copied[0] += ~copied.any(axis=0)
        if batch.open is not None and (closed := (copied * ~batch.open).any(axis=1)).any():
            raise InputError(
                f"it must choose {batch.options[closed.argmax()]!r}, which is closed. Keep that "
                "option open, or write a policy that says what to do instead."
            )
        shares: Floats = copied / copied.sum(axis=0)
        return shares
