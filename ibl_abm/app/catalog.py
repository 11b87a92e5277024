"""What a page has on offer: scenarios and policies, each with the code that gives it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

from ibl_abm.core.distributions import shown
from ibl_abm.core.errors import InputError
from ibl_abm.data.trials import Trials
from ibl_abm.engine.policy import Policy, checked_policy
from ibl_abm.policies.presets import PRESETS
from ibl_abm.simulation import loading
from ibl_abm.simulation.model import Simulation
from ibl_abm.simulation.recipe import Recipe


class Coded(NamedTuple):
    """A value, and an expression that gives it in a script."""

    value: Any
    code: str

    def replace(self, values: Mapping[str, Any]) -> Coded:
        """Return a policy or problem with other values."""
        if not values:
            return self
        return Coded(self.value.replace(**values), f"{self.code}.replace({arguments(values)})")


def arguments(values: Mapping[str, Any]) -> str:
    """Return keyword arguments as code."""
    if all(map(str.isidentifier, values)):
        return ", ".join(f"{name}={value!r}" for name, value in values.items())
    return f"**{dict(values)!r}"


@dataclass(frozen=True, eq=False)
class Catalog:
    """It never changes, so all tabs can share it.

    Attributes:
        first: The name of the scenario that the page opens on, and that `data` belong to.
        scenario: That scenario.
        policies: The user's own, then the presets.
        first_policy: The name of the one that the page opens on; None for the scenario's.
    """

    first: str
    scenario: Coded
    policies: Mapping[str, Coded]
    data: Trials | None
    first_policy: str | None

    @classmethod
    def of(
        cls,
        scenario: type[Simulation] | str,
        policies: Mapping[str, Policy],
        data: Trials | None,
        policy: str | None = None,
    ) -> Self:
        """Load a scenario, and any policy named, with the policies that their files define."""
        if not isinstance(data, Trials | None):
            raise InputError("data must be Trials. Read them with read_trials(path).")
        if not isinstance(policies, Mapping):
            raise InputError("policies must be a dict by name, such as {'mine': MyPolicy()}.")
        own = {str(name): _written_out(checked_policy(x, name)) for name, x in policies.items()}
        if isinstance(scenario, str):
            coded = _loaded(loading.load_scenario, scenario)
            for name, made in loading.policies_in(scenario).items():
                own[type(made).__name__] = Coded(made, _call(loading.load_policy, name))
        else:
            coded = Coded(Recipe(scenario).scenario, scenario.__name__)
        if policy is not None and policy not in PRESETS:
            loaded = _loaded(loading.load_policy, policy)
            own[policy := type(loaded.value).__name__] = loaded
        presets = {x: Coded(PRESETS[x].policy, f"preset({x!r})") for x in PRESETS if x not in own}
        first = str(scenario) if scenario in loading.scenario_names() else coded.value.__name__
        return cls(first, coded, own | presets, data, policy)

    @property
    def scenario_names(self) -> list[str]:
        """The names of the scenarios, the first one first."""
        return list(dict.fromkeys([self.first, *loading.scenario_names()]))

    def scenario_named(self, name: str) -> Coded:
        """Return one of those."""
        return self.scenario if name == self.first else _shipped(name)


@cache
def _shipped(name: str) -> Coded:
    return _loaded(loading.load_scenario, name)


def _loaded(load: Any, name: str) -> Coded:
    return Coded(load(name), _call(load, name))


def _call(load: Any, name: str) -> str:
    return f"{load.__name__}({loading.absolute(name)!r})"


def _written_out(policy: Policy) -> Coded:
    values = policy.parameters
    rounded = {k: x for k, x in values.items() if type(x) is float and float(shown(x)) != x}
    return Coded(policy, repr(policy)).replace(rounded)
