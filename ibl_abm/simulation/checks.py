"""Checks for policies and problems, which catch the mistakes that a run would not notice."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.core.errors import InputError
from ibl_abm.engine.batch import Batch, Cohort, Rule
from ibl_abm.engine.policy import Policy, checked_policy
from ibl_abm.engine.problem import Problem, checked_problem
from ibl_abm.engine.roster import Roster
from ibl_abm.policies.simple import RandomChoice
from ibl_abm.problems.gridworld import Gridworld
from ibl_abm.problems.risky_safe import RiskySafe
from ibl_abm.simulation.model import Simulation
from ibl_abm.simulation.networks import is_graph

_PEOPLE, _TRIALS = 12, 25
# Gains; losses; and one outcome only, which makes ties and gaps of zero.
_PROBLEMS = (RiskySafe(4, 0.8, 0, 3), RiskySafe(0, 0.9, -10, -1), RiskySafe(1, 0.5, 1, 1))
_CORRIDOR = Gridworld(["S.a"], {"a": 1}, limit=8, step_cost=0.1, wall_cost=0.2)

Build = Callable[[list[Any]], Simulation]


def check_policy(
    policy: Policy,
    problems: Problem | Sequence[Problem] = _PROBLEMS,
    scenario: type[Simulation] = Simulation,
    **settings: Any,
) -> None:
    """Test a policy for mistakes that an ordinary run would not show.

    The policy must give the same results for the same seed, leave its own lists and dicts
    unchanged, treat each participant independently of the others, run at both ends of each bounded
    parameter range, and allow being sent to other cores. If all is well, nothing is returned or
    printed.

    Args:
        policy: The policy to test.
        problems: The problems to test the policy on. The default is three problems with the options
            "risky" and "safe", or a small maze if the policy has a credit rule.
        scenario: The class of the simulation, for a policy that needs its network or attributes.
        **settings: Further arguments of `Simulation`, such as `feedback` or `network`.

    Raises:
        InputError: If the policy fails a test. The message says what to change. An error in the
            policy's own code keeps its type.

    Examples:
        >>> from ibl_abm import RandomChoice, check_policy
        >>> check_policy(RandomChoice())
    """
    checked_policy(policy, "check_policy: policy")
    sizes = _sizes(_PEOPLE, scenario, settings)
    problems = _CORRIDOR if problems is _PROBLEMS and policy.revisers else problems
    _check(policy, lambda policies: scenario(problems=problems, policy=policies, **sizes))
    if policy.revisers:
        runs = [Simulation(_CORRIDOR, policy, people, _TRIALS, rng=0) for people in (1, 100)]
        for run in runs:
            run.run()
        alone, among = (run.participant_in(0).memory.to_frame()["outcome"] for run in runs)
        if len(alone) != len(among) or not np.allclose(alone, among):
            raise _fault(
                policy,
                "lets one participant's credit depend on who else ends an episode. Give sums, "
                "means and maxima an axis: axis=0 is the steps.",
            )


def check_problem(
    problem: Problem, scenario: type[Simulation] = Simulation, **settings: Any
) -> None:
    """Test a problem for mistakes that an ordinary run would not show.

    The problem gets the same tests as a policy in `check_policy`. It must also not pay more than
    its `highest_outcome` on more than 0.5% of random choices. If all is well, nothing is returned
    or printed.

    Args:
        problem: The problem to test.
        scenario: The class of the simulation, for a problem that needs its network or attributes.
        **settings: Further arguments of `Simulation`, such as `trials` or `network`.

    Raises:
        InputError: If the problem fails a test. The message says what to change. An error in the
            problem's own code keeps its type.
    """
    people = _PEOPLE * checked_problem(problem, "check_problem: problem").players
    sizes = _sizes(people, scenario, {"policy": RandomChoice(), **settings})
    _check(problem, lambda problems: scenario(problems=problems, **sizes))
    if settings.get("network", scenario.network) is None:
        sizes["participants"] *= 40
    outcomes = scenario(problems=[problem], **sizes).run().to_frame()["outcome"]
    declared = problem.stated_highest
    # An unbounded distribution declares its .999 quantile.
    if declared is not None and (outcomes > declared).mean() > 0.005:
        raise _fault(
            problem,
            f"paid {outcomes.max():g}, above its highest_outcome. Increase highest_outcome.",
        )


def _sizes(people: int, scenario: type[Simulation], settings: dict[str, Any]) -> dict[str, Any]:
    network = settings.get("network", scenario.network)
    people = (
        people if network is None else len(network) if is_graph(network) else scenario.participants
    )
    return {"participants": people, "trials": _TRIALS, "rng": 0} | settings


def _check(rule: Rule, build: Build) -> None:
    before = _snapshot(rule)
    first, second = build([rule]), build([rule])
    same = first.run().to_frame().equals(second.run().to_frame())
    if _snapshot(rule) != before:
        raise _fault(
            rule,
            "changes a list or dict of its own, which all participants share. Work from the "
            "participant's history, or keep a running state.",
        )
    if not same:
        raise _fault(
            rule,
            "gives different results with one seed. Draw from participant.rng or from the batch, "
            "never from `random` or `np.random`, and keep nothing in global variables.",
        )
    _check_rows_apart(rule, first)
    for name, value, variant in _at_bounds(rule):
        try:
            build([variant]).run()
            build([rule, variant]).run()
        except Exception as error:
            error.add_note(
                f"This was with {name}={value:g}, which calibration may try, alone and beside "
                "other values. Make the code work for this value, or narrow the range."
            )
            raise
    try:
        cloudpickle.dumps(rule)
    except Exception as error:
        raise _fault(rule, f"cannot be sent to other cores: {error}. Remove that object.") from None


def _check_rows_apart(rule: Rule, played: Simulation) -> None:
    """Raise if the results for half of the rows change when the other half is left out."""
    rows = np.arange(played.engine.history.rows)
    roster: Any = (
        played.engine.population.policies
        if isinstance(rule, Policy)
        else played.engine.population.problems
    )
    history = played.engine.history
    if history.places.version or (history.has_episodes and isinstance(rule, Problem)):
        return  # their earlier trials cannot be asked about again
    for trial in {1, min(2, played.trial), played.trial}:
        half = rows[len(rows) // 2 :]
        whole, part = (_answer(roster, some, trial) for some in (rows, half))
        if not np.allclose(whole[:, half], part):
            raise _fault(
                rule,
                f"lets one participant's result depend on who else is in the batch, on trial "
                f"{trial}. Give sums, means and maxima an axis: axis=0 is options or trials.",
            )


def _answer(roster: Roster[Any], rows: Array, trial: int) -> Floats:
    ((rule, _),) = roster.stacked(rows)
    batch = Batch(Cohort(roster.history, rows, roster.purpose), trial)
    answer = rule.probabilities(batch) if isinstance(rule, Policy) else rule.payoffs(batch)
    return batch.by_option(answer)


def _at_bounds(rule: Rule) -> Iterator[tuple[str, float, Rule]]:
    for name, limits in rule.ranges.items():
        if limits.bounded and rule.parameters[name] is not None:
            for value in (limits.low, limits.high):
                yield name, value, rule.replace(**{name: value})


def _snapshot(rule: Rule) -> str:
    """Describe the containers that a rule could be changing."""
    held = [
        value
        for part in rule.parts()
        for name, value in (*vars(part).items(), *vars(type(part)).items())
        if not (name.startswith("__") or type(getattr(type(part), name, None)) is cached_property)
    ]
    return repr([x for x in held if isinstance(x, list | dict | set | np.ndarray)])


def _fault(rule: Rule, text: str) -> InputError:
    return InputError(f"{type(rule).__name__} {text}")
