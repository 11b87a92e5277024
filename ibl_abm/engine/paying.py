"""The second half of a trial: problems pay."""

import numpy as np

from ibl_abm.arrays import Array, Floats, compiled
from ibl_abm.batch import Batch
from ibl_abm.engine.blame import blamed
from ibl_abm.engine.roster import Roster
from ibl_abm.errors import InputError
from ibl_abm.history import History
from ibl_abm.parameters import Range
from ibl_abm.problems.base import Problem

MAX_OUTCOME = 1e100
OUTCOME = Range(-MAX_OUTCOME, MAX_OUTCOME)


def pay(history: History, problems: Roster[Problem], feedback: str) -> list[tuple[Problem, Batch]]:
    """Draft what the choices of the next trial pay, and return each problem's batch."""
    trial, batches = history.completed + 1, []
    payoffs = np.empty((len(history.options), history.rows))
    for problem, cohort in problems.cohorts():
        batch = Batch(cohort, trial)
        batches.append((problem, batch))
        try:
            payoffs[:, cohort.index] = batch.by_option(problem.payoffs(batch))
        except Exception as error:
            raise blamed(error, problem, trial) from error.__cause__
    obtained, faults = _obtain(payoffs, history.choices[trial - 1])
    if faults:
        option, row = np.argwhere(~(abs(payoffs) <= MAX_OUTCOME))[0]
        fault = InputError(
            f"option {history.options[option]!r} paid {payoffs[option, row]} to participant "
            f"{row + 1}. Return a finite number for every option, chosen or not."
        )
        raise blamed(fault, problems[row], trial)
    history.draft_outcomes(obtained, payoffs if feedback == "full" else None)
    return batches


@compiled
def _obtain(payoffs: Floats, choices: Array) -> tuple[Floats, int]:
    obtained, faults = np.zeros(len(choices)), 0
    for option in range(len(payoffs)):
        for i in range(len(choices)):
            obtained[i] += payoffs[option, i] * (choices[i] == option)
            faults += not abs(payoffs[option, i]) <= MAX_OUTCOME
    return obtained, faults
