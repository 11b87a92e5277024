"""A memory of one's own choices, in which each choice is an instance with what led up to it.

What is true or false of each choice is kept in the bits of a number, with the latest choice lowest.
"""

import numpy as np

from ibl_abm.core.arrays import Array, Floats, compiled, span
from ibl_abm.core.simd import log, use_wide_vectors
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.batch.state import State

SPAN = 32  # choices; older ones are forgotten
DECAY = 0.8
MISMATCH = 0.3  # what is left of an instance's strength, for each way in which it differs from now

_TILE = 448  # rows, which stay in the fastest cache
_STRENGTHS = np.arange(1.0, SPAN + 1) ** -DECAY


def no_choices(batch: Batch) -> State:
    """Return an empty memory. `choices` is by age and row, with the latest choice first."""
    depth = SPAN + 2 if len(batch.options) > 2 else 1  # only `successors` looks further back
    bits = dict.fromkeys(("decided", "stayed", "poor"), np.zeros(batch.size, np.uint64))
    return bits | {"choices": np.full((depth, batch.size), -1, np.int16)}


def with_choice(state: State, batch: Batch, is_poor: Array) -> State:
    """Return the memory with this trial's choice, and with whether its outcome was poor."""
    choice, last = np.asarray(batch.choice), state["choices"][0]
    latest = {"decided": ~batch.forced & (last >= 0), "stayed": choice == last, "poor": is_poor}
    bits = {name: state[name] << 1 | own for name, own in latest.items()}
    return bits | {"choices": np.vstack([choice, state["choices"][:-1]])}


def odds_of_staying(state: State) -> Floats:
    """Return by row half the log odds with which the person stayed on occasions like this one."""
    ages = min(int(state["decided"].max()).bit_length(), SPAN)
    return _odds(state["decided"], state["stayed"], state["poor"], ages)


def successors(state: State, options: int) -> Floats:
    """Return by option and row the log of how favoured each was, in switches from the last one."""
    return _successors(state["choices"], state["decided"] & ~state["stayed"], options)


@compiled
def _bit(bits: np.uint64, age: int) -> bool:
    return bool(bits & (np.uint64(1) << np.uint64(age)))


@compiled
def _odds(decided: Array, stayed: Array, poor: Array, ages: int) -> Floats:
    use_wide_vectors()
    stays, switches = np.full(len(decided), 0.5), np.full(len(decided), 0.5)
    for age in range(ages):
        strength = _STRENGTHS[age]
        for i in range(len(decided)):
            weight = strength if _bit(decided[i], age) else 0.0
            weight *= 1.0 if _bit(poor[i], age + 1) == _bit(poor[i], 0) else MISMATCH
            weight *= 1.0 if _bit(stayed[i], age + 1) == _bit(stayed[i], 0) else MISMATCH
            stays[i] += weight if _bit(stayed[i], age) else 0.0
            switches[i] += 0.0 if _bit(stayed[i], age) else weight
    for i in range(len(decided)):
        stays[i] = 0.5 * log(stays[i] / switches[i])
    return stays


@compiled
def _successors(choices: Array, switched: Array, options: int) -> Floats:
    use_wide_vectors()
    rows, last, second = len(switched), choices[0], choices[1]
    found, totals, weights = np.ones((options, rows)), np.ones(rows), np.empty(rows)
    for start in range(0, rows, _TILE):
        tile = span(start, min(start + _TILE, rows))
        for age in range(SPAN):
            then, before, earlier = choices[age], choices[age + 1], choices[age + 2]
            strength = _STRENGTHS[age]
            for i in tile:
                weight = strength if (before[i] == last[i]) & _bit(switched[i], age) else 0.0
                weights[i] = weight * (1.0 if earlier[i] == second[i] else MISMATCH)
            for i in tile:
                totals[i] += weights[i]
            for option in range(options):
                own = found[option]
                for i in tile:
                    weight = weights[i] * (options - 1)
                    own[i] += weight if then[i] == option else 0.0
    for option in range(options):
        for i in range(rows):
            found[option, i] = log(found[option, i] / totals[i]) * (option != last[i])
    return found
