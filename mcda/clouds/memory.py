"""A cloud held in one array."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats, Indices
from mcda.clouds.cloud import Block, Split, join_pieces, list_pieces, rounds
from mcda.threads import thread_count, thread_map

# Large enough to hide the cost of a call, small enough that a converted copy stays in cache.
BLOCK_VALUES = 1 << 19
# A kernel's result may be as large as a few rows.
FEWEST_ROWS = 8
# NumPy copies short rows slowly, and a DataFrame's columns each lie together.
FEW_COLUMNS = 6


def as_rows(points: NDArray[Any]) -> NDArray[Any]:
    """Give the points C-ordered, as float64 or complex128, copying only if they are not."""
    dtype = np.complex128 if points.dtype.kind == "c" else np.float64
    if points.flags.c_contiguous or points.shape[1] > FEW_COLUMNS:
        return np.ascontiguousarray(points, dtype)
    return np.stack(list(points.T), axis=1, dtype=dtype)


class MemoryCloud:
    """The rows of `points`, of any numeric type and layout. `MemoryCloud(*block)` holds a block."""

    def __init__(
        self,
        points: NDArray[Any],
        first_row: int = 0,
        weights: Floats | None = None,
        groups: Indices | None = None,
    ) -> None:
        self.points = points
        self.block = Block(points, first_row, weights, groups)
        self.n_points, self.n_features = points.shape
        self.is_complex = points.dtype.kind == "c"

    def reduce[T](self, kernel: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        rows = max(FEWEST_ROWS, BLOCK_VALUES // self.n_features)

        def visit(start: int) -> T:
            points, _, weights, groups = self.block.take(slice(start, start + rows))
            return kernel(Block(as_rows(points), self.block.first_row + start, weights, groups))

        return functools.reduce(merge, thread_map(visit, range(0, max(self.n_points, 1), rows)))

    def map[Item, T](self, function: Callable[[Item], T], items: Sequence[Item]) -> list[T]:
        return list(thread_map(function, items))

    def shuffle[Piece, T](
        self, split: Split[Piece], finish: Callable[[list[Piece]], T], count: int
    ) -> list[T]:
        def run(wanted: range) -> list[T]:
            pieces = self.reduce(functools.partial(list_pieces, split, wanted), join_pieces)
            return self.map(finish, [pieces.get(part, []) for part in wanted])

        return [result for wanted in rounds(count, thread_count()) for result in run(wanted)]
