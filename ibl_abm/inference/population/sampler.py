"""The rounds of a population fit: try candidates, sample the population, and check agreement."""

from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.inference.likelihood.replay import Likelihood
from ibl_abm.inference.models import Model
from ibl_abm.inference.parallel import Workers
from ibl_abm.inference.population.candidates import Candidates, Expectation, Slopes
from ibl_abm.inference.population.chains import Draws, chain, disagreement
from ibl_abm.inference.population.effects import Design, Effect, values_at
from ibl_abm.inference.population.metropolis import Metropolis
from ibl_abm.inference.population.outline import outlined, slopes_near

HIGHEST_R_HAT, FEWEST_DRAWS = 1.1, 50

_FEWEST_ROUNDS, _MOST_ROUNDS, _MOST_CANDIDATES = 3, 40, 30_000
_SMALLEST_PILOT, _PILOT_ROUNDS = 16, 6
_SWEEPS = 3000
_VAGUE_ROUNDS, _MOST_EXACT_ROUNDS, _EXACT_CHAINS = 10, 9, 56
_TEAM_ROWS = 16
_CELLS, _OUTLINE_CELLS = 8000, 30_000  # of people's trials in one task
_FEW_SCORES = 8  # with more, an outline comes first

Tried = dict[Hashable, Candidates]
"""Each person's candidates. Fits of one model to the same person's same trials can share them."""


class Posterior(NamedTuple):
    """What is known after a round.

    Attributes:
        r_hats: By score, how far the chains of this round and the last disagree.
        sizes: By person, the effective number of draws.
        evidence: By person, the log probability of the choices, averaged over the population.
        vague: By score, whether the intervals are too narrow until `exact_rounds` has followed.
    """

    draws: Draws
    r_hats: Floats
    sizes: Floats
    evidence: Floats
    approximate: bool
    vague: Array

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
    if size > _FEW_SCORES:
        outline = outlined(model, effects, _everyone(likelihood, workers.jobs), workers)
        expected = [outline.expected] * len(labels)
        for label, slopes in zip(labels, outline.people, strict=True):
            tried.setdefault(label, Candidates(size, slopes))
    elif len(labels) >= 3 * _SMALLEST_PILOT:
        # A third of the people show where to look for the rest. A smaller share would often point
        # astray, and people's candidates keep some memory of where they began.
        pilot = likelihood.of_people(rng.choice(len(labels), len(labels) // 3, replace=False))
        *_, last = islice(rounds(model, effects, pilot, workers, tried), _PILOT_ROUNDS)
        expected = last.draws.expectations(design)
    people = [tried.setdefault(label, Candidates(size)) for label in labels]
    # In a small population, each person's sampling error weighs more.
    goal = np.clip(12_000 / len(people), 2 * FEWEST_DRAWS, 250)
    earlier, approximate, sweeps = list[Draws](), False, 0
    needy = np.flatnonzero([not len(own) for own in people])
    for number in range(1, _MOST_ROUNDS + 1):
        counts = _counts(size, len(needy) / len(people), len(likelihood.data.ids))
        parts = _parts(needy, likelihood, workers.jobs)
        each = [(own, expected[i], (likelihood.seed, i, len(own))) for i, own in enumerate(people)]
        tasks = [(likelihood.of_people(part), [each[i] for i in part]) for part in parts]
        found = workers.map(partial(_explore, model, effects, counts), tasks)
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
        posterior = Posterior(draws, r_hats, sizes, evidence, approximate, draws.vague(design))
        yield posterior
        is_close = np.quantile(sizes, 0.25) >= 0.8 * goal
        is_settled = is_close and sweeps and ((r_hats < HIGHEST_R_HAT) | posterior.vague).all()
        # A vague centre keeps the other scores from settling too, so it is not waited for long.
        overdue = posterior.vague.any() * (number // _VAGUE_ROUNDS)
        is_enough = sizes.min() >= FEWEST_DRAWS and number >= _FEWEST_ROUNDS
        if (is_enough and (is_settled or overdue)) or overdue > 1:
            return
        # Long chains, and then more candidates, pay only once most people have enough draws.
        if is_close and sweeps and r_hats.max() >= HIGHEST_R_HAT:
            goal, sweeps = 1.25 * goal, min(sweeps + _SWEEPS, 4 * _SWEEPS)
        elif np.median(sizes) >= 0.8 * goal:
            sweeps = max(sweeps, _SWEEPS)
        has_room = np.array([len(own) < _MOST_CANDIDATES for own in people])
        needy, earlier = np.flatnonzero((sizes < goal) & has_room), chains


def exact_rounds(
    model: Model,
    effects: Sequence[Effect],
    likelihood: Likelihood,
    workers: Workers,
    rough: Posterior,
) -> Iterator[Posterior]:
    """Go on from a vague posterior with Metropolis chains, which start at some of its draws."""
    data, rng = likelihood.data, np.random.default_rng([likelihood.seed, 1])
    by_person = rough.draws.scores.transpose(2, 1, 0).astype(float)
    means = by_person.mean(axis=2)
    covariances = np.array([np.cov(x) + 1e-8 * np.eye(len(x)) for x in by_person])
    parts = _everyone(likelihood, workers.jobs)
    slopes, curvatures = slopes_near(model, effects, parts, workers, means, covariances)
    people = Slopes(curvatures, slopes + np.matvec(curvatures, means))
    spreads = np.median(rough.draws.spreads, axis=0)
    moves = Metropolis(
        model, effects, likelihood, Design.of(effects, data), rough.vague, people, spreads
    )
    starts = np.linspace(0, len(rough.draws.scores) - 1, _EXACT_CHAINS).astype(int)
    # A step has a fixed cost, so a small study is not split into tasks.
    teams = np.split(starts, 2 ** int(np.log2(len(data.ids) / _TEAM_ROWS).clip(0, 3)))
    states = [Draws(*(x[team].astype(float) for x in rough.draws)) for team in teams]
    record = list[Draws]()
    for number in range(1, _MOST_EXACT_ROUNDS + 1):
        found = list(workers.map(moves.run, list(zip(states, rng.spawn(len(teams)), strict=True))))
        states = [Draws(*(x[-1] for x in own)) for own in found]
        joined = Draws(*map(np.hstack, zip(*found, strict=True)))
        record.append(joined._replace(scores=joined.scores.astype(np.float32)))
        # The first third of the time is a warm-up.
        kept = Draws(*(x[len(x) // 3 :] for x in Draws.joined(record)))
        yield (posterior := _of_chains(kept, rough))
        if posterior.converged and number >= _FEWEST_ROUNDS:
            return


def _of_chains(by_time: Draws, rough: Posterior) -> Posterior:
    """Pool draws that are by time and chain, and say how much they are worth."""

    def pooled(times: slice, chains: slice) -> Draws:
        return Draws(*(x[times, chains].reshape(-1, *x.shape[2:]) for x in by_time))

    scores, whole = by_time.scores, slice(None)
    times, chains = ([slice(x // 2), slice(x // 2, x)] for x in scores.shape[:2])
    # One chain is too short to judge, so the early and late draws of two teams are compared.
    r_hats = disagreement([pooled(x, y) for x in times for y in chains])
    between = (scores.mean(axis=0).var(axis=0) / scores.var(axis=(0, 1))).mean(axis=0)
    sizes = (scores.shape[1] - 1) / between
    # The draws of someone who hardly moves are worth no more than the candidates they began at.
    sizes = np.where(between > 0.9, np.minimum(sizes, rough.sizes), sizes)
    vague = np.zeros_like(rough.vague)
    return rough._replace(draws=pooled(whole, whole), r_hats=r_hats, sizes=sizes, vague=vague)


def _counts(size: int, share: float, rows: int) -> list[int]:
    """Return the number of candidates in each step of a round, for a share of the people.

    Small steps adapt soonest. But a step has a fixed cost, so few rows take fewer and larger ones,
    and the last few people get more from a round.
    """
    count = 16 + 8 * size
    if share < 1 / 4:
        return [3 * count] * 4
    times = min(1 + 3000 // (count * rows), 3)
    return [times * count] * (6 // times)


def _parts(people: Array, likelihood: Likelihood, jobs: int, most: int = _CELLS) -> list[Array]:
    """Split some people into tasks. How they are split has no effect on the result."""
    cells = likelihood.data.scored.size * len(people) // len(likelihood.data.people[1])
    count = min(-(-cells // (most * jobs)) * jobs, len(people))
    return np.array_split(people, count) if count else []


def _everyone(likelihood: Likelihood, jobs: int) -> list[Likelihood]:
    """Split all the people into tasks, for measuring their slopes."""
    people = np.arange(len(likelihood.data.people[1]))
    return [likelihood.of_people(x) for x in _parts(people, likelihood, jobs, _OUTLINE_CELLS)]


def _explore(
    model: Model,
    effects: Sequence[Effect],
    counts: list[int],
    task: tuple[Likelihood, list[tuple[Candidates, Expectation, tuple[int, ...]]]],
) -> tuple[list[Candidates], bool]:
    """Try further candidates for some people, a few times over."""
    likelihood, (people, expected, seeds) = task[0], zip(*task[1], strict=True)
    rngs = list(map(np.random.default_rng, seeds))
    data, approximate = likelihood.data, False
    for count in counts:
        each = zip(people, expected, rngs, strict=True)
        new = [own.propose(x, count, rng).T for own, x, rng in each]
        values = values_at(effects, np.stack(new, axis=-1), data)
        logs, inexact = likelihood.of_candidates(model.at, values)
        approximate |= inexact
        for own, column in zip(people, logs.T, strict=True):
            own.tell(column)
    return list(people), approximate
