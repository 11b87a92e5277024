"""The command line. Commands import the engine only when they run, so that `--help` is quick."""

import click

from ibl_abm.cli import app_command, data_commands, scenario_commands, study_commands
from ibl_abm.cli.failures import Commands


@click.group(
    cls=Commands,
    commands=[
        *scenario_commands.COMMANDS,
        *data_commands.COMMANDS,
        study_commands.study,
        app_command.app,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.option("--debug", is_flag=True, help="Show the traceback of an error.")
@click.version_option(package_name="ibl-abm")
def main(debug: bool) -> None:
    """Simulate how people decide from experience."""
