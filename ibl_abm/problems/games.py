"""Problems in which the members of a group determine each other's payoffs."""

import numpy as np

from ibl_abm.core.arrays import PerRow, pick
from ibl_abm.core.parameters import parameter
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.problem import Problem


class Game(Problem):
    """A problem for groups of `players`, who stay together for the whole run.

    `pay` finds the rest of the group in `participant.others`, and `payoffs` in `batch.others`.
    Each option pays what it would if the others chose as they did.
    """

    players = 2


class PrisonersDilemma(Game):
    """Defecting pays more whatever the other does, but both do better if both cooperate."""

    reward: float = parameter(1)
    temptation: float = parameter(10)
    sucker: float = parameter(-10)
    punishment: float = parameter(-1)

    options = ("cooperate", "defect")

    @property
    def highest_outcome(self) -> float:
        return max(self.reward, self.temptation, self.sucker, self.punishment)

    @property
    def mean_outcome(self) -> float:
        return (self.reward + self.temptation + self.sucker + self.punishment) / 4

    def payoffs(self, batch: Batch) -> list[PerRow]:
        (other,) = batch.others
        cooperated = other.choice == batch.index("cooperate")
        return [
            pick(cooperated, self.reward, self.sucker),
            pick(cooperated, self.temptation, self.punishment),
        ]


class MarketEntry(Game):
    """Entering pays 10 - k E + G, where E players enter. Staying out pays ±round(G / scale).

    G is `high` with probability `p_high`, and else whatever makes its mean 0. It and the sign,
    which is at even odds, are the same for a whole group. After Erev, Ert and Roth (2010), as
    recalled: it was not checked against that source.
    """

    k: float = parameter(4, low=0, high=10)
    high: float = parameter(10, low=0)
    p_high: float = parameter(0.1, low=0, high=0.99)
    scale: float = parameter(3, low=1)

    options = ("enter", "stay out")
    players = 4

    @property
    def highest_outcome(self) -> float:
        return max(10 - self.k + self.high, max(self.high, -self._low) / self.scale + 0.5)

    @property
    def mean_outcome(self) -> float:
        return (10 - self.k * (self.players + 1) / 2) / 2

    def payoffs(self, batch: Batch) -> list[PerRow]:
        gamble = pick(batch.uniform(shared=True) < self.p_high, self.high, self._low)
        sign = 2 * (batch.uniform(shared=True) < 0.5) - 1
        entrants = 1 + sum(other.choice == batch.index("enter") for other in batch.others)
        return [10 - self.k * entrants + gamble, sign * np.floor(abs(gamble) / self.scale + 0.5)]

    @property
    def _low(self) -> float:
        return -self.high * self.p_high / (1 - self.p_high)
