"""A scenario made from the data, for those who have none."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.errors import InputError
from ibl_abm.likelihood.dataset import Dataset
from ibl_abm.likelihood.stationarity import people_differ, stretches
from ibl_abm.priors import one_prior
from ibl_abm.problems.base import Problem
from ibl_abm.problems.gambles import Gambles
from ibl_abm.problems.variants import Feedback, Schedule
from ibl_abm.schedules import stage_at
from ibl_abm.simulation.model import Simulation

OBSERVED = "observed"

_KINDS = ("none", "partial", "full")


class Observed(Feedback):
    """A problem of the data, with the prior that its trials carry."""

    standard_prior: float | None = None


def observed_scenario(data: Dataset) -> type[Simulation]:
    """Return one in which each option pays a random one of the outcomes that it paid.

    Where what an option paid changed over trials, each stretch of trials has its own outcomes.
    """
    frame, options = data.grid.keeping(data.counted).everything().to_frame(), data.grid.options
    if data.attributes or data.players > 1 or "final" in frame:
        raise InputError(
            "Situations, games and sampling cannot be made from data. Give a scenario."
        )
    frame = frame[frame["choice"].notna()]
    feedback = {label: _feedback(own, label) for label, own in frame.groupby("problem")}
    paid, labels = _paid(frame, options), data.grid.by_row("problem")
    if (found := people_differ(paid)) is not None:
        raise _unlike(found[0], f"what {options[found[1]]!r} paid")
    by_problem = dict(iter(paid.groupby("problem")))
    problems = {
        label: Observed(
            _payoffs(by_problem.get(label, paid[:0]), options, label),
            shown,
            one_prior(data.priors[0, labels == label]),
        )
        for label, shown in feedback.items()
    }
    return type("Observed", (Simulation,), {"problems": problems, "trials": len(data.scored)})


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
    for own in paid.groupby(["problem", "option"]).indices.values():
        stretch[own] = stretches(trials[own].astype(int), outcomes[own])
    return paid.assign(stretch=stretch)


def _payoffs(paid: pd.DataFrame, options: tuple[Hashable, ...], label: object) -> Problem:
    courses: dict[Hashable, dict[Any, Mapping[Any, float]]] = {option: {} for option in options}
    groups: Any = paid.groupby(["option", "stretch"])["outcome"]
    for (place, first), outcomes in groups:
        courses[options[place]][first] = outcomes.value_counts(normalize=True).to_dict()
    for option in options:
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


def _feedback(own: pd.DataFrame, label: object) -> dict[int, str]:
    shown = own["outcome"].notna() & (own["feedback"].eq(True) if "feedback" in own else True)
    kinds = shown.astype(int) + (own.filter(regex="^forgone_").notna().any(axis=1) & shown)
    counts = kinds.groupby(own["trial"]).value_counts().unstack(fill_value=0)
    if counts.max(axis=1).sum() < 0.95 * len(own):
        raise _unlike(label, "their feedback")
    return {trial: _KINDS[x] for trial, x in zip(counts.index, counts.idxmax(axis=1), strict=True)}


def _unlike(label: object, what: str) -> InputError:
    return InputError(
        f"The people of problem {label} differ in {what}, so one task cannot stand for them all. "
        "Give a scenario, or read each condition as a problem of its own: "
        "columns={'problem': ['game', 'condition']}."
    )
