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

    Around IBL this is IBL-Inertia, and p is pInertia (Gonzalez and Dutt 2011; Dutt and
    Gonzalez 2012). A trial that inertia decides is remembered like any other.
    """

    _linear = True

    p: float = parameter(0.5, low=0, high=1)

    def probabilities(self, batch: Batch) -> Floats:
        return batch.repeat(self.p, otherwise=self.base.probabilities(batch))


class SurpriseInertia(IBLWrapper):
    """IBL that repeats with probability p^surprise, the gap being that between blended values.

    After Gonzalez, Dutt and Lejarraga (2011), as Dutt and Gonzalez (2012) put it in words; the
    formulas were not checked against the source. With more than two options the gap is that
    between the highest and the lowest.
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
    """IBL that repeats with probability p^surprise, the gap being the last prediction error.

    That is the distance of the outcome from the blended value that was expected of it. This is
    the other reading of Gonzalez, Dutt and Lejarraga (2011), and was not checked against it.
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
