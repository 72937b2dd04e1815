"""A street graph while it is traced: nodes, and edges that carry their paths. In metres."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from pipeline.streets.paths import distances_along


class Node:
    """`ring` is the radius of the roundabout that it stands for, or 0."""

    def __init__(self, place: Floats, ring: float = 0.0) -> None:
        self.place, self.ring = place, ring
        self.exits: list[Exit] = []


class Edge:
    """Never changed, so what is measured on it may be kept with it."""

    def __init__(self, start: Node, end: Node, path: Floats) -> None:
        self.nodes, self.path = (start, end), path
        # Set when the graph has been pruned.
        self.confidence = 0.0
        self.measures: dict[str, float] = {}
        self.headings: dict[tuple[int, float], Floats] = {}

    @cached_property
    def along(self) -> Floats:
        return distances_along(self.path)

    @cached_property
    def length(self) -> float:
        return float(self.along[-1])

    @property
    def loose_ends(self) -> list[Exit]:
        """Its exits from the nodes that no other edge meets."""
        return [node.exits[0] for node in self.nodes if len(node.exits) == 1]

    def node_at(self, vertex: int) -> Node:
        """A node from which both parts of the edge lead away. The graph is left as it is."""
        if vertex in (0, len(self.path) - 1):
            return self.nodes[vertex > 0]
        node = Node(self.path[vertex])
        for end, path in zip(self.nodes, (self.path[vertex::-1], self.path[vertex:]), strict=True):
            part = Edge(node, end, path.copy())
            part.confidence = self.confidence
            node.exits.append(Exit(part, 0))
        return node


class Exit(NamedTuple):
    """An edge as it leaves its start (`side` 0) or its end (1)."""

    edge: Edge
    side: int

    @property
    def path(self) -> Floats:
        return self.edge.path[::-1] if self.side else self.edge.path

    @property
    def along(self) -> Floats:
        return self.edge.length - self.edge.along[::-1] if self.side else self.edge.along

    @property
    def target(self) -> Node:
        return self.edge.nodes[1 - self.side]

    @property
    def back(self) -> Exit:
        return Exit(self.edge, 1 - self.side)

    def heading(self, reach: float) -> Floats:
        """The unit vector to the place `reach` metres along."""
        if (self.side, reach) not in self.edge.headings:
            path = self.path
            step = path[min(int(self.along.searchsorted(reach)), len(path) - 1)] - path[0]
            self.edge.headings[self.side, reach] = step / (math.hypot(*step) + 1e-9)
        return self.edge.headings[self.side, reach]


class Graph:
    """Edges keep the order in which they were added, so that tracing repeats exactly."""

    def __init__(self, paths: Iterable[Floats] = ()) -> None:
        self.edges: dict[Edge, None] = {}
        nodes: dict[bytes, Node] = {}
        for path in paths:
            start, end = (nodes.setdefault(at.tobytes(), Node(at)) for at in (path[0], path[-1]))
            self.add(start, end, path)

    @property
    def nodes(self) -> list[Node]:
        return list({node: None for edge in self.edges for node in edge.nodes})

    def __iter__(self) -> Iterator[Edge]:
        """The present edges, less those that are removed meanwhile."""
        return (edge for edge in list(self.edges) if edge in self.edges)

    def add(self, start: Node, end: Node, path: Floats) -> Edge:
        edge = Edge(start, end, path)
        self.edges[edge] = None
        start.exits.append(Exit(edge, 0))
        end.exits.append(Exit(edge, 1))
        return edge

    def remove(self, edge: Edge) -> None:
        del self.edges[edge]
        for side, node in enumerate(edge.nodes):
            node.exits.remove(Exit(edge, side))

    def drop(self, edge: Edge) -> None:
        """Remove an edge, and join the two that are left at either of its ends."""
        self.remove(edge)
        for node in edge.nodes:
            self.dissolve(node)

    def dissolve(self, node: Node) -> None:
        """If two edges meet here, make them one."""
        node.ring *= len(node.exits) > 2
        if len(node.exits) == 2 and node.exits[0].edge is not node.exits[1].edge:
            first, second = node.exits
            self.remove(first.edge)
            self.remove(second.edge)
            self.add(first.target, second.target, np.vstack([first.path[::-1], second.path[1:]]))

    def split(self, edge: Edge, vertex: int) -> Node:
        """Give the node at a vertex, making one if it is no end."""
        if vertex in (0, len(edge.path) - 1):
            return edge.nodes[vertex > 0]
        node = Node(edge.path[vertex])
        self.remove(edge)
        self.add(edge.nodes[0], node, edge.path[: vertex + 1]).confidence = edge.confidence
        self.add(node, edge.nodes[1], edge.path[vertex:]).confidence = edge.confidence
        return node

    def shorten(self, leaving: Exit, vertex: int) -> None:
        """Cut off an edge's start, so that it ends at a vertex and meets nothing there."""
        self.remove(leaving.edge)
        if vertex < len(leaving.path) - 1:
            self.add(Node(leaving.path[vertex]), leaving.target, leaving.path[vertex:])

    def merge(self, nodes: list[Node], merged: Node, clearance: float) -> None:
        """Replace nodes by one. Their edges run straight to it from `clearance` metres away."""
        for node in nodes:
            while node.exits:
                leaving = node.exits[0]
                self.remove(leaving.edge)
                path, end = leaving.path, merged if leaving.target is node else leaving.target
                is_far = np.hypot(*(path[1:-1] - merged.place).T) > clearance
                first = 1 + (int(is_far.argmax()) if is_far.any() else len(is_far))
                if is_far.any() or not (end is merged or end in nodes):
                    self.add(merged, end, np.vstack([merged.place, path[first:-1], end.place]))
