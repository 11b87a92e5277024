"""The start of a trial: problems show situations, and say which options are open."""

from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError, unknown
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.errors import blamed
from ibl_abm.engine.history import History
from ibl_abm.engine.population import Population
from ibl_abm.engine.scene import Scene, coded, scene_of


def present(history: History, population: Population, looks_ahead: bool = False) -> None:
    """Draft the next trial's situations and open options, if some problem `presents` any."""
    trial, situations = history.completed + 1, history.memory.situations
    if not (population.presents or situations.names or history.open or history.offered is not None):
        return
    batches, codes, hidden = list[Any](), dict[str, Array](), set[str]()
    try:
        for problem, cohort in population.problems.cohorts():
            batch = Batch(cohort, trial).before_choices()
            batch.looks_ahead = looks_ahead
            given = problem.situations(batch)
            own = coded(situations, {} if given is None else given, batch.options, batch.size)
            if batches and own.keys() != codes.keys():
                raise InputError(
                    f"its situation has {list(own)}, and other problems' have {list(codes)}. "
                    "Give all problems the same attributes."
                )
            codes = own if batch.size == history.rows else _merged(codes, own, batch)
            hidden.update(problem.hidden)
            batches.append((problem, batch))
        if codes and not hidden <= codes.keys():
            raise unknown("attribute", min(hidden - codes.keys()), codes, "hidden")
        if codes:  # what is open may depend on the situation
            history.scenes[trial] = Scene(codes, hidden, None)
        is_open = population.role_offers()
        for problem, batch in batches:
            if (offers := problem.offers(batch)) is not None:
                if is_open is None:
                    is_open = np.ones((len(history.options), history.rows), bool)
                is_open[:, batch.cohort.index] &= _checked(offers, batch, is_open)
        if history.offered is not None:
            is_open = history.offered[trial - 1] & (True if is_open is None else is_open)
            if not is_open.any(axis=0).all():
                raise InputError(
                    "the problem closes every option that the data offer on this trial. "
                    "Leave one open."
                )
        if is_open is not None and not is_open.all():
            history.open[trial] = is_open
        scene = scene_of(situations, codes, history.options, history.open.get(trial), hidden)
    except Exception as error:
        raise blamed(error, problem, trial) from error.__cause__
    if codes:
        history.scenes[trial] = scene


def _merged(codes: dict[str, Array], own: dict[str, Array], batch: Batch) -> dict[str, Array]:
    """Return the codes of all rows, with those of one batch filled in."""
    for name, values in own.items():
        held = codes.get(name, np.zeros((1, batch.cohort.history.rows), np.int32))
        codes[name] = held.repeat(len(values), axis=0) if len(held) < len(values) else held
        codes[name][:, batch.cohort.index] = values
    return codes


def _checked(offers: Any, batch: Batch, of_roles: Array) -> Any:
    is_open = (batch.by_option(offers) > 0) & of_roles[:, batch.cohort.index]
    if (stuck := ~is_open.any(axis=0)).any():
        number = batch.cohort.id_of(stuck.argmax())
        raise InputError(f"participant {number} has no open option. Leave at least one open.")
    return is_open
