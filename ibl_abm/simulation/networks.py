"""A networkx graph or a Mesa space, as links between the rows of the engine."""

import copy
import sys
from collections.abc import Callable, Hashable, Sequence
from itertools import chain
from random import Random
from typing import Any, NamedTuple

import numpy as np
from mesa.discrete_space import Cell, DiscreteSpace
lazy from scipy.sparse import csr_array

from ibl_abm.core.arrays import Array
from ibl_abm.core.errors import InputError
from ibl_abm.engine.engine import Engine
from ibl_abm.engine.ties import Neighbours

MAX_LINKS = 200_000_000


def is_graph(network: object) -> bool:
    """Return whether this is a networkx graph. Whoever has one has imported networkx."""
    return isinstance(network, getattr(sys.modules.get("networkx"), "Graph", ()))


def checked_network(network: Any, place: str) -> Any:
    """Return the value if it is a graph, a space or None, and raise otherwise."""
    if network is None or is_graph(network) or isinstance(network, DiscreteSpace):
        return network
    raise InputError(
        f"{place}: network is a {type(network).__name__}. Give a networkx graph, or a space from "
        "mesa.discrete_space, such as OrthogonalMooreGrid((10, 10), random=self.random)."
    )


def own_copy(network: Any, random: Random | None = None) -> Any:
    """Return a copy that one run may change. A space may be given that run's random generator."""
    if is_graph(network):
        return network.copy()
    has_own = random is not None and hasattr(network, "random")
    return copy.deepcopy(network, {id(network.random): random} if has_own else None)


def restore_cells(original: Any, fork: Any) -> None:
    """Put a fork's participants in the cells of its spaces.

    Copying a Mesa grid makes stray duplicates of the cells that hold several agents.
    """
    for name, space in vars(original).items():
        if isinstance(space, DiscreteSpace):
            copies = dict(zip(space.all_cells, vars(fork)[name].all_cells, strict=True))
            for old, new in zip(original.all_participants(), fork.all_participants(), strict=True):
                if isinstance(old.cell, Cell) and old.cell in copies:
                    new.be_in(copies[old.cell])


class Layout:
    """The nodes of a network in order, and the links between them by their index."""

    def __init__(self, nodes: list[Any], lists: Sequence[Any]) -> None:
        self.nodes, sizes = nodes, np.fromiter(map(len, lists), np.intp, len(nodes))
        self.index = {node: at for at, node in enumerate(nodes)}
        self.sources = np.arange(len(nodes)).repeat(sizes)
        self.targets = np.fromiter(map(self.index.__getitem__, chain(*lists)), np.intp)


class Placement(NamedTuple):
    """Who is where: the index in the layout of each row's node, or -1."""

    network: Any
    layout: Layout
    positions: Array


class Linker:
    """Keeps the engine's links in step with a network, and with who is on it.

    A look between trials settles nothing, so that it cannot change who gets which node.
    """

    def __init__(self, engine: Engine, place: str) -> None:
        self._engine, self._place = engine, place
        self._settled: Placement | None = None
        self._latest: Placement | None = None
        self._connections: list[Any] = []
        self._held: Array = np.empty(0, bool)

    @property
    def placement(self) -> Placement:
        """Who was where when the network was last followed."""
        assert self._latest is not None
        return self._latest

    def node_of(self, row: int) -> Any:
        """Return a row's node or cell."""
        return self.placement.layout.nodes[self.placement.positions[row]]

    def follow(
        self, network: Any, participants: Callable[[], Sequence[Any]], settle: bool = False
    ) -> None:
        """Link the participants as a network now says. `participants` gives the agent by row."""
        if network is None:
            self._engine.population.network = self._settled = self._latest = None
            return
        held, latest = self._engine.history.places.ids > 0, self._latest
        layout = _layout_of_graph(network) if is_graph(network) else self._layout_of_space(network)
        is_same = latest is not None and layout is latest.layout
        if not is_graph(network):
            positions = self._in_space(layout, participants())
        elif latest is not None and is_same and np.array_equal(held, self._held):
            positions = latest.positions
        else:
            positions = self._on_graph(network, layout, held)
        if latest is None or not (is_same and np.array_equal(positions, latest.positions)):
            self._engine.population.network = self._links(layout, positions)
        self._latest, self._held = Placement(network, layout, positions), held
        self._settled = self._latest if settle else self._settled

    def vacate(self, row: int) -> None:
        """Free a row's node, so that whoever takes the row next does not inherit the node."""
        if self._settled is not None and row < len(self._settled.positions):
            if self._latest is not None and self._latest.positions is self._settled.positions:
                self._settled = self._settled._replace(positions=self._settled.positions.copy())
            self._settled.positions[row] = -1
        self._held = np.empty(0, bool)

    def _on_graph(self, graph: Any, layout: Layout, held: Array) -> Array:
        """Return each row's node. People keep theirs, unless a new graph lacks one of them."""
        places, count, before = self._engine.history.places, len(layout.nodes), self._settled
        positions, known = np.full(len(held), -1), np.zeros(count, bool)
        if before is not None:
            moved = np.array([*(layout.index.get(node, -1) for node in before.layout.nodes), -1])
            own = moved[before.positions]
            if graph is before.network or np.array_equal(own < 0, before.positions < 0):
                known[moved[moved >= 0]], positions[: len(own)] = True, own
        for problem, label in enumerate(self._engine.population.labels.tolist()):
            rows, is_free = places.rows_of(problem), np.ones(count, bool)
            is_free[positions[rows][positions[rows] >= 0]] = False
            lacking = rows[positions[rows] < 0]
            new, vacated = (np.flatnonzero(is_free & kind) for kind in (~known, known))
            if not len(new) <= len(lacking) <= len(new) + len(vacated):
                raise self._wrong_size(count, "nodes", label, len(rows))
            if before is not None and known.any():  # those who came first take the vacant nodes
                lacking = lacking[places.ids[lacking].argsort()]
            positions[lacking] = np.append(vacated[: len(lacking) - len(new)], new)
        return positions

    def _layout_of_space(self, space: DiscreteSpace) -> Layout:
        cells = list(space.all_cells)
        connections = [cell.connections for cell in cells]
        layout = self._latest and self._latest.layout
        if layout and (layout.nodes, self._connections) == (cells, connections):
            return layout
        self._connections = list(map(dict, connections))
        # Those who share a cell are neighbours too.
        return Layout(cells, [dict.fromkeys([x, *x.connections.values()]) for x in cells])

    def _in_space(self, layout: Layout, participants: Sequence[Any]) -> Array:
        """Return each row's cell. Those who have none take the free cells in order."""
        places = self._engine.history.places
        cells = [None if agent is None else agent.cell for agent in participants]
        positions = np.array(
            [layout.index.get(x, -1) if isinstance(x, Cell) else -1 for x in cells]
        )
        if len(out := np.flatnonzero((positions < 0) & (places.ids > 0))):
            # In a copy of the space, or in a new one, people stay at the same coordinates.
            by_coordinate = {cell.coordinate: at for at, cell in enumerate(layout.nodes)}
            for row in out.tolist():
                if (at := by_coordinate.get(getattr(cells[row], "coordinate", None))) is not None:
                    participants[row].be_in(layout.nodes[at])
                    positions[row] = at
        is_out = (positions < 0) & (places.ids > 0)
        for problem in np.unique(places.problems[is_out]).tolist():
            rows, label = places.rows_of(problem), self._engine.population.labels.item(problem)
            free = np.setdiff1d(np.arange(len(layout.nodes)), positions[rows])
            if len(free) < is_out[rows].sum() or (is_out[rows].all() and len(free) > len(rows)):
                raise self._wrong_size(len(layout.nodes), "cells", label, len(rows))
            for row, to in zip(rows[is_out[rows]].tolist(), free.tolist(), strict=False):
                participants[row].cell, positions[row] = layout.nodes[to], to
        return positions

    def _links(self, layout: Layout, positions: Array) -> Neighbours:
        """Link each row to the other rows of its problem that are on the next nodes."""
        history, count = self._engine.history, len(layout.nodes)
        problems = range(len(self._engine.population.labels))
        if len(layout.sources) * len(problems) > MAX_LINKS:
            raise InputError(
                f"{self._place}: the network has {len(layout.sources) * len(problems):,} links "
                f"over all problems. Use at most {MAX_LINKS:,}, or a game with observe='group'."
            )
        linked = csr_array(
            (np.ones(len(layout.sources), bool), (layout.sources, layout.targets)), (count, count)
        )
        sources, targets = [], []
        for rows in map(history.places.rows_of, problems):
            a, b = linked[positions[rows]][:, positions[rows]].sorted_indices().nonzero()
            sources.append(rows[a[a != b]])
            targets.append(rows[b[a != b]])
        return Neighbours(np.concatenate(sources), np.concatenate(targets), history.rows)

    def _wrong_size(self, count: int, kind: str, label: Hashable, people: int) -> InputError:
        remedy = " Or put each participant in a cell, with agent.cell = ..." * (kind == "cells")
        return InputError(
            f"{self._place}: the network has {count:,} {kind}, and problem {label!r} has "
            f"{people:,} participants. Make the two numbers equal. In mid-run, add or remove "
            f"participants before you assign the new network.{remedy}"
        )


def _layout_of_graph(graph: Any) -> Layout:
    # networkx empties this cache whenever a graph changes, but not that of a view of the graph.
    cache = {} if hasattr(graph, "_graph") else getattr(graph, "__networkx_cache__", None)
    if not (cache and isinstance(cache.get("ibl_abm"), Layout)):
        layout = Layout(list(graph), [own for _, own in graph.adjacency()])
        if cache is None:
            return layout
        cache["ibl_abm"] = layout
    found: Layout = cache["ibl_abm"]
    return found
