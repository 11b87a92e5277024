"""What policies and problems have in common."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any, ClassVar

from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import Parameterised
from ibl_abm.engine.batch.batch import Batch
from ibl_abm.engine.batch.state import State

# Nothing else would fail if one of these were misspelt.
_OPTIONAL = ("next_state", "highest_outcome", "standard_prior", "players")


class Rule(Parameterised):
    """A policy or a problem. It cannot change, so the engine holds any state that it needs."""

    # The two forms of each method: for one participant, and for a batch. The first pair is needed.
    _forms: ClassVar[tuple[tuple[str, str], ...]] = ()
    # The base class's version of each form, which calls the other form.
    _adapters: ClassVar[dict[str, Callable[..., Any]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in vars(cls).keys() - cls._field_ranges.keys():
            for meant in get_close_matches(name, _OPTIONAL, n=1, cutoff=0.88):
                if meant not in vars(cls) and not name.startswith("_"):
                    raise InputError(f"{cls.__name__}: {name} would be ignored. Rename it {meant}.")
        if "_forms" in vars(cls):
            own = {name: getattr(cls, name) for pair in cls._forms for name in pair}
            cls._adapters = own | cls._adapters
        # A class that writes one form gets the adapter as its other form. Otherwise a subclass of
        # IBL that writes `choose` would still be run by IBL's `probabilities`.
        for pair in cls._forms:
            if len(unwritten := [name for name in pair if name not in vars(cls)]) == 1:
                setattr(cls, unwritten[0], cls._adapters[unwritten[0]])

    @property
    def has_state(self) -> bool:
        """Whether the class keeps a running state, by overriding `initial_state`."""
        return type(self).initial_state is not Rule.initial_state

    def initial_state(self, batch: Batch) -> Mapping[str, Any]:
        """Give the running state before the first trial. Override this to use `batch.state`.

        Args:
            batch: The participants who need a state.

        Returns:
            A dict by name. Each entry is a number, or an array with participants on the last axis.

        Raises:
            InputError: If the class asks for a state but does not override this method.
        """
        raise InputError("it asks for a state, but has none. Write `initial_state(self, batch)`.")

    def next_state(self, state: State, batch: Batch) -> Mapping[str, Any]:
        """Update the running state after a trial. By default nothing changes.

        Args:
            state: A copy of the state at the start of the trial.
            batch: The participants, with the `choice`, `outcome` and `seen` of the trial.

        Returns:
            A dict of the entries that change. Each name must also be in `initial_state`.
        """
        return {}

    def _own(self, name: str) -> Callable[..., Any] | None:
        """Return the nearest method of this name that is not the adapter, if there is one."""
        adapter = self._adapters[name]
        for cls in type(self).__mro__:
            if (method := cls.__dict__.get(name, adapter)) is not adapter:
                return method  # type: ignore[no-any-return]
        return None

    def _written(self, name: str) -> Callable[..., Any]:
        """Return the class's own version of a required method, or raise if there is none."""
        if (method := self._own(name)) is None:
            small, batch = self._forms[0]
            raise InputError(
                f"it has no rule. Write a method `{small}`, for one participant, or `{batch}`, "
                "for a batch."
            )
        return method
