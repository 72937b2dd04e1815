"""scikit-learn's input checks, for arrays that may be too large to load."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from mcda.clouds import Cloud, MemoryCloud, as_cloud, is_chunked
from mcda.clouds.rowwise import RowFunction, map_rows, map_rows_lazily
from mcda.clouds.wrap import as_array
from mcda.errors import DataError


def validate_cloud(
    estimator: BaseEstimator,
    X: Any,
    weights: Any = None,
    groups: Any = None,
    *,
    reset: bool = True,
    allow_complex: bool = False,
) -> Cloud:
    """Wrap `X`, and record its width and column names on `estimator`, or else compare them.

    No value is read or copied, so the caller's own first pass must notice NaN and infinity.
    """
    cloud = _wrap(estimator, X, allow_complex, weights, groups)
    # scikit-learn wants only the shape and the column names, which a cloud lacks.
    table = X if hasattr(X, "columns") else np.broadcast_to(0.0, (1, cloud.n_features))
    try:
        validate_data(estimator, table, reset=reset, skip_check_array=True)
    except ValueError as error:
        raise DataError(str(error)) from error
    return cloud


def by_column_name(estimator: BaseEstimator, name: str, values: Any) -> Any:
    """Put a Series, or a DataFrame's columns, in the order of the columns seen in `fit`."""
    labels: Any = getattr(values, "columns", getattr(values, "index", None))
    columns = getattr(estimator, "feature_names_in_", None)
    if columns is None or getattr(labels, "inferred_type", None) != "string":
        return values
    if sorted(labels) != sorted(columns):
        raise DataError(
            f"{name} is labelled {list(labels)}, but the columns are {list(columns)}; give one"
            " value for each column."
        )
    return values[list(columns)]


def map_points(
    estimator: BaseEstimator,
    X: Any,
    function: RowFunction,
    *,
    allow_nan: bool = False,
    allow_complex: bool = False,
    width: int | None = None,
) -> Any:
    """Apply a fitted model's `function` to each block of `X`, for `transform` and `predict`.

    `function` must pickle, accept no rows, and give one value or one row for each point. The
    result is a NumPy array, or a lazy Dask array if `X` is chunked. `X` must have the columns
    seen in `fit`, or else `width` columns.
    """
    check_is_fitted(estimator)
    if width is None:
        cloud = validate_cloud(estimator, X, reset=False, allow_complex=allow_complex)
    else:
        cloud = _wrap(estimator, X, allow_complex)
        if cloud.n_features != width:
            raise DataError(f"X has {cloud.n_features} columns; give {width}, one a component.")
    checked = partial(_apply_checked, function=function, allow_nan=allow_nan)
    return map_rows_lazily(X, checked) if is_chunked(X) else map_rows(cloud, checked)


def _wrap(
    estimator: BaseEstimator, X: Any, allow_complex: bool, weights: Any = None, groups: Any = None
) -> Cloud:
    if not (is_chunked(X) or isinstance(X, MemoryCloud)):
        X = _as_array(estimator, X)
    cloud = as_cloud(X, weights, groups)
    if cloud.is_complex and not allow_complex:
        name = type(estimator).__name__
        raise DataError(f"Complex data not supported by {name}; use L1PCA, or give real points.")
    return cloud


def _as_array(estimator: BaseEstimator, X: Any) -> Any:
    try:
        X = as_array(X)
        if X.dtype.kind == "c":
            return X
        return check_array(X, ensure_all_finite=False, estimator=estimator, input_name="X")
    except ValueError as error:
        raise DataError(str(error)) from error


def _apply_checked(points: NDArray[Any], *, function: RowFunction, allow_nan: bool) -> NDArray[Any]:
    if not np.isfinite(points).all():
        if np.isinf(points).any():
            raise DataError("The points contain infinity; remove those rows.")
        if not allow_nan:
            raise DataError("The points contain NaN; remove those rows or fill them in.")
    return function(points)
