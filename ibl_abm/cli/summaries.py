"""What the commands print."""

import inspect
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from ibl_abm.core.distributions import shown
from ibl_abm.core.parameters import Range
from ibl_abm.data.measures import score
from ibl_abm.engine.policy import Policy
from ibl_abm.inference.calibrate import Calibration
from ibl_abm.policies.presets import PRESETS
from ibl_abm.simulation.loading import load_scenario, scenario_names
from ibl_abm.simulation.model import Simulation
from ibl_abm.simulation.names import settings_of

_FOUR_PLACES = "{:.4f}".format


def catalogue() -> str:
    """Return the shipped scenarios and policies, with all that `--set` can change."""
    lines = ["Scenarios"]
    for name in scenario_names():
        simulation = load_scenario(name)(rng=0)
        several = len(simulation.problems) > 1
        own = [
            item.name if several and item.owner == "problem" else _setting(*item[1:])
            for item in settings_of(simulation)
            if item.owner != "policy" and item.range
        ]
        length = "episodes" if simulation.episodes else "trials"
        sizes = [f"{size}={getattr(simulation, size)}" for size in ("participants", length)]
        question = (inspect.getdoc(simulation) or "").splitlines()[0]
        lines += _entry(name, question, [*sizes, *own])
    lines += ["", "Policies"]
    for name, (policy, source) in PRESETS.items():
        ranges = policy.ranges
        own = [_setting(key, policy.parameters[key], limits) for key, limits in ranges.items()]
        lines += _entry(name, source, own)
    return "\n".join([*lines, "", "Change any of these with --set NAME=VALUE."])


def run_summary(simulation: Simulation, first_policy: Any) -> str:
    """Return what was run, its rates, and how they compare with people's."""
    trials, problems = simulation.history, len(simulation.problems)
    rates = [f"{option} {trials.rate(option):.4f}" for option in trials.options]
    length = f"{simulation.trial:,} trials"
    if simulation.episodes is not None:
        length = f"{simulation.episodes:,} episodes (the slowest took {simulation.trial:,} steps)"
    lines = [
        f"{type(simulation).__name__}: {problems} problem{'s' * (problems > 1)} x "
        f"{simulation.participants:,} participants x {length}, "
        f"{_priors(simulation.all_priors())}seed {simulation.seed}",
        f"Policy: {shown(first_policy)}",
        *([f"At the end: {shown(simulation.policy)}"] if simulation.policy != first_policy else []),
        f"Choice rates: {', '.join(rates)}",
        *([f"A-rate: {trials.a_rate():.4f}"] if simulation.trial > 1 else []),
    ]
    held = simulation.engine.population.policies.held()
    if isinstance(simulation.policy, Policy) and held != [simulation.policy]:
        kinds = dict.fromkeys(type(policy).__name__ for policy in held)
        lines.insert(2, f"The scenario gave participants policies of their own: {', '.join(kinds)}")
    if trials.has_episodes:
        lines.append(
            f"Per episode: return {trials.mean_return():.4g}, steps {trials.mean_steps():.4g}"
        )
    human = simulation.human
    if human is not None and human.by_trial is not None and len(human.by_trial) != simulation.trial:
        lines.append(f"Not scored against people, who played {len(human.by_trial)} trials.")
    elif human is not None:
        table = score(trials.rates_like(human), human).drop(columns="aic", errors="ignore")
        lines += [
            "Against people:",
            table.reset_index().to_string(index=False, float_format=_FOUR_PLACES),
        ]
    return "\n".join(lines)


def calibration_table(fits: Mapping[str, Calibration]) -> pd.DataFrame:
    """Return a row for each policy and measure."""
    tables = {
        name: fit.scores.assign(optimizer=fit.optimizer, seed=fit.seed, **fit.parameters)
        for name, fit in fits.items()
    }
    return pd.concat(tables, names=["policy"]).reset_index()


def ranking(fits: Mapping[str, Calibration]) -> str:
    """Return the fits side by side, the best first."""
    rows = {
        name: {"parameters": len(fit.parameters), "MSD sum": fit.loss}
        | {f"MSD({measure})": value for measure, value in fit.scores["msd"].items()}
        for name, fit in fits.items()
    }
    table = pd.DataFrame.from_dict(rows, orient="index").sort_values("MSD sum")
    return table.to_string(float_format=_FOUR_PLACES)


def _priors(priors: list[Any]) -> str:
    numbers = [prior for prior in priors if isinstance(prior, float)]
    if len(numbers) > 1:
        return f"priors from {min(numbers):.4g} to {max(numbers):.4g}, "
    return f"prior {shown(priors[0])}, " if priors else ""


def _setting(name: str, value: Any, limits: Range | None) -> str:
    bounds = f"[{limits.low:g}:{limits.high:g}]" if limits and limits.bounded else ""
    if limits and limits.choices:
        bounds = f"[{'|'.join(map(str, limits.choices))}]"
    return f"{name}={shown(value)}{bounds}"


def _entry(name: str, description: str, settings: Iterable[str]) -> list[str]:
    indent = " " * 26
    return [
        textwrap.fill(description, 100, initial_indent=f"  {name:<24}", subsequent_indent=indent),
        textwrap.fill("  ".join(settings), 100, initial_indent=indent, subsequent_indent=indent),
    ]
