"""The array types used throughout, and the quick way to take their rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Graph = NDArray[np.int32]
"""Row i lists the neighbours of node i, itself included, nearest first, padded with -1."""


def take_rows(table: NDArray[Any], rows: slice | Indices | Mask) -> NDArray[Any]:
    """`table[rows]`, which for narrow rows takes several times as long."""
    if isinstance(rows, slice) or not table.flags.c_contiguous:
        return table[rows]
    return table.compress(rows, axis=0) if rows.dtype == bool else table.take(rows, axis=0)
