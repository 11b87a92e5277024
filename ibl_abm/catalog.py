"""Scenarios and policies by name: those that ship, and those in users' files."""

import importlib
import runpy
from pathlib import Path
from typing import TypeVar

from ibl_abm.errors import InputError, unknown
from ibl_abm.policies.base import Policy
from ibl_abm.policies.presets import preset
from ibl_abm.shipped import SCENARIOS
from ibl_abm.simulation.model import Simulation

Kind = TypeVar("Kind")


def scenario_names() -> list[str]:
    """Return the names of the shipped scenarios."""
    return sorted(path.stem.replace("_", "-") for path in SCENARIOS.glob("[!_]*.py"))


def load_scenario(name: str) -> type[Simulation]:
    """Return a shipped scenario, such as "tpt-estimation", or one from "file.py[:Class]"."""
    if _is_file(name):
        return _from_file(name, Simulation)
    if name not in scenario_names():
        raise unknown("scenario", name, [*scenario_names(), "file.py", "file.py:Class"])
    module = importlib.import_module(f"ibl_abm.scenarios.{name.replace('-', '_')}")
    return _only(vars(module), Simulation, name)


def load_policy(name: str) -> Policy:
    """Return a preset, such as "ibl-inertia", or a policy from "file.py[:Class]"."""
    return _from_file(name, Policy)() if _is_file(name) else preset(name)


def _is_file(name: str) -> bool:
    return name.endswith(".py") or ".py:" in name


def _from_file(name: str, kind: type[Kind]) -> type[Kind]:
    path, _, wanted = (name, "", "") if name.endswith(".py") else name.rpartition(":")
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Check the name and the folder.")
    names = runpy.run_path(path)
    return _only(names, kind, path)


def _only(names: dict[str, object], kind: type[Kind], place: str) -> type[Kind]:
    (found,) = [
        value
        for value in names.values()
        if isinstance(value, type)
        and issubclass(value, kind)
        and value.__module__ == names["__name__"]
    ]
    return found
