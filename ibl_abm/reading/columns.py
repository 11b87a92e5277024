"""Which of a file's columns is which. Where that is not certain, the user is asked."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from ibl_abm.errors import InputError, unknown

FORGONE = ("forgone", "foregone", "counterfactual")

_USUAL = {
    "participant": "participant subject subj sub person id pid ppt pp sid worker user",
    "problem": "problem game gamble prob task bandit",
    "trial": "trial trials trialindex",
    "choice": "choice response resp action decision chosen selection deck arm chosenoption",
    "outcome": "outcome reward payoff points payout obtained reinforcement",
    "forgone": " ".join(map("".join, product(FORGONE, ("", "payoff", "outcome", "reward")))),
    "feedback": "feedback",
}
# From the longest stretch to the shortest.
_BREAKS = "visit day session phase part stage run block blocks round"
_NUMBERING = (
    "",
    "id",
    "no",
    "nr",
    "num",
    "number",
    "n",
    "code",
    "idx",
    "index",
    "thisn",
    "thisrepn",
)

Columns = Mapping[str, str | Sequence[str] | None]


def plain(name: str) -> str:
    """Return a name without its case, spaces, signs or a unit in brackets."""
    return re.sub(r"\(.*\)|[\W_]", "", name.casefold())


def is_named(name: str, usual: str) -> bool:
    """Return whether a name is one of some usual ones, as in `subj_id` or `Trial No.`."""
    stems = usual.split()
    # "prob" alone is as likely a probability.
    return plain(name) != "prob" and plain(name) in {x + end for x in stems for end in _NUMBERING}


def header_score(cells: Sequence[str], given: Columns) -> int:
    """Return how many wanted columns a row names, beyond the one that any row might."""
    named = {plain(name) for names in given.values() for name in _listed(names)}
    usual = " ".join(_USUAL.values())
    return max(sum(plain(cell) in named or is_named(cell, usual) for cell in cells) - 1, 0)


def breaks(names: Sequence[str]) -> list[str]:
    """Return the columns, such as a block's, that may mean a new problem or only a pause.

    A session comes before its blocks.
    """
    return [name for usual in _BREAKS.split() for name in names if is_named(name, usual)]


def roles(names: Sequence[str], given: Columns) -> dict[str, list[str]]:
    """Return the file's columns for each of ours: none, one, or several that act together."""
    for role in given.keys() - _USUAL.keys():
        raise unknown("role", role, _USUAL, "columns")
    found = {role: [find(names, name) for name in _listed(given[role])] for role in given}
    taken = {name for own in found.values() for name in own}
    for role, usual in _USUAL.items():
        own = found.setdefault(role, [x for x in names if x not in taken and is_named(x, usual)])
        if len(own) > 1 and (role not in given or role not in ("participant", "problem")):
            raise InputError(
                f"the {role} could be {' or '.join(map(repr, own))}. "
                f"Say which: {ask(role, own[0])}."
            )
        optional = role not in ("participant", "choice", "outcome")
        if not own and not optional and (role, role in given) != ("participant", True):
            alone = f" If all is one person's: {ask(role, None)}." if role == "participant" else ""
            raise InputError(
                f"no column is named as the {role}. There are {', '.join(map(repr, names[:40]))}. "
                f"Say which it is: {ask(role, '...')}.{alone}"
            )
    return found


def find(names: Sequence[str], wanted: str) -> str:
    """Return the column of this name, whatever its case."""
    alike = [name for name in names if plain(name) == plain(wanted)]
    if wanted not in names and len(alike) != 1:
        raise unknown("column", wanted, names)
    return wanted if wanted in names else alike[0]


def ask(role: str, name: Any) -> str:
    """Return how to map a column, in Python and on the command line."""
    typed = ",".join(_listed(name)) or "none"
    return f"columns={{{role!r}: {name!r}}}, or --column {role}={typed}"


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)
