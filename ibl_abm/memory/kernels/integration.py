"""The tuned loops that blend under many draws of the noise."""

import math
from functools import partial

import numpy as np

from ibl_abm.core.arrays import Array, Floats, compiled
from ibl_abm.core.random import substream, uniform
from ibl_abm.core.simd import exp, log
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
    noisy: Array,
    factors: Floats,
    starts: Array,
    count: int,
    averaged: bool,
) -> tuple[Floats, Floats, Array]:
    """Return values, the marks of the highest, and for each row whether any draw nearly tied."""
    options, rows = len(used), len(prior)
    values = np.empty((options, rows if averaged else rows * count))
    best, unsure = np.empty_like(values), np.zeros(rows, np.bool_)
    own, total, highest = np.empty((options, count)), np.empty((options, count)), np.empty(count)
    # Each option's instances, and then empty ones.
    weights, amounts = np.empty((options, used.max() + 2)), np.empty((options, used.max() + 2))
    runs = np.zeros(weights.shape, np.uint64)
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
                    activation = activations[slot, i] - tops[option, i]
                    weights[option, found] = exp(activation * coldness[i])
                    amounts[option, found] = outcomes[slot, i] if rank else prior[i]
                    runs[option, found], found = starts[i, slot], found + 1
            instances += found
            for spare in range(found, weights.shape[1]):
                weights[option, spare] = amounts[option, spare] = 0.0
            # Three at a time, since storing the sums takes longer than working them out.
            for k in range(0, found, 3):
                u, v, w = weights[option, k], weights[option, k + 1], weights[option, k + 2]
                x, y = u * amounts[option, k], v * amounts[option, k + 1]
                z = w * amounts[option, k + 2]
                first, second, third = runs[option, k], runs[option, k + 1], runs[option, k + 2]
                for draw in draws:
                    a, b, c = factors[first + draw], factors[second + draw], factors[third + draw]
                    earlier = total[option, draw] if k else 0.0
                    total[option, draw] = u * a + v * b + w * c + earlier
                    own[option, draw] = x * a + y * b + z * c + (own[option, draw] if k else 0.0)
            barred = -math.inf if closed[option, i] else 0.0
            for draw in draws:
                own[option, draw] = value = own[option, draw] / total[option, draw]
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
        elif marks > count:
            unsure[i] = True
        elif averaged and options == 2 and noisy[i] and not (closed[0, i] or closed[1, i]):
            option, k = _pivot(weights, amounts)
            if k >= 0:
                u, x, run = weights[option, k], amounts[option, k], runs[option, k]
                best[option, i] = _exact_wins(option, u, x, run, own, total, factors, highest)
                best[1 - option, i] = 1 - best[option, i]
    return values, best, unsure


@partial(compiled, inline="always")
def _pivot(weights: Floats, amounts: Floats) -> tuple[int, int]:
    """Return the option and the instance whose noise is likeliest to reverse a choice of two."""
    totals = sums = (0.0, 0.0)
    for k in range(weights.shape[1]):
        totals = totals[0] + weights[0, k], totals[1] + weights[1, k]
        sums = sums[0] + weights[0, k] * amounts[0, k], sums[1] + weights[1, k] * amounts[1, k]
    pivot, most = (0, -1), 0.0
    for option in range(2):
        rival = sums[1 - option] / totals[1 - option]
        gap = rival * totals[option] - sums[option]
        for k in range(weights.shape[1] if weights[option, 1] else 0):
            pull = weights[option, k] * (amounts[option, k] - rival) / gap
            if pull > most:
                pivot, most = (option, k), pull
    return pivot


@partial(compiled, inline="always")
def _exact_wins(
    option: int,
    weight: float,
    amount: float,
    run: int,
    own: Floats,
    total: Floats,
    factors: Floats,
    spare: Floats,
) -> float:
    """Return the chance that one of two options wins, with one instance's noise integrated exactly.

    Counts of wins make the likelihood a staircase, with a cliff where a rare choice gets no win.
    """
    draws, other, wins = range(np.uint64(len(spare))), 1 - option, 0.0
    for draw in draws:
        # The instance's factor at which the two options would tie.
        gap = (own[other, draw] - own[option, draw]) * total[option, draw]
        tie = factors[run + draw] + gap / (weight * (amount - own[other, draw]))
        spare[draw] = math.sqrt(2) * log(tie if tie > 0 else 0.0)
    for draw in draws:
        above = 1 / (1 + exp(spare[draw] if spare[draw] < 700 else 700.0))
        spare[draw] = above if amount >= own[other, draw] else 1 - above
    for draw in draws:
        wins += spare[draw]
    return wins / len(spare)


@partial(compiled, fastmath={"reassoc"})
def _mean(values: Floats, line: int) -> float:
    """Return the mean of one line. Passing that line itself would cost more than adding it up."""
    total = 0.0
    for i in range(values.shape[1]):
        total += values[line, i]
    return total / int(values.shape[1])
