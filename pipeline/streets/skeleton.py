"""The ridges of the street map, as lines of cells."""

from itertools import pairwise

import numba
import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Indices, Mask
from pipeline.streets.grids import Raster, blur, dilate, erode

# A valley this deep parts two ridges.
_VALLEY = 0.15
# Heights are blurred by this many cells, so that a flat ridge thins to its middle.
_SMOOTHING = 0.7


def ridge_lines(chances: Raster, least: float) -> list[Indices]:
    """Lines of (column, row) that share a cell at their ends and nowhere else."""
    kept = (chances > least) & (chances > erode(dilate(chances, 2), 2) - _VALLEY)
    kept = np.pad(kept, 1)
    cells = np.flatnonzero(kept)
    side = kept.shape[1]
    steps = np.array([1, side + 1, side, side - 1, -1, -side - 1, -side, -side + 1])
    heights = np.pad(blur(chances, _SMOOTHING), 1).reshape(-1)
    _thin(kept.reshape(-1), cells[np.argsort(heights[cells], kind="stable")], steps)
    visited, ends = _follow(kept.reshape(-1), np.flatnonzero(kept), steps)
    places = np.column_stack(np.divmod(visited, side)[::-1]) - 1
    return [places[start:stop] for start, stop in pairwise(ends)]


@numba.njit(nogil=True, cache=True)
def _thin(kept: Mask, cells: Indices, steps: Indices) -> None:
    """Take away cells, lowest first, unless that breaks or shortens a line or opens a hole.

    Unlike a medial axis, what is left lies on the ridge however lopsided its slopes are.
    """
    changed = True
    while changed:
        changed = False
        for cell in cells:
            if not kept[cell]:
                continue
            neighbors = crossings = 0
            for k in range(0, 8, 2):
                side, corner = kept[cell + steps[k]], kept[cell + steps[k + 1]]
                neighbors += int(side) + int(corner)
                crossings += int(not side and (corner or kept[cell + steps[(k + 2) % 8]]))
            if crossings == 1 and neighbors > 1:
                kept[cell], changed = False, True


@numba.njit(nogil=True, cache=True)
def _follow(kept: Mask, cells: Indices, steps: Indices) -> tuple[Indices, Indices]:
    """The cells of every line in turn, and where each line starts among them."""
    exits: NDArray[np.bool_] = np.zeros((len(kept), 8), np.bool_)
    degrees = np.zeros(len(kept), np.uint8)
    for cell in cells:
        for k in range(8):
            # A diagonal step is no exit where two straight ones lead to the same cell.
            around = k % 2 == 1 and (kept[cell + steps[k - 1]] or kept[cell + steps[(k + 1) % 8]])
            if kept[cell + steps[k]] and not around:
                exits[cell, k] = True
                degrees[cell] += 1
    visited, ends = np.empty(8 * len(cells), np.int64), np.zeros(4 * len(cells) + 1, np.int64)
    count = lines = 0
    # What is left after the lines between forks and ends is rings.
    for rings in range(2):
        for start in cells:
            for first in range(8):
                if not exits[start, first] or (degrees[start] == 2 and not rings):
                    continue
                cell, k = start, first
                visited[count] = cell
                count += 1
                while True:
                    exits[cell, k] = False
                    cell += steps[k]
                    exits[cell, (k + 4) % 8] = False
                    visited[count] = cell
                    count += 1
                    if degrees[cell] != 2 or cell == start:
                        break
                    k = 0
                    while not exits[cell, k]:
                        k += 1
                lines += 1
                ends[lines] = count
    return visited[:count], ends[: lines + 1]
