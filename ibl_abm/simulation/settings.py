"""Checks on what a simulation is given, and the limits of its size."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from ibl_abm.core.errors import InputError, require_known
from ibl_abm.core.parameters import Range
from ibl_abm.data.grid import MAX_CELLS
from ibl_abm.engine.history import Option, checked_options
from ibl_abm.engine.policy import Policy, checked_policy
from ibl_abm.engine.problem import Problem, checked_problem
from ibl_abm.problems.episodic import Episodic

Problems = Problem | Sequence[Problem] | Mapping[Any, Problem]
Policies = Policy | Sequence[Policy] | Mapping[str, Policy]

REPORTERS = ("model_reporters", "agent_reporters", "agenttype_reporters")
SOCIAL = ("matching", "observe", "network")
FIXED = ("participants", "episodes", "participant_class", *REPORTERS)
CHANGEABLE = ("trials", *SOCIAL, "problems", "policy", "feedback", "prior", "record")
ARGUMENTS = (*FIXED, *CHANGEABLE, "rng")

PARTICIPANTS = Range(1, 10_000_000, whole=True)
TRIALS = Range(1, 100_000, whole=True)


def labelled_problems(problems: Any, place: str) -> dict[Hashable, Problem]:
    """Return problems by label. Those in a list are numbered from 1."""
    if isinstance(problems, Mapping):
        labelled = dict(problems)
    else:
        listed = problems if isinstance(problems, list | tuple) else [problems]
        labelled = dict(enumerate(listed, start=1))
    if not labelled:
        raise InputError(
            f"{place} has no problems. Give some, such as "
            "problems=[RiskySafe(high=4, p_high=0.8, low=0, safe=3)]."
        )
    for label, problem in labelled.items():
        checked_problem(problem, f"{place}: problem {label!r}")
    return labelled


def shared_options(
    problems: Mapping[Hashable, Problem], options: tuple[Option, ...] | None = None
) -> tuple[Option, ...]:
    """Return the options of the problems, which must all have the same."""
    for label, problem in problems.items():
        own = getattr(problem, "options", None)
        if options is None or own is not options:
            own = checked_options(own, type(problem).__name__)
            options = options or own
            if own != options:
                raise InputError(
                    f"Problem {label!r} ({type(problem).__name__}) has the options {own}, not "
                    f"{options}. Give all problems of a simulation the same names, in one order."
                )
    return options or ()


def shared_players(problems: Mapping[Hashable, Problem], place: str) -> int:
    """Return the size of a group. It and the roles must be the same for all problems."""
    given = {problem.players for problem in problems.values()}
    sizes = {PARTICIPANTS.check(size, f"{place}: a problem's players") for size in given}
    if len(sizes) > 1:
        raise InputError(
            f"{place} has problems for {sorted(sizes)} players. Give all the same number."
        )
    players: int = sizes.pop()
    first, *rest = (list((problem.roles or {}).items()) for problem in problems.values())
    if any(own != first for own in rest):
        raise InputError(f"{place} has problems with different roles. Give all the same roles.")
    if first and players % len(first):
        raise InputError(
            f"{place}: a group of {players} players cannot share {len(first)} roles evenly. Set "
            f"players to a multiple of {len(first)}."
        )
    return players


def check_groups(participants: int, players: int, matching: str, place: str) -> None:
    """Raise if the participants are to play in groups, and do not make whole ones."""
    if participants % players and matching != "neighbours":
        raise InputError(
            f"{place}: {participants} participants do not make whole groups of {players}. "
            f"`participants` counts people: give a multiple of {players}."
        )


def listed_policies(policy: Any, participants: int, roles: Any, place: str) -> list[Policy]:
    """Return the policies that are dealt out in turn to each problem's participants."""
    if roles and isinstance(policy, Mapping):
        require_known("role", policy, roles, f"{place}: policy")
        if lacking := [role for role in roles if role not in policy]:
            raise InputError(
                f"{place}: the role {lacking[0]!r} has no policy. Give one for each of "
                f"{', '.join(roles)}, or one policy for everyone."
            )
        policy = [policy[role] for role in roles]
    policy = list(policy.values()) if isinstance(policy, Mapping) else policy
    listed = policy if isinstance(policy, list | tuple) and policy else [policy]
    if len(listed) > participants:
        raise InputError(
            f"{place} has {len(listed)} policies for {participants} participants a problem. "
            "Give at most one policy for each participant."
        )
    return [checked_policy(item, f"{place}: policy") for item in listed]


def has_episodes(problems: Mapping[Hashable, Problem], place: str) -> bool:
    """Return whether the problems have episodes, which all or none must."""
    if len(kinds := {problem.has_episodes for problem in problems.values()}) > 1:
        raise InputError(f"{place} has problems with and without episodes. Run them separately.")
    return kinds.pop()


def most_steps(problems: Mapping[Hashable, Problem], episodes: int, rows: int, place: str) -> int:
    """Return how many trials some episodes may take, up to the most that a run can hold."""
    if not has_episodes(problems, place):
        raise InputError(
            f"{place}: episodes is {episodes}, and the problems have none. Give trials instead, or "
            "an Episodic problem."
        )
    most = int(min(TRIALS.high, max(MAX_CELLS // rows, episodes)))
    parts = (part for problem in problems.values() for part in problem.parts())
    limits = [part.limit for part in parts if isinstance(part, Episodic)]
    return min(episodes * max(x if type(x) is int else most for x in limits), most)


def check_size(rows: int, trials: int) -> None:
    """Raise if a run is too large to hold."""
    if rows > PARTICIPANTS.high or rows * trials > MAX_CELLS:
        raise InputError(
            f"{rows:,} participants with {trials:,} trials each are too many for one simulation, "
            f"which holds {PARTICIPANTS.high:,} participants and {MAX_CELLS:,} choices. "
            "Run several smaller ones."
        )
