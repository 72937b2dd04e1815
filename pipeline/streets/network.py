"""Trace the street map into a graph: follow its ridges, bridge faint stretches, and prune."""

import numpy as np

from pipeline.streets.confidence import confidence_of
from pipeline.streets.graph import Graph, Node
from pipeline.streets.layers import Layers
from pipeline.streets.levels import separate_levels
from pipeline.streets.loops import merge_roundabouts, open_islands
from pipeline.streets.paths import across, resample, smooth, turns
from pipeline.streets.skeleton import ridge_lines
from pipeline.streets.street_map import SEEN
from pipeline.streets.spokes import centered

P = dict(
    lo=0.1,
    again=0,
    inner=0,
    face=0,
    sb=0,
    valley=0.15,
    tail=0.3,
    spur=8,
    gap=24,
    cone=0.8,
    deficit=14,
    keep=0.5,
    keepd=0.45,
    stub=16,
    iso=50,
    merge=7,
    cyc=60,
    weak=0.3,
    gapcost=6,
)


def trace(layers: Layers) -> Graph:
    street = layers.street
    lines = ridge_lines(street.values, P["lo"], P["sb"], P["valley"])
    corner = np.array([street.west, street.south])
    graph = Graph(smooth(corner + (line + 0.5) * street.cell, 3) for line in lines)
    _drop_spurs(graph, layers)
    open_islands(graph, layers)
    _cut_faint(graph, layers)
    _drop_spurs(graph, layers)
    _bridge_gaps(graph, layers)
    if layers.of_streets:
        separate_levels(graph, layers)
    _prune(graph, layers)
    if P["again"]:
        _bridge_gaps(graph, layers)
        _prune(graph, layers)
    _center(graph, layers)
    merge_roundabouts(graph, layers)
    _merge_close(graph, layers)
    if not layers.of_streets:
        _split_corners(graph)
    return graph


def _center(graph: Graph, layers: Layers) -> None:
    """Move each path sideways to the weighted middle of its ridge, between the cells."""
    for edge in graph:
        graph.remove(edge)
        graph.add(*edge.nodes, centered(edge.path, layers)).measures = edge.measures


def _split_corners(graph: Graph) -> None:
    """A structure's corner is a site."""
    waiting = list(graph)
    while waiting:
        edge = waiting.pop()
        angles = turns(edge.path, 6)
        if angles.max() > 0.7:
            waiting += [leaving.edge for leaving in graph.split(edge, int(angles.argmax())).exits]


def _drop_spurs(graph: Graph, layers: Layers) -> None:
    while spurs := [e for e in graph if e.length < P["spur"] * layers.cell / 2 and e.loose_ends]:
        for edge in sorted(spurs, key=lambda edge: edge.length * layers.strength(edge)):
            if edge in graph.edges:
                graph.drop(edge)


def _cut_faint(graph: Graph, layers: Layers) -> None:
    """Cut faint tails off, and long faint stretches out."""
    for edge in graph:
        chances = layers.street.at(edge.path)
        faint = chances < P["tail"]
        if not faint.any():
            continue
        bounds = np.flatnonzero(np.diff(np.r_[False, faint, False])).reshape(-1, 2)
        last = len(faint)
        cuts = []
        for start, stop in bounds:
            is_tail = (start == 0 and len(edge.nodes[0].exits) == 1) or (
                stop == last and len(edge.nodes[1].exits) == 1
            )
            if is_tail or (1 - chances[start:stop] / P["tail"]).sum() * layers.cell > P["deficit"]:
                cuts.append((start, stop))
        if cuts:
            graph.remove(edge)
            edges = np.r_[0, np.ravel(cuts), last].reshape(-1, 2)
            for start, stop in edges:
                if stop - start > 1:
                    path = edge.path[start:stop]
                    a = edge.nodes[0] if start == 0 else Node(path[0])
                    graph.add(a, edge.nodes[1] if stop == last else Node(path[-1]), path)
    for node in graph.nodes:
        graph.dissolve(node)


def _bridge_gaps(graph: Graph, layers: Layers) -> None:
    """Run a loose end on to the street that it points at, if little speaks against that."""
    ends = [node for node in graph.nodes if len(node.exits) == 1]
    edges, reach = [], P["gap"] * (layers.cell / 2) ** 2
    for node in ends:
        if len(node.exits) != 1 or layers.is_open(leaving := node.exits[0]):
            continue
        if not edges:
            edges = list(graph)
            places = np.vstack([edge.path for edge in edges])
            starts = np.cumsum([0] + [len(edge.path) for edge in edges])
        steps = places - node.place
        near = np.flatnonzero((abs(steps[:, 0]) < reach) & (abs(steps[:, 1]) < reach))
        lengths = np.hypot(*steps[near].T)
        cosines = -(steps[near] @ leaving.heading(12)) / (lengths + 1e-9)
        ahead = (cosines > P["cone"]) & (lengths < reach) & (lengths > 0)
        if not ahead.any():
            continue
        near, lengths, cosines = near[ahead], lengths[ahead], cosines[ahead]
        lines = node.place + steps[near][:, None] * np.linspace(0, 1, 10)[:, None]
        against = np.maximum(1 - layers.street.at(lines) / P["weak"], 0) ** 2
        against = against * np.where(layers.seen.at(lines, 0) == SEEN, 1, 2)
        is_end = (
            np.isin(
                near,
                [
                    starts[i + s] - s
                    for i, e in enumerate(edges)
                    for s in (0, 1)
                    if len(e.nodes[s].exits) == 1
                ],
            )
            if P["face"]
            else 0
        )
        costs = (1 - P["face"] * is_end) * lengths * (against.mean(axis=1) + 2 * (1 - cosines))
        best = int(costs.argmin())
        if costs[best] < P["gapcost"]:
            owner = int(starts.searchsorted(near[best], "right")) - 1
            target = graph.split(edges[owner], int(near[best] - starts[owner]))
            graph.add(node, target, resample(np.array([node.place, target.place]), layers.cell))
            graph.dissolve(node)
            graph.dissolve(target)
            edges = []
    _drop_spurs(graph, layers)


def _prune(graph: Graph, layers: Layers) -> None:
    """Drop the edges that are not believed, least likely first. The rest join, and are judged anew."""
    while doubted := sorted(
        (chance, i, edge)
        for i, edge in enumerate(graph)
        if (chance := confidence_of(edge, layers)) < P["keep"]
    ):
        for _, _, edge in doubted:
            if edge in graph.edges and confidence_of(edge, layers) < P["keep"]:
                graph.drop(edge)


def _merge_close(graph: Graph, layers: Layers) -> None:
    while short := [
        e
        for e in graph
        if e.length < P["merge"] * layers.cell / 2
        and not e.loose_ends
        and not any(n.ring for n in e.nodes)
    ]:
        edge = min(short, key=lambda edge: edge.length)
        graph.remove(edge)
        nodes = list(dict.fromkeys(edge.nodes))
        merged = Node(np.mean([node.place for node in nodes], axis=0))
        graph.merge(nodes, merged, edge.length / 2 + 2)
        graph.dissolve(merged)
