"""Games on a network, where one choice is played against each neighbour."""

import numpy as np

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.core.random import Purpose
from ibl_abm.core.stacking import part_of
from ibl_abm.engine.batch import Batch, Cohort
from ibl_abm.engine.problem import Problem
from ibl_abm.engine.ties import Neighbours, Partners


def against_neighbours(problem: Problem, batch: Batch, ties: Neighbours) -> Floats:
    """Return each option's mean payoff over a row's games, by option and row; 0 if it has none.

    The problem is asked about a batch in which a row stands once for each of its neighbours.
    """
    cohort, history, trial = batch.cohort, batch.cohort.history, batch.run_trial
    known = cohort.kept.get(against_neighbours, (None, None))
    if known[0] is not ties or known[1] is not problem:
        known = cohort.kept[against_neighbours] = ties, problem, *_games(problem, cohort, ties)
    _, _, stacked, pairs, owners = known
    to_partners = history.paid_to_partners.setdefault(trial, np.full(history.rows, np.nan))
    if pairs is None:
        return np.zeros((len(batch.options), batch.size))
    games, sizes = Batch(pairs, trial), ties.sizes(cohort.rows)
    games.feedback, games.decided = batch.feedback, batch.decided
    paid = games.by_option(stacked.payoffs(games))

    def means(values: Array) -> Floats:
        return _means(values, owners, sizes)

    batch.feedback, batch.delay = games.feedback, games.delay
    if np.ndim(games.delay):
        batch.delay = means(games.delay).astype(int)
    if games.ending is not None:
        batch.ending = means(games.ending) > 0
    for name, values in games.quantities.items():
        own = np.apply_along_axis(means, -1, values) if np.ndim(values) else values
        batch.quantities[name] = np.where(sizes > 0, own, np.nan) if np.ndim(values) else own
    partners = cohort.rows.searchsorted(pairs.partners.partners)
    got = _means(games.of(games.choice, paid), partners, sizes)
    to_partners[cohort.index] = np.where(sizes > 0, got, np.nan)
    return np.array([means(own) for own in paid])


def _games(
    problem: Problem, cohort: Cohort, ties: Neighbours
) -> tuple[Problem, Cohort | None, Array]:
    """Return the problem and the cohort of all the games, and whose each game is in the cohort."""
    links = np.flatnonzero(np.isin(ties.sources, cohort.rows))
    owners = cohort.rows.searchsorted(ties.sources[links])
    if not len(links):
        return problem, None, owners
    pairs = Cohort(cohort.history, ties.sources[links].astype(np.intp), Purpose.PROBLEM)
    pairs.keys, pairs.partners = links.astype(np.uint32), Partners(ties.targets[links])
    return part_of(problem, owners), pairs, owners


def _means(values: Array, owners: Array, sizes: Array) -> Floats:
    """Average each row's values, so that their order does not change the last digit.

    If it did, the same payoffs would make several instances.
    """
    totals, scale = (np.bincount(owners, x, len(sizes)) for x in (values, abs(values * 1.0)))
    unit = 10.0 ** (11 - np.floor(np.log10(scale.clip(1e-200))))

    def snapped(amounts: Array) -> Floats:
        decimal = np.rint(amounts * unit) / unit
        return np.where(abs(decimal - amounts) <= 1e-14 * scale, decimal, amounts)

    return snapped(snapped(totals) / sizes.clip(1))
