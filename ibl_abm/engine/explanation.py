"""Why one participant chose as it did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.core.display import Displayed, Table
from ibl_abm.core.errors import InputError
from ibl_abm.core.stacking import one_of
from ibl_abm.engine.choices import Decision
from ibl_abm.engine.history import Option
from ibl_abm.engine.policy import Policy

_MOST_TIMES = 5


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Displayed):
    """How one participant made one decision. Print an explanation to see all its parts.

    Attributes:
        trial: The number of the trial, counting from 1.
        choice: The option that the policy chose, or that a design forced.
        forced: Whether a design forced the choice.
        policy: The policy that chose, with this participant's own value of each trait.
        situation: The attributes that the participant saw, by name; empty if there were none.
        probabilities: The probability of each open option, given this trial's noise.
        inertia: Whether inertia made the choice. It is None if the policy changed the probabilities
            after it applied inertia, so that the answer is not known.
        blended_values: The blended value of each open option; empty if the policy does not blend.
        temperature: The temperature of the blending; None if the policy does not blend.
        instances: A table of the instances that were blended. It has the option, attributes and
            outcome of each, whether it `is_prior`, and its `times_seen`. The `activation` is the
            sum of the `base_level`, any mismatch terms and the `noise_term`, and it gives the
            `retrieval_probability`. The times are None if a credit rule or a late outcome has
            changed the instance since the decision.
        quantities: All other quantities that the policy published, by name.
    """

    trial: int
    choice: Option
    forced: bool
    policy: Policy
    situation: dict[str, Any]
    probabilities: dict[Option, float]
    inertia: bool | None
    blended_values: dict[Option, float]
    temperature: float | None
    instances: pd.DataFrame
    quantities: dict[str, Any]

    def parts(self) -> Iterator[str | Table]:
        """Yield the lines and tables that are shown when the explanation is printed."""
        how = " by inertia" if self.inertia and not self.forced else ""
        verb = "had to take" if self.forced else "chose"
        yield f"Trial {self.trial}: {verb} {self.choice!r}{how}"
        shown = {
            "situation": self.situation,
            "probabilities": self.probabilities,
            "blended values": self.blended_values,
            "temperature": self.temperature,
        }
        for name, value in (shown | self.quantities).items():
            if value is not None and value != {}:
                yield f"{name}: {_format(value)}"
        if len(table := self.instances):
            times = list(map(_times, table["times_seen"], table["is_prior"], strict=True))
            yield Table(table.assign(times_seen=times).drop(columns="is_prior"))


def explain(decisions: Sequence[Decision], row: int, noise: bool) -> Explanation:
    """Explain a row's part in the last decisions, with or without the activations' random term."""
    for decision in decisions:
        if (i := decision.batch.cohort.place_of(row)) is not None:
            return _explain(decision, i, noise)
    raise InputError("There is no decision to explain yet. Take a step first, or call choose().")


def _explain(decision: Decision, i: int, noise: bool) -> Explanation:
    batch, is_open = decision.batch, decision.is_open
    row = batch.cohort.rows[i]
    offered = [name for at, name in enumerate(batch.options) if is_open is None or is_open[at, row]]

    def of_row(values: Any) -> Any:
        values = np.asarray(values)
        if values.ndim == 2:
            return {name: values.item(batch.index(name), i) for name in offered}
        return values.item(i if values.ndim else 0)

    quantities = {name: of_row(values) for name, values in decision.quantities.items()}
    blended_values, instances = quantities.pop("blended_values", {}), pd.DataFrame()
    if blend := next(iter(batch.blends.values()), None):
        if not noise:
            blend = blend.without_noise
            blended_values = of_row(blend.values)
        instances = blend.instances(i)
        instances = instances[instances["option"].isin(offered)].reset_index(drop=True)
    inertia = quantities.pop("inertia")
    return Explanation(
        trial=batch.run_trial,
        choice=batch.options[decision.choices[i]],
        forced=of_row(batch.forced),
        policy=one_of(decision.policy, i),
        situation={name: of_row(values) for name, values in batch.situation.items()},
        probabilities=quantities.pop("probabilities"),
        inertia=None if np.isnan(inertia) else bool(inertia),
        blended_values=blended_values,
        temperature=blend.temperature(i) if blend else None,
        instances=instances,
        quantities=quantities,
    )


def _times(times: tuple[int, ...] | None, is_prior: bool) -> str:
    """Return the latest times, which weigh most, and how many there are."""
    if is_prior:
        return "0 (prior)"
    if times is None or len(times) <= _MOST_TIMES:
        return " ".join(map(str, times or "?"))
    return f"... {' '.join(map(str, times[1 - _MOST_TIMES :]))} ({len(times)} times)"


def _format(value: Any) -> str:
    if isinstance(value, dict):
        gap = " " if all(isinstance(option, str) for option in value) else " = "
        return ", ".join(f"{option}{gap}{_format(number)}" for option, number in value.items())
    return f"{value:.4g}" if isinstance(value, float) else str(value)
