"""How well instances fit the situation in which they are recalled.

An attribute without a similarity must match exactly. One with a similarity S and a weight w adds
mismatch * w * (S - 1) to the activation.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ibl_abm.core.arrays import Array, Floats, PerRow
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.memory.similarity import Linear, Vectorised, equality
from ibl_abm.memory.situations import Situations, Vocabulary

OPTION = "option"
"""With a similarity under this name, an option's instances are blended for the others too."""

_ROUNDING = 1e-9
_FEW = 5000


@dataclass(frozen=True, eq=False)
class Recall:
    """How a policy recalls instances, beyond its decay and noise.

    Attributes:
        utility: Applied to outcomes as they are blended.
        prior_stays: If not, the prior counts only for an option with no matching instance.
    """

    utility: Callable[[Floats], Floats] | None = None
    prior_stays: bool = True
    mismatch: PerRow = 0.0
    similarity: Mapping[str, Callable[[Any, Any], Any]] = field(default_factory=dict)
    weights: Mapping[str, float] = field(default_factory=dict)

    def for_every(self, step: int) -> Recall:
        """Return it for the first of every so many rows, which are all alike."""
        if step == 1:
            return self
        whole, mismatch = self.utility, np.asarray(self.mismatch)
        utility = whole and (lambda outcomes: whole(outcomes.repeat(step, axis=-1))[..., ::step])
        return replace(
            self, utility=utility, mismatch=mismatch[::step] if mismatch.ndim else mismatch
        )


class Pairs(NamedTuple):
    """Instances, each beside the option and the situation that it is recalled for."""

    stored: Array
    probe: Array
    stored_option: Array
    probe_option: Array


class Matcher:
    """Compares situations. It remembers what users' functions said, since those are slow."""

    def __init__(self, situations: Situations, options: Sequence[Hashable], recall: Recall) -> None:
        self._situations, self._recall = situations, recall
        self._options = Vocabulary(OPTION)
        self._options.codes(options)
        self._known: dict[str, dict[int, float]] = {}

    def exact(self, stored: Array, probe: Array) -> Array | None:
        """Return whether each pair agrees on all attributes without a similarity; None if none."""
        names, codes = self._situations.names, self._situations.codes
        if strangers := self._recall.similarity.keys() - {*names, OPTION}:
            name = min(strangers)
            raise unknown("attribute", name, names, "similarity")
        exact = [at for at, name in enumerate(names) if name not in self._recall.similarity]
        if not exact:
            return None
        agree = np.logical_and.reduce([codes[stored, at] == codes[probe, at] for at in exact])
        result: Array = agree | (stored == 0)
        return result

    def terms(self, pairs: Pairs) -> dict[str, Floats]:
        """Return w * (S - 1) for each pair, by attribute."""
        situations, terms = self._situations, {}
        # An instance without a situation fits as one of this very situation would.
        stored = (
            pairs.stored
            if pairs.stored.all()
            else np.where(pairs.stored, pairs.stored, pairs.probe)
        )
        for name in self._recall.similarity:
            if name == OPTION:
                vocabulary, a, b = self._options, pairs.probe_option, pairs.stored_option
            else:
                codes = situations.codes.ravel()[situations.names.index(name) :]
                vocabulary, width = situations.vocabulary(name), len(situations.names)
                a, b = codes.take(pairs.probe * width), codes.take(stored * width)
            similar = self._similarities(name, vocabulary, a, b)
            if len(a) and not (similar.min() >= -_ROUNDING and similar.max() <= 1 + _ROUNDING):
                i = np.flatnonzero(~(abs(similar - 0.5) <= 0.5 + _ROUNDING))[0]
                raise _not_similarity(name, vocabulary, a[i], b[i], similar[i].item())
            terms[name] = self._recall.weights.get(name, 1) * (similar - 1)
        return terms

    def _similarities(self, name: str, vocabulary: Vocabulary, a: Array, b: Array) -> Any:
        function = self._recall.similarity[name]
        if function is equality or not len(a):
            return np.equal(a, b).astype(float)
        if isinstance(function, Linear) and not vocabulary.numeric:
            raise InputError(
                f"Linear needs numbers, and {name!r} has other values. Use a function."
            )
        if isinstance(function, Linear | Vectorised):
            found = np.asarray(function(vocabulary.operands(a), vocabulary.operands(b)), float)
            if found.shape != a.shape:
                raise InputError(
                    f"the similarity of {name!r} must return one number for each pair."
                )
            return found
        which, distinct = pd.factorize(a.astype(np.int64) << 32 | b)
        known = self._known.setdefault(name, {})
        # Where nearly every pair is new, looking them up takes longer than asking.
        if len(distinct) > _FEW or len(known) > 200 * _FEW:
            return _asked(function, name, vocabulary, distinct)[which]
        pairs = distinct.tolist()
        if new := [pair for pair in pairs if pair not in known]:
            known.update(zip(new, _asked(function, name, vocabulary, np.array(new)), strict=True))
        return np.array([known[pair] for pair in pairs])[which]


def _asked(
    function: Callable[[Any, Any], Any], name: str, vocabulary: Vocabulary, pairs: Array
) -> Any:
    a, b = np.divmod(pairs, 2**32)
    answers = list(map(function, vocabulary.objects(a), vocabulary.objects(b), strict=True))
    for kind in set(map(type, answers)):
        if not issubclass(kind, Real | np.bool_):
            i = list(map(type, answers)).index(kind)
            raise _not_similarity(name, vocabulary, a[i], b[i], answers[i])
    return np.array(answers, float)


def _not_similarity(name: str, vocabulary: Vocabulary, a: int, b: int, found: Any) -> InputError:
    return InputError(
        f"the similarity of {name!r} is {found!r} for {vocabulary.given(a)!r} and "
        f"{vocabulary.given(b)!r}. Keep it from 0 to 1; for Linear, widen the span."
    )
