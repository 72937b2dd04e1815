"""An order of points in which each run of them covers a compact patch of one layer."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Indices
from pipeline.archive.layout import Packed, flags_of
from pipeline.archive.manifest import Box
from pipeline.filters import STREET_CLASSES

_BITS = 7
_SIDE = 1 << _BITS
_SAMPLE = 2048
# Small enough that the temporary arrays stay in the processor's cache.
_STEP = 1 << 15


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
    column, row = (
        ((packed[axis] - float(box[axis])) * (1 / cell)).clip(0, side - 1).astype(np.int32)
        for axis, side in enumerate(shape[::-1])
    )
    return row * shape[1] + column


def spatial_order(packed: Packed, box: Box) -> Indices:
    """The street classes along a Hilbert curve, then all others back along it."""
    cell = max(box[2] - box[0], box[3] - box[1]) / _SIDE or 1.0
    curve, layer = _tables()
    keys = np.empty(packed.shape[1], np.uint16)
    for start in range(0, len(keys), _STEP):
        step = packed[:, start : start + _STEP]
        along = curve.take(grid_cells(step, box, cell, (_SIDE, _SIDE)))
        keys[start : start + _STEP] = along ^ layer.take(flags_of(step) & 255)
    # For 16-bit keys this is a radix sort.
    return np.argsort(keys, kind="stable")


@cache
def _tables() -> tuple[NDArray[np.uint16], NDArray[np.uint16]]:
    """Each cell's place on the curve, and for each class the bits that reverse it."""
    curve = np.zeros((1, 1), np.uint16)
    for _ in range(_BITS):
        n = curve.size
        curve = np.block([[curve.T, 4 * n - 1 - curve.T[:, ::-1]], [curve + n, curve + 2 * n]])
    layer = np.full(256, 0xFFFF, np.uint16)
    layer[list(STREET_CLASSES)] = 0
    return curve.ravel(), layer
