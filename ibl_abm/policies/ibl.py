"""Instance-based learning."""

from typing import Any

import numpy as np

from ibl_abm.arrays import Floats
from ibl_abm.batch import Batch
from ibl_abm.errors import InputError
from ibl_abm.one_by_one import ParticipantView
from ibl_abm.parameters import parameter
from ibl_abm.policies.base import Policy, Wrapper
from ibl_abm.policies.social import joint_memory, joint_outcomes
from ibl_abm.simd import signed_power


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
        loss_aversion: If set, the utility of a loss is multiplied by it.
        sensitivity: If set, the power that amounts are raised to. Below 1 it diminishes.
        other_weight: If set, that share of the other players' mean payoff counts as one's own.
    """

    decay: float = parameter(0.5, low=0, high=10)
    noise: float = parameter(0.25, low=0, high=10)
    prior: float | None = parameter(None)
    temperature: float | None = parameter(None, low=0)
    loss_aversion: float | None = parameter(None, low=0, high=10)
    sensitivity: float | None = parameter(None, low=0.01, high=2)
    other_weight: float | None = parameter(None, low=0, high=1)

    def utility(self, outcomes: Floats) -> Floats:
        """Return what outcomes, with rows last, are worth. Blending applies it to the prior too."""
        if self.sensitivity is not None:
            outcomes = signed_power(outcomes, self.sensitivity)
        if self.loss_aversion is not None:
            outcomes = outcomes + (self.loss_aversion - 1) * np.minimum(outcomes, 0)
        return outcomes

    def felt(self, batch: Batch) -> Floats:
        """Return the outcome of the trial just played, on the scale of the blended values."""
        weight = self.other_weight
        return self.utility(batch.outcome if weight is None else joint_outcomes(batch, weight))

    def blended_values(self, batch: Batch | ParticipantView) -> Any:
        """Return this trial's blended values: by option and row, or a participant's by name."""
        if isinstance(batch, ParticipantView):
            return batch.own(self, IBL.blended_values)
        prior, memory = batch.prior if self.prior is None else self.prior, None
        if self.other_weight is not None:
            prior, memory = prior * (1 + self.other_weight), joint_memory(batch, self.other_weight)
        plain = self.sensitivity is self.loss_aversion is None and type(self).utility is IBL.utility
        utility = None if plain else self.utility
        return batch.blend(self.decay, self.noise, self.temperature, prior, utility, memory).values

    def probabilities(self, batch: Batch) -> Floats:
        return batch.best(self.blended_values(batch))


class IBLWrapper(Wrapper):
    """A policy that works with the blended values of an `IBL`."""

    base: IBL

    def _check(self) -> None:
        super()._check()
        if not isinstance(self.base, IBL):
            raise InputError(
                f"{type(self).__name__}: base is {self.base}, which has no blended values. "
                "Give an IBL, and put any other wrapper around the result."
            )
