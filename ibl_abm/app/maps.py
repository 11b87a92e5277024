"""Networks, grids and mazes, as shapes for a template."""

import math
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import networkx as nx
import numpy as np
import pandas as pd

from ibl_abm.app import colours
from ibl_abm.app.run import Run, labelled
from ibl_abm.app.view import View
from ibl_abm.core.arrays import Array, Floats
from ibl_abm.data.grid import Grid
from ibl_abm.engine.problem import Problem
from ibl_abm.problems.gridworld import Gridworld
from ibl_abm.simulation.networks import Layout

MOST_MAPS = 4
MOST_NODES = 20_000

_MOST_LINKS = 3000
_MOST_SPRINGS = 300
_MOST_COMMUNITIES = 8
_MOVES = np.array([[0, -1], [0, 1], [-1, 0], [1, 0]])  # in the order of Gridworld.options
_PLACES = WeakKeyDictionary[Run, Floats]()  # nodes stay put when the links change


@dataclass
class Map:
    """Strokes and words on a plane, in which a cell or a node takes about one unit.

    Attributes:
        strokes: The SVG path, colour, width, kind of line end and opacity of each stroke.
        words: The place, text and size of each word.
    """

    title: str
    size: Array
    strokes: list[tuple[str, str, float, str, float]] = field(default_factory=list)
    words: list[tuple[float, float, str, float]] = field(default_factory=list)

    def dots(self, places: Array, colour: str, width: float, end: str = "square") -> None:
        """Draw a square, or with round ends a disc, at each of some places."""
        path = "".join(f"M{x:.2f} {y:.2f}h0" for x, y in places.tolist())
        self.strokes.append((path, colour, width, end, 1))

    def links(self, starts: Array, ends: Array, colour: str, width: float, opacity: float) -> None:
        """Draw a line between each of some pairs of places."""
        pairs = np.hstack([starts, ends]).tolist()
        path = "".join("M{:.2f} {:.2f}L{:.2f} {:.2f}".format(*pair) for pair in pairs)
        self.strokes.append((path, colour, width, "round", opacity))


def maps_of(view: View, grid: Grid) -> list[Map]:
    """Return the network or the maze of each problem in view, or of the first few."""
    run, found = view.tab.run, []
    problems = run.sim.engine.history.places.problems
    for index in np.unique(problems[view.rows])[:MOST_MAPS]:
        label, problem = list(labelled(run.sim).items())[index]
        rows, name = np.flatnonzero(problems == index), f", {label}" * (len(run.sim.problems) > 1)
        if maze := _maze_in(problem):
            title = f"Paths in the latest episode{name}"
            found.append(_paths(maze, grid.taking(len(grid.choices), rows), title))
        elif run.sim.network is not None:
            found.append(
                _network(run, grid, rows, view.row, f"Each participant's last choice{name}")
            )
    return found


def own_maze(problem: Problem, own: Grid, trial: int, name: str, values: Floats) -> Map | None:
    """Return one participant's path in an episode, and how it last valued each cell's moves."""
    if not (maze := _maze_in(problem)):
        return None
    episodes, places, choices = own.column("episode")[:, 0], _cells(own)[:, 0], own.choices[:, 0]
    name, episode = name.replace("_", " "), episodes[trial - 1]
    drawn = _maze(maze, f"Episode {episode}, and the best of the {name} at the last visit")
    steps = np.flatnonzero(episodes[:trial] == episode)
    drawn.links(places[steps], _after(maze, places[steps], choices[steps]), "#1565c0", 0.5, 0.22)
    for (x, y), step in {tuple(x): step for step, x in enumerate(places[:trial].tolist())}.items():
        if np.isfinite(known := values[:, step]).any():
            best = int(np.nanargmax(known))
            drawn.words += [
                (x, y - 0.14, "↑↓←→"[best], 0.34),
                (x, y + 0.24, f"{known[best]:.2g}", 0.26),
            ]
    return drawn


def _maze_in(problem: Problem) -> Gridworld | None:
    return next((part for part in problem.parts() if isinstance(part, Gridworld)), None)


def _marks(maze: Gridworld) -> Array:
    """Return the layout's characters by column and row, as the map has its places."""
    return np.array([list(row) for row in maze.layout]).T


def _maze(maze: Gridworld, title: str) -> Map:
    marks = _marks(maze)
    drawn = Map(title, np.array(marks.shape))
    drawn.dots(np.argwhere(marks != "#"), "#eef1f4", 0.95)
    drawn.dots(np.argwhere(marks == "#"), "#3d444b", 1)
    drawn.dots(np.argwhere(marks == "S"), "#fbe3a8", 0.95)
    for mark, amount in maze.goals.items():
        drawn.dots(goals := np.argwhere(marks == mark), "#a9dfb3", 0.95)
        drawn.words += [(x, y, f"{amount:g}", 0.4) for x, y in goals]
    return drawn


def _cells(grid: Grid) -> Array:
    """Return the place in the maze by trial and row, with the two coordinates last."""
    return np.stack([np.nan_to_num(grid.column(x)).astype(int) for x in ("column", "row")], -1)


def _after(maze: Gridworld, places: Array, choices: Array) -> Array:
    is_free = np.pad(_marks(maze) != "#", 1)
    ends = places + _MOVES[choices]
    return np.where(is_free[*(ends + 1).T, None], ends, places)


def _paths(maze: Gridworld, grid: Grid, title: str) -> Map:
    """Draw each move between two cells as thick as the share of participants who made it."""
    drawn = _maze(maze, title)
    if not len(grid.choices):
        return drawn
    episodes, made = grid.column("episode"), grid.choices >= 0
    ended = made & (grid.column("done") | grid.column("cut_off"))
    steps = made & (episodes == (episodes * ended).max(axis=0).clip(1))
    starts = _cells(grid)[steps]
    ends = _after(maze, starts, grid.choices[steps])
    moves = np.column_stack(
        [np.minimum(starts, ends), np.maximum(starts, ends), steps.nonzero()[1]]
    )
    moves, counts = np.unique(np.unique(moves, axis=0)[:, :4], axis=0, return_counts=True)
    for move, share in zip(moves, counts / steps.shape[1], strict=True):
        if (move[:2] != move[2:]).any():
            drawn.links(
                move[:2][None], move[2:][None], "#1565c0", 0.02 + 0.4 * share, 0.25 + share / 3
            )
    return drawn


def _network(run: Run, grid: Grid, rows: Array, picked: int, title: str) -> Map:
    network, layout, nodes = run.sim.linked().placement
    if len(layout.nodes) > MOST_NODES:
        return Map(f"A network of over {MOST_NODES:,} nodes is not drawn", np.array([40, 1]))
    names = [getattr(node, "coordinate", node) for node in layout.nodes]
    if is_grid := all(isinstance(x, tuple) and [*map(type, x)] == [int, int] for x in names):
        places = (np.array(names) - np.min(names, axis=0))[:, ::-1]
    elif len(places := _PLACES.get(run, np.empty(0))) != len(names):
        places = _PLACES[run] = _laid_out(network, layout)
    drawn, rows = Map(title, places.max(axis=0) + 1), rows[nodes[rows] >= 0]
    if not is_grid:
        links = np.flatnonzero(layout.sources != layout.targets)
        links = links[:: len(links) // _MOST_LINKS + 1]
        drawn.links(
            places[layout.sources[links]], places[layout.targets[links]], "#c5ccd2", 0.08, 1
        )
    # Those who share a cell each get a part of it.
    turn = np.asarray(pd.Series(nodes[rows]).groupby(nodes[rows]).cumcount())
    side = math.isqrt(turn.max(initial=0)) + 1
    spots = places[nodes[rows]] + (np.column_stack(np.divmod(turn, side)) + 0.5) / side - 0.5
    choices = grid.choices[-1, rows] if len(grid.choices) else np.full(len(rows), -1)
    width, end = (1 / side, "square") if is_grid else (0.8 / side, "round")
    drawn.dots(spots[rows == picked], "#1d2329", 1.5 * width, end)
    for index in np.unique(choices).tolist():
        colour = "#d5dadf" if index < 0 else colours.option(index)
        drawn.dots(spots[choices == index], colour, width * 0.94, end)
    return drawn


def _laid_out(network: Any, layout: Layout) -> Floats:
    """Return a place for each node. Communities stand side by side, the smallest of them as one."""
    given = nx.get_node_attributes(network, "pos") if isinstance(network, nx.Graph) else {}
    if len(given) == (count := len(layout.nodes)):
        return _scaled(np.array([given[node] for node in layout.nodes], float)[:, :2], count)
    graph = nx.empty_graph(count)
    graph.add_edges_from(zip(layout.sources.tolist(), layout.targets.tolist(), strict=True))
    parts = sorted(map(sorted, nx.connected_components(graph)), key=len, reverse=True)
    large = [part for part in parts[:_MOST_COMMUNITIES] if len(part) > max(count / 20, 1)]
    rest = [node for part in parts[len(large) :] for node in part]
    places, left = np.empty((count, 2)), 0.0
    for part in sorted([*large, *[rest] * bool(rest)]):
        if part is not rest and len(part) <= _MOST_SPRINGS:
            found = nx.spring_layout(graph.subgraph(part), seed=1)
            own = _scaled(np.array([found[node] for node in part]), len(part))
        else:  # a spiral, along which a ring keeps its neighbours together
            turns = np.sqrt(np.arange(2, len(part) + 2) / np.pi)
            own = np.column_stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])
            own = own * turns[:, None] + turns[-1]
        places[part] = own + np.array([left, 0])
        left += own[:, 0].max() + 3
    return places


def _scaled(places: Floats, count: int) -> Floats:
    return np.asarray(
        (places - places.min(axis=0)) / (np.ptp(places) or 1) * 2.5 * math.sqrt(count)
    )
