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
    "--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 for any."
)
@click.option("--browser/--no-browser", default=True, help="Whether to open the page.")
def app(
    scenario: str,
    policy: str | None,
    data: tuple[Path, ...],
    port: int,
    browser: bool,
    **given: Any,
) -> None:
    """Step, watch and swap a SCENARIO in the browser."""
    from ibl_abm.app.catalog import Catalog
    from ibl_abm.app.server import serve

    catalog = Catalog.of(scenario, {}, files.read(data, given), policy)
    serve(catalog, port, browser, lambda address: click.echo(f"Serving {address}  (Ctrl-C stops)"))
