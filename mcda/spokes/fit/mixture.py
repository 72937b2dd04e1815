"""Spokes as a mixture of one-sided angular Gaussians over an even background.

A spoke with axis ratio C has the density 2/C · q^(-n/2) at an angle φ from its direction, where
q = sin²φ + cos²φ/C², and none behind it. That is the law of the directions of any elliptical
cloud, whatever its tails, and its 1/φ² fall also suits tubes and strips.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np

from mcda.arrays import Floats, Mask

TILE = 256
# Rows of `Sums.totals`. With weights τ = n/q: Σ τ; the curvature that reweighting takes away; the
# points that it is likeliest for; those of them in the core; and those short of its radius.
WEIGHT, SLACK, MEMBERS, CORE, SHORT = range(5)


@dataclass(frozen=True, eq=False)
class Mixture:
    """k spokes about `center`, of which some may stand out only beyond a radius.

    Attributes
    ----------
    unit : float
        A typical radius. Other lengths here are multiples of it.
    dimension : int
        The n above: one more than the number of directions in which a spoke spreads.
    directions : (k, n_features) array
    ratios : (k,) array
    floors : (b,) array
        The radii at which bands start, from zero.
    weights : (b, k + 1) array
        In each band, the share of each spoke and, last, of the background.
    """

    center: Floats
    unit: float
    dimension: int
    directions: Floats
    ratios: Floats
    floors: Floats
    weights: Floats


class Sums(NamedTuple):
    """What one step of the fit needs, summed over points, each weighted by its share in a spoke.

    Attributes
    ----------
    pulls : (k, n_features) array
        Σ τ cos φ · direction.
    totals : (5, k) array
    counts : (b, k + 2) array
        The shares of the spokes, of the background, and the squares of the background's.
    """

    pulls: Floats
    totals: Floats
    counts: Floats

    def plus(self, other: "Sums") -> "Sums":
        return Sums(*map(np.add, self, other))


def weigh_complete(
    mixture: Mixture, points: Floats, skip: Mask, cores: Floats, shares: Floats
) -> tuple[Sums, int]:
    """Sum over the finite points that are not skipped, and count the others that are not finite.

    `cores` has each spoke's least cosine and its radius, as two rows. If `shares` has a column for
    each point, it receives the points' shares in the spokes.
    """
    count, n_features = mixture.directions.shape
    bands = len(mixture.floors)
    sums = Sums(np.zeros((count, n_features)), np.zeros((5, count)), np.zeros((bands, count + 2)))
    gains = mixture.weights * np.append(2 / mixture.ratios, 1)
    shape = (mixture.directions, 1 - mixture.ratios**-2.0, gains, mixture.floors, mixture.dimension)
    odd = _weigh(points, skip, mixture.center, 1 / mixture.unit, *shape, cores, shares, *sums)
    return sums, odd


# Sums may be reordered, which lets them use vector instructions, but NaN keeps its meaning.
_kernel = numba.njit(
    nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"}
)


@_kernel
def _weigh(
    points: Floats,
    skip: Mask,
    center: Floats,
    scale: float,
    axes: Floats,
    sharpness: Floats,
    gains: Floats,
    floors: Floats,
    dimension: int,
    cores: Floats,
    all_shares: Floats,
    pulls: Floats,
    totals: Floats,
    counts: Floats,
) -> int:
    count, n_features = axes.shape
    units, cosines = np.zeros((n_features, TILE)), np.zeros((count, TILE))
    closeness, shares = np.ones((count + 1, TILE)), np.zeros((count + 1, TILE))
    radii, first, second = np.zeros(TILE), np.zeros(TILE), np.zeros(TILE)
    odd = 0
    for start in range(0, len(points), TILE):
        size = min(TILE, len(points) - start)
        odd += _to_polar(
            points[start : start + size], skip[start:], center, scale, units, radii, first
        )
        _project(units, axes, cosines)
        _set_gains(radii, floors, gains, shares)
        _share_out(cosines, sharpness, dimension, closeness, shares, first, second)
        _count_bands(radii, floors, shares, counts)
        _find_highest(shares, second)
        for k in range(count):
            _add_weights(cosines[k], closeness[k], shares[k], dimension, first, totals[:, k])
            _add_members(
                cosines[k], shares[k], second, radii, cores[0, k], cores[1, k], totals[:, k]
            )
            for j in range(n_features):
                pull = 0.0
                for i in range(TILE):
                    pull += first[i] * units[j, i]
                pulls[k, j] += pull
            for i in range(min(size, all_shares.shape[1])):
                all_shares[k, start + i] = shares[k, i]
    for k in range(count):
        totals[SLACK, k] *= sharpness[k] / (dimension - 1)
    return odd


@_kernel
def _find_highest(table: Floats, highest: Floats) -> None:
    """Set each column's highest value, but no less than a tiny positive one."""
    for i in range(TILE):
        highest[i] = 1e-300
    for k in range(len(table)):
        for i in range(TILE):
            own, other = table[k, i], highest[i]
            highest[i] = own if own > other else other


@_kernel
def _add_weights(
    cosines: Floats,
    closeness: Floats,
    shares: Floats,
    dimension: int,
    pulls: Floats,
    totals: Floats,
) -> None:
    weight = slack = 0.0
    for i in range(len(shares)):
        share, cosine, tau = shares[i], cosines[i], dimension * closeness[i]
        pulls[i] = pull = share * tau * cosine
        weight += share * tau
        slack += pull * tau * cosine * (1 - cosine * cosine) * (2 / dimension + 1 - share)
    totals[WEIGHT] += weight
    totals[SLACK] += slack


@_kernel
def _add_members(
    cosines: Floats,
    shares: Floats,
    highest: Floats,
    radii: Floats,
    least: float,
    radius: float,
    totals: Floats,
) -> None:
    members = core = short = 0
    for i in range(len(shares)):
        is_member = shares[i] >= highest[i]
        is_core = is_member & (cosines[i] >= least)
        members += is_member
        core += is_core
        short += is_core & (radii[i] <= radius)
    totals[MEMBERS] += members
    totals[CORE] += core
    totals[SHORT] += short


@_kernel
def _to_polar(
    points: Floats,
    skip: Mask,
    center: Floats,
    scale: float,
    units: Floats,
    radii: Floats,
    inverses: Floats,
) -> int:
    """Fill a tile. A point that does not count gets a radius of zero."""
    for i in range(TILE):
        radii[i] = 0.0
    for j in range(len(center)):
        for i in range(len(points)):
            units[j, i] = (points[i, j] - center[j]) * scale
        for i in range(len(points)):
            radii[i] += units[j, i] * units[j, i]
    odd = 0
    for i in range(len(points)):
        is_finite = radii[i] < np.inf
        odd += not is_finite
        radii[i] = np.sqrt(radii[i]) if is_finite & (not skip[i]) else 0.0
        inverses[i] = 1 / radii[i]
    for j in range(len(center)):
        for i in range(TILE):
            units[j, i] = units[j, i] * inverses[i] if radii[i] > 0 else 0.0
    return odd


@_kernel
def _project(units: Floats, axes: Floats, cosines: Floats) -> None:
    for k in range(len(axes)):
        for i in range(TILE):
            cosines[k, i] = 0.0
        for j in range(len(units)):
            entry = axes[k, j]
            for i in range(TILE):
                cosines[k, i] += entry * units[j, i]


@_kernel
def _set_gains(radii: Floats, floors: Floats, gains: Floats, shares: Floats) -> None:
    for k in range(len(shares)):
        for band in range(len(floors)):
            floor, gain = floors[band], gains[band, k]
            for i in range(TILE):
                below = shares[k, i] if band else 0.0
                shares[k, i] = gain if radii[i] > floor else below


@_kernel
def _share_out(
    cosines: Floats,
    sharpness: Floats,
    dimension: int,
    closeness: Floats,
    shares: Floats,
    top: Floats,
    base: Floats,
) -> None:
    """Turn the gains in `shares` into shares, and set `closeness` to 1/q."""
    for k in range(len(cosines)):
        sharp = sharpness[k]
        for i in range(TILE):
            cosine, gain = cosines[k, i], shares[k, i]
            is_ahead = (cosine > 0) & (gain > 0)
            shares[k, i] = gain * is_ahead
            closeness[k, i] = 1 / (1 - sharp * cosine * cosine * is_ahead)
    _find_highest(closeness, top)
    for i in range(TILE):
        top[i] = 1 / top[i]
    # Powers are taken by squaring, relative to the nearest spoke so that they cannot overflow.
    for k in range(len(shares)):
        for i in range(TILE):
            base[i] = closeness[k, i] * top[i]
        if dimension & 1:
            for i in range(TILE):
                shares[k, i] *= np.sqrt(base[i])
        power = dimension >> 1
        while power:
            if power & 1:
                for i in range(TILE):
                    shares[k, i] *= base[i]
            power >>= 1
            for i in range(TILE if power else 0):
                base[i] = base[i] * base[i] if base[i] > 1e-20 else 0.0
    for i in range(TILE):
        base[i] = 1e-300
    for k in range(len(shares)):
        for i in range(TILE):
            base[i] += shares[k, i]
    for i in range(TILE):
        base[i] = 1 / base[i]
    for k in range(len(shares)):
        for i in range(TILE):
            shares[k, i] *= base[i]


@_kernel
def _count_bands(radii: Floats, floors: Floats, shares: Floats, counts: Floats) -> None:
    for band in range(len(floors)):
        low, high = floors[band], floors[band + 1] if band + 1 < len(floors) else np.inf
        for k in range(len(shares)):
            total = squares = 0.0
            for i in range(TILE):
                share = shares[k, i] if (radii[i] > low) & (radii[i] <= high) else 0.0
                total += share
                squares += share * share
            counts[band, k] += total
        counts[band, len(shares)] += squares
