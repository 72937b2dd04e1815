"""Brightness without a supplier's conventions: its rank among the ground nearby.

Each flight line, and each set of tiles that share a scale, is ranked apart, and turned to agree
with the others. So no scale, floor or sign of the intensity changes the tone.
"""

from typing import NamedTuple

import numba
import numpy as np

from mcda.arrays import Floats, Indices, Mask
from pipeline.streets.cells import Cells
from pipeline.streets.grids import Raster, blur, coarsen
from pipeline.streets.seams import match_tiles

# Ranks are read from histograms of this many bins, one for each patch of this many cells.
_BINS, _PATCH = 32, 16
# A patch's histogram takes in those about it, with a Gaussian of this many patches.
_SURROUNDINGS = 3.0
# Tiles and lines are compared where they come within one square of this many cells.
_SEAM = 4
# Fewer readings than this cannot be ranked.
_FEWEST = 40
# Leaves whose mean tone is nearer to 0 than this do not say which way is dark.
_CLEARLY = 0.1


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
        readings = cells.readings(match_tiles(readings, cells.n_tiles, side))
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
    tone = np.divide(sums, np.maximum(counts, 1e-6), dtype=np.float32)
    has_tone = (counts > 0).astype(np.float32)
    if foliage is None or not waiting:
        return Tone(tone, has_tone, True)
    # Trees stand on grass, which is pale, so leaves are also compared with the ground about them.
    bare = has_tone * (on_ground & ~foliage)
    about = blur(tone * bare, 2.5)[foliage] / (blur(bare, 2.5)[foliage] + 0.01)
    leaves = (tone[foliage] - about / 2) @ has_tone[foliage] / (has_tone[foliage].sum() + _FEWEST)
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
