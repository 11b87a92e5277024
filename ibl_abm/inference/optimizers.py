"""Searches of the unit cube. Each hands whole generations to `losses`, which keeps the best point.

CMA-ES serves both `fit` and `calibrate`. The genetic algorithm is here because the paper used one.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
lazy from cmaes import CMA
lazy from pymoo.algorithms.soo.nonconvex.ga import GA
lazy from pymoo.core.problem import Problem
lazy from pymoo.core.termination import NoTermination
lazy from scipy.stats.qmc import LatinHypercube

from ibl_abm.core.arrays import Floats

Losses = Callable[[Floats], Floats]

_SCAN = 32
_CMA_POPULATION, _CMA_GENERATIONS, _CMA_PATIENCE = 10, 100, 10
_GA_POPULATION, _GA_GENERATIONS, _GA_PATIENCE = 20, 1000, 200


def scan(start: Floats, count: int, rng: Any) -> Floats:
    """Return the starting point, and so many more that are spread evenly over the cube."""
    return np.vstack([start, LatinHypercube(len(start), rng=rng).random(count)])


def evolve(
    losses: Losses, starts: Mapping[int, Floats], goes_on: Callable[[Any, Floats], bool], **how: Any
) -> None:
    """Run CMA-ES searches side by side, so that all their points are judged in one call.

    Args:
        losses: Judges some points.
        starts: The point from which each search starts, by its seed.
        goes_on: Given a search and its losses by generation and point, says whether it continues.
        **how: Further arguments of `cmaes.CMA`.
    """
    searches = [CMA(start, seed=seed, **how) for seed, start in starts.items()]
    going = [(search, np.empty((0, search.population_size))) for search in searches]
    while going:
        asked = np.array([[x.ask() for _ in range(x.population_size)] for x, _ in going])
        found = losses(np.vstack(list(asked))).reshape(len(going), -1)
        for (search, _), points, own in zip(going, asked, found, strict=True):
            search.tell(list(zip(points, own, strict=True)))
        going = [(x, np.vstack([past, own])) for (x, past), own in zip(going, found, strict=True)]
        going = [(search, past) for search, past in going if goes_on(search, past)]


def cma(losses: Losses, start: Floats, seed: int) -> None:
    """Scan the cube, then run CMA-ES from the best point until ten generations gain under 1%."""

    def goes_on(search: Any, past: Floats) -> bool:
        # The median follows the search as it closes in, where the best may be an early lucky point.
        earlier, recent = np.split(np.median(past, axis=1), [-_CMA_PATIENCE])
        stalled = len(earlier) and recent.min() >= 0.99 * earlier.min()
        return len(past) < _CMA_GENERATIONS and not (stalled or search.should_stop())

    points, box = scan(start, _SCAN - 1, seed), np.tile([0.0, 1.0], (len(start), 1))
    best = {seed % 2**32: points[losses(points).argmin()]}
    evolve(losses, best, goes_on, sigma=0.2, bounds=box, population_size=_CMA_POPULATION)


def genetic(losses: Losses, start: Floats, seed: int) -> None:
    """Run a genetic algorithm until its best point has not changed for 200 generations.

    Points are rounded to a thousandth of each range, so a change is one that would show in the
    paper's two decimals. A point that comes up again is not simulated again.
    """
    box = Problem(n_var=len(start), n_obj=1, xl=0.0, xu=1.0)
    search = GA(pop_size=_GA_POPULATION).setup(box, termination=NoTermination(), seed=seed)
    best, unchanged, known = np.inf, 0, dict[tuple[float, ...], float]()
    for _ in range(_GA_GENERATIONS):
        population = search.ask()
        if population is None:  # every child was a copy of its parents
            return
        points = list(map(tuple, population.get("X").round(3)))
        if new := [point for point in dict.fromkeys(points) if point not in known]:
            known.update(zip(new, losses(np.array(new)), strict=True))
        values = np.array([known[point] for point in points])
        search.tell(infills=population.set("F", values[:, None]))
        best, unchanged = (values.min(), 0) if values.min() < best else (best, unchanged + 1)
        if unchanged == _GA_PATIENCE:
            return


class Optimizer(NamedTuple):
    """A search, the most candidates that it tries, and the people a problem that judge each."""

    search: Callable[[Losses, Floats, int], None]
    description: str
    most_candidates: int
    people: int


OPTIMIZERS = {
    "cma": Optimizer(cma, "CMA-ES", _SCAN + _CMA_POPULATION * _CMA_GENERATIONS, people=100),
    "genetic": Optimizer(genetic, "genetic algorithm", _GA_POPULATION * _GA_GENERATIONS, people=20),
}
