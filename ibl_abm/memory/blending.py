"""Activations, retrieval probabilities and blended values.

A_i = ln(strength_i) + noise * ln((1 - g) / g),  g ~ U(0, 1)
p_i = softmax of A_i / temperature, over the instances of one option
V   = sum of p_i * outcome_i
"""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from ibl_abm.arrays import Array, Floats, PerRow, compiled, read_only
from ibl_abm.draws import logistic, substream
from ibl_abm.errors import InputError
from ibl_abm.memory.instances import Memory
from ibl_abm.memory.strength import Strengths
from ibl_abm.memory.ties import COLDEST, highest_values
from ibl_abm.simd import exp, log

Utility = Callable[[Floats], Floats]

_TILE = 512


class Blender:
    """Blends the instances of some rows under one set of parameters, trial after trial."""

    def __init__(
        self,
        memory: Memory,
        rows: Array,
        decay: PerRow,
        noise: PerRow,
        temperature: PerRow | None,
        prior: PerRow,
        utility: Utility | None,
    ) -> None:
        self.memory = memory
        self.utility = utility
        self.rows = rows
        self.strengths = Strengths(memory, rows, decay)
        if temperature is None:
            temperature = noise * math.sqrt(2)
        self.decay, self.noise, self.coldness, self.prior = (
            np.full(len(rows), value, np.float64)
            for value in (decay, noise, 1 / np.maximum(temperature, COLDEST), prior)
        )
        self._lowest_prior = self.prior.min()

    def blend(self, time: int, key: int) -> "Blend":
        """Blend what was seen before this time, with the noise that this key stands for."""
        memory = self.memory
        strengths = self.strengths.at(time)
        outcomes = memory.outcomes[: len(strengths)]
        if len(self.rows) < outcomes.shape[1]:
            outcomes = outcomes.take(self.rows, axis=1)
        if memory.highest >= self._lowest_prior:
            _merge_prior(strengths, outcomes, self.prior, len(memory.used))
        return Blend(self, strengths, outcomes, memory.used.copy(), time, key, self.noise)


class Blend:
    """One trial's blending.

    Attributes:
        activations: By slot and row; minus infinity where there is no instance.
        values: Blended values, by option and row.
    """

    def __init__(
        self,
        blender: Blender,
        strengths: Floats,
        outcomes: Floats,
        used: Array,
        time: int,
        key: int,
        noise: Floats,
    ) -> None:
        self._blender = blender
        self._inputs = strengths, outcomes, used, time, key
        self.activations = _activate(strengths, used, time, blender.decay, noise, key, blender.rows)
        prior = blender.prior
        if blender.utility is not None:
            outcomes, prior = _utilities(blender.utility, outcomes, used, prior)
        self._terms = (self.activations, outcomes, used, prior, blender.coldness)
        self._values, self._tops, self._totals = _blend(*self._terms)
        self.values = read_only(self._values)  # several policies may be handed this very array

    def best(self, is_open: Array | None) -> Floats:
        """Return by option and row 1 for the highest open value, shared evenly among ties."""
        values = self._values if is_open is None else np.where(is_open, self._values, -math.inf)
        return highest_values(values, self._tops, self._totals, *self._terms)

    @cached_property
    def without_noise(self) -> "Blend":
        """This blending with the random term left out, at the same temperature."""
        return Blend(self._blender, *self._inputs, np.zeros(len(self._blender.rows)))

    def instances(self, i: int, options: Sequence[Hashable]) -> pd.DataFrame:
        """Return the i-th row's instances, with their activations and retrieval probabilities."""
        slots = np.flatnonzero(self.activations[:, i] > -math.inf)
        slots = slots[np.argsort(slots % len(options), kind="stable")]
        rank, option = np.divmod(slots, len(options))
        activation = self.activations[slots, i]
        weight = np.exp((activation - self._tops[option, i]) * self._blender.coldness[i])
        utility = np.where(rank, self._terms[1][slots, i], self._terms[3][i])
        return pd.DataFrame(
            {
                "option": [options[index] for index in option],
                "outcome": np.where(rank, self._inputs[1][slots, i], self._blender.prior[i]),
                **({"utility": utility} if self._blender.utility else {}),
                "activation": activation,
                "retrieval_probability": weight / self._totals[option, i],
            }
        )


def _utilities(
    utility: Utility, outcomes: Floats, used: Array, prior: Floats
) -> tuple[Floats, Floats]:
    """Apply it to all the slots in use, with the prior in the first, which holds no outcome."""
    rank, option = np.divmod(np.arange(len(outcomes)), len(used))
    slots = np.append(0, np.flatnonzero((rank > 0) & (rank < used[option])))
    amounts = outcomes[slots]
    amounts[0] = prior
    known, found = ~np.isnan(amounts), np.asarray(utility(amounts), float)
    if found.shape != known.shape or (known > np.isfinite(found)).any():
        raise InputError("utility must return a finite number for each outcome and the prior.")
    worth = np.empty_like(outcomes)
    worth[slots] = found
    return worth, worth[0]


def _merge_prior(strengths: Floats, outcomes: Floats, prior: Floats, options: int) -> None:
    """Make one instance of the prior and an outcome that equals it."""
    by_rank = strengths.reshape(-1, options, len(prior))
    equal = (outcomes.reshape(by_rank.shape) == prior) & (by_rank > 0)
    by_rank += equal * by_rank[0]
    by_rank[0] *= ~equal.any(axis=0)


@compiled
def _activate(
    strengths: Floats, used: Array, time: int, decay: Floats, noise: Floats, key: int, rows: Array
) -> Floats:
    activations = np.empty_like(strengths)
    # Drawn in a loop of their own, where twice as many fit in a register.
    draws = np.empty(len(rows), np.float32)
    log_time = math.log(time)
    for slot in range(len(strengths)):
        rank, option = divmod(slot, len(used))
        strength, activation = strengths[slot], activations[slot]
        if rank >= used[option]:
            activation[:] = -math.inf
            continue
        slot_key = substream(key, slot)
        for i in range(len(rows)):
            draws[i] = logistic(slot_key, rows[i])
        if rank == 0:  # the prior's logarithm is known
            for i in range(len(rows)):
                noisy = noise[i] * draws[i] - decay[i] * log_time
                activation[i] = noisy if strength[i] > 0 else -math.inf
        else:
            for i in range(len(rows)):
                activation[i] = log(strength[i]) + noise[i] * draws[i]
    return activations


@compiled
def _blend(
    activations: Floats, outcomes: Floats, used: Array, prior: Floats, coldness: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return each option's blended value, top activation, and sum of weights relative to that."""
    options, count = len(used), len(prior)
    values = np.empty((options, count))
    tops, totals = np.empty_like(values), np.empty_like(values)
    for start in range(0, count, _TILE):
        size, cold = min(_TILE, count - start), coldness[start:]
        for option in range(options):
            value, top, total = values[option, start:], tops[option, start:], totals[option, start:]
            for i in range(size):
                value[i], top[i], total[i] = 0.0, -math.inf, 0.0
            for rank in range(used[option]):
                activation = activations[rank * options + option, start:]
                for i in range(size):
                    top[i] = max(top[i], activation[i])
            for rank in range(used[option]):
                slot = rank * options + option
                activation = activations[slot, start:]
                outcome = outcomes[slot, start:] if rank else prior[start:]
                for i in range(size):
                    weight = exp((activation[i] - top[i]) * cold[i])
                    share = weight * outcome[i]
                    total[i] += weight
                    value[i] += share if weight > 0 else 0.0
            for i in range(size):
                value[i] /= total[i]
    return values, tops, totals
