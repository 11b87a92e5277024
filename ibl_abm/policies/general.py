"""IBL for any task of repeated choice: this project's own model."""

from functools import cached_property

import numpy as np

from ibl_abm.core.arrays import Floats, compiled
from ibl_abm.core.parameters import parameter
from ibl_abm.core.simd import signed_power
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.batch.state import State
from ibl_abm.engine.policy import Policy
from ibl_abm.memory import Recall
from ibl_abm.policies import sequences
from ibl_abm.policies.terms import followed, gaps

_HABIT_RATE = 0.1
_USUAL_TRIAL = 10  # on which `consistency` leaves the weight of values unchanged
_LEAST_GAP = 1e-4  # it keeps a small power from making much of a rounding error
_ROUNDING = 1e-9


class GeneralIBL(Policy):
    """IBL for any task of repeated choice. This is ibl-abm's own model.

    A person remembers what each option paid, and also what they themselves did before. Each option
    gets a score from both memories, and a softmax turns the scores into choice probabilities.
    Values are measured against the spread of the outcomes seen so far, so the unit of the payoffs
    does not matter. The defaults are round values near those that best predict seven tasks at
    once. Use `fit` to find the population of your own task.

    Attributes:
        decay: How fast outcomes fade from memory.
        power: How much large outcomes count against small ones. Below 1, they count for less.
        optimism: How good an option is expected to be while little is remembered of it.
        prior_weight: How firmly that expectation is held against experience.
        precision: How strongly options with higher blended values are preferred.
        gap_power: How much the size of a gap in value matters. Near 0, only the order matters.
        consistency: How much the preference for value grows with practice.
        frequency_weight: The attraction of options that often win, whatever the amounts.
        stickiness: The attraction of the option that was chosen last.
        habit: The attraction of the options that were chosen most in the long run.
        curiosity: The attraction of an option that has been left alone for long.
        steadiness: How strongly the person stays or switches as they did on similar occasions.
        routine: How strongly a switch leads to the option that followed this one before.
    """

    decay: float = parameter(2, low=0, high=8)
    power: float = parameter(0.8, low=0.1, high=4)
    optimism: float = parameter(2, low=-10, high=10)
    prior_weight: float = parameter(0.002, low=0, high=1)
    precision: float = parameter(1.2, low=0, high=8)
    gap_power: float = parameter(0.3, low=0.05, high=1.5)
    consistency: float = parameter(-0.2, low=-1, high=1)
    frequency_weight: float = parameter(0.2, low=-6, high=6)
    stickiness: float = parameter(0.8, low=-6, high=6)
    habit: float = parameter(1.6, low=-8, high=8)
    curiosity: float = parameter(0.25, low=-4, high=4)
    steadiness: float = parameter(1.8, low=-5, high=5)
    routine: float = parameter(1.1, low=-4, high=4)

    def utility(self, outcomes: Floats) -> Floats:
        return signed_power(outcomes, self.power)

    def initial_state(self, batch: Batch) -> State:
        none = np.zeros((len(batch.options), batch.size))
        counts = {"trial": 1, "neglect": none + 1, "moments": np.zeros((4, batch.size))}
        return counts | {"usual": none, "free": False} | sequences.no_choices(batch)

    def next_state(self, state: State, batch: Batch) -> State:
        seen, is_free = batch.seen_as(self.utility), ~batch.forced
        _, mean, _, scale = moments = _with_outcomes(state["moments"], seen)
        is_poor = batch.of(batch.choice, seen) < mean - _ROUNDING * scale
        return sequences.with_choice(state, batch, is_poor) | {
            "free": is_free,
            "trial": state["trial"] + 1,
            "neglect": state["neglect"] * ~batch.mask(batch.choice) + 1,
            "moments": moments,
            "usual": followed(state["usual"], batch, _HABIT_RATE * is_free),
        }

    def probabilities(self, batch: Batch) -> Floats:
        state = batch.state(self)
        strength, values, wins = batch.recalled(self.decay, self._recall)
        scale = state["moments"][-1]
        if not scale.all():  # memory may hold instances that were told, and not seen
            scale = np.where(scale > 0, scale, abs(values).max(axis=0) + 1e-300)
        evidence = strength / (self.prior_weight + 1e-300 + (1 - self.prior_weight) * strength)
        precision = self.precision * (state["trial"] / _USUAL_TRIAL) ** self.consistency
        behind = gaps(evidence * (values / scale - self.optimism), batch.open)
        scores = (
            self.frequency_weight * evidence * wins
            - precision * signed_power(behind + _LEAST_GAP, self.gap_power)
            + self.habit * state["usual"]
            + self.curiosity * np.log(state["neglect"])
        )
        if len(batch.options) > 2:  # otherwise a switch can lead to one option only
            scores += self.routine * sequences.successors(state, len(batch.options))
        stay = self.stickiness * state["free"] + self.steadiness * sequences.odds_of_staying(state)
        batch.publish("pull_to_stay", stay)
        return batch.softmax(scores + stay * batch.mask(state["choices"][0]))

    @cached_property
    def _recall(self) -> Recall:
        return Recall(utility=self.utility, prior_stays=False)


@compiled
def _with_outcomes(moments: Floats, seen: Floats) -> Floats:
    """Update in place the count, mean, summed squared deviation and scale of the utilities."""
    count, mean, squares, scale = moments[0], moments[1], moments[2], moments[3]
    for option in range(len(seen)):
        for i in range(len(count)):
            is_seen = not np.isnan(seen[option, i])
            gap = seen[option, i] - mean[i] if is_seen else 0.0
            count[i] += is_seen
            step = gap / max(count[i], 1.0)
            mean[i] += step
            squares[i] += gap * (gap - step)
    for i in range(len(count)):
        scale[i] = np.sqrt((squares[i] + mean[i] ** 2) / max(count[i], 1.0))
    return moments
