"""Random draws that are a function of the seed, their purpose, the trial and the row.

Nothing here has a state. So a draw does not depend on what else was drawn, in which order or
in which process, and two simulations with one seed share their draws whatever they choose.
"""

import inspect
from enum import IntEnum
from numbers import Real
from typing import Any, Self

import numpy as np

from ibl_abm.core.arrays import Array, Floats, compiled
from ibl_abm.core.errors import InputError
from ibl_abm.core.simd import log32, use_wide_vectors

Seed = int | np.integer[Any] | np.random.Generator | None

_MASK = 2**64 - 1


class Purpose(IntEnum):
    """What a draw is for. The numbers are part of every seeded result."""

    CHOICE = 1
    ACTIVATION = 2
    PROBLEM = 3
    POLICY = 4
    INERTIA = 5
    TRAIT = 6
    MATCHING = 7
    AHEAD = 8


def settle_seed(rng: Seed) -> int:
    """Return the whole number that a run's randomness flows from; a new one for None."""
    if rng is None or isinstance(rng, np.random.Generator):
        return int(np.random.default_rng(rng).integers(10**12))
    # A row of a table gives its seed as a float.
    if not (isinstance(rng, Real) and not rng < 0 and rng % 1 == 0):
        raise InputError(f"The seed is {rng!r}. Give a whole number, 0 or more, such as rng=1.")
    return int(rng)


class TakesRng:
    """A class that takes its seed as `rng`, and says so to those who use Mesa's older name.

    Mesa would pass a seed to an `__init__` that named it, so the name has to be refused here.
    """

    def __new__(cls, /, *args: Any, **kwargs: Any) -> Self:
        """Make the object, unless it is given `seed`."""
        if "seed" in kwargs and "seed" not in inspect.signature(cls.__init__).parameters:
            raise InputError(f"{cls.__name__} takes its seed as rng. Write rng={kwargs['seed']!r}.")
        return super().__new__(cls)


def child_seed(seed: int, *path: int) -> int:
    """Return a seed that is independent of its parent and of those at other paths."""
    state = np.random.SeedSequence(seed, spawn_key=path).generate_state(1, np.uint64)
    # 53 bits survive a trip through a spreadsheet's or JSON's floats.
    return int(state[0]) >> 11


def stream(root: int, purpose: Purpose, trial: int) -> int:
    """Return the key to all draws of one purpose in one trial."""
    return (root ^ ((purpose << 40 | trial) * 0xD1342543DE82EF95 & _MASK)) >> 1


@compiled
def substream(key: int, index: int) -> tuple[np.uint32, np.uint32]:
    """Return the key to one draw for every row: Steele's SplitMix64, in two halves."""
    x = np.uint64(key) + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    x ^= x >> np.uint64(31)
    return np.uint32(x), np.uint32(x >> np.uint64(32))


@compiled
def _mix(x: np.uint32) -> np.uint32:
    """Scramble 32 bits, with the constants of Wellons's lowbias32 hash."""
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(16))) * np.uint32(0x7FEB352D))
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(15))) * np.uint32(0x846CA68B))
    return np.uint32(x ^ (x >> np.uint32(16)))


@compiled
def _bits(key: tuple[np.uint32, np.uint32], row: np.uint32) -> np.int32:
    """Return 31 random bits: signed numbers convert to floats far faster than unsigned ones."""
    mixed = _mix(np.uint32(_mix(np.uint32(row + key[0])) ^ key[1]))
    return np.int32(mixed >> np.uint32(1))


@compiled
def uniform(key: tuple[np.uint32, np.uint32], row: np.uint32) -> float:
    """Return a row's draw from U(0, 1), which is never 0 or 1."""
    return float((np.float64(_bits(key, row)) + 0.5) * 2.0**-31)


@compiled
def logistics(draws: Array, key: tuple[np.uint32, np.uint32], rows: Array) -> None:
    """Fill in ln((1 - g) / g) for each row's uniform draw g, in single precision."""
    use_wide_vectors()
    half = np.float32(0.5)
    # Three short loops are faster than a long one, in which each step waits for the last.
    for i in range(len(rows)):
        draws[i] = np.int32(_bits(key, rows[i])).view(np.float32)
    for i in range(len(rows)):
        drawn = np.float32(draws[i]).view(np.int32)
        draws[i] = (np.float32(np.int32(2**31 - 1 - drawn)) + half) / (np.float32(drawn) + half)
    for i in range(len(rows)):
        draws[i] = log32(draws[i])


@compiled
def uniforms(key: int, first: int, rows: Array, count: int) -> Floats:
    """Return some uniform draws of a stream, from the one numbered `first`, by draw and row."""
    use_wide_vectors()
    result = np.empty((count, len(rows)))
    for draw in range(count):
        row_key = substream(key, first + draw)
        for i in range(len(rows)):
            result[draw, i] = uniform(row_key, rows[i])
    return result
