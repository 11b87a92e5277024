"""The compiled loops of `IndexedMemory`.

Each row has a list of events for each option in each situation. A list is an entry of an `Index`,
and its events lie together in two arrays that all lists share.
"""

import math

import numpy as np

from ibl_abm.core.arrays import Array, Floats, compiled
from ibl_abm.core.index import bucket

OWNER, SITUATION, START, LENGTH, ROOM, RANKS, NEXT = range(7)
"""The columns of a list. Its owner is the row times 2**32, plus the option's code. It has so many
different outcomes, which are ranked from 0. The row's next list is numbered from 1."""

TIME, RANK, COUNT = range(3)
"""The columns of an event, beside its outcome."""

FIRST, LAST, LISTS = range(3)
"""The columns of a row: its first and its last list, numbered from 1, and how many it has."""

ADD, REPLACE, REPLACE_ALL = range(3)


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
    amounts: Floats,
    end: int,
    which: Array,
    times: Array,
    outcomes: Floats,
    counts: Array,
    how: int,
    first: int,
) -> tuple[int, int, float]:
    """Add an event to each of some lists, or change the outcome of the event of that time.

    Return how many were done before room ran out, where the events end, and the highest outcome.
    """
    highest = -math.inf
    for i in range(first, len(which)):
        if which[i] < 0 or np.isnan(outcomes[i]):
            continue
        own, time, outcome = lists[which[i]], times[i % len(times)], outcomes[i]
        at = own[START] + (own[LENGTH] if how == ADD else 0)
        while at < own[START] + own[LENGTH] and events[at, TIME] != time:
            at += 1
        if at == own[START] + own[LENGTH]:
            if own[LENGTH] == own[ROOM]:
                if end + 2 * own[ROOM] + 2 > len(amounts):
                    return i, end, highest
                for old in range(own[LENGTH]):
                    amounts[end + old] = amounts[own[START] + old]
                    for column in range(3):
                        events[end + old, column] = events[own[START] + old, column]
                own[START], own[ROOM] = end, 2 * own[ROOM] + 2
                at, end = end + own[LENGTH], end + own[ROOM]
            events[at, TIME], events[at, RANK] = time, -1
            events[at, COUNT] = counts[i] if len(counts) else 1
            own[LENGTH] += 1
        highest = max(highest, outcome)
        if how == REPLACE_ALL:
            for each in range(own[START], own[START] + own[LENGTH]):
                events[each, RANK], amounts[each] = 0, outcome
            own[RANKS] = 1
        elif events[at, RANK] < 0 or amounts[at] != outcome:
            _rank(own, events, amounts, at, outcome)
    return len(which), end, highest


@compiled
def _rank(own: Array, events: Array, amounts: Floats, at: int, outcome: float) -> None:
    """Give an event an outcome, and the rank of that outcome. The ranks in use have no gaps."""
    old, new, is_shared = events[at, RANK], own[RANKS], False
    for other in range(own[START] + own[LENGTH] - 1, own[START] - 1, -1):
        if other != at:
            new = events[other, RANK] if amounts[other] == outcome else new
            is_shared |= events[other, RANK] == old
            if new < own[RANKS] and (is_shared or old < 0):
                break
    events[at, RANK], amounts[at] = new, outcome
    own[RANKS] = max(own[RANKS], new + 1)
    if old >= 0 and not is_shared:
        own[RANKS] -= 1
        for other in range(own[START], own[START] + own[LENGTH]):
            events[other, RANK] -= events[other, RANK] > old


@compiled
def find(
    table: Array,
    lists: Array,
    by_row: Array,
    rows: Array,
    codes: Array,
    probes: Array,
    is_open: Array,
    only_matching: bool,
    has_general: bool,
) -> tuple[Array, Array]:
    """Return the lists that count, and for each option the number of ranks that any row needs.

    Each list comes with its row's place among these, and the slot of its first rank.
    """
    options, count = len(codes), 0
    used, ranks = np.ones(options, np.int64), np.empty(options, np.int64)
    most = 2 * options * len(rows) if only_matching else by_row[rows, LISTS].sum()
    found = np.empty((most, 3), np.int32)
    for i in range(len(rows)):
        row = np.int64(rows[i])
        following = by_row[row, FIRST]
        for option in range(options):
            ranks[option] = 1
        for turn in range((1 + has_general) * options if only_matching else by_row[row, LISTS]):
            if only_matching:  # each option in this situation, and then in no situation
                option = turn if turn < options else turn - options
                situation = probes[min(option, len(probes) - 1), i] if len(probes) else 0
                if (len(is_open) and not is_open[option, i]) or (turn >= options and not situation):
                    continue
                owner = (row << 32) + codes[option]
                own = np.int64(table[bucket(table, lists, owner, situation * (turn < options))])
            else:
                own, following = following - 1, lists[following - 1, NEXT]
                code, option = lists[own, OWNER] & 0xFFFFFFFF, 0
                while option < options and codes[option] != code:
                    option += 1
            if own >= 0 and option < options:
                found[count, 0], found[count, 1] = own, i
                found[count, 2], count = ranks[option] * options + option, count + 1
                ranks[option] += lists[own, RANKS]
                used[option] = max(used[option], ranks[option])
    return found[:count], used


@compiled
def gather(
    found: Array,
    used: Array,
    lists: Array,
    events: Array,
    amounts: Floats,
    time: int,
    born: Array,
    weights: Floats,
    which: Array,
) -> tuple[Floats, Floats, Array]:
    """Return the strengths, outcomes and situations of the instances found, by slot and row."""
    options = len(used)
    shape = (used.max() * options, len(which))
    strengths, outcomes = np.zeros(shape), np.full(shape, np.nan)
    ids = np.zeros(shape, np.int32)
    for i in range(len(which)):
        for option in range(options):
            strengths[option, i] = weights[which[i], max(time - born[i], 1)]
    totals, examples = np.zeros(used.max()), np.zeros(used.max(), np.int64)
    for hit in range(len(found)):
        own, i, slot = lists[found[hit, 0]], found[hit, 1], found[hit, 2]
        by_age = weights[which[i]]
        for at in range(np.uint64(own[START]), np.uint64(own[START] + own[LENGTH])):
            rank = np.uint32(events[at, RANK])
            totals[rank] += by_age[np.uint64(max(time - events[at, TIME], 0))] * events[at, COUNT]
            examples[rank] = at
        for each in range(own[RANKS]):
            strengths[slot, i], outcomes[slot, i] = totals[each], amounts[examples[each]]
            ids[slot, i], totals[each], slot = own[SITUATION], 0.0, slot + options
    return strengths, outcomes, ids


@compiled
def drop(lists: Array, events: Array, which: Array, first_time: int) -> None:
    """Drop from some lists the events of a time and later. They are always the last."""
    for number in which:
        own = lists[number]
        while own[LENGTH] and events[own[START] + own[LENGTH] - 1, TIME] >= first_time:
            own[LENGTH] -= 1
        own[RANKS] = 0
        for at in range(own[START], own[START] + own[LENGTH]):
            own[RANKS] = max(own[RANKS], events[at, RANK] + 1)


@compiled
def lists_by_row(lists: Array, by_row: Array, rows: Array) -> Array:
    """Return all the lists of some rows."""
    found, count = np.empty(by_row[rows, LISTS].sum(), np.int64), 0
    for row in rows:
        following = by_row[row, FIRST]
        while following:
            found[count], following = following - 1, lists[following - 1, NEXT]
            count += 1
    return found
