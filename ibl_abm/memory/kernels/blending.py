"""The equations of `memory/equations.py`, tuned to work on a tile of rows at a time."""

import math

import numpy as np

from ibl_abm.core.arrays import Array, Floats, compiled
from ibl_abm.core.random import logistics, substream
from ibl_abm.core.simd import aligned, exp, log, use_wide_vectors
from ibl_abm.memory.kernels.layout import (
    COLDNESS,
    DECAY,
    NOISE,
    PRIOR,
    SPARE,
    SUMS,
    TILE,
    TOP,
    TOTAL,
    VALUE,
)
from ibl_abm.memory.kernels.ties import mark_highest

NOTHING = np.empty((0, 0))
ALL_OPEN = np.empty((0, 0), bool)


@compiled
def evaluate(
    values: Floats,
    best: Floats,
    details: Floats,
    strengths: Floats,
    shifts: Floats,
    outcomes: Floats,
    used: Array,
    settings: Floats,
    is_open: Array,
    time: int,
    key: int,
    keys: Array,
    first: int,
    stop: int,
) -> None:
    """Fill in the blended values and the marks of the highest open ones, by option and row.

    `details`, unless it is empty, gets the activations by slot, then each option's highest, then
    its total weight. Activations are what `strengths` give, plus `shifts`; one may be empty.
    `time` is the age of the prior, or 0 if that differs between the rows.
    """
    use_wide_vectors()
    slots, options, all_used, used = len(outcomes), len(used), used, used.copy()
    activations = aligned(slots * TILE).reshape(slots, TILE)
    sums, draws = aligned(options * SUMS).reshape(options, SUMS), aligned(TILE).view(np.float32)
    for start in range(first, stop, TILE):
        size = min(TILE, stop - start)
        if len(strengths):
            _count_ranks(used, all_used, strengths, start, size)
            own = keys[start : start + size]
            _activate(activations, strengths, used, settings, time, key, own, draws, start)
        else:
            activations[:] = 0
        for slot in range(len(shifts)):
            _add(activations[slot], shifts[slot, start:], size)
        for option in range(options):
            _blend(sums[option], option, activations, outcomes, used, settings, start, size)
            _copy(values[option, start:], sums[option], size)
        mark_highest(best, sums, activations, outcomes, used, settings, is_open, start, size)
        for slot in range(slots if len(details) else 0):
            if slot // options >= used[slot % options]:
                activations[slot] = -math.inf
            _copy(details[slot, start:], activations[slot], size)
        for option in range(options if len(details) else 0):
            _copy(details[slots + option, start:], sums[option, TOP:], size)
            _copy(details[slots + options + option, start:], sums[option, TOTAL:], size)


@compiled
def _count_ranks(used: Array, most: Array, strengths: Floats, start: int, size: int) -> None:
    """Find how many ranks of each option a tile's rows use, which may be far fewer than all do."""
    for option in range(len(used)):
        used[option] = most[option]
        while used[option] > 1:
            strength, held = strengths[(used[option] - 1) * len(used) + option, start:], False
            for i in range(size):
                held |= strength[i] > 0
            if held:
                break
            used[option] -= 1


@compiled
def _activate(
    activations: Floats,
    strengths: Floats,
    used: Array,
    settings: Floats,
    time: int,
    key: int,
    keys: Array,
    draws: Array,
    start: int,
) -> None:
    """Give activations to the slots in use; minus infinity where there is no instance."""
    use_wide_vectors()
    log_time, noise, decay = math.log(time), settings[NOISE, start:], settings[DECAY, start:]
    for slot in range(len(activations)):
        rank, option = divmod(slot, len(used))
        if rank >= used[option]:
            continue
        activation, strength = activations[slot], strengths[slot, start:]
        logistics(draws, substream(key, slot), keys)
        if rank == 0 and time:  # the prior's logarithm is known
            for i in range(len(keys)):
                noisy = noise[i] * draws[i] - decay[i] * log_time
                activation[i] = noisy if strength[i] > 0 else -math.inf
        else:
            for i in range(len(keys)):
                activation[i] = log(strength[i]) + noise[i] * draws[i]


@compiled
def _blend(
    sums: Floats,
    option: int,
    activations: Floats,
    outcomes: Floats,
    used: Array,
    settings: Floats,
    start: int,
    size: int,
) -> None:
    """Give an option its sums, in one pass over its instances."""
    use_wide_vectors()
    prior, coldness = settings[PRIOR, start:], settings[COLDNESS, start:]
    for i in range(size):
        sums[VALUE + i], sums[TOP + i], sums[TOTAL + i] = prior[i], activations[option, i], 1.0
    for rank in range(1, used[option]):
        slot = rank * len(used) + option
        activation, outcome = activations[slot], outcomes[slot, start:]
        # The less active of the instance and the top so far is scaled to the other.
        for i in range(size):
            sums[SPARE + i] = -abs(activation[i] - sums[TOP + i]) * coldness[i]
        for i in range(size):
            sums[SPARE + i] = exp(sums[SPARE + i])
        for i in range(size):
            own, paid, top, scale = activation[i], outcome[i], sums[TOP + i], sums[SPARE + i]
            old, new = (scale, 1.0) if own > top else (1.0, scale)
            sums[VALUE + i] = sums[VALUE + i] * old + (paid * new if new > 0 else 0.0)
            sums[TOTAL + i] = sums[TOTAL + i] * old + new
            sums[TOP + i] = own if own > top else top
    for i in range(size):
        sums[VALUE + i] /= sums[TOTAL + i]


@compiled
def _copy(target: Floats, source: Floats, size: int) -> None:
    use_wide_vectors()
    for i in range(size):  # Numba's own slice assignment is far slower
        target[i] = source[i]


@compiled
def _add(target: Floats, source: Floats, size: int) -> None:
    for i in range(size):
        target[i] += source[i]
