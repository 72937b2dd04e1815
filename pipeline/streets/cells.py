"""Gather points into cells of 1 m, in one pass and in any order."""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats, Indices, Mask
from pipeline.streets.grids import Raster

# Cells start this many metres early, so that rounding seldom moves a point to another.
EARLY = 0.0055
# The returns of a cell's lowest two steps of this height are its surface.
_STEP = 0.25
_STRIP = np.dtype(
    [
        ("next", "i4"),
        ("source", "i4"),
        ("step", "i4"),
        ("low_sum", "f8"),
        ("high_sum", "f8"),
        ("low_count", "i4"),
        ("high_count", "i4"),
    ]
)


class Readings(NamedTuple):
    """The mean brightness of a cell's lowest surface, once for each tile and flight line."""

    cells: Indices
    tiles: Indices
    lines: Indices
    values: Floats


class Scales(NamedTuple):
    """Tile i's brightness times `gains[i]` plus `offsets[i]` is on the scale of tile `like[i]`."""

    like: Indices
    gains: Floats
    offsets: Floats

    @classmethod
    def apart(cls, n_tiles: int) -> Scales:
        return cls(np.arange(n_tiles), np.ones(n_tiles), np.zeros(n_tiles))


class Cells:
    """A square of `side` cells from a south-west corner in metres. Empty cells are infinite."""

    def __init__(self, west: float, south: float, side: int) -> None:
        self.west, self.south, self.side = west, south, side
        self.lowest = np.full((side, side), np.inf, np.float32)
        self.highest = np.full((side, side), -np.inf, np.float32)
        self._first = np.full(side * side, -1, np.int32)
        self._strips = np.empty(2 * side * side, _STRIP)
        self._count = 0
        self.n_tiles = 0

    def locate(self, x: Floats, y: Floats, unit_m: float, usable: Mask) -> NDArray[np.int32]:
        """Each point's cell as a flat index, or -1 if it is outside or not `usable`."""
        return _locate(x, y, unit_m, self.west - EARLY, self.south - EARLY, self.side, usable)

    def add(
        self,
        cells: NDArray[np.int32],
        z: Floats,
        brightness: NDArray[np.float32],
        lines: NDArray[np.uint16],
        tile: int,
    ) -> None:
        """Take located points. NaN is no brightness."""
        self.n_tiles = max(self.n_tiles, tile + 1)
        if self._count + len(z) > len(self._strips):
            strips = np.empty(2 * (self._count + len(z)), _STRIP)
            strips[: self._count] = self._strips[: self._count]
            self._strips = strips
        _note_heights(cells, z, self.lowest.reshape(-1), self.highest.reshape(-1))
        self._count = _note_brightness(
            cells, z, brightness, lines, tile, self._first, self._strips, self._count
        )

    def readings(self, scales: Scales | None = None) -> Readings:
        """Leaves out a flight line's reading where another line saw lower.

        Tiles on one scale are read as one, so that a cell which a seam cuts has the reading that
        it would have had whole.
        """
        scales = scales or Scales.apart(self.n_tiles)
        strips = self._strips[: self._count]
        cells, sources, values = _read(self._first, strips, self.lowest.reshape(-1), *scales)
        return Readings(cells, sources >> 16, sources & 0xFFFF, values)


@numba.njit(nogil=True, cache=True)
def _locate(
    x: Floats, y: Floats, unit_m: float, west: float, south: float, side: int, usable: Mask
) -> NDArray[np.int32]:
    cells = np.empty(len(x), np.int32)
    for i in range(len(x)):
        east, north = x[i] * unit_m - west, y[i] * unit_m - south
        inside = usable[i] and 0 <= east < side and 0 <= north < side
        cells[i] = int(north) * side + int(east) if inside else -1
    return cells


@numba.njit(nogil=True, cache=True)
def _note_heights(cells: NDArray[np.int32], z: Floats, lowest: Raster, highest: Raster) -> None:
    for i in range(len(cells)):
        cell = cells[i]
        if cell >= 0:
            lowest[cell] = min(lowest[cell], np.float32(z[i]))
            highest[cell] = max(highest[cell], np.float32(z[i]))


@numba.njit(nogil=True, cache=True)
def _note_brightness(
    cells: NDArray[np.int32],
    z: Floats,
    brightness: NDArray[np.float32],
    lines: NDArray[np.uint16],
    tile: int,
    first: NDArray[np.int32],
    strips: NDArray[np.void],
    count: int,
) -> int:
    """Each cell has a chain of records, one a source, that sum its two lowest steps."""
    for i in range(len(cells)):
        cell, value = cells[i], brightness[i]
        if cell < 0 or np.isnan(value):
            continue
        source, step = tile << 16 | lines[i], int(np.floor((z[i] + EARLY) / _STEP))
        at = first[cell]
        while at >= 0 and strips[at].source != source:
            at = strips[at].next
        if at < 0:
            strip = strips[count]
            strip.next, strip.source, strip.step = first[cell], source, step + 2
            first[cell] = at = count
            count += 1
        strip = strips[at]
        if step < strip.step:
            is_next = step + 1 == strip.step
            strip.high_sum = strip.low_sum if is_next else 0.0
            strip.high_count = strip.low_count if is_next else 0
            strip.step, strip.low_sum, strip.low_count = step, 0.0, 0
        is_low, is_high = step == strip.step, step == strip.step + 1
        strip.low_sum += value * is_low
        strip.low_count += is_low
        strip.high_sum += value * is_high
        strip.high_count += is_high
    return count


@numba.njit(nogil=True, cache=True)
def _read(
    first: NDArray[np.int32],
    strips: NDArray[np.void],
    lowest: Raster,
    like: Indices,
    gains: Floats,
    offsets: Floats,
) -> tuple[Indices, Indices, Floats]:
    cells, sources = np.empty(len(strips), np.int64), np.empty(len(strips), np.int64)
    sums, counts = np.zeros(len(strips)), np.zeros(len(strips))
    steps, count = np.empty(len(strips), np.int32), 0
    for cell in range(len(first)):
        start = count
        # The first round finds each source's lowest step, and the second sums from there.
        for is_summing in (False, True):
            at = first[cell]
            while at >= 0:
                strip = strips[at]
                at, own, tile = strip.next, start, strip.source >> 16
                source = like[tile] << 16 | strip.source & 0xFFFF
                while own < count and sources[own] != source:
                    own += 1
                if own == count:
                    if strip.step * _STEP < lowest[cell] + 2 * _STEP:
                        cells[own], sources[own], steps[own] = cell, source, strip.step
                        count += 1
                elif not is_summing:
                    steps[own] = min(steps[own], strip.step)
                elif strip.step <= steps[own] + 1:
                    is_lowest = strip.step == steps[own]
                    n_returns = strip.low_count + strip.high_count * is_lowest
                    total = strip.low_sum + strip.high_sum * is_lowest
                    sums[own] += gains[tile] * total + offsets[tile] * n_returns
                    counts[own] += n_returns
    return cells[:count], sources[:count], sums[:count] / counts[:count]
