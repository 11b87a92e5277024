"""Values whose fields are parameters, each with its range declared once."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, Field, dataclass
from inspect import Parameter
from numbers import Real
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np

from ibl_abm.core.distributions import is_distribution, shown
from ibl_abm.core.errors import InputError, require_known, unknown

UNITS = PAYOFF, PER_PAYOFF = "payoff", "1/payoff"
_NO_SHAPES: Mapping[str, Hashable] = frozendict()


@dataclass(frozen=True)
class Range:
    """The values that a parameter may take: numbers, ends included, or one of some choices."""

    low: float = -math.inf
    high: float = math.inf
    whole: bool = False
    choices: tuple[Any, ...] = ()
    unit: str | None = None
    free: bool = False

    @property
    def bounded(self) -> bool:
        """Whether both ends are finite, so that the range can be searched."""
        return math.isfinite(self.low) and math.isfinite(self.high)

    def check(self, value: object, place: str) -> Any:
        """Return the value as a plain one, or raise if it is not in this range."""
        if self.choices:
            if value not in self.choices:
                raise InputError(f"{place} is {value!r}. Give {self}.")
            return self.choices[self.choices.index(value)]
        too_long = isinstance(value, int) and value.bit_length() > 1000  # for a float
        number = float(value) if isinstance(value, Real | np.bool_) and not too_long else math.nan
        fits = math.isfinite(number) and self.low <= number <= self.high
        if not fits or (self.whole and not number.is_integer()):
            if isinstance(value, Field):
                raise InputError(
                    f"{place} is a scenario's parameter, which has no value until the scenario is "
                    "made. Read it from self, in a method: `def problems(self): return [...]`."
                )
            given = value if isinstance(value, Real) else shown(value)
            raise InputError(f"{place} is {given}. Give {self}.")
        return int(number) if self.whole else number

    def check_trait(self, distribution: Any, place: str) -> Any:
        """Return a distribution, or raise if it can leave this range."""
        low, high = distribution.support()
        if self.choices or np.ndim(low) or not self.low <= low <= high <= self.high:
            raise InputError(
                f"{place} is {shown(distribution)}, which runs from {low} to {high}. Give {self}, "
                "or a distribution within that, such as Uniform or scipy.stats.truncnorm."
            )
        return distribution

    def __str__(self) -> str:
        if self.choices:
            return f"one of {', '.join(map(repr, self.choices))}"
        kind = "whole number" if self.whole else "number"
        if self.bounded:
            return f"a {kind} from {self.low:,.10g} to {self.high:,.10g}"
        if math.isfinite(self.low):
            return f"a {kind} of at least {self.low:g}"
        if math.isfinite(self.high):
            return f"a {kind} of at most {self.high:g}"
        return f"a finite {kind}"


def parameter(
    default: Any = MISSING,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    choices: Sequence[Any] = (),
    unit: str | None = None,
    free: bool = False,
) -> Any:
    """Declare a parameter of a policy, a problem or a scenario.

    Values are checked against the range, and `calibrate` searches the range. A field that is
    annotated `int` takes only whole numbers. In a policy or a problem, the value may be a
    distribution. The parameter is then a trait: each person draws a value once.

    Args:
        default: The value to use if none is given. With a default of None, the parameter may be
            left unset. Without a default, a value must be given.
        low: The lowest value that is allowed.
        high: The highest value that is allowed.
        choices: The allowed values, for a parameter that takes one of a few values.
        unit: "payoff" for an amount, such as a prior, or "1/payoff" for a number that multiplies
            amounts, such as a precision. Fits search such a parameter on the scale of the task's
            own outcomes.
        free: Whether to fit the parameter by default, although it lacks a lower or an upper bound.
            Without a unit, it is then searched from -30 to 30.

    Returns:
        A dataclass field, to assign to a name in the body of the class.

    Raises:
        InputError: If the unit is unknown, `low` is not below `high`, or the default is a string
            and there are no `choices`.

    Examples:
        >>> from ibl_abm import Policy, parameter
        >>> class Biased(Policy):
        ...     p_left: float = parameter(0.5, low=0, high=1)
        ...
        ...     def choose(self, participant):
        ...         return {"left": self.p_left, "right": 1 - self.p_left}
        >>> Biased(p_left=0.8)
        Biased(p_left=0.8)
    """
    if unit not in (None, *UNITS):
        raise unknown("unit", unit, UNITS, "A parameter")
    if isinstance(default, str) and not choices:
        raise InputError(
            f"A parameter is {default!r}. List its values: choices=({default!r}, ...)."
        )
    if not low < high:
        raise InputError(f"A parameter's range is low={low}, high={high}. Put low below high.")
    limits = Range(low, high, choices=tuple(choices), unit=unit, free=free)
    return dataclasses.field(default=default, metadata={"range": limits})


def declared_range(field: Field[Any]) -> Range | None:
    """Return the range of a switch or of a field that `parameter` declared; None for any other."""
    limits: Range | None = field.metadata.get("range")
    if isinstance(field.default, bool):
        return Range(choices=(False, True))
    if limits is not None and str(field.type).split(" |")[0] in ("int", str(int)):
        return dataclasses.replace(limits, whole=True)
    return limits


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True, repr=False, init=False)
class Parameterised:
    """An immutable value. Every subclass is a frozen dataclass, with no decorator to write."""

    _field_ranges: ClassVar[dict[str, Range | None]] = {}
    __signature__: ClassVar[inspect.Signature] = inspect.Signature()

    def __init_subclass__(cls) -> None:
        if "__init__" in vars(cls):
            raise InputError(
                f"{cls.__name__} defines __init__. Declare its parameters as fields instead, "
                "such as `rate: float = parameter(0.5, low=0, high=1)`."
            )
        annotations = dict(inspect.get_annotations(cls))
        inherited_fields = {field.name: field for field in dataclasses.fields(cls)}
        for name, value in list(vars(cls).items()):
            inherited = inherited_fields.get(name)
            if isinstance(value, Field):
                annotations.setdefault(name, inherited.type if inherited else float)
            elif inherited:
                # A dataclass would ignore `decay = 3`, and drop the range of `decay: float = 3`.
                annotations.setdefault(name, inherited.type)
                setattr(cls, name, dataclasses.field(default=value, metadata=inherited.metadata))
        # In the order written, annotated or not. Those with no default come first.
        places = {name: place for place, name in enumerate(vars(cls))}
        cls.__annotations__ = dict(sorted(annotations.items(), key=lambda x: places.get(x[0], -1)))
        dataclass(frozen=True, repr=False, init=False)(cls)
        cls._field_ranges = {field.name: declared_range(field) for field in dataclasses.fields(cls)}
        cls.__signature__ = _signature(cls)

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        cls = type(self)
        require_known("parameter", kwargs, cls._field_ranges, cls.__name__)
        try:
            given = cls.__signature__.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{cls.__name__}(): {error}") from None
        for name, limits in cls._field_ranges.items():
            field = cls.__dataclass_fields__[name]
            value = given.get(name, field.default)
            if value is MISSING and callable(field.default_factory):
                value = field.default_factory()
            if limits is not None and not (value is None is field.default):
                check = limits.check_trait if is_distribution(value) else limits.check
                value = check(value, f"{cls.__name__}: {name}")
            if value is not MISSING:
                object.__setattr__(self, name, value)
        getattr(self, "__post_init__", lambda: None)()
        self._check()

    def __repr__(self) -> str:
        values = ((field, getattr(self, field.name)) for field in dataclasses.fields(self))
        listed = [
            f"{field.name}={shown(value)}"
            for field, value in values
            if not (value is None and field.default is None)
        ]
        return f"{type(self).__name__}({', '.join(listed)})"

    @property
    def parameters(self) -> dict[str, Any]:
        """The value of every parameter by name, including those of wrapped policies or problems."""
        return {
            name: functools.reduce(getattr, path, self) for name, (path, _) in self._named.items()
        }

    @property
    def ranges(self) -> dict[str, Range]:
        """The declared ranges, under the same names as in `parameters`."""
        return {name: limits for name, (_, limits) in self._named.items() if limits is not None}

    @property
    def _field_shapes(self) -> Mapping[str, Hashable]:
        """For a field without a range that may differ between rows, what its values must share."""
        return _NO_SHAPES

    def replace(self, /, **changes: Any) -> Self:
        """Make a copy with other parameter values. The original does not change.

        Args:
            **changes: The new values, under the same names as in `parameters`.

        Returns:
            The changed copy.

        Raises:
            InputError: If a name is unknown, or a value is outside its range.
        """
        paths = {name: path for name, (path, _) in self._named.items()}
        paths.update({field.name: (field.name,) for field in dataclasses.fields(self)})
        require_known("parameter", changes, paths, type(self).__name__)
        return self._replace_at({paths[name]: value for name, value in changes.items()})

    def parts(self) -> Iterator[Parameterised]:
        """Yield this object, and then every policy or problem that it wraps."""
        yield self
        for name in self._field_ranges:
            if isinstance(inner := getattr(self, name), Parameterised):
                yield from inner.parts()

    @functools.cached_property
    def _named(self) -> dict[str, tuple[tuple[str, ...], Range | None]]:
        """Each field's path and range. The outermost keeps a shared name; others go as `base.p`."""
        named: dict[str, tuple[tuple[str, ...], Range | None]] = {}
        queue: list[tuple[tuple[str, ...], Parameterised]] = [((), self)]
        overridden: set[str] = set()
        for prefix, owner in queue:
            names = [name for name in owner._field_ranges if name not in overridden]
            overridden.update(owner._overridden())
            for name in names:
                path, value = (*prefix, name), getattr(owner, name)
                if isinstance(value, Parameterised):
                    queue.append((path, value))
                else:
                    named[".".join(path) if name in named else name] = (
                        path,
                        owner._field_ranges[name],
                    )
        return named

    def _replace_at(self, changes: Mapping[tuple[str, ...], Any]) -> Self:
        own = {path[0]: value for path, value in changes.items() if len(path) == 1}
        for name in {path[0] for path in changes if len(path) > 1}:
            inner = {
                path[1:]: value for path, value in changes.items() if path[0] == name and path[1:]
            }
            own[name] = own.get(name, getattr(self, name))._replace_at(inner)
        changed = dataclasses.replace(self, **own)
        vars(changed)["_first"] = first_of(self)
        return changed

    def _overridden(self) -> Iterable[str]:
        """Return the parameters of what it wraps that have no effect, and so cannot be set."""
        return ()

    def _check(self) -> None:
        """Raise if the fields, each within its range, do not make sense together."""


def first_of(value: Parameterised) -> Parameterised:
    """Return the object from which this one was made by `replace`, or else the object."""
    first: Parameterised = vars(value).get("_first", value)
    return first


def field_ranges(value: Parameterised) -> dict[str, Range | None]:
    """Return the names of a value's own fields, each with its declared range if it has one."""
    return value._field_ranges


def _signature(cls: type[Parameterised]) -> inspect.Signature:
    """Return the arguments of a class, which are its fields."""
    arguments = []
    for field in filter(lambda field: field.init, dataclasses.fields(cls)):
        kind = Parameter.KEYWORD_ONLY if field.kw_only else Parameter.POSITIONAL_OR_KEYWORD
        default = field.default if field.default_factory is MISSING else field.default_factory()
        arguments.append(
            Parameter(field.name, kind, default=Parameter.empty if default is MISSING else default)
        )
    try:
        return inspect.Signature(sorted(arguments, key=lambda argument: argument.kind))
    except ValueError:
        raise InputError(
            f"{cls.__name__} has a parameter without a default after one with a default. "
            "Give it a default too."
        ) from None
