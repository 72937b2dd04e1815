"""Lidar points in memory: packed, as readers give them and the store keeps them, and by column.

Packed points are an array with a point in each column. Its rows are x, y, z, two words of
attributes, and then one row for each of a file's `extras`. They are the file's own scaled int32
for LAS, and float64 for every other format, so that nothing is rounded.
"""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

ROWS = 5
# A part is read, sorted and written at once, as one shard; this bounds a worker's memory.
PART_POINTS = 1 << 20
WITHHELD_BIT = 1 << 16
COLORS = ("red", "green", "blue")
COLUMNS: dict[str, type] = {
    **dict.fromkeys("xyz", np.float64),
    **dict.fromkeys(("intensity", *COLORS), np.float32),
    **dict.fromkeys(("classification", "return_number", "number_of_returns"), np.uint8),
    "withheld": np.bool_,
    "point_source_id": np.uint16,
}
# The row of each attribute, its first bit there, and its number of bits.
_BITS = {
    "intensity": (3, 0, 16),
    "point_source_id": (3, 16, 16),
    "classification": (4, 0, 8),
    "return_number": (4, 8, 4),
    "number_of_returns": (4, 12, 4),
    "withheld": (4, 16, 1),
}

Packed = NDArray[Any]
Triple = tuple[float, float, float]


class _Column[T: np.generic]:
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, points: LidarPoints, owner: type) -> NDArray[T]:
        values = points.__dict__[self._name] = points._decode(self._name)
        return values


class LidarPoints:
    """`x` and `y` are in the CRS's unit and `z` in metres. An attribute never recorded is zero.

    Intensity and colour are in the range that the file gave them. Each column is made by
    `decode(name)` when it is first used.
    """

    x = _Column[np.float64]()
    y = _Column[np.float64]()
    z = _Column[np.float64]()
    intensity = _Column[np.float32]()
    red = _Column[np.float32]()
    green = _Column[np.float32]()
    blue = _Column[np.float32]()
    classification = _Column[np.uint8]()
    return_number = _Column[np.uint8]()
    number_of_returns = _Column[np.uint8]()
    withheld = _Column[np.bool_]()
    point_source_id = _Column[np.uint16]()

    def __init__(self, count: int, decode: Callable[[str], NDArray[Any]]) -> None:
        self._count, self._decode = count, decode

    @classmethod
    def of(cls, x: Any, y: Any, z: Any, **attributes: Any) -> Self:
        """Build points from coordinates and whichever attributes are known."""
        columns: dict[str, Any] = {name: np.zeros(len(x), kind) for name, kind in COLUMNS.items()}
        for name, values in {"x": x, "y": y, "z": z, **attributes}.items():
            columns[name][:] = values
        return cls(len(x), columns.__getitem__)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        if len(parts) < 2:
            return parts[0] if parts else cls.of([], [], [])
        return cls(
            sum(map(len, parts)), lambda name: np.concatenate([p._peek(name) for p in parts])
        )

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, rows: Any) -> Self:
        """The points chosen by a mask, indices or a slice."""
        if isinstance(rows, np.ndarray) and rows.dtype == np.bool_:
            rows = np.flatnonzero(rows)
        count = len(range(self._count)[rows] if isinstance(rows, slice) else rows)
        return type(self)(count, lambda name: self._peek(name)[rows])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._count, {name: self._peek(name) for name in COLUMNS}.__getitem__)

    def _peek(self, name: str) -> NDArray[Any]:
        """A column, without keeping it."""
        return self.__dict__[name] if name in self.__dict__ else self._decode(name)


def pack_attributes(
    out: Packed, intensity: Any, source: Any, classification: Any, returns: Any, withheld: Any
) -> None:
    """Fill the two words. `returns` is the return's number plus 16 times their count."""
    words = out[3:ROWS] if out.dtype == np.int32 else np.empty((2, out.shape[1]), np.int32)
    halves, quarters = words[0].view(np.uint16), words[1].view(np.uint8)
    words[1] = classification
    halves[0::2], halves[1::2] = intensity, source
    quarters[1::4], quarters[2::4] = returns, withheld
    if out.dtype != np.int32:
        out[3:ROWS] = words


def unpack_attribute(
    row: Callable[[int], NDArray[Any]], extras: Sequence[str], name: str
) -> NDArray[Any]:
    """Any column but x, y and z, from the packed rows that `row` gives by number."""
    if name in extras:
        return row(ROWS + extras.index(name)).astype(COLUMNS[name])
    if name in COLORS:
        return np.zeros(len(row(4)), COLUMNS[name])
    number, first, bits = _BITS[name]
    word = row(number).astype(np.int32, copy=False)
    values: NDArray[Any] = (word >> first if first else word).astype(
        np.uint16 if bits > 8 else np.uint8
    )
    if bits < 8:
        values &= (1 << bits) - 1
    return values.astype(COLUMNS[name], copy=False)
