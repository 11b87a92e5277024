"""One person's candidate scores, which stand for that person's likelihood.

This is adaptive multiple importance sampling (Cornuet et al. 2012). It needs no gradient, and every
candidate that was ever tried keeps counting, under any population.
"""

import math
from typing import NamedTuple

import numpy as np

from ibl_abm.core.arrays import Array, Floats, compiled
from ibl_abm.core.simd import exp, log

_FREEDOM = 6  # of the t distributions that candidates are drawn from
# The shares drawn around the posterior, around its least covered place, and from the population.
# The last two find second modes.
_SHARES = (0.55, 0.3, 0.15)


class Expectation(NamedTuple):
    """What the population leads one to expect of a person: a t distribution for each score."""

    centres: Floats
    scales: Floats
    freedoms: Floats

    def log_density(self, points: Array) -> Floats:
        """Return the log density of points, which are by score and candidate."""
        return _log_expected(points, *self)


class Candidates:
    """The scores that were tried for one person.

    Attributes:
        points: By score and candidate.
        log_likelihoods: Those of the person's choices, by candidate.
    """

    def __init__(self, size: int) -> None:
        self.points: Array = np.empty((size, 0), np.float32)
        self.log_likelihoods = np.empty(0)
        self._density = np.empty(0)  # of all the proposals, each times its number of draws
        self._proposals: list[tuple[Floats, Floats, float]] = []

    def __len__(self) -> int:
        return len(self.log_likelihoods)

    def log_weights(self, expected: Expectation) -> Floats:
        """Return each candidate's share of the probability of the person's choices."""
        return self.log_likelihoods + expected.log_density(self.points) - np.log(self._density)

    def weights(self, expected: Expectation) -> Floats:
        """Return each candidate's share of the posterior."""
        weights = np.exp((logs := self.log_weights(expected)) - logs.max())
        shares: Floats = weights / weights.sum()
        return shares

    def propose(self, expected: Expectation, count: int, rng: np.random.Generator) -> Array:
        """Add candidates where they are needed, and return them. `tell` must follow."""
        size, earlier = len(self.points), len(self._proposals)
        shapes, shares = [(expected.centres, np.diag(expected.scales))], [1.0]
        if len(self):
            shapes, shares = [*self._posterior_shapes(expected), *shapes], list(_SHARES)
        drawn = []
        for (centre, root), own in zip(shapes, np.diff(_ends(shares, count)).tolist(), strict=True):
            steps = rng.standard_normal((size, own)) / np.sqrt(rng.chisquare(_FREEDOM, own))
            drawn.append(centre[:, None] + root @ steps * math.sqrt(_FREEDOM))
            height = math.log(own) - np.log(root.diagonal()).sum()
            self._proposals.append((centre.copy(), np.linalg.inv(root), height))
        new, density = np.hstack(drawn).astype(np.float32), np.zeros(count)
        for place, proposal in enumerate(self._proposals):
            _add_density(density, new, *proposal)
            if place >= earlier:
                _add_density(self._density, self.points, *proposal)
        self.points = np.hstack([self.points, new])
        self._density = np.append(self._density, density)
        return new

    def tell(self, log_likelihoods: Floats) -> None:
        """Note how likely the choices are under the candidates that were last proposed."""
        self.log_likelihoods = np.append(self.log_likelihoods, log_likelihoods)

    def _posterior_shapes(self, expected: Expectation) -> list[tuple[Floats, Floats]]:
        logs, size = self.log_weights(expected), len(self.points)
        heaviest = self.points[:, logs.argmax()].astype(float)
        weights = np.exp(logs - logs.max())
        if effective_size(weights) < (fewest := 3 * size + 4):  # too few to show a shape
            cap = np.partition(logs, -fewest)[-fewest]
            weights = np.exp(np.minimum(logs - cap, 0))
        centre = self.points @ (weights := weights / weights.sum())
        gaps = self.points - centre[:, None]
        covariance = (gaps * weights) @ gaps.T
        root = np.linalg.cholesky(covariance + np.diag(0.01 * covariance.diagonal() + 1e-10))
        return [(centre, root), (heaviest, 0.7 * root)]


def effective_size(weights: Floats) -> float:
    """Return the number of independent draws that some weighted draws are worth."""
    return float(weights.sum() ** 2 / (weights @ weights))


def _ends(shares: list[float], count: int) -> Array:
    return np.rint(np.cumsum([0, *shares]) * count).astype(int)


@compiled
def _log_height(freedom: float, size: int) -> float:
    """Return the log density of a standard t distribution at its centre."""
    gammas = math.lgamma((freedom + size) / 2) - math.lgamma(freedom / 2)
    return gammas - size / 2 * math.log(freedom * math.pi)


@compiled
def _add_density(
    density: Floats, points: Array, centre: Floats, inverse_root: Floats, height: float
) -> None:
    size, count = points.shape
    squares, own = np.zeros(count), np.empty(count)
    for row in range(size):
        own[:] = 0
        for score in range(row + 1):
            factor, origin, line = inverse_root[row, score], centre[score], points[score]
            for i in range(count):
                own[i] += factor * (line[i] - origin)
        for i in range(count):
            squares[i] += own[i] * own[i]
    height += _log_height(_FREEDOM, size)
    for i in range(count):
        density[i] += exp(height - (_FREEDOM + size) / 2 * log(1 + squares[i] / _FREEDOM))


@compiled
def _log_expected(points: Array, centres: Floats, scales: Floats, freedoms: Floats) -> Floats:
    total = np.zeros(points.shape[1])
    for score in range(len(points)):
        line, centre, freedom = points[score], centres[score], freedoms[score]
        height = _log_height(freedom, 1) - math.log(scales[score])
        factor = 1 / (freedom * scales[score] ** 2)
        for i in range(len(total)):
            total[i] += height - (freedom + 1) / 2 * log(1 + factor * (line[i] - centre) ** 2)
    return total
