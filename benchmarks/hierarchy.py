"""The measurements of population fits that the manual reports.

python benchmarks/hierarchy.py coverage [RUNS]
python benchmarks/hierarchy.py vague [RUNS]
python benchmarks/hierarchy.py tournament ARCHIVE
python benchmarks/hierarchy.py growth
"""

import sys
import time

import numpy as np
import pandas as pd
from scipy import stats

import ibl_abm as ibl
from ibl_abm import QLearning, Simulation, Trials
from ibl_abm.inference.parallel import Workers

QUIET = {"jobs": 1, "progress": False}
BANDIT = ibl.Gambles({"a": {1: 0.7, 0: 0.3}, "b": {1: 0.5, 0: 0.5}, "c": {1: 0.3, 0: 0.7}})
# Neither has the shape that the fit assumes.
RATES, PRECISIONS = {"a": stats.beta(3, 7), "b": stats.beta(5, 5)}, stats.gamma(6, scale=0.8)


def learners(people, seed, group="a"):
    policy = QLearning(RATES[group], PRECISIONS)
    return Simulation([BANDIT], policy, people, record=["rate", "precision"], rng=seed).run()


def one_run(seed):
    """Return whether each kind of interval was right, and the errors of people's values."""
    trials, found = learners(30, 3 * seed), {}
    true = trials.to_frame().groupby("participant")[["rate", "precision"]].first().reset_index()
    trials = Trials(trials.to_frame().drop(columns=["rate", "precision"]))
    whole = ibl.fit(QLearning(), trials, rng=seed, **QUIET)
    found["converged"] = whole.converged
    for name, source in (("rate", RATES["a"]), ("precision", PRECISIONS)):
        row, table = whole.population.loc[name], whole.table
        width = np.diff(source.ppf(stats.norm.cdf([-1, 1])))[0] / 2
        found[f"centre of {name}"] = row["centre_low"] <= source.median() <= row["centre_high"]
        found[f"spread of {name}"] = row["spread_low"] <= width <= row["spread_high"]
        ends = table[f"{name}_low"], table[f"{name}_high"]
        found[f"people's {name}"] = true[name].between(*ends).mean()
    if seed < 20:  # separate fits are slow
        each = ibl.fit(QLearning(), trials, "participant", intervals=False, rng=seed, **QUIET)
        for kind, table in (("population", whole.table), ("separate", each.table)):
            for name in ("rate", "precision"):
                found[f"mean error of {name}, {kind}"] = (table[name] - true[name]).abs().mean()
    groups = Trials.concat({x: learners(15, 3 * seed + 1 + (x == "b"), x) for x in RATES})
    row = ibl.fit(QLearning(), groups, differs={"rate": "condition"}, rng=seed, **QUIET).differences
    gap = RATES["b"].median() - RATES["a"].median()
    found["difference between groups of 15"] = row["low"][0] <= gap <= row["high"][0]
    return found | with_slope(seed) | within_people(seed)


def vague_run(seed):
    """Return whether each centre's interval was right, where the choices say little about most."""
    traits = {"rate": RATES["a"], "precision": PRECISIONS, "negative_rate": RATES["b"]}
    traits |= {"forgetting": stats.beta(2, 18), "start": stats.norm(0.5, 0.2)}
    traits |= {"power": stats.uniform(0.6, 0.4), "stickiness": stats.norm(0.5, 0.3)}
    traits |= {"trace_rate": stats.beta(7, 3)}
    problem = ibl.Gambles({"a": {2: 0.4, 0: 0.6}, "b": {1: 0.6, 0: 0.4}, "c": {0.5: 0.9, -1: 0.1}})
    trials = Simulation([problem], QLearning(**traits, unit=1), 20, 60, rng=seed).run()
    start = time.process_time()
    whole = ibl.fit(ibl.preset("q-learning").replace(unit=1), trials, rng=seed, **QUIET)
    found = {"CPU seconds": time.process_time() - start, "converged": whole.converged}
    ends = whole.population[["centre_low", "centre_high"]].T
    return found | {x: ends[x].iloc[0] <= traits[x].median() <= ends[x].iloc[1] for x in traits}


def repeaters(chances, seed):
    policies = [ibl.Inertia(ibl.RandomChoice(), p) for p in chances]
    return Simulation([BANDIT], policies, len(policies), 60, rng=seed).run().to_frame()


def effect_holds(frame, column, truth, seed):
    policy = ibl.Inertia(ibl.RandomChoice())
    row = ibl.fit(policy, Trials(frame), differs={"p": column}, rng=seed, **QUIET).differences
    return row["low"][0] <= truth <= row["high"][0]


def with_slope(seed):
    rng = np.random.default_rng(seed)
    ages = rng.uniform(20, 60, 30)
    frame = repeaters(0.005 * ages + rng.uniform(0.1, 0.5, 30), seed)
    frame["age"] = ages[frame["participant"] - 1]
    return {"slope on age": effect_holds(frame, "age", 0.005, seed)}


def within_people(seed):
    rng = np.random.default_rng(seed)
    off = rng.uniform(0.2, 0.6, 30)
    both = enumerate([off, off + rng.uniform(-0.1, 0.3, 30)])
    frame = pd.concat([repeaters(p, 2 * seed + x).assign(problem=x, drug=x) for x, p in both])
    return {"difference within people": effect_holds(frame, "drug", 0.1, seed)}


def coverage(runs=200):
    with Workers() as workers:
        print(pd.DataFrame(workers.map(one_run, range(int(runs)))).astype(float).mean().round(3))


def vague(runs=60):
    with Workers() as workers:
        found = pd.DataFrame(workers.map(vague_run, range(int(runs))))
    print(found.astype(float).mean().round(3))


def log_loss(policy, trials, **how):
    return -np.log(ibl.replay(policy, trials, **how)["p_choice"]).mean()


def tournament(archive):
    """Time a fit. Then fit the odd and the even problems, and predict each from the other."""
    trials = ibl.read_tpt(archive)
    trials = trials.assign(
        half=lambda x: x.groupby("participant")["problem"].transform(
            lambda y: pd.factorize(y)[0] % 2
        )
    )
    start = time.perf_counter()
    whole = ibl.fit("ibl-inertia", trials, rng=1, progress=False)
    print(whole, f"{time.perf_counter() - start:.0f} s", sep="\n")
    halves, how = [trials.where(half=x) for x in (0, 1)], {"rng": 1, "progress": False}
    fits = [ibl.fit("ibl-inertia", half, **how) for half in halves]
    print({x: round(fits[0].table[x].corr(fits[1].table[x]), 2) for x in fits[0].parameters})
    for found, fitted, other in zip(fits, halves, halves[::-1], strict=True):
        pooled = ibl.fit("ibl-inertia", fitted, None, intervals=False, **how)
        own = log_loss(found.policies, other, rng=1)
        print(f"own values {own:.4f}, pooled {log_loss(pooled, other):.4f}", found, sep="\n")


def growth():
    for people in (30, 300, 3000):
        trials, start = learners(people, 1), time.perf_counter()
        ibl.fit(QLearning(), trials, rng=1, **QUIET)
        print(f"{people} people: {time.perf_counter() - start:.1f} s", flush=True)


if __name__ == "__main__":
    {x.__name__: x for x in (coverage, vague, tournament, growth)}[sys.argv[1]](*sys.argv[2:])
