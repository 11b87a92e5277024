"""A quick normal outline of the posterior, which tells the sampler where to look.

With many parameters, blind candidates take thousands of tries to find a person's posterior. The
slopes of the likelihood find it in a few hundred. The outline only steers: if it is poor, as for a
likelihood with two peaks, the sampler takes longer and still has the same target.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ibl_abm.core.arrays import Floats
from ibl_abm.inference.likelihood.replay import Likelihood
from ibl_abm.inference.models import Model
from ibl_abm.inference.parallel import Workers
from ibl_abm.inference.population.candidates import Expectation, Slopes
from ibl_abm.inference.population.chains import CENTRE_SD, USUAL_SPREAD
from ibl_abm.inference.population.effects import Effect, values_at

_STEPS, _PACE = 16, 0.7
_REACH = 1.5  # standard deviations, on each side, over which a slope is measured
_LONGEST_STEP = 0.7  # in any score


class Outline(NamedTuple):
    """The population, and a normal curve in place of each person's likelihood."""

    expected: Expectation
    people: list[Slopes]


def outlined(
    model: Model, effects: Sequence[Effect], parts: Sequence[Likelihood], workers: Workers
) -> Outline:
    """Take Newton steps for everyone in some parts of the data, and for their population."""
    count, centre = sum(len(part.data.people[1]) for part in parts), _start(model, effects)
    variance, scores = np.full(len(centre), USUAL_SPREAD**2), np.tile(centre, (count, 1))
    curvatures = np.tile(np.diag(3 / variance), (count, 1, 1))
    for _ in range(_STEPS):
        covariances = np.linalg.inv(curvatures + np.diag(1 / variance))
        slopes, measured = slopes_near(model, effects, parts, workers, scores, covariances)
        curvatures += _PACE * (measured - curvatures)
        people = Slopes(curvatures, slopes + np.matvec(curvatures, scores))
        aim, wanted, doubt, known = _population(people, variance)
        variance *= (wanted / variance).clip(0.25, 4) ** _PACE
        centre = centre + _shortened(aim - centre)
        scores += _PACE * _shortened(people.posterior(centre, variance)[0] - scores)
    freedoms = (known + 0.5).clip(4, 100)
    expected = Expectation(centre, np.sqrt(variance + doubt), freedoms)
    return Outline(expected, [Slopes(*own) for own in zip(*people, strict=True)])


def slopes_near(
    model: Model,
    effects: Sequence[Effect],
    parts: Sequence[Likelihood],
    workers: Workers,
    scores: Floats,
    covariances: Floats,
) -> tuple[Floats, Floats]:
    """Return each person's slopes and curvature, across the region of their likely scores."""
    ends = np.cumsum([len(part.data.people[1]) for part in parts])[:-1]
    roots = _REACH * np.linalg.cholesky(covariances)
    tasks = zip(parts, np.split(scores, ends), np.split(roots, ends), strict=True)
    found = workers.map(partial(_measured, model, effects), list(tasks))
    slopes, curvatures = map(np.concatenate, zip(*found, strict=True))
    return slopes, curvatures


def _start(model: Model, effects: Sequence[Effect]) -> Floats:
    """Return the scores of the policy's own values, or of the middle where it has none."""
    scores = np.zeros(effects[-1].scores.stop)
    for effect in effects:
        if isinstance(value := model.policy.parameters.get(effect.name), int | float):
            scores[effect.first] = ndtri(np.clip(effect.axis.place(value), 0.02, 0.98))
    return scores


def _shortened(steps: Floats) -> Floats:
    return steps / np.maximum(abs(steps).max(axis=-1, keepdims=True) / _LONGEST_STEP, 1)


def _measured(
    model: Model, effects: Sequence[Effect], task: tuple[Likelihood, Floats, Floats]
) -> tuple[Floats, Floats]:
    """Return each person's slopes, and a curvature from the products of each choice's slopes."""
    likelihood, scores, roots = task
    data, size = likelihood.data, scores.shape[1]
    points = scores.T + np.concatenate([roots.T, -roots.T])
    found = likelihood.each_candidate(model.at, values_at(effects, points, data))
    logs = np.log(np.hstack([own.of_choice for own in found]).clip(1e-300))
    each = ((logs[:, :size] - logs[:, size:]) / 2).T[data.counted]
    slopes, curvatures = np.zeros(scores.shape), np.zeros(roots.shape)
    np.add.at(slopes, data.people[0][data.counted], each.sum(axis=2))
    np.add.at(curvatures, data.people[0][data.counted], each @ each.mT)
    back = np.linalg.inv(roots)
    return np.matvec(back.mT, slopes), back.mT @ curvatures @ back


def _population(people: Slopes, variance: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the centre, a better variance, the centre's variance, and the people it rests on."""
    pulled, covariances = people.posterior(np.zeros(len(variance)), variance)
    information = np.diag(1 / variance) - covariances / np.outer(variance, variance)
    doubt = np.linalg.inv(information.sum(axis=0) + np.eye(len(variance)) / CENTRE_SD**2)
    centre = doubt @ (pulled / variance).sum(axis=0)
    gaps = pulled + np.matvec(covariances, centre / variance) - centre
    known = information.diagonal(0, 1, 2).sum(axis=0) * variance
    wanted = ((gaps**2).sum(axis=0) + USUAL_SPREAD**2 / 2) / (known + 0.5)
    return centre, wanted.clip(max=1), doubt.diagonal(), known
