"""Where memory restarts, and each trial's place in its problem."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ibl_abm.errors import InputError
from ibl_abm.reading.columns import ask


def pauses(
    keys: pd.DataFrame, breaks: pd.DataFrame, problem: Sequence[str], told: bool
) -> pd.DataFrame:
    """Return the block columns that change within a problem, once it is known that they are pauses.

    `keys` has the participant, the problem and any trial numbers.
    """
    row = keys.groupby(["participant", "problem"], sort=False).ngroup()
    within = breaks.loc[:, (breaks.groupby(row).nunique() > 1).any()]
    runs_on = bool(problem) and "trial" in keys and not keys.duplicated().any()
    for name in within.columns[:1] if not (told or runs_on) else ():
        restart, pause = [*problem, name] if problem else name, problem[0] if problem else None
        raise InputError(
            f"{name!r} may mean a new problem, where memory restarts, or only a pause. The wrong "
            f"reading ruins a fit. For a new problem say {ask('problem', restart)}. "
            f"For a pause say {ask('problem', pause)}."
        )
    return within


def renumbered(keys: pd.DataFrame, paused: pd.DataFrame, column: str) -> pd.Series:
    """Return trial numbers that count from 1 in each problem. A gap stays, as a missed trial."""
    row = keys.groupby(["participant", "problem"], sort=False).ngroup()
    if "trial" not in keys:
        return row.groupby(row).cumcount() + 1
    trial = keys["trial"] - keys["trial"].min() + 1
    if paused.shape[1] and keys.duplicated().any():
        _require_distinct(keys, paused, column)
        return _through_pauses(trial, row, paused)
    _require_distinct(keys, paused.iloc[:, :0], column)
    steps = trial.sort_values().groupby(keys["participant"]).diff().dropna()
    if len(steps) > 3 and steps.min() > 1:
        raise InputError(
            f"column {column!r} never goes up by 1, so it may count screens rather than choices. "
            f"If the rows are in order, say {ask('trial', None)}. Otherwise renumber it."
        )
    people = keys["participant"]
    if row.nunique() > people.nunique() and not keys.duplicated(["participant", "trial"]).any():
        # One count runs through all of a person's problems: take out the others' trials.
        trial = trial - trial.groupby(people).rank() + trial.groupby(row).rank()
        trial = trial - trial.groupby(row).transform("min") + 1
    return pd.Series(trial, dtype=np.int64)


def _through_pauses(trial: pd.Series, row: pd.Series, paused: pd.DataFrame) -> pd.Series:
    """Count on where the numbers start again. Blocks go by number, or else as in the file."""
    order = [
        values
        if values.dtype.kind in "iuf"
        else trial.index.to_series().groupby([row, values]).transform("min")
        for _, values in paused.items()
    ]
    lengths = trial.groupby([row, *order], dropna=False).transform("max")
    block = trial.groupby([row, *order], dropna=False).ngroup()
    own = pd.DataFrame({"row": row, "length": lengths}).groupby(block).first()
    before = own.groupby("row")["length"].cumsum() - own["length"]
    return (trial + before.to_numpy()[block]).astype(np.int64)


def _require_distinct(keys: pd.DataFrame, paused: pd.DataFrame, column: str) -> None:
    both = pd.concat([keys, paused], axis=1, ignore_index=True)
    for second in both.index[both.duplicated()][:1]:
        same = keys.loc[second]
        first = keys.index[(keys == same).all(axis=1)][0]
        raise InputError(
            f"rows {first} and {second}, column {column!r}: participant {same['participant']} has "
            f"trial {same['trial']} twice in one problem. Remove one, or name the column that "
            f"tells them apart: {ask('problem', '...')}."
        )
