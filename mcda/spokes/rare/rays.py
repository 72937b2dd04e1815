"""Measure a rare spoke, and tell its points from the rest.

The mixture of the other spokes has broad bands of radius, in which so few points would never be
the likeliest. Here a band holds a few of the cone's own points, and a point's probability is the
share of them that the cone beside does not account for.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from mcda.norms import Norm, lengths
from mcda.spokes.fit.measure import CORE_SHARE, FEWEST_IN_CORE
from mcda.spokes.rare.cones import (
    FEWEST_POINTS,
    LEAST_MARGIN,
    Spray,
    cones_beside,
    independent_count,
)
from mcda.spokes.rare.regions import Region, Viewpoint
from mcda.spokes.rare.seek import Verified

# From the outside in, each band ends at this many times the rank of the last.
BAND_GROWTH, CENTERING_STEPS = 1.6, 5
# A spoke ends at this many times the radius of its farthest point.
OVERREACH = 1.5


class RareRay(NamedTuple):
    """A point in `cone` has the probability `shares[i]` if i of the rising `edges` are nearer."""

    cone: Region
    direction: Floats
    edges: Floats
    shares: Floats

    def probabilities(self, points: Floats) -> Floats:
        view = self.cone.view
        radii, found = view.radii(points), np.zeros(len(points))
        rows = np.flatnonzero(self.cone.holds(points, radii))
        found[rows] = self.at(radii[rows]) * view.is_clear(points[rows])
        return found

    def at(self, radii: Floats) -> Floats:
        return self.shares[np.searchsorted(self.edges, radii, "right")]

    def opposite(self) -> RareRay:
        cone = self.cone._replace(direction=-self.direction)
        return self._replace(cone=cone, direction=-self.direction)


class Measures(NamedTuple):
    """Angles are radians, and lengths are in the view's unit.

    `error` is the root mean square angle by which the direction errs if the centre is exact, and
    a shift of the centre turns it by `leverage` times that shift.
    """

    radius: float
    width: float
    error: float
    leverage: float


def probabilities(rays: Sequence[RareRay], points: Floats) -> Floats:
    """The (r, N) probabilities of the rays."""
    found = np.array([ray.probabilities(points) for ray in rays])
    return found / np.maximum(found.sum(axis=0), 1)


def fit_ray(verified: Verified, view: Viewpoint, norm: Norm) -> tuple[RareRay, Measures]:
    """Move the cone to the mean direction of the points that are its own."""
    cone, _, haul, points = verified
    # Nearer than the haul's floor there is only the sample, so no point could be counted.
    points = points.take(points.radii > haul.region.floor)
    direction = cone.direction
    for _ in range(CENTERING_STEPS):
        ray, inside = _banded(
            points,
            Region(view._replace(symmetric=False), haul.region.floor, direction, cone.angle),
            direction,
        )
        shares = ray.at(inside.radii)
        pulls = shares * _masses(inside)
        # The mean itself would move slowly, as the background's share of it stays put.
        aside = inside.directions - np.outer(inside.directions @ direction, direction)
        grip = pulls @ shares + 1e-300
        direction = direction + pulls @ aside / grip
        direction = direction / np.linalg.norm(direction)

    own = shares > min(0.5, 0.9 * shares.max())
    angles = np.arcsin(np.minimum(lengths(aside), 1))
    core = np.flatnonzero(own)[np.argsort(angles[own])]
    core = core[: max(int(CORE_SHARE * len(core)), FEWEST_IN_CORE)]
    radii = inside.radii[core] * lengths(inside.directions[core], norm)
    return ray, Measures(
        radius=_median(radii, pulls[core]),
        width=_median(angles[own], pulls[own]),
        error=float(np.sqrt(pulls**2 @ angles**2 * _dependence(inside.take(own))) / grip),
        leverage=float((pulls * shares) @ (1 / inside.radii) / grip),
    )


def _banded(points: Spray, cone: Region, direction: Floats) -> tuple[RareRay, Spray]:
    is_inside = points.directions @ direction >= np.cos(cone.angle)
    inside, ring = points.take(is_inside), points.take(~is_inside)
    count = max(int(np.log(len(inside.radii) / FEWEST_POINTS) / np.log(BAND_GROWTH)), 0) + 1
    ranks = np.geomspace(FEWEST_POINTS, len(inside.radii), count)
    floors = inside.radii[ranks[:-1].astype(int) - 1][::-1]
    edges = np.concatenate([inside.radii[-1:], floors, OVERREACH * inside.radii[:1]])
    masses = np.histogram(inside.radii, edges, weights=_masses(inside))[0]
    beside = cones_beside(ring.directions, direction, cone.angle) * _masses(ring)
    rivals = np.histogram(ring.radii, edges, weights=beside[beside.sum(axis=1).argmax()])[0]
    excess, unit = masses - rivals, np.average(_masses(inside), weights=_masses(inside))
    # A chance excess in a crowded band would bring all its background into the direction.
    is_clear = (excess > LEAST_MARGIN * np.sqrt(unit * (masses + rivals))) | (excess > rivals)
    shares = np.where(is_clear, excess, 0) / (masses + 1e-300)
    return RareRay(cone, direction, edges, np.pad(shares, 1)), inside


def _masses(points: Spray) -> Floats:
    return np.ones(len(points.radii)) if points.masses is None else points.masses


def _dependence(points: Spray) -> float:
    """How many points there are for each independent one, if they had equal weights."""
    return len(points.radii) / independent_count(points._replace(masses=None))


def _median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights + 1e-300, method="inverted_cdf"))
