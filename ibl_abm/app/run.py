"""One run on the page, with all that is needed to repeat it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from threading import RLock
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import ibl_abm
from ibl_abm.app.catalog import Coded, arguments
from ibl_abm.core.arrays import Floats
from ibl_abm.core.errors import InputError, explained
from ibl_abm.data.trials import Trials
from ibl_abm.simulation.model import Simulation
from ibl_abm.simulation.recipe import Recipe

MAX_CHOICES = 10_000_000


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
                f"That makes {choices:,} choices, and the app shows at most {MAX_CHOICES:,}. "
                "Use fewer participants or trials, or use `ibl-abm run`."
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
        holder = sim if self.participant is None else sim.participant_in(self.participant - 1)
        if holder is None:
            raise InputError(f"Place {self.participant} is vacant. Pick another participant.")
        holder.policy = self.policy.value

    @property
    def code(self) -> str:
        """The same, for a script."""
        holder = (
            "sim" if self.participant is None else f"sim.participant_in({self.participant - 1})"
        )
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
                self._step(self.sim)
                if self.sim.policy is not policy:
                    self.marks.setdefault(done if _has_decided(self.sim) else done + 1, "scenario")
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
        """Return the trials so far."""
        with self.lock:
            return self.sim.history

    def past(self, participant: int, trials: Trials) -> tuple[pd.DataFrame, Floats, Floats]:
        """Return someone's part of the trials so far, blended values, and inertia's choices."""
        row, grid = participant - 1, trials.grid
        own = Trials(grid.taking(self.sim.trial, np.array([row])))
        played = own.where(participant=self.sim.engine.history.places.id_of(row)).to_frame()
        watched = self._watched[self.sim.engine.history.places.born[row] :]
        seen = np.reshape([x[:, row] for x in watched], (-1, len(grid.options) + 1))
        return played, seen[: len(played), :-1].T, seen[: len(played), -1]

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
        self._watched: list[Floats] = []
        for trial in range(trials + 1):
            if trial:
                self._step(sim)
            for swap in self.swaps:
                if swap.trial == trial:
                    swap.apply(sim)
        self.sim = sim

    def _step(self, sim: Simulation) -> None:
        """Take a step, and note what `past` needs. With `record`, it would join the trials."""
        sim.step()
        if sim.trial > len(self._watched):
            seen = np.full((len(sim.options) + 1, sim.engine.history.rows), np.nan)
            for made in sim.engine.decisions:
                rows = made.batch.cohort.index
                seen[:-1, rows] = made.quantities.get("blended_values", np.nan)
                seen[-1, rows] = made.quantities["inertia"]
            self._watched.append(seen)


def _has_decided(sim: Simulation) -> bool:
    """Return whether the policies that it has now made the last choices."""
    used = [made.batch.cohort for made in sim.engine.decisions]
    return any(cohort in used for _, cohort in sim.engine.population.policies.cohorts())


def labelled(sim: Simulation) -> dict[Any, Any]:
    """Return a simulation's problems by label."""
    problems = sim.problems.values() if isinstance(sim.problems, Mapping) else sim.problems
    return dict(zip(sim.engine.population.labels.tolist(), problems, strict=True))
