"""Turn what a user passes into a cloud, without loading it."""

import sys
from typing import Any

import numpy as np
lazy import dask.array as da

from mcda.clouds.cloud import Cloud
from mcda.clouds.memory import MemoryCloud
from mcda.clouds.rowwise import as_dask
from mcda.clouds.weights import checked_block
from mcda.errors import DataError
lazy from mcda.clouds.chunked import ChunkedCloud, DaskCloud, with_known_size
lazy from mcda.clouds.zarr_rows import ZarrRows


def is_chunked(X: Any) -> bool:
    """Whether `X` is a Dask array, a Zarr array or a chunked cloud, and so must not be loaded."""
    if _is_cloud(X):
        return not isinstance(X, MemoryCloud)
    return _library(X) in ("dask", "zarr")


def as_cloud(X: Any, weights: Any = None, groups: Any = None) -> Cloud:
    """Wrap a NumPy, Dask or Zarr array or a DataFrame, with one point a row.

    `weights` and `groups` have one entry a row, and may each be any of those kinds of array.
    """
    cloud = _wrap_points(X)
    if weights is None and groups is None:
        return cloud
    given = (("sample_weight", weights), ("groups", groups))
    columns = [_as_column(name, values, cloud.n_points) for name, values in given]
    if isinstance(cloud, MemoryCloud):
        return MemoryCloud(*checked_block(cloud.points, 0, *map(_loaded, columns)))

    points = cloud.array if isinstance(cloud, DaskCloud) else as_dask(X)
    lazy = (
        da.from_array(each, points.chunks[:1], name=False) if type(each) is np.ndarray else each
        for each in columns
    )
    return DaskCloud(points, *lazy)


def _as_column(name: str, values: Any, n_points: int) -> Any:
    """One value a row, as a NumPy or a Dask array."""
    if values is None:
        return None
    if is_chunked(values):
        is_series = hasattr(values, "to_dask_array")
        values = values.to_dask_array(lengths=True) if is_series else values
        values = with_known_size(as_dask(values)) if values.ndim == 1 else values
    else:
        values = np.asarray(values)
    if values.shape != (n_points,):
        raise DataError(
            f"{name} has shape {values.shape}, but there are {n_points} rows; give one value a row."
        )
    return values


def _loaded(values: Any) -> Any:
    return None if values is None else np.asarray(values)


def _wrap_points(X: Any) -> Cloud:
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

    if _library(X) == "dask":
        return _wrap_points(DaskCloud(X))
    edges = [*range(0, X.shape[0], X.chunks[0]), X.shape[0]]
    return ChunkedCloud(ZarrRows(X), edges, X.shape[1], X.dtype.kind == "c")


def _is_cloud(X: Any) -> bool:
    return all(hasattr(X, name) for name in ("reduce", "n_points", "is_complex"))


def _library(X: Any) -> str:
    return type(X).__module__.partition(".")[0]


def as_array(X: Any) -> Any:
    """Any table in memory as a NumPy array, with NaN for every kind of missing entry."""
    if _library(X) == "scipy":
        raise DataError("Sparse input is not supported; give X.toarray(), or a Dask array of it.")
    if np.ma.isMaskedArray(X):
        return np.ma.filled(X.astype(np.float64), np.nan)
    if _library(X) == "pyarrow" and hasattr(X, "columns"):
        X = np.array([column.to_numpy(zero_copy_only=False) for column in X.columns]).T
    points = np.asarray(X)
    if points.dtype.kind == "O" and (pandas := sys.modules.get("pandas")):
        return np.where(pandas.isna(points), np.nan, points)
    return points


def _as_numbers(X: Any) -> np.ndarray:
    try:
        points = as_array(X)
        return points.astype(np.float64) if points.dtype.kind == "O" else points
    except DataError:
        raise
    except (TypeError, ValueError) as error:
        raise DataError(f"The points are not a table of numbers: {error}") from error


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise DataError(
            f"The points have shape {tuple(shape)}; give a two-dimensional array, one point a row."
        )
    if 0 in shape:
        raise DataError(f"The cloud is empty (shape {tuple(shape)}); give at least one point.")
