"""The map of wings, walls and fences: the centre lines of the points that a filter chooses."""

from itertools import product

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from mcda.arrays import Mask
from pipeline.filters import PointFilter, within
from pipeline.store.archive import Archive
from pipeline.streets.cells import Cells
from pipeline.streets.graph import Graph
from pipeline.streets.grids import Raster, blur, dilate, erode
from pipeline.streets.ground import heights_above_ground
from pipeline.streets.model import Prediction
from pipeline.streets.paths import resample, smooth
from pipeline.streets.skeleton import ridge_lines

STRUCTURE_CELL = 1.0
# The ground is found in squares of this many metres, each read with this margin.
_SQUARE, _MARGIN = 128, 24
# The deviation of the map about a centre line, in metres.
_SPREAD = 1.1
# A branch to a corner is 1.4 times as long as the structure's half width, and a wing is longer.
_CORNER_BRANCH = 1.75


def choose_by_height(archive: Archive, cells: Cells, point_filter: PointFilter) -> Raster:
    """1 in each cell that holds a point which passes a filter with a height."""
    assert point_filter.height
    chosen = np.zeros((cells.side, cells.side), np.float32)
    for east, north in product(range(0, cells.side, _SQUARE), repeat=2):
        corner = np.array([cells.west + east, cells.south + north])
        low = np.maximum(corner - _MARGIN, (cells.west, cells.south))
        high = np.minimum(corner + _SQUARE + _MARGIN, np.add((cells.west, cells.south), cells.side))
        points = archive.read_window(*np.r_[low, high] / archive.unit_m)
        points = points[point_filter.usable(points)]
        passes = within(heights_above_ground(points, archive.unit_m), point_filter.height)
        at = cells.locate(points.x, points.y, archive.unit_m, passes & point_filter.mask(points))
        rows, columns = np.divmod(at[at >= 0], cells.side)
        inside = within(rows - north, (0, _SQUARE - 1)) & within(columns - east, (0, _SQUARE - 1))
        chosen[rows[inside], columns[inside]] = 1
    return chosen


def draw_structures(chosen: Raster, occupied: Mask) -> Prediction:
    """`chosen` is 1 in the cells that hold a chosen point."""
    share = blur(chosen, 1.2) / (blur(occupied.astype(np.float32), 1.2) + np.float32(1e-3))
    solid = np.where(occupied, chosen > 0, share > 0.5)
    solid |= erode(dilate(solid.astype(np.float32), 1), 1) > 0
    depth = blur(distance_transform_edt(solid).astype(np.float32), 0.8)
    # Scaled down, so that no valley parts one structure.
    lines = ridge_lines(depth * 1e-3, 0.25e-3)
    graph = Graph(smooth(line.astype(np.float64), 3) for line in lines)

    def half_width(place: np.ndarray) -> float:
        return float(depth[round(place[1]), round(place[0])])

    while corners := [
        edge
        for edge in graph
        if edge.loose_ends
        and edge.length < 1 + _CORNER_BRANCH * max(half_width(node.place) for node in edge.nodes)
    ]:
        for edge in corners:
            graph.remove(edge)
        for node in graph.nodes:
            graph.dissolve(node)
    paths = []
    for edge in graph:
        paths.append(edge.path)
        # A centre line stops half a width short of a wing's end.
        for end in edge.loose_ends:
            tip = end.path[0] - end.heading(8) * max(half_width(end.path[0]) - 1.5, 0)
            paths.append(np.array([end.path[0], tip]))
    street, width = np.zeros((2, *chosen.shape), np.float32)
    if paths:
        places = np.vstack([resample(path, 0.25) for path in paths])
        rows, columns = np.nonzero(dilate(solid.astype(np.float32), 3))
        gaps, _ = KDTree(places).query(np.c_[columns, rows], distance_upper_bound=4 * _SPREAD)
        street[rows, columns] = np.exp(-0.5 * (gaps / _SPREAD) ** 2)
        widths = np.maximum(2 * dilate(depth, 1) - 0.5, 1)
        width = np.where(street > 0, widths, np.float32(0))
    return Prediction(street, np.zeros_like(street), width)
