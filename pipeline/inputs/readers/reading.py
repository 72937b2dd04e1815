"""What every reader gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from mcda.arrays import Floats
from pipeline.store.layout import Packed, Triple
from pipeline.store.manifest import Extent, Reference

MAX_COLUMNS = 2_000_000
MAX_ROWS = 10**12
BATCH_VALUES = 1 << 21

Rows = Callable[[int, int], NDArray[Any]]
"""Reads the rows from a start to a stop."""


class Reading(Protocol):
    """A file as lidar points, packed as the store holds them."""

    dtype: str
    scale: Triple
    offset: Triple
    reference: Reference

    def parts(self) -> Iterator[Packed]:
        """Parts of exactly `PART_POINTS` points, but for the last, which is never empty."""
        ...

    def problems(self, extent: Extent | None) -> list[str]:
        """What was wrong but could be lived with, given the extent of all the parts.

        Raises `UnreadableFile` if that extent betrays damage.
        """
        ...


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


def batch_rows(width: int) -> int:
    return max(BATCH_VALUES // max(width, 1), 1)
