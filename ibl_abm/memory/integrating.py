"""Blending under many draws of the noise at once, for likelihoods.

At the usual temperature an instance's weight is its noise-free weight times exp(draw / sqrt 2).
That factor does not depend on the parameters, so it is tabulated, and a draw costs no exp or log.
"""

import math
from functools import cached_property

import numpy as np

from ibl_abm.arrays import Array, Floats, compiled, read_only
from ibl_abm.draws import substream, uniform
from ibl_abm.memory.blending import Blend, Blender
from ibl_abm.memory.equations import blend
from ibl_abm.memory.ties import highest_values, is_near
from ibl_abm.simd import exp, mean

_TABLE = 8192


class FixedDraws:
    """A table of logistic draws, in which each instance on each trial gets a run of `count`.

    Every run has one draw from each of `count` equally likely slices, in some order: a Latin
    hypercube, which integrates better than independent draws do.
    """

    def __init__(self, count: int, seed: int) -> None:
        rng, self.count = np.random.default_rng(seed), count
        slices = rng.permuted(np.tile(np.arange(count), (max(_TABLE // count, 4), 1)), axis=1)
        quantiles = (slices + rng.uniform(1e-9, 1 - 1e-9, slices.shape)) / count
        # Each order stands twice, so that a run may start anywhere in it.
        self.noise = np.tile(np.log((1 - quantiles) / quantiles), 2).ravel()
        self.factors = np.append(np.exp(self.noise / math.sqrt(2)), np.ones(count))


class IntegratedBlend:
    """A blend of each row under all the fixed draws.

    Its arrays have a column for each draw of each row, or if `averaged` their mean for each row.
    """

    def __init__(self, still: Blend, blender: Blender, draws: FixedDraws, averaged: bool) -> None:
        self._still, self._noise, self._draws, self._averaged = (
            still,
            blender.noise,
            draws,
            averaged,
        )
        activations = still.terms[0]
        self._starts = _starts(
            still.key, blender.keys, len(activations), draws.count, len(draws.noise)
        )
        self._tabulated = blender.at_usual_temperature
        self._quick_results: tuple[Floats, Floats, Array] | None = None

    @cached_property
    def values(self) -> Floats:
        """Blended values, by option and column."""
        if self._tabulated:
            return read_only(self._quick(None)[0])
        return read_only(self._slow(np.arange(len(self._noise)), None)[0])

    def best(self, is_open: Array | None) -> Floats:
        """Return the chance of having the highest open value, by option and column."""
        width = 1 if self._averaged else self._draws.count
        is_open = None if is_open is None else is_open[:, ::width]
        if not self._tabulated:
            return self._slow(np.arange(len(self._noise)), is_open)[1]
        _, best, unsure = self._quick(is_open)
        if unsure.any():
            rows, best = np.flatnonzero(unsure), best.copy()
            by_row = best.reshape(len(best), -1, width)
            by_row[:, rows] = self._slow(rows, is_open)[1].reshape(len(best), -1, width)
        return best

    def _quick(self, is_open: Array | None) -> tuple[Floats, Floats, Array]:
        if is_open is None and self._quick_results is not None:
            return self._quick_results
        activations, outcomes, used, prior, coldness = self._still.terms
        closed = np.zeros((len(used), len(prior)), bool) if is_open is None else ~is_open
        starts = self._starts
        if not self._noise.all():  # the table ends in a run of ones
            starts = np.where(self._noise[:, None] == 0, len(self._draws.noise), starts)
        table = self._draws.factors, starts, self._draws.count, self._averaged
        found = _integrate(
            activations, self._still.tops, outcomes, used, prior, coldness, closed, *table
        )
        self._quick_results = found if is_open is None else self._quick_results
        return found

    def _slow(self, rows: Array, is_open: Array | None) -> tuple[Floats, Floats]:
        """Use the simulation's own equations, which settle near ties and take any temperature."""
        count = self._draws.count
        activations, outcomes, used, prior, coldness = self._still.terms
        noise = self._draws.noise[self._starts[rows].T[:, :, None] + np.arange(count)]
        noisy = activations[:, rows, None] + self._noise[rows, None] * noise
        each = rows.repeat(count)
        terms = (
            np.ascontiguousarray(noisy.reshape(len(noisy), -1)),
            outcomes.take(each, axis=1),
            used,
            prior[each],
            coldness[each],
        )
        values, tops, totals = blend(*terms)
        among = values if is_open is None else np.where(is_open.take(each, axis=1), values, -np.inf)
        best = highest_values(among, tops, totals, *terms)
        if not self._averaged:
            return values, best
        return values.reshape(len(used), -1, count).mean(2), best.reshape(
            len(used), -1, count
        ).mean(2)


@compiled
def _starts(key: int, keys: Array, slots: int, count: int, table: int) -> Array:
    """Return where each instance's run of draws starts, by row and slot."""
    starts = np.empty((len(keys), slots), np.int64)
    for slot in range(slots):
        slot_key = substream(key, slot)
        for i in range(len(keys)):
            place = int(uniform(slot_key, keys[i]) * (table // 2))
            starts[i, slot] = place + place // count * count
    return starts


@compiled
def _integrate(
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
                (u, v, w), (x, y, z) = weights[k : k + 3], shares[k : k + 3]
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
                values[option, i], best[option, i] = mean(own[option]), wins * is_open / count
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
