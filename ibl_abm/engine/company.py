"""`Company`: the partners, or the neighbours, of one participant."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ibl_abm.engine.batch.others import Others
from ibl_abm.engine.history import Option


class Companies:
    """What all the participants of one batch share, so that a count is worked out only once."""

    def __init__(self, others: Others, view: Callable[[int], Any]) -> None:
        self.others, self.view = others, view
        self.sizes: list[int] = others.size.tolist()
        self.counts: dict[Option, list[int]] = {}
        self.means: dict[Option, list[float]] = {}


class Company(Sequence[Any]):
    """The other players, or the neighbours, of one participant, as a sequence of participants.

    `count` and `mean_outcome` take the same time however many people there are, which a loop over
    the sequence does not. `count` uses the choices of this trial in a problem's `pay`, and those of
    the last trial everywhere else. `mean_outcome` always uses the last trial.
    """

    __slots__ = ("_all", "_i", "_row")

    def __init__(self, shared: Companies, i: int, row: int) -> None:
        self._all, self._i, self._row = shared, i, row

    def count(self, option: Option) -> int:
        """Count how many of them chose an option.

        Args:
            option: The name of the option.

        Returns:
            The number, which is 0 before the first choice.

        Raises:
            InputError: If the option is unknown.
        """
        counts = self._all.counts
        if option not in counts:
            counts[option] = self._all.others.count(option).tolist()
        return counts[option][self._i]

    def mean_outcome(self, option: Option | None = None) -> float | None:
        """Average the outcomes that they got on the last trial.

        Args:
            option: If given, only those who chose this option count.

        Returns:
            The mean, or None if no outcome is known.

        Raises:
            InputError: If the option is unknown.
        """
        means = self._all.means
        if option not in means:
            means[option] = self._all.others.mean_outcome(option).tolist()
        return None if math.isnan(mean := means[option][self._i]) else mean

    def __len__(self) -> int:
        return self._all.sizes[self._i]

    def __iter__(self) -> Iterator[Any]:
        return map(self._all.view, self._all.others.ties.of(self._row, self._i))

    def __getitem__(self, n: Any) -> Any:
        found = self._all.others.ties.of(self._row, self._i)[n]
        return list(map(self._all.view, found)) if isinstance(n, slice) else self._all.view(found)

    def __repr__(self) -> str:
        return repr(list(self))
