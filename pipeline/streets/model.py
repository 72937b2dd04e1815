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


class Prediction(NamedTuple):
    """The chances of a centre line and of a junction in each cell, and the width in metres."""

    street: Raster
    junction: Raster
    width: Raster


def predict(channels: Raster, weights: Path = WEIGHTS) -> Prediction:
    """`channels` is (north, east, channel), with sides that are multiples of 16."""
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
    # A band's patches stay in the processor's cache.
    band = max(1, (1 << 17) // (columns * 9 * depth))
    patches = np.zeros((band * columns, 9 * depth), np.float32)
    matrix = kernel.reshape(-1, n_outputs)
    for start in range(0, rows, band):
        part = out[start : start + band].reshape(-1, n_outputs)
        _gather_patches(x.reshape(rows, -1), start, depth, patches[: len(part)])
        np.matmul(patches[: len(part)], matrix, out=part)
    flat = out.reshape(rows, -1)
    flat += np.tile(bias, columns)
    return _rectify(np.add(out, x, out=out)) if residual else out


@numba.njit(nogil=True, cache=True)
def _gather_patches(x: Raster, start: int, depth: int, patches: Raster) -> None:
    """Copy each cell's 3 × 3 neighbours into a row. Places beyond the sides are left at zero."""
    columns = x.shape[1] // depth
    for cell in range(len(patches)):
        row, column = start + cell // columns, cell % columns
        first, last = max(column - 1, 0), min(column + 2, columns)
        for step in range(3):
            target = patches[cell, (3 * step + first - column + 1) * depth :]
            if 0 <= row + step - 1 < len(x):
                source = x[row + step - 1, first * depth :]
                for i in range((last - first) * depth):
                    target[i] = source[i]
            else:
                for i in range((last - first) * depth):
                    target[i] = 0
