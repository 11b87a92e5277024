"""Instance-based learning, in three equations (Dutt and Gonzalez 2012, Appendix).

An instance is an outcome that an option has paid, with the trials on which it was seen.

    activation              A_i = ln(sum_j (t - t_j)^-decay) + noise * ln((1 - g_i) / g_i)
    retrieval probability   p_i = exp(A_i / temperature) / sum_k exp(A_k / temperature)
    blended value           V   = sum_i p_i * outcome_i

Here t is the present trial, t_j are the trials on which instance i was seen, and g_i is drawn
uniformly from 0 to 1. The sums over i and k are over the instances of one option.

`explain()` shows what these functions give. Simulations run the code in `kernels/`, which does the
same for many participants at once, and which the tests hold to these functions.
"""

import numpy as np
from numpy.typing import ArrayLike

from ibl_abm.core.arrays import Floats


def strength(times_seen: ArrayLike, trial: int, decay: float) -> float:
    """Return how strong an instance is. Each time that it was seen adds less as it grows older."""
    ages = trial - np.asarray(times_seen, float)
    return float(np.sum(ages**-decay))


def activations(strengths: Floats, noise: float, draws: Floats, mismatches: Floats) -> Floats:
    """Return how active instances are.

    `draws` are the logistic terms ln((1 - g) / g). A mismatch is 0, or under partial matching the
    penalty for a situation that differs from the present one.
    """
    return np.asarray(np.log(strengths) + noise * draws + mismatches)


def retrieval_probabilities(activations: Floats, temperature: float) -> Floats:
    """Return the chance that each of one option's instances is recalled."""
    weights = np.exp((activations - activations.max()) / temperature)
    return np.asarray(weights / weights.sum())


def blended_value(probabilities: Floats, outcomes: Floats) -> float:
    """Return what an option is expected to pay."""
    return float(probabilities @ outcomes)
