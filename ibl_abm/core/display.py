"""How results show themselves: as text, and in a notebook as tables and plots."""

import base64
import io
from collections.abc import Iterable
from html import escape
from typing import NamedTuple

import pandas as pd
lazy import matplotlib.pyplot as plt
lazy from matplotlib.figure import Figure


class Table(NamedTuple):
    """A table, with the format of its numbers and whether its index is shown."""

    frame: pd.DataFrame
    numbers: str = "{:.4g}"
    labelled: bool = False

    def __str__(self) -> str:
        return self.frame.to_string(index=self.labelled, float_format=self.numbers.format)


class Displayed:
    """A result that lists its lines and tables once, for both text and HTML."""

    def parts(self) -> Iterable[str | Table]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(map(str, self.parts()))

    def _repr_html_(self) -> str:
        return html(*self.parts())


def html(*parts: str | Table | Figure) -> str:
    """Return lines, tables and figures as HTML. Users' text stays text."""
    return f"<div>{''.join(map(_html, parts))}</div>"


def _html(part: str | Table | Figure) -> str:
    if isinstance(part, str):
        # Jupyter would set what stands between two dollars as mathematics.
        return f'<p class="tex2jax_ignore mathjax_ignore">{escape(part)}</p>'
    if isinstance(part, Table):
        return part.frame.to_html(
            index=part.labelled,
            float_format=part.numbers.format,
            max_rows=60,
            border=0,
            na_rep="",
            classes="tex2jax_ignore mathjax_ignore",
        )
    picture = io.BytesIO()
    part.savefig(picture, format="png", dpi=150)
    plt.close(part)  # or the notebook would show it again
    source = "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
    return f'<img src="{source}" alt="Rates over trials" width="{80 * part.get_figwidth():.0f}">'
