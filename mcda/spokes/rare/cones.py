"""Compare the points in a narrow cone with those in the fullest cone beside it.

Where no direction is preferred, two cones of one angle are equally likely to hold a point, in any
dimension and whatever the tails. No points are held out, as there are too few. Instead the
p-value is multiplied by the number of cones that could have been tried.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from mcda.arrays import Floats, Indices, Mask

FEWEST_POINTS = 16
# Three sheets that cross in a line make it three times as dense as any of them. As in the search
# of the sample, the cone beside counts from 1/√2 of the radius, so a cube's corners fall short.
CONTRAST, LOWER_FLOOR = 3.0, np.sqrt(0.5)
LEAST_MARGIN = 2.5
# The cones beside one that is this wide reach to 70° from it.
WIDEST = 0.4
# The angles times the radii that are tried about each point.
TRIES_A_POINT = 100
# A spoke's 10th and 90th percentiles of radius are this far apart, and it is longer than wide.
LEAST_STRETCH, LEAST_ELONGATION = 1.25, 2.0
COURSE_POINTS = 256


class Spray(NamedTuple):
    """Points in polar form, farthest first. `masses` counts the rows that each stands for."""

    directions: Floats
    radii: Floats
    masses: Floats | None = None
    groups: Indices | None = None

    def take(self, rows: slice | Indices | Mask) -> Spray:
        return Spray._make(None if each is None else each[rows] for each in self)


class Cone(NamedTuple):
    """The points within `angle` of `direction` and not nearer than `floor`.

    They have a total `mass` and a median `radius`, and half are within `width` radians. `chance`
    is that of so many there and so few beside, for this cone alone.
    """

    chance: float
    direction: Floats
    angle: float
    floor: float
    mass: float
    radius: float
    width: float


def fewest_found(n_points: float, significance: float) -> int:
    """The points that a spoke needs with nothing beside it, where each halves the chance."""
    return int(np.log2(TRIES_A_POINT * n_points / significance)) + 1


def clearest_cone(points: Spray, direction: Floats, angles: Floats, follow: bool) -> Cone | None:
    """Try each of the growing `angles`. To `follow` is to move to the mean direction of each."""
    best, before = None, 0
    for angle in angles[angles <= WIDEST]:
        cosines = points.directions @ direction
        if follow and (is_inside := cosines >= np.cos(angle)).any():
            direction = is_inside @ points.directions
            direction /= np.linalg.norm(direction)
            cosines = points.directions @ direction
        near = np.flatnonzero(cosines >= np.cos(3 * angle))
        is_inside = cosines[near] >= np.cos(angle)
        # More room for no more points can only let more in beside them.
        if (count := int(is_inside.sum())) < FEWEST_POINTS or (best and count == before):
            continue
        inside, ring = points.take(near[is_inside]), points.take(near[~is_inside])
        for cone in _cones(inside, ring, direction, angle):
            best = cone if best is None or cone.chance < best.chance else best
        before = count
    return best


def _cones(inside: Spray, ring: Spray, direction: Floats, angle: float) -> Iterator[Cone]:
    """All the points inside, their farthest half, and so on, wherever they stand out."""
    masses = np.ones(len(ring.radii)) if ring.masses is None else ring.masses
    beside_all = cones_beside(ring.directions, direction, angle) * masses
    while (count := len(inside.radii)) >= FEWEST_POINTS:
        floor, mass = float(inside.radii[-1]), _mass(inside)
        stop = np.count_nonzero(ring.radii >= LOWER_FLOOR * floor)
        if mass > CONTRAST * beside_all[:, :stop].sum(axis=1).max():
            # The farther points may lie along a ridge of their own.
            own = cones_beside(ring.directions[:stop], direction, angle) * masses[:stop]
            beside = np.vstack([beside_all[:, :stop], own])
            unit = mass / independent_count(inside)
            excess = np.sqrt(mass) - np.sqrt(CONTRAST * beside.sum(axis=1).max())
            width = float(np.arccos(min(np.median(inside.directions @ direction), 1)))
            is_clear = 2 * excess / np.sqrt((1 + CONTRAST) * unit) >= LEAST_MARGIN
            if is_clear and _is_ray(inside.radii, angle, width, len(direction)):
                rival = (beside @ (ring.radii[:stop] >= floor)).max()
                chance = max(float(betainc(mass / unit, rival / unit + 1, 0.5)), 1e-300)
                yield Cone(chance, direction, angle, floor, mass, inside.radii[count // 2], width)
        inside = inside.take(slice(count // 2))


def cones_beside(ring: Floats, direction: Floats, angle: float) -> Mask:
    """Which points lie in each cone beside: uphill, and both ways along any ridge."""
    few = ring[:: 1 + len(ring) // COURSE_POINTS]
    tangents = few - np.outer(few @ direction, direction)
    ridges = np.linalg.eigh(tangents.T @ tangents - np.outer(direction, direction))[1].T[1:][-2:]
    uphill = tangents.sum(axis=0)
    courses = np.vstack([ridges, -ridges, uphill / (np.linalg.norm(uphill) or 1)])
    axes = np.cos(2 * angle) * direction + np.sin(2 * angle) * courses
    return axes @ ring.T >= np.cos(angle)


def _mass(points: Spray) -> float:
    return len(points.radii) if points.masses is None else float(points.masses.sum())


def independent_count(points: Spray) -> float:
    """How many independent points of equal weight would be as good evidence as these.

    Weights and groups count as by Kish. Near copies show in the gaps between the radii: for n
    independent points the squares of the gaps' shares sum to 2/n (Greenwood).
    """
    count = len(points.radii)
    masses = np.ones(count) if points.masses is None else points.masses / points.masses.max()
    if points.groups is not None:
        masses = np.bincount(np.unique(points.groups, return_inverse=True)[1], masses)
    middle = points.radii[count // 10 : count - count // 10]
    # Whichever scale spreads the radii more evenly, since a trend also widens the gaps.
    gaps = np.diff([middle / middle[0], np.log(middle), middle[-1] / middle])
    evenness = (gaps.sum(axis=1) ** 2 / ((gaps**2).sum(axis=1) + 1e-300)).max()
    effective = float(masses.sum() ** 2 / (masses @ masses))
    return max(min(effective, 2 * float(evenness) * count / len(middle)), 1)


def _is_ray(radii: Floats, angle: float, width: float, n_features: int) -> bool:
    """Neither a round clump, nor a row of a lattice, whose cone is narrower than its steps."""
    count = len(radii)
    length = np.log(radii[count // 10] / radii[-1 - count // 10])
    breadth = 2.56 * width / np.sqrt(n_features - 1)  # between the same percentiles, if normal
    if length < max(np.log(LEAST_STRETCH), LEAST_ELONGATION * breadth):
        return False
    steps = -np.diff(radii)
    return bool(angle * radii[count // 2] >= steps[steps > 0].min())
