"""The interface that every algorithm is written against."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from numpy.typing import NDArray

T = TypeVar("T")
Item = TypeVar("Item")


class Block(NamedTuple):
    """Consecutive rows of a cloud: C-ordered float64 (or complex128), never to be written to."""

    points: NDArray[Any]
    first_row: int


class Cloud(Protocol):
    """N points in n dimensions, visited a block at a time."""

    n_points: int
    n_features: int
    is_complex: bool

    def reduce(self, kernel: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """Apply `kernel` to each block and `merge` the results in block order.

        Both must pickle. The result does not depend on the number of threads or workers.
        """
        ...

    def map(self, function: Callable[[Item], T], items: Sequence[Item]) -> list[T]:
        """Apply `function` to each item, side by side, on whatever processes this cloud."""
        ...
