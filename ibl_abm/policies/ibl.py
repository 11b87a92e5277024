"""Instance-based learning."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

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
    """Instance-based learning: choose the option with the highest blended value.

    An option's blended value is the mean of its remembered outcomes, each weighted by how recently
    and how often it was seen (Lejarraga, Dutt and Gonzalez 2012; the equations are in Dutt and
    Gonzalez 2012, Appendix). The default decay and noise are those of ACT-R.

    Attributes:
        decay: How fast instances fade from memory. With a high decay, recent outcomes count most.
        noise: The scale of the logistic noise that is added to activations. If the noise is 0 and
            no temperature is set, the most active instance alone gives the blended value.
        prior: The outcome that each option has in memory before the first trial. A high prior makes
            participants explore. If it is None, the prior of the simulation or the problem is used.
            By default that prior is h + 4 (h - m), where h is the problem's highest outcome and m
            is its mean outcome under random choice.
        temperature: How evenly instances are blended. If it is None, noise * sqrt(2) is used.
        loss_aversion: If set, the utility of a loss is multiplied by this number.
        sensitivity: If set, the size of each outcome is raised to this power. A value below 1 gives
            diminishing sensitivity.
        other_weight: In a game, the share of the other players' mean payoff that is added to the
            participant's own payoff. If it is None, the other players' payoffs do not count.
        untried: If set, memory has no prior, and this number is the value of an option that has no
            matching instance.
        mismatch: The penalty for partial matching. Each attribute with a similarity adds mismatch *
            w * (S - 1) to an instance's activation.
        similarity: A dict that gives a similarity function S, from 0 to 1, for each attribute that
            may match in part. All other attributes must match exactly. A function under the key
            "option" lets an option use the instances of similar options.
        weights: A dict that gives the weight w of attributes in `similarity`. The default is 1.

    Raises:
        InputError: If a parameter is out of range, if both `prior` and `untried` are set, if only
            one of `mismatch` and `similarity` is set, or if `weights` names an attribute that has
            no similarity.

    Examples:
        >>> from ibl_abm import IBL, RiskySafe, Simulation
        >>> problem = RiskySafe(high=4, p_high=0.8, low=0, safe=3)
        >>> policy = IBL(decay=5, noise=1.5)
        >>> trials = Simulation([problem], policy, participants=100, trials=50, rng=1).run()
        >>> round(trials.r_rate(), 2)
        0.5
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
        """Return what outcomes are worth, after `sensitivity` and `loss_aversion` are applied.

        Override this method to use a utility function of your own. It is applied to the prior too.

        Args:
            outcomes: An array of outcomes. The last axis has one entry for each row of the batch.

        Returns:
            The utilities, in an array of the same shape.
        """
        if self.sensitivity is not None:
            outcomes = signed_power(outcomes, self.sensitivity)
        if self.loss_aversion is not None:
            outcomes = outcomes + (self.loss_aversion - 1) * np.minimum(outcomes, 0)
        return outcomes

    def felt(self, batch: Batch) -> Floats:
        """Return the outcome of the trial just played, on the scale of the blended values.

        Args:
            batch: The participants who have just played the trial.

        Returns:
            The utility of each row's outcome. If `other_weight` is set, the outcome includes that
            share of the other players' mean payoff.
        """
        weight = self.other_weight
        return self.utility(batch.outcome if weight is None else joint_outcomes(batch, weight))

    def blended_values(self, batch: Batch | ParticipantView) -> Any:
        """Return the blended value of each option on this trial.

        Args:
            batch: A `Batch` of participants, or the `ParticipantView` of one participant.

        Returns:
            For a batch, an array with the options on the first axis and the batch's rows on the
            second. For one participant, the blended values by the name of the option.

        Raises:
            InputError: If `other_weight` is set but there is no other player, or memory holds
                outcomes for which the other players' payoffs are unknown.
        """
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
        """Return a gap between values, with NaN wherever the size of the gap is arbitrary.

        The size is arbitrary while the default prior has no outcome to be computed from. Using such
        a gap would make the results depend on the unit of the payoffs.

        Args:
            gap: For each row of the batch, a difference that was computed from blended values.
            batch: The participants on this trial.

        Returns:
            The gaps, with NaN for each row whose prior is still arbitrary.
        """
        if self.prior is not None or self.untried is not None:
            return gap
        arbitrary = batch.cohort.history.priors.arbitrary(batch.run_trial)
        return gap if arbitrary is None else np.where(arbitrary[batch.cohort.index], np.nan, gap)

    def probabilities(self, batch: Batch) -> Floats:
        return batch.best(self.blended_values(batch))

    @property
    def has_utility(self) -> bool:
        """Whether outcomes are turned into utilities before they are blended."""
        plain = self.sensitivity is self.loss_aversion is None and type(self).utility is IBL.utility
        return not plain

    @cached_property
    def _recall(self) -> Recall:
        return Recall(
            utility=self.utility if self.has_utility else None,
            prior_stays=self.untried is None,
            mismatch=0.0 if self.mismatch is None else self.mismatch,
            similarity=self.similarity or {},
            weights=self.weights or {},
        )

    def _check(self) -> None:
        place, similarity, weights = type(self).__name__, self.similarity or {}, self.weights or {}
        if self.prior is not None and self.untried is not None:
            raise InputError(
                f"{place}: both prior and untried are set, but untried replaces the prior. "
                "Set only one."
            )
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
            raise InputError(
                f"{place}: weights is {weights!r}. Give a dict from each attribute to its weight, "
                "such as {'size': 2}."
            )
        for name, weight in weights.items():
            if name not in similarity:
                raise unknown("attribute with a similarity", name, similarity, f"{place}: weights")
            Range(low=0).check(weight, f"{place}: the weight of {name!r}")
        for name, given in (("similarity", similarity), ("weights", weights)):
            object.__setattr__(self, name, frozendict(given) or None)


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
