"""One run on the page, with all that is needed to repeat it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from threading import RLock
from typing import Any, NamedTuple

import ibl_abm
from ibl_abm.app.shelf import Coded, arguments
from ibl_abm.errors import InputError, explained
from ibl_abm.simulation.model import Simulation
from ibl_abm.simulation.recipe import Recipe
from ibl_abm.trials.table import Trials

MAX_CHOICES = 10_000_000
WATCHED = ("blended_values", "inertia")


@dataclass(frozen=True)
class Setup:
    """A scenario, its arguments, and values for all its problems."""

    scenario: Coded
    arguments: Mapping[str, Any]
    problem_values: Mapping[str, Any]

    def build(self) -> Simulation:
        """Return a new simulation."""
        own = self.scenario.value.ranges
        settings = {"scenario." * (k in own) + k: x for k, x in self.arguments.items()}
        seed = settings.pop("rng")
        sim = Recipe(self.scenario.value, settings).build(seed)
        if (choices := len(sim.problems) * sim.participants * sim.trials) > MAX_CHOICES:
            raise InputError(
                f"That makes {choices:,} choices, and the page shows at most {MAX_CHOICES:,}. "
                "Use fewer, or `ibl-abm run`."
            )
        if self.problem_values:
            changed = {k: x.replace(**self.problem_values) for k, x in labelled(sim).items()}
            sim.problems = changed if isinstance(sim.problems, Mapping) else list(changed.values())
        return sim


class Swap(NamedTuple):
    """After so many trials a participant, or everyone if None, was given a policy."""

    trial: int
    participant: int | None
    policy: Coded

    def apply(self, sim: Simulation) -> None:
        """Make the swap."""
        holder = sim if self.participant is None else sim.agents[self.participant - 1]
        holder.policy = self.policy.value

    @property
    def code(self) -> str:
        """The same, for a script."""
        holder = "sim" if self.participant is None else f"sim.agents[{self.participant - 1}]"
        return f"{holder}.policy = {self.policy.code}"


class Run:
    """Play runs in a thread of its own, so whoever reads `sim` holds `lock`.

    Attributes:
        own: The policy, or policies, that the scenario starts with.
        marks: Labels for the changes of policy, by the trial after which they came.
        failure: Why the last step failed, if it did.
        version: It rises with every change.
    """

    def __init__(self, setup: Setup) -> None:
        self.setup, self.lock = setup, RLock()
        self.swaps: list[Swap] = []
        self.marks: dict[int, str] = {}
        self.failure, self.version = "", 0
        self._replay(0)

    @property
    def running(self) -> bool:
        """Whether a step can be taken."""
        return bool(self.sim.running) and not self.failure

    def step(self) -> None:
        """Play a trial. If that fails, keep the run as it was."""
        with self.lock:
            if not self.running:
                return
            done, policy = self.sim.trial, self.sim.policy
            try:
                self.sim.step()
                if self.sim.policy is not policy:
                    self.marks.setdefault(done, "scenario")
            except Exception as error:
                self.failure = explained(error)
                # A hook may have run, which a script would run after the next swap, not before.
                with suppress(Exception):
                    self._replay(done)
            self.version += 1

    def swap(self, policy: Coded, participant: int | None = None) -> None:
        """Give a policy to one participant, or to all."""
        with self.lock:
            swap = Swap(self.sim.trial, participant, policy)
            swap.apply(self.sim)
            self.swaps.append(swap)
            if swap.trial and self.marks.get(swap.trial) != "swap":
                self.marks[swap.trial] = "swap" if participant is None else f"swap {participant}"
            self.failure = ""
            self.version += 1

    def trials(self) -> Trials:
        """Return the trials so far, as the script gives them."""
        with self.lock:
            trials = self.sim.history
        added = (name for name in trials.columns if name.startswith(self._added))
        return Trials.from_grid(trials._grid.without(added), trials.info)

    def script(self) -> str:
        """Return a program that repeats the run up to here."""
        setup, body = self.setup, []
        with self.lock:
            stops = sorted({swap.trial for swap in self.swaps} | {self.sim.trial})
            for stop in stops:
                body += [f"while sim.trial < {stop}:", "    sim.step()"] if stop else []
                body += [swap.code for swap in self.swaps if swap.trial == stop]
            keyed = isinstance(self.sim.problems, Mapping)
        start = [f"sim = {setup.scenario.code}({arguments(setup.arguments)})"]
        if setup.problem_values:
            changed = f"problem.replace({arguments(setup.problem_values)})"
            start.append(
                f"sim.problems = {{label: {changed} for label, problem in sim.problems.items()}}"
                if keyed
                else f"sim.problems = [{changed} for problem in sim.problems]"
            )
        if any(re.match(r"own\b", swap.policy.code) for swap in self.swaps):
            start.append("own = sim.policy")
        code = "\n".join([*start, *body, "trials = sim.history", "print(trials.summary())"])
        called = set(re.findall(r"(?<![.\w])(\w+)\(", code))
        ours = sorted(called.intersection(dir(ibl_abm)))
        head = [f"# Repeats a run of ibl-abm {version('ibl-abm')}."]
        if "load_scenario" not in called:
            head.append(f"# Run it where {setup.scenario.code} is defined, as in the notebook.")
        head += [f"from ibl_abm import {', '.join(ours)}"] if ours else []
        return "\n".join([*head, "", code, ""])

    def _replay(self, trials: int) -> None:
        sim = self.setup.build()
        self.own = sim.policy
        self._added = tuple(name for name in WATCHED if name not in sim.record)
        sim.record = (*sim.record, *self._added)
        for trial in range(trials + 1):
            if trial:
                sim.step()
            for swap in self.swaps:
                if swap.trial == trial:
                    swap.apply(sim)
        self.sim = sim


def labelled(sim: Simulation) -> dict[Any, Any]:
    """Return a simulation's problems by label."""
    problems = sim.problems.values() if isinstance(sim.problems, Mapping) else sim.problems
    return dict(zip(sim._problem_labels.tolist(), problems, strict=True))
