"""Problems that change one aspect of another: its values over time, its feedback, its end."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from immutabledict import immutabledict

from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import parameter
from ibl_abm.core.schedules import checked_feedback, feedback_at, stage_at, stages
from ibl_abm.core.stacking import varied
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.batch.state import State
from ibl_abm.engine.problem import Problem, checked_problem, highest_of
from ibl_abm.problems.composite import Composite


class Variant(Composite):
    """Another problem, as `now` gives it for each trial."""

    base: Problem

    @property
    def _inner(self) -> Sequence[Problem]:
        return (self.base,)

    def _check(self) -> None:
        name = type(self).__name__
        for part in checked_problem(self.base, f"{name}: base").parts():
            if shared := set(self._changed()) & set(getattr(part, "_changed", tuple)()):
                raise InputError(
                    f"{name} and the inner {type(part).__name__} both set {min(shared)}. Keep one."
                )

    def _changed(self) -> Iterable[str]:
        return ()

    def forms_during(self, trials: range) -> list[tuple[Problem, int]]:
        return self.base.forms_during(trials)

    def _checked_values(self, field: str, by_name: Any, example: str) -> None:
        """Freeze a field that gives values to the base's parameters, if the base accepts each."""
        place = f"{type(self).__name__}: {field}"
        if not isinstance(by_name, Mapping) or not by_name:
            raise InputError(f"{place} is {by_name!r}. Give a dict by parameter: {example}.")
        Variant._check(self)
        checked = {}
        for name, values in by_name.items():
            own = {}
            for key, value in stages(values, f"{place} of {name}").items():
                if name in self.base.ranges:  # a distribution would have no one to draw it
                    self.base.ranges[name].check(value, f"{place} of {name}")
                changed = self.base.replace(**{name: value})
                if (changed.options, changed.players) != (self.options, self.players):
                    raise InputError(f"{place} of {name} alters the options or players. Keep them.")
                own[key] = changed.parameters[name]
            checked[name] = immutabledict(own)
        object.__setattr__(self, field, immutabledict(checked))


class Schedule(Variant):
    """A problem whose fields change over trials. Their values can be recorded, by their names.

    Attributes:
        changes: By field, a dict of values by the trial from which each holds, or a list with a
            value for each trial. The base's value holds before the first, and the last one stays.
    """

    changes: Mapping[str, Any]

    @property
    def highest_outcome(self) -> float | None:
        return highest_of(self._at(trial).highest_outcome for trial in self._starts)

    @property
    def mean_outcome(self) -> Any:
        return self._at(1).mean_outcome

    def now(self, batch: Batch) -> Problem:
        problem = self._at(batch.trial - batch.earlier_trials)
        for name in self.changes.keys() & self._numeric:
            batch.publish(name, problem.parameters[name])
        return problem

    @cached_property
    def _numeric(self) -> set[str]:
        return set(self.base.ranges)

    @cached_property
    def _starts(self) -> dict[int, Problem | None]:
        return dict.fromkeys({1}.union(*self.changes.values()))

    def _at(self, trial: int) -> Problem:
        start = stage_at(self._starts, trial) or 1
        if (problem := self._starts[start]) is None:
            firsts = {name: stage_at(values, start) for name, values in self.changes.items()}
            held = {name: self.changes[name][first] for name, first in firsts.items() if first}
            problem = self._starts[start] = varied(self.base, held)
        return problem

    def forms_during(self, trials: range) -> list[tuple[Problem, int]]:
        starts = sorted({trials.start, trials.stop, *(x for x in self._starts if x in trials)})
        return [x for a, b in pairwise(starts) for x in self._at(a).forms_during(range(a, b))]

    def _overridden(self) -> Iterator[str]:
        return (name for name, values in self.changes.items() if 1 in values)

    def _changed(self) -> Iterable[str]:
        return self.changes

    def _check(self) -> None:
        self._checked_values("changes", self.changes, "{'p_high': {1: 0.8, 51: 0.2}}")


class Markov(Variant):
    """A problem whose parameters jump between states, unannounced: a restless bandit.

    Each participant, or group of players, starts in a state drawn evenly. After every trial it
    moves to one of the others with probability `switch`. The values can be recorded, by name.

    Attributes:
        states: By parameter, its value in each state.
    """

    states: Mapping[str, Any]
    switch: float = parameter(0.05, low=0, high=1)

    @property
    def highest_outcome(self) -> float | None:
        return highest_of(self._in(state).highest_outcome for state in range(self._count))

    @property
    def mean_outcome(self) -> Any:
        means = [self._in(state).mean_outcome for state in range(self._count)]
        return None if means[0] is None else sum(means) / self._count

    def initial_state(self, batch: Batch) -> State:
        return {"state": (batch.uniform(shared=True) * self._count).astype(int)}

    def next_state(self, state: State, batch: Batch) -> State:
        moves = batch.uniform(shared=True) < self.switch
        jump = 1 + (batch.uniform(shared=True) * (self._count - 1)).astype(int)
        return {
            "state": np.take(
                np.arange(2 * self._count) % self._count, state["state"] + moves * jump
            )
        }

    def now(self, batch: Batch) -> Problem:
        problem = self._in(batch.state(self)["state"])
        batch.quantities.update({name: problem.parameters[name] for name in self.states})
        return problem

    @property
    def _count(self) -> int:
        return len(next(iter(self.states.values())))

    def _in(self, state: Any) -> Problem:
        held = {name: np.take(list(x.values()), state) for name, x in self.states.items()}
        return varied(self.base, held)

    def forms_during(self, trials: range) -> list[tuple[Problem, int]]:
        return [(self, len(trials))]

    def _overridden(self) -> Iterator[str]:
        return iter(self.states)

    def _changed(self) -> Iterable[str]:
        return self.states

    def _check(self) -> None:
        self._checked_values("states", self.states, "{'p_high': (0.8, 0.2)}")
        counts = {len(values) for values in self.states.values()}
        if len(counts) > 1 or self._count < 2 or self.states.keys() - self.base.ranges.keys():
            raise InputError(
                "Markov: states must give numeric parameters two or more values, equally many "
                "each, such as {'p_high': (0.8, 0.2)}."
            )


class Feedback(Variant):
    """A problem with feedback of its own, whatever the simulation's is.

    Attributes:
        shown: "partial", "full" or "none"; or a dict of those by the trial from which each holds.
    """

    shown: Any

    def now(self, batch: Batch) -> Problem:
        batch.feedback = feedback_at(self.shown, batch.trial - batch.earlier_trials)
        return self.base

    def _changed(self) -> Iterable[str]:
        return ["the feedback"]

    def _check(self) -> None:
        super()._check()
        object.__setattr__(self, "shown", checked_feedback(self.shown, "Feedback"))


class Delayed(Variant):
    """A problem whose outcomes are shown `delay` trials late.

    Until then memory holds the blended value that was expected, at the time of the choice. The
    outcome replaces it, at that same time.
    """

    delay: int = parameter(1, low=0)

    def now(self, batch: Batch) -> Problem:
        batch.delay = self.delay
        return self.base

    def _changed(self) -> Iterable[str]:
        return ["the delay"]


class Sampling(Variant):
    """The sampling paradigm: draws without consequence, then one real choice (Hertwig et al. 2004).

    The real choice ends that participant's trials, and is marked in the column `final`. It comes
    after `samples` draws, or on the run's last trial. A policy with a stopping rule of its own
    publishes `final`, and that counts instead.
    """

    samples: int = parameter(10, low=0)

    @property
    def columns(self) -> tuple[str, ...]:
        return ("final", *self.base.columns)

    def now(self, batch: Batch) -> Problem:
        own_rule = batch.published("final")
        final = np.where(np.isnan(own_rule), batch.trial > self.samples, own_rule > 0)
        batch.ending = final | (batch.trial == batch.trials)
        batch.publish("final", batch.ending)
        return self.base

    def _changed(self) -> Iterable[str]:
        return ["the end"]

    def _check(self) -> None:
        super()._check()
        if self.players > 1:
            raise InputError("Sampling: players would stop at different times. Give it no game.")
