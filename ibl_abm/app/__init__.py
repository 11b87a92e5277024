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

if not all(map(find_spec, ("anywidget", "starlette", "uvicorn", "websockets"))):
    raise missing_extra("The browser app", "app")


def page(
    scenario: type[Simulation] | str | None = None,
    policies: Mapping[str, Policy] | None = None,
    data: Trials | None = None,
) -> Any:
    """Return the browser app as a widget, to show in a notebook.

    The widget has the same controls and plots as the command `ibl-abm app`.

    Args:
        scenario: The scenario to open. Give a subclass of `Simulation`, the name of one of the
            package's scenarios, or a file as "file.py" or "file.py:Class". The default is the task
            that the people in `data` played, or "tpt-estimation" if there are no data.
        policies: A dict from names to your own policies. They are added to the menu of policies.
        data: People's trials. Their rates are drawn with the model's rates.

    Returns:
        A widget. A notebook shows the widget if it is the last value in a cell.

    Raises:
        InputError: If the scenario cannot be loaded, if `policies` is not a dict of policies, if
            `data` is not a `Trials`, if the data's options or problems are not in the scenario, or
            if there is no scenario and the task cannot be rebuilt from the data.
    """
    from ibl_abm.app.catalog import Catalog, Coded
    from ibl_abm.app.widget import Widget

    return Widget(
        Catalog.of(scenario, policies or {}, None if data is None else Coded(data, "data"))
    )
