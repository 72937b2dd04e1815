"""What the reader of every format but LAS gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from mcda.arrays import Floats

MAX_COLUMNS = 2_000_000
MAX_ROWS = 10**12
BATCH_VALUES = 1 << 21

Rows = Callable[[int, int], NDArray[Any]]
"""Reads the rows from a start to a stop."""


class Matrix(NamedTuple):
    """Rows that can be read where they lie, best `step` at a time."""

    read: Rows
    n_rows: int
    step: int


@dataclass(frozen=True)
class Table:
    """A file as rows of numbers. `headings` is None if its columns have no names.

    `batches(columns)` yields those columns as float64, with NaN for a missing entry. The columns
    in `text` hold no numbers, and those in `single` only float32.
    """

    width: int
    headings: tuple[str, ...] | None
    batches: Callable[[list[int]], Iterator[Floats]]
    text: frozenset[int] = frozenset()
    single: frozenset[int] = frozenset()
    matrix: Matrix | None = None
    crs: str | None = None
    remarks: tuple[str, ...] = ()


def batch_rows(width: int) -> int:
    return max(BATCH_VALUES // max(width, 1), 1)
