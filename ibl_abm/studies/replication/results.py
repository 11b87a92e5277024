"""A study as files, and as a few lines for the terminal."""

from functools import partial
from pathlib import Path

import pandas as pd

from ibl_abm import tpt
from ibl_abm.core.files import write_csv
from ibl_abm.data.intervals import RESAMPLES
from ibl_abm.inference.calibrate import RIDGE, SCORING_PEOPLE
from ibl_abm.inference.optimizers import OPTIMIZERS
from ibl_abm.inference.parallel import Workers
from ibl_abm.policies.presets import preset
from ibl_abm.reports.html import write_report
from ibl_abm.studies.replication import figures
from ibl_abm.studies.replication.claims import ABOUT, Claim, Verdict
from ibl_abm.studies.replication.study import MODELS, RIDGE_PEOPLE, Study, scores

FILES = ("report.html", "table1.csv", "table2.csv", "sweep.csv", *figures.NAMES)

PUBLISHED_MSD = {"ibl": {"R": 0.016, "A": 0.005}, "ibl-inertia": {"R": 0.008, "A": 0.003}}
"""On the estimation set, from the paper's text."""


def write_results(study: Study, claims: list[Claim], folder: Path, workers: Workers) -> None:
    """Write the tables, the figures and the report."""
    tables = {name: study.table(name) for name in tpt.SETS}
    optimizer = study.fits["ibl"].optimizer
    for number, table in enumerate(tables.values(), start=1):
        write_csv(table, folder / f"table{number}.csv")
    write_csv(study.sweep_table(), folder / "sweep.csv")
    pictures = workers.map(partial(figures.png, study), figures.NAMES)
    for name, picture in zip(figures.NAMES, pictures, strict=True):
        (folder / name).write_bytes(picture)
    write_report(
        "replication.html",
        folder,
        study=study,
        claims=claims,
        verdicts=list(Verdict),
        tables=tables,
        models=MODELS,
        optimizer=optimizer,
        method=OPTIMIZERS[optimizer],
        published_msd=PUBLISHED_MSD,
        published=preset("ibl-inertia").parameters,
        at_published={name: scores(study.published_values[name], name, 3) for name in tables},
        sampling_error=tpt.SAMPLING_ERROR,
        people={"scoring": SCORING_PEOPLE, "ridge": RIDGE_PEOPLE},
        resamples=RESAMPLES,
        about=ABOUT,
    )


def summary(study: Study, claims: list[Claim]) -> str:
    """Return the fits and the verdicts."""
    rows = {}
    for model, fit in study.fits.items():
        row = {name: f"{value:.2f}" for name, value in fit.parameters.items()}
        for name in tpt.SETS:
            row[name] = "{:.4f} + {:.4f}".format(*scores(study.curves[name][model], name)["msd"])
        row["published"] = "{R:.3f} + {A:.3f}".format(**PUBLISHED_MSD[model])
        rows[MODELS[model]] = {"decay": "", "noise": "", "p": "-"} | row
    return "\n".join(
        [
            "Calibrated values, and MSD(R) + MSD(A) on fresh draws (published: estimation set)",
            pd.DataFrame.from_dict(rows, orient="index").to_string(col_space=6),
            RIDGE,
            "",
            *(f"{claim.verdict:>17}  {claim.text}" for claim in claims),
        ]
    )
