"""Gymnasium's environments as problems."""

import copy
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ibl_abm.core.errors import InputError, missing_extra
from ibl_abm.engine.adapters import ParticipantView
from ibl_abm.problems.episodic import Episodic, Move, Situation


@dataclass
class _Copy:
    """One participant's environment, with its last step, so that a failed trial can be retried."""

    environment: Any
    source: Any
    last: tuple[int, int, Move] | None = None


class Gym(Episodic):
    """A Gymnasium environment with discrete actions. It needs the extra `gym`.

    The options are the numbers of the actions. The situation has one attribute, `observation`.
    Each participant gets an environment of its own, which is seeded from the simulation. An episode
    is done when the environment terminates, and cut off when it truncates.

    Attributes:
        environment: The name of a registered environment, or an environment to copy.
        observation: A function that turns an observation into a hashable value, such as a tuple of
            rounded numbers. It is needed unless the observations are discrete.
        arguments: Further arguments of `gymnasium.make`, such as `{"is_slippery": False}`.

    Raises:
        InputError: If Gymnasium is not installed, the environment is unknown, its actions are not
            discrete, or its observations are not discrete and there is no `observation` function.
    """

    environment: Any
    observation: Callable[[Any], Hashable] | None = None
    arguments: Mapping[str, Any] | None = None

    @property
    def options(self) -> tuple[int, ...]:
        actions = self._example.action_space
        return tuple(range(int(actions.start), int(actions.start + actions.n)))

    @property
    def limit(self) -> int | None:
        steps: int | None = getattr(self._example.spec, "max_episode_steps", None)
        return steps

    def start(self, participant: ParticipantView) -> Situation:
        copies = participant.kept
        if Gym not in copies or copies[Gym].source != (self.environment, self.arguments):
            copies[Gym] = _Copy(self._made(), (self.environment, self.arguments))
        seed = int(participant.rng.integers(2**63))
        return self._situation(copies[Gym].environment.reset(seed=seed)[0])

    def move(self, situation: Situation, option: Any, participant: ParticipantView) -> Move:
        own = participant.kept[Gym]
        if own.last is None or own.last[0] != participant.trial:
            seen, reward, terminated, truncated, _ = own.environment.step(option)
            move = Move(self._situation(seen), float(reward), bool(terminated), bool(truncated))
            own.last = participant.trial, option, move
        if own.last[1] != option:
            raise InputError("an environment cannot take back a step that failed. Start a new run.")
        made: Move = own.last[2]
        return made

    @cached_property
    def _example(self) -> Any:
        return self._made()

    def _made(self) -> Any:
        try:
            import gymnasium
        except ImportError:
            raise missing_extra("Gym", "gym") from None
        if isinstance(self.environment, gymnasium.Env) and not self.arguments:
            return copy.deepcopy(self.environment)
        try:
            return gymnasium.make(
                self.environment, **{"disable_env_checker": True, **(self.arguments or {})}
            )
        except (gymnasium.error.Error, AssertionError, TypeError) as error:
            raise InputError(
                f"Gym cannot make {self.environment!r}: {error} Give a registered name, with any "
                "arguments that it takes, or an environment."
            ) from None

    def _situation(self, seen: Any) -> Situation:
        return {"observation": _plain(seen if self.observation is None else self.observation(seen))}

    def _check(self) -> None:
        if self.arguments is not None:
            object.__setattr__(self, "arguments", frozendict(self.arguments))
        example = self._example
        from gymnasium import spaces

        if not isinstance(example.action_space, spaces.Discrete):
            raise InputError(
                f"Gym: the actions of {self.environment} are {example.action_space}. Use an "
                "environment with Discrete actions, or wrap it so that it has them."
            )
        if self.observation is None and not _is_discrete(example.observation_space, spaces):
            raise InputError(
                f"Gym: the observations of {self.environment} are not discrete. Give observation=, "
                "a function that makes them so, such as lambda seen: seen.round(1)."
            )


def _is_discrete(space: Any, spaces: Any) -> bool:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces
        return all(_is_discrete(part, spaces) for part in parts)
    return np.dtype(space.dtype).kind in "biu"


def _plain(seen: Any) -> Any:
    """Return an observation as a number, or as tuples of numbers."""
    seen = seen.tolist() if isinstance(seen, np.ndarray | np.generic) else seen
    seen = list(seen.values()) if isinstance(seen, Mapping) else seen
    return tuple(map(_plain, seen)) if isinstance(seen, list | tuple) else seen
