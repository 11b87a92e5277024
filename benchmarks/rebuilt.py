"""What every option would have paid on each of the six tasks, as far as the trials tell.

Each function returns the payoffs and their expected values, both by row and option.
"""

import numpy as np
import pandas as pd


def by_option(frame):
    """Return the outcomes by row and option, with NaN where the option was not chosen."""
    return pd.DataFrame({x: frame["outcome"].where(frame["choice"] == x) for x in options(frame)})


def options(frame):
    return sorted(frame["choice"].dropna().astype(int).unique())


def restless(frame, rng):
    """People met one of a few fixed tables. Those whose outcomes agree met the same one."""
    tables, paid = [], by_option(frame)
    which = {}
    for person, own in paid.set_index(frame["trial"]).groupby(frame["participant"].to_numpy()):
        own = own.reindex(range(1, frame["trial"].max() + 1)).to_numpy()
        agreement = [(own == x).sum() / (~np.isnan(own + x)).sum().clip(1) for x in tables]
        if max(agreement, default=0) < 0.5:
            tables.append(own)
            agreement.append(1)
        at = which[person] = np.argmax(agreement)
        tables[at] = np.where(np.isnan(tables[at]), own, tables[at])
    filled = np.array([pd.DataFrame(x).interpolate(limit_direction="both") for x in tables])
    amounts = filled[frame["participant"].map(which), frame["trial"] - 1]
    return amounts, amounts


def normal_arms(frame, rng):
    """Draw each arm's mean from its posterior, given what that person saw of it."""
    own = by_option(frame).groupby([frame["participant"], frame["problem"]])
    counts, sums = own.count().to_numpy(), own.sum().to_numpy()
    noise = np.nansum(own.var() * (counts - 1)) / (counts - 1).clip(0).sum()
    first = own.first().stack().dropna()
    precisions = counts / noise + 1 / (first.var() - noise)
    centres = (sums / noise + first.mean() / (first.var() - noise)) / precisions
    means = rng.normal(centres, precisions**-0.5)[own.ngroup()]
    return rng.normal(means, noise**0.5).round(), means


def pooled(frame, rng):
    """Draw from all that the option paid in this problem, among those with the same stakes."""
    paid = by_option(frame)
    ends = frame.groupby(["participant", "problem"])["outcome"].transform("max") > 0
    kinds = [frame["problem"], ends & (frame["outcome"].nunique() == 4)]
    groups = paid.groupby(kinds)
    drawn = groups.transform(lambda own: rng.choice(own.dropna(), len(own)))
    return drawn.to_numpy(), groups.transform("mean").to_numpy()


REBUILT = {"restless": restless, "two-armed": normal_arms, "horizon": normal_arms}
