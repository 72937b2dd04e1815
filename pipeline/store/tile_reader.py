"""Reading a stored tile's chunks, each checked against its digest."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import groupby

import msgspec
import numpy as np

from pipeline import files
from pipeline.errors import DamagedTile
from pipeline.inputs.points import Packed
from pipeline.store import layout
from pipeline.store.layout import Chunk, TileIndex
from pipeline.store.manifest import Sealed
from pipeline.store.thumbnail import Thumbnail, decode_thumbnails, levels_kept


class _Metadata(msgspec.Struct):
    attributes: dict[str, Sealed]


class StoredTile:
    """The tile in `folder`, whose name is its key."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.index = _read_index(folder)
        self.boxes = np.array([chunk.box for chunk in self.index.chunks], float).reshape(-1, 4)

    def read(self, chunks: Sequence[Chunk]) -> Iterator[tuple[Chunk, Packed]]:
        for chunk, data in self.fetch(chunks):
            yield chunk, layout.decompress(data, self.index)[:, : chunk.count]

    def fetch(self, chunks: Sequence[Chunk]) -> Iterator[tuple[Chunk, bytes]]:
        for part, group in groupby(chunks, key=lambda chunk: chunk.part):
            wanted, name = list(group), layout.part_file(part)
            with _present(name):
                ranges = [(chunk.start, chunk.length) for chunk in wanted]
                found = files.read_ranges(f"{self.folder}/{name}", ranges)
            for chunk, data in zip(wanted, found, strict=True):
                if len(data) != chunk.length or layout.checksum(data) != chunk.crc32c:
                    raise DamagedTile(f"its stored chunk {name} does not match its digest")
                yield chunk, data


@lru_cache(maxsize=256)
def open_tile(folder: str) -> StoredTile:
    return StoredTile(folder)


def read_thumbnails(folder: str, level: int) -> list[Thumbnail]:
    with _present(name := layout.thumbnail_file(level)):
        return decode_thumbnails(files.read(f"{folder}/{name}"), _key(folder) + name)


def verify_tile(folder: str) -> StoredTile:
    """Check every stored byte that is ever read, without decoding any."""
    tile = StoredTile(folder)
    for _ in tile.fetch(tile.index.chunks):
        pass
    for level in levels_kept(tile.index.content.count):
        read_thumbnails(folder, level)
    return tile


def _read_index(folder: str) -> TileIndex:
    with _present(layout.INDEX_FILE):
        data = files.read(f"{folder}/{layout.INDEX_FILE}")
    try:
        index = msgspec.json.decode(data, type=_Metadata).attributes["mcda"].open(TileIndex)
    except (msgspec.DecodeError, UnicodeError, KeyError):
        raise DamagedTile(f"its stored {layout.INDEX_FILE} is damaged") from None
    if index.content.key != _key(folder):
        raise DamagedTile(f"its stored {layout.INDEX_FILE} belongs to another tile")
    return index


def _key(folder: str) -> str:
    return folder.rpartition("/")[2]


@contextmanager
def _present(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise DamagedTile(f"its stored file {name} is missing") from None
