"""What every policy is."""

from numpy.typing import ArrayLike

from ibl_abm.batch import Batch
from ibl_abm.errors import InputError
from ibl_abm.history import History
from ibl_abm.parameters import Parameterised


class Policy(Parameterised):
    """A choice rule. Its fields are its parameters; experience belongs to the participant."""

    def probabilities(self, batch: Batch) -> ArrayLike:
        """Return the probability of each option (first axis) for each row (last axis)."""
        raise InputError("it has no rule. Write a method `probabilities(self, batch)`.")


def checked_policy(policy: object, place: str) -> Policy:
    """Return the policy, or raise if it is none."""
    if isinstance(policy, Policy):
        return policy
    if isinstance(policy, type) and issubclass(policy, Policy):
        raise InputError(f"{place} is a class. Add brackets: {policy.__name__}().")
    raise InputError(f"{place} is {policy!r}. Give a policy, such as IBL(decay=5, noise=1.5).")


def prior_of(policy: Policy, history: History) -> float | None:
    """Return the prior that a policy blends with, or None if it has no such parameter."""
    if "prior" not in policy.ranges:
        return None
    prior: float | None = policy.parameters["prior"]
    return history.prior if prior is None else prior
