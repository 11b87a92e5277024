"""Outcomes in which the other players' payoffs count too."""

import numpy as np

from ibl_abm.core.arrays import Floats, PerRow
from ibl_abm.core.errors import InputError
from ibl_abm.engine.batch import Batch
from ibl_abm.memory import Memory

_LACKS = "other_weight needs the others' payoff with each outcome, and {} has none. {}."


def joint_outcomes(batch: Batch, weight: PerRow) -> Floats:
    """Return a played trial's own outcome, plus the others' mean outcome times the weight."""
    joint: Floats = batch.outcome + weight * batch.others.mean_outcome()
    return joint


def joint_memory(batch: Batch, weight: PerRow) -> Memory:
    """Return a memory of the joint outcomes so far.

    It is a memory of its own, since one's own outcome may have come with several of the others'.
    """
    cohort, history = batch.cohort, batch.cohort.history
    if history.players == 1 and not batch.others:
        raise InputError(
            "other_weight is set, but there is no other player. Unset it, or use a game."
        )
    if history.memory.told is not None:
        raise InputError(
            _LACKS.format("an instance that was put into memory", "Leave other_weight unset")
        )
    if history.observed:
        raise InputError(
            _LACKS.format("an observed outcome", "Set only one of other_weight and observe")
        )
    memories, key = cohort.kept.setdefault(joint_memory, {}), np.asarray(weight).tobytes()
    if key not in memories:
        if len(memories) >= 8:  # newcomers may bring new weights on every trial
            memories.clear()
        new = type(history.memory)(len(batch.options), batch.size, 0, history.memory.situations)
        memories[key] = new, 0
    memory: Memory = memories[key][0]
    born = history.places.born[cohort.index]
    for row in np.flatnonzero(born != (0 if memory.born is None else memory.born)).tolist():
        memory.clear(row, born[row])
    for trial in range(max(memories[key][1], born.min()) + 1, batch.run_trial):
        played = Batch(cohort, trial, played=True)
        if trial in history.seen and (np.isfinite(played.seen).sum(axis=0) > 1).any():
            remedy = "Leave other_weight unset, or use partial feedback"
            raise InputError(_LACKS.format("a forgone outcome", remedy))
        ids, choices = history.chosen_situations(trial), history.choices[trial - 1, cohort.index]
        outcomes = np.where(born < trial, joint_outcomes(played, weight), np.nan)
        memory.store(trial, choices, outcomes, None if ids is None else ids[cohort.index])
        memories[key] = memory, trial
    return memory
