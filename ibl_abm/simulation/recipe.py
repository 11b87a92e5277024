"""A scenario with settings by name, from which any number of simulations can be built."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from ibl_abm.draws import Seed
from ibl_abm.errors import InputError, unknown
from ibl_abm.parameters import Parameterised, Range
from ibl_abm.policies.presets import preset
from ibl_abm.simulation.model import Simulation

_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
_OWNERS = {"policy": "policy", "problem": "problems"}


class Setting(NamedTuple):
    """Something that can be set by name: whose it is, its value now, and any declared range."""

    owner: str
    name: str
    value: Any
    range: Range | None


@dataclass(frozen=True)
class Recipe:
    """What the command line, calibration and sweeps vary.

    A setting names an argument of the scenario, or a parameter of its policy or its problems.
    Where two share a name, `policy.p` and `problem.p` tell them apart.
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

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        """Return the recipe with further settings."""
        return type(self)(self.scenario, {**self.settings, **changes})

    def build(self, rng: Seed) -> Simulation:
        """Return a new simulation."""
        accepted = _arguments(self.scenario)
        given = {name: value for name, value in self.settings.items() if name in accepted}
        if isinstance(given.get("policy"), str):
            given["policy"] = preset(given["policy"])
        for name in {"rng", *self.settings} & _ARGUMENTS.keys() - accepted.keys():
            raise InputError(
                f"{self.scenario.__name__}.__init__ takes no {name!r}. Add `{name}=None` to it, "
                "and pass that on to super().__init__."
            )
        simulation = self.scenario(**given, rng=rng)
        changes: dict[str, dict[str, Any]] = {owner: {} for owner in _OWNERS}
        for name in self.settings:
            if name not in accepted:
                setting = find_setting(simulation, name)
                changes[setting.owner][setting.name] = self.settings[name]
        if changes["policy"]:
            # Given as an argument, so that what the scenario's __init__ does with it stays.
            policy = _replaced(simulation.policy, changes["policy"])
            simulation = Recipe(self.scenario, given | {"policy": policy}).build(simulation.seed)
        if changes["problem"]:
            simulation.problems = _replaced(simulation.problems, changes["problem"])
        return simulation

    def with_one_prior(self, variants: Iterable[Mapping[str, Any]]) -> Self:
        """Return the recipe with one prior for all these further settings, if theirs differ.

        Each is built, so a mistake in any shows before work begins.
        """
        priors = set()
        for variant in variants:
            with self.with_settings(variant).built(0) as simulation:
                if not simulation._prior_given:
                    priors.add(simulation.prior or 0.0)
        return self if len(priors) < 2 else self.with_settings({"prior": max(priors)})

    @contextmanager
    def built(self, rng: Seed) -> Iterator[Simulation]:
        """Lend a new simulation, and free it after.

        A Mesa model refers to itself, so its arrays would otherwise wait for the garbage collector.
        """
        simulation = self.build(rng)
        yield simulation
        simulation.__dict__.clear()


def settings_of(simulation: Simulation) -> list[Setting]:
    """Return the parameters of a simulation's policy and problems, and its own arguments."""
    found: dict[tuple[str, str], Setting] = {}
    for owner, attribute in _OWNERS.items():
        values = _listed(getattr(simulation, attribute))
        if owner == "problem":  # they come in dozens, and those of one class have the same names
            values = list({type(value): value for value in values[::-1]}.values())
        for value in values:
            ranges = value.ranges
            for name, current in value.parameters.items():
                found.setdefault((owner, name), Setting(owner, name, current, ranges.get(name)))
    arguments, ranges = _arguments(type(simulation)), dict(simulation.ranges)
    own = [
        Setting("scenario", name, getattr(simulation, name, item.default), ranges.get(name))
        for name, item in arguments.items()
        if name not in _ARGUMENTS
    ]
    return [*found.values(), *own]


def find_setting(simulation: Simulation, name: str) -> Setting:
    """Return the parameter that a name means, or raise if it means none or several."""
    settings = settings_of(simulation)
    matches = [item for item in settings if name in (item.name, f"{item.owner}.{item.name}")]
    matches = [item for item in matches if item.owner == "scenario"] or matches
    if not matches and name in vars(type(simulation)):
        raise InputError(
            f"{type(simulation).__name__}: {name} is a plain attribute, which cannot be set. "
            f"Declare it, as in `{name} = parameter({getattr(simulation, name)!r})`."
        )
    if not matches:
        known = [item.name for item in settings] + ["participants", "trials", "feedback"]
        raise unknown("parameter", name, dict.fromkeys(known), type(simulation).__name__)
    if len(matches) > 1:
        raise InputError(
            f"Both the policy and the problem have a parameter {name!r}. "
            f"Name it 'policy.{name}' or 'problem.{name}'."
        )
    return matches[0]


def _arguments(scenario: type[Simulation]) -> dict[str, inspect.Parameter]:
    """Return the arguments that a scenario takes, with any that it passes on as **kwargs."""
    arguments: dict[str, inspect.Parameter] = {}
    for cls in scenario.__mro__:
        if "__init__" in vars(cls):
            own = list(inspect.signature(vars(cls)["__init__"]).parameters.values())[1:]
            arguments = {item.name: item for item in own if item.kind in _NAMED} | arguments
            if not any(item.kind is inspect.Parameter.VAR_KEYWORD for item in own):
                break
    return arguments


_ARGUMENTS = _arguments(Simulation)


def _listed(values: Any) -> list[Parameterised]:
    if isinstance(values, Parameterised):
        return [values]
    return list(values.values() if isinstance(values, Mapping) else values)


def _replaced(values: Any, changes: Mapping[str, Any]) -> Any:
    """Change the parameters in whichever of the policies or problems have them."""
    replaced = [
        value.replace(**{name: changes[name] for name in changes.keys() & value.parameters})
        for value in _listed(values)
    ]
    if isinstance(values, Mapping):
        return dict(zip(values, replaced, strict=True))
    return replaced[0] if isinstance(values, Parameterised) else replaced
