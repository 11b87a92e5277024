"""The commands that run scenarios."""

import sys
from pathlib import Path
from typing import Any

import click

from ibl_abm.cli import files, options
from ibl_abm.cli.options import PATH, POLICY


@click.command()
@options.folder("results", "the report")
@options.optimizer
@options.seed
@options.workers
def reproduce(
    out: Path, optimizer: str, seed: int | None, jobs: int | None, scheduler: str | None
) -> None:
    """Reproduce Dutt and Gonzalez (2012), and write a report."""
    from ibl_abm.inference.parallel import Workers

    with Workers(jobs, scheduler) as workers:
        workers.start()
        from ibl_abm.cli.output import Folder
        from ibl_abm.core.random import settle_seed
        from ibl_abm.studies.replication.claims import judge
        from ibl_abm.studies.replication.results import FILES, summary, write_results
        from ibl_abm.studies.replication.study import run_study

        output = Folder(out, FILES)
        study = run_study(optimizer, settle_seed(seed), workers, sys.stderr.isatty())
        with output.writing(study.seed) as folder:
            write_results(study, claims := judge(study), folder, workers)
    click.echo(f"{summary(study, claims)}\n\nSeed {study.seed}. Open {out / 'report.html'}")


@click.command("list")
def list_() -> None:
    """Show the scenarios and policies, with their parameters."""
    from ibl_abm.cli.summaries import catalogue

    click.echo(catalogue())


@click.command()
@click.argument("scenario")
@click.option("--policy", metavar="NAME", help=f"{POLICY}  [default: the scenario's]")
@options.settings
@options.participants
@options.trials
@options.seed
@click.option(
    "--record",
    multiple=True,
    metavar="NAME",
    help="A quantity to add to the trials as columns, such as blended_values. Repeatable.",
)
@click.option("--out", type=PATH, metavar="FILE.csv", help="Write the trials: CSV or Parquet.")
@click.option("--plot", type=PATH, metavar="FILE.png", help="Draw the run: PNG, PDF or SVG.")
def run(
    scenario: str,
    seed: int | None,
    record: tuple[str, ...],
    out: Path | None,
    plot: Path | None,
    **given: Any,
) -> None:
    """Run a SCENARIO: a name from `ibl-abm list`, or file.py[:Class]."""
    from ibl_abm.cli.output import File
    from ibl_abm.cli.summaries import run_summary
    from ibl_abm.simulation.loading import load_recipe

    table, picture = File(out, (".csv", ".parquet")), File(plot, (".png", ".pdf", ".svg"), "--plot")
    simulation = load_recipe(scenario, _settings(**given)).build(seed)
    simulation.record = tuple(dict.fromkeys([*simulation.record, *record]))
    at_first = simulation.policy
    trials = simulation.run()
    click.echo(run_summary(simulation, at_first))
    used = {"policy": at_first, "prior": simulation.prior_in_use}
    used |= {"participants": simulation.participants, "trials": simulation.trials}
    table.write(trials.write_in_place, simulation.seed, **used)
    picture.write(lambda path: simulation.plot().savefig(path, dpi=150), simulation.seed, **used)


@click.command()
@click.argument("scenario", required=False)
@click.option(
    "--policy",
    "policies",
    multiple=True,
    metavar="NAME",
    help=f"{POLICY} Repeat the option to compare policies.",
)
@options.free
@options.settings
@options.participants
@options.optimizer
@options.seed
@options.workers
@click.option("--out", type=PATH, metavar="FILE.csv", help="Write the values and the scores.")
@options.data
@options.reading
def calibrate(
    scenario: str | None,
    data: tuple[Path, ...],
    policies: tuple[str, ...],
    free: dict[str, Any] | None,
    optimizer: str,
    seed: int | None,
    jobs: int | None,
    scheduler: str | None,
    out: Path | None,
    **given: Any,
) -> None:
    """Fit policies to people's average rates in a SCENARIO.

    The default scenario is tpt-estimation. With --data, the default is a scenario in which each
    option pays the outcomes that it paid in your data. If you press Ctrl-C, the search ends and
    shows the best values found so far.
    """
    from ibl_abm.cli.output import File
    from ibl_abm.cli.summaries import calibration_table, ranking
    from ibl_abm.core.random import settle_seed
    from ibl_abm.inference.calibrate import calibrate_recipe, recipe_for
    from ibl_abm.inference.parallel import Workers

    output = File(out)
    target = files.read(data, given)
    scenario = scenario or ("observed" if data else "tpt-estimation")
    recipes = {
        name or scenario: recipe_for(scenario, _settings(policy=name or None, **given), target)
        for name in policies or [""]
    }
    seed, fits = settle_seed(seed), {}
    with Workers(jobs, scheduler) as workers:
        for name, recipe in recipes.items():
            fit = calibrate_recipe(
                recipe, target, free, optimizer, seed, workers, sys.stderr.isatty()
            )
            fits[name] = fit
            click.echo(f"{name}\n{fit}\n")
            if fit.interrupted:
                raise KeyboardInterrupt(f"{out} was not written." if out else "")
    if len(fits) > 1:
        click.echo(ranking(fits))
    output.write(calibration_table(fits), seed)


@click.command()
@click.argument("scenario")
@options.grid
@click.option("--policy", metavar="NAME", help=f"{POLICY}  [default: the scenario's]")
@options.settings
@options.participants
@options.trials
@click.option(
    "--replications",
    default=1,
    show_default=True,
    metavar="N",
    help="The number of runs for each combination of values.",
)
@click.option(
    "--by",
    multiple=True,
    metavar="COLUMN",
    help="Give rates for each value of this column, such as problem or trial.",
)
@options.seed
@options.workers
@click.option("--out", type=PATH, metavar="FILE.csv", help="Write the table.")
def sweep(
    scenario: str,
    grid: dict[str, Any],
    replications: int,
    by: tuple[str, ...],
    seed: int | None,
    jobs: int | None,
    scheduler: str | None,
    out: Path | None,
    **given: Any,
) -> None:
    """Run a SCENARIO for every combination of values, and give its rates."""
    from ibl_abm.cli.output import File
    from ibl_abm.inference import sweep as sweeping
    from ibl_abm.simulation.loading import load_policy

    output = File(out)
    settings = _settings(**given)
    if "policy" in grid:
        grid = grid | {"policy": {x: load_policy(str(x), settings) for x in grid["policy"]}}
    table = sweeping.sweep(
        scenario,
        grid,
        measure=lambda trials: trials.summary(by),
        replications=replications,
        rng=seed,
        jobs=jobs,
        scheduler=scheduler,
        progress=sys.stderr.isatty(),
        **settings,
    )
    shown = table.drop(columns=["seed", *({"prior"} - grid.keys())])
    click.echo(shown.to_string(index=False, max_rows=60, float_format="{:.4g}".format))
    click.echo(f"{len(table):,} rows, seed {table.attrs['seed']}")
    output.write(table, table.attrs["seed"])


def _settings(settings: dict[str, Any], **options: Any) -> dict[str, Any]:
    """Join what `--set` gave with the options that were given."""
    return settings | {name: value for name, value in options.items() if value is not None}


COMMANDS = (reproduce, list_, run, calibrate, sweep)
