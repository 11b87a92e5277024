"""`compare`: which policy best predicts choices that it was not fitted to."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ibl_abm.core.arrays import Array, Floats
from ibl_abm.core.display import Displayed, Table
from ibl_abm.core.errors import InputError, require_known, unknown
from ibl_abm.core.parameters import Range
from ibl_abm.core.random import Seed
from ibl_abm.data.intervals import FEWEST_UNITS, ratio_interval, too_few
from ibl_abm.data.trials import Trials
from ibl_abm.engine.policy import Policy
from ibl_abm.inference.fit import as_policy, fixed_by
from ibl_abm.inference.likelihood.dataset import Dataset
from ibl_abm.inference.likelihood.designs import Scenario
from ibl_abm.inference.likelihood.replay import APPROXIMATE, TRAIT_DRAWS, Likelihood
from ibl_abm.inference.method import FEWEST_PEOPLE, Method
from ibl_abm.inference.models import Model
from ibl_abm.inference.parallel import Workers
from ibl_abm.inference.population.result import POPULATION, PopulationFit
from ibl_abm.inference.result import Fit
from ibl_abm.inference.search_space import Free
from ibl_abm.policies.inertia import Inertia
from ibl_abm.policies.simple import RandomChoice

Named = Policy | str | Sequence[Policy | str] | Mapping[str, Policy | str]

BASELINES = {"chance": RandomChoice(), "repeat the last choice": Inertia(RandomChoice())}

_HOLDOUTS = ("participant", "problem", "later")
_PEOPLE_TO_SCORE = 100  # for a report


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
            groups in a game. `best_for` is the share of people whom the policy predicts best.
        by_unit: A DataFrame of log-losses, with one row for each held-out participant or problem
            and one column for each policy.
        settings: What was held out, the number of folds, the lapse of the policies that did not fit
            one, the number of draws if it was given, and the seed.
        approximate: The names of the policies whose likelihood is only approximate.
        notes: Sentences about fits that did not converge, or that could not use a population.
        no_interval: A sentence that explains why there are no intervals. It is empty if there are
            intervals.
        interrupted: Whether you pressed Ctrl-C. The table then has the policies that were done.
    """

    table: pd.DataFrame
    by_unit: pd.DataFrame
    settings: dict[str, Any]
    approximate: list[str]
    notes: list[str]
    no_interval: str
    interrupted: bool

    def parts(self) -> Iterator[str | Table]:
        """Yield the lines of text and the tables that are shown when the result is printed."""
        yield Table(self.table, "{:.4f}")
        yield ", ".join(f"{name} {value}" for name, value in self.settings.items())
        yield from (f"{name}: {APPROXIMATE}" for name in self.approximate)
        yield from filter(None, [*self.notes, self.no_interval])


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


def compare(
    policies: Named,
    trials: Trials,
    holdout: str = "participant",
    *,
    by: str | None = POPULATION,
    folds: int = 5,
    free: Mapping[str, Free] | None = None,
    scenario: Scenario | None = None,
    lapse: float | None = None,
    draws: int | None = None,
    trait_draws: int = TRAIT_DRAWS,
    rng: Seed = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Comparison:
    """Rank policies by how well they predict choices that they were not fitted to.

    This is cross-validation. The participants or the problems are split into parts, called folds.
    Each fold is held out in turn: every policy is fitted to the other folds, and then predicts the
    choices in the held-out fold. Under a population, each choice is predicted from the fitted
    population and from that person's own earlier trials. Two baselines are always added to the
    ranking: "chance" and "repeat the last choice".

    Args:
        policies: The policies to compare, or the names of presets. Give a list, or a dict from your
            own names to policies.
        trials: People's trials, for example from `read_trials`.
        holdout: What is predicted. "participant" splits the people into folds, and "problem" splits
            the problems. "later" fits the first half of each person's choices, and predicts the
            second half.
        by: How the policies are fitted, as in `fit`. `by="participant"` cannot predict new people,
            so it needs another `holdout`.
        folds: The number of folds. Fewer are used if there are not enough participants or problems.
        free: A dict from a policy's name to the parameters to fit in that policy, written as in
            `fit`. A policy that is not in the dict gets the default of `fit`.
        scenario: The scenario that people played, as a subclass of `Simulation` or a name. Give it
            if its hooks, such as `before_trial`, must run, or if the policy needs to know the
            problems.
        lapse: The share of choices that are assumed to be random. If you give a value, it is fixed
            for all policies. Otherwise each policy gets the lapse that `fit` would give it.
        draws: The number of random draws over which the policy's noise is averaged on each trial.
            More draws are more exact, but slower. The default is 256, or 32 for IBL with two
            options, where part of the noise is integrated exactly.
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
    splits = _splits(likelihood.data, holdout, folds, likelihood.seed)
    with Workers(jobs, scheduler) as workers:
        found = _cross_validated(models, likelihood, holdout, by, splits, workers, progress)
    if found.interrupted:
        warnings.warn(found.notes[-1], stacklevel=2)
    return found


def held_out(fit: Fit, trials: Trials, name: str, workers: Workers) -> Comparison:
    """Score the model of a fit beside the baselines, on enough unseen choices for a report."""
    usual: dict[str, Any] = {"trait_draws": TRAIT_DRAWS, "lapse": fit.conditions["lapse"] or None}
    likelihood = Likelihood.of(trials, **fit.conditions | usual)
    data = likelihood.data
    units, people = len(np.unique(data.units[data.counted])), len(data.people[1])
    of_people = (
        fit.by in (POPULATION, None) and units >= FEWEST_UNITS and people > 2 * FEWEST_PEOPLE
    )
    holdout, folds = "participant" if of_people else "later", max(people // _PEOPLE_TO_SCORE, 3)
    splits = _splits(data, holdout, folds, likelihood.seed)
    splits = splits[: -(-_PEOPLE_TO_SCORE * folds // people)]
    models = {name: fit.method} | models_of(BASELINES, None, ())
    return _cross_validated(models, likelihood, holdout, fit.by, splits, workers, False)


def _cross_validated(
    models: Mapping[str, Model | Method],
    likelihood: Likelihood,
    holdout: str,
    by: str | None,
    splits: list[Array],
    workers: Workers,
    progress: bool,
) -> Comparison:
    data, scored = likelihood.data, np.logical_or.reduce(splits)
    if not (counts := scored[1:].sum(axis=0)).any():
        raise InputError(
            "Log-loss counts from trial 2, and these people have no such choice. "
            "Give trials in which people chose freely after trial 1."
        )
    if by not in (None, POPULATION):
        _require_both_sides(by, data, splits)
    parts = [replace(likelihood, data=data.scoring(data.scored & ~held)) for held in splits]
    fewest = min(len(part.data.people[1]) for part in parts)
    methods = {
        name: x if isinstance(x, Method) else Method.of(x, likelihood, by, workers, None, fewest)
        for name, x in models.items()
    }
    done, notes, approximate = dict[str, Floats](), dict[str, None](), set[str]()
    # The baselines come first, so that they stand beside whatever is done at a Ctrl-C.
    names = sorted(models, key=lambda name: name not in BASELINES)
    bar = tqdm(None, "Comparing", len(names) * len(splits), leave=False, disable=not progress)
    try:
        for name in names:
            total = np.zeros(len(counts))
            for part, held in zip(parts, splits, strict=True):
                # Candidates serve again only where each person's fitted trials stay the same.
                tried = methods[name].tried if holdout == "participant" else {}
                method = replace(methods[name], tried=tried, estimates_only=True)
                found = method.whole_fit(part, workers)
                total += held_losses(found, likelihood, held, workers)[1:].sum(axis=0)
                notes |= dict.fromkeys(methods[name].notes)
                if found.by == POPULATION and not found.converged:
                    notes[f"{name}: a fit did not converge, so its score is less sure."] = None
                approximate |= {name} if found.approximate else set()
                bar.update()
            done[name] = total
    except KeyboardInterrupt:
        if len(done) <= len(BASELINES):
            raise
        notes[f"Interrupted before {', '.join(names[len(done) :])} had been scored."] = None
    finally:
        bar.close()
    losses = pd.DataFrame({name: done[name] for name in models if name in done})

    def summed(labels: Array) -> tuple[pd.DataFrame, pd.Series]:
        groups = pd.Index(labels[counts > 0], tupleize_cols=False)
        sums = losses[counts > 0].groupby(groups, sort=False).sum()
        return sums, pd.Series(counts[counts > 0]).groupby(groups, sort=False).sum()

    table = _ranked(*(units := summed(data.units)))
    table.insert(1, "parameters", [len(methods[name].model.free) for name in table["policy"]])
    table["best_for"] = table["policy"].map(best_shares(summed(data.people[0])[0]))
    column = "problem" if holdout == "problem" else "participant"
    sums, choices = summed(data.by_row(column))
    lapse = fixed_lapse({name: x.model for name, x in methods.items()}, likelihood)
    settings = {"holdout": holdout, "folds": len(splits), **lapse}
    settings |= {"draws": likelihood.draws} if likelihood.draws_given else {}
    settings["seed"] = likelihood.seed
    size = len(units[1])
    no_interval = too_few(size, data.grid.unit) if size < FEWEST_UNITS else ""
    by_unit = sums.div(choices, axis=0).rename_axis(column)
    return Comparison(
        table,
        by_unit,
        settings,
        sorted(approximate),
        list(notes),
        no_interval,
        len(done) < len(models),
    )


def best_shares(losses: pd.DataFrame) -> pd.Series:
    """Return for each column the share of rows in which it is lowest. Ties are shared."""
    best = losses.le(losses.min(axis=1) + 1e-9, axis=0)
    return best.div(best.sum(axis=1), axis=0).mean()


def held_losses(fit: Fit, likelihood: Likelihood, held: Array, workers: Workers) -> Floats:
    """Return the loss of each held-out choice, by trial and row, and 0 for the other choices."""
    rows, people = np.asarray(held.any(axis=0)), likelihood.data.people[0]
    if isinstance(fit, PopulationFit):  # it learns about each person from all their earlier trials
        fit, rows = fit.of_strangers(), np.isin(people, people[rows])
    own = replace(likelihood, **{x: fit.conditions[x] for x in ("lapse", "draws", "trait_draws")})
    chances = own.replayed(fit, rows, spread=workers.map).of_choice
    return np.asarray(-np.log(np.where(held, chances, 1)))


def _splits(data: Dataset, holdout: str, folds: int, seed: int) -> list[Array]:
    """Return the cells that each fold holds out. Those who played together stay together."""
    if holdout not in _HOLDOUTS:
        raise unknown("holdout", holdout, _HOLDOUTS)
    if holdout == "later":
        totals = pd.Series(data.scored.sum(axis=0)).groupby(data.people[0]).transform("sum")
        return [data.scored & (2 * data.order >= totals.to_numpy())]
    whole = data.by_row(holdout) if holdout == "problem" else data.units
    codes, labels = pd.factorize(pd.Series(whole).astype(object).where(data.counted))
    if len(labels) < 2:
        one = holdout if holdout == "problem" or data.grid.unit == "person" else data.grid.unit
        raise InputError(
            f"There is one {one}, so none can be held out. "
            + (
                "Run it with further seeds, and join the runs with Trials.concat."
                if one == "population"
                else f"Give another holdout: {' or '.join(x for x in _HOLDOUTS if x != holdout)}."
            )
        )
    count = min(Range(2, 1000, whole=True).check(folds, "folds"), len(labels))
    fold = np.random.default_rng(seed).permutation(len(labels))[codes] % count
    return [data.scored & (fold == held) for held in range(count)]


def _require_both_sides(by: str, data: Dataset, splits: list[Array]) -> None:
    values = data.by_row(by)
    for held in splits:
        fitted = set(values[(data.scored & ~held).any(axis=0)].tolist())
        if lone := [x for x in values[held.any(axis=0)].tolist() if x not in fitted]:
            raise InputError(
                f"All the trials of {by} {lone[0]!r} fall in one fold, so none is left to fit it "
                f"to. Hold out later trials, or problems if each {by} has several."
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
