"""Self-contained HTML pages."""

import base64
import math
from pathlib import Path
from typing import Any

import jinja2

from ibl_abm.core.installation import versions


def write_report(template: str, folder: Path, **values: Any) -> None:
    """Write `report.html` into a folder, with the pictures there embedded in it."""

    def embedded(name: str) -> str:
        return "data:image/png;base64," + base64.b64encode((folder / name).read_bytes()).decode()

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ibl_abm.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.globals.update(embedded=embedded, versions=versions())
    environment.filters.update(fixed=fixed, rounded=rounded)
    page = environment.get_template(template).render(**values)
    (folder / "report.html").write_text(page, encoding="utf-8")


def fixed(value: float | None, digits: int = 4, sign: str = "") -> str:
    """Return a number as a journal sets it, with a true minus sign; nothing if it is missing."""
    if value is None or value != value:
        return ""
    return f"{value:{sign}.{digits}f}".replace("-", "\N{MINUS SIGN}")


def rounded(value: float) -> str:
    """Return a number as `fixed` does, with three significant digits."""
    if not value or value != value:
        return fixed(value, 0)
    return fixed(value, min(max(2 - math.floor(math.log10(abs(value))), 0), 8))
