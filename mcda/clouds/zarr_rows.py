"""Rows of a Zarr array. Zarr itself reads an absent chunk as fill values; here it is an error."""

import asyncio
import math
from collections.abc import Awaitable, Iterable
from itertools import product
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
from numpy.typing import NDArray
from zarr.abc.store import RangeByteRequest, SuffixByteRequest
from zarr.core.buffer import default_buffer_prototype
from zarr.core.sync import sync
from zarr.storage import LocalStore

from mcda.errors import DataError

Place = tuple[int, int]


class ZarrRows:
    """Reads ranges of rows from a two-dimensional Zarr array."""

    def __init__(self, array: Any) -> None:
        self._array = array
        self._codecs = _plain_codecs(array)

    def __call__(self, start: int, stop: int) -> NDArray[Any]:
        try:
            if self._codecs is not None and start < stop:
                return self._decode(self._codecs, start, stop)
            self._require_chunks(start, stop)
            return self._array[start:stop]
        except (DataError, MemoryError):
            raise
        except Exception as error:  # each codec and each store has its own errors
            raise DataError(
                f"Rows {start} to {stop} of the Zarr array {self._array.store_path} cannot be "
                f"read ({error}); copy or write the array again."
            ) from error

    def _decode(self, codecs: list[Any], start: int, stop: int) -> NDArray[Any]:
        """Read local chunks on this thread, which spares zarr's event loop and its copy."""
        array = self._array
        rows, width = array.chunks
        folder = Path(array.store.root, array.path)
        bands = []
        for row in range(start // rows, -(-stop // rows)):
            band = []
            for column in range(-(-array.shape[1] // width)):
                try:
                    data = (folder / self._key((row, column))).read_bytes()
                except FileNotFoundError:
                    raise self._absent(self._key((row, column)), row * rows) from None
                for codec in codecs:
                    data = codec.decode(data)
                chunk = np.frombuffer(data, array.dtype).reshape(rows, width)
                band.append(chunk[max(start - row * rows, 0) : stop - row * rows])
            bands.append(band[0] if len(band) == 1 else np.hstack(band))
        return (bands[0] if len(bands) == 1 else np.vstack(bands))[:, : array.shape[1]]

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


def _plain_codecs(array: Any) -> list[Any] | None:
    """The decoders of a local array whose chunks are only compressed, or None for any other."""
    if type(array.store) is not LocalStore:
        return None
    metadata = array.metadata
    if metadata.zarr_format == 2:
        is_plain = not metadata.filters and metadata.order == "C"
        return list(array.compressors) if is_plain else None
    first, *others = (codec.to_dict() for codec in metadata.codecs)
    is_native = first.get("configuration", {}).get("endian", "little") == "little"
    if first["name"] != "bytes" or not is_native or array.dtype.byteorder == ">":
        return None
    if not {codec["name"] for codec in others} <= {"zstd", "blosc", "gzip"}:
        return None
    return [numcodecs.get_codec({"id": codec["name"]}) for codec in reversed(others)]
