"""The end of a trial, once it is paid: running states move on."""

from collections.abc import Iterable

from ibl_abm.batch import Batch, Rule
from ibl_abm.engine.blame import blamed


def advance_states(batches: Iterable[tuple[Rule, Batch]]) -> None:
    """Give each policy and problem that keeps a state the trial just played."""
    for rule, batch in batches:
        if batch.cohort.states.running:
            try:
                batch.advance_states()
            except Exception as error:
                raise blamed(error, rule, batch.trial) from error.__cause__
