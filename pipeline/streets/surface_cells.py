"""Thin a site's points to a grid fixed in map coordinates, so that overlaps make no false peaks."""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats, Indices
from pipeline.inputs.points import LidarPoints
from pipeline.streets.ground import grid_cells
from pipeline.streets.surface import TALLEST_VEHICLE, Role

Counts = NDArray[np.int32]

EMPTY = len(Role)
"""The role of a cell without points."""
_SHADED = int(Role.SHADED)
# What stands higher than this above the surface, in metres, is more than a kerb.
_KERB = 0.2


class Cells(NamedTuple):
    """Square rasters, row 0 to the south. Places are in metres from the site.

    `role` is the most telling role in a cell. `x`, `y` and `intensity` are means over the points
    of that role. `counts` has a layer for each role, and `obstacles` counts the points that stand
    in the way on the surface: cars, hedges and fences.
    """

    size: float
    middle: tuple[float, float]
    role: NDArray[np.uint8]
    x: Floats
    y: Floats
    intensity: Floats
    counts: Counts
    obstacles: Counts


def thin(
    points: LidarPoints,
    roles: NDArray[np.uint8],
    unit_m: float,
    site: Floats,
    reach: float,
    size: float,
) -> Cells:
    """Gather points into the cells of `size` within `reach` of `site`, all three in metres."""
    half = int(reach / size) - 1
    side = 2 * half + 1
    first = grid_cells(site, size) - half
    x, y = points.x * unit_m, points.y * unit_m
    columns, rows = grid_cells(x, size) - first[0], grid_cells(y, size) - first[1]
    x -= first[0] * size
    y -= first[1] * size

    counts = np.zeros((len(Role), side, side), np.int32)
    role = np.full((side, side), EMPTY, np.uint8)
    level = np.full((side, side), np.inf)
    _count(rows, columns, roles, points.z, counts, role, level)
    sums, obstacles = np.zeros((4, side, side), np.int64), np.zeros((side, side), np.int32)
    _sum(rows, columns, roles, x, y, points.z, points.intensity, role, level, sums, obstacles)

    east, north = (first * size - site).tolist()
    means, ticks = sums[1:] / np.maximum(sums[0], 1), (np.arange(side) + 0.5) * size
    return Cells(
        size=size,
        middle=(east + ticks[half], north + ticks[half]),
        role=role,
        x=east + np.where(role == EMPTY, ticks, means[0] / 1000),
        y=north + np.where(role == EMPTY, ticks[:, None], means[1] / 1000),
        intensity=means[2],
        counts=counts,
        obstacles=obstacles,
    )


def count_near(mask: NDArray[np.bool_], width: int) -> Counts:
    """How many cells are set in the square about each, whose `width` is odd."""
    side = len(mask)
    running = np.zeros((side + width, side + width), np.int32)
    start = width // 2 + 1
    running[start : start + side, start : start + side] = mask
    running = running.cumsum(axis=0, dtype=np.int32).cumsum(axis=1, dtype=np.int32)
    rows = running[width:] - running[:-width]
    return rows[:, width:] - rows[:, :-width]


@numba.njit(nogil=True, cache=True)
def _count(
    rows: Indices,
    columns: Indices,
    roles: NDArray[np.uint8],
    z: Floats,
    counts: Counts,
    role: NDArray[np.uint8],
    level: Floats,
) -> None:
    for i in range(len(rows)):
        row, column = rows[i], columns[i]
        if 0 <= row < len(role) and 0 <= column < len(role):
            counts[roles[i], row, column] += 1
            role[row, column] = min(role[row, column], roles[i])
            if roles[i] <= _SHADED:
                level[row, column] = min(level[row, column], z[i])


@numba.njit(nogil=True, cache=True)
def _sum(
    rows: Indices,
    columns: Indices,
    roles: NDArray[np.uint8],
    x: Floats,
    y: Floats,
    z: Floats,
    intensity: NDArray[np.uint16],
    role: NDArray[np.uint8],
    level: Floats,
    sums: Indices,
    obstacles: Counts,
) -> None:
    for i in range(len(rows)):
        row, column = rows[i], columns[i]
        if 0 <= row < len(role) and 0 <= column < len(role):
            if roles[i] == role[row, column]:
                # Whole millimetres add up the same in any order of the points.
                sums[0, row, column] += 1
                sums[1, row, column] += int(x[i] * 1000 + 1000.5) - 1000
                sums[2, row, column] += int(y[i] * 1000 + 1000.5) - 1000
                sums[3, row, column] += intensity[i]
            elif roles[i] > _SHADED:
                # The half millimetre keeps rounding from deciding a height of exactly the limit.
                height = z[i] - level[row, column] - 0.0005
                obstacles[row, column] += _KERB < height < TALLEST_VEHICLE
