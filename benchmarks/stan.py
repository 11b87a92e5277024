"""Fit ORL to Iowa studies with `fit` and with one CmdStan chain, and compare values and CPU time.

    python benchmarks/stan.py IOWA_FOLDER WORK_FOLDER Maia Worthy

CmdStan's `cmdstan_model` must be on the path; conda-forge has it. A chain takes many minutes, so
its draws and its time are kept in the work folder, and used again if they are there.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import ibl_abm as ibl

NAMES = ["reward_rate", "punishment_rate", "forgetting", "frequency_weight", "perseverance_weight"]


def study(folder, name):
    tables = [folder / f"{x}_100.csv" for x in ("choice", "wi", "lo", "index")]
    return ibl.read_wide(tables[0], tables[1:3], people=tables[3]).where(Study=name)


def stan(trials, work, name):
    """Return each person's posterior means, and the CPU seconds of the chain."""
    program, data, draws, timing = (work / x for x in ("orl", "data.json", f"{name}.csv", name))
    if not program.exists():
        shutil.copy(Path(__file__).with_name("orl.stan"), work)
        subprocess.run(
            ["cmdstan_model", program], check=True, env=os.environ | {"STANCFLAGS": "--O1"}
        )
    frame = trials.to_frame()
    shape = frame["participant"].nunique(), frame["trial"].nunique()
    if not timing.exists():
        columns = {"choice": frame["choice"].astype(int), "outcome": frame["outcome"] / 100}
        given = {key: x.to_numpy().reshape(shape).tolist() for key, x in columns.items()}
        data.write_text(json.dumps(given | {"people": shape[0], "trials": shape[1]}))
        line = f"sample num_warmup=1000 num_samples=1500 random seed=1 data file={data}"
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        subprocess.run([program, *line.split(), "output", f"file={draws}"], check=True)
        timing.write_text(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before))
    means = pd.read_csv(draws, comment="#").filter(regex=r"^own\.").mean().to_numpy()
    return pd.DataFrame(means.reshape(len(NAMES), -1).T, columns=NAMES), float(timing.read_text())


def main(folder, work, names):
    work.mkdir(exist_ok=True)
    # Neither side's time includes compiling or loading its code.
    ibl.fit("orl", study(folder, names[0]), free="forgetting", rng=1, jobs=1, progress=False)
    for name in names:
        trials = study(folder, name)
        theirs, their_seconds = stan(trials, work, name)
        start = time.process_time()
        ours = ibl.fit("orl", trials, rng=1, jobs=1, progress=False).table
        seconds = time.process_time() - start
        print(f"{name}, {len(ours)} people: {seconds:.1f} s, against {their_seconds:.0f} s in Stan")
        print({x: round(float(np.corrcoef(ours[x], theirs[x])[0, 1]), 3) for x in NAMES})


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve(), sys.argv[3:])
