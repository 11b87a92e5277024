"""The measurements of ibl-general that the manual reports.

python benchmarks/general.py tasks FOLDER
python benchmarks/general.py parts FOLDER
python benchmarks/general.py people FOLDER
python benchmarks/general.py tournament ARCHIVE

The folder has one file for each task, as for `ibl-abm study tasks`.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from rebuilt import REBUILT, by_option, options, pooled

import ibl_abm as ibl
from ibl_abm import tpt
from ibl_abm.inference.method import Method
from ibl_abm.inference.models import Model
from ibl_abm.inference.parallel import Workers
from ibl_abm.inference.population.effects import values_at
from ibl_abm.inference.population.outline import outlined
from ibl_abm.studies.tasks import Findings, tasks_in

QUIET = {"rng": 1, "progress": False}
# The value that takes each part out of the model.
WITHOUT = dict.fromkeys(["precision", "decay", "prior_weight", "consistency"], 0)
WITHOUT |= {"power": 1, "gap_power": 1, "frequency_weight": 0}
WITHOUT |= dict.fromkeys(["stickiness", "habit", "curiosity", "steadiness", "routine"], 0)
CALIBRATED = "stickiness", "precision"


def own_play(name, frame, policy):
    """Return how often people and the policy switch, and what they earn from random 0 to best 1."""
    frame = frame.sort_values(["participant", "problem", "trial"], ignore_index=True)
    drawn, expected = REBUILT.get(name, pooled)(frame, np.random.default_rng(1))
    paid = by_option(frame)
    amounts = paid.where(paid.notna(), drawn).add_prefix("payoff_")
    if "forgone" in frame:  # a problem must show the same feedback to all
        frame["problem"] = 2 * frame["problem"] + frame["forgone"].notna()
    columns = {"payoffs": dict(zip(options(frame), amounts, strict=True))}
    people = ibl.read_trials(frame.join(amounts), columns=columns)
    free = frame["choice"].notna() & (frame.get("forced", 0) != 1)
    random, best = expected[free].mean(), expected[free].max(axis=1).mean()
    found = {}
    played = [ibl.simulate_like(people, policy, rng=seed) for seed in range(5)]
    for who, runs in (("people", [people]), ("model", played)):
        found[f"{who} switch"] = np.mean([own.a_rate() for own in runs])
        rows = pd.concat(own.to_frame() for own in runs)
        earned = rows.loc[rows["forced"] != 1] if "forced" in rows else rows
        found[f"{who} earn"] = (earned["outcome"].mean() - random) / (best - random)
    return pd.Series(found).round(3).to_dict()


def tasks(folder):
    """Do as `ibl-abm study tasks --seed 1`, and let each fitted population play by itself."""
    models = {name: Model.of(ibl.preset(name), None) for name in ("ibl-general", "q-learning")}
    found = Findings()
    with Workers() as workers:
        for task in tasks_in(Path(folder), 1):
            start = time.perf_counter()
            found.add(task, models, workers, False)
            print(found.scores[-1].round(4).to_string(), f"{time.perf_counter() - start:.0f} s")
            frame = pd.read_csv(Path(folder) / f"{task.name}.csv")
            for name in models:
                print(
                    name, own_play(task.name, frame, found.fits[task.name, name].policy), flush=True
                )
    print(found)
    return found


def outline_loss(job):
    """Return the log-loss of people under the outline of their own population, which is quick."""
    likelihood, fixed = job
    policy, data = ibl.GeneralIBL(**fixed), likelihood.data
    with Workers(1) as workers:
        method = Method.of(Model.of(policy, None, fixed=fixed), likelihood, "population", workers)
        (centre, scale, _), people = outlined(method.model, method.effects, [likelihood], workers)
    posteriors = (own.posterior(centre, scale**2) for own in people)
    centres, covariances = map(np.array, zip(*posteriors, strict=True))
    roots = np.linalg.cholesky(covariances)
    steps = np.random.default_rng(1).standard_normal((100, *centres.shape))
    scores = centres + np.matvec(roots, steps)
    logs = likelihood.of_candidates(method.model.at, values_at(method.effects, scores.mT, data))[0]
    logs += (steps**2 - ((scores - centre) / scale) ** 2).sum(axis=2) / 2
    logs += np.log(roots.diagonal(0, 1, 2) / scale).sum(axis=1)
    return -(np.logaddexp.reduce(logs) - np.log(len(logs))).sum() / data.scored.sum()


def parts(folder, most=15_000):
    """Leave out each part in turn, on the fitting people who make the first choices of a task."""
    found, forms = {}, {"whole": {}} | {name: {name: x} for name, x in WITHOUT.items()}
    with Workers() as workers:
        for task in tasks_in(Path(folder), 1):
            fitting = task.fitting
            people = len(fitting.data.people[1])
            some = fitting.of_people(np.arange(people * most // fitting.data.scored.sum()))
            losses = workers.map(outline_loss, [(some, fixed) for fixed in forms.values()])
            own = pd.Series(list(losses), list(forms))
            found[task.name] = own.drop("whole") - own["whole"]
    table = pd.DataFrame(found)
    print(table.assign(mean=table.mean(axis=1)).round(4).to_string())


def people(folder):
    """Measure test-retest reliability, and recover people like those of the Iowa task."""
    trials = ibl.read_trials(Path(folder) / "retest.csv")
    for name in ("ibl-general", "q-learning"):
        print(ibl.reliability(name, trials, "session", **QUIET).round(2), flush=True)
    iowa = ibl.read_trials(Path(folder) / "iowa.csv").where(participant=list(range(1, 151)))
    policy = ibl.fit("ibl-general", iowa, **QUIET).policy
    names = list(policy.parameters)
    played = ibl.load_scenario("iowa-gambling")(
        policy=policy, participants=150, record=names, rng=1
    )
    frame = played.run().to_frame()
    true = frame.groupby("participant")[names].first().reset_index()
    found = ibl.fit("ibl-general", ibl.Trials(frame.drop(columns=names)), **QUIET)
    table, centres = found.table, found.population
    for x in names:
        held = true[x].between(table[f"{x}_low"], table[f"{x}_high"]).mean()
        is_in = (
            centres["centre_low"][x] <= policy.parameters[x].ppf(0.5) <= centres["centre_high"][x]
        )
        print(f"{x}: r {true[x].corr(table[x]):.2f}, people in {held:.2f}, centre in {is_in}")
    print(found)


def gaps(policy, labels, participants):
    """Return the gaps between the policy's rates and people's, on some estimation problems."""
    problems = {x: tpt.problems("estimation")[x - 1] for x in labels}
    rates = ibl.Simulation(problems, policy, participants, rng=participants).run().rates()
    return rates.by_problem - tpt.human("estimation").by_problem.loc[labels]


def calibrated(policy, labels):
    """Move two centres of a population to fit these problems' rates, by Gauss-Newton steps."""

    def moved(shifts):
        traits = zip(CALIBRATED, map(policy.parameters.get, CALIBRATED), shifts, strict=True)
        return policy.replace(**{name: replace(x, centre=x.centre + by) for name, x, by in traits})

    shifts, step = np.zeros(2), 0.05
    for _ in range(3):
        points = shifts + step * np.eye(3, 2, -1)
        here, *near = (np.ravel(gaps(moved(x), labels, 300)) for x in points)
        shifts -= np.linalg.lstsq((np.array(near) - here).T / step, here)[0]
    return moved(shifts)


def tournament(archive, folds=3):
    """Score the estimation set's single choices, and cross-validate its rates over problems."""
    trials, labels = ibl.read_tpt(archive), np.random.default_rng(1).permutation(60) + 1
    start = time.perf_counter()
    whole = ibl.fit("ibl-general", trials, **QUIET)
    print(whole, f"{time.perf_counter() - start:.0f} s", sep="\n")
    for policy in (whole.policy, calibrated(whole.policy, list(range(1, 61)))):
        table = ibl.replay(policy, trials, lapse=0.002, trait_draws=1024, rng=1)
        print(f"log-loss {-np.log(table.query('trial > 1')['p_choice']).mean():.4f}", flush=True)
    found = {"fitted": [], "calibrated": []}
    for fold in np.array_split(labels, folds):
        held, kept = sorted(fold.tolist()), np.setdiff1d(labels, fold).tolist()
        policy = ibl.fit("ibl-general", trials.where(problem=kept), **QUIET).policy
        found["fitted"].append(gaps(policy, held, 1000))
        found["calibrated"].append(gaps(calibrated(policy, kept), held, 1000))
    print(pd.DataFrame({name: (pd.concat(own) ** 2).mean() for name, own in found.items()}))


if __name__ == "__main__":
    {x.__name__: x for x in (tasks, parts, people, tournament)}[sys.argv[1]](*sys.argv[2:])
