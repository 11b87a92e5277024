"""Baselines that learn nothing."""

from ibl_abm.arrays import Floats
from ibl_abm.batch import Batch
from ibl_abm.policies.base import Policy


class RandomChoice(Policy):
    """Choose evenly among the options."""

    def probabilities(self, batch: Batch) -> Floats:
        return batch.evenly()
