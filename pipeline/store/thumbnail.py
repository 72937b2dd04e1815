"""Small rasters made at ingest, from which an overview is drawn without reading points.

They come in levels, each a quarter as wide as the last, so that an overview of a large archive
reads no more cells than one of a small archive.
"""

import math
from functools import partial

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from pipeline import files
from pipeline.errors import DamagedTile
from pipeline.filters import NOISE_CLASSES
from pipeline.inputs.boxes import Box
from pipeline.inputs.points import PART_POINTS, Packed, unpack_attribute
from pipeline.inputs.readers.reading import Reading
from pipeline.store.layout import checksum, thumbnail_file

POINTS_A_CELL = (16, 256, 4096, 65536)
_SHRINK = 4
# An overview uses the coarsest level that gives it this many cells.
_OVERVIEW_CELLS = 512**2
# A tile keeps no coarser level than gives it this many. A full part reaches the coarsest.
_TILE_CELLS = PART_POINTS // POINTS_A_CELL[-1]
_STRIDE = 3


class Thumbnail(msgspec.Struct, array_like=True):
    """Square cells from (`west`, `south`), in the file's own coordinates; row 0 is south.

    `layers` holds float32 rasters of the highest z and the mean intensity, NaN where empty.
    """

    west: float
    south: float
    cell: float
    shape: tuple[int, int]
    layers: bytes

    def rasters(self) -> NDArray[np.float32]:
        return np.frombuffer(self.layers, np.float32).reshape(2, *self.shape)


def level_for(n_points: int, cells: int = _OVERVIEW_CELLS) -> int:
    """The coarsest level at which so many points give `cells`, or else the finest."""
    return sum(n_points >= cells * points for points in POINTS_A_CELL[1:])


def levels_kept(n_points: int) -> range:
    """The levels of a tile that some overview could use."""
    return range(level_for(n_points), level_for(n_points, _TILE_CELLS) + 1)


def _shrink(thumbnail: Thumbnail) -> Thumbnail:
    """The next level."""
    rows, columns = (-(-side // _SHRINK) for side in thumbnail.shape)
    padded = np.full((2, rows * _SHRINK, columns * _SHRINK), np.nan, np.float32)
    padded[:, : thumbnail.shape[0], : thumbnail.shape[1]] = thumbnail.rasters()
    blocks = padded.reshape(2, rows, _SHRINK, columns, _SHRINK).transpose(0, 2, 4, 1, 3)
    top, intensity = blocks.reshape(2, _SHRINK**2, rows, columns)
    known = np.isfinite(intensity).sum(axis=0)
    mean = np.nansum(intensity, axis=0) / np.where(known, known, np.nan)
    layers = np.array([np.fmax.reduce(top), mean], np.float32).tobytes()
    return replace(thumbnail, cell=thumbnail.cell * _SHRINK, shape=(rows, columns), layers=layers)


def draw_thumbnail(packed: Packed, box: Box, reading: Reading) -> Thumbnail:
    """`box` is in stored units, like `packed`."""
    scale, offset = reading.scale, reading.offset
    cells = max(packed.shape[1] / POINTS_A_CELL[0], 1)
    width, height = box[2] - box[0], box[3] - box[1]
    cell = max(math.sqrt(width * height / cells), max(width, height) / cells) or 1.0
    shape = (max(math.ceil(height / cell), 1), max(math.ceil(width / cell), 1))
    size = shape[0] * shape[1]

    sample = np.ascontiguousarray(packed[:, ::_STRIDE])
    where = grid_cells(sample, box, cell, shape).astype(np.intp)
    column = partial(unpack_attribute, sample.__getitem__, reading.extras)
    classes = column("classification")
    # Noise goes to one more cell, which is then dropped.
    for code in NOISE_CLASSES:
        where[classes == code] = size
    where[column("withheld")] = size
    top = np.full(size + 1, -np.inf)
    np.maximum.at(top, where, sample[2] * scale[2] + offset[2])
    count = np.bincount(where, minlength=size + 1)
    mean = np.bincount(where, column("intensity"), size + 1) / np.maximum(count, 1)
    layers = np.where(count > 0, [top, mean], np.nan)[:, :size].astype(np.float32)
    west, south = (box[axis] * scale[axis] + offset[axis] for axis in (0, 1))
    return Thumbnail(west, south, cell * scale[0], shape, layers.tobytes())


class Pyramid:
    """The thumbnails of a tile's parts, at the levels that it keeps."""

    def __init__(self) -> None:
        self._levels: list[list[Thumbnail]] = [[] for _ in POINTS_A_CELL]
        self._n_points = 0

    def add(self, finest: Thumbnail, n_points: int) -> None:
        self._n_points += n_points
        kept, thumbnail = levels_kept(self._n_points), finest
        for level in range(kept.stop):
            thumbnail = _shrink(thumbnail) if level else finest
            self._levels[level].append(thumbnail)
        for unused in self._levels[: kept.start]:
            unused.clear()

    def files(self, key: str) -> dict[str, tuple[bytes, ...]]:
        files: dict[str, tuple[bytes, ...]] = {}
        for level in levels_kept(self._n_points):
            name, body = thumbnail_file(level), msgspec.msgpack.encode(self._levels[level])
            files[name] = _check(body, key + name), body
        return files


def decode_thumbnails(data: bytes, label: str) -> list[Thumbnail]:
    if data[:4] != _check(data[4:], label):
        raise DamagedTile("its thumbnail is damaged")
    return msgspec.msgpack.decode(data[4:], type=list[Thumbnail])


def _check(body: bytes, label: str) -> bytes:
    """The `label` names the tile and the level, so that a swapped file fails."""
    return checksum(label.encode() + body).to_bytes(4, "little")


def read_thumbnails(folder: str, level: int) -> list[Thumbnail]:
    name = thumbnail_file(level)
    return decode_thumbnails(files.read(f"{folder}/{name}"), folder.rpartition("/")[2] + name)


def grid_cells(packed: Packed, box: Box, cell: float, shape: tuple[int, int]) -> NDArray[np.int32]:
    """Each point's cell, row by row, in a grid from the box's corner; strays go to its edge."""
    places = []
    for axis, side in enumerate(shape[::-1]):
        place = packed[axis].astype(np.float64)
        place -= box[axis]
        place *= 1 / cell
        places.append(place.clip(0, side - 1, out=place).astype(np.int32))
    column, row = places
    row *= shape[1]
    row += column
    return row
