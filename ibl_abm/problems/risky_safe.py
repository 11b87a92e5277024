"""The task of the Technion Prediction Tournament."""

from ibl_abm.core.arrays import PerRow
from ibl_abm.core.parameters import parameter
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.problem import Problem

PAPER_PRIOR = 30.0


class RiskySafe(Problem):
    """The risky option pays `high` with probability `p_high`, else `low`; the safe one, `safe`.

    The amounts may be in any order, or equal, as some of the tournament's are (Erev et al. 2010).
    """

    high: float = parameter()
    p_high: float = parameter(low=0, high=1)
    low: float = parameter()
    safe: float = parameter()

    options = ("risky", "safe")

    @property
    def highest_outcome(self) -> float:
        high = self.high if self.p_high > 0 else self.safe
        return max(high, self.low if self.p_high < 1 else self.safe, self.safe)

    @property
    def mean_outcome(self) -> float:
        return (self.low + self.p_high * (self.high - self.low) + self.safe) / 2

    def payoffs(self, batch: Batch) -> list[PerRow]:
        return [batch.chance(self.p_high, self.high, self.low), self.safe]


class TPTProblem(RiskySafe):
    """One of the tournament's problems, which carry the prior of Dutt and Gonzalez (2012)."""

    standard_prior = PAPER_PRIOR
