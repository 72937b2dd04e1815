"""Trace the street map into a graph: follow its ridges, bridge faint stretches, and prune."""

from collections.abc import Callable

import numpy as np

from pipeline.streets.confidence import BELIEVED, confidence_of
from pipeline.streets.gaps import bridge_gaps, cut_faint
from pipeline.streets.graph import Edge, Graph, Node
from pipeline.streets.layers import Layers
from pipeline.streets.levels import separate_levels
from pipeline.streets.loops import merge_islands, merge_roundabouts, open_islands
from pipeline.streets.paths import smooth, turns
from pipeline.streets.skeleton import ridge_lines
from pipeline.streets.spokes import centered

# Ridges are followed down to this chance.
_FAINTEST = 0.1
# In cells: a shorter loose edge is an artefact of thinning, and nearer junctions are one.
_SPUR, _SAME_JUNCTION = 4.0, 5.0
# A structure has a corner where it turns by this many radians, measured over this many cells.
_CORNER, _CORNER_SPAN = 0.7, 6


def trace(layers: Layers) -> Graph:
    street = layers.street
    corner = np.array([street.west, street.south])
    lines = ridge_lines(street.values, _FAINTEST)
    graph = Graph(smooth(corner + (line + 0.5) * street.cell, 3) for line in lines)
    _drop_spurs(graph, layers)
    open_islands(graph, layers)
    cut_faint(graph, layers)
    _drop_spurs(graph, layers)
    bridge_gaps(graph, layers)
    _drop_spurs(graph, layers)
    if layers.of_streets:
        separate_levels(graph, layers)
    merge_roundabouts(graph, layers)
    # The short edges inside a crossing wait until it is known which of its arms are real.
    _prune(graph, layers, spared=lambda edge: _is_inside_junction(edge, layers))
    merge_islands(graph, layers)
    _merge_close(graph, layers)
    _prune(graph, layers, spared=lambda _: False)
    for edge, confidence in [(edge, confidence_of(edge, layers)) for edge in graph]:
        graph.remove(edge)
        moved = graph.add(*edge.nodes, centered(edge.path, layers))
        moved.confidence, moved.measures = confidence, edge.measures
    if not layers.of_streets:
        _split_corners(graph)
    return graph


def _drop_spurs(graph: Graph, layers: Layers) -> None:
    while spurs := [e for e in graph if e.length < _SPUR * layers.cell and e.loose_ends]:
        for edge in sorted(spurs, key=lambda edge: edge.length * layers.strength(edge)):
            if edge in graph.edges:
                graph.drop(edge)


def _prune(graph: Graph, layers: Layers, spared: Callable[[Edge], bool]) -> None:
    """Drop the edges that are not believed, least likely first. The rest are judged anew."""
    while doubted := sorted(
        (chance, i, edge)
        for i, edge in enumerate(graph)
        if not spared(edge) and (chance := confidence_of(edge, layers)) < BELIEVED
    ):
        for _, _, edge in doubted:
            if edge in graph.edges and confidence_of(edge, layers) < BELIEVED:
                graph.drop(edge)


def _is_inside_junction(edge: Edge, layers: Layers) -> bool:
    reach = _SAME_JUNCTION * layers.cell
    if layers.of_streets and reach <= edge.length < 2 * reach:
        # The wider a crossing, the further apart thinning puts its two forks.
        reach += layers.width.at(edge.path).max() / 2
    return edge.length < reach and all(len(n.exits) > 1 and not n.ring for n in edge.nodes)


def _merge_close(graph: Graph, layers: Layers) -> None:
    """Thinning makes two forks of one crossing."""
    while short := [edge for edge in graph if _is_inside_junction(edge, layers)]:
        for edge in sorted(short, key=lambda edge: edge.length):
            if edge in graph.edges:
                graph.remove(edge)
                nodes = list(dict.fromkeys(edge.nodes))
                merged = Node(np.mean([node.place for node in nodes], axis=0))
                graph.merge(nodes, merged, edge.length / 2 + layers.cell)
                graph.dissolve(merged)


def _split_corners(graph: Graph) -> None:
    """A structure's corner is a site."""
    waiting = list(graph)
    while waiting:
        edge = waiting.pop()
        angles = turns(edge.path, _CORNER_SPAN)
        if angles.max() > _CORNER:
            waiting += [leaving.edge for leaving in graph.split(edge, int(angles.argmax())).exits]
