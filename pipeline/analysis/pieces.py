"""One cloud made of pieces that are read apart: shards of tiles, arrays, staged tables."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.inputs.readers.table import Matrix


class JoinedRows:
    """The rows of `pieces`, one after another, numbered from `first_row`."""

    def __init__(self, pieces: Sequence[Matrix], first_row: int = 0) -> None:
        self._pieces = [piece for piece in pieces if piece.n_rows]
        self._starts = list(accumulate((p.n_rows for p in self._pieces), initial=first_row))

    @property
    def edges(self) -> list[int]:
        """The rows at which reading is cheap to start, then the end."""
        starts = zip(self._starts, self._pieces, strict=False)
        within = (range(start, start + piece.n_rows, piece.step) for start, piece in starts)
        return [*(edge for edges in within for edge in edges), self._starts[-1]]

    def between(self, start: int, stop: int) -> JoinedRows:
        """A reader of only these rows, small enough to send with a task."""
        first, last = (bisect_right(self._starts, row) - 1 for row in (start, stop - 1))
        return JoinedRows(self._pieces[first : last + 1], self._starts[first])

    def __call__(self, start: int, stop: int) -> NDArray[Any]:
        near = self.between(start, stop)
        parts = [
            piece.read(max(start - first, 0), min(stop - first, piece.n_rows))
            for first, piece in zip(near._starts, near._pieces, strict=False)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
