"""The error that users can mend, and the wording that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in what was given. The message names the value, the place and the remedy."""


def unknown(kind: str, name: object, known: Iterable[object], place: str = "") -> InputError:
    """Return the error for a name that is not among the known ones."""
    names = [str(item) for item in known]
    close = get_close_matches(str(name), names, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    remedy = f"Use one of: {', '.join(names)}." if names else f"There is no {kind} to name here."
    return InputError(f"{place}{': ' if place else ''}unknown {kind} {name!r}.{guess} {remedy}")
