"""What the page shows of one participant, and of one of its decisions."""

from dataclasses import replace
from textwrap import shorten
from typing import Any

import numpy as np

from ibl_abm.app import colours, maps
from ibl_abm.app.charts import Chart
from ibl_abm.app.panels import length_of
from ibl_abm.app.run import labelled
from ibl_abm.app.view import View
from ibl_abm.core.arrays import Floats
from ibl_abm.core.display import Table, html
from ibl_abm.core.distributions import is_distribution
from ibl_abm.data.grid import OWN_TRIAL
from ibl_abm.data.trials import Trials
from ibl_abm.engine.explanation import Explanation

_MOST_INSTANCES = 40


def decision(view: View, trials: Trials) -> dict[str, Any]:
    """Return the participant's chart and explanation, by the names that the template uses."""
    run, row, trial = view.tab.run, view.row, view.trial(trials)
    label = run.sim.engine.population.labels.item(run.sim.engine.history.places.problems[row])
    problem = labelled(run.sim)[label]
    about = [f"Problem {label}: {shorten(repr(problem), 130)}"]
    if not trial:
        agent = run.sim.participant_in(row)
        memory = "" if agent is None else agent.memory._repr_html_()
        about += [] if agent is None else [f"Policy: {shorten(repr(agent.policy), 200)}"]
        chart = Chart("Values", "Trial", length_of(view))
        headline = "No trial yet. Memory holds:" if agent else "This place is vacant."
        return {"chart": chart, "headline": headline, "facts": [], "table": memory, "about": about}
    why, (name, values, inertia) = run.explain(row, trial), run.values(row, trial)
    own = trials.grid.taking(run.sim.trial, np.array([row]))
    cell = {k: x.item(min(trial, len(x)) - 1, 0) for k, x in own.columns.items()}
    headline, *facts = (part for part in why.parts() if isinstance(part, str))
    headline += ", and got " + ("no outcome" if np.isnan(x := cell["outcome"]) else f"{x:.6g}")
    forgone = [
        f"{option} {x:.6g}"
        for option in trials.options
        if not np.isnan(x := cell.get(f"forgone_{option}", np.nan))
    ]
    facts += [f"also saw: {', '.join(forgone)}"] * bool(forgone)
    facts += [f"own traits: {', '.join(traits)}"] if (traits := _traits(view, why)) else []
    about.append(f"Policy: {shorten(repr(why.policy), 200)}")
    if cell["participant"] != row + 1:
        facts.append(
            f"participant {cell['participant']} held this place, and counts times from its own "
            f"first trial: this is its trial {cell[OWN_TRIAL]}"
        )
    if len(why.instances) > _MOST_INSTANCES:
        about.insert(0, f"These are the likeliest of {len(why.instances):,} instances.")
    if len(why.instances) and why.instances["times_seen"].isna().any():
        about.insert(0, "A ? stands for times that credit or a late outcome has since changed.")
    return {
        "chart": _chart(view, Trials(own), trial, name, values, inertia),
        "maze": maps.own_maze(problem, own, trial, name, values),
        "headline": headline,
        "facts": facts,
        "table": _instances(why),
        "about": about,
    }


def _traits(view: View, why: Explanation) -> list[str]:
    """Return the participant's own value of each parameter that is drawn from a distribution."""
    run, own = view.tab.run, why.policy.parameters
    given = [run.own, *(swap.policy.value for swap in run.swaps), run.sim.policy]
    policies = [x for some in given for x in _members(some) if type(x) is type(why.policy)]
    drawn = {k for policy in policies for k, x in policy.parameters.items() if is_distribution(x)}
    return [
        f"{name} {value:.4g}" for name, value in own.items() if name in drawn and value is not None
    ]


def _members(policies: Any) -> Any:
    return policies.values() if hasattr(policies, "values") else np.ravel(policies)


def _instances(why: Explanation) -> str:
    """Return the table of instances. Each option's likeliest come first, for they decided."""
    if not len(why.instances):
        return ""
    likeliest = why.instances.sort_values("retrieval_probability", ascending=False, kind="stable")
    *_, table = replace(why, instances=likeliest.head(_MOST_INSTANCES)).parts()
    assert isinstance(table, Table)
    first = ["option", "outcome", "retrieval_probability", "activation", "base_level", "noise_term"]
    frame = table.frame[[*first, *table.frame.columns.drop(first)]]
    return html(Table(frame.rename(columns=lambda name: name.replace("_", " "))))


def _chart(
    view: View, own: Trials, trial: int, name: str, values: Floats, inertia: Floats
) -> Chart:
    """Draw a participant's values and outcomes, over a strip of its choices."""
    choices, outcomes = own.grid.choices[:, 0], own.grid.column("outcome")[:, 0]
    trials, has_played = np.arange(1, len(choices) + 1), choices >= 0
    values = np.where(has_played, values, np.nan)
    outcomes = np.where(has_played & (name != "probabilities"), outcomes, np.nan)
    length = length_of(view) if has_played[-1] else max(int(trials[has_played][-1]), 10)
    marks: dict[float, str] = {at: label for at, label in view.tab.run.marks.items() if at < length}
    marks |= {trial - 0.5: f"trial {trial}"}
    chart = Chart(name.replace("_", " ").capitalize(), "Trial", length, marks=marks)
    # The prior would flatten all the rest, so its early peaks may leave the picture.
    known = [x for line in values if len(x := line[np.isfinite(line)])]
    usual = [np.append([x.min(), np.quantile(x, 0.8)], x[-1]) for x in known]
    chart.fit(np.concatenate([outcomes, values[:, trial - 1], *usual]), below=0.25)
    span = chart.high - chart.low
    for index, line in enumerate(values):
        colour, chosen = colours.option(index), choices == index
        chart.line(trials, line, colour, "run")
        chart.dots(trials[chosen], outcomes[chosen], colour, "outcomes")
        chart.dots(trials[chosen], chart.low + 0.09 * span, colour, "squares")
    chart.dots(trials[has_played & (inertia == 1)], chart.low + 0.035 * span, "#59636c", "squares")
    return chart
