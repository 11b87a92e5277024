"""`Policy`, the base class of all choice rules."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ibl_abm.core.arrays import Floats
from ibl_abm.core.errors import InputError
from ibl_abm.engine.adapters import ParticipantView, each
from ibl_abm.engine.batch import Batch, Rule

PREDICTION_ERROR = "prediction_error"


class Policy(Rule):
    """The base class of choice rules. Subclass `Policy` to write your own rule.

    The fields of a policy are its parameters. A policy cannot change and holds no experience, so
    many participants can share one policy.

    Write one of two methods: `choose`, for one participant, or `probabilities`, for a batch of
    participants. The other method then works too, so policies of both forms can wrap each other.

    Attributes:
        reads_memory: False if instances that are put into memory have no effect on the policy.
        looks_ahead: True if `revise` needs the situation that follows a step.

    Raises:
        InputError: If a parameter is unknown, or its value is outside the declared range.

    Examples:
        >>> from ibl_abm import DecisionMaker, Policy
        >>> class Alternate(Policy):
        ...     def choose(self, participant):
        ...         return participant.options[participant.trial % 2]
        >>> DecisionMaker(Alternate(), rng=1).choose(["left", "right"])
        'right'
    """

    reads_memory = True
    looks_ahead = False
    # Optional: a class that only mixes the choices of its parts may say so, which speeds replays.
    # Subclasses do not inherit that.
    _linear = False

    def choose(self, participant: ParticipantView) -> Any:
        """Choose for one participant on one trial.

        Args:
            participant: The participant who chooses, with the open options and the past trials.

        Returns:
            The name of an option, or a dict of probabilities by option.

        Raises:
            InputError: If the class defines neither `choose` nor `probabilities`.
        """
        chances = participant.own(self, self._written("probabilities"))
        draw = participant.rng.random() * sum(chances.values())
        for option, chance in chances.items():
            if (draw := draw - chance) < 0:
                return option
        return max(chances, key=chances.__getitem__)

    def probabilities(self, batch: Batch) -> ArrayLike:
        """Compute the choice probabilities of many participants on one trial.

        Args:
            batch: The participants who choose.

        Returns:
            The probability of each option (first axis) for each participant (last axis).

        Raises:
            InputError: If the class defines neither `choose` nor `probabilities`, or `choose`
                returns something other than an option or a dict of probabilities.
        """
        choose = self._written("choose")
        result = np.zeros((len(batch.options), batch.size))  # a memoryview sets an item faster
        places: dict[Any, Any] = dict(
            zip(batch.options, (line.data for line in result), strict=True)
        )
        for i, (policy, participant) in enumerate(each(self, batch)):
            chosen = choose(policy, participant)
            try:
                if not isinstance(chosen, dict):
                    places[chosen][i] = 1.0
                    continue
                for option, p in chosen.items():
                    places[option][i] = p
            except KeyError, TypeError, ValueError:
                raise InputError(
                    f"choose returned {chosen!r} for participant {participant.unique_id}. "
                    f"Return one of {participant.options}, or a dict of their probabilities."
                ) from None
        return result

    def utility(self, outcomes: Floats) -> Floats:
        """Return what outcomes are worth, on the scale of the policy's values.

        Args:
            outcomes: An array of outcomes. The last axis has one entry for each row of the batch.

        Returns:
            The utilities, in an array of the same shape. By default they are the outcomes.
        """
        return outcomes

    def felt(self, batch: Batch) -> Floats:
        """Return the outcome of the trial just played, on the scale of the policy's values.

        Args:
            batch: The participants who have just played the trial.

        Returns:
            The utility of each row's outcome.
        """
        return self.utility(batch.outcome)

    @cached_property
    def revisers(self) -> list[Policy]:
        """The parts of the policy that change outcomes in memory, the innermost first."""
        parts = [part for part in self.parts() if isinstance(part, Policy)]
        return [part for part in parts[::-1] if type(part).revise is not Policy.revise]

    def revise(self, batch: Batch) -> None:
        """Change the outcomes in memory after a trial. The engine calls this for a `Credit` rule.

        Args:
            batch: The participants, who have just played the trial and stored its outcome.
        """

    _forms = (("choose", "probabilities"),)


class Wrapper(Policy):
    """A policy that builds on another, its `base`."""

    base: Policy

    reads_memory = False

    def _check(self) -> None:
        checked_policy(self.base, f"{type(self).__name__}: base")


def prediction_error(policy: Policy, batch: Batch) -> dict[str, Floats]:
    """Return, as a quantity, the utility of the outcome less the value of the chosen option.

    The batch is the one in which the policy chose. A policy that published no values has no error.
    """
    name = next((x for x in ("values", "blended_values") if x in batch.quantities), None)
    if name is None or np.ndim(values := batch.quantities[name]) < 2:
        return {}
    learner = next(x for x in reversed(list(policy.parts())) if isinstance(x, Policy))
    played = Batch(batch.cohort, batch.run_trial, played=True)
    expected = played.of(np.asarray(played.choice).clip(0), values)
    return {PREDICTION_ERROR: learner.felt(played) - expected}


def uses_memory(policy: Policy) -> bool:
    """Return whether instances that are put into memory can have an effect on a policy."""
    return any(getattr(part, "reads_memory", False) for part in policy.parts())


def checked_policy(policy: object, place: str) -> Policy:
    """Return the value if it is a policy, and raise `InputError` otherwise."""
    if isinstance(policy, Policy):
        return policy
    if isinstance(policy, type) and issubclass(policy, Policy):
        raise InputError(f"{place} is a class. Add brackets: {policy.__name__}().")
    raise InputError(f"{place} is {policy!r}. Give a policy, such as IBL(decay=5, noise=1.5).")
