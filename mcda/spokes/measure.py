"""The radii and width of each spoke, from the sample's points that belong to it."""

from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from mcda.norms import Norm, lengths
from mcda.spokes.mixture import Mixture
from mcda.spokes.polar import Polar, to_polar
from mcda.spokes.tally import shares_of

# The core is this share of a spoke's points, nearest in angle to its direction.
CORE_SHARE, FEWEST_IN_CORE = 0.1, 30
# An ellipse fits if its radius is the same, from the axis outward, in these many groups of points.
RINGS, RINGED_SHARE, FEWEST_IN_RING = 4, 0.8, 25
ELLIPSE_ERRORS, ELLIPSE_TOLERANCE = 3.5, 0.05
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
    pure = np.flatnonzero(shares[rows] > PURE)[: int(RINGED_SHARE * len(rows))]
    return Extent(least, core_radii, width, *_fit_ellipse(cosines[pure], radii[pure], ratio))


def _fit_ellipse(cosines: Floats, radii: Floats, ratio: float) -> tuple[float, float]:
    """In an elliptical spoke, r·√(cos²φ + C² sin²φ) has the law of the radius on the axis."""
    size = len(radii) // RINGS
    if size < FEWEST_IN_RING:
        return np.nan, np.nan
    logs = np.log(radii) + 0.5 * np.log(ratio**2 - (ratio**2 - 1) * np.minimum(cosines**2, 1))
    rings = np.sort(logs[: RINGS * size].reshape(RINGS, size), axis=1)
    medians = rings[:, size // 2]
    # A median's standard error, from the ranks a tenth to either side of it.
    error = (rings[:, 6 * size // 10] - rings[:, 4 * size // 10]).mean() * 2.5 / np.sqrt(size)
    if np.abs(medians - medians.mean()).max() > max(ELLIPSE_ERRORS * error, ELLIPSE_TOLERANCE):
        return np.nan, np.nan
    return np.exp(medians.mean()), np.hypot(error / np.sqrt(RINGS), 1 / np.sqrt(len(radii)))
