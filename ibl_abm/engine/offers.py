"""The start of a trial: problems show situations, and say which options are open."""

from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError
from ibl_abm.engine.batch import Batch
from ibl_abm.engine.errors import blamed
from ibl_abm.engine.history import History
from ibl_abm.engine.population import Population
from ibl_abm.engine.scene import coded, scene_of


def present(history: History, population: Population) -> None:
    """Draft the next trial's situations and open options, if some problem `presents` any."""
    trial, situations = history.completed + 1, history.memory.situations
    if not (population.presents or situations.names or history.open or history.offered is not None):
        return
    cohorts, of_role = population.problems.cohorts(), population.role_offers()
    shape = (len(history.options), history.rows)
    is_open, codes, hidden = np.ones(shape, bool), dict[str, Array](), set[str]()
    try:
        for number, (problem, cohort) in enumerate(cohorts):
            batch = Batch(cohort, trial).before_choices()
            given = problem.situations(batch)
            own = coded(situations, {} if given is None else given, batch.options, batch.size)
            if number and own.keys() != codes.keys():
                raise InputError(
                    f"its situation has {list(own)}, and other problems' have {list(codes)}. "
                    "Give all problems the same attributes."
                )
            for name, values in own.items():
                held = codes.get(name, np.zeros((1, history.rows), np.int32))
                codes[name] = held.repeat(len(values), axis=0) if len(held) < len(values) else held
                codes[name][:, cohort.index] = values
            hidden.update(problem.hidden)
            is_open[:, cohort.index] = _checked(problem.offers(batch), batch)
        if population.roles and not (is_open := is_open & of_role).any(axis=0).all():
            row = int(is_open.any(axis=0).argmin())
            raise InputError(
                f"participant {history.places.id_of(row)} has no open option that its role can "
                "choose. Leave at least one open."
            )
        if history.offered is not None:
            is_open &= history.offered[trial - 1]
            if not is_open.any(axis=0).all():
                raise InputError(
                    "the problem closes every option that the data offer on this trial. "
                    "Leave one open."
                )
        if not is_open.all():
            history.open[trial] = is_open
        scene = scene_of(situations, codes, history.options, history.open.get(trial), hidden)
    except Exception as error:
        raise blamed(error, problem, trial) from error.__cause__
    if codes:
        history.scenes[trial] = scene


def _checked(offers: Any, batch: Batch) -> Any:
    if offers is None:
        return True
    is_open = batch.by_option(offers) > 0
    if (stuck := ~is_open.any(axis=0)).any():
        number = batch.cohort.id_of(stuck.argmax())
        raise InputError(f"participant {number} has no open option. Leave at least one open.")
    return is_open
