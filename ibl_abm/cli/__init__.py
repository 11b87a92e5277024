"""The command line. Commands import the engine only when they run, so that `--help` is quick."""

from ibl_abm.cli.commands import main

__all__ = ["main"]
