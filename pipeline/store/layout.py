"""How a tile lies in the store: its packed points, as one sharded Zarr array."""

import google_crc32c
import numpy as np
from msgspec import Struct
from numcodecs import blosc

from pipeline.inputs.boxes import Box
from pipeline.inputs.points import Packed, Triple
from pipeline.store.manifest import Content

# Blosc's own threads would write a chunk's blocks in any order, and the cores are busy already.
blosc.use_threads = False

CHUNK_POINTS = 1 << 13
INDEX_FILE = "zarr.json"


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
    extras: tuple[str, ...] = ()


def part_file(part: int) -> str:
    return f"c.0.{part}"


def thumbnail_file(level: int) -> str:
    return f"thumbnail.{level}"


def checksum(data: bytes) -> int:
    return google_crc32c.value(data)


def compress(chunk: Packed) -> bytes:
    return blosc.compress(chunk, b"lz4", 5, blosc.SHUFFLE)


def decompress(data: bytes, index: TileIndex) -> Packed:
    return np.frombuffer(blosc.decompress(data), index.dtype).reshape(-1, index.chunk_points)
