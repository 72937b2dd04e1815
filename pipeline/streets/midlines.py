"""Midlines fitted to the streets that leave a junction: where they meet, and their bearings."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from pipeline.streets.graph import Node
from pipeline.streets.layers import Layers
from pipeline.streets.paths import distances_along, places_at

# Lengths are in metres. The fit starts this far beyond the junction's own pavement.
_CLEARANCE = 8.0
_STATIONS = np.linspace(0, 1, 12)
# The map's lateral error, which is independent only over stretches of this length.
_ERROR, _STRETCH = 0.5, 24.0
# A fit's own misfit adds to that error this many times, as a parabola absorbs most of it.
_MISFIT_WEIGHT = 10.0
# A street that a parabola misses by more than this is fitted again on a shorter stretch.
_WINDING, _SHORTEST_FIT = 0.6, 20.0
# Prior deviations of half the curvature, for a straight street and for a curved one.
_BENDS = np.array([0.0002, 0.006])
_STRAIGHT_ODDS = 2.0
# A curve that is this rough is not trusted back to the centre, only to the junction's mouth.
_ROUGH, _MOUTH = 0.15, 10.0
# Deviations: of a midline from the centre, of the centre from its node, of a through street's kink.
_MISS, _MOVE, _KINK = 0.6, 4.0, 0.01


class Passage(NamedTuple):
    """A midline at the junction: its offset to the right, its slope and bend, and two variances."""

    offset: float
    slope: float
    bend: float
    offset_variance: float
    slope_variance: float


class Midline(NamedTuple):
    """The normal equations of a parabola, in a frame whose `axis` points along the street."""

    places: Floats
    origin: Floats
    axis: Floats
    right: Floats
    normal: Floats
    pull: Floats
    misfit: float
    passage: Passage


def fit_midline(route: Floats, node: Node, reach: float, layers: Layers) -> Midline:
    """Fit the first `reach` metres of a route, each place weighted by the map."""
    along = distances_along(route)
    far = min(reach + node.ring, max(along[-1] - layers.cell, along[-1] / 2))
    near = min(_CLEARANCE + layers.width.at(node.place[None])[0] / 2 + node.ring, far / 2)
    places = places_at(route, along, near + (far - near) * _STATIONS)
    offsets = places - node.place
    axis = offsets[len(offsets) // 2 - 1]
    axis = axis / (math.hypot(*axis) + 1e-9)
    right = np.array([axis[1], -axis[0]])
    ahead, aside = offsets @ axis, offsets @ right
    # Past a sharp bend the street says nothing of its bearing here.
    is_past = np.logical_or.accumulate(ahead[1:] - ahead[:-1] < 0.8 * (far - near) * _STATIONS[1])
    weights = np.maximum(layers.street.at(places), 0.1)
    weights[1:][is_past] *= 0.003
    design = ahead[:, None] ** np.arange(3)
    normal, pull = (design.T * weights) @ design, (design.T * weights) @ aside
    residuals = aside - design @ np.linalg.solve(normal + 1e-3 * np.eye(3), pull)
    misfit = math.sqrt(weights @ residuals**2 / weights.sum())
    if misfit > _WINDING and reach > _SHORTEST_FIT:
        return fit_midline(route, node, 0.7 * reach, layers)
    scale = (far - near) / _STRETCH / (_ERROR**2 + _MISFIT_WEIGHT * misfit**2)
    normal, pull = scale * normal + np.diag([1e-2, 1, 0]), scale * pull
    misfit = math.inf if is_past[-1] else misfit
    return Midline(places, node.place, axis, right, normal, pull, misfit, _solve(normal, pull))


def meeting_point(place: Floats, midlines: Sequence[Midline]) -> Floats:
    """Where the midlines meet, by least squares. The median would slide down the stem of a T."""
    normal, pull = np.eye(2) / _MOVE**2, np.zeros(2)
    for midline in midlines:
        offset, slope, _, variance, _ = midline.passage
        right = midline.right - slope * midline.axis
        normal += right[:, None] * right / (variance + _MISS**2)
        pull += right * offset / (variance + _MISS**2)
    return place + np.linalg.solve(normal, pull)


def bearings_at(center: Floats, midlines: Sequence[Midline]) -> list[float]:
    """In degrees. Two arms that are one street, as far as can be told, share their evidence."""
    tangents = [_tangent(midline, center) for midline in midlines]
    angles, variances = [t[0] for t in tangents], [t[1] for t in tangents]
    for i, j in combinations(range(len(angles)), 2):
        kink = (angles[j] - angles[i]) % math.tau - math.pi
        variance = variances[i] + variances[j] + _KINK**2
        share = math.exp(-(kink**2) / variance / 8) * kink / variance
        angles[i] += share * variances[i]
        angles[j] -= share * variances[j]
    return [round(math.degrees(angle) % 360, 2) % 360 for angle in angles]


def _tangent(midline: Midline, center: Floats) -> tuple[float, float]:
    """The bearing in radians, and its variance, of the midline when it is drawn to `center`."""
    offset = center - midline.origin
    ahead, aside = float(offset @ midline.axis), float(offset @ midline.right)
    # A staggered street misses the centre, and must not be turned to meet it.
    stagger = (midline.passage.offset - aside) ** 2 - 2 * midline.passage.offset_variance
    miss = _MISS**2 + max(stagger, 0)
    row = ahead ** np.arange(3)
    found = _solve(midline.normal + row[:, None] * row / miss, midline.pull + row * aside / miss)
    ahead += _MOUTH * min(midline.misfit / _ROUGH, 1)
    angle = math.atan2(*midline.axis) + math.atan(found.slope + 2 * found.bend * ahead)
    return angle, found.slope_variance


def _solve(normal: Floats, pull: Floats) -> Passage:
    """Average the straight fit and the curved one by their evidence."""
    normals = np.array([normal, normal])
    normals[:, 2, 2] += _BENDS**-2
    covariances = np.linalg.inv(normals)
    fits = covariances @ pull
    straight, curved = (fits @ pull + np.log(np.linalg.det(covariances))) / 2 - np.log(_BENDS)
    share = 1 / (1 + _STRAIGHT_ODDS * math.exp(min(straight - curved, 30)))
    shares = np.array([1 - share, share])
    mean = shares @ fits
    variances = shares @ (covariances.diagonal(axis1=1, axis2=2) + (fits - mean) ** 2)
    return Passage(*mean.tolist(), *variances[:2].tolist())
