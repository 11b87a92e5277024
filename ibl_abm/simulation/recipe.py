"""A scenario with settings by name, from which any number of simulations can be built."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import Parameterised, first_of
from ibl_abm.core.random import Seed, settle_seed
from ibl_abm.policies.presets import preset
from ibl_abm.problems.variants import Feedback
from ibl_abm.simulation.model import Simulation
from ibl_abm.simulation.names import OVERRIDES, arguments_of, find_setting, settings_of
from ibl_abm.simulation.networks import own_copy
from ibl_abm.simulation.settings import ARGUMENTS


@dataclass(frozen=True)
class Recipe:
    """A scenario with its settings, which the command line, calibration and sweeps vary.

    Attributes:
        scenario: The subclass of `Simulation` to build.
        settings: Arguments of the scenario, and parameters of the scenario, its policy or its
            problems. If two share a name `p`, write `scenario.p`, `policy.p` or `problem.p`.
    """

    scenario: type[Simulation]
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.scenario, Simulation):
            raise InputError(
                "The scenario is a simulation, which can run only once. Give its class, "
                f"{type(self.scenario).__name__}, and its arguments, such as problems=, beside it."
            )
        if "rng" in self.settings:
            raise InputError(
                "rng cannot be set as a parameter. Give it as the seed: --seed, or rng=."
            )
        if not (isinstance(self.scenario, type) and issubclass(self.scenario, Simulation)):
            raise InputError(f"The scenario is {self.scenario!r}. Give a subclass of Simulation.")
        if "seed" in self.settings and "seed" not in arguments_of(self.scenario):
            raise InputError("seed is not a parameter. Give it as rng=, or as --seed in a command.")

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        """Return the recipe with further settings."""
        return replace(self, settings={**self.settings, **changes})

    def build(self, rng: Seed) -> Simulation:
        """Return a new simulation, or raise if a setting would have no effect on it."""
        accepted = arguments_of(self.scenario).keys() - {"prior"}
        named = {name.removeprefix("scenario."): value for name, value in self.settings.items()}
        given = {name: named[name] for name in named.keys() & accepted}
        given |= {} if rng is None else {"rng": settle_seed(rng)}
        if isinstance(given.get("policy"), str):
            given["policy"] = preset(given["policy"])
        if "network" in given:
            given["network"] = own_copy(given["network"])
        if refused := {*given, *named} & set(ARGUMENTS) - accepted - {"prior"}:
            raise InputError(
                f"{self.scenario.__name__}.__init__ takes no {min(refused)!r}. Add "
                f"`{min(refused)}=None` to it, and pass that on to super().__init__."
            )
        token = OVERRIDES.set((self.scenario, {x: named[x] for x in named.keys() - given.keys()}))
        try:
            simulation = self.scenario(**given)
        finally:
            OVERRIDES.reset(token)
        simulation.arguments_given = frozenset(given)
        if (prior := named.get("prior")) is not None:
            simulation.prior = prior
        if names := self.settings.keys() - set(ARGUMENTS):
            settings = settings_of(simulation)
            for name in names:
                find_setting(simulation, name, settings)
        _check_passed_on(simulation, given)
        return simulation

    @contextmanager
    def built(self, rng: Seed) -> Iterator[Simulation]:
        """Lend a new simulation, and free it after.

        A Mesa model refers to itself, so its arrays would otherwise wait for the garbage collector.
        """
        simulation = self.build(rng)
        yield simulation
        simulation.__dict__.clear()


def _check_passed_on(simulation: Simulation, given: Mapping[str, Any]) -> None:
    held: dict[str, Any] = {"rng": simulation.seed, "participants": simulation.participants}
    held |= {"trials": simulation.trials, "feedback": simulation.feedback}
    held |= {"matching": simulation.matching, "observe": simulation.observe}
    lost = [
        name
        for name in held
        if isinstance(given.get(name), int | str) and given[name] != held[name]
    ]
    if isinstance(policy := given.get("policy"), Parameterised):
        parts = (
            part for value in simulation.engine.population.policies.held() for part in value.parts()
        )
        lost += [] if any(first_of(part) is first_of(policy) for part in parts) else ["policy"]
    problems = simulation.engine.population.problems.held()
    if "feedback" in given and all(
        any(type(x) is Feedback for x in one.parts()) for one in problems
    ):
        raise InputError(
            f"{type(simulation).__name__}'s problems set their own feedback. "
            "Leave out the feedback setting."
        )
    if lost:
        raise InputError(
            f"{type(simulation).__name__} ignores the {lost[0]} that it was given. Pass that on to "
            "super().__init__, and do not overwrite it."
        )
