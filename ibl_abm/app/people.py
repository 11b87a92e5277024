"""People's rates, to hold a run against."""

from typing import Any, NamedTuple

import pandas as pd

from ibl_abm.app.run import Run, Setup, labelled
from ibl_abm.core.errors import InputError
from ibl_abm.data.measures import Rates, msd
from ibl_abm.data.trials import Trials


class People(NamedTuple):
    """Rates under a name, with the trials behind them if those are at hand."""

    name: str
    rates: Rates
    trials: Trials | None = None

    def curves(self, problem: Any, length: int) -> tuple[str, pd.DataFrame] | None:
        """Return a label and rates by trial, for one problem or for all if that is None."""
        rates = self.rates
        if problem is None or list(rates.by_problem.index) == [problem]:
            return None if rates.by_trial is None else (self.name, rates.by_trial)
        if problem not in rates.by_problem.index or rates.where:
            return None
        if self.trials is not None:
            return self.name, curves(self.trials.where(problem=problem), rates.option)
        level = pd.DataFrame(rates.by_problem.loc[[problem] * 2]).set_axis([1, length])
        return f"{self.name}, mean of all trials", level

    def deviations(self, trials: Trials) -> dict[str, float]:
        """Return each measure's MSD over the problems that both have rates for so far."""
        model, found = trials.rates_like(self.rates, curves=False).by_problem, {}
        for measure, column in self.rates.measures.items():
            pair = pd.concat([model[column], self.rates.by_problem[column]], axis=1).dropna()
            if len(pair):
                found[measure] = msd(*pair.to_numpy().T)
        return found


def curves(trials: Trials, option: Any) -> pd.DataFrame:
    """Return the R-rate and the A-rate by trial."""
    return pd.DataFrame({"r_rate": trials.rate(option, "trial"), "a_rate": trials.a_rate("trial")})


def watched_option(run: Run) -> Any:
    """Return the option whose share stands for the R-rate, unless the user picks another."""
    sim = run.sim
    return sim.human.option if sim.human else "risky" if "risky" in sim.options else sim.options[0]


def people_of(run: Run, data: Trials | None, option: Any, first: Run) -> list[People]:
    """Return the scenario's people and the user's, unless the page has changed their task."""
    sim, found = run.sim, []
    if _task(run, run.setup) != _task(first, run.setup):
        return []
    if sim.human is not None and sim.human.option == option:
        found.append(People("People", sim.human))
    if data is not None:
        data = matched(data, run)
        rates, count = data.rates(option), len(sim.problems)
        some = f" ({len(rates.by_problem)} of {count} problems)" * (len(rates.by_problem) < count)
        found.append(People(f"Your data{some}", rates, data))
    return found


def _task(run: Run, setup: Setup) -> list[Any]:
    """Return a run's values of all that a setup changes in the task."""
    names = sorted(setup.arguments.keys() - {"rng", "participants", "trials"})
    each = [problem.parameters for problem in labelled(run.sim).values()]
    problems = [values.get(name) for values in each for name in setup.problem_values]
    return [*(getattr(run.sim, name) for name in names), *problems]


def matched(data: Trials, run: Run) -> Trials:
    """Return the data under the scenario's names, or raise if they are of another task."""
    sim, frame = run.sim, data.to_frame()
    place, labels = f"{type(sim).__name__} has", list(labelled(sim))
    options = _renamed(data.options, sim.options, "option", place)
    theirs = frame["problem"].unique().tolist()
    if len(theirs) == len(labels) == 1:
        problems = {theirs[0]: labels[0]}
    else:
        problems = _renamed(theirs, labels, "problem", place)
    renamed = frame.assign(
        problem=frame["problem"].map(problems), choice=frame["choice"].map(options)
    )
    return Trials(renamed, sim.options)


def _renamed(theirs: Any, ours: Any, kind: str, place: str) -> dict[Any, Any]:
    by_text = {str(name).casefold(): name for name in ours} | {name: name for name in ours}
    names = {name: by_text.get(name, by_text.get(str(name).casefold())) for name in theirs}
    if lacking := [name for name in names if names[name] is None]:
        name = lacking[0]
        raise InputError(
            f"The data have the {kind} {name!r}, and {place} only {', '.join(map(repr, ours[:8]))}"
            f"{' and more' * (len(ours) > 8)}. Rename it, or name the scenario that people played."
        )
    return names
