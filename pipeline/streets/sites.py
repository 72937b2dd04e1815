"""The arms at a place that a user gives: those of the network's nearest node."""

import numpy as np
from msgspec.structs import replace

from mcda.arrays import Floats
from pipeline.inputs.boxes import Box
from pipeline.inputs.site_list import SiteRequest
from pipeline.streets.arms import measure_arms
from pipeline.streets.graph import Graph, Node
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
# The network is traced this many metres beyond a site's disc, and at least this far from it.
_BEYOND, _LEAST_REACH = 40.0, 64.0
# A street that turns by this many radians has a corner.
_CORNER = 0.6


def site_window(request: SiteRequest, unit_m: float) -> Box:
    """The box, in metres, outside which the street map does not affect a site."""
    x, y = request.x * unit_m, request.y * unit_m
    reach = max(request.radius + _BEYOND, _LEAST_REACH)
    return x - reach, y - reach, x + reach, y + reach


def measure_site(street_map: StreetMap, request: SiteRequest, unit_m: float) -> Measured:
    layers = Layers(street_map, site_window(request, unit_m))
    place = np.array([request.x, request.y]) * unit_m
    node = _nearest_node(trace(layers), place, layers) or Node(_likeliest(place, layers))
    figure = measure_arms(node, request.radius, layers)
    site = describe_site(request.id, figure.center, request.radius, figure.arms, layers, unit_m)
    site = replace(site, kind=ROUNDABOUT) if node.ring else site
    site = site if figure.arms else replace(site, x=request.x, y=request.y)
    return Measured(site, figure.profile.round(1).tolist())


def _likeliest(place: Floats, layers: Layers) -> Floats:
    places, gaps = place + _NEARBY, np.hypot(*_NEARBY.T)
    return places[(layers.street.at(places) + layers.junction.at(places) - 0.02 * gaps).argmax()]


def _nearest_node(graph: Graph, place: Floats, layers: Layers) -> Node | None:
    """A junction or an end if one is near; else a corner; else the nearest place on a street."""
    if not graph.edges:
        return None
    nodes = [n for n in graph.nodes if len(n.exits) > 1 or not layers.is_open(n.exits[0])]
    gaps = [np.hypot(*(node.place - place)) - node.ring for node in nodes]
    if nodes and min(gaps) < _TO_JUNCTION:
        return nodes[int(np.argmin(gaps))]
    edge = min(graph, key=lambda edge: np.hypot(*(edge.path - place).T).min())
    distances = np.hypot(*(edge.path - place).T)
    vertex = int(distances.argmin())
    if distances[vertex] > max(_TO_STREET, layers.width.at(edge.path[vertex, None])[0] / 2):
        return None
    near = np.flatnonzero(distances < max(_TO_JUNCTION, distances[vertex] + 1))
    forks = layers.junction.at(edge.path[near])
    if forks.max() > _FORK:
        return graph.split(edge, int(near[forks.argmax()]))
    bends = np.where(distances < _TO_JUNCTION, turns(edge.path, round(8 / layers.cell)), 0)
    return graph.split(edge, int(bends.argmax()) if bends.max() > _CORNER else vertex)
