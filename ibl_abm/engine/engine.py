"""The one place where a trial is put together."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ibl_abm.core.arrays import Array, Floats, keep_freed_memory
from ibl_abm.core.errors import InputError
from ibl_abm.core.random import Purpose
from ibl_abm.core.schedules import feedback_at
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.batch.state import MixedAgesError
from ibl_abm.engine.choices import Decision, decide
from ibl_abm.engine.delays import deliver, expectations
from ibl_abm.engine.episodes import Steps
from ibl_abm.engine.errors import blamed
from ibl_abm.engine.history import NO_TURNOVER, History
from ibl_abm.engine.matching import match
from ibl_abm.engine.offers import present
from ibl_abm.engine.payoffs import pay
from ibl_abm.engine.policy import Policy
from ibl_abm.engine.population import Population
from ibl_abm.engine.problem import Problem
from ibl_abm.engine.recorder import Recorder
from ibl_abm.engine.roster import Roster
from ibl_abm.engine.scene import Scene, coded, scene_of


class Offer(NamedTuple):
    """What a trial shows before the choice.

    Attributes:
        is_open: Whether each option can be chosen, by option and row; None if all can.
        situation: The attributes, in the form that `Problem.situations` returns or as a scene.
    """

    is_open: Array | None
    situation: Mapping[str, Any] | Scene | None


class Outcomes(NamedTuple):
    """What a trial's choices paid.

    Attributes:
        paid: The outcome of each row's choice.
        seen: All that was shown, by option and row; None if that is just `paid`.
        late: Whether the outcomes are still to come.
        expected: What memory holds until then; None for the blended values.
        steps: Where each row is in its episode; None if there are no episodes.
    """

    paid: Floats
    seen: Floats | None = None
    late: bool = False
    expected: Floats | None = None
    steps: Steps | None = None


class Given(NamedTuple):
    """The parts of a trial that come from outside. The engine draws each part that is None."""

    offer: Offer | None = None
    choices: Array | None = None
    outcomes: Outcomes | None = None


_DRAWN = Given()


class Engine:
    """Plays trials for all participants at once.

    A `Simulation` calls `step`. A replay does too, after it has set a `script`. `Minds` and
    `DecisionMaker` call the parts of `step` themselves, because their user acts between them.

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
        self._is_playing = False
        self._unrevised: list[tuple[Policy, Batch]] = []
        self._chose: list[Batch] = []
        self._chose_by: list[Policy] = []
        self._paid: list[tuple[Problem, Batch]] = []

    @property
    def finished(self) -> bool:
        """Whether the planned trials are over, or every participant has ended or left."""
        done, ends = self.history.completed, self.history.last_trial
        if self.history.places.vacant == self.history.rows:
            return True
        return done >= self.history.planned or (ends is not None and ends.max() <= done)

    @property
    def is_unrevised(self) -> bool:
        """Whether a credit rule has yet to revise the last trial."""
        return bool(self._unrevised)

    @property
    def has_more_episodes(self) -> bool:
        """Whether some participant has not yet played all its episodes."""
        ends = self.history.last_trial
        return ends is None or bool(ends.max() > self.history.completed)

    def step(self, feedback: Any = "partial", record: Sequence[str] = ()) -> None:
        """Play one trial. It counts only once it is learned, so a failed step can be retried."""
        given = _DRAWN if self.script is None else self.script()
        population = self.population
        if given.choices is None:
            self.revise()  # in case that failed after the last trial
            match(self.history, population)
        try:
            self._is_playing = True
            self.present(given.offer)
            self.choose(given.choices)
            self.pay(given.outcomes, feedback)
            self.learn(record)
        except MixedAgesError as mixed:
            roster = population.policies if mixed.purpose is Purpose.POLICY else population.problems
            if not roster.keep_ages_apart(mixed.row):
                raise
            return self.step(feedback, record)
        finally:
            self._is_playing = False
        if self._unrevised and given.choices is None:
            self.revise()
        if self.history.last_trial is not None:
            population.policies.drop_ended()
            population.problems.drop_ended()

    def present(self, offer: Offer | None = None, looks_ahead: bool = False) -> None:
        """Show each participant the situation, and the options that are open."""
        history, trial = self.history, self.history.completed + 1
        history.open.pop(trial, None)
        history.scenes.pop(trial, None)
        if offer is None:
            present(history, self.population, looks_ahead)
        elif offer.is_open is not None:
            history.open[trial] = offer.is_open
        if offer is not None and isinstance(offer.situation, Scene):
            history.scenes[trial] = offer.situation
        elif offer is not None and offer.situation is not None:
            known, options = history.memory.situations, history.options
            codes = coded(known, offer.situation, options, history.rows)
            history.scenes[trial] = scene_of(known, codes, options, offer.is_open)
        if history.memory.situations.names:
            history.index_memory()

    def choose(self, choices: Array | None = None) -> None:
        """Ask the policies for probabilities and draw from them, or take the given choices."""
        policies, trial = self.population.policies, self.history.completed + 1
        if choices is None:
            self.decisions = decide(self.history, policies)
            self._chose = [made.batch for made in self.decisions]
            self._chose_by = [made.policy for made in self.decisions]
            return
        self.history.draft_given(choices)
        # A policy that was overruled keeps its batch, since that holds what it expected.
        live = {batch.cohort: batch for batch in self._chose if batch.run_trial == trial}
        self._chose = [live.get(own) or Batch(own, trial) for _, own in policies.cohorts()]
        self._chose_by = [policy for policy, _ in policies.cohorts()]

    def pay(self, outcomes: Outcomes | None = None, feedback: Any = "partial") -> None:
        """Ask the problems what the choices pay and what is shown, or take the given outcomes."""
        history = self.history
        if outcomes is None:
            shown = feedback_at(feedback, history.completed + 1)
            self._paid = pay(history, self.population.problems, self._chose, shown)
            return
        history.draft_outcomes(outcomes.paid, outcomes.seen)
        if outcomes.steps is not None:
            history.steps[history.completed + 1] = outcomes.steps
        if outcomes.late:
            held = outcomes.expected
            held = expectations(history, self._chose) if held is None else held
            history.draft_delay(np.ones(history.rows, bool), held)

    def learn(self, record: Sequence[str] = ()) -> None:
        """Advance the running states, and store in memory what was seen or has now arrived."""
        for batch in self._chose:
            _advance(batch, self.population.policies)
        if self._paid:
            for _, batch in self._paid:
                _advance(batch, self.population.problems)
            names = (*record, *self.population.columns)
            self.recorder.note(names, self.decisions, self._paid, self.population.policies)
        self.history.commit(self.population.observe)
        if self.history.due:
            deliver(self.history)
        if self.history.completed in self.history.steps and self.script is None:
            pairs = zip(self._chose_by, self._chose, strict=True)
            self._unrevised = [(rule, batch) for policy, batch in pairs for rule in policy.revisers]

    def revise(self) -> None:
        """Let the credit rules change what memory holds of the last trial and its episode."""
        if not self._unrevised:
            return
        if self._paid and any(rule.looks_ahead for rule, _ in self._unrevised):
            self.present(looks_ahead=True)
        while self._unrevised:
            rule, batch = self._unrevised[0]
            try:
                rule.revise(batch)
            except Exception as error:
                raise blamed(error, rule, batch.run_trial) from error.__cause__
            del self._unrevised[0]

    def vacancies(
        self, problems: Sequence[int], count: int, check_size: Callable[[int, int], None]
    ) -> list[int]:
        """Return so many vacant rows at each of some problems. Add rows if there are too few."""
        history, places = self.history, self.history.places
        self.check_turnover()
        if self.population.matching == "random" and self.population.has_running_problem:
            raise InputError(
                "This game keeps a running state for the whole population, which a further player "
                "would not have. Replace players with renew(), or keep the state in the model."
            )
        more = {}
        for problem in problems:
            own = places.problems == problem
            if (lacking := count - np.count_nonzero(own & (places.ids == 0))) > 0:
                # Spare places save copying the whole record for each newcomer.
                groups = -(-max(lacking, np.count_nonzero(own) // 4) // history.players)
                more[int(own.argmax())] = int(groups) * history.players
        check_size(history.rows + sum(more.values()), history.planned)
        for like, added in more.items():
            self.population.add_rows(like, added)
            self.recorder.add_rows(added)
        vacant = [np.flatnonzero((places.problems == x) & (places.ids == 0)) for x in problems]
        return [row for rows in vacant for row in rows[:count].tolist()]

    def check_turnover(self) -> None:
        """Raise unless people can come and go now."""
        history = self.history
        if self._is_playing:
            raise InputError("people cannot come or go during a trial. Do that in after_trial.")
        if history.last_trial is not None or history.episodes or "final" in self.population.columns:
            raise InputError(NO_TURNOVER)
        if self.script is not None or history.people is not None:
            raise InputError(
                "This scenario lets people come and go, so it cannot be laid over the people of a "
                "table of trials. To fit, give no scenario. To simulate, run the scenario."
            )


def _advance(batch: Batch, roster: Roster[Any]) -> None:
    if batch.cohort.states.running:
        try:
            batch.advance_states()
        except Exception as error:
            raise blamed(error, roster[batch.cohort.rows[0]], batch.run_trial) from error.__cause__
