"""A log-likelihood over the unit cube: its peak, and how well the data fix that.

With fixed draws it is a step function, on which gradients and Hessians fail silently. So all of
this works from the values at points, many at a time.
"""

from collections.abc import Callable

import numpy as np

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.data.intervals import profile_drop
from ibl_abm.inference.optimizers import evolve, scan

_POPULATION, _GENERATIONS, _GAIN = 6, 80, 0.02
_SCAN, _ROUNDS, _AGREEMENT = 24, 4, 0.5


class Surface:
    """Every point that was tried, with each person's log-likelihood there."""

    def __init__(self, evaluate: Callable[[Floats], Floats], size: int, seed: int) -> None:
        self._evaluate, self._size = evaluate, size
        self._rng = np.random.default_rng(seed)
        self.points = np.empty((0, size))
        self.totals = np.empty(0)
        self.converged = True
        self._by_person: list[Floats] = []

    @property
    def peak(self) -> Floats:
        """The best point so far."""
        best: Floats = self.points[self.totals.argmax()]
        return best

    def at(self, points: Floats) -> Floats:
        """Try some points, each moved into the cube, and return their log-likelihoods."""
        points = points.clip(0, 1)
        self._by_person.append(by_person := self._evaluate(points))
        totals: Floats = by_person.sum(axis=1)
        self.points, self.totals = np.vstack([self.points, points]), np.append(self.totals, totals)
        return totals

    def climb(self, start: Floats, starts: int) -> None:
        """Search until two searches reach the peak, or further ones gain nothing."""
        if not self._size:
            self.at(start[None])
            return
        ends, used = np.empty(0), list[Floats]()
        for _ in range(_ROUNDS):
            before = self.totals.max(initial=-np.inf)
            ends = np.append(ends, self._search(start, starts, used))
            top = self.totals.max() - _AGREEMENT
            self.converged = bool(before > top or (ends > top).sum() > 1)
            if self.converged:
                break
        self.fit_at_edges()

    def _search(self, start: Floats, starts: int, used: list[Floats]) -> Floats:
        """Scan the cube, and run CMA-ES from its best new places. Return how high each one got."""
        points, earlier = scan(start, _SCAN * self._size + 2 * starts, self._rng), len(used)
        for point in points[np.argsort(-self.at(points), kind="stable")]:
            if len(used) < earlier + starts and all(abs(point - x).max() > 0.2 for x in used):
                used.append(point)
        # A margin beyond the cube lets a search reach its very edge.
        box = np.tile([-0.05, 1.05], (self._size, 1))
        seeds = self._rng.integers(2**31, size=len(used) - earlier).tolist()
        how = {"sigma": 0.12, "bounds": box, "population_size": _POPULATION + self._size // 4 * 2}
        heights: dict[object, float] = {}

        def goes_on(search: object, losses: Floats) -> bool:
            heights[search] = -losses.min()
            return self._is_promising(losses)

        evolve(lambda x: -self.at(x), dict(zip(seeds, used[earlier:], strict=True)), goes_on, **how)
        return np.array(list(heights.values()))

    def fit_at_edges(self) -> Array:
        """Return for each axis whether the peak fits as well when moved to the nearer edge."""
        moved = np.tile(self.peak, (self._size, 1))
        np.fill_diagonal(moved, self.peak.round())
        as_good: Array = self.at(moved) >= self.totals.max() - _GAIN
        return as_good

    def region(self) -> Floats:
        """Return the points that fit about as well as the peak. They span its profile intervals."""
        inside: Floats = self.points[self.totals >= self.totals.max() - profile_drop()]
        return inside

    def widen_region(self) -> None:
        """Push the region out along each axis, both ways, until it stops giving."""
        axes = np.vstack([np.eye(self._size), -np.eye(self._size)])
        edges, stalled = np.repeat([1, 0], self._size), np.zeros(len(axes), int)
        for _ in range(40):
            before = (inside := self.region()) @ axes.T
            active = np.flatnonzero((stalled < 4) & (before.max(axis=0) < edges))
            if not len(active):
                return
            # The step between two good points runs along any ridge that they lie on.
            good = self.points[np.argsort(-self.totals)[: max(len(inside), 4 * self._size)]]
            tried = []
            for axis in active:
                steps = self._steps(good, 4) * self._rng.choice([0.25, 0.6, 1.5], (4, 1))
                outwards = np.where(steps @ axes[axis] < 0, -1, 1)[:, None]
                tried.append(inside[before[:, axis].argmax()] + steps * outwards)
            self.at(np.vstack(tried))
            gain = (self.region() @ axes.T).max(axis=0) - before.max(axis=0)
            stalled = np.where(gain > 0.01 * np.ptp(before, axis=0), 0, stalled + 1)

    def resampled_peaks(self, weights: Floats) -> Floats:
        """Return the peaks of resamples, whose weights are by resample and person.

        Every point that is tried serves all resamples, and new ones are bred from their peaks.
        """

        def peaks() -> Array:
            return np.asarray((weights @ np.vstack(self._by_person).T).argmax(axis=1))

        for _ in range(12):
            now, count = peaks(), 4 * self._size**2 + 8
            good = self.points[np.append(now, np.argsort(-self.totals)[:40])]
            steps = self._steps(good, count) * self._rng.uniform(0.2, 1, (count, 1))
            self.at(self._rng.choice(np.unique(self.points[np.unique(now)], axis=0), count) + steps)
        found: Floats = self.points[peaks()]
        return found

    def _steps(self, points: Floats, count: int) -> Floats:
        """Return differences between random pairs, with a little of every other direction."""
        first, second = self._rng.choice(points, (2, count))
        scale = 0.1 * points.std(axis=0) + 1e-4
        steps: Floats = first - second + self._rng.normal(0, scale, first.shape)
        return steps

    def _is_promising(self, losses: Floats) -> bool:
        bests, patience = np.maximum.accumulate(-losses.min(axis=1)), 4 + self._size
        if len(bests) <= patience:
            return True
        gain, lag = bests[-1] - bests[-1 - patience], self.totals.max() - bests[-1]
        return len(bests) < _GENERATIONS and bool(gain > max(_GAIN, lag))
