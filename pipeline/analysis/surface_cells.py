"""Thin a site's points to a grid fixed in map coordinates, so that overlaps make no false peaks."""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats, Indices
from pipeline.analysis.ground import grid_cells
from pipeline.analysis.surface import Role

_ROLES = len(Role)


class Cells(NamedTuple):
    """Square rasters, row 0 to the south. Places are in metres from the site.

    `role` is the most telling role in a cell, or -1 if it is empty. `x`, `y` and `intensity` are
    means over the points of that role; `counts` has a layer for each role.
    """

    size: float
    role: Indices
    x: Floats
    y: Floats
    intensity: Floats
    counts: Indices
    middle: tuple[float, float]


def thin(
    x: Floats,
    y: Floats,
    roles: NDArray[np.uint8],
    intensity: NDArray[np.uint16],
    site: Floats,
    reach: float,
    size: float,
) -> Cells:
    """Gather points, in metres, into the cells of `size` that lie within `reach` of `site`."""
    half = int(reach / size) - 1
    first = grid_cells(site, size) - half
    columns, rows = grid_cells(x, size) - first[0], grid_cells(y, size) - first[1]
    corner = first * size
    counts, role, means = _gather(
        columns, rows, x - corner[0], y - corner[1], roles, intensity, 2 * half + 1, size
    )
    east, north = corner - site
    middle = east + (half + 0.5) * size, north + (half + 0.5) * size
    return Cells(size, role, means[0] + east, means[1] + north, means[2], counts, middle)


@numba.njit(nogil=True, cache=True)
def _gather(
    columns: Indices,
    rows: Indices,
    x: Floats,
    y: Floats,
    roles: NDArray[np.uint8],
    intensity: NDArray[np.uint16],
    count: int,
    size: float,
) -> tuple[Indices, Indices, Floats]:
    # Whole numbers add up the same in any order of the points.
    sums = np.zeros((count, count, _ROLES, 3), np.int64)
    counts = np.zeros((_ROLES, count, count), np.int64)
    for i in range(len(x)):
        row, column, kind = rows[i], columns[i], roles[i]
        if 0 <= row < count and 0 <= column < count:
            counts[kind, row, column] += 1
            sums[row, column, kind, 0] += int(x[i] * 1000 + 0.5)
            sums[row, column, kind, 1] += int(y[i] * 1000 + 0.5)
            sums[row, column, kind, 2] += intensity[i]
    role = np.zeros((count, count), np.int64)
    means = np.zeros((3, count, count))
    for row in range(count):
        for column in range(count):
            role[row, column] = -1
            means[0, row, column], means[1, row, column] = (column + 0.5) * size, (row + 0.5) * size
            for layer in range(_ROLES):
                points = counts[layer, row, column]
                if points > 0:
                    role[row, column] = layer
                    means[0, row, column] = sums[row, column, layer, 0] / (1000 * points)
                    means[1, row, column] = sums[row, column, layer, 1] / (1000 * points)
                    means[2, row, column] = sums[row, column, layer, 2] / points
                    break
    return counts, role, means
