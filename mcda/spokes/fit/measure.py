"""The radii and width of each spoke, from the sample's points that belong to it."""

from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from mcda.norms import Norm, lengths
from mcda.spokes.fit.mixture import Mixture
from mcda.spokes.fit.tally import shares_of
from mcda.spokes.steps.polar import Polar, to_polar

# The core is this share of a spoke's points, nearest in angle to its direction.
CORE_SHARE, FEWEST_IN_CORE = 0.1, 30
# An ellipse is fitted to this share of the points, nearest in angle. It fits unless its radius
# has a rank correlation with the angle that is both significant and more than slight.
FITTED_SHARE, FEWEST_FITTED = 0.8, 100
TREND_ERRORS, SLIGHT_TREND = 3.3, 0.08
# Points that may be another spoke's would bring its radius with them.
PURE = 0.9


class Members(NamedTuple):
    """Complete points about a mixture's centre, with (k, N) cosines to the spokes and shares."""

    polar: Polar
    cosines: Floats
    shares: Floats


class Extent(NamedTuple):
    """`core_radii` are of the points within `core_cosine`. `ellipse_error` is relative."""

    core_cosine: float
    core_radii: Floats
    width: float
    elliptical_radius: float
    ellipse_error: float


def gather_members(mixture: Mixture, points: Floats) -> Members:
    polar = to_polar(points - mixture.center)
    shares = shares_of(mixture, points)
    if len(polar.rows) < len(points):
        shares = shares[:, polar.rows]
    return Members(polar, mixture.directions @ polar.directions.T, shares)


def measure_extent(members: Members, spoke: int, ratio: float, norm: Norm) -> Extent:
    shares = members.shares[spoke]
    rows = np.flatnonzero(shares > min(0.5, 0.9 * shares.max()))
    rows = rows[np.argsort(-members.cosines[spoke, rows])]
    cosines, radii = members.cosines[spoke, rows], members.polar.radii[rows]
    # Points on an exact line are all equally near, whatever rounding says.
    least = cosines[min(max(int(CORE_SHARE * len(rows)), FEWEST_IN_CORE), len(rows)) - 1] - 1e-12
    core = cosines >= least
    core_radii = radii[core]
    if norm != 2:
        core_radii = lengths(members.polar.directions[rows[core]] * core_radii[:, None], norm)
    width = np.arccos(min(cosines[len(rows) // 2], 1))
    pure = np.flatnonzero(shares[rows] > PURE)[: int(FITTED_SHARE * len(rows))]
    return Extent(least, core_radii, width, *_fit_ellipse(cosines[pure], radii[pure], ratio))


def _fit_ellipse(cosines: Floats, radii: Floats, ratio: float) -> tuple[float, float]:
    """In an elliptical spoke, r·√(cos²φ + C² sin²φ) has the law of the radius on the axis."""
    size = len(radii)
    if size < FEWEST_FITTED:
        return np.nan, np.nan
    on_axis = radii * np.sqrt(ratio**2 - (ratio**2 - 1) * np.minimum(cosines**2, 1))
    order = np.argsort(on_axis)
    trend = 1 - 6 * np.mean((order - np.arange(size)) ** 2.0) / (size**2 - 1)
    if abs(trend) > max(TREND_ERRORS / np.sqrt(size), SLIGHT_TREND):
        return np.nan, np.nan
    low, median, high = on_axis[order[np.array([4, 5, 6]) * size // 10]]
    # The median's standard error, from the ranks a tenth to either side, and that of the ratio.
    return median, np.hypot(2.5 * np.log(high / low), 1) / np.sqrt(size)
