"""Loading scenarios and policies by name, from the package or from a user's file."""

import dataclasses
import importlib
import runpy
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ibl_abm.core.errors import InputError, unknown
from ibl_abm.core.installation import SCENARIOS
from ibl_abm.core.parameters import Parameterised, declared_range
from ibl_abm.engine.policy import Policy
from ibl_abm.engine.problem import Problem
from ibl_abm.policies.credit import EqualCredit
from ibl_abm.policies.ibl import IBL
from ibl_abm.policies.presets import preset
from ibl_abm.simulation.model import Simulation
from ibl_abm.simulation.recipe import Recipe


def scenario_names() -> list[str]:
    """Return the names of the shipped scenarios."""
    return sorted(path.stem.replace("_", "-") for path in SCENARIOS.glob("[!_]*.py"))


def load_scenario(name: str, settings: Mapping[str, Any] | None = None) -> type[Simulation]:
    """Load a scenario that comes with the package, or a scenario from a Python file.

    A file is run as Python code. The file may define a problem instead of a scenario. If the file
    also defines exactly one policy class, that policy plays the problem. Otherwise the preset
    "ibl-inertia" plays the problem, or `EqualCredit(IBL())` if it has episodes.

    Args:
        name: The name of a scenario, such as "tpt-estimation", or "file.py", or "file.py:Class".
        settings: Values, by name, for the parameters of the file's problem and policy that have no
            default.

    Returns:
        A subclass of `Simulation`. Call the class to make a simulation.

    Raises:
        InputError: If the scenario, file or class is not found, the file has several suitable
            classes and `name` picks none, or a parameter has no value.

    Examples:
        >>> from ibl_abm import load_scenario
        >>> scenario = load_scenario("tpt-estimation")
        >>> simulation = scenario(participants=2, trials=5, rng=1)
        >>> len(simulation.problems)
        60
    """
    if not _is_file(name):
        if name not in scenario_names():
            raise unknown("scenario", name, [*scenario_names(), "file.py", "file.py:Class"])
        module = importlib.import_module(f"ibl_abm.scenarios.{name.replace('-', '_')}")
        shipped: type[Simulation] = _pick(vars(module), "", (Simulation,), name)
        return shipped
    path, wanted, names = _run_file(name)
    found = _pick(names, wanted, (Simulation, Problem), path)
    if isinstance(found, type) and issubclass(found, Simulation):
        return found
    if isinstance(found, Simulation):
        raise InputError(f"{name} is a simulation, which can run only once. Name its class.")
    problem, policies = _made(found, settings or {}), _defined(names, Policy)
    usual = EqualCredit(IBL()) if problem.has_episodes else preset("ibl-inertia")
    policy = _made(policies[0], settings or {}) if len(policies) == 1 else usual
    return type(type(problem).__name__, (Simulation,), {"problems": [problem], "policy": policy})


def load_policy(name: str, settings: Mapping[str, Any] | None = None) -> Policy:
    """Load a preset policy, or a policy from a Python file. A file is run as Python code.

    Args:
        name: The name of a preset, such as "ibl-inertia", or "file.py", or "file.py:Class".
        settings: Values, by name, for the parameters of the file's policy that have no default.

    Returns:
        The policy, ready to use.

    Raises:
        InputError: If the preset, file or class is not found, the file has several policy classes
            and `name` picks none, or a parameter has no value.
    """
    if not _is_file(name):
        return preset(name)
    path, wanted, names = _run_file(name)
    policy: Policy = _made(_pick(names, wanted, (Policy,), path), settings or {})
    return policy


def load_recipe(scenario: type[Simulation] | str, settings: Mapping[str, Any]) -> Recipe:
    """Return a scenario with its settings. The scenario and the policy may be given by name."""
    if isinstance(name := settings.get("policy"), str):
        settings = {**settings, "policy": load_policy(name, settings)}
    if isinstance(scenario, str):
        scenario = load_scenario(scenario, settings)
    return Recipe(scenario, settings)


def policies_in(scenario: str) -> dict[str, Policy]:
    """Return the policies of a scenario's file that need no arguments, by "file.py:Class"."""
    if not _is_file(scenario):
        return {}
    path, _, names = _run_file(scenario)
    found: dict[str, Policy] = {}
    for cls in _defined(names, Policy):
        with suppress(InputError):
            found[f"{path}:{cls.__name__}"] = _made(cls, {})
    return found


def absolute(name: str) -> str:
    """Return a name that means the same in any folder."""
    return str(Path(name).absolute()) if _is_file(name) else name


def _is_file(name: str) -> bool:
    return name.endswith(".py") or ".py:" in name


def _run_file(name: str) -> tuple[str, str, dict[str, Any]]:
    """Return the path, the name after the colon, and all that the file defines."""
    path, _, wanted = (name, "", "") if name.endswith(".py") else name.rpartition(":")
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Check the name and the folder.")
    # As for a script, so that it can import its neighbours; last, so that they hide nothing.
    if (folder := str(Path(path).resolve().parent)) not in sys.path:
        sys.path.append(folder)
    return path, wanted, runpy.run_path(path)


def _defined(names: Mapping[str, Any], kind: type) -> list[type]:
    """Return the classes of a kind that a file defines, as opposed to those it imports."""
    classes = dict.fromkeys(value for value in names.values() if isinstance(value, type))
    return [cls for cls in classes if issubclass(cls, kind) and cls.__module__ == names["__name__"]]


def _pick(names: Mapping[str, Any], wanted: str, kinds: tuple[type, ...], path: str) -> Any:
    """Return what was named, or else the only class of the first kind that there is."""
    found = next(filter(None, (_defined(names, kind) for kind in kinds)), [])
    kind = kinds[0].__name__
    if wanted:
        value = names.get(wanted)
        if not issubclass(value if isinstance(value, type) else type(value), kinds):
            raise unknown(f"{kind} class", wanted, [cls.__name__ for cls in found], path)
        return value
    if not found:
        raise InputError(f"{path} defines no subclass of {kind}. Add one: class My({kind}): ...")
    if len(found) > 1:
        raise InputError(
            f"{path} defines {', '.join(cls.__name__ for cls in found)}. "
            f"Say which class to use, as in {path}:{found[-1].__name__}."
        )
    return found[0]


def _made[Value: Parameterised](cls: type[Value] | Value, settings: Mapping[str, Any]) -> Value:
    """Return an object of the class. A policy that it wraps is made with its defaults."""
    if not isinstance(cls, type):
        return cls
    given = {}
    for field in dataclasses.fields(cls):
        if field.default is not dataclasses.MISSING or callable(field.default_factory):
            continue
        if field.name in settings:
            given[field.name] = settings[field.name]
        elif field.type in (Policy, "Policy", "IBL"):
            given[field.name] = IBL()
        elif isinstance(field.type, type) and issubclass(field.type, Parameterised):
            given[field.name] = _made(field.type, settings)
        else:
            example = "parameter(0.5, low=0, high=1)" if declared_range(field) else "..."
            raise InputError(
                f"{cls.__name__}: {field.name} has no value. "
                f"Give it a default, as in `{field.name} = {example}`."
            )
    return cls(**given)
