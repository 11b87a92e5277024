"""Options that several commands share."""

import re
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import click

from ibl_abm.core.parsing import parse_value

PATH = click.Path(path_type=Path)
POLICY = "A name from `ibl-abm list`, or file.py[:Class]."
_SEED = "The seed of the random draws.  [default: a new one, which is shown]"
READING = ("columns", "where", "missed", "options", "situation", "decimal", "sheet")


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


def _split(text: str) -> list[str]:
    """Return the items of a list. A comma that is part of one has a backslash before it."""
    return [item.replace(r"\,", ",") for item in re.split(r"(?<!\\),", text)]


def _columns(_context: Any, _option: Any, items: Sequence[str]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for role, text in _pairs(items, "choice=response").items():
        names = _split(text or "")
        pairs = [re.split(r"(?<=.)[:=]", name, maxsplit=1) for name in names]
        by_choice = role in ("offered", "payoffs") and all(len(pair) == 2 for pair in pairs)
        columns[role] = None if str(text).lower() == "none" else dict(pairs) if by_choice else names
    return columns


def _where(_context: Any, _option: Any, items: Sequence[str]) -> dict[str, Any]:
    return {
        name: [None if value.lower() == "none" else value for value in _split(text or "")]
        for name, text in _pairs(items, "block_type=test").items()
    }


def _values(_context: Any, _option: Any, items: Sequence[str]) -> list[str]:
    return [value for item in items for value in ([item] if item == "," else _split(item))]


def _ranges(_context: Any, _option: Any, items: Sequence[str]) -> dict[str, Any]:
    ranges = {}
    for name, text in _pairs(items, "decay=0.5:10 or decay=0.5:10:log").items():
        ends = ranges[name] = tuple(map(parse_value, (text or "").split(":")))
        if len(ends) < 2 or ends[2:] not in ((), ("log",)) or str in map(type, ends[:2]):
            raise click.BadParameter(
                f"got {name}={text}. Write {name}=0.5:10, or {name}=0.5:10:log."
            )
    return ranges


def _together[Command](*decorators: Any) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda done, option: option(done), decorators[::-1], command)


def folder(default: str, contents: str) -> Callable[[Any], Any]:
    """Return the option `--out` of a command that writes a folder."""
    return click.option(
        "--out",
        type=PATH,
        default=default,
        show_default=True,
        metavar="DIR",
        help=f"The folder for {contents}.",
    )


ranges = click.option(
    "--range",
    "ranges",
    multiple=True,
    metavar="NAME=LOW:HIGH[:log]",
    callback=_ranges,
    help="The range from which a parameter's true values are drawn. Repeatable.",
)
differs = click.option(
    "--differs",
    multiple=True,
    metavar="NAME=COLUMN",
    callback=lambda _context, _option, items: _pairs(items, "p=condition"),
    help="Let this parameter differ by the groups in a column, or have a slope on the column.",
)
reading = _together(
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="ROLE=NAME",
        callback=_columns,
        help="The column for a role: participant, problem, trial, choice, outcome, gain, loss, "
        "forgone, feedback or forced; offered=A,B or offered=0:A,1:B; payoffs=1:A,2:B. The name "
        "`none` says that there is no such column. Repeatable.",
    ),
    click.option(
        "--where",
        multiple=True,
        metavar="COLUMN=A,B",
        callback=_where,
        help="Read only the rows that have one of these values in the column. `none` matches an "
        "empty cell, and `*` matches any value that is not empty.",
    ),
    click.option(
        "--missed",
        multiple=True,
        metavar="VALUE",
        callback=_values,
        help="A value in the choice column that means that no choice was made.",
    ),
    click.option(
        "--options",
        multiple=True,
        metavar="A,B",
        callback=_values,
        help="The names of all the options. Give them if some option was never chosen.",
    ),
    click.option(
        "--situation",
        multiple=True,
        metavar="COLUMN",
        callback=_values,
        help="A column with something that people saw before they chose, such as a cue.",
    ),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark, if it is unclear."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet to read from an Excel workbook."),
)
files = click.argument("file", nargs=-1, required=True, type=PATH)
data = click.option(
    "--data",
    multiple=True,
    type=PATH,
    metavar="FILE",
    help="People's trials: a file, a folder or a pattern. Repeatable.",
)
grid = click.option(
    "--grid",
    multiple=True,
    metavar="NAME=A,B,...",
    callback=_grid,
    help="The values to try for a parameter, or for `policy`. Repeatable.",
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
participants = click.option(
    "--participants", type=int, metavar="N", help="The number of participants for each problem."
)
trials = click.option(
    "--trials", type=int, metavar="N", help="The number of trials for each participant."
)
seed = click.option("--seed", type=click.IntRange(min=0), metavar="N", help=_SEED)
workers = _together(
    click.option(
        "--jobs", type=int, metavar="N", help="The number of cores to use.  [default: all]"
    ),
    click.option(
        "--scheduler",
        metavar="ADDRESS",
        help="The address of a Dask scheduler, to use instead of the local cores.",
    ),
)
optimizer = click.option(
    "--optimizer",
    type=click.Choice(["cma", "genetic"]),
    default="cma",
    show_default=True,
    help="CMA-ES, or the paper's genetic algorithm, which is slower.",
)
likelihood = _together(
    click.option(
        "--scenario",
        metavar="NAME",
        help="The scenario that people played, if its payoffs or hooks are needed. `observed` "
        "takes the payoffs from the data.",
    ),
    click.option(
        "--lapse",
        type=float,
        help="The share of random choices, held fixed.  [default: fitted for IBL, or else 0.002]",
    ),
    click.option(
        "--draws",
        type=int,
        metavar="N",
        help="The number of draws over which the policy's noise is averaged.  [default: 256, or "
        "32 for IBL with two options]",
    ),
    click.option("--seed", "rng", type=click.IntRange(min=0), metavar="N", help=_SEED),
    workers,
)
