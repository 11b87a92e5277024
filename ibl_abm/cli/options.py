"""Options that several commands share."""

from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click

from ibl_abm.words import parse_value

Command = TypeVar("Command")

PATH = click.Path(path_type=Path)
POLICY = "A name from `ibl-abm list`, or file.py[:Class]."
READING = ("columns", "missed", "situation", "decimal", "sheet")


def _pairs(items: Sequence[str], example: str, bare: bool = False) -> dict[str, str | None]:
    pairs: dict[str, str | None] = {}
    for item in items:
        name, equals, value = (part.strip() for part in item.partition("="))
        if not name or not (value if equals else bare):
            raise click.BadParameter(f"got {item!r}. Write it as in {example}.")
        if name in pairs:
            raise click.BadParameter(f"{name} is given twice. Keep one.")
        pairs[name] = value or None
    return pairs


def _settings(_context: Any, _option: Any, items: Sequence[str]) -> dict[str, Any]:
    return {name: parse_value(text or "") for name, text in _pairs(items, "decay=5").items()}


def _bounds(_context: Any, _option: Any, items: Sequence[str]) -> dict[str, Any] | None:
    pairs = _pairs(items, "decay or decay=0:5", bare=True)
    for name, text in pairs.items():
        if text and text.count(":") != 1:
            raise click.BadParameter(f"got {name}={text}. Give two bounds, as in {name}=0:5.")
    return {
        name: tuple(map(parse_value, text.split(":"))) if text else None
        for name, text in pairs.items()
    } or None


def _grid(_context: Any, _option: Any, items: Sequence[str]) -> dict[str, list[Any]]:
    pairs = _pairs(items, "decay=0.5,1,5")
    return {name: list(map(parse_value, (text or "").split(","))) for name, text in pairs.items()}


def _columns(_context: Any, _option: Any, items: Sequence[str]) -> dict[str, Any]:
    named = {role: text or "" for role, text in _pairs(items, "choice=response").items()}
    return {role: None if x.lower() == "none" else x.split(",") for role, x in named.items()}


def _ranges(_context: Any, _option: Any, items: Sequence[str]) -> dict[str, Any]:
    ranges = {}
    for name, text in _pairs(items, "decay=0.5:10 or decay=0.5:10:log").items():
        ends = ranges[name] = tuple(map(parse_value, (text or "").split(":")))
        if len(ends) < 2 or ends[2:] not in ((), ("log",)) or str in map(type, ends[:2]):
            raise click.BadParameter(
                f"got {name}={text}. Write {name}=0.5:10, or {name}=0.5:10:log."
            )
    return ranges


def _together(*decorators: Any) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda done, option: option(done), decorators[::-1], command)


ranges = click.option(
    "--range",
    "ranges",
    multiple=True,
    metavar="NAME=LOW:HIGH[:log]",
    callback=_ranges,
    help="What to draw a parameter from. Repeatable.",
)
differs = click.option(
    "--differs",
    multiple=True,
    metavar="NAME=COLUMN",
    callback=lambda _context, _option, items: _pairs(items, "p=condition"),
    help="A parameter that has a value for each level of a column.",
)
reading = _together(
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="ROLE=NAME",
        callback=_columns,
        help="The participant, problem, trial, choice, outcome, forgone or feedback; or none.",
    ),
    click.option("--missed", multiple=True, metavar="VALUE", help="A choice that means none."),
    click.option(
        "--situation", multiple=True, metavar="COLUMN", help="An attribute that was seen."
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="Where the file leaves it open."),
    click.option("--sheet", metavar="NAME", help="Of a workbook."),
)
grid = click.option(
    "--grid",
    multiple=True,
    metavar="NAME=A,B,...",
    callback=_grid,
    help="Values to try, of a parameter or of `policy`. Repeatable.",
)
settings = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_settings,
    help="Set a parameter of the policy, the problems or the scenario. Repeatable.",
)
free = click.option(
    "--free",
    multiple=True,
    metavar="NAME[=LOW:HIGH]",
    callback=_bounds,
    help="A parameter to fit. Repeatable.  [default: the policy's own]",
)
participants = click.option("--participants", type=int, metavar="N", help="For each problem.")
trials = click.option("--trials", type=int, metavar="N", help="For each participant.")
seed = click.option(
    "--seed", type=click.IntRange(min=0), metavar="N", help="[default: a new one, which is shown]"
)
workers = _together(
    click.option("--jobs", type=int, metavar="N", help="Cores to use.  [default: all]"),
    click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler, to use instead."),
)
optimizer = click.option(
    "--optimizer",
    type=click.Choice(["cma", "genetic"]),
    default="cma",
    show_default=True,
    help="CMA-ES, or the paper's genetic algorithm, which is slower.",
)
likelihood = _together(
    click.option("--scenario", metavar="NAME", help="For its payoffs or hooks; or `observed`."),
    click.option(
        "--lapse",
        type=float,
        help="The share of random choices, held fixed.  [default: fitted for IBL, or else 0.002]",
    ),
    click.option("--draws", default=256, show_default=True, metavar="N", help="Of the noise."),
    click.option("--seed", "rng", type=click.IntRange(min=0), metavar="N"),
    workers,
)
