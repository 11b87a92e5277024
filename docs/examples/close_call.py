import numpy as np

from ibl_abm import IBL, Policy, parameter


class CloseCallInertia(Policy):
    """Repeat the last choice more often when the options look alike."""

    base: IBL
    scale: float = parameter(1.0, low=0.01, high=10)

    def probabilities(self, batch):
        gap = np.ptp(self.base.blended_values(batch), axis=0)
        return batch.repeat(np.exp(-gap / self.scale), otherwise=self.base.probabilities(batch))
