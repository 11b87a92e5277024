"""The page on which a scenario is stepped and watched. It needs the `app` extra."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from ibl_abm.core.errors import missing_extra

if TYPE_CHECKING:
    from ibl_abm.data.trials import Trials
    from ibl_abm.engine.policy import Policy
    from ibl_abm.simulation.model import Simulation

__all__ = ["page"]

if not all(map(find_spec, ("solara", "altair", "networkx"))):
    raise missing_extra("The page", "app")


def page(
    scenario: "type[Simulation] | str" = "tpt-estimation",
    policies: "Mapping[str, Policy] | None" = None,
    data: "Trials | None" = None,
) -> Any:
    """Return the page of `ibl-abm app` as a widget, to show in a notebook.

    Args:
        scenario: A subclass of `Simulation`, a shipped name, or "file.py[:Class]".
        policies: Further ones to offer, by name.
        data: People's trials in that scenario, to draw under the curves.
    """
    import solara

    from ibl_abm.app.catalog import Catalog
    from ibl_abm.app.layout import Page

    # Left to display an element itself, Solara would report that to its makers.
    widget, _ = solara.render(Page(Catalog.of(scenario, policies or {}, data)), handle_error=False)
    return widget
