"""Computes the share of trials with some property, by group and with a confidence interval."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError
from ibl_abm.data.grid import Grid
from ibl_abm.data.intervals import FEWEST_UNITS, ratio_interval, too_few

_UNIT = "independent unit"


def share(
    grid: Grid,
    hits: Array,
    counted: Array,
    by: str | Sequence[str] | None,
    interval: float | None,
    name: str,
) -> Any:
    """Return the share of counted cells that are hits, or the mean if `hits` holds numbers.

    Groups with none counted are left out. To save memory, arrays of booleans are overwritten.
    """
    if grid.present is not None:
        counted &= grid.present
    if hits.dtype == bool:
        hits &= counted
    elif not counted.all():
        hits = np.where(counted, hits, 0)
    names = [by] if isinstance(by, str) else list(by or ())
    if interval is not None:
        return _with_interval(
            grid, hits, counted, names, interval, "rate" if hits.dtype == bool else name
        )
    if not names:
        count = np.count_nonzero(counted)
        return float(hits.sum() / count) if count else np.nan
    groups, hits, counted = _sums(grid, hits, counted, names)
    return pd.Series(hits / counted, groups, name=name)


def _sums(
    grid: Grid, hits: Array, counted: Array, names: list[str]
) -> tuple[pd.Index, Array, Array]:
    """Return the groups in order, with the hits and the count of each."""
    keys = [grid.column(name) for name in names]
    if all(len(key) == 1 for key in keys):
        hits, counted = (_total(x, 0) for x in (hits, counted))
    if all(key.shape[1] == 1 for key in keys):
        hits, counted = (_total(x, 1) for x in (hits, counted))
    elif len(hits) > 1 and all(1 in key.shape for key in keys):
        # Rows that follow each other with the same keys, such as a problem's, are added up first.
        changes = [key[0, 1:] != key[0, :-1] for key in keys if key.shape[1] > 1]
        starts = np.flatnonzero(np.append(True, np.any(changes, axis=0)))
        if len(starts) < hits.shape[1] / 16:
            hits, counted = (
                np.hstack([_total(run, 1) for run in np.hsplit(x, starts[1:])])
                for x in (hits, counted)
            )
            keys = [key[:, starts] if key.shape[1] > 1 else key for key in keys]
    shape = hits.shape
    # Each key is coded at its own small shape, and the codes are digits of one number.
    levels, most = [], 1
    group: Array = np.zeros((1, 1), np.int64)
    digits: list[Array] = []
    for key in keys:
        codes, labels = pd.factorize(key.ravel(), sort=True, use_na_sentinel=False)
        levels.append(pd.Index(labels, tupleize_cols=False))
        digits.append(codes.reshape(key.shape))
        group, most = group * len(labels) + digits[-1], most * len(labels)
        if most > group.size:  # most combinations do not occur
            occurring, group = np.unique(group, return_inverse=True)
            most = len(occurring)
    group = group.ravel()
    count = np.bincount(group, counted.ravel(), most)
    example = np.zeros(most, np.intp)
    example[group] = np.arange(len(group))
    cells = np.unravel_index(example[count > 0], shape)
    values = [
        level.take(np.broadcast_to(codes, shape)[cells]).rename(name)
        for level, codes, name in zip(levels, digits, names, strict=True)
    ]
    groups = values[0] if len(values) == 1 else pd.MultiIndex.from_arrays(values)
    return groups, np.bincount(group, hits.ravel(), most)[count > 0], count[count > 0]


def _total(values: Array, axis: int) -> Array:
    total: Array = values.sum(axis, float if values.dtype.kind == "f" else np.int32, keepdims=True)
    return total


def _with_interval(
    grid: Grid, hits: Array, counted: Array, names: list[str], level: float, name: str
) -> pd.DataFrame | pd.Series:
    """Give the t interval of a ratio, over people or groups of players."""
    if not isinstance(level, float) or not 0 < level < 1:
        raise InputError(f"interval is {level!r}. Give a level between 0 and 1, such as 0.95.")
    ends = (0, 1) if hits.dtype == bool else (-np.inf, np.inf)
    grid, keys = grid.with_column(_UNIT, grid.units()), [*names, _UNIT, "participant"]
    index, hits, counted = _sums(grid, hits, counted, list(dict.fromkeys(keys)))
    people = pd.DataFrame({"hits": hits, "count": counted, "participants": 1}, index)
    units = people.groupby([*names, _UNIT], dropna=False).sum()
    sets = units.groupby(names or np.zeros(len(units)), dropna=False)
    hits, counted = units[["hits", "count"]].to_numpy(float).T
    rate, low, high = ratio_interval(hits, counted, sets.ngroup().to_numpy(int), level)
    if (few := sets.size() < FEWEST_UNITS).any():
        place = f"For {few.sum():,} of these rates there is none. " if names else ""
        warnings.warn(place + too_few(int(sets.size().min()), grid.unit), stacklevel=4)
    found = {name: rate, "low": low.clip(*ends), "high": high.clip(*ends)}
    table = pd.DataFrame(found | {"participants": sets["participants"].sum()})
    return table if names else table.reindex([0]).iloc[0].rename(None)
