"""An order of points in which each run of them covers a compact patch."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Indices
from pipeline.inputs.boxes import Box
from pipeline.inputs.points import Packed

_BITS = 7
_SIDE = 1 << _BITS
_SAMPLE = 2048
# Small enough that the temporary arrays stay in the processor's cache.
_STEP = 1 << 16


def core_box(packed: Packed, box: Box) -> Box:
    """The part of `box` that holds all but stray points, which would squeeze the rest together."""
    sample = np.sort(packed[:2, :: max(packed.shape[1] // _SAMPLE, 1)], axis=1)
    strays = sample.shape[1] // 100
    (west, east), (south, north) = sample[:, [strays, -1 - strays]].tolist()
    margin = max(east - west, north - south) / 2
    return (
        max(box[0], west - margin),
        max(box[1], south - margin),
        min(box[2], east + margin),
        min(box[3], north + margin),
    )


def grid_cells(packed: Packed, box: Box, cell: float, shape: tuple[int, int]) -> NDArray[np.int32]:
    """Each point's cell, row by row, in a grid from the box's corner; strays go to its edge."""
    places = []
    for axis, side in enumerate(shape[::-1]):
        place = packed[axis].astype(np.float64)
        place -= box[axis]
        place *= 1 / cell
        places.append(place.clip(0, side - 1, out=place).astype(np.int32))
    column, row = places
    row *= shape[1]
    row += column
    return row


def spatial_order(packed: Packed, box: Box) -> Indices:
    """The points along a Hilbert curve."""
    cell = max(box[2] - box[0], box[3] - box[1]) / _SIDE or 1.0
    keys = np.empty(packed.shape[1], np.uint16)
    for start in range(0, len(keys), _STEP):
        cells = grid_cells(packed[:, start : start + _STEP], box, cell, (_SIDE, _SIDE))
        _curve().take(cells, out=keys[start : start + _STEP], mode="wrap")
    # For 16-bit keys this is a radix sort.
    return np.argsort(keys, kind="stable")


@cache
def _curve() -> NDArray[np.uint16]:
    """Each cell's place on the curve."""
    curve = np.zeros((1, 1), np.uint16)
    for _ in range(_BITS):
        n = curve.size
        curve = np.block([[curve.T, 4 * n - 1 - curve.T[:, ::-1]], [curve + n, curve + 2 * n]])
    return curve.ravel()
