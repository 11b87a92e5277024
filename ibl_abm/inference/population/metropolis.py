"""Chains that compute the likelihood at every step, for a population whose centre is vague.

A person's candidates serve only the populations that lie among them. If the choices leave a centre
free to move by as much as people differ, the Gibbs chains stay in one part of its range, and their
intervals are too narrow. These chains move a centre or a spread and all the people along with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.inference.likelihood.replay import Likelihood
from ibl_abm.inference.models import Model
from ibl_abm.inference.population.candidates import Slopes
from ibl_abm.inference.population.chains import (
    CENTRE_SD,
    LOG_SPREAD_SD,
    USUAL_SPREAD,
    Draws,
    redraw_populations,
)
from ibl_abm.inference.population.effects import Design, Effect, values_at

_KEPT = 6  # draws of each chain in a round


@dataclass(frozen=True)
class Metropolis:
    """The moves of the chains. A state has the form of `Draws`, with one draw for each chain.

    Attributes:
        vague: By score, whether its centre and spread are moved along with the people.
        people: A normal curve near each person's likelihood. It only shapes the proposals.
        spreads: By score and group, the usual spread, which does the same.
    """

    model: Model
    effects: Sequence[Effect]
    likelihood: Likelihood
    design: Design
    vague: Array
    people: Slopes
    spreads: Floats

    def run(self, task: tuple[Draws, np.random.Generator]) -> Draws:
        """Take the steps of one round. Return draws by time, and then by chain."""
        (state, rng), kept = task, []
        logs = self._log_likelihoods(state.scores)
        for _ in range(_KEPT):
            for _ in range(2 + self.vague.sum() // 3):
                for move in (self._one_shifted, self._shifted, self._one_shifted, self._stretched):
                    state, logs = self._offered(state, logs, move(state, rng), rng)
                state, logs = self._people_moved(state, logs, rng)
            kept.append(state)
        return Draws(*map(np.array, zip(*kept, strict=True)))

    @cached_property
    def _coefficients(self) -> tuple[Array, Floats]:
        """Which centres and slopes move, and their curvature."""
        groups, covariates, most = self.design
        # By score, coefficient and person. A score's last coefficient is its slope.
        loadings = np.stack([*(groups == group for group in range(most)), covariates], axis=1)
        moving = loadings.any(axis=2) & self.vague[:, None]
        scores, own = moving.nonzero()[0], loadings[moving]
        curvature = np.einsum(
            "pi,ipq,qi->pq", own, self.people.curvature[:, scores][..., scores], own
        )
        return moving, curvature + np.eye(len(own)) / CENTRE_SD**2

    def _one_shifted(self, state: Draws, rng: np.random.Generator) -> Draws:
        widths, chains = self._coefficients[1].diagonal() ** -0.5, len(state.scores)
        is_moved = np.arange(len(widths)) == rng.integers(len(widths), size=(chains, 1))
        return self._with_shift(state, _steps(rng, is_moved.shape, 3.5) * is_moved * widths)

    def _shifted(self, state: Draws, rng: np.random.Generator) -> Draws:
        root = np.linalg.cholesky(np.linalg.inv(self._coefficients[1]))
        steps = _steps(rng, (len(state.scores), len(root)), 1.5 / len(root) ** 0.5)
        return self._with_shift(state, steps @ root.T)

    def _with_shift(self, state: Draws, shifts: Floats) -> Draws:
        moves = np.zeros((len(shifts), *self._coefficients[0].shape))
        moves[:, self._coefficients[0]] = shifts
        new = state._replace(
            centres=state.centres + moves[..., :-1], slopes=state.slopes + moves[..., -1]
        )
        return new._replace(scores=state.scores + self._means(new) - self._means(state))

    def _stretched(self, state: Draws, rng: np.random.Generator) -> Draws:
        groups, _, most = self.design
        information = np.einsum("ikk,kig->kg", self.people.curvature, np.eye(most)[groups])
        steps = _steps(rng, state.spreads.shape, 2 / (self.vague.sum() * most) ** 0.5)
        widths = self.vague[:, None] / np.sqrt(LOG_SPREAD_SD**-2 + information * self.spreads**2)
        new = state._replace(spreads=state.spreads * np.exp(steps * widths))
        ratios, means = self._of_people(new.spreads / state.spreads), self._means(state)
        return new._replace(scores=means + ratios * (state.scores - means))

    def _offered(
        self, state: Draws, logs: Floats, new: Draws, rng: np.random.Generator
    ) -> tuple[Draws, Floats]:
        """Accept or refuse a move of each chain as a whole."""
        found = self._log_likelihoods(new.scores)
        gain = (found - logs).sum(axis=1) + _log_prior(new) - _log_prior(state)
        taken = -gain < rng.standard_exponential(len(gain))
        *parts, logs = (
            np.where(taken, x.T, y.T).T for x, y in zip((*new, found), (*state, logs), strict=True)
        )
        return Draws(*parts), logs

    def _people_moved(
        self, state: Draws, logs: Floats, rng: np.random.Generator
    ) -> tuple[Draws, Floats]:
        """Offer each person new scores. The proposal would be exact if their curve were."""
        old, variances = state.scores.mT, self._of_people(state.spreads).mT ** 2
        centres, covariances = self.people.posterior(self._means(state).mT, variances)
        noise = np.matvec(np.linalg.cholesky(covariances), rng.standard_normal(old.shape))
        renewal = rng.uniform(0.1, 1.2, (*logs.shape, 1)).clip(max=1) ** 2
        new = centres + np.sqrt(1 - renewal**2) * (old - centres) + renewal * noise
        found = self._log_likelihoods(new.mT)
        gain = found - self.people.at(new) - logs + self.people.at(old)
        taken = -gain < rng.standard_exponential(gain.shape)
        scores = np.ascontiguousarray(np.where(taken[:, None], new.mT, state.scores))
        state = Draws(state.centres.copy(), state.spreads.copy(), state.slopes.copy(), scores)
        redraw_populations(*state, self.design.groups, self.design.covariates, rng)
        return state, np.where(taken, found, logs)

    def _log_likelihoods(self, scores: Floats) -> Floats:
        values = values_at(self.effects, scores, self.likelihood.data)
        return self.likelihood.of_candidates(self.model.at, values)[0]

    def _of_people(self, by_group: Floats) -> Floats:
        return np.take_along_axis(by_group, self.design.groups[None], axis=2)

    def _means(self, state: Draws) -> Floats:
        return self._of_people(state.centres) + state.slopes[..., None] * self.design.covariates


def _steps(rng: np.random.Generator, shape: tuple[int, ...], size: float) -> Floats:
    """Return normal steps, whose size varies between chains, since the best size is not known."""
    sizes = size * np.exp(0.6 * rng.standard_normal(shape[0]))
    return (rng.standard_normal(shape).T * sizes).T


def _log_prior(state: Draws) -> Floats:
    """Return by chain the log density of the centres, slopes and log spreads, less a constant."""
    squares = (state.centres / CENTRE_SD) ** 2
    squares += (np.log(state.spreads / USUAL_SPREAD) / LOG_SPREAD_SD) ** 2
    return np.asarray(-(squares.sum(axis=(1, 2)) + ((state.slopes / CENTRE_SD) ** 2).sum(1)) / 2)
