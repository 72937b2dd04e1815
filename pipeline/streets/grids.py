"""Filters of float32 rasters. SciPy's work in float64, and take 10 times as long."""

import numba
import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats

Raster = NDArray[np.float32]


def blur(values: Raster, sigma: float) -> Raster:
    """A Gaussian filter of `sigma` cells, with zeros beyond the edges."""
    offsets = np.arange(-round(2.5 * sigma), round(2.5 * sigma) + 1)
    weights = np.exp(-0.5 * (offsets / sigma) ** 2)
    return _convolve(_plain(values), (weights / weights.sum()).astype(np.float32))


def erode(values: Raster, reach: int) -> Raster:
    """The least value within `reach` cells along each axis."""
    return _erode(_plain(values), reach)


def dilate(values: Raster, reach: int) -> Raster:
    return -_erode(-_plain(values), reach)


def opening(lowest: Raster, reach: int) -> Raster:
    """What is left when all that is narrower than the window is cut off. Empty cells are inf."""
    floors = np.where(np.isfinite(lowest), erode(lowest, reach), np.float32(-np.inf))
    return dilate(floors, reach)


def fill(values: Raster, weights: Raster) -> Raster:
    """Keep the cells of weight 1, and fill the others from ever wider surroundings.

    This is normalised convolution on a pyramid, so the density of the points matters little.
    """
    weights = _plain(weights)
    return _fill(np.where(weights > 0, values * weights, np.float32(0)), weights)


def _fill(sums: Raster, weights: Raster) -> Raster:
    near_sums, near_weights = blur(sums, 1.0), blur(weights, 1.0)
    if len(sums) % 2 or len(sums) < 8:
        wider = np.full_like(sums, sums.sum() / np.maximum(weights.sum(), 1e-20))
    else:
        wider = enlarge(_fill(near_sums[::2, ::2].copy(), near_weights[::2, ::2].copy()), 2)
    near = (near_sums + np.float32(0.01) * wider) / (near_weights + np.float32(0.01))
    return sums + (1 - weights) * near


def enlarge(values: Raster, factor: int) -> Raster:
    """Cut each cell into `factor` squared."""
    return values.repeat(factor, axis=1).repeat(factor, axis=0)


def coarsen(values: Raster, factor: int, how: np.ufunc) -> Raster:
    """Reduce each square of `factor` cells to one."""
    rows = how.reduce(values.reshape(-1, factor, values.shape[1]), axis=1)
    return how.reduce([rows[:, i::factor] for i in range(factor)])


def _plain(values: NDArray[np.generic]) -> Raster:
    return np.ascontiguousarray(values, np.float32)


@numba.njit(nogil=True, cache=True)
def _convolve(values: Raster, weights: Raster) -> Raster:
    rows, columns = values.shape
    reach = len(weights) // 2
    out = np.zeros((rows, columns), np.float32)
    line = np.zeros(columns + 2 * reach, np.float32)
    middle = line[reach:]
    for row in range(rows):
        for j in range(columns):
            middle[j] = 0
        for other in range(max(row - reach, 0), min(row + reach + 1, rows)):
            weight, source = weights[other - row + reach], values[other]
            for j in range(columns):
                middle[j] += weight * source[j]
        target = out[row]
        for k in range(len(weights)):
            weight, source = weights[k], line[k:]
            for j in range(columns):
                target[j] += weight * source[j]
    return out


@numba.njit(nogil=True, cache=True)
def _erode(values: Raster, reach: int) -> Raster:
    rows, columns = values.shape
    out = np.full((rows, columns), np.inf, np.float32)
    line = np.full(columns + 2 * reach, np.inf, np.float32)
    middle = line[reach:]
    for row in range(rows):
        for j in range(columns):
            middle[j] = np.inf
        for other in range(max(row - reach, 0), min(row + reach + 1, rows)):
            source = values[other]
            for j in range(columns):
                middle[j] = min(middle[j], source[j])
        target = out[row]
        for k in range(2 * reach + 1):
            source = line[k:]
            for j in range(columns):
                target[j] = min(target[j], source[j])
    return out


@numba.njit(nogil=True, cache=True)
def sample(
    values: Raster, places: Floats, west: float, south: float, cell: float, nearest: bool
) -> Floats:
    """The values at (N, 2) places, by bilinear interpolation. The edge cells run on for ever."""
    rows, columns = values.shape
    found = np.empty(len(places))
    for i in range(len(places)):
        x = min(max((places[i, 0] - west) / cell - 0.5, 0.0), columns - 1.0)
        y = min(max((places[i, 1] - south) / cell - 0.5, 0.0), rows - 1.0)
        if nearest:
            found[i] = values[int(y + 0.5), int(x + 0.5)]
            continue
        left, low = int(x), int(y)
        right, high = min(left + 1, columns - 1), min(low + 1, rows - 1)
        below = values[low, left] + (x - left) * (values[low, right] - values[low, left])
        above = values[high, left] + (x - left) * (values[high, right] - values[high, left])
        found[i] = below + (y - low) * (above - below)
    return found
