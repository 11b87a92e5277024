"""Instance-based learning."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from immutabledict import immutabledict

from ibl_abm.arrays import Floats
from ibl_abm.batch import Batch
from ibl_abm.errors import InputError, unknown
from ibl_abm.memory import Recall
from ibl_abm.one_by_one import ParticipantView
from ibl_abm.parameters import Range, parameter
from ibl_abm.policies.base import Policy, Wrapper
from ibl_abm.policies.social import joint_memory, joint_outcomes
from ibl_abm.simd import signed_power


class IBL(Policy):
    """Take the option with the highest blended value.

    An option's blended value is the mean of its remembered outcomes, each weighted by how
    recently and how often it was seen (Lejarraga, Dutt and Gonzalez 2012; the equations are in
    Dutt and Gonzalez 2012, Appendix). The default decay and noise are ACT-R's.

    Attributes:
        decay: How fast instances fade.
        noise: The scale of the logistic noise on activations. At 0 the most active one wins.
        prior: The outcome of each option's instance at time 0. If unset, the task's prior: 30,
            or 1.1 times the highest outcome where that reaches 30.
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
    prior: float | None = parameter(None)
    temperature: float | None = parameter(None, low=0)
    loss_aversion: float | None = parameter(None, low=0, high=10)
    sensitivity: float | None = parameter(None, low=0.01, high=2)
    other_weight: float | None = parameter(None, low=0, high=1)
    untried: float | None = parameter(None)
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
        prior, memory = self.untried if self.prior is None else self.prior, None
        if prior is None:
            prior = batch.prior
        if self.other_weight is not None:
            prior, memory = prior * (1 + self.other_weight), joint_memory(batch, self.other_weight)
        blend = batch.blend(self.decay, self.noise, self.temperature, prior, self._recall, memory)
        return blend.values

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


def with_prior(policy: Policy, prior: float) -> Policy:
    """Return a policy with the task's prior where it has none, to take to other tasks."""
    values = policy.parameters
    unset = [name for name in values if name.split(".")[-1] == "prior" and values[name] is None]
    return (
        policy
        if values.get("untried") is not None
        else policy.replace(**dict.fromkeys(unset, prior))
    )
