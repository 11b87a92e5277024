"""The commands that work on people's trials."""

import sys
from pathlib import Path
from typing import Any

import click

from ibl_abm.cli import files, options
from ibl_abm.cli.options import PATH, POLICY

_UNFINISHED = "fits-unfinished.csv"

_policies = click.option(
    "--policy",
    "policies",
    multiple=True,
    required=True,
    metavar="NAME",
    help=f"{POLICY} Repeatable.",
)


@click.command()
@click.argument("file", type=PATH)
@options.reading
def describe(file: Path, **given: Any) -> None:
    """Show how a FILE of trials is read, its rates, and anything suspicious."""
    click.echo(files.read(file, given).describe())


@click.command()
@click.argument("file", type=PATH)
@click.option("--policy", required=True, metavar="NAME", help=POLICY)
@click.option("--out", type=PATH, required=True, metavar="DIR", help="For fits.csv and the report.")
@click.option(
    "--by",
    default="participant",
    show_default=True,
    metavar="COLUMN",
    help="A fit for each; `none` for one to all.",
)
@options.free
@options.settings
@options.differs
@click.option("--intervals/--no-intervals", default=True, help="They take about as long again.")
@click.option("--starts", default=3, show_default=True, metavar="N", help="Searches for each fit.")
@options.likelihood
@options.reading
def fit(
    file: Path, policy: str, out: Path, by: str, settings: dict[str, Any], **given: Any
) -> None:
    """Fit a policy to a FILE of trials, by maximum likelihood.

    Ctrl-C keeps the fits that are done, in fits-unfinished.csv.
    """
    import warnings

    from ibl_abm.catalog import load_policy
    from ibl_abm.cli.saving import Folder
    from ibl_abm.fitting import fits, reporting
    from ibl_abm.fitting.models import Model
    from ibl_abm.output import write_csv

    output = Folder(out, reporting.FILES)
    unfinished = Folder(out, [_UNFINISHED], record=f"{_UNFINISHED}.run.json")
    trials, chosen = files.read(file, given), load_policy(policy, settings).replace(**settings)
    if given["free"] is None:  # what was set is fixed
        fixed = [*settings, *fits.fixed_by(given["scenario"], given["lapse"])]
        given["free"] = list(Model.of(chosen, None, fixed=fixed).free)
    for note in trials.suspicions():
        click.echo(f"Note: {note}", err=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # the result says it all
        found = fits.fit(
            chosen,
            trials,
            None if by.lower() == "none" else by,
            progress=sys.stderr.isatty(),
            **given,
        )
    click.echo(found)
    seed, used = found.settings["seed"], {"policy": chosen, "free": found.parameters}
    if found.interrupted:
        with unfinished.writing(seed, **used) as folder:
            write_csv(found.table.assign(**found.settings), folder / _UNFINISHED)
        raise KeyboardInterrupt(f"Wrote {out / _UNFINISHED}")
    about = {"policy": policy, "file": file.name, "command": output.command(seed)}
    with output.writing(seed, **used) as folder:
        reporting.write_fit(found, trials, given["scenario"], folder, about)
    click.echo(f"Open {out / 'report.html'}")
    if found.failures:
        raise click.ClickException(f"{len(found.failures)} fits failed, and are not in fits.csv.")


@click.command()
@click.argument("file", type=PATH)
@_policies
@click.option(
    "--holdout",
    type=click.Choice(["participant", "problem"]),
    default="participant",
    show_default=True,
)
@click.option("--by", metavar="COLUMN", help="A fit for each, such as participant.")
@click.option("--folds", default=5, show_default=True, metavar="N")
@click.option("--out", type=PATH, metavar="FILE.csv", help="Write the ranking.")
@options.likelihood
@options.reading
def compare(file: Path, policies: tuple[str, ...], out: Path | None, **given: Any) -> None:
    """Rank policies on the held-out people or problems of a FILE."""
    from ibl_abm.cli.saving import File
    from ibl_abm.fitting import comparing

    output = File(out)
    trials = files.read(file, given)
    found = comparing.compare(policies, trials, progress=sys.stderr.isatty(), **given)
    click.echo(found)
    output.write(found.table.assign(**found.settings), found.settings["seed"])


@click.command()
@click.argument("file", type=PATH, required=False)
@_policies
@options.ranges
@click.option("--people", type=int, metavar="N", help="Without a FILE.  [default: 100]")
@click.option("--problems-each", type=int, metavar="N", help="Without a FILE.  [default: all]")
@click.option("--out", type=PATH, metavar="FILE.csv", help="Write the true and the fitted values.")
@options.likelihood
@options.reading
def recover(file: Path | None, policies: tuple[str, ...], out: Path | None, **given: Any) -> None:
    """Test whether parameters and models can be recovered, in a FILE's design or a scenario."""
    from scipy.stats import loguniform

    from ibl_abm.cli.saving import File
    from ibl_abm.fitting import recovering

    output = File(out)
    design = files.read(file, given) if file else None
    given = {name: value for name, value in given.items() if name not in options.READING}
    given["ranges"] = {
        name: loguniform(*ends[:2]) if ends[2:] else ends for name, ends in given["ranges"].items()
    }
    found = recovering.recover(policies, design, progress=sys.stderr.isatty(), **given)
    click.echo(found)
    seed = found.settings["seed"]
    output.write(found.table.assign(seed=seed), seed)


COMMANDS = (describe, fit, compare, recover)
