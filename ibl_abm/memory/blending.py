"""One trial's blending, from memory to blended values."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.arrays import Array, Floats, PerRow, read_only
from ibl_abm.errors import InputError
from ibl_abm.memory.candidates import Candidates
from ibl_abm.memory.equations import activate, blend
from ibl_abm.memory.instances import Memory
from ibl_abm.memory.matching import OPTION, Matcher, Recall
from ibl_abm.memory.strength import Strengths
from ibl_abm.memory.ties import COLDEST, highest_values


class Blender:
    """Blends the instances of some rows under one set of parameters, trial after trial."""

    def __init__(
        self,
        memory: Memory,
        options: Sequence[Hashable],
        rows: Array,
        keys: Array,
        recall: Recall,
        decay: PerRow,
        noise: PerRow,
        temperature: PerRow | None,
        prior: PerRow,
    ) -> None:
        self.memory, self.options, self.rows, self.recall = memory, options, rows, recall
        self.keys = keys  # what each row's noise is tied to
        self._has_all = np.array_equal(rows, np.arange(memory.outcomes.shape[1]))
        self.strengths = Strengths(memory, rows, decay)
        if temperature is None:
            temperature = noise * math.sqrt(2)
        self.decay, self.noise, self.coldness, self.prior = (
            np.full(len(rows), value, np.float64)
            for value in (decay, noise, 1 / np.maximum(temperature, COLDEST), prior)
        )
        self._lowest_prior = self.prior.min()

    @cached_property
    def at_usual_temperature(self) -> bool:
        """Whether every row has either no noise, or a temperature of noise * sqrt 2."""
        usual = abs(self.noise * self.coldness * math.sqrt(2) - 1) < 1e-12
        return bool((usual | (self.noise == 0)).all())

    @cached_property
    def matcher(self) -> Matcher:
        """What compares situations."""
        return Matcher(self.memory.situations, self.options, self.recall)

    def blend(
        self, time: int, key: int, probes: Array | None, is_open: Array | None, noisy: bool = True
    ) -> "Blend":
        """Blend what was seen before this time, with the noise that this key stands for.

        `probes` are the situations to recall for, by option and row, if there are any.
        """
        memory, recall = self.memory, self.recall
        strengths = self.strengths.at(time)
        ids = None if memory.situation_ids is None else self._own(memory.situation_ids, strengths)
        outcomes = self._own(memory.outcomes, strengths)
        found = Candidates(strengths, outcomes, memory.used.copy(), ids, probes)
        if recall.prior_stays and memory.highest >= self._lowest_prior:
            found.merge_prior(self.prior)
        if OPTION in recall.similarity:
            found.share_among_options()
        if probes is not None or recall.similarity:
            found.match(self.matcher, is_open, partial=bool(recall.similarity))
        if not recall.prior_stays:
            found.drop_prior()
        return Blend(self, found, time, key, self.noise if noisy else self.noise * 0)

    def _own(self, of_all: Array, strengths: Floats) -> Array:
        slots = of_all[: len(strengths)]
        return slots if self._has_all else slots.take(self.rows, axis=1)


class Blend:
    """One trial's blending.

    Attributes:
        activations: By slot and row; minus infinity where there is no instance.
        values: Blended values, by option and row.
        tops: The highest activation, by option and row.
        terms: The arguments of the equations.
    """

    def __init__(
        self, blender: Blender, found: Candidates, time: int, key: int, noise: Floats
    ) -> None:
        self._blender, self._found, self._when = blender, found, (time, key)
        self.key = key
        used, recall = found.used, blender.recall
        self.activations = activate(
            found.strengths, used, time, blender.decay, noise, key, blender.keys
        )
        if found.penalties is not None:
            self.activations += recall.mismatch * found.penalties
        outcomes, prior = found.outcomes, blender.prior
        if recall.utility is not None:
            outcomes, prior = _utilities(recall.utility, outcomes, used, prior)
        self.terms = (self.activations, outcomes, used, prior, blender.coldness)
        self._values, self.tops, self._totals = blend(*self.terms)
        self.values = read_only(self._values)  # several policies may be handed this very array

    def best(self, is_open: Array | None) -> Floats:
        """Return by option and row 1 for the highest open value, shared evenly among ties."""
        values = self._values if is_open is None else np.where(is_open, self._values, -math.inf)
        return highest_values(values, self.tops, self._totals, *self.terms)

    @cached_property
    def untried(self) -> Array:
        """By option and row, whether there is nothing to blend but the prior."""
        by_rank = self._found.strengths.reshape(-1, *self.values.shape)
        return read_only(np.logical_not(by_rank[1:].any(axis=0)))

    @cached_property
    def without_noise(self) -> "Blend":
        """This blending with the random term left out, at the same temperature."""
        return Blend(self._blender, self._found, *self._when, np.zeros(len(self._blender.rows)))

    @property
    def expected_outcomes(self) -> Floats:
        """The blended values, but of outcomes rather than their utilities."""
        blender, found = self._blender, self._found
        if blender.recall.utility is None:
            return self.values
        return blend(self.activations, found.outcomes, found.used, blender.prior, blender.coldness)[
            0
        ]

    def instances(self, i: int) -> pd.DataFrame:
        """Return the i-th row's instances, with their activations and retrieval probabilities."""
        blender, found, options = self._blender, self._found, self._blender.options
        slots = np.flatnonzero(self.activations[:, i] > -math.inf)
        slots = slots[np.argsort(slots % len(options), kind="stable")]
        rank, option = np.divmod(slots, len(options))
        pairs = found.pairs(slots * len(blender.rows) + i)
        columns: dict[str, Any] = {"option": [options[index] for index in option]}
        if found.sources is not None:
            columns["seen_with"] = [options[index] for index in pairs.stored_option]
        columns |= blender.memory.situations.columns(pairs.stored)
        columns["outcome"] = np.where(rank, found.outcomes[slots, i], blender.prior[i])
        if blender.recall.utility is not None:
            columns["utility"] = np.where(rank, self.terms[1][slots, i], self.terms[3][i])
        if found.penalties is not None:
            penalty = np.broadcast_to(blender.recall.mismatch, len(blender.rows))[i]
            terms = blender.matcher.terms(type(pairs)(*(x[rank > 0] for x in pairs)))
            for name, term in terms.items():
                columns[f"mismatch_{name}"] = np.zeros(len(slots))
                columns[f"mismatch_{name}"][rank > 0] = penalty * term
        activation = columns["activation"] = self.activations[slots, i]
        weight = np.exp((activation - self.tops[option, i]) * blender.coldness[i])
        return pd.DataFrame(columns | {"retrieval_probability": weight / self._totals[option, i]})


def _utilities(
    utility: Callable[[Floats], Floats], outcomes: Floats, used: Array, prior: Floats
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
