"""What every reader gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, NamedTuple, Protocol

from msgspec import Struct
from numpy.typing import NDArray

from mcda.arrays import Floats
from pipeline.inputs.boxes import Extent
from pipeline.inputs.points import Packed, Triple

MAX_COLUMNS = 2_000_000
MAX_ROWS = 10**12
BATCH_VALUES = 1 << 21

Rows = Callable[[int, int], NDArray[Any]]
"""Reads the rows from a start to a stop."""


DEGREES = "its coordinates are in degrees"
DateSource = Literal["gps", "header"]


class Reference(Struct, frozen=True, omit_defaults=True):
    """What a file says of its coordinates. `crs` is the horizontal CRS, as a code or as WKT.

    Units are in metres, and None when unknown. `unfit` says why the coordinates are not a plan.
    """

    crs: str | None = None
    title: str | None = None
    unit_m: float | None = None
    z_unit_m: float | None = None
    unfit: str | None = None


class Reading(Protocol):
    """A file as lidar points, packed as the store holds them."""

    dtype: str
    scale: Triple
    offset: Triple
    reference: Reference
    extras: tuple[str, ...]

    def parts(self) -> Iterator[Packed]:
        """Parts of exactly `PART_POINTS` points, but for the last, which is never empty."""
        ...

    def date(self) -> tuple[date, DateSource] | tuple[None, None]:
        """The day of flight and where it came from, once all the parts are read."""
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
