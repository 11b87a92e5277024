"""Consecutive numbers for pairs of whole numbers, in arrays that compiled code can search.

Numba's own typed dict cannot be copied or pickled, which a fork and a worker need.
"""

import numpy as np

from ibl_abm.core.arrays import Array, compiled, grown


class Index:
    """A hash table with open addressing.

    Attributes:
        table: The number of the entry in each bucket, or -1.
        entries: A line for each pair: the pair, and then any further columns, which start at 0.
        count: The number of entries.
    """

    def __init__(self, columns: int = 2) -> None:
        self.table = np.full(16, -1, np.int32)
        self.entries = np.zeros((8, columns), np.int64)
        self.count = 0

    def reserve(self, more: int) -> None:
        """Make room for further entries."""
        if self.count + more > len(self.entries):
            self.entries = grown(self.entries, self.count + more)
            self.table = np.full(1 << (2 * len(self.entries)).bit_length(), -1, np.int32)
            _refill(self.table, self.entries, self.count)

    def numbers(self, first: Array, second: Array) -> Array:
        """Return the number of each pair. A new pair gets the next. One `second` may serve all."""
        self.reserve(len(first))
        found = np.empty(len(first), np.int32)
        self.count = _numbers(found, self.table, self.entries, self.count, first, second)
        return found


@compiled
def home(buckets: int, first: int, second: int) -> int:
    """Return the bucket in which the search for a pair starts."""
    mixed = np.uint64(first) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32)) ^ np.uint64(second)) * np.uint64(0xBF58476D1CE4E5B9)
    return int(np.int64(mixed >> np.uint64(32)) & (buckets - 1))


@compiled
def bucket(table: Array, entries: Array, first: int, second: int) -> int:
    """Return the bucket that holds a pair, or the empty one in which it belongs."""
    at, last = home(len(table), first, second), len(table) - 1
    while table[at] >= 0 and (entries[table[at], 0] != first or entries[table[at], 1] != second):
        at = (at + 1) & last
    return int(at)


@compiled
def _refill(table: Array, entries: Array, count: int) -> None:
    for entry in range(count):
        table[bucket(table, entries, entries[entry, 0], entries[entry, 1])] = entry


@compiled
def _numbers(
    found: Array, table: Array, entries: Array, count: int, first: Array, second: Array
) -> int:
    for i in range(len(first)):
        own = second[min(i, len(second) - 1)]
        at = bucket(table, entries, first[i], own)
        if table[at] < 0:
            table[at], entries[count, 0], entries[count, 1] = count, first[i], own
            count += 1
        found[i] = table[at]
    return count
