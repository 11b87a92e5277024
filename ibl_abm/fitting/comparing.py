"""`compare`: which policy best predicts choices that it was not fitted to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ibl_abm.arrays import Array
from ibl_abm.display import Displayed, Table
from ibl_abm.draws import Seed
from ibl_abm.errors import InputError, unknown
from ibl_abm.fitting.estimating import Model
from ibl_abm.fitting.fits import STARTS, Fit, as_policy, fit_model
from ibl_abm.fitting.space import Free
from ibl_abm.fitting.workers import Workers
from ibl_abm.likelihood.designs import Scenario
from ibl_abm.likelihood.replaying import APPROXIMATE, DRAWS, LAPSE, TRAIT_DRAWS, Likelihood
from ibl_abm.parameters import Range
from ibl_abm.policies.base import Policy
from ibl_abm.policies.inertia import Inertia
from ibl_abm.policies.simple import RandomChoice
from ibl_abm.trials.table import Trials

Named = Policy | str | Sequence[Policy | str] | Mapping[str, Policy | str]

BASELINES = {"chance": RandomChoice(), "repeat the last choice": Inertia(RandomChoice())}

_RESAMPLES = 2000


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Displayed):
    """Policies by their log-loss on held-out choices, from trial 2 on. Lower is better.

    Attributes:
        table: By policy, the best first: `log_loss`, and how far it is `behind` the best, each
            with a 95% interval from resampling what was held out.
        by_unit: Each policy's log-loss on each held-out participant or problem.
        settings: What was held out, the folds, the lapse that all share, the draws and the seed.
        approximate: The policies whose likelihood is only that.
    """

    table: pd.DataFrame
    by_unit: pd.DataFrame
    settings: dict[str, Any]
    approximate: list[str]

    def _parts(self) -> Iterator[str | Table]:
        yield Table(self.table, "{:.4f}")
        yield ", ".join(f"{name} {value}" for name, value in self.settings.items())
        yield from (f"{name}: {APPROXIMATE}" for name in self.approximate)


def labelled(policies: Named) -> dict[str, Policy]:
    """Return policies by name. One that has none is named by its classes."""
    if isinstance(policies, Mapping):
        return {name: as_policy(policy) for name, policy in policies.items()}
    listed = [policies] if isinstance(policies, Policy | str) else list(policies)
    names = [
        x if isinstance(x, str) else " ".join(type(part).__name__ for part in as_policy(x).parts())
        for x in listed
    ]
    if len(set(names)) < len(names) or not names:
        raise InputError(f"The policies are {names}. Give a dict, with a name for each.")
    return dict(zip(names, map(as_policy, listed), strict=True))


def models_of(policies: Mapping[str, Policy], free: Mapping[str, Free] | None) -> dict[str, Model]:
    """Return each policy with what is free in it."""
    for name in set(free or ()) - policies.keys():
        raise unknown("policy", name, policies, "free, which is a dict by policy here")
    return {name: Model.of(x, (free or {}).get(name), None) for name, x in policies.items()}


def whole_fit(
    name: str,
    model: Model,
    likelihood: Likelihood,
    by: str | None,
    workers: Workers,
    progress: bool,
) -> Fit:
    """Fit without intervals, and raise unless every fit is done: a part would mislead."""
    found = fit_model(model, likelihood, by, STARTS, False, workers, progress)
    if found.interrupted:
        raise KeyboardInterrupt
    if found.failures:
        raise InputError(f"{name}: {found.cautions[0]}")
    return found


def compare(
    policies: Named,
    trials: Trials,
    holdout: str = "participant",
    *,
    by: str | None = None,
    folds: int = 5,
    free: Mapping[str, Free] | None = None,
    scenario: Scenario | None = None,
    lapse: float = LAPSE,
    draws: int = DRAWS,
    trait_draws: int = TRAIT_DRAWS,
    rng: Seed = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Comparison:
    """Rank policies by cross-validation, beside chance and "repeat the last choice".

    Args:
        policies: Policies or presets' names, in a list or a dict by name.
        trials: The data.
        holdout: "participant" or "problem": what is predicted without having been fitted to.
        by: As in `fit`. "participant" fits each person, and needs problems to be held out.
        folds: How many parts to split those into.
        free: By policy, what to fit in it, where that is not the default.
        scenario: As in `fit`, and so are the rest.
        lapse: It is the same for all policies.
        draws: Of the noise.
        trait_draws: Of the traits.
        rng: The seed.
        jobs: The number of cores to use.
        scheduler: A Dask client, or its scheduler's address, to use in place of those.
        progress: Whether to show a progress bar.
    """
    models = models_of(labelled(policies) | BASELINES, free)
    likelihood = Likelihood.of(trials, scenario, rng, draws, trait_draws, lapse)
    data, random = likelihood.data, np.random.default_rng(likelihood.seed)
    if holdout not in ("participant", "problem"):
        raise unknown("holdout", holdout, ("participant", "problem"))
    units, labels = pd.factorize(pd.Series(data.by_row(holdout)).astype(object).where(data.counted))
    if len(labels) < 2:
        raise InputError(
            f"There is one {holdout}, so none can be held out. Hold out the other kind."
        )
    folds = min(Range(2, 1000, whole=True).check(folds, "folds"), len(labels))
    fold = np.where(units < 0, -1, (random.permutation(len(labels)) % folds)[units])
    if by is not None:
        _require_both_sides(by, data.by_row(by)[fold >= 0], fold[fold >= 0])
    losses, approximate = {name: np.zeros(len(units)) for name in models}, set()
    rounds = [(name, held) for name in models for held in range(folds)]
    with Workers(jobs, scheduler) as workers:
        for name, held in tqdm(
            rounds, "Comparing", unit=" fits", leave=False, disable=not progress
        ):
            rest = likelihood.part((fold != held) & (fold >= 0))
            found = whole_fit(name, models[name], rest, by, workers, False)
            chances = likelihood.replayed(found.policy, fold == held).of_choice
            losses[name] -= np.log(np.nan_to_num(chances[1:], nan=1)).sum(axis=0)
            approximate |= {name} if found.approximate else set()
    sums = pd.DataFrame(losses).groupby(units).sum().drop(-1, errors="ignore")
    counts = np.bincount(units + 1, data.scored[1:].sum(axis=0))[1:]
    table = _ranked(sums, counts, random)
    table.insert(1, "parameters", [len(models[name].free) for name in table["policy"]])
    settings = {
        "holdout": holdout,
        "folds": folds,
        "lapse": lapse,
        "draws": draws,
        "seed": likelihood.seed,
    }
    by_unit = sums.div(counts, axis=0).set_axis(pd.Index(labels.tolist(), name=holdout))
    return Comparison(table, by_unit, settings, sorted(approximate))


def _require_both_sides(by: str, values: Array, fold: Array) -> None:
    spread = pd.Series(fold).groupby(values).nunique()
    for key in spread.index[spread < 2][:1]:
        raise InputError(
            f"All the trials of {by} {key!r} fall in one fold, so none is left to fit it to. "
            "Hold out problems, of which each needs several, or fit all together: by=None."
        )


def _ranked(sums: pd.DataFrame, counts: Array, random: np.random.Generator) -> pd.DataFrame:
    loss = (sums.sum() / counts.sum()).sort_values()
    weights = random.multinomial(len(counts), np.full(len(counts), 1 / len(counts)), _RESAMPLES)
    draws = weights @ sums[loss.index].to_numpy() / (weights @ counts)[:, None].clip(1)
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    near, far = np.quantile(draws - draws[:, :1], [0.025, 0.975], axis=0)
    own = {"policy": loss.index, "log_loss": loss.to_numpy(), "low": low, "high": high}
    behind = (loss - loss.iloc[0]).to_numpy()
    return pd.DataFrame(own | {"behind": behind, "behind_low": near, "behind_high": far})
