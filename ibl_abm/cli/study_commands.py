"""The studies that go beyond the paper."""

import sys
from pathlib import Path
from typing import Any

import click

from ibl_abm.cli import files, options
from ibl_abm.cli.options import PATH, POLICY
from ibl_abm.cli.policies import not_set, with_settings

_ARCHIVE = "The raw trials of the TPT's estimation set: RawDecExpEst.zip."


@click.group()
def study() -> None:
    """Run a study that goes beyond the paper."""


@study.command()
@options.folder("results/inertia", "the report")
@click.option(
    "--data",
    type=PATH,
    metavar="FILE",
    help=f"{_ARCHIVE} With this file, the study also scores single choices.",
)
@options.seed
@options.workers
def inertia(
    out: Path, data: Path | None, seed: int | None, jobs: int | None, scheduler: str | None
) -> None:
    """Compare the forms of inertia and their rivals, and write a report."""
    from ibl_abm.cli.output import Folder
    from ibl_abm.core.random import settle_seed
    from ibl_abm.data.readers.archives import read_tpt
    from ibl_abm.inference.parallel import Workers
    from ibl_abm.studies.inertia import run_inertia
    from ibl_abm.studies.inertia_report import FILES, summary, write_inertia

    output = Folder(out, FILES)
    people = read_tpt(data) if data else None
    with Workers(jobs, scheduler) as workers:
        found = run_inertia(people, settle_seed(seed), workers, sys.stderr.isatty())
    with output.writing(found.seed) as folder:
        write_inertia(found, folder)
    click.echo(f"{summary(found)}\n\nSeed {found.seed}. Open {out / 'report.html'}")


@study.command()
@click.option("--data", type=PATH, required=True, metavar="FILE", help=_ARCHIVE)
@click.option(
    "--parts",
    is_flag=True,
    help="Also leave out each part of the model in turn, which takes minutes.",
)
@click.option("--out", type=PATH, metavar="FILE.csv", help="Write the scores and their intervals.")
@options.seed
@options.workers
def adaptive(
    data: Path,
    parts: bool,
    out: Path | None,
    seed: int | None,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Refit ibl-adaptive on the estimation set, and cross-validate it."""
    from ibl_abm.cli.output import File
    from ibl_abm.core.random import settle_seed
    from ibl_abm.data.readers.archives import read_tpt
    from ibl_abm.inference.parallel import Workers
    from ibl_abm.studies.adaptive import refit

    output = File(out)
    seed = settle_seed(seed)
    with Workers(jobs, scheduler) as workers:
        policy, scores = refit(read_tpt(data), parts, seed, workers, sys.stderr.isatty())
    table = scores.pivot_table("score", "model", "measure", sort=False)
    click.echo(", ".join(f"{name}={value:.3g}" for name, value in policy.parameters.items()))
    click.echo(f"Cross-validated, seed {seed}:\n{table.to_string(float_format='{:.4g}'.format)}")
    output.write(scores.assign(seed=seed), seed)


@study.command()
@click.option(
    "--data",
    type=PATH,
    required=True,
    multiple=True,
    metavar="DIR",
    help="A folder with one file of trials for each task, or a file or a pattern. Repeatable.",
)
@click.option(
    "--policy",
    "policies",
    multiple=True,
    default=("ibl-general", "q-learning"),
    show_default=True,
    metavar="NAME",
    help=f"{POLICY} Repeatable. The others are compared with the first.",
)
@options.folder("results/tasks", "scores.csv and populations.csv")
@options.settings
@options.seed
@options.workers
@options.reading
def tasks(
    data: tuple[Path, ...],
    policies: tuple[str, ...],
    out: Path,
    settings: dict[str, Any],
    seed: int | None,
    jobs: int | None,
    scheduler: str | None,
    **reading: Any,
) -> None:
    """Fit policies to several tasks, and score them on people who were held out.

    Each policy's population is fitted to the people whose number does not divide by 3. The score
    is the log-loss of the other people's free choices, from trial 1 on. A parameter that you give
    with --set is not fitted. The options for reading apply to every file.
    """
    from ibl_abm.cli.output import Folder
    from ibl_abm.core.files import write_csv
    from ibl_abm.core.random import settle_seed
    from ibl_abm.inference.models import Model
    from ibl_abm.inference.parallel import Workers
    from ibl_abm.studies.tasks import Findings, tasks_in

    output, seed = Folder(out, Findings.FILES), settle_seed(seed)
    chosen = with_settings(policies, settings)
    models = {name: Model.of(x, not_set(x, settings, {})) for name, x in chosen.items()}
    found = Findings()
    try:
        with Workers(jobs, scheduler) as workers:
            for task in tasks_in(data, seed, lambda path: files.required([path], dict(reading))):
                found.add(task, models, workers, sys.stderr.isatty())
    finally:
        if found.scores:  # a task takes minutes, so those that are done are shown in any case
            click.echo(found)
    with output.writing(seed) as folder:
        for name, table in zip(Findings.FILES, found.tables(), strict=True):
            write_csv(table, folder / name)
    click.echo(f"Seed {seed}. Wrote {out / Findings.FILES[0]}")
