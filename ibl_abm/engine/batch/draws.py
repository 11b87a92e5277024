"""Random draws for the rows of a batch."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import ndtri

from ibl_abm.core.arrays import Array, Floats, PerRow, compiled, is_per_row, of_row, span
from ibl_abm.core.distributions import at_quantile
from ibl_abm.core.errors import InputError
from ibl_abm.core.random import Purpose, stream, substream, uniform, uniforms
from ibl_abm.core.simd import use_wide_vectors
from ibl_abm.core.threads import in_parts
from ibl_abm.engine.batch.past import Past, describe
from ibl_abm.engine.ties import Groups, Partners


class Chance(Past):
    """Random draws. A row's draws depend only on the seed, the trial and the order of drawing."""

    _draws = 0
    _for_a_state = False

    def uniform(self, shared: bool = False) -> Floats:
        """Draw a new uniform random number between 0 and 1 for each row.

        Args:
            shared: If True, all players of a group get the same number.

        Returns:
            The numbers by row.
        """
        return self.drawn(self.reserve_draws(1), shared)

    def uniform_by_option(self) -> Floats:
        """Return a new uniform random number between 0 and 1 for each option and row."""
        key, count = self._stream(self.cohort.purpose), len(self.options)
        self._note_draw()
        return uniforms(key, self.reserve_draws(count), self.cohort.keys, count)

    def chance(self, p: PerRow, then: ArrayLike, otherwise: ArrayLike) -> Floats:
        """Draw one of two values for each row. Each argument is one number, or a number by row.

        Args:
            p: The probability of drawing `then`.
            then: The value that is drawn with probability `p`.
            otherwise: The value that is drawn with probability `1 - p`.

        Returns:
            The drawn values by row.

        Raises:
            InputError: If `p` is not from 0 to 1, or has the wrong shape.
        """
        p, cohort, size = self._probability(p, "chance"), self.cohort, self.size
        if cohort.integration or not (is_per_row(then, size) and is_per_row(otherwise, size)):
            return np.where(self.uniform() < p, then, otherwise)
        drawn, key = np.empty(size), self._stream(cohort.purpose)
        in_parts(
            _chance, size, 2, drawn, key, self.reserve_draws(1), cohort.keys, p, then, otherwise
        )
        return drawn

    def normal(self, mean: PerRow = 0.0, sd: PerRow = 1.0) -> Floats:
        """Draw from a normal distribution for each row.

        Args:
            mean: The mean, for all or by row.
            sd: The standard deviation, for all or by row.

        Returns:
            The drawn values by row.
        """
        draws: Floats = mean + sd * ndtri(self.uniform())
        return draws

    def draw(self, distribution: Any) -> Floats:
        """Draw from a distribution for each row.

        Args:
            distribution: A SciPy distribution or a `Uniform`. The parameters of a SciPy
                distribution may be given by row.

        Returns:
            The drawn values by row.
        """
        draws: Floats = at_quantile(distribution, self.uniform())
        return draws

    @property
    def rng(self) -> NoReturn:
        """Raise `InputError`, because a shared generator would tie the rows' draws together."""
        raise InputError(
            "a batch has no rng. Draw for each row with batch.uniform(), batch.normal(mean, sd), "
            "batch.chance(p, then, otherwise) or batch.draw(scipy_distribution)."
        )

    def reserve_draws(self, count: int) -> int:
        """Set aside numbered draws for `drawn`. The engine calls this method.

        Args:
            count: How many draws to set aside.

        Returns:
            The number of the first draw that was set aside.
        """
        self._draws += count
        return self._draws - count + 1

    def _note_draw(self) -> None:
        if (integration := self.cohort.integration) is not None:
            integration.drew = True
            integration.state_drew |= self._for_a_state

    def drawn(self, number: int, shared: bool) -> Floats:
        """Get a uniform draw that `reserve_draws` set aside. The engine calls this method.

        Args:
            number: The number of the draw.
            shared: If True, all players of a group get the same value.

        Returns:
            A value between 0 and 1 for each row.
        """
        self._note_draw()
        cohort = self.cohort
        keys = self._shared_keys() if shared and not cohort.integration else cohort.keys
        return uniforms(self._stream(cohort.purpose), number, keys, 1).ravel()

    def _shared_keys(self) -> Array:
        """Return for each row a number that its whole group has."""
        cohort, history = self.cohort, self.cohort.history
        if self.run_trial not in history.matched:
            return cohort.group_keys
        ties = cohort.others_on(self.run_trial)
        if isinstance(ties, Partners):
            low, high = (end(cohort.rows, ties.partners) for end in (np.minimum, np.maximum))
            return np.asarray((low * 0x9E3779B1 + high).astype(np.uint32))
        if isinstance(ties, Groups) and not self._for_a_state:
            return np.asarray(ties.members[ties.place_of(cohort.rows)[0], 0].astype(np.uint32))
        # A state outlasts the trial's groups, so all who might meet must share it.
        return np.asarray(history.places.problems[cohort.index].astype(np.uint32))

    def _stream(self, purpose: Purpose) -> int:
        return stream(self.cohort.history.root, purpose, self.run_trial)

    def _probability(self, p: Any, method: str) -> PerRow:
        if (type(p) is float and 0 <= p <= 1) or p is self.cohort.kept.get(method, self):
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
        # A parameter cannot be written to, and will be the same on the next trial.
        if values.ndim and not values.flags.writeable:
            self.cohort.kept[method] = values
        return values if values.ndim else float(values)


@compiled
def _chance(
    drawn: Floats,
    key: int,
    number: int,
    rows: Array,
    p: PerRow,
    then: Any,
    otherwise: Any,
    start: int,
    stop: int,
) -> None:
    use_wide_vectors()
    row_key = substream(key, number)
    for i in span(start, stop):
        first, second = of_row(then, i), of_row(otherwise, i)
        drawn[i] = first if uniform(row_key, rows[i]) < of_row(p, i) else second
