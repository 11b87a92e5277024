"""The page: settings on the left, and the run on the right."""

import io
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import reacton.ipywidgets as widgets
import solara
from solara import v

from ibl_abm.app.catalog import Catalog
from ibl_abm.app.controls import Field, Menu, fields
from ibl_abm.app.panels import Painter
from ibl_abm.app.run import Run, labelled
from ibl_abm.app.stepper import Stepper, update_counter
from ibl_abm.app.tab import Tab
from ibl_abm.core.files import write_csv
from ibl_abm.engine.policy import Policy

Changed = Callable[[], None]

_STYLE = (Path(__file__).parent / "page.css").read_text(encoding="utf-8")
_ALL = "all"
_KEY = (
    "Lines show blended values, and + marks show outcomes. Coloured squares show the choices, "
    "and grey squares mark the choices made by inertia."
)


@solara.component
def Page(catalog: Catalog) -> None:
    """Each tab, and each notebook cell, has a tab of its own."""
    tab = solara.use_memo(lambda: Tab(catalog), [])
    # Mesa's force_update() would freeze Play, so changes are counted apart from its steps.
    changes, set_changes = solara.use_state(0)

    def changed() -> None:
        set_changes(lambda count: count + 1)

    with solara.Div(classes=["ibl"]):
        v.Html(tag="style", children=[_STYLE])
        with solara.Div(classes=["side"]):
            Settings(tab, changes, changed)
        with solara.Div(classes=["main"]):
            with solara.Div(classes=["bar"]):
                Stepper(tab, changes, changed)
                Actions(tab, changes, changed)
            View(tab, changes, changed)


@solara.component
def Actions(tab: Tab, changes: int, changed: Changed) -> None:
    """Run to the end, keep the run, and download it."""

    def finish() -> None:
        run, shown = tab.run, time.perf_counter()
        while run.running and tab.run is run:
            run.step()
            if time.perf_counter() > shown + 0.5:
                changed()
                shown = time.perf_counter()
        changed()

    def keep() -> None:
        if tab.run.sim.trial:
            tab.keep()
            changed()

    def clear() -> None:
        tab.kept = []
        changed()

    finishing = solara.lab.use_task(finish, dependencies=None)
    with solara.Div(classes=["actions"]):
        solara.Button("Run to end", finishing, color="primary", disabled=finishing.pending)
        solara.Button("Keep run", keep, outlined=True)
        if tab.kept:
            solara.Button("Clear", clear, text=True)
        with solara.Div(classes=["downloads"]):
            Download("Trials", "trials.csv", lambda: _csv(tab.run))
            Download("Script", "repeat.py", lambda: tab.run.script())


@solara.component
def Download(label: str, name: str, make: Callable[[], bytes | str]) -> None:
    """A file that is made when it is asked for."""
    with solara.FileDownload(solara.use_memo(lambda: make, []), name):
        solara.Button(label, icon_name="mdi-download", text=True)


@solara.component
def Settings(tab: Tab, changes: int, changed: Changed) -> None:
    """The scenario, the policy and the problems."""
    more, show_more = solara.use_state(False)

    then_show = partial(_then_show, changed)
    _text("h1", "ibl-abm")
    Menu("scenario", tab.catalog.scenario_names, tab.name, then_show(tab.open))
    _text("p", tab.description, "aside")
    problems, options = list(labelled(tab.run.sim)), tab.run.sim.options
    with solara.Div(classes=["fields"]):
        if problems[1:]:
            view = then_show(lambda label: tab.view(None if label is _ALL else label))
            Menu("problem", [_ALL, *problems], _ALL if tab.problem is None else tab.problem, view)
        if options[2:] or "risky" not in options:
            Menu("option to plot", options, tab.option, then_show(tab.watch))
    fields(tab.run_controls(), changed, tab.name)
    _text("p", "Press Reset to run with these settings." * (tab.setup != tab.run.setup), "waiting")

    _text("h2", "Policy")
    Menu("policy", list(tab.policies), tab.policy_name, then_show(tab.pick_policy))
    controls, key = tab.policy_controls(), f"{tab.name} {tab.policy_name}"
    fields([x for x in controls if more or not x.optional or x.value is not None], changed, key)
    with solara.Div():
        if any(control.optional for control in controls):
            label = "Fewer parameters" if more else "More parameters"
            solara.Button(label, lambda: show_more(not more), text=True, classes=["more"])
    Swaps(tab, changes, changed)
    _text(
        "p",
        "To give everyone this policy, press Apply to all or Reset." * tab.policy_waits,
        "waiting",
    )

    if controls := solara.use_memo(tab.problem_controls, [tab.setup]):
        _text("h2", "All problems" if problems[1:] else "Problem")
        fields(controls, changed, tab.name)


@solara.component
def Swaps(tab: Tab, changes: int, changed: Changed) -> None:
    """Give the policy shown to all, or to the participant in view."""
    update_counter.get()
    SwapButtons(tab, tab.can_swap, changes, changed)


@solara.component
def SwapButtons(tab: Tab, can_swap: bool, changes: int, changed: Changed) -> None:
    """Apart, since a control that is made anew for each frame of Play can miss a click."""
    swap = partial(_then_show, changed, tab.swap)
    with solara.Div(classes=["swaps"]):
        solara.Button("Apply to all", swap(None), outlined=True, disabled=not can_swap)
        solara.Button(
            f"Apply to participant {tab.participant}",
            swap(tab.participant),
            outlined=True,
            disabled=not (can_swap and isinstance(tab.policy.value, Policy)),
        )


@solara.component
def View(tab: Tab, changes: int, changed: Changed) -> None:
    """The run so far, and one participant."""
    update_counter.get()
    run, painter = tab.run, solara.use_memo(lambda: Painter(tab), [])
    panels = solara.use_memo(painter.paint, [changes, id(run), run.version])
    picker = solara.use_memo(tab.participant_control, [changes])
    with solara.Div(classes=["card"]):
        _html("dl", panels.status, "status")
        _text(
            "pre", run.failure and f"{run.failure}\nApply another policy, or press Reset.", "fault"
        )
        with solara.Div(classes=["pictures"]):
            for title, picture in panels.pictures.items():
                with solara.Div():
                    _text("h3", title)
                    _picture(picture)
        with solara.Div(classes=["legends"]):
            _html("div", panels.lines, "legend")
            _html("div", panels.options, "legend")
    with solara.Div(classes=["card", "one"]):
        with solara.Div():
            Field(picker, changed)
            _picture(panels.past)
            _text("p", _KEY, "aside")
        _html("div", panels.decision, "decision")


def _then_show(changed: Changed, act: Callable[..., None], *given: Any) -> Callable[..., None]:
    def both(*picked: Any) -> None:
        act(*given, *picked)
        changed()

    return both


def _text(tag: str, text: str, kind: str = "") -> None:
    """Show it, or keep its place if it is empty: what follows would lose its state in a move."""
    v.Html(tag=tag, children=[text], class_=kind, style_="" if text else "display: none")


def _picture(png: bytes) -> None:
    solara.Div(children=[widgets.Image(value=png, format="png")])


def _html(tag: str, escaped: str, kind: str) -> None:
    solara.HTML(tag, unsafe_innerHTML=escaped, classes=[kind])


def _csv(run: Run) -> bytes:
    write_csv(run.trials().grid.to_frame(facts=True), file := io.BytesIO())
    return file.getvalue()
