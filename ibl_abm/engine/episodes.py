"""Where each row is in its episode."""

from typing import NamedTuple

from ibl_abm.core.arrays import Array


class Steps(NamedTuple):
    """One trial of a task with episodes, by row. The names are those of the columns of the trials.

    Attributes:
        episode: The number of the episode, from 1.
        step: The number of this step in the episode, from 1.
        done: Whether the episode reached an end on this step.
        cut_off: Whether it stopped on this step without reaching an end.
    """

    episode: Array
    step: Array
    done: Array
    cut_off: Array
