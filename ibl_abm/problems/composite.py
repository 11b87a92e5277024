"""The base class of problems that are built from other problems."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from ibl_abm.engine.batch import Batch
from ibl_abm.engine.history import Option
from ibl_abm.engine.problem import Problem, highest_of


class Composite(Problem):
    """A problem built from other problems. On each trial, `now` says which problem is played."""

    @property
    def options(self) -> tuple[Option, ...]:
        return self._inner[0].options

    @property
    def players(self) -> int:
        return self._inner[0].players

    @property
    def roles(self) -> Mapping[str, Sequence[Option]] | None:
        return self._inner[0].roles

    @property
    def has_episodes(self) -> bool:
        return self._inner[0].has_episodes

    @property
    def highest_outcome(self) -> float | None:
        return highest_of(problem.highest_outcome for problem in self._inner)

    @property
    def mean_outcome(self) -> Any:
        return self._inner[0].mean_outcome

    @property
    def standard_prior(self) -> float | None:
        priors = {problem.standard_prior for problem in self._inner}
        return priors.pop() if len(priors) == 1 else None

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for problem in self._inner for name in problem.columns)

    @property
    def hidden(self) -> tuple[str, ...]:
        return tuple(name for problem in self._inner for name in problem.hidden)

    @cached_property
    def presents(self) -> bool:
        return any(problem.presents for problem in self._inner)

    def now(self, batch: Batch) -> Problem:
        """Return the problem as it is on this trial.

        Args:
            batch: The participants who are playing the trial.

        Returns:
            The problem that gives this trial's situations, open options and payoffs.
        """
        return self._inner[0]

    def situations(self, batch: Batch) -> Any:
        return self.now(batch).situations(batch)

    def offers(self, batch: Batch) -> Any:
        return self.now(batch).offers(batch)

    def payoffs(self, batch: Batch) -> Any:
        return self.now(batch).payoffs(batch)

    @property
    def _inner(self) -> Sequence[Problem]:
        raise NotImplementedError
