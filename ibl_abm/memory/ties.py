"""Which blended value is the highest, where floats alone cannot tell.

When two options mostly recall the same outcome, their values differ only by the shares of their
other instances. Those are often below the rounding error, and can be smaller than any float.
Taking such values for equal would turn the model's choices into coin flips.
"""

import math

import numpy as np

from ibl_abm.arrays import Array, Floats, compiled
from ibl_abm.simd import exp

COLDEST = 1e-290
"""Temperature 0 becomes this, at which all but the most active instances weigh exactly nothing."""

_ROUNDING = 1e-12
_UNDERFLOW = 1e-250


@compiled
def highest_values(
    values: Floats,
    tops: Floats,
    totals: Floats,
    activations: Floats,
    outcomes: Floats,
    used: Array,
    prior: Floats,
    coldness: Floats,
) -> Floats:
    """Return 1 for each row's highest value and 0 for the rest; true ties share the 1."""
    options = len(used)
    best, tied = _near_highest(values)
    offsets = np.empty(options)
    gaps, log_weights = np.empty(len(activations)), np.empty(len(activations))
    for i in range(len(tied)):
        if tied[i] == 1:
            continue
        before = options + 1.0
        # A round tells apart the differences of one order of size; what it leaves goes again.
        while 1 < tied[i] < before:
            before, shared, scale = tied[i], math.nan, -math.inf
            for option in range(options):
                for rank in range(used[option] if best[option, i] else 0):
                    slot = rank * options + option
                    gaps[slot] = outcomes[slot, i] if rank else prior[i]
                    log_weights[slot] = (activations[slot, i] - tops[option, i]) * coldness[i]
                    shared = gaps[slot] if log_weights[slot] == 0 else shared
            for option in range(options):
                for rank in range(used[option] if best[option, i] else 0):
                    slot = rank * options + option
                    gaps[slot] -= shared
                    if gaps[slot] != 0:
                        scale = max(scale, log_weights[slot])
            if coldness[i] >= 1 / COLDEST:
                scale = 0.0
            highest, spread = -math.inf, 0.0
            for option in range(options):
                offsets[option] = 0 if best[option, i] else -math.inf
                for rank in range(used[option] if best[option, i] else 0):
                    slot = rank * options + option
                    if gaps[slot] != 0 and log_weights[slot] > -math.inf:
                        term = gaps[slot] * exp(log_weights[slot] - scale) / totals[option, i]
                        offsets[option] += term
                        spread += abs(term)
                highest = max(highest, offsets[option])
            tied[i] = 0
            for option in range(options):
                best[option, i] = highest - offsets[option] <= _ROUNDING * spread
                tied[i] += best[option, i]
        for option in range(options):
            best[option, i] /= tied[i]
    return best


@compiled
def is_near(highest: float, value: float) -> bool:
    """Return whether rounding could hide the difference between a value and the highest."""
    return highest - value <= _ROUNDING * abs(highest) + _UNDERFLOW


@compiled
def _near_highest(values: Floats) -> tuple[Floats, Floats]:
    """Mark the values that rounding cannot tell from their row's highest, and count them."""
    options, count = values.shape
    highest, tied, best = np.full(count, -math.inf), np.zeros(count), np.empty_like(values)
    for option in range(options):
        for i in range(count):
            highest[i] = max(highest[i], values[option, i])
    for option in range(options):
        for i in range(count):
            near = is_near(highest[i], values[option, i])
            best[option, i] = near
            tied[i] += near
    return best, tied
