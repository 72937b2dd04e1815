"""Reading points from a stored tile, in the archive's coordinates."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial, reduce
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats, Indices
from pipeline.errors import DamagedTile, InputError, LostTile, cause_of
from pipeline.inputs.boxes import Box, plan_of
from pipeline.inputs.points import LidarPoints, Packed, unpack_attribute
from pipeline.inputs.reprojection import fit_reprojection, reproject
from pipeline.store.folder import tile_folder
from pipeline.store.frame import Placement, Tile
from pipeline.store.layout import StoredTile, open_tile
from pipeline.urls import redact
lazy from pipeline.store.conversion import rebuild_tile

# Few enough that their points stay in the processor's cache.
_CHUNKS_AT_ONCE = 8
_AXES = ("x", "y", "z")
# A chunk whose box spans more blocks than this is read, without asking whether all are known.
_MAX_LISTED_BLOCKS = 64


def read_pieces(store: str, tile: Tile, box: Box) -> Iterator[LidarPoints]:
    """The tile's points in `box`, a few chunks at a time. No piece is empty."""
    edges = _read_intact(store, tile, lambda placed: placed.boxes)
    is_apart = (edges[:, :2] > box[2:]) | (edges[:, 2:] < box[:2])
    return _pieces(store, tile, np.flatnonzero(~is_apart.any(axis=1)).tolist(), box)


def map_part[T](store: str, tile: Tile, part: int, use: Callable[[LidarPoints], T]) -> list[T]:
    """Apply `use` to the points of one of a tile's shards, a few chunks at a time."""
    chunks = _read_intact(store, tile, lambda placed: placed.stored.index.chunks)
    numbers = [number for number, chunk in enumerate(chunks) if chunk.part == part]
    return list(map(use, _pieces(store, tile, numbers, None)))


def blocks_of(store: str, tile: Tile, size: float) -> set[tuple[int, int]]:
    """The squares of a grid that hold the tile's points. Reads only chunks that may add one."""
    corners = np.floor(_read_intact(store, tile, lambda placed: placed.boxes) / size)
    spans = np.prod(corners[:, 2:] - corners[:, :2] + 1, axis=1)
    blocks = {(i, j) for i, j in corners[spans == 1, :2].astype(np.int64).tolist()}
    for number in np.flatnonzero(spans != 1).tolist():
        if spans[number] <= _MAX_LISTED_BLOCKS:
            west, south, east, north = map(int, corners[number])
            if blocks.issuperset(product(range(west, east + 1), range(south, north + 1))):
                continue
        for points in _pieces(store, tile, [number], None):
            cells = np.floor(np.array([points.x, points.y]) / size)
            # Points are in spatial order, so dropping repeats leaves few.
            is_new = np.r_[True, (cells[:, 1:] != cells[:, :-1]).any(axis=0)]
            listed = cells[:, is_new & np.isfinite(cells[0])].T.astype(np.int64).tolist()
            blocks.update((i, j) for i, j in listed)
    return blocks


def _pieces(store: str, tile: Tile, numbers: list[int], box: Box | None) -> Iterator[LidarPoints]:
    for first in range(0, len(numbers), _CHUNKS_AT_ONCE):
        read = partial(_PlacedTile.read, numbers=numbers[first : first + _CHUNKS_AT_ONCE], box=box)
        if points := _read_intact(store, tile, read):
            yield points


class _PlacedTile:
    """A stored tile under its placement. `boxes` are its chunks', and NaN where not known."""

    def __init__(self, stored: StoredTile, placement: Placement) -> None:
        self.stored, self._placement = stored, placement
        index, factor = stored.index, placement.factor
        assert index.content.extent
        self._extent = np.multiply(index.content.extent, factor)
        factors = np.array([factor, factor, placement.z_unit_m])
        if placement.is_geocentric:
            factors[2] = factor
        self._scale, self._offset = factors * index.scale, factors * index.offset
        # By the very sum that gives a point's coordinate, so that both round alike.
        self.boxes = np.array([chunk.box for chunk in index.chunks], np.float64)
        self.boxes = self.boxes * np.tile(self._scale[:2], 2) + np.tile(self._offset[:2], 2)
        if placement.source:
            extents = np.insert(self.boxes, [2, 4], self._extent[2::3], axis=1)
            self.boxes = placement.boxes(extents / factor)

    def read(self, numbers: list[int], box: Box | None) -> LidarPoints:
        """The points of these chunks that lie in `box`."""
        pieces = []
        chunks = self.stored.read([self.stored.index.chunks[number] for number in numbers])
        for number, packed in zip(numbers, chunks, strict=True):
            moved = self._reprojected(packed)
            kept = None if box is None else self._inside(packed, moved, self.boxes[number], box)
            pieces.append(([*moved, *packed[len(moved) :]], kept))
        count = sum(len(rows[0] if kept is None else kept) for rows, kept in pieces)
        return LidarPoints(count, partial(self._decode, pieces, len(moved)))

    def _reprojected(self, packed: Packed) -> Floats:
        """The rows that need more than scaling: none, x and y, or if geocentric all three."""
        source, target = self._placement.source, self._placement.target
        if not source:
            return packed[:0]
        if self._placement.is_geocentric:
            return reproject(source, target, *(self._scaled(packed[a], a) for a in range(3)))
        move = fit_reprojection(source, target, plan_of(tuple(self._extent.tolist())))
        return move(self._scaled(packed[0], 0), self._scaled(packed[1], 1))

    def _inside(self, packed: Packed, moved: Floats, edges: Floats, box: Box) -> Indices | None:
        """None if every point is. An axis is tested only if the chunk crosses the box along it."""
        tests = []
        for axis in (0, 1):
            if not (edges[axis] >= box[axis] and edges[axis + 2] <= box[axis + 2]):
                values = moved[axis] if len(moved) else self._scaled(packed[axis], axis)
                tests += [values >= box[axis], values <= box[axis + 2]]
        return np.flatnonzero(reduce(np.logical_and, tests)) if tests else None

    def _decode(
        self, pieces: Sequence[tuple[list[Packed], Indices | None]], n_moved: int, name: str
    ) -> NDArray[Any]:
        def row(number: int) -> NDArray[Any]:
            return np.concatenate(
                [rows[number] if kept is None else rows[number].take(kept) for rows, kept in pieces]
            )

        if name not in _AXES:
            return unpack_attribute(row, self.stored.index.extras, name)
        axis = _AXES.index(name)
        return row(axis) if axis < n_moved else self._scaled(row(axis), axis)

    def _scaled(self, row: NDArray[Any], axis: int) -> Floats:
        values = row.astype(np.float64)
        values *= self._scale[axis]
        values += self._offset[axis]
        return values


_placed = lru_cache(maxsize=256)(_PlacedTile)


def _read_intact[T](store: str, tile: Tile, read: Callable[[_PlacedTile], T]) -> T:
    """Apply `read` to a stored tile, rebuilding the tile first if it proves damaged.

    Several workers may rebuild one tile at once: they write the same bytes, a whole file at a time.
    """
    folder = tile_folder(store, tile.key)
    try:
        try:
            return read(_placed(open_tile(folder), tile.placement))
        except DamagedTile as damage:
            if reason := rebuild_tile(store, tile, damage):
                raise LostTile(f"{tile.name}: {reason}") from None
        open_tile.cache_clear()
        return read(_placed(open_tile(folder), tile.placement))
    except OSError as error:
        raise InputError(f"Cannot read the store {redact(folder)}: {cause_of(error)}.") from None
