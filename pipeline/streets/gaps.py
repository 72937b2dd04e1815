"""Faint stretches of the map: long ones are cut out of the graph, and short ones bridged."""

import numpy as np

from mcda.arrays import Floats
from pipeline.streets.graph import Edge, Exit, Graph, Node
from pipeline.streets.layers import Layers
from pipeline.streets.paths import resample, runs
from pipeline.streets.rasters import STOREY
from pipeline.streets.street_map import SEEN

# A chance below the first speaks against a street. Under a roof or a crown the model can only
# guess, so there a chance below the second does, and three times as much.
_FAINT, _FAINT_COVERED, _COVERED = 0.25, 0.5, 3.0
# A stretch is cut when that adds up to this many cells of no street at all.
_CUT = 7.0
# A gap is bridged at a cost of up to this many such cells, and for so many metres.
_BRIDGED, _LONGEST_GAP, _LONGEST_STRUCTURE_GAP = 3.0, 40.0, 6.0
# A bridge heads within this cosine of its street, and costs this part if it reaches another end.
_AHEAD, _END_TO_END = 0.8, 0.4
_ALONG = np.linspace(0, 1, 10)[:, None]


def cut_faint(graph: Graph, layers: Layers) -> None:
    """Cut faint tails off, and long faint stretches out."""
    for edge in graph:
        against = _against(edge.path, layers)
        if not against.any():
            continue
        against *= np.where(layers.raised.at(edge.path) > STOREY, _COVERED, 1)
        kept, last = np.ones(len(against), bool), len(against)
        tips = [(0, last)[end.side] for end in edge.loose_ends]
        for start, stop in runs(against > 0):
            if start in tips or stop in tips or against[start:stop].sum() > _CUT:
                kept[start:stop] = False
        if kept.all():
            continue
        graph.remove(edge)
        for start, stop in runs(kept):
            if len(path := edge.path[start:stop]) > 1:
                first = edge.nodes[0] if start == 0 else Node(path[0])
                graph.add(first, edge.nodes[1] if stop == last else Node(path[-1]), path)
    for node in graph.nodes:
        graph.dissolve(node)


def bridge_gaps(graph: Graph, layers: Layers) -> None:
    """Run each loose end on to the street that it points at, if little speaks against that."""
    edges: list[Edge] = []
    for node in graph.nodes:
        if len(node.exits) != 1 or layers.is_open(node.exits[0]):
            continue
        if not edges:
            edges = list(graph)
            places = np.vstack([edge.path for edge in edges])
            starts = np.cumsum([0] + [len(edge.path) for edge in edges])
            shares = np.ones(len(places))
            for i, edge in enumerate(edges):
                for end in edge.loose_ends:
                    shares[starts[i + end.side] - end.side] = _END_TO_END
        if (best := _cheapest(node.exits[0], places, shares, layers)) is not None:
            owner = int(starts.searchsorted(best, "right")) - 1
            target = graph.split(edges[owner], int(best - starts[owner]))
            graph.add(node, target, resample(np.array([node.place, target.place]), layers.cell))
            graph.dissolve(node)
            graph.dissolve(target)
            edges = []


def _against(places: Floats, layers: Layers) -> Floats:
    """From 0 to 1, how far the map speaks against a street at each place."""
    is_covered = (layers.raised.at(places) > STOREY) & layers.of_streets
    return np.maximum(
        1 - layers.street.at(places) / np.where(is_covered, _FAINT_COVERED, _FAINT), 0
    )


def _cheapest(end: Exit, places: Floats, shares: Floats, layers: Layers) -> int | None:
    reach = _LONGEST_GAP if layers.of_streets else _LONGEST_STRUCTURE_GAP
    steps = places - end.path[0]
    near = np.flatnonzero((abs(steps[:, 0]) < reach) & (abs(steps[:, 1]) < reach))
    lengths = np.hypot(*steps[near].T)
    cosines = -(steps[near] @ end.heading(12)) / (lengths + 1e-9)
    if not (ahead := (cosines > _AHEAD) & (lengths < reach)).any():
        return None
    near, lengths, cosines = near[ahead], lengths[ahead], cosines[ahead]
    lines = end.path[0] + steps[near][:, None] * _ALONG
    against = _against(lines, layers) ** 2
    if layers.of_streets:
        against *= np.where(layers.seen.at(lines, 0) == SEEN, 1, _COVERED)
        # No street crosses water without a deck.
        against[layers.is_void(lines)] = np.inf
    costs = shares[near] * lengths / layers.cell * (against.mean(axis=1) + 2 * (1 - cosines))
    return int(near[costs.argmin()]) if costs.min() < _BRIDGED else None
