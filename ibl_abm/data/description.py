"""What a table of trials holds, and what in it looks wrong."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.data.episodes import steps_of
from ibl_abm.data.grid import Grid


def describe(
    grid: Grid, info: Mapping[str, Any], rates: Mapping[Hashable, float], a_rate: float
) -> str:
    """Return the description."""
    frame = grid.to_frame()
    made = frame[frame["choice"].notna()]
    lengths = _counts(grid)["played"]
    read = info.get("columns", {})
    restarts = " and ".join(read.get("problem", ["problem"] if not read else []))
    unseen = made["outcome"].isna() | (~made["feedback"].eq(True) if "feedback" in made else False)
    forgone = made.filter(regex="^forgone_")[~unseen].notna().any(axis=1)
    forced = int(made["forced"].eq(1).sum()) if "forced" in made else 0
    offered = made.filter([f"open_{option}" for option in grid.options])
    of_episodes = ("episode", "done") if grid.has_episodes else ()
    pauses = [name for name in info.get("pauses", ()) if name not in of_episodes]
    lines = {
        "Columns": ", ".join(f"{role} = {' + '.join(names)}" for role, names in read.items()),
        "Also kept": ", ".join(frame.columns[5:]),
        "Participants": f"{frame['participant'].nunique():,}",
        "Problems": f"{frame['problem'].nunique():,}; each person has "
        + _span(lengths.groupby("participant").size()),
        "Trials": f"{_span(lengths)} a problem; {len(made):,} choices, "
        f"{lengths.sum() - len(made):,} missed",
        "Memory restarts": (f"at each new {restarts}" if restarts else "only with each participant")
        + "".join(f"; {name} is only a pause" for name in pauses),
        "Episodes": _episodes(grid) if grid.has_episodes else "",
        "Feedback": f"none on {unseen.sum():,} choices; forgone outcomes on {forgone.sum():,}",
        "Forced": f"{forced:,} choices, which are learned from but not scored" * bool(forced),
        "On offer": _span(offered.eq(True).sum(axis=1)) + " options a trial"
        if offered.size
        else "",
        "Situation": ", ".join(grid.attributes),
        "Outcomes": f"{made['outcome'].min():g} to {made['outcome'].max():g}, mean "
        f"{made['outcome'].mean():.4g}",
        "Choice rates": _some(f"{option} = {rate:.4f}" for option, rate in rates.items()),
        "A-rate": f"{a_rate:.4f}",
    }
    found = [f"{name + ':':<17}{text}" for name, text in lines.items() if text]
    return "\n".join([*found, *(f"Note: {note}" for note in suspicions(grid, info))])


def _episodes(grid: Grid) -> str:
    steps, shown = steps_of(grid), True if grid.present is None else grid.present
    done, cut_off = (np.count_nonzero(x & shown) for x in (steps.done, steps.cut_off))
    return f"{done:,} reached an end, and {cut_off:,} were cut off; memory runs on between them"


def _counts(grid: Grid) -> pd.DataFrame:
    """Return the number of trials `played` and of choices `made`, by participant and problem.

    A gap in the trial numbers is a trial that was played and missed, unless a filter hides a
    trial next to it.
    """
    grid = grid.by_person()
    lived, places = grid.lived, np.arange(len(grid.choices))[:, None]
    shown = lived if grid.present is None else grid.present
    before = np.maximum.accumulate(np.where(lived, places, -1))
    after = np.minimum.accumulate(np.where(lived, places, len(lived))[::-1])[::-1]
    padded = np.pad(shown, ((1, 1), (0, 0)), constant_values=((True, False), (0, 0)))
    played = np.take_along_axis(padded, before + 1, 0) & np.take_along_axis(padded, after + 1, 0)
    counts = pd.DataFrame(
        {"played": played.sum(axis=0), "made": (shown & (grid.choices >= 0)).sum(axis=0)},
        pd.Index(grid.by_row("participant"), name="participant"),
    )
    return counts[counts["played"] > 0]


def suspicions(grid: Grid, info: Mapping[str, Any]) -> Iterator[str]:
    """Yield what a person should look at before trusting a fit."""
    yield from info.get("notes", ())
    frame = grid.to_frame()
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
    totals = _counts(grid).groupby("participant").sum()
    played, counts = totals["played"], totals["made"]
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
