"""The outcome of a trial: problems pay, and say what is shown."""

from collections.abc import Sequence

import numpy as np

from ibl_abm.core.arrays import Array, Floats, compiled, span
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import Range
from ibl_abm.core.simd import use_wide_vectors
from ibl_abm.core.threads import in_parts
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.delays import expectations
from ibl_abm.engine.episodes import Steps
from ibl_abm.engine.errors import blamed
from ibl_abm.engine.history import History
from ibl_abm.engine.pairs import against_neighbours
from ibl_abm.engine.problem import Problem
from ibl_abm.engine.roster import Roster
from ibl_abm.engine.ties import Neighbours

MAX_OUTCOME = 1e100
OUTCOME = Range(-MAX_OUTCOME, MAX_OUTCOME)


def pay(
    history: History, problems: Roster[Problem], decided: Sequence[Batch], feedback: str
) -> list[tuple[Problem, Batch]]:
    """Draft what the choices of the next trial pay, and return each problem's batch."""
    trial, batches, paid, plain = history.completed + 1, [], [], True
    ties = history.matched.get(trial)
    for problem, cohort in problems.cohorts():
        batch = Batch(cohort, trial)
        batch.feedback, batch.decided = feedback, decided
        batches.append((problem, batch))
        try:
            if isinstance(ties, Neighbours):
                paid.append(against_neighbours(problem, batch, ties))
            else:
                paid.append(batch.by_option(problem.payoffs(batch)))
        except Exception as error:
            raise blamed(error, problem, trial) from error.__cause__
        plain &= batch.feedback == "partial" and batch.delay is None and batch.ending is None
    payoffs = paid[0]
    if payoffs.shape[1] < history.rows:
        payoffs = np.zeros((len(history.options), history.rows))
        for (_, batch), part in zip(batches, paid, strict=True):
            payoffs[:, batch.cohort.index] = part
    obtained = history.outcomes[trial - 1]
    given = obtained, payoffs, history.choices[trial - 1]
    if not all(in_parts(_obtain, history.rows, len(payoffs), *given)):
        option, row = np.argwhere(~(abs(payoffs) <= MAX_OUTCOME))[0]
        fault = InputError(
            f"option {history.options[option]!r} paid {payoffs[option, row]} to participant "
            f"{history.places.id_of(row)}. Return a finite number for every option, chosen or not."
        )
        raise blamed(fault, problems[row], trial)
    if isinstance(ties, Neighbours):  # a participant with no neighbour played no game
        alone = ties.sizes(np.arange(history.rows)) == 0
        obtained[alone] = payoffs[:, alone] = np.nan
    if batches[0][1].steps is not None:
        _draft_steps(history, batches)
    if plain:
        history.draft_outcomes(obtained)
        return batches
    delays = _delays(history, batches)
    seen = _seen(payoffs, [batch for _, batch in batches], history.open.get(trial), delays)
    history.draft_outcomes(obtained, seen)
    if delays is not None:
        history.draft_delay(delays > 0, expectations(history, decided))
        history.due[trial] = np.where(delays > 0, trial + delays, 0)
    for _, batch in batches:
        if batch.ending is not None:
            history.draft_end(batch.cohort.rows[batch.ending])
    return batches


def _draft_steps(history: History, batches: Sequence[tuple[Problem, Batch]]) -> None:
    """Note where each row is in its episode, and end the rows that have played all theirs."""
    parts = [(batch.cohort.index, batch.steps) for _, batch in batches if batch.steps is not None]
    steps = parts[0][1]
    if len(steps.step) < history.rows:
        steps = Steps(*(np.zeros(history.rows, values.dtype) for values in steps))
        for index, part in parts:
            for values, own in zip(steps, part, strict=True):
                values[index] = own
    for problem, batch in batches:
        if batch.feedback == "full" or batch.delay is not None or batch.ending is not None:
            fault = InputError(
                "a task with episodes has no forgone outcomes, delay or sampling. Use it as it is, "
                "with partial feedback or none."
            )
            raise blamed(fault, problem, batch.run_trial)
    history.steps[history.completed + 1] = steps
    if history.episodes is not None:
        ends = ((steps.done | steps.cut_off) & (steps.episode == history.episodes)).nonzero()[0]
        if len(ends):
            history.draft_end(ends)


def _delays(history: History, batches: Sequence[tuple[Problem, Batch]]) -> Array | None:
    """Return by how many trials each row's outcome is late, if any is."""
    delays = None
    for problem, batch in batches:
        if batch.delay is not None and batch.feedback != "none" and np.any(batch.delay):
            if batch.feedback == "full":
                fault = InputError("forgone outcomes cannot be delayed. Use partial feedback.")
                raise blamed(fault, problem, batch.run_trial)
            delays = np.zeros(history.rows, int) if delays is None else delays
            delays[batch.cohort.index] = batch.delay
    return delays


def _seen(
    payoffs: Floats, batches: Sequence[Batch], is_open: Array | None, delays: Array | None
) -> Floats | None:
    """Return all that is shown, by option and row, unless that is just the chosen outcomes."""
    if delays is None and all(batch.feedback == "partial" for batch in batches):
        return None
    seen = payoffs.copy() if is_open is None else np.where(is_open, payoffs, np.nan)
    if delays is not None:
        seen[:, delays > 0] = np.nan
    for batch in batches:
        index = batch.cohort.index
        if batch.feedback == "none":
            seen[:, index] = np.nan
        elif batch.feedback == "partial":
            seen[:, index] = np.where(batch.mask(batch.choice), seen[:, index], np.nan)
    return seen


@compiled
def _obtain(obtained: Floats, payoffs: Floats, choices: Array, start: int, stop: int) -> bool:
    """Fill in what the choices paid. Return whether all the payoffs were within bounds."""
    use_wide_vectors()
    faults = 0
    for i in span(start, stop):
        obtained[i] = payoffs[np.uint64(choices[i]), i] + 0.0  # never -0.0
    for option in range(len(payoffs)):
        for i in span(start, stop):
            faults += not abs(payoffs[option, i]) <= MAX_OUTCOME
    return faults == 0
