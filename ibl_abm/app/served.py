"""The module that Solara's server shows. It looks for these two names."""

from typing import Any

import solara

from ibl_abm.app import layout
from ibl_abm.app.catalog import Catalog

SHELVES: list[Catalog] = []


@solara.component
def Page() -> None:
    """The page of the scenario that the server was started with."""
    solara.Title("ibl-abm")
    layout.Page(SHELVES[-1])


@solara.component
def Layout(children: Any = ()) -> None:
    """The whole window."""
    solara.Style(".ibl { min-height: 100vh !important; }")
    solara.Div(children=list(children))
