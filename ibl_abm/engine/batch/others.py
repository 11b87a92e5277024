"""`Others`: the partners, or the neighbours, of each row of a batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.engine.history import Option
from ibl_abm.engine.ties import Ties


class Others(Sequence[Any]):
    """The other players, or the neighbours, of each row of a batch.

    `count` and `mean_outcome` take the same time for each row, however large the population is.
    They use the latest trial that is known. For choices, that is the present trial in a problem's
    `payoffs` and in `next_state`. For outcomes, it is the present trial only in `next_state`.

    `others[0]` gives each row's first partner or neighbour, with `choice`, `last_choice`,
    `last_outcome` and the rest, by row. A row that has too few gets -1 as the choice, and NaN as
    the outcome. `len(others)` is the most that any participant has.
    """

    def __init__(self, batch: Any, ties: Ties, are_partners: bool = False) -> None:
        self._batch, self.ties, self._are_partners = batch, ties, are_partners

    @property
    def size(self) -> Array:
        """How many there are, by row."""
        return self.ties.sizes(self._batch.cohort.rows)

    def count(self, option: Option) -> Array:  # type: ignore[override]
        """Count how many of them chose an option.

        Args:
            option: The name of the option.

        Returns:
            The number by row. It is 0 before the first choice.

        Raises:
            InputError: If the option is unknown.
        """
        chose = self._batch.latest(outcomes=False)[1] == self._batch.index(option)
        return self.ties.totals(self._batch.cohort.rows, chose.astype(float)).astype(int)

    def mean_outcome(self, option: Option | None = None) -> Floats:
        """Average the outcomes that they got.

        Under `matching="neighbours"`, the outcomes of `batch.others` are those of the games that
        they played against the row.

        Args:
            option: If given, only those who chose this option count.

        Returns:
            The mean by row, with NaN where no outcome is known.

        Raises:
            InputError: If the option is unknown.
        """
        batch, history = self._batch, self._batch.cohort.history
        trial, outcomes = batch.latest(outcomes=True)
        rows, known = batch.cohort.rows, ~np.isnan(outcomes)
        if self._are_partners and option is None and trial in history.paid_to_partners:
            paid: Floats = history.paid_to_partners[trial]
            return np.where(known[rows], paid[rows], np.nan)
        if option is not None:
            known &= history.choices[max(trial - 1, 0)] == batch.index(option)
        total = self.ties.totals(rows, np.where(known, outcomes, 0))
        with np.errstate(invalid="ignore"):
            return total / self.ties.totals(rows, known.astype(float))

    def __len__(self) -> int:
        return self.ties.most

    def __getitem__(self, n: Any) -> Any:
        if isinstance(n := range(len(self))[n], range):
            return [self[each] for each in n]
        return self._batch.of_tied(self._batch.cohort.tied(self.ties, n))
