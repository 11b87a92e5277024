"""`Simulation`: participants, their problems and their policies, as a Mesa model."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from ibl_abm.core.display import Table, html
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.core.parameters import Range
from ibl_abm.core.random import Seed, settle_seed
from ibl_abm.data.grid import MAX_CELLS
from ibl_abm.data.measures import Rates
from ibl_abm.data.trials import Trials
from ibl_abm.engine.engine import Engine
from ibl_abm.engine.history import History, Option
from ibl_abm.engine.instances import tell
from ibl_abm.policies.ibl import unset_priors
from ibl_abm.simulation import settings
from ibl_abm.simulation.collector import DataCollector
from ibl_abm.simulation.networks import Linker, own_copy, restore_cells
from ibl_abm.simulation.participant import Participant
from ibl_abm.simulation.scenario import declare
from ibl_abm.simulation.settings import ARGUMENTS, CHANGEABLE, FIXED, REPORTERS, Policies, Problems
from ibl_abm.simulation.swaps import SettledPrior, Swappable
from ibl_abm.simulation.tables import grid_of


class _Progress:
    """The last trials for which each hook and the collector have run."""

    prepared = followed = collected = 0


class Simulation(Swappable):
    """People choosing, trial after trial.

    A simulation is a Mesa model in which participants play problems. A scenario is a subclass of
    `Simulation`. Its class attributes are defaults, which the arguments override. Each attribute
    that a scenario declares with `parameter` becomes an argument too. To use such a parameter,
    write `problems`, `policy` or `network` as a method that returns the value.

    You can assign `problems`, `policy`, `trials`, `feedback`, `prior`, `record`, `network`,
    `matching` and `observe` during a run. The participants keep their memory.

    Args:
        problems: One problem, a list of problems, or a dict of problems by label. All problems must
            have the same option names.
        policy: One policy for everyone, or a list of policies that are given in turn to the
            participants of each problem. A dict gives a policy for each problem, or each role.
        participants: The number of people who play each problem. The default is 20.
        trials: The number of choices that each participant makes. The default is 100.
        episodes: For an `Episodic` problem, the number of episodes that each participant plays, at
            its own pace. A trial is then one step. If you give `trials` too, the run stops there.
        feedback: What participants see. "partial", the default, shows the outcome of the chosen
            option, "full" shows the forgone outcomes too, and "none" shows nothing. A dict such as
            `{1: "full", 51: "partial"}` gives the trial on which each kind starts.
        prior: The prior for policies that do not set their own. By default each problem has its own
            prior, and the attribute is a dict by problem if these priors differ.
        record: The names of quantities to add to the trials, such as "blended_values".
        network: A networkx graph or a Mesa space, which says who neighbours whom. Its nodes, in
            order, are the participants of a problem.
        matching: Who plays a game with whom. With "fixed", the default, groups stay together. With
            "random", they are drawn anew on each trial. With "neighbours", each choice is played
            against every neighbour, for the mean payoff.
        observe: "neighbours" or "group", if participants are to remember the choices and outcomes
            of those people along with their own.
        participant_class: The class of the participants: `Participant`, or a subclass.
        model_reporters: Further columns for the data collector, as a dict by name, as in Mesa.
        agent_reporters: Further columns with a value for each participant, in the same form.
        agenttype_reporters: A dict from a class of agents to such columns for that class.
        rng: The seed. The same seed gives the same results. By default a new seed is drawn.

    Attributes:
        human: The rates of real people on these problems, for `calibrate` and `ibl-abm run`.
        datacollector: The `DataCollector`, which gives the results as Mesa's tables.
        engine: The object that plays the trials. The page on the architecture describes it.
        ranges: The ranges of the scenario's own parameters, by name.
        seed: The number that fixes every random draw of the run.

    Raises:
        InputError: If the problems or the policy are missing, an argument is not valid, or the run
            is too large to hold.

    Examples:
        >>> from ibl_abm import IBL, RiskySafe, Simulation
        >>> problem = RiskySafe(high=4, p_high=0.8, low=0, safe=3)
        >>> simulation = Simulation(problem, IBL(), participants=5, trials=10, rng=1)
        >>> len(simulation.run().to_frame())  # one row for each choice
        50
    """

    problems: Any = ()
    policy: Any = None
    participants: int = 20
    trials: int = 100
    episodes: int | None = None
    feedback: Any = "partial"
    prior: Any = SettledPrior()
    record: Sequence[str] = ()
    network: Any = None
    matching: str = "fixed"
    observe: str | None = None
    model_reporters: Mapping[str, Any] | None = None
    agent_reporters: Mapping[str, Any] | None = None
    agenttype_reporters: Mapping[type, Mapping[str, Any]] | None = None
    human: Rates | None = None
    ranges: Mapping[str, Range] = {}

    arguments_given: frozenset[str] = frozenset()  # by a `Recipe`
    _progress: _Progress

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
        episodes: int | None = None,
        feedback: Any = None,
        prior: float | None = None,
        record: Sequence[str] | None = None,
        network: Any = None,
        matching: str | None = None,
        observe: str | None = None,
        participant_class: type[Participant] | None = None,
        model_reporters: Mapping[str, Any] | None = None,
        agent_reporters: Mapping[str, Any] | None = None,
        agenttype_reporters: Mapping[type, Mapping[str, Any]] | None = None,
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
        for name in ("problems", "policy", "network"):
            if inspect.ismethod(given[name]):
                self.__dict__[name] = given[name] = given[name]()
        if given["network"] is getattr(type(self), "network", None):  # which all runs would share
            given["network"] = own_copy(given["network"], self.random)
        # Unless trials were asked for, as many are played as the episodes take.
        owner = next(cls for cls in type(self).__mro__ if "trials" in vars(cls))
        self._is_open_ended = self.episodes is not None and trials is None and owner is Simulation
        given["trials"] = self._build(given["problems"], given["trials"])
        for name in CHANGEABLE:
            setattr(self, name, given[name])
        self._check_ties(ready=type(self) is Simulation)
        self.datacollector = DataCollector(*(given[name] for name in REPORTERS))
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
        """The trials that have been completed so far, as `Trials`."""
        info = {"seed": self.seed, "prior": self.prior_in_use}
        known = {name: value for name, value in info.items() if value is not None}
        return Trials(grid_of(self.engine), info=known)

    @property
    def prior_in_use(self) -> float | None:
        """The prior that the policies use now; None if they use no prior, or different ones."""
        priors = self.all_priors()
        return priors[0] if len(priors) == 1 and isinstance(priors[0], float) else None

    def before_trial(self, trial: int) -> None:
        """Do nothing. Override this hook in a scenario to act once before each trial.

        Args:
            trial: The number of the trial that is about to be played, counting from 1.
        """

    def after_trial(self, trial: int) -> None:
        """Do nothing. Override this hook in a scenario to act once after each trial.

        Args:
            trial: The number of the trial that was just completed, counting from 1.
        """

    def step(self) -> None:
        """Play one trial for all participants. After the last trial, do nothing.

        If a step fails, you can correct the cause and call `step` again.

        Raises:
            InputError: If a policy or a problem returns something that is not valid.
        """
        history, progress, own = self.engine.history, self._progress, self.__dict__
        done = own["steps"] = history.completed  # Mesa has counted a step that may not happen
        if progress.collected < done:
            self._close_trial()
        finished = self.engine.finished
        if progress.prepared == done and not finished:
            was_running = self.running
            self._call(self.before_trial, done + 1)
            progress.prepared, finished = done + 1, self.engine.finished
            if was_running and not self.running:
                return
        if not finished:
            if self.network is not None or self.observe or self.matching != "fixed":
                self._check_ties(ready=True)
                self._linker.follow(self.network, self.participants_by_row, settle=True)
            self.engine.step(self.feedback, self.record)
            own["steps"], finished = history.completed, self.engine.finished
        if finished and self._is_open_ended and self.engine.has_more_episodes:
            self._extend()
        elif finished:
            self.running = False
            self.engine.population.policies.rest()
        self._close_trial()

    def run(self) -> Trials:
        """Play the remaining trials, or play until a hook sets `running` to False.

        Returns:
            All completed trials, including any that were played before this call.

        Raises:
            InputError: If a policy or a problem returns something that is not valid, or `record`
                names a quantity that was never published.
        """
        self.running = not self.engine.finished or self._is_open_ended
        self._close_trial()
        while self.running:
            self.step()
        self.engine.recorder.check_published(self.record)
        return self.history

    def fork(self) -> Self:
        """Copy the simulation, so that you can try a different future from this trial on.

        Returns:
            An independent copy. The copy gets the same random draws as the original, so the two
            runs differ only by what you change.
        """
        fork = copy.deepcopy(self)
        restore_cells(self, fork)
        return fork

    def plot(self) -> Figure:
        """Plot the run so far, beside any human rates. A scenario may override this method.

        Returns:
            A Matplotlib figure.
        """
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
        """Put an instance into the memory of every participant, or of one problem's participants.

        Args:
            option: The name of the option that the instance is about.
            outcome: The outcome to remember.
            situation: The attribute values of the instance, by name. An instance without a
                situation matches every situation.
            time: The trial on which the instance counts as seen. The default is the trial just
                completed, or 0 before the first trial.
            problem: The label of the problem whose participants get the instance. By default
                everyone gets the instance.

        Raises:
            InputError: If the option or the problem is unknown, the outcome or the situation is not
                valid, the time is not from 0 to the last completed trial, or a policy does not use
                instance memory.
        """
        population, rows = self.engine.population, np.arange(self.engine.history.rows)
        if problem is not None:
            if problem not in (labels := population.labels.tolist()):
                raise unknown("problem", problem, labels, "remember()")
            rows = self.engine.history.places.rows_of(labels.index(problem))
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
        """The set of "policy" and "problem" that the scenario builds in its own methods."""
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
            priors = history.prior_at(history.completed + 1)
            is_held = history.places.ids > 0 if np.ndim(priors) and history.places.vacant else ()
            found += np.unique(np.asarray(priors)[is_held]).tolist()
        return [prior for prior in dict.fromkeys(found) if prior is not None]

    def _close_trial(self) -> None:
        """Call `after_trial` and the collector for the last trial, if they have not run yet."""
        progress, done = self._progress, self.engine.history.completed
        if progress.collected < done:
            if progress.followed < done:
                self._call(self.after_trial, done)
                progress.followed = done
            self.datacollector.collect(self)
            progress.collected = done

    def _extend(self) -> None:
        """Plan further trials for episodes that need them, or raise if a run cannot hold more."""
        history = self.engine.history
        most = int(min(settings.TRIALS.high, MAX_CELLS // history.rows))
        if history.planned >= most:
            raise InputError(
                f"{type(self).__name__}: some participants have not finished their episodes after "
                f"{history.planned:,} steps, which is all that this run holds. Use "
                "fewer episodes or participants, or a lower limit."
            )
        self.trials, self._is_open_ended = most, True

    def _call(self, hook: Callable[[int], None], trial: int) -> None:
        try:
            hook(trial)
        except Exception as error:
            error.add_note(f"In {type(self).__name__}.{hook.__name__}, trial {trial}.")
            raise

    def _build(self, problems: Problems, trials: int) -> int:
        """Make the engine, and return the number of trials that are planned."""
        name = type(self).__name__
        labelled = settings.labelled_problems(problems, name)
        self.participants = int(
            settings.PARTICIPANTS.check(self.participants, f"{name}: participants")
        )
        trials = int(settings.TRIALS.check(trials, f"{name}: trials"))
        rows = len(labelled) * self.participants
        if self.episodes is not None:
            self.episodes = settings.TRIALS.check(self.episodes, f"{name}: episodes")
            most = settings.most_steps(labelled, self.episodes, rows, name)
            trials = most if self._is_open_ended else trials
        settings.check_size(rows, trials)
        if not (isinstance(kind := self.participant_class, type) and issubclass(kind, Participant)):
            raise InputError(f"{name}: participant_class is {kind!r}. Subclass Participant.")
        self._reserve(rows)
        self._progress = _Progress()
        room = min(trials, 256) if self.episodes else trials  # episodes seldom take all they may
        history = History(settings.shared_options(labelled), rows, room, self.seed)
        history.episodes = self.episodes
        self.engine = Engine(history, list(labelled))
        history.model, self._linker = self, Linker(self.engine, name)
        return trials
