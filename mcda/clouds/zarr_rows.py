"""Rows of a Zarr array. Zarr itself reads an absent chunk as fill values; here it is an error."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.storage import LocalStore, StorePath, WrapperStore, ZipStore

from mcda.errors import DataError


class ZarrRows:
    """Reads ranges of rows, in any process and from any working directory."""

    def __init__(self, array: Any) -> None:
        store = _anchored(array)
        self._name = str(StorePath(store, array.path))
        if not array.shards and _ends_with_blosc(array):
            store = _WholeBlosc(store)
        self._array = _reopened(array.metadata, StorePath(store, array.path))

    def __call__(self, start: int, stop: int) -> NDArray[Any]:
        try:
            rows = self._array[start:stop]
            absent = next(filter(self._is_absent, self._filled_chunks(rows, start)), None)
        except MemoryError:
            raise
        except Exception as error:  # each codec and each store has its own errors
            raise DataError(
                f"Rows {start} to {stop} of the Zarr array {self._name} cannot be "
                f"read ({error}); copy or write the array again."
            ) from error
        if absent is not None:
            raise self._absent_error(absent)
        return rows

    def _filled_chunks(self, rows: NDArray[Any], start: int) -> Iterator[tuple[int, ...]]:
        """The first cell of each chunk whose part of `rows` holds only the fill value."""
        shape, fill = self._array.chunks, _fill_value(self._array)
        tops = range(start - start % shape[0], start + len(rows), shape[0]) if len(rows) else ()
        others = (range(0, *sizes) for sizes in zip(rows.shape[1:], shape[1:], strict=True))
        for cell in product(tops, *others):
            corner = (cell[0] - start, *cell[1:])
            part = rows[
                tuple(slice(max(at, 0), at + size) for at, size in zip(corner, shape, strict=True))
            ]
            if _is_all(part[(slice(1),) * part.ndim], fill) and _is_all(part, fill):
                yield cell

    def _is_absent(self, cell: tuple[int, ...]) -> bool:
        """Only a chunk that was never written changes with the fill value, in a shard or not."""
        array = self._array
        zero, one = np.zeros((), array.dtype), np.ones((), array.dtype)
        other = zero if _is_all(one, _fill_value(array)) else one
        refilled = _reopened(replace(array.metadata, fill_value=other[()]), array.store_path)
        return bool(refilled[cell] == other)

    def _absent_error(self, cell: tuple[int, ...]) -> DataError:
        array = self._array
        stored, within = np.divmod(cell, array.shards or array.chunks)
        name = array.metadata.encode_chunk_key(tuple(stored.tolist()))
        if array.shards:
            name = f"{tuple((within // array.chunks).tolist())} of the shard {name}"
        return DataError(
            f"Chunk {name} of the Zarr array {self._name} is missing (from row {cell[0]}); copy "
            "the array again or, if that chunk holds only the fill value, write it with "
            "write_empty_chunks=True."
        )


class _WholeBlosc(WrapperStore):
    """Blosc trusts the length in its header, and would read past the end of a short chunk."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        data = await super().get(key, prototype, byte_range)
        if data is not None and int.from_bytes(data[12:16].to_bytes(), "little") != len(data):
            raise ValueError(f"the chunk {key} is cut short")
        return data


def _ends_with_blosc(array: Any) -> bool:
    return any("Blosc" in type(codec).__name__ for codec in array.compressors[-1:])


def _anchored(array: Any) -> Any:
    """The array's store by its absolute path, since a worker has its own working directory."""
    store = array.store
    if isinstance(store, ZipStore) and store.path and not os.path.isabs(store.path):
        return ZipStore(os.path.abspath(store.path), mode="r")
    if not isinstance(store, LocalStore) or store.root.is_absolute():
        return store
    anchored = LocalStore(store.root.absolute(), read_only=True)
    try:
        found = zarr.open_array(anchored, path=array.path, mode="r")
    except OSError, ValueError:
        found = None
    if found is None or (found.shape, found.chunks) != (array.shape, array.chunks):
        raise DataError(
            f"The Zarr array that was opened as {store.root} is not the one at {anchored.root}, as"
            " the working directory has changed; open it by an absolute path."
        )
    return anchored


def _reopened(metadata: Any, path: StorePath) -> Any:
    return zarr.Array(zarr.AsyncArray(metadata, path))


def _fill_value(array: Any) -> Any:
    return np.zeros((), array.dtype) if array.fill_value is None else array.fill_value


def _is_all(values: NDArray[Any], value: Any) -> bool:
    return bool((values == value if value == value else values != values).all())
