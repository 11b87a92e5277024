"""The names that laboratories usually give to their columns."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import product

FORGONE = ("forgone", "foregone", "counterfactual")

USUAL = {
    "participant": "participant subject subj sub person id pid ppt pp sid worker user",
    "problem": "problem game gamble prob task bandit",
    "trial": "trial trials",
    "choice": "choice response resp action decision chosen selection deck arm chosenoption",
    "outcome": "outcome reward payoff points payout obtained reinforcement net netoutcome",
    "gain": "gain gains win wins won",
    "loss": "loss losses lost penalty punishment",
    "forgone": " ".join(map("".join, product(FORGONE, ("", "payoff", "outcome", "reward")))),
    "feedback": "feedback",
    "forced": "forced isforced forcedchoice forcedtrial",
    "offered": "",
    "payoffs": "",
}
"""Whole names for each role. Each may end in a word such as `id` or `number`."""

BREAKS = "visit day session ses phase part stage run block blocks round"
"""Whole names of stretches of trials, from the longest stretch to the shortest."""

# The rest are words, any of which may be part of a name.
STRETCH = f"{BREAKS} episode level list file line game task problem"
CONDITION = "type condition cond cue stimulus stim state pair context category valence set"
ITEM = "stim stimulus item image img picture pic option opt symbol shape colour color card fractal"
SIDE = "side position pos location swap swapped flip flipped"
TIME = (
    "rt time times onset duration started stopped elapsed latency date iti isi jitter timestamp ms"
)
AMOUNT = "pay payoff payoffs payout reward rewards outcome outcomes points value amount gain win"
LOSS = "loss losses lose lost lo penalty penalties punishment punish pun cost fine"
CORRECT = "correct corr cor acc accuracy accurate optimal best good better"
TOTAL = "total cum cumulative running sum bank balance score earnings"
CHANCE = "p prob probability probabilities chance mu mean sd ev"
HARMLESS = (
    f"{TIME} {AMOUNT} {LOSS} {CORRECT} {TOTAL} {CHANCE} {' '.join(FORGONE)} key keys button press "
    "response resp feedback result confidence rating switch stay prev previous last reversal "
    "note notes comment comments node index open ibl missed timeout valid"
)
"""These describe a trial, its hidden payoffs or its response, and do not change what it means."""

_JOINED = "|".join(f"{ITEM} {LOSS} won".split())  # as in `leftstim`, which has no break
_NUMBERING = ("", "id", "no", "nr", "num", "number", "n", "code", "idx", "index")


@lru_cache(4096)  # the files of a folder repeat their cells
def plain(name: str) -> str:
    """Return a name without its case, spaces, signs or a unit in brackets."""
    return re.sub(r"\(.*\)|[\W_]", "", name.casefold())


@lru_cache(4096)
def words(name: str) -> tuple[str, ...]:
    """Return the words and numbers in a name such as `leftStim_2`."""
    name = re.sub(rf"^(left|right|money|points?|amount)(?=({_JOINED})s?\d*$)", r"\1_", name)
    name = re.sub(rf"^({_JOINED})(?=(left|right)$)", r"\1_", name)
    return tuple(map(str.casefold, re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+", name)))


def has_word(name: str, vocabulary: str) -> bool:
    """Return whether any word of a name is in a vocabulary."""
    return not set(vocabulary.split()).isdisjoint(words(name))


def is_named(name: str, usual: str) -> bool:
    """Return whether a name is one of some usual ones, as in `subj_id` or `Trial No.`."""
    # "prob" alone is as likely a probability.
    return plain(name) != "prob" and plain(name) in _spellings(usual)


def header_score(cells: Sequence[str], named: Iterable[str]) -> int:
    """Return how many wanted columns a row names, beyond the one that any row might."""
    wanted, usual = set(map(plain, named)), " ".join(USUAL.values())
    return max(sum(plain(cell) in wanted or is_named(cell, usual) for cell in cells) - 1, 0)


def families(names: Iterable[str]) -> list[dict[str, str]]:
    """Return the sets of names that differ in one word, such as `pay_left` and `pay_right`.

    Each set has its names by the word that tells them apart.
    """
    found: dict[tuple[tuple[str, ...], ...], dict[str, str]] = {}
    for name in names:
        own = words(name)
        for at, word in enumerate(own):
            if len(own) > 1 or word in ("left", "right"):
                found.setdefault((own[:at], own[at + 1 :]), {})[word] = name
    return [family for family in found.values() if len(family) > 1]


@lru_cache
def _spellings(usual: str) -> frozenset[str]:
    return frozenset(stem + end for stem in usual.split() for end in _NUMBERING)
