"""One person's candidate scores, which stand for that person's likelihood.

This is adaptive multiple importance sampling. It needs no gradient, and every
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
_SHARES = (0.68, 0.22, 0.1)
_ENDS = np.cumsum(_SHARES)
_BURN_IN = 15  # effective draws
_STUBBORN = 3000  # candidates
_GUIDED = 1200  # the candidates that follow an outline, if there is one


class Expectation(NamedTuple):
    """What the population leads one to expect of a person: a t distribution for each score."""

    centres: Floats
    scales: Floats
    freedoms: Floats

    def log_density(self, points: Array) -> Floats:
        """Return the log density of points, which are by score and candidate."""
        return _log_expected(points, *self)


class Slopes(NamedTuple):
    """A log-likelihood of scores z, taken as `pull @ z - z @ curvature @ z / 2`.

    The arrays may have several people on a first axis.
    """

    curvature: Floats
    pull: Floats

    def posterior(self, centres: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """Return the mean and the covariance of the scores, in a normal population."""
        precision = np.eye(variances.shape[-1]) / variances[..., None]
        covariance = np.linalg.inv(self.curvature + precision)
        return np.matvec(covariance, self.pull + centres / variances), covariance

    def at(self, scores: Floats) -> Floats:
        """Return the log-likelihood of some scores."""
        return np.asarray(np.vecdot(self.pull - np.matvec(self.curvature, scores) / 2, scores))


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

    def draw(self, centres: Floats, roots: Floats, count: int, rng: np.random.Generator) -> Array:
        """Add candidates from some proposals, and return them."""
        which = _ENDS.searchsorted((np.arange(count) + 0.5) / count)
        steps = rng.standard_normal((count, len(self.points)))
        steps *= np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, (count, 1)))
        new = (centres[which] + np.matvec(roots[which], steps)).T
        new = np.ascontiguousarray(new, np.float32)
        heights = np.log(np.bincount(which)) - np.log(roots.diagonal(0, 1, 2)).sum(axis=1)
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

    def __init__(self, size: int, slopes: Slopes | None = None) -> None:
        self.halves, self._slopes = (Half(size), Half(size)), slopes

    def __len__(self) -> int:
        return 2 * len(self.halves[0].log_likelihoods)

    def worth(self, expected: Expectation) -> tuple[float, float]:
        """Return the effective number of draws, and the log probability of the person's choices."""
        logs = np.concatenate([half.log_weights(expected) for half in self.halves])
        weights = np.exp(logs - logs.max())
        return effective_size(weights), logs.max() + math.log(weights.sum() / 2)

    def propose(self, expected: Expectation, count: int, rng: np.random.Generator) -> Array:
        """Add an even number of candidates, and return them. `tell` must follow."""
        logs = [half.log_weights(expected) for half in self.halves]
        both = np.concatenate(logs)
        # Someone who still lacks draws may have a peak that is too narrow for the usual proposals.
        width = 0.8 * 0.25 ** (rng.integers(4) if len(self) > _STUBBORN else 0)
        if len(both) and effective_size(np.exp(both - both.max())) > _BURN_IN:
            shapes = [_shapes(self.halves[i].points, logs[i], expected, width) for i in (1, 0)]
        else:  # the posterior has yet to be found, which is quicker together
            shapes = [
                _shapes(np.hstack([x.points for x in self.halves]), both, expected, width)
            ] * 2
        if self._slopes is not None and len(self) < _GUIDED:
            centre, covariance = self._slopes.posterior(expected.centres, expected.scales**2)
            for centres, roots in shapes:
                centres[0], roots[0] = centre, np.linalg.cholesky(covariance)
                roots[1] = width * roots[0]
        pairs = zip(self.halves, shapes, strict=True)
        return np.hstack([half.draw(*own, count // 2, rng) for half, own in pairs])

    def tell(self, log_likelihoods: Floats) -> None:
        """Note how likely the choices are under the candidates that were last proposed."""
        for half, own in zip(self.halves, log_likelihoods.reshape(2, -1), strict=True):
            half.log_likelihoods = np.append(half.log_likelihoods, own)


def effective_size(weights: Floats) -> float:
    """Return the number of independent draws that some weighted draws are worth."""
    return float(weights.sum() ** 2 / (weights @ weights))


def _shapes(
    points: Array, logs: Floats, expected: Expectation, width: float
) -> tuple[Floats, Floats]:
    """Return the centres and the Cholesky factors of the next proposals, as in `_SHARES`."""
    centres, roots = np.array([expected.centres] * 3), np.array([np.diag(expected.scales)] * 3)
    if len(logs):
        centres[0], covariance = _moments(points, logs - logs.max())
        centres[1], roots[0] = points[:, logs.argmax()], np.linalg.cholesky(covariance)
        roots[1] = width * roots[0]
    return centres, roots


@compiled
def _moments(points: Array, logs: Floats) -> tuple[Floats, Floats]:
    """Return the weighted mean and covariance. Weights are evened out until enough points count."""
    (size, count), power = points.shape, 1.0
    weights = np.empty(count)
    while True:
        total = squares = 0.0
        for i in range(count):
            weights[i] = exp(power * logs[i])
        for i in range(count):
            total, squares = total + weights[i], squares + weights[i] ** 2
        if total**2 / squares >= min(2 * size + 4, count / 2):
            break
        power *= 0.7
    centre, covariance = np.zeros(size), np.zeros((size, size))
    for i in range(count):
        for row in range(size if weights[i] > 1e-6 else 0):
            centre[row] += weights[i] / total * points[row, i]
    for i in range(count):
        for row in range(size if weights[i] > 1e-6 else 0):
            gap = weights[i] / total * (points[row, i] - centre[row])
            for column in range(row + 1):  # the Cholesky factor reads only this triangle
                covariance[row, column] += gap * (points[column, i] - centre[column])
    for row in range(size):
        covariance[row, row] = 1.01 * covariance[row, row] + 1e-10
    return centre, covariance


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
