"""Several problems for the same people, one after another."""

from collections.abc import Sequence

from ibl_abm.core.distributions import is_distribution
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import parameter
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.problem import Problem, checked_problem
from ibl_abm.problems.composite import Composite


class Blocks(Composite):
    """Several problems that the same participants play one after another, with one memory.

    Memory, its clock and the last choice all carry over from one block to the next. The trials get
    a column `block`, which counts from 1. A `Schedule` counts trials from the start of its own
    block. The parameters of the problems are fixed: they cannot be traits, or be set by name.

    Attributes:
        problems: The list of problems, in the order in which they are played.
        length: The number of trials in each block. The last block goes on to the end of the run.

    Raises:
        InputError: If the list is empty, if the problems differ in their options or players, if a
            problem contains `Blocks` or `Sampling`, or if a parameter is a distribution.
    """

    problems: Sequence[Problem]
    length: int = parameter(50, low=1)

    @property
    def columns(self) -> tuple[str, ...]:
        return ("block", *super().columns)

    @property
    def _inner(self) -> Sequence[Problem]:
        return self.problems

    def now(self, batch: Batch) -> Problem:
        block = min((batch.trial - 1) // self.length, len(self.problems) - 1)
        batch.publish("block", block + 1)
        batch.earlier_trials = block * self.length
        batch.cohort.states.start_at(self.problems[block].parts(), block * self.length + 1)
        return self.problems[block]

    def forms_during(self, trials: range) -> list[tuple[Problem, int]]:
        forms = []
        for block, problem in enumerate(self.problems):
            before, is_last = block * self.length, block == len(self.problems) - 1
            stop = trials.stop - before if is_last else min(trials.stop - before, self.length + 1)
            if own := range(max(trials.start - before, 1), stop):
                forms += problem.forms_during(own)
        return forms

    def _check(self) -> None:
        if not isinstance(self.problems, list | tuple) or not self.problems:
            raise InputError(f"Blocks got {self.problems!r}. Give a list of problems.")
        object.__setattr__(self, "problems", tuple(self.problems))
        for number, problem in enumerate(self.problems, start=1):
            place = f"Blocks: problem {number}"
            checked_problem(problem, place)
            if _design(problem) != _design(self):
                raise InputError(
                    f"{place} has other options, players or roles than the first problem. Give "
                    "every problem the same options, in the same order, and the same players."
                )
            if {"block", "final"} & set(problem.columns):
                raise InputError(
                    f"{place} has blocks or an end of its own. Do not put Blocks or Sampling "
                    "inside Blocks."
                )
            if problem.has_episodes:
                raise InputError(
                    f"{place} has episodes, which a block would cut in two. To change a task with "
                    "episodes, assign new problems in a hook."
                )
            if any(map(is_distribution, [self.length, *problem.parameters.values()])):
                raise InputError(
                    f"{place} has a trait (a distribution) as a parameter or as its length. "
                    "Blocks cannot draw traits, so give fixed numbers."
                )


def _design(problem: Problem) -> tuple[object, ...]:
    return problem.options, problem.players, list((problem.roles or {}).items())
