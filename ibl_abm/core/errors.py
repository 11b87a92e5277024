"""The error that users can mend, and the wording that its messages share."""

import sysconfig
import traceback
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

_NOT_THE_USERS = (
    Path(__file__).parents[1],
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")),
)


class InputError(ValueError):
    """The error for a mistake in what you gave to the package. It is a kind of `ValueError`.

    The message names the value, the place and the remedy.
    """


def unknown(kind: str, name: object, known: Iterable[object], place: str = "") -> InputError:
    """Return the error for a name that is not among the known ones."""
    names = [str(item) for item in known]
    close = get_close_matches(str(name), names, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    remedy = f"Use one of: {', '.join(names)}." if names else f"There is no {kind} to name here."
    return InputError(f"{place}{': ' if place else ''}unknown {kind} {name!r}.{guess} {remedy}")


def require_known(kind: str, names: Iterable[Any], known: Collection[Any], place: str = "") -> None:
    """Raise if any of the names is not among the known ones."""
    if strangers := [name for name in names if name not in known]:
        raise unknown(kind, strangers[0], known, place)


def missing_extra(feature: str, extra: str) -> InputError:
    """Return the error for a feature whose packages are not installed."""
    return InputError(
        f"{feature} needs packages that are not installed. In your clone of ibl-abm, run:\n"
        f'  python -m pip install ".[{extra}]"'
    )


def pass_on_interrupt(error: BaseException | None) -> None:
    """Raise Ctrl-C again if it caused this error. Numba, for one, makes a SystemError of it."""
    while isinstance(error, Exception):
        error = error.__cause__
    if isinstance(error, KeyboardInterrupt):
        raise error from None


@contextmanager
def interruptible() -> Iterator[None]:
    """Let Ctrl-C leave the block as itself, even if it came during compiled code."""
    try:
        yield
    except Exception as error:
        pass_on_interrupt(error)
        raise


def explained(error: Exception) -> str:
    """Describe an error without a traceback, adding the last line of the user's code that ran."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).is_file()
        and not any(Path(frame.filename).is_relative_to(folder) for folder in _NOT_THE_USERS)
    ]
    place = [f"At {frame.filename}, line {frame.lineno}: {frame.line}" for frame in frames[-1:]]
    if isinstance(error, MemoryError):
        return "This needs more memory than there is. Use a smaller run or file, or several."
    if isinstance(error, InputError):
        return "\n".join([str(error), *getattr(error, "__notes__", ()), *place])
    return "\n".join(["".join(traceback.format_exception_only(error)).strip(), *place])
