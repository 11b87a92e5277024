"""The page: it takes what the viewer does, and answers with what there is to see."""

import io
import time
from collections.abc import Callable, Mapping
from typing import Any

import jinja2

from ibl_abm.app import colours, controls, panels
from ibl_abm.app.catalog import Catalog
from ibl_abm.app.controls import Control, menu
from ibl_abm.app.decision import decision
from ibl_abm.app.maps import maps_of
from ibl_abm.app.tab import FIRST, Tab
from ibl_abm.app.view import View
from ibl_abm.core.errors import InputError, explained
from ibl_abm.core.files import write_csv
from ibl_abm.core.parameters import Range
from ibl_abm.data.trials import Trials
from ibl_abm.engine.policy import Policy

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ibl_abm.app"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_USUAL_PAUSE = 100  # milliseconds
_STRETCH = 0.5  # the least seconds for which Run to end plays between two pictures
_ALWAYS = ("show", "enter", "tick", "pause", "more")


class Page:
    """One browser tab, or one notebook cell. It does nothing between two messages.

    While it is playing, the browser asks for each further step. So a run stops with its tab, and
    a click never waits for more than one step.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._views = catalog, dict[str, View]()
        self._faults: dict[str, tuple[str, str]] = {}  # by control, the text and what is wrong
        self._playing, self._pause, self._more = "", _USUAL_PAUSE, False
        self._plot: tuple[Any, Any] = None, None
        self._drawing_time = 0.0
        self._open(catalog.first)

    def answer(self, message: Mapping[str, Any]) -> tuple[dict[str, Any], bytes]:
        """Act on a message. Return the reply, and the file if one was asked for."""
        action, notice, file = message["action"], "", None
        try:
            if self._faults and action not in _ALWAYS:
                names = ", ".join(key.rpartition("/")[2] for key in self._faults)
                raise InputError(f"Nothing was done. First correct or empty the box for {names}.")
            if action == "enter":
                self._enter(message["control"], message["text"])
            else:
                file = self._actions()[action]()
        except Exception as error:
            notice = explained(error)
        if not self.view.tab.run.running:
            self._playing = ""
        pause = {"play": self._pause, "finish": 0}.get(self._playing)
        start, html = time.perf_counter(), self._html(notice)
        self._drawing_time = min(time.perf_counter() - start, 1)
        return {"html": html, "pause": pause, "file": file and action}, file or b""

    def _actions(self) -> dict[str, Callable[[], bytes | None]]:
        view, tab = self.view, self.view.tab
        return {
            "show": lambda: None,
            "reset": self._reset,
            "step": tab.run.step,
            "play": lambda: self._play("play"),
            "finish": lambda: self._play("finish"),
            "pause": lambda: self._play(""),
            "tick": self._tick,
            "swap all": lambda: self._swap(None),
            "swap one": lambda: self._swap(view.row + 1),
            "keep": view.keep,
            "clear": view.kept.clear,
            "more": lambda: setattr(self, "_more", not self._more),
            "trials.csv": lambda: _csv(tab.run.sim.history),
            "repeat.py": lambda: tab.run.script().encode(),
        }

    def _open(self, name: str) -> None:
        """Turn to a scenario. One that was left is as it was, with its run and its kept runs."""
        if name not in self._views:
            self._views[name] = View(Tab(self._catalog, name))
        self.view, self._playing, self._faults = self._views[name], "", {}

    def _reset(self) -> None:
        self._playing = ""
        self.view.tab.reset()

    def _play(self, how: str) -> None:
        self._playing = how
        self._tick()

    def _tick(self) -> None:
        run, until = self.view.tab.run, time.perf_counter() + max(_STRETCH, 3 * self._drawing_time)
        if self._playing == "play":
            run.step()
        while self._playing == "finish" and run.running and time.perf_counter() < until:
            run.step()

    def _swap(self, participant: int | None) -> None:
        if not self.view.tab.can_swap:  # it ended while the click was on its way
            raise InputError("The run has ended, so no policy was applied. Press Reset.")
        self.view.tab.swap(participant)

    def _enter(self, key: str, text: str) -> None:
        group, _, name = key.rpartition("/")
        found = self._controls(self.view.tab.run.sim.history).get(group, ())
        policy = self.view.tab.policy_name
        self._faults.pop(key, None)
        try:
            for control in found:
                if control.name == name:
                    control.enter(text)
        except Exception as error:
            self._faults[key] = text, explained(error)
        if self.view.tab.policy_name != policy:
            self._faults = {
                k: x for k, x in self._faults.items() if not k.startswith("parameters/")
            }

    def _controls(self, trials: Trials) -> dict[str, list[Control]]:
        """Return all the controls, by the group in which they stand."""
        view, tab = self.view, self.view.tab

        def pause(value: Any) -> None:
            self._pause = _USUAL_PAUSE if value is FIRST else value

        return {
            "scenario": [menu("scenario", tab.name, self._catalog.scenario_names, self._open)],
            "run": controls.run_controls(tab),
            "policy": [menu("policy", tab.policy_name, tab.policies, tab.pick_policy)],
            "parameters": controls.policy_controls(tab),
            "pace": [Control("pause, ms", self._pause, Range(0, 1000, whole=True), pause)],
            "view": view.controls(trials),
            "person": view.person_controls(trials),
            **controls.problem_controls(tab, view.problem),
        }

    def _html(self, notice: str) -> str:
        view, tab, run = self.view, self.view.tab, self.view.tab.run
        groups = self._controls(trials := run.sim.history)
        keys = {f"{group}/{control.name}" for group, own in groups.items() for control in own}
        self._faults = {key: x for key, x in self._faults.items() if key in keys}
        if self._plot[0] != (state := (run, run.sim.trial)):
            self._plot = state, panels.own_plot(run.sim)
        return _TEMPLATES.get_template("page.html").render(
            tab=tab,
            view=view,
            groups=groups,
            faults=self._faults,
            notice=notice,
            playing=self._playing,
            more=self._more,
            is_one_policy=isinstance(tab.policy.value, Policy),
            options=[(x, colours.option(at)) for at, x in enumerate(trials.options[:28])],
            plot=self._plot[1],
            overview=_or_fault(panels.overview, view, trials),
            maps=_or_fault(lambda: {"maps": maps_of(view, trials.grid)}),
            decision=_or_fault(decision, view, trials),
        )


def _or_fault(panel: Callable[..., dict[str, Any]], *given: Any) -> dict[str, Any]:
    """Return a panel, or why it cannot be shown. The rest of the page must go on working."""
    try:
        return panel(*given)
    except Exception as error:
        return {"fault": explained(error)}


def _csv(trials: Trials) -> bytes:
    write_csv(trials.grid.to_frame(facts=True), file := io.BytesIO())
    return file.getvalue()
