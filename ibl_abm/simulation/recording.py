"""A run's history as `Trials`, with any quantities that were recorded along the way."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ibl_abm.arrays import Array, fits_floats, grown, read_only
from ibl_abm.batch import Batch, Rule
from ibl_abm.engine.deciding import Decision
from ibl_abm.engine.roster import Roster
from ibl_abm.errors import InputError, unknown
from ibl_abm.history import History
from ibl_abm.trials.facts import DELAYED, PLANNED, PRIOR, SITUATION, TOLD, situation_fact
from ibl_abm.trials.grid import CORE, Grid


class Recorder:
    """Keeps what policies and problems publish, by trial and row; NaN where they did not."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._columns: dict[str, Array] = {}
        self._published: set[str] = set()

    def note(
        self,
        names: Sequence[str],
        decisions: Sequence[Decision],
        paid: Sequence[tuple[Rule, Batch]],
        policies: Roster[Any],
    ) -> None:
        """Keep these quantities, or parameters, of the trial that is about to be committed."""
        now = self._history.completed
        for name in self._columns:  # an earlier try at this trial may have failed
            self._column(name)[now] = np.nan
        if not names:
            return
        # Whether inertia decided takes work to find.
        wanted = {"inertia", "probabilities"} & set(names)
        published: list[tuple[Rule, Batch, dict[str, Any]]] = [
            (made.policy, made.batch, made.quantities if wanted else made.batch.quantities)
            for made in decisions
        ]
        published += [(problem, batch, batch.quantities) for problem, batch in paid]
        for rule, batch, quantities in published:
            known = _numeric_parameters(rule, batch) | quantities
            self._published.update(known, ("inertia", "probabilities", "policy"))
            for name in filter(known.__contains__, names):
                self._keep(name, np.asarray(known[name]), batch)
        if "policy" in names:
            labels = np.array([repr(policy) for policy in policies.values], object)
            self._columns["policy"] = self._column("policy").astype(object, copy=False)
            self._columns["policy"][now] = labels[policies.which]

    def check_published(self, names: Iterable[str]) -> None:
        """Raise if no policy or problem ever published one of these."""
        for name in names:
            if self._published and name not in self._published:
                raise unknown("quantity", name, sorted(self._published), "record")

    def grid(self, problem_labels: Array) -> Grid:
        """Return the completed trials. It shares the arrays, whose past never changes."""
        history, done = self._history, self._history.completed
        columns = {
            "participant": np.arange(1, history.rows + 1)[None, :],
            "problem": problem_labels.repeat(history.rows // len(problem_labels))[None, :],
            "trial": np.arange(1, done + 1)[:, None],
            "outcome": history.outcomes[:done],
            **self._groups(),
            **self._situations(),
            **self._open(),
            **self._forgone(),
            **self._facts(),
            **{name: self._column(name)[:done] for name in self._columns},
        }
        shared = {name: read_only(values) for name, values in columns.items()}
        present = None if history.last_trial is None else columns["trial"] <= history.last_trial
        return Grid(history.options, read_only(history.choices[:done]), shared, present)

    def _keep(self, name: str, values: Array, batch: Batch) -> None:
        if name in CORE:
            raise InputError(f"Cannot record {name!r}: trials have that column. Use another name.")
        for column, row in batch.columns(name, values).items():
            if not fits_floats(row):
                self._columns[column] = self._column(column).astype(object, copy=False)
            self._column(column)[batch.trial - 1, batch.cohort.index] = row

    def _column(self, name: str) -> Array:
        history = self._history
        column = self._columns.get(name, np.empty((0, history.rows)))
        self._columns[name] = grown(column, history.planned, np.nan)
        return self._columns[name]

    def _facts(self) -> dict[str, Array]:
        """Return what a replay must know of each row, beyond its choices and outcomes."""
        history, memory, facts = self._history, self._history.memory, dict[str, Array]()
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

    def _groups(self) -> dict[str, Array]:
        if (players := self._history.players) == 1:
            return {}
        group, seat = np.divmod(np.arange(self._history.rows)[None, :], players)
        return {"group": group + 1, "seat": seat + 1}

    def _situations(self) -> dict[str, Array]:
        """Return each attribute, with a column for each option if it was given by option."""
        history, columns = self._history, dict[str, Array]()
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

    def _open(self) -> dict[str, Array]:
        history = self._history
        trials = history.open.keys() & range(history.completed + 1)
        if not trials:
            return {}
        is_open = np.ones((len(history.options), history.completed, history.rows), bool)
        for trial in trials:
            is_open[:, trial - 1] = history.open[trial]
        return {f"open_{name}": x for name, x in zip(history.options, is_open, strict=True)}

    def _forgone(self) -> dict[str, Array]:
        """Return the forgone outcomes that were shown, and whether the chosen one was."""
        history = self._history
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


def _numeric_parameters(rule: Rule, batch: Batch) -> dict[str, Any]:
    kept = batch.cohort.kept
    if _numeric_parameters not in kept:
        values = rule.parameters
        kept[_numeric_parameters] = {k: values[k] for k in rule.ranges if values[k] is not None}
    numeric: dict[str, Any] = kept[_numeric_parameters]
    return numeric
