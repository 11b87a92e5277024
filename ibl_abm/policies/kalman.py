"""The Kalman filter, a Bayesian learner for payoffs that drift."""

import numpy as np

from ibl_abm.core.arrays import Floats
from ibl_abm.core.parameters import parameter
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.batch.state import State
from ibl_abm.engine.policy import Policy


class Kalman(Policy):
    """Track each option's mean and its uncertainty, and learn most where uncertainty is highest.

    An outcome moves its option's mean by the gain v / (v + 1), and the variance v shrinks by the
    same share. After each trial every mean drifts towards a centre, and every variance grows. The
    choice is a softmax of precision * mean + bonus * sqrt(v).

    Only the ratios of the variances affect learning. Standard deviations are therefore given as
    multiples of the standard deviation that the participant assumes for a single outcome.

    Attributes:
        precision: How strongly higher means are preferred. It is the inverse temperature.
        start: The outcome that is expected of every option at first.
        uncertainty: The standard deviation of that first expectation.
        drift: The standard deviation by which each mean is assumed to drift on each trial.
        retention: The share of a mean's distance from the centre that remains after each trial.
        centre: The outcome that all means drift towards.
        bonus: The attraction of uncertain options. A negative value repels. If it is None,
            uncertainty affects only learning.
    """

    precision: float = parameter(1, low=0, unit="1/payoff")
    start: float = parameter(0, unit="payoff", free=True)
    uncertainty: float = parameter(2, low=0, high=10)
    drift: float = parameter(0.7, low=0, high=10)
    retention: float = parameter(0.98, low=0, high=1)
    centre: float = parameter(0, unit="payoff", free=True)
    bonus: float | None = parameter(None, free=True)

    reads_memory = False

    def initial_state(self, batch: Batch) -> State:
        none = np.zeros((len(batch.options), batch.size))
        return {"values": none + self.start, "variances": none + self.uncertainty**2}

    def next_state(self, state: State, batch: Batch) -> State:
        means, variances = state["values"], state["variances"]
        errors = batch.seen - means
        gains = ~np.isnan(errors) * variances / (variances + 1)
        means += gains * (np.fmax(errors, 0) + np.fmin(errors, 0))  # 0 for NaN
        return {
            "values": self.centre + self.retention * (means - self.centre),
            "variances": self.retention**2 * (1 - gains) * variances + self.drift**2,
        }

    def probabilities(self, batch: Batch) -> Floats:
        state = batch.state(self)
        batch.publish("values", state["values"])
        batch.publish("variances", state["variances"])
        scores = self.precision * state["values"]
        if self.bonus is not None:
            scores += self.bonus * np.sqrt(state["variances"])
        return batch.softmax(scores)
