"""Spokes as a mixture of one-sided angular Gaussians over an even background.

A spoke with axis ratio C has a density in proportion to q^(-n/2 - m) at an angle φ from its
direction, where q = sin²φ + cos²φ/C², and none behind it. With m = 0 that is the law of the
directions of any elliptical cloud, whatever its tails, over all radii. A taper m > 0
gives the steeper flanks of a tube or a strip. Each band has its own ratios and weights, so
tubes, cones and spokes that are clear only far out all fit.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np
from scipy.special import hyp2f1

from mcda.arrays import Floats, Indices, Mask
from mcda.clouds import Block

# Points are sorted into bands a run at a time, and weighed a tile at a time.
RUN, TILE = 1 << 14, 256
# Rows of `Sums.totals`. With τ = (n + 2m)/q: Σ τ; the curvature that reweighting takes away; the
# squares of the sideways pulls; the number of points that it is likeliest for; the weight of those
# of them in the core; and of those short of its radius.
WEIGHT, SLACK, SCATTER, MEMBERS, CORE, SHORT = range(6)


@dataclass(frozen=True, eq=False)
class Mixture:
    """k spokes about `center`, in b bands of radius.

    Attributes
    ----------
    unit : float
        A typical radius. Other lengths here are multiples of it.
    dimension, taper : int
        The n and m above. n is one more than the number of directions in which a spoke spreads.
    directions : (k, n_features) array
    floors : (b,) array
        The radii at which bands start, from zero.
    ratios : (b, k) array
    weights : (b, k + 1) array
        In each band, the share of each spoke and, last, of the background.
    """

    center: Floats
    unit: float
    dimension: int
    taper: int
    directions: Floats
    floors: Floats
    ratios: Floats
    weights: Floats

    @property
    def power(self) -> int:
        return self.dimension + 2 * self.taper

    @cached_property
    def sharpness(self) -> Floats:
        """q = 1 - sharpness · cos²φ."""
        return 1 - self.ratios**-2.0

    def gains(self, n: int) -> Floats:
        """The weights, each divided by the mean of its q^(-n/2 - m) over all directions."""
        gains = self.weights.copy()
        gains[:, :-1] *= 2 / self.ratios / hyp2f1(-self.taper, 0.5, n / 2, 1 - self.ratios**2)
        return gains


class Sums(NamedTuple):
    """What one step of the fit needs, summed in each band over points by their weights and shares.

    Attributes
    ----------
    pulls : (b, k, n_features) array
        Σ τ cos φ · direction.
    totals : (b, 6, k) array
    counts : (b, k + 2) array
        The shares of the spokes, of the background, and the squares of the background's.
    """

    pulls: Floats
    totals: Floats
    counts: Floats

    @staticmethod
    def zeros(mixture: Mixture) -> "Sums":
        (b, k), n = mixture.ratios.shape, len(mixture.center)
        return Sums(np.zeros((b, k, n)), np.zeros((b, 6, k)), np.zeros((b, k + 2)))

    def plus(self, other: "Sums") -> "Sums":
        return Sums(*map(np.add, self, other))

    def folded(self, opposites: Indices) -> "Sums":
        """Add the sums that the points' mirror images would give."""
        counts = self.counts[:, [*opposites, -2, -1]]
        return self.plus(Sums(-self.pulls[:, opposites], self.totals[..., opposites], counts))

    def moments(self, mixture: Mixture) -> tuple[Floats, Floats]:
        """Σ τ cos²φ, and Σ τ sin²φ for each sideways direction."""
        along = np.maximum(np.einsum("bkj,kj->bk", self.pulls, mixture.directions), 1e-100)
        across = np.maximum(self.totals[:, WEIGHT] - along, 1e-12 * along)
        return along, across / (mixture.dimension - 1)


def elongations(mixture: Mixture) -> Floats:
    """The expected ratio of the two `Sums.moments`, over C². It is 1 with no taper."""
    shape = (mixture.dimension / 2 + 1, 1 - mixture.ratios**2)
    return hyp2f1(-mixture.taper, 1.5, *shape) / hyp2f1(-mixture.taper, 0.5, *shape)


def weigh(
    mixture: Mixture,
    block: Block,
    skip: Mask | None = None,
    cores: Floats | None = None,
    shares: Floats | None = None,
) -> tuple[Sums, int]:
    """Sum over the finite points that are not skipped, and count the others that are not finite.

    `cores` has each spoke's least cosine and its radius, as two rows. `shares` (k, N) receives the
    points' shares in the spokes.
    """
    sums, count = Sums.zeros(mixture), len(mixture.directions)
    gains = mixture.gains(mixture.dimension)
    odd = _weigh(
        (_frozen(block.points), _frozen(_NO_WEIGHTS if block.weights is None else block.weights)),
        _NO_SKIP if skip is None else skip,
        (_frozen(mixture.center), 1 / mixture.unit, mixture.floors),
        (np.ascontiguousarray(mixture.directions), mixture.sharpness, gains, mixture.power),
        np.full((2, count), 2.0) if cores is None else cores,
        np.empty((count, 0)) if shares is None else shares,
        tuple(sums),
    )
    sums.totals[:, SLACK] *= mixture.sharpness / (mixture.dimension - 1)
    return sums, odd


_NO_WEIGHTS, _NO_SKIP = np.empty(0), np.empty(0, bool)


def _frozen(array: Floats) -> Floats:
    """A read-only view, so that the kernel is compiled once for arrays of either kind."""
    view = np.ascontiguousarray(array, np.float64).view()
    view.flags.writeable = False
    return view


# Sums may be reordered, which lets them use vector instructions, but NaN keeps its meaning.
_kernel = numba.njit(
    nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"}
)


@_kernel
def _weigh(
    block: tuple[Floats, Floats],
    skip: Mask,
    frame: tuple[Floats, float, Floats],
    spokes: tuple[Floats, Floats, Floats, int],
    cores: Floats,
    all_shares: Floats,
    sums: tuple[Floats, Floats, Floats],
) -> int:
    (points, weights), (center, scale, floors) = block, frame
    (axes, sharpness, gains, power), (pulls, totals, counts) = spokes, sums
    count, n_features = axes.shape
    units, cosines = np.zeros((n_features, TILE)), np.zeros((count, TILE))
    closeness, shares = np.ones((count + 1, TILE)), np.zeros((count + 1, TILE))
    radii, mass, first, second = np.zeros(TILE), np.zeros(TILE), np.zeros(TILE), np.zeros(TILE)
    run = max(min(RUN, 8 * RUN // n_features, len(points)), 1)
    squares, members = np.empty(run), np.empty((len(floors) + 1, run), np.uint32)
    odd = 0
    for start in range(0, len(points), run):
        part = points[start : start + run]
        sizes, n_odd = _sort_into_bands(part, skip[start:], frame, squares, members)
        odd += n_odd
        for band in range(len(floors)):
            for tile in range(0, sizes[band], TILE):
                rows = members[band, tile : min(tile + TILE, sizes[band])]
                _to_polar(part, rows, center, scale, squares, units, radii, first)
                for i in range(TILE):
                    mass[i] = i < len(rows)
                for i in range(len(rows) if len(weights) else 0):
                    mass[i] = weights[start + rows[i]]
                _project(units, axes, cosines)
                _share_out(
                    cosines, sharpness[band], gains[band], power, closeness, shares, first, second
                )
                _add_counts(shares, mass, counts[band])
                _find_highest(shares, second)
                for k in range(count):
                    own = totals[band, :, k]
                    _add_weights(cosines[k], closeness[k], shares[k], mass, power, first, own)
                    _add_members(cosines[k], shares[k], second, radii, mass, cores[:, k], own)
                    for j in range(n_features):
                        pull = 0.0
                        for i in range(TILE):
                            pull += first[i] * units[j, i]
                        pulls[band, k, j] += pull
                    for i in range(len(rows) if all_shares.shape[1] else 0):
                        all_shares[k, start + rows[i]] = shares[k, i]
    return odd


@_kernel
def _sort_into_bands(
    points: Floats,
    skip: Mask,
    frame: tuple[Floats, float, Floats],
    squares: Floats,
    members: Indices,
) -> tuple[Indices, int]:
    """List each band's rows, and count those that are not finite. The last list is of the rest."""
    center, scale, floors = frame
    size, odd = len(points), 0
    for i in range(size):
        squares[i] = 0.0
    for j in range(len(center)):
        middle = center[j]
        for i in range(size):
            squares[i] += ((points[i, j] - middle) * scale) ** 2
    bands = np.zeros(size, np.int64)
    for band in range(1, len(floors)):
        least = floors[band] ** 2
        for i in range(size):
            bands[i] += squares[i] > least
    for i in range(size):
        odd += not squares[i] < np.inf
        bands[i] = bands[i] if (squares[i] > 0) & (squares[i] < np.inf) else len(floors)
    for i in range(min(size, len(skip))):
        bands[i] = len(floors) if skip[i] else bands[i]
    sizes = np.zeros(len(floors) + 1, np.int64)
    for i in range(size):
        band = np.uint32(bands[i])
        members[band, np.uint32(sizes[band])] = i
        sizes[band] += 1
    return sizes, odd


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
    mass: Floats,
    power: int,
    pulls: Floats,
    totals: Floats,
) -> None:
    weight = slack = scatter = 0.0
    for i in range(len(shares)):
        share, cosine, tau = shares[i], cosines[i], power * closeness[i]
        pulls[i] = pull = mass[i] * share * tau * cosine
        sideways = pull * (1 - cosine * cosine)
        weight += mass[i] * share * tau
        slack += sideways * tau * cosine * (2 / power + 1 - share)
        scatter += sideways * pull
    totals[WEIGHT] += weight
    totals[SLACK] += slack
    totals[SCATTER] += scatter


@_kernel
def _add_members(
    cosines: Floats,
    shares: Floats,
    highest: Floats,
    radii: Floats,
    mass: Floats,
    core: Floats,
    totals: Floats,
) -> None:
    least, radius = core[0], core[1]
    members, in_core, short = 0, 0.0, 0.0
    for i in range(len(shares)):
        is_member, own = shares[i] >= highest[i], mass[i]
        weight = own if is_member & (cosines[i] >= least) else 0.0
        members += is_member
        in_core += weight
        short += weight if radii[i] <= radius else 0.0
    totals[MEMBERS] += members
    totals[CORE] += in_core
    totals[SHORT] += short


@_kernel
def _to_polar(
    points: Floats,
    rows: Indices,
    center: Floats,
    scale: float,
    squares: Floats,
    units: Floats,
    radii: Floats,
    inverses: Floats,
) -> None:
    """Fill a tile. Its unused places get no direction, and so no share in a spoke."""
    for i in range(len(rows)):
        radii[i] = squares[rows[i]]
    for i in range(len(rows)):
        radii[i] = np.sqrt(radii[i])
        inverses[i] = scale / radii[i]
    for j in range(len(center)):
        middle = center[j]
        for i in range(len(rows)):
            units[j, i] = (points[rows[i], j] - middle) * inverses[i]
        for i in range(len(rows), TILE):
            units[j, i] = 0.0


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
def _share_out(
    cosines: Floats,
    sharpness: Floats,
    gains: Floats,
    power: int,
    closeness: Floats,
    shares: Floats,
    top: Floats,
    base: Floats,
) -> None:
    """Set each point's `shares`, and its `closeness`, 1/q."""
    for k in range(len(cosines)):
        sharp, gain = sharpness[k], gains[k]
        for i in range(TILE):
            cosine = cosines[k, i]
            is_ahead = (cosine > 0) & (gain > 0)
            shares[k, i] = gain * is_ahead
            closeness[k, i] = 1 / (1 - sharp * cosine * cosine * is_ahead)
    for i in range(TILE):
        shares[len(cosines), i] = gains[len(cosines)]
    _find_highest(closeness, top)
    for i in range(TILE):
        top[i] = 1 / top[i]
    # Powers are taken by squaring, relative to the nearest spoke so that they cannot overflow.
    for k in range(len(shares)):
        for i in range(TILE):
            base[i] = closeness[k, i] * top[i]
        if power & 1:
            for i in range(TILE):
                shares[k, i] *= np.sqrt(base[i])
        rest = power >> 1
        while rest:
            if rest & 1:
                for i in range(TILE):
                    shares[k, i] *= base[i]
            rest >>= 1
            for i in range(TILE if rest else 0):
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
def _add_counts(shares: Floats, mass: Floats, counts: Floats) -> None:
    for k in range(len(shares)):
        total = squares = 0.0
        for i in range(TILE):
            total += mass[i] * shares[k, i]
            squares += mass[i] * shares[k, i] * shares[k, i]
        counts[k] += total
    counts[len(shares)] += squares
