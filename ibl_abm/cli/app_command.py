"""The command that serves the page."""

from pathlib import Path
from typing import Any

import click

from ibl_abm.cli import files, options
from ibl_abm.cli.options import POLICY
from ibl_abm.core.errors import InputError


@click.command()
@click.argument("scenario", required=False)
@click.option("--policy", metavar="NAME", help=f"{POLICY}  [default: the scenario's]")
@options.data
@click.option(
    "--problem",
    metavar="TEXT",
    help='What the options paid in your data, such as "Left: 4 with 0.8 or 0; Right: 3".  '
    "[default: the outcomes in the data]",
)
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
    scenario: str | None,
    policy: str | None,
    data: tuple[Path, ...],
    problem: str | None,
    port: int,
    browser: bool,
    **given: Any,
) -> None:
    """Open the browser app, to run and watch a SCENARIO.

    In the app you can play one trial at a time, and change the policy during a run. The default
    scenario is tpt-estimation. With --data, the default is the task that your people played.
    """
    from ibl_abm.app import typed
    from ibl_abm.app.catalog import Catalog, Coded, arguments
    from ibl_abm.app.server import serve
    from ibl_abm.data.readers.archives import is_tpt
    from ibl_abm.problems.gambles import Gambles

    if problem and (scenario or not data):
        raise InputError("--problem says what your people played. Give --data, and no scenario.")
    reading = {name: list(x) if isinstance(x, tuple) else x for name, x in given.items() if x}
    trials, paths = files.read(data, given), [str(path.absolute()) for path in data]
    code = f"read_trials({paths!r}{', ' * bool(reading)}{arguments(reading)})"
    if len(data) == 1 and is_tpt(data[0]):
        code = f"read_tpt({paths[0]!r})"
    gambles = Gambles(typed.gambles(problem, trials.options)) if problem and trials else None
    catalog = Catalog.of(scenario, {}, Coded(trials, code) if trials else None, policy, gambles)
    serve(catalog, port, browser, lambda address: click.echo(f"Serving {address}  (Ctrl-C stops)"))
