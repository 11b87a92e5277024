"""The commands and their options."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ibl_abm.cli import options
from ibl_abm.cli.failures import Commands

if TYPE_CHECKING:
    import pandas as pd

_PATH = click.Path(path_type=Path)
_POLICY = "A name from `ibl-abm list`, or file.py[:Class]."


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--debug", is_flag=True, help="Show the traceback of an error.")
@click.version_option(package_name="ibl-abm")
def main(debug: bool) -> None:
    """Simulate how people decide from experience."""


@main.command()
@click.option("--out", type=_PATH, default="results", show_default=True, metavar="DIR")
@options.optimizer
@options.seed
@options.jobs
def reproduce(out: Path, optimizer: str, seed: int | None, jobs: int | None) -> None:
    """Reproduce Dutt and Gonzalez (2012), and write a report."""
    from ibl_abm.draws import settle_seed
    from ibl_abm.fitting.workers import Workers
    from ibl_abm.output import check_writable
    from ibl_abm.replication.claims import judge
    from ibl_abm.replication.results import FILES, summary, write_results
    from ibl_abm.replication.study import run_study

    check_writable(out, FILES)
    with Workers(jobs) as workers:
        study = run_study(optimizer, settle_seed(seed), workers, sys.stderr.isatty())
    claims = judge(study)
    write_results(study, claims, out)
    click.echo(f"{summary(study, claims)}\n\nSeed {study.seed}. Open {out / 'report.html'}")


@main.command("list")
def list_() -> None:
    """Show the scenarios and policies, with their parameters."""
    from ibl_abm.cli.summaries import catalogue

    click.echo(catalogue())


@main.command()
@click.argument("scenario")
@click.option("--policy", metavar="NAME", help=f"{_POLICY}  [default: the scenario's]")
@options.settings
@options.participants
@options.trials
@options.seed
@click.option("--record", multiple=True, metavar="NAME", help="A quantity to add to the trials.")
@click.option("--out", type=_PATH, metavar="FILE.csv", help="Write the trials.")
@click.option("--plot", type=_PATH, metavar="FILE.png", help="Draw the run: PNG, PDF or SVG.")
def run(
    scenario: str,
    seed: int | None,
    record: tuple[str, ...],
    out: Path | None,
    plot: Path | None,
    **given: Any,
) -> None:
    """Run a SCENARIO: a name from `ibl-abm list`, or file.py[:Class]."""
    from ibl_abm.catalog import load_recipe
    from ibl_abm.cli.summaries import run_summary
    from ibl_abm.output import staged

    _check_file(out, "--out", (".csv",))
    _check_file(plot, "--plot", (".png", ".pdf", ".svg"))
    simulation = load_recipe(scenario, _settings(**given)).build(seed)
    simulation.record = tuple(dict.fromkeys([*simulation.record, *record]))
    at_first = simulation.policy
    trials = simulation.run()
    click.echo(run_summary(simulation, at_first))
    if out:
        _write(trials.to_frame(), out)
    if plot:
        with staged(plot.parent) as folder:
            simulation.plot().savefig(folder / plot.name, dpi=150)
        click.echo(f"Wrote {plot}")


@main.command()
@click.argument("scenario", default="tpt-estimation")
@click.option(
    "--policy", "policies", multiple=True, metavar="NAME", help=f"{_POLICY} Repeat it to compare."
)
@options.free
@options.settings
@options.participants
@options.optimizer
@options.seed
@options.jobs
@click.option("--out", type=_PATH, metavar="FILE.csv", help="Write the values and the scores.")
def calibrate(
    scenario: str,
    policies: tuple[str, ...],
    free: dict[str, Any] | None,
    optimizer: str,
    seed: int | None,
    jobs: int | None,
    out: Path | None,
    **given: Any,
) -> None:
    """Fit policies to people's rates in a SCENARIO (tpt-estimation).

    Ctrl-C ends the search and shows the best so far.
    """
    from ibl_abm.catalog import load_recipe
    from ibl_abm.cli.summaries import calibration_table, ranking
    from ibl_abm.draws import settle_seed
    from ibl_abm.fitting.calibration import calibrate_recipe
    from ibl_abm.fitting.workers import Workers

    _check_file(out, "--out", (".csv",))
    recipes = {
        name or scenario: load_recipe(scenario, _settings(policy=name or None, **given))
        for name in policies or [""]
    }
    seed, fits = settle_seed(seed), {}
    with Workers(jobs) as workers:
        for name, recipe in recipes.items():
            fit = calibrate_recipe(
                recipe, None, free, optimizer, seed, workers, sys.stderr.isatty()
            )
            fits[name] = fit
            click.echo(f"{name}\n{fit}\n")
            if fit.interrupted:
                raise KeyboardInterrupt(f"{out} was not written." if out else "")
    if len(fits) > 1:
        click.echo(ranking(fits))
    _write(calibration_table(fits), out)


@main.command()
@click.argument("scenario")
@options.grid
@click.option("--policy", metavar="NAME", help=f"{_POLICY}  [default: the scenario's]")
@options.settings
@options.participants
@options.trials
@click.option("--replications", default=1, show_default=True, metavar="N", help="Runs of each.")
@click.option("--by", multiple=True, metavar="COLUMN", help="Give rates by problem or trial, say.")
@options.seed
@options.jobs
@click.option("--out", type=_PATH, metavar="FILE.csv", help="Write the table.")
def sweep(
    scenario: str,
    grid: dict[str, Any],
    replications: int,
    by: tuple[str, ...],
    seed: int | None,
    jobs: int | None,
    out: Path | None,
    **given: Any,
) -> None:
    """Run a SCENARIO for every combination of values, and give its rates."""
    from ibl_abm.catalog import load_policy
    from ibl_abm.fitting import sweeping

    _check_file(out, "--out", (".csv",))
    settings = _settings(**given)
    if "policy" in grid:
        grid["policy"] = {name: load_policy(str(name), settings) for name in grid["policy"]}
    table = sweeping.sweep(
        scenario,
        grid,
        measure=lambda trials: trials.summary(by),
        replications=replications,
        rng=seed,
        jobs=jobs,
        progress=sys.stderr.isatty(),
        **settings,
    )
    shown = table.drop(columns=["seed", *({"prior"} - grid.keys())])
    click.echo(shown.to_string(index=False, max_rows=60, float_format="{:.4g}".format))
    click.echo(f"{len(table):,} rows, seed {table.attrs['seed']}")
    _write(table, out)


def _write(table: "pd.DataFrame", path: Path | None) -> None:
    from ibl_abm.output import staged, write_csv

    if path:
        with staged(path.parent) as folder:
            write_csv(table, folder / path.name)
        click.echo(f"Wrote {path}")


def _settings(settings: dict[str, Any], **options: Any) -> dict[str, Any]:
    """Join what `--set` gave with the options that were given."""
    return settings | {name: value for name, value in options.items() if value is not None}


def _check_file(path: Path | None, option: str, suffixes: tuple[str, ...]) -> None:
    from ibl_abm.output import check_writable

    if path is None:
        return
    if path.suffix.lower() not in suffixes:
        raise click.BadParameter(
            f"got {path}. End it in {' or '.join(suffixes)}.", None, None, option
        )
    check_writable(path.parent, [path.name])
