"""Whether what an option paid stood still over trials, and was the same for everyone."""

from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.special import chdtri, xlogy

from ibl_abm.core.arrays import Array, Floats

_BINS, _CUTS = 6, 300
# The chance of cutting at a given trial where nothing changes: as a rule, and once it is known
# that the payoffs change somewhere.
_FALSE_CUT, _FALSE_CUT_IF_CHANGING = 1e-4, 0.05
_CLEAR, _SIZEABLE = 3.0, 0.05  # in standard errors, and as a correlation


def changing(paid: pd.DataFrame) -> set[Any]:
    """Return the problems in which anyone's outcomes of the last few trials foretell the next.

    This finds frequent reversals, each of which alone would be too brief to be sure of.
    """
    keys = ["problem", "option"]
    level = _standardised(paid["outcome"], paid.groupby(keys).ngroup())
    # In a reversal one option falls as the other rises, so each also foretells the other.
    mirrored, found = level * (-1) ** paid["option"], set()
    for values, option in ((level, paid["option"]), (mirrored, paid["option"] // 2)):
        by_trial = values.groupby([paid["problem"], option, paid["trial"]]).agg(["sum", "count"])
        for halflife in (2, 8):
            recent = by_trial.groupby(level=keys).ewm(halflife=halflife).sum()
            before = recent.set_axis(by_trial.index).groupby(level=keys).shift(fill_value=0)
            past = before["sum"] / (before["count"] + 4)
            both = (by_trial["sum"] * past).groupby(level="problem").sum()
            error = (by_trial["count"] * past**2).groupby(level="problem").sum()
            found.update(both.index[both > 2 * np.sqrt(error)])
    return found


def stretches(trials: Array, outcomes: Floats, is_changing: bool) -> Array:
    """Return for each outcome of one option the first trial of its stretch, 1 for the first.

    The cuts are those under which the outcomes are most likely, with a penalty for each.
    """
    amounts, bins = np.unique(outcomes, return_inverse=True)
    if len(amounts) > _BINS:
        edges = np.unique(np.quantile(outcomes, np.arange(1, _BINS) / _BINS))
        bins = np.unique(np.searchsorted(edges, outcomes), return_inverse=True)[1]
    if bins.max() == 0:
        return np.ones(len(trials), int)
    times = np.unique(trials)
    times = times[:: -(-len(times) // _CUTS)]
    when = np.searchsorted(times, trials, "right") - 1
    before = np.zeros((len(times) + 1, bins.max() + 1))
    np.add.at(before, (when + 1, bins), 1)
    before = before.cumsum(axis=0)
    counts = (before[:, None] - before).clip(0)  # by end, start and bin
    sizes = counts.sum(axis=2)
    gains = xlogy(counts, counts).sum(axis=2) - xlogy(sizes, sizes)
    gains -= chdtri(bins.max(), _FALSE_CUT_IF_CHANGING if is_changing else _FALSE_CUT) / 2
    best, starts = np.zeros(len(before)), np.zeros(len(before), int)
    for end in range(1, len(before)):
        starts[end] = (totals := best[:end] + gains[end, :end]).argmax()
        best[end] = totals[starts[end]]
    firsts, end = np.ones(len(times), int), len(times)
    while start := starts[end]:
        firsts[start:end], end = times[start], start
    found: Array = firsts[when]
    return found


def people_differ(paid: pd.DataFrame) -> tuple[Any, int] | None:
    """Return a problem and an option in which people plainly met different payoffs, if any.

    That is so if a person's earlier outcomes of an option foretell the level or spread of the next.
    Looking only backwards keeps the test fair, although people drop an option after bad luck.
    """
    paid = paid.sort_values("trial", kind="stable")
    stretch = paid.groupby(["problem", "option", "stretch"]).ngroup()
    person = paid.groupby(["problem", "option", "participant"]).ngroup()
    level = _standardised(paid["outcome"], stretch)
    for now in (level, _standardised(level.abs(), stretch)):
        earlier = now.groupby(person).cumsum() - now
        recent = earlier - earlier.groupby(person).shift(8, fill_value=0)
        count = now.groupby(person).cumcount()
        for past in (earlier / (count + 4), recent / (count.clip(upper=8) + 4)):
            terms = pd.DataFrame({"both": now * past, "now": now**2, "past": past**2})
            terms["error"] = terms["both"] ** 2
            sums = terms.groupby([paid["problem"], paid["option"]]).sum()
            # One problem of many may be the odd one, or each may have too few trials to show it.
            for own, clear in ((sums, _CLEAR + 1.5), (sums.sum().to_frame().T, _CLEAR)):
                plain = own["both"] > clear * np.sqrt(own["error"])
                if (plain & (own["both"] > _SIZEABLE * np.sqrt(own["now"] * own["past"]))).any():
                    worst: Any = (sums["both"] / np.sqrt(sums["error"]).clip(1e-300)).idxmax()
                    return worst[0], int(worst[1])
    return None


def _standardised(values: pd.Series, stretch: pd.Series) -> pd.Series:
    """Return z-scores within each stretch, and 0 where the values differ only by rounding."""
    own = values.groupby(stretch)
    mean, spread = own.transform("mean"), own.transform("std")
    return ((values - mean) / spread).where(spread > 1e-9 * mean.abs(), 0)
