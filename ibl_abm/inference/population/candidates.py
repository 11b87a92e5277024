"""One person's candidate scores, which stand for that person's likelihood.

This is adaptive multiple importance sampling (Cornuet et al. 2012). It needs no gradient, and every
candidate that was ever tried keeps counting, under any population.
"""

import math
from typing import Any, NamedTuple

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


class Half:
    """One of a person's two sets of candidates.

    Attributes:
        points: The scores, by score and candidate.
        log_likelihoods: Those of the person's choices, by candidate.
    """

    def __init__(self, size: int) -> None:
        self.points: Array = np.empty((size, 0), np.float32)
        self.log_likelihoods = np.empty(0)
        self._density = np.empty(0)  # of all the proposals, each times its number of draws
        # Each proposal's centre, inverse scale and log weight.
        self._proposals: tuple[Any, ...] = (
            np.empty((0, size)),
            np.empty((0, size, size)),
            np.empty(0),
        )

    def log_weights(self, expected: Expectation) -> Floats:
        """Return each candidate's part in the probability of the person's choices."""
        return self.log_likelihoods + expected.log_density(self.points) - np.log(self._density)

    def shapes(self, expected: Expectation) -> tuple[Floats, Floats]:
        """Return the centres and the Cholesky factors of the next proposals, as in `_SHARES`."""
        centres = np.tile(expected.centres, (3, 1))
        roots = np.tile(np.diag(expected.scales), (3, 1, 1))
        if len(self.log_likelihoods):
            logs = self.log_weights(expected)
            weights = np.exp(logs - logs.max())
            if effective_size(weights) < (fewest := 3 * len(self.points) + 4):
                # Too few count to show a shape, so the best of them all count alike.
                weights = np.exp(np.minimum(logs - np.partition(logs, -fewest)[-fewest], 0))
            centre = self.points @ (weights := weights / weights.sum())
            gaps = self.points - centre[:, None]
            covariance = (gaps * weights) @ gaps.T
            root = np.linalg.cholesky(covariance + np.diag(0.01 * covariance.diagonal() + 1e-10))
            centres[:2], roots[:2] = (centre, self.points[:, logs.argmax()]), (root, 0.7 * root)
        return centres, roots

    def draw(self, centres: Floats, roots: Floats, count: int, rng: np.random.Generator) -> Array:
        """Add candidates from some proposals, and return them."""
        counts = np.diff(np.rint(np.cumsum([0, *_SHARES]) * count).astype(int))
        steps = rng.standard_normal((count, len(self.points)))
        steps *= np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, (count, 1)))
        new = (centres.repeat(counts, 0) + np.matvec(roots.repeat(counts, 0), steps)).T
        new = np.ascontiguousarray(new, np.float32)
        heights = np.log(counts) - np.log(roots.diagonal(0, 1, 2)).sum(axis=1)
        added = centres, np.linalg.inv(roots), heights
        self._proposals = tuple(map(np.concatenate, zip(self._proposals, added, strict=True)))
        earlier = self._density + _density(self.points, *added)
        self._density = np.append(earlier, _density(new, *self._proposals))
        self.points = np.hstack([self.points, new])
        return new


class Candidates:
    """The scores that were tried for one person, in two halves.

    Each half is drawn where the other shows the posterior to be. If a set followed its own lucky
    draws, it would discount them, and a population would stay near the place where it began.
    """

    def __init__(self, size: int) -> None:
        self.halves = Half(size), Half(size)

    def __len__(self) -> int:
        return 2 * len(self.halves[0].log_likelihoods)

    def worth(self, expected: Expectation) -> tuple[float, float]:
        """Return the effective number of draws, and the log probability of the person's choices."""
        logs = np.concatenate([half.log_weights(expected) for half in self.halves])
        weights = np.exp(logs - logs.max())
        return effective_size(weights), logs.max() + math.log(weights.sum() / 2)

    def propose(self, expected: Expectation, count: int, rng: np.random.Generator) -> Array:
        """Add an even number of candidates, and return them. `tell` must follow."""
        shapes = [half.shapes(expected) for half in reversed(self.halves)]
        pairs = zip(self.halves, shapes, strict=True)
        return np.hstack([half.draw(*own, count // 2, rng) for half, own in pairs])

    def tell(self, log_likelihoods: Floats) -> None:
        """Note how likely the choices are under the candidates that were last proposed."""
        for half, own in zip(self.halves, log_likelihoods.reshape(2, -1), strict=True):
            half.log_likelihoods = np.append(half.log_likelihoods, own)


def effective_size(weights: Floats) -> float:
    """Return the number of independent draws that some weighted draws are worth."""
    return float(weights.sum() ** 2 / (weights @ weights))


@compiled
def _log_height(freedom: float, size: int) -> float:
    """Return the log density of a standard t distribution at its centre."""
    gammas = math.lgamma((freedom + size) / 2) - math.lgamma(freedom / 2)
    return gammas - size / 2 * math.log(freedom * math.pi)


@compiled
def _density(points: Array, centres: Floats, inverses: Floats, heights: Floats) -> Floats:
    """Return the weighted sum of the densities of some multivariate t distributions."""
    size, count = points.shape
    density, squares, own = np.zeros(count), np.empty(count), np.empty(count)
    for proposal in range(len(heights)):
        squares[:] = 0
        for row in range(size):
            own[:] = 0
            for score in range(row + 1):
                factor, origin = inverses[proposal, row, score], centres[proposal, score]
                line = points[score]
                for i in range(count):
                    own[i] += factor * (line[i] - origin)
            for i in range(count):
                squares[i] += own[i] * own[i]
        height = heights[proposal] + _log_height(_FREEDOM, size)
        for i in range(count):
            density[i] += exp(height - (_FREEDOM + size) / 2 * log(1 + squares[i] / _FREEDOM))
    return density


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
