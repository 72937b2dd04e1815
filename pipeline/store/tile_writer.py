"""Writing one file's points as a tile of the store.

The shards are laid out here, since zarr's own writer costs more than decoding a small tile.
"""

from itertools import islice
from typing import Any

import msgspec
import numpy as np

from mcda.threads import thread_count, thread_map
from pipeline import files
from pipeline.files import writing
from pipeline.inputs.boxes import Box
from pipeline.inputs.points import ROWS, Packed
from pipeline.inputs.readers.reading import Reading
from pipeline.store import layout
from pipeline.store.layout import CHUNK_POINTS, Chunk, TileIndex
from pipeline.store.manifest import Content, Sealed
from pipeline.store.ordering import spatial_order
from pipeline.store.summary import Summary
from pipeline.store.thumbnail import Pyramid, Thumbnail, draw_thumbnail

# Each takes about 50 MB while it is sorted and compressed.
_PARTS_AT_ONCE = 4
_LITTLE_ENDIAN = {"name": "bytes", "configuration": {"endian": "little"}}


def write_tile(
    folder: str, key: str, reading: Reading
) -> tuple[Content, dict[str, tuple[bytes, ...]]]:
    """Write the points. Gives their summary, and the files that then complete the tile."""
    summary = Summary(reading)
    chunks: list[Chunk] = []
    thumbnails = Pyramid()
    chunk_points = chunks_a_part = 1

    def write_part(job: tuple[int, Packed, Box]) -> tuple[list[Chunk], Thumbnail]:
        number, part, core = job
        listed, pieces = _encode_part(part, number, core, chunk_points)
        save(folder, {layout.part_file(number): (*pieces, _shard_index(listed, chunks_a_part))})
        return listed, draw_thumbnail(part, core, reading)

    jobs = ((number, part, summary.add(part)) for number, part in enumerate(reading.parts()))
    while group := list(islice(jobs, min(thread_count(), _PARTS_AT_ONCE))):
        if not chunks:
            n_points = group[0][1].shape[1]
            chunk_points = min(CHUNK_POINTS, n_points)
            chunks_a_part = -(-n_points // chunk_points)
        for listed, thumbnail in thread_map(write_part, group):
            chunks += listed
            thumbnails.add(thumbnail, sum(chunk.count for chunk in listed))
        group.clear()
    index = TileIndex(
        content=summary.content(key),
        dtype=reading.dtype,
        scale=reading.scale,
        offset=reading.offset,
        chunk_points=chunk_points,
        chunks=chunks,
        extras=reading.extras,
    )
    return index.content, {
        **thumbnails.files(key),
        layout.INDEX_FILE: (msgspec.json.encode(_metadata(index, chunks_a_part)),),
    }


def save(folder: str, contents: dict[str, tuple[bytes, ...]]) -> None:
    with writing(folder):
        files.make_folder(folder)
        for name, pieces in contents.items():
            files.write(f"{folder}/{name}", *pieces)


def _encode_part(
    part: Packed, number: int, core: Box, chunk_points: int
) -> tuple[list[Chunk], list[bytes]]:
    order = spatial_order(part, core)
    chunks, pieces, start = [], [], 0
    for first in range(0, len(order), chunk_points):
        # No index wraps; this mode is only the fastest.
        chunk = part.take(order[first : first + chunk_points], axis=1, mode="wrap")
        count = chunk.shape[1]
        box = (*chunk[:2].min(axis=1).tolist(), *chunk[:2].max(axis=1).tolist())
        if count < chunk_points:
            chunk = np.hstack([chunk, np.zeros((len(chunk), chunk_points - count), chunk.dtype)])
        data = layout.compress(chunk)
        chunks.append(Chunk(number, start, len(data), layout.checksum(data), count, box))
        pieces.append(data)
        start += len(data)
    return chunks, pieces


def _shard_index(chunks: list[Chunk], chunks_a_part: int) -> bytes:
    # All ones marks a chunk beyond the array's end.
    table = np.full((chunks_a_part, 2), -1, "<i8")
    table[: len(chunks)] = [(chunk.start, chunk.length) for chunk in chunks]
    data = table.tobytes()
    return data + layout.checksum(data).to_bytes(4, "little")


def _metadata(index: TileIndex, chunks_a_part: int) -> dict[str, Any]:
    blosc = {"cname": "lz4", "clevel": 5, "shuffle": "shuffle", "blocksize": 0}
    rows = ROWS + len(index.extras)
    typesize = np.dtype(index.dtype).itemsize
    sharding = {
        "chunk_shape": [rows, index.chunk_points],
        "codecs": [
            _LITTLE_ENDIAN,
            {"name": "blosc", "configuration": blosc | {"typesize": typesize}},
        ],
        "index_codecs": [_LITTLE_ENDIAN, {"name": "crc32c"}],
        "index_location": "end",
    }
    shard_shape = [rows, index.chunk_points * chunks_a_part]
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [rows, index.content.count],
        "data_type": index.dtype,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shard_shape}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": 0,
        "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
        "dimension_names": ["field", "point"],
        "attributes": {"mcda": Sealed.of(index)},
    }
