"""The state of one tab: its settings, its run, and the runs kept for comparison."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ibl_abm.app.catalog import Catalog, Coded
from ibl_abm.app.people import People, people_of, watched_option
from ibl_abm.app.run import Run, Setup, labelled
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import Range
from ibl_abm.core.random import settle_seed
from ibl_abm.core.schedules import FEEDBACK
from ibl_abm.data.trials import Trials
from ibl_abm.engine.matching import MATCHINGS
from ibl_abm.engine.policy import Policy
from ibl_abm.simulation.names import settings_of
from ibl_abm.simulation.settings import PARTICIPANTS, TRIALS

OWN = "the scenario's own"
MOST_KEPT = 4
FIRST = object()
"""What an empty box stands for: the value that there was at first."""

_SEED = Range(0, 2**53, whole=True)


class Control(NamedTuple):
    """A value that can be set. `set` raises for a bad one, and `FIRST` restores the first."""

    name: str
    value: Any
    limits: Range
    set: Callable[[Any], None]
    optional: bool = False


class Kept(NamedTuple):
    """An earlier run."""

    label: str
    trials: Trials


class Tab:
    """Settings hold at once before the first trial. After it they wait for a swap or a reset.

    Attributes:
        problem: The label of the one in view; None for all.
        participant: The number of the one in view.
        option: The one whose share is drawn.
    """

    run: Run
    people: list[People]

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.open(catalog.first)

    def open(self, name: str) -> None:
        """Turn to another scenario, with its own settings."""
        scenario = self.catalog.scenario_named(name)
        seed = getattr(scenario.value, "rng", None)
        self.setup = Setup(scenario, {"rng": 1 if seed is None else settle_seed(seed)}, {})
        self.name, self._first = name, Run(self.setup)
        self._next = self._first  # what Reset would start
        self.policy_name = (name == self.catalog.first and self.catalog.first_policy) or OWN
        self._policy_values: dict[str, Any] = {}
        self.kept: list[Kept] = []
        self._ever_kept = 0
        self.problem: Any = None
        self.participant, self.option = 1, watched_option(self._first)
        self.reset()

    def reset(self) -> None:
        """Start a new run with the settings shown."""
        run = Run(self.setup)
        policy = self._policies(run)[self.policy_name].replace(self._policy_values)
        if policy.code != "own":
            run.swap(policy)
        self.run, self._in_use = run, policy.code
        self._stages = [self._policy_label]
        self.view(self.problem if self.problem in labelled(run.sim) else None)
        usual = watched_option(run)
        self.watch(self.option if self.option in run.sim.options else usual)

    @property
    def description(self) -> str:
        """The scenario's question."""
        text = vars(self.setup.scenario.value).get("__doc__") or ""
        return " ".join(inspect.cleandoc(text).split("\n\n")[0].split())

    @property
    def policies(self) -> dict[str, Coded]:
        """Those on offer, by name."""
        return self._policies(self._next)

    @property
    def policy(self) -> Coded:
        """The one that the controls show."""
        return self.policies[self.policy_name].replace(self._policy_values)

    @property
    def policy_waits(self) -> bool:
        """Whether the controls show another policy than the one last given to all."""
        return self.policy.code != self._in_use

    @property
    def can_swap(self) -> bool:
        """Whether the run is under way, and has the policy that the controls show."""
        own = self.policy_name not in self.catalog.policies
        outdated = own and self.setup != self.run.setup and self._next.own != self.run.own
        return self.run.sim.trial > 0 and not outdated

    @property
    def participants(self) -> range:
        """The numbers of those in view."""
        labels, each = list(labelled(self.run.sim)), self.run.sim.participants
        first = 0 if self.problem is None else labels.index(self.problem) * each
        return range(first + 1, first + 1 + each * (len(labels) if self.problem is None else 1))

    def view(self, problem: Any) -> None:
        """Look at one problem, or at all."""
        self.problem = problem
        if self.participant not in self.participants:
            self.participant = self.participants[0]

    def watch(self, option: Any) -> None:
        """Draw the share of this option."""
        self.option, self.people = option, people_of(self.run, self._data, option, self._first)

    def pick_policy(self, name: str) -> None:
        """Show another policy in the controls."""
        self.policy_name, self._policy_values = name, {}
        self._settle()

    def swap(self, participant: int | None) -> None:
        """Give the policy in the controls to one participant, or to all."""
        policy = self._policies(self.run)[self.policy_name].replace(self._policy_values)
        self.run.swap(policy, participant)
        self._stages.append(self._policy_label + f" for no. {participant}" * bool(participant))
        self._in_use = self._in_use if participant else policy.code

    def keep(self) -> None:
        """Keep the run's curves on the plot."""
        setup, self._ever_kept = self.run.setup, self._ever_kept + 1
        values = {**setup.arguments, **setup.problem_values}
        values["seed"] = values.pop("rng")
        label = ", ".join([", then ".join(self._stages), *(f"{k} {x}" for k, x in values.items())])
        kept = Kept(f"Run {self._ever_kept}: {label}", self.run.trials())
        self.kept = [*self.kept, kept][-MOST_KEPT:]

    def run_controls(self) -> list[Control]:
        """Return those of the run's size, its seed, and the scenario's own parameters."""
        sim = self._next.sim
        found: dict[str, tuple[Any, Range]] = {
            "participants": (sim.participants, PARTICIPANTS),
            "trials": (sim.trials, TRIALS),
            "rng": (sim.seed, _SEED),
        }
        if isinstance(sim.feedback, str):
            found["feedback"] = sim.feedback, Range(choices=FEEDBACK)
        if sim.engine.history.players > 1:
            found["matching"] = sim.matching, Range(choices=MATCHINGS)
        for owner, name, value, limits in settings_of(sim):
            if owner == "scenario" and limits:
                found[name] = value, limits
        return [
            Control(_shown(name), value, limits, partial(self._set_argument, name, limits))
            for name, (value, limits) in found.items()
        ]

    def problem_controls(self) -> list[Control]:
        """Return those of the parameters in which the problems agree."""
        problems = list(labelled(replace(self.setup, problem_values={}).build()).values())
        each = [problem.parameters for problem in problems]
        return [
            Control(
                name,
                self.setup.problem_values.get(name, each[0][name]),
                limits,
                partial(self._set_problem_value, name),
            )
            for name, limits in problems[0].ranges.items()
            if name in self.setup.problem_values
            or all(name in values and values[name] == each[0][name] for values in each)
        ]

    def policy_controls(self) -> list[Control]:
        """Return those of the policy; none for a mixed population."""
        policy = self.policies[self.policy_name].value
        if not isinstance(policy, Policy):
            return []
        first = policy.parameters
        return [
            Control(
                name,
                self._policy_values.get(name, first[name]),
                limits,
                partial(self._set_policy_value, name),
                optional=first[name] is None,
            )
            for name, limits in policy.ranges.items()
        ]

    def participant_control(self) -> Control:
        """Return that of the participant in view."""
        numbers = self.participants
        limits = Range(numbers[0], numbers[-1], whole=True)

        def pick(value: Any) -> None:
            self.participant = limits.check(numbers[0] if value is FIRST else value, "participant")

        return Control("participant", self.participant, limits, pick)

    @property
    def _data(self) -> Trials | None:
        return self.catalog.data if self.name == self.catalog.first else None

    @property
    def _policy_label(self) -> str:
        values = [f"{name} {value}" for name, value in self._policy_values.items()]
        return " ".join([self.policy_name, *[f"({', '.join(values)})"] * bool(values)])

    def _policies(self, run: Run) -> dict[str, Coded]:
        own = {OWN: Coded(run.own, "own")}
        if isinstance(run.own, Mapping):
            for role, member in run.own.items():
                own[f"{OWN}, {role}: {type(member).__name__}"] = Coded(member, f"own[{role!r}]")
        for i, member in enumerate(run.own if isinstance(run.own, tuple) else ()):
            own[f"{OWN}, no. {i + 1}: {type(member).__name__}"] = Coded(member, f"own[{i}]")
        return own | dict(self.catalog.policies)

    def _set_argument(self, name: str, limits: Range, value: Any) -> None:
        if name == "rng" and value is FIRST:
            value = self._first.sim.seed
        value = value if value is FIRST else limits.check(value, _shown(name))
        self._use(replace(self.setup, arguments=_with(self.setup.arguments, name, value)))

    def _set_problem_value(self, name: str, value: Any) -> None:
        self._use(replace(self.setup, problem_values=_with(self.setup.problem_values, name, value)))

    def _set_policy_value(self, name: str, value: Any) -> None:
        values = _with(self._policy_values, name, value)
        self.policies[self.policy_name].replace(values)
        self._policy_values = values
        self._settle()

    def _use(self, setup: Setup) -> None:
        run = Run(setup)
        try:
            self._policies(run)[self.policy_name].replace(self._policy_values)
        except KeyError, InputError:  # the scenario now has another kind of policy
            self.policy_name, self._policy_values = OWN, {}
        self.setup, self._next = setup, run
        self._settle()

    def _settle(self) -> None:
        if self.run.sim.trial == 0:
            self.reset()


def _shown(argument: str) -> str:
    return "seed" if argument == "rng" else argument


def _with(values: Any, name: str, value: Any) -> dict[str, Any]:
    return {key: x for key, x in {**values, name: value}.items() if x is not FIRST}
