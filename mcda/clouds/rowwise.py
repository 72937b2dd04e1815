"""Results with a row for each point: at once for an array in memory, lazily for a chunked one."""

import uuid
from collections.abc import Callable
from functools import partial
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import dask.array as da

from mcda.clouds.cloud import Block, Cloud
from mcda.clouds.memory import MemoryCloud
from mcda.errors import DataError
from mcda.threads import limit_threads
lazy from mcda.clouds.zarr_rows import ZarrRows

RowFunction = Callable[[NDArray[Any]], NDArray[Any]]


def map_rows(cloud: Cloud, function: RowFunction) -> NDArray[Any]:
    """Join `function(points)` over the blocks of `cloud`, in memory."""
    parts = cloud.reduce(partial(_listed, function=function), add)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def map_rows_lazily(X: Any, function: RowFunction) -> Any:
    """The Dask array of `function(points)` over the rows of a Dask or Zarr array."""
    rows = as_dask(X)
    no_points = np.empty((0, rows.shape[1]), np.complex128 if rows.dtype.kind == "c" else float)
    template = function(no_points)
    return rows.map_blocks(
        partial(_map_chunk, function=function),
        chunks=(rows.chunks[0], *((size,) for size in template.shape[1:])),
        drop_axis=[1] if template.ndim == 1 else [],
        meta=template,
    )


def as_dask(X: Any) -> Any:
    """A Dask or Zarr table or column as a Dask array of whole rows."""
    if isinstance(X, da.Array):
        return X.rechunk({1: -1}) if X.numblocks[1:] > (1,) else X
    if not hasattr(X, "chunks"):
        raise DataError("A result for each point needs a NumPy, Dask or Zarr array, not a cloud.")
    chunks = da.core.normalize_chunks((X.chunks[0], -1)[: X.ndim], X.shape)
    read = partial(_read_chunk, read=ZarrRows(X))
    # A name made from the array's path would be answered from an earlier, persisted result.
    name = f"mcda-zarr-{uuid.uuid4().hex}"
    return da.map_blocks(read, name=name, chunks=chunks, meta=np.empty((0,) * X.ndim, X.dtype))


def _read_chunk(block_info: Any = None, *, read: Callable[[int, int], Any]) -> NDArray[Any]:
    return read(*block_info[None]["array-location"][0])


def _map_chunk(points: NDArray[Any], *, function: RowFunction) -> NDArray[Any]:
    with limit_threads(1):
        return map_rows(MemoryCloud(points), function)


def _listed(block: Block, *, function: RowFunction) -> list[NDArray[Any]]:
    return [function(block.points)]
