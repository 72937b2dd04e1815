"""The interface that every algorithm is written against."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats, Indices, Mask, take_rows

PARTS_A_CORE = 32


class Block(NamedTuple):
    """Rows of a cloud, never to be written to. `reduce` gives consecutive ones, from `first_row`.

    Attributes
    ----------
    points : (N, n) array
        C-ordered float64 or complex128.
    weights : (N,) array or None
        Finite and not negative. None if every row counts once.
    groups : (N,) array or None
        Rows with equal codes depend on each other. None if all are independent.
    """

    points: NDArray[Any]
    first_row: int = 0
    weights: Floats | None = None
    groups: Indices | None = None

    def take(self, rows: slice | Indices | Mask) -> Block:
        """These rows with their weights and groups, numbered from 0."""
        weights = None if self.weights is None else self.weights[rows]
        groups = None if self.groups is None else self.groups[rows]
        return Block(take_rows(self.points, rows), 0, weights, groups)


type Split[Piece] = Callable[[range, Block], dict[int, Piece]]


def join_blocks(blocks: Sequence[Block]) -> Block:
    """The rows of one cloud's `blocks`, one after another, numbered from 0."""
    points, _, weights, groups = zip(*blocks, strict=True)
    joined = (None if each[0] is None else np.concatenate(each) for each in (weights, groups))
    return Block(np.concatenate(points), 0, *joined)


class Cloud(Protocol):
    """N points in n dimensions, visited a block at a time."""

    n_points: int
    n_features: int
    is_complex: bool

    def reduce[T](self, kernel: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """Apply `kernel` to each block and `merge` the results in block order.

        Both must pickle. The result does not depend on the number of threads or workers.
        """
        ...

    def map[Item, T](self, function: Callable[[Item], T], items: Sequence[Item]) -> list[T]:
        """Apply `function` to each item, side by side, on whatever processes this cloud."""
        ...

    def shuffle[Piece, T](
        self, split: Split[Piece], finish: Callable[[list[Piece]], T], count: int
    ) -> list[T]:
        """Regroup the cloud into `count` parts, and `finish` each where it is processed.

        `split(wanted, block)` gives a block's piece of each of the `wanted` parts that it has.
        `finish` gets a part's pieces in block order. Parts are made `PARTS_A_CORE` a core at a
        time, in one pass each time, so memory does not grow with the cloud.
        """
        ...


class Reduction(NamedTuple):
    """The arguments of `Cloud.reduce`."""

    kernel: Callable[[Block], Any]
    merge: Callable[[Any, Any], Any]


def reduce_together(cloud: Cloud, jobs: Sequence[Reduction | None]) -> list[Any]:
    """The result of each job, or None for none, from one pass."""
    return cloud.reduce(partial(_each_kernel, jobs), partial(_each_merge, jobs))


def _each_kernel(jobs: Sequence[Reduction | None], block: Block) -> list[Any]:
    return [job and job.kernel(block) for job in jobs]


def _each_merge(jobs: Sequence[Reduction | None], left: list[Any], right: list[Any]) -> list[Any]:
    return [job and job.merge(*pair) for job, *pair in zip(jobs, left, right, strict=True)]


def rounds(count: int, cores: int) -> list[range]:
    """The parts that each pass of a shuffle makes."""
    n_rounds = -(-count // (PARTS_A_CORE * cores))
    return [range(count * i // n_rounds, count * (i + 1) // n_rounds) for i in range(n_rounds)]


def list_pieces[Piece](split: Split[Piece], wanted: range, block: Block) -> dict[int, list[Piece]]:
    return {part: [piece] for part, piece in split(wanted, block).items()}


def join_pieces[Piece](
    left: dict[int, list[Piece]], right: dict[int, list[Piece]]
) -> dict[int, list[Piece]]:
    return {part: left.get(part, []) + right.get(part, []) for part in left | right}
