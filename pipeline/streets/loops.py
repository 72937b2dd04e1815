"""Small loops in the graph: traffic islands and roundabouts."""

import math

import numpy as np

from pipeline.streets.graph import Exit, Graph, Node
from pipeline.streets.layers import Layers
from pipeline.streets.rasters import STOREY

# A loop shorter than this many cells runs round a traffic island.
_ISLAND = 30
# A roundabout's centre line has a radius between these, in metres.
_RING_RADII = 5.0, 24.0
# It departs from a circle by less than this part of its radius. A square departs by 0.11.
_ROUND = 0.085
# On its island the map falls below this part of its height, which it does not on a paved square.
_HOLLOW = 0.33


def open_islands(graph: Graph, layers: Layers) -> None:
    """Where a street parts round an island, keep the surer way."""
    while faces := [face for face in _faces(graph, _ISLAND * layers.cell) if _exits(face) < 3]:
        for face in faces:
            if _is_whole(face, graph):
                edges = [leaving.edge for leaving in face]
                graph.drop(min(edges, key=lambda edge: (layers.strength(edge), -edge.length)))


def merge_roundabouts(graph: Graph, layers: Layers) -> None:
    """A ring with three exits or more becomes a node at its middle."""
    for face in _faces(graph, math.tau * _RING_RADII[1]):
        if _is_whole(face, graph) and (ring := _ring(face, layers)):
            _collapse(graph, face, ring, ring.ring)


def merge_islands(graph: Graph, layers: Layers) -> None:
    """So does any small loop, such as the triangle at a fork."""
    for face in _faces(graph, _ISLAND * layers.cell):
        if not _is_whole(face, graph):
            continue
        if any(leaving.target.ring for leaving in face):
            # The two lanes of an entry are one street.
            graph.drop(max((leaving.edge for leaving in face), key=lambda edge: edge.length))
        elif _exits(face) > 2:
            middle = np.mean([leaving.target.place for leaving in face], axis=0)
            _collapse(graph, face, Node(middle), 2 * layers.cell)
    open_islands(graph, layers)


def _collapse(graph: Graph, face: list[Exit], node: Node, clearance: float) -> None:
    for leaving in face:
        graph.remove(leaving.edge)
    graph.merge([leaving.target for leaving in face], node, clearance)


def _is_whole(face: list[Exit], graph: Graph) -> bool:
    return all(leaving.edge in graph.edges for leaving in face)


def _exits(face: list[Exit]) -> int:
    return sum(len(leaving.target.exits) - 2 for leaving in face)


def _ring(face: list[Exit], layers: Layers) -> Node | None:
    if not layers.of_streets or _exits(face) < 3:
        return None
    # Thinning draws a ring out towards each exit.
    places = np.vstack([e.path[2:-2] if len(e.path) > 5 else e.path[1:] for e in face])
    offsets = places - places[0]
    design = np.column_stack([2 * offsets, np.ones(len(offsets))])
    middle = places[0] + np.linalg.lstsq(design, (offsets**2).sum(axis=1))[0][:2]
    radii = np.hypot(*(places - middle).T)
    radius = float(radii.mean())
    # A cell's width is a large part of a small ring's radius.
    is_round = radii.std() < max(_ROUND * radius, 0.55 * layers.cell)
    height = np.median(layers.street.at(places))
    has_island = height > 0.5 and layers.street.at(middle) < _HOLLOW * height
    if not (is_round and has_island and _RING_RADII[0] < radius < _RING_RADII[1]):
        return None
    is_built = (layers.raised.at((places + middle) / 2) > STOREY).mean() > 0.6
    return None if is_built else Node(middle, radius)


def _faces(graph: Graph, longest: float) -> list[list[Exit]]:
    """The faces that are less than `longest` round, each as its exits in order."""
    following = {}
    for node in graph.nodes:
        short = [e for e in node.exits if e.edge.length < longest and not e.edge.loose_ends]
        if len(short) > 2:
            # Two short edges to one node differ only in their middles.
            short.sort(key=lambda e: math.atan2(*e.heading(min(4, e.edge.length / 3))))
        for leaving, onward in zip(short, short[1:] + short[:1], strict=True):
            following[leaving.back] = onward
    faces = []
    while following:
        face = [next(iter(following))]
        while (onward := following.pop(face[-1])) != face[0]:
            face.append(onward)
        both_ways = {leaving.back for leaving in face}
        face = [leaving for leaving in face if leaving not in both_ways]
        if face and sum(leaving.edge.length for leaving in face) < longest and _area(face) > 0:
            faces.append(face)
    return faces


def _area(face: list[Exit]) -> float:
    """Negative for the outside of a loop."""
    x, y = (np.vstack([leaving.path for leaving in face]) - face[0].path[0]).T
    return float(x[:-1] @ y[1:] - y[:-1] @ x[1:]) / 2
