"""Arrays as tables: NPY files, and the records or matrices that other formats hold."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats
from pipeline.errors import NotPoints, UnreadableFile, cause_of
from pipeline.inputs.readers.table import MAX_ROWS, Matrix, Rows, Table, batch_rows, stack_columns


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
    return matrix_table(NpyRows(path), array, 1)


def record_table(read: Rows, count: int, dtype: np.dtype[Any]) -> Table:
    """A table of `count` records with named fields."""
    names = dtype.names or ()

    def batches(columns: list[int], label: int | None = None) -> Iterator[Floats]:
        step = batch_rows(len(names))
        for start in range(0, count, step):
            records = read(start, min(start + step, count))
            yield stack_columns([records[name] for name in names].__getitem__, columns, label)

    text = frozenset(i for i, name in enumerate(names) if dtype[name].kind not in "biuf")
    single = frozenset(i for i, name in enumerate(names) if dtype[name].str[1:] == "f4")
    return Table(len(names), names, batches, text, single)


def matrix_table(read: Rows, array: Any, chunk_rows: int) -> Table:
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

    def batches(columns: list[int], label: int | None = None) -> Iterator[Floats]:
        chosen = columns if label is None else [*columns, label]
        for start in edges[:-1]:
            yield read(start, min(start + step, count))[:, chosen].astype(np.float64, copy=False)

    def matrix(columns: list[int]) -> Matrix:
        is_whole = columns == list(range(width))
        return Matrix(read if is_whole else partial(_chosen, read, columns), count, step)

    single = frozenset(range(min(width, 3)) if array.dtype.str[1:] == "f4" else ())
    return Table(width, None, batches, single=single, matrix=matrix)


def _chosen(read: Rows, columns: list[int], start: int, stop: int) -> NDArray[Any]:
    return read(start, stop)[:, columns]
