"""Instance-based learning."""

from typing import Any

from ibl_abm.arrays import Floats
from ibl_abm.batch import Batch
from ibl_abm.one_by_one import ParticipantView
from ibl_abm.parameters import parameter
from ibl_abm.policies.base import Policy


class IBL(Policy):
    """Take the option with the highest blended value.

    An option's blended value is the mean of its remembered outcomes, each weighted by how
    recently and how often it was seen (Lejarraga, Dutt and Gonzalez 2012; the equations are in
    Dutt and Gonzalez 2012, Appendix). The default decay and noise are ACT-R's.

    Attributes:
        decay: How fast instances fade.
        noise: The scale of the logistic noise on activations. At 0 the most active one wins.
        prior: The outcome of each option's instance at time 0. If unset, the task's prior: 30,
            or 1.1 times the highest outcome where that reaches 30.
        temperature: How evenly instances are blended. If unset, noise * sqrt(2).
    """

    decay: float = parameter(0.5, low=0, high=10)
    noise: float = parameter(0.25, low=0, high=10)
    prior: float | None = parameter(None)
    temperature: float | None = parameter(None, low=0)

    def blended_values(self, batch: Batch | ParticipantView) -> Any:
        """Return this trial's blended values: by option and row, or a participant's by name."""
        if isinstance(batch, ParticipantView):
            return batch.own(self, IBL.blended_values)
        prior = batch.prior if self.prior is None else self.prior
        return batch.blend(self.decay, self.noise, self.temperature, prior).values

    def probabilities(self, batch: Batch) -> Floats:
        return batch.best(self.blended_values(batch))
