"""What participants see of the choices and outcomes of their neighbours, or of their group."""

from typing import NamedTuple

import numpy as np

from ibl_abm.core.arrays import Array, Floats, compiled
from ibl_abm.engine.ties import Groups, Neighbours, Ties

OBSERVABLE = ("neighbours", "group")


class Sighting(NamedTuple):
    """An instance for each row, with the number of people who were seen to have it."""

    options: Array
    outcomes: Floats
    ids: Array | None
    counts: Array


def sightings(ties: Ties, choices: Array, shown: Floats, ids: Array | None) -> list[Sighting]:
    """Return what each row sees of those it is tied to. An outcome of NaN is not seen.

    Equal instances are counted, so that memory grows with their variety, not with the people.
    """
    situations = np.zeros(len(choices), np.int32) if ids is None else ids
    if isinstance(ties, Neighbours):
        starts = ties.starts[: len(choices) + 1]
        examples, counts = _tally(starts, ties.targets, choices, shown, situations)
    else:
        assert isinstance(ties, Groups)
        starts, groups = np.arange(len(ties.members) + 1), ties.positions // ties.players
        found = _tally(starts * ties.players, ties.members.ravel(), choices, shown, situations)
        examples, counts = (x.take(groups, axis=1) for x in found)
        is_own = (choices[examples] == choices) & (shown[examples] == shown)
        counts -= is_own & (situations[examples] == situations) & (counts > 0)
    outcomes = np.where(counts, shown.take(examples), np.nan)
    return [
        Sighting(choices.take(rows), own, None if ids is None else ids.take(rows), count)
        for rows, own, count in zip(examples, outcomes, counts, strict=True)
    ]


@compiled
def _tally(
    starts: Array, members: Array, choices: Array, outcomes: Floats, ids: Array
) -> tuple[Array, Array]:
    """Return by list a row for each different instance in it, and how many rows have that."""
    rows, times = np.empty(len(members), np.int32), np.zeros(len(members), np.uint32)
    kinds = np.zeros(len(starts) - 1, np.int64)
    for own in range(len(kinds)):
        first = last = starts[own]
        for row in members[first : starts[own + 1]]:
            if np.isnan(outcomes[row]):
                continue
            at, rows[last] = first, row
            while (
                (outcomes[rows[at]] != outcomes[row])
                | (choices[rows[at]] != choices[row])
                | (ids[rows[at]] != ids[row])
            ):
                at += 1
            times[at] += 1
            last += at == last
        kinds[own] = last - first
    examples = np.zeros((kinds.max(), len(kinds)), np.int32)
    counts = np.zeros(examples.shape, np.uint32)
    for own in range(len(kinds)):
        for kind in range(kinds[own]):
            examples[kind, own], counts[kind, own] = (
                rows[starts[own] + kind],
                times[starts[own] + kind],
            )
    return examples, counts
