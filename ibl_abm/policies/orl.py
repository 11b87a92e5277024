"""Outcome-representation learning, a model of the Iowa Gambling Task."""

import numpy as np

from ibl_abm.core.arrays import Array, Floats, PerRow, compiled, of_row
from ibl_abm.core.parameters import parameter
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.batch.state import State
from ibl_abm.engine.policy import Policy


class ORL(Policy):
    """Learn each option's value and how often it wins (Haines et al. 2018).

    The choice is a softmax of an option's value, its frequency of wins and a trace of having chosen
    it. A win also counts as a loss for the other options, and a loss as a win. Those options learn
    at the other of the two rates. Forgone outcomes are ignored.

    Attributes:
        reward_rate: The learning rate after an outcome of 0 or more.
        punishment_rate: The learning rate after a loss.
        forgetting: How fast the trace of a choice fades. It is divided by 3^forgetting each trial.
        frequency_weight: The attraction of options that often win, whatever the amounts.
        perseverance_weight: The attraction of recently chosen options. A negative value repels.
        unit: The amount by which outcomes are divided. The Iowa task is modelled in hundreds, so
            set this for a task with other payoffs.
    """

    reward_rate: float = parameter(0.2, low=0, high=1)
    punishment_rate: float = parameter(0.1, low=0, high=1)
    forgetting: float = parameter(0.7, low=0, high=5)
    frequency_weight: float = parameter(1, free=True)
    perseverance_weight: float = parameter(1, free=True)
    unit: float = parameter(100, low=1e-300)

    reads_memory = False

    def utility(self, outcomes: Floats) -> Floats:
        return outcomes / self.unit

    def initial_state(self, batch: Batch) -> State:
        none = np.zeros((len(batch.options), batch.size))
        return {"values": none, "frequencies": none, "trace": none, "kept": 3.0**-self.forgetting}

    def next_state(self, state: State, batch: Batch) -> State:
        learned = state["values"], state["frequencies"], state["trace"]
        rates = self.reward_rate, self.punishment_rate, state["kept"]
        _learn(*learned, np.asarray(batch.choice), self.felt(batch), *rates)
        return state

    def probabilities(self, batch: Batch) -> Floats:
        state = batch.state(self)
        batch.publish("values", state["values"])
        return batch.softmax(
            state["values"]
            + self.frequency_weight * state["frequencies"]
            + self.perseverance_weight * state["trace"]
        )


@compiled
def _learn(
    values: Floats,
    frequencies: Floats,
    trace: Floats,
    choice: Array,
    outcomes: Floats,
    reward_rate: PerRow,
    punishment_rate: PerRow,
    kept: Floats,
) -> None:
    others = -1 / max(len(values) - 1, 1)
    for option in range(len(values)):
        for i in range(len(choice)):
            chosen, seen = choice[i] == option, not np.isnan(outcomes[i])
            outcome = outcomes[i] if seen else 0.0
            reward, punishment = of_row(reward_rate, i), of_row(punishment_rate, i)
            rate = seen * (reward if chosen == (outcome >= 0) else punishment)
            sign = (1.0 if outcome > 0 else -1.0 if outcome < 0 else 0.0) * (
                1 if chosen else others
            )
            values[option, i] += chosen * rate * (outcome - values[option, i])
            frequencies[option, i] += rate * (sign - frequencies[option, i])
            trace[option, i] = max(trace[option, i], 1.0 * chosen) * kept[i]
