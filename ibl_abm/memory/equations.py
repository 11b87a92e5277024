"""IBL's equations, for many rows at once.

A_i = ln(strength_i) + noise * ln((1 - g) / g),  g ~ U(0, 1)
p_i = softmax of A_i / temperature, over the instances of one option
V   = sum of p_i * outcome_i
"""

import math
from typing import Any

import numpy as np

from ibl_abm.arrays import Array, Floats, compiled, span
from ibl_abm.draws import logistics, substream
from ibl_abm.memory.layout import COLDNESS, DECAY, NOISE, PRIOR, RESULTS, TOPS, TOTALS, VALUES
from ibl_abm.memory.ties import mark_highest
from ibl_abm.simd import exp, log

ALL_OPEN = np.empty((0, 0), bool)

_TILE = 256


@compiled
def blended(
    activations: Floats, outcomes: Floats, used: Array, settings: Floats, is_open: Array
) -> Floats:
    """Return the results for activations that are given."""
    count = settings.shape[1]
    results = np.empty((RESULTS, len(used), count))
    for start in range(0, count, _TILE):
        stop = min(start + _TILE, count)
        _blend_and_mark(results, activations, outcomes, used, settings, is_open, start, stop)
    return results


@compiled
def evaluate(
    activations: Floats,
    results: Floats,
    strengths: Floats,
    penalties: Floats,
    outcomes: Floats,
    used: Array,
    settings: Floats,
    is_open: Array,
    time: int,
    key: int,
    keys: Array,
) -> None:
    """Fill in the activations and the results, a few rows at a time so that they stay in cache.

    `penalties` and `is_open` may be empty.
    """
    draws = np.empty(_TILE, np.float32)
    for start in range(0, len(keys), _TILE):
        stop = min(start + _TILE, len(keys))
        rows = span(start, stop)
        _activate(activations, strengths, used, settings, time, key, keys, draws, rows)
        for slot in range(len(penalties)):
            for i in rows:
                activations[slot, i] += penalties[slot, i]
        _blend_and_mark(results, activations, outcomes, used, settings, is_open, start, stop)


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
    rows: Any,
) -> None:
    """Give activations by slot and row; minus infinity where there is no instance."""
    log_time, first, own_keys = math.log(time), rows.start, keys[rows.start : rows.stop]
    for slot in range(len(activations)):
        rank, option = divmod(slot, len(used))
        if rank >= used[option]:
            for i in rows:
                activations[slot, i] = -math.inf
            continue
        logistics(draws, substream(key, slot), own_keys)
        if rank == 0:  # the prior's logarithm is known
            for i in rows:
                noisy = settings[NOISE, i] * draws[i - first] - settings[DECAY, i] * log_time
                activations[slot, i] = noisy if strengths[slot, i] > 0 else -math.inf
        else:
            for i in rows:
                noise = settings[NOISE, i] * draws[i - first]
                activations[slot, i] = log(strengths[slot, i]) + noise


@compiled
def _blend_and_mark(
    results: Floats,
    activations: Floats,
    outcomes: Floats,
    used: Array,
    settings: Floats,
    is_open: Array,
    start: int,
    stop: int,
) -> None:
    """Give some rows their results, in one pass over each option's instances."""
    options, rows, first = len(used), span(start, stop), np.uint64(start)
    # One array with fixed places, so that the compiler can see that they do not overlap.
    sums = np.empty(4 * _TILE)
    value, top, total, scale = (
        np.uint64(0),
        np.uint64(_TILE),
        np.uint64(2 * _TILE),
        np.uint64(3 * _TILE),
    )
    for option in range(options):
        for i in rows:
            k = i - first
            sums[value + k], sums[top + k] = settings[PRIOR, i], activations[option, i]
            sums[total + k] = 1.0
        for rank in range(1, used[option]):
            slot = rank * options + option
            # The less active of the instance and the top so far is scaled to the other.
            for i in rows:
                k = i - first
                sums[scale + k] = -abs(activations[slot, i] - sums[top + k]) * settings[COLDNESS, i]
            for k in span(0, stop - start):
                sums[scale + k] = exp(sums[scale + k])
            for i in rows:
                k, activation, outcome = i - first, activations[slot, i], outcomes[slot, i]
                highest, less = sums[top + k], sums[scale + k]
                old, new = (less, 1.0) if activation > highest else (1.0, less)
                sums[value + k] = sums[value + k] * old + (outcome * new if new > 0 else 0.0)
                sums[total + k] = sums[total + k] * old + new
                sums[top + k] = activation if activation > highest else highest
        for i in rows:
            results[VALUES, option, i] = sums[value + i - first] / sums[total + i - first]
        for i in rows:
            results[TOPS, option, i] = sums[top + i - first]
        for i in rows:
            results[TOTALS, option, i] = sums[total + i - first]
    mark_highest(results, activations, outcomes, used, settings, is_open, rows)
