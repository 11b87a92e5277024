"""All that has happened in a run: choices, outcomes, and the memory that they made."""

from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from functools import cached_property, partial
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array, Floats, PerRow, grown, widened
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import Parameterised
from ibl_abm.core.random import child_seed
from ibl_abm.engine.episodes import Steps
from ibl_abm.engine.observation import sightings
from ibl_abm.engine.places import Places
from ibl_abm.engine.scene import Scene
from ibl_abm.engine.ties import Groups, Neighbours, Ties
from ibl_abm.memory import DenseMemory, IndexedMemory, Memory, Situations
from ibl_abm.memory.priors import Priors

Option = Hashable

CORE = ("participant", "problem", "trial", "choice", "outcome")
"""The columns that every table of trials has."""

MAX_OPTIONS = 1000
NO_TURNOVER = (
    "People cannot come and go where the problem ends their trials, as Sampling does, or after "
    "so many episodes. Make a new simulation for the next participants."
)
_NEVER = 2**31 - 1


def checked_options(options: object, place: str) -> tuple[Option, ...]:
    """Return option names as a tuple, or raise if they are not a list of distinct names."""
    is_ordered = type(options) is list or not isinstance(options, str | Set | Mapping)
    try:
        names: tuple[Any, ...] = tuple(options) if is_ordered else ()  # type: ignore[arg-type]
        distinct = set(names) - {None}
    except TypeError:  # it cannot be listed, or a name cannot be hashed
        names, distinct = (), set()
    if not names or len(distinct) < len(names):
        raise InputError(
            f"{place}: options is {options!r}. Give distinct names, such as ('risky', 'safe')."
        )
    if len(names) > MAX_OPTIONS:
        raise InputError(f"{place} has {len(names):,} options. Use at most {MAX_OPTIONS:,}.")
    return names


class History:
    """A record that only grows, a whole trial at a time. Rows are on the last axis.

    The next trial is drafted past the end, and counts only once it is committed.

    Attributes:
        completed: The number of trials committed.
        planned: The number of trials that the run is to have.
        choices: Indices into `options`, by trial and row.
        outcomes: What each choice paid, by trial and row.
        shown: The same, with NaN for those that were not seen.
        seen: For each trial that showed more or less than the chosen outcomes, all that it
            showed, by option and row.
        open: For each trial on which some option was closed, those open, by option and row.
        scenes: For each trial that had situations, those.
        delayed: For each trial with delayed outcomes, whether each row's was.
        due: For those still awaited, after which trial each row's arrives; 0 if none is to come.
        expected: What memory holds for each row's last delayed outcome, until that arrives.
        all_options: Every option that there has been, by the code that memory has for it.
        earlier_options: For each trial whose arrays refer to other options than now, those.
        steps: For each trial of a task with episodes, where each row was in its episode.
        has_episodes: Whether the trials are the steps of episodes.
        episodes: The number of episodes after which a row ends, or None.
        last_trial: Each row's, once a problem has ended some. Their entries past it mean nothing.
        made: In a replay, whether a choice was made, by trial and row. Where none was, `choices`
            has the one before, or -1, and so does `last_shown` of `shown`.
        planned_by_row: In a replay whose rows differ in length, those lengths.
        people: Whose each row is, where a person has several, for drawing traits.
        backdated: Whether an instance was put into memory at a time before the latest trial.
        dictated: In a replay or a simulated design, the forced choices by trial and row; else -1.
        offered: In a simulated design, the options that may be open, by trial, option and row.
        lapses: In such a design, each row's share of random choices, whatever its policy.
        places: Who is in each row. The entries of a row that is vacant mean nothing.
        players: The size of a group. A fixed group is so many rows, one after another.
        matched: For each trial on which groups were not fixed, who played with whom.
        paid_to_partners: For each trial played against neighbours, the mean of what those got.
        neighbours: For each trial that had a network, its links.
        observed: The trials on which people remembered what others got.
        ties_known: False in a replay of people who played together, if it is not known who did.
        kept: By row, the objects that a problem keeps for it.
        model: The Mesa model that the participants belong to, if there is one.
        priors: Each row's, for policies that set none.
        mean_outcomes: Gives the mean payoff of random play for each row, or NaN.
    """

    def __init__(self, options: tuple[Option, ...], rows: int, planned: int, seed: int) -> None:
        self.options = options
        self.rows = rows
        self.planned = planned
        self.root = child_seed(seed)
        self.completed = 0
        self.choices: Array = np.empty((planned, rows), index_type(options))
        self.outcomes: Floats = np.empty((planned, rows))
        self.shown = self.outcomes
        self.seen: dict[int, Floats] = {}
        self.open: dict[int, Array] = {}
        self.scenes: dict[int, Scene] = {}
        self.delayed: dict[int, Array] = {}
        self.due: dict[int, Array] = {}
        self.expected: Floats = np.empty(0)
        self.memory: Memory = DenseMemory(len(options), rows, planned, Situations())
        self.all_options: Sequence[Option] = options
        self.earlier_options: dict[int, tuple[Option, ...]] = {}
        self.steps: dict[int, Steps] = {}
        self.has_episodes = False
        self.episodes: int | None = None
        self.last_trial: Array | None = None
        self.made: Array | None = None
        self.last_shown: Floats | None = None
        self.planned_by_row: Array | None = None
        self.people: Array | None = None
        self.backdated = False
        self.dictated: Array | None = None
        self.offered: Array | None = None
        self.lapses: Floats | None = None
        self._all_chose_by = 0
        self.places = Places(rows)
        self.players = 1
        self.matched: dict[int, Groups | Neighbours] = {}
        self.paid_to_partners: dict[int, Floats] = {}
        self.neighbours: dict[int, Neighbours] = {}
        self.observed: set[int] = set()
        self.ties_known = True
        self.model: Any = None
        self.kept: dict[int, dict[Any, Any]] = {}
        self.priors = Priors(rows, self._seen_on)
        self.mean_outcomes: Callable[[], Floats] = partial(np.full, rows, np.nan)

    def is_playing(self, rows: slice | Array) -> Array:
        """Return whether each of some rows has trials to come, once a problem has ended some."""
        assert self.last_trial is not None
        return self.last_trial[rows] > self.completed

    def trials_of(self, row: int) -> int:
        """Return the number of trials that a row has played."""
        ends = self.last_trial
        return self.completed if ends is None else min(self.completed, int(ends[row]))

    def others_on(self, trial: int) -> Ties:
        """Return who plays with whom on a trial."""
        self._require_ties()
        if trial in self.matched:
            return self.matched[trial]
        if self._fixed.members.shape != (self.rows // self.players, self.players):
            del self._fixed
        return self._fixed

    def seats(self, rows: Any, trial: int) -> tuple[Any, Any]:
        """Return the group and the seat that some rows have on a trial, from 0."""
        self._require_ties()
        if isinstance(ties := self.matched.get(trial), Groups):
            return ties.place_of(rows)
        if ties is not None and self.places.roles is not None:
            return rows // 2, self.places.numbers[rows] % 2
        if ties is not None:
            raise InputError(
                "there are no groups or seats under matching='neighbours'. To tell the two players "
                "apart, give the game roles."
            )
        return rows // self.players, rows % self.players

    def neighbours_on(self, trial: int) -> Ties:
        """Return who neighbours whom on a trial."""
        if trial not in self.neighbours:
            raise InputError(
                "it reads its neighbours, and there is no network. Give a simulation network=. "
                "Trials do not hold a network, so in place of a replay or a fit, use calibrate."
            )
        return self.neighbours[trial]

    def draft_choices(self) -> Array:
        """Return the place for the next trial's choices."""
        if self.completed == len(self.choices):
            all_shown, length = self.shown is self.outcomes, self.completed + 1
            self.choices, self.outcomes = grown(self.choices, length), grown(self.outcomes, length)
            self.shown = self.outcomes if all_shown else grown(self.shown, length)
        draft: Array = self.choices[self.completed]
        if self.last_trial is not None:
            self.last_trial[self.last_trial == self.completed + 1] = _NEVER  # from a failed try
            draft[:] = 0
        if self.places.vacant:
            draft[:] = 0
        return draft

    def draft_end(self, rows: Array) -> None:
        """Make the next trial the last for these rows, unless they have ended already."""
        self.end(rows, self.completed + 1)

    def end(self, rows: Array, trial: int) -> None:
        """Make a trial the last for these rows, unless they have ended already."""
        if self.places.version:
            raise InputError(NO_TURNOVER)
        if self.last_trial is None:
            self.last_trial = np.full(self.rows, _NEVER, np.int32)
        self.last_trial[rows] = np.minimum(self.last_trial[rows], trial)

    def draft_outcomes(self, outcomes: Floats, seen: Floats | None = None) -> None:
        """Note what the choices paid. `seen` is given if not just those outcomes were shown."""
        now = self.completed
        self.outcomes[now] = shown = outcomes
        if self.seen:
            for drafted in (self.seen, self.delayed, self.due):
                drafted.pop(now + 1, None)
        if seen is not None:
            self.seen[now + 1] = seen
            if (hidden := np.isnan(seen)).any():
                shown = np.take_along_axis(seen, self.choices[now, None], axis=0)[0]
            if self.shown is self.outcomes and hidden.any() and np.isnan(shown).any():
                self.shown = self.outcomes.copy()
        if self.shown is not self.outcomes:
            self.shown[now] = shown
        if self.made is not None and self.last_shown is not None:
            before = self.last_shown[now - 1] if now else np.nan
            self.last_shown[now] = np.where(self.made[now], shown, before)

    def expect_misses(self) -> None:
        """Get ready for trials that are given, some of which may have no choice."""
        self.made, self.last_shown = np.ones(self.choices.shape, bool), np.empty(self.choices.shape)

    def draft_given(self, choices: Array) -> None:
        """Draft choices that were made elsewhere. For -1, none was: time passes, and no more."""
        now, draft = self.completed, self.draft_choices()
        if self.made is None:
            draft[:] = choices
            return
        self.made[now] = choices >= 0
        draft[:] = np.where(self.made[now], choices, self.choices[now - 1] if now else -1)
        if draft.min() < 0:
            self._all_chose_by = now + 2

    def is_new(self, trial: int) -> bool:
        """Return whether some row may have missed every trial before this one."""
        return trial <= self._all_chose_by

    def draft_delay(self, delayed: Array, expected: Floats) -> None:
        """Note whose outcomes come later, and what memory is to hold until then."""
        self.delayed[self.completed + 1] = delayed
        self.expected = np.where(delayed, expected, np.nan)

    def commit(self, observe: str | None = None) -> None:
        """Store what was seen in memory, of oneself and of others, and count the trial."""
        memory, trial = self.memory, self.completed + 1
        memory.forget_from(trial)  # Ctrl-C may have cut an earlier try short
        self.store_in(memory, trial)
        if observe is not None:
            self._observe(observe, trial, self.chosen_situations(trial))
        memory.situations.settled, self.completed = True, trial

    def add_rows(self, like: int, count: int) -> None:
        """Add vacant places at the same problem as a row. Their past is a copy of that row's."""
        wider = partial(widened, like=like, count=count)
        all_shown = self.shown is self.outcomes
        self.priors.add_rows(like, count)
        self.choices, self.outcomes = wider(self.choices), wider(self.outcomes)
        self.shown = self.outcomes if all_shown else wider(self.shown)
        for by_trial in (self.seen, self.open, self.delayed, self.due, self.paid_to_partners):
            by_trial.update({trial: wider(values) for trial, values in by_trial.items()})
        for scene in self.scenes.values():
            scene.codes = {name: wider(codes) for name, codes in scene.codes.items()}
            scene.ids = None if scene.ids is None else wider(scene.ids)
        self.steps = {trial: Steps(*map(wider, steps)) for trial, steps in self.steps.items()}
        self.memory.add_rows(count)
        self.places.add_rows(like, count)
        self.rows += count

    def reveal(self, trial: int, outcomes: Floats) -> None:
        """Show a trial's delayed outcomes, to the rows for which they are not NaN."""
        self.memory.replace(trial, self.choices[trial - 1], outcomes)
        np.copyto(self.shown[trial - 1], outcomes, where=~np.isnan(outcomes))
        rows = np.flatnonzero(~np.isnan(outcomes))
        self.priors.add(self.completed, rows, outcomes[rows])

    def store_in(self, memory: Memory, trial: int, rows: Array | None = None) -> None:
        """Store what was shown on a trial: to all, or to the rows that a memory is for."""
        choices, scene, seen = self.choices[trial - 1], self.scenes.get(trial), self.seen.get(trial)
        is_indexed = isinstance(memory, IndexedMemory)
        parts = [(choices, self.expected if trial in self.delayed else self.shown[trial - 1], True)]
        if seen is not None and is_indexed:  # which must know each row's own choice from the rest
            seen = np.where(np.arange(len(seen))[:, None] == choices, np.nan, seen)
        elif seen is not None and trial not in self.delayed:
            parts = []
        for option, outcomes in enumerate(() if seen is None else seen):
            if not np.isnan(outcomes).all():
                parts.append((np.full(self.rows, option, choices.dtype), outcomes, False))
        for options, outcomes, chosen in parts:
            ids = None if scene is None else scene.ids_of(options)
            if is_indexed and self.last_trial is not None:
                options = np.where(self.last_trial < trial, np.int8(-1), options)
            if rows is not None:
                options, outcomes = options[rows], outcomes[rows]
                ids = None if ids is None else ids[rows]
            memory.store(trial, options, outcomes, ids, None, chosen)

    def index_memory(self) -> None:
        """Change to the memory that finds instances by situation, before the first trial."""
        if not isinstance(self.memory, IndexedMemory):
            assert not self.completed
            self.memory = IndexedMemory.like(self.memory, len(self.options))

    def chosen_situations(self, trial: int) -> Array | None:
        """Return the situation of each row's choice on a trial, if there were any."""
        return self.scenes[trial].ids_of(self.choices[trial - 1]) if trial in self.scenes else None

    def options_on(self, trial: int) -> tuple[Option, ...]:
        """Return the options that a trial's arrays refer to."""
        return self.earlier_options.get(trial, self.options)

    def prior_at(self, trial: int) -> PerRow:
        """Return each row's prior on a trial, for policies that set none."""
        return self.priors.at(trial, self.memory.highest)

    def prior_of(self, policy: Parameterised, row: int) -> Any:
        """Return the prior that a policy now blends with in a row, or None if it has none."""
        if "prior" not in policy.ranges or policy.parameters.get("untried") is not None:
            return None
        if (prior := policy.parameters["prior"]) is not None:
            return prior
        return np.broadcast_to(self.prior_at(self.completed + 1), self.rows).item(row)

    @cached_property
    def _fixed(self) -> Groups:
        return Groups(np.arange(self.rows, dtype=np.int32).reshape(-1, self.players), self.rows)

    def _require_ties(self) -> None:
        if not self.ties_known:
            raise InputError(
                "it reads seats or other players, and a replay does not have them where groups or "
                "people changed. Use a policy that learns from its own outcomes, or calibrate."
            )

    def _observe(self, whom: str, trial: int, ids: Array | None) -> None:
        if trial in self.delayed:
            raise InputError(
                f"Trial {trial}: observe={whom!r} needs outcomes that are shown at once, and these "
                "are delayed. Leave out observe, or the delay."
            )
        ties = self.others_on(trial) if whom == "group" else self.neighbours_on(trial)
        for seen in sightings(ties, self.choices[trial - 1], self.shown[trial - 1], ids):
            self.memory.store(trial, *seen)
        self.observed.add(trial)

    def _seen_on(self, trial: int) -> Floats:
        """Return the outcomes that a trial showed at the time, with rows last."""
        return self.seen[trial] if trial in self.seen else self.outcomes[trial - 1 : trial]


def index_type(options: Sequence[Option]) -> type:
    """Return the smallest type that can hold the index of any of these options."""
    return np.int8 if len(options) < 128 else np.int16
