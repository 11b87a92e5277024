"""What Dutt and Gonzalez (2012) said they would try next."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ibl_abm import tpt
from ibl_abm.core.distributions import Uniform
from ibl_abm.core.parameters import parameter
from ibl_abm.core.random import child_seed
from ibl_abm.data.trials import Trials
from ibl_abm.engine.policy import Policy
from ibl_abm.engine.problem import Problem
from ibl_abm.inference.calibrate import SCORING_PEOPLE, calibrate_recipe
from ibl_abm.inference.parallel import Workers
from ibl_abm.policies.i_saw import ISAW
from ibl_abm.policies.presets import preset
from ibl_abm.problems.gambles import Gambles, ProbabilityLearning
from ibl_abm.problems.variants import Markov
from ibl_abm.simulation.model import Simulation
from ibl_abm.simulation.recipe import Recipe
from ibl_abm.studies.adaptive import check_estimation
from ibl_abm.studies.replication.study import Curves, simulated
from ibl_abm.studies.scoring import log_losses, resampled, with_intervals

STANDARD, OURS = "ibl-inertia", "ibl-adaptive"
MODELS = (
    "ibl",
    STANDARD,
    "ibl-surprise",
    "ibl-expectation",
    "i-saw",
    "explorative-sampler",
    "normalized-rl",
    OURS,
)
EVENTS = ("safe", "risky, paid high", "risky, paid low")
OUTCOME_COUNTS, SWITCH_RATES = (2, 3, 5, 9, 17), (0, 0.01, 0.03, 0.1, 0.3)
DRAWS, TRAIT_DRAWS = 64, 16

_CALIBRATION, _SCORING, _REPEATS, _TASKS = range(4)


class Estimation(Simulation):
    """The estimation set, at the size that calibration runs fastest."""

    problems = tpt.problems("estimation")
    human = tpt.human("estimation")
    participants = 100


class ISAWTraits(Estimation):
    """I-SAW's traits are uniform from 0, so what can be calibrated is their upper ends."""

    most_explore = parameter(0.24, low=0, high=1)
    most_weight = parameter(1, low=0, high=1)
    most_recency = parameter(0.12, low=0, high=1)
    most_p = parameter(1, low=0, high=1)

    def policy(self) -> Policy:
        traits: list[Any] = [Uniform(0, getattr(self, name)) for name in self.ranges]
        return ISAW(*traits)


@dataclass(frozen=True)
class InertiaStudy:
    """All that was found.

    Attributes:
        policies: By model, with their calibrated values.
        curves: By TPT set and model.
        scores: By set, model and measure, with paired differences from IBL-Inertia.
        repeats: By model, or "people", the share of choices repeated after each event.
        tasks: By model, task and level, the rates on the new tasks.
    """

    seed: int
    policies: dict[str, Policy]
    curves: dict[str, dict[str, Curves]]
    scores: pd.DataFrame
    repeats: pd.DataFrame
    tasks: pd.DataFrame


def run_inertia(people: Trials | None, seed: int, workers: Workers, progress: bool) -> InertiaStudy:
    """Run it all. Without people's raw trials there is no log-loss."""
    if people is not None:
        check_estimation(people)
    policies = {name: _calibrated(name, seed, workers, progress) for name in MODELS}
    results = workers.map(partial(_further, people, seed), list(policies.values()))
    shown = tqdm(results, "Testing", len(policies), leave=False, disable=not progress)
    losses, repeats, tasks = (dict(zip(policies, x, strict=True)) for x in zip(*shown, strict=True))
    curves, scores = {}, {}
    for index, name in enumerate(tpt.SETS):
        found = simulated(
            name, [*policies.values()], SCORING_PEOPLE, (seed, _SCORING, index), workers, progress
        )
        curves[name] = dict(zip(policies, found, strict=True))
        own = {
            x: resampled(curves[name][x], None if index else losses[x], name, seed)
            for x in policies
        }
        scores[name] = with_intervals(own, STANDARD)
    if people is not None:
        repeats = {"people": _repeats(people), **repeats}
    return InertiaStudy(
        seed,
        policies,
        curves,
        _joined(scores, "set"),
        _joined(repeats, "model"),
        _joined(tasks, "model"),
    )


def _calibrated(name: str, seed: int, workers: Workers, progress: bool) -> Policy:
    if name == OURS:  # it was fitted to single choices too, by a study of its own
        return preset(name)
    recipe, free = Recipe(Estimation, {"policy": name}), None
    if name == "i-saw":
        recipe, free = Recipe(ISAWTraits), list(ISAWTraits.ranges)
    own_seed = child_seed(seed, _CALIBRATION, MODELS.index(name))
    found = calibrate_recipe(recipe, None, free, "cma", own_seed, workers, progress)
    if found.interrupted:
        raise KeyboardInterrupt
    policy: Policy = found.policy
    return policy


def _further(
    people: Trials | None, seed: int, policy: Policy
) -> tuple[Any, pd.DataFrame, pd.DataFrame]:
    losses = None
    if people is not None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The likelihood is approximate")  # the report says so
            draws = {"draws": DRAWS, "trait_draws": TRAIT_DRAWS}
            losses = log_losses(policy, people, seed, scenario=Estimation, **draws)
    repeats = _repeats(
        Estimation(policy=policy, participants=200, rng=child_seed(seed, _REPEATS)).run()
    )
    return losses, repeats, pd.DataFrame(_on_tasks(policy, child_seed(seed, _TASKS)))


def _repeats(trials: Trials) -> pd.DataFrame:
    """Return how often the next choice is the same, with an interval over problems."""
    high = dict(enumerate((problem.high for problem in tpt.problems("estimation")), start=1))
    frame = trials.to_frame()
    events = np.where(
        frame["choice"] == "safe", 0, 2 - (frame["outcome"] == frame["problem"].map(high))
    )
    # Problems stand in for participants, so that the interval is over them.
    rows = frame.groupby(["participant", "problem"]).ngroup()
    after = frame[["trial", "choice", "outcome"]].assign(
        participant=frame["problem"], problem=rows, after=np.roll(events, 1)
    )
    changes = Trials(after).a_rate("after", interval=0.95)
    repeated = {
        "repeated": 1 - changes["rate"],
        "low": 1 - changes["high"],
        "high": 1 - changes["low"],
    }
    return pd.DataFrame(repeated).assign(after=[EVENTS[event] for event in changes.index])


def _on_tasks(policy: Policy, seed: int) -> Iterator[dict[str, Any]]:
    def gamble(count: float) -> Problem:
        amounts = np.linspace(-1, 1, int(count))
        return Gambles({"risky": list(10 + 4 * amounts / amounts.std()), "safe": 10})

    def restless(switch: float) -> Problem:
        return Markov(ProbabilityLearning(reward=10), {"p_left": (0.8, 0.2)}, switch)

    tasks = (("outcomes", gamble, OUTCOME_COUNTS), ("switch rate", restless, SWITCH_RATES))
    for task, make, levels in tasks:
        for level in levels:
            record = ["p_left"] if make is restless else []
            trials = Simulation([make(level)], policy, 2000, record=record, rng=seed).run()
            frame = trials.to_frame()
            first = frame["choice"] == trials.options[0]
            share = (first == (frame["p_left"] > 0.5) if record else first).mean()
            yield {"task": task, "level": level, "share": share, "a_rate": trials.a_rate()}


def _joined(tables: Mapping[str, pd.DataFrame], column: str) -> pd.DataFrame:
    return pd.concat(tables, names=[column, None]).reset_index(column).reset_index(drop=True)
