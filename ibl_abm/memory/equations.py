"""IBL's equations, for all rows at once.

A_i = ln(strength_i) + noise * ln((1 - g) / g),  g ~ U(0, 1)
p_i = softmax of A_i / temperature, over the instances of one option
V   = sum of p_i * outcome_i
"""

import math

import numpy as np

from ibl_abm.arrays import Array, Floats, compiled
from ibl_abm.draws import logistic, substream
from ibl_abm.simd import exp, log

_TILE = 512


@compiled
def activate(
    strengths: Floats, used: Array, time: int, decay: Floats, noise: Floats, key: int, rows: Array
) -> Floats:
    """Return activations by slot and row; minus infinity where there is no instance."""
    activations = np.empty_like(strengths)
    # Drawn in a loop of their own, where twice as many fit in a register.
    draws = np.empty(len(rows), np.float32)
    log_time = math.log(time)
    for slot in range(len(strengths)):
        rank, option = divmod(slot, len(used))
        strength, activation = strengths[slot], activations[slot]
        if rank >= used[option]:
            activation[:] = -math.inf
            continue
        slot_key = substream(key, slot)
        for i in range(len(rows)):
            draws[i] = logistic(slot_key, rows[i])
        if rank == 0:  # the prior's logarithm is known
            for i in range(len(rows)):
                noisy = noise[i] * draws[i] - decay[i] * log_time
                activation[i] = noisy if strength[i] > 0 else -math.inf
        else:
            for i in range(len(rows)):
                activation[i] = log(strength[i]) + noise[i] * draws[i]
    return activations


@compiled
def blend(
    activations: Floats, outcomes: Floats, used: Array, prior: Floats, coldness: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return each option's blended value, top activation, and sum of weights relative to that."""
    options, count = len(used), len(prior)
    values = np.empty((options, count))
    tops, totals = np.empty_like(values), np.empty_like(values)
    for start in range(0, count, _TILE):
        size, cold = min(_TILE, count - start), coldness[start:]
        for option in range(options):
            value, top, total = values[option, start:], tops[option, start:], totals[option, start:]
            for i in range(size):
                value[i], top[i], total[i] = 0.0, -math.inf, 0.0
            for rank in range(used[option]):
                activation = activations[rank * options + option, start:]
                for i in range(size):
                    top[i] = max(top[i], activation[i])
            for rank in range(used[option]):
                slot = rank * options + option
                activation = activations[slot, start:]
                outcome = outcomes[slot, start:] if rank else prior[start:]
                for i in range(size):
                    weight = exp((activation[i] - top[i]) * cold[i])
                    share = weight * outcome[i]
                    total[i] += weight
                    value[i] += share if weight > 0 else 0.0
            for i in range(size):
                value[i] /= total[i]
    return values, tops, totals
