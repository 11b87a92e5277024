"""What people type into the page's boxes: numbers, and what options pay. Nothing is evaluated."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ibl_abm.core.distributions import is_distribution, shown
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.core.parameters import Range
from ibl_abm.core.parsing import parse_value

LARGEST = 2**53  # beyond it, adding 1 to a number changes nothing
_MOST_OUTCOMES = 12


def number(text: str, limits: Range, place: str) -> Any:
    """Return the number in a text, or raise if there is none in this range."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if limits.whole and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text):
        text = text.replace(",", "")
    if type(value := parse_value(text)) not in (int, float):
        advice = " Write it without commas, and with a point for decimals." * ("," in text)
        raise InputError(f"{place} is {text!r}. Give {limits}.{advice}")
    if abs(value := limits.check(value, place)) > LARGEST:
        raise InputError(f"{place} is {text}, which is too large. Give one of at most 15 digits.")
    return value


def gambles(text: str, options: Sequence[Hashable]) -> dict[Hashable, dict[float, float]]:
    """Return the chance of each amount of each option, from a text such as `example` gives."""
    names, found = {str(x).casefold(): x for x in options} | {str(x): x for x in options}, {}
    for line in filter(str.strip, re.split(r"[;\n]", text)):
        name, colon, amounts = (part.strip() for part in line.rpartition(":"))
        if not colon:
            raise InputError(f"{line.strip()!r} names no option. Write {example(options)!r}.")
        if (option := names.get(name, names.get(name.casefold()))) is None:
            raise unknown("option", name, options, "The payoffs")
        if option in found:
            raise InputError(f"The payoffs name {name!r} twice. Join its amounts with 'or'.")
        found[option] = _chances(amounts, name)
    if lacking := [option for option in options if option not in found]:
        raise InputError(f"The payoffs lack {lacking[0]!r}. Write {example(options)!r}.")
    return {option: found[option] for option in options}


def text_of(gambles: Mapping[Any, Any]) -> str:
    """Return what the options pay, as it would be typed; nothing if that would be long."""
    lines = []
    for option, gamble in gambles.items():
        if is_distribution(gamble):
            return ""
        chances = gamble if isinstance(gamble, Mapping) else Counter(np.ravel(gamble).tolist())
        if len(chances) > _MOST_OUTCOMES:
            return ""
        total, (*first, last) = sum(chances.values()), chances
        parts = [f"{shown(float(x))} with {chances[x] / total:.4g}" for x in first]
        lines.append(f"{option}: {' or '.join([*parts, shown(float(last))])}")
    return "\n".join(lines)


def example(options: Sequence[Hashable]) -> str:
    """Return payoffs for these options, to show the form."""
    return "; ".join([f"{options[0]}: 4 with 0.8 or 0", *(f"{x}: 3" for x in options[1:])])


def _chances(text: str, option: str) -> dict[float, float]:
    """Return the chances of "4 with 0.8 or 0". Amounts without a chance share what is left."""
    chances, rest = dict[float, float](), []
    for part in re.split(r",?\s+or\s+", text):
        written, *chance = re.split(r"\s+with\s+", part, maxsplit=1)
        amount = number(written, Range(), f"An amount of {option!r}")
        if chance:
            given = number(chance[0], Range(0, 1), f"A chance of {option!r}")
            chances[amount] = chances.get(amount, 0) + given
        else:
            rest.append(amount)
    left = round(1 - sum(chances.values()), 12)
    if left < 0 or (left > 1e-6 and not rest):
        raise InputError(f"The chances of {option!r} sum to {1 - left:g}. Make them sum to 1.")
    for amount in rest:
        chances[amount] = chances.get(amount, 0) + left / len(rest)
    return chances
