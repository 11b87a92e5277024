"""The command that serves the page."""

from pathlib import Path
from typing import Any

import click

from ibl_abm.cli import files, options
from ibl_abm.cli.options import POLICY


@click.command()
@click.argument("scenario", default="tpt-estimation")
@click.option("--policy", metavar="NAME", help=f"{POLICY}  [default: the scenario's]")
@options.data
@options.reading
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8765,
    show_default=True,
    help="The port on which the app runs. 0 picks any free port.",
)
@click.option(
    "--browser/--no-browser", default=True, help="Whether to open the app in your browser."
)
def app(
    scenario: str,
    policy: str | None,
    data: tuple[Path, ...],
    port: int,
    browser: bool,
    **given: Any,
) -> None:
    """Open the browser app, to run and watch a SCENARIO.

    In the app you can play one trial at a time, and change the policy during a run. The default
    scenario is tpt-estimation.
    """
    from ibl_abm.app.catalog import Catalog
    from ibl_abm.app.server import serve

    catalog = Catalog.of(scenario, {}, files.read(data, given), policy)
    serve(catalog, port, browser, lambda address: click.echo(f"Serving {address}  (Ctrl-C stops)"))
