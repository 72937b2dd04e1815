"""Reading points from a stored tile, in the archive's coordinates."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats, Indices
from pipeline.inputs.boxes import Box
from pipeline.inputs.points import LidarPoints, Packed, unpack_attribute
from pipeline.store.archive import Archive, Tile
from pipeline.store.layout import Chunk
from pipeline.store.repair import read_intact
from pipeline.store.tile_reader import StoredTile

T = TypeVar("T")

# Few enough that their points stay in the processor's cache.
_CHUNKS_AT_ONCE = 8
_AXES = ("x", "y", "z")


def read_pieces(archive: Archive, tile: Tile, box: Box) -> Iterator[LidarPoints]:
    """The tile's points in `box`, a few chunks at a time. No piece is empty."""

    def under(stored: StoredTile) -> list[int]:
        scale, offset = (np.tile(values[:2], 2) for values in _transform(stored, tile))
        edges = stored.boxes * scale + offset
        is_touched = (edges[:, :2] <= box[2:]) & (edges[:, 2:] >= box[:2])
        return np.flatnonzero(is_touched.all(axis=1)).tolist()

    return _pieces(archive, tile, read_intact(archive, tile, under), box)


def map_part(archive: Archive, tile: Tile, part: int, use: Callable[[LidarPoints], T]) -> list[T]:
    """Apply `use` to the points of one of a tile's shards, a few chunks at a time."""
    chunks = read_intact(archive, tile, lambda stored: stored.index.chunks)
    numbers = [number for number, chunk in enumerate(chunks) if chunk.part == part]
    return list(map(use, _pieces(archive, tile, numbers, None)))


def _pieces(
    archive: Archive, tile: Tile, numbers: list[int], box: Box | None
) -> Iterator[LidarPoints]:
    def read(group: list[int], stored: StoredTile) -> LidarPoints:
        return _Piece(stored, tile, [stored.index.chunks[n] for n in group], box).points()

    for first in range(0, len(numbers), _CHUNKS_AT_ONCE):
        if points := read_intact(
            archive, tile, partial(read, numbers[first : first + _CHUNKS_AT_ONCE])
        ):
            yield points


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


def _transform(stored: StoredTile, tile: Tile) -> tuple[Floats, Floats]:
    factors = np.array([tile.factors[0], *tile.factors])
    return factors * stored.index.scale, factors * stored.index.offset


class _Piece:
    """Some chunks of a tile, and the numbers of the points that are wanted from each."""

    def __init__(
        self, stored: StoredTile, tile: Tile, chunks: list[Chunk], box: Box | None
    ) -> None:
        self._scale, self._offset = _transform(stored, tile)
        self._extras = stored.index.extras
        self._chunks = [
            (packed, None if box is None else self._inside(chunk, packed, box))
            for chunk, packed in stored.read(chunks)
        ]

    def points(self) -> LidarPoints:
        count = sum(len(packed[0] if kept is None else kept) for packed, kept in self._chunks)
        return LidarPoints(count, self._decode)

    def _inside(self, chunk: Chunk, packed: Packed, box: Box) -> Indices | None:
        """None if every point is. Only the edges that cross the chunk are tested."""
        tests = []
        for axis in (0, 1):
            low, high = (v * self._scale[axis] + self._offset[axis] for v in chunk.box[axis::2])
            if low < box[axis] or high > box[axis + 2]:
                values = self._coordinate(packed[axis], axis)
                tests += [values >= box[axis], values <= box[axis + 2]]
        return np.flatnonzero(reduce(np.logical_and, tests)) if tests else None

    def _decode(self, name: str) -> NDArray[Any]:
        if name in _AXES:
            return self._coordinate(self._row(_AXES.index(name)), _AXES.index(name))
        return unpack_attribute(self._row, self._extras, name)

    def _coordinate(self, row: NDArray[Any], axis: int) -> Floats:
        values = row.astype(np.float64)
        values *= self._scale[axis]
        values += self._offset[axis]
        return values

    def _row(self, number: int) -> NDArray[Any]:
        return np.concatenate(
            [p[number] if kept is None else p[number].take(kept) for p, kept in self._chunks]
        )
