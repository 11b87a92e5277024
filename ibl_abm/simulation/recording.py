"""A run's history as `Trials`, with any quantities that were recorded along the way."""

from collections.abc import Iterable, Sequence

import numpy as np

from ibl_abm.arrays import Array, grown, read_only
from ibl_abm.batch import Batch
from ibl_abm.engine.deciding import Decision
from ibl_abm.errors import InputError, unknown
from ibl_abm.history import History
from ibl_abm.trials.grid import CORE, Grid


class Recorder:
    """Keeps what policies and problems publish, by trial and row; NaN where they did not."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._columns: dict[str, Array] = {}
        self._published: set[str] = set()

    def note(self, names: Sequence[str], decisions: Sequence[Decision], paid: list[Batch]) -> None:
        """Keep these quantities of the trial that is about to be committed."""
        for name in self._columns:  # an earlier try at this trial may have failed
            self._column(name)[self._history.completed] = np.nan
        if not names:
            return
        published = [(made.batch, made.quantities) for made in decisions]
        for batch, quantities in [*published, *((batch, batch.quantities) for batch in paid)]:
            self._published.update(quantities)
            for name in filter(quantities.__contains__, names):
                self._keep(name, np.asarray(quantities[name]), batch)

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
            **self._forgone(),
            **{name: self._column(name)[:done] for name in self._columns},
        }
        shared = {name: read_only(values) for name, values in columns.items()}
        return Grid(history.options, read_only(history.choices[:done]), shared)

    def _keep(self, name: str, values: Array, batch: Batch) -> None:
        if name in CORE:
            raise InputError(f"Cannot record {name!r}: trials have that column. Use another name.")
        by_option = zip(batch.options, values, strict=True) if values.ndim == 2 else ()
        columns = {f"{name}_{option}": row for option, row in by_option} or {name: values}
        for column, row in columns.items():
            if row.dtype.kind not in "biuf":
                self._columns[column] = self._column(column).astype(object, copy=False)
            self._column(column)[batch.trial - 1, batch.cohort.index] = row

    def _column(self, name: str) -> Array:
        history = self._history
        column = self._columns.get(name, np.empty((0, history.rows)))
        self._columns[name] = grown(column, history.planned, np.nan)
        return self._columns[name]

    def _forgone(self) -> dict[str, Array]:
        """Return what each option paid where it was seen but not chosen."""
        history = self._history
        trials = [trial for trial in history.seen if trial <= history.completed]
        if not trials:
            return {}
        seen = np.full((len(history.options), history.completed, history.rows), np.nan)
        for trial in trials:
            seen[:, trial - 1] = history.seen[trial]
        np.put_along_axis(seen, history.choices[None, : history.completed], np.nan, axis=0)
        return {
            f"forgone_{option}": paid for option, paid in zip(history.options, seen, strict=True)
        }
