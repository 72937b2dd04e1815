"""Rows of a Zarr array."""

from typing import Any

from numpy.typing import NDArray


class ZarrRows:
    """Reads ranges of rows from a two-dimensional Zarr array."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __call__(self, start: int, stop: int) -> NDArray[Any]:
        return self._array[start:stop]
