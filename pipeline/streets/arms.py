"""A junction's centre and arms, from the map's weighted cells about it."""

import math
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats, Graph
from mcda.spokes.steps.neighbors import neighbor_graph
from mcda.spokes.steps.radius import median_radius
from pipeline.results import Arm
from pipeline.streets.belief import confidence_of, spoke_confidence
from pipeline.streets.graph import Exit, Node
from pipeline.streets.layers import Layers
from pipeline.streets.paths import distances_along, places_at
from pipeline.streets.spokes import find_spokes

A = dict(swap=0, only=0, use=1, near=5.0, wide=.5, times=1.5, rough=.3, far=40.0, end=2, noise=0.3, infl=10, b0=0.0002, b1=.006, prior=.7, miss=0.5, k=2, move=4.0, onward=0.75, past=.8, kink=.01, pair=1, pk=8)
_STATIONS = np.linspace(0, 1, 12)


class _Lead(NamedTuple):
    route: Floats
    leaving: Exit | None
    confidence: float


class Junction(NamedTuple):
    """`arms` are in order of bearing. `exits` are the edges that they lead to, where they do."""

    center: Floats
    arms: list[Arm]
    exits: list[Exit | None]
    profile: Floats


def measure_junction(node: Node, radius: float, layers: Layers) -> Junction:
    reach = min(A["times"] * radius, A["far"])
    linked = [
        _Lead(_route(leaving, max(radius, reach) + node.ring), leaving, confidence_of(leaving.edge, layers))
        for leaving in node.exits
    ]
    midlines = [_Midline(lead.route, node, reach, layers) for lead in linked]
    center = node.place if node.ring else _meeting(node.place, midlines)
    profile, spokes = find_spokes(center, radius, layers)
    leads = list(linked) if not A["only"] else []
    midlines = midlines[:len(leads)]
    for spoke in spokes if not node.ring and A["use"] else ():
        if (confidence := spoke_confidence(spoke, [lead.route for lead in leads], layers)) > 0.5:
            leads.append(_Lead(spoke, None, confidence))
            midlines.append(_Midline(spoke, node, min(reach, radius), layers))
        elif A["swap"] and linked and not A["only"]:
            tip = spoke[len(spoke) * 2 // 3]
            gaps = [np.hypot(*(lead.route - tip).T).min() for lead in linked]
            i = int(np.argmin(gaps))
            if gaps[i] < 2.5 and leads[i] is linked[i] and midlines[i].rough > A["swap"]:
                leads[i] = leads[i]._replace()
                midlines[i] = _Midline(spoke, node, min(reach, radius), layers)
    center = node.place if node.ring else _meeting(node.place, midlines)
    routes, exits, confidences = zip(*leads) if leads else ((), (), ())
    arms = []
    for route, midline, bearing, confidence in zip(
        routes, midlines, _bearings(midlines, center), confidences, strict=True
    ):
        length = min(float(np.hypot(*(route - center).T).max()), radius)
        width = float(np.sort(layers.width.at(midline.places))[len(midline.places) // 2])
        arms.append(Arm(bearing, round(length, 2), round(width, 2), round(confidence, 2)))
    order = sorted(range(len(arms)), key=lambda i: arms[i].bearing)
    return Junction(center, [arms[i] for i in order], [exits[i] for i in order], profile)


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
    """A street's centre line as it leaves a junction: a line or a parabola, by the evidence."""

    def __init__(self, route: Floats, node: Node, reach: float, layers: Layers) -> None:
        along = distances_along(route)
        far = min(reach + node.ring, max(along[-1] - A["end"], along[-1] / 2))
        width = layers.width.at(node.place[None])[0]
        near = min(A["near"] + A["wide"] * width + node.ring, far / 2)
        self.places = places_at(route, along, near + (far - near) * _STATIONS)
        self.origin = node.place
        chord = self.places[5] - node.place
        self.axis = chord / (math.hypot(*chord) + 1e-9)
        self.right = np.array([self.axis[1], -self.axis[0]])
        offsets = self.places - node.place
        ahead, aside = offsets @ self.axis, offsets @ self.right
        # Past a sharp bend the street says nothing of its bearing here.
        is_past = np.logical_or.accumulate(np.diff(ahead) < A["past"] * (far - near) / 11)
        weights = np.maximum(layers.street.at(self.places), 0.1)
        weights[1:][is_past] *= 0.003
        design = ahead[:, None] ** np.arange(3)
        normal, pull = (design.T * weights) @ design, (design.T * weights) @ aside
        misfit = aside - design @ np.linalg.solve(normal + 1e-3 * np.eye(3), pull)
        noise = A["noise"] ** 2 + A["infl"] * (weights @ misfit**2) / weights.sum()
        self.rough = ((weights @ misfit**2) / weights.sum()) ** .5 + 9 * is_past.any()
        if reach > 20 and noise > A["noise"] ** 2 + A["infl"] * A["rough"] ** 2:
            return self.__init__(route, node, 0.7 * reach, layers)
        scale = (far - near) / 24 / noise
        self.normal, self.pull = scale * normal + np.diag([1e-2, 1, 0]), scale * pull

    def fit(self, center: Floats | None = None) -> tuple[float, float, float, float]:
        """The offset and the slope at the junction, and their variances; drawn towards `center`."""
        normal, pull, ahead = self.normal, self.pull, 0.0
        if center is not None:
            ahead, aside = (center - self.origin) @ self.axis, (center - self.origin) @ self.right
            offset, _, variance, _ = self.fit()
            # A staggered street misses the centre, and must not be turned to meet it.
            miss = A["miss"] ** 2 + max((offset - aside) ** 2 - A["k"] * variance, 0)
            row = ahead ** np.arange(3)
            normal, pull = normal + np.outer(row, row) / miss, pull + row * aside / miss
        bends = np.array([A["b0"], A["b1"]])
        normals = np.array([normal, normal])
        normals[:, 2, 2] += bends**-2
        covariances = np.linalg.inv(normals)
        fits = covariances @ pull
        evidence = (fits @ pull + np.log(np.linalg.det(covariances))) / 2 - np.log(bends)
        curved = 1 / (1 + math.exp(min(evidence[0] - evidence[1] + A["prior"], 30)))
        shares = np.array([1 - curved, curved])
        offset, slope, bend = shares @ fits
        variances = shares @ (covariances[:, (0, 1), (0, 1)] + (fits[:, :2] - (offset, slope)) ** 2)
        return offset, slope + 2 * bend * ahead, *variances


def _meeting(place: Floats, midlines: list[_Midline]) -> Floats:
    """Where the midlines meet, by least squares."""
    normal, pull = np.eye(2) / A["move"] ** 2, np.zeros(2)
    for midline in midlines:
        offset, slope, variance, _ = midline.fit()
        right = midline.right - slope * midline.axis
        normal += np.outer(right, right) / (variance + A["miss"] ** 2)
        pull += right * offset / (variance + A["miss"] ** 2)
    return place + np.linalg.solve(normal, pull)


def _bearings(midlines: list[_Midline], center: Floats) -> list[float]:
    """In degrees. Two arms that are one street, as far as can be told, share their evidence."""
    fits = [midline.fit(center) for midline in midlines]
    angles = [math.atan2(*m.axis) + math.atan(fit[1]) for m, fit in zip(midlines, fits, strict=True)]
    for i, j in combinations(range(len(fits)), 2):
        kink = (angles[j] - angles[i]) % math.tau - math.pi
        variance = fits[i][3] + fits[j][3] + A["kink"] ** 2
        share = A["pair"] * math.exp(-(kink**2) / variance / A["pk"]) * kink / variance
        angles[i] += share * fits[i][3]
        angles[j] -= share * fits[j][3]
    return [round(math.degrees(angle), 2) % 360 for angle in angles]
