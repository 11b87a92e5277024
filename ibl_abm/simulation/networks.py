"""A networkx graph or a Mesa space, as links between the rows of the engine."""

import copy
import sys
from collections.abc import Callable, Hashable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from mesa.discrete_space import Cell, DiscreteSpace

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
        "mesa.discrete_space, such as OrthogonalMooreGrid((10, 10), torus=True)."
    )


def own_copy(network: Any) -> Any:
    """Return a copy of a network, which one run may change without affecting the next."""
    return network.copy() if is_graph(network) else copy.deepcopy(network)


class Layout:
    """The nodes of a network in order, and the links between them by their index."""

    def __init__(self, nodes: list[Hashable], lists: Sequence[Any]) -> None:
        self.nodes, sizes = nodes, np.fromiter(map(len, lists), np.intp, len(nodes))
        self.index = {node: at for at, node in enumerate(nodes)}
        self.sources = np.arange(len(nodes)).repeat(sizes)
        self.targets = np.fromiter(map(self.index.__getitem__, chain(*lists)), np.intp)


class Linker:
    """Keeps the engine's links in step with a network, and with who is on it.

    Attributes:
        positions: The index in `layout` of each row's node; -1 for a row that has none.
    """

    def __init__(self, engine: Engine, place: str) -> None:
        self._engine, self._place = engine, place
        self.layout: Layout | None = None
        self.positions: Array = np.empty(0, np.intp)
        self._connections: list[Any] = []
        self._held: Array = np.empty(0, bool)

    def follow(self, network: Any, participants: Callable[[], Sequence[Any]]) -> None:
        """Link the participants as a network now says. `participants` gives the agent by row."""
        if network is None:
            self._engine.population.network = self.layout = None
            return
        held = self._engine.history.places.ids > 0
        if is_graph(network):
            layout = _layout_of_graph(network)
            if layout is self.layout and np.array_equal(held, self._held):
                return
            positions = self._on_graph(layout, held)
        else:
            layout = self._layout_of_space(network)
            positions = self._in_space(layout, participants())
            if layout is self.layout and np.array_equal(positions, self.positions):
                return
        self._engine.population.network = self._links(layout, positions)
        self.layout, self.positions, self._held = layout, positions, held

    def vacate(self, row: int) -> None:
        """Free a row's node, so that whoever takes the row next does not inherit the node."""
        if row < len(self.positions):
            self.positions[row], self._held = -1, np.empty(0, bool)

    def _on_graph(self, layout: Layout, held: Array) -> Array:
        """Return each row's node. People keep their nodes if they can, and else go in order."""
        places, count = self._engine.history.places, len(layout.nodes)
        positions, known = np.full(len(held), -1), np.zeros(count, bool)
        if self.layout is not None:
            moved = np.array([*(layout.index.get(node, -2) for node in self.layout.nodes), -1])
            known[moved[moved >= 0]] = True
            if (np.diff(moved[moved >= 0]) > 0).all():
                positions[: len(self.positions)] = moved[self.positions]
        positions[~held] = -1
        for problem, label in enumerate(self._engine.population.labels.tolist()):
            rows = places.rows_of(problem)
            own, is_free = positions[rows], np.ones(count, bool)
            is_free[own[own >= 0]] = False
            new, vacated = (np.flatnonzero(is_free & kind) for kind in (~known, known))
            if (own != -2).all() and len(new) <= (own < 0).sum() <= is_free.sum():
                positions[rows[own < 0]] = np.append(new, vacated)[: (own < 0).sum()]
            elif len(rows) == count:
                positions[rows] = np.arange(count)
            else:
                raise self._wrong_size(count, "nodes", label, len(rows))
        return positions

    def _layout_of_space(self, space: DiscreteSpace) -> Layout:
        cells = list(space.all_cells)
        connections = [cell.connections for cell in cells]
        if self.layout is not None and (self.layout.nodes, self._connections) == (
            cells,
            connections,
        ):
            return self.layout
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
        is_out = (positions < 0) & (places.ids > 0)
        for problem in np.unique(places.problems[is_out]).tolist():
            rows, label = places.rows_of(problem), self._engine.population.labels.item(problem)
            free = np.setdiff1d(np.arange(len(layout.nodes)), positions[rows])
            if len(free) < is_out[rows].sum() or (is_out[rows].all() and len(free) > len(rows)):
                raise self._wrong_size(len(layout.nodes), "cells", label, len(rows))
            for row, at in zip(rows[is_out[rows]].tolist(), free.tolist(), strict=False):
                participants[row].cell, positions[row] = layout.nodes[at], at
        return positions

    def _links(self, layout: Layout, positions: Array) -> Neighbours:
        """Link each row to the other rows of its problem that are on the next nodes."""
        from scipy.sparse import csr_array  # slow to import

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
