"""`compare`: which policy best predicts choices that it was not fitted to."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ibl_abm.core.arrays import Array
from ibl_abm.core.display import Displayed, Table
from ibl_abm.core.errors import InputError, require_known, unknown
from ibl_abm.core.parameters import Range
from ibl_abm.core.random import Seed
from ibl_abm.data.intervals import FEWEST_UNITS, ratio_interval, too_few
from ibl_abm.data.trials import Trials
from ibl_abm.engine.policy import Policy
from ibl_abm.inference.fit import STARTS, Fit, as_policy, fit_model, fixed_by
from ibl_abm.inference.likelihood.dataset import Dataset
from ibl_abm.inference.likelihood.designs import Scenario
from ibl_abm.inference.likelihood.replay import APPROXIMATE, DRAWS, TRAIT_DRAWS, Likelihood
from ibl_abm.inference.models import Model
from ibl_abm.inference.parallel import Workers
from ibl_abm.inference.search_space import Free
from ibl_abm.policies.inertia import Inertia
from ibl_abm.policies.simple import RandomChoice

Named = Policy | str | Sequence[Policy | str] | Mapping[str, Policy | str]

BASELINES = {"chance": RandomChoice(), "repeat the last choice": Inertia(RandomChoice())}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Displayed):
    """The result of `compare`: policies ranked by how well they predict held-out choices.

    The score is the log-loss: the mean negative logarithm of the probability that a policy gave to
    each choice, from trial 2 on. A lower log-loss is better.

    Attributes:
        table: A DataFrame with one row for each policy, the best policy first. `parameters` is the
            number of fitted parameters. `log_loss` is the score, and `low` and `high` are its 95%
            interval. `behind` is the difference from the best policy, and `behind_low` and
            `behind_high` are its 95% interval. The intervals are computed over people, or over
            groups in a game.
        by_unit: A DataFrame of log-losses, with one row for each held-out participant or problem
            and one column for each policy.
        settings: What was held out, the number of folds, the lapse of the policies that did not fit
            one, the number of draws, and the seed.
        approximate: The names of the policies whose likelihood is only approximate.
        no_interval: A sentence that explains why there are no intervals. It is empty if there are
            intervals.
    """

    table: pd.DataFrame
    by_unit: pd.DataFrame
    settings: dict[str, Any]
    approximate: list[str]
    no_interval: str

    def parts(self) -> Iterator[str | Table]:
        """Yield the lines of text and the tables that are shown when the result is printed."""
        yield Table(self.table, "{:.4f}")
        yield ", ".join(f"{name} {value}" for name, value in self.settings.items())
        yield from (f"{name}: {APPROXIMATE}" for name in self.approximate)
        yield from filter(None, [self.no_interval])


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
        raise InputError(
            f"The policies are {names}. Give a dict, with a name for each policy. "
            "The names must differ."
        )
    return dict(zip(names, map(as_policy, listed), strict=True))


def models_of(
    policies: Mapping[str, Policy], free: Mapping[str, Free] | None, fixed: Collection[str]
) -> dict[str, Model]:
    """Return each policy with what is free in it."""
    require_known("policy", free or (), policies, "free, which is a dict by policy here")
    return {name: Model.of(x, (free or {}).get(name), fixed=fixed) for name, x in policies.items()}


def fixed_lapse(models: Mapping[str, Model], likelihood: Likelihood) -> dict[str, float]:
    """Return the lapse as a setting, under a name that says whether all the models have it."""
    fitted = [model.adds_lapse for model in models.values()]
    name = "lapse_unless_fitted" if any(fitted) else "lapse"
    return {} if all(fitted) else {name: likelihood.lapse}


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
    lapse: float | None = None,
    draws: int = DRAWS,
    trait_draws: int = TRAIT_DRAWS,
    rng: Seed = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Comparison:
    """Rank policies by how well they predict choices that they were not fitted to.

    This is cross-validation. The participants or the problems are split into parts, called folds.
    Each fold is held out in turn: every policy is fitted to the other folds, and then predicts the
    choices in the held-out fold. Two baselines are always added to the ranking: "chance" and
    "repeat the last choice".

    Args:
        policies: The policies to compare, or the names of presets. Give a list, or a dict from your
            own names to policies.
        trials: People's trials, for example from `read_trials`.
        holdout: What is split into folds, either "participant" or "problem".
        by: The name of a column. A separate fit is made for each value in that column. The default,
            None, makes one fit to everyone. `by="participant"` needs `holdout="problem"`.
        folds: The number of folds. Fewer are used if there are not enough participants or problems.
        free: A dict from a policy's name to the parameters to fit in that policy, written as in
            `fit`. A policy that is not in the dict gets the default of `fit`.
        scenario: The scenario that people played, as a subclass of `Simulation` or a name. Give it
            if its hooks, such as `before_trial`, must run, or if the policy needs to know the
            problems.
        lapse: The share of choices that are assumed to be random. If you give a value, it is fixed
            for all policies. Otherwise each policy gets the lapse that `fit` would give it.
        draws: The number of random draws over which the policy's noise is averaged on each trial.
            More draws are more exact, but slower.
        trait_draws: The number of random draws over which the policy's traits are averaged for each
            person. A trait is a parameter whose value is a distribution.
        rng: The seed of the random draws. By default a new seed is drawn.
        jobs: The number of processor cores to use. The default is all cores. The number does not
            change the result.
        scheduler: A Dask client, or the address of a Dask scheduler. If you give one, the work runs
            on that cluster instead of the local cores.
        progress: Whether to show a progress bar.

    Returns:
        A `Comparison`, whose `table` lists the policies from best to worst.

    Raises:
        InputError: If two policies in a list get the same name, if there is only one participant or
            problem to hold out, if all the trials of one value of `by` are in the same fold, if
            nobody made a choice after trial 1, or if a fit fails.

    Examples:
        >>> from ibl_abm import WinStayLoseShift, compare, load_scenario
        >>> trials = load_scenario("rare-events")(participants=2, trials=10, rng=1).run()
        >>> policies = {"wsls": WinStayLoseShift()}
        >>> result = compare(policies, trials, folds=2, rng=1, jobs=1, progress=False)
        >>> sorted(result.table["policy"])
        ['chance', 'repeat the last choice', 'wsls']
    """
    models = models_of(labelled(policies) | BASELINES, free, fixed_by(scenario, lapse))
    likelihood = Likelihood.of(trials, scenario, rng, draws, trait_draws, lapse)
    data = likelihood.data
    fold = _folds(data, holdout, folds, likelihood.seed)
    folds = int(fold.max()) + 1
    if by is not None:
        _require_both_sides(by, data.by_row(by)[fold >= 0], fold[fold >= 0])
    losses, approximate = {name: np.zeros(len(fold)) for name in models}, set()
    rounds = [(name, held) for name in models for held in range(folds)]
    with Workers(jobs, scheduler) as workers:
        for name, held in tqdm(
            rounds, "Comparing", unit=" fits", leave=False, disable=not progress
        ):
            rest = likelihood.part((fold != held) & (fold >= 0))
            found = whole_fit(name, models[name], rest, by, workers, False)
            chances = models[name].judged_by(likelihood).replayed(found, fold == held).of_choice
            losses[name] -= np.log(np.nan_to_num(chances[1:], nan=1)).sum(axis=0)
            approximate |= {name} if found.approximate else set()
    counts = data.scored[1:].sum(axis=0)
    if not counts.any():
        raise InputError(
            "Log-loss counts from trial 2, and these people have no such choice. "
            "Give trials in which people chose freely after trial 1."
        )
    scored = pd.DataFrame(losses)[counts > 0]
    counted = pd.Series(counts)[counts > 0]
    independent = data.units[counts > 0]
    table = _ranked(scored.groupby(independent).sum(), counted.groupby(independent).sum())
    table.insert(1, "parameters", [len(models[name].free) for name in table["policy"]])
    settings = {
        "holdout": holdout,
        "folds": folds,
        **fixed_lapse(models, likelihood),
        "draws": draws,
        "seed": likelihood.seed,
    }
    labels = pd.Index(data.by_row(holdout)[counts > 0], name=holdout, tupleize_cols=False)
    by_unit = scored.groupby(labels, sort=False).sum()
    by_unit = by_unit.div(counted.groupby(labels, sort=False).sum(), axis=0)
    size = len(np.unique(independent))
    no_interval = too_few(size, data.grid.unit) if size < FEWEST_UNITS else ""
    return Comparison(table, by_unit, settings, sorted(approximate), no_interval)


def _folds(data: Dataset, holdout: str, folds: int, seed: int) -> Array:
    """Return each row's fold, or -1 if it does not count. Those who played together stay so."""
    if holdout not in ("participant", "problem"):
        raise unknown("holdout", holdout, ("participant", "problem"))
    whole = data.by_row(holdout) if holdout == "problem" else data.units
    codes, labels = pd.factorize(pd.Series(whole).astype(object).where(data.counted))
    if len(labels) < 2:
        one = holdout if holdout == "problem" or data.grid.unit == "person" else data.grid.unit
        raise InputError(
            f"There is one {one}, so none can be held out. "
            + (
                "Run it with further seeds, and join the runs with Trials.concat."
                if one == "population"
                else "Change holdout from participant to problem, or from problem to participant."
            )
        )
    dealt = np.random.default_rng(seed).permutation(len(labels))
    return np.where(codes < 0, -1, dealt[codes] % Range(2, 1000, whole=True).check(folds, "folds"))


def _require_both_sides(by: str, values: Array, fold: Array) -> None:
    spread = pd.Series(fold).groupby(values).nunique()
    if lone := spread.index[spread < 2].tolist():
        raise InputError(
            f"All the trials of {by} {lone[0]!r} fall in one fold, so none is left to fit it to. "
            f"Hold out problems, with several problems for each {by}. Or make one fit to everyone, "
            "with by=None."
        )


def _ranked(sums: pd.DataFrame, counts: pd.Series) -> pd.DataFrame:
    """Rank policies by their losses, which are summed over each independent unit's choices."""
    best, rows = sums[sums.sum().idxmin()], []
    for name in sums.sum().sort_values(kind="stable").index:
        own, behind = (
            np.ravel(ratio_interval(x.to_numpy(), counts.to_numpy()))
            for x in (sums[name], sums[name] - best)
        )
        rows.append([name, *own.clip(0), *behind])
    names = ["policy", "log_loss", "low", "high", "behind", "behind_low", "behind_high"]
    return pd.DataFrame(rows, columns=names)
