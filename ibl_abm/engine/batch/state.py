"""The running state that policies and problems declare, held for them row by row."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array, read_only
from ibl_abm.core.errors import InputError
from ibl_abm.core.random import Purpose
from ibl_abm.core.stacking import origin
from ibl_abm.engine.history import History

State = dict[str, Any]
Batches = Callable[[str, int, bool], Any]
"""Gives the batch that an owner sees on a trial: once it is played, or for an initial state."""

_NUMBERS = (np.ndarray, np.generic, int, float, list, tuple)


class MixedAgesError(Exception):
    """Tells the engine that a rule needs cohorts in which all came at the same time.

    Attributes:
        purpose: Whether the rule is a policy or a problem.
        row: A row that has the rule.
    """

    def __init__(self, purpose: Purpose, row: int) -> None:
        super().__init__("These participants differ in age. Use batch.own_trial.")
        self.purpose, self.row = purpose, row


def kept_where(unchanged: Array, state: State, new: State) -> State:
    """Return the new entries, but with their old values in the rows that are marked."""
    if not unchanged.any():
        return new
    return {name: np.where(unchanged, state[name], value) for name, value in new.items()}


@dataclass
class _Running:
    owner: Any
    label: str  # its class, and how many of that class came before it
    by_trial: dict[int, State] = field(default_factory=dict)
    renewed: tuple[int, int] = (0, 0)  # the trial and the version of the places that it last saw


class States:
    """A cohort's states, each as it was at the start of its last trial or two.

    A state is never changed, only followed by the next. So a trial that fails can be tried again.
    """

    def __init__(self, history: History, rows: Array, purpose: Purpose) -> None:
        self._history, self._rows, self._purpose = history, rows, purpose
        self._joined: tuple[int, Any] = (
            0,
            None,
        )  # a trial, and the rows that came to the cohort then
        self.running: list[_Running] = []
        self._first_trial = 1
        self._starts: list[tuple[Any, int]] = []
        self._inherited: list[tuple[str, Array, State]] = []

    def at(self, owner: Any, trial: int, batches: Batches) -> State:
        """Return the state at the start of a trial, replaying history as far as is needed."""
        for running in self.running:
            if running.owner is owner or origin(running.owner) is origin(owner):
                break
        else:
            earlier = sum(type(x.owner) is type(owner) for x in self.running)
            self.running.append(running := _Running(owner, f"{type(owner).__name__} {earlier}"))
        running.owner = owner
        if trial not in running.by_trial:
            known = max((earlier for earlier in running.by_trial if earlier < trial), default=0)
            if not known:
                starts = [first for part, first in self._starts if part is origin(owner)]
                places = self._history.places
                born = int(places.born[self._rows].min()) if places.version else 0
                known = max([self._first_trial, *starts, born + 1 if self._is_personal else 1])
                first = batches(running.label, born + 1, False)
                running.by_trial = {known: self._initial(running, first)}
            for played in range(known, trial):
                self._welcome(running, played, batches)
                self._follow(running, played, batches)
        if trial in self._history.places.changes:
            self._welcome(running, trial, batches)
        return dict(running.by_trial[trial])

    def advance(self, trial: int, batches: Batches) -> None:
        """Work out the states that follow a trial."""
        for running in list(self.running):
            self.at(running.owner, trial, batches)
            self._follow(running, trial, batches)

    def start_at(self, owners: Iterable[Any], trial: int) -> None:
        """Have these start afresh at a trial, rather than replay what came before."""
        for owner in map(origin, owners):
            if not any(part is owner and first == trial for part, first in self._starts):
                self._starts.append((owner, trial))
                self.running = [x for x in self.running if origin(x.owner) is not owner]
                self._inherited = self._inherited if trial < self._first_trial else []

    def take_over(self, earlier: Iterable[States], trial: int) -> None:
        """Start at this trial, where owners of the same class left off, and replay nothing."""
        self._first_trial = trial
        for states in earlier:
            if not states.running and states._first_trial == trial:
                self._inherited += states._inherited
            self._inherited += [
                (running.label, states._rows, running.by_trial[trial])
                for running in states.running
                if trial in running.by_trial
            ]

    def carry_on(self, earlier: States, owners: Mapping[int, Any], trial: int) -> None:
        """Go on with the states that the same rules had in an earlier cohort.

        `owners` gives the present part of the rule for the id of each earlier part.
        """
        there = earlier._rows.searchsorted(self._rows).clip(max=len(earlier._rows) - 1)
        self._joined = trial, earlier._rows[there] != self._rows
        self._first_trial, self._inherited = earlier._first_trial, earlier._inherited
        self._starts = [(owners.get(id(part), part), first) for part, first in earlier._starts]
        for running in earlier.running:
            own = _Running(owners.get(id(origin(running.owner)), running.owner), running.label)
            state = running.by_trial.get(trial, {"": None})
            if all(type(x) is np.ndarray or hasattr(x, "of_rows") for x in state.values()):
                own.by_trial[trial] = {key: _of(value, there) for key, value in state.items()}
            self.running.append(own)

    @property
    def _is_personal(self) -> bool:
        """Whether a newcomer's state starts afresh. That of a game belongs to the whole group."""
        return self._purpose is Purpose.POLICY or self._history.players == 1

    def _welcome(self, running: _Running, trial: int, batches: Batches) -> None:
        """Give the initial state to the rows whose first trial this is."""
        places = self._history.places
        if running.renewed == (trial, places.version) or (new := places.newcomers(trial)) is None:
            return
        is_new = new[self._rows]
        if not self._is_personal:  # only a group that is new as a whole has no state yet
            is_new = is_new & (self._joined[0] == trial and self._joined[1])
        if is_new.any():
            given = running.owner.initial_state(batches(running.label, trial, False))
            state, old = self._checked(given, "initial_state"), running.by_trial[trial]
            if not is_new.all() and trial > 1:
                if any(type(value) is not np.ndarray for value in state.values()):
                    raise MixedAgesError(self._purpose, self._rows.item(0))
                for key, value in state.items():
                    state[key] = np.where(is_new, value, old[key])
                    state[key].setflags(write=False)
            running.by_trial[trial] = state
        running.renewed = trial, places.version

    def _initial(self, running: _Running, batch: Any) -> State:
        state = self._checked(running.owner.initial_state(batch), "initial_state")
        for name, rows, old in self._inherited:
            if name != running.label:
                continue
            _, here, there = np.intersect1d(self._rows, rows, True, return_indices=True)
            for key in state.keys() & old.keys():
                merged = state[key].astype(np.result_type(state[key], old[key]))
                merged[..., here] = old[key][..., there]
                state[key] = read_only(merged)
        return state

    def _follow(self, running: _Running, trial: int, batches: Batches) -> None:
        state = running.by_trial[trial]
        copy = {key: x.copy("K") if type(x) is np.ndarray else x for key, x in state.items()}
        changes = running.owner.next_state(copy, batch := batches(running.label, trial, True))
        following = self._checked(changes, "next_state", copy)
        if len(following) > len(state):
            raise InputError(
                f"next_state returned {min(following.keys() - state.keys())!r}, which "
                "initial_state lacks. Add it to initial_state."
            )
        if (missed := batch.missed()) is not None and len(idle := np.flatnonzero(missed)):
            for key in [key for key, value in state.items() if type(value) is np.ndarray]:
                old, now = np.broadcast_arrays(state[key], following[key])
                following[key] = now.astype(np.result_type(old, now))
                following[key][..., idle] = old[..., idle]
                following[key].setflags(write=False)
        running.by_trial = {trial: state, trial + 1: following}

    def _checked(
        self, state: object, method: str, others: Mapping[str, Any] = frozendict()
    ) -> State:
        if not (type(state) is dict or isinstance(state, Mapping)):
            raise InputError(f"{method} returned {state!r}. Return a dict of arrays, by name.")
        checked, rows = {**others, **state}, self._rows.shape
        for key, value in checked.items():
            if type(value) is np.ndarray and value.shape[-1:] == rows:
                checked[key] = read_only(value)
            elif isinstance(value, _NUMBERS):
                # A whole number would make an array that cuts off the fractions put into it.
                array = np.asarray(value, None if isinstance(value, np.ndarray | bool) else float)
                if array.shape[-1:] not in ((), (1,), (len(self._rows),)):
                    raise InputError(
                        f"{method} gave {key!r} the shape {array.shape}. Give one number, or "
                        f"an array with the {len(self._rows)} rows on its last axis."
                    )
                if array.shape[-1:] != rows:
                    array = np.broadcast_to(array, (*array.shape[:-1], len(self._rows)))
                checked[key] = read_only(array)
        return checked


def _of(value: Any, rows: Array) -> Any:
    return read_only(value[..., rows]) if type(value) is np.ndarray else value.of_rows(rows)
