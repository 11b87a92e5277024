"""Reset, Play and Step, which are Mesa's SolaraViz."""

import time
import warnings
from collections.abc import Callable
from typing import Any

import solara
from reacton.core import get_render_context
from solara.components.applayout import appbar_portal, apptitle_portal, sidebar_portal

from ibl_abm.app.tab import Tab

with warnings.catch_warnings():  # Solara finds fault with one of Mesa 3.3's components
    warnings.filterwarnings("ignore", module="solara")
    from mesa.visualization import SolaraViz
    from mesa.visualization.utils import update_counter

__all__ = ["Stepper", "update_counter"]


@solara.component
def Stepper(tab: Tab, changes: int, changed: Callable[[], None]) -> None:
    """SolaraViz, with a model that stands for whichever run the tab has."""
    stalled, revivals, current = solara.use_ref(False), solara.use_ref(0), solara.use_ref("")
    # Once it has seen a run end, only its own Reset enables its buttons. So it is made anew.
    if stalled.current and tab.run.running:
        stalled.current, revivals.current = False, revivals.current + 1
    key = current.current = f"{tab.name} {revivals.current}"

    drawing = get_render_context().thread_lock

    class Model:
        steps = time = 0

        def __init__(self) -> None:
            """Start afresh: this is how SolaraViz resets."""
            tab.reset()
            stalled.current = False
            changed()

        @property
        def running(self) -> bool:
            if current.current != key:  # its Play outlives a SolaraViz that was replaced
                return False
            stalled.current = not tab.run.running
            return not stalled.current

        def step(self) -> None:
            # Whichever thread is drawing also draws the frames that come in meanwhile. If Play did
            # not wait for it, the thread that handles clicks would never get back to them.
            while drawing.locked():
                time.sleep(0.005)
            if self.running:
                tab.run.step()

    viz = solara.use_memo(lambda: SolaraViz(object.__new__(Model), model_params={}), [key])
    solara.Div(children=[Sidebar(viz).key(key)])


@solara.component
def Sidebar(viz: Any) -> None:
    """Show only what a component puts into the sidebar: a notebook would hide that in a menu."""
    appbar_portal.use_portal()
    apptitle_portal.use_portal()
    controls = sidebar_portal.use_portal()
    with solara.Div(classes=["stepper"]):
        solara.Div(children=controls)
        solara.Div(children=[viz], style="display: none")
