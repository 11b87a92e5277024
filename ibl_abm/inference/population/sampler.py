"""The rounds of a population fit: try candidates, sample the population, and check agreement."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from ibl_abm.core.arrays import Floats
from ibl_abm.inference.likelihood.replay import Likelihood
from ibl_abm.inference.models import Model
from ibl_abm.inference.parallel import Workers
from ibl_abm.inference.population.candidates import Candidates, Expectation, effective_size
from ibl_abm.inference.population.chains import Draws, chain, disagreement
from ibl_abm.inference.population.effects import Design, Effect

HIGHEST_R_HAT, FEWEST_DRAWS = 1.05, 100

_STEPS, _FEWEST_ROUNDS, _MOST_ROUNDS, _MOST_CANDIDATES = 3, 3, 40, 30_000
_CELLS = 8000  # of people's trials in one task

Tried = dict[Hashable, Candidates]
"""Each person's candidates. Fits of one model to the same person's same trials can share them."""


class Posterior(NamedTuple):
    """What is known after a round.

    Attributes:
        r_hats: By score, how far the chains of this round and the last disagree.
        sizes: By person, the effective number of draws.
        evidence: By person, the log probability of the choices, averaged over the population.
    """

    draws: Draws
    r_hats: Floats
    sizes: Floats
    evidence: Floats
    candidates: int
    approximate: bool

    @property
    def converged(self) -> bool:
        """Whether the chains agree, and every person has enough draws."""
        return bool(self.r_hats.max() < HIGHEST_R_HAT and self.sizes.min() >= FEWEST_DRAWS)


def rounds(
    model: Model, effects: Sequence[Effect], likelihood: Likelihood, workers: Workers, tried: Tried
) -> Iterator[Posterior]:
    """Yield ever better posteriors, until one has converged or the work reaches its limit."""
    design, labels = Design.of(effects, likelihood.data), likelihood.data.people[1].tolist()
    size, rng = len(design.groups), np.random.default_rng(likelihood.seed)
    people = [tried.setdefault(label, Candidates(size)) for label in labels]
    expected = [Expectation(np.zeros(size), np.ones(size), np.full(size, 10.0))] * len(people)
    goal, earlier, approximate = 2.0 * FEWEST_DRAWS, list[Draws](), False
    needy = np.flatnonzero([not len(own) for own in people])
    for number in range(1, _MOST_ROUNDS + 1):
        if len(needy):
            # A pass has a fixed cost, so the last few people get more from each.
            count = (32 + 16 * size) * min(len(people) // len(needy), 4)
            parts = np.array_split(needy, _tasks(likelihood, len(needy), workers.jobs))
            tasks = [
                (
                    likelihood.of_people(part),
                    [
                        (people[i], expected[i], (likelihood.seed, i, len(people[i])))
                        for i in part.tolist()
                    ],
                )
                for part in parts
            ]
            found = workers.map(partial(_explore, model, effects, count), tasks)
            for part, (own, inexact) in zip(parts, found, strict=True):
                approximate |= inexact
                for i, candidates in zip(part.tolist(), own, strict=True):
                    people[i] = tried[labels[i]] = candidates
        sweeps = 1200 * min(number, 8)
        chains = [chain(people, expected, design, half, sweeps, rng) for half in (0, 1)]
        draws = Draws.joined(chains)
        expected = draws.expectations(design)
        logs = [own.log_weights(x) for own, x in zip(people, expected, strict=True)]
        sizes = np.array([effective_size(np.exp(own - own.max())) for own in logs])
        r_hats = disagreement([*earlier, *chains]) if earlier else np.full(size, np.inf)
        evidence = np.array([logsumexp(own) for own in logs])
        posterior = Posterior(draws, r_hats, sizes, evidence, sum(map(len, people)), approximate)
        yield posterior
        if posterior.converged and number >= _FEWEST_ROUNDS:
            return
        if r_hats.max() >= HIGHEST_R_HAT and earlier:
            goal = max(goal, 1.25 * min(goal, np.median(sizes)))
        has_room = np.array([len(own) < _MOST_CANDIDATES for own in people])
        needy, earlier = np.flatnonzero((sizes < goal) & has_room), chains


def _tasks(likelihood: Likelihood, people: int, jobs: int) -> int:
    cells = likelihood.data.scored.size * people // len(likelihood.data.people[1])
    return min(-(-cells // (_CELLS * jobs)) * jobs, people)


def _explore(
    model: Model,
    effects: Sequence[Effect],
    count: int,
    task: tuple[Likelihood, list[tuple[Candidates, Expectation, tuple[int, ...]]]],
) -> tuple[list[Candidates], bool]:
    """Try further candidates for some people, a few times over."""
    likelihood, (people, expected, seeds) = task[0], zip(*task[1], strict=True)
    rngs = list(map(np.random.default_rng, seeds))
    data, approximate = likelihood.data, False
    loadings = [x.coding(x.column_in(data)).loadings for x in effects]
    for _ in range(_STEPS):
        each = zip(people, expected, rngs, strict=True)
        new = [own.propose(x, count, rng).T for own, x, rng in each]
        scores = np.stack(new, axis=-1)[:, :, data.people[0]]
        values = {x.name: x.values(scores, own) for x, own in zip(effects, loadings, strict=True)}
        logs, inexact = likelihood.of_candidates(model.at, values)
        approximate |= inexact
        for own, column in zip(people, logs.T, strict=True):
            own.tell(column)
    return list(people), approximate
