"""Splitting trials by the values of a column."""

from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ibl_abm.data.trials import Trials

MOST_GROUPS = 12

_LABELS = ("participant", "problem", "group", "choice", "role")  # their values are not amounts


class Group(NamedTuple):
    """The trials with one value, or with a value above `above` and up to it."""

    label: str
    value: Any
    above: float | None = None

    def of(self, trials: Trials, name: str) -> Trials:
        """Return the group's trials."""
        grid, column = trials.grid, trials.grid.column(name)
        if self.above is None:
            cells = pd.Index(column.ravel()).isin([self.value]).reshape(column.shape)
        else:
            cells = (column > self.above) & (column <= self.value)
        if len(cells) == 1 and cells.size == grid.choices.shape[1] and cells.any():
            # Without the other rows there is less to add up.
            return Trials(grid.taking(len(grid.choices), np.flatnonzero(cells)))
        return Trials(grid.keeping(cells))


def groups_of(trials: Trials, name: str) -> tuple[list[Group], str]:
    """Return the groups of a column, and a note if some are left out. Amounts go by quartile."""
    grid = trials.grid
    column = grid.column(name)
    has_all = grid.present is None or not grid.size
    values = pd.Series(column.ravel() if has_all else grid.flat(column)).dropna()
    distinct = values.unique().tolist()
    if len(distinct) > MOST_GROUPS and name not in _LABELS and values.dtype.kind in "if":
        edges = values.quantile([0, 0.25, 0.5, 0.75, 1]).unique()
        return [
            Group(
                f"{name} {'over ' * bool(at)}{low:.4g} to {high:.4g}", high, low if at else -np.inf
            )
            for at, (low, high) in enumerate(pairwise(edges))
        ], ""
    if name != "problem":
        distinct.sort(key=lambda x: (0, x) if isinstance(x, Real) else (1, str(x)))
    groups = [Group(_label(name, value), value) for value in distinct[:MOST_GROUPS]]
    note = f"Of the {len(distinct):,} values of {name}, the first {MOST_GROUPS} are drawn."
    return groups, note * (len(distinct) > MOST_GROUPS)


def _label(name: str, value: Any) -> str:
    if name == "problem" and isinstance(value, str):
        return value
    return f"{name} {value:.10g}" if type(value) is float else f"{name} {value}"
