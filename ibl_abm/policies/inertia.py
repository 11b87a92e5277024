"""Inertia: the tendency to repeat the last choice, whatever it paid."""

from ibl_abm.arrays import Floats
from ibl_abm.batch import Batch
from ibl_abm.parameters import parameter
from ibl_abm.policies.base import Policy, checked_policy


class Inertia(Policy):
    """Repeat the last choice with probability p, and otherwise follow another policy.

    Around IBL this is IBL-Inertia, and p is pInertia (Gonzalez and Dutt 2011; Dutt and
    Gonzalez 2012). A trial that inertia decides is remembered like any other.
    """

    base: Policy
    p: float = parameter(0.5, low=0, high=1)

    def probabilities(self, batch: Batch) -> Floats:
        return batch.repeat(self.p, otherwise=self.base.probabilities(batch))

    def _check(self) -> None:
        checked_policy(self.base, "Inertia: base")
