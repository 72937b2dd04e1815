"""The street model: a small U-Net, run as matrix products. `benchmarks/training` fits it."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np

from pipeline.streets.grids import Raster

WEIGHTS = Path(__file__).with_name("street_model.npz")
# Rasters of 1 m give a map of this many.
MAP_CELL = 2.0
_LEVELS = 4
# In metres: the model's coarsest cell, and a shift that is out of step with every level but one.
_COARSEST, _SHIFT = 16, 10


class Prediction(NamedTuple):
    """The chances of a centre line and of a junction in each cell, and the width in metres."""

    street: Raster
    junction: Raster
    width: Raster


def predict(channels: Raster, weights: Path = WEIGHTS) -> Prediction:
    """`channels` is (north, east, channel), with sides that are multiples of 16.

    The model's answer depends a little on how its coarse cells fall, so it is averaged with that
    for a mirrored view that is shifted against them.
    """
    found = np.array(run_model(channels, weights))
    inner = slice(_SHIFT, _SHIFT - _COARSEST)
    halved = slice(inner.start // 2, inner.stop // 2)
    mirrored = np.ascontiguousarray(channels[::-1, ::-1].swapaxes(0, 1)[inner, inner])
    view = found[:, ::-1, ::-1].swapaxes(1, 2)[:, halved, halved]
    view += run_model(mirrored, weights)
    view /= 2
    return Prediction(*found)


def run_model(channels: Raster, weights: Path = WEIGHTS) -> Prediction:
    arrays = _load(weights)

    def layer(name: str, x: Raster) -> Raster:
        return _convolve(x, arrays[name], arrays[f"{name}_bias"])

    def residual(prefix: str, x: Raster) -> Raster:
        for name in (name for name in arrays if name[:-1] == prefix):
            x = _convolve(x, arrays[name], arrays[f"{name}_bias"], residual=True)
        return x

    x, skips = _rectify(layer("stem", channels)), []
    for level in range(_LEVELS):
        x = residual(f"down{level}_", _rectify(layer(f"enter{level}", x)))
        skips.append(x)
    for level in reversed(range(_LEVELS - 1)):
        x = layer(f"leave{level + 1}", x).repeat(2, axis=0).repeat(2, axis=1)
        x += skips[level]
        x = residual(f"up{level}_", _rectify(x))
    street, _, junction, width = np.moveaxis(layer("head", x), -1, 0)[:4].clip(-20, 20)
    return Prediction(1 / (1 + np.exp(-street)), 1 / (1 + np.exp(-junction)), np.exp(width))


@cache
def _load(weights: Path) -> dict[str, Raster]:
    with np.load(weights) as arrays:
        return {name: arrays[name].astype(np.float32) for name in sorted(arrays)}


def _rectify(x: Raster) -> Raster:
    return np.maximum(x, 0, out=x)


def _convolve(x: Raster, kernel: Raster, bias: Raster, residual: bool = False) -> Raster:
    """A kernel of side 2 halves the raster. With `residual`, add the input and rectify."""
    size, _, depth, n_outputs = kernel.shape
    if size < 3:
        rows, columns = len(x) // size, x.shape[1] // size
        squares = x.reshape(rows, size, columns, size * depth).swapaxes(1, 2)
        out = squares.reshape(rows * columns, -1) @ kernel.reshape(-1, n_outputs)
        out += bias
        return out.reshape(rows, columns, n_outputs)
    rows, columns = x.shape[:2]
    out = np.empty((rows, columns, n_outputs), np.float32)
    # With each cell's three rows side by side, a patch is three cells in a run. Every third patch
    # is then a matrix as it lies, which saves two thirds of the copying.
    side = -(-(columns + 2) // 3) * 3
    # A band stays in the processor's cache.
    band = max(1, (1 << 16) // (side * 3 * depth))
    stacks = np.zeros((band * side + 2, 3 * depth), np.float32)
    sums = np.empty((band * side, n_outputs), np.float32)
    matrix, biases = kernel.swapaxes(0, 1).reshape(-1, n_outputs), np.tile(bias, columns)
    for start in range(0, rows, band):
        count = min(band, rows - start)
        _stack_rows(x, start, stacks[: count * side].reshape(count, side, 3, depth))
        for phase in range(3):
            patches = stacks[phase : phase + count * side].reshape(-1, 9 * depth)
            np.matmul(patches, matrix, out=sums[phase : count * side : 3])
        part = slice(start, start + count)
        _finish(
            sums.reshape(band, -1),
            biases,
            x[part].reshape(count, -1),
            residual,
            out[part].reshape(count, -1),
        )
    return out


@numba.njit(nogil=True, cache=True)
def _stack_rows(x: Raster, start: int, stacks: Raster) -> None:
    """Copy the cells below, at and above each. The first and last columns are left at zero."""
    rows, columns, depth = x.shape
    for row in range(len(stacks)):
        target = stacks[row].reshape(-1)
        for step in range(3):
            other = start + row + step - 1
            source = x[min(max(other, 0), rows - 1)].reshape(-1)
            gain = np.float32(0 <= other < rows)
            for column in range(columns):
                to, at = np.uint64((3 * column + 3 + step) * depth), np.uint64(column * depth)
                for i in range(np.uint64(depth)):
                    target[to + i] = gain * source[at + i]


@numba.njit(nogil=True, cache=True)
def _finish(sums: Raster, biases: Raster, x: Raster, residual: bool, out: Raster) -> None:
    for row in range(len(out)):
        for i in range(len(biases)):
            value = sums[row, i] + biases[i]
            out[row, i] = max(value + x[row, i], np.float32(0)) if residual else value
