"""The compiled loops of `IndexedMemory`.

Each row has a list of events for each option in each situation. A list is an entry of an `Index`,
and its events lie together in one array that all lists share. The loops take no slices of arrays,
since Numba would count the references to each.
"""

import math

import numpy as np

from ibl_abm.core.arrays import Array, Floats, compiled, span
from ibl_abm.core.index import bucket, home
from ibl_abm.core.simd import prefetch

OWNER, SITUATION, START, LENGTH, ROOM, NEXT = range(6)
"""The columns of a list. Its owner is the row times 2**32, plus the option's code. The row's next
list is numbered from 1."""

BITS, STAMP = range(2)
"""The columns of an event: the bits of its outcome, and its time plus 2**32 times its count. The
count of a row's own choice is 0, and stands for 1."""

FIRST, LAST, LISTS = range(3)
"""The columns of a row: its first and its last list, numbered from 1, and how many it has."""

ADD, CHOOSE, REPLACE, REPLACE_ALL = range(4)
LOW = 2**32 - 1
_AHEAD = 8  # Lists lie far apart in memory, so each is fetched this many lists before it is read.


@compiled
def lists_of(
    found: Array,
    table: Array,
    lists: Array,
    count: int,
    rows: Array,
    codes: Array,
    options: Array,
    ids: Array,
) -> int:
    """Find each row's list, or -1 for option -1. Make those that are new, and return the count."""
    for row in range(len(options)):
        if options[row] < 0:
            found[row] = -1
            continue
        owner, situation = (row << 32) + codes[options[row]], ids[row] if len(ids) else 0
        at = bucket(table, lists, owner, situation)
        if table[at] < 0:
            table[at], lists[count, OWNER], lists[count, SITUATION] = count, owner, situation
            count += 1
            if rows[row, LISTS]:
                lists[rows[row, LAST] - 1, NEXT] = count
            else:
                rows[row, FIRST] = count
            rows[row, LAST], rows[row, LISTS] = count, rows[row, LISTS] + 1
        found[row] = table[at]
    return count


@compiled
def write(
    lists: Array,
    events: Array,
    end: int,
    which: Array,
    times: Array,
    outcomes: Floats,
    counts: Array,
    how: int,
    first: int,
) -> tuple[int, int, float]:
    """Add an event to each of some lists, or change the outcome of the choice of that time.

    Return how many were done before room ran out, where the events end, and the highest outcome.
    """
    highest = -math.inf
    for i in range(first, len(which)):
        own = which[i]
        if own < 0 or np.isnan(outcomes[i]):
            continue
        start, length, stamp = lists[own, START], lists[own, LENGTH], times[min(i, len(times) - 1)]
        at = start + length - 1 if how >= REPLACE else -1
        while at >= start and events[at, STAMP] != stamp:
            at -= 1
        if at < start:
            if length == lists[own, ROOM]:
                if end + 2 * length + 4 > len(events):
                    return i, end, highest
                for old in range(length):
                    events[end + old, BITS] = events[start + old, BITS]
                    events[end + old, STAMP] = events[start + old, STAMP]
                start, end = end, end + 2 * length + 4
                lists[own, START], lists[own, ROOM] = start, end - start
            count = (np.int64(counts[i]) if len(counts) else 1) * (how == ADD)
            at, length = start + length, length + 1
            events[at, STAMP], lists[own, LENGTH] = stamp + (count << 32), length
        highest, bits = max(highest, outcomes[i]), np.float64(outcomes[i] + 0.0).view(np.int64)
        events[at, BITS] = bits
        for each in range(start, start + length if how == REPLACE_ALL else start):
            events[each, BITS] = bits
    return len(which), end, highest


@compiled
def recall(
    strengths: Floats,
    outcomes: Floats,
    ids: Array,
    used: Array,
    table: Array,
    lists: Array,
    events: Array,
    by_row: Array,
    rows: Array,
    codes: Array,
    probes: Array,
    is_open: Array,
    only_matching: bool,
    has_general: bool,
    time: int,
    born: Array,
    weights: Floats,
    which: Array,
) -> int:
    """Fill in the instances that count, by slot and row, and the ranks that each option uses.

    Return the most ranks in use, or 0 if the arrays have too few slots.
    """
    if only_matching:
        found = _matching(table, lists, rows, codes, probes, is_open, has_general)
    else:
        found = _all(lists, by_row, rows, codes)
    options, room, most = len(codes), len(strengths) // len(codes), 1
    for empty in range(len(strengths)):
        for i in range(len(rows)):
            strengths[empty, i], outcomes[empty, i], ids[empty, i] = 0.0, np.nan, 0
    for option in range(options):
        used[option] = 1
        for i in range(len(rows)):
            strengths[option, i] = weights[which[i], np.uint64(max(time - born[i], 1))]
    # Events with equal outcomes are one instance. A small hash table finds the rank of an outcome.
    shift = np.uint64(62 - int(math.log2(room)))
    known = np.zeros((1 << (64 - shift), 3), np.int64)  # for which list, the outcome, its rank
    ranks = np.ones((options, len(rows)), np.int32)
    for hit in range(len(found)):
        own, i, option = found[hit, 0], found[hit, 1], found[hit, 2]
        coming = found[min(hit + _AHEAD, len(found) - 1), 0]
        for line in range(0, min(lists[coming, LENGTH] + 3, 64), 4):
            prefetch(events, 2 * (lists[coming, START] + line))
        decay, bits, slot, total = which[i], -1, np.uint64(option), 0.0
        for at in span(lists[own, START], lists[own, START] + lists[own, LENGTH]):
            age = time - (events[at, STAMP] & LOW)
            if age <= 0:
                continue
            if events[at, BITS] != bits:
                strengths[slot, i], bits, total = strengths[slot, i] + total, events[at, BITS], 0.0
                place = np.int64((np.uint64(bits) * np.uint64(0x9E3779B97F4A7C15)) >> shift)
                while known[place, 0] == hit + 1 and known[place, 1] != bits:
                    place = (place + 1) & (len(known) - 1)
                if known[place, 0] != hit + 1:
                    if ranks[option, i] == room:
                        return 0
                    known[place, 0], known[place, 1] = hit + 1, bits
                    known[place, 2], ranks[option, i] = ranks[option, i], ranks[option, i] + 1
                slot = np.uint64(known[place, 2] * options + option)
                outcomes[slot, i] = np.int64(bits).view(np.float64)
                ids[slot, i] = lists[own, SITUATION]
            total += weights[decay, np.uint64(age)] * max(events[at, STAMP] >> 32, 1)
        strengths[slot, i] += total
        used[option] = max(used[option], ranks[option, i])
        most = max(most, used[option])
    return most


@compiled
def _matching(
    table: Array,
    lists: Array,
    rows: Array,
    codes: Array,
    probes: Array,
    is_open: Array,
    has_general: bool,
) -> Array:
    """Return the lists of the open options in this situation, and then those of no situation.

    Each comes with the place of its row among these, and of its option.
    """
    wanted, count = np.empty(((1 + has_general) * len(codes) * len(rows), 5), np.int64), 0
    for general in range(1 + has_general):
        for i in range(len(rows)):
            for option in range(len(codes)):
                situation = probes[min(option, len(probes) - 1), i] if len(probes) else 0
                if (len(is_open) and not is_open[option, i]) or (general and not situation):
                    continue
                owner, situation = (
                    (np.int64(rows[i]) << 32) + codes[option],
                    situation * (1 - general),
                )
                wanted[count, 0], wanted[count, 1] = home(len(table), owner, situation), i
                wanted[count, 2], wanted[count, 3], wanted[count, 4] = option, owner, situation
                prefetch(table, wanted[count, 0])
                count += 1
    for each in range(count):
        prefetch(lists, table[wanted[each, 0]] * np.int64(lists.shape[1]))
        prefetch(lists, table[wanted[each, 0]] * np.int64(lists.shape[1]) + LENGTH)
    found = 0
    for each in range(count):
        wanted[found, 0] = table[bucket(table, lists, wanted[each, 3], wanted[each, 4])]
        wanted[found, 1], wanted[found, 2] = wanted[each, 1], wanted[each, 2]
        found += wanted[found, 0] >= 0
    return wanted[:found]


@compiled
def _all(lists: Array, by_row: Array, rows: Array, codes: Array) -> Array:
    """Return all the lists that some rows have of these options, in the same form."""
    found, count, is_everyone = (
        np.empty((_count(by_row, rows), 5), np.int64),
        0,
        len(rows) == len(by_row),
    )
    for i in range(len(rows)):
        is_everyone &= rows[i] == i
    for own in range(len(found) if is_everyone else 0):  # far faster than following the links
        found[own, 0], found[own, 1] = own, lists[own, OWNER] >> 32
    for i in range(0 if is_everyone else len(rows)):
        following = by_row[rows[i], FIRST]
        while following:
            found[count, 0], found[count, 1] = following - 1, i
            following, count = lists[following - 1, NEXT], count + 1
    count = 0
    for each in range(len(found)):
        code = lists[found[each, 0], OWNER] & LOW
        option = code if code < len(codes) and codes[code] == code else 0
        while option < len(codes) and codes[option] != code:
            option += 1
        found[count, 0], found[count, 1], found[count, 2] = found[each, 0], found[each, 1], option
        count += option < len(codes)
    return found[:count]


@compiled
def drop(lists: Array, events: Array, which: Array, first_time: int) -> None:
    """Drop from some lists the events of a time and later. They are always the last."""
    for own in which:
        start = lists[own, START] - 1
        while lists[own, LENGTH] and events[start + lists[own, LENGTH], STAMP] & LOW >= first_time:
            lists[own, LENGTH] -= 1


@compiled
def lists_by_row(lists: Array, by_row: Array, rows: Array) -> Array:
    """Return all the lists of some rows."""
    found, count = np.empty(_count(by_row, rows), np.int64), 0
    for row in rows:
        following = by_row[row, FIRST]
        while following:
            found[count], following = following - 1, lists[following - 1, NEXT]
            count += 1
    return found


@compiled
def _count(by_row: Array, rows: Array) -> int:
    count = 0
    for row in rows:
        count += by_row[row, LISTS]
    return count
