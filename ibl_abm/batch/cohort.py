"""The rows behind a batch."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ibl_abm.arrays import Array
from ibl_abm.batch.state import States
from ibl_abm.draws import Purpose
from ibl_abm.history import History
from ibl_abm.memory import Blender


class Cohort:
    """The rows that share a stacked policy or problem, and what is kept for them between trials.

    Attributes:
        rows: In rising order.
        index: The same, as a slice where that is possible.
        purpose: Whether it serves a policy or a problem.
        kept: Whatever else is worth making only once.
    """

    def __init__(self, history: History, rows: Array, purpose: Purpose) -> None:
        self.history = history
        self.rows = rows.astype(np.uint32)
        self.purpose = purpose
        unbroken = rows[-1] - rows[0] + 1 == len(rows)
        self.index: slice | Array = slice(int(rows[0]), int(rows[-1]) + 1) if unbroken else rows
        self.blenders: dict[Hashable, Blender] = {}
        self.states = States(self.rows)
        self.kept: dict[Any, Any] = {}
