"""The I-SAW model: inertia, sampling and weighting."""

import numpy as np

from ibl_abm.core.arrays import Floats
from ibl_abm.core.distributions import Uniform
from ibl_abm.core.parameters import parameter
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.batch.state import State
from ibl_abm.engine.policy import Policy
from ibl_abm.policies.inertia import UNSURPRISED, after_gap, unless_surprised
from ibl_abm.policies.samples import Samples


class ISAW(Policy):
    """The inertia, sampling and weighting model (I-SAW).

    On each trial the participant may explore. A participant who does not explore repeats the last
    choice with probability p^surprise, and otherwise takes the option with the best estimate.

    An option's estimate is (1 - weight) * the mean of a small sample of its outcomes + weight * the
    mean of all its outcomes. Surprise grows with the distance of each outcome from the option's
    previous outcome and from the option's mean. By default, every parameter except `p_first` is a
    trait: each participant draws a value of their own.

    The model follows Erev, Ert and Roth (2010) and Nevo and Erev (2012), but was not checked
    against those papers. I-SAW was defined for full feedback, where a sample consists of whole
    trials. If some outcomes were not shown, this version samples each option's outcomes separately,
    and prefers an option that has never been seen.

    Attributes:
        explore: The probability of exploring. On trial 1 every participant explores.
        weight: The weight, in an option's estimate, of the mean of all the option's outcomes.
        recency: The probability that a sampled trial is the latest trial, instead of a random one.
        p: The probability of repeating the last choice when surprise is at its highest, 1.
        sample: The number of trials in the sample.
        p_first: The probability of taking the first option when exploring. If it is None, all
            options are equally likely.
    """

    explore: float = parameter(Uniform(0, 0.24), low=0, high=1)
    weight: float = parameter(Uniform(0, 1), low=0, high=1)
    recency: float = parameter(Uniform(0, 0.12), low=0, high=1)
    p: float = parameter(Uniform(0, 1), low=0, high=1)
    sample: int = parameter(Uniform(1, 4), low=1, high=20)
    p_first: float | None = parameter(None, low=0, high=1)

    reads_memory = False

    def initial_state(self, batch: Batch) -> State:
        return {"past": Samples.empty(batch), **UNSURPRISED}

    def next_state(self, state: State, batch: Batch) -> State:
        past, seen = state["past"], batch.seen
        gaps = abs(seen - past.latest) + abs(seen - past.mean)
        known = (gaps == gaps).sum(axis=0, dtype=np.int16)
        with np.errstate(invalid="ignore"):
            gap = np.fmax(gaps, 0).sum(axis=0) / (2 * known)
        return {"past": past.after(seen), **after_gap(state, gap, batch)}

    def probabilities(self, batch: Batch) -> Floats:
        state = batch.state(self)
        past = state["past"]
        estimates = (1 - self.weight) * self._sample_mean(past, batch) + self.weight * past.mean
        batch.publish("estimates", estimates)
        batch.publish("values", past.mean)
        best = batch.best(past.untried_first(estimates))
        settled = unless_surprised(self.p, state["surprise"], best, batch)
        return batch.mix(self.explore if batch.trial > 1 else 1.0, self._exploring(batch), settled)

    def _sample_mean(self, past: Samples, batch: Batch) -> Floats:
        all_shown = past.count.min(axis=0) == batch.trial - 1
        total = np.zeros(past.mean.shape)
        # A draw past 1 - recency lands on the latest trial; the rest are spread over all.
        stretch = 1 / np.maximum(1 - self.recency, 1e-30)
        for draw in range(np.max(self.sample)):
            places = batch.uniform_by_option()
            if all_shown.any():
                places[1:] += all_shown * (places[0] - places[1:])
            total += past.recall(places * stretch) * (draw < self.sample)
        return total / self.sample

    def _exploring(self, batch: Batch) -> Floats:
        if self.p_first is None:
            return batch.evenly()
        first = batch.mask(np.zeros(batch.size)).astype(float)
        return batch.mix(self.p_first, batch.best(first), otherwise=batch.best(-first))
