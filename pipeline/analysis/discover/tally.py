"""Count a block's points into a raster, a piece at a time, so that memory stays bounded."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import convolve

from pipeline.analysis.discover.blocks import BLOCK_SIZE, BUFFER, Block
from pipeline.analysis.ground import grid_cells
from pipeline.analysis.surface import Role, assign_roles
from pipeline.archive.points import LidarPoints
from pipeline.filters import PointFilter

Raster = NDArray[np.float32]
ReadWindow = Callable[[float, float, float, float], LidarPoints]

# Metres; 2.6 million points at 100 a square metre.
PIECE = 160.0


class Tally(NamedTuple):
    """Rasters indexed east, then north, from `corner`; that and `cell` are in metres.

    `counts` has a layer for each `Role`, and `sums` two, over the open surface: of intensity,
    and of elevation in centimetres.
    """

    corner: complex
    cell: float
    counts: Raster
    sums: Raster

    def means(self) -> Raster:
        """The open surface's intensity and elevation; zero where there is none."""
        return self.sums / np.maximum(self.counts[Role.OPEN], 1)

    def elevation(self) -> Raster:
        """The open surface's mean elevation in each cell and those about it; NaN if unknown."""
        total, count = (
            convolve(r, np.ones((3, 3))) for r in (self.sums[1], self.counts[Role.OPEN])
        )
        return total / np.where(count > 0, count, np.nan)

    def coarsened(self) -> "Tally":
        """The same tally with cells twice as wide."""

        def pool(fine: Raster) -> Raster:
            return sum(fine[..., i::2, j::2] for i in (0, 1) for j in (0, 1))  # type: ignore[return-value]

        return Tally(self.corner, 2 * self.cell, pool(self.counts), pool(self.sums))

    def cropped(self) -> "Tally":
        """The part that holds points, so that the raster's edge is the survey's."""
        occupied = self.counts.sum(axis=0) > 0
        east, north = (np.flatnonzero(occupied.any(axis=axis)) for axis in (1, 0))
        box = np.s_[..., east[0] : east[-1] + 1, north[0] : north[-1] + 1]
        corner = self.corner + self.cell * complex(east[0], north[0])
        return Tally(corner, self.cell, self.counts[box], self.sums[box])


def tally_block(
    read: ReadWindow, block: Block, point_filter: PointFilter, unit_m: float, cell: float
) -> Tally:
    """Tally a block's window in cells of `cell` metres, which must divide the buffer."""
    corner = block.corner - BUFFER * (1 + 1j)
    pieces, side = round((BLOCK_SIZE + 2 * BUFFER) / PIECE), round(PIECE / cell)
    counts = np.zeros((len(Role), pieces * side, pieces * side), np.float32)
    sums = np.zeros((2, *counts.shape[1:]), np.float32)
    for i, j in product(range(pieces), repeat=2):
        box = np.s_[..., i * side : (i + 1) * side, j * side : (j + 1) * side]
        start = corner + PIECE * complex(i, j)
        # Cells begin a few millimetres early: see `grid_cells`.
        x, y = start.real - 0.0055, start.imag - 0.0055
        points = read(x / unit_m, y / unit_m, (x + PIECE) / unit_m, (y + PIECE) / unit_m)
        usable = point_filter.usable(points)
        if usable.any():
            points = points if usable.all() else points[usable]
            counts[box], sums[box] = _tally_piece(points, point_filter, unit_m, start, cell)
    return Tally(corner, cell, counts, sums)


def _tally_piece(
    points: LidarPoints, point_filter: PointFilter, unit_m: float, start: complex, cell: float
) -> tuple[NDArray[np.int64], NDArray[np.floating]]:
    side = round(PIECE / cell)
    east = grid_cells(points.x * unit_m - start.real, cell).clip(0, side - 1)
    north = grid_cells(points.y * unit_m - start.imag, cell).clip(0, side - 1)
    roles = assign_roles(points, point_filter, unit_m).astype(np.int64)
    slots = (roles * side + east) * side + north
    shape = len(Role), side, side
    counts = np.bincount(slots, minlength=np.prod(shape)).reshape(shape)
    # Whole numbers add up the same in any order of the points.
    measures = points.intensity, np.rint(points.z * 100)
    sums = [np.bincount(slots, measure, counts.size).reshape(shape) for measure in measures]
    return counts, np.stack([layers[Role.OPEN] for layers in sums])
