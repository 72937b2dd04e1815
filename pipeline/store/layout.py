"""How a tile lies in the store: its packed points, as one sharded Zarr array.

Each chunk is checked against its digest as it is read.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import groupby

import google_crc32c
import msgspec
import numpy as np
from msgspec import Struct
from numcodecs import blosc

from pipeline import files
from pipeline.errors import DamagedTile
from pipeline.inputs.boxes import Box
from pipeline.inputs.points import Packed, Triple
from pipeline.store.manifest import Content, Sealed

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


def checksum(data: bytes) -> int:
    return google_crc32c.value(data)


def compress(chunk: Packed) -> bytes:
    return blosc.compress(chunk, b"lz4", 5, blosc.SHUFFLE)


def decompress(data: bytes, index: TileIndex) -> Packed:
    return np.frombuffer(blosc.decompress(data), index.dtype).reshape(-1, index.chunk_points)


class _Metadata(msgspec.Struct):
    attributes: dict[str, Sealed]


class StoredTile:
    """The tile in `folder`, whose name is its key."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.index = _read_index(folder)

    def read(self, chunks: Sequence[Chunk]) -> Iterator[Packed]:
        for chunk, data in self.fetch(chunks):
            yield decompress(data, self.index)[:, : chunk.count]

    def fetch(self, chunks: Sequence[Chunk]) -> Iterator[tuple[Chunk, bytes]]:
        for part, group in groupby(chunks, key=lambda chunk: chunk.part):
            wanted, name = list(group), part_file(part)
            with _present(name):
                ranges = [(chunk.start, chunk.length) for chunk in wanted]
                found = files.read_ranges(f"{self.folder}/{name}", ranges)
            for chunk, data in zip(wanted, found, strict=True):
                if len(data) != chunk.length or checksum(data) != chunk.crc32c:
                    raise DamagedTile(f"its stored chunk {name} does not match its digest")
                yield chunk, data


@lru_cache(maxsize=256)
def open_tile(folder: str) -> StoredTile:
    return StoredTile(folder)


def verify_tile(folder: str) -> StoredTile:
    """Check every stored byte that is ever read, without decoding any."""
    tile = StoredTile(folder)
    for _ in tile.fetch(tile.index.chunks):
        pass
    return tile


def _read_index(folder: str) -> TileIndex:
    with _present(INDEX_FILE):
        data = files.read(f"{folder}/{INDEX_FILE}")
    try:
        index = msgspec.json.decode(data, type=_Metadata).attributes["mcda"].open(TileIndex)
    except msgspec.DecodeError, UnicodeError, KeyError:
        raise DamagedTile(f"its stored {INDEX_FILE} is damaged") from None
    if index.content.key != _key(folder):
        raise DamagedTile(f"its stored {INDEX_FILE} belongs to another tile")
    return index


def _key(folder: str) -> str:
    return folder.rpartition("/")[2]


@contextmanager
def _present(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise DamagedTile(f"its stored file {name} is missing") from None
