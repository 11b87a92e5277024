"""The result of a population fit, and how it is read off the posterior."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.core.display import Table
from ibl_abm.data.intervals import LEVEL
from ibl_abm.engine.policy import Policy
from ibl_abm.inference.likelihood.assignment import PolicyBy, in_use, keys_in
from ibl_abm.inference.likelihood.dataset import Dataset
from ibl_abm.inference.likelihood.replay import Likelihood
from ibl_abm.inference.models import Model
from ibl_abm.inference.population.chains import Draws
from ibl_abm.inference.population.effects import Effect, Trait
from ibl_abm.inference.population.sampler import FEWEST_DRAWS, HIGHEST_R_HAT, Posterior
from ibl_abm.inference.result import Fit
from ibl_abm.policies.ibl import with_prior

POPULATION = "population"
NEW_PERSON_DRAWS = 1024

_WIDEST = 1.5  # a spread of scores; at 1, people can be spread evenly over the whole range
_ENDS = (1 - LEVEL) / 2, (1 + LEVEL) / 2


@dataclass(frozen=True, eq=False)
class Population:
    """A fitted population, which gives a policy with traits to anyone who might belong to it."""

    model: Model
    effects: Sequence[Effect]
    draws: Draws

    def policies(self, data: Dataset) -> tuple[list[Policy], Array]:
        """Return the policies for some trials, and which of them each row has."""
        cases = zip(*(effect.column_in(data) for effect in self.effects), strict=True)
        which, cases_met = pd.factorize(pd.Series(list(cases)))
        return [self._at(values) for values in cases_met], which

    def _at(self, values: tuple[Any, ...]) -> Policy:
        traits = {}
        for effect, value in zip(self.effects, values, strict=True):
            centre, spread = np.median(effect.population(self.draws, value), axis=1).tolist()
            traits[effect.name] = Trait(effect.axis, centre, spread)
        return self.model.at(traits)


@dataclass(frozen=True, repr=False, eq=False)
class PopulationFit(Fit):
    """The result of `fit` for a population: its centre and spread, and each person's values.

    It also has the attributes of `Fit`. All intervals are 95% credible intervals.

    Attributes:
        population: A DataFrame with one row for each parameter, and for each of its groups or
            conditions. `centre` is the value of the median person. `spread` is the standard
            deviation between people, taken as half the width of their middle 68%. `determined` is
            the share, from 0 to 1, of the differences between people that their choices reveal.
            `r_hat` is 1 if the sampling has converged perfectly.
        table: A DataFrame with one row for each participant. A parameter's column holds the
            person's estimate, and the columns ending in `_low` and `_high` its interval.
            `log_likelihood` is for these estimates. `evidence` is the log probability of the
            person's choices under the population, and `bic` is the person's share of the integrated
            BIC. `effective_draws` is the number of independent draws that the sample is worth.
        policy: The policy with the fitted population as its traits, for simulating new people. With
            `differs`, it is a `PolicyBy` for the values that the columns had.
        policies: A `PolicyBy` that gives each participant's own values.
        differences: A DataFrame with the differences between the centres of groups or conditions,
            and with the change of the centre for each unit of a covariate.
    """

    population: pd.DataFrame
    policies: PolicyBy
    _source: Population
    _records: dict[Any, Array]

    def assigned(self, data: Dataset) -> tuple[list[Policy], Array]:
        """Give the fitted people their own values, and anyone else the population."""
        policies, which = self._source.policies(data)
        known = {x for x, own in data.records.items() if _overlap(own, self._records.get(x))}
        keys = keys_in(data, self.policies.columns) if known else []
        places: dict[Any, int] = {}
        for row, (person, key) in enumerate(zip(data.by_row("participant"), keys, strict=False)):
            if person in known and key in self.policies:
                which[row] = places.setdefault(key, len(policies) + len(places))
        return in_use([*policies, *(self.policies[key] for key in places)], which, data)

    def of_strangers(self) -> Self:
        """Return a copy that knows nobody, so that `replay` starts everyone at the population."""
        return replace(self, _records={})

    @property
    def converged(self) -> bool:
        """Whether independent chains agree, and every person's values rest on enough draws."""
        return not (self.interrupted or self._unsettled or self._scarce)

    @property
    def summary(self) -> pd.DataFrame:
        """The table `population`, without its column of names."""
        return self.population.drop(columns="parameter")

    def parts(self) -> Iterator[str | Table]:
        """Yield the lines of text and the tables that are shown when the result is printed."""
        totals = self.table[["choices", "bic"]].sum()
        state = "converged" if self.converged else "not converged"
        yield (
            f"A population of {len(self.table):,} people, fitted to {totals['choices']:,.0f} "
            f"choices: {state}, integrated BIC {totals['bic']:,.1f}"
        )
        yield Table(self.summary, "{:.3g}", labelled=True)
        if len(self.differences):
            yield Table(self.differences, "{:.3g}")
        yield self._settings
        yield from self.cautions

    @property
    def _unsettled(self) -> list[str]:
        return self.population.index[~(self.population["r_hat"] < HIGHEST_R_HAT)].tolist()

    @property
    def _scarce(self) -> int:
        return int((self.table["effective_draws"] < FEWEST_DRAWS).sum())

    def _unconverged(self) -> str:
        faults = [f"the chains disagree about {', '.join(self._unsettled)}"] * bool(self._unsettled)
        faults += [f"the values of {self._scarce} of the people rest on too few draws"] * bool(
            self._scarce
        )
        return (
            f"Not converged: {', and '.join(faults)}. Try another seed, or free fewer parameters."
        )


def summarised(
    population: Population,
    posterior: Posterior,
    likelihood: Likelihood,
    notes: Sequence[str],
    **facts: Any,
) -> PopulationFit:
    """Return the result. `facts` are the attributes that do not come from the posterior."""
    model, effects, data = population.model, population.effects, likelihood.data
    policies = _own_policies(population, data)
    table = pd.DataFrame({"participant": data.people[1].tolist()})
    table = table.assign(**{x: own for e in effects for x, own in _people(e, posterior.draws)})
    chances = likelihood.replayed(policies, data.counted).of_choice
    by_row = {"log_likelihood": np.nansum(np.log(chances), axis=0), "choices": data.scored.sum(0)}
    sums = pd.DataFrame(by_row)[data.counted].groupby(data.people[0][data.counted]).sum()
    size = sum(_size(effect) for effect in effects)
    penalty = size * np.log(sums["choices"].sum()) / len(table)
    table = table.join(sums).assign(
        evidence=posterior.evidence,
        bic=penalty - 2 * posterior.evidence,
        effective_draws=posterior.sizes,
    )
    for effect in reversed(effects):
        if effect.column and not effect.within and effect.column not in table:
            table.insert(1, effect.column, data.by_row(effect.column)[data.first_rows])
    rows = pd.DataFrame([row for effect in effects for row in _rows(effect, posterior, data)])
    return PopulationFit(
        by=POPULATION,
        table=table,
        policy=_with_traits(population, data),
        parameters=rows["parameter"].tolist(),
        differences=pd.DataFrame([x for e in effects for x in _differences(e, posterior.draws)]),
        failures={},
        settings=model.settings(likelihood),
        conditions=likelihood.conditions | {"trait_draws": NEW_PERSON_DRAWS},
        approximate=posterior.approximate,
        population=rows.set_axis(rows["parameter"].tolist()),
        policies=policies,
        _source=population,
        _records=data.records,
        gaps=[*notes, *_piled_up(effects, posterior.draws)],
        **facts,
    )


def _piled_up(effects: Sequence[Effect], draws: Draws) -> Iterator[str]:
    for effect in effects:
        spreads = [effect.population(draws, value)[1] for value in effect.labels.values()]
        if np.median(spreads, axis=1).max() > _WIDEST:
            yield (
                f"People's values of {effect.name} pile up at the ends of its range, so the fit "
                "may depend on the seed. Fix this parameter, or compare other policies."
            )


def _overlap(trials: Array, fitted: Array | None) -> bool:
    """Return whether one set of trials holds the other, which shows that the person is the same."""
    return fitted is not None and len(np.intersect1d(trials, fitted)) == min(
        len(trials), len(fitted)
    )


def _size(effect: Effect) -> int:
    """Return the number of centres, spreads and slopes that it has."""
    return 2 * len(effect.labels) + (0 if effect.levels or not effect.column else 1 + effect.within)


def _people(effect: Effect, draws: Draws) -> Iterator[tuple[str, Floats]]:
    for label, value in list(effect.labels.items())[: None if effect.within else 1]:
        name, loadings = label if effect.within else effect.name, effect.coding([value]).loadings
        low, high = np.quantile(effect.values(draws.scores, loadings), _ENDS, axis=0)
        yield name, effect.estimates(draws.scores, loadings)
        yield from ((f"{name}_low", low), (f"{name}_high", high))


def _own_policies(population: Population, data: Dataset) -> PolicyBy:
    effects = population.effects
    columns = list(
        dict.fromkeys(["participant", *(x.column for x in effects if x.column and x.within)])
    )
    keys = keys_in(data, columns)
    rows = np.array(list({keys[row]: row for row in np.flatnonzero(data.counted)}.values()))
    scores = population.draws.scores.mean(axis=0, dtype=float)[None][:, :, data.people[0][rows]]
    values = {
        x.name: x.estimates(scores, x.coding(x.column_in(data)[rows]).loadings) for x in effects
    }
    each = (population.model.at({x: own[i] for x, own in values.items()}) for i in range(len(rows)))
    return PolicyBy(
        columns, {keys[row]: with_prior(x, data.priors) for row, x in zip(rows, each, strict=True)}
    )


def _with_traits(population: Population, data: Dataset) -> Policy | PolicyBy:
    policies, which = population.policies(data)
    policies = [with_prior(policy, data.priors) for policy in policies]
    columns = list(dict.fromkeys(x.column for x in population.effects if x.column))
    if not columns:
        return policies[0]
    keys = keys_in(data, columns)
    return PolicyBy(
        columns, {keys[row]: policies[which[row]] for row in np.flatnonzero(data.counted)}
    )


def _estimate(names: tuple[str, str, str], draws: Floats) -> dict[str, float]:
    return dict(zip(names, np.quantile(draws, [0.5, *_ENDS]).tolist(), strict=True))


def _rows(effect: Effect, posterior: Posterior, data: Dataset) -> Iterator[dict[str, Any]]:
    people = effect.coding(effect.column_in(data)[data.first_rows])
    for label, value in effect.labels.items():
        centres, spreads = effect.population(posterior.draws, value)
        widths = (effect.value(centres + spreads) - effect.value(centres - spreads)) / 2
        case = effect.coding([value])
        own = effect.score(posterior.draws.scores, case.loadings)
        # What a group or a covariate explains is no difference that the choices had to reveal.
        own = own - posterior.draws.slopes[:, effect.first, None] * people.covariates
        own = own[:, people.groups == case.groups[0]]
        if not own.size:  # a fold of a cross-validation may lack a small group
            continue
        between = own.mean(axis=0).var()
        yield {
            "parameter": label,
            **_estimate(("centre", "centre_low", "centre_high"), effect.value(centres)),
            **_estimate(("spread", "spread_low", "spread_high"), widths),
            "determined": between
            / (between + (own - own.mean(axis=1)[:, None]).var(axis=0).mean()),
            "r_hat": posterior.r_hats[effect.scores].max(),
        }


def _differences(effect: Effect, draws: Draws) -> Iterator[dict[str, Any]]:
    def centre(value: Any) -> Floats:
        return effect.value(effect.population(draws, value)[0])

    found = {
        f"{second} - {first}": centre(other) - centre(one)
        for (first, one), (second, other) in combinations(effect.labels.items(), 2)
    }
    if effect.column and not effect.levels:
        mean, sd = effect.scale
        found[f"{effect.name} per {effect.column}"] = (centre(mean + sd) - centre(mean - sd)) / (
            2 * sd
        )
    for label, own in found.items():
        yield {"difference": label, **_estimate(("estimate", "low", "high"), own)}
