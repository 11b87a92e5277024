"""Maximum-likelihood fits: one to everyone, or one for each value of a column."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ibl_abm.core.errors import pass_on_interrupt
from ibl_abm.inference.estimator import Estimate, Estimator
from ibl_abm.inference.likelihood.assignment import PolicyBy
from ibl_abm.inference.likelihood.replay import Likelihood
from ibl_abm.inference.models import Model
from ibl_abm.inference.parallel import Workers
from ibl_abm.inference.result import Fit


def fit_separately(
    model: Model,
    likelihood: Likelihood,
    by: str | None,
    starts: int,
    intervals: bool,
    workers: Workers,
    progress: bool,
) -> Fit:
    """Make the fits, and keep those that are done if one fails or the user stops them."""
    names = model.labels(model.levels(likelihood.data)[1])
    done: dict[Any, Estimate | Exception] = {}
    interrupted = False
    try:
        for key, found in _estimates(model, likelihood, by, (starts, intervals), workers, progress):
            done[key] = found
            # What fails for the first few is the model's fault, and not theirs.
            if len(done) == 3 and all(isinstance(x, Exception) for x in done.values()):
                break
    except KeyboardInterrupt:
        if not (interrupted := any(isinstance(x, Estimate) for x in done.values())):
            raise
    good = {key: x for key, x in done.items() if isinstance(x, Estimate)}
    if not good:
        raise next(x for x in done.values() if isinstance(x, Exception))
    table = pd.DataFrame([({by: key} if by else {}) | x.row for key, x in good.items()])
    cautions = [f"{by} {key}: " * bool(by) + x for key, own in good.items() for x in own.cautions]
    if own_priors := sum(x.own_priors for x in good.values()):
        cautions.append(
            f"In {own_priors} of {len(good)} fits the problems differ too much in scale to share a "
            "prior. There each problem kept its own, and the fitted prior is left empty."
        )
    return Fit(
        by=by,
        table=table,
        policy=_policy(good, by, model.column),
        parameters=[name for name in names if name in table],
        differences=pd.DataFrame(
            [({by: key} if by else {}) | row for key, x in good.items() for row in x.differences]
        ),
        failures={key: f"{type(x).__name__}: {x}" for key, x in done.items() if key not in good},
        settings=model.settings(likelihood),
        conditions=likelihood.conditions,
        gaps=list(dict.fromkeys(cautions)),
        approximate=any(x.approximate for x in good.values()),
        interrupted=interrupted or any(x.interrupted for x in good.values()),
    )


def _estimates(
    model: Model,
    likelihood: Likelihood,
    by: str | None,
    how: tuple[int, bool],
    workers: Workers,
    progress: bool,
) -> Iterator[tuple[Any, Estimate | Exception]]:
    if by is None:
        with tqdm(desc="Fitting", unit=" generations", leave=False, disable=not progress) as bar:

            def spread(function: Any, tasks: Any) -> Any:
                bar.update()
                return workers.map(function, tasks)

            yield (
                None,
                Estimator(model, likelihood, spread, workers.jobs).run(*how, interruptible=True),
            )
        return
    values, counted = likelihood.data.by_row(by), likelihood.data.counted
    codes, labels = pd.factorize(values[counted], sort=True)
    keys, places = labels.tolist(), np.full(len(values), -1)
    places[counted] = codes
    parts = [likelihood.part(places == place) for place in range(len(keys))]
    results = workers.map(partial(_estimate, model, how), parts)
    yield from zip(
        keys, tqdm(results, "Fitting", len(keys), leave=False, disable=not progress), strict=True
    )


def _estimate(model: Model, how: tuple[int, bool], likelihood: Likelihood) -> Estimate | Exception:
    try:
        return Estimator(model, likelihood).run(*how)
    except Exception as error:
        pass_on_interrupt(error)
        return error


def _policy(fits: Mapping[Any, Estimate], by: str | None, column: str | None) -> Any:
    columns, policies = [name for name in (by, column) if name], {}
    for key, estimate in fits.items():
        for level, policy in estimate.policies.items():
            own = tuple(value for value, name in ((key, by), (level, column)) if name)
            policies[own[0] if len(own) == 1 else own] = policy
    return PolicyBy(columns, policies) if columns else policies[()]
