"""The task of the Technion Prediction Tournament."""

from ibl_abm.core.arrays import PerRow
from ibl_abm.core.parameters import parameter
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.problem import Problem

PAPER_PRIOR = 30.0


class RiskySafe(Problem):
    """A choice between the option "risky", with two possible outcomes, and the option "safe".

    This is the task of the Technion Prediction Tournament (Erev et al. 2010). The three amounts may
    be in any order of size, or equal, as they are in some of the tournament's problems.

    Attributes:
        high: The amount that the risky option pays with probability `p_high`.
        p_high: The probability that the risky option pays `high`.
        low: The amount that the risky option pays otherwise.
        safe: The amount that the safe option always pays.

    Raises:
        InputError: If an amount is not a finite number, or `p_high` is not between 0 and 1.

    Examples:
        >>> from ibl_abm import IBL, RiskySafe, Simulation
        >>> problem = RiskySafe(high=32, p_high=0.1, low=0, safe=3)
        >>> trials = Simulation([problem], IBL(), participants=100, trials=50, rng=1).run()
        >>> round(trials.r_rate(), 2)
        0.2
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
