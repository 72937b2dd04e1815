"""Tables kept as arrays: NPY, Parquet and other programs' Zarr."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats
from pipeline.errors import NotPoints, UnreadableFile, cause_of
from pipeline.inputs.readers.table import MAX_ROWS, Matrix, Rows, Table, batch_rows

# A Zarr array is read a band of whole chunks at a time.
MAX_BAND_BYTES = 1 << 31


class NpyRows:
    """Maps the file afresh for each read, so that its pages do not pile up in this process."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __call__(self, start: int, stop: int) -> NDArray[Any]:
        return np.load(self._path, mmap_mode="r")[start:stop]


def open_npy(path: str) -> Table:
    with open(path, "rb") as file:
        if file.read(6) != b"\x93NUMPY":
            raise UnreadableFile("it is not an NPY file; save the array with numpy.save")
    try:
        array = np.load(path, mmap_mode="r")
    except (ValueError, OverflowError) as error:
        raise UnreadableFile(
            f"it is cut short, damaged or holds Python objects ({cause_of(error)})"
        ) from None
    if array.dtype.names and array.ndim == 1:
        return record_table(NpyRows(path), len(array), array.dtype)
    return _matrix_table(NpyRows(path), array, 1)


def open_zarr(location: str) -> Table:
    import zarr

    from mcda.clouds.zarr_rows import ZarrRows

    array: Any = zarr.open(location, mode="r")
    if isinstance(array, zarr.Group):
        members = dict(array.arrays())
        tables = [member for member in members.values() if member.ndim == 2]
        if len(tables) != 1:
            raise NotPoints(
                f"it is a Zarr group (arrays: {', '.join(sorted(members)[:12]) or 'none'}); "
                "give the path of one array with a point a row"
            )
        array = tables[0]
    table = _matrix_table(ZarrRows(array), array, array.chunks[0] if array.ndim else 1)
    if (size := array.chunks[0] * array.shape[1] * array.dtype.itemsize) > MAX_BAND_BYTES:
        raise UnreadableFile(
            f"its chunks span {array.chunks[0]:,} rows, or {size:,} bytes; the limit is "
            f"{MAX_BAND_BYTES:,}, so rechunk it to fewer rows"
        )
    return table


def open_parquet(path: str) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def open_file() -> pq.ParquetFile:
        return pq.ParquetFile(path, buffer_size=1 << 20, page_checksum_verification=True)

    def batches(columns: list[int]) -> Iterator[Floats]:
        wanted = [names[column] for column in columns]
        with open_file() as file:
            for batch in file.iter_batches(
                batch_rows(len(wanted)), columns=wanted, use_threads=False
            ):
                numbers = (batch[name].cast(pa.float64(), safe=False) for name in wanted)
                yield np.column_stack([each.to_numpy(zero_copy_only=False) for each in numbers])

    with open_file() as file:
        names, types = file.schema_arrow.names, file.schema_arrow.types
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    text = frozenset(i for i, kind in enumerate(types) if not any(test(kind) for test in tests))
    single = frozenset(i for i, kind in enumerate(types) if pa.types.is_float32(kind))
    # pandas numbers the columns of a bare array.
    is_numbered = all(name.isdecimal() for name in names)
    return Table(len(names), None if is_numbered else tuple(names), batches, text, single)


def record_table(read: Rows, count: int, dtype: np.dtype[Any]) -> Table:
    """A table of `count` records with named fields."""
    names = dtype.names or ()

    def batches(columns: list[int]) -> Iterator[Floats]:
        step = batch_rows(len(names))
        for start in range(0, count, step):
            records = read(start, min(start + step, count))
            yield np.stack([records[names[c]] for c in columns], axis=1, dtype=np.float64)

    text = frozenset(i for i, name in enumerate(names) if dtype[name].kind not in "biuf")
    single = frozenset(i for i, name in enumerate(names) if dtype[name].str[1:] == "f4")
    return Table(len(names), names, batches, text, single)


def _matrix_table(read: Rows, array: Any, chunk_rows: int) -> Table:
    if array.ndim != 2 or not array.shape[1]:
        raise NotPoints(
            f"it has shape {array.shape}; give a two-dimensional array, one point a row"
        )
    if array.dtype.kind not in "biuf":
        raise NotPoints(f"it has type {array.dtype}; convert it to real numbers")
    count, width = array.shape
    if count > MAX_ROWS:
        raise UnreadableFile(f"it claims {count:,} rows; the limit is {MAX_ROWS:,}")
    step = max(batch_rows(width) // chunk_rows, 1) * chunk_rows
    edges = range(0, count + step, step)

    def batches(columns: list[int]) -> Iterator[Floats]:
        for start in edges[:-1]:
            yield read(start, min(start + step, count))[:, columns].astype(np.float64, copy=False)

    single = frozenset(range(min(width, 3)) if array.dtype.str[1:] == "f4" else ())
    return Table(width, None, batches, single=single, matrix=Matrix(read, count, step))
