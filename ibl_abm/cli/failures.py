"""Failures as a line or two, with no traceback."""

import sysconfig
import traceback
from pathlib import Path
from typing import Any

import click

from ibl_abm.errors import InputError

_NOT_THE_USERS = (
    Path(__file__).parents[1],
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")),
)


class Commands(click.Group):
    """Turns whatever a command raises into a message and an exit code."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = list(args)  # for reports, which say how to repeat them
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except KeyboardInterrupt as interrupt:
            click.echo(f"\nInterrupted. {interrupt}".rstrip(), err=True)
            ctx.exit(130)
        except Exception as error:
            if ctx.params["debug"]:
                raise
            raise click.ClickException(_message(error)) from None


def _message(error: Exception) -> str:
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).is_file()
        and not any(Path(frame.filename).is_relative_to(folder) for folder in _NOT_THE_USERS)
    ]
    place = [f"At {frame.filename}, line {frame.lineno}: {frame.line}" for frame in frames[-1:]]
    if isinstance(error, InputError):
        return "\n".join([str(error), *getattr(error, "__notes__", ()), *place])
    text = "".join(traceback.format_exception_only(error)).strip()
    return "\n".join([text, *place, "For more, run it again as `ibl-abm --debug ...`."])
