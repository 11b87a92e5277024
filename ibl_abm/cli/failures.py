"""Failures as a line or two, with no traceback."""

import signal
from functools import partial
from typing import Any

import click

from ibl_abm.core.errors import InputError, explained, pass_on_interrupt


class Commands(click.Group):
    """Turns whatever a command raises into a message and an exit code."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = list(args)  # for reports, which say how to repeat them
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        # A batch system ends a job with SIGTERM. As Ctrl-C, it stops the workers and cleans up.
        ctx.call_on_close(partial(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM)))
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            try:
                return super().invoke(ctx)
            except Exception as error:
                pass_on_interrupt(error)
                raise
        except click.ClickException, click.exceptions.Exit, BrokenPipeError:
            raise
        except KeyboardInterrupt as interrupt:
            click.echo(f"\nInterrupted. {interrupt}".rstrip(), err=True)
            ctx.exit(130)
        except Exception as error:
            if ctx.params["debug"]:
                raise
            more = "\nFor more, run it again as `ibl-abm --debug ...`."
            more = "" if isinstance(error, InputError | MemoryError) else more
            raise click.ClickException(explained(error) + more) from None
