"""How a parameter varies: between people, and with a group, a condition or a covariate.

Each person has a normal *score* for each parameter. The score's quantile is the parameter's place
in its search range. A condition that changes within people gives each person further scores, so
that people may differ in its effect too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.linalg import helmert
from scipy.special import ndtr, ndtri

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.data.intervals import FEWEST_UNITS
from ibl_abm.inference.likelihood.dataset import Dataset
from ibl_abm.inference.models import levels_in
from ibl_abm.inference.search_space import Axis


@dataclass(frozen=True)
class Trait:
    """The distribution of a parameter in a fitted population. Its arguments are scores."""

    axis: Axis
    centre: float
    spread: float

    def support(self) -> tuple[float, float]:
        """Return the lowest and the highest value."""
        return self.axis.box.low, self.axis.box.high

    def ppf(self, quantile: Any) -> Any:
        """Return the value below which this share of people falls."""
        return self.axis.values(ndtr(self.centre + self.spread * ndtri(quantile)))

    def mean(self) -> float:
        """Return the mean over people."""
        return float(self.ppf((np.arange(1000) + 0.5) / 1000).mean())

    def __repr__(self) -> str:
        low, middle, high = self.ppf(ndtr([-1, 0, 1]))
        return f"Trait(centre={middle:.4g}, spread={(high - low) / 2:.4g})"


class Coding(NamedTuple):
    """What some values of a column mean for a parameter.

    Attributes:
        groups: The group whose centre and spread apply.
        covariates: The standardised covariate on which the centre has a slope, or 0.
        loadings: By score and value, the weights with which a person's scores are added up.
    """

    groups: Array
    covariates: Floats
    loadings: Floats


@dataclass(frozen=True)
class Effect:
    """One free parameter, and the column that it differs by, if any.

    Attributes:
        first: The place of its first score among all of a person's scores.
        levels: The values of a column of groups or conditions; empty for a covariate.
        scale: A covariate's mean and standard deviation.
        within: Whether the column changes within people.
    """

    name: str
    axis: Axis
    first: int
    column: str | None = None
    levels: tuple[Any, ...] = ()
    scale: tuple[float, float] = (0, 1)
    within: bool = False

    @classmethod
    def of(cls, name: str, axis: Axis, first: int, column: str | None, data: Dataset) -> Self:
        """Find out from the data what kind of column it is."""
        if column is None:
            return cls(name, axis, first)
        rows = {"person": data.people[0], "value": _filled(data, column)}
        pairs = pd.DataFrame(rows)[data.counted].infer_objects().drop_duplicates()
        values, within = pairs["value"], bool(pairs["person"].duplicated().any())
        if values.nunique() < 2:
            raise InputError(
                f"The column {column!r} is {values.iloc[0]} for everyone, so {name} cannot differ "
                "by it. Name a column that has several values."
            )
        if values.dtype.kind in "iuf" and values.nunique() > 2:
            return cls(name, axis, first, column, (), (values.mean(), values.std()), within)
        if (sizes := values.value_counts()).min() < FEWEST_UNITS:
            raise InputError(
                f"{column!r} is {sizes.idxmin()} for only {sizes.min()} of the people, and "
                f"`differs` needs {FEWEST_UNITS} in each group. Merge or leave out small groups."
            )
        return cls(name, axis, first, column, tuple(levels_in(values, column)), within=within)

    @property
    def scores(self) -> slice:
        """The places of its scores."""
        return slice(self.first, self.first + (len(self.levels) or 2 if self.within else 1))

    @property
    def labels(self) -> dict[str, Any]:
        """The names under which it is reported, each with its value of the column."""
        return {f"{self.name}[{x}]": x for x in self.levels} or {self.name: self.scale[0]}

    def column_in(self, data: Dataset) -> Array:
        """Return the column's value for each row. A row that does not count gets a usual one."""
        usual = np.array([next(iter(self.labels.values()))], object)
        if self.column is None:
            return usual.repeat(len(data.ids))
        return np.where(data.counted, _filled(data, self.column), usual)

    def coding(self, values: Any) -> Coding:
        """Return what these values of the column mean."""
        count = len(values)
        plain = Coding(np.zeros(count, int), np.zeros(count), np.ones((1, count)))
        if self.levels:
            places = pd.Index(self.levels, dtype=object).get_indexer(pd.Index(values, dtype=object))
            if places.min() < 0:
                raise unknown(f"value of {self.column}", values[places.argmin()], self.levels)
            if not self.within:
                return plain._replace(groups=places)
            contrasts = helmert(len(self.levels))[:, places]
        else:
            contrasts = (np.asarray(values, float) - self.scale[0]) / self.scale[1]
            if not self.within:
                return plain._replace(covariates=contrasts)
        return plain._replace(loadings=np.vstack([plain.loadings, contrasts]))

    def value(self, score: Floats) -> Floats:
        """Return the parameter at a score."""
        return self.axis.values(ndtr(score))

    def score(self, scores: Array, loadings: Floats) -> Floats:
        """Return its score by draw and case, from all the scores by draw, score and case."""
        return np.asarray((scores[:, self.scores] * loadings).sum(axis=1))

    def values(self, scores: Array, loadings: Floats) -> Floats:
        """Return the parameter by draw and case."""
        return self.value(self.score(scores, loadings))

    def estimates(self, scores: Array, loadings: Floats) -> Floats:
        """Return the parameter by case, at its mean score.

        The mean of the values would not do: for a precision, a few far draws can outweigh the rest.
        """
        return self.value(self.score(scores, loadings).mean(axis=0))

    def population(self, draws: Any, value: Any) -> tuple[Floats, Floats]:
        """Return draws of the centre and the spread, as scores, at one value of the column."""
        groups, covariates, loadings = self.coding([value])
        centres = (
            draws.centres[:, self.scores, groups[0]] + draws.slopes[:, self.scores] * covariates
        )
        variances = draws.spreads[:, self.scores, groups[0]] ** 2 @ loadings[:, 0] ** 2
        return centres @ loadings[:, 0], np.sqrt(variances)


class Design(NamedTuple):
    """By score and person, the group and the covariate that the score's centre depends on."""

    groups: Array
    covariates: Floats
    most_groups: int

    @classmethod
    def of(cls, effects: Sequence[Effect], data: Dataset) -> Self:
        """Lay out the people of some data."""
        codings = [x.coding(x.column_in(data)[data.first_rows]) for x in effects]
        each = [own for own in codings for _ in own.loadings]
        most = max([1, *(len(x.levels) for x in effects if not x.within)])
        return cls(np.array([x.groups for x in each]), np.array([x.covariates for x in each]), most)


def values_at(effects: Sequence[Effect], scores: Array, data: Dataset) -> dict[str, Floats]:
    """Return the parameters by candidate and row, for scores by candidate, score and person."""
    by_row = scores[:, :, data.people[0]]
    return {x.name: x.values(by_row, x.coding(x.column_in(data)).loadings) for x in effects}


def _filled(data: Dataset, column: str) -> Array:
    values = data.by_row(column)
    if (blank := pd.isna(values) & data.counted).any():
        raise InputError(
            f"The column {column!r} is empty for participant "
            f"{data.by_row('participant')[blank.argmax()]}. Fill it in, or leave that person out."
        )
    return values
