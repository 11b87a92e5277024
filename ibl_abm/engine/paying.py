"""The second half of a trial: problems pay."""

from collections.abc import Sequence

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


def pay(
    history: History, problems: Roster[Problem], decided: Sequence[Batch], feedback: str
) -> list[tuple[Problem, Batch]]:
    """Draft what the choices of the next trial pay, and return each problem's batch."""
    trial, batches, paid = history.completed + 1, [], []
    for problem, cohort in problems.cohorts():
        batch = Batch(cohort, trial)
        batch.feedback, batch.decided = feedback, decided
        batches.append((problem, batch))
        try:
            paid.append(batch.by_option(problem.payoffs(batch)))
        except Exception as error:
            raise blamed(error, problem, trial) from error.__cause__
    payoffs = paid[0]
    if payoffs.shape[1] < history.rows:
        payoffs = np.zeros((len(history.options), history.rows))
        for (_, batch), part in zip(batches, paid, strict=True):
            payoffs[:, batch.cohort.index] = part
    obtained, faults = _obtain(payoffs, history.choices[trial - 1])
    if faults:
        option, row = np.argwhere(~(abs(payoffs) <= MAX_OUTCOME))[0]
        fault = InputError(
            f"option {history.options[option]!r} paid {payoffs[option, row]} to participant "
            f"{row + 1}. Return a finite number for every option, chosen or not."
        )
        raise blamed(fault, problems[row], trial)
    history.draft_outcomes(obtained, _seen(payoffs, [batch for _, batch in batches]))
    for _, batch in batches:
        if batch.ending is not None:
            history.draft_end(batch.cohort.rows[batch.ending])
    return batches


def _seen(payoffs: Floats, batches: Sequence[Batch]) -> Floats | None:
    """Return all that is shown, by option and row, unless that is just the chosen outcomes."""
    if all(batch.feedback == "partial" for batch in batches):
        return None
    seen = payoffs.copy()
    for batch in batches:
        index = batch.cohort.index
        if batch.feedback == "none":
            seen[:, index] = np.nan
        elif batch.feedback == "partial":
            seen[:, index] = np.where(batch.mask(batch.choice), seen[:, index], np.nan)
    return seen


@compiled
def _obtain(payoffs: Floats, choices: Array) -> tuple[Floats, int]:
    obtained, faults = np.zeros(len(choices)), 0
    for option in range(len(payoffs)):
        for i in range(len(choices)):
            obtained[i] += payoffs[option, i] * (choices[i] == option)
            faults += not abs(payoffs[option, i]) <= MAX_OUTCOME
    return obtained, faults
