"""From the points of one block to its part of the street map."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import shapely

from mcda.arrays import Floats, Indices, Mask
from pipeline.filters import PointFilter, within
from pipeline.inputs.boxes import Box
from pipeline.inputs.points import LidarPoints
from pipeline.store.archive import Archive, Tile
from pipeline.streets.cells import EARLY, Cells
from pipeline.streets.grids import Raster, blur, coarsen, dilate, erode
from pipeline.streets.model import MAP_CELL, WEIGHTS, Prediction, predict
from pipeline.streets.rasters import HAS_TONE, RELIEF, STOREY, TONE, Rasters, draw_rasters
from pipeline.streets.street_map import (
    BLOCK_SIZE,
    BUILDING,
    CHOSEN,
    COVER,
    HIDDEN,
    NOTHING,
    SEEN,
    SHADES,
    UNSURVEYED,
    Layer,
    MapBlock,
    Square,
)
from pipeline.streets.widths import refine_widths
lazy from pipeline.streets.structures import STRUCTURE_CELL, choose_by_height, draw_structures

# Metres read beyond a block, so that the model sees where its streets lead.
MARGIN = 32
# Flights this many days apart are different surveys.
_ANOTHER_SURVEY = 150
# A gap in the points is no part of the survey if it reaches this many metres to each side.
_GAP_REACH = 6
# Water returns little, so gaps within this many metres of its class count as surveyed.
_WATER, _WATER_REACH = 9, 24
# What is lower than this is the ground. A street under cover needs chosen points this near.
_LOW, _HIDDEN_REACH = 0.5, 6
# A gap this many metres wide to each side is no puddle or dark car.
_WATER_CORE = 1
_BUILDING = 6
_SHADE_STEP = 8
# A blur of this many metres calms the noise of single returns, and keeps a kerb's edge.
_SPECKLE = 0.65
NO_BRIGHTNESS = (
    "Some points have neither intensity nor colour. Streets show there only by their relief and "
    "by what stands beside them, so those in open country may be missing."
)


def block_window(block: Square, unit_m: float) -> Box:
    """The box, in the archive's CRS, outside which no point affects a block."""
    west, south, east, north = (edge / unit_m for edge in block.box(MARGIN + 2 * EARLY))
    return west, south, east, north


def map_block(
    archive: Archive, block: Square, point_filter: PointFilter, weights: Path = WEIGHTS
) -> MapBlock | None:
    """None if the block holds no usable point."""
    survey = _Survey(block, point_filter)
    survey.read(archive)
    core = (slice(MARGIN, -MARGIN),) * 2
    occupied = np.isfinite(survey.cells.lowest)
    if not occupied[core].any():
        return None
    rasters = draw_rasters(survey.cells, keep_sign=isinstance(point_filter.intensity, tuple))
    surveyed = _closed(occupied) | (dilate(survey.water, _WATER_REACH) > 0)
    if archive.area is not None:
        surveyed &= _inside(archive, survey.cells)
    remarks = survey.remarks
    is_given = isinstance(point_filter.intensity, tuple) or not point_filter.seeks_streets
    toned = (rasters.channels[..., HAS_TONE] > 0.2) | (rasters.void > 0.5) | is_given
    toned |= dilate(survey.water, 2) > 0
    if toned[core][occupied[core]].mean() < 0.98:
        remarks = [*remarks, NO_BRIGHTNESS]

    picture = _picture(rasters, survey.roofs)
    if point_filter.seeks_streets:
        cell, margin = MAP_CELL, round(MARGIN / MAP_CELL)
        street, junction, width = _predict(rasters, occupied, weights)
        if survey.chosen is not None:
            street *= survey.passing(rasters, street)
        street *= ~_open_water(rasters.void, street)
        width = refine_widths(street, width, rasters.channels[..., TONE]) * (street > 0.02)
    else:
        cell, margin, chosen = STRUCTURE_CELL, MARGIN, survey.chosen
        if point_filter.height:
            chosen = choose_by_height(archive, survey.cells, point_filter)
        assert chosen is not None
        street, junction, width = draw_structures(chosen, occupied)
        picture[chosen > 0] = CHOSEN
    in_view = dilate(_mean((rasters.bottom < STOREY) & (rasters.void < 0.5), cell), 1) > 0
    in_view &= _mean(rasters.void, cell) < 0.6
    layers: dict[Layer, Raster] = {
        "street": street * _mean(surveyed, cell),
        "junction": junction,
        "width": width,
        "elevation": _mean(rasters.surface, cell),
        "toned": _mean(toned, cell),
        "raised": _mean(rasters.bottom, cell),
        "seen": np.where(_mean(surveyed, cell) < 0.5, UNSURVEYED, np.where(in_view, SEEN, HIDDEN)),
    }
    layers = {name: values[margin:-margin, margin:-margin] for name, values in layers.items()}
    return MapBlock.pack(block, cell, layers | {"picture": picture[core]}, remarks)


def _predict(rasters: Rasters, occupied: Mask, weights: Path) -> Prediction:
    """Where the tone's sign is unknown, both are tried, and the surer counts in each cell."""
    spans = [_span(np.flatnonzero(occupied.any(axis=axis))) for axis in (1, 0)]
    channels = rasters.channels[tuple(slice(*span) for span in spans)]
    found = np.array(predict(channels, weights))
    if not rasters.has_sign:
        inverted = channels.copy()
        inverted[..., TONE] *= -1
        other = np.array(predict(inverted, weights))
        found += (other - found) * other[0] / (found[0] + other[0])
    side = round(len(occupied) / MAP_CELL)
    whole = np.zeros((len(found), side, side), np.float32)
    whole[:, *(slice(*(round(end / MAP_CELL) for end in span)) for span in spans)] = found
    return Prediction(*whole)


def _span(held: Indices) -> tuple[int, int]:
    """The cells along one axis that the model reads: none that are far beyond the survey."""
    return max(held[0] // MARGIN - 1, 0) * MARGIN, (held[-1] // MARGIN + 2) * MARGIN


class _Survey:
    """A block's points in cells. Where surveys overlap, only the newest is taken."""

    def __init__(self, block: Square, point_filter: PointFilter) -> None:
        self.block, self.filter = block, point_filter
        west, south, _, _ = block.box(MARGIN)
        side = round(BLOCK_SIZE) + 2 * MARGIN
        self.cells = Cells(west, south, side)
        self.water = np.zeros((side, side), np.float32)
        self.roofs = np.zeros((side, side), np.float32)
        self.chosen = None if point_filter.is_open else np.zeros((side, side), np.float32)
        self.remarks: list[str] = []

    def read(self, archive: Archive) -> None:
        window = block_window(self.block, archive.unit_m)
        tiles = archive.within(*window).tiles
        numbers = {tile.name: number for number, tile in enumerate(tiles)}
        closed, newest = np.zeros(self.water.shape, bool), ""
        for survey in _by_survey(tiles):
            if newest:
                closed = _closed(np.isfinite(self.cells.lowest))
            superseded = np.zeros_like(closed)
            for tile, points in archive.only(survey).read_tiles(window):
                usable = self.filter.usable(points)
                cells = self.cells.locate(points.x, points.y, archive.unit_m, usable)
                if newest:
                    hidden = (cells >= 0) & closed.take(cells)
                    superseded.put(cells[hidden], True)
                    cells[hidden] = -1
                self._add(tile, numbers[tile.name], points, cells)
            # Tiles that merely abut share a line of cells.
            if erode(_closed(superseded).astype(np.float32), 2).any():
                self.remarks.append(
                    f"Surveys of {_year(survey[0])} and {newest} overlap; the newer is used there."
                )
            newest = newest or _year(survey[0])

    def _add(self, tile: Tile, number: int, points: LidarPoints, cells: np.ndarray) -> None:
        if isinstance(self.filter.intensity, tuple):
            brightness = (~within(points.intensity, self.filter.intensity)).astype(np.float32)
        elif tile.has_color and not tile.has_intensity:
            brightness = points.red + points.green + points.blue
        else:
            brightness = points.intensity
        self.cells.add(cells, points.z, brightness, points.point_source_id, number)
        # Classes say where a gap is water and colour the picture. The model never sees them.
        for code, marks in ((_WATER, self.water), (_BUILDING, self.roofs)):
            if code in tile.classes:
                marks.put(cells[(points.classification == code) & (cells >= 0)], 1)
        if self.chosen is not None:
            passes = self.filter.for_classes(tile.classes).mask(points)
            self.chosen.put(cells[passes & (cells >= 0)], 1)

    def passing(self, rasters: Rasters, street: Raster) -> Raster:
        """From 0 to 1, how far the middle of the street about each cell passes the filter."""
        assert self.chosen is not None
        chosen = self.chosen
        if self.filter.height is not None:
            chosen = chosen * (rasters.bottom <= max(self.filter.height[1], STOREY))
        # A crown or a car hides the street, so only where the ground is seen can it fail.
        judged = np.maximum(np.isfinite(self.cells.lowest) * (rasters.top < _LOW), chosen)
        passed, whole = (blur(_mean(v, MAP_CELL) * street**4, 1.5) for v in (chosen, judged))
        is_near = _mean(dilate(chosen, _HIDDEN_REACH), MAP_CELL)
        return np.clip(4 * (passed + 1e-9) / (whole + 1e-9) - 0.6, 0, 1) * is_near


def _by_survey(tiles: Sequence[Tile]) -> list[list[Tile]]:
    """Newest first. A tile without a date goes with the newest."""
    surveys: list[list[Tile]] = []
    last = None
    for tile in sorted(tiles, key=lambda tile: tile.date or date.max, reverse=True):
        if not surveys or (last and tile.date and (last - tile.date).days > _ANOTHER_SURVEY):
            surveys.append([])
        surveys[-1].append(tile)
        last = tile.date
    return [sorted(survey, key=lambda tile: tile.date is None) for survey in surveys]


def _year(tile: Tile) -> str:
    return f"{tile.date:%Y-%m}" if tile.date else "no date"


def _closed(occupied: Mask) -> Mask:
    """The cells, with the gaps between them that are too small to be gaps in the survey."""
    return erode(dilate(occupied.astype(np.float32), _GAP_REACH), _GAP_REACH) > 0


def _open_water(void: Raster, street: Raster) -> Mask:
    """Gaps in the points that the model carries a street across.

    Wet asphalt returns nothing either, but its gap ends at the kerbs.
    """
    gaps = _mean(dilate(erode(void, _WATER_CORE), _WATER_CORE), MAP_CELL) > 0.5
    beside, whole = (blur(g.astype(np.float32), 4.0) for g in (gaps & (street < 0.1), gaps))
    return gaps & (beside > 0.25 * whole)


def _inside(archive: Archive, cells: Cells) -> Mask:
    """The cells in the area that the user asked for."""
    middles = np.arange(cells.side) + 0.5
    x, y = (cells.west + middles) / archive.unit_m, (cells.south + middles) / archive.unit_m
    shapely.prepare(archive.area)
    inside: Mask = shapely.contains_xy(archive.area, x, y[:, None])
    return inside


def _mean(values: Mask | Raster, cell: float) -> Raster:
    return coarsen(values.astype(np.float32, copy=False), round(cell), np.add) / cell**2


def _picture(rasters: Rasters, roofs: Raster) -> Floats:
    """The ground by its tone, or where it has none by its relief."""
    tone = (
        rasters.channels[..., TONE]
        + (1 - rasters.channels[..., HAS_TONE]) * rasters.channels[..., RELIEF]
    )
    codes = SHADES + _SHADE_STEP * np.rint(15 * (blur(tone, _SPECKLE).clip(-1, 1) + 1))
    if roofs.any():
        is_roof = dilate(roofs, 1) > 0
        # A very wide roof passes for ground.
        codes = np.where(erode(is_roof.astype(np.float32), 2) > 0, BUILDING, codes)
    else:
        # Leaves are rough, and a roof is not.
        rough = np.minimum(abs(rasters.top - blur(rasters.top, 0.8)), 1)
        is_roof = erode(blur(rough, 1.2), 2) < 0.22
    codes = np.where(rasters.bottom > STOREY, np.where(is_roof, BUILDING, COVER), codes)
    return np.where(rasters.void > 0.7, NOTHING, codes)
