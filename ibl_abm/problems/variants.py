"""Problems that change one aspect of another problem, such as its payoffs or its feedback."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import parameter
from ibl_abm.core.schedules import checked_feedback, feedback_at, stage_at, stages
from ibl_abm.core.stacking import varied
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.batch.state import State
from ibl_abm.engine.problem import Problem, checked_problem, highest_of
from ibl_abm.problems.composite import Composite


class Variant(Composite):
    """The base class of problems that change one aspect of another problem, `base`."""

    base: Problem

    @property
    def _inner(self) -> Sequence[Problem]:
        return (self.base,)

    def _check(self) -> None:
        name = type(self).__name__
        for part in checked_problem(self.base, f"{name}: base").parts():
            if shared := set(self._changed()) & set(getattr(part, "_changed", tuple)()):
                raise InputError(
                    f"{name} and the inner {type(part).__name__} both set {min(shared)}. "
                    "Set it in only one of them."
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
                    raise InputError(
                        f"{place} of {name} alters the options or players. Give values that keep "
                        "the same options and the same number of players."
                    )
                own[key] = changed.parameters[name]
            checked[name] = frozendict(own)
        object.__setattr__(self, field, frozendict(checked))


class Schedule(Variant):
    """A problem whose payoffs, probabilities or other fields change on given trials.

    To record a changing parameter, give its name in the simulation's `record`.

    Attributes:
        base: The problem to change. Its own value of a field holds until the first change.
        changes: A dict from the name of a field to the field's values. Give the values as a dict
            {trial: value}, or as a list with one value for each trial. A value holds until the next
            change, and the last value holds to the end of the run.

    Raises:
        InputError: If `base` has no such field or refuses a value, if a change alters the options
            or players, or if a problem inside `base` already changes the same field.

    Examples:
        The risky option becomes much worse from trial 26.

        >>> from ibl_abm import IBL, RiskySafe, Schedule, Simulation
        >>> base = RiskySafe(high=4, p_high=0.9, low=0, safe=2)
        >>> problem = Schedule(base, {"p_high": {26: 0.1}})
        >>> trials = Simulation([problem], IBL(), participants=100, trials=50, rng=1).run()
        >>> trials.where(trial=[25, 50]).r_rate("trial").round(2).to_dict()
        {25: 0.97, 50: 0.45}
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
    """A problem whose parameters jump between states without warning: a restless bandit.

    Each participant, or each group of players, starts in a random state. To record a changing
    parameter, give its name in the simulation's `record`.

    Attributes:
        base: The problem whose parameters change.
        states: A dict from the name of a parameter to a list with its value in each state, such as
            {"p_high": [0.8, 0.2]}.
        switch: The probability, after each trial, of moving to another state. All the other states
            are equally likely.

    Raises:
        InputError: If `states` names anything but numeric parameters of `base`, if a value is out
            of range, or if the lists differ in length or have fewer than two values.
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
                "Markov: states must name numeric parameters and give each two or more values, the "
                "same number for each, such as {'p_high': (0.8, 0.2)}."
            )


class Feedback(Variant):
    """A problem with its own kind of feedback, which replaces the simulation's `feedback`.

    Attributes:
        base: The problem that is played.
        shown: Which outcomes participants see. "partial" shows the outcome of the chosen option,
            "full" also shows the forgone outcomes, and "none" shows nothing. A dict such as {1:
            "none", 6: "full"} gives the trial from which each kind of feedback holds.

    Raises:
        InputError: If a kind of feedback is unknown, or `base` already has feedback of its own.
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
    """A problem whose outcomes are shown some trials after the choice.

    While a participant waits, memory holds the blended value that was expected, as an instance at
    the time of the choice. When the outcome arrives, it replaces the expected value in that
    instance.

    Attributes:
        base: The problem that is played.
        delay: The number of trials by which each outcome is late. 0 means no delay.

    Raises:
        InputError: If `delay` is not a whole number of 0 or more, or `base` already has a delay.
    """

    delay: int = parameter(1, low=0)

    def now(self, batch: Batch) -> Problem:
        batch.delay = self.delay
        return self.base

    def _changed(self) -> Iterable[str]:
        return ["the delay"]


class Sampling(Variant):
    """The sampling paradigm: draws without consequence, then one real choice (Hertwig et al. 2004).

    The real choice ends the participant's trials, and is marked in the column `final`. The real
    choice comes after the samples, or on the run's last trial if the run is too short. A policy can
    have a stopping rule of its own, as `PrimedSampler` does. Such a policy publishes `final`, and
    `samples` is then ignored.

    Attributes:
        base: The problem whose options are sampled.
        samples: The number of draws before the real choice, counted over all options together.

    Raises:
        InputError: If `base` is a game or already contains `Sampling`, or if `samples` is not a
            whole number of 0 or more.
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
            raise InputError(
                "Sampling: the base problem is a game, whose players would stop sampling at "
                "different times. Give it no game, but a problem for one person."
            )
