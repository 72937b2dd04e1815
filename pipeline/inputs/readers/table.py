"""What the reader of every format but LAS gives."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats
from mcda.clouds import label_numbers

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


class Batches(Protocol):
    def __call__(self, columns: list[int], label: int | None = None, /) -> Iterator[Floats]:
        """These columns as float64, with NaN for a missing entry.

        A `label` column may hold anything, and comes last, as a number for each distinct value.
        """
        ...


@dataclass(frozen=True)
class Table:
    """A file as rows of numbers. `headings` is None if its columns have no names.

    The columns in `text` hold no numbers, those in `single` only float32, and those in `aside`
    are no coordinates by the format's own word, as an index is. `crs` is what the file states.
    `matrix(columns)` reads those columns where they lie, if the format allows that.
    """

    width: int
    headings: tuple[str, ...] | None
    batches: Batches
    text: frozenset[int] = frozenset()
    single: frozenset[int] = frozenset()
    aside: frozenset[int] = frozenset()
    matrix: Callable[[list[int]], Matrix] | None = None
    crs: str | None = None
    remarks: tuple[str, ...] = ()


def positions_alone(table: Table) -> Table:
    """For a format whose points lie at their x, y and z, and whose other columns describe them."""
    if not {"x", "y", "z"} <= {heading.lower() for heading in table.headings or ()}:
        return table
    return replace(table, aside=frozenset(range(table.width)))


def with_constants(table: Table, constants: Mapping[str, float]) -> Table:
    """The table with a further column for each of these values."""
    if not constants or table.headings is None:
        return table
    values = dict(enumerate(constants.values(), table.width))

    def batches(columns: list[int], label: int | None = None) -> Iterator[Floats]:
        own = [column for column in columns if column not in values]
        chosen = columns if label is None else [*columns, label]
        for batch in table.batches(own, None if label in values else label):
            read = iter(batch.T)
            yield np.column_stack(
                [np.full(len(batch), values[c]) if c in values else next(read) for c in chosen]
            )

    headings = (*table.headings, *constants)
    return replace(table, width=len(headings), headings=headings, batches=batches, matrix=None)


def stack_columns(
    column: Callable[[int], Any], columns: list[int], label: int | None = None
) -> Floats:
    """A batch, from a function that gives each of its columns."""
    values = [column(place) for place in columns]
    if label is not None:
        values.append(label_numbers(column(label)))
    return np.stack(values, axis=1, dtype=np.float64, casting="unsafe")


def batch_rows(width: int) -> int:
    return max(BATCH_VALUES // max(width, 1), 1)
