"""Searches of the unit cube. Each hands whole generations to `losses`, which keeps the best."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ibl_abm.core.arrays import Floats

Losses = Callable[[Floats], Floats]

_SCAN = 32
_CMA_POPULATION, _CMA_GENERATIONS, _CMA_PATIENCE = 10, 100, 10
_GA_POPULATION, _GA_GENERATIONS, _GA_PATIENCE = 20, 1000, 200


def cma(losses: Losses, start: Floats, seed: int) -> None:
    """Scan the box, then run CMA-ES from the best point until ten generations gain under 1%."""
    from cmaes import CMA
    from scipy.stats.qmc import LatinHypercube

    size = len(start)
    scan = np.vstack([start, LatinHypercube(size, rng=seed).random(_SCAN - 1)])
    search = CMA(
        mean=scan[losses(scan).argmin()],
        sigma=0.2,
        bounds=np.tile([0.0, 1.0], (size, 1)),
        population_size=_CMA_POPULATION,
        seed=seed % 2**32,
    )
    # The median follows the search as it closes in, where the best may be an early lucky point.
    medians: list[float] = []
    while len(medians) < _CMA_GENERATIONS and not search.should_stop():
        points = np.array([search.ask() for _ in range(_CMA_POPULATION)])
        values = losses(points)
        search.tell(list(zip(points, values, strict=True)))
        medians.append(float(np.median(values)))
        recent, earlier = medians[-_CMA_PATIENCE:], medians[:-_CMA_PATIENCE]
        if earlier and min(recent) >= 0.99 * min(earlier):
            return


def genetic(losses: Losses, start: Floats, seed: int) -> None:
    """Run a genetic algorithm until its best point has not changed for 200 generations.

    Points are rounded to a thousandth of each range, so a change is one that would show in the
    paper's two decimals. A point that comes up again is not simulated again.
    """
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.core.problem import Problem
    from pymoo.core.termination import NoTermination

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
