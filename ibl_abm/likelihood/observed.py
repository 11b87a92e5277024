"""A scenario made from the data, for those who have none."""

import pandas as pd

from ibl_abm.errors import InputError
from ibl_abm.likelihood.dataset import Dataset
from ibl_abm.problems.base import Problem
from ibl_abm.problems.gambles import Gambles
from ibl_abm.problems.variants import Feedback
from ibl_abm.simulation.model import Simulation

OBSERVED = "observed"

_KINDS = ("none", "partial", "full")


def observed_scenario(data: Dataset) -> type[Simulation]:
    """Return one in which each option pays a random one of the outcomes that it paid."""
    frame, options = data.grid.to_frame(), data.grid.options
    if data.attributes or data.players > 1 or "final" in frame:
        raise InputError(
            "Situations, games and sampling cannot be made from data. Give a scenario."
        )
    problems = {
        label: Feedback(_payoffs(own, options, label), _feedback(own, label))
        for label, own in frame[frame["choice"].notna()].groupby("problem")
    }
    settings = {"problems": problems, "trials": len(data.scored), "prior": data.prior}
    return type("Observed", (Simulation,), settings)


def _payoffs(own: pd.DataFrame, options: tuple[object, ...], label: object) -> Problem:
    gambles = {}
    for option in options:
        paid = own[own["choice"] == option]
        ends = paid.groupby("participant")["outcome"].agg(["min", "max", "count"])
        ends = ends[(ends["count"] >= 10) & (ends["min"] < ends["max"])]
        # People who often took a varying option, and yet saw amounts that lie wholly apart.
        if ends["min"].max() > ends["max"].min():
            raise _unlike(label, f"what {option!r} paid")
        every = pd.concat([paid["outcome"], own.get(f"forgone_{option}")])
        gambles[option] = every.value_counts(normalize=True).to_dict()
        if not gambles[option]:
            raise InputError(
                f"Nobody saw what {option!r} pays in problem {label!r}. Give a scenario."
            )
    return Gambles(gambles)


def _feedback(own: pd.DataFrame, label: object) -> dict[int, str]:
    shown = own["outcome"].notna() & (own["feedback"].eq(True) if "feedback" in own else True)
    kinds = shown.astype(int) + (own.filter(regex="^forgone_").notna().any(axis=1) & shown)
    usual = kinds.groupby(own["trial"]).transform(lambda values: values.mode().iloc[0])
    if (kinds != usual).mean() > 0.05:
        raise _unlike(label, "their feedback")
    return {trial: _KINDS[kind] for trial, kind in zip(own["trial"], usual, strict=True)}


def _unlike(label: object, what: str) -> InputError:
    return InputError(
        f"The people of problem {label!r} differ in {what}. Give a scenario, or read each "
        "condition as a problem of its own: columns={'problem': ['game', 'condition']}."
    )
