"""The baseline models of the Technion Prediction Tournament (Erev et al. 2010).

They were made for two options and partial feedback. Here each learns from every outcome that is
shown, and compares any number of options by the same rule.
"""

import numpy as np

from ibl_abm.core.arrays import Floats
from ibl_abm.core.distributions import Uniform
from ibl_abm.core.parameters import parameter
from ibl_abm.core.simd import signed_power
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.batch.state import State, kept_where
from ibl_abm.engine.policy import Policy
from ibl_abm.policies.samples import Samples


class ExplorativeSampler(Policy):
    """The explorative sampler with recency: explore at random, or compare small samples.

    On trial t of T, the participant chooses at random with probability explore^((t - 1) / (t +
    T^horizon)). Otherwise the participant draws a sample size m, and recalls each option's latest
    outcome and m - 1 of its outcomes at random. Each recalled outcome is moved towards the option's
    mean, and raised to the power (1 + D)^-diminishing. D is the payoff variability: the mean
    distance between one outcome and the next. The option with the highest sum is chosen. The very
    first outcome counts as seen for every option.

    This is a baseline model of the Technion Prediction Tournament (Erev et al. 2010).

    Attributes:
        explore: The value that the probability of exploring approaches after many trials.
        horizon: How much a longer experiment slows the decline of exploration.
        most: The largest sample size. The size m is drawn evenly from 1 to this number.
        weight: How far a recalled outcome is moved towards the option's mean, from 0 to 1.
        diminishing: How much payoff variability reduces the sensitivity to large outcomes.
    """

    explore: float = parameter(0.12, low=0, high=1)
    horizon: float = parameter(0.55, low=0, high=1)
    most: int = parameter(8, low=1, high=20)
    weight: float = parameter(0.3, low=0, high=1)
    diminishing: float = parameter(0.1, low=0, high=1)

    reads_memory = False

    def initial_state(self, batch: Batch) -> State:
        return {"past": Samples.empty(batch), "variability": 1, "last": 0, "count": 0}

    def next_state(self, state: State, batch: Batch) -> State:
        past, seen = state["past"], batch.seen
        if not past.count.all():
            seen = np.where(np.isnan(seen) & (past.count == 0), batch.outcome, seen)
        return {"past": past.after(seen), **_variability(state, batch.outcome)}

    def probabilities(self, batch: Batch) -> Floats:
        state, t = batch.state(self), batch.trial
        past, power = state["past"], signed_power(1 + state["variability"], -self.diminishing)
        batch.publish("values", past.mean)
        size, pull = batch.uniform() * self.most, self.weight * past.mean
        sums = signed_power((1 - self.weight) * past.latest + pull, power)
        for draw in range(1, np.max(self.most)):
            recalled = (1 - self.weight) * past.recall(batch.uniform_by_option()) + pull
            sums += signed_power(recalled, power) * (size >= draw)
        exploring = self.explore ** ((t - 1) / (t + batch.trials**self.horizon))
        return batch.mix(exploring, batch.evenly(), otherwise=batch.best(past.untried_first(sums)))


class NormalizedRL(Policy):
    """Normalised reinforcement learning: choose by a softmax of precision * value / D.

    Each option has a value, which moves towards each outcome that the option shows. D is the payoff
    variability: the mean distance between one outcome and the next. This is a baseline model of the
    Technion Prediction Tournament (Erev et al. 2010).

    Attributes:
        rate: The learning rate: how far a value moves towards a new outcome, from 0 to 1.
        precision: How strongly higher values are preferred. It is also the starting value of D.
        start: The starting value of every option. If it is None, the problem's mean outcome under
            random choice is used.
    """

    rate: float = parameter(0.15, low=0, high=1)
    precision: float = parameter(1.1, low=0.01, high=20)
    start: float | None = parameter(None, unit="payoff")

    reads_memory = False

    def initial_state(self, batch: Batch) -> State:
        start = batch.mean_outcome if self.start is None else self.start
        values = batch.by_option([start] * len(batch.options))
        return {"values": values, "variability": self.precision, "last": start, "count": 0}

    def next_state(self, state: State, batch: Batch) -> State:
        errors = batch.seen - state["values"]
        step = np.fmax(errors, 0) + np.fmin(errors, 0)  # 0 for NaN, and faster than np.where
        return {"values": state["values"] + self.rate * step, **_variability(state, batch.outcome)}

    def probabilities(self, batch: Batch) -> Floats:
        state = batch.state(self)
        batch.publish("values", state["values"])
        return batch.softmax(self.precision / state["variability"] * state["values"])


class PrimedSampler(Policy):
    """Sample every option a fixed number of times, then choose the option with the best mean.

    This baseline model of the Technion Prediction Tournament (Erev et al. 2010) was made for the
    sampling paradigm. In a `Sampling` problem, the policy itself decides when sampling stops. In
    repeated choice, the participant keeps choosing the option whose sample had the best mean.

    Attributes:
        each: The number of outcomes to sample from each option. By default, each participant draws
            a number from 1 to 9.
    """

    each: int = parameter(Uniform(1, 9), low=1, high=50)

    reads_memory = False

    def initial_state(self, batch: Batch) -> State:
        nothing = np.zeros((len(batch.options), batch.size))
        return {"count": nothing, "total": nothing, "largest": 0}

    def next_state(self, state: State, batch: Batch) -> State:
        seen = batch.seen
        counted = (seen == seen) & (state["count"] < self.each)
        gained = counted * (np.fmax(seen, 0) + np.fmin(seen, 0))
        largest = np.maximum(state["largest"], abs(gained).max(axis=0))
        return {
            "count": state["count"] + counted,
            "total": state["total"] + gained,
            "largest": largest,
        }

    def probabilities(self, batch: Batch) -> Floats:
        state, among = batch.state(self), True if batch.open is None else batch.open
        final = state["count"].min(axis=0, where=among, initial=np.inf) >= self.each
        batch.publish("final", final := final | (batch.trial == batch.trials))
        means = state["total"] / np.maximum(state["count"], 1)
        batch.publish("values", means)
        # Rounded, in any unit, so that means which are equal on paper tie.
        means = (means / np.maximum(state["largest"], 1e-300)).round(10)
        return batch.best(np.where(final, means, -state["count"]))


def _variability(state: State, outcome: Floats) -> State:
    """Move D, the running mean of how far each outcome is from the one before."""
    count = state["count"] + 1
    variability = (count * state["variability"] + abs(outcome - state["last"])) / (count + 1)
    new = {"variability": variability, "last": outcome, "count": count}
    return kept_where(np.isnan(outcome), state, new)
