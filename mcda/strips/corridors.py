"""The radius profile of strips: how far a clear corridor reaches in each direction.

A filled direction is a plateau of the paper's median radius, and a filled plane has the same radius
everywhere. So a corridor's length counts only as far as it is fuller than both of its flanks.
Corridors are measured once, for all bearings and sideways offsets, and any centre looks them up.
"""

from typing import NamedTuple

import numba
import numpy as np

from mcda.arrays import Floats, Indices
from mcda.strips.model import Samples, Shape

BEARINGS = np.radians(np.arange(0.0, 360.0, 3.0))
# How far the centre may move from the rough one, in metres.
MAX_SHIFT = 5.0
FLANK = 3.5
_STEP = 0.5
# A contrast seen in this many observations is believed by half.
_HALF_BELIEF = 4.0
# Two arms of one centre lie at least this many of BEARINGS apart.
_APART = 10


class Corridors(NamedTuple):
    """The best corridor for each bearing (row) and each sideways offset (column)."""

    reach: Floats
    width: Floats
    length: Floats

    def columns(self, centers: Floats) -> Indices:
        """For each centre, the column of the corridor through it at each bearing."""
        offsets = centers[..., :1] * np.cos(BEARINGS) - centers[..., 1:] * np.sin(BEARINGS)
        return np.rint(offsets / _STEP).astype(np.int64) + self.reach.shape[1] // 2

    def through(self, center: Floats) -> "Corridors":
        """The corridor at each bearing from one centre."""
        cells = np.arange(len(BEARINGS)), self.columns(center)
        return Corridors(*(table[cells] for table in self))


def hub_radius(radius: float) -> float:
    """Within this distance of the centre the arms overlap, and none has flanks."""
    return min(0.2 * radius, 5.0)


def measure_corridors(samples: Samples, radius: float, shape: Shape) -> Corridors:
    """Find the clearest corridor along every ray that passes near the origin."""
    halves = np.unique(np.rint(_ladder(shape.narrowest, shape.widest, 1.25) / (2 * _STEP)))
    ends = np.append(hub_radius(radius), _ladder(shape.shortest * radius, radius, 1.3))
    tables = _sweep(*samples, BEARINGS, ends, np.maximum(halves, 1).astype(np.int64))
    return Corridors(tables[0], tables[1], tables[2])


def best_center(corridors: Corridors, radius: float, floor: float) -> tuple[Floats, float]:
    """The point whose corridors reach furthest in all, beyond `floor` each, and that total."""
    steps = np.arange(-MAX_SHIFT, MAX_SHIFT + 0.5)
    centers = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    shifts = np.hypot(*centers.T)
    near = shifts <= min(MAX_SHIFT, 0.45 * radius)
    totals = _total_reach(corridors.reach, corridors.columns(centers[near]), floor)
    totals *= 1 - 0.15 * (shifts[near] / MAX_SHIFT) ** 2
    best = np.lexsort((shifts[near], -totals))[0]
    return centers[near][best], float(totals[best])


def _ladder(low: float, high: float, ratio: float) -> Floats:
    rungs = int(np.ceil(np.log(high / low) / np.log(ratio)))
    return low * (high / low) ** (np.arange(rungs + 1) / max(rungs, 1))


@numba.njit(nogil=True, cache=True)
def _sweep(
    x: Floats,
    y: Floats,
    weight: Floats,
    share: Floats,
    bearings: Floats,
    ends: Floats,
    halves: Indices,
) -> Floats:
    """Bin the samples across each bearing, then score corridors from running sums."""
    shift, flank = int(MAX_SHIFT / _STEP), int(FLANK / _STEP)
    middle = shift + halves[-1] + flank
    opposite = len(bearings) // 2
    tables = np.zeros((3, len(bearings), 2 * shift + 1))
    sums = np.zeros((len(bearings), len(ends), 2 * middle + 1, 2))
    for row in range(opposite):
        sine, cosine = np.sin(bearings[row]), np.cos(bearings[row])
        for i in range(len(x)):
            across = (x[i] * cosine - y[i] * sine) / _STEP + middle
            along = x[i] * sine + y[i] * cosine
            if 0 <= across < 2 * middle and ends[0] < abs(along) <= ends[-1]:
                stretch = 1
                while abs(along) > ends[stretch]:
                    stretch += 1
                side = row if along > 0 else row + opposite
                column = int(across) + 1 if along > 0 else 2 * middle - int(across)
                sums[side, stretch, column, 0] += weight[i]
                sums[side, stretch, column, 1] += weight[i] * share[i]
    for row in range(len(bearings)):
        for stretch in range(1, len(ends)):
            run = sums[row, stretch]
            seen = filled = 0.0
            for column in range(2 * middle + 1):
                seen, filled = seen + run[column, 0], filled + run[column, 1]
                run[column, 0] = seen + sums[row, stretch - 1, column, 0]
                run[column, 1] = filled + sums[row, stretch - 1, column, 1]
            for column in range(2 * shift + 1):
                for half in halves:
                    left = middle + column - shift - half
                    reach = ends[stretch] * _clearness(run, left, left + 2 * half, flank)
                    if reach > tables[0, row, column]:
                        tables[0, row, column] = reach
                        tables[1, row, column] = 2 * half * _STEP
                        tables[2, row, column] = ends[stretch]
    return tables


@numba.njit(nogil=True, cache=True)
def _clearness(run: Floats, left: int, right: int, flank: int) -> float:
    """How much fuller a corridor is than its flanks, less its own holes, as far as believed."""
    seen = run[right, 0] - run[left, 0]
    inside = (run[right, 1] - run[left, 1]) / (seen + 1e-9)
    if inside < 0.5:
        return 0.0
    first = (run[left, 1] - run[left - flank, 1] + 0.5) / (run[left, 0] - run[left - flank, 0] + 1)
    second = (run[right + flank, 1] - run[right, 1] + 0.5) / (
        run[right + flank, 0] - run[right, 0] + 1
    )
    flanks = 0.65 * max(first, second) + 0.35 * min(first, second)
    return (inside - flanks - 0.7 * (1 - inside)) * seen / (seen + _HALF_BELIEF)


@numba.njit(nogil=True, cache=True)
def _total_reach(reach: Floats, columns: Indices, floor: float) -> Floats:
    """Sum, for each centre, the peaks of its profile above `floor`."""
    totals = np.zeros(len(columns))
    count = len(reach)
    for center in range(len(columns)):
        for row in range(count):
            peak = reach[row, columns[center, row]]
            step = 1
            while peak > floor and step < _APART:
                before, after = (row - step) % count, (row + step) % count
                if (
                    reach[before, columns[center, before]] >= peak
                    or reach[after, columns[center, after]] > peak
                ):
                    peak = floor
                step += 1
            totals[center] += max(peak - floor, 0.0)
    return totals
