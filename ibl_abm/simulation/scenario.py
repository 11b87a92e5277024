"""A scenario's own parameters, which become keyword arguments as a dataclass's fields do.

This is the one constructor that the package wraps. Mesa reads the signature of a model's
`__init__` to learn what it takes, so the parameters cannot go through **kwargs.
"""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import MISSING, Field
from difflib import get_close_matches
from typing import Any

from ibl_abm.core.errors import InputError, require_known
from ibl_abm.core.parameters import Range, declared_range
from ibl_abm.simulation.settings import SOCIAL

_MESAS = ("steps", "time", "running", "random", "scenario", "seed", "datacollector", "engine")


def declare(cls: type, base: type, settings: Collection[str]) -> dict[str, Range]:
    """Make arguments of what a scenario declares with `parameter`. Return all their ranges."""
    _check_names(cls, base, settings)
    ranges: dict[str, Range] = {}
    for parent in cls.__mro__[:0:-1]:
        ranges |= vars(parent).get("ranges", {})
    for name, field in list(vars(cls).items()):
        if isinstance(field, Field) and field.default is not MISSING and name not in settings:
            field.type = inspect.get_annotations(cls).get(name, float)
            ranges[name] = declared_range(field) or Range()
            setattr(cls, name, field.default)
        elif isinstance(field, Field):
            raise InputError(
                f"{cls.__name__}: {name} needs a default. Give it a plain value"
                + ("." if name in settings else ", or parameter(value).")
            )
    if ranges:
        cls.__init__ = _taking(cls, cls.__init__, ranges)  # type: ignore[misc]
    return ranges


def _check_names(cls: type, base: type, settings: Collection[str]) -> None:
    """Raise for an attribute that would be ignored, or would break the simulation."""
    for name, value in vars(cls).items():
        place = f"{cls.__name__}: {name}"
        if name in settings and isinstance(value, property):
            raise InputError(f"{place} is a property, which cannot be swapped. Drop @property.")
        if name.startswith("_") or name in settings:
            continue
        if name in _MESAS or isinstance(getattr(base, name, None), property):
            meant = {"seed": "rng", "trial": "trials", "steps": "trials"}.get(name)
            advice = f"Did you mean {meant}?" if meant else "Use another name."
            raise InputError(f"{place} is a name that the simulation itself uses. {advice}")
        # Words such as `observed` and `networks` are likelier the scenario's own than slips.
        known = [
            *(x for x in settings if x not in (*SOCIAL, "episodes")),
            "before_trial",
            "after_trial",
        ]
        for meant in get_close_matches(name, known, n=1, cutoff=0.85):
            if meant not in vars(cls) and not isinstance(value, Field):
                raise InputError(f"{place} would be ignored. Did you mean {meant}? Rename it.")


def _taking(cls: type, initialise: Callable[..., None], ranges: Mapping[str, Range]) -> Any:
    signature = inspect.signature(initialise)
    taken = signature.parameters
    takes_any = any(item.kind is item.VAR_KEYWORD for item in taken.values())

    @functools.wraps(initialise)
    def __init__(self: Any, /, *args: Any, **kwargs: Any) -> None:  # noqa: N807
        if not takes_any:
            require_known("parameter", kwargs, [*ranges, *list(taken)[1:]], type(self).__name__)
        for name, limits in ranges.items():
            value = kwargs.get(name, getattr(self, name))
            if value is not None or getattr(type(self), name) is not None:
                setattr(self, name, limits.check(value, f"{type(self).__name__}: {name}"))
        initialise(
            self, *args, **{k: v for k, v in kwargs.items() if k in taken or k not in ranges}
        )

    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=getattr(cls, name))
        for name in ranges
        if name not in taken
    ]
    ordered = sorted([*taken.values(), *added], key=lambda item: item.kind)
    __init__.__signature__ = signature.replace(parameters=ordered)  # type: ignore[attr-defined]
    return __init__
