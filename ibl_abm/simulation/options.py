"""The options of minds, which are not known in advance and may never repeat."""

from collections.abc import Sequence

import numpy as np

from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError
from ibl_abm.engine.history import MAX_OPTIONS, History, Option, index_type
from ibl_abm.engine.policy import Policy
from ibl_abm.engine.scene import Scene
from ibl_abm.memory import IndexedMemory
from ibl_abm.memory.matching import OPTION

_FEW = 16


def needs_all_options(policy: Policy) -> bool:
    """Return whether a policy works with options that are not on offer, as a running state does."""
    return any(
        getattr(part, "has_state", False)
        or OPTION in (getattr(part, "similarity", None) or ())
        or getattr(part, "other_weight", None) is not None
        for part in policy.parts()
    )


class OptionAxis:
    """Says which option each place on the first axis of the engine's arrays stands for.

    At first every option has a place of its own. Once most options are no longer on offer, places
    are used again, so that a decision costs no more than the options on offer do.

    Attributes:
        needs_all: Whether some policy needs a place for every option that there has been.
        reuses: Whether places are being used again.
    """

    def __init__(self, history: History) -> None:
        history.index_memory()
        assert isinstance(history.memory, IndexedMemory)
        self._history, self._memory, self.needs_all = history, history.memory, False
        self._all: list[Option] = []
        self._codes: dict[Option, int] = {}
        self.reuses = False
        history.all_options = self._all

    def codes(self, names: Sequence[Option]) -> Array:
        """Return the code that memory has for each option; one that it lacks if it is unknown."""
        return np.array([self._codes.get(name, len(self._all)) for name in names])

    def include(self, names: Sequence[Option]) -> bool:
        """Give these options places. Return whether policies must work out their states again."""
        history, codes = self._history, self._codes
        new = [name for name in names if name not in codes]
        if self.needs_all:
            self._check_count(len(new) + len(self._all))
        for name in new:
            codes[name] = len(self._all)
            self._all.append(name)
        is_sparse = len(self._all) > max(2 * len(names), _FEW) or len(self._all) > MAX_OPTIONS
        if not self.reuses and new and is_sparse and not self.needs_all:
            trials = range(1, history.completed + 1)
            history.earlier_options, self.reuses = dict.fromkeys(trials, history.options), True
            history.choices = history.choices.astype(np.int16)
        if self.reuses:
            self._reuse(names)
        elif new:
            self._spread()
        return bool(new) and not self.reuses

    def keep_all(self) -> None:
        """From now on, give every option a place of its own."""
        self._check_count(len(self._all))
        if self.reuses:
            self._spread()
        self.needs_all, self.reuses = True, False

    def _reuse(self, names: Sequence[Option]) -> None:
        """Put options in free places. The last choices keep theirs, which inertia needs."""
        history, done = self._history, self._history.completed
        options = list(history.options)
        last = history.choices[done - 1].tolist() if done else []
        kept = {*names, *(options[place] for place in last)}
        placed = set(options)
        missing = [name for name in names[::-1] if name not in placed]
        for place, name in enumerate(options):
            if missing and name not in kept:
                options[place] = missing.pop()
        options += missing[::-1]
        while options[-1] not in kept:
            options.pop()
        history.options, self._memory.codes = tuple(options), self.codes(options)

    def _spread(self) -> None:
        """Lay out all earlier trials with a place for every option."""
        history, options = self._history, tuple(self._all)
        history.choices = history.choices.astype(index_type(options))

        def spread(values: Array, places: Array, blank: float) -> Array:
            wide = np.full((len(options), history.rows), blank, values.dtype)
            wide[places] = values
            return wide

        for trial in range(1, history.completed + 1):
            places = self.codes(history.options_on(trial))
            history.choices[trial - 1] = places[history.choices[trial - 1]]
            history.open[trial] = spread(history.open.get(trial, np.ones(1, bool)), places, False)
            if trial in history.seen:
                history.seen[trial] = spread(history.seen[trial], places, np.nan)
            if (
                (scene := history.scenes.get(trial))
                and scene.ids is not None
                and len(scene.ids) > 1
            ):
                codes = {
                    k: spread(x, places, -1) if len(x) > 1 else x for k, x in scene.codes.items()
                }
                history.scenes[trial] = Scene(codes, scene.hidden, spread(scene.ids, places, 0))
        history.options, history.earlier_options = options, {}
        self._memory.codes = np.arange(len(options))

    def _check_count(self, count: int) -> None:
        if count > MAX_OPTIONS:
            raise InputError(
                f"There have been {count:,} options, and a policy with a running state "
                f"can keep track of {MAX_OPTIONS:,}. Use a policy that learns through memory "
                "alone, such as IBL, or describe the options by attributes."
            )
