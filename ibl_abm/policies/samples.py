"""Each option's past outcomes, for the policies that recall a few of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ibl_abm.core.arrays import Array, Floats, compiled, grown
from ibl_abm.engine.batch import Batch


@dataclass(frozen=True)
class Samples:
    """What has been seen up to some trial. It serves as an entry of a running state.

    Attributes:
        count: By option and row.
        mean: The same; NaN where nothing has been seen.
        latest: The same.
    """

    count: Array
    mean: Floats
    latest: Floats
    # By place, option and row. Later samples share it, and write only past this one's counts.
    _values: Floats

    @classmethod
    def empty(cls, batch: Batch) -> Self:
        """Return those of a batch that has seen nothing."""
        shape = (len(batch.options), batch.size)
        nothing = np.full(shape, np.nan)
        return cls(
            np.zeros(shape, np.int32), nothing, nothing, np.zeros((np.max(batch.trials), *shape))
        )

    def after(self, seen: Floats) -> Self:
        """Return the samples with one more trial's outcomes, by option and row."""
        values = grown(self._values, int(self.count.max()) + 1)
        return type(self)(*_added(values, self.count, self.mean, self.latest, seen), values)

    def of_rows(self, rows: Array) -> Self:
        """Return the samples of some rows."""
        parts = self.count, self.mean, self.latest, self._values
        return type(self)(*(values.take(rows, axis=-1) for values in parts))

    def recall(self, quantiles: Floats) -> Floats:
        """Return the outcomes at these places in each option's past, by option and row.

        0 is the oldest, and 1 or more the latest. Where nothing has been seen it means nothing.
        """
        return _recalled(self._values, self.count, quantiles)

    def untried_first(self, values: Floats) -> Floats:
        """Return the values, with the highest possible for each option that was never seen."""
        return values if self.count.all() else np.where(self.count, values, np.inf)


@compiled
def _added(
    values: Floats, count: Array, mean: Floats, latest: Floats, seen: Floats
) -> tuple[Array, Floats, Floats]:
    new_count, new_mean, new_latest = np.empty_like(count), np.empty_like(mean), np.empty_like(mean)
    for option in range(len(count)):
        for i in range(count.shape[1]):
            x, n, before = seen[option, i], count[option, i], mean[option, i]
            shown = x == x
            moved = before + (x - before) / (n + 1) if n else x
            new_count[option, i] = n + shown
            new_mean[option, i] = moved if shown else before
            new_latest[option, i] = x if shown else latest[option, i]
        for i in range(count.shape[1]):
            if not np.isnan(seen[option, i]):
                values[np.uint32(count[option, i]), option, i] = seen[option, i]
    return new_count, new_mean, new_latest


@compiled
def _recalled(values: Floats, count: Array, quantiles: Floats) -> Floats:
    result = np.empty(count.shape)
    for option in range(len(count)):
        for i in range(count.shape[1]):
            n = count[option, i]
            place = max(min(quantiles[option, i] * n, n - 1), 0)
            result[option, i] = values[np.uint32(place), option, i]
    return result
