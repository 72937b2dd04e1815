"""How a tile lies in the store: one sharded Zarr array of five rows, a point a column.

The rows are x, y, z, then two words of attributes. They are the file's own scaled int32 for LAS,
and float64 for every other format, so that nothing is rounded.
"""

from typing import Any

import google_crc32c
import numpy as np
from msgspec import Struct
from numcodecs import blosc
from numpy.typing import NDArray

from pipeline.inputs.points import LidarPoints
from pipeline.store.manifest import Box, Content

# Blosc's own threads would write a chunk's blocks in any order, and the cores are busy already.
blosc.use_threads = False

ROWS = 5
# A part is read, sorted and written at once, as one shard; this bounds a worker's memory.
PART_POINTS = 1 << 20
CHUNK_POINTS = 1 << 13
INDEX_FILE = "zarr.json"
WITHHELD_BIT = 1 << 16

Packed = NDArray[Any]
Triple = tuple[float, float, float]


class Chunk(Struct, array_like=True, frozen=True):
    """Where a chunk lies in its shard, and the box of its points in stored units."""

    part: int
    start: int
    length: int
    crc32c: int
    count: int
    box: Box


class TileIndex(Struct, frozen=True, kw_only=True):
    """A coordinate is its stored value times `scale`, plus `offset`."""

    content: Content
    dtype: str
    scale: Triple
    offset: Triple
    chunk_points: int
    chunks: list[Chunk]


def part_file(part: int) -> str:
    return f"c.0.{part}"


def thumbnail_file(level: int) -> str:
    return f"thumbnail.{level}"


def checksum(data: bytes) -> int:
    return google_crc32c.value(data)


def compress(chunk: Packed) -> bytes:
    return blosc.compress(chunk, b"lz4", 5, blosc.SHUFFLE)


def decompress(data: bytes, index: TileIndex) -> Packed:
    return np.frombuffer(blosc.decompress(data), index.dtype).reshape(ROWS, index.chunk_points)


def pack_attributes(
    out: Packed, intensity: Any, source: Any, classification: Any, returns: Any, withheld: Any
) -> None:
    """Fill the last two rows. `returns` is the return's number plus 16 times their count."""
    words = out[3:] if out.dtype == np.int32 else np.empty((2, out.shape[1]), np.int32)
    halves, quarters = words[0].view(np.uint16), words[1].view(np.uint8)
    words[1] = classification
    halves[0::2], halves[1::2] = intensity, source
    quarters[1::4], quarters[2::4] = returns, withheld
    if out.dtype != np.int32:
        out[3:] = words


def flags_of(packed: Packed) -> NDArray[np.int32]:
    """The word whose low byte is the class, and which holds `WITHHELD_BIT`."""
    return packed[4].astype(np.int32, copy=False)


def intensity_of(packed: Packed) -> NDArray[np.uint16]:
    return packed[3].astype(np.int32, copy=False).astype(np.uint16)


def unpack(packed: Packed, scale: Any, offset: Any) -> LidarPoints:
    x, y, z = (packed[axis] * scale[axis] + offset[axis] for axis in range(3))
    flags = flags_of(packed)
    returns = (flags >> 8).astype(np.uint8)
    return LidarPoints(
        x,
        y,
        z,
        classification=flags.astype(np.uint8),
        intensity=intensity_of(packed),
        withheld=flags >= WITHHELD_BIT,
        return_number=returns & np.uint8(15),
        number_of_returns=returns >> np.uint8(4),
        point_source_id=(packed[3].astype(np.int32, copy=False) >> 16).astype(np.uint16),
    )
