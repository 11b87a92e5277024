"""One trial's blending, from memory to blended values."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array, Floats, PerRow, compiled, read_only
from ibl_abm.core.errors import InputError
from ibl_abm.core.random import logistics, substream
from ibl_abm.core.threads import in_parts
from ibl_abm.memory import equations
from ibl_abm.memory.candidates import Candidates
from ibl_abm.memory.instances import Memory
from ibl_abm.memory.kernels.blending import ALL_OPEN, NOTHING, evaluate
from ibl_abm.memory.kernels.layout import COLDNESS, DECAY, NOISE, PRIOR
from ibl_abm.memory.kernels.sums import over_instances
from ibl_abm.memory.kernels.ties import COLDEST
from ibl_abm.memory.matching import OPTION, Matcher, Recall
from ibl_abm.memory.weighted import Recalled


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
        prior: PerRow | None,
    ) -> None:
        self.memory, self.options, self.rows, self.recall = memory, options, rows, recall
        self.keys = keys  # what each row's noise is tied to
        self.retrieval = memory.retrieval(rows, decay)
        if temperature is None:
            temperature = noise * math.sqrt(2)
        self.settings = np.empty((4, len(rows)))
        self.settings[DECAY], self.settings[NOISE] = decay, noise
        self.settings[COLDNESS] = 1 / np.maximum(temperature, COLDEST)
        self._prior: PerRow | None = None
        if prior is not None:
            self.use_prior(prior)

    def use_options(self, options: Sequence[Hashable]) -> None:
        """Blend for these options from now on."""
        self.options = options
        if OPTION in self.recall.similarity:
            vars(self).pop("matcher", None)

    def use_prior(self, prior: PerRow, step: int = 1) -> None:
        """Blend with this prior from now on. Of a value for each row, take every so many."""
        if prior is not self._prior:
            self._prior, self.settings = prior, self.settings.copy()  # earlier blends keep theirs
            self.settings[PRIOR] = prior if isinstance(prior, float) else np.ravel(prior)[::step]
            self._lowest_prior = prior if isinstance(prior, float) else float(np.min(prior))

    @cached_property
    def at_usual_temperature(self) -> bool:
        """Whether every row has either no noise, or a temperature of noise * sqrt 2."""
        noise = self.settings[NOISE]
        usual = abs(noise * self.settings[COLDNESS] * math.sqrt(2) - 1) < 1e-12
        return bool((usual | (noise == 0)).all())

    @cached_property
    def matcher(self) -> Matcher:
        """What compares situations."""
        return Matcher(self.memory.situations, self.options, self.recall)

    def blend(
        self, time: int, key: int, probes: Array | None, is_open: Array | None, noisy: bool = True
    ) -> Blend:
        """Blend what was seen before this time, with the noise that this key stands for.

        `probes` are the situations to recall for, by option and row, if there are any.
        """
        memory, recall = self.memory, self.recall
        found = self.retrieval.candidates(time, probes, is_open, not recall.similarity)
        if recall.prior_stays and memory.highest >= self._lowest_prior:
            found.merge_prior(self.settings[PRIOR])
        if OPTION in recall.similarity:
            found.share_among_options()
        if recall.similarity:
            found.match(self.matcher, is_open)
        if not recall.prior_stays:
            found.drop_prior()
        return Blend(self, found, self.settings, time, key, is_open, noisy)


class Blend:
    """One trial's blending.

    Attributes:
        values: Blended values, by option and row.
        outcomes: What is blended, by slot and row: the outcomes, or their utilities.
        used: For each option, the number of ranks in use.
        settings: As in `layout`, with the prior on that same scale.
    """

    def __init__(
        self,
        blender: Blender,
        found: Candidates,
        settings: Floats,
        time: int,
        key: int,
        is_open: Array | None,
        noisy: bool,
    ) -> None:
        self._blender, self._found, self._time = blender, found, time
        self._options = blender.options
        self._clock = 0 if blender.memory.births else time  # the prior's age, if all rows share it
        self.key, self.is_open, self._given = key, is_open, settings
        outcomes = found.outcomes
        if not noisy:
            settings = settings.copy()
            settings[NOISE] = 0
        if (utility := blender.recall.utility) is not None:
            settings = settings.copy()
            outcomes, settings[PRIOR] = _utilities(utility, outcomes, found.used, settings[PRIOR])
        self.outcomes, self.used, self.settings = outcomes, found.used, settings
        # Only a blend without noise is made for its details.
        self._details = NOTHING if noisy else self._room_for_details()
        self.values, best = self._evaluate(outcomes, settings, self._details)
        self.values.setflags(write=False)  # several policies may be handed this very array
        self._best = [best]

    def best(self) -> Floats:
        """Return by option and row 1 for the highest open value, shared evenly among ties."""
        # Each caller gets an array of its own, and there is seldom a second.
        return self._best.pop() if self._best else self._evaluate(self.outcomes, self.settings)[1]

    def details(self) -> list[Floats]:
        """Return the activations by slot and row, and by option their highest and total weight.

        An activation is minus infinity where there is no instance.
        """
        if not len(self._details):
            self._evaluate(self.outcomes, self.settings, details := self._room_for_details())
            self._details = details
        slots, options = len(self.outcomes), len(self.values)
        return [self._details[:slots], self._details[slots:-options], self._details[-options:]]

    @cached_property
    def untried(self) -> Array:
        """By option and row, whether there is nothing to blend but the prior."""
        by_rank = self._found.strengths.reshape(-1, *self.values.shape)
        return read_only(np.logical_not(by_rank[1:].any(axis=0)))

    @property
    def recalled(self) -> Recalled:
        """The instances weighted by their strength alone, without the prior."""
        return Recalled.of(over_instances(self._found.strengths, self.outcomes, self.used))

    @cached_property
    def without_noise(self) -> Blend:
        """This blending with the random term left out, at the same temperature."""
        trial = self._time, self.key, self.is_open
        return Blend(self._blender, self._found, self._given, *trial, noisy=False)

    @property
    def expected_outcomes(self) -> Floats:
        """The blended values, but of outcomes rather than their utilities.

        One that only rounding tells from a known outcome is that outcome, so that the two
        make one instance if it is stored.
        """
        values, settings = self.values, self._given
        if self._blender.recall.utility is not None:
            values = self._evaluate(self._found.outcomes, settings)[0]
        for known in (settings[PRIOR], *self._found.outcomes.reshape(-1, *values.shape)[1:]):
            values = np.where(abs(known - values) <= 1e-14 * abs(values), known, values)
        return values

    def instances(self, i: int) -> pd.DataFrame:
        """Return the i-th row's instances, with the terms of their activations."""
        blender, found, options = self._blender, self._found, self._options
        ranks, owners = np.divmod(np.arange(len(found.strengths)), len(options))
        slots = np.flatnonzero((ranks < found.used[owners]) & (found.strengths[:, i] > 0))
        slots = slots[np.argsort(slots % len(options), kind="stable")]
        rank, option = np.divmod(slots, len(options))
        pairs = found.pairs(slots * len(blender.rows) + i)
        columns: dict[str, Any] = {"option": [options[index] for index in option]}
        if found.sources is not None:
            columns["seen_with"] = [options[index] for index in pairs.stored_option]
        columns |= blender.memory.situations.columns(pairs.stored)
        columns["outcome"] = np.where(rank, found.outcomes[slots, i], self._given[PRIOR, i])
        if blender.recall.utility is not None:
            columns["utility"] = np.where(rank, self.outcomes[slots, i], self.settings[PRIOR, i])
        strengths = found.strengths[slots, i]
        sources = option if found.sources is None else pairs.stored_option
        held = zip(sources, pairs.stored, np.where(rank, columns["outcome"], np.nan), strict=True)
        times = blender.memory.times_behind(
            blender.rows.item(i), list(held), strengths, self._time, self.settings[DECAY, i]
        )
        columns |= {"is_prior": rank == 0, "times_seen": times, "base_level": np.log(strengths)}
        mismatches = np.zeros(len(slots))
        if found.penalties is not None:
            penalty = np.broadcast_to(blender.recall.mismatch, len(blender.rows))[i]
            mismatches = penalty * found.penalties[slots, i]
            terms = blender.matcher.terms(type(pairs)(*(x[rank > 0] for x in pairs)))
            for name, term in terms.items():
                columns[f"mismatch_{name}"] = np.zeros(len(slots))
                columns[f"mismatch_{name}"][rank > 0] = penalty * term
        noise = self.settings[NOISE, i]
        draws = np.array([self._draw(slot, i) for slot in slots.tolist()])
        columns["noise_term"] = noise * draws + 0.0  # which turns -0 into 0
        active = equations.activations(strengths, noise, draws, mismatches)
        chances = np.empty(len(slots))
        for own in (option == index for index in np.unique(option)):
            chances[own] = equations.retrieval_probabilities(active[own], self.temperature(i))
        return pd.DataFrame(columns | {"activation": active, "retrieval_probability": chances})

    def temperature(self, i: int) -> float:
        """Return the temperature of the i-th row."""
        return float(1 / self.settings[COLDNESS, i])

    def _draw(self, slot: int, i: int) -> float:
        """Return the logistic draw that the kernel gave to one instance of the i-th row."""
        return float(_logistic(self.key, slot, self._blender.keys[i : i + 1])[0])

    def _room_for_details(self) -> Floats:
        slots, rows = self._found.strengths.shape
        return np.empty((slots + 2 * len(self._found.used), rows))

    def _evaluate(
        self, outcomes: Floats, settings: Floats, details: Floats = NOTHING
    ) -> tuple[Floats, Floats]:
        blender, found = self._blender, self._found
        shape = (len(found.used), len(blender.keys))
        values, best = np.empty(shape), np.empty(shape)
        in_parts(
            evaluate,
            shape[1],
            3 * len(outcomes),
            values,
            best,
            details,
            found.strengths,
            NOTHING if found.penalties is None else blender.recall.mismatch * found.penalties,
            outcomes,
            found.used,
            settings,
            ALL_OPEN if self.is_open is None else np.ascontiguousarray(self.is_open),
            self._clock,
            self.key,
            blender.keys,
        )
        return values, best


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


@compiled
def _logistic(key: int, slot: int, keys: Array) -> Array:
    draws = np.empty(len(keys), np.float32)
    logistics(draws, substream(key, slot), keys)
    return draws
