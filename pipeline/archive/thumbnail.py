"""Small rasters made at ingest, from which an overview is drawn without reading points."""

import math

import msgspec
import numpy as np

from pipeline.archive.errors import DamagedTile
from pipeline.archive.layout import WITHHELD_BIT, Packed, Triple, checksum, flags_of, intensity_of
from pipeline.archive.manifest import Box
from pipeline.archive.ordering import grid_cells
from pipeline.filters import NOISE_CLASSES

POINTS_A_CELL = 16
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


def draw_thumbnail(packed: Packed, box: Box, scale: Triple, offset: Triple) -> Thumbnail:
    """`box` is in stored units, like `packed`."""
    cells = max(packed.shape[1] / POINTS_A_CELL, 1)
    width, height = box[2] - box[0], box[3] - box[1]
    cell = max(math.sqrt(width * height / cells), max(width, height) / cells) or 1.0
    shape = (max(math.ceil(height / cell), 1), max(math.ceil(width / cell), 1))
    size = shape[0] * shape[1]

    sample = np.ascontiguousarray(packed[:, ::_STRIDE])
    where = grid_cells(sample, box, cell, shape).astype(np.intp)
    flags = flags_of(sample)
    # Noise goes to one more cell, which is then dropped.
    for code in NOISE_CLASSES:
        where[flags & 255 == code] = size
    where[flags >= WITHHELD_BIT] = size
    top = np.full(size + 1, -np.inf)
    np.maximum.at(top, where, sample[2] * scale[2] + offset[2])
    count = np.bincount(where, minlength=size + 1)
    mean = np.bincount(where, intensity_of(sample), size + 1) / np.maximum(count, 1)
    layers = np.where(count > 0, [top, mean], np.nan)[:, :size].astype(np.float32)
    west, south = (box[axis] * scale[axis] + offset[axis] for axis in (0, 1))
    return Thumbnail(west, south, cell * scale[0], shape, layers.tobytes())


def encode_thumbnails(thumbnails: list[Thumbnail], key: str) -> tuple[bytes, bytes]:
    body = msgspec.msgpack.encode(thumbnails)
    return _check(body, key), body


def decode_thumbnails(data: bytes, key: str) -> list[Thumbnail]:
    if data[:4] != _check(data[4:], key):
        raise DamagedTile("its thumbnail is damaged")
    return msgspec.msgpack.decode(data[4:], type=list[Thumbnail])


def _check(body: bytes, key: str) -> bytes:
    return checksum(key.encode() + body).to_bytes(4, "little")
