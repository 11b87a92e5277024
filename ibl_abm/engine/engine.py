"""The one place where a trial is put together."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ibl_abm.core.arrays import Array, Floats, keep_freed_memory
from ibl_abm.core.schedules import feedback_at
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.choices import Decision, decide
from ibl_abm.engine.delays import deliver, expectations
from ibl_abm.engine.errors import blamed
from ibl_abm.engine.history import History
from ibl_abm.engine.offers import present
from ibl_abm.engine.payoffs import pay
from ibl_abm.engine.population import Population
from ibl_abm.engine.problem import Problem
from ibl_abm.engine.recorder import Recorder
from ibl_abm.engine.roster import Roster
from ibl_abm.engine.scene import coded, scene_of


class Offer(NamedTuple):
    """What a trial shows before the choice.

    Attributes:
        is_open: Whether each option can be chosen, by option and row; None if all can.
        situation: The attributes, in the form that `Problem.situations` returns; or None.
    """

    is_open: Array | None
    situation: Mapping[str, Any] | None


class Outcomes(NamedTuple):
    """What a trial's choices paid.

    Attributes:
        paid: The outcome of each row's choice.
        seen: All that was shown, by option and row; None if that is just `paid`.
        late: Whether the outcomes are still to come.
    """

    paid: Floats
    seen: Floats | None = None
    late: bool = False


class Given(NamedTuple):
    """The parts of a trial that come from outside. The engine draws each part that is None."""

    offer: Offer | None = None
    choices: Array | None = None
    outcomes: Outcomes | None = None


_DRAWN = Given()


class Engine:
    """Plays trials for all participants at once.

    A `Simulation` calls `step`. A replay does too, after it has set a `script`. A `DecisionMaker`
    calls the parts of `step` itself, because its user acts between them.

    Attributes:
        history: All that has happened, with the memory that it made.
        population: The policy and the problem of each participant.
        recorder: The quantities that were recorded.
        decisions: How the last choices that were drawn came about.
        script: A function that returns what is given of the next trial; or None.
    """

    def __init__(self, history: History, labels: Sequence[Hashable] = (1,)) -> None:
        keep_freed_memory()
        self.history = history
        self.population = Population(history, labels)
        self.recorder = Recorder(history)
        self.decisions: list[Decision] = []
        self.script: Callable[[], Given] | None = None
        self._chose: list[Batch] = []
        self._paid: list[tuple[Problem, Batch]] = []

    @property
    def finished(self) -> bool:
        """Whether the planned trials are over, or every participant has ended."""
        done, ends = self.history.completed, self.history.last_trial
        return done >= self.history.planned or (ends is not None and ends.max() <= done)

    def step(self, feedback: Any = "partial", record: Sequence[str] = ()) -> None:
        """Play one trial. It counts only once it is learned, so a failed step can be retried."""
        given = _DRAWN if self.script is None else self.script()
        self.present(given.offer)
        self.choose(given.choices)
        self.pay(given.outcomes, feedback)
        self.learn(record)
        if self.history.last_trial is not None:
            self.population.policies.drop_ended()
            self.population.problems.drop_ended()

    def present(self, offer: Offer | None = None) -> None:
        """Show each participant the situation, and the options that are open."""
        history, trial = self.history, self.history.completed + 1
        history.open.pop(trial, None)
        history.scenes.pop(trial, None)
        if offer is None:
            present(history, self.population.problems, self.population.presents)
            return
        if offer.is_open is not None:
            history.open[trial] = offer.is_open
        if offer.situation is not None:
            known, options = history.memory.situations, history.options
            codes = coded(known, offer.situation, options, history.rows)
            history.scenes[trial] = scene_of(known, codes, options, offer.is_open)

    def choose(self, choices: Array | None = None) -> None:
        """Ask the policies for probabilities and draw from them, or take the given choices."""
        policies, trial = self.population.policies, self.history.completed + 1
        if choices is None:
            self.decisions = decide(self.history, policies)
            self._chose = [made.batch for made in self.decisions]
            return
        self.history.draft_given(choices)
        # A policy that was overruled keeps its batch, since that holds what it expected.
        live = {batch.cohort: batch for batch in self._chose if batch.trial == trial}
        self._chose = [live.get(own) or Batch(own, trial) for _, own in policies.cohorts()]

    def pay(self, outcomes: Outcomes | None = None, feedback: Any = "partial") -> None:
        """Ask the problems what the choices pay and what is shown, or take the given outcomes."""
        history = self.history
        if outcomes is None:
            shown = feedback_at(feedback, history.completed + 1)
            self._paid = pay(history, self.population.problems, self._chose, shown)
            return
        history.draft_outcomes(outcomes.paid, outcomes.seen)
        if outcomes.late:
            history.draft_delay(np.ones(history.rows, bool), expectations(history, self._chose))

    def learn(self, record: Sequence[str] = ()) -> None:
        """Advance the running states, and store in memory what was seen or has now arrived."""
        for batch in self._chose:
            _advance(batch, self.population.policies)
        if self._paid:
            for _, batch in self._paid:
                _advance(batch, self.population.problems)
            names = (*record, *self.population.columns)
            self.recorder.note(names, self.decisions, self._paid, self.population.policies)
        self.history.commit()
        if self.history.due:
            deliver(self.history)


def _advance(batch: Batch, roster: Roster[Any]) -> None:
    if batch.cohort.states.running:
        try:
            batch.advance_states()
        except Exception as error:
            raise blamed(error, roster[batch.cohort.rows[0]], batch.trial) from error.__cause__
