"""Policies that add randomness to the choice itself, and not to memory."""

from ibl_abm.core.arrays import Floats
from ibl_abm.core.parameters import parameter
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.policy import Wrapper
from ibl_abm.policies.ibl import IBLWrapper


class Softmax(IBLWrapper):
    """Choose each option with a probability proportional to exp(precision * blended value).

    This rule is also called the logit rule, or Luce's choice rule.

    Attributes:
        base: The `IBL` policy that gives the blended values.
        precision: How strongly higher values are preferred. At 0, all options are equally likely. A
            suitable value depends on the size of the payoffs.

    Raises:
        InputError: If `base` is not an `IBL`, or `precision` is negative.
    """

    precision: float = parameter(1, low=0, unit="1/payoff")

    def probabilities(self, batch: Batch) -> Floats:
        return batch.softmax(self.precision * self.base.blended_values(batch))


class Lapse(Wrapper):
    """Choose at random with probability `lapse`, and otherwise follow another policy.

    Attributes:
        base: The policy that chooses when there is no lapse.
        lapse: The probability of a random choice, in which all open options are equally likely.

    Raises:
        InputError: If `base` is not a policy, or `lapse` is not between 0 and 1.
    """

    _linear = True

    lapse: float = parameter(0.01, low=0, high=1)

    def probabilities(self, batch: Batch) -> Floats:
        return batch.mix(self.lapse, batch.evenly(), otherwise=self.base.probabilities(batch))


class LastingLapse(Lapse):
    """The lapse of a fit with hooks, which see only its base. It outlasts a swap of policy."""
