"""What the viewer looks at in a run, and the lines that show it."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ibl_abm.app import colours
from ibl_abm.app.controls import Control, menu
from ibl_abm.app.groups import MOST_GROUPS, Group, groups_of
from ibl_abm.app.people import People
from ibl_abm.app.run import labelled
from ibl_abm.app.tab import FIRST, Tab
from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError
from ibl_abm.core.parameters import Range
from ibl_abm.data.measures import Rates
from ibl_abm.data.trials import Trials

MOST_KEPT = 4


class _Word:
    """An entry of a menu that no label of the user's can equal."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


ALL, NOTHING = _Word("all"), _Word("nothing")


class Line(NamedTuple):
    """One entry of the legend. It has a curve and a mean for one or both of the two charts.

    Attributes:
        kind: "run", "people" or "kept".
    """

    label: str
    colour: str
    kind: str
    curves: dict[int, pd.Series]
    means: dict[int, float]


class View:
    """The choices of the viewer, which change nothing in the run.

    Attributes:
        kept: The lines of each run that was kept, as they were then.
    """

    def __init__(self, tab: Tab) -> None:
        self.tab = tab
        self.kept: list[list[Line]] = []
        self._picked: dict[str, Any] = {}
        self._runs_kept = self._lines_kept = 0

    @property
    def problem(self) -> Any:
        """The label of the problem in view; None for all."""
        label = self._choice("problem", [ALL, *labelled(self.tab.run.sim)], ALL)
        return None if label is ALL else label

    @property
    def options(self) -> list[Any]:
        """The options whose shares are drawn."""
        sim = self.tab.run.sim
        usual: Any = "risky" if "risky" in sim.options else sim.options[0]
        if sim.human:
            usual = sim.human.option
        elif len(sim.options) > 2 and usual != "risky" and not self._has_conditions:
            usual = ALL
        option = self._choice("option to plot", [ALL, *sim.options], usual)
        return list(sim.options[:MOST_GROUPS]) if option is ALL else [option]

    @property
    def rows(self) -> Array:
        """The rows of the problem in view."""
        sim = self.tab.run.sim
        problems = sim.engine.history.places.problems
        if self.problem is None:
            return np.arange(len(problems))
        return np.flatnonzero(problems == list(labelled(sim)).index(self.problem))

    @property
    def row(self) -> int:
        """The row of the participant in view."""
        rows, row = self.rows, self._picked.get("participant", 0) - 1
        return int(row if row in rows else rows[0])

    def trial(self, trials: Trials) -> int:
        """Return the trial that is explained, which is by default the participant's last."""
        made = np.flatnonzero(trials.grid.choices[:, self.row] >= 0) + 1
        return int(made[made <= self._picked.get("trial", np.inf)].max(initial=0))

    def controls(self, trials: Trials) -> list[Control]:
        """Return the menus above the pictures."""
        sim, options = self.tab.run.sim, self.options
        menus = {"split by": (self._split(trials), self._splits(trials))}
        if len(labels := labelled(sim)) > 1:
            menus["problem"] = ALL if self.problem is None else self.problem, [ALL, *labels]
        if not trials.has_episodes:
            menus["option to plot"] = ALL if options[1:] else options[0], [ALL, *sim.options]
        return [menu(name, *own, self._picker(name)) for name, own in menus.items()]

    def person_controls(self, trials: Trials) -> list[Control]:
        """Return those that pick a decision."""
        rows, trial = self.rows, self.trial(trials)
        people = Range(int(rows[0]) + 1, int(rows[-1]) + 1, whole=True)
        played = Range(1, max(self.tab.run.sim.trial, 1), whole=True)
        pinned = trial if self._picked.get("trial", np.inf) <= played.high else None

        def pick(number: Any) -> None:
            if number is not FIRST and number - 1 not in rows:
                raise InputError(f"Participant {number} plays another problem. View all problems.")
            self._picker("participant")(number)

        return [
            Control("participant", self.row + 1, people, pick),
            Control("trial", pinned, played, self._picker("trial"), "last"),
        ]

    def titles(self, trials: Trials) -> tuple[str, str]:
        """Return what the two charts measure."""
        if trials.has_episodes:
            return "Return", "Steps"
        where, options = "".join(f", {name} choices" for name in self._where), self.options
        share = "Share of choices" if options[1:] else _share(options[0])
        return share + where, "A-rate" + where

    def in_view(self, trials: Trials) -> Trials:
        """Return the trials that count: those of the problem in view, and of people's kind."""
        problem = {} if self.problem is None else {"problem": [self.problem]}
        return trials.where(
            **problem, **{k: x for k, x in self._where.items() if k in trials.columns}
        )

    def means(self, trials: Trials) -> dict[int, float]:
        """Return the two measures over all the trials."""
        return {at: measure(None) for at, measure in _measures(trials, self.options[0]).items()}

    def lines(self, trials: Trials) -> tuple[list[Line], str]:
        """Return the lines of the run and of people, and a note if some are left out."""
        split = self._split(trials)
        having = [x for x in (trials, self.tab.data) if x is not None and split in x.columns]
        groups, note = groups_of(self.in_view(having[0]), split) if having else ([], "")
        lines = self._lines_of(self.in_view(trials), split, groups, "This run", "run")
        for people in self.tab.people:
            if isinstance(people.data, Trials):
                lines += self._lines_of(
                    self.in_view(people.data), split, groups, people.name, "people"
                )
            else:
                lines += self._line_of_rates(people, people.data)
        return lines, note

    def keep(self) -> None:
        """Keep the run's lines as they are now, whatever is viewed later."""
        trials, self._runs_kept = self.tab.run.sim.history, self._runs_kept + 1
        about = [f"Run {self._runs_kept}: {self.tab.run_label}"]
        about += [f"problem {self.problem}"] * (self.problem is not None)
        if not trials.has_episodes and not self.options[1:]:
            about.append(f"share of {self.options[0]}")
        kept = []
        for line in self.lines(trials)[0]:
            if line.kind == "run":
                label = line.label.replace("This run", "; ".join(about), 1)
                colour, self._lines_kept = colours.kept(self._lines_kept), self._lines_kept + 1
                kept.append(line._replace(label=label, colour=colour, kind="kept"))
        self.kept = [*self.kept, kept][-MOST_KEPT:]

    @property
    def _has_conditions(self) -> bool:
        sim = self.tab.run.sim
        return self.problem is None and not sim.human and 1 < len(sim.problems) <= MOST_GROUPS

    @property
    def _where(self) -> dict[str, Any]:
        human = self.tab.run.sim.human
        return dict(human.where) if human and self.tab.run.sim.trial else {}

    def _splits(self, trials: Trials) -> list[Any]:
        names = dict.fromkeys([*trials.columns, *(self.tab.data.columns if self.tab.data else ())])
        return [NOTHING, *(name for name in names if name not in ("trial", "episode"))]

    def _split(self, trials: Trials) -> Any:
        usual = "problem" if self._has_conditions else NOTHING
        return self._choice("split by", self._splits(trials), usual)

    def _choice(self, name: str, choices: list[Any], usual: Any) -> Any:
        picked = self._picked.get(name, usual)
        return picked if picked in choices else usual

    def _picker(self, name: str) -> Any:
        def pick(value: Any) -> None:
            self._picked = {
                k: x for k, x in (self._picked | {name: value}).items() if x is not FIRST
            }

        return pick

    def _lines_of(
        self, trials: Trials, split: Any, groups: list[Group], name: str, kind: str
    ) -> list[Line]:
        """Return a line for each group and option. Lines that can be compared share a colour."""
        options = self.options[:1] if trials.has_episodes else self.options
        parts = {name: trials}
        if groups and split in trials.columns:
            parts = {f"{name}, {x.label}": x.of(trials, split) for x in groups}
        plain = colours.PEOPLE if kind == "people" else colours.group(0)
        lines = []
        for at, (label, part) in enumerate(parts.items()):
            for index, option in enumerate(options if options[1:] else ()):
                colour = colours.option(at * len(options) + index)
                lines.append(_line(part, option, (0,), f"{label}, {option}", colour, kind))
            colour = plain if label == name else colours.group(at)
            lines.append(
                _line(part, options[0], (1,) if options[1:] else (0, 1), label, colour, kind)
            )
        lines = [line for line in lines if kind == "run" or any(map(len, line.curves.values()))]
        # People who are in none of the model's groups are shown together.
        return lines if lines or not groups else self._lines_of(trials, split, [], name, kind)

    def _line_of_rates(self, people: People, rates: Rates) -> list[Line]:
        table, curves, label = rates.by_problem, rates.by_trial, people.name
        if self.problem is not None and list(table.index) != [self.problem]:
            table, curves = table[table.index == self.problem], None
        means = table[list(rates.measures.values())].mean()
        if curves is None:
            label += ", mean of all trials"
            curves = pd.DataFrame([means, means], [1, self.tab.run.sim.trials])
        own = {at: x for at, x in enumerate(means.index) if at or self.options == [rates.option]}
        drawn = {at: curves[name] for at, name in own.items() if name in curves}
        return [Line(label, colours.PEOPLE, "people", drawn, {k: means[x] for k, x in own.items()})]


def _share(option: Any) -> str:
    return "R-rate" if option == "risky" else f"Share of {option}"


def _measures(trials: Trials, option: Any) -> dict[int, Any]:
    """Return by chart the method that gives its measure, by a column or over all trials."""
    if trials.has_episodes:
        return {0: trials.mean_return, 1: trials.mean_steps}
    return {0: partial(trials.rate, option), 1: trials.a_rate}


def _line(
    trials: Trials, option: Any, charts: tuple[int, ...], label: str, colour: str, kind: str
) -> Line:
    measures, by = _measures(trials, option), "episode" if trials.has_episodes else "trial"
    curves = {at: measures[at](by) for at in charts}
    return Line(label, colour, kind, curves, {at: measures[at](None) for at in charts})
