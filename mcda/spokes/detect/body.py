"""Tell spokes from the middle of the cloud, seen from a centre that is off it.

One-sided spokes drag the median their way. That leaves behind it the cloud's round body, or the
knot where the arms meet, and either is a peak among the directions although it reaches nowhere.
"""

import numpy as np
from scipy.special import chdtri

from mcda.arrays import Floats
from mcda.spokes.detect.shards import Ranked
from mcda.spokes.detect.verify import Peak

POINTS, FEWEST_POINTS = 4096, 8
# Lengths are in standard deviations across. A half Gaussian twice as long as wide gives 1.4.
ROUND, FARTHEST = 1.25, 4.0
QUARTILE = 0.6745
# The points around a stub lie this many times as far out as its own.
BURIED = 3.0


def without_body(ranked: Ranked, peaks: list[Peak], dimension: int, unseen: float) -> list[Peak]:
    """`unseen` is the points' usual distance from the space that they were projected on."""
    if not peaks:
        return peaks
    directions, radii = ranked.thinned(POINTS)
    table = np.array([peak.proposal.direction for peak in peaks]) @ directions.T
    owners, kept = table.argmax(axis=0), []
    for index, peak in enumerate(peaks):
        cosines, own = table[index, owners == index], radii[owners == index]
        along, aside = own * cosines, own * np.sqrt(np.abs(1 - cosines**2))
        nearest = np.argsort(-cosines)[: int(peak.share * len(radii))]
        is_short = peak.proposal.radius < ranked.median_radius
        is_knot = is_short and _is_knot(along[nearest], aside[nearest], dimension)
        if not (is_knot or _is_body(peak, along, aside, dimension, unseen)):
            kept.append(peak)
    return kept


def without_stubs(ranked: Ranked, peaks: list[Peak]) -> list[Peak]:
    """Arms that drag the median leave their own start behind it, deep in the body."""
    directions, radii = ranked.thinned(POINTS)

    def is_stub(peak: Peak) -> bool:
        direction, _, rough_radius = peak.proposal
        if BURIED * rough_radius > ranked.median_radius:
            return False
        radius = peak.members(ranked).median_radius
        # A short axis through the median owes nothing to its drag.
        opposite = (p for p in peaks if p.proposal.direction @ direction < -np.cos(peak.reach))
        if any(other.members(ranked).median_radius < BURIED * radius for other in opposite):
            return False
        cosines = directions @ direction
        around = radii[(cosines > 0) & (cosines < np.cos(peak.reach))]
        return bool(np.count_nonzero(around > BURIED * radius) > len(around) / 2)

    return [peak for peak in peaks if not is_stub(peak)]


def _is_knot(along: Floats, aside: Floats, dimension: int) -> bool:
    """Whether the points of a peak are no longer than they are wide."""
    if len(along) < FEWEST_POINTS:
        return False
    inner, _, outer = _quartiles(along)
    return outer - inner < 2 * QUARTILE * ROUND * _deviation(_quartiles(aside)[1], dimension)


def _is_body(peak: Peak, along: Floats, aside: Floats, dimension: int, unseen: float) -> bool:
    """Whether the points on a peak's side are one round mass that explains the peak."""
    if len(along) < FEWEST_POINTS:
        return False
    _, middle, outer = _quartiles(along)
    width = _quartiles(aside[along >= middle])[1]
    deviation = _deviation(width, dimension)
    return (
        outer - middle < QUARTILE * ROUND * deviation
        and middle < 2 * np.hypot(width, unseen)
        and peak.half_width > 0.4 * np.arctan2(deviation, outer)
        and peak.proposal.radius < np.hypot(middle + FARTHEST * deviation, width)
    )


def _quartiles(values: Floats) -> Floats:
    return np.sort(values)[np.arange(1, 4) * len(values) // 4]


def _deviation(median_aside: float, dimension: int) -> float:
    return median_aside / np.sqrt(chdtri(dimension - 1, 0.5))
