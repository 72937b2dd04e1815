"""Reading points from a stored tile, in the archive's coordinates."""

import math
from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import islice
from typing import TypeVar

import numpy as np

from mcda.arrays import Floats
from pipeline.inputs.points import LidarPoints
from pipeline.store.archive import Archive, Tile
from pipeline.store.layout import (
    ROWS,
    Chunk,
    Packed,
    unpack,
)
from pipeline.store.manifest import Box
from pipeline.store.repair import read_intact
from pipeline.store.tile_reader import StoredTile

T = TypeVar("T")

# Few enough that their points stay in the processor's cache.
_CHUNKS_AT_ONCE = 4


def read_window(archive: Archive, tile: Tile, box: Box) -> LidarPoints:
    return read_intact(archive, tile, partial(_window, tile=tile, box=box))


def map_part(archive: Archive, tile: Tile, part: int, use: Callable[[LidarPoints], T]) -> list[T]:
    """Apply `use` to the points of one of a tile's shards, a few chunks at a time."""

    def read(stored: StoredTile) -> list[T]:
        chunks = stored.read([chunk for chunk in stored.index.chunks if chunk.part == part])
        results = []
        while group := [packed for _, packed in islice(chunks, _CHUNKS_AT_ONCE)]:
            results.append(use(_unpack(group, stored, tile)))
        return results

    return read_intact(archive, tile, read)


def blocks_of(archive: Archive, tile: Tile, size: float) -> set[tuple[int, int]]:
    """The squares of a grid that hold the tile's points. Reads the chunks that span several."""

    def visit(stored: StoredTile) -> Iterator[Floats]:
        scale, offset = (values[:2, None] for values in _transform(stored, tile))
        spanning: list[Chunk] = []
        for chunk in stored.index.chunks:
            corners = np.floor((np.reshape(chunk.box, (2, 2)).T * scale + offset) / size)
            if (corners[:, 0] == corners[:, 1]).all():
                yield corners
            else:
                spanning.append(chunk)
        for _, packed in stored.read(spanning):
            cells = np.floor((packed[:2] * scale + offset) / size)
            # Points are in spatial order, so dropping repeats leaves few.
            yield cells[:, np.r_[True, (cells[:, 1:] != cells[:, :-1]).any(axis=0)]]

    def gather(stored: StoredTile) -> set[tuple[int, int]]:
        return {(i, j) for cells in visit(stored) for i, j in cells.T.astype(np.int64).tolist()}

    return read_intact(archive, tile, gather)


def _window(stored: StoredTile, tile: Tile, box: Box) -> LidarPoints:
    west, south, east, north = limits = _stored_box(stored, tile, box)
    pieces = []
    for chunk, packed in stored.read(stored.chunks_under(limits)):
        x, y = packed[:2]
        # Only the edges of the window that cross this chunk need testing.
        tests = [x >= west] if chunk.box[0] < west else []
        tests += [y >= south] if chunk.box[1] < south else []
        tests += [x <= east] if chunk.box[2] > east else []
        tests += [y <= north] if chunk.box[3] > north else []
        pieces.append(packed.compress(reduce(np.logical_and, tests), axis=1) if tests else packed)
    points = _unpack(pieces, stored, tile)
    return points if stored.index.dtype == "int32" else _cropped(points, box)


def _stored_box(stored: StoredTile, tile: Tile, box: Box) -> Box:
    """The window in stored units: exact for integers, and a little wide for floats."""
    scale, offset = (values.tolist() for values in _transform(stored, tile))
    limits = []
    for side, edge in enumerate(box):
        step, origin, inward = scale[side % 2], offset[side % 2], 1 if side < 2 else -1
        limit = (edge - origin) / step
        if stored.index.dtype == "int32":
            limit = round(min(max(limit, -(2.0**32)), 2.0**32))
            # Decided by the very sum that gives a point's coordinate, so that both round alike.
            limit += inward if (limit * step + origin - edge) * inward < 0 else 0
        elif math.isfinite(limit):
            limit -= inward * 4 * math.ulp(limit)
        limits.append(limit)
    return tuple(limits)


def _cropped(points: LidarPoints, box: Box) -> LidarPoints:
    inside = (
        (points.x >= box[0]) & (points.x <= box[2]) & (points.y >= box[1]) & (points.y <= box[3])
    )
    return points if inside.all() else points[inside]


def _transform(stored: StoredTile, tile: Tile) -> tuple[Floats, Floats]:
    factors = np.array([tile.factors[0], *tile.factors])
    return factors * stored.index.scale, factors * stored.index.offset


def _unpack(pieces: list[Packed], stored: StoredTile, tile: Tile) -> LidarPoints:
    packed = np.concatenate(pieces, axis=1) if pieces else np.empty((ROWS, 0), np.int32)
    return unpack(packed, *_transform(stored, tile))
