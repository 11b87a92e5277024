"""The settings of one scenario in one tab, and its run."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ibl_abm.app.catalog import Catalog, Coded
from ibl_abm.app.people import People, lines_up, matched
from ibl_abm.app.run import Run, Setup, labelled
from ibl_abm.app.typed import text_of
from ibl_abm.core.errors import InputError
from ibl_abm.core.random import settle_seed

OWN = "the scenario's own"
FIRST = object()
"""What an empty box stands for: the value that there was at first."""


class Tab:
    """Settings hold at once before the first trial. After it they wait for a swap or a reset.

    Attributes:
        setup: The settings that the controls show.
        next: The run that Reset would start, before any policy is given to it.
        problems: Its problems by label, as the scenario made them.
    """

    run: Run

    def __init__(self, catalog: Catalog, name: str) -> None:
        self.catalog, self.name = catalog, name
        scenario, is_first = catalog.scenario_named(name), name == catalog.first
        seed = getattr(scenario.value, "rng", None)
        self._first_setup = Setup(scenario, {"rng": 1 if seed is None else settle_seed(seed)}, {})
        self._first = self._first_setup.build()
        self.data = matched(catalog.data, self._first) if is_first and catalog.data else None
        if self.data and lines_up(self.data):
            length = int(self.data.grid.column("trial").max())
            if length != self._first.trials:
                given = {**self._first_setup.arguments, "trials": length}
                self._first_setup = replace(self._first_setup, arguments=given)
        self.policy_name = (is_first and catalog.first_policy) or OWN
        self.policy_values: dict[str, Any] = {}
        self._use(self._first_setup)
        self.reset()

    def reset(self) -> None:
        """Start a new run with the settings shown."""
        run = Run(self.setup)
        policy = self._policy_in(run)
        if policy.code != "own":
            run.swap(policy, self._policy_label)
        self.run, self._in_use = run, policy.code

    @property
    def description(self) -> str:
        """The scenario's question."""
        text = vars(self.setup.scenario.value).get("__doc__") or ""
        return " ".join(inspect.cleandoc(text).split("\n\n")[0].split())

    @property
    def policies(self) -> dict[str, Coded]:
        """Those on offer, by name."""
        return self._policies(self.next)

    @property
    def policy(self) -> Coded:
        """The one that the controls show."""
        return self._policy_in(self.next)

    @property
    def policy_waits(self) -> bool:
        """Whether the controls show another policy than the one last given to all."""
        return self.policy.code != self._in_use

    @property
    def can_swap(self) -> bool:
        """Whether the run is under way, and has the policy that the controls show."""
        own = self.policy_name not in self.catalog.policies
        outdated = own and self.setup != self.run.setup and self.next.own != self.run.own
        return self.run.sim.trial > 0 and bool(self.run.sim.running) and not outdated

    @property
    def people(self) -> list[People]:
        """The scenario's people, and the user's."""
        human = self.run.sim.human
        found = [People("People", human)] if human else []
        return found + ([People("Your data", self.data)] if self.data else [])

    @property
    def has_other_task(self) -> bool:
        """Whether the run's task was changed from the scenario's."""
        sim, setup = self.run.sim, self.run.setup
        names = setup.arguments.keys() - {"rng", "participants", "trials"}
        now, first = labelled(sim), labelled(self._first)
        return any(getattr(sim, x) != getattr(self._first, x) for x in names) or any(
            now.get(label) != first.get(label) for label in setup.changes
        )

    @property
    def run_label(self) -> str:
        """The policies that have chosen in the run, and its settings."""
        setup, swaps = self.run.setup, self.run.swaps_that_chose
        stages = [x.label + f" for no. {x.participant}" * bool(x.participant) for x in swaps]
        if not any(swap.trial == 0 for swap in swaps):
            stages.insert(0, OWN)
        values = [(shown_name(name), value) for name, value in setup.arguments.items()]
        values += [pair for own in setup.changes.values() for pair in own.items()]
        settings = dict.fromkeys(f"{shown_name(name)} {_short(value)}" for name, value in values)
        return ", ".join([", then ".join(stages), *settings])

    def pick_policy(self, name: str) -> None:
        """Show another policy in the controls."""
        self.policy_name, self.policy_values = name, {}
        self._settle()

    def swap(self, participant: int | None) -> None:
        """Give the policy in the controls to one participant, or to all."""
        policy = self._policy_in(self.run)
        self.run.swap(policy, self._policy_label, participant)
        self._in_use = self._in_use if participant else policy.code

    def set_argument(self, name: str, value: Any) -> None:
        """Set an argument of the scenario."""
        value = self._first_setup.arguments.get(name, FIRST) if value is FIRST else value
        self._use(replace(self.setup, arguments=_with(self.setup.arguments, name, value)))
        self._settle()

    def set_problem_value(self, labels: list[Any], name: str, value: Any) -> None:
        """Set a value in some of the problems."""
        changes = dict(self.setup.changes)
        changes |= {label: _with(changes.get(label, {}), name, value) for label in labels}
        self._use(replace(self.setup, changes={k: x for k, x in changes.items() if x}))
        self._settle()

    def set_policy_value(self, name: str, value: Any) -> None:
        """Set a parameter of the policy in the controls."""
        values = _with(self.policy_values, name, value)
        self.policies[self.policy_name].replace(values)
        self.policy_values = values
        self._settle()

    @property
    def _policy_label(self) -> str:
        values = [f"{name} {value}" for name, value in self.policy_values.items()]
        return " ".join([self.policy_name, *[f"({', '.join(values)})"] * bool(values)])

    def _policy_in(self, run: Run) -> Coded:
        return self._policies(run)[self.policy_name].replace(self.policy_values)

    def _policies(self, run: Run) -> dict[str, Coded]:
        own = {OWN: Coded(run.own, "own")}
        if isinstance(run.own, Mapping):
            for role, member in run.own.items():
                own[f"{OWN}, {role}: {type(member).__name__}"] = Coded(member, f"own[{role!r}]")
        for i, member in enumerate(run.own if isinstance(run.own, tuple) else ()):
            own[f"{OWN}, no. {i + 1}: {type(member).__name__}"] = Coded(member, f"own[{i}]")
        return own | dict(self.catalog.policies)

    def _use(self, setup: Setup) -> None:
        run = Run(setup)
        try:
            self._policy_in(run)
        except KeyError, InputError:  # the scenario now has another kind of policy
            self.policy_name, self.policy_values = OWN, {}
        self.problems = labelled(replace(setup, changes={}).build() if setup.changes else run.sim)
        self.setup, self.next = setup, run

    def _settle(self) -> None:
        if self.run.sim.trial == 0:
            self.reset()


def shown_name(name: str) -> str:
    """Return what the page calls an argument, or a field of a problem."""
    names = {"rng": "seed", "shown": "feedback", "gambles": "payoffs", "base": "payoffs"}
    return names.get(name, name)


def _short(value: Any) -> str:
    gambles = getattr(value, "gambles", value)
    return text_of(gambles).replace("\n", "; ") if isinstance(gambles, Mapping) else str(value)


def _with(values: Any, name: str, value: Any) -> dict[str, Any]:
    return {key: x for key, x in {**values, name: value}.items() if x is not FIRST}
