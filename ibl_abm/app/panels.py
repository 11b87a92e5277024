"""What the page shows of a run."""

from html import escape
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ibl_abm.app import drawing
from ibl_abm.app.desk import Desk
from ibl_abm.app.drawing import Picture
from ibl_abm.app.people import curves
from ibl_abm.app.run import labelled
from ibl_abm.display import Table, html
from ibl_abm.trials.measures import MEASURES
from ibl_abm.trials.table import Trials

_MOST_INSTANCES = 40


class Panels(NamedTuple):
    """Pictures as PNG, and the rest as HTML."""

    status: str
    pictures: dict[str, bytes]
    lines: str
    options: str
    past: bytes
    decision: str


class Painter:
    """Draws a desk's run, on figures that it keeps."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._pictures = {name: Picture(3.7, 2.35) for name in ("r_rate", "a_rate", "choices")}
        self._past = Picture(5.6, 2.35)

    def paint(self) -> Panels:
        """Return all that is shown, as of one trial."""
        desk, run = self._desk, self._desk.run
        with run.lock:
            everyone, frame = run.sim.history, (run.sim.trials, run.marks)
            axes = {name: picture.start(*frame) for name, picture in self._pictures.items()}
            lines = self._lines(trials := self._in_view(everyone))
            for column in MEASURES.values():
                own = [(rates[column], colour) for _, rates, colour in lines if column in rates]
                drawing.draw_rates(axes[column], own)
            sampled = self._draw_choices(axes["choices"], everyone)
            past = run.past(desk.participant, everyone)
            drawing.draw_values(self._past.start(*frame), trials.options, *past)
            options = [(x, drawing.option_colour(i)) for i, x in enumerate(trials.options[:28])]
            return Panels(
                status=self._status(trials),
                pictures={self._title(name): x.png() for name, x in self._pictures.items()},
                lines=_legend([(label, colour) for label, _, colour in lines[::-1]], "line"),
                options=_legend(options, "box") + sampled,
                past=self._past.png(),
                decision=self._decision(len(past[0])),
            )

    def _title(self, name: str) -> str:
        option = self._desk.option
        share = "R-rate" if option == "risky" else f"Share of {option}"
        return {"r_rate": share, "a_rate": "A-rate", "choices": "Choices by participant"}[name]

    def _in_view(self, trials: Trials) -> Trials:
        return trials if self._desk.problem is None else trials.where(problem=[self._desk.problem])

    def _lines(self, trials: Trials) -> list[tuple[str, pd.DataFrame, str]]:
        desk, lines = self._desk, []
        for people, colour in zip(desk.people, drawing.PEOPLE, strict=False):
            if found := people.curves(desk.problem, desk.run.sim.trials):
                lines.append((*found, colour))
        for kept, colour in zip(desk.kept, drawing.KEPT, strict=False):
            if desk.option in kept.trials.options:
                lines.append((kept.label, curves(self._in_view(kept.trials), desk.option), colour))
        return [*lines, ("This run", curves(trials, desk.option), drawing.RUN)]

    def _draw_choices(self, axes: Any, trials: Trials) -> str:
        """Draw an even sample of those in view, and say so if that is not all."""
        desk, grid = self._desk, trials.grid
        numbers = desk.participants[:: -(-len(desk.participants) // drawing.MOST_ROWS)]
        some = grid.taking(len(grid.choices), np.array(numbers) - 1)
        choices = some.choices if some.present is None else np.where(some.present, some.choices, -1)
        drawing.draw_choices(axes, choices, numbers, desk.participant, len(grid.options))
        return f"<span>1 in {numbers.step:,} shown</span>" * (numbers.step > 1)

    def _status(self, trials: Trials) -> str:
        desk, sim = self._desk, self._desk.run.sim
        figures = {"Trial": f"{sim.trial:,} of {sim.trials:,}"}
        figures["Trial"] += ", ended" * (sim.trial < sim.trials and not sim.running)
        rates = (trials.rate(desk.option), trials.a_rate())
        for name, rate in zip(MEASURES.values(), rates, strict=True):
            figures[self._title(name)] = "\N{EN DASH}" if np.isnan(rate) else f"{rate:.4f}"
        for people in desk.people:
            whose = "" if people.trials is None else ", your data"
            found = people.deviations(trials) if sim.trial else {}
            for name in people.rates.measures:
                figures[f"MSD({name}){whose}"] = (
                    f"{found[name]:.4f}" if name in found else "\N{EN DASH}"
                )
        return "".join(f"<div><dt>{escape(k)}</dt><dd>{x}</dd></div>" for k, x in figures.items())

    def _decision(self, played: int) -> str:
        sim = self._desk.run.sim
        agent = sim.all_participants()[self._desk.participant - 1]
        problem, policy = (
            shorten(repr(x), 130) for x in (labelled(sim)[agent.problem], agent.policy)
        )
        about = f"Problem {agent.problem}: {problem}. Policy: {policy}."
        about = f'<p class="aside">{escape(about)}</p>'
        if not 0 < played == sim.trial:
            when = f"It stopped after trial {played}." if played else "No trial yet."
            return f"<p><b>{when}</b> Its memory holds:</p>{agent.memory._repr_html_()}{about}"
        why = agent.explain()
        headline, *rest = (part for part in why.parts() if isinstance(part, str))
        text = f"<p><b>{escape(headline)}, and got {agent.last_outcome:.6g}</b></p>"
        text += f"<p>{''.join(f'<span>{escape(line)}</span>' for line in rest)}</p>"
        if count := len(why.instances):
            strongest = why.instances.nlargest(_MOST_INSTANCES, "retrieval_probability")
            main = ["option", "outcome", "activation", "retrieval_probability"]
            strongest = strongest[[*main, *strongest.columns.drop(main)]]
            table = strongest.sort_index().rename(columns=lambda name: name.replace("_", " "))
            text += html(
                Table(table), *[f"The likeliest of {count:,} instances."] * (count > len(table))
            )
        return text + about


def _legend(entries: list[tuple[Any, str]], kind: str) -> str:
    return "".join(
        f'<span><i class="{kind}" style="background: {colour}"></i>{escape(str(label))}</span>'
        for label, colour in entries
    )
