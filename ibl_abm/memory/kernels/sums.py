"""Blending at temperature 1 without noise, which is a mean weighted by strength.

Both kernels give three sums by option and row: of the strengths, of the strengths times the
utilities, and of the strengths times the signs of the utilities.
"""

import numpy as np

from ibl_abm.core.arrays import Array, Floats, compiled, span
from ibl_abm.core.simd import LANES, add_lanes, lanes_at


@compiled
def over_instances(strengths: Floats, utilities: Floats, used: Array) -> Floats:
    """Add up instances, which are by slot and row."""
    sums = np.zeros((3, len(used), strengths.shape[1]))
    for option in range(len(used)):
        total, value, wins = sums[0, option], sums[1, option], sums[2, option]
        for slot in range(option + len(used), used[option] * len(used), len(used)):
            for i in range(len(total)):
                strength = strengths[slot, i]
                utility = utilities[slot, i] if strength > 0 else 0.0
                total[i] += strength
                value[i] += strength * utility
                wins[i] += strength * _sign(utility)
    return sums


@compiled
def over_events(
    events: Array,
    times: Array,
    time: int,
    rows: Array,
    options: int,
    utilities: Floats,
    weights: Floats,
    which: Array,
) -> Floats:
    """Add up the events of a finished history, for `LANES` trials from this time on.

    The weights have `LANES` zeros before age 0, for events that are yet to come.
    """
    sums = np.empty((LANES, 3, options, len(rows)))
    lanes, owners = np.empty(3 * options * LANES), np.arange(len(utilities)) % options
    for i in range(len(rows)):
        lanes[:] = 0
        now = np.int64(which[i]) * weights.shape[1] + LANES + time
        for layer in span(0, len(times)):
            slot = events[layer, rows[i]]
            if slot:
                shares, utility = lanes_at(weights, now - times[layer]), utilities[slot, i]
                add_lanes(lanes, owners[slot] * LANES, shares, 1)
                add_lanes(lanes, (options + owners[slot]) * LANES, shares, utility)
                add_lanes(lanes, (2 * options + owners[slot]) * LANES, shares, _sign(utility))
        for kind in range(3):
            for option in range(options):
                for lane in range(LANES):
                    sums[lane, kind, option, i] = lanes[(kind * options + option) * LANES + lane]
    return sums


@compiled
def _sign(value: float) -> float:
    return (value > 0) * 1.0 - (value < 0)
