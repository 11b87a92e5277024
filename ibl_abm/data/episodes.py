"""The episodes in a table of trials."""

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Floats
from ibl_abm.core.errors import InputError
from ibl_abm.data.grid import Grid
from ibl_abm.engine.episodes import Steps


def steps_of(grid: Grid) -> Steps:
    """Return where each row was in its episode, by trial and row.

    An episode is over where the column `episode` changes, or `done` or `cut_off` says so. A table
    that has neither of those cannot tell that a person's last episode is unfinished.
    """
    shape, lived = grid.choices.shape, grid.lived
    labels = np.broadcast_to(grid.column("episode"), shape)
    people = np.broadcast_to(grid.column("participant"), shape)
    # A gap in the trials belongs to the episode before it.
    held = np.maximum.accumulate(np.where(lived, np.arange(shape[0])[:, None], 0))
    labels, people = (np.take_along_axis(x, held, 0) for x in (labels, people))
    done, cut_off = (_flags(grid, name) & lived for name in ("done", "cut_off"))
    is_new = np.ones(shape, bool)
    is_new[1:] = (labels[1:] != labels[:-1]) | (people[1:] != people[:-1]) | (done | cut_off)[:-1]
    if "cut_off" not in grid.columns:
        after = np.logical_or.accumulate(lived[::-1])[::-1]
        cut_off[:-1] = is_new[1:] | ~after[1:]
        cut_off[-1:] = True
        cut_off &= lived & ~done
    times = np.arange(shape[0])[:, None]
    step = times + 1 - np.maximum.accumulate(np.where(is_new, times, 0))
    return Steps(is_new.cumsum(axis=0), step, done, cut_off)


def returns_of(grid: Grid, steps: Steps) -> Floats:
    """Return by trial and row what the episode has paid so far."""
    paid = np.nan_to_num(np.where(grid.lived, grid.column("outcome"), 0))
    for now in range(1, len(paid)):
        paid[now] += paid[now - 1] * (steps.step[now] > 1)
    return paid


def _flags(grid: Grid, name: str) -> np.ndarray:
    values = np.broadcast_to(grid.columns.get(name, False), grid.choices.shape)
    if values.dtype != bool:
        given = pd.Series(values[grid.lived]).dropna()
        if len(strays := given[~given.isin([0, 1])]):
            raise InputError(f"The column {name!r} has {strays.iloc[0]!r}. Give True or False.")
    return np.asarray(values == 1)
