"""One run on the page, with all that is needed to repeat it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

import ibl_abm
from ibl_abm.app.catalog import Coded, arguments, code_of
from ibl_abm.core.arrays import Floats
from ibl_abm.core.errors import InputError, explained
from ibl_abm.engine.errors import is_blamed
from ibl_abm.engine.explanation import Explanation, explain
from ibl_abm.engine.history import History
from ibl_abm.simulation.model import Simulation
from ibl_abm.simulation.recipe import Recipe

MAX_CHOICES = 10_000_000


@dataclass(frozen=True)
class Setup:
    """A scenario, its arguments, and by label the values that are changed in its problems."""

    scenario: Coded
    arguments: Mapping[str, Any]
    changes: Mapping[Any, Mapping[str, Any]]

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
        if self.changes:
            new = {k: x.replace(**self.changes.get(k, {})) for k, x in labelled(sim).items()}
            sim.problems = new if isinstance(sim.problems, Mapping) else list(new.values())
        return sim


class Swap(NamedTuple):
    """After so many trials a participant, or everyone if None, was given a policy."""

    trial: int
    participant: int | None
    policy: Coded
    label: str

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
    """A simulation, and what was done to it. Any earlier trial can be played again from these.

    Attributes:
        own: The policy, or policies, that the scenario starts with.
        marks: Labels for the changes of policy, by the trial after which they came.
        failure: Why the last step failed and what to do, if it did.
    """

    def __init__(self, setup: Setup) -> None:
        self.setup, self.sim = setup, setup.build()
        self.own = self.sim.policy
        self.swaps: list[Swap] = []
        self.marks: dict[int, str] = {}
        self.failure = ""
        self._earlier: Simulation | None = None
        self._watched: list[Floats] = []
        self._quantities: dict[str, int] = {}

    @property
    def running(self) -> bool:
        """Whether a step can be taken."""
        return bool(self.sim.running) and not self.failure

    @property
    def swaps_that_chose(self) -> list[Swap]:
        """The swaps whose policies have played a trial."""
        return [
            swap
            for at, swap in enumerate(self.swaps, start=1)
            if swap.trial < self.sim.trial
            and not any(
                later.trial == swap.trial and later.participant in (None, swap.participant)
                for later in self.swaps[at:]
            )
        ]

    def step(self) -> None:
        """Play a trial. If that fails, keep the run as it was."""
        if not self.running:
            return
        sim, done, policy = self.sim, self.sim.trial, self.sim.policy
        try:
            sim.step()
        except Exception as error:
            by_policy = any(is_blamed(error, x) for x in sim.engine.population.policies.held())
            self.failure = f"{explained(error)}\n" + (
                "Apply another policy, or press Reset."
                if by_policy
                else "The fault is in the problem or the scenario. Change their settings and press "
                "Reset, or correct their code and start the app again."
            )
            # A hook may have run, which a script would run after the next swap, not before.
            with suppress(Exception):
                self.sim = self._played_on(self.setup.build(), done)
                self._swap_again(self.sim)
            return
        if sim.policy is not policy:
            self.marks.setdefault(done if _has_decided(sim) else done + 1, "scenario")
        if sim.trial > done:
            self._watch()

    def swap(self, policy: Coded, label: str, participant: int | None = None) -> None:
        """Give a policy to one participant, or to all."""
        swap = Swap(self.sim.trial, participant, policy, label)
        swap.apply(self.sim)
        self.swaps.append(swap)
        if swap.trial and self.marks.get(swap.trial) != "swap":
            self.marks[swap.trial] = "swap" if participant is None else f"swap {participant}"
        self.failure = ""

    def explain(self, row: int, trial: int) -> Explanation:
        """Explain a decision. Keeping every trial's activations would take too much memory."""
        sim = self.sim
        if trial < sim.trial:
            if self._earlier is None or self._earlier.trial > trial:
                self._earlier = self.setup.build()
            sim = self._played_on(self._earlier, trial)
            if not _agree(sim.engine.history, self.sim.engine.history):
                raise InputError(
                    f"Trial {trial} cannot be explained, because the run does not repeat from its "
                    "seed. Draw all random numbers from the participant, the batch or self.rng."
                )
        return explain(sim.engine.decisions, row, noise=True)

    def values(self, row: int, trial: int) -> tuple[str, Floats, Floats]:
        """Return what a row chose by on a trial: its name, and its values by option and trial.

        The last item says by trial whether inertia chose.
        """
        nothing = np.full(len(self.sim.options) + 2, np.nan)
        seen = np.array([x[:, row] if row < x.shape[1] else nothing for x in self._watched]).T
        kinds = seen[-2]
        name = list(self._quantities)[int(kinds[trial - 1])]
        return name, np.where(kinds == kinds[trial - 1], seen[:-2], np.nan), seen[-1]

    def script(self) -> str:
        """Return a program that repeats the run up to here."""
        setup = self.setup
        lines = [f"sim = {setup.scenario.code}({arguments(setup.arguments)})"]
        if setup.changes:
            new = "problem.replace(**changes.get(label, {})) for label, problem in"
            lines += [
                f"changes = {code_of(setup.changes)}",
                f"sim.problems = {{label: {new} sim.problems.items()}}"
                if isinstance(self.sim.problems, Mapping)
                else f"sim.problems = [{new} enumerate(sim.problems, 1)]",
            ]
        if any(re.match(r"own\b", swap.policy.code) for swap in self.swaps):
            lines.append("own = sim.policy")
        for stop in sorted({swap.trial for swap in self.swaps} | {self.sim.trial}):
            lines += [f"while sim.trial < {stop}:", "    sim.step()"] if stop else []
            lines += [swap.code for swap in self.swaps if swap.trial == stop]
        code = "\n".join([*lines, "trials = sim.history", "print(trials.summary())"])
        called = set(re.findall(r"(?<![.\w])(\w+)\(", code))
        ours = sorted(called.intersection(dir(ibl_abm)))
        head = [f"# Repeats a run of ibl-abm {version('ibl-abm')}."]
        if called.isdisjoint(["load_scenario", "read_trials", "read_tpt"]):
            head.append("# Run it in the notebook, which defines the scenario or the data.")
        head += [f"from ibl_abm import {', '.join(ours)}"] if ours else []
        return "\n".join([*head, "", code, ""])

    def _played_on(self, sim: Simulation, trials: int) -> Simulation:
        for _ in range(trials - sim.trial):
            self._swap_again(sim)
            sim.step()
        return sim

    def _swap_again(self, sim: Simulation) -> None:
        for swap in self.swaps:
            if swap.trial == sim.trial:
                swap.apply(sim)

    def _watch(self) -> None:
        """Note what `values` needs. With `record`, it would join the trials."""
        engine = self.sim.engine
        seen = np.full((len(self.sim.options) + 2, engine.history.rows), np.nan)
        for made in engine.decisions:
            rows, known = made.batch.cohort.index, made.quantities
            by_option = [name for name in made.batch.quantities if np.ndim(known[name]) == 2]
            name = (
                "blended_values" if "blended_values" in known else [*by_option, "probabilities"][0]
            )
            seen[:-2, rows], seen[-1, rows] = known[name], known["inertia"] * ~made.batch.forced
            seen[-2, rows] = self._quantities.setdefault(name, len(self._quantities))
        if (is_open := engine.history.open.get(self.sim.trial)) is not None:
            seen[:-2, : is_open.shape[1]][~is_open] = np.nan
        self._watched.append(seen)


def _agree(part: History, whole: History) -> bool:
    """Return whether one history is the beginning of another."""
    cells = slice(part.completed), slice(part.rows)
    made = part.choices[cells] >= 0
    return np.array_equal(part.choices[cells], whole.choices[cells]) and np.array_equal(
        part.outcomes[cells][made], whole.outcomes[cells][made], equal_nan=True
    )


def _has_decided(sim: Simulation) -> bool:
    """Return whether the policies that it has now made the last choices."""
    used = [made.batch.cohort for made in sim.engine.decisions]
    return any(cohort in used for _, cohort in sim.engine.population.policies.cohorts())


def labelled(sim: Simulation) -> dict[Any, Any]:
    """Return a simulation's problems by label."""
    problems = sim.problems.values() if isinstance(sim.problems, Mapping) else sim.problems
    return dict(zip(sim.engine.population.labels.tolist(), problems, strict=True))
