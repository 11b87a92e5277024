"""The share of trials with some property, by any columns, with an interval over participants."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.arrays import Array
from ibl_abm.errors import InputError
from ibl_abm.trials.grid import Grid


def share(
    grid: Grid,
    hits: Array,
    counted: Array,
    by: str | Sequence[str] | None,
    interval: float | None,
    name: str,
) -> Any:
    """Return the share of counted cells that are hits, or the mean if `hits` holds numbers.

    Groups with none counted are left out.
    """
    if grid.present is not None:
        counted = counted & grid.present
    hits = hits & counted if hits.dtype == bool else np.where(counted, hits, 0)
    names = [by] if isinstance(by, str) else list(by or ())
    if interval is not None:
        return _with_interval(grid, hits, counted, names, interval)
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
    shape = np.broadcast_shapes(*(key.shape for key in keys))
    constant = tuple(axis for axis in (0, 1) if shape[axis] == 1)
    if constant:
        hits = hits.sum(constant, np.int32 if hits.dtype == bool else float, keepdims=True)
        counted = counted.sum(constant, np.int32, keepdims=True)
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


def _with_interval(
    grid: Grid, hits: Array, counted: Array, names: list[str], level: float
) -> pd.DataFrame | pd.Series:
    """Give the t interval of a ratio, with participants as clusters.

    Where all have equally many trials, it is the usual t interval of their own rates.
    """
    from scipy.special import stdtrit  # slow to import, and seldom needed

    if not isinstance(level, float) or not 0 < level < 1:
        raise InputError(f"interval is {level!r}. Give a level between 0 and 1, such as 0.95.")
    index, hits, counted = _sums(grid, hits, counted, list(dict.fromkeys([*names, "participant"])))
    people = pd.DataFrame({"hits": hits, "count": counted}, index)
    keys = [people.index.get_level_values(name) for name in names] or np.zeros(len(people))
    groups = people.groupby(keys, dropna=False)
    own_group = groups.transform("sum")
    residual = people["hits"] - people["count"] * own_group["hits"] / own_group["count"]
    sums, n = groups.sum(), groups.size()
    error = np.sqrt((residual**2).groupby(keys, dropna=False).sum() * n / (n - 1)) / sums["count"]
    rate, margin = sums["hits"] / sums["count"], stdtrit(n - 1, (1 + level) / 2) * error
    low, high = (rate - margin).clip(0, 1), (rate + margin).clip(0, 1)
    table = pd.DataFrame({"rate": rate, "low": low, "high": high, "participants": n})
    return table if names else table.reindex([0]).iloc[0].rename(None)
