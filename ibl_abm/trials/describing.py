"""What a table of trials holds, and what in it looks wrong."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import pandas as pd

from ibl_abm.history import prior_above

if TYPE_CHECKING:
    from ibl_abm.trials.table import Trials


def describe(trials: "Trials") -> str:
    """Return the description."""
    frame, info = trials.to_frame(), trials.info
    made = frame[frame["choice"].notna()]
    lengths = frame.groupby(["participant", "problem"])["trial"].max()
    read = info.get("columns", {})
    restarts = " and ".join(read.get("problem", ["problem"] if not read else []))
    unseen = made["outcome"].isna() | (~made["feedback"].eq(True) if "feedback" in made else False)
    forgone = made.filter(regex="^forgone_")[~unseen].notna().any(axis=1)
    lines = {
        "Columns": ", ".join(f"{role} = {' + '.join(names)}" for role, names in read.items()),
        "Also kept": ", ".join(trials.columns[5:]),
        "Participants": f"{frame['participant'].nunique():,}",
        "Problems": f"{frame['problem'].nunique():,}; each person has "
        + _span(lengths.groupby("participant").size()),
        "Trials": f"{_span(lengths)} a problem; {len(made):,} choices, "
        f"{lengths.sum() - len(made):,} missed",
        "Memory restarts": (f"at each new {restarts}" if restarts else "only with each participant")
        + "".join(f"; {name} is only a pause" for name in info.get("pauses", ())),
        "Feedback": f"none on {unseen.sum():,} choices; forgone outcomes on {forgone.sum():,}",
        "Situation": ", ".join(info.get("attributes", ())),
        "Outcomes": f"{made['outcome'].min():g} to {made['outcome'].max():g}, mean "
        f"{made['outcome'].mean():.4g}; an unset prior will be {settled_prior(trials):g}",
        "Choice rates": _some(f"{option} = {trials.rate(option):.4f}" for option in trials.options),
        "A-rate": f"{trials.a_rate():.4f}",
    }
    found = [f"{name + ':':<17}{text}" for name, text in lines.items() if text]
    return "\n".join([*found, *(f"Note: {note}" for note in suspicions(trials))])


def settled_prior(trials: "Trials") -> float:
    """Return the prior of the run that made these trials, or else one above all their outcomes."""
    if (prior := trials.info.get("task_prior", trials.info.get("prior"))) is not None:
        return float(prior)
    names = {"outcome", *(f"forgone_{option}" for option in trials.options)}
    paid = [values for name, values in trials._grid.columns.items() if name in names]
    return prior_above(max(pd.Series(values.ravel()).fillna(0).max() for values in paid))


def suspicions(trials: "Trials") -> Iterator[str]:
    """Yield what a person should look at before trusting a fit."""
    yield from trials.info.get("notes", ())
    frame = trials.to_frame()
    made = frame[frame["choice"].notna()]
    shares = made["choice"].value_counts(normalize=True, sort=False)
    for option in shares.index[shares < 0.1 / len(shares)][:5]:
        yield f"{option!r} is seldom chosen. If it stands for no choice, name it as missed."
    if len(shares) > 20:
        yield f"There are {len(shares):,} options. Is the choice column the right one?"
    if made["outcome"].nunique() < 2:
        yield "The outcomes do not vary, so there is nothing to learn."
    rows = made.groupby(["participant", "problem"])
    if (rows["outcome"].diff() > 0).sum() > 4 * (rows["outcome"].diff() < 0).sum() + 20:
        yield "The outcome nearly always rises. Is it a running total?"
    if rows.size().median() < 3:
        yield "Most problems have one or two trials. Is the problem column the right one?"
    people = made.groupby("participant")
    played = frame.groupby(["participant", "problem"])["trial"].max().groupby("participant").sum()
    counts = people.size().reindex(played.index, fill_value=0)
    for text, whom in (
        ("always chose the same option", people["choice"].nunique() == 1),
        ("missed over a fifth of the trials", counts < 0.8 * played),
        ("have under half the usual number of trials", played < played.median() / 2),
    ):
        if whom.any():
            yield f"These {text}: {_some(map(str, whom.index[whom]))}."


def _span(counts: pd.Series) -> str:
    low, high = counts.min(), counts.max()
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def _some(items: Iterable[str]) -> str:
    listed = list(items)
    return ", ".join(listed[:10]) + (f" and {len(listed) - 10:,} more" if listed[10:] else "")
