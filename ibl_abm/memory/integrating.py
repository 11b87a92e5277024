"""Blending under many draws of the noise at once, for likelihoods.

At the usual temperature an instance's weight is its noise-free weight times exp(draw / sqrt 2).
That factor does not depend on the parameters, so it is tabulated, and a draw costs no exp or log.
"""

import math

import numpy as np

from ibl_abm.arrays import Array, Floats, compiled, read_only
from ibl_abm.draws import substream, uniform
from ibl_abm.memory.blending import Blend, Blender
from ibl_abm.memory.layout import COLDNESS, NOISE, PRIOR
from ibl_abm.memory.ties import is_near
from ibl_abm.memory.tiles import ALL_OPEN, NOTHING, evaluate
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

    Attributes:
        values: Blended values, by option and column.
    """

    def __init__(self, still: Blend, blender: Blender, draws: FixedDraws, averaged: bool) -> None:
        self._still, self._draws, self._averaged = still, draws, averaged
        self._noise = blender.settings[NOISE]
        slots, table = len(still.outcomes), len(draws.noise)
        self._starts = _starts(still.key, blender.keys, slots, draws.count, table)
        if blender.at_usual_temperature:
            values, self._best, self._unsure = self._quick()
        else:
            values, self._best = self._slow(np.arange(len(self._noise)))
            self._unsure = np.zeros(len(self._noise), bool)
        self.values = read_only(values)

    def best(self) -> Floats:
        """Return the chance of having the highest open value, by option and column."""
        best = self._best.copy()
        if self._unsure.any():
            rows, by_row = (
                np.flatnonzero(self._unsure),
                best.reshape(len(best), len(self._noise), -1),
            )
            by_row[:, rows] = self._slow(rows)[1].reshape(len(best), len(rows), -1)
        return best

    def _quick(self) -> tuple[Floats, Floats, Array]:
        still, starts = self._still, self._starts
        outcomes, used, settings = still.outcomes, still.used, still.settings
        closed = np.zeros(still.values.shape, bool)
        if still.is_open is not None:
            closed[:] = ~still.is_open
        if not self._noise.all():  # the table ends in a run of ones
            starts = np.where(self._noise[:, None] == 0, len(self._draws.noise), starts)
        activations, tops, _ = still.details()
        terms = tops, outcomes, used, settings[PRIOR], settings[COLDNESS], closed
        table = self._draws.factors, starts, self._draws.count, self._averaged
        return _integrate(activations, *terms, *table)

    def _slow(self, rows: Array) -> tuple[Floats, Floats]:
        """Use the simulation's own equations, which settle near ties and take any temperature."""
        still, count = self._still, self._draws.count
        outcomes, used, settings = still.outcomes, still.used, still.settings
        noise = self._draws.noise[self._starts[rows].T[:, :, None] + np.arange(count)]
        noisy = still.details()[0][:, rows, None] + self._noise[rows, None] * noise
        each = rows.repeat(count)
        results = np.empty((2, len(used), len(each)))
        evaluate(
            results[0],
            results[1],
            NOTHING,
            NOTHING,
            np.ascontiguousarray(noisy.reshape(len(noisy), -1)),
            outcomes.take(each, axis=1),
            used,
            settings.take(each, axis=1),
            ALL_OPEN if still.is_open is None else still.is_open.take(each, axis=1),
            0,
            0,
            np.empty(0, np.uint32),
        )
        if self._averaged:
            results = results.reshape(2, len(used), -1, count).mean(3)
        return results[0], results[1]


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
