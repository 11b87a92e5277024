"""Inertia, sampling and weighting."""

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
    """Explore; or else repeat with probability p^surprise; or else take the best estimate.

    An option's estimate is (1 - weight) * the mean of a small sample + weight * its grand mean.
    The gap behind surprise is the mean over options of how far the outcome is from the one before
    and from the grand mean. After Erev, Ert and Roth (2010) and Nevo and Erev (2012), as recalled:
    it was not checked against them. The defaults are traits, drawn for each person.

    It was defined for full feedback, where a sample is of whole trials. This adaptation samples
    each option's own outcomes where some were not shown, and tries an unseen option first.

    Attributes:
        explore: The probability of exploring, which it always does on trial 1.
        recency: The probability that a sampled trial is the latest, rather than any.
        sample: The number of trials in the sample.
        p_first: The probability that exploring takes the first option. If unset, all are even.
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
