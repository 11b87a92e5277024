"""What people type for a value. It is parsed, never evaluated."""

from contextlib import suppress
from typing import Any

_WORDS = {"true": True, "false": False, "none": None}


def parse_value(text: str) -> Any:
    """Return the number, True, False or None that a text spells, or else the text."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return _WORDS.get(text.strip().lower(), text.strip())
