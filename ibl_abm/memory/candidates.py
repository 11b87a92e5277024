"""The instances that take part in one trial's blending."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array, Floats, compiled
from ibl_abm.memory.matching import Matcher, Pairs

_NO_IDS = np.empty((0, 0), np.int32)


@dataclass
class Candidates:
    """Arrays by slot and row, laid out as in `DenseMemory`. A strength of 0 leaves an instance out.

    Attributes:
        used: For each option, the number of ranks in use.
        situations: The instances' ids; None if none has a situation.
        probes: This trial's ids by row, in one line or one for each option; None if it has none.
        sources: The option that each slot's instances belong to.
        penalties: The sum of w * (S - 1); None without partial matching.
    """

    strengths: Floats
    outcomes: Floats
    used: Array
    situations: Array | None
    probes: Array | None
    sources: Array | None = None
    penalties: Floats | None = None

    def merge_prior(self, prior: Floats) -> None:
        """Make one instance of the prior and an equal outcome in this same situation."""
        ids = _NO_IDS if self.situations is None else self.situations
        probes = _NO_IDS if self.probes is None else np.ascontiguousarray(self.probes)
        _merge(self.strengths, self.outcomes, len(self.used), prior, ids, probes)

    def drop_prior(self) -> None:
        """Leave out the prior wherever an option has another instance."""
        by_rank = self._by_rank(self.strengths)
        by_rank[0] *= ~by_rank[1:].any(axis=0)

    def share_among_options(self) -> None:
        """Give every option the instances of all. Each keeps its own prior."""
        options = len(self.used)
        rank, option = np.divmod(np.arange(len(self.strengths)), options)
        held = np.flatnonzero((rank > 0) & (rank < self.used[option]))
        slots = np.append(np.arange(options), held.repeat(options))
        self.strengths, self.outcomes = self.strengths[slots], self.outcomes[slots]
        self.situations = None if self.situations is None else self.situations[slots]
        self.used, self.sources = np.full(options, len(held) + 1), slots % options

    def match(self, matcher: Matcher, is_open: Array | None) -> None:
        """Leave out the instances that do not fit, and find the penalties of the rest."""
        by_rank = self._by_rank(self.strengths)
        if is_open is not None:
            by_rank[1:] *= is_open
        cells = np.flatnonzero(by_rank[1:] > 0) + by_rank[0].size
        pairs = self.pairs(cells)
        if (agree := matcher.exact(pairs.stored, pairs.probe)) is not None:
            self.strengths.ravel()[cells[~agree]] = 0
            pairs = self.pairs(cells := cells[agree])
        self.penalties = np.zeros(self.strengths.shape)
        self.penalties.ravel()[cells] = sum(matcher.terms(pairs).values())

    def pairs(self, cells: Array) -> Pairs:
        """Return the instances at these places in the flattened arrays."""
        options, rows = len(self.used), self.strengths.shape[1]
        stored = probe = stored_option = probe_option = np.zeros(len(cells), np.int32)
        if self.situations is not None:
            stored = self.situations.take(cells)
        if self.probes is not None:
            probe = np.tile(self.probes, (len(self.strengths) // len(self.probes), 1)).take(cells)
        if self.sources is not None:
            stored_option, probe_option = self.sources[cells // rows], cells // rows % options
        return Pairs(stored, probe, stored_option, probe_option)

    def _by_rank(self, values: Array) -> Any:
        return values.reshape(-1, len(self.used), values.shape[1])


@compiled
def _merge(
    strengths: Floats, outcomes: Floats, options: int, prior: Floats, ids: Array, probes: Array
) -> None:
    for slot in range(options, len(strengths)):
        option, equal = slot % options, False
        for i in range(len(prior)):  # it is rare, and this search is vectorised
            equal |= outcomes[slot, i] == prior[i]
        for i in range(len(prior) if equal else 0):
            if outcomes[slot, i] == prior[i] and strengths[slot, i] > 0:
                probe = probes[min(option, len(probes) - 1), i] if len(probes) else 0
                if not len(ids) or ids[slot, i] == probe:
                    strengths[slot, i] += strengths[option, i]
                    strengths[option, i] = 0.0
