"""The rasters that the street model reads. They use no class and no return number."""

from typing import NamedTuple

import numba
import numpy as np

from mcda.arrays import Mask
from pipeline.streets.cells import Cells
from pipeline.streets.grids import Raster, blur, coarsen, dilate, enlarge, erode, fill, opening
from pipeline.streets.tone import tone_of

CHANNELS = (
    "tone",
    "has tone",
    "surface in view",
    "height of the top",
    "height of the bottom",
    "low objects",
    "surveyed",
    "slope",
    "relief",
    "density",
)
TONE, HAS_TONE, RELIEF = map(CHANNELS.index, ("tone", "has tone", "relief"))
# The floor is what remains of squares of 4 m when all that is narrower than 44 m is cut off.
_SQUARE, _BUILDING_REACH = 4, 5
# Cars, hedges and small trees are narrower than 7 m, and higher than this.
_OBJECT_REACH, _OBJECT_HEIGHT = 3, 0.5
# A lone square this far below its neighbours is a stray return.
_PIT = 2.0
# The ground spreads from what is this close to that floor, up such slopes, in so many steps.
_SEED_HEIGHT, _STEEPEST, _GROWTH = 1.5, 0.65, 8
# Returns this far above one another in one cell are those of split pulses.
_SPLIT = 3.0
# Above this, what is no surface is haze or a bird.
_TALLEST = 60.0
# What is higher above the ground than this is a roof or a tree.
STOREY = 2.5


class Rasters(NamedTuple):
    """`channels` is (north, east, `CHANNELS`), each from -1 to 1. Heights are in metres.

    `surface` is the elevation of the lowest surface without small objects; `bottom` and `top` are
    the heights of a cell's lowest and highest returns above the ground. Without `has_sign`,
    the tone may be inverted.
    """

    channels: Raster
    surface: Raster
    bottom: Raster
    top: Raster
    void: Raster
    has_sign: bool


def draw_rasters(cells: Cells, keep_sign: bool = False) -> Rasters:
    """`cells` must hold a point. With `keep_sign`, dark stays dark whatever the leaves say."""
    occupied = np.isfinite(cells.lowest)
    # Small numbers keep their centimetres through float32 sums.
    datum = np.float32(np.floor(cells.lowest.min() / 100) * 100)
    lowest, highest = cells.lowest - datum, cells.highest - datum
    floor = _floor(lowest)
    lowest = np.maximum(lowest, floor - np.float32(_PIT))
    with np.errstate(invalid="ignore"):
        is_surface = occupied & (lowest - opening(lowest, _OBJECT_REACH) < _OBJECT_HEIGHT)
        # Only part of such a pulse came back from each height, so all its returns are dark.
        foliage = highest - lowest > _SPLIT
        occupied &= is_surface | (lowest - floor < _TALLEST)
    highest = np.where(highest - floor < _TALLEST, highest, lowest)
    surface = fill(np.where(is_surface, lowest, 0), is_surface.astype(np.float32))
    levels = coarsen(np.where(is_surface, lowest, np.inf), 2, np.minimum)
    reached = _grow(levels, levels - floor[::2, ::2] < _SEED_HEIGHT)
    on_ground = is_surface & (
        lowest < enlarge(np.where(reached, levels, -np.inf), 2) + _SEED_HEIGHT
    )
    ground = fill(surface, on_ground.astype(np.float32))

    density = blur(occupied.astype(np.float32), 1.2)
    void = void_of(occupied)

    def spread(values: Raster) -> Raster:
        """Give an empty cell the mean of its neighbours."""
        known = np.where(occupied, values, np.float32(0))
        return np.where(occupied, known, blur(known, 1.2) / (density + np.float32(0.003)))

    bottom, top = spread(lowest - ground), spread(highest - ground)
    tone, has_tone, has_sign = tone_of(cells, on_ground, None if keep_sign else foliage)
    # A return from a leaf says less of the surface than the returns about it.
    weights = has_tone * np.where(is_surface, np.float32(1), np.float32(0.1))
    toned = np.minimum(blur(has_tone, 3.0) / (blur(occupied.astype(np.float32), 3.0) + 1e-3), 1)
    # Roofs are left out of the ground's relief, or their walls would hide the kerbs below.
    relief = np.where(surface - ground < _SEED_HEIGHT, _relief(ground), _relief(surface))
    northward, eastward = np.gradient(surface)
    present = 1 - void
    channels = np.stack(
        [
            fill(tone, weights) * toned * present,
            toned * present,
            spread(is_surface.astype(np.float32)) * present,
            _squash(top, 6.0) * present,
            _squash(bottom, 4.0) * present,
            _squash(spread(highest - surface), 1.0) * present,
            present,
            _squash(np.sqrt(northward**2 + eastward**2), 0.15) * present,
            _squash(relief, 0.08) * present,
            density,
        ],
        axis=-1,
    )
    return Rasters(channels, surface + datum, bottom, top, void, has_sign)


def void_of(occupied: Mask) -> Raster:
    """How surely each cell lies in a gap that chance does not explain, from 0 to 1."""
    held = occupied.astype(np.float32)
    around: Raster = dilate(blur(coarsen(held, _SQUARE, np.add), 1.5), 3) / np.float32(_SQUARE**2)
    share = blur(held, 1.5) / (enlarge(around, _SQUARE) + np.float32(1e-3))
    return np.where(occupied, np.float32(0), np.clip(1 - 4 * share, 0, 1))


@numba.njit(nogil=True, cache=True)
def _grow(levels: Raster, seeds: Mask) -> Mask:
    """Add the cells of 2 m that can be reached by slopes: hills, embankments and their bridges."""
    reached, side = seeds.copy(), len(levels)
    rows, columns = np.nonzero(np.isfinite(levels) & ~seeds)
    for _ in range(_GROWTH):
        before = reached.copy()
        for i in range(len(rows)):
            row, column = rows[i], columns[i]
            for north in range(max(row - 2, 0), min(row + 3, side)):
                for east in range(max(column - 2, 0), min(column + 3, side)):
                    if before[north, east]:
                        is_near = abs(north - row) < 2 and abs(east - column) < 2
                        rise = levels[row, column] - levels[north, east]
                        reached[row, column] |= rise < _STEEPEST * (2.0 if is_near else 2.6)
        if (reached == before).all():
            break
    return reached


def _floor(lowest: Raster) -> Raster:
    """A surface that passes under buildings, and also under the tops of hills."""
    squares = coarsen(lowest, _SQUARE, np.minimum)
    # A closing fills pits; they would drag down every window that holds them.
    closed = erode(dilate(np.where(np.isfinite(squares), squares, -np.inf), 1), 1)
    ring = np.pad(squares, 2, constant_values=np.inf)
    others = [ring[i:, j:][: len(squares), : len(squares)] for i, j in np.ndindex(5, 5)]
    del others[len(others) // 2]
    squares = np.maximum(squares, np.minimum(closed, np.minimum.reduce(others) - _PIT / 2))
    level = opening(squares, _BUILDING_REACH)
    known = np.isfinite(level)
    level = enlarge(fill(np.where(known, level, 0), known.astype(np.float32)), _SQUARE)
    return blur(level, 2.0) / blur(np.ones_like(level), 2.0)


def _relief(surface: Raster) -> Raster:
    """The surface less its blur, which shows kerbs, camber and ditches."""
    return surface - blur(surface, 2.5) / blur(np.ones_like(surface), 2.5)


def _squash(values: Raster, scale: float) -> Raster:
    return values / (abs(values) + np.float32(scale))
