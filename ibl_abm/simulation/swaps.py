"""The settings of a simulation that may be assigned in mid-run."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Floats
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import Range
from ibl_abm.core.random import Purpose
from ibl_abm.core.schedules import checked_feedback
from ibl_abm.engine.history import History
from ibl_abm.engine.policy import Policy
from ibl_abm.engine.problem import Problem
from ibl_abm.engine.random_play import is_declared, priors_of
from ibl_abm.engine.roster import Roster
from ibl_abm.memory.priors import one_prior
from ibl_abm.simulation import settings
from ibl_abm.simulation.collector import DataCollector
from ibl_abm.simulation.names import overridden
from ibl_abm.simulation.settings import CHANGEABLE, FIXED, Policies, Problems
from ibl_abm.simulation.social import Social

_NEAR_MISSES = {"problem": "problems", "policies": "policy"}
_GUARDED = {*FIXED, *CHANGEABLE, *_NEAR_MISSES}


class SettledPrior:
    """The value of `prior` while it is unset. A property would stop a scenario from setting it."""

    def __get__(self, simulation: Swappable | None, owner: type) -> Any:
        if simulation is None or "engine" not in vars(simulation):
            return None
        history, labels = simulation.engine.history, simulation.engine.population.labels.tolist()
        priors = np.broadcast_to(history.priors.of_problems, history.rows)
        by_problem = dict(zip(labels, priors[:: simulation.participants].tolist(), strict=False))
        return by_problem if (prior := one_prior(priors)) is None else prior


class Swappable(Social):
    """Checks each assignment, and passes it on to the engine."""

    _is_open_ended: bool

    # Properties would be hidden by a scenario's class attributes of the same names.
    def __setattr__(self, name: str, value: Any) -> None:
        if name not in _GUARDED or "engine" not in vars(self):
            super().__setattr__(name, value)
            if name == "datacollector" and isinstance(value, DataCollector):
                self._seating.on_leaving = value.attach(self)
        elif name in CHANGEABLE:
            self.__dict__[name] = getattr(self, f"_set_{name}")(value, type(self).__name__)
            if name == "prior" and value is None:  # an unset prior, which the class works out
                del self.__dict__[name]
        elif name in FIXED:
            raise InputError(f"{name} cannot change once a simulation is made. Make a new one.")
        else:
            raise InputError(f"Assigning {name} would have no effect. Assign {_NEAR_MISSES[name]}.")

    def _set_policy(self, policy: Policies, place: str) -> Policies:
        keys, policies, which = self._dealt(policy, place)
        policies = [overridden(each, "policy", self) for each in policies]
        self.engine.population.set_policies(policies, which)
        if keys:
            return frozendict(zip(keys, policies, strict=True))
        return tuple(policies) if not isinstance(policy, Policy) else policies[0]

    def _set_problems(self, problems: Problems, place: str) -> Problems:
        history, population = self.engine.history, self.engine.population
        labelled, labels = settings.labelled_problems(problems, place), population.labels.tolist()
        if isinstance(problems, Mapping) and labelled.keys() == set(labels):
            labelled = {label: labelled[label] for label in labels}
        elif isinstance(problems, Mapping) or len(labelled) != len(labels):
            raise InputError(
                f"{place} was given the problems {list(labelled)} in place of {labels}. "
                "Give one new problem for each old one, under the same labels."
            )
        labelled = {key: overridden(x, "problem", self) for key, x in labelled.items()}
        settings.shared_options(labelled, history.options)
        players = settings.shared_players(labelled, place)
        settings.check_groups(self.participants, players, population.matching, place)
        has_begun = history.completed or history.places.version
        roles = list((next(iter(labelled.values())).roles or {}).items())
        if has_begun and (players, roles) != (history.players, [*(population.roles or {}).items()]):
            raise InputError(
                f"{place}: groups cannot change in mid-run. "
                "Give problems with the same number of players, and the same roles."
            )
        if settings.has_episodes(labelled, place) != history.has_episodes and history.completed:
            raise InputError(f"{place}: episodes cannot begin or stop in mid-run. Make a new run.")
        population.set_problems(listed := tuple(labelled.values()))
        if not history.completed:
            history.players = players
            history.mean_outcomes = partial(_mean_outcomes, history, listed)
            known = all(is_declared(problem, history.planned) for problem in listed)
            settle = partial(priors_of, listed, history.planned, history.places.problems)
            history.priors.settle_by(settle, known)
        # They are frozen, since a change in place would go unnoticed.
        return frozendict(labelled) if isinstance(problems, Mapping) else listed

    def _set_trials(self, trials: int, place: str) -> int:
        history = self.engine.history
        limits = Range(max(history.completed, 1), settings.TRIALS.high, whole=True)
        trials = int(limits.check(trials, f"{place}: trials"))
        settings.check_size(history.rows, trials)
        self._is_open_ended &= "datacollector" not in vars(self)  # it is being made
        history.planned, self.running = trials, history.completed < trials
        return trials

    def _set_feedback(self, feedback: Any, place: str) -> Any:
        return checked_feedback(feedback, place)

    def _set_prior(self, prior: float | None, place: str) -> float | None:
        if prior is None and (given := self.engine.history.priors.given):
            raise InputError(
                f"{place}: the prior was set to {given[max(given)]}, and cannot be unset. Assign "
                "another number, or make a new simulation."
            )
        if prior is None:
            return None
        prior = float(Range().check(prior, f"{place}: prior"))
        self.engine.history.priors.give(self.engine.history.completed + 1, prior)
        return prior

    def _set_record(self, names: Sequence[str], place: str) -> tuple[str, ...]:
        names = [names] if isinstance(names, str) else names
        if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
            raise InputError(f"{place}: record is {names!r}. Give names, such as ['inertia'].")
        return tuple(names)


def _mean_outcomes(history: History, first: Sequence[Problem]) -> Floats:
    problems = Roster(history, Purpose.PROBLEM, first, history.places.problems)
    means = np.empty(history.rows)
    for problem, rows in problems.stacked(np.arange(len(means))):
        means[rows] = np.nan if problem.mean_outcome is None else problem.mean_outcome
    return means
