"""A policy together with what is to be fitted in it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.core.parameters import Range
from ibl_abm.engine.policy import Policy
from ibl_abm.inference.likelihood.dataset import Dataset
from ibl_abm.inference.likelihood.replay import LAPSE, Likelihood
from ibl_abm.inference.search_space import Free, Scale, Space, is_searchable, named_bounds
from ibl_abm.policies.ibl import IBL, unset_priors
from ibl_abm.policies.noisy import Lapse, LastingLapse, Softmax
from ibl_abm.simulation.names import Setting

_MOST_LEVELS = 12


class Defaults(list[str]):
    """Names to fit that the user did not choose, and that may therefore give way."""


@dataclass(frozen=True)
class Model:
    """A policy, and what is free in it. `differing` has a value for each level of `column`.

    Any policy can have a free `lapse`. One that has no such parameter is wrapped in `Lapse`.
    """

    policy: Policy
    free: dict[str, Any]
    differing: tuple[str, ...] = ()
    column: str | None = None
    default_priors: tuple[str, ...] = ()
    wrapper: type[Lapse] = Lapse

    @classmethod
    def of(
        cls,
        policy: Policy,
        free: Free,
        differs: Mapping[str, str] | None = None,
        fixed: Collection[str] = (),
    ) -> Model:
        """Check the names and the bounds. What is `fixed` is not among the defaults."""
        ranges, differs = policy.ranges, differs or {}
        if not isinstance(differs, Mapping) or len(set(differs.values())) > 1:
            raise InputError(
                f"differs is {differs!r}. Give one column, as in {{'p': 'condition'}}."
            )
        wanted = named_bounds(free, [name for name in _usually_free(policy) if name not in fixed])
        wanted |= {name: None for name in differs if name not in wanted}
        for name in wanted:
            if name not in ranges and name != "lapse":
                raise unknown("parameter", name, [*ranges, "lapse"], type(policy).__name__)
        by_default = free is None or isinstance(free, Defaults)
        priors = [x for x in unset_priors(policy) if by_default and x in wanted.keys() - differs]
        model = cls(policy, wanted, tuple(differs), next(iter(differs.values()), None), (*priors,))
        if model.adds_lapse:
            if "lapse" in fixed:
                raise InputError("lapse is both free and fixed. Either fit it or give it a value.")
            wanted["lapse"] = (LAPSE, 1) if wanted["lapse"] is None else wanted["lapse"]
        model.space([None], Scale())
        return model

    @property
    def adds_lapse(self) -> bool:
        """Whether its policies are wrapped in a `Lapse` that is fitted."""
        return "lapse" in self.free and "lapse" not in self.policy.ranges

    @property
    def ranges(self) -> dict[str, Range]:
        """The ranges of all the parameters that can be fitted."""
        return {"lapse": Range(0, 1)} | self.policy.ranges

    def judged_by(self, likelihood: Likelihood) -> Likelihood:
        """Return the likelihood, without its fixed lapse if this model fits a lapse."""
        return replace(likelihood, lapse=0.0) if self.adds_lapse else likelihood

    def under(self, likelihood: Likelihood) -> Model:
        """Return the model with a lapse that stays out of the way of any hooks."""
        return replace(self, wrapper=LastingLapse) if likelihood.recipe else self

    def with_own_priors(self) -> Model | None:
        """Return the model with each problem's own prior, if a shared one is only the default."""
        free = {name: x for name, x in self.free.items() if name not in self.default_priors}
        return replace(self, free=free, default_priors=()) if self.default_priors else None

    def levels(self, data: Dataset) -> tuple[Array, list[Any]]:
        """Return each row's level as a number, and the levels."""
        if self.column is None:
            return np.zeros(len(data.ids), int), [None]
        values = pd.Series(data.by_row(self.column))
        levels = sorted(values[data.counted].unique().tolist())
        if len(levels) > _MOST_LEVELS:
            raise InputError(
                f"{self.column!r} has {len(levels)} values. Use {_MOST_LEVELS} at most "
                "in the column that `differs` names."
            )
        return pd.Index(levels).get_indexer(pd.Index(values)).clip(0), levels

    def labels(self, levels: list[Any]) -> dict[str, str]:
        """Return the name of the parameter behind each value in the results."""
        return {self.label(name, level): name for name in self.free for level in levels}

    def label(self, name: str, level: Any) -> str:
        """Return a parameter's name in the results."""
        return f"{name}[{level}]" if name in self.differing else name

    def space(self, levels: list[Any], scale: Scale) -> Space:
        """Return what is searched."""
        values, ranges = {"lapse": 0.1} | self.policy.parameters, self.ranges
        names = self.labels(levels)
        settings = {
            x: Setting("policy", name, values[name], ranges[name]) for x, name in names.items()
        }
        return Space(
            settings, {x: self.free[name] for x, name in names.items()}, scale, warped=True
        )

    def at(self, values: Mapping[str, float], level: Any = None) -> Policy:
        """Return the policy of one level."""
        own = {name: values[self.label(name, level)] for name in self.free}
        if not self.adds_lapse:
            return self.policy.replace(**own)
        lapse = own.pop("lapse")
        return self.wrapper(self.policy.replace(**own), lapse)


def _usually_free(policy: Policy) -> list[str]:
    """Return what is fitted unless the user says otherwise.

    IBL's prior sets how much it explores. And where it takes the highest value it is nearly sure
    of most choices, so it needs a lapse. In other policies a free lapse would only blur the rest.
    """
    values, ranges, parts = policy.parameters, policy.ranges, list(policy.parts())
    names = [name for name, value in values.items() if is_searchable(value, ranges.get(name))]
    names += [name for name in unset_priors(policy) if ranges[name].unit]
    blends = any(isinstance(part, IBL) for part in parts)
    softened = "lapse" in ranges or any(isinstance(part, Softmax) for part in parts)
    return [*names, "lapse"] if blends and not softened else names
