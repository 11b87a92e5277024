"""Which blended value is the highest, where floats alone cannot tell.

When two options mostly recall the same outcome, their values differ only by the shares of their
other instances. Those are often below the rounding error, and can be smaller than any float.
Taking such values for equal would turn the model's choices into coin flips.
"""

import math

import numpy as np

from ibl_abm.core.arrays import Array, Floats, compiled
from ibl_abm.core.simd import exp, use_wide_vectors
from ibl_abm.memory.kernels.layout import COLDNESS, PRIOR, SPARE, TOP, TOTAL, VALUE

COLDEST = 1e-290
"""Temperature 0 becomes this, at which all but the most active instances weigh exactly nothing."""

_ROUNDING = 1e-12
_UNDERFLOW = 1e-250


@compiled
def is_near(highest: float, value: float) -> bool:
    """Return whether rounding could hide the difference between a value and the highest."""
    return highest - value <= _ROUNDING * abs(highest) + _UNDERFLOW


@compiled
def mark_highest(
    best: Floats,
    sums: Floats,
    activations: Floats,
    outcomes: Floats,
    used: Array,
    settings: Floats,
    is_open: Array,
    start: int,
    size: int,
) -> None:
    """Give 1 to each row's highest open value and 0 to the rest; true ties share the 1."""
    use_wide_vectors()
    highest, marks = sums[0, SPARE:], 0
    for i in range(size):
        highest[i] = -math.inf
    for option in range(len(used)):
        for i in range(size if len(is_open) else 0):
            if not is_open[option, start + i]:
                sums[option, VALUE + i] = -math.inf
        for i in range(size):
            value = sums[option, VALUE + i]  # np.fmax would keep this loop from being vectorised
            highest[i] = value if value > highest[i] else highest[i]
    for option in range(len(used)):
        own = best[option, start:]
        for i in range(size):
            near = is_near(highest[i], sums[option, VALUE + i])
            own[i] = 1.0 if near else 0.0
            marks += near
    if marks > size:
        _settle(best, sums, activations, outcomes, used, settings, start, size)


@compiled
def _settle(
    best: Floats,
    sums: Floats,
    activations: Floats,
    outcomes: Floats,
    used: Array,
    settings: Floats,
    start: int,
    size: int,
) -> None:
    """Of the values that rounding cannot tell apart, keep the marks of those that are highest."""
    options, coldness, offsets = len(used), settings[COLDNESS], np.empty(len(used))
    gaps, log_weights = np.empty(len(activations)), np.empty(len(activations))
    for k in range(size):
        i, before, left = np.uint64(start + k), options + 1.0, 0.0
        for option in range(options):
            left += best[option, i]
        if left == 1:
            continue
        # A round tells apart the differences of one order of size; what it leaves goes again.
        while 1 < left < before:
            before, shared, scale = left, math.nan, -math.inf
            for option in range(options):
                for rank in range(used[option] if best[option, i] else 0):
                    slot = rank * options + option
                    gaps[slot] = outcomes[slot, i] if rank else settings[PRIOR, i]
                    log_weights[slot] = (activations[slot, k] - sums[option, TOP + k]) * coldness[i]
                    shared = gaps[slot] if log_weights[slot] == 0 else shared
            for option in range(options):
                for rank in range(used[option] if best[option, i] else 0):
                    slot = rank * options + option
                    gaps[slot] -= shared
                    if gaps[slot] != 0:
                        scale = max(scale, log_weights[slot])
            if coldness[i] >= 1 / COLDEST:
                scale = 0.0
            most, spread = -math.inf, 0.0
            for option in range(options):
                offsets[option] = 0 if best[option, i] else -math.inf
                for rank in range(used[option] if best[option, i] else 0):
                    slot = rank * options + option
                    if gaps[slot] != 0 and log_weights[slot] > -math.inf:
                        term = gaps[slot] * exp(log_weights[slot] - scale) / sums[option, TOTAL + k]
                        offsets[option] += term
                        spread += abs(term)
                most = max(most, offsets[option])
            left = 0
            for option in range(options):
                best[option, i] = most - offsets[option] <= _ROUNDING * spread
                left += best[option, i]
        for option in range(options):
            best[option, i] /= left
