"""The population's posterior, by Gibbs sampling over the people's candidates.

No likelihood is computed here, so many thousands of sweeps cost little.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from ibl_abm.core.arrays import Array, Floats, compiled
from ibl_abm.inference.population.candidates import Expectation, Half
from ibl_abm.inference.population.effects import Design

# The prior, on the scale of scores: a centre or a slope is normal, and so is the log of a spread.
CENTRE_SD, USUAL_SPREAD, LOG_SPREAD_SD = 1.0, 0.3, 1.0

_CLEAR, _VAGUE = 0.2, 0.6  # the doubt about a centre, as a share of the spread between people
_NEGLIGIBLE = 0.01  # of a search range
_KEPT, _RESAMPLED = 600, 500  # for each chain: its draws, and each person's candidates


class Draws(NamedTuple):
    """Draws from the posterior, which are on the first axis.

    Attributes:
        centres: By score and group.
        spreads: By score and group.
        slopes: By score.
        scores: By score and person.
    """

    centres: Floats
    spreads: Floats
    slopes: Floats
    scores: Array

    @classmethod
    def joined(cls, chains: Sequence[Self]) -> Self:
        """Put several chains end to end."""
        return cls(*map(np.concatenate, zip(*chains, strict=True)))

    def vague(self, design: Design) -> Array:
        """Return by score whether its centre needs more than these chains. If one does, many do."""
        doubts = self.centres.std(axis=0) / np.median(self.spreads, axis=0)
        doubts = np.take_along_axis(doubts, design.groups, axis=1).max(axis=1)
        return np.asarray((doubts > _CLEAR) & (doubts.max() > _VAGUE))

    def expectations(self, design: Design) -> list[Expectation]:
        """Return what is expected of each person, with the doubt about the population in it."""
        cells, x = (np.arange(len(design.groups))[:, None], design.groups), design.covariates
        centres = self.centres.mean(axis=0)[cells] + self.slopes.mean(axis=0)[:, None] * x
        doubt = self.centres.var(axis=0)[cells] + self.slopes.var(axis=0)[:, None] * x**2
        scales = np.sqrt((self.spreads**2).mean(axis=0)[cells] + doubt)
        freedoms = (0.5 / np.log(self.spreads).var(axis=0).clip(0.005, 0.125))[cells]
        by_person = (x.T.copy() for x in (centres, scales, freedoms))
        return [Expectation(*own) for own in zip(*by_person, strict=True)]


def chain(
    expected: Sequence[Expectation],
    design: Design,
    sweeps: int,
    people: Sequence[Half],
    rng: np.random.Generator,
) -> Draws:
    """Run a chain on one half of each person's candidates."""
    points = np.empty((_RESAMPLED, *design.groups.shape), np.float32)
    densities = np.empty((_RESAMPLED, len(people)))
    for i, (own, expectation) in enumerate(zip(people, expected, strict=True)):
        logs = own.log_weights(expectation)
        ends = np.exp(logs - logs.max()).cumsum()
        places = ends.searchsorted(
            (rng.permutation(_RESAMPLED) + rng.random()) / _RESAMPLED * ends[-1]
        )
        drawn = own.points.take(places, axis=1)
        points[:, :, i], densities[:, i] = drawn.T, expectation.log_density(drawn)
    # A small population is less certain, so more of the candidates that are offered do not suit it.
    tries = min(1 + 200 // len(people), 6)
    return Draws(*_gibbs(points, densities, *design, max(sweeps // _KEPT, 1), tries, rng))


def disagreement(chains: Sequence[Draws]) -> Floats:
    """Return each score's highest R-hat. It is 1 for perfect agreement.

    It is measured on the search range, and forgives a negligible share of that. Otherwise a large
    population would go on and on, to tell a rate of .995 from one of .996.
    """

    def places(x: Draws) -> Floats:
        widths = (ndtr(x.centres + x.spreads) - ndtr(x.centres - x.spreads)) / 2
        return np.dstack([ndtr(x.centres), widths, ndtr(x.slopes)])

    draws = np.array(list(map(places, chains)))
    between, within = draws.mean(axis=1).var(axis=0, ddof=1), draws.var(axis=1).mean(axis=0)
    highest: Floats = np.sqrt(1 + between / (within + _NEGLIGIBLE**2)).max(axis=1)
    return highest


@compiled
def _gibbs(
    points: Array,
    densities: Floats,
    groups: Array,
    covariates: Floats,
    most: int,
    every: int,
    tries: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats, Floats, Array]:
    size, count = groups.shape
    centres, spreads = np.zeros((_KEPT, size, most)), np.ones((_KEPT, size, most))
    slopes, scores = np.zeros((_KEPT, size)), np.empty((_KEPT, size, count), np.float32)
    centre, spread, slope = centres[0].copy(), spreads[0].copy(), slopes[0].copy()
    own, density = points[0].copy(), densities[0].copy()
    means, precisions = np.empty((size, count)), np.empty((size, count))
    for kept in range(-_KEPT // 5, _KEPT):  # the first sweeps are a warm-up
        for _ in range(every):
            for k in range(size):
                x, group = covariates[k], groups[k]
                slope[k] = _population(centre[k], spread[k], slope[k], own[k], group, x, rng)
                inverse = 1 / spread[k] ** 2
                for i in range(count):
                    means[k, i] = centre[k, group[i]] + slope[k] * x[i]
                    precisions[k, i] = inverse[group[i]]
            _people(own, density, points, densities, means, precisions, tries, rng)
        if kept >= 0:
            centres[kept], spreads[kept], slopes[kept], scores[kept] = centre, spread, slope, own
    return centres, spreads, slopes, scores


@compiled
def redraw_populations(
    centres: Floats,
    spreads: Floats,
    slopes: Any,
    scores: Floats,
    groups: Array,
    covariates: Floats,
    rng: np.random.Generator,
) -> None:
    """Draw the populations of several chains in place, given each chain's people."""
    for i, k in np.ndindex(slopes.shape):
        slopes[i, k] = _population(
            centres[i, k], spreads[i, k], slopes[i, k], scores[i, k], groups[k], covariates[k], rng
        )


@compiled
def _population(
    centres: Floats,
    spreads: Floats,
    slope: float,
    scores: Array,
    groups: Array,
    covariates: Floats,
    rng: np.random.Generator,
) -> float:
    """Draw one score's centres and spreads in place, and return its slope, given the people."""
    pull, weight = 0.0, CENTRE_SD**-2
    for group in range(len(centres)):
        count = total = squares = along = length = moment = 0.0
        for i in range(len(scores)):
            if groups[i] == group:
                x = covariates[i]
                rest = scores[i] - slope * x
                count, total, squares = count + 1, total + rest, squares + rest * rest
                along, length, moment = along + x * scores[i], length + x * x, moment + x
        if not count:  # it has no people here, so only the prior is known
            centres[group] = CENTRE_SD * rng.standard_normal()
            spreads[group] = USUAL_SPREAD * math.exp(LOG_SPREAD_SD * rng.standard_normal())
            continue
        precision = count / spreads[group] ** 2 + CENTRE_SD**-2
        centre = total / spreads[group] ** 2 / precision + rng.standard_normal() / precision**0.5
        squares = max(squares - 2 * centre * total + count * centre**2, 1e-12)
        # The spread is proposed as if it had no prior, and the prior then accepts or refuses it.
        new, old = math.sqrt(squares / rng.chisquare(count)), spreads[group]
        loss = math.log(new / USUAL_SPREAD) ** 2 - math.log(old / USUAL_SPREAD) ** 2
        spread = new if loss / (2 * LOG_SPREAD_SD**2) < rng.standard_exponential() else old
        centres[group], spreads[group] = centre, spread
        pull, weight = pull + (along - centre * moment) / spread**2, weight + length / spread**2
    return pull / weight + rng.standard_normal() / math.sqrt(weight)


@compiled
def _people(
    own: Array,
    density: Floats,
    points: Array,
    densities: Floats,
    means: Floats,
    precisions: Floats,
    tries: int,
    rng: np.random.Generator,
) -> None:
    """Offer each person other candidates, which were resampled under the given densities."""
    present = _log_ratios(own, density, means, precisions)
    for _ in range(tries):
        offer = int(rng.random() * len(points))
        offered = _log_ratios(points[offer], densities[offer], means, precisions)
        for i in range(len(present)):
            if present[i] - offered[i] < rng.standard_exponential():
                present[i], density[i] = offered[i], densities[offer, i]
                for k in range(len(own)):
                    own[k, i] = points[offer, k, i]


@compiled
def _log_ratios(scores: Array, density: Floats, means: Floats, precisions: Floats) -> Floats:
    ratios = -density
    for k in range(len(scores)):
        for i in range(len(ratios)):
            ratios[i] -= 0.5 * precisions[k, i] * (scores[k, i] - means[k, i]) ** 2
    return ratios
