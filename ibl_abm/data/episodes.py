"""The episodes in a table of trials."""

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array, Floats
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
    is_new[1:] = (labels[1:] != labels[:-1]) | (people[1:] != people[:-1])
    if (goes_on := (done | cut_off)[:-1] & lived[1:] & ~is_new[1:]).any():
        now, row = np.argwhere(goes_on)[0]
        raise InputError(
            f"Episode {labels[now, row]} of participant {people[now, row]} goes on after a step "
            "that is marked as its last. Mark only the last step of an episode as done."
        )
    is_new[1:] |= (done | cut_off)[:-1]
    if "cut_off" not in grid.columns:
        after = np.logical_or.accumulate(lived[::-1])[::-1]
        cut_off[:-1] = is_new[1:] | ~after[1:]
        cut_off[-1:] = True
        cut_off &= lived & ~done
    times = np.arange(shape[0])[:, None]
    step = times + 1 - np.maximum.accumulate(np.where(is_new, times, 0))
    return Steps(is_new.cumsum(axis=0), step, done, cut_off)


def totals_of(grid: Grid, steps: Steps, values: Floats) -> tuple[Floats, Array]:
    """Return by step each episode's total of some values, and which steps stand for one.

    A finished episode has one such step: the last that a filter leaves. If its last outcome is not
    known, it has none.
    """
    totals, follows = np.nan_to_num(np.where(grid.lived, values, 0.0)), steps.step[1:] > 1
    counts = (steps.done | steps.cut_off) & ~np.isnan(grid.column("outcome"))
    shown = grid.lived if grid.present is None else grid.present
    for now in range(len(follows)):
        totals[now + 1] += totals[now] * follows[now]
    for now in range(len(follows))[::-1] if (counts & ~shown).any() else ():
        moves = counts[now + 1] & ~shown[now + 1] & follows[now]
        counts[now] |= moves
        totals[now, moves] = totals[now + 1, moves]
    return totals, counts


def _flags(grid: Grid, name: str) -> Array:
    values = np.broadcast_to(grid.columns.get(name, False), grid.choices.shape)
    if values.dtype != bool:
        given = pd.Series(values[grid.lived]).dropna()
        if len(strays := given[~given.isin([0, 1])]):
            raise InputError(f"The column {name!r} has {strays.tolist()[0]!r}. Give True or False.")
    return np.asarray(values == 1)
