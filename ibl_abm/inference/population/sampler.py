"""The rounds of a population fit: try candidates, sample the population, and check agreement."""

from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ibl_abm.core.arrays import Floats
from ibl_abm.inference.likelihood.replay import Likelihood
from ibl_abm.inference.models import Model
from ibl_abm.inference.parallel import Workers
from ibl_abm.inference.population.candidates import Candidates, Expectation
from ibl_abm.inference.population.chains import Draws, chain, disagreement
from ibl_abm.inference.population.effects import Design, Effect

HIGHEST_R_HAT, FEWEST_DRAWS = 1.05, 100

_STEPS, _FEWEST_ROUNDS, _MOST_ROUNDS, _MOST_CANDIDATES = 3, 3, 40, 30_000
_PILOT, _PILOT_ROUNDS = 24, 8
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
    expected = [Expectation(np.zeros(size), np.ones(size), np.full(size, 10.0))] * len(labels)
    if len(labels) > 2 * _PILOT:  # a few people show where to look for the rest
        pilot = likelihood.of_people(rng.choice(len(labels), _PILOT, replace=False))
        *_, last = islice(rounds(model, effects, pilot, workers, tried), _PILOT_ROUNDS)
        expected = last.draws.expectations(design)
    people = [tried.setdefault(label, Candidates(size)) for label in labels]
    goal, earlier, approximate, sweeps = 1.5 * FEWEST_DRAWS, list[Draws](), False, 0
    needy = np.flatnonzero([not len(own) for own in people])
    for number in range(1, _MOST_ROUNDS + 1):
        # A pass has a fixed cost, so the last few people get more from each.
        count = (32 + 16 * size) * min(len(people) // max(len(needy), 1), 3)
        parts = _parts(needy, likelihood, workers.jobs)
        each = [(own, expected[i], (likelihood.seed, i, len(own))) for i, own in enumerate(people)]
        tasks = [(likelihood.of_people(part), [each[i] for i in part]) for part in parts]
        found = workers.map(partial(_explore, model, effects, count), tasks)
        for part, (own, inexact) in zip(parts, found, strict=True):
            approximate |= inexact
            for i, candidates in zip(part.tolist(), own, strict=True):
                people[i] = tried[labels[i]] = candidates
        halves = zip(*(own.halves for own in people), strict=True)
        with ThreadPoolExecutor(min(workers.jobs, 2)) as threads:
            run = partial(chain, expected, design, sweeps)
            chains = list(threads.map(run, halves, rng.spawn(2)))
        draws = Draws.joined(chains)
        expected = draws.expectations(design)
        sizes, evidence = np.array([x.worth(y) for x, y in zip(people, expected, strict=True)]).T
        r_hats = disagreement([*earlier, *chains]) if earlier else np.full(size, np.inf)
        posterior = Posterior(draws, r_hats, sizes, evidence, approximate)
        yield posterior
        if posterior.converged and number >= _FEWEST_ROUNDS:
            return
        # Long chains, and then more candidates, are worth their cost only once most people have enough.
        if np.quantile(sizes, 0.25) >= FEWEST_DRAWS:
            if sweeps and r_hats.max() >= HIGHEST_R_HAT:
                goal *= 1.25
            sweeps = min(sweeps + 3000, 12_000)
        has_room = np.array([len(own) < _MOST_CANDIDATES for own in people])
        needy, earlier = np.flatnonzero((sizes < goal) & has_room), chains


def _parts(people: Array, likelihood: Likelihood, jobs: int) -> list[Array]:
    """Split some people into tasks. How they are split has no effect on the result."""
    cells = likelihood.data.scored.size * len(people) // len(likelihood.data.people[1])
    count = min(-(-cells // (_CELLS * jobs)) * jobs, len(people))
    return np.array_split(people, count) if count else []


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
