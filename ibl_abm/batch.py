"""What a policy or a problem gets to work with: many participants on one trial."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ibl_abm.arrays import Array, Floats, PerRow, compiled, read_only
from ibl_abm.draws import Purpose, stream, uniforms
from ibl_abm.errors import InputError, unknown
from ibl_abm.history import History, Option
from ibl_abm.memory import Blend, Blender


class Cohort:
    """The rows that share a stacked policy or problem, and what is kept for them between trials."""

    def __init__(self, history: History, rows: Array, purpose: Purpose) -> None:
        self.history = history
        self.rows = rows.astype(np.uint32)
        self.purpose = purpose
        unbroken = rows[-1] - rows[0] + 1 == len(rows)
        self.index: slice | Array = slice(int(rows[0]), int(rows[-1]) + 1) if unbroken else rows
        self.blenders: dict[Hashable, Blender] = {}


class Batch:
    """Some participants on one trial. Options are on the first axis of arrays, rows on the last.

    Attributes:
        options: The names of the options.
        trial: The number of this trial, from 1.
        size: The number of rows.
        quantities: What has been published.
    """

    def __init__(self, cohort: Cohort, trial: int) -> None:
        self.cohort = cohort
        self.options = cohort.history.options
        self.trial = trial
        self.size = len(cohort.rows)
        self.quantities: dict[str, Any] = {}
        self.blends: dict[Hashable, Blend] = {}
        self._draws = 0
        self._repeated: tuple[Floats, PerRow] | None = None

    @property
    def trials(self) -> int:
        """The number of trials that the run is to have."""
        return self.cohort.history.planned

    @property
    def choices(self) -> Array:
        """Earlier choices, as indices into `options`, by trial and row."""
        return read_only(self.cohort.history.choices[: self.trial - 1, self.cohort.index])

    @property
    def outcomes(self) -> Floats:
        """What earlier choices paid, by trial and row."""
        return read_only(self.cohort.history.outcomes[: self.trial - 1, self.cohort.index])

    @property
    def last_choice(self) -> Array:
        """Each row's last choice, as an index into `options`; -1 on the first trial."""
        return self._last(self.cohort.history.choices, -1)

    @property
    def last_outcome(self) -> Floats:
        """What each row's last choice paid; NaN on the first trial."""
        return self._last(self.cohort.history.outcomes, np.nan)

    @property
    def prior(self) -> float:
        """The task's prior: a value above every outcome."""
        return self.cohort.history.usable_prior()

    def index(self, option: Option) -> int:
        """Return an option's place on the first axis."""
        if option not in self.options:
            raise unknown("option", option, self.options)
        return self.options.index(option)

    def uniform(self) -> Floats:
        """Draw a number from U(0, 1) for each row. Every call draws anew."""
        self._draws += 1
        return uniforms(self._stream(self.cohort.purpose), self._draws, self.cohort.rows)

    def chance(self, p: PerRow, then: ArrayLike, otherwise: ArrayLike) -> Floats:
        """Draw for each row `then` with probability p, and else `otherwise`."""
        return np.where(self.uniform() < self._probability(p, "chance"), then, otherwise)

    @cached_property
    def rng(self) -> np.random.Generator:
        """A generator for this batch and trial, for draws from any distribution."""
        return np.random.default_rng([self._stream(self.cohort.purpose), self.cohort.rows[0]])

    def blend(
        self, decay: PerRow, noise: PerRow, temperature: PerRow | None, prior: PerRow
    ) -> Blend:
        """Blend each row's instances. Noise is drawn once a trial, however often this is called."""
        settings = (decay, noise, temperature, prior)
        key: Any = tuple([x.tobytes() if type(x) is np.ndarray else x for x in settings])
        if key not in self.blends:
            cohort = self.cohort
            if key not in cohort.blenders:
                # A policy may make up new parameters on every trial.
                if len(cohort.blenders) >= 8:
                    cohort.blenders.clear()
                cohort.blenders[key] = Blender(cohort.history.memory, cohort.rows, *settings)
            blend = cohort.blenders[key].blend(self.trial, self._stream(Purpose.ACTIVATION))
            self.blends[key] = blend
            self.quantities.setdefault("blended_values", blend.values)
        return self.blends[key]

    def best(self, values: ArrayLike) -> Floats:
        """Return the probabilities of taking the highest value, with ties broken uniformly."""
        for blend in self.blends.values():
            if values is blend.values:
                return blend.best
        values = self.by_option(values)
        highest = values.max(axis=0)
        if np.isnan(highest).any():
            raise InputError("best() was given NaN. Give every option a value, on trial 1 too.")
        is_best = values == highest
        shares: Floats = is_best / is_best.sum(axis=0)
        return shares

    def repeat(self, p: PerRow, otherwise: ArrayLike) -> Floats:
        """Return the probabilities of repeating the last choice with probability p.

        The rest of the time, and on the first trial, the probabilities are `otherwise`.
        """
        p = self._probability(p, "repeat") if self.trial > 1 else 0.0
        result = _repeat(np.full(self.size, p, float), self.last_choice, self.by_option(otherwise))
        if self._repeated and otherwise is self._repeated[0]:
            p = p + (1 - p) * self._repeated[1]
        self._repeated = result, p
        self.quantities["p_inertia"] = p
        return result

    def publish(self, name: str, values: ArrayLike) -> None:
        """Name a quantity for `explain()` and `record=`: a value by row, or by option and row."""
        values = np.array(values)
        if values.shape not in ((), (self.size,), (len(self.options), self.size)):
            raise InputError(
                f"{name!r} has the shape {values.shape}. Publish one value, one for each of the "
                f"{self.size} rows, or one for each option and row."
            )
        self.quantities[name] = values

    def by_option(self, values: Any) -> Floats:
        """Return an array by option and row.

        `values` has an entry for each option, in order or by name: a number, or one for each row.
        """
        shape = (len(self.options), self.size)
        if type(values) is np.ndarray and values.shape == shape:
            return np.ascontiguousarray(values, float)
        if isinstance(values, dict):
            by_index = {self.index(option): value for option, value in values.items()}
            values = [by_index[index] for index in sorted(by_index)]
        result = np.empty(shape)
        try:
            for row, value in zip(result, values, strict=True):
                row[:] = value
        except (TypeError, ValueError):
            raise InputError(
                f"got {_describe(values)}. Give an entry for each of the options {self.options}, "
                f"each a number or an array of {self.size}: options first, rows last."
            ) from None
        return result

    def inertia_decided(self, probabilities: Floats, choices: Array) -> Array:
        """Return whether inertia made each choice, or NaN if the policy altered its result.

        A choice is drawn from the mixture, so this is drawn after it: a repeat is inertia's
        doing with inertia's share of that option's probability.
        """
        if self._repeated is None:
            return np.zeros(self.size, bool)
        mixture, p = self._repeated
        if not np.array_equal(mixture, probabilities):
            return np.full(self.size, np.nan)
        draws = uniforms(self._stream(Purpose.INERTIA), 0, self.cohort.rows)
        of_choice = probabilities[choices, np.arange(self.size)]
        decided: Array = (choices == self.last_choice) & (draws * of_choice < p)
        return decided

    def _stream(self, purpose: Purpose) -> int:
        return stream(self.cohort.history.root, purpose, self.trial)

    def _last(self, record: Array, at_first: float) -> Array:
        if self.trial == 1:
            return read_only(np.full(self.size, at_first, record.dtype))
        return read_only(record[self.trial - 2][self.cohort.index])

    def _probability(self, p: Any, method: str) -> PerRow:
        if type(p) is float and 0 <= p <= 1:
            return p
        values: Floats = np.asarray(p, float)
        if values.shape not in ((), (self.size,)):
            raise InputError(
                f"{method}() got {_describe(values)} as its probability. "
                f"Give one number, or one for each of the {self.size} rows."
            )
        if not (values.min() >= 0 and values.max() <= 1):
            bad = values[~((values >= 0) & (values <= 1))][0]
            raise InputError(f"{method}() got the probability {bad}. Keep it from 0 to 1.")
        return values


def _describe(values: object) -> str:
    if isinstance(values, np.ndarray):
        return f"an array of shape {values.shape}"
    return f"{len(values)} entries" if isinstance(values, Sequence) else repr(values)


@compiled
def _repeat(p: Floats, last_choice: Array, otherwise: Floats) -> Floats:
    result = np.empty(otherwise.shape)
    for option in range(len(otherwise)):
        for i in range(len(p)):
            result[option, i] = (
                p[i] * (last_choice[i] == option) + (1 - p[i]) * otherwise[option, i]
            )
    return result
