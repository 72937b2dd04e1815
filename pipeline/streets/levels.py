"""Streets that cross at different levels: a bridge meets nothing that it passes over."""

from itertools import combinations

import numpy as np

from pipeline.streets.graph import Exit, Graph, Node
from pipeline.streets.layers import Layers
from pipeline.streets.paths import places_at, resample

# The least height of a deck above the street under it, in metres.
HEADROOM = 3.0
# Elevations are read at these distances along each street that leaves a junction.
_STATIONS = np.arange(0.0, 32.0, 2.0)
# A street that ends under a bridge may come out this many metres on, nearly straight ahead.
_LONGEST_UNDERPASS, _AHEAD = 70.0, 0.9


def separate_levels(graph: Graph, layers: Layers) -> None:
    """Part the streets that fall off a deck from it, and join those that face across one."""
    decks = [node for node in graph.nodes if len(node.exits) > 2 and _part(graph, node, layers)]
    for edge in graph:
        # This is the street below, between two decks.
        if edge.length < _STATIONS[-1] and all(n in decks and len(n.exits) > 2 for n in edge.nodes):
            graph.remove(edge)
    for node in decks:
        graph.dissolve(node)
    _join_underpasses(graph, layers)


def _part(graph: Graph, node: Node, layers: Layers) -> bool:
    places = np.array([places_at(e.path, e.along, _STATIONS) for e in node.exits])
    levels = layers.elevation.at(places, 0)
    falls = levels[:, :-3] - levels[:, 3:]
    is_below = (falls.max(axis=1) > HEADROOM) & (levels[:, 0] - levels[:, -3:].max(1) > HEADROOM)
    if not is_below.any() or (~is_below).sum() < 2:
        return False
    for leaving, fall, below in zip(list(node.exits), falls, is_below, strict=True):
        if below and leaving.edge in graph.edges:
            foot = _STATIONS[int((fall > HEADROOM).argmax()) + 3]
            graph.shorten(leaving, int(leaving.along.searchsorted(foot + 1)))
    return True


def _join_underpasses(graph: Graph, layers: Layers) -> None:
    ends = [node for node in graph.nodes if len(node.exits) == 1]
    ends = [node for node in ends if _faces_a_wall(node.exits[0], layers)]
    pairs = [(float(np.hypot(*(a.place - b.place))), a, b) for a, b in combinations(ends, 2)]
    for length, a, b in sorted(pairs, key=lambda pair: pair[0]):
        if not 0 < length < _LONGEST_UNDERPASS or len(a.exits) != 1 or len(b.exits) != 1:
            continue
        step = (b.place - a.place) / length
        path = resample(np.array([a.place, b.place]), layers.cell)
        levels = layers.elevation.at(path, 0)
        is_deck = (levels - max(levels[0], levels[-1]) > HEADROOM - 1) & (
            layers.street.at(path) > 0.5
        )
        faces = min(-a.exits[0].heading(16) @ step, b.exits[0].heading(16) @ step) > _AHEAD
        if faces and is_deck.any() and abs(levels[0] - levels[-1]) < HEADROOM:
            graph.add(a, b, path)
            graph.dissolve(a)
            graph.dissolve(b)


def _faces_a_wall(leaving: Exit, layers: Layers) -> bool:
    ahead = leaving.path[0] - leaving.heading(16) * _STATIONS[:, None]
    levels = layers.elevation.at(ahead, 0)
    return bool(levels.max() - levels[0] > HEADROOM - 1)
