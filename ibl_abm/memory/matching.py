"""How well instances fit the situation in which they are recalled.

An attribute without a similarity must match exactly. One with a similarity S and a weight w adds
mismatch * w * (S - 1) to the activation.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ibl_abm.arrays import Array, Floats, PerRow
from ibl_abm.errors import InputError, unknown
from ibl_abm.memory.situations import Situations, Vocabulary
from ibl_abm.similarity import Linear, Vectorised, equality

OPTION = "option"
"""With a similarity under this name, an option's instances are blended for the others too."""

_ROUNDING = 1e-9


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
        self._asked: dict[str, Callable[[int], float]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_asked": {}}

    def exact(self, stored: Array, probe: Array) -> Array | None:
        """Return whether each pair agrees on all attributes without a similarity; None if none."""
        names, codes = self._situations.names, self._situations.codes
        for name in self._recall.similarity.keys() - {*names, OPTION}:
            raise unknown("attribute", name, names, "similarity")
        exact = [at for at, name in enumerate(names) if name not in self._recall.similarity]
        if len(exact) == len(names):
            agree: Array = stored == probe
        elif exact:
            agree = np.logical_and.reduce([codes[stored, at] == codes[probe, at] for at in exact])
        else:
            return None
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

    def _similarities(self, name: str, vocabulary: Vocabulary, a: Array, b: Array) -> Floats:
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
        if name not in self._asked:
            self._asked[name] = lru_cache(2**18)(partial(_ask, function, name, vocabulary))
        which, distinct = pd.factorize(a.astype(np.int64) << 32 | b)
        answers: Floats = np.fromiter(map(self._asked[name], distinct.tolist()), float)[which]
        return answers


def _ask(function: Callable[[Any, Any], Any], name: str, vocabulary: Vocabulary, pair: int) -> Any:
    a, b = divmod(pair, 2**32)
    answer = function(vocabulary.given(a), vocabulary.given(b))
    if type(answer) is not float and not isinstance(answer, Real | np.bool_):
        raise _not_similarity(name, vocabulary, a, b, answer)
    return answer


def _not_similarity(name: str, vocabulary: Vocabulary, a: int, b: int, found: Any) -> InputError:
    return InputError(
        f"the similarity of {name!r} is {found!r} for {vocabulary.given(a)!r} and "
        f"{vocabulary.given(b)!r}. Keep it from 0 to 1; for Linear, widen the span."
    )
