"""The quantities that a run was asked to record."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array, fits_floats, grown, widened
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.engine.batch import Batch, Rule
from ibl_abm.engine.choices import Decision
from ibl_abm.engine.history import CORE, History
from ibl_abm.engine.policy import PREDICTION_ERROR, prediction_error
from ibl_abm.engine.roster import Roster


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
        if PREDICTION_ERROR in names:
            published += [
                (x.policy, x.batch, prediction_error(x.policy, x.batch)) for x in decisions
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

    def add_rows(self, count: int) -> None:
        """Add rows, which were vacant on all trials so far."""
        self._columns = {name: widened(x, 0, count) for name, x in self._columns.items()}

    def check_published(self, names: Iterable[str]) -> None:
        """Raise if no policy or problem ever published one of these."""
        for name in names:
            if self._published and name not in self._published:
                raise unknown("quantity", name, sorted(self._published), "record")

    @property
    def columns(self) -> dict[str, Array]:
        """What was kept of the completed trials, by name."""
        return {name: self._column(name)[: self._history.completed] for name in self._columns}

    def _keep(self, name: str, values: Array, batch: Batch) -> None:
        if name in CORE:
            raise InputError(f"Cannot record {name!r}: trials have that column. Use another name.")
        for column, row in batch.columns(name, values).items():
            if not fits_floats(row):
                self._columns[column] = self._column(column).astype(object, copy=False)
            self._column(column)[batch.run_trial - 1, batch.cohort.index] = row

    def _column(self, name: str) -> Array:
        history = self._history
        column = self._columns.get(name, np.empty((0, history.rows)))
        self._columns[name] = grown(
            column, history.completed + 1 if history.episodes else history.planned, np.nan
        )
        return self._columns[name]


def _numeric_parameters(rule: Rule, batch: Batch) -> dict[str, Any]:
    kept = batch.cohort.kept
    if kept.get(_numeric_parameters, (None,))[0] is not rule:
        values = rule.parameters
        found = {name: values[name] for name in rule.ranges if values[name] is not None}
        kept[_numeric_parameters] = rule, found
    numeric: dict[str, Any] = kept[_numeric_parameters][1]
    return numeric
