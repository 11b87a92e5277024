"""Instance-based learning."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from immutabledict import immutabledict

from ibl_abm.core.arrays import Floats, PerRow
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.core.parameters import Range, parameter
from ibl_abm.core.simd import signed_power
from ibl_abm.engine.adapters import ParticipantView
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.policy import Policy, Wrapper
from ibl_abm.memory import Recall
from ibl_abm.memory.priors import one_prior
from ibl_abm.policies.social import joint_memory, joint_outcomes


class IBL(Policy):
    """Take the option with the highest blended value.

    An option's blended value is the mean of its remembered outcomes, each weighted by how
    recently and how often it was seen (Lejarraga, Dutt and Gonzalez 2012; the equations are in
    Dutt and Gonzalez 2012, Appendix). The default decay and noise are ACT-R's.

    Attributes:
        decay: How fast instances fade.
        noise: The scale of the logistic noise on activations. At 0 the most active one wins.
        prior: The outcome of each option's instance at time 0. If unset, it is h + 4 (h - m),
            where h is the problem's highest outcome and m its mean under random play.
        temperature: How evenly instances are blended. If unset, noise * sqrt(2).
        loss_aversion: If set, the utility of a loss is multiplied by it.
        sensitivity: If set, the power that amounts are raised to. Below 1 it diminishes.
        other_weight: If set, that share of the other players' mean payoff counts as one's own.
        untried: If set, there is no prior, and this is the value of an option that has no
            matching instance.
        mismatch: The penalty for partial matches, by which w * (S - 1) is multiplied.
        similarity: A function S, from 0 to 1, for each attribute that may match in part. Others
            must match exactly. One for "option" lets options draw on each other's instances.
        weights: The weight w of each of those attributes; 1 if it is not given.
    """

    _linear = True

    decay: float = parameter(0.5, low=0, high=10)
    noise: float = parameter(0.25, low=0, high=10)
    prior: float | None = parameter(None, unit="payoff")
    temperature: float | None = parameter(None, low=0)
    loss_aversion: float | None = parameter(None, low=0, high=10)
    sensitivity: float | None = parameter(None, low=0.01, high=2)
    other_weight: float | None = parameter(None, low=0, high=1)
    untried: float | None = parameter(None, unit="payoff")
    mismatch: float | None = parameter(None, low=0, high=100)
    similarity: Mapping[str, Callable[[Any, Any], Any]] | None = None
    weights: Mapping[str, float] | None = None

    def utility(self, outcomes: Floats) -> Floats:
        """Return what outcomes, with rows last, are worth. Blending applies it to the prior too."""
        if self.sensitivity is not None:
            outcomes = signed_power(outcomes, self.sensitivity)
        if self.loss_aversion is not None:
            outcomes = outcomes + (self.loss_aversion - 1) * np.minimum(outcomes, 0)
        return outcomes

    def felt(self, batch: Batch) -> Floats:
        """Return the outcome of the trial just played, on the scale of the blended values."""
        weight = self.other_weight
        return self.utility(batch.outcome if weight is None else joint_outcomes(batch, weight))

    def blended_values(self, batch: Batch | ParticipantView) -> Any:
        """Return this trial's blended values: by option and row, or a participant's by name."""
        if isinstance(batch, ParticipantView):
            return batch.own(self, IBL.blended_values)
        prior: PerRow | None = self.untried if self.prior is None else self.prior
        memory = None
        if self.other_weight is not None:
            prior = (batch.prior if prior is None else prior) * (1 + self.other_weight)
            memory = joint_memory(batch, self.other_weight)
        blend = batch.blend(self.decay, self.noise, self.temperature, prior, self._recall, memory)
        return blend.values

    def scaled_gap(self, gap: Floats, batch: Batch) -> Floats:
        """Return a gap from blended values, with NaN while the prior has no outcome to go by.

        Until then its size is arbitrary, and would tie the result to one unit of payoff.
        """
        if self.prior is not None or self.untried is not None:
            return gap
        arbitrary = batch.cohort.history.priors.arbitrary(batch.trial)
        return gap if arbitrary is None else np.where(arbitrary[batch.cohort.index], np.nan, gap)

    def probabilities(self, batch: Batch) -> Floats:
        return batch.best(self.blended_values(batch))

    @cached_property
    def _recall(self) -> Recall:
        plain = self.sensitivity is self.loss_aversion is None and type(self).utility is IBL.utility
        return Recall(
            utility=None if plain else self.utility,
            prior_stays=self.untried is None,
            mismatch=0.0 if self.mismatch is None else self.mismatch,
            similarity=self.similarity or {},
            weights=self.weights or {},
        )

    def _check(self) -> None:
        place, similarity, weights = type(self).__name__, self.similarity or {}, self.weights or {}
        if self.prior is not None and self.untried is not None:
            raise InputError(f"{place}: untried stands in place of a prior. Set only one.")
        if not (isinstance(similarity, Mapping) and all(map(callable, similarity.values()))):
            raise InputError(
                f"{place}: similarity is {similarity!r}. Give a function for each attribute, "
                "such as {'size': Linear(10), 'colour': equality}."
            )
        if (self.mismatch is None) == bool(similarity):
            raise InputError(
                f"{place}: partial matching needs both mismatch and similarity. Set both."
            )
        if not isinstance(weights, Mapping):
            raise InputError(f"{place}: weights is {weights!r}. Give a dict by attribute.")
        for name, weight in weights.items():
            if name not in similarity:
                raise unknown("attribute with a similarity", name, similarity, f"{place}: weights")
            Range(low=0).check(weight, f"{place}: the weight of {name!r}")
        for name, given in (("similarity", similarity), ("weights", weights)):
            object.__setattr__(self, name, immutabledict(given) or None)


class IBLWrapper(Wrapper):
    """A policy that works with the blended values of an `IBL`."""

    base: IBL

    def _check(self) -> None:
        super()._check()
        if not isinstance(self.base, IBL):
            raise InputError(
                f"{type(self).__name__}: base is {self.base}, which has no blended values. "
                "Give an IBL, and put any other wrapper around the result."
            )


def unset_priors(policy: Policy) -> list[str]:
    """Return the names of the priors that a policy leaves to the task."""
    values, ranges = policy.parameters, policy.ranges
    return [
        name
        for name in ranges
        if name.split(".")[-1] == "prior"
        and values[name] is None is values.get(name.removesuffix("prior") + "untried")
    ]


def with_prior(policy: Policy, priors: Any) -> Policy:
    """Return a policy with the task's prior where it has none, if the task has just one."""
    prior = one_prior(priors)
    return policy if prior is None else policy.replace(**dict.fromkeys(unset_priors(policy), prior))
