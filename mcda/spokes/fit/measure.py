"""The radii and width of each spoke, from the sample's points that belong to it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats, Indices
from mcda.clouds import Block
from mcda.norms import Norm, lengths
from mcda.spokes.fit.mixture import Mixture, weigh
from mcda.spokes.steps.polar import Polar, to_polar
from mcda.threads import FEWEST_THREADED_ROWS, thread_map

# The core is this share of a spoke's points, nearest in angle to its direction.
CORE_SHARE, FEWEST_IN_CORE = 0.1, 30
# An ellipse is fitted to this share of the points, nearest in angle. It fits unless its radius
# has a rank correlation with the angle that is both significant and more than slight.
FITTED_SHARE, FEWEST_FITTED = 0.8, 100
TREND_ERRORS, SLIGHT_TREND = 3.3, 0.08
# Points that may be another spoke's would bring its radius with them.
PURE = 0.9


class Members(NamedTuple):
    """Complete points about the centre, whose weights have a mean of 1.

    `cosines` to the spokes, and the shares in the two mixtures of a `Model`, are (k, N).
    """

    polar: Polar
    weights: Floats
    groups: Indices | None
    cosines: Floats
    shares: Floats
    elliptical_shares: Floats

    def for_each_spoke[T](self, function: Callable[[int], T]) -> list[T]:
        return _side_by_side(function, len(self.cosines), len(self.weights))


class Extent(NamedTuple):
    """`core_radii` are of the points within `core_cosine`. `ellipse_error` is relative.

    Most of the spoke's points lie between the radii `start` and `end`.
    """

    core_cosine: float
    core_radii: Floats
    core_weights: Floats
    width: float
    start: float
    end: float
    elliptical_radius: float
    ellipse_error: float

    def radius(self, level: float = 0.5) -> float:
        return float(quantiles(self.core_radii, self.core_weights, level))


def gather_members(mixture: Mixture, ellipses: Mixture, sample: Block) -> Members:
    polar = to_polar(sample.points - mixture.center)
    if len(polar.rows) < len(sample.points):
        sample = sample.take(polar.rows)
    shares = np.zeros((2, len(mixture.directions), len(polar.rows)))
    models = mixture, ellipses
    _side_by_side(lambda i: weigh(models[i], sample, shares=shares[i]), 2, len(polar.rows))
    weights = np.ones(len(polar.rows)) if sample.weights is None else sample.weights.copy()
    cosines = mixture.directions @ polar.directions.T
    return Members(polar, weights, sample.groups, cosines, *shares)


def measure_extent(members: Members, spoke: int, ratio: float, norm: Norm) -> Extent:
    """`ratio` is that of the spoke's ellipse."""
    cosines, (directions, radii, _) = members.cosines[spoke], members.polar
    is_own, is_elliptical = (
        shares[spoke] > min(0.5, 0.9 * shares[spoke].max()) for shares in members[-2:]
    )
    near = np.flatnonzero(is_own | is_elliptical)
    near = near[np.argsort(-cosines[near])]
    rows = near[is_own[near]]
    mass = np.cumsum(members.weights[rows])
    last, middle = np.searchsorted(mass, [CORE_SHARE * mass[-1], mass[-1] / 2])
    # Points on an exact line are all equally near, whatever rounding says.
    least = cosines[rows[min(max(last, FEWEST_IN_CORE), len(rows) - 1)]] - 1e-12
    core = rows[cosines[rows] >= least]
    core_radii = radii[core] if norm == 2 else lengths(directions[core] * radii[core, None], norm)
    width = np.arccos(min(cosines[rows[middle]], 1))
    few = rows[:: len(rows) // 512 + 1]
    start, end = quantiles(radii[few], members.weights[few], np.array([0.1, 0.9]))
    pure = near[members.elliptical_shares[spoke, near] > PURE]
    pure = pure[: int(FITTED_SHARE * np.count_nonzero(is_elliptical))]
    ellipse = _fit_ellipse(cosines[pure], radii[pure], members.weights[pure], ratio)
    return Extent(least, core_radii, members.weights[core], width, start, end, *ellipse)


def _side_by_side[T](function: Callable[[int], T], count: int, n_points: int) -> list[T]:
    return list((map if n_points < FEWEST_THREADED_ROWS else thread_map)(function, range(count)))


def quantiles(values: Floats, weights: Floats, levels: float | Floats) -> Floats:
    """Weighted quantiles, interpolated between the values."""
    order = np.argsort(values)
    mass = np.cumsum(weights[order])
    return np.interp(levels * mass[-1], mass - weights[order] / 2, values[order])


def _fit_ellipse(
    cosines: Floats, radii: Floats, weights: Floats, ratio: float
) -> tuple[float, float]:
    """In an elliptical spoke, r·√(cos²φ + C² sin²φ) has the law of the radius on the axis."""
    size = len(radii)
    if size < FEWEST_FITTED:
        return np.nan, np.nan
    on_axis = radii * np.sqrt(ratio**2 - (ratio**2 - 1) * np.minimum(cosines**2, 1))
    order = np.argsort(on_axis)
    trend = 1 - 6 * np.mean((order - np.arange(size)) ** 2.0) / (size**2 - 1)
    if abs(trend) > max(TREND_ERRORS / np.sqrt(size), SLIGHT_TREND):
        return np.nan, np.nan
    low, median, high = quantiles(on_axis[order], weights[order], np.array([0.4, 0.5, 0.6]))
    # The median's standard error, from the ranks a tenth to either side, and that of the ratio.
    return median, np.hypot(2.5 * np.log(high / low), 1) / np.sqrt(size)
