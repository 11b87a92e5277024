"""Scoring policies on several tasks, with a third of each task's people held out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.core.display import Displayed, Table
from ibl_abm.core.errors import InputError
from ibl_abm.data.intervals import FEWEST_UNITS, ratio_interval
from ibl_abm.data.readers.files import listed
from ibl_abm.data.readers.reader import read_trials
from ibl_abm.data.trials import Trials
from ibl_abm.inference.compare import held_losses
from ibl_abm.inference.likelihood.replay import TRAIT_DRAWS, Likelihood
from ibl_abm.inference.method import FEWEST_PEOPLE, Method
from ibl_abm.inference.models import Model
from ibl_abm.inference.parallel import Workers
from ibl_abm.inference.population.result import POPULATION, PopulationFit
from ibl_abm.inference.result import Fit

MEAN = "mean of the tasks"

_INTERVALS = {"log_loss": ("low", "high"), "difference": ("difference_low", "difference_high")}


@dataclass(frozen=True)
class Task:
    """A task's trials, split by person.

    Attributes:
        held: Whether each choice is held out, by trial and row.
    """

    name: str
    likelihood: Likelihood
    held: Array

    @classmethod
    def of(cls, name: str, trials: Trials, seed: int) -> Self:
        """Hold out those whose number divides by 3. Groups and names are counted in order."""
        likelihood = Likelihood.of(trials, None, seed, None, TRAIT_DRAWS, None)
        data = likelihood.data
        numbers = pd.Series(data.by_row("participant")).infer_objects()
        if data.grid.unit != "person" or numbers.dtype.kind not in "iu":
            numbers = pd.Series(pd.factorize(data.units)[0] + 1)
        held = data.scored & (numbers % 3 == 0).to_numpy()
        fitted = len(set(data.people[0][(data.scored & ~held).any(axis=0)]))
        scored = len(set(data.units[held.any(axis=0)]))
        if fitted < FEWEST_PEOPLE or scored < FEWEST_UNITS:
            raise InputError(
                f"The task {name!r} has {scored} to score, whose number divides by 3, and {fitted} "
                f"to fit. It needs {FEWEST_UNITS} and {FEWEST_PEOPLE}. Give each task one file, "
                "with all its people numbered from 1."
            )
        return cls(name, likelihood, held)

    @cached_property
    def fitting(self) -> Likelihood:
        """The likelihood of the people who are not held out."""
        data = self.likelihood.data
        return replace(self.likelihood, data=data.scoring(data.scored & ~self.held))

    def fit(self, model: Model, workers: Workers, progress: bool = False) -> Fit:
        """Fit a population to the people who are not held out."""
        method = Method.of(model, self.fitting, POPULATION, workers, None)
        return method.whole_fit(self.fitting, workers, progress)

    def scores(self, fits: Mapping[str, Fit], workers: Workers) -> pd.DataFrame:
        """Return each fit's log-loss on the held-out people, and its difference from the first."""
        rows = self.held.any(axis=0)
        units = pd.factorize(self.likelihood.data.units[rows])[0]
        counts = np.bincount(units, self.held.sum(axis=0)[rows])
        losses = (held_losses(x, self.likelihood, self.held, workers) for x in fits.values())
        sums = [np.bincount(units, own.sum(axis=0)[rows]) for own in losses]
        return pd.DataFrame(
            {
                "task": self.name,
                "policy": name,
                **_estimate("log_loss", own, counts),
                **_estimate("difference", own - sums[0], counts),
                "parameters": len(fit.parameters),
                "converged": fit.converged,
            }
            for (name, fit), own in zip(fits.items(), sums, strict=True)
        )


class Findings(Displayed):
    """The scores and the populations of the tasks that are done."""

    FILES = "scores.csv", "populations.csv"

    def __init__(self) -> None:
        self.scores: list[pd.DataFrame] = []
        self.fits: dict[tuple[str, str], Fit] = {}

    def add(
        self, task: Task, models: Mapping[str, Model], workers: Workers, progress: bool
    ) -> None:
        """Fit and score the models on one more task."""
        fits = {name: task.fit(model, workers, progress) for name, model in models.items()}
        self.scores.append(task.scores(fits, workers))
        self.fits |= {(task.name, name): fit for name, fit in fits.items()}

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the scores, with their means if there are several tasks, and the populations."""
        scores = pd.concat(self.scores, ignore_index=True)
        if len(self.scores) > 1:
            scores = pd.concat([scores, _means(scores)], ignore_index=True)
        scores["low"] = scores["low"].clip(0)
        populations = {
            key: fit.population if isinstance(fit, PopulationFit) else pd.DataFrame()
            for key, fit in self.fits.items()
        }
        return scores, pd.concat(populations, names=["task", "policy"]).reset_index([0, 1])

    def parts(self) -> Iterator[str | Table]:
        """Yield the lines of text and the tables that are shown when the result is printed."""
        yield Table(self.tables()[0], "{:.4f}")
        yield f"A difference is the log-loss less that of {self.scores[0]['policy'][0]}."
        for (task, policy), fit in self.fits.items():
            yield from (f"{task}, {policy}: {caution}" for caution in fit.cautions)


def tasks_in(
    source: Path | Sequence[Path], seed: int, read: Callable[[Path], Trials] = read_trials
) -> list[Task]:
    """Return a task for each file of trials in some folders, patterns or paths."""
    paths = listed(source)
    stems = [path.stem for path in paths]
    names = stems if len(set(stems)) == len(stems) else list(map(str, paths))
    return [Task.of(name, read(x), seed) for name, x in zip(names, paths, strict=True)]


def _means(scores: pd.DataFrame) -> pd.DataFrame:
    """Return each policy's mean over the tasks, whose people are taken to be different people."""
    by_policy = scores.groupby("policy", sort=False)
    found: dict[str, Any] = {}
    for name, (low, high) in _INTERVALS.items():
        squares = ((scores[high] - scores[low]) / 2) ** 2
        margin = np.sqrt(squares.groupby(scores["policy"], sort=False).sum()) / by_policy.size()
        mean = by_policy[name].mean()
        found |= {name: mean, low: mean - margin, high: mean + margin}
    found |= {
        "parameters": by_policy["parameters"].max(),
        "converged": by_policy["converged"].all(),
    }
    return pd.DataFrame(found).reset_index().assign(task=MEAN)[scores.columns]


def _estimate(name: str, sums: Floats, counts: Array) -> dict[str, float]:
    found = np.ravel(ratio_interval(sums, counts)).tolist()
    return dict(zip((name, *_INTERVALS[name]), found, strict=True))
