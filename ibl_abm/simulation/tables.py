"""A run's history, laid out as the table that users see."""

import numpy as np

from ibl_abm.core.arrays import Array, read_only
from ibl_abm.data.facts import DELAYED, PLANNED, PRIOR, SITUATION, TOLD, situation_fact
from ibl_abm.data.grid import Grid
from ibl_abm.engine.engine import Engine
from ibl_abm.engine.history import History


def grid_of(engine: Engine) -> Grid:
    """Return the completed trials. The grid shares the arrays, whose past never changes."""
    history, population, done = engine.history, engine.population, engine.history.completed
    columns = {
        "participant": population.ids[None, :],
        "problem": population.problem_labels()[None, :],
        "trial": np.arange(1, done + 1)[:, None],
        "outcome": history.outcomes[:done],
        **{name: values[None, :] for name, values in population.seating().items()},
        **_situations(history),
        **_open(history),
        **_forgone(history),
        **_facts(history),
        **engine.recorder.columns,
    }
    shared = {name: read_only(values) for name, values in columns.items()}
    present = None if history.last_trial is None else columns["trial"] <= history.last_trial
    return Grid(history.options, read_only(history.choices[:done]), shared, present)


def _facts(history: History) -> dict[str, Array]:
    """Return what a replay must know of each row, beyond its choices and outcomes."""
    memory, facts = history.memory, dict[str, Array]()
    if (priors := history.priors.record(history.completed, memory.highest)) is not None:
        facts[PRIOR] = priors
    if memory.situations.names:
        facts[SITUATION] = situation_fact(memory.situations.names)
    if delayed := [x for trial, x in history.delayed.items() if trial <= history.completed]:
        facts[DELAYED] = np.logical_or.reduce(delayed)[None]
    if memory.told:
        facts[TOLD] = np.logical_or.reduce(memory.events[memory.told])[None]
    if history.last_trial is not None:
        facts[PLANNED] = np.full((1, 1), history.planned)
    return facts


def _situations(history: History) -> dict[str, Array]:
    """Return each attribute, with a column for each option if it was given by option."""
    columns = dict[str, Array]()
    scenes = {t: scene.codes for t, scene in history.scenes.items() if t <= history.completed}
    for name in dict.fromkeys(name for codes in scenes.values() for name in codes):
        given = {trial: codes[name] for trial, codes in scenes.items() if name in codes}
        lines = max(map(len, given.values()))
        codes = np.full((lines, history.completed, history.rows), -1, np.int32)
        for trial, own in given.items():
            codes[:, trial - 1] = own
        labels = [f"{name}_{option}" for option in history.options] if lines > 1 else [name]
        values = map(history.memory.situations.vocabulary(name).values, codes)
        columns.update(zip(labels, values, strict=True))
    return columns


def _open(history: History) -> dict[str, Array]:
    trials = history.open.keys() & range(history.completed + 1)
    if not trials:
        return {}
    is_open = np.ones((len(history.options), history.completed, history.rows), bool)
    for trial in trials:
        is_open[:, trial - 1] = history.open[trial]
    return {f"open_{name}": x for name, x in zip(history.options, is_open, strict=True)}


def _forgone(history: History) -> dict[str, Array]:
    """Return the forgone outcomes that were shown, and whether the chosen one was."""
    trials = [trial for trial in history.seen if trial <= history.completed]
    if not trials:
        return {}
    seen = np.full((len(history.options), history.completed, history.rows), np.nan)
    for trial in trials:
        seen[:, trial - 1] = history.seen[trial]
    np.put_along_axis(seen, history.choices[None, : history.completed], np.nan, axis=0)
    forgone = {f"forgone_{name}": x for name, x in zip(history.options, seen, strict=True)}
    columns = {} if np.isnan(seen).all() else forgone
    if history.shown is not history.outcomes:
        # At the time: a delayed outcome's arrival must not change what was recorded.
        columns["feedback"] = ~np.isnan(history.shown[: history.completed])
        for trial in history.delayed.keys() & range(history.completed + 1):
            columns["feedback"][trial - 1] &= ~history.delayed[trial]
    return columns
