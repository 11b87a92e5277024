"""A run's history as `Trials`, with any quantities that were recorded along the way."""

from collections.abc import Iterable, Sequence

import numpy as np

from ibl_abm.arrays import Array, grown, read_only
from ibl_abm.engine.deciding import Decision
from ibl_abm.errors import InputError, unknown
from ibl_abm.history import History
from ibl_abm.trials.grid import CORE, Grid


class Recorder:
    """Keeps the quantities that policies publish, by trial and row; NaN where none was."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._columns: dict[str, Array] = {}
        self._published: set[str] = set()

    def note(self, names: Sequence[str], decisions: Sequence[Decision]) -> None:
        """Keep these quantities of the trial that is about to be appended to the history."""
        history = self._history
        for name in self._columns:  # an earlier try at this trial may have failed
            self._column(name)[history.completed] = np.nan
        for decision in decisions if names else ():
            self._published.update(decision.quantities)
            for name in filter(decision.quantities.__contains__, names):
                values = np.asarray(decision.quantities[name])
                if values.dtype.kind not in "biuf" or name in CORE:
                    raise InputError(
                        f"{type(decision.policy).__name__}, trial {decision.batch.trial}: cannot "
                        f"record {name!r}. Publish numbers, under a name other than {CORE}."
                    )
                by_option = zip(history.options, values, strict=True) if values.ndim == 2 else ()
                columns = {f"{name}_{option}": row for option, row in by_option} or {name: values}
                for column, row in columns.items():
                    self._column(column)[history.completed, decision.batch.cohort.index] = row

    def check_published(self, names: Iterable[str]) -> None:
        """Raise if no policy ever published one of these."""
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

    def _column(self, name: str) -> Array:
        history = self._history
        column = self._columns.get(name, np.empty((0, history.rows)))
        self._columns[name] = grown(column, history.planned, np.nan)
        return self._columns[name]

    def _forgone(self) -> dict[str, Array]:
        """Return what each option paid where it was seen but not chosen."""
        history = self._history
        if not history.full_feedback:
            return {}
        seen = np.full((len(history.options), history.completed, history.rows), np.nan)
        for trial, payoffs in history.full_feedback.items():
            seen[:, trial - 1] = payoffs
        np.put_along_axis(seen, history.choices[None, : history.completed], np.nan, axis=0)
        return {
            f"forgone_{option}": paid for option, paid in zip(history.options, seen, strict=True)
        }
