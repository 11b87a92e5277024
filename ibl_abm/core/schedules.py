"""Values that change from trial to trial."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from ibl_abm.core.errors import InputError, unknown

FEEDBACK = ("partial", "full", "none")

Stages = Mapping[int, Any]
"""Values by the trial from which each holds, in order."""


def stages(schedule: Any, place: str) -> Stages:
    """Return a schedule's stages. It is a dict by first trial, or a list by trial."""
    if isinstance(schedule, list | tuple | range | np.ndarray):
        schedule = dict(enumerate(schedule, start=1))
    numbered = isinstance(schedule, Mapping) and all(
        isinstance(trial, Integral) and int(trial) > 0 for trial in schedule
    )
    if not numbered or not schedule:
        raise InputError(
            f"{place} is {schedule!r}. Give a list with a value for each trial, or a dict by the "
            "trial from which each value holds, counting from 1: {1: ..., 51: ...}."
        )
    return frozendict(sorted(schedule.items()))


def stage_at(schedule: Stages, trial: int) -> int | None:
    """Return the first trial of the stage that holds on a trial; None before the first stage."""
    return trial if trial in schedule else max(filter(trial.__gt__, schedule), default=None)


def checked_feedback(feedback: Any, place: str) -> str | Stages:
    """Return a kind of feedback, or a schedule of kinds."""
    if not isinstance(feedback, str | Mapping):
        raise InputError(
            f"{place}: feedback is {feedback!r}. Give one kind, or a dict by the trial from which "
            "each holds, such as {1: 'full', 51: 'partial'}. For conditions that differ in "
            "feedback, make each a problem of its own, with Feedback(problem, kind)."
        )
    schedule = (
        {1: feedback} if isinstance(feedback, str) else stages(feedback, f"{place}: feedback")
    )
    for kind in schedule.values():
        if kind not in FEEDBACK:
            raise unknown("feedback", kind, FEEDBACK, place)
    return feedback if isinstance(feedback, str) else schedule


def feedback_at(feedback: str | Stages, trial: int) -> str:
    """Return the kind of feedback on a trial. Before a schedule starts it is partial."""
    if isinstance(feedback, str):
        return feedback
    first = stage_at(feedback, trial)
    return "partial" if first is None else str(feedback[first])
