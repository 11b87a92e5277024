"""The paper's claims, each tested on a study."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ibl_abm import tpt
from ibl_abm.data.measures import MEASURES
from ibl_abm.reports.html import fixed
from ibl_abm.studies.replication.intervals import Difference, curve_differences, msd_difference
from ibl_abm.studies.replication.study import SWEEP, Curves, Study, by_problem

ABOUT = 0.05
"""How far a rate may be from one that the paper gives as approximate."""

_MSDS = {"MSD(R)": [0], "MSD(A)": [1], "MSD(R) + MSD(A)": [0, 1]}


class Verdict(StrEnum):
    """What a run says of a claim."""

    HOLDS = "holds"
    IN_PART = "holds in part"
    FAILS = "fails"
    CLOSE = "too close to call"


class Part(NamedTuple):
    """One comparison that a claim rests on."""

    name: str
    evidence: str
    verdict: Verdict


class Claim(NamedTuple):
    """A statement of the paper's."""

    text: str
    parts: list[Part]

    @property
    def verdict(self) -> Verdict:
        """The verdict on all its parts together."""
        return combined(part.verdict for part in self.parts)


def combined(verdicts: Iterable[Verdict]) -> Verdict:
    """A claim holds if all of it does, and in part if some of it does."""
    found = set(verdicts)
    if len(found) == 1:
        return found.pop()
    return Verdict.IN_PART if found & {Verdict.HOLDS, Verdict.IN_PART} else Verdict.FAILS


def below_zero(difference: Difference) -> Verdict:
    """Judge the claim that a difference is negative."""
    if difference.high < 0:
        return Verdict.HOLDS
    return Verdict.FAILS if difference.low > 0 else Verdict.CLOSE


def judge(study: Study) -> list[Claim]:
    """Return the claims with their verdicts. Every difference is IBL-Inertia's score less IBL's."""
    claims = [claim for name in tpt.SETS for claim in _comparisons(study, name)]
    return [*claims, _range_of_p(study), _second_trial(study), _human_alternation()]


def _comparisons(study: Study, name: str) -> Iterator[Claim]:
    ibl, inertia = study.curves[name].values()
    msds = _msd_differences(inertia, ibl, name, study.seed)
    yield Claim(f"Inertia lowers the MSD ({name} set)", [_part(*item) for item in msds.items()])
    human = tpt.human(name)
    curves = {
        measure: curve_differences(inertia[i], ibl[i], human, measure, study.seed)
        for i, measure in enumerate(MEASURES)
    }
    ibl_size, inertia_size = (len(fit.parameters) for fit in study.fits.values())
    penalty = 2 * (inertia_size - ibl_size)
    for differences in curves.values():
        differences["aic"] = Difference(*np.add(differences["aic"], penalty))
    for key, label, text, digits in (
        ("mse", "MSE", "Inertia lowers the MSE", 4),
        ("aic", "AIC", "Inertia lowers the AIC", 0),
        ("r", "r", "Plain IBL has the higher r", 3),
    ):
        parts = [_part(f"{label}({m})", found[key], digits) for m, found in curves.items()]
        yield Claim(f"{text} ({name} set)", parts)


def _range_of_p(study: Study) -> Claim:
    ibl = study.curves["estimation"]["ibl"]
    differences = {
        p: _msd_differences(curves, ibl, "estimation", study.seed)
        for p, curves in zip(SWEEP, study.sweep, strict=True)
        if 0.05 < p < 0.90
    }
    words = {Verdict.HOLDS: "lower", Verdict.FAILS: "higher", Verdict.CLOSE: "too close"}
    parts = []
    for name in _MSDS:
        verdicts = {p: below_zero(found[name]) for p, found in differences.items()}
        runs = [(verdict, list(ps)) for verdict, ps in groupby(verdicts, verdicts.__getitem__)]
        spans = [
            f"{words[verdict]} at {ps[0]:.2f}" + (f"\N{EN DASH}{ps[-1]:.2f}" if ps[1:] else "")
            for verdict, ps in runs
        ]
        parts.append(Part(name, "; ".join(spans), combined(verdicts.values())))
    return Claim("Inertia has the lower MSDs for every p between 0.05 and 0.90", parts)


def _second_trial(study: Study) -> Claim:
    human = tpt.human("competition").by_trial
    assert human is not None
    model = study.curves["competition"]["ibl-inertia"][1, :, 1].mean()
    return Claim(
        "At trial 2 IBL-Inertia alternates about 40% of the time, people 85% (competition set)",
        [_about("IBL-Inertia", model, 0.40), _about("People", human["a_rate"][2], 0.85)],
    )


def _human_alternation() -> Claim:
    rates = {name: tpt.human(name).by_problem["a_rate"].mean() for name in tpt.SETS}
    parts = [_about(f"{name.capitalize()} set", rate, 0.3) for name, rate in rates.items()]
    return Claim("The human A-rate is about 0.3", parts)


def _msd_differences(first: Curves, second: Curves, name: str, seed: int) -> dict[str, Difference]:
    rates = np.nanmean(first, axis=2), np.nanmean(second, axis=2), by_problem(tpt.human(name))
    return {
        label: msd_difference(rates[0][rows], rates[1][rows], rates[2][rows], seed)
        for label, rows in _MSDS.items()
    }


def _part(name: str, difference: Difference, digits: int = 4) -> Part:
    estimate, low, high = (fixed(value, digits, "+") for value in difference)
    return Part(name, f"{estimate} [{low}, {high}]", below_zero(difference))


def _about(name: str, rate: float, claimed: float) -> Part:
    return Part(
        name, f"{rate:.3f}", Verdict.HOLDS if abs(rate - claimed) <= ABOUT else Verdict.FAILS
    )
