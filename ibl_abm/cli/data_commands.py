"""The commands that work on people's trials."""

import sys
import warnings
from pathlib import Path
from typing import Any

import click

from ibl_abm.cli import files, options
from ibl_abm.cli.options import PATH, POLICY
from ibl_abm.cli.policies import not_set, with_settings
from ibl_abm.core.errors import interruptible

_UNFINISHED = "-unfinished"

_policy = click.option("--policy", required=True, metavar="NAME", help=POLICY)
_policies = click.option(
    "--policy",
    "policies",
    multiple=True,
    required=True,
    metavar="NAME",
    help=f"{POLICY} Repeatable.",
)
_by = click.option(
    "--by",
    default="population",
    show_default=True,
    metavar="COLUMN",
    callback=lambda _context, _option, by: None if by.lower() == "none" else by,
    help="Give a column, such as participant, to make a separate fit for each of its values. "
    "`none` fits one set of values to everyone.",
)


@click.command()
@options.files
@options.reading
def describe(file: tuple[Path, ...], **given: Any) -> None:
    """Show how a FILE of trials is read, its rates, and anything suspicious.

    In every command, FILE may also be a folder, a pattern such as "data/*.csv", or several files.
    """
    click.echo(files.required(file, given).describe())


@click.command()
@options.files
@_policy
@click.option(
    "--out", type=PATH, required=True, metavar="DIR", help="The folder for fits.csv and the report."
)
@_by
@options.free
@options.settings
@options.differs
@click.option(
    "--intervals/--no-intervals",
    default=True,
    help="Whether to compute 95% intervals. A population always has them.",
)
@click.option(
    "--starts",
    default=3,
    show_default=True,
    metavar="N",
    help="The number of searches for each fit that is not of a population.",
)
@options.likelihood
@options.reading
def fit(
    file: tuple[Path, ...], policy: str, out: Path, settings: dict[str, Any], **given: Any
) -> None:
    """Fit a policy to a FILE of trials, and write a report.

    If you press Ctrl-C, what is done is saved in fits-unfinished.csv.
    """
    from ibl_abm.cli.output import Folder
    from ibl_abm.inference import fit as fits
    from ibl_abm.inference.parallel import Workers
    from ibl_abm.reports import fit as reporting

    output, partial = Folder(out, reporting.FILES), f"fits{_UNFINISHED}.csv"
    names = [f"{name}{_UNFINISHED}.csv" for name in reporting.TABLES]
    unfinished = Folder(out, names, record=f"{partial}.run.json")
    trials, chosen = files.required(file, given), with_settings([policy], settings)[policy]
    if given["free"] is None:  # what was set is fixed
        given["free"] = not_set(chosen, settings, given)
    for note in trials.suspicions():
        click.echo(f"Note: {note}", err=True)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the result says it all
        found = fits.fit(chosen, trials, progress=sys.stderr.isatty(), **given)
    click.echo(found)
    seed, used = found.settings["seed"], {"policy": chosen, "free": found.parameters}
    about = {
        "policy": policy,
        "file": file[0].name if len(file) == 1 else f"{len(file)} files",
        "command": output.command(seed),
    }
    try:
        if found.interrupted:
            raise KeyboardInterrupt
        with (
            output.writing(seed, **used) as folder,
            Workers(given["jobs"], given["scheduler"]) as workers,
            interruptible(),
        ):
            reporting.write_fit(found, trials, workers, folder, about)
    except KeyboardInterrupt:
        with unfinished.writing(seed, **used) as folder:
            reporting.write_tables(found, folder, _UNFINISHED)
        raise KeyboardInterrupt(f"Wrote {out / partial}") from None
    click.echo(f"Open {out / 'report.html'}")
    if found.failures:
        raise click.ClickException(f"{len(found.failures)} fits failed, and are not in fits.csv.")


@click.command()
@options.files
@_policies
@click.option(
    "--holdout",
    type=click.Choice(["participant", "problem", "later"]),
    default="participant",
    show_default=True,
    help="What to leave out of each fit, and then predict: people, problems or later trials.",
)
@_by
@click.option(
    "--folds",
    default=5,
    show_default=True,
    metavar="N",
    help="The number of parts that are held out in turn.",
)
@click.option("--out", type=PATH, metavar="FILE.csv", help="Write the ranking.")
@options.settings
@options.likelihood
@options.reading
def compare(
    file: tuple[Path, ...],
    policies: tuple[str, ...],
    out: Path | None,
    settings: dict[str, Any],
    **given: Any,
) -> None:
    """Rank policies by how well they predict the choices in a FILE.

    Each policy is fitted to some of the people or problems, and then predicts the rest. A parameter
    that you give with --set is not fitted: it has that value in every policy that has the
    parameter.
    """
    from ibl_abm.cli.output import File
    from ibl_abm.inference import compare as comparing

    output = File(out)
    trials = files.required(file, given)
    chosen = with_settings(policies, settings)
    free = {name: not_set(policy, settings, given) for name, policy in chosen.items()}
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the result says it all
        found = comparing.compare(chosen, trials, free=free, progress=sys.stderr.isatty(), **given)
    click.echo(found)
    if found.interrupted:
        raise KeyboardInterrupt
    output.write(found.table.assign(**found.settings), found.settings["seed"])


@click.command()
@click.argument("file", nargs=-1, type=PATH)
@_policies
@options.ranges
@click.option(
    "--by",
    type=click.Choice(["population", "participant"]),
    default="population",
    show_default=True,
    help="Fit the simulated people as a population, or each one alone.",
)
@click.option(
    "--people",
    type=int,
    metavar="N",
    help="The number of people to simulate, if there is no FILE.  [default: 100]",
)
@click.option(
    "--problems-each",
    type=int,
    metavar="N",
    help="The number of problems for each person, if there is no FILE.  [default: all]",
)
@click.option("--out", type=PATH, metavar="FILE.csv", help="Write the true and the fitted values.")
@options.likelihood
@options.reading
def recover(
    file: tuple[Path, ...], policies: tuple[str, ...], out: Path | None, **given: Any
) -> None:
    """Test whether fitting can recover known parameters and policies.

    The command simulates people with known parameter values, and then fits them. It needs
    --scenario. With a FILE of trials, the simulation copies the design of that experiment.
    """
    from scipy.stats import loguniform

    from ibl_abm.cli.output import File
    from ibl_abm.inference import recover as recovering

    output = File(out)
    design = files.read(file, given)
    given["ranges"] = {
        name: loguniform(*ends[:2]) if ends[2:] else ends for name, ends in given["ranges"].items()
    }
    found = recovering.recover(policies, design, progress=sys.stderr.isatty(), **given)
    click.echo(found)
    seed = found.settings["seed"]
    output.write(found.table.assign(seed=seed), seed)


@click.command()
@options.files
@_policy
@click.option(
    "--retest",
    metavar="COLUMN",
    help="A column with two sessions.  [default: split each person's trials in halves]",
)
@click.option("--out", type=PATH, metavar="FILE.csv", help="Write the correlations.")
@options.free
@options.settings
@options.likelihood
@options.reading
def reliability(
    file: tuple[Path, ...], policy: str, out: Path | None, settings: dict[str, Any], **given: Any
) -> None:
    """Correlate people's fitted values between two halves of a FILE, or two sessions."""
    from ibl_abm.cli.output import File
    from ibl_abm.core.display import Table
    from ibl_abm.inference.reliability import reliability as measure

    output = File(out)
    trials, chosen = files.required(file, given), with_settings([policy], settings)[policy]
    given["free"] = given["free"] or not_set(chosen, settings, given)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as cautions:
        table = measure(chosen, trials, progress=sys.stderr.isatty(), **given)
    click.echo("\n".join([str(Table(table, "{:.2f}")), *(str(x.message) for x in cautions)]))
    output.write(table, int(table["seed"][0]))


COMMANDS = (describe, fit, compare, recover, reliability)
