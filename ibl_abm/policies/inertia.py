"""Inertia: the tendency to repeat the last choice, fixed or weakened by surprise."""

import numpy as np
from numpy.typing import ArrayLike

from ibl_abm.core.arrays import Floats, PerRow
from ibl_abm.core.parameters import parameter
from ibl_abm.core.simd import signed_power
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.batch.state import State, kept_where
from ibl_abm.engine.policy import Wrapper
from ibl_abm.policies.ibl import IBLWrapper

UNSURPRISED = {"mean_gap": 1e-5, "surprise": 1.0}
"""The state that surprise starts from. Until there is a gap, inertia is just p."""


class Inertia(Wrapper):
    """Repeat the last choice with probability p, and otherwise follow another policy.

    With `IBL` as the base, this is the IBL-Inertia model, and p is its pInertia (Gonzalez and Dutt
    2011; Dutt and Gonzalez 2012). A trial that inertia decides is remembered like any other trial.

    Attributes:
        base: The policy that makes the first choice, and every choice that inertia does not decide.
        p: The probability that inertia repeats the last choice.

    Raises:
        InputError: If `base` is not a policy, or `p` is not between 0 and 1.

    Examples:
        Inertia lowers the A-rate, which is the share of choices that switch option.

        >>> from ibl_abm import IBL, Inertia, RiskySafe, Simulation
        >>> problem = RiskySafe(high=4, p_high=0.8, low=0, safe=3)
        >>> for policy in [IBL(), Inertia(IBL(), p=0.8)]:
        ...     trials = Simulation([problem], policy, participants=100, trials=50, rng=1).run()
        ...     print(round(trials.a_rate(), 2))
        0.26
        0.07
    """

    _linear = True

    p: float = parameter(0.5, low=0, high=1)

    def probabilities(self, batch: Batch) -> Floats:
        return batch.repeat(self.p, otherwise=self.base.probabilities(batch))


class SurpriseInertia(IBLWrapper):
    """IBL with inertia that weakens when the blended values are unusually far apart.

    The participant repeats the last choice with probability p^surprise. Surprise is gap / (mean gap
    + gap), where the gap is the highest blended value minus the lowest.

    The model follows Gonzalez, Dutt and Lejarraga (2011), as Dutt and Gonzalez (2012) describe it
    in words. The formulas were not checked against the 2011 paper.

    Attributes:
        base: The `IBL` policy that gives the blended values, and chooses when inertia does not.
        p: The probability of repeating the last choice when surprise is at its highest, 1.

    Raises:
        InputError: If `base` is not an `IBL`, or `p` is not between 0 and 1.
    """

    p: float = parameter(0.5, low=0, high=1)

    def initial_state(self, batch: Batch) -> State:
        return UNSURPRISED

    def next_state(self, state: State, batch: Batch) -> State:
        return after_gap(state, self._gap(batch), batch)

    def probabilities(self, batch: Batch) -> Floats:
        surprise = after_gap(batch.state(self), self._gap(batch), batch)["surprise"]
        return unless_surprised(self.p, surprise, self.base.probabilities(batch), batch)

    def _gap(self, batch: Batch) -> Floats:
        values = self.base.blended_values(batch)
        among = True if batch.open is None else batch.open
        highest = values.max(axis=0, where=among, initial=-np.inf)
        return self.base.scaled_gap(
            highest - values.min(axis=0, where=among, initial=np.inf), batch
        )


class ExpectationInertia(IBLWrapper):
    """IBL with inertia that weakens after an unexpected outcome.

    The participant repeats the last choice with probability p^surprise. Surprise is gap / (mean gap
    + gap), where the gap is the distance between the last outcome and the blended value of the
    option that was chosen.

    This model and `SurpriseInertia` are two readings of Gonzalez, Dutt and Lejarraga (2011).
    Neither was checked against that paper.

    Attributes:
        base: The `IBL` policy that gives the blended values, and chooses when inertia does not.
        p: The probability of repeating the last choice when surprise is at its highest, 1.

    Raises:
        InputError: If `base` is not an `IBL`, or `p` is not between 0 and 1.
    """

    p: float = parameter(0.5, low=0, high=1)

    def initial_state(self, batch: Batch) -> State:
        return UNSURPRISED

    def next_state(self, state: State, batch: Batch) -> State:
        expected = batch.of(batch.choice, self.base.blended_values(batch))
        gap = self.base.scaled_gap(abs(self.base.felt(batch) - expected), batch)
        return after_gap(state, gap, batch)

    def probabilities(self, batch: Batch) -> Floats:
        surprise = batch.state(self)["surprise"]
        return unless_surprised(self.p, surprise, self.base.probabilities(batch), batch)


def after_gap(state: State, gap: Floats, batch: Batch) -> State:
    """Return surprise = gap / (mean gap + gap), and the mean gap moved 1 / trials towards it.

    A gap of NaN leaves both as they were.
    """
    mean = state["mean_gap"]
    new = {
        "surprise": gap / np.maximum(mean + gap, 1e-300),
        "mean_gap": mean + (gap - mean) / batch.trials,
    }
    return kept_where(np.isnan(gap), state, new)


def unless_surprised(p: PerRow, surprise: Floats, otherwise: ArrayLike, batch: Batch) -> Floats:
    """Repeat the last choice with probability p^surprise, or never if p is 0."""
    batch.publish("surprise", surprise)
    return batch.repeat(np.minimum(signed_power(p, surprise), 1), otherwise=otherwise)
