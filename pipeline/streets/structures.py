"""The map of wings, walls and fences: the centre lines of the points that a filter chooses."""

from collections import Counter, defaultdict
from itertools import pairwise, product

import numpy as np
import shapely
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from mcda.arrays import Floats, Mask
from pipeline.filters import PointFilter, within
from pipeline.store.archive import Archive
from pipeline.streets.cells import Cells
from pipeline.streets.graph import Graph
from pipeline.streets.grids import Raster, blur, dilate, erode
from pipeline.streets.ground import heights_above_ground
from pipeline.streets.model import Prediction
from pipeline.streets.paths import resample, smooth
from pipeline.streets.skeleton import ridge_lines
from pipeline.streets.street_map import Window

STRUCTURE_CELL = 1.0
# The ground is found in squares of this many metres, each read with this margin.
_SQUARE, _MARGIN = 128, 24
# The deviation of the map about a centre line, in metres.
_SPREAD = 1.1
# A branch to a corner is 1.4 times as long as the structure's half width, and a wing is longer.
_CORNER_BRANCH = 1.75
# Along that branch the half width changes by 0.7 m a metre. This is half of that.
_TAPER = 0.35
# A range that ends below this many metres seeks fences. What goes on this far above it is taller.
_TALLEST_FENCE, _ABOVE = 5.0, 2.0
# A fence is straight for this many metres, and clear of other things this far to each side.
_LINE, _FLANK = 12, 3.0
# A full line of cells has 0.6 after a slight blur, and one with two returns a metre 0.45.
_FULL = 0.28
# A blur of this many metres, less this floor, spans gaps of about 3 m.
_DOTS, _FLOOR = 1.6, 0.02


def choose_by_height(archive: Archive, cells: Cells, point_filter: PointFilter) -> Raster:
    """1 in each cell that holds a point which passes a filter with a height.

    A low range seeks walls, hedges and fences, so other things in it are left out.
    """
    assert point_filter.height
    top = point_filter.height[1]
    chosen, taller, lower = marks = np.zeros((3, cells.side, cells.side), np.float32)
    for east, north in product(range(0, cells.side, _SQUARE), repeat=2):
        corner = np.array([cells.west + east, cells.south + north])
        low = np.maximum(corner - _MARGIN, (cells.west, cells.south))
        high = np.minimum(corner + _SQUARE + _MARGIN, np.add((cells.west, cells.south), cells.side))
        points = archive.read_window(*np.r_[low, high] / archive.unit_m)
        points = points[point_filter.usable(points)]
        heights = heights_above_ground(points, archive.unit_m)
        at = cells.locate(points.x, points.y, archive.unit_m, np.ones(len(points), bool))
        rows, columns = np.divmod(at, cells.side)
        inside = within(rows - north, (0, _SQUARE - 1)) & within(columns - east, (0, _SQUARE - 1))
        passes = within(heights, point_filter.height) & point_filter.mask(points)
        kinds = passes, within(heights, (top, top + _ABOVE)), heights < top
        for mark, is_kind in zip(marks, kinds, strict=True):
            mark.put(at[inside & is_kind], 1)
    if top > _TALLEST_FENCE:
        return chosen
    # The sides of houses and the lowest branches of trees pass through the range.
    is_tall = (taller > 0) | (np.isfinite(cells.lowest) & (lower == 0))
    chosen *= 1 - dilate(erode(is_tall.astype(np.float32), 1), 2)
    return chosen * _in_lines(chosen)


def _in_lines(chosen: Raster) -> Mask:
    """The cells on straight lines that are fuller than both flanks, unlike a car or a shrubbery."""
    values, on_line = blur(chosen, 0.7), np.zeros(chosen.shape, np.float32)
    seeds = np.argwhere(values > _FULL)[:, None, ::-1].astype(np.float64)
    smoothed, stations = Window(values, -0.5, -0.5, 1.0), np.arange(_LINE) - (_LINE - 1) / 2
    for angle in np.linspace(0, np.pi, 2 * _LINE, endpoint=False):
        east, north = np.cos(angle), np.sin(angle)
        lines = seeds + stations[:, None] * (east, north)
        thirds = smoothed.at(lines).reshape(-1, 3, _LINE // 3).mean(axis=2)
        is_whole = thirds.min(axis=1) > _FULL / 2
        lines, fullness = lines[is_whole], thirds[is_whole].mean(axis=1)
        aside = _FLANK * np.array([north, -east])
        flanks = np.maximum(*(smoothed.at(lines + side).mean(axis=1) for side in (aside, -aside)))
        found = np.rint(lines[fullness - flanks > _FULL]).astype(int).clip(0, len(chosen) - 1)
        on_line[found[..., 1], found[..., 0]] = 1
    return dilate(on_line, 1) > 0


def draw_structures(chosen: Raster, occupied: Mask) -> Prediction:
    """`chosen` is 1 in the cells that hold a chosen point, and the width is above 0 in them."""
    share = blur(chosen, 1.2) / (blur(occupied.astype(np.float32), 1.2) + np.float32(1e-3))
    solid = np.where(occupied, chosen > 0, share > 0.5).astype(np.float32)
    solid = np.maximum(solid, erode(dilate(solid, 1), 1))
    depth = blur(distance_transform_edt(solid).astype(np.float32), 0.8)
    # A fence is a dotted line of cells, which a blur joins up. Buildings must stay apart.
    thin = solid * (dilate(erode(solid, 1), 2) == 0)
    ridges = depth + 4 * np.maximum(blur(thin, _DOTS) - np.float32(_FLOOR), 0)
    # Scaled down, so that no valley parts one structure.
    lines = ridge_lines(ridges * 1e-3, 0.25e-3)
    graph = Graph(smooth(line.astype(np.float64), 3) for line in lines)
    half_widths = Window(depth, -0.5, -0.5, 1.0)
    _drop_corner_branches(graph, half_widths)
    _trim_tails(graph, half_widths)
    street, width = np.zeros_like(chosen), chosen.copy()
    if runs := _straight_runs(graph, half_widths, half_widths._replace(values=solid)):
        paths = [resample(run, 0.25) for run, _ in runs]
        widths = np.repeat([width for _, width in runs], [len(path) for path in paths])
        rows, columns = np.nonzero(dilate(solid, 4))
        gaps, nearest = KDTree(np.vstack(paths)).query(np.c_[columns, rows])
        street[rows, columns] = np.exp(-0.5 * (gaps / _SPREAD) ** 2)
        # The denser the points, the more of the cells that an edge cuts are chosen.
        excess = 0.6 * blur(occupied.astype(np.float32), 3)[rows, columns] ** 4
        width[rows, columns] = np.maximum(widths[nearest] - excess, 1)
    return Prediction(street, np.zeros_like(street), width)


def _drop_corner_branches(graph: Graph, half_widths: Window) -> None:
    while corners := [
        edge
        for edge in graph
        if edge.loose_ends
        and edge.length < 1 + _CORNER_BRANCH * half_widths.at(edge.path[[0, -1]]).max()
    ]:
        for edge in corners:
            graph.remove(edge)
        for node in graph.nodes:
            graph.dissolve(node)


def _trim_tails(graph: Graph, half_widths: Window) -> None:
    """A centre line may end in a branch to one corner, along which the width falls steeply."""
    for node in graph.nodes:
        if len(node.exits) == 1:
            leaving = node.exits[0]
            gains = half_widths.at(leaving.path) - _TAPER * leaving.along
            if vertex := min(int(gains.argmax()), len(gains) - 3):
                graph.shorten(leaving, max(vertex, 0))


def _straight_runs(graph: Graph, half_widths: Window, solid: Window) -> list[tuple[Floats, float]]:
    """Cut the centre lines into straight runs that end where their lines meet, with their widths.

    A skeleton cuts corners, sags at a T, and stops half a width short of a wing's end.
    """
    runs = []
    for edge in graph:
        half_width = float(np.median(half_widths.at(edge.path)))
        bends = shapely.LineString(edge.path).simplify(max(1.5, half_width / 2)).coords
        runs += [(ends, half_width) for ends in pairwise(bends) if ends[0] != ends[1]]
    places = {end: np.array(end) for ends, _ in runs for end in ends}
    meetings = Counter(end for ends, _ in runs for end in ends)
    # The second round fits the runs at their full length.
    for _ in range(2):
        lines, widths = defaultdict(list), []
        for ends, half_width in runs:
            clearances = [1.5 + half_width * (meetings[end] > 1) for end in ends]
            line, width = _fit_line([places[end] for end in ends], clearances, half_width, solid)
            widths.append(width)
            for end in ends:
                lines[end].append(line)
        places = {end: _meeting(places[end], lines[end], half_widths, solid) for end in places}
    paths = [np.array([places[end] for end in ends]) for ends, _ in runs]
    return list(zip(paths, widths, strict=True))


def _fit_line(
    ends: list[Floats], clearances: list[float], half_width: float, solid: Window
) -> tuple[tuple[Floats, Floats], float]:
    """The middle and the normal of a line through a run's cross-sections, and their width."""
    east, north = step = ends[1] - ends[0]
    length = np.hypot(east, north) + 1e-9
    head, tail = np.minimum(np.divide(clearances, length), 1 / 3)
    stations = ends[0] + np.linspace(head, 1 - tail, 8 + round(length))[:, None] * step
    normal = np.array([north, -east]) / length
    offsets = np.linspace(-1, 1, 25) * (half_width + 2)
    weights = solid.at(stations[:, None] + offsets[:, None] * normal) + 1e-6
    middles = stations + (weights @ offsets / weights.sum(axis=1))[:, None] * normal
    middle = middles.mean(axis=0)
    normal = np.linalg.eigh((middles - middle).T @ (middles - middle))[1][:, 0]
    width = float(np.median(weights.sum(axis=1)) * (offsets[1] - offsets[0]))
    return (middle, normal), width


def _meeting(
    end: Floats, lines: list[tuple[Floats, Floats]], half_widths: Window, solid: Window
) -> Floats:
    """Each line is its middle and its normal. One alone runs on to the structure's edge."""
    middles, normals = np.array(lines).swapaxes(0, 1)
    misses = ((middles - end) * normals).sum(axis=1)
    # The small term holds the place where the lines are parallel.
    end = end + np.linalg.solve(normals.T @ normals + 0.05 * np.eye(2), normals.T @ misses)
    if len(lines) > 1:
        return end
    heading = (end - middles[0]) / (np.hypot(*(end - middles[0])) + 1e-9)
    steps = np.arange(-_DOTS, 1.5 * half_widths.at(end[None])[0] + 2 * _DOTS, 0.25)
    is_inside = solid.at(end + heading * steps[:, None]) > 0.4
    # The map fades out beyond a run's end, which makes the run a little longer.
    tip: Floats = end + heading * (steps[is_inside].max(initial=steps[0]) - _SPREAD / 2)
    return tip
