"""Count a block's points into a raster, a piece at a time, so that memory stays bounded."""

from itertools import product
from typing import NamedTuple, Self

import numpy as np

from mcda.arrays import Mask
from pipeline.filters import PointFilter
from pipeline.inputs.points import LidarPoints
from pipeline.store.archive import Archive
from pipeline.streets.discover.blocks import BLOCK_SIZE, BUFFER, EARLY, Block
from pipeline.streets.discover.grid import CELL, Raster
from pipeline.streets.ground import grid_cells
from pipeline.streets.surface import Role, assign_roles

# Cells along a piece's side: 2.6 million points at 100 a square metre.
_PIECE = 128


class Tally(NamedTuple):
    """Rasters whose south-west `corner` is in metres.

    `counts` has a layer for each `Role`. `intensity` and `elevation`, in metres, are sums over
    the open surface. `weakest` is the least intensity of any point.
    """

    corner: complex
    counts: Raster
    intensity: Raster
    elevation: Raster
    weakest: float

    @property
    def occupied(self) -> Mask:
        return self.counts.sum(axis=0) > 0

    def cropped(self) -> Self:
        """The part that holds points."""
        east, north = np.nonzero(self.occupied)
        box = np.s_[..., east.min() : east.max() + 1, north.min() : north.max() + 1]
        return self._replace(
            corner=self.corner + CELL * complex(east.min(), north.min()),
            counts=self.counts[box],
            intensity=self.intensity[box],
            elevation=self.elevation[box],
        )


def tally_block(archive: Archive, block: Block, point_filter: PointFilter) -> Tally | None:
    """Tally the points in a block's window, if there are any."""
    corner, unit_m = block.corner - BUFFER * (1 + 1j), archive.unit_m
    side, width = round((BLOCK_SIZE + 2 * BUFFER) / CELL), _PIECE * CELL
    layers = np.zeros((len(Role) + 2, side, side), np.float32)
    minima = []
    for i, j in product(range(0, side, _PIECE), repeat=2):
        start = corner + CELL * complex(i, j)
        x, y = start.real - EARLY, start.imag - EARLY
        points = archive.read_window(
            x / unit_m, y / unit_m, (x + width) / unit_m, (y + width) / unit_m
        )
        usable = point_filter.usable(points)
        if usable.any():
            points = points if usable.all() else points[usable]
            piece = _tally_piece(points, point_filter, unit_m, start)
            layers[:, i : i + _PIECE, j : j + _PIECE] = piece
            minima.append(float(points.intensity.min()))
    if not minima:
        return None
    return Tally(corner, layers[:-2], layers[-2], layers[-1] / 100, min(minima)).cropped()


def _tally_piece(
    points: LidarPoints, point_filter: PointFilter, unit_m: float, start: complex
) -> Raster:
    east = grid_cells(points.x * unit_m - start.real, CELL).clip(0, _PIECE - 1)
    north = grid_cells(points.y * unit_m - start.imag, CELL).clip(0, _PIECE - 1)
    roles = assign_roles(points, point_filter, unit_m).astype(np.int64)
    slots = (roles * _PIECE + east) * _PIECE + north
    shape = len(Role), _PIECE, _PIECE
    # Whole numbers, centimetres for the elevation, add up the same in any order of the points.
    counts, intensity, elevation = (
        np.bincount(slots, weights, np.prod(shape)).reshape(shape)
        for weights in (None, points.intensity, np.rint(points.z * 100))
    )
    return np.array([*counts, intensity[Role.OPEN], elevation[Role.OPEN]], np.float32)
