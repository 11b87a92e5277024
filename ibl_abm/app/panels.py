"""What the page shows of the whole run."""

from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.app import charts
from ibl_abm.app.charts import Chart
from ibl_abm.app.view import Line, View
from ibl_abm.core.errors import explained
from ibl_abm.data.trials import Trials
from ibl_abm.simulation.model import Simulation


def overview(view: View, trials: Trials) -> dict[str, Any]:
    """Return the figures, charts and legend of a run, by the names that the template uses."""
    lines, note = view.lines(trials)
    lines += [line for kept in view.kept for line in kept]
    titles, notes = view.titles(trials), [note]
    if view.tab.people and view.tab.has_other_task:
        notes.append("You have changed the task. The people's curves are of the task they played.")
    return {
        "status": _status(view, trials),
        "charts": [_chart(view, trials, title, at, lines) for at, title in enumerate(titles)],
        "choices": _choices(view, trials),
        "lines": lines,
        "titles": titles,
        "notes": filter(None, notes),
    }


def own_plot(sim: Simulation) -> dict[str, str] | None:
    """Return the scenario's own picture, or why there is none yet; None if it has no `plot`."""
    if type(sim).plot is Simulation.plot:
        return None
    if not sim.trial:
        return {"text": "This scenario's plot appears when a trial has been played."}
    try:
        return {"image": charts.own_plot(sim)}
    except Exception as error:
        when = "cannot be drawn yet" if sim.running else "failed"
        return {"text": f"This scenario's plot {when}. {explained(error)}"}


def length_of(view: View) -> int:
    """Return the last trial of an axis. Episodes seldom take all the steps that they may."""
    sim = view.tab.run.sim
    return max(sim.trial, 10) if sim.episodes else sim.trials


def _status(view: View, trials: Trials) -> dict[str, Any]:
    sim, counted = view.tab.run.sim, view.in_view(trials)
    progress = f"{sim.trial:,} of {'at most ' * bool(sim.episodes)}{sim.trials:,}"
    ended = ", ended" * (sim.trial < sim.trials and not sim.running)
    figures: dict[str, Any] = {"Trial": progress + ended}
    means = view.means(counted)
    for at, title in enumerate(view.titles(trials)):
        if at or trials.has_episodes or not view.options[1:]:
            figures[title] = means[at]
    if not trials.has_episodes:
        figures["Mean outcome"] = counted.mean_outcome()
    for people in view.tab.people if sim.trial else ():
        whose = ", your data" * isinstance(people.data, Trials)
        for measure, value in people.deviations(counted, view.options).items():
            figures[f"MSD({measure}){whose}"] = value
    return figures


def _chart(view: View, trials: Trials, title: str, at: int, lines: list[Line]) -> Chart:
    run, drawn = view.tab.run, [(line, line.curves[at]) for line in lines if at in line.curves]
    last = int(max(curve.index.max() if len(curve) else 1 for _, curve in drawn))
    if trials.has_episodes:
        chart = Chart(title, "Episode", max(last, run.sim.episodes or 1))
        chart.fit(np.append(0, pd.concat([curve for _, curve in drawn])))
    else:
        chart = Chart(title, "Trial", max(last, run.sim.trials), -0.02, 1.02, run.marks)
    for line, curve in reversed(drawn):
        chart.line(curve.index, curve, line.colour, line.kind)
    return chart


def _choices(view: View, trials: Trials) -> Chart:
    """Draw an even sample of those in view, and say so if that is not all."""
    rows, grid = view.rows, trials.grid
    every = -(-len(rows) // charts.MOST_ROWS)
    title = "Choices by participant" + f", 1 in {every:,}" * (every > 1)
    first = rows[0] if rows[-1] - rows[0] < len(rows) else 0  # newcomers' places may lie elsewhere
    ends = first + 0.5, first + len(rows) + 0.5
    chart = Chart(title, "Trial", length_of(view), *ends, view.tab.run.marks)
    choices = grid.choices[:, rows[::every]]
    chart.picture = charts.raster(choices, len(grid.options)) if len(choices) else "", len(choices)
    return chart
