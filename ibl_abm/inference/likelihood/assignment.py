"""A policy for each person or condition."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError
from ibl_abm.engine.policy import Policy, checked_policy
from ibl_abm.inference.likelihood.dataset import Dataset
from ibl_abm.policies.presets import preset


class PolicyBy(Mapping[Hashable, Policy]):
    """A separate policy for each participant, condition or other group of trials.

    A `PolicyBy` works like a dict that cannot be changed: `policies[3]` is the policy for the value
    3. `fit` makes one when the fitted values differ between people or conditions. You can pass one
    to `replay` or `simulate_like` in place of a policy.

    Args:
        columns: The name of the column of the trials that selects the policy, such as
            "participant", or a list of several names.
        policies: A dict from each value of the column to its policy. With several columns, each key
            is a tuple that has one value for each column.

    Attributes:
        columns: The names of the columns, as a tuple.

    Raises:
        InputError: If a value in `policies` is not a policy.
    """

    def __init__(self, columns: str | Sequence[str], policies: Mapping[Any, Policy]) -> None:
        self.columns = (columns,) if isinstance(columns, str) else tuple(columns)
        self._policies = {
            key: checked_policy(x, f"The policy of {key!r}") for key, x in policies.items()
        }

    def __getitem__(self, key: Hashable) -> Policy:
        return self._policies[key]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._policies)

    def __len__(self) -> int:
        return len(self._policies)

    def __repr__(self) -> str:
        return f"<{len(self)} policies, by {' and '.join(self.columns)}>"


class Fitted:
    """The result of a fit, which stands for its policy.

    Attributes:
        conditions: The arguments of `replay` under which the fit's likelihood was worked out.
    """

    policy: Any
    conditions: dict[str, Any]

    def assigned(self, data: Dataset) -> tuple[list[Policy], Array]:
        """Return the policies for some trials, and which of them each row has."""
        return assigned(self.policy, data)


Assignment = Policy | PolicyBy | Fitted | str


def keys_in(data: Dataset, names: Sequence[str]) -> list[Any]:
    """Return each row's key in a `PolicyBy` that has these columns."""
    columns = [data.by_row(name).tolist() for name in names]
    return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))


def in_use(policies: Sequence[Policy], which: Array, data: Dataset) -> tuple[list[Policy], Array]:
    """Keep only the policies of the rows that count. Any other row gets one of those."""
    own = np.where(data.counted, which, which[data.counted][0])
    used, places = np.unique(own, return_inverse=True)
    return [policies[place] for place in used], places


def assigned(policy: Assignment, data: Dataset) -> tuple[list[Policy], Array]:
    """Return the policies, and which of them each row has."""
    if isinstance(policy, Fitted):
        return policy.assigned(data)
    if not isinstance(policy, PolicyBy):
        one = preset(policy) if isinstance(policy, str) else checked_policy(policy, "The policy")
        return [one], np.zeros(len(data.ids), int)
    keys, counted = keys_in(data, policy.columns), data.counted
    places = {
        key: place
        for place, key in enumerate(
            dict.fromkeys(x for x, on in zip(keys, counted, strict=True) if on)
        )
    }
    if lacking := places.keys() - policy.keys():
        raise InputError(
            f"There is no policy for {' and '.join(policy.columns)} {lacking.pop()!r}. "
            "Leave those trials out, with trials.where(...)."
        )
    return [policy[key] for key in places], np.array([places.get(key, 0) for key in keys])
