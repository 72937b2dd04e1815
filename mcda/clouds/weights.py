"""The weights and groups of rows: checked, and made into numbers that every worker agrees on."""

from functools import partial
from hashlib import blake2b
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats, Indices
from mcda.clouds.cloud import Block, Cloud
from mcda.clouds.mapped import MappedCloud
from mcda.clouds.memory import MemoryCloud, as_rows
from mcda.errors import DataError


def checked_block(points: NDArray[Any], first_row: int, weights: Any, groups: Any) -> Block:
    """Join points to their weights and group labels, either of which may be None."""
    return Block(
        points,
        first_row,
        None if weights is None else _checked_weights(weights, first_row),
        None if groups is None else _group_codes(groups, first_row),
    )


def split_columns(cloud: Cloud, has_weights: bool, has_groups: bool) -> Cloud:
    """Take a cloud's last columns as its weights and then its groups."""
    if not (has_weights or has_groups):
        return cloud
    split = partial(_split, has_weights, has_groups)
    if isinstance(cloud, MemoryCloud):
        return MemoryCloud(*split(cloud.block))
    return MappedCloud(cloud, split, cloud.n_features - has_weights - has_groups)


def without_weightless(block: Block) -> Block:
    """Leave out the rows of weight 0, which count as absent."""
    return block if block.weights is None or block.weights.all() else block.take(block.weights > 0)


def label_numbers(labels: Any) -> Floats:
    """A number for each label, of any type, that depends on it alone. NaN for a missing one."""
    labels = np.asarray(labels).tolist()
    numbers = {label: _label_number(label) for label in set(labels)}
    return np.fromiter(map(numbers.__getitem__, labels), np.float64, len(labels))


def _label_number(label: Any) -> float:
    if label is None or str(label) in ("", "<NA>", "NaT"):
        return np.nan
    if isinstance(label, Real) and not abs(float(label)) >= 2**53:
        return float(label)
    # 53 bits fit a float64. Python's own hash of text differs from process to process.
    return float(int.from_bytes(blake2b(str(label).encode(), digest_size=8).digest()) >> 11)


def _checked_weights(weights: Any, first_row: int) -> Floats:
    try:
        weights = np.ascontiguousarray(weights, np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"The weights are not all numbers: {error}") from error
    # One pass: the bits of NaN and of every negative float come after those of infinity.
    if weights.view(np.uint64).max(initial=0) < np.float64(np.inf).view(np.uint64):
        return weights
    if not (is_valid := (weights >= 0) & (weights < np.inf)).all():
        row = int(is_valid.argmin())
        raise DataError(
            f"Row {first_row + row} (counting from 0) has the weight {weights[row]}; give finite"
            " weights of 0 or more."
        )
    return weights


def _group_codes(labels: Any, first_row: int) -> Indices:
    labels = np.asarray(labels)
    if labels.dtype.kind in "biu":
        return labels.astype(np.int64, copy=False)
    numbers = labels.astype(np.float64) if labels.dtype.kind == "f" else label_numbers(labels)
    if (is_missing := np.isnan(numbers)).any():
        raise DataError(
            f"Row {first_row + is_missing.argmax()} (counting from 0) has no group; give every row"
            " a label, and a row that stands alone one of its own."
        )
    # Whole numbers keep their value, so that a label's code does not depend on its type.
    is_whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2**63)
    return np.where(is_whole, np.where(is_whole, numbers, 0).astype(np.int64), numbers.view("i8"))


def _split(has_weights: bool, has_groups: bool, block: Block) -> Block:
    table = block.points
    width = table.shape[1] - has_weights - has_groups
    weights, groups = table[:, width] if has_weights else None, table[:, -1] if has_groups else None
    return checked_block(as_rows(table[:, :width]), block.first_row, weights, groups)
