"""Refitting `ibl-adaptive` on the estimation set, and cross-validating it and its parts."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ibl_abm import tpt
from ibl_abm.core.errors import InputError
from ibl_abm.core.random import child_seed
from ibl_abm.data.trials import Trials
from ibl_abm.engine.policy import Policy
from ibl_abm.inference.calibrate import SCORING_PEOPLE
from ibl_abm.inference.parallel import Workers
from ibl_abm.policies.adaptive import AdaptiveIBL
from ibl_abm.simulation.model import Simulation
from ibl_abm.studies.joint import JointFit
from ibl_abm.studies.replication.study import Curves, curves_of
from ibl_abm.studies.scoring import log_losses, resampled, with_intervals

FOLDS = 5
WHOLE = "whole model"

PARTS = {
    "without blended values": ("precision", "disappointment", "decay", "temperature"),
    "without novelty": ("novelty",),
    "without persistence": ("persistence",),
    "without habit": ("habit",),
    "without steadiness": ("steadiness", "restlessness"),
    "without disappointment": ("disappointment",),
}
"""The parameters that go with each part. Its weights become 0, and the rest are fitted anew."""

_WEIGHTS = ("precision", "novelty", "persistence", "habit", "steadiness", "disappointment")
# Round numbers, so that no fit starts from what the held-out problems gave.
_START = AdaptiveIBL(0.5, 1, 1, 1, 1, 1, 0.5, 0.5, 0.1, 1)


class HeldOut(NamedTuple):
    """A fit, and what it gives on the problems that it left out."""

    policy: Policy
    curves: Curves | None
    losses: pd.Series | None


def check_estimation(people: Trials) -> None:
    """Raise unless these are the raw trials of the estimation set."""
    ours, shipped = people.rates().by_problem, tpt.human("estimation").by_problem
    if ours.shape != shipped.shape or not np.allclose(ours, shipped, atol=1e-4):
        raise InputError("These are not the TPT's estimation trials. Give RawDecExpEst.zip.")


def refit(
    people: Trials, parts: bool, seed: int, workers: Workers, progress: bool
) -> tuple[Policy, pd.DataFrame]:
    """Return the model fitted to all problems, and cross-validated scores with their intervals."""
    check_estimation(people)
    labels = np.random.default_rng(seed).permutation(60) + 1
    folds = [sorted(fold.tolist()) for fold in np.array_split(labels, FOLDS)]
    models: Mapping[str, Sequence[str]] = {WHOLE: (), **(PARTS if parts else {})}
    tasks = [((), []), *((without, fold) for without in models.values() for fold in folds)]
    results = workers.map(partial(_fitted, people, seed), tasks)
    whole, *rest = tqdm(results, "Fitting", len(tasks), leave=False, disable=not progress)
    order, scores = np.argsort(np.concatenate(folds)), {}
    for number, model in enumerate(models):
        own = rest[number * FOLDS : (number + 1) * FOLDS]
        curves = np.concatenate([np.asarray(x.curves) for x in own], axis=1)[:, order]
        losses = pd.concat([pd.Series(x.losses) for x in own]).sort_index()
        scores[model] = resampled(curves, losses, "estimation", seed)
    return whole.policy, with_intervals(scores, WHOLE)


def _fitted(people: Trials, seed: int, task: tuple[Sequence[str], list[int]]) -> HeldOut:
    without, held = task
    problems = dict(enumerate(tpt.problems("estimation"), start=1))
    kept = {label: problem for label, problem in problems.items() if label not in held}
    start = _START.replace(**{name: 0 for name in without if name in _WEIGHTS})
    free = [name for name in start.ranges if name not in without]
    policy = JointFit(start, free, kept, people.where(problem=list(kept)), seed).run()
    if not held:
        return HeldOut(policy, None, None)
    tested = {label: problems[label] for label in held}
    trials = Simulation(tested, policy, SCORING_PEOPLE, rng=child_seed(seed, held[0], 0)).run()
    return HeldOut(policy, curves_of(trials), log_losses(policy, people.where(problem=held), seed))
