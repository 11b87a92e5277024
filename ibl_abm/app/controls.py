"""Controls, made from the declared ranges."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from ibl_abm.app import typed
from ibl_abm.app.run import labelled
from ibl_abm.app.tab import FIRST, Tab, shown_name
from ibl_abm.core.distributions import is_distribution, shown
from ibl_abm.core.parameters import Range
from ibl_abm.core.schedules import FEEDBACK
from ibl_abm.engine.matching import MATCHINGS
from ibl_abm.engine.policy import Policy
from ibl_abm.engine.problem import Problem
from ibl_abm.inference.likelihood.observed import Observed
from ibl_abm.problems.gambles import Gambles
from ibl_abm.problems.variants import Feedback
from ibl_abm.simulation.names import settings_of
from ibl_abm.simulation.settings import PARTICIPANTS, TRIALS

_SEED = Range(0, typed.LARGEST, whole=True)
_LONGEST_SLIDER = 10_000
_FEW_PROBLEMS = 4


class Control(NamedTuple):
    """A value that can be set.

    Attributes:
        limits: The numbers or choices that it takes; None if it takes payoffs, as text.
        set: It raises for a bad value, and `FIRST` restores the first. None if it is only shown.
        hint: What the box shows while it is empty.
    """

    name: str
    value: Any
    limits: Range | None
    set: Callable[[Any], None] | None
    hint: str = "not set"
    optional: bool = False

    @property
    def text(self) -> str:
        """What the box holds. A menu holds the place of its choice."""
        if self.limits is None:
            return str(self.value or "")
        if choices := self.limits.choices:
            return str(choices.index(self.value)) if self.value in choices else ""
        return repr(self.value).removesuffix(".0") if type(self.value) in (int, float) else ""

    @property
    def placeholder(self) -> str:
        """What stands for a value that cannot be typed, such as a distribution."""
        return self.hint if self.value is None or self.text else shown(self.value)

    @property
    def slider_step(self) -> float | None:
        """The step of its slider; None if it has no slider."""
        limits = self.limits
        if (
            limits is None
            or is_distribution(self.value)
            or not 0 < (span := limits.high - limits.low) <= _LONGEST_SLIDER
        ):
            return None
        return 1 if limits.whole else float(f"1e{math.floor(math.log10(span)) - 2}")

    def enter(self, text: str) -> None:
        """Set it to what was typed or picked."""
        assert self.set is not None
        if not text.strip() or self.limits is None:
            self.set(text.strip() or FIRST)
        elif self.limits.choices:
            self.set(self.limits.choices[int(text)])
        else:
            self.set(typed.number(text, self.limits, self.name))


def menu(name: str, value: Any, choices: Any, pick: Callable[[Any], None]) -> Control:
    """Return a control that offers some values."""
    return Control(name, value, Range(choices=tuple(choices)), pick)


def run_controls(tab: Tab) -> list[Control]:
    """Return those of the run's size, its seed, and the scenario's own parameters."""
    sim = tab.next.sim
    found: dict[str, tuple[Any, Range]] = {"participants": (sim.participants, PARTICIPANTS)}
    found |= {"episodes": (sim.episodes, TRIALS)} if sim.episodes else {}
    if not sim.episodes or "trials" in tab.setup.arguments:
        found["trials"] = sim.trials, TRIALS
    found["rng"] = sim.seed, _SEED
    if sim.engine.history.players > 1:
        found["matching"] = sim.matching, Range(choices=MATCHINGS)
    for owner, name, value, limits in settings_of(sim):
        if owner == "scenario" and limits:
            found[name] = value, limits
    return [
        Control(shown_name(name), value, limits, partial(tab.set_argument, name))
        for name, (value, limits) in found.items()
    ]


def policy_controls(tab: Tab) -> list[Control]:
    """Return those of the policy; none for a mixed population."""
    policy = tab.policies[tab.policy_name].value
    if not isinstance(policy, Policy):
        return []
    values = policy.parameters | tab.policy_values
    return [
        Control(x, values[x], limits, partial(tab.set_policy_value, x), optional=values[x] is None)
        for x, limits in policy.ranges.items()
    ]


def problem_controls(tab: Tab, in_view: Any) -> dict[str, list[Control]]:
    """Return by heading those of one problem, or of all if that is None.

    A value in which the problems agree is set in all at once. If the problems are few, each has
    its other values under a heading of its own.
    """
    labels = list(tab.problems) if in_view is None else [in_view]
    labels = [label for label in labels if label in tab.problems] or list(tab.problems)
    first = [_fields(tab.problems[label]) for label in labels]
    shared = [x for x in first[0] if all(x in own and own[x] == first[0][x] for own in first)]
    heading = "All problems" if labels[1:] else f"Problem: {labels[0]}"
    groups = {heading if len(tab.problems) > 1 else "Problem": (labels, shared)}
    for label, own in zip(labels, first, strict=True):
        if 1 < len(labels) <= _FEW_PROBLEMS:
            groups[f"Problem: {label}"] = [label], [name for name in own if name not in shared]
    return {
        heading: [_problem_control(tab, some, name) for name in names]
        for heading, (some, names) in groups.items()
        if names
    }


def _fields(problem: Problem) -> dict[str, Any]:
    """Return the values of a problem that have controls. "feedback" is the simulation's."""
    values, parts = problem.parameters, list(problem.parts())
    found = {name: values[name] for name in problem.ranges}
    is_plain = all(isinstance(part, Feedback | Gambles) for part in parts)
    if isinstance(problem, Observed) or is_plain:
        name = "base" if isinstance(problem, Observed) else "gambles"
        found[name] = values["gambles"] if is_plain else None
    if own := [part.shown for part in parts if isinstance(part, Feedback)]:
        return found | {"shown": values.get("shown", own)}
    return found | {"feedback": None}


def _problem_control(tab: Tab, labels: list[Any], name: str) -> Control:
    sim, change = tab.next.sim, partial(tab.set_problem_value, labels, name)
    problems = [labelled(sim)[label] for label in labels]
    first, *others = (_fields(problem).get(name) for problem in problems)
    value = first if all(other == first for other in others) else None
    if name in problems[0].ranges:
        hint = "differs" if first != value else "not set"
        return Control(name, value, problems[0].ranges[name], change, hint)
    if name in ("shown", "feedback"):
        if name == "feedback":
            value, change = sim.feedback, partial(tab.set_argument, name)
        if isinstance(value, Mapping | list):
            return Control("feedback", _schedule(value), None, None)
        return menu("feedback", value, FEEDBACK, change)

    def enter(text: Any) -> None:
        given: Any = text if text is FIRST else typed.gambles(text, sim.options)
        change(Gambles(given) if name == "base" and given is not FIRST else given)

    hint = f"As they were at first. Type others like this: {typed.example(sim.options)}"
    return Control("payoffs", typed.text_of(value or {}) or None, None, enter, hint)


def _schedule(feedback: Any) -> str:
    """Describe feedback that changes during a run."""
    if not isinstance(feedback, Mapping):
        return "set by each block"
    kinds = [None, *feedback.values()]
    changes = [x for x, before in zip(feedback.items(), kinds, strict=False) if x[1] != before]
    return ", ".join(f"{kind} from trial {trial}" for trial, kind in changes)
