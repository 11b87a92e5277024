"""The tuned loops that blend under many draws of the noise."""

import math
from functools import partial

import numpy as np

from ibl_abm.core.arrays import Array, Floats, compiled
from ibl_abm.core.random import substream, uniform
from ibl_abm.core.simd import exp
from ibl_abm.memory.kernels.ties import is_near


@compiled
def table_starts(key: int, keys: Array, slots: int, count: int, table: int) -> Array:
    """Return where each instance's run of draws starts, by row and slot."""
    starts = np.empty((len(keys), slots), np.int64)
    for slot in range(slots):
        slot_key = substream(key, slot)
        for i in range(len(keys)):
            place = int(uniform(slot_key, keys[i]) * (table // 2))
            starts[i, slot] = place + place // count * count
    return starts


@compiled
def integrate(
    activations: Floats,
    tops: Floats,
    outcomes: Floats,
    used: Array,
    prior: Floats,
    coldness: Floats,
    closed: Array,
    factors: Floats,
    starts: Array,
    count: int,
    averaged: bool,
) -> tuple[Floats, Floats, Array]:
    """Return values, the marks of the highest, and for each row whether any draw nearly tied."""
    options, rows = len(used), len(prior)
    values = np.empty((options, rows if averaged else rows * count))
    best, unsure = np.empty_like(values), np.zeros(rows, np.bool_)
    own, total, highest = np.empty((options, count)), np.empty(count), np.empty(count)
    weights, shares = np.empty(used.max() + 2), np.empty(used.max() + 2)
    runs = np.zeros(len(weights), np.uint64)
    # Unsigned indices spare Numba its check for negative ones.
    draws = range(np.uint64(count))
    for i in range(rows):
        instances = 0
        for draw in draws:
            highest[draw] = -math.inf
        for option in range(options):
            found = 0
            for rank in range(used[option]):
                slot = rank * options + option
                if activations[slot, i] > -math.inf:
                    weights[found] = exp((activations[slot, i] - tops[option, i]) * coldness[i])
                    shares[found] = weights[found] * (outcomes[slot, i] if rank else prior[i])
                    runs[found], found = starts[i, slot], found + 1
            instances += found
            for spare in range(found, found + 2):
                weights[spare] = shares[spare] = 0.0
            # Three at a time, since storing the sums takes longer than working them out.
            for k in range(0, found, 3):
                u, v, w = weights[k], weights[k + 1], weights[k + 2]
                x, y, z = shares[k], shares[k + 1], shares[k + 2]
                first, second, third = runs[k], runs[k + 1], runs[k + 2]
                for draw in draws:
                    a, b, c = factors[first + draw], factors[second + draw], factors[third + draw]
                    total[draw] = u * a + v * b + w * c + (total[draw] if k else 0.0)
                    own[option, draw] = x * a + y * b + z * c + (own[option, draw] if k else 0.0)
            barred = -math.inf if closed[option, i] else 0.0
            for draw in draws:
                own[option, draw] = value = own[option, draw] / total[draw]
                highest[draw] = value + barred if value + barred > highest[draw] else highest[draw]
        marks, column = 0, np.uint64(i * count)
        for option in range(options):
            is_open, wins = not closed[option, i], 0
            for draw in draws:
                wins += is_near(highest[draw], own[option, draw])
            marks += wins * is_open
            if averaged:
                values[option, i], best[option, i] = _mean(own, option), wins * is_open / count
            else:
                for draw in draws:
                    values[option, column + draw] = own[option, draw]
                    best[option, column + draw] = is_open & is_near(
                        highest[draw], own[option, draw]
                    )
        if marks > count and instances == options:  # one instance each: the tie is a true one
            width = 1 if averaged else count
            best[:, i * width : (i + 1) * width] *= count / marks
        else:
            unsure[i] = marks > count
    return values, best, unsure


@partial(compiled, fastmath={"reassoc"})
def _mean(values: Floats, line: int) -> float:
    """Return the mean of one line. Passing that line itself would cost more than adding it up."""
    total = 0.0
    for i in range(values.shape[1]):
        total += values[line, i]
    return total / int(values.shape[1])
