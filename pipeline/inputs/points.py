"""Lidar points in memory, a column an array."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats, Mask

ATTRIBUTES = {
    "classification": np.uint8,
    "intensity": np.uint16,
    "withheld": np.bool_,
    "return_number": np.uint8,
    "number_of_returns": np.uint8,
    "point_source_id": np.uint16,
}


@dataclass(frozen=True, slots=True)
class LidarPoints:
    """`x` and `y` are in the CRS's unit and `z` in metres. An attribute never recorded is zero."""

    x: Floats
    y: Floats
    z: Floats
    classification: NDArray[np.uint8]
    intensity: NDArray[np.uint16]
    withheld: Mask
    return_number: NDArray[np.uint8]
    number_of_returns: NDArray[np.uint8]
    point_source_id: NDArray[np.uint16]

    @classmethod
    def of(cls, x: Any, y: Any, z: Any, **attributes: Any) -> Self:
        """Build points from coordinates and whichever attributes are known."""
        columns: dict[str, Any] = {
            name: np.zeros(len(x), dtype) for name, dtype in ATTRIBUTES.items()
        }
        for name, values in attributes.items():
            columns[name][:] = values
        x, y, z = (np.asarray(values, np.float64) for values in (x, y, z))
        return cls(x, y, z, **columns)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        if len(parts) < 2:
            return parts[0] if parts else cls.of([], [], [])
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Any) -> Self:
        """The points chosen by a mask, indices or a slice."""
        if isinstance(rows, np.ndarray) and rows.dtype == np.bool_:
            rows = np.flatnonzero(rows)
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))
