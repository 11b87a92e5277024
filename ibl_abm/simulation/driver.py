"""Drives the engine for a user's own loop, one half of a trial at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.core.parameters import Range
from ibl_abm.engine.batch import Batch, Cohort
from ibl_abm.engine.engine import Engine, Offer, Outcomes
from ibl_abm.engine.episodes import Steps
from ibl_abm.engine.history import History, Option, checked_options
from ibl_abm.engine.instances import tell
from ibl_abm.engine.policy import Policy
from ibl_abm.engine.scene import Scene
from ibl_abm.memory import IndexedMemory
from ibl_abm.policies.ibl import IBL
from ibl_abm.simulation.options import OptionAxis, needs_all_options

Situation = Mapping[str, Any] | Scene | None


class Driver:
    """What `Minds` and `DecisionMaker` share. They check users' values, and this plays the trials.

    Attributes:
        awaits: Whether choices have been made that still wait for their outcomes.
    """

    def __init__(self, name: str, size: int, trials: int, seed: int) -> None:
        self.history = history = History((), size, 0, seed)
        history.planned = Range(1, whole=True).check(trials, f"{name}: trials")
        history.has_episodes = True
        self.engine, self._axis, self._name = Engine(history), OptionAxis(history), name
        self._begun = np.zeros(size, np.int32)  # the trials completed when each episode began
        self.awaits = self._credits = self._looks_ahead = False
        self._offered: tuple[Any, ...] = ((), (), None)

    @property
    def place(self) -> str:
        """Where a message is from."""
        return f"{self._name}, trial {self.history.completed + 1}"

    def prepare_for(self, policy: Policy) -> None:
        """Get ready for a policy that some row is about to have."""
        if needs_all_options(policy) and not self._axis.needs_all:
            if self._axis.reuses:  # every option is about to get another place
                self._require_idle()
                if self.engine.is_unrevised:
                    raise InputError(f"{self.place}: end the episode before you assign {policy}.")
                for made in self.engine.decisions:  # cache what `explain` needs, by the old places
                    made.quantities  # noqa: B018
            self._axis.keep_all()
        self._credits |= bool(rules := policy.revisers)
        self._looks_ahead |= any(rule.looks_ahead for rule in rules)

    def decide(self, options: Sequence[Option], situation: Situation, is_open: Any = None) -> Array:
        """Start a trial, and return the place of each row's choice in the history's options."""
        self._require_idle()
        self._offer(options, situation, is_open)
        self.engine.choose()
        self.awaits = True
        choices: Array = self.history.choices[self.history.completed]
        return choices

    def finish(
        self,
        paid: Floats,
        choices: list[Option] | None,
        forgone: Mapping[Option, Any],
        situation: Situation,
        over: tuple[Any, Any],
        all_shown: bool,
    ) -> None:
        """End a trial with its outcomes. `over` says whose episodes are done, and whose cut off."""
        history, steps = self.history, self._steps(*over)
        if not self.awaits and choices is not None:
            if self._looks_ahead:
                raise InputError(
                    f"{self.place}: TDCredit needs the options that each step had. Call choose() "
                    "before you dictate a choice."
                )
            known = () if situation or self._axis.reuses else history.options
            self._offer(list(dict.fromkeys([*known, *choices, *forgone])), situation, None)
        elif situation is not None:
            raise InputError(
                f"{self.place}: the situation belongs with the choice. Give it to choose()."
            )
        places = self._places(choices)
        seen = None
        if forgone or not all_shown:
            seen = np.full((len(history.options), history.rows), np.nan)
            for option, outcomes in forgone.items():
                seen[self._index(option)] = outcomes
            if (is_open := history.open.get(history.completed + 1)) is not None:
                seen[~is_open] = np.nan
            chosen = history.choices[history.completed] if places is None else places
            seen[chosen, np.arange(history.rows)] = paid
        self._end(places, Outcomes(paid, seen, steps=steps))

    def postpone(self, choices: list[Option] | None, provisional: Floats | None) -> None:
        """End a trial whose outcomes are still to come."""
        self._places(None)
        unknown_yet = np.full((len(self.history.options), self.history.rows), np.nan)
        late = Outcomes(unknown_yet[0], unknown_yet, True, provisional, self._steps(False, False))
        self._end(self._places(choices), late)

    def values(
        self, options: Sequence[Option], situation: Any, noise: bool
    ) -> dict[Option, Floats]:
        """Return blended values by option. The engine is shown the options, and then put back."""
        history, memory, trial = self.history, self.history.memory, self.history.completed + 1
        assert isinstance(memory, IndexedMemory)
        names = axis = checked_options(options, self.place)
        is_open = None
        if self._axis.needs_all:  # other options may lend their instances
            axis = tuple(dict.fromkeys((*history.options, *names)))
            is_open = np.array([[name in names] for name in axis]).repeat(history.rows, axis=1)
        before = history.options, memory.codes, memory.situations.settled
        drafts: Any = [(record, record.get(trial)) for record in (history.open, history.scenes)]
        history.options, memory.codes = axis, self._axis.codes(axis)
        memory.situations.settled |= self.awaits
        try:
            self._present(is_open, situation)
            found = np.empty((len(axis), history.rows))
            for policy, cohort in self.engine.population.policies.cohorts():
                found[:, cohort.index] = self._blended(policy, cohort, noise)
        finally:
            history.options, memory.codes, memory.situations.settled = before
            for record, draft in drafts:
                record.pop(trial, None)
                record.update({} if draft is None else {trial: draft})
        by_name = dict(zip(axis, found, strict=True))
        return {name: by_name[name] for name in names}

    def tell(self, row: int, option: Option, *instance: Any) -> None:
        """Put an instance into a row's memory."""
        self._require_idle()
        self._include(checked_options([option], self.place))
        tell(self.engine, np.array([row]), option, *instance)

    def renew(self, row: int) -> None:
        """Give a row to a newcomer."""
        self._require_idle()
        self.engine.population.enter(row, self.history.rows + self.history.places.version + 1)
        self._begun[row] = self.history.completed

    def _blended(self, policy: Policy, cohort: Cohort, noise: bool) -> Floats:
        ibl = next((part for part in policy.parts() if isinstance(part, IBL)), None)
        if ibl is None:
            raise InputError(
                f"{self.place}: {policy} has no blended values. Use a policy built on IBL."
            )
        values: Floats = ibl.blended_values(batch := Batch(cohort, self.history.completed + 1))
        return values if noise else next(iter(batch.blends.values())).without_noise.values

    def _offer(self, options: Sequence[Option], situation: Situation, mask: Any) -> None:
        history, (names, before, is_open) = self.history, self._offered
        if not (
            type(options) in (list, tuple) and tuple(options) == names and before is history.options
        ):
            self._include(names := checked_options(options, self.place))
            offered, is_open = set(names), None
            if len(offered) < len(history.options):
                is_open = np.array([name in offered for name in history.options])[:, None]
                is_open = is_open if history.rows == 1 else is_open.repeat(history.rows, axis=1)
            self._offered = names, history.options, is_open
        self._present(is_open if mask is None else self._masked(names, mask), situation)
        self.engine.revise()

    def _include(self, names: Sequence[Option]) -> None:
        if self._axis.include(names):  # what the policies kept is for fewer options
            policies = self.engine.population.policies
            self.engine.population.set_policies(policies.values, policies.which)

    def _masked(self, names: Sequence[Option], mask: Any) -> Array:
        history = self.history
        try:
            listed = [mask.get(name, True) for name in names] if isinstance(mask, Mapping) else mask
            is_open = np.zeros((len(history.options), history.rows), bool)
            for name, own in zip(names, listed, strict=True):
                is_open[history.options.index(name)] = np.asarray(own).astype(int, casting="safe")
        except TypeError, ValueError:
            raise InputError(
                f"{self.place}: open is not True or False by option and mind. Give an array of the "
                f"shape {(len(names), history.rows)}, or a dict by option."
            ) from None
        for name in mask if isinstance(mask, Mapping) else ():
            if name not in names:
                raise unknown("option", name, names, f"{self.place}: open")
        if not (has_one := is_open.any(axis=0)).all():
            raise InputError(
                f"{self.place}: mind {has_one.argmin()} has no open option. Leave one open."
            )
        return is_open

    def _present(self, is_open: Array | None, situation: Situation) -> None:
        if situation is None and self.history.memory.situations.names:
            situation = {}
        try:
            self.engine.present(Offer(is_open, situation))
        except InputError as error:
            raise InputError(f"{self.place}: {error}") from None

    def _steps(self, done: Any, cut_off: Any) -> Steps | None:
        if done is False is cut_off and not self._credits:
            return None
        flags = [np.asarray(given) for given in (done, cut_off)]
        if any(x.dtype.kind not in "biu" or x.shape not in ((), self._begun.shape) for x in flags):
            raise InputError(
                f"{self.place}: give done and cut_off as True or False, for all or each."
            )
        done, cut_off = (np.full(self._begun.shape, x, bool) for x in flags)
        if self._looks_ahead and (cut_off & ~done).any():
            raise InputError(
                f"{self.place}: TDCredit needs the situation after each step, and one that is "
                "cut off has none here. Give done=True, or use an Episodic problem."
            )
        step = self.history.completed + 1 - self._begun
        return Steps(np.zeros_like(step), step, done, cut_off & ~done)  # episodes are not numbered

    def _end(self, places: Array | None, outcomes: Outcomes) -> None:
        engine, steps = self.engine, outcomes.steps
        if self._axis.reuses:
            self.history.earlier_options[self.history.completed + 1] = self.history.options
        if places is not None:
            if self._looks_ahead:  # a policy that was just assigned has not blended this trial yet
                engine.choose()
            for made in engine.decisions:  # the history's choices are about to be overwritten
                made.choices = made.choices.copy()
            engine.choose(places)
        engine.pay(outcomes)
        engine.learn()
        self.awaits = False
        if steps is not None:
            self._begun = np.where(steps.done | steps.cut_off, self.history.completed, self._begun)
            if not self._looks_ahead or steps.done.all():  # or else it waits for the next situation
                engine.revise()

    def _places(self, choices: list[Option] | None) -> Array | None:
        """Return the places of dictated choices, or raise if there is no choice at all."""
        if choices is None and not self.awaits:
            raise InputError(
                f"{self.place}: no choice awaits an outcome. Give each trial one outcome, after "
                "choose(), or dictate a trial: observe(outcome, choice=...)."
            )
        if choices is None:
            return None
        index = {name: self._index(name) for name in dict.fromkeys(choices)}
        places = np.array([index[name] for name in choices])
        is_open = self.history.open.get(self.history.completed + 1)
        if is_open is not None and not (ok := is_open[places, np.arange(len(places))]).all():
            i = int(ok.argmin())
            raise InputError(
                f"{self.place}: {choices[i]!r} is not open to mind {i}. Give an open option."
            )
        return places

    def _index(self, option: Option) -> int:
        if option not in (offered := self._offered[0]):
            raise unknown("option", option, offered, self.place)
        return self.history.options.index(option)

    def _require_idle(self) -> None:
        if self.awaits:
            raise InputError(
                f"{self.place}: a choice was made, and still awaits its outcome. Call "
                "observe(outcome) first, or observe(None) if there is none."
            )
