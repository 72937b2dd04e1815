"""A junction's centre and arms.

The arms are the map's spokes about the centre. Where an edge of the network follows a spoke, the
arm is measured along that edge, which keeps to a curve. An edge that makes no spoke, as at a sharp
fork, is an arm too.
"""

from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from pipeline.results import Arm
from pipeline.streets.confidence import BELIEVED, spoke_confidence
from pipeline.streets.graph import Exit, Node
from pipeline.streets.layers import Layers
from pipeline.streets.midlines import bearings_at, fit_midline, meeting_point
from pipeline.streets.paths import distances_along
from pipeline.streets.spokes import find_spokes

# A midline is fitted over this many times the radius, and at most this many metres.
_FIT_RADII, _LONGEST_FIT = 1.5, 40.0
# A street runs on through a junction along an edge whose cosine with it is at least this.
_ONWARD = 0.75


class Figure(NamedTuple):
    """`arms` are in order of bearing. `exits` are the edges that they lead to, where they do."""

    center: Floats
    arms: list[Arm]
    exits: list[Exit | None]
    profile: Floats


def measure_arms(node: Node, radius: float, layers: Layers) -> Figure:
    reach = min(_FIT_RADII * radius, _LONGEST_FIT)
    exits: list[Exit | None] = list(node.exits)
    routes = [_route(leaving, max(radius, reach) + node.ring) for leaving in node.exits]
    confidences = [leaving.edge.confidence for leaving in node.exits]
    midlines = [fit_midline(route, node, reach, layers) for route in routes]
    center = node.place if node.ring else meeting_point(node.place, midlines)
    profile, spokes = find_spokes(center, radius, layers)
    for spoke in () if node.ring else spokes:
        if (confidence := spoke_confidence(spoke, routes, layers)) >= BELIEVED:
            exits.append(None)
            routes.append(spoke)
            confidences.append(confidence)
            midlines.append(fit_midline(spoke, node, min(reach, radius), layers))
    if len(midlines) > len(node.exits):
        center = meeting_point(node.place, midlines)
    arms = []
    for route, midline, bearing, confidence in zip(
        routes, midlines, bearings_at(center, midlines), confidences, strict=True
    ):
        length = min(float(np.hypot(*(route - center).T).max()), radius)
        width = float(np.sort(layers.width.at(midline.places))[len(midline.places) // 2])
        arms.append(Arm(bearing, round(length, 2), round(width, 2), round(confidence, 2)))
    order = sorted(range(len(arms)), key=lambda i: arms[i].bearing)
    return Figure(center, [arms[i] for i in order], [exits[i] for i in order], profile)


def _route(leaving: Exit, reach: float) -> Floats:
    """A street's path, running on through the junctions that it crosses within `reach`."""
    path, length = leaving.path, leaving.edge.length
    while length < reach and not leaving.target.ring:
        arriving = path[-1] - path[max(len(path) - 6, 0)]
        arriving /= np.hypot(*arriving) + 1e-9
        others = [other for other in leaving.target.exits if other != leaving.back]
        cosines = [other.heading(12) @ arriving for other in others]
        if not others or max(cosines) < _ONWARD:
            break
        leaving = others[int(np.argmax(cosines))]
        path, length = np.vstack([path, leaving.path[1:]]), length + max(leaving.edge.length, 1)
    return path[: int(distances_along(path).searchsorted(reach + 6)) + 1]
