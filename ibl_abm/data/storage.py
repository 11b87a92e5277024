"""`Trials` in a Parquet file, without loss. Any Parquet reader can open it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow as pa
lazy from pyarrow import ArrowException, parquet

from ibl_abm.core.errors import InputError
from ibl_abm.data import facts
from ibl_abm.data import grid as grids

FORMAT = 2
_KEY = b"ibl-abm"


def save(grid: grids.Grid, info: Mapping[str, Any], path: Path) -> None:
    """Write it. A column of values that Parquet has no one type for is written as JSON."""
    frame = grids.with_hidden(grid)
    as_json = [
        name
        for name, values in frame.items()
        if values.dtype == object and pd.api.types.infer_dtype(values) != "string"
    ]
    for name in as_json:
        frame[name] = [json.dumps(_plain(value)) for value in frame[name]]
    about = {"format": FORMAT, "options": _plain(grid.options), "info": _plain(dict(info))}
    table = pa.Table.from_pandas(frame, preserve_index=False)
    metadata = table.schema.metadata | {_KEY: json.dumps(about | {"json": as_json})}
    parquet.write_table(table.replace_schema_metadata(metadata), path, write_page_checksum=True)


def is_saved(path: Path) -> bool:
    """Return whether `save` wrote a file."""
    try:
        return _KEY in (parquet.read_schema(path).metadata or {})
    except ArrowException:
        return False


def restored(table: Any) -> tuple[grids.Grid, dict[str, Any]]:
    """Return the grid and the info of an Arrow table that `save` wrote."""
    about = json.loads(table.schema.metadata[_KEY], object_hook=_tagged)
    if about["format"] > FORMAT:
        raise InputError(f"it has format {about['format']}, from a later version. Upgrade ibl-abm.")
    frame = table.to_pandas()
    for name in about["json"]:
        values = (json.loads(text, object_hook=_tagged) for text in frame[name])
        frame[name] = np.fromiter(values, object, len(frame))
    grid = grids.from_frame_with_hidden(frame, about["options"])
    if about["format"] == 1:
        grid.columns.update(facts.from_format_1(about["info"]))
    return grid, about["info"]


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | np.ndarray):
        return {"$tuple" if isinstance(value, tuple) else "$array": _plain(list(value))}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, Mapping):
        return {"$dict": [_plain([key, item]) for key, item in value.items()]}
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float | None):
        raise InputError(f"Cannot save {value!r}. Use numbers, text, or lists or tuples of those.")
    return value


def _tagged(found: dict[str, Any]) -> Any:
    makers: dict[str, Any] = {"$tuple": tuple, "$array": np.array, "$dict": dict}
    return next((makers[tag](found[tag]) for tag in makers if tag in found), found)
