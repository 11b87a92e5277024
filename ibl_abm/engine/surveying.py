"""Each problem's prior, from what it declares or else from a short play at random."""

from collections.abc import Sequence

import numpy as np

from ibl_abm.arrays import Floats
from ibl_abm.draws import Purpose, stream, uniforms
from ibl_abm.engine.learning import advance_states
from ibl_abm.engine.paying import pay
from ibl_abm.engine.presenting import present
from ibl_abm.engine.roster import Roster
from ibl_abm.errors import pass_on_interrupt
from ibl_abm.history import History
from ibl_abm.priors import prior_above
from ibl_abm.problems.base import Problem
from ibl_abm.traits import EXTREME

_PEOPLE, _TRIALS, _SEED = 40, 100, 0


def is_declared(problem: Problem) -> bool:
    """Return whether a problem says all that its prior depends on."""
    return problem._ceiling is not None and problem._mean is not None


def priors_of(problems: Sequence[Problem], trials: int, participants: int) -> Floats:
    """Return the prior of each participant of each problem; NaN if it cannot be played alone."""
    silent = [problem for problem in problems if not is_declared(problem)]
    paid = iter(random_play(silent, trials) if silent else ())
    priors = [_prior(x, np.empty(0) if is_declared(x) else next(paid)) for x in problems]
    return np.repeat(priors, participants) if len(set(priors)) > 1 else np.array(priors[:1])


def random_play(problems: Sequence[Problem], trials: int) -> list[Floats]:
    """Return what each problem paid. That does not depend on the others, or on any run's seed."""
    players, trials = problems[0].players, min(trials, _TRIALS)
    people = -(-_PEOPLE // players) * players
    history = History(tuple(problems[0].options), people * len(problems), trials, _SEED)
    which, history.people = np.divmod(np.arange(history.rows), people)
    history.players, keys = players, history.people.astype(np.uint32)
    roster = Roster(history, Purpose.PROBLEM, problems, which)
    try:
        for _, cohort in roster.cohorts():
            cohort.keys = keys[cohort.index]
        for trial in range(1, trials + 1):
            present(history, roster, any(problem.presents for problem in problems))
            key = stream(history.root, Purpose.CHOICE, trial)
            draws = uniforms(key, 0, keys, len(history.options))
            history.draft_choices()[:] = (draws * history.open.get(trial, 1)).argmax(axis=0)
            advance_states(pay(history, roster, (), "partial"))
            history.commit()
    except Exception as error:  # if the run meets this fault too, it reports it on the right trial
        pass_on_interrupt(error)
    outcomes = history.outcomes[: history.completed]
    return [own.ravel() for own in np.hsplit(outcomes, len(problems))]


def _prior(problem: Problem, paid: Floats) -> float:
    highest, mean = problem._ceiling, problem._mean
    if (highest is None or mean is None) and not len(paid):
        return np.nan
    if highest is None:
        # Where even the highest amounts never repeat, the distribution is taken to have no end.
        top = np.sort(paid)[-10:]
        highest = float(np.quantile(paid, EXTREME) if np.diff(top).all() else top[-1])
    if problem.standard_prior is not None and problem.standard_prior > highest:
        return float(problem.standard_prior)
    return prior_above(highest, float(paid.mean() if mean is None else mean))
