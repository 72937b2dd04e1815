"""Brightness without a supplier's conventions: its rank among the ground nearby.

Each flight line, and each set of tiles that share a scale, is ranked apart, and turned to agree
with the others. So no scale, floor or sign of the intensity changes the tone.
"""

from itertools import combinations
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats, Indices, Mask
from pipeline.streets.cells import Cells, Readings
from pipeline.streets.grids import Raster, blur, coarsen, dilate

# Ranks are read from histograms of this many bins, one for each patch of this many cells.
_BINS, _PATCH = 32, 16
# A patch's histogram takes in those about it, with a Gaussian of this many patches.
_SURROUNDINGS = 3.0
# Tiles and lines are compared where they come within one square of this many cells.
_SEAM = 4
# Fewer readings than this cannot be ranked.
_FEWEST = 40
# Leaves whose mean tone is nearer to 0 than this do not say which way is dark.
_CLEARLY = 0.12


class Tone(NamedTuple):
    """Each cell's tone from -1 to 1, whether it has one, and whether the sign is known."""

    values: Raster
    known: Raster
    has_sign: bool


def tone_of(cells: Cells, on_ground: Mask, foliage: Mask | None) -> Tone:
    """Leaves return less light than the ground, so the sign is that in which `foliage` is dark.

    Without `foliage` the sign is kept.
    """
    side = len(on_ground)
    sums, counts = np.zeros((2, side, side), np.float32)
    readings = cells.readings()
    if cells.n_tiles > 1:
        readings = cells.readings(_scales_of_tiles(readings, cells.n_tiles, side))
    sources = readings.tiles << 16 | readings.lines
    order = np.argsort(sources, kind="stable")
    waiting = []
    for rows in np.split(order, np.flatnonzero(np.diff(sources[order])) + 1):
        values = readings.values[rows]
        if len(rows) >= _FEWEST and values.min() < values.max():
            waiting.append(_ranks(readings.cells[rows], values, on_ground))
    for ranks, weights in sorted(waiting, key=lambda part: -float(part[1].sum())):
        disagrees = counts.any() and _agreement(sums, counts, ranks, weights) < -2
        sums += -ranks if disagrees else ranks
        counts += weights
    tone = sums / np.maximum(counts, np.float32(1e-6))
    has_tone = (counts > 0).astype(np.float32)
    if foliage is None or not waiting:
        return Tone(tone, has_tone, True)
    leaves = tone.sum(where=foliage) / (has_tone.sum(where=foliage) + _FEWEST)
    return Tone(-tone if leaves > _CLEARLY else tone, has_tone, bool(abs(leaves) > _CLEARLY))


def _ranks(cells: Indices, values: Floats, on_ground: Mask) -> tuple[Raster, Raster]:
    """One source's local ranks times their weights, and the weights."""
    side = len(on_ground)
    ordered = np.sort(values)
    places = np.linspace(0, len(ordered) - 1, _BINS + 1)
    knots = (ordered[np.floor(places).astype(int)] + ordered[np.ceil(places).astype(int)]) / 2
    levels = _levels(values, knots)
    histograms = _histograms(cells, levels, on_ground.reshape(-1), side)
    gaps = np.arange(side // _PATCH)
    near = np.exp(-0.5 * ((gaps[:, None] - gaps) / _SURROUNDINGS) ** 2)
    near *= abs(gaps[:, None] - gaps) <= 2 * _SURROUNDINGS
    histograms = near @ (near @ histograms.reshape(len(near), -1)).reshape(histograms.shape)
    return _look_up(cells, levels, histograms, histograms.cumsum(axis=2), side)


@numba.njit(nogil=True, cache=True)
def _levels(values: Floats, knots: Floats) -> Floats:
    """Where each value lies among the knots. One that equals several lies midway along them."""
    levels = np.empty(len(values))
    for i in range(len(values)):
        value, below, through = values[i], 0, 0
        for knot in knots:
            below += knot < value
            through += knot <= value
        if through > below:
            levels[i] = (below + through - 1) / 2
        else:
            levels[i] = below - 1 + (value - knots[below - 1]) / (knots[below] - knots[below - 1])
    return levels


@numba.njit(nogil=True, cache=True)
def _histograms(cells: Indices, levels: Floats, on_ground: Mask, side: int) -> Floats:
    """Bin b is centred on level b, and a level between two is shared. Roofs count for little."""
    histograms = np.zeros((side // _PATCH, side // _PATCH, _BINS + 2))
    for i in range(len(cells)):
        row, column = divmod(np.uint32(cells[i]), np.uint32(side))
        weight, low = 1.0 if on_ground[cells[i]] else 0.125, int(levels[i])
        histograms[row // _PATCH, column // _PATCH, low] += weight * (1 + low - levels[i])
        histograms[row // _PATCH, column // _PATCH, low + 1] += weight * (levels[i] - low)
    return histograms


@numba.njit(nogil=True, cache=True)
def _look_up(
    cells: Indices, levels: Floats, histograms: Floats, totals: Floats, side: int
) -> tuple[Raster, Raster]:
    ranks, weights = np.zeros((side, side), np.float32), np.zeros((side, side), np.float32)
    for i in range(len(cells)):
        row, column = divmod(np.uint32(cells[i]), np.uint32(side))
        north, east, nearest = row // _PATCH, column // _PATCH, int(levels[i] + 0.5)
        above = (nearest + 0.5 - levels[i]) * histograms[north, east, nearest]
        ranks[row, column] = (
            2 * (totals[north, east, nearest] - above) / totals[north, east, -1] - 1
        )
        weights[row, column] = 1
    return ranks, weights


def _agreement(sums: Raster, counts: Raster, ranks: Raster, weights: Raster) -> float:
    """The correlation of two tones where they meet, in standard errors."""
    first, first_weights, second, second_weights = (
        blur(coarsen(values, _SEAM, np.add), 0.6) for values in (sums, counts, ranks, weights)
    )
    shared = (first_weights > 0.2) & (second_weights > 0.2)
    if shared.sum() < 2:
        return 0.0
    a, b = first[shared] / first_weights[shared], second[shared] / second_weights[shared]
    a, b = a - a.mean(), b - b.mean()
    # Neighbouring squares share their readings, so only some of them are independent.
    return float(a @ b / np.sqrt((a @ a) * (b @ b) + 1e-12) * np.sqrt(len(a) / 4))


def _scales_of_tiles(readings: Readings, n_tiles: int, side: int) -> Indices:
    """Number the tiles' scales. Tiles share one unless their readings show that they do not."""
    scales = np.arange(n_tiles)
    north, east = np.divmod(readings.cells.astype(np.int32), side)
    squares = north // _SEAM * (side // _SEAM) + east // _SEAM
    order = np.argsort(readings.tiles.astype(np.uint16), kind="stable")
    owned = np.split(order, np.cumsum(np.bincount(readings.tiles, minlength=n_tiles))[:-1])
    held = np.zeros((len(scales), (side // _SEAM) ** 2), np.float32)
    held[readings.tiles, squares] = 1
    near = np.array([dilate(tile.reshape(side // _SEAM, -1), 1).reshape(-1) for tile in held])
    touching = near @ held.T

    def by(tile: int, other: int) -> Floats:
        rows = owned[tile]
        return readings.values[rows[near[other, squares[rows]] > 0]]

    apart: list[tuple[int, int]] = []
    pairs = [pair for pair in combinations(scales.tolist(), 2) if held[list(pair)].any(1).all()]
    for a, b in sorted(pairs, key=lambda pair: -touching[pair]):
        joined = {scales[a], scales[b]}
        if len(joined) == 1 or any({scales[c], scales[d]} == joined for c, d in apart):
            continue
        on_seam = touching[a, b] and _differ(by(a, b), by(b, a), 0.3)
        if on_seam or _differ(readings.values[owned[a]], readings.values[owned[b]], 0.9):
            apart.append((a, b))
        else:
            scales[scales == scales[b]] = scales[a]
    return scales


def _differ(first: NDArray[np.float64], second: NDArray[np.float64], limit: float) -> bool:
    """Whether the Kolmogorov-Smirnov distance of two samples is clearly above `limit`."""
    first, second = np.sort(first), np.sort(second)
    probes = np.concatenate([own[:: len(own) // 64 + 1] for own in (first, second)])
    a, b = (np.searchsorted(own, probes, "right") / len(own) for own in (first, second))
    return bool(abs(a - b).max() > limit + (1 - limit) * 4 / np.sqrt(min(len(first), len(second))))
