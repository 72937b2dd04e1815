"""Turn what a user passes into a cloud, without loading it."""

from typing import Any

import numpy as np

from mcda.clouds.cloud import Cloud
from mcda.clouds.memory import MemoryCloud
from mcda.errors import DataError


def is_chunked(X: Any) -> bool:
    """Whether `X` is a Dask array, a Zarr array or a chunked cloud, and so must not be loaded."""
    if _is_cloud(X):
        return not isinstance(X, MemoryCloud)
    return _library(X) in ("dask", "zarr")


def as_cloud(X: Any) -> Cloud:
    """Wrap a NumPy, Dask or Zarr array or a DataFrame, with one point a row."""
    if _is_cloud(X):
        _check_shape((X.n_points, X.n_features))
        return X
    if not is_chunked(X):
        X = _as_numbers(X)
    elif not hasattr(X, "dtype"):
        raise DataError(
            f"A {type(X).__name__} is not an array; give one of a Zarr group's arrays, or a Dask"
            " table's to_dask_array()."
        )
    _check_shape(X.shape)
    if X.dtype.kind not in "biufc":
        raise DataError(f"The points have type {X.dtype}; convert them to numbers.")
    if isinstance(X, np.ndarray):
        return MemoryCloud(X)

    from mcda.clouds.chunked import ChunkedCloud, DaskCloud
    from mcda.clouds.zarr_rows import ZarrRows

    if _library(X) == "dask":
        return as_cloud(DaskCloud(X))
    edges = [*range(0, X.shape[0], X.chunks[0]), X.shape[0]]
    return ChunkedCloud(ZarrRows(X), edges, X.shape[1], X.dtype.kind == "c")


def _is_cloud(X: Any) -> bool:
    return all(hasattr(X, name) for name in ("reduce", "n_points", "is_complex"))


def _library(X: Any) -> str:
    return type(X).__module__.partition(".")[0]


def _as_numbers(X: Any) -> np.ndarray:
    try:
        if np.ma.isMaskedArray(X):
            return np.ma.filled(X.astype(np.float64), np.nan)
        points = np.asarray(X)
        if points.dtype.kind != "O":
            return points
        if _library(X) == "pandas":
            return X.to_numpy(np.float64, na_value=np.nan)
        return points.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"The points are not a table of numbers: {error}") from error


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise DataError(
            f"The points have shape {tuple(shape)}; give a two-dimensional array, one point a row."
        )
    if 0 in shape:
        raise DataError(f"The cloud is empty (shape {tuple(shape)}); give at least one point.")
