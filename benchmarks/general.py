"""The measurements of ibl-general that the manual reports.

python benchmarks/general.py tasks FOLDER
python benchmarks/general.py parts FOLDER
python benchmarks/general.py people FOLDER
python benchmarks/general.py tournament ARCHIVE

The folder has one file for each task, as for `ibl-abm study tasks`.
"""

import numpy as np
import pandas as pd
from rebuilt import REBUILT, by_option, options, pooled

import ibl_abm as ibl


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


if __name__ == "__main__":
    {x.__name__: x for x in (tasks,)}[sys.argv[1]](*sys.argv[2:])
