"""PVL-Delta, a model of the Iowa Gambling Task."""

import numpy as np

from ibl_abm.core.arrays import Floats
from ibl_abm.core.parameters import parameter
from ibl_abm.core.simd import signed_power
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.batch.state import State
from ibl_abm.engine.policy import Policy


class PVLDelta(Policy):
    """Prospect valence learning with the delta rule.

    The chosen option's value moves towards the utility of its outcome. The choice is a softmax of
    (3^consistency - 1) * value. Forgone outcomes are ignored.

    Attributes:
        rate: The learning rate: how far the chosen option's value moves towards the utility.
        sensitivity: The power to which the size of an outcome is raised.
        consistency: How strongly higher values are preferred. At 0, choices are random.
        loss_aversion: The number by which the utility of a loss is multiplied.
        unit: The amount by which outcomes are divided. The Iowa task is modelled in hundreds, so
            set this for a task with other payoffs.
    """

    rate: float = parameter(0.2, low=0, high=1)
    sensitivity: float = parameter(0.5, low=0, high=2)
    consistency: float = parameter(1, low=0, high=5)
    loss_aversion: float = parameter(1.5, low=0, high=10)
    unit: float = parameter(100, low=1e-300)

    reads_memory = False

    def utility(self, outcomes: Floats) -> Floats:
        curved = signed_power(outcomes / self.unit, self.sensitivity)
        return curved + (self.loss_aversion - 1) * np.minimum(curved, 0)

    def initial_state(self, batch: Batch) -> State:
        return {"values": np.zeros((len(batch.options), batch.size))}

    def next_state(self, state: State, batch: Batch) -> State:
        error = self.felt(batch) - batch.of(batch.choice, state["values"])
        step = self.rate * np.where(np.isnan(error), 0, error)
        return {"values": state["values"] + batch.mask(batch.choice) * step}

    def probabilities(self, batch: Batch) -> Floats:
        values = batch.state(self)["values"]
        batch.publish("values", values)
        return batch.softmax((3.0**self.consistency - 1) * values)
