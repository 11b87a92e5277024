"""A run's history, laid out as the table that users see."""

import numpy as np

from ibl_abm.core.arrays import Array, read_only
from ibl_abm.data.facts import (
    DELAYED,
    OBSERVED,
    PLANNED,
    POPULATION,
    PRIOR,
    SITUATION,
    TOLD,
    situation_fact,
)
from ibl_abm.data.grid import OWN_TRIAL, Grid
from ibl_abm.engine.engine import Engine
from ibl_abm.engine.episodes import Steps
from ibl_abm.engine.history import History
from ibl_abm.engine.ties import Neighbours


def grid_of(engine: Engine) -> Grid:
    """Return the completed trials. The grid shares the arrays, whose past never changes."""
    history, population, done = engine.history, engine.population, engine.history.completed
    columns = {
        "participant": history.places.ids[None, :].copy(),
        "problem": population.labels.take(history.places.problems)[None, :],
        "trial": np.arange(1, done + 1)[:, None],
        "outcome": history.outcomes[:done],
        **_seating(history),
        **_steps(history),
        **_situations(history),
        **_open(history),
        **_forgone(history),
        **_facts(history),
        **engine.recorder.columns,
    }
    choices, present = history.choices[:done], None
    if history.dictated is not None:
        columns["forced"] = history.dictated[:done] >= 0
    if history.last_trial is not None:
        present = columns["trial"] <= history.last_trial
        choices = np.where(present, choices, np.int8(-1))
    if history.matched or history.neighbours or population.inherits:
        columns[POPULATION] = history.places.problems[None, :] + 1
    if done and min(history.places.changes, default=done + 1) <= done:
        columns["participant"], columns[OWN_TRIAL] = history.places.record(done)
    elif history.places.version:  # those who came or went after the last trial are not in it
        founders = np.arange(1, history.rows + 1)[None, :]
        columns["participant"] = founders * (founders <= history.places.founders)
    if history.places.version and not columns["participant"].all():
        present = np.broadcast_to(columns["participant"] > 0, choices.shape)
        choices = np.where(present, choices, -1)
    shared = {name: read_only(values) for name, values in columns.items()}
    return Grid(history.options, read_only(choices), shared, present)


def _seating(history: History) -> dict[str, Array]:
    """Return each row's `group`, `seat` and `role` in a game."""
    columns, rows, done = dict[str, Array](), np.arange(history.rows), history.completed
    matched = [history.matched.get(trial) for trial in range(1, done + 1)]
    in_groups = [not isinstance(ties, Neighbours) for ties in matched]
    if history.players > 1 and (any(in_groups) or not done):
        trials = range(1, done + 1) if any(matched) else [1]
        seats = np.zeros((2, len(trials), len(rows)), np.int64 if all(in_groups) else float)
        for now, trial in enumerate(trials):
            seats[:, now] = history.seats(rows, trial) if not done or in_groups[now] else np.nan
        seats += 1
        columns["group"], columns["seat"] = seats
    if history.places.roles is not None:
        columns["role"] = history.places.roles[None, :]
    return columns


def _steps(history: History) -> dict[str, Array]:
    """Return each row's episode and step, and whether the episode was over."""
    steps = [history.steps[trial] for trial in range(1, history.completed + 1) if history.steps]
    if not steps:
        none = np.zeros((0, history.rows), int)
        return dict.fromkeys(Steps._fields, none) if history.has_episodes else {}
    return dict(zip(Steps._fields, map(np.array, zip(*steps, strict=True)), strict=True))


def _facts(history: History) -> dict[str, Array]:
    """Return what a replay must know of each row, beyond its choices and outcomes."""
    memory, facts = history.memory, dict[str, Array]()
    if (priors := history.priors.record(history.completed, memory.highest)) is not None:
        facts[PRIOR] = priors
    if memory.situations.names:
        facts[SITUATION] = situation_fact(memory.situations.names)
    if delayed := [x for trial, x in history.delayed.items() if trial <= history.completed]:
        facts[DELAYED] = np.logical_or.reduce(delayed)[None]
    if memory.told is not None:
        facts[TOLD] = memory.told[None].copy()
    if history.observed:
        facts[OBSERVED] = np.ones((1, 1), bool)
    if history.last_trial is not None or history.places.version:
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
