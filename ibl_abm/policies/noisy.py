"""Noise in the choice itself."""

from ibl_abm.core.arrays import Floats
from ibl_abm.core.parameters import parameter
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.policy import Wrapper
from ibl_abm.policies.ibl import IBLWrapper


class Softmax(IBLWrapper):
    """Choose in proportion to exp(precision * blended value): Luce's, or the logit, rule."""

    precision: float = parameter(1, low=0, unit="1/payoff")

    def probabilities(self, batch: Batch) -> Floats:
        return batch.softmax(self.precision * self.base.blended_values(batch))


class Lapse(Wrapper):
    """Choose at random with probability `lapse`, and otherwise follow another policy."""

    _linear = True

    lapse: float = parameter(0.01, low=0, high=1)

    def probabilities(self, batch: Batch) -> Floats:
        return batch.mix(self.lapse, batch.evenly(), otherwise=self.base.probabilities(batch))


class LastingLapse(Lapse):
    """The lapse of a fit with hooks, which see only its base. It outlasts a swap of policy."""
