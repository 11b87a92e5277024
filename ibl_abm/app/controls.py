"""Controls, made from the declared ranges."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import solara
from solara import v

from ibl_abm.app.tab import FIRST, Control
from ibl_abm.core.distributions import is_distribution, shown
from ibl_abm.core.errors import explained
from ibl_abm.core.parameters import Range
from ibl_abm.core.parsing import parse_value

_LONGEST_SLIDER = 10_000


@solara.component
def Field(control: Control, changed: Callable[[], None]) -> None:
    """A value to type or pick, with a slider where its range is short. A fault shows beside it."""
    value, limits = control.value, control.limits
    is_number = not (value is None or is_distribution(value))
    text = repr(value).removesuffix(".0") if is_number else ""
    # What was refused stays in view with its message, until the value changes.
    (fault, over), refuse = solara.use_state(("", text))
    fault = fault if over == text else ""

    def enter(given: Any) -> None:
        try:
            control.set(given)
        except Exception as error:
            refuse((explained(error), text))
        else:
            refuse(("", text))
            changed()

    with solara.Div(classes=["field", *["wide"] * bool(_has_slider(control) or fault)]):
        if limits.choices:
            Menu(control.name, limits.choices, value, enter)
        else:
            unset = shown(value) if is_distribution(value) else text or "not set"
            Box(control.name, text, unset, bool(fault), enter)
        if _has_slider(control):
            Slider(value if is_number else limits.low, limits, enter)
        if fault:
            v.Html(tag="p", class_="fault", children=[fault], attributes={"role": "alert"})


@solara.component
def Box(label: str, text: str, unset: str, faulty: bool, enter: Callable[[Any], None]) -> Any:
    """Its text is not bound to the element, or each frame of Play would undo the typing."""
    box = v.TextField(label=label, error=faulty, placeholder=unset, dense=True, hide_details=True)
    entered = solara.use_ref(text)

    def fill() -> None:
        solara.get_widget(box).v_model = entered.current = text

    def typed(widget: Any, *_: Any) -> None:
        if (new := widget.v_model or "") != entered.current:
            entered.current = new
            enter(parse_value(new) if new.strip() else FIRST)

    solara.use_effect(fill, [text])
    v.use_event(box, "keyup.enter", typed)
    v.use_event(box, "focusout", typed)
    return box


@solara.component
def Slider(value: float, limits: Range, enter: Callable[[Any], None]) -> Any:
    """Only a drag counts. A bound value would be rounded to the slider's step, and sent back."""
    step = 1 if limits.whole else 10 ** math.floor(math.log10(limits.high - limits.low) - 2)
    slider = v.Slider(
        value=value, min=limits.low, max=limits.high, step=step, dense=True, hide_details=True
    )
    v.use_event(slider, "change", lambda *event: enter(event[2]))
    return slider


@solara.component
def Menu(label: str, values: Sequence[Any], value: Any, pick: Callable[[Any], None]) -> None:
    """A choice among values of any type."""

    def picked(i: int | None) -> None:
        if i is not None and values[i] != value:
            pick(values[i])

    v.Select(
        label=label,
        items=[{"text": str(item), "value": i} for i, item in enumerate(values)],
        v_model=values.index(value) if value in values else None,
        on_v_model=picked,
        dense=True,
        hide_details=True,
    )


def fields(controls: Sequence[Control], changed: Callable[[], None], key: str) -> None:
    """Lay out some controls. Under a new key they forget their faults."""
    with solara.Div(classes=["fields"]):
        for control in controls:
            Field(control, changed).key(f"{key} {control.name}")


def _has_slider(control: Control) -> bool:
    limits = control.limits
    return limits.bounded and 0 < limits.high - limits.low <= _LONGEST_SLIDER
