"""IBL with inertia that is learned: this project's own model."""

import numpy as np

from ibl_abm.core.arrays import Floats
from ibl_abm.core.parameters import parameter
from ibl_abm.core.simd import signed_power
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.batch.state import State
from ibl_abm.engine.policy import Policy
from ibl_abm.memory import Blend, Recall
from ibl_abm.policies.terms import followed, gaps

_NO_PRIOR = Recall(prior_stays=False)
_FAST = 0.5  # the rate of the fast trace


class AdaptiveIBL(Policy):
    """IBL with inertia that is learned from one's own choices. This is ibl-abm's own model.

    Each option gets a score from its blended value, its novelty, the participant's past choices and
    a pull to stay with the last choice. A softmax turns the scores into choice probabilities.

    Values are blended as in IBL, without noise or a prior. A difference in value is divided by the
    range of the outcomes seen, so the scale of the payoffs does not matter. The defaults were
    fitted to the estimation set of the Technion Prediction Tournament.

    Attributes:
        decay: How fast instances fade from memory.
        temperature: How evenly instances are blended. A higher value weights them more equally.
        precision: How strongly an option is avoided for being worth less than the best option.
        novelty: The attraction of an option that has not been tried.
        persistence: The attraction of the options that were chosen on the last few trials.
        habit: The attraction of the options that were chosen most often in the long run.
        steadiness: How strongly a participant who has seldom switched is pulled to stay.
        restlessness: The participant's own rate of switching, as assumed before any choice.
        rate: How fast the habit and the rate of switching follow the participant's choices.
        disappointment: How much an outcome below its blended value weakens the pull to stay.
    """

    decay: float = parameter(0.684, low=0, high=10)
    temperature: float = parameter(1.09, low=0.05, high=10)
    precision: float = parameter(0.661, low=0, high=10)
    novelty: float = parameter(2.68, low=0, high=10)
    persistence: float = parameter(1.12, low=0, high=10)
    habit: float = parameter(0.71, low=0, high=10)
    steadiness: float = parameter(0.467, low=0, high=2)
    restlessness: float = parameter(0.248, low=0.01, high=0.99)
    rate: float = parameter(0.0675, low=0.005, high=1)
    disappointment: float = parameter(1.46, low=0, high=10)

    def initial_state(self, batch: Batch) -> State:
        none = np.zeros((len(batch.options), batch.size))
        traces = {"recent": none, "usual": none, "switching": self.restlessness, "choices": 0}
        return traces | {"lowest": np.nan, "highest": np.nan, "letdown": 0}

    def next_state(self, state: State, batch: Batch) -> State:
        blend, count = self._blend(batch), state["choices"] + 1
        seen = {
            "lowest": np.fmin(state["lowest"], np.fmin.reduce(batch.seen)),
            "highest": np.fmax(state["highest"], np.fmax.reduce(batch.seen)),
        }
        shortfall = np.fmax(batch.of(batch.choice, blend.values) - batch.outcome, 0)
        # The first choices count for more, as they would in a plain mean.
        step = (self.rate + (1 - self.rate) / count) * (count > 1)
        switched = batch.choice != batch.last_choice
        return seen | {
            "recent": followed(state["recent"], batch, _FAST),
            "usual": followed(state["usual"], batch, self.rate),
            "switching": state["switching"] + step * (switched - state["switching"]),
            "letdown": _share(shortfall * batch.of(batch.choice, ~blend.untried), seen),
            "choices": count,
        }

    def probabilities(self, batch: Batch) -> Floats:
        state, blend = batch.state(self), self._blend(batch)
        known = ~blend.untried if batch.open is None else ~blend.untried & batch.open
        behind = _share(gaps(blend.values, known) * known, state)
        switching = state["switching"].clip(0.001, 0.999)
        stay = self.steadiness * np.log(1 / switching - 1) - self.disappointment * state["letdown"]
        batch.publish("pull_to_stay", stay)
        return batch.softmax(
            self.novelty * blend.untried
            - self.precision * signed_power(behind, 1 / 3)
            + self.persistence * state["recent"]
            + self.habit * state["usual"]
            + stay * batch.mask(batch.last_choice)
        )

    def _blend(self, batch: Batch) -> Blend:
        return batch.blend(self.decay, 0.0, self.temperature, 0.0, _NO_PRIOR)


def _share(shortfall: Floats, seen: State) -> Floats:
    """Return a shortfall's share of the range of outcomes. Rounding errors count as none."""
    size = np.fmax(abs(seen["highest"]), abs(seen["lowest"]))
    real = shortfall * ~(shortfall <= 1e-12 * size)
    share: Floats = real / np.fmax(seen["highest"] - seen["lowest"], shortfall + 1e-300)
    return share
