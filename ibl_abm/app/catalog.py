"""What a page has on offer: scenarios and policies, each with the code that gives it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

from ibl_abm.app.typed import example
from ibl_abm.core.distributions import shown
from ibl_abm.core.errors import InputError
from ibl_abm.data.trials import Trials
from ibl_abm.engine.policy import Policy, checked_policy
from ibl_abm.inference.likelihood.designs import scenario_like
from ibl_abm.inference.likelihood.observed import OBSERVED
from ibl_abm.policies.presets import PRESETS
from ibl_abm.problems.gambles import Gambles
from ibl_abm.simulation import loading
from ibl_abm.simulation.model import Simulation
from ibl_abm.simulation.recipe import Recipe

YOUR_TASK = "your data's task"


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
        return ", ".join(f"{name}={code_of(value)}" for name, value in values.items())
    return f"**{code_of(values)}"


def code_of(value: Any) -> str:
    """Return a value as code. A problem's own text would round its numbers."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {code_of(x)}" for key, x in value.items()) + "}"
    return f"Gambles({code_of(value.gambles)})" if isinstance(value, Gambles) else repr(value)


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
        scenario: type[Simulation] | str | None,
        policies: Mapping[str, Policy],
        data: Coded | None,
        policy: str | None = None,
        problem: Gambles | None = None,
    ) -> Self:
        """Load a scenario, and any policy named, with the policies that their files define."""
        if data is not None and not isinstance(data.value, Trials):
            raise InputError("data must be Trials. Read them with read_trials(path).")
        if not isinstance(policies, Mapping):
            raise InputError("policies must be a dict by name, such as {'mine': MyPolicy()}.")
        own = {str(name): _written_out(checked_policy(x, name)) for name, x in policies.items()}
        if scenario is None and data is None:
            scenario = "tpt-estimation"
        if scenario is None or scenario == OBSERVED:
            coded, scenario = _task_of(data, problem), YOUR_TASK
        elif isinstance(scenario, str):
            coded = _loaded(loading.load_scenario, scenario)
            for name, made in loading.policies_in(scenario).items():
                own[type(made).__name__] = Coded(made, _call(loading.load_policy, name))
        else:
            coded = Coded(Recipe(scenario).scenario, scenario.__name__)
        if policy is not None and policy not in PRESETS:
            loaded = _loaded(loading.load_policy, policy)
            own[policy := type(loaded.value).__name__] = loaded
        presets = {x: Coded(PRESETS[x].policy, f"preset({x!r})") for x in PRESETS if x not in own}
        is_named = scenario in (YOUR_TASK, *loading.scenario_names())
        first = str(scenario) if is_named else coded.value.__name__
        return cls(first, coded, own | presets, data and data.value, policy)

    @property
    def scenario_names(self) -> list[str]:
        """The names of the scenarios, the first one first."""
        return list(dict.fromkeys([self.first, *loading.scenario_names()]))

    def scenario_named(self, name: str) -> Coded:
        """Return one of those."""
        return self.scenario if name == self.first else _shipped(name)


def _task_of(data: Coded | None, problem: Gambles | None) -> Coded:
    if data is None:
        raise InputError(f"The scenario {OBSERVED!r} is made from people's trials. Give --data.")
    try:
        scenario = scenario_like(data.value, problem)
    except InputError as error:
        if (
            problem is None
            and "Give a scenario" in str(error)
            and "cannot be made" not in str(error)
        ):
            error.add_note(
                f'Or say what each option pays: --problem "{example(data.value.options)}".'
            )
        raise
    return Coded(scenario, f"scenario_like({data.code}{f', {code_of(problem)}' * bool(problem)})")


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
