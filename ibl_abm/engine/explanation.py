"""Why one participant chose as it did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ibl_abm.core.display import Displayed, Table
from ibl_abm.core.errors import InputError
from ibl_abm.engine.choices import Decision
from ibl_abm.engine.history import Option


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Displayed):
    """How one participant made one decision. Print an explanation to see all its parts.

    Attributes:
        trial: The number of the trial, counting from 1.
        choice: The option that the policy chose.
        probabilities: The probability of each open option, given this trial's noise.
        inertia: Whether inertia made the choice. It is None if the policy changed the probabilities
            after it applied inertia, so that the answer is not known.
        blended_values: The blended value of each open option; empty if the policy does not blend.
        instances: A table of the instances that were blended, with the option, attributes, outcome,
            mismatch terms, activation and retrieval probability of each.
        quantities: All other quantities that the policy published, by name.
    """

    trial: int
    choice: Option
    probabilities: dict[Option, float]
    inertia: bool | None
    blended_values: dict[Option, float]
    instances: pd.DataFrame
    quantities: dict[str, Any]

    def parts(self) -> Iterator[str | Table]:
        """Yield the lines and tables that are shown when the explanation is printed."""
        yield f"Trial {self.trial}: chose {self.choice!r}{' by inertia' if self.inertia else ''}"
        shown = {"probabilities": self.probabilities, "blended values": self.blended_values}
        for name, value in (shown | self.quantities).items():
            if value != {}:
                yield f"{name}: {_format(value)}"
        if len(self.instances):
            yield Table(self.instances)


def explain(decisions: Sequence[Decision], row: int, noise: bool) -> Explanation:
    """Explain a row's part in the last decisions, with or without the activations' random term."""
    for decision in decisions:
        rows = decision.batch.cohort.rows
        i = int(rows.searchsorted(np.uint32(row)))
        if i < len(rows) and rows[i] == row:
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
    if batch.blends:
        blend = next(iter(batch.blends.values()))
        if not noise:
            blend = blend.without_noise
            blended_values = of_row(blend.values)
        instances = blend.instances(i)
        instances = instances[instances["option"].isin(offered)].reset_index(drop=True)
    inertia = quantities.pop("inertia")
    return Explanation(
        trial=batch.run_trial,
        choice=batch.options[decision.choices[i]],
        probabilities=quantities.pop("probabilities"),
        inertia=None if np.isnan(inertia) else bool(inertia),
        blended_values=blended_values,
        instances=instances,
        quantities=quantities,
    )


def _format(value: Any) -> str:
    if isinstance(value, dict):
        gap = " " if all(isinstance(option, str) for option in value) else " = "
        return ", ".join(f"{option}{gap}{_format(number)}" for option, number in value.items())
    return f"{value:.4g}" if isinstance(value, float) else str(value)
