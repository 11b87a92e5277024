"""The pieces that choice rules are made of."""

from collections.abc import Hashable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from ibl_abm.core.arrays import Array, Floats, PerRow, compiled, of_row, read_only, span
from ibl_abm.core.errors import InputError
from ibl_abm.core.random import Purpose, uniforms
from ibl_abm.core.simd import exp, use_wide_vectors
from ibl_abm.core.threads import in_parts
from ibl_abm.engine.batch.cohort import Cohort
from ibl_abm.engine.batch.draws import Chance
from ibl_abm.memory import (
    Blend,
    Blender,
    DenseMemory,
    IntegratedBlend,
    Memory,
    Recall,
    Recalled,
    Replayed,
)

_PLAIN = Recall()


class Choosing(Chance):
    """Values and probabilities are by option and row. A closed option gets no probability.

    Attributes:
        quantities: What has been published.
        blends: This trial's blendings, by their settings.
    """

    looks_ahead = False  # whether this trial is only being imagined, after the one before

    def __init__(self, cohort: Cohort, trial: int, played: bool = False) -> None:
        Chance.__init__(self, cohort, trial, played)
        self.quantities: dict[str, Any] = {}
        self.blends: dict[Hashable, Blend] = {}
        # Each mixture that inertia has a part in, with that part.
        self._inertia: list[tuple[Floats, PerRow]] = []

    @property
    def prior(self) -> PerRow:
        """The task's prior, which policies use if they set none: one for all rows, or by row."""
        priors, kept = self.cohort.history.prior_at(self.run_trial), self.cohort.kept
        if isinstance(priors, float):
            return priors
        if kept.get("priors", (None,))[0] is not priors:
            kept["priors"] = priors, read_only(priors[self.cohort.index])
        own: Floats = kept["priors"][1]
        return own

    def blend(
        self,
        decay: PerRow,
        noise: PerRow,
        temperature: PerRow | None,
        prior: PerRow | None,
        recall: Recall = _PLAIN,
        memory: Memory | None = None,
    ) -> Blend:
        """Compute the blended value of each option from each row's instances.

        Each number may be given for all or by row. The activation noise is drawn once per trial,
        however often you call this method.

        Args:
            decay: How fast the activation of an instance falls with time.
            noise: The scale of the random term in the activation.
            temperature: How evenly retrieval is spread over the instances. None means `noise` times
                the square root of 2.
            prior: The outcome of each option's instance at time 0. None means the task's prior.
            recall: Further settings of retrieval, such as the matching of situations.
            memory: A memory that the policy keeps for this batch's rows. By default the
                participants' own memory is used.

        Returns:
            A `Blend`, whose `values` are the blended values by option and row.
        """
        settings, cohort = (decay, noise, temperature, prior, recall), self.cohort
        key: Any = (memory, *settings)
        if np.ndarray in map(type, settings):
            key = tuple(x.tobytes() if type(x) is np.ndarray else x for x in key)
        quiet, integration = type(noise) is float and noise == 0, cohort.integration
        if integration and not quiet:
            self._note_draw()
        if (blend := self.blends.get(key)) is not None:
            return blend
        history, trial = cohort.history, self.run_trial
        blender = cohort.blenders.get(key)
        if blender is None or blender.memory is not (memory or cohort.memory or history.memory):
            # A policy may make up new parameters on every trial.
            if len(cohort.blenders) >= 8:
                cohort.blenders.clear()
            blender = cohort.blenders[key] = self._blender(memory, quiet, *settings)
        if blender.options is not self.options:
            blender.use_options(self.options)
        step, probes, is_open = self.size // len(blender.rows), None, history.open.get(trial)
        if prior is None:
            blender.use_prior(self.prior, step)
        if is_open is not None or history.scenes:
            index, scene = (
                cohort.index if step == 1 else cohort.rows[::step],
                history.scenes.get(trial),
            )
            probes = None if scene is None or scene.ids is None else scene.ids[:, index]
            is_open = None if is_open is None else is_open[:, index]
        noise_key = self._stream(Purpose.AHEAD if self.looks_ahead else Purpose.ACTIVATION)
        if integration and integration.draws and step == integration.copies and not quiet:
            still = blender.blend(trial, noise_key, probes, is_open, noisy=False)
            blend = cast(Blend, IntegratedBlend(still, blender, integration.draws, step == 1))
        else:
            blend = blender.blend(trial, noise_key, probes, is_open)
        self.blends[key] = blend
        self.quantities.setdefault("blended_values", blend.values)
        return blend

    def recalled(self, decay: PerRow, recall: Recall) -> Recalled:
        """Blend each option's instances in proportion to their strengths.

        This is `blend` at temperature 1, without noise, a prior or partial matching.

        Args:
            decay: How fast the strength of an instance falls with time, for all or by row.
            recall: The settings of retrieval, with the utility that is blended.

        Returns:
            The summed `strength`, the blended `values`, and `wins`, which is the blended sign of
            the utilities. Each is by option and row, and is 0 for an option without instances.
        """
        cohort, memory = self.cohort, self.cohort.memory or self.cohort.history.memory
        if not (cohort.integration and isinstance(memory, DenseMemory)) or len(memory.counts):
            return self.blend(decay, 0.0, 1.0, 0.0, recall).recalled
        if (key := (recall, np.asarray(decay).tobytes())) not in cohort.kept:
            cohort.kept[key] = Replayed(memory, cohort.rows, decay, recall.utility or np.asarray)
        found: Recalled = cohort.kept[key].at(self.run_trial)
        self.quantities.setdefault("blended_values", found.values)
        return found

    def best(self, values: ArrayLike) -> Floats:
        """Choose the open option with the highest value. Exactly equal values are a tie.

        Args:
            values: The values by option and row.

        Returns:
            The choice probabilities by option and row.

        Raises:
            InputError: If the values have the wrong shape, an open option's value is NaN, or all of
                a row's open options have the value minus infinity.
        """
        for blend in self.blends.values():
            if values is blend.values:
                return blend.best()
        values = self._of_open(values)
        is_best = np.equal(values, _highest(values, "best")).astype(float)
        shares: Floats = is_best / is_best.sum(axis=0)
        return shares

    def softmax(self, values: ArrayLike) -> Floats:
        """Choose each open option with a probability in proportion to exp(value).

        Args:
            values: The values by option and row.

        Returns:
            The choice probabilities by option and row.

        Raises:
            InputError: If the values have the wrong shape, or a row's highest value is not finite.
        """
        shares, is_sound = _softmax(values := self._of_open(values))
        if not is_sound:
            _highest(values, "softmax")
            raise InputError("softmax() got inf. Give every option a finite value.")
        return shares

    def evenly(self) -> Floats:
        """Return equal probabilities for all open options, by option and row."""
        is_open = self.open
        if is_open is None:
            return np.full((len(self.options), self.size), 1 / len(self.options))
        shares: Floats = is_open / is_open.sum(axis=0)
        return shares

    def mix(self, p: PerRow, then: ArrayLike, otherwise: ArrayLike) -> Floats:
        """Follow one choice rule with probability `p`, and another rule the rest of the time.

        Args:
            p: The probability of following the first rule, for all or by row.
            then: The choice probabilities of the first rule, by option and row.
            otherwise: The choice probabilities of the second rule, by option and row.

        Returns:
            The combined choice probabilities by option and row.

        Raises:
            InputError: If `p` is not from 0 to 1, or an argument has the wrong shape.
        """
        p = self._probability(p, "mix")
        result: Floats = p * self.by_option(then) + (1 - p) * self.by_option(otherwise)
        if self._inertia:
            share = p * self._inertia_in(then) + (1 - p) * self._inertia_in(otherwise)
            self._note_inertia(result, share)
        return result

    def repeat(self, p: PerRow, otherwise: ArrayLike) -> Floats:
        """Repeat the last choice with probability `p`, which is inertia.

        Args:
            p: The probability of repeating, for all or by row.
            otherwise: The choice probabilities for the rest of the time, by option and row. They
                also apply if there is no last choice, or the option chosen last is closed.

        Returns:
            The combined choice probabilities by option and row, as a read-only array.

        Raises:
            InputError: If `p` is not from 0 to 1, or an argument has the wrong shape.
        """
        history, trial = self.cohort.history, self.run_trial
        p = self._probability(p, "repeat") if trial > 1 else 0.0
        last = history.choices[max(trial - 2, 0)][self.cohort.index]  # on trial 1 it has no weight
        if trial > 1 and trial in history.open:
            p = np.where(self.of(last, cast(Array, self.open)), p, 0.0)
        if trial > 1 and history.is_new(trial):
            p = np.where(last >= 0, p, 0.0)
        if (new := history.places.newcomers(trial)) is not None:
            p = p * ~new[self.cohort.index]
        result = np.empty((len(self.options), self.size))
        in_parts(_repeat, self.size, len(result), result, p, last, self.by_option(otherwise))
        share = p + (1 - p) * self._inertia_in(otherwise) if self._inertia else p
        self._note_inertia(result, share)
        return result

    def inertia_decided(self, probabilities: Floats, choices: Array) -> Array:
        """Draw whether inertia made each choice. The engine calls this method.

        A repeated choice counts as inertia with inertia's share of that option's probability.

        Args:
            probabilities: The choice probabilities that the policy returned.
            choices: The index of each row's chosen option.

        Returns:
            True or False by row, or NaN if the policy changed the probabilities after inertia.
        """
        if not self._inertia:
            return np.zeros(self.size, bool)
        mixture, p = self._inertia[-1]
        if not np.array_equal(mixture, probabilities):
            return np.full(self.size, np.nan)
        draws = uniforms(self._stream(Purpose.INERTIA), 0, self.cohort.rows, 1).ravel()
        of_choice = self.of(choices, probabilities)
        decided: Array = (self.last_choice == choices) & (draws * of_choice < p)
        return decided

    def _blender(self, memory: Memory | None, quiet: bool, *settings: Any) -> Blender:
        """Return a blender for the cohort. Copies of a row with equal settings are blended once."""
        cohort, (*numbers, recall) = self.cohort, settings
        step = cohort.integration.copies if cohort.integration and not quiet else 1
        by_row = [x for x in (*numbers, recall.mismatch) if np.ndim(x)]
        if step > 1 and any(np.ptp(x.reshape(-1, step), axis=1).any() for x in by_row):
            step = 1
        rows = cohort.rows if memory is None else np.arange(self.size, dtype=np.uint32)
        if memory is None and (memory := cohort.memory) is not None:
            rows = np.arange(memory.rows, dtype=np.uint32).repeat(self.size // memory.rows)
        rows, keys = (
            np.ascontiguousarray(x[::step]) for x in (rows, cohort.keys // np.uint32(step))
        )
        own = [x[::step] if np.ndim(x) else x for x in numbers]
        memory = memory or cohort.history.memory
        return Blender(memory, self.options, rows, keys, recall.for_every(step), *own)

    def _inertia_in(self, probabilities: ArrayLike) -> PerRow:
        return next((p for mixture, p in self._inertia if mixture is probabilities), 0.0)

    def _note_inertia(self, mixture: Floats, p: PerRow) -> None:
        # A change in place would go unnoticed, and leave this share wrong.
        mixture.setflags(write=False)
        self._inertia.append((mixture, p))
        self.quantities["p_inertia"] = p

    def _of_open(self, values: ArrayLike) -> Floats:
        values, is_open = self.by_option(values), self.open
        return values if is_open is None else np.where(is_open, values, -np.inf)


def _highest(values: Floats, method: str) -> Floats:
    highest: Floats = values.max(axis=0)
    if not (highest > -np.inf).all():
        raise InputError(
            f"{method}() got {highest.min()}. Give every option a value, on trial 1 too."
        )
    return highest


@compiled
def _softmax(values: Floats) -> tuple[Floats, bool]:
    """Return the shares, and whether each row has a finite highest value and no NaN."""
    use_wide_vectors()
    highest, faults = np.full(values.shape[1], -np.inf), 0
    shares, totals = np.empty(values.shape), np.zeros(len(highest))
    for option in range(len(values)):
        for i in range(len(highest)):
            value = values[option, i]
            highest[i] = value if value > highest[i] else highest[i]
            faults += np.isnan(value)
    for option in range(len(values)):
        for i in range(len(highest)):
            shares[option, i] = weight = exp(values[option, i] - highest[i])
            totals[i] += weight
    for i in range(len(highest)):
        totals[i] = 1 / totals[i]
        faults += abs(highest[i]) == np.inf
    for option in range(len(values)):
        for i in range(len(highest)):
            shares[option, i] *= totals[i]
    return shares, faults == 0


@compiled
def _repeat(
    result: Floats, p: PerRow, last_choice: Array, otherwise: Floats, start: int, stop: int
) -> None:
    use_wide_vectors()
    for option in range(len(otherwise)):
        for i in span(start, stop):
            chance = of_row(p, i)
            repeated = chance if last_choice[i] == option else 0.0
            result[option, i] = repeated + (1 - chance) * otherwise[option, i]
