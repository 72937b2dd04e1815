"""The local ground: from its class where there is one, and else the lowest surface."""

import numpy as np
lazy from scipy.ndimage import distance_transform_edt, grey_dilation, grey_erosion, grey_opening

from mcda.arrays import Floats, Indices, Mask
from pipeline.filters import STREET_CLASSES
from pipeline.inputs.points import LidarPoints

# Pairs of a width and a height in metres: what is narrower and stands higher is not ground.
_OBJECTS = ((5.0, 0.5), (13.0, 1.2), (41.0, 2.5))
# The same for a block of buildings at the edge of the window.
_BLOCK_WIDTH, _BLOCK_HEIGHT = 41.0, 4.0
# The general slope is measured over this many cells.
_SLOPE_CELLS = 4
# A point this close to the ground lies on it.
ON_GROUND = 0.3


def grid_cells(coordinates: Floats, cell: float) -> Indices:
    """Number the cells of a grid that is fixed in map coordinates, given in metres.

    Its lines lie between whole centimetres, so that rounding seldom moves a point across one.
    """
    return np.floor((coordinates + 0.0055) / cell).astype(np.int64)


def heights_above_ground(points: LidarPoints, unit_m: float) -> Floats:
    """Each point's height in metres above the nearest ground among these same points."""
    if not len(points):
        return np.empty(0)
    x, y = points.x * unit_m, points.y * unit_m
    cell = 1.0 if len(x) > 2 * np.ptp(x) * np.ptp(y) else 2.0
    columns, rows = grid_cells(x, cell), grid_cells(y, cell)
    columns -= columns.min()
    rows -= rows.min()
    lowest = np.full((rows.max() + 1, columns.max() + 1), np.inf)
    cells = rows * lowest.shape[1] + columns
    ground = np.isin(np.arange(256), STREET_CLASSES).take(points.classification)
    if ground.any():
        np.minimum.at(lowest.reshape(-1), cells[ground], points.z[ground])
    else:
        np.minimum.at(lowest.reshape(-1), cells, points.z)
        lowest[_objects(_filled(lowest), cell)] = np.inf
    return points.z - _filled(lowest).reshape(-1)[cells]


def _objects(lowest: Floats, cell: float) -> Mask:
    """Find cars, trees and buildings by a progressive morphological filter."""
    level = lowest - _trend(lowest)[:, None] - _trend(lowest.T)
    raised = np.zeros(level.shape, bool)
    for width, height in _OBJECTS:
        raised |= level - grey_opening(level, int(width / cell) | 1, mode="nearest") > height
    # A roof that the window cuts must not be taken to run on for ever.
    size = [min(int(_BLOCK_WIDTH / cell), side - 1) | 1 for side in level.shape]
    floors = grey_erosion(level, size, mode="constant", cval=-np.inf)
    return raised | (level - grey_dilation(floors, size, mode="nearest") > _BLOCK_HEIGHT)


def _trend(levels: Floats) -> Floats:
    """The rise at each row on the median slope, which walls do not disturb."""
    rises = levels[_SLOPE_CELLS:] - levels[:-_SLOPE_CELLS]
    return np.arange(len(levels), dtype=np.float64) * (
        float(np.median(rises)) / _SLOPE_CELLS if rises.size else 0.0
    )


def _filled(levels: Floats) -> Floats:
    """Give each empty cell the level of the nearest other."""
    nearest = distance_transform_edt(np.isinf(levels), return_distances=False, return_indices=True)
    return levels[tuple(nearest)]
