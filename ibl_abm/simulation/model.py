"""`Simulation`: participants, their problems and their policies, as a Mesa model."""

import inspect
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from immutabledict import immutabledict

from ibl_abm.draws import Purpose, Seed, settle_seed
from ibl_abm.engine.deciding import Decision, decide
from ibl_abm.engine.learning import advance_states
from ibl_abm.engine.paying import pay
from ibl_abm.engine.roster import Roster
from ibl_abm.errors import InputError
from ibl_abm.history import History, Option
from ibl_abm.parameters import Range
from ibl_abm.policies.base import Policy
from ibl_abm.problems.base import Problem
from ibl_abm.simulation import settings
from ibl_abm.simulation.agents import LazyAgents
from ibl_abm.simulation.collector import DataCollector
from ibl_abm.simulation.declaring import declare
from ibl_abm.simulation.participant import Participant
from ibl_abm.simulation.recording import Recorder
from ibl_abm.simulation.settings import Policies, Problems
from ibl_abm.trials.measures import Rates
from ibl_abm.trials.table import Trials

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FIXED = ("participants", "participant_class", "model_reporters", "agent_reporters")
_CHANGEABLE = ("trials", "problems", "policy", "feedback", "prior", "record")


class Simulation(LazyAgents):
    """People choosing, trial after trial.

    A scenario is a subclass: its class attributes are defaults, which arguments override. Any
    that it declares with `parameter` become arguments too. To depend on those, `problems` and
    `policy` may be methods that return the value.

    All from `problems` to `record` but `participants` may be assigned in mid-run; memory stays.

    Attributes:
        problems: A list, or a dict by label. They share their option names.
        policy: One for all, or a list that is dealt out in turn to each problem's participants.
        participants: How many play each problem.
        trials: How many choices each makes.
        feedback: "partial" shows the chosen option's outcome, "full" the forgone ones too.
        prior: For policies that set none. It is settled from the problems unless given.
        record: Names of the policies' quantities to add to the trials, such as "blended_values".
        participant_class: `Participant`, or a subclass.
        model_reporters: Further columns for the data collector, as in Mesa.
        agent_reporters: The same, for each participant.
        human: People's rates on these problems, for `calibrate` and `ibl-abm run`.
        ranges: Those of the scenario's own parameters.
        seed: What all randomness flows from: `rng`, or a new number if that was None.
    """

    problems: Any = ()
    policy: Any = None
    participants: int = 20
    trials: int = 100
    feedback: str = "partial"
    prior: float | None = None
    record: Sequence[str] = ()
    model_reporters: Mapping[str, Any] | None = None
    agent_reporters: Mapping[str, Any] | None = None
    human: Rates | None = None
    ranges: Mapping[str, Range] = {}

    _history: History
    _recorder: Recorder
    _policies: Roster[Policy]
    _problems: Roster[Problem]
    _decisions: list[Decision]
    _prepared: int

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.ranges = declare(cls, Simulation, (*_FIXED, *_CHANGEABLE, "human", "rng"))

    def __init__(
        self,
        problems: Problems | None = None,
        policy: Policies | None = None,
        participants: int | None = None,
        trials: int | None = None,
        *,
        feedback: str | None = None,
        prior: float | None = None,
        record: Sequence[str] | None = None,
        participant_class: type[Participant] | None = None,
        model_reporters: Mapping[str, Any] | None = None,
        agent_reporters: Mapping[str, Any] | None = None,
        rng: Seed = None,
    ) -> None:
        arguments = locals()
        self.seed = settle_seed(getattr(type(self), "rng", None) if rng is None else rng)
        super().__init__(rng=self.seed)
        given = {
            name: getattr(self, name) if arguments[name] is None else arguments[name]
            for name in _FIXED + _CHANGEABLE
        }
        self.__dict__.update(
            {name: value for name, value in given.items() if not inspect.ismethod(value)}
        )
        for name in filter(lambda name: inspect.ismethod(given[name]), ("problems", "policy")):
            self.__dict__[name] = given[name] = given[name]()
        self._build(given["problems"], given["trials"])
        for name in _CHANGEABLE:
            setattr(self, name, given[name])
        self.datacollector = DataCollector(self.model_reporters, self.agent_reporters)
        # A subclass's __init__ may draw numbers, so it must not wait for the first look.
        if self.participant_class is not Participant:
            self._participants()

    @property
    def trial(self) -> int:
        """The number of trials completed."""
        return self._history.completed

    @property
    def options(self) -> tuple[Option, ...]:
        """The names of the options."""
        return self._history.options

    @property
    def history(self) -> Trials:
        """The trials so far."""
        info = {"seed": self.seed, "prior": self.prior}
        return Trials.from_grid(self._recorder.grid(self._problem_labels), info)

    def before_trial(self, trial: int) -> None:
        """Called once before each trial, which counts from 1. Override it in a scenario."""

    def after_trial(self, trial: int) -> None:
        """Called once after each trial. Override it in a scenario."""

    def step(self) -> None:
        """Play one trial; after the last, do nothing. If this raises, it can be tried again."""
        trial = self.trial + 1
        # Mesa has counted this step already, though it may not happen.
        self.steps = trial - 1
        if trial > self.trials:
            return
        if self._prepared < trial:
            self.before_trial(trial)
            self._prepared = trial
        self._play()
        self.steps = trial
        if trial >= self.trials:
            self.running = False
        try:
            self.after_trial(trial)
        finally:
            self.datacollector.collect(self)

    def run(self) -> Trials:
        """Play the remaining trials, or until a hook sets `running` to False, and return all."""
        self.running = self.trial < self.trials
        while self.running:
            self.step()
        self._recorder.check_published(self.record)
        return self.history

    def plot(self) -> "Figure":
        """Plot the run so far, beside any human rates. A scenario may override it."""
        return self.history.plot(human=self.human)

    def _play(self) -> None:
        history = self._history
        decisions = decide(history, self._policies)
        paid = pay(history, self._problems, self.feedback)
        advance_states([*((made.policy, made.batch) for made in decisions), *paid])
        self._recorder.note(self.record, decisions, [batch for _, batch in paid])
        history.commit()
        self._decisions = decisions

    def _build(self, problems: Problems, trials: int) -> None:
        name = type(self).__name__
        labelled = settings.labelled_problems(problems, name)
        self.participants = int(
            settings.PARTICIPANTS.check(self.participants, f"{name}: participants")
        )
        trials = int(settings.TRIALS.check(trials, f"{name}: trials"))
        rows = len(labelled) * self.participants
        settings.check_size(rows, trials)
        if not (isinstance(kind := self.participant_class, type) and issubclass(kind, Participant)):
            raise InputError(f"{name}: participant_class is {kind!r}. Subclass Participant.")
        self._reserve(rows)
        self._problem_labels = pd.Index(list(labelled), tupleize_cols=False).to_numpy()
        self._decisions = []
        self._prepared = 0
        self._prior_given = False
        self._history = History(settings.shared_options(labelled), rows, trials, self.seed)
        self._recorder = Recorder(self._history)

    # Properties would be hidden by a scenario's class attributes of the same names.
    def __setattr__(self, name: str, value: Any) -> None:
        if name in _CHANGEABLE and "_history" in vars(self):
            self.__dict__[name] = getattr(self, f"_set_{name}")(value, type(self).__name__)
        elif name in _FIXED and "_history" in vars(self):
            raise InputError(f"{name} cannot change once a simulation is made. Make a new one.")
        else:
            super().__setattr__(name, value)

    def _set_policy(self, policy: Policies, place: str) -> Policies:
        policies = settings.listed_policies(policy, self.participants, place)
        which = np.tile(np.arange(self.participants) % len(policies), len(self._problem_labels))
        self._policies = Roster(self._history, Purpose.POLICY, policies, which)
        return tuple(policy) if isinstance(policy, list) else policy

    def _set_problems(self, problems: Problems, place: str) -> Problems:
        labelled, labels = (
            settings.labelled_problems(problems, place),
            self._problem_labels.tolist(),
        )
        if isinstance(problems, Mapping) and labelled.keys() == set(labels):
            labelled = {label: labelled[label] for label in labels}
        elif isinstance(problems, Mapping) or len(labelled) != len(labels):
            raise InputError(
                f"{place} was given the problems {list(labelled)} in place of {labels}. "
                "Give one for each, since every participant keeps its place."
            )
        settings.shared_options(labelled, self.options)
        if self.trial == 0 and not self._prior_given:
            self.__dict__["prior"] = self._history.prior = settings.task_prior(labelled)
        which = np.arange(len(labelled)).repeat(self.participants)
        roster = Roster(self._history, Purpose.PROBLEM, list(labelled.values()), which)
        if self.trial:
            roster.take_over(self._problems)
        self._problems = roster
        # Frozen, since a change in place would go unnoticed.
        return (
            immutabledict(labelled) if isinstance(problems, Mapping) else tuple(labelled.values())
        )

    def _set_trials(self, trials: int, place: str) -> int:
        limits = Range(max(self.trial, 1), settings.TRIALS.high, whole=True)
        trials = int(limits.check(trials, f"{place}: trials"))
        settings.check_size(self._history.rows, trials)
        self._history.planned, self.running = trials, self.trial < trials
        return trials

    def _set_feedback(self, feedback: str, place: str) -> str:
        return settings.checked_feedback(feedback, place)

    def _set_prior(self, prior: float | None, place: str) -> float:
        if prior is not None:
            self._history.prior, self._prior_given = Range().check(prior, f"{place}: prior"), True
        return self._history.prior

    def _set_record(self, names: Sequence[str], place: str) -> tuple[str, ...]:
        names = [names] if isinstance(names, str) else names
        if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
            raise InputError(f"{place}: record is {names!r}. Give names, such as ['inertia'].")
        return tuple(names)
