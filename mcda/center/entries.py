"""What every centre does with complex, missing and infinite entries."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats, Mask
from mcda.clouds import Block, Cloud, MappedCloud, MemoryCloud
from mcda.errors import DataError


def as_reals(values: NDArray[Any]) -> Floats:
    """View n complex coordinates as 2n real ones."""
    return np.ascontiguousarray(values).view(np.float64)


def over_reals(locate: Callable[[Cloud], Floats], cloud: Cloud) -> NDArray[Any]:
    """Apply `locate` to a cloud, taking a complex one as real points of twice the dimension."""
    if not cloud.is_complex:
        return locate(cloud)
    if isinstance(cloud, MemoryCloud):
        points = as_reals(cloud.points.astype(np.complex128, copy=False))
        reals: Cloud = MemoryCloud(*cloud.block._replace(points=points))
    else:
        reals = MappedCloud(cloud, _block_as_reals, 2 * cloud.n_features)
    return locate(reals).view(np.complex128)


def infinite_row_error(row: int) -> DataError:
    return DataError(
        f"Row {row} (counting from 0) holds an infinite value; remove it, or write NaN if the"
        " value is missing."
    )


def no_weight_error() -> DataError:
    return DataError("Every weight is zero; give at least one row a positive weight.")


def refuse_infinity(block: Block) -> None:
    if (infinite := np.isinf(block.points)).any():
        raise infinite_row_error(block.first_row + int(infinite.any(axis=1).argmax()))


def refuse_empty_columns(observed: Mask) -> None:
    """Raise unless every column was `observed` in some row."""
    if not observed.any():
        raise DataError("Every value is missing (NaN); give at least one point.")
    if not observed.all():
        raise DataError(
            f"Column {observed.argmin()} (counting from 0) holds only missing values (NaN);"
            " remove it."
        )


def _block_as_reals(block: Block) -> Floats:
    return as_reals(block.points)
