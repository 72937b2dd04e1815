"""A cloud seen through a function of its rows, without a copy."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from numpy.typing import NDArray

from mcda.clouds.cloud import Block, Cloud, Split

BlockFunction = Callable[[Block], NDArray[Any] | Block]


class MappedCloud:
    """`function` must pickle, and give a real row of `n_features` for each row of a block.

    The rows keep their weights and groups, unless `function` gives a whole `Block`.
    """

    is_complex = False

    def __init__(self, cloud: Cloud, function: BlockFunction, n_features: int) -> None:
        self.n_points, self.n_features = cloud.n_points, n_features
        self._cloud, self._function = cloud, function

    def reduce[T](self, kernel: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        return self._cloud.reduce(partial(_mapped, self._function, kernel), merge)

    def map[Item, T](self, function: Callable[[Item], T], items: Sequence[Item]) -> list[T]:
        return self._cloud.map(function, items)

    def shuffle[Piece, T](
        self, split: Split[Piece], finish: Callable[[list[Piece]], T], count: int
    ) -> list[T]:
        return self._cloud.shuffle(partial(_mapped_split, self._function, split), finish, count)


def _mapped_split[Piece](
    function: BlockFunction, split: Split[Piece], wanted: range, block: Block
) -> dict[int, Piece]:
    return _mapped(function, partial(split, wanted), block)


def _mapped[T](function: BlockFunction, kernel: Callable[[Block], T], block: Block) -> T:
    rows = function(block)
    return kernel(rows if isinstance(rows, Block) else block._replace(points=rows))
