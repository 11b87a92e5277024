"""What a name means in a simulation: a parameter of the scenario, its policy or its problems."""

import inspect
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

from ibl_abm.core.errors import InputError, unknown
from ibl_abm.core.parameters import Parameterised, Range
from ibl_abm.simulation.settings import ARGUMENTS

OVERRIDES: ContextVar[tuple[type | None, Mapping[str, Any]]] = ContextVar(
    "overrides", default=(None, {})
)
"""The scenario that a recipe is building, and the values for its policies and problems.

They hold while it is built, so that they reach whatever its own `__init__` assigns.
"""

_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class Setting(NamedTuple):
    """Something that can be set by name: whose it is, its value now, and any declared range."""

    owner: str
    name: str
    value: Any
    range: Range | None


def arguments_of(scenario: type) -> dict[str, inspect.Parameter]:
    """Return the arguments that a scenario takes, with any that it passes on as **kwargs."""
    arguments: dict[str, inspect.Parameter] = {}
    for cls in scenario.__mro__:
        if "__init__" in vars(cls):
            own = list(inspect.signature(vars(cls)["__init__"]).parameters.values())[1:]
            arguments = {item.name: item for item in own if item.kind in _NAMED} | arguments
            if not any(item.kind is inspect.Parameter.VAR_KEYWORD for item in own):
                break
    return arguments


def settings_of(simulation: Any) -> list[Setting]:
    """Return the parameters of a simulation's policies and problems, and its own arguments."""
    found: dict[tuple[str, str], Setting] = {}
    for owner, roster in (
        ("policy", simulation.engine.population.policies),
        ("problem", simulation.engine.population.problems),
    ):
        # They may come in dozens, and those of the same classes have the same names.
        kinds = {tuple(map(type, value.parts())): value for value in roster.held()[::-1]}
        for value in kinds.values():
            ranges = value.ranges
            for name, current in value.parameters.items():
                found.setdefault((owner, name), Setting(owner, name, current, ranges.get(name)))
    own = [
        Setting("scenario", name, getattr(simulation, name, x.default), simulation.ranges.get(name))
        for name, x in arguments_of(type(simulation)).items()
        if name not in ARGUMENTS
    ]
    return [*found.values(), *own]


def find_setting(simulation: Any, name: str, settings: list[Setting] | None = None) -> Setting:
    """Return the parameter that a name means, or raise if it means none or several."""
    settings, place = settings or settings_of(simulation), type(simulation).__name__
    matches = [item for item in settings if name in (item.name, f"{item.owner}.{item.name}")]
    if any(item.owner == "scenario" for item in matches):
        # What the scenario's own code builds is taken to be built from its parameter.
        matches = [item for item in matches if item.owner not in simulation.built_by_code]
    if not matches and name in vars(type(simulation)):
        raise InputError(
            f"{place}: {name} is a plain attribute, which cannot be set. "
            f"Declare it, as in `{name} = parameter({getattr(simulation, name)!r})`."
        )
    if not matches:
        known = [item.name for item in settings] + ["participants", "trials", "feedback"]
        raise unknown("parameter", name, dict.fromkeys(known), place)
    if len(matches) > 1:
        owners = [item.owner for item in matches]
        raise InputError(
            f"{place}: {name!r} is a parameter of the {' and the '.join(owners)}. "
            f"Name it {' or '.join(repr(f'{owner}.{name}') for owner in owners)}."
        )
    return matches[0]


def overridden[Value: Parameterised](value: Value, owner: str, simulation: object) -> Value:
    """Return a policy or problem with the values that a recipe under way has set for it."""
    scenario, values = OVERRIDES.get()
    if type(simulation) is not scenario or not values:
        return value
    own = {name.removeprefix(f"{owner}."): given for name, given in values.items()}
    changes = {name: own[name] for name in own.keys() & value.parameters.keys()}
    return value.replace(**changes) if changes else value
