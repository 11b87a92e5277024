"""What is known of a run's problems before any is played."""

from collections.abc import Iterable
from itertools import product

from ibl_abm.parameters import Range
from ibl_abm.problems.base import Problem
from ibl_abm.stacking import varied
from ibl_abm.traits import extremes, is_distribution

_FINITE = Range()


def highest_outcome(problem: Problem) -> float | None:
    """Return the most that a problem says it can pay, whatever traits are drawn for it."""
    if not any(is_distribution(x) for part in problem.parts() for x in vars(part).values()):
        return highest_of([problem.highest_outcome])
    traits = {name: extremes(x) for name, x in problem.parameters.items() if is_distribution(x)}
    traits = {name: ends for name, ends in traits.items() if name in problem.ranges}
    corners = [dict(zip(traits, corner, strict=True)) for corner in product(*traits.values())]
    cases = [varied(problem, corner) for corner in corners] if traits else [problem]
    return highest_of(case.highest_outcome for case in cases)


def highest_of(outcomes: Iterable[float | None]) -> float | None:
    """Return the highest, or None if any is not known."""
    listed = list(outcomes)
    if None in listed:
        return None
    return float(max(_FINITE.check(x, "A problem's highest_outcome") for x in listed))
