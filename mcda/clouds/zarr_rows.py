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

# NumPy copies chunks of fewer columns than this faster a column at a time, into rows that
# stay in the processor's cache.
_NARROW, _CACHED_BYTES, _FEWEST_ROWS = 5, 1 << 19, 1024
_UNWRITTEN = b"mcda: unwritten."


class _Encoding(NamedTuple):
    """`codecs` are in the order of decoding."""

    codecs: list[Any]
    dtype: np.dtype[Any]
    order: Literal["C", "F"]

    def decode(self, data: Any, shape: Place) -> NDArray[Any]:
        size = math.prod(shape) * self.dtype.itemsize
        for codec in self.codecs:
            # Blosc trusts the length in its header, and would read past the end of a short chunk.
            if codec.codec_id == "blosc" and int.from_bytes(bytes(data[12:16]), "little") != len(
                data
            ):
                raise ValueError("a chunk is cut short")
            is_last_zstd = codec.codec_id == "zstd" and codec is self.codecs[-1]
            data = _unzstd(codec, data, size) if is_last_zstd else codec.decode(data)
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
        out = np.empty((stop - start, columns), encoding.dtype) if len(places) > 1 else None
        band = []
        for (row, column), data in zip(places, self._fetch(places), strict=True):
            top, left = row * rows, column * width
            if data is None:
                raise self._absent(self._key((row, column)), top)
            chunk = encoding.decode(data, (rows, width))
            band.append(chunk[max(start - top, 0) : stop - top, : columns - left])
            if out is not None and left + width >= columns:
                _place(band, out[max(top - start, 0) : top + rows - start])
                band = []
        return band[0] if out is None else out

    def _fetch(self, places: list[Place]) -> Iterator[NDArray[np.uint8] | None]:
        array = self._array
        if type(array.store) is not LocalStore:
            paths = (array.store_path / self._key(place) for place in places)
            for found in sync(_all(path.get(default_buffer_prototype()) for path in paths)):
                yield None if found is None else found.as_numpy_array()
            return
        for place in places:
            try:
                yield np.fromfile(Path(array.store.root, array.path, self._key(place)), np.uint8)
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


def _unzstd(codec: Any, data: Any, size: int) -> NDArray[np.uint8]:
    """Decode into NumPy's memory, whose huge pages cost half as much to fill as a `bytes`."""
    out = np.empty(size, np.uint8)
    # A chunk with too few values decodes without complaint, and leaves the end as it was.
    out[-len(_UNWRITTEN) :] = memoryview(_UNWRITTEN)[-size:]
    codec.decode(data, out)
    if out[-len(_UNWRITTEN) :].tobytes() == _UNWRITTEN:
        raise ValueError("a chunk holds too few values")
    return out


def _place(band: list[NDArray[Any]], out: NDArray[Any]) -> None:
    """Copy chunks that lie side by side into `out`."""
    if band[0].shape[1] >= min(out.shape[1], _NARROW):
        np.concatenate(band, axis=1, out=out)
        return
    columns = [column for chunk in band for column in chunk.T]
    step = max(_CACHED_BYTES // out[0].nbytes, _FEWEST_ROWS)
    for top in range(0, len(out), step):
        for target, column in zip(out[top : top + step].T, columns, strict=True):
            target[:] = column[top : top + step]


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
