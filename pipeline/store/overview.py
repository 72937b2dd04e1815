"""A picture of the whole archive, drawn from the tiles' thumbnails."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mcda.threads import thread_map
from pipeline.errors import DamagedTile
from pipeline.inputs.boxes import Box, enclose
from pipeline.store.archive import Archive
from pipeline.store.folder import tile_folder
from pipeline.store.frame import Tile
from pipeline.store.thumbnail import (
    POINTS_A_CELL,
    Thumbnail,
    level_for,
    levels_kept,
    read_thumbnails,
)


@dataclass(frozen=True)
class Overview:
    """The highest z in metres and the mean intensity. Row 0 is north, and NaN is no data."""

    bounds: Box
    height: NDArray[np.float32]
    intensity: NDArray[np.float32]


def draw_overview(archive: Archive, size: int = 1024) -> Overview:
    """Square pixels, at most `size` a side, and no finer than the thumbnails. Reads no points."""
    level = level_for(archive.n_points)
    cores = [tile.core for tile in archive.tiles] or [archive.bounds]
    west, south, east, north = enclose(cores)
    area = sum((box[2] - box[0]) * (box[3] - box[1]) for box in cores)
    finest = math.sqrt(area * POINTS_A_CELL[level] / max(archive.n_points, 1))
    pixel = max(finest, (east - west) / size, (north - south) / size) or 1.0
    rows, columns = (min(max(math.ceil(s / pixel), 1), size) for s in (north - south, east - west))
    canvas = np.full((2, rows, columns), np.nan, np.float32)
    loaded = thread_map(lambda tile: _thumbnails(archive, tile, level), archive.tiles)
    for tile, thumbnails in zip(archive.tiles, loaded, strict=True):
        for thumbnail in thumbnails:
            _paint(
                canvas,
                (west, south),
                pixel,
                thumbnail,
                (tile.placement.factor, tile.placement.z_unit_m),
            )
    bounds = (west, south, west + columns * pixel, south + rows * pixel)
    return Overview(bounds, canvas[0, ::-1].copy(), canvas[1, ::-1].copy())


def _thumbnails(archive: Archive, tile: Tile, level: int) -> list[Thumbnail]:
    if tile.placement.source:
        return []
    level = min(level, levels_kept(tile.count)[-1])
    with suppress(DamagedTile, OSError):
        return read_thumbnails(tile_folder(archive.store, tile.key), level)
    return []


def _paint(
    canvas: NDArray[np.float32],
    corner: tuple[float, float],
    pixel: float,
    thumbnail: Thumbnail,
    factors: tuple[float, float],
) -> None:
    cell = thumbnail.cell * factors[0] / pixel
    south = (thumbnail.south * factors[0] - corner[1]) / pixel
    west = (thumbnail.west * factors[0] - corner[0]) / pixel
    rows, own_rows = _resample(south, cell, thumbnail.shape[0], canvas.shape[1])
    columns, own_columns = _resample(west, cell, thumbnail.shape[1], canvas.shape[2])
    height, intensity = thumbnail.rasters()[:, own_rows[:, None], own_columns]
    under = canvas[:, rows, columns]
    under[0] = np.fmax(under[0], height * factors[1])
    under[1] = np.where(np.isnan(under[1]), intensity, under[1])


def _resample(start: float, cell: float, cells: int, pixels: int) -> tuple[slice, NDArray[np.intp]]:
    """The pixels that a run of cells covers, at least one, and the cell under each."""
    first = min(max(round(start), 0), pixels - 1)
    last = min(max(round(start + cells * cell), first + 1), pixels)
    under = (np.arange(first, last) + 0.5 - start) / cell
    return slice(first, last), under.clip(0, cells - 1).astype(np.intp)
