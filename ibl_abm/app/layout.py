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

from ibl_abm.app.controls import Field, Menu, fields
from ibl_abm.app.desk import Desk
from ibl_abm.app.panels import Painter
from ibl_abm.app.run import Run, labelled
from ibl_abm.app.shelf import Shelf
from ibl_abm.app.stepper import Stepper, update_counter
from ibl_abm.output import write_csv
from ibl_abm.policies.base import Policy

Changed = Callable[[], None]

_STYLE = (Path(__file__).parent / "page.css").read_text(encoding="utf-8")
_ALL = "all"
_KEY = "Lines: blended values. +: outcomes. Strips: the choice, and inertia."


@solara.component
def Page(shelf: Shelf) -> None:
    """Each tab, and each notebook cell, has a desk of its own."""
    desk = solara.use_memo(lambda: Desk(shelf), [])
    # Mesa's force_update() would freeze Play, so changes are counted apart from its steps.
    changes, set_changes = solara.use_state(0)

    def changed() -> None:
        set_changes(lambda count: count + 1)

    with solara.Div(classes=["ibl"]):
        v.Html(tag="style", children=[_STYLE])
        with solara.Div(classes=["side"]):
            Settings(desk, changes, changed)
        with solara.Div(classes=["main"]):
            with solara.Div(classes=["bar"]):
                Stepper(desk, changes, changed)
                Actions(desk, changes, changed)
            View(desk, changes, changed)


@solara.component
def Actions(desk: Desk, changes: int, changed: Changed) -> None:
    """Run to the end, keep the run, and download it."""

    def finish() -> None:
        run, shown = desk.run, time.perf_counter()
        while run.running and desk.run is run:
            run.step()
            if time.perf_counter() > shown + 0.5:
                changed()
                shown = time.perf_counter()
        changed()

    def keep() -> None:
        if desk.run.sim.trial:
            desk.keep()
            changed()

    def clear() -> None:
        desk.kept = []
        changed()

    finishing = solara.lab.use_task(finish, dependencies=None)
    with solara.Div(classes=["actions"]):
        solara.Button("Run to end", finishing, color="primary", disabled=finishing.pending)
        solara.Button("Keep run", keep, outlined=True)
        if desk.kept:
            solara.Button("Clear", clear, text=True)
        with solara.Div(classes=["downloads"]):
            Download("Trials", "trials.csv", lambda: _csv(desk.run))
            Download("Script", "repeat.py", lambda: desk.run.script())


@solara.component
def Download(label: str, name: str, make: Callable[[], bytes | str]) -> None:
    """A file that is made when it is asked for."""
    with solara.FileDownload(solara.use_memo(lambda: make, []), name):
        solara.Button(label, icon_name="mdi-download", text=True)


@solara.component
def Settings(desk: Desk, changes: int, changed: Changed) -> None:
    """The scenario, the policy and the problems."""
    more, show_more = solara.use_state(False)

    then_show = partial(_then_show, changed)
    _text("h1", "ibl-abm")
    Menu("scenario", desk.shelf.scenario_names, desk.name, then_show(desk.open))
    _text("p", desk.description, "aside")
    problems, options = list(labelled(desk.run.sim)), desk.run.sim.options
    with solara.Div(classes=["fields"]):
        if problems[1:]:
            view = then_show(lambda label: desk.view(None if label is _ALL else label))
            Menu("problem", [_ALL, *problems], _ALL if desk.problem is None else desk.problem, view)
        if options[2:] or "risky" not in options:
            Menu("share drawn", options, desk.option, then_show(desk.watch))
    fields(desk.run_controls(), changed, desk.name)
    _text("p", "Reset to run with these settings." * (desk.setup != desk.run.setup), "waiting")

    _text("h2", "Policy")
    Menu("policy", list(desk.policies), desk.policy_name, then_show(desk.pick_policy))
    controls, key = desk.policy_controls(), f"{desk.name} {desk.policy_name}"
    fields([x for x in controls if more or not x.optional or x.value is not None], changed, key)
    with solara.Div():
        if any(control.optional for control in controls):
            label = "Fewer parameters" if more else "More parameters"
            solara.Button(label, lambda: show_more(not more), text=True, classes=["more"])
    Swaps(desk, changes, changed)
    _text("p", "Not all have it yet. Swap, or Reset." * desk.policy_waits, "waiting")

    if controls := solara.use_memo(desk.problem_controls, [desk.setup]):
        _text("h2", "All problems" if problems[1:] else "Problem")
        fields(controls, changed, desk.name)


@solara.component
def Swaps(desk: Desk, changes: int, changed: Changed) -> None:
    """Give the policy shown to all, or to the participant in view."""
    update_counter.get()
    SwapButtons(desk, desk.can_swap, changes, changed)


@solara.component
def SwapButtons(desk: Desk, can_swap: bool, changes: int, changed: Changed) -> None:
    """Apart, since a control that is made anew for each frame of Play can miss a click."""
    swap = partial(_then_show, changed, desk.swap)
    with solara.Div(classes=["swaps"]):
        solara.Button("Swap for all", swap(None), outlined=True, disabled=not can_swap)
        solara.Button(
            f"Swap for no. {desk.participant}",
            swap(desk.participant),
            outlined=True,
            disabled=not (can_swap and isinstance(desk.policy.value, Policy)),
        )


@solara.component
def View(desk: Desk, changes: int, changed: Changed) -> None:
    """The run so far, and one participant."""
    update_counter.get()
    run, painter = desk.run, solara.use_memo(lambda: Painter(desk), [])
    panels = solara.use_memo(painter.paint, [changes, id(run), run.version])
    picker = solara.use_memo(desk.participant_control, [changes])
    with solara.Div(classes=["card"]):
        _html("dl", panels.status, "status")
        _text("pre", run.failure and f"{run.failure}\nSwap in another policy, or Reset.", "fault")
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
    write_csv(run.trials().to_frame(), file := io.BytesIO())
    return file.getvalue()
