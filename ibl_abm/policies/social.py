"""Outcomes in which the other players' payoffs count too."""

import numpy as np

from ibl_abm.core.arrays import Floats, PerRow
from ibl_abm.core.errors import InputError
from ibl_abm.engine.batch import Batch
from ibl_abm.memory import Memory


def joint_outcomes(batch: Batch, weight: PerRow) -> Floats:
    """Return a played trial's own outcome, plus the others' mean outcome times the weight."""
    others = batch.others
    joint: Floats = batch.outcome + weight * sum(other.outcome for other in others) / len(others)
    return joint


def joint_memory(batch: Batch, weight: PerRow) -> Memory:
    """Return a memory of the joint outcomes so far.

    It is a memory of its own, since one's own outcome may have come with several of the others'.
    """
    cohort, history = batch.cohort, batch.cohort.history
    if not batch.others:
        raise InputError(
            "other_weight is set, but there is no other player. Unset it, or use a game."
        )
    key = (joint_memory, np.asarray(weight).tobytes())
    if key not in cohort.kept:
        cohort.kept[key] = Memory(len(batch.options), batch.size, 0, history.memory.situations)
    memory: Memory = cohort.kept[key]
    for trial in range(memory.layers + 1, batch.trial):
        played = Batch(cohort, trial, played=True)
        if trial in history.seen and (np.isfinite(played.seen).sum(axis=0) > 1).any():
            raise InputError(
                "other_weight needs the others' payoff with each outcome, and a forgone outcome "
                "has none. Leave other_weight unset, or use partial feedback."
            )
        ids, choices = history.chosen_situations(trial), history.choices[trial - 1, cohort.index]
        memory.store(
            trial,
            choices,
            joint_outcomes(played, weight),
            None if ids is None else ids[cohort.index],
        )
    if history.memory.told:
        raise InputError(
            "other_weight needs the others' payoff with each outcome, and an instance that was put "
            "into memory has none. Leave other_weight unset."
        )
    return memory
