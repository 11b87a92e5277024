"""Several problems for the same people, one after another."""

from collections.abc import Sequence

from ibl_abm.core.distributions import is_distribution
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import parameter
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.problem import Problem, checked_problem
from ibl_abm.problems.composite import Composite


class Blocks(Composite):
    """Each problem in turn, for `length` trials; the last goes on to the end of the run.

    Memory carries over, with its clock, and so does the last choice. The trials get a column
    `block`, from 1. Schedules count from the start of their block. The problems' parameters are
    fixed: they cannot be traits, or be set by name.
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
            if (problem.options, problem.players) != (self.options, self.players):
                raise InputError(
                    f"{place} has other options or players than the first. Match them."
                )
            if {"block", "final"} & set(problem.columns):
                raise InputError(
                    f"{place} has blocks or an end of its own. Use one list of blocks."
                )
            if any(map(is_distribution, [self.length, *problem.parameters.values()])):
                raise InputError(f"{place} has a trait, which a block cannot draw. Give numbers.")
