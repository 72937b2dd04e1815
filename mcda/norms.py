"""The distance measures that the paper allows: any ℓp norm, or a function of the user's."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from mcda.arrays import Floats
from mcda.errors import ParameterError

Norm = float | Callable[[Floats], Any]
"""p, from 1 to infinity, or a function from a vector to its length.

A function that also takes a table of vectors, and gives one length a row, is much faster.
"""


def check_norm(norm: Any, name: str = "norm") -> None:
    if not callable(norm) and not (isinstance(norm, Real) and float(norm) >= 1):
        raise ParameterError(
            f"{name}={norm!r} is not a norm; give p from 1 to infinity, or a function."
        )


def lengths(vectors: Floats, norm: Norm = 2) -> Floats:
    """The length of each row, at any scale."""
    if callable(norm):
        return _user_lengths(vectors, norm)
    with np.errstate(over="ignore", under="ignore"):
        if norm == 2:
            found = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        else:
            found = np.linalg.norm(vectors, norm, axis=1)
    # Powers leave the range of floats long before lengths do.
    limit = 1e280 ** (1 / norm)
    if norm < np.inf and (odd := (found < 1 / limit) | (found > limit)).any():
        largest = np.abs(vectors[odd]).max(axis=1, keepdims=True)
        shrunk = vectors[odd] / np.where(largest > 0, largest, 1)
        with np.errstate(over="ignore"):
            found[odd] = largest[:, 0] * np.linalg.norm(shrunk, norm, axis=1)
    return found


def _user_lengths(vectors: Floats, norm: Callable[[Floats], Any]) -> Floats:
    whole = _takes_tables(norm, vectors.shape[1])
    name = getattr(norm, "__name__", type(norm).__name__)
    demand = "must give one finite number, zero or more, for each vector"
    try:
        found = np.asarray(norm(vectors) if whole else [norm(row) for row in vectors], np.float64)
    except Exception as error:
        raise ParameterError(
            f"The norm {name} failed ({type(error).__name__}: {error}); it {demand}."
        ) from error
    if found.shape != (len(vectors),) or not (np.isfinite(found) & (found >= 0)).all():
        raise ParameterError(f"The norm {name} {demand}.")
    return found


def _takes_tables(norm: Callable[[Floats], Any], n_features: int) -> bool:
    # Never square, lest a function of one vector pass by giving a value for each column.
    rows = 3 if n_features == 2 else 2
    try:
        return np.shape(norm(np.ones((rows, n_features)))) == (rows,)
    except Exception:  # a function of one vector may fail on a table in any way
        return False
