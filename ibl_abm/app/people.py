"""People's rates or trials, to hold a run against."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ibl_abm.app.run import labelled
from ibl_abm.core.errors import InputError
from ibl_abm.data.measures import MEASURES, Rates, msd
from ibl_abm.data.trials import Trials
from ibl_abm.simulation.model import Simulation

_CELL = ["problem", "trial"]
_REMEDY = "To use the task that these people played, leave out the scenario."


class People(NamedTuple):
    """Under a name, people's trials, or their rates if there are only those."""

    name: str
    data: Trials | Rates

    def deviations(self, model: Trials, options: list[Any]) -> dict[str, float]:
        """Return each measure's MSD over the problems that both have rates for so far."""
        if isinstance(self.data, Rates):
            ours, theirs = model.rates_like(self.data, curves=False), self.data
            pairs = {
                measure: pd.concat([ours.by_problem[x], theirs.by_problem[x]], axis=1)
                for measure, x in theirs.measures.items()
            }
        else:
            each = [_paired(model, self.data, option) for option in options]
            pairs = dict(zip(MEASURES, (pd.concat(each), _paired(model, self.data)), strict=True))
        known = {measure: pair.dropna().to_numpy() for measure, pair in pairs.items()}
        return {measure: msd(*x.T) if len(x) else np.nan for measure, x in known.items()}


def lines_up(trials: Trials) -> bool:
    """Return whether a trial is the same point of the task for everyone."""
    return not (trials.has_episodes or "final" in trials.columns)


def _paired(model: Trials, people: Trials, *option: Any) -> pd.DataFrame:
    """Return by problem the share of an option, or else the A-rate, in the model and in people.

    Only trials that both have played count, each by the number of people who chose on it.
    """
    by = _CELL if lines_up(model) else "problem"
    rates = [x.rate(option[0], by) if option else x.a_rate(by) for x in (model, people)]
    both: pd.DataFrame = pd.concat(rates, axis=1, join="inner", keys=["model", "people"])
    if by == "problem":
        return both
    grid = people.grid
    cells = pd.DataFrame({name: grid.flat(grid.column(name)) for name in _CELL})
    weights = cells[grid.flat(grid.free())].value_counts().reindex(both.index)
    totals: pd.DataFrame = both.mul(weights, axis=0).groupby("problem").sum()
    return totals.div(weights.groupby("problem").sum(), axis=0)


def matched(data: Trials, sim: Simulation) -> Trials:
    """Return the data under the scenario's names, or raise if they are of another task."""
    frame, name, labels = data.to_frame(), type(sim).__name__, list(labelled(sim))
    options = _renamed(data.options, sim.options, "option", name)
    theirs = frame["problem"].unique().tolist()
    if len(theirs) == len(labels) == 1:
        problems = {theirs[0]: labels[0]}
    elif len(theirs) == 1 and "problem" not in data.info.get("columns", ["problem"]):
        raise InputError(
            f"The data do not say which of the {len(labels)} problems of {name} people played. "
            f"{_REMEDY} Or add a column named problem."
        )
    else:
        problems = _renamed(theirs, labels, "problem", name)
    renamed = frame.assign(
        problem=frame["problem"].map(problems), choice=frame["choice"].map(options)
    )
    return Trials(renamed, sim.options)


def _renamed(theirs: Any, ours: Any, kind: str, scenario: str) -> dict[Any, Any]:
    by_text = {str(name).casefold(): name for name in ours} | {name: name for name in ours}
    names = {name: by_text.get(name, by_text.get(str(name).casefold())) for name in theirs}
    if lacking := [name for name in names if names[name] is None]:
        raise InputError(
            f"The data have the {kind} {lacking[0]!r}, and {scenario} has only "
            f"{', '.join(map(repr, ours[:8]))}{' and more' * (len(ours) > 8)}. {_REMEDY}"
        )
    return names
