"""What every policy is."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ibl_abm.core.errors import InputError
from ibl_abm.engine.adapters import ParticipantView, each
from ibl_abm.engine.batch import Batch, Rule


class Policy(Rule):
    """A choice rule. Its fields are its parameters; experience belongs to the participant.

    Write one of two methods: `choose`, for one participant, or `probabilities`, for a batch.
    Either can then be called, so policies of both forms can wrap each other.

    Attributes:
        reads_memory: False if instances that are put into memory would have no effect on it.
    """

    reads_memory = True
    # Whether it does no more than mix the choices of its parts. It counts only on the class itself.
    _linear = False

    def choose(self, participant: ParticipantView) -> Any:
        """Return an option, or a dict of the options' probabilities."""
        chances = participant.own(self, self._written("probabilities"))
        draw = participant.rng.random() * sum(chances.values())
        for option, chance in chances.items():
            if (draw := draw - chance) < 0:
                return option
        return max(chances, key=chances.__getitem__)

    def probabilities(self, batch: Batch) -> ArrayLike:
        """Return the probability of each option (first axis) for each row (last axis)."""
        choose = self._written("choose")
        result = np.zeros((len(batch.options), batch.size))
        places = dict(zip(batch.options, result, strict=True))
        for i, (policy, participant) in enumerate(each(self, batch)):
            chosen = choose(policy, participant)
            for option, p in chosen.items() if isinstance(chosen, dict) else ((chosen, 1),):
                try:
                    places[option][i] = p
                except (KeyError, TypeError, ValueError):
                    raise InputError(
                        f"choose returned {chosen!r} for participant {participant.unique_id}. "
                        f"Return one of {participant.options}, or a dict of their probabilities."
                    ) from None
        return result

    _forms = (("choose", "probabilities"),)


class Wrapper(Policy):
    """A policy that builds on another, its `base`."""

    base: Policy

    reads_memory = False

    def _check(self) -> None:
        checked_policy(self.base, f"{type(self).__name__}: base")


def checked_policy(policy: object, place: str) -> Policy:
    """Return the policy, or raise if it is none."""
    if isinstance(policy, Policy):
        return policy
    if isinstance(policy, type) and issubclass(policy, Policy):
        raise InputError(f"{place} is a class. Add brackets: {policy.__name__}().")
    raise InputError(f"{place} is {policy!r}. Give a policy, such as IBL(decay=5, noise=1.5).")
