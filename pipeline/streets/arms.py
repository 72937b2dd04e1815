"""A junction's centre and arms, from the map's weighted cells about it."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats, Graph
from mcda.spokes.steps.neighbors import neighbor_graph
from mcda.spokes.steps.radius import median_radius
from pipeline.results import Arm
from pipeline.streets.belief import confidence_of
from pipeline.streets.graph import Exit, Node
from pipeline.streets.layers import Layers
from pipeline.streets.paths import distances_along, places_at

A = dict(near=5.0, far=28.0, noise=0.35, bend=0.0012, miss=0.8, move=2.0, onward=0.75, knee=1.5)
N_BEARINGS = 120
_BEARINGS = np.arange(N_BEARINGS) * math.tau / N_BEARINGS
_DIRECTIONS = np.column_stack([np.sin(_BEARINGS), np.cos(_BEARINGS)])


class Star(NamedTuple):
    """`arms` are in order of bearing, and `exits` are the edges that they lead to."""

    center: Floats
    arms: list[Arm]
    exits: list[Exit]
    profile: Floats


def measure_star(node: Node, radius: float, layers: Layers) -> Star:
    routes = [_route(leaving, max(radius, A["far"]) + node.ring) for leaving in node.exits]
    midlines = [_Midline(route, node, layers) for route in routes]
    center = node.place if node.ring else _meeting(node.place, midlines)
    arms = []
    for leaving, route, midline in zip(node.exits, routes, midlines, strict=True):
        reach = min(float(np.hypot(*(route - center).T).max()), radius)
        width = float(np.median(layers.width.at(midline.places)))
        measures = (
            round(value, 2) for value in (reach, width, confidence_of(leaving.edge, layers))
        )
        arms.append(Arm(round(midline.bearing(center), 2) % 360, *measures))
    order = sorted(range(len(arms)), key=lambda i: arms[i].bearing)
    profile = radius_profile(center, radius, layers)
    return Star(center, [arms[i] for i in order], [node.exits[i] for i in order], profile)


def radius_profile(center: Floats, radius: float, layers: Layers) -> Floats:
    distances = np.arange(0.5, radius, 1.0)
    weights = layers.street.at(center + _DIRECTIONS[:, None] * distances[:, None])
    return median_radius(_circle(), weights.sum(axis=1))


@cache
def _circle() -> Graph:
    return neighbor_graph(_DIRECTIONS, 3)


def _route(leaving: Exit, reach: float) -> Floats:
    """A street's path, running on through the junctions that it crosses within `reach`."""
    path, length = leaving.path, leaving.edge.length
    while length < reach and not leaving.target.ring:
        arriving = path[-1] - path[max(len(path) - 6, 0)]
        arriving /= np.hypot(*arriving) + 1e-9
        others = [other for other in leaving.target.exits if other != leaving.back]
        cosines = [other.heading(12) @ arriving for other in others]
        if not others or max(cosines) < A["onward"]:
            break
        leaving = others[int(np.argmax(cosines))]
        path, length = np.vstack([path, leaving.path[1:]]), length + leaving.edge.length + 0.1
    return path[: int(distances_along(path).searchsorted(reach + 6)) + 1]


class _Midline:
    """A parabola fitted to a street's centre line as it leaves a junction."""

    def __init__(self, route: Floats, node: Node, layers: Layers) -> None:
        along = distances_along(route)
        far = min(A["far"] + node.ring, along[-1])
        near = min(A["near"] + node.ring, far / 2)
        self.places = places_at(route, along, np.linspace(near, far, 12))
        self.origin, self.ring = node.place, node.ring
        chord = self.places[5] - node.place
        self.axis = chord / (np.hypot(*chord) + 1e-9)
        self.right = np.array([self.axis[1], -self.axis[0]])
        offsets = self.places - node.place
        ahead, aside = offsets @ self.axis, offsets @ self.right
        weights = np.maximum(layers.street.at(self.places), 0.1) * (far - near) / 23
        # Past a sharp bend the street says nothing of its bearing here.
        steps = np.diff(ahead, prepend=-np.inf) < 0.7 * (far - near) / 11
        weights = np.where(np.cumsum(steps) > 0, 0.02, 1) * weights / (A["noise"] ** 2 * 4)
        design = np.column_stack([np.ones(len(ahead)), ahead, ahead**2])
        self.normal, self.pull = (design.T * weights) @ design, (design.T * weights) @ aside
        # Most streets are straight, and a few bend a lot.
        bend = np.linalg.solve(
            self.normal + np.diag([1 / A["miss"] ** 2, 1e-3, 1 / 0.01**2]), self.pull
        )[2]
        doubt = A["bend"] ** 2 + max(abs(bend) - A["knee"] * A["bend"], 0) ** 2
        self.normal += np.diag([1e-3, 1e-3, 1 / doubt])

    def passage(self) -> tuple[Floats, float, float]:
        """The line's normal at the junction, its distance from the node, and that one's variance."""
        covariance = np.linalg.inv(self.normal)
        offset, slope, _ = covariance @ self.pull
        return self.right - slope * self.axis, offset, covariance[0, 0]

    def bearing(self, center: Floats) -> float:
        """In degrees, of the parabola that is also drawn towards `center`."""
        ahead, aside = (center - self.origin) @ self.axis, (center - self.origin) @ self.right
        row = np.array([1, ahead, ahead**2]) / A["miss"]
        _, slope, bend = np.linalg.solve(
            self.normal + np.outer(row, row), self.pull + row * aside / A["miss"]
        )
        return math.degrees(math.atan2(*self.axis) + math.atan(slope + 2 * bend * ahead))


def _meeting(place: Floats, midlines: list[_Midline]) -> Floats:
    """Where the midlines meet, by least squares."""
    normal, pull = np.eye(2) / A["move"] ** 2, np.zeros(2)
    for midline in midlines:
        right, offset, variance = midline.passage()
        normal += np.outer(right, right) / (variance + A["miss"] ** 2)
        pull += right * offset / (variance + A["miss"] ** 2)
    return place + np.linalg.solve(normal, pull)
