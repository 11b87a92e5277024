"""Blending under many draws of the noise at once, for likelihoods.

At the usual temperature an instance's weight is its noise-free weight times exp(draw / sqrt 2).
That factor does not depend on the parameters, so it is tabulated, and a draw costs no exp or log.
"""

import math

import numpy as np

from ibl_abm.core.arrays import Array, Floats, read_only
from ibl_abm.memory.blending import Blend, Blender
from ibl_abm.memory.kernels.blending import ALL_OPEN, NOTHING, evaluate
from ibl_abm.memory.kernels.integration import integrate, table_starts
from ibl_abm.memory.kernels.layout import COLDNESS, NOISE, PRIOR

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
        self._starts = table_starts(still.key, blender.keys, slots, draws.count, table)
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
        return integrate(activations, *terms, self._noise > 0, *table)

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
            0,
            len(each),
        )
        if self._averaged:
            results = results.reshape(2, len(used), -1, count).mean(3)
        return results[0], results[1]
