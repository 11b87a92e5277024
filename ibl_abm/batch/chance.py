"""Random draws for the rows of a batch."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ibl_abm.arrays import Floats, PerRow
from ibl_abm.batch.past import Past, describe
from ibl_abm.draws import Purpose, stream, uniforms
from ibl_abm.errors import InputError


class Chance(Past):
    """A row's draws depend on the seed, the trial and their order alone, but for `rng`'s."""

    _draws = 0

    def uniform(self) -> Floats:
        """Draw a number from U(0, 1) for each row. Every call draws anew."""
        self._draws += 1
        return uniforms(self._stream(self.cohort.purpose), self._draws, self.cohort.rows)

    def chance(self, p: PerRow, then: ArrayLike, otherwise: ArrayLike) -> Floats:
        """Draw for each row `then` with probability p, and else `otherwise`."""
        return np.where(self.uniform() < self._probability(p, "chance"), then, otherwise)

    @cached_property
    def rng(self) -> np.random.Generator:
        """A NumPy generator for this batch and trial."""
        self._draws += 1
        self.cohort.kept["used rng"] = True
        key = [self._stream(self.cohort.purpose), self._draws, int(self.cohort.rows[0])]
        return np.random.default_rng(key)

    def _stream(self, purpose: Purpose) -> int:
        return stream(self.cohort.history.root, purpose, self.trial)

    def _probability(self, p: Any, method: str) -> PerRow:
        if type(p) is float and 0 <= p <= 1:
            return p
        values: Floats = np.asarray(p, float)
        if values.shape not in ((), (self.size,)):
            raise InputError(
                f"{method}() got {describe(values)} as its probability. "
                f"Give one number, or one for each of the {self.size} rows."
            )
        if not (values.min() >= 0 and values.max() <= 1):
            bad = values[~((values >= 0) & (values <= 1))][0]
            raise InputError(f"{method}() got the probability {bad}. Keep it from 0 to 1.")
        return values
