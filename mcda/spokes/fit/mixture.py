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

# Points are sorted into bands a run at a time, and weighed a tile at a time. The last tile
# of a band is cut to a multiple of what one turn of a vector loop takes.
RUN, TILE, LANES = 1 << 14, 512, 64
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
    def zeros(mixture: Mixture) -> Sums:
        (b, k), n = mixture.ratios.shape, len(mixture.center)
        return Sums(np.zeros((b, k, n)), np.zeros((b, 6, k)), np.zeros((b, k + 2)))

    def plus(self, other: Sums) -> Sums:
        return Sums(*map(np.add, self, other, strict=True))

    def folded(self, opposites: Indices) -> Sums:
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
        (sums.pulls, sums.totals, sums.counts),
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
    # Columns are taken three at a time, which loads and stores a third as often.
    units = np.zeros((-(-n_features // 3) * 3, TILE))
    padded, pulled = np.zeros((count, len(units))), np.zeros((len(floors), count, len(units)))
    for k in range(count):
        for j in range(n_features):
            padded[k, j] = axes[k, j]
    cosines, roots, shares = (
        np.zeros((count, TILE)),
        np.ones((count, TILE)),
        np.zeros((count + 1, TILE)),
    )
    radii, mass, spare = np.zeros(TILE), np.zeros(TILE), np.zeros(TILE)
    inverses, highest = np.zeros(TILE), np.zeros(TILE)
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
                size = -(-len(rows) // LANES) * LANES
                _to_polar(part, rows, center, scale, squares, units, radii, spare)
                for i in range(size):
                    mass[i] = i < len(rows)
                for i in range(len(rows) if len(weights) else 0):
                    mass[i] = weights[start + rows[i]]
                _project(size, units, padded, cosines)
                _set_roots(size, cosines, sharpness[band], roots, spare)
                _set_densities(
                    size, cosines, roots, gains[band], power, shares, spare, inverses, highest
                )
                _add_background(size, shares[count], inverses, mass, counts[band])
                for k in range(count):
                    spoke, each = (cosines, roots, shares), (inverses, highest, radii, mass)
                    counts[band, k] += _add_spoke(
                        size, k, spoke, each, power, cores, spare, totals[band]
                    )
                    _add_pulls(size, spare, units, pulled[band, k])
                    for i in range(len(rows) if all_shares.shape[1] else 0):
                        all_shares[k, start + rows[i]] = shares[k, i] * inverses[i]
    for band in range(len(floors)):
        for k in range(count):
            for j in range(n_features):
                pulls[band, k, j] = pulled[band, k, j]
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
    odd, rest = 0, len(floors)
    sizes, bands = np.zeros(rest + 1, np.int64), np.empty(TILE, np.int64)
    # Floors are compared four at a time.
    limits = np.full(-(-rest // 4) * 4 + 1, np.inf)
    for band in range(1, rest):
        limits[band - 1] = floors[band] ** 2
    for start in range(0, len(points), TILE):
        rows, own = points[start : start + TILE], squares[start : start + TILE]
        size = len(rows)
        for i in range(size):
            own[i], bands[i] = 0.0, 0
        for j in range(len(center)):
            middle = center[j]
            for i in range(size):
                own[i] += ((rows[i, j] - middle) * scale) ** 2
        for band in range(0, rest - 1, 4):
            a, b, c, d = limits[band], limits[band + 1], limits[band + 2], limits[band + 3]
            for i in range(size):
                bands[i] += (own[i] > a) + (own[i] > b) + (own[i] > c) + (own[i] > d)
        for i in range(size):
            odd += not own[i] < np.inf
            bands[i] = bands[i] if (own[i] > 0) & (own[i] < np.inf) else rest
        skipped = skip[start:]
        for i in range(min(size, len(skipped))):
            bands[i] = rest if skipped[i] else bands[i]
        for i in range(size):
            own_band = np.uint32(bands[i])
            members[own_band, np.uint32(sizes[own_band])] = start + i
            sizes[own_band] += 1
    return sizes, odd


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
def _project(size: int, units: Floats, axes: Floats, cosines: Floats) -> None:
    for k in range(len(axes)):
        for j in range(0, len(units), 3):
            a, b, c = axes[k, j], axes[k, j + 1], axes[k, j + 2]
            x, y, z = units[j], units[j + 1], units[j + 2]
            for i in range(size):
                cosines[k, i] = (cosines[k, i] if j else 0.0) + a * x[i] + b * y[i] + c * z[i]


@_kernel
def _set_roots(size: int, cosines: Floats, sharpness: Floats, roots: Floats, least: Floats) -> None:
    """Set `roots` to 1/√q, which is 1 behind a spoke, and `least` to each point's least √q."""
    for i in range(size):
        least[i] = 1.0
    for k in range(len(cosines)):
        sharp = sharpness[k]
        for i in range(size):
            cosine = cosines[k, i] if cosines[k, i] > 0 else 0.0
            q = 1 - sharp * cosine * cosine
            # A root in single precision and one Newton step take a quarter of the time.
            root = np.float64(np.float32(1) / np.sqrt(np.float32(q)))
            roots[k, i] = root = root * (1.5 - 0.5 * q * root * root)
            own, other = q * root, least[i]
            least[i] = own if own < other else other


@_kernel
def _set_densities(
    size: int,
    cosines: Floats,
    roots: Floats,
    gains: Floats,
    power: int,
    densities: Floats,
    least: Floats,
    inverses: Floats,
    highest: Floats,
) -> None:
    """Set the densities, the inverse of their sum and the highest; the background's comes last.

    They are relative to the nearest spoke's q, so that they cannot overflow.
    """
    count, is_high = len(cosines), power >= 16
    for k in range(count + 1 if is_high else 0):
        for i in range(size):
            densities[k, i], highest[i] = 1.0, least[i] * (roots[k, i] if k < count else 1.0)
        _raise_by_sixteens(size, densities[k], highest, power)
    for i in range(size):
        gain = gains[count] * (densities[count, i] if is_high else 1.0)
        densities[count, i] = inverses[i] = highest[i] = gain * _low_power(least[i], power)
    for k in range(count):
        gain = gains[k]
        for i in range(size):
            density = _low_power(roots[k, i] * least[i], power) * (
                densities[k, i] if is_high else 1.0
            )
            densities[k, i] = density = gain * density if cosines[k, i] > 0 else 0.0
            inverses[i] += density
            other = highest[i]
            highest[i] = density if density > other else other
    for i in range(size):
        inverses[i], highest[i] = 1 / (inverses[i] + 1e-300), highest[i] + 1e-300


@_kernel
def _low_power(base: float, power: int) -> float:
    """`base` to the `power` modulo 16, in straight code that a loop around it can vectorise."""
    result = 1.0
    for bit in range(4):
        result *= base if power >> bit & 1 else 1.0
        base *= base
    return result


@_kernel
def _raise_by_sixteens(size: int, values: Floats, bases: Floats, power: int) -> None:
    """Multiply by what `_low_power` leaves out. Tiny values become 0, as subnormals are slow."""
    while power >= 16:
        power = power // 16
        floor = 1e-150 ** (1 / min(power, 16))
        for i in range(size):
            base = _low_power(bases[i], 8) ** 2
            bases[i] = base = base if base > floor else 0.0
            value = values[i] * _low_power(base, power)
            values[i] = value if value > 1e-150 else 0.0


@_kernel
def _add_background(
    size: int, densities: Floats, inverses: Floats, mass: Floats, counts: Floats
) -> None:
    total = squares = 0.0
    for i in range(size):
        share = densities[i] * inverses[i]
        total += mass[i] * share
        squares += mass[i] * share * share
    counts[-2] += total
    counts[-1] += squares


@_kernel
def _add_spoke(
    size: int,
    k: int,
    spokes: tuple[Floats, Floats, Floats],
    points: tuple[Floats, Floats, Floats, Floats],
    power: int,
    cores: Floats,
    pulls: Floats,
    totals: Floats,
) -> float:
    """Add to spoke `k`'s totals, set each point's pull on it, and give its share of the mass."""
    (cosines, roots, densities), (inverses, highest, radii, mass) = spokes, points
    least, radius, stiffness = cores[0, k], cores[1, k], 2 / power + 1
    total = weight = slack = scatter = members = in_core = short = 0.0
    for i in range(size):
        cosine, density, own = cosines[k, i], densities[k, i], mass[i]
        share, tau = density * inverses[i], power * roots[k, i] * roots[k, i]
        pulls[i] = pull = own * share * tau * cosine
        sideways = pull * (1 - cosine * cosine)
        total += own * share
        weight += own * share * tau
        slack += sideways * tau * cosine * (stiffness - share)
        scatter += sideways * pull
        is_member = density >= highest[i]
        core = own if is_member & (cosine >= least) else 0.0
        members += 1.0 if is_member else 0.0
        in_core += core
        short += core if radii[i] <= radius else 0.0
    for row, value in enumerate((weight, slack, scatter, members, in_core, short)):
        totals[row, k] += value
    return total


@_kernel
def _add_pulls(size: int, pulls: Floats, units: Floats, sums: Floats) -> None:
    for j in range(0, len(units), 3):
        x, y, z = units[j], units[j + 1], units[j + 2]
        a = b = c = 0.0
        for i in range(size):
            a, b, c = a + pulls[i] * x[i], b + pulls[i] * y[i], c + pulls[i] * z[i]
        sums[j] += a
        sums[j + 1] += b
        sums[j + 2] += c
