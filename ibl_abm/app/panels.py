"""What the page shows of a run."""

from html import escape
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ibl_abm.app import drawing
from ibl_abm.app.drawing import Picture
from ibl_abm.app.people import curves
from ibl_abm.app.run import labelled
from ibl_abm.app.tab import Tab
from ibl_abm.core.display import Table, html
from ibl_abm.data.measures import MEASURES
from ibl_abm.data.trials import Trials
from ibl_abm.simulation.model import Simulation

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
    """Draws a tab's run, on figures that it keeps."""

    def __init__(self, tab: Tab) -> None:
        self._tab = tab
        self._pictures = {name: Picture(3.7, 2.35) for name in ("r_rate", "a_rate", "choices")}
        self._past = Picture(5.6, 2.35)

    def paint(self) -> Panels:
        """Return all that is shown, as of one trial."""
        tab, run = self._tab, self._tab.run
        with run.lock:
            everyone, frame = run.sim.history, (run.sim.trials, run.marks)
            axes = {name: picture.start(*frame) for name, picture in self._pictures.items()}
            lines = self._lines(trials := self._in_view(everyone))
            for column in MEASURES.values():
                own = [(rates[column], colour) for _, rates, colour in lines if column in rates]
                drawing.draw_rates(axes[column], own)
            sampled = self._draw_choices(axes["choices"], everyone)
            past = run.past(tab.participant, everyone)
            drawing.draw_values(self._past.start(*frame), trials.options, *past)
            options = [(x, drawing.option_colour(i)) for i, x in enumerate(trials.options[:28])]
            return Panels(
                status=self._status(trials),
                pictures={self._title(name): x.png() for name, x in self._pictures.items()},
                lines=_legend([(label, colour) for label, _, colour in lines[::-1]], "line"),
                options=_legend(options, "box") + sampled,
                past=self._past.png(),
                decision=self._decision(run.sim, len(past[0])),
            )

    def _title(self, name: str) -> str:
        option = self._tab.option
        share = "R-rate" if option == "risky" else f"Share of {option}"
        return {"r_rate": share, "a_rate": "A-rate", "choices": "Choices by participant"}[name]

    def _in_view(self, trials: Trials) -> Trials:
        return trials if self._tab.problem is None else trials.where(problem=[self._tab.problem])

    def _lines(self, trials: Trials) -> list[tuple[str, pd.DataFrame, str]]:
        tab, lines = self._tab, []
        for people, colour in zip(tab.people, drawing.PEOPLE, strict=False):
            if found := people.curves(tab.problem, tab.run.sim.trials):
                lines.append((*found, colour))
        for kept, colour in zip(tab.kept, drawing.KEPT, strict=False):
            if tab.option in kept.trials.options:
                lines.append((kept.label, curves(self._in_view(kept.trials), tab.option), colour))
        return [*lines, ("This run", curves(trials, tab.option), drawing.RUN)]

    def _draw_choices(self, axes: Any, trials: Trials) -> str:
        """Draw an even sample of those in view, and say so if that is not all."""
        tab, grid = self._tab, trials.grid
        numbers = tab.participants[:: -(-len(tab.participants) // drawing.MOST_ROWS)]
        some = grid.taking(len(grid.choices), np.array(numbers) - 1)
        choices = some.choices if some.present is None else np.where(some.present, some.choices, -1)
        drawing.draw_choices(axes, choices, numbers, tab.participant, len(grid.options))
        return f"<span>1 in {numbers.step:,} participants shown</span>" * (numbers.step > 1)

    def _status(self, trials: Trials) -> str:
        tab, sim = self._tab, self._tab.run.sim
        figures = {"Trial": f"{sim.trial:,} of {sim.trials:,}"}
        figures["Trial"] += ", ended" * (sim.trial < sim.trials and not sim.running)
        rates = (trials.rate(tab.option), trials.a_rate())
        for name, rate in zip(MEASURES.values(), rates, strict=True):
            figures[self._title(name)] = "\N{EN DASH}" if np.isnan(rate) else f"{rate:.4f}"
        for people in tab.people:
            whose = "" if people.trials is None else ", your data"
            found = people.deviations(trials) if sim.trial else {}
            for name in people.rates.measures:
                figures[f"MSD({name}){whose}"] = (
                    f"{found[name]:.4f}" if name in found else "\N{EN DASH}"
                )
        return "".join(f"<div><dt>{escape(k)}</dt><dd>{x}</dd></div>" for k, x in figures.items())

    def _decision(self, sim: Simulation, played: int) -> str:
        """Describe the last decision in the run being drawn, which the tab may have left."""
        row = min(self._tab.participant, sim.engine.history.rows) - 1
        if (agent := sim.participant_in(row)) is None:
            return "<p><b>This participant has left.</b></p>"
        problem, policy = (
            shorten(repr(x), 130) for x in (labelled(sim)[agent.problem], agent.policy)
        )
        about = f"Problem {agent.problem}: {problem}. Policy: {policy}."
        about = f'<p class="aside">{escape(about)}</p>'
        if agent.unique_id != row + 1:
            about += (
                f'<p class="aside">This place is now held by participant {agent.unique_id}.</p>'
            )
        if not played or sim.engine.history.trials_of(row) < sim.trial:
            when = f"This participant stopped after trial {played}." if played else "No trial yet."
            return f"<p><b>{when}</b> Memory holds:</p>{agent.memory._repr_html_()}{about}"
        why = agent.explain()
        headline, *rest = (part for part in why.parts() if isinstance(part, str))
        got = "no outcome" if agent.last_outcome is None else f"{agent.last_outcome:.6g}"
        text = f"<p><b>{escape(headline)}, and got {got}</b></p>"
        text += f"<p>{''.join(f'<span>{escape(line)}</span>' for line in rest)}</p>"
        if count := len(why.instances):
            strongest = why.instances.nlargest(_MOST_INSTANCES, "retrieval_probability")
            main = ["option", "outcome", "activation", "retrieval_probability"]
            strongest = strongest[[*main, *strongest.columns.drop(main)]]
            table = strongest.sort_index().rename(columns=lambda name: name.replace("_", " "))
            text += html(
                Table(table),
                *[f"Of {count:,} instances, these are the most likely to be retrieved."]
                * (count > len(table)),
            )
        return text + about


def _legend(entries: list[tuple[Any, str]], kind: str) -> str:
    return "".join(
        f'<span><i class="{kind}" style="background: {colour}"></i>{escape(str(label))}</span>'
        for label, colour in entries
    )
