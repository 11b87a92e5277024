"""A policy together with what is to be fitted in it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array
from ibl_abm.core.distributions import is_distribution
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.core.parameters import Range
from ibl_abm.engine.policy import Policy
from ibl_abm.inference.likelihood.dataset import Dataset
from ibl_abm.inference.likelihood.replay import LAPSE, Likelihood
from ibl_abm.inference.search_space import Free, Scale, Space, is_searchable, named_bounds
from ibl_abm.memory.priors import one_prior
from ibl_abm.policies.ibl import IBL, unset_priors, with_prior
from ibl_abm.policies.noisy import Lapse, LastingLapse, Softmax
from ibl_abm.policies.q_learning import QLearning
from ibl_abm.simulation.names import Setting

_MOST_LEVELS = 12


class Defaults(list[str]):
    """Names to fit that the user did not choose, and that may therefore give way."""


@dataclass(frozen=True)
class Model:
    """A policy, and what is free in it. `differs` gives the column that a parameter varies with.

    Any policy can have a free `lapse`. One that has no such parameter is wrapped in `Lapse`.
    """

    policy: Policy
    free: dict[str, Any]
    differs: Mapping[str, str] = frozendict()
    default_priors: tuple[str, ...] = ()
    default_traits: tuple[str, ...] = ()
    wrapper: type[Lapse] = Lapse
    by_default: bool = False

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
        if not isinstance(differs, Mapping):
            raise InputError(f"differs is {differs!r}. Give a dict, as in {{'p': 'condition'}}.")
        wanted = named_bounds(free, [name for name in _usually_free(policy) if name not in fixed])
        wanted |= {name: None for name in differs if name not in wanted}
        for name in wanted:
            if name not in ranges and name != "lapse":
                raise unknown("parameter", name, [*ranges, "lapse"], type(policy).__name__)
        by_default = free is None or isinstance(free, Defaults)
        priors = [x for x in unset_priors(policy) if by_default and x in wanted.keys() - differs]
        traits = [x for x in ranges if by_default and is_distribution(policy.parameters[x])]
        model = cls(policy, wanted, dict(differs), (*priors,), (*traits,), by_default=by_default)
        if model.adds_lapse:
            if "lapse" in fixed:
                raise InputError("lapse is both free and fixed. Either fit it or give it a value.")
            wanted["lapse"] = (LAPSE, 1) if wanted["lapse"] is None else wanted["lapse"]
        model.space([None], Scale())
        return model

    @property
    def column(self) -> str | None:
        """The one column whose levels get values of their own, in a fit that has no population."""
        if len(set(self.differs.values())) > 1:
            raise InputError(f"differs is {self.differs!r}. Give one column, or fit a population.")
        return next(iter(self.differs.values()), None)

    @property
    def adds_lapse(self) -> bool:
        """Whether its policies are wrapped in a `Lapse` that is fitted."""
        return "lapse" in self.free and "lapse" not in self.policy.ranges

    @property
    def ranges(self) -> dict[str, Range]:
        """The ranges of all the parameters that can be fitted."""
        return {"lapse": Range(0, 1)} | self.policy.ranges

    def judged_by(self, likelihood: Likelihood) -> Likelihood:
        """Return the likelihood with suitable draws, and with no fixed lapse if one is fitted."""
        if "temperature" not in self.free:
            likelihood = likelihood.suited_to(self.policy)
        return replace(likelihood, lapse=0.0) if self.adds_lapse else likelihood

    def under(self, likelihood: Likelihood) -> Model:
        """Return the model with a lapse that stays out of the way of any hooks."""
        return replace(self, wrapper=LastingLapse) if likelihood.recipe else self

    def with_unit(self, data: Dataset) -> Model:
        """Return the model with the data's own unit, if Q-learning needs one to fit its power."""
        learns = any(isinstance(part, QLearning) for part in self.policy.parts())
        if not (learns and "power" in self.free and self.policy.parameters["unit"] is None):
            return self
        size = abs(data.experienced).sum() / max(len(data.experienced), 1)
        return replace(self, policy=self.policy.replace(unit=size or 1))

    def with_traits(self) -> Model:
        """Return the model with its traits free too, unless the user chose what is free."""
        return replace(self, free=dict.fromkeys(self.default_traits) | self.free)

    def settings(self, likelihood: Likelihood) -> dict[str, Any]:
        """Return the values that a fit was made with, and that it did not fit."""
        values = with_prior(self.policy, likelihood.data.priors).parameters
        found = {"lapse": likelihood.lapse, "draws": likelihood.draws, "seed": likelihood.seed}
        found |= {x: values[x] for x in ("prior", "unit") if isinstance(values.get(x), float)}
        return {name: value for name, value in found.items() if name not in self.free}

    def with_own_priors(self, data: Dataset) -> Model | None:
        """Return the model with each problem's own prior, where a shared one may not suit."""
        if (
            not self.default_priors
            or one_prior(data.priors) is not None
            or not data.differs_in_scale
        ):
            return None
        free = {name: x for name, x in self.free.items() if name not in self.default_priors}
        return replace(self, free=free, default_priors=())

    def levels(self, data: Dataset) -> tuple[Array, list[Any]]:
        """Return each row's level as a number, and the levels."""
        if self.column is None:
            return np.zeros(len(data.ids), int), [None]
        values = pd.Series(data.by_row(self.column))
        levels = levels_in(values[data.counted], self.column)
        return pd.Index(levels).get_indexer(pd.Index(values)).clip(0), levels

    def labels(self, levels: list[Any]) -> dict[str, str]:
        """Return the name of the parameter behind each value in the results."""
        return {self.label(name, level): name for name in self.free for level in levels}

    def label(self, name: str, level: Any) -> str:
        """Return a parameter's name in the results."""
        return f"{name}[{level}]" if name in self.differs else name

    def space(self, levels: list[Any], scale: Scale, warped: bool = True) -> Space:
        """Return what is searched."""
        values, ranges = {"lapse": 0.1} | self.policy.parameters, self.ranges
        names = self.labels(levels)
        settings = {
            x: Setting("policy", name, values[name], ranges[name]) for x, name in names.items()
        }
        return Space(settings, {x: self.free[name] for x, name in names.items()}, scale, warped)

    def at(self, values: Mapping[str, Any], level: Any = None) -> Policy:
        """Return the policy of one level."""
        own = {name: values[self.label(name, level)] for name in self.free}
        if not self.adds_lapse:
            return self.policy.replace(**own)
        lapse = own.pop("lapse")
        return self.wrapper(self.policy.replace(**own), lapse)


def levels_in(values: pd.Series, column: str) -> list[Any]:
    """Return the groups or conditions in a column, in order."""
    if len(levels := values.unique().tolist()) > _MOST_LEVELS:
        raise InputError(
            f"{column!r} has {len(levels)} values. Use {_MOST_LEVELS} at most "
            "in the column that `differs` names."
        )
    return sorted(levels, key=lambda level: (isinstance(level, str), level))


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
