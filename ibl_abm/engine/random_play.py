"""Each problem's prior, from what it declares or else from a short play at random."""

from collections.abc import Sequence

import numpy as np

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.core.distributions import EXTREME
from ibl_abm.core.errors import pass_on_interrupt
from ibl_abm.core.random import Purpose, stream, uniforms
from ibl_abm.engine.engine import Engine
from ibl_abm.engine.history import History
from ibl_abm.engine.problem import Problem, highest_of
from ibl_abm.memory.priors import prior_above

_SEED, _MOST_TRIALS = 0, 1000
_CHOICES, _FEWEST_PEOPLE, _MOST_PEOPLE = 4000, 10, 40


def is_declared(problem: Problem, trials: int) -> bool:
    """Return whether a problem says all that its prior depends on."""
    return None not in _declared(problem, trials)


def priors_of(problems: Sequence[Problem], trials: int, which: Array) -> Floats:
    """Return the prior of each row, which plays `problems[which]`; NaN if that cannot be found."""
    stated = [_declared(problem, trials) for problem in problems]
    silent = [problem for problem, own in zip(problems, stated, strict=True) if None in own]
    paid = iter(random_play(silent, trials) if silent else ())
    priors = [
        _prior(problem, *own, next(paid) if None in own else np.empty(0))
        for problem, own in zip(problems, stated, strict=True)
    ]
    return np.take(priors, which) if len(set(priors)) > 1 else np.array(priors[:1])


def random_play(problems: Sequence[Problem], trials: int) -> list[Floats]:
    """Return what each problem paid. That does not depend on the others, or on any run's seed."""
    players, trials = problems[0].players, min(trials, _MOST_TRIALS)
    people = min(max(_CHOICES // trials, _FEWEST_PEOPLE), _MOST_PEOPLE)
    people += -people % players
    history = History(tuple(problems[0].options), people * len(problems), trials, _SEED)
    history.people, history.players = np.arange(history.rows) % people, players
    engine, keys = Engine(history, range(len(problems))), history.people.astype(np.uint32)
    engine.population.set_problems(problems)
    try:
        for _, cohort in engine.population.problems.cohorts():
            cohort.keys = keys[cohort.index]
        for trial in range(1, trials + 1):
            engine.present()
            key = stream(history.root, Purpose.CHOICE, trial)
            draws = uniforms(key, 0, keys, len(history.options))
            engine.choose((draws * history.open.get(trial, 1)).argmax(axis=0))
            engine.pay()
            engine.learn()
    except Exception as error:  # if the run meets this fault too, it reports it on the right trial
        pass_on_interrupt(error)
    outcomes = history.outcomes[: history.completed]
    return [own.ravel() for own in np.hsplit(outcomes, len(problems))]


def _declared(problem: Problem, trials: int) -> tuple[float | None, float | None]:
    """Return the highest and the mean outcome of a run, as far as the problem states them."""
    if len(course := problem.forms_during(range(1, trials + 1))) == 1:
        return course[0][0].stated_highest, course[0][0].stated_mean
    totals = [form.stated_mean * count for form, count in course if form.stated_mean is not None]
    mean = sum(totals) / trials if len(totals) == len(course) else None
    return highest_of(form.stated_highest for form, _ in course), mean


def _prior(problem: Problem, highest: float | None, mean: float | None, paid: Floats) -> float:
    if (highest is None or mean is None) and not len(paid):
        return np.nan
    if highest is None:
        # Where even the highest amounts never repeat, the distribution is taken to have no end.
        top = np.sort(paid)[-10:]
        highest = float(np.quantile(paid, EXTREME) if np.diff(top).all() else top[-1])
    if problem.standard_prior is not None and problem.standard_prior > highest:
        return float(problem.standard_prior)
    return prior_above(highest, float(paid.mean() if mean is None else mean))
