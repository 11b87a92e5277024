"""Q-learning, the usual reinforcement-learning model of bandit tasks."""

import numpy as np

from ibl_abm.core.arrays import Floats, PerRow, compiled, of_row
from ibl_abm.core.parameters import parameter
from ibl_abm.core.simd import signed_power, use_wide_vectors
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.batch.state import State
from ibl_abm.engine.policy import Policy
from ibl_abm.policies.terms import followed


class QLearning(Policy):
    """Move each option's value towards its outcomes, and choose by a softmax of the values.

    With its defaults this is the plain delta rule, or Rescorla-Wagner rule, which has a rate and a
    precision. Each further parameter that you set adds a common extension. The preset "q-learning"
    sets them all. The values belong to options, and not to situations.

    Attributes:
        rate: The learning rate: how far a value moves towards an outcome that was seen.
        precision: How strongly higher values are preferred. It is the inverse temperature.
        negative_rate: The learning rate for an outcome below the value. If it is None, `rate`
            serves for all outcomes.
        forgetting: How far the value of an option that showed no outcome moves back to the start.
        start: The outcome that is expected of every option at first. If it is None, 0 is used.
        power: The curvature of utility. An outcome x is worth unit * sign(x) * abs(x / unit)^power.
        stickiness: The attraction of options that were chosen recently. A negative value repels.
        trace_rate: How fast the trace of past choices follows the last choice. If it is None, only
            the last choice counts.
        unit: The size of outcome that `power` leaves unchanged. If it is None, a simulation uses 1,
            and a fit of `power` uses the mean size of the outcomes in the data.
    """

    rate: float = parameter(0.3, low=0, high=1)
    precision: float = parameter(1, low=0, unit="1/payoff")
    negative_rate: float | None = parameter(None, low=0, high=1)
    forgetting: float | None = parameter(None, low=0, high=1)
    start: float | None = parameter(None, unit="payoff", free=True)
    power: float | None = parameter(None, low=0.01, high=3)
    stickiness: float | None = parameter(None, free=True)
    trace_rate: float | None = parameter(None, low=0, high=1)
    unit: float | None = parameter(None, low=1e-300)

    reads_memory = False

    def utility(self, outcomes: Floats) -> Floats:
        if self.power is None:
            return outcomes
        unit = 1 if self.unit is None else self.unit
        return unit * signed_power(outcomes / unit, self.power)

    def initial_state(self, batch: Batch) -> State:
        none = np.zeros((len(batch.options), batch.size))
        start = none[0] if self.start is None else self.utility(none[0] + self.start)
        return {"values": none + start, "start": start, "trace": none}

    def next_state(self, state: State, batch: Batch) -> State:
        values, trace = state["values"], state["trace"]
        downwards = self.rate if self.negative_rate is None else self.negative_rate
        forgetting = 0.0 if self.forgetting is None else self.forgetting
        _learn(
            values, batch.seen_as(self.utility), state["start"], self.rate, downwards, forgetting
        )
        if self.stickiness is not None:
            followed(trace, batch, 1.0 if self.trace_rate is None else self.trace_rate)
        return {"values": values, "trace": trace}

    def probabilities(self, batch: Batch) -> Floats:
        state = batch.state(self)
        batch.publish("values", state["values"])
        scores = self.precision * state["values"]
        if self.stickiness is not None:
            scores += self.stickiness * state["trace"]
        return batch.softmax(scores)


# This loop takes a tenth of the time that the same steps take in NumPy.
@compiled
def _learn(
    values: Floats, seen: Floats, start: Floats, up: PerRow, down: PerRow, forgetting: PerRow
) -> None:
    use_wide_vectors()
    for option in range(len(values)):
        for i in range(len(start)):
            error = seen[option, i] - values[option, i]
            upwards, downwards = of_row(up, i) * error, of_row(down, i) * error
            fading = of_row(forgetting, i) * (start[i] - values[option, i])
            values[option, i] += fading if np.isnan(error) else upwards if error > 0 else downwards
