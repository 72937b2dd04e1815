"""Rows of a Zarr array. Zarr itself reads an absent chunk as fill values; here it is an error."""

import asyncio
import math
from collections.abc import Awaitable, Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numcodecs
import numpy as np
from numpy.typing import NDArray
from zarr.abc.store import RangeByteRequest, SuffixByteRequest
from zarr.core.buffer import default_buffer_prototype
from zarr.core.sync import sync
from zarr.storage import LocalStore

from mcda.errors import DataError

Place = tuple[int, int]

# NumPy copies chunks of fewer columns than this faster a column at a time.
_NARROW = 5


class _Encoding(NamedTuple):
    """`codecs` are in the order of decoding."""

    codecs: list[Any]
    dtype: np.dtype[Any]
    order: Literal["C", "F"]

    def decode(self, data: Any, shape: Place) -> NDArray[Any]:
        for codec in self.codecs:
            # Blosc trusts the length in its header, and would read past the end of a short chunk.
            if codec.codec_id == "blosc" and int.from_bytes(data[12:16], "little") != len(data):
                raise ValueError("a chunk is cut short")
            data = codec.decode(data)
        return np.frombuffer(data, self.dtype).reshape(shape, order=self.order)


class ZarrRows:
    """Reads ranges of rows from a two-dimensional Zarr array."""

    def __init__(self, array: Any) -> None:
        self._array = array
        self._encoding = _plain_encoding(array)

    def __call__(self, start: int, stop: int) -> NDArray[Any]:
        try:
            if self._encoding is not None and start < stop:
                return self._read(self._encoding, start, stop)
            self._require_chunks(start, stop)
            return self._array[start:stop]
        except (DataError, MemoryError):
            raise
        except Exception as error:  # each codec and each store has its own errors
            raise DataError(
                f"Rows {start} to {stop} of the Zarr array {self._array.store_path} cannot be "
                f"read ({error}); copy or write the array again."
            ) from error

    def _read(self, encoding: _Encoding, start: int, stop: int) -> NDArray[Any]:
        """Decode on this thread, which spares zarr's event loop and, for one chunk, its copy."""
        array = self._array
        (rows, width), columns = array.chunks, array.shape[1]
        places = _places((rows, width), start, stop, columns)
        chunks = []
        for (row, column), data in zip(places, self._fetch(places), strict=True):
            top = row * rows
            if data is None:
                raise self._absent(self._key((row, column)), top)
            chunk = encoding.decode(data, (rows, width))
            chunks.append(chunk[max(start - top, 0) : stop - top, : columns - column * width])
        return chunks[0] if len(chunks) == 1 else _join(chunks, (stop - start, columns))

    def _fetch(self, places: list[Place]) -> Iterator[bytes | None]:
        array = self._array
        if type(array.store) is not LocalStore:
            paths = (array.store_path / self._key(place) for place in places)
            for found in sync(_all(path.get(default_buffer_prototype()) for path in paths)):
                yield None if found is None else found.to_bytes()
            return
        for place in places:
            try:
                yield Path(array.store.root, array.path, self._key(place)).read_bytes()
            except FileNotFoundError:
                yield None

    def _require_chunks(self, start: int, stop: int) -> None:
        array = self._array
        shape = array.shards or array.chunks
        places = _places(shape, start, stop, array.shape[1])
        paths = [array.store_path / self._key(place) for place in places]
        for place, exists in zip(places, sync(_all(path.exists() for path in paths)), strict=True):
            if not exists:
                raise self._absent(self._key(place), place[0] * shape[0])
        if array.shards:
            indexes = sync(_all(self._shard_index(path) for path in paths))
            written = dict(zip(places, indexes, strict=True))
            down, across = indexes[0].shape if indexes else (1, 1)
            for row, column in _places(array.chunks, start, stop, array.shape[1]):
                shard, within = (row // down, column // across), (row % down, column % across)
                if not written[shard][within]:
                    name = f"{within} of the shard {self._key(shard)}"
                    raise self._absent(name, row * array.chunks[0])

    async def _shard_index(self, path: Any) -> NDArray[np.bool_]:
        """Which of a shard's chunks were written."""
        array = self._array
        sharding = next(codec for codec in array.metadata.codecs if hasattr(codec, "index_codecs"))
        grid = [outer // inner for outer, inner in zip(array.shards, array.chunks, strict=True)]
        entries = math.prod(grid)
        # Two words a chunk, then four bytes for each checksum.
        size = 16 * entries + 4 * (len(sharding.index_codecs) - 1)
        is_first = sharding.to_dict()["configuration"]["index_location"] == "start"
        request = RangeByteRequest(0, size) if is_first else SuffixByteRequest(size)
        data = (await path.get(default_buffer_prototype(), request)).to_bytes()
        if len(data) != size:
            raise ValueError(f"the shard {path.path} is cut short")
        return (np.frombuffer(data, np.int64, 2 * entries)[::2] != -1).reshape(grid)

    def _key(self, place: Place) -> str:
        return self._array.metadata.encode_chunk_key(place)

    def _absent(self, name: str, first_row: int) -> DataError:
        return DataError(
            f"Chunk {name} of the Zarr array {self._array.store_path} is missing (from row "
            f"{first_row}); copy the array again or, if that chunk holds only the fill value, "
            "write it with write_empty_chunks=True."
        )


async def _all(requests: Iterable[Awaitable[Any]]) -> list[Any]:
    return await asyncio.gather(*requests)


def _places(shape: tuple[int, int], start: int, stop: int, width: int) -> list[Place]:
    """The cells of a grid of chunks or shards that hold these rows."""
    rows = range(start // shape[0], -(-stop // shape[0]))
    return list(product(rows, range(-(-width // shape[1]))))


def _join(chunks: list[NDArray[Any]], shape: Place) -> NDArray[Any]:
    """The array that these chunks tile, row by row."""
    out = np.empty(shape, chunks[0].dtype)
    top = left = 0
    for chunk in chunks:
        rows, width = chunk.shape
        target = out[top : top + rows, left : left + width]
        if width < min(shape[1], _NARROW):
            for column in range(width):
                target[:, column] = chunk[:, column]
        else:
            target[:] = chunk
        top, left = (top + rows, 0) if left + width == shape[1] else (top, left + width)
    return out


def _plain_encoding(array: Any) -> _Encoding | None:
    """None for an array that only zarr can decode, such as one in shards."""
    metadata = array.metadata
    if metadata.zarr_format == 2:
        return _Encoding([*array.compressors, *array.filters[::-1]], array.dtype, metadata.order)
    dtype = array.dtype
    order: Literal["C", "F"] = "C"
    codecs = []
    for codec in reversed(metadata.codecs):
        match codec.to_dict():
            case {"name": "zstd" | "blosc" | "gzip" as name}:
                codecs.append(numcodecs.get_codec({"id": name}))
            case {"name": "bytes"} as layout:
                is_big = layout.get("configuration", {}).get("endian") == "big"
                dtype = dtype.newbyteorder(">" if is_big else "<")
            case {"name": "transpose", "configuration": {"order": [1, 0]}} if order == "C":
                order = "F"
            case _:
                return None
    return _Encoding(codecs, dtype, order)
