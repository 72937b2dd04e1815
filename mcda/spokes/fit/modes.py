"""Check the fitted directions against the modes of the points' directions.

A fit uses all of a spoke's points, and is the best estimate if the spoke is symmetric. A lopsided
flank, or a neighbour's, draws it aside. The mode feels that far less, but is noisier. So a
direction moves towards its mode only as far as the two differ beyond chance.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from mcda.arrays import Floats
from mcda.spokes.detect.verdict import Peak
from mcda.spokes.fit.measure import Members
from mcda.spokes.fit.mixture import Mixture
from mcda.spokes.fit.precision import Estimate

# The kernel's angle, as a share of the peak's half width, and its reach, in those angles.
NARROW, REACH = 0.5, 12
# The chance of moving the directions of a cloud whose spokes are symmetric.
LEVEL = 0.02
# A fit to the same points has levelled about this share of a chance slope's variance.
LEVELLED = 0.5
# A mode keeps about this share of the fit's bias.
LEFT = 0.2
STEPS = 30


class _Slope(NamedTuple):
    """The kernel density at a direction: its height, gradient, that one's variance, and curvature.

    `shifted` is the direction after one step of mean shift.
    """

    height: float
    gradient: Floats
    variance: float
    curvature: float
    shifted: Floats


class _Kernel(NamedTuple):
    """The weighted directions about one spoke, their shares in it, and the angle of smoothing."""

    directions: Floats
    weights: Floats
    shares: Floats
    angle: float

    def at(self, direction: Floats, dimension: int) -> _Slope:
        cosines = self.directions @ direction
        squares = np.maximum(1 - cosines**2, 0)
        nearness = 1 / (1 + squares / self.angle**2)
        pulls = self.weights * nearness**2
        total = pulls @ self.directions + 1e-30 * direction
        slack = 4 * (1 - nearness) / (dimension - 1)
        return _Slope(
            float(self.weights @ nearness),
            total - (total @ direction) * direction,
            float(pulls**2 @ squares) + 1e-300,
            max(float(pulls @ (1 - slack)), 0.02 * pulls.sum(), 1e-100),
            total / np.linalg.norm(total),
        )

    def levelled(self, direction: Floats, dimension: int) -> _Kernel:
        """Tilt the weights against the slope of the surroundings, which would shift the mode."""
        sideways = self.directions - np.outer(self.directions @ direction, direction)
        squares = np.einsum("ij,ij->i", sideways, sideways)
        around = self.weights * squares / (squares + (REACH * self.angle / 3) ** 2)
        slope = (dimension - 1) * (around @ sideways) / (around @ squares + 1e-300)
        return self._replace(weights=self.weights * np.exp(np.clip(-sideways @ slope, -1, 1)))

    def climb(self, direction: Floats, dimension: int) -> _Slope:
        for _ in range(STEPS):
            direction = (slope := self.at(direction, dimension)).shifted
            if slope.gradient @ slope.gradient < 1e-3 * slope.variance:
                break
        return slope


def towards_modes(
    estimates: list[Estimate],
    peaks: list[Peak],
    members: Members,
    mixture: Mixture,
    copies: float,
    sampled: float,
) -> list[Estimate]:
    """Give the estimates as they are, unless the density slopes significantly beneath them.

    The `members` hold `copies` of each point, and are the share `sampled` of those fitted.
    """
    dimension = mixture.dimension
    lines = [k for k, estimate in enumerate(estimates) if estimate.partner >= k]
    kernels = [_kernel(mixture, members, peaks, k, estimates[k].partner) for k in lines]
    # Counted by their shares in the spoke, points lean no way if the fit is right. If it is not,
    # neither are the shares, so the modes are found without them.
    fitted = [kernel._replace(weights=kernel.weights * kernel.shares) for kernel in kernels]
    slopes = [
        each.at(estimates[k].direction, dimension) for k, each in zip(lines, fitted, strict=True)
    ]
    scores = (
        np.array([slope.gradient @ slope.gradient / slope.variance for slope in slopes]) / copies
    )
    # A spoke may spread in only one direction, so each counts as one degree of freedom.
    if chdtrc(len(lines), scores.sum() / (1 - LEVELLED * sampled)) > LEVEL:
        return estimates

    modes = []
    for k, kernel in zip(lines, kernels, strict=True):
        direction, _, partner = estimates[k]
        starts = [direction, peaks[k].proposal.direction]
        starts += [-peaks[partner].proposal.direction] * (partner != k)
        level = kernel.levelled(mixture.directions[k], dimension)
        found = [level.climb(start, dimension) for start in starts]
        near = [f for f in found if f.shifted @ starts[1] > np.cos(peaks[k].reach)] or found[:1]
        modes.append(max(near, key=lambda slope: slope.height))
    gaps = np.array(
        [mode.shifted - estimates[k].direction for k, mode in zip(lines, modes, strict=True)]
    )
    variances = copies * np.array([mode.variance / mode.curvature**2 for mode in modes])
    # Where some spokes are lopsided, so are the others likely to be, in proportion to their widths.
    widths = np.array([kernel.angle for kernel in kernels]) ** 2
    surplus = np.maximum((gaps**2).sum(axis=1) - variances, 0)
    biases = np.maximum(surplus, widths * np.mean(surplus / widths))
    moved = list(estimates)
    for k, gap, variance, bias, own in zip(lines, gaps, variances, biases, surplus, strict=True):
        direction, error, partner = estimates[k]
        part = bias / (bias + variance)
        direction = direction + part * gap
        direction /= np.linalg.norm(direction)
        error = np.sqrt(error**2 + part * variance + LEFT**2 * own)
        moved[partner] = Estimate(-direction, error, k)
        moved[k] = Estimate(direction, error, partner)
    return moved


def _kernel(
    mixture: Mixture, members: Members, peaks: list[Peak], spoke: int, partner: int
) -> _Kernel:
    """A pooled pair shares one kernel, in which the partner's points are mirrored."""
    angle = NARROW * (peaks[spoke].half_width + peaks[partner].half_width) / 2
    cosines, least = members.cosines[spoke], np.cos(min(REACH * angle, 1.0))
    is_near = (np.abs(cosines) if partner != spoke else cosines) > least
    rows = np.flatnonzero(is_near & (members.polar.radii > peaks[spoke].floor))
    directions = members.polar.directions.take(rows, axis=0) * np.sign(cosines[rows, None])
    shares = np.maximum(members.shares[spoke, rows], members.shares[partner, rows])
    # As in the fit, a band of radius counts by how sharp the spoke is in it.
    bands = np.searchsorted(mixture.floors[1:] * mixture.unit, members.polar.radii[rows])
    sharpness = mixture.ratios[:, spoke] * mixture.ratios[:, partner]
    weights = members.weights[rows] * (sharpness / sharpness.max())[bands]
    return _Kernel(directions, weights, shares, angle)
