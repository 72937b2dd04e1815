"""The arms at a place that a user gives: those of the network's nearest node."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from mcda.arrays import Floats
from pipeline.inputs.boxes import Box, enclose
from pipeline.inputs.site_list import DEFAULT_RADIUS, SiteRequest
from pipeline.streets.arms import measure_arms
from pipeline.streets.districts import district_at
from pipeline.streets.graph import Edge, Node
from pipeline.streets.junctions import ROUNDABOUT, Measured, describe_site
from pipeline.streets.layers import Layers
from pipeline.streets.network import trace
from pipeline.streets.paths import turns
from pipeline.streets.street_map import StreetMap

# In metres: a site moves this far to a junction, and this far to a street's centre line.
_TO_JUNCTION, _TO_STREET = 9.0, 7.0
# Where the map gives a junction this chance, a side street may show as a spoke.
_FORK = 0.1
# The places that are tried where no street is near, in metres from the one given.
_NEARBY = np.indices((11, 11)).reshape(2, -1).T - 5.0
_NEARBY = _NEARBY[np.hypot(*_NEARBY.T) <= 5]
# A disc needs the network for this many metres beyond it.
_BEYOND = 40.0
# A street that turns by this many radians has a corner.
_CORNER = 0.6


class _Network(NamedTuple):
    layers: Layers
    edges: list[Edge]
    boxes: Floats


def site_window(request: SiteRequest, unit_m: float) -> Box:
    """The box, in metres, outside which the street map does not affect a site.

    It is that of the site's district, so that the network is the one that discovery traces.
    """
    x, y, reach = request.x * unit_m, request.y * unit_m, request.radius + _BEYOND
    return enclose([district_at(x, y).box(), (x - reach, y - reach, x + reach, y + reach)])


def measure_sites(
    street_map: StreetMap, requests: Sequence[SiteRequest], unit_m: float
) -> list[Measured]:
    @lru_cache(maxsize=4)
    def network(window: Box) -> _Network:
        layers = Layers(street_map, window)
        graph = trace(layers)
        boxes = [(*edge.path.min(axis=0), *edge.path.max(axis=0)) for edge in graph]
        return _Network(layers, list(graph), np.reshape(boxes, (-1, 4)))

    return [_measure(network(site_window(r, unit_m)), r, unit_m) for r in requests]


def _measure(network: _Network, request: SiteRequest, unit_m: float) -> Measured:
    layers, place = network.layers, np.array([request.x, request.y]) * unit_m
    outside = np.maximum(network.boxes[:, :2] - place, place - network.boxes[:, 2:]).max(axis=1)
    edges = [network.edges[i] for i in np.flatnonzero(outside < _BEYOND)]
    node = _nearest_node(edges, place, layers) or Node(_likeliest(place, layers))
    figure = measure_arms(node, request.radius, layers)
    site = describe_site(request.id, figure.center, request.radius, figure.arms, layers, unit_m)
    site = replace(site, kind=ROUNDABOUT) if node.ring else site
    site = site if figure.arms else replace(site, x=request.x, y=request.y)
    return Measured(site, figure.profile.round(1).tolist())


def _likeliest(place: Floats, layers: Layers) -> Floats:
    places, gaps = place + _NEARBY, np.hypot(*_NEARBY.T)
    return places[(layers.street.at(places) + layers.junction.at(places) - 0.02 * gaps).argmax()]


def _nearest_node(edges: list[Edge], place: Floats, layers: Layers) -> Node | None:
    """A junction or an end if one is near; else a corner; else the nearest place on a street."""
    if not edges:
        return None

    def gap(node: Node, at: Floats) -> float:
        # Where a street leaves the survey is no place to move to.
        is_open = len(node.exits) == 1 and layers.is_open(node.exits[0])
        return float(np.hypot(*(at - place))) * (3 if is_open else 1) - node.ring

    def gap_to_center(node: Node) -> float:
        return gap(node, measure_arms(node, DEFAULT_RADIUS, layers).center)

    nodes = dict.fromkeys(node for edge in edges for node in edge.nodes)
    within = [node for node in nodes if gap(node, node.place) < _TO_JUNCTION]
    if within:
        # Discovery reports a node's centre, which may lie nearer to another node.
        return min(within, key=gap_to_center) if len(within) > 1 else within[0]
    edge = min(edges, key=lambda edge: np.hypot(*(edge.path - place).T).min())
    distances = np.hypot(*(edge.path - place).T)
    vertex = int(distances.argmin())
    if distances[vertex] > max(_TO_STREET, layers.width.at(edge.path[vertex, None])[0] / 2):
        return None
    near = np.flatnonzero(distances < max(_TO_JUNCTION, distances[vertex] + 1))
    forks = layers.junction.at(edge.path[near])
    if forks.max() > _FORK:
        return edge.node_at(int(near[forks.argmax()]))
    bends = np.where(distances < _TO_JUNCTION, turns(edge.path, round(8 / layers.cell)), 0)
    return edge.node_at(int(bends.argmax()) if bends.max() > _CORNER else vertex)
