"""A scenario made from the data, for those who have none."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Floats
from ibl_abm.core.errors import InputError
from ibl_abm.core.schedules import stage_at
from ibl_abm.data.facts import PAYOFF
from ibl_abm.data.grid import OWN_TRIAL
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.problem import Problem
from ibl_abm.inference.likelihood.dataset import Dataset
from ibl_abm.inference.likelihood.stationarity import changing, people_differ, stretches
from ibl_abm.memory.priors import one_prior
from ibl_abm.problems.gambles import Gambles
from ibl_abm.problems.variants import Feedback, Schedule
from ibl_abm.simulation.model import Simulation

OBSERVED = "observed"

_KINDS = ("none", "partial", "full")


class Observed(Feedback):
    """A problem of the data, with the prior that its trials carry."""

    standard_prior: float | None = None


class Recorded(Problem):
    """Pays each participant what one person of the data was paid, or would have been.

    Attributes:
        amounts: By trial, option and person.
    """

    options: tuple[Hashable, ...] = ()
    amounts: Any = None

    @property
    def highest_outcome(self) -> float:
        return float(np.nanmax(self.amounts))

    @property
    def mean_outcome(self) -> float:
        return float(np.nanmean(self.amounts))

    def payoffs(self, batch: Batch) -> Floats:
        amounts = self.amounts[min(batch.trial, len(self.amounts)) - 1]
        # Its participants are in the order of its people. A trial that was missed may have no row.
        people = batch.cohort.history.places.numbers[batch.cohort.index] % amounts.shape[1]
        own: Floats = amounts[:, people]
        if np.isnan(own).any():
            return np.where(np.isnan(own), self._stand_ins(batch)[:, people], own)
        return own

    def _stand_ins(self, batch: Batch) -> Floats:
        """Return each option's payoff on the nearest trial that has one, and else 0."""
        distance = abs(np.arange(len(self.amounts)) - batch.trial + 1)[:, None, None]
        nearest = np.where(np.isnan(self.amounts), np.inf, distance).argmin(axis=0)
        found = np.take_along_axis(self.amounts, nearest[None], axis=0)[0]
        stand_ins: Floats = np.nan_to_num(found)
        return stand_ins


def observed_scenario(data: Dataset, problem: Problem | None = None) -> type[Simulation]:
    """Return one that pays what the trials say that each option would have paid each person.

    If they do not say, an option pays a random one of the outcomes that it paid. Where those
    changed over trials, each stretch of trials has its own. A given problem pays in their place.
    """
    frame, options = data.grid.keeping(data.counted).everything().to_frame(), data.grid.options
    if data.attributes or data.grid.unit != "person" or {"final", OWN_TRIAL} & set(frame):
        raise InputError(
            "Situations, games, populations and sampling cannot be made from data. Give a scenario."
        )
    frame = frame[frame["choice"].notna()]
    feedback = {label: _feedback(own, label) for label, own in frame.groupby("problem")}
    labels = data.grid.by_row("problem")
    if problem is not None:
        bases = dict.fromkeys(feedback, problem)
    elif (amounts := _recorded(data)) is not None:
        bases = {x: Recorded(options, amounts[..., labels == x]) for x in feedback}
    else:
        bases = _pooled(frame, options)
    problems = {
        label: Observed(bases[label], shown, one_prior(data.priors[0, labels == label]))
        for label, shown in feedback.items()
    }
    return type("Observed", (Simulation,), {"problems": problems, "trials": len(data.scored)})


def _recorded(data: Dataset) -> Floats | None:
    """Return the payoffs by trial, option and row, if there are columns that match the outcomes."""
    grid = data.grid
    columns = [grid.columns[name] for x in grid.options if (name := f"{PAYOFF}{x}") in grid.columns]
    if sum(column.dtype.kind in "iuf" for column in columns) < len(grid.options):
        return None
    amounts = np.stack([np.where(grid.lived, column, np.nan) for column in columns], axis=1)
    chosen = np.take_along_axis(amounts, grid.choices.clip(0)[:, None], axis=1)[:, 0]
    outcomes = grid.column("outcome")
    known = (grid.choices >= 0) & ~np.isnan(outcomes)
    return amounts if np.isclose(chosen, outcomes)[known].all() else None


def _pooled(frame: pd.DataFrame, options: tuple[Hashable, ...]) -> dict[Any, Problem]:
    paid, problems = _paid(frame, options), {}
    if (found := people_differ(paid)) is not None:
        raise _unlike(found[0], f"what {options[found[1]]!r} paid")
    by_problem = dict(iter(paid.groupby("problem")))
    for label, own in frame.groupby("problem"):
        closed = [x for x in options if f"open_{x}" in own and own[f"open_{x}"].eq(False).all()]
        problems[label] = _payoffs(by_problem.get(label, paid[:0]), options, closed, label)
    return problems


def _paid(frame: pd.DataFrame, options: tuple[Hashable, ...]) -> pd.DataFrame:
    """Return a row for every outcome that is known, with the first trial of its `stretch`."""
    tables = []
    for place, option in enumerate(options):
        chosen = frame["choice"].map({option: True}).eq(True)
        outcome = frame["outcome"].where(chosen, frame.get(f"forgone_{option}", np.nan))
        tables.append(
            frame[["problem", "participant", "trial"]].assign(option=place, outcome=outcome)
        )
    paid = pd.concat(tables, ignore_index=True).dropna(subset="outcome").astype({"outcome": float})
    stretch, trials, outcomes = np.ones(len(paid), int), *paid[["trial", "outcome"]].to_numpy().T
    restless, labels = changing(paid), paid["problem"].to_numpy()
    for own in paid.groupby(["problem", "option"]).indices.values():
        stretch[own] = stretches(trials[own].astype(int), outcomes[own], labels[own[0]] in restless)
    return paid.assign(stretch=stretch)


def _payoffs(
    paid: pd.DataFrame, options: tuple[Hashable, ...], closed: list[Hashable], label: object
) -> Problem:
    courses: dict[Hashable, dict[Any, Mapping[Any, float]]] = {option: {} for option in options}
    groups: Any = paid.groupby(["option", "stretch"])["outcome"]
    for (place, first), outcomes in groups:
        courses[options[place]][first] = outcomes.value_counts(normalize=True).to_dict()
    for option in options:
        if option in closed and len(
            paid
        ):  # it is never paid, and the mean leaves the prior as it is
            courses[option] = {1: {paid["outcome"].mean(): 1}}
        if not courses[option]:
            raise InputError(
                f"Nobody saw what {option!r} pays in problem {label!r}. Give a scenario."
            )
    stages = {
        trial: {option: own[stage_at(own, trial)] for option, own in courses.items()}
        for trial in paid["stretch"].unique().tolist()
    }
    return (
        Schedule(Gambles(stages[1]), {"gambles": stages}) if len(stages) > 1 else Gambles(stages[1])
    )


def _feedback(own: pd.DataFrame, label: object) -> str | dict[int, str]:
    shown = own["outcome"].notna() & (own["feedback"].eq(True) if "feedback" in own else True)
    kinds = shown.astype(int) + (own.filter(regex="^forgone_").notna().any(axis=1) & shown)
    counts = kinds.groupby(own["trial"]).value_counts().unstack(fill_value=0)
    if counts.max(axis=1).sum() < 0.95 * len(own):
        raise _unlike(label, "their feedback")
    usual = [_KINDS[x] for x in counts.idxmax(axis=1)]
    return usual[0] if len(set(usual)) == 1 else dict(zip(counts.index, usual, strict=True))


def _unlike(label: object, what: str) -> InputError:
    return InputError(
        f"The people of problem {label} differ in {what}, so one task cannot stand for them all. "
        "Give a scenario, read each condition as a problem of its own, or name the columns of "
        "payoffs if the file has them."
    )
