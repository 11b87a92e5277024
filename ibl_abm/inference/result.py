"""The result of `fit`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ibl_abm.core.display import Displayed, Table
from ibl_abm.core.distributions import shown
from ibl_abm.inference.likelihood.assignment import Fitted
from ibl_abm.inference.likelihood.replay import APPROXIMATE


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Displayed, Fitted):
    """The result of `fit`: the fitted values, how well they fit, and how certain they are.

    Print the result to see a summary. You can pass it to `replay` or `simulate_like` in place of a
    policy.

    A fit of a population gives a `PopulationFit`, which has further attributes.

    Attributes:
        by: The column for whose values separate fits were made, "population", or None.
        table: A DataFrame with one row for each fit. It has a column for each fitted parameter, and
            the columns `log_likelihood`, `aic`, `bic` and `choices` (the number of choices).
            `converged` says whether a further search confirmed the best values. `at_bound` names
            the parameters that ended at an end of their range. If intervals were computed, columns
            such as `decay_low` and `decay_high` give the 95% intervals, and `ridge` names the
            parameters that the data determine only in combination.
        policy: The policy with the fitted values, including its prior and any fitted lapse. It is a
            `PolicyBy` if the values differ between people or conditions.
        parameters: The names of the columns of `table` that hold fitted values.
        differences: A DataFrame of the differences between the levels of each parameter named in
            `differs`, with their intervals. It is empty without `differs` or without intervals.
        failures: The error message of each fit that failed, by participant or other value of `by`.
        settings: The seed and the number of draws, and also the lapse and the prior if they were
            fixed.
        conditions: The arguments that `replay` needs to compute the same log-likelihood again.
        gaps: Sentences that explain why a value or an interval is missing from `table`, or what
            else limits the fit.
        approximate: Whether the likelihood is only approximate. This happens when the policy's
            state depends on its own earlier noise.
        interrupted: Whether you stopped the fitting early with Ctrl-C.
        method: How the fit was made. The report uses it to fit parts of the data in the same way.
    """

    by: str | None
    table: pd.DataFrame
    policy: Any
    parameters: list[str]
    differences: pd.DataFrame
    failures: dict[Any, str]
    settings: dict[str, Any]
    conditions: dict[str, Any]
    gaps: list[str]
    approximate: bool
    interrupted: bool
    method: Any = field(default=None, kw_only=True)

    @property
    def converged(self) -> bool:
        """Whether every search is finished, and its best values were confirmed."""
        return not self.interrupted and bool(self.table["converged"].all())

    @property
    def summary(self) -> pd.DataFrame:
        """A DataFrame that summarises the fitted values, with one row for each parameter.

        For a single fit, a row gives the estimate and any 95% interval. For several fits, a row
        gives the median and the quartiles. The columns `at_bound` and `ridge` count the fits in
        which the parameter was marked in this way.
        """
        table, rows = self.table, {}
        for name in self.parameters:
            if len(table) == 1:
                ends = {
                    end: table[f"{name}_{end}"][0]
                    for end in ("low", "high")
                    if f"{name}_low" in table
                }
                rows[name] = {"estimate": table[name][0], **ends}
            else:
                low, middle, high = table[name].quantile([0.25, 0.5, 0.75])
                rows[name] = {"median": middle, "lower quartile": low, "upper quartile": high}
            for flag in table.columns.intersection(["at_bound", "ridge"]):
                rows[name][flag] = sum(name in re.split("; | ~ ", text) for text in table[flag])
        return pd.DataFrame.from_dict(rows, orient="index")

    @property
    def cautions(self) -> list[str]:
        """The warnings to read before you use the fitted values, as a list of sentences."""
        flags = self.table.reindex(columns=["at_bound", "ridge"], fill_value="") != ""
        return [
            *["Interrupted: this is what was done so far."] * self.interrupted,
            *(f"The fit of {key} failed: {error}" for key, error in self.failures.items()),
            *[APPROXIMATE] * self.approximate,
            *self.gaps,
            *[self._unconverged()] * (not self.converged and not self.interrupted),
            *["A value at a bound is where the search was stopped."] * int(flags["at_bound"].any()),
            *["On a ridge, several combinations of values fit about equally well."]
            * int(flags["ridge"].any()),
        ]

    def _unconverged(self) -> str:
        return (
            f"Not converged: in {(~self.table['converged']).sum()} of {len(self.table)} fits, "
            "the last search still found better values. Free fewer parameters, or give more starts."
        )

    @property
    def _settings(self) -> str:
        return ", ".join(f"{name} {shown(value)}" for name, value in self.settings.items())

    def parts(self) -> Iterator[str | Table]:
        """Yield the lines of text and the tables that are shown when the result is printed."""
        count, totals = (
            len(self.table),
            self.table[["log_likelihood", "aic", "bic", "choices"]].sum(),
        )
        yield (
            f"{count} fit{'s' * (count != 1)} to {totals['choices']:,.0f} choices: log-likelihood "
            f"{totals['log_likelihood']:,.1f}, AIC {totals['aic']:,.1f}, BIC {totals['bic']:,.1f}"
        )
        if self.parameters:
            yield Table(self.summary, "{:.3g}", labelled=True)
        if len(self.differences):
            yield Table(self.differences, "{:.3g}")
        yield self._settings
        yield from self.cautions
