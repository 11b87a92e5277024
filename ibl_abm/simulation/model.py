"""`Simulation`: participants, their problems and their policies, as a Mesa model."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ibl_abm.core.display import Table, html
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.core.parameters import Range
from ibl_abm.core.random import Seed, settle_seed
from ibl_abm.data.measures import Rates
from ibl_abm.data.trials import Trials
from ibl_abm.engine.engine import Engine
from ibl_abm.engine.history import History, Option
from ibl_abm.engine.instances import tell
from ibl_abm.policies.ibl import unset_priors
from ibl_abm.simulation import settings
from ibl_abm.simulation.collector import DataCollector
from ibl_abm.simulation.participant import Participant
from ibl_abm.simulation.scenario import declare
from ibl_abm.simulation.settings import ARGUMENTS, CHANGEABLE, FIXED, Policies, Problems
from ibl_abm.simulation.swaps import SettledPrior, Swappable
from ibl_abm.simulation.tables import grid_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class _Progress:
    """The last trials for which each hook and the collector have run."""

    prepared = followed = collected = 0


class Simulation(Swappable):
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
        feedback: "partial" shows the chosen option's outcome, "full" the forgone ones too, and
            "none" nothing. A dict gives the kind by the trial from which it holds.
        prior: For policies that set none. Unless it is given, each problem has its own, and this
            is a dict by problem if those differ.
        record: Names of the policies' quantities to add to the trials, such as "blended_values".
        participant_class: `Participant`, or a subclass.
        model_reporters: Further columns for the data collector, as in Mesa.
        agent_reporters: The same, for each participant.
        human: People's rates on these problems, for `calibrate` and `ibl-abm run`.
        engine: What plays the trials. It is described in the page on the architecture.
        ranges: Those of the scenario's own parameters.
        seed: What all randomness flows from: `rng`, or a new number if that was None.
    """

    problems: Any = ()
    policy: Any = None
    participants: int = 20
    trials: int = 100
    feedback: Any = "partial"
    prior: Any = SettledPrior()
    record: Sequence[str] = ()
    model_reporters: Mapping[str, Any] | None = None
    agent_reporters: Mapping[str, Any] | None = None
    human: Rates | None = None
    ranges: Mapping[str, Range] = {}

    arguments_given: frozenset[str] = frozenset()  # by a `Recipe`
    _progress: "_Progress"

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.ranges = declare(cls, Simulation, (*ARGUMENTS, "human"))

    def __init__(
        self,
        problems: Problems | None = None,
        policy: Policies | None = None,
        participants: int | None = None,
        trials: int | None = None,
        *,
        feedback: Any = None,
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
        self._start_clock()
        given = {
            name: getattr(self, name) if arguments[name] is None else arguments[name]
            for name in FIXED + CHANGEABLE
        }
        self.__dict__.update(
            {name: value for name, value in given.items() if not inspect.ismethod(value)}
        )
        for name in filter(lambda name: inspect.ismethod(given[name]), ("problems", "policy")):
            self.__dict__[name] = given[name] = given[name]()
        self._build(given["problems"], given["trials"])
        for name in CHANGEABLE:
            setattr(self, name, given[name])
        self.datacollector = DataCollector(self.model_reporters, self.agent_reporters)
        # A subclass's __init__ may draw numbers, so it must not wait for the first look.
        if self.participant_class is not Participant:
            self.all_participants()

    @property
    def trial(self) -> int:
        """The number of trials completed."""
        return self.engine.history.completed

    @property
    def options(self) -> tuple[Option, ...]:
        """The names of the options."""
        return self.engine.history.options

    @property
    def history(self) -> Trials:
        """The trials so far."""
        info = {"seed": self.seed, "prior": self.prior_in_use}
        known = {name: value for name, value in info.items() if value is not None}
        return Trials(grid_of(self.engine), info=known)

    @property
    def prior_in_use(self) -> float | None:
        """The prior that the policies blend with; None if they have none, or not one for all."""
        priors = self.all_priors()
        return priors[0] if len(priors) == 1 and isinstance(priors[0], float) else None

    def before_trial(self, trial: int) -> None:
        """Called once before each trial, which counts from 1. Override it in a scenario."""

    def after_trial(self, trial: int) -> None:
        """Called once after each trial. Override it in a scenario."""

    def step(self) -> None:
        """Play one trial; after the last, do nothing. If this raises, it can be tried again."""
        history, progress, own = self.engine.history, self._progress, self.__dict__
        done = own["steps"] = history.completed  # Mesa has counted a step that may not happen
        if progress.collected < done:
            self._close_trial()
        finished = self.engine.finished
        if progress.prepared == done and not finished:
            was_running = self.running
            self._call(self.before_trial, done + 1)
            progress.prepared, finished = done + 1, done >= history.planned
            if was_running and not self.running:
                return
        if not finished:
            self.engine.step(self.feedback, self.record)
            own["steps"], finished = history.completed, self.engine.finished
        if finished:
            self.running = False
            self.engine.population.policies.rest()
        self._close_trial()

    def run(self) -> Trials:
        """Play the remaining trials, or until a hook sets `running` to False, and return all."""
        self.running = not self.engine.finished
        self._close_trial()
        while self.running:
            self.step()
        self.engine.recorder.check_published(self.record)
        return self.history

    def fork(self) -> Self:
        """Return a copy that goes on by itself, to try another future from here.

        It meets the same random draws, so the two differ only by what you change.
        """
        return copy.deepcopy(self)

    def plot(self) -> "Figure":
        """Plot the run so far, beside any human rates. A scenario may override it."""
        few = self.human is None and 1 < len(self.engine.population.labels) <= 10
        return self.history.plot("problem" if few else None, human=self.human)

    def remember(
        self,
        option: Option,
        outcome: float,
        situation: Mapping[str, Any] | None = None,
        *,
        time: int | None = None,
        problem: Any = None,
    ) -> None:
        """Put an instance into everyone's memory, or that of one problem's participants.

        It counts as seen at `time`: by default the trial just completed, or 0 before the first.
        Without a situation it matches every one.
        """
        population, rows = self.engine.population, np.arange(self.engine.history.rows)
        if problem is not None:
            if problem not in (labels := population.labels.tolist()):
                raise unknown("problem", problem, labels, "remember()")
            rows = population.rows_of(problem)
        tell(self.engine, rows, option, outcome, situation, time)

    def _repr_html_(self) -> str:
        count = len(self.engine.population.labels)
        parts: list[Any] = [
            f"{type(self).__name__}: {count} problem{'s' * (count > 1)} x {self.participants:,} "
            f"participants, trial {self.trial:,} of {self.trials:,}, seed {self.seed}",
            *map(repr, self.engine.population.policies.held()[:5]),
        ]
        if self.trial:
            # A scenario's own plot may need the whole run.
            figure = self.plot() if self.engine.finished else Simulation.plot(self)
            parts += [Table(pd.DataFrame([self.history.summary()])), figure]
        return html(*parts)

    @property
    def built_by_code(self) -> set[str]:
        """Which of "policy" and "problem" the scenario works out, rather than lists or is given."""
        cls = type(self)
        own_init = inspect.unwrap(cls.__init__) is not Simulation.__init__
        return {
            owner
            for owner, name in (("policy", "policy"), ("problem", "problems"))
            if name not in self.arguments_given and (own_init or callable(getattr(cls, name)))
        }

    def all_priors(self) -> list[Any]:
        """Return the different priors that the policies blend with now."""
        history, held = self.engine.history, self.engine.population.policies.held()
        found = [policy.parameters["prior"] for policy in held if "prior" in policy.ranges]
        if any(map(unset_priors, held)):
            found += np.unique(history.prior_at(history.completed + 1)).tolist()
        return [prior for prior in dict.fromkeys(found) if prior is not None]

    def _close_trial(self) -> None:
        """Call the hook and the collector for the last trial, unless that is done."""
        progress, done = self._progress, self.engine.history.completed
        if progress.collected < done:
            if progress.followed < done:
                self._call(self.after_trial, done)
                progress.followed = done
            self.datacollector.collect(self)
            progress.collected = done

    def _call(self, hook: Callable[[int], None], trial: int) -> None:
        try:
            hook(trial)
        except Exception as error:
            error.add_note(f"In {type(self).__name__}.{hook.__name__}, trial {trial}.")
            raise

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
        self._progress = _Progress()
        history = History(settings.shared_options(labelled), rows, trials, self.seed)
        self.engine = Engine(history, list(labelled))
