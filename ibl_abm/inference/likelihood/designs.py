"""A scenario laid over the people and problems of a table of trials."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError, require_known
from ibl_abm.core.random import Seed, child_seed, settle_seed
from ibl_abm.data.facts import PRIOR
from ibl_abm.data.trials import Trials
from ibl_abm.engine.history import History
from ibl_abm.engine.policy import Policy
from ibl_abm.engine.problem import Problem, checked_problem
from ibl_abm.inference.likelihood.assignment import Assignment, Fitted, assigned
from ibl_abm.inference.likelihood.dataset import Dataset
from ibl_abm.inference.likelihood.observed import OBSERVED, observed_scenario
from ibl_abm.policies.noisy import LastingLapse
from ibl_abm.policies.presets import preset
from ibl_abm.simulation.loading import load_recipe
from ibl_abm.simulation.model import Simulation
from ibl_abm.simulation.participant import Participant
from ibl_abm.simulation.recipe import Recipe

Scenario = type[Simulation] | str

_STAND_INS = 500  # for each problem, or fewer if there are over 40 problems


def scenario_for(scenario: Scenario, data: Dataset) -> tuple[Recipe, Dataset]:
    """Return a scenario, and the data with its options and what its problems say of themselves."""
    recipe = load_recipe(observed_scenario(data) if scenario == OBSERVED else scenario, {})
    name, any_policy = (
        recipe.scenario.__name__,
        {} if recipe.scenario.policy else {"policy": "random"},
    )
    with recipe.with_settings(any_policy).built(0) as simulation:
        options, labels = simulation.options, simulation.engine.population.labels.tolist()
        means = simulation.engine.history.mean_outcomes()[:: simulation.participants]
        history = simulation.engine.history
        priors = np.broadcast_to(history.prior_at(1), history.rows)[:: simulation.participants]
        is_given = bool(history.priors.given)
    if not set(data.grid.options) <= set(options):
        raise InputError(
            f"{name} has the options {options}, and the trials {data.grid.options}. "
            "Give the options the same names in the scenario and in the trials."
        )
    if lacking := set(data.by_row("problem").tolist()) - set(labels):
        raise InputError(
            f"{name} has no problem {lacking.pop()!r}. Label its problems as the trials do."
        )
    codes = np.array([*map(options.index, data.grid.options), -1], data.grid.choices.dtype)
    grid = replace(data.grid, options=options, choices=codes[data.grid.choices])
    places = [labels.index(label) for label in data.by_row("problem").tolist()]
    if scenario != OBSERVED:  # whose priors would make one person's depend on the others' outcomes
        carried = np.isfinite(data.priors) & (not is_given)
        grid = grid.with_column(PRIOR, np.where(carried, data.priors, priors[places]))
    return recipe, replace(data, grid=grid, mean_outcomes=means[places])


def has_code(recipe: Recipe) -> bool:
    """Return whether a scenario does more than list its problems."""
    cls = recipe.scenario
    hooks = ("before_trial", "after_trial", "step", "__init__")
    own = any(getattr(cls, name) is not getattr(Simulation, name) for name in hooks)
    return own or cls.participant_class is not Participant


def for_hooks(policy: Policy) -> Policy:
    """Return the policy that a scenario is to hold: the user's, without a fit's lapse."""
    return policy.base if isinstance(policy, LastingLapse) else policy


def seated(recipe: Recipe, data: Dataset, policy: Policy, seed: int) -> tuple[Simulation, Array]:
    """Return a simulation with room for all rows of the data, and where each of those sits."""
    problems = pd.Series(data.by_row("problem"))
    seats = problems.groupby(problems).cumcount().to_numpy()
    sizes = {
        "policy": policy,
        "participants": int(seats.max()) + 1,
        "trials": max(int(data.lengths.max()), len(data.grid.choices)),
    }
    simulation = recipe.with_settings(sizes).build(seed)
    places = pd.Index(simulation.engine.population.labels, tupleize_cols=False).get_indexer(
        pd.Index(problems)
    )
    return simulation, places * simulation.participants + seats


def simulate_like(
    trials: Trials, policy: Assignment, scenario: Scenario | None = None, rng: Seed = None
) -> Trials:
    """Simulate an experiment again, with a policy in the place of each real person.

    Each simulated person plays the same problems, for the same number of trials, as the real
    person. The same options are on offer, and the same choices are forced. A person's traits
    (parameters drawn from a distribution) are the same in all of that person's problems.

    Args:
        trials: The trials whose design is copied. A column is kept if its value does not change
            within one person's problem.
        policy: A policy, the name of a preset, a `PolicyBy`, or the result of `fit`. The result of
            `fit` supplies its own lapse, and also its scenario unless you give another.
        scenario: The scenario that decides what the options pay. The default is "observed", which
            takes the payoffs from `trials`. If the trials record what every option would have paid
            each person, those payoffs are used. Otherwise, each option pays a random one of the
            outcomes that it paid in the trials.
        rng: The seed of the random draws. By default a new seed is drawn.

    Returns:
        The simulated `Trials`, with the same labels for participants and problems as in `trials`.

    Raises:
        InputError: If the scenario lacks an option or a problem of the trials, if a `PolicyBy` has
            no policy for someone, if the outcomes were delayed, or if "observed" cannot rebuild the
            task. It cannot rebuild a game, a sampling task or a task with situations.

    Examples:
        >>> from ibl_abm import IBL, load_scenario, simulate_like
        >>> people = load_scenario("rare-events")(participants=2, trials=10, rng=1).run()
        >>> simulated = simulate_like(people, IBL(), "rare-events", rng=2)
        >>> len(simulated.to_frame()) == len(people.to_frame())
        True
    """
    data, seed = Dataset.of(trials), settle_seed(rng)
    fitted = policy.conditions if isinstance(policy, Fitted) else {}
    recipe, data = scenario_for(scenario or fitted.get("scenario") or OBSERVED, data)
    (policies, which), lapse = assigned(policy, data), fitted.get("lapse", 0.0)
    if not has_code(recipe) or len(policies) == 1:
        parts = [_simulated(recipe, data, policies, which, lapse, seed)]
    else:  # its hooks expect `self.policy` to be one policy
        parts = [
            _simulated(
                recipe,
                own := data.part(which == at),
                [one],
                own.ids * 0,
                lapse,
                child_seed(seed, at),
            )
            for at, one in enumerate(policies)
        ]
    return parts[0] if len(parts) == 1 else Trials.concat(parts)


def scenario_like(trials: Trials, problem: Problem | None = None) -> type[Simulation]:
    """Make a scenario of the task that people played, to step, sweep or show in the browser app.

    The scenario has the problems, the feedback and the number of trials of the data. Each simulated
    participant stands in for one of the people, in turn, and gets that person's offers, forced
    choices and length. The policy is the preset "ibl-inertia" unless you give another.

    Args:
        trials: The trials whose task is copied.
        problem: A problem that decides what the options pay, in all the problems of the data. By
            default the payoffs come from `trials`, as in `simulate_like`.

    Returns:
        A subclass of `Simulation`.

    Raises:
        InputError: If `problem` has other options than the trials, or the task cannot be rebuilt.
            A game, a sampling task and a task with situations cannot be rebuilt.

    Examples:
        >>> from ibl_abm import IBL, load_scenario, scenario_like
        >>> people = load_scenario("habit")(participants=30, trials=40, rng=1).run()
        >>> simulation = scenario_like(people)(policy=IBL(), rng=2)
        >>> simulation.participants, simulation.trials, simulation.options
        (510, 40, ('risky', 'safe'))
    """
    data = Dataset.of(trials)
    if problem is not None and checked_problem(problem, "problem").options != data.grid.options:
        raise InputError(
            f"The problem has the options {problem.options}, and the trials {data.grid.options}. "
            "Give the problem the options of the trials, in the same order."
        )
    labels = data.by_row("problem")
    people = pd.Series(labels).groupby(labels).indices
    most = max(map(len, people.values()))

    class YourTask(observed_scenario(data, problem)):  # type: ignore[misc]
        """Does the model choose as your people did, on the task that they played?"""

        policy = preset("ibl-inertia")
        participants = most * -(-min(_STAND_INS, 40 * _STAND_INS // len(people) + 1) // most)

        def __init__(self, **settings: Any) -> None:
            super().__init__(**settings)
            history = self.engine.history
            own = self.engine.population.labels.tolist()
            require_known("problem", own, people, "The trials")
            rows = [np.resize(people[label], self.participants) for label in own]
            history.people = np.arange(history.rows)
            _impose(copied := data.taking(np.concatenate(rows)), history, history.people)
            # Those who played the most trials go on, if the run is made longer.
            self._lengths = np.where(copied.lengths < data.lengths.max(), copied.lengths, 0)

        def after_trial(self, trial: int) -> None:
            if len(rows := np.flatnonzero(self._lengths == trial)):
                self.engine.history.end(rows, trial)

    return YourTask


def _simulated(
    recipe: Recipe, data: Dataset, policies: list[Policy], which: Array, lapse: float, seed: int
) -> Trials:
    lapses = np.array([x.lapse if isinstance(x, LastingLapse) else lapse for x in policies])
    policies = list(map(for_hooks, policies))
    simulation, rows = seated(recipe, data, policies[0], seed)
    history = simulation.engine.history
    if len(policies) > 1:
        dealt = np.zeros(history.rows, int)
        dealt[rows] = which
        simulation.engine.population.set_policies(policies, dealt)
    if lapses.any():
        history.lapses = np.zeros(history.rows)
        history.lapses[rows] = lapses[which]
    history.people = np.zeros(history.rows, int)
    history.people[rows] = pd.factorize(data.by_row("participant"))[0]
    _impose(data, history, rows)
    played = simulation.run()
    grid = played.grid.taking(min(simulation.trial, len(data.scored)), rows)
    if "forced" in data.grid.columns:
        grid.columns["forced"] = (data.grid.columns["forced"] == 1)[: len(grid.choices)]
    for name in data.grid.names:
        if (
            name.startswith(("open_", "forgone_")) or name == "feedback"
        ):  # the simulation has its own
            continue
        if name == "participant" or name not in grid.names:
            try:
                grid.columns[name] = data.by_row(name)[None, :]
            except InputError:  # it varies by trial, and so belongs to the real people
                continue
    if history.last_trial is None:
        grid = grid.keeping(np.logical_or.accumulate(data.scored[::-1])[::-1])
        if data.grid.present is not None:  # trials that a filter hides are played, but not given
            grid = grid.keeping(data.grid.present | (data.grid.choices < 0))
    return Trials(grid.keeping(data.counted), info=played.info)


def _impose(data: Dataset, history: History, rows: Array) -> None:
    """Give a simulation's rows the forced choices and the offers of the design."""
    data.dictate(history, rows)
    if (data.choices_open < len(history.options)).any():
        history.offered = np.ones((history.planned, len(history.options), history.rows), bool)
        for now in range(min(len(data.scored), history.planned)):
            history.offered[now][:, rows] = data.open_on(now)
