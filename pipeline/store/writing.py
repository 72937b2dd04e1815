"""Writing one file's points as a tile of the store.

The shards are laid out here, since zarr's own writer costs more than decoding a small tile.
"""

from functools import cache, partial
from itertools import islice
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from mcda.arrays import Indices
from mcda.threads import thread_count, thread_map
from pipeline import files
from pipeline.errors import UnreadableFile
from pipeline.files import writing
from pipeline.inputs.boxes import Box, Extent, enclose
from pipeline.inputs.crs import Reference
from pipeline.inputs.points import COLORS, ROWS, Packed, unpack_attribute
from pipeline.inputs.readers.reading import Reading
from pipeline.store import layout
from pipeline.store.layout import CHUNK_POINTS, Chunk, TileIndex
from pipeline.store.manifest import FORMAT_VERSION, Content, Sealed

# Each takes about 50 MB while it is sorted and compressed.
_PARTS_AT_ONCE = 4
_LITTLE_ENDIAN = {"name": "bytes", "configuration": {"endian": "little"}}
# In any unit of length in use, this is far beyond the Earth.
MAX_COORDINATE = 1e10
# No survey is this many times as tall as it is wide, unless x and y are in degrees.
_TALLEST = 10
_BITS = 7
_SIDE = 1 << _BITS
_SAMPLE = 2048
# Small enough that the temporary arrays stay in the processor's cache.
_STEP = 1 << 16


def write_tile(folder: str, key: str, reading: Reading) -> tuple[Content, bytes]:
    """Write the points. Gives their content, and the index whose writing completes the tile."""
    census = Census(reading)
    chunks: list[Chunk] = []
    chunk_points = chunks_a_part = 1

    def write_part(job: tuple[int, Packed, Box]) -> list[Chunk]:
        number, part, core = job
        listed, pieces = _encode_part(part, number, core, chunk_points)
        save(folder, {layout.part_file(number): (*pieces, _shard_index(listed, chunks_a_part))})
        return listed

    jobs = ((number, part, census.add(part)) for number, part in enumerate(reading.parts()))
    while group := list(islice(jobs, min(thread_count(), _PARTS_AT_ONCE))):
        if not chunks:
            n_points = group[0][1].shape[1]
            chunk_points = min(CHUNK_POINTS, n_points)
            chunks_a_part = -(-n_points // chunk_points)
        for listed in thread_map(write_part, group):
            chunks += listed
        group.clear()
    index = TileIndex(
        content=census.content(key),
        dtype=reading.dtype,
        scale=reading.scale,
        offset=reading.offset,
        chunk_points=chunk_points,
        chunks=chunks,
        extras=reading.extras,
    )
    return index.content, msgspec.json.encode(_metadata(index, chunks_a_part))


def save(folder: str, contents: dict[str, tuple[bytes, ...]]) -> None:
    """The folder must exist, so that a task that outlives its run makes nothing anew."""
    with writing(folder):
        for name, pieces in contents.items():
            files.write(f"{folder}/{name}", *pieces)


def _encode_part(
    part: Packed, number: int, core: Box, chunk_points: int
) -> tuple[list[Chunk], list[bytes]]:
    order = _spatial_order(part, core)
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


class Census:
    """Counts a file's points as they pass."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._low, self._high = np.full(3, np.inf), np.full(3, -np.inf)
        self._classes = np.zeros(256, np.int64)
        self._withheld = 0
        self._first: dict[str, float] = {}
        self._varied: set[str] = set()
        self._cores: list[Box] = []

    def add(self, part: Packed) -> Box:
        """Count a part, and give the box of all but its stray points, in stored units."""
        low, high = part[:3].min(axis=1), part[:3].max(axis=1)
        self._low, self._high = np.minimum(self._low, low), np.maximum(self._high, high)
        farthest = np.abs(self._extent()).max()
        if not farthest <= MAX_COORDINATE:
            raise UnreadableFile(
                f"a coordinate is {farthest:.3g}, beyond the limit of {MAX_COORDINATE:.0e}; "
                "check its values, or its header's scale and offset"
            )
        column = partial(unpack_attribute, part.__getitem__, self._reading.extras)
        self._classes += np.bincount(column("classification"), minlength=256)
        self._withheld += int(np.count_nonzero(column("withheld")))
        for name in {"intensity", *self._reading.extras} - self._varied:
            values = column(name)
            if (values != self._first.setdefault(name, values[0])).any():
                self._varied.add(name)
        self._cores.append(_core_box(part, (*low[:2].tolist(), *high[:2].tolist())))
        return self._cores[-1]

    def content(self, key: str) -> Content:
        reading = self._reading
        extent = core = None
        if self._cores:
            extent = self._extent()
            corners = np.reshape(enclose(self._cores), (2, 2))
            core = tuple((corners * reading.scale[:2] + reading.offset[:2]).ravel().tolist())
        date, date_source = reading.date()
        return Content(
            key=key,
            count=int(self._classes.sum()),
            extent=extent,
            core=core,
            classes={int(code): int(self._classes[code]) for code in np.flatnonzero(self._classes)},
            reference=_judged(reading.reference, extent),
            withheld=self._withheld,
            problems=tuple(reading.problems(extent)),
            format_version=FORMAT_VERSION,
            date=date,
            date_source=date_source,
            has_intensity="intensity" in self._varied,
            has_color=not self._varied.isdisjoint(COLORS),
        )

    def _extent(self) -> Extent:
        corners = np.array([self._low, self._high]) * self._reading.scale + self._reading.offset
        return tuple(corners.ravel().tolist())


def _judged(reference: Reference, extent: Extent | None) -> Reference:
    """Points with no unit that look like longitudes and latitudes are not taken as metres."""
    if extent is None or reference.unit_m or reference.unfit:
        return reference
    west, south, low, east, north, high = extent
    is_on_globe = west >= -180 and east <= 360 and south >= -90 and north <= 90
    width = max(east - west, north - south)
    if is_on_globe and 0 < width < min(1, (high - low) / _TALLEST):
        return replace(reference, unfit="its coordinates seem to be in degrees")
    return reference


def _core_box(packed: Packed, box: Box) -> Box:
    """The part of `box` that holds all but stray points, which would squeeze the rest together."""
    sample = np.sort(packed[:2, :: max(packed.shape[1] // _SAMPLE, 1)], axis=1)
    strays = sample.shape[1] // 100
    (west, east), (south, north) = sample[:, [strays, -1 - strays]].tolist()
    margin = max(east - west, north - south) / 2
    return (
        max(box[0], west - margin),
        max(box[1], south - margin),
        min(box[2], east + margin),
        min(box[3], north + margin),
    )


def _cells(packed: Packed, box: Box) -> NDArray[np.int32]:
    """Each point's cell, row by row, in a square grid over the box; strays go to its edge."""
    cell = max(box[2] - box[0], box[3] - box[1]) / _SIDE or 1.0
    places = []
    for axis in (0, 1):
        place = packed[axis].astype(np.float64)
        place -= box[axis]
        place *= 1 / cell
        places.append(place.clip(0, _SIDE - 1, out=place).astype(np.int32))
    column, row = places
    row *= _SIDE
    row += column
    return row


def _spatial_order(packed: Packed, box: Box) -> Indices:
    """The points along a Hilbert curve."""
    keys = np.empty(packed.shape[1], np.uint16)
    for start in range(0, len(keys), _STEP):
        cells = _cells(packed[:, start : start + _STEP], box)
        _curve().take(cells, out=keys[start : start + _STEP], mode="wrap")
    # For 16-bit keys this is a radix sort.
    return np.argsort(keys, kind="stable")


@cache
def _curve() -> NDArray[np.uint16]:
    """Each cell's place on the curve."""
    curve = np.zeros((1, 1), np.uint16)
    for _ in range(_BITS):
        n = curve.size
        curve = np.block([[curve.T, 4 * n - 1 - curve.T[:, ::-1]], [curve + n, curve + 2 * n]])
    return curve.ravel()
