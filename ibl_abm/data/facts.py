"""What a replay must know of the trials, beyond the table that users see.

Each fact is a column that `to_frame` leaves out. So it stays with its rows when tables are
filtered, joined or saved, even as CSV. A blank means that the fact does not hold for that row.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError

PRIOR = "ibl_prior"  # for policies that set none
SITUATION = "ibl_situation"  # the names of the attributes that were seen, as a JSON list
DELAYED = "ibl_delayed"  # whether outcomes were shown late
TOLD = "ibl_told"  # whether instances were put into memory
PLANNED = "ibl_planned"  # the number of trials that there could have been, had it not ended early
OBSERVED = "ibl_observed"  # whether people remembered what others got
POPULATION = "ibl_population"  # the same number for all who may have influenced each other
OPTIONS = "ibl_options"  # in CSV alone: all the options in order, as a JSON list
PAYOFF = "payoff_"  # starts the name of a visible column: what an option would have paid, unseen

FACTS = (PRIOR, SITUATION, DELAYED, TOLD, PLANNED, OBSERVED, POPULATION, OPTIONS)


def situation_fact(names: Sequence[str]) -> Array:
    """Return the column that says of every row that it had these attributes."""
    return np.full((1, 1), json.dumps(list(names), ensure_ascii=False), object)


def attributes_in(cell: object) -> list[str]:
    """Return the attributes that a cell of that column names."""
    try:
        return [str(name) for name in json.loads(cell)] if isinstance(cell, str) else []
    except TypeError, ValueError:
        raise InputError(
            f'The column {SITUATION} has {cell!r}. Give a list of columns, such as ["size"].'
        ) from None


def from_format_1(info: Mapping[str, Any]) -> dict[str, Array]:
    """Return the facts of a stored table from its `info`, where format 1 kept them."""
    values = {
        PRIOR: info.get("task_prior", info.get("prior")),
        DELAYED: info.get("delayed"),
        TOLD: info.get("told"),
        PLANNED: info.get("trials"),
    }
    facts = {name: np.full((1, 1), value) for name, value in values.items() if value is not None}
    return facts | ({SITUATION: situation_fact(names)} if (names := info.get("attributes")) else {})
