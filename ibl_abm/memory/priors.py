"""The prior that each participant gets when the policy sets none.

The prior is there to exceed every outcome, so that each option gets tried. How far it does so sets
how much IBL explores, so it is measured in the task's own payoffs and not in any fixed unit.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from ibl_abm.core.arrays import Array, Floats, PerRow, compiled, of_row, read_only, widened
from ibl_abm.core.schedules import stage_at

_HIGHEST, _TOTAL, _COUNT, _SCALED_FROM = range(4)
_NO_OUTCOMES = np.empty((0, 0))


@compiled
def prior_above(highest: float, mean: float) -> float:
    """Return h + 4 (h - m). While h = m, the gap is taken as abs(h), or as 1 if that is 0."""
    gap = highest - mean
    if not gap > 1e-12 * abs(highest):  # a mean of equal amounts may be off by rounding
        gap = abs(highest) if highest else 1.0
    return highest + 4 * gap


def one_prior(priors: ArrayLike | None) -> float | None:
    """Return the prior that all have, or None if they differ or are not known."""
    values = np.asarray(priors, float)
    return values.item(0) if values.size and (values == values.item(0)).all() else None


class Priors:
    """Each row's prior on each trial.

    It is the one that was given, or else that of the row's problem. Where there is neither, or an
    outcome has reached the problem's prior, it is worked out from the outcomes seen so far.

    Attributes:
        given: Priors by the trial from which they hold. NaN stands for none.
        known: Whether they can be had without playing the problems to find out what they pay.
    """

    def __init__(self, rows: int, seen_on: Callable[[int], Floats]) -> None:
        self.given: dict[int, PerRow] = {}
        self._size, self._seen_on = rows, seen_on
        self._late = defaultdict[int, list[tuple[Array, Floats] | int]](list)
        self._counted = self._harmless = 0
        self._by_trial: list[PerRow] = []
        self.settle_by(partial(np.full, 1, np.nan), known=False)

    def settle_by(self, settle: Callable[[], Floats], known: bool) -> None:
        """Say how to find the prior of each row's problem, before the first trial."""
        self._settle, self.known, self._by_trial = settle, known, []
        vars(self).pop("of_problems", None)

    def give(self, trial: int, prior: PerRow) -> None:
        """Fix the prior from this trial on."""
        self.given[trial] = _plain(prior)
        del self._by_trial[trial - 1 :]

    def add(self, completed: int, rows: Array, outcomes: Floats) -> None:
        """Note outcomes that became known between two trials: told, or shown late."""
        self._late[completed].append((rows, outcomes))
        del self._by_trial[completed:]

    def restart(self, completed: int, row: int) -> None:
        """Forget what a row has seen so far."""
        self._late[completed].append(row)
        del self._by_trial[completed:]

    def add_rows(self, like: int, count: int) -> None:
        """Add rows that play the same problem as one that there is."""

        def wider(priors: PerRow) -> PerRow:
            return priors if isinstance(priors, float) else read_only(widened(priors, like, count))

        self.of_problems, self._seen = wider(self.of_problems), widened(self._seen, like, count)
        self._by_trial, self._size = list(map(wider, self._by_trial)), self._size + count

    @cached_property
    def of_problems(self) -> PerRow:
        """The prior of each row's problem, or NaN."""
        priors, self.known = _plain(self._settle()), True
        return priors

    def at(self, trial: int, highest: float) -> PerRow:
        """Return the priors on a trial. No row has seen an outcome above `highest`."""
        start, rises = self._start(trial)
        if type(start) is float and (highest < start or not (rises or start != start)):
            return start
        if rises and "_seen" not in vars(self) and not self._late and self._is_above(start, trial):
            return start
        while (done := len(self._by_trial)) < trial:
            own = (start, rises) if done + 1 == trial else self._start(done + 1)
            fresh = self._seen_on(done) if done > self._counted else _NO_OUTCOMES
            self._counted = max(done, self._counted)
            if done in self._late:
                _see(self._seen, np.arange(self._size), fresh, done + 1)
                fresh = _NO_OUTCOMES
            for late in self._late.pop(done, ()):
                if isinstance(late, int):
                    self._seen[:, late] = 0
                else:
                    _see(self._seen, late[0], late[1][None], done + 1)
            priors, followed = _priors(*own, self._seen, fresh, done + 1)
            self._by_trial.append(_plain(priors) if followed else own[0])
        return self._by_trial[trial - 1]

    def arbitrary(self, trial: int) -> Array | None:
        """Return which rows' priors, once asked for, rest on no outcome but 0; None if none can."""
        start = self._start(trial)[0]
        if not np.isnan(start).any():
            return None
        first = self._seen[_SCALED_FROM]
        unscaled: Array = np.isnan(start) & ((first == 0) | (first > trial))
        return unscaled

    def record(self, trials: int, highest: float) -> Floats | None:
        """Return them by trial and row, with length 1 along an axis on which they are the same."""
        if not (self.known or 1 in self.given):
            return None
        last, first = self.at(max(trials, 1), highest), self.at(1, highest)
        if last is first and not any(1 < trial <= trials for trial in self.given):
            return np.reshape(first, (1, -1))
        each = [self.at(trial, highest) for trial in range(1, trials + 1)]
        return np.array([np.broadcast_to(priors, self._size) for priors in each])

    @cached_property
    def _seen(self) -> Floats:
        """The highest, the total and the number of the outcomes that each row has seen."""
        return np.zeros((4, self._size))

    def _is_above(self, start: PerRow, trial: int) -> bool:
        """Return whether each row has a prior that none of its outcomes has reached.

        That is usual, and spares the counting of outcomes, which can catch up if it is ever needed.
        """
        for earlier in range(self._harmless + 1, trial):
            if (self._seen_on(earlier) >= start).any():
                return False
            self._harmless = earlier
        return not np.isnan(start).any()

    def _start(self, trial: int) -> tuple[PerRow, bool]:
        """Return the priors that were given or settled, and whether an outcome can raise them."""
        first = stage_at(self.given, trial) if self.given else None
        return (self.of_problems, True) if first is None else (self.given[first], False)


def _plain(priors: PerRow) -> PerRow:
    """Return one number if all rows have the same, which is faster to blend with."""
    if (values := np.asarray(priors, float)).size == 1:
        return float(values.item())
    return read_only(values) if (one := one_prior(values)) is None else one


@compiled
def _see(seen: Floats, rows: Array, outcomes: Floats, trial: int) -> None:
    """Count outcomes that are known from this trial on."""
    for line in outcomes:
        for i in range(len(rows)):
            row, outcome = rows[i], line[i]
            if not np.isnan(outcome):
                if outcome > seen[_HIGHEST, row] or seen[_COUNT, row] == 0:
                    seen[_HIGHEST, row] = outcome
                seen[_TOTAL, row] += outcome
                seen[_COUNT, row] += 1
                if outcome != 0 and seen[_SCALED_FROM, row] == 0:
                    seen[_SCALED_FROM, row] = trial


@compiled
def _priors(
    start: PerRow, rises: bool, seen: Floats, fresh: Floats, trial: int
) -> tuple[Floats, bool]:
    """Count the fresh outcomes. Return each row's prior, and whether any follows what was seen."""
    _see(seen, np.arange(seen.shape[1]), fresh, trial)
    priors, followed = np.empty(seen.shape[1]), False
    for i in range(len(priors)):
        priors[i], highest, count = of_row(start, i), seen[_HIGHEST, i], seen[_COUNT, i]
        if np.isnan(priors[i]) or (rises and count > 0 and highest >= priors[i]):
            priors[i], followed = prior_above(highest, seen[_TOTAL, i] / max(count, 1)), True
    return priors, followed
