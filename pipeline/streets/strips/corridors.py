"""Prepare a plane for the spoke finder: one point for each direction, as far out as is clear.

A filled direction is a plateau of the paper's median radius, and a filled plane has the same radius
everywhere. So a corridor's length counts only as far as it is fuller than both of its flanks.
Corridors are measured once, for all bearings and sideways offsets, and any centre looks them up.
"""

from functools import lru_cache
from typing import NamedTuple

import numba
import numpy as np

from mcda.arrays import Floats, Indices
from pipeline.streets.strips.model import FLANK, MAX_SHIFT, Samples, Sought, Strip, Votes

BEARINGS = np.radians(np.arange(0.0, 360.0, 3.0))
_RIGHT = np.array([np.cos(BEARINGS), -np.sin(BEARINGS)])
# Corridors are tried at these sideways offsets from the origin.
_STEP = 0.5
_SIDEWAYS = int((MAX_SHIFT + 1) / _STEP)
_OFFSETS = np.arange(-_SIDEWAYS, _SIDEWAYS + 1) * _STEP
_FLANK_COLUMNS = int(FLANK / _STEP)
# Ratios between the widths tried, and between the lengths; the fit refines both.
_WIDER, _LONGER = 1.3, 1.45
# A contrast seen in this many observations is believed by half.
_HALF_BELIEF = 4.0
# The fuller flank counts for more, so that the edge of a field makes a poor corridor.
_FULLER_FLANK = 0.65
# What a corridor loses for its holes, and for a doubtful reading, as parts of its length.
_HOLE_COST, _DOUBT_COST = 0.7, 0.3
# Arms may be staggered: a corridor counts for a centre that it misses, up to this distance.
_SLACK = 5.0
_EASING = 1 - ((_OFFSETS[:, None] - _OFFSETS) / _SLACK) ** 2


class Corridors(NamedTuple):
    """The best corridor at each bearing (row) and offset (column).

    `reach` is its length times how clear it is. `shape` holds its width, length and reading.
    `eased` is the best reach at or near each offset.
    """

    reach: Floats
    shape: Floats
    eased: Floats

    def radii(self, center: Floats) -> Floats:
        """How far the plane is clear from a centre, at each of `BEARINGS`."""
        return self.eased[np.arange(len(BEARINGS)), columns_of(center)]

    def strip(self, center: Floats, row: int) -> Strip:
        """The corridor that gives a centre its radius at one of `BEARINGS`."""
        column = np.argmax(self.reach[row] * _EASING[columns_of(center)[row]])
        width, length, reading = self.shape[row, column].tolist()
        offset = _OFFSETS[column] - center @ _RIGHT[:, row]
        return Strip(float(BEARINGS[row]), float(offset), width, length, int(reading))


def columns_of(centers: Floats) -> Indices:
    """For each centre, the column of the corridor through it at each bearing."""
    steps = np.rint(centers @ _RIGHT / _STEP).astype(np.int64)
    return np.minimum(np.maximum(steps + _SIDEWAYS, 0), 2 * _SIDEWAYS)


def measure_corridors(samples: Samples, sought: Sought) -> Corridors:
    """Find the clearest corridor along every ray that passes near the origin."""
    halves, ends = _sizes(sought)
    columns = 2 * (_SIDEWAYS + halves[-1] + _FLANK_COLUMNS) + 1
    sums = np.zeros((len(BEARINGS), len(ends) - 1, columns, 2 * len(samples.doubts)), np.float32)
    votes = samples.votes.reshape(len(samples.x), sums.shape[3])
    _bin_across(samples.x, samples.y, votes, _RIGHT, ends, sums)
    reach = np.zeros((len(BEARINGS), len(_OFFSETS)))
    shape = np.full((*reach.shape, 3), (sought.narrowest, sought.shortest, 0.0))
    running = np.empty((3, columns))
    _score(sums, ends[1:], halves, _DOUBT_COST * samples.doubts, running, reach, shape)
    return Corridors(reach, shape, (reach.T[:, None] * _EASING[:, :, None]).max(axis=0).T.copy())


@lru_cache(maxsize=64)
def _sizes(sought: Sought) -> tuple[Indices, Floats]:
    """The half-widths to try, in columns, and the distances at which stretches begin and end."""
    halves = np.rint(_ladder(sought.narrowest, sought.widest, _WIDER) / (2 * _STEP))
    ends = np.append(sought.hub, _ladder(sought.shortest, sought.radius, _LONGER))
    return np.array(sorted({max(int(half), 1) for half in halves})), ends


def _ladder(low: float, high: float, ratio: float) -> Floats:
    return np.geomspace(low, high, int(np.ceil(np.log(high / low) / np.log(ratio))) + 1)


@numba.njit(nogil=True, cache=True)
def _bin_across(
    x: Floats, y: Floats, votes: Votes, right: Floats, ends: Floats, sums: Votes
) -> None:
    """Add the votes up by bearing, stretch and column. A line serves two opposite bearings."""
    opposite, middle = len(sums) // 2, sums.shape[2] // 2
    for row in range(opposite):
        cosine, sine = right[0, row], -right[1, row]
        for i in range(len(x)):
            across = (x[i] * cosine - y[i] * sine) / _STEP + middle
            along = x[i] * sine + y[i] * cosine
            if 0 <= across < 2 * middle and ends[0] < abs(along) <= ends[-1]:
                stretch = 0
                while abs(along) > ends[stretch + 1]:
                    stretch += 1
                side = row if along > 0 else row + opposite
                column = int(across) + 1 if along > 0 else 2 * middle - int(across)
                # Unsigned, so that the compiler need not allow for negative indices.
                cell = np.uint32(side), np.uint32(stretch), np.uint32(column)
                for k in range(0, votes.shape[1], 2):
                    sums[cell[0], cell[1], cell[2], k] += votes[i, k]
                    sums[cell[0], cell[1], cell[2], k + 1] += votes[i, k + 1]


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _score(
    sums: Votes,
    lengths: Floats,
    halves: Indices,
    handicaps: Floats,
    running: Floats,
    reach: Floats,
    shape: Floats,
) -> None:
    """Try every reading, length and width, from running sums across and along each bearing."""
    columns, seen, filled, beside = sums.shape[2], running[0], running[1], running[2]
    for row in range(len(sums)):
        for reading in range(len(handicaps)):
            for stretch in range(len(lengths)):
                total = on = 0.0
                for column in range(columns):
                    total += sums[row, stretch, column, 2 * reading]
                    on += sums[row, stretch, column, 2 * reading + 1]
                    seen[column] = total + (seen[column] if stretch else 0.0)
                    filled[column] = on + (filled[column] if stretch else 0.0)
                for start in range(columns - _FLANK_COLUMNS):
                    stop = start + _FLANK_COLUMNS
                    beside[start] = (filled[stop] - filled[start] + 0.5) / (
                        seen[stop] - seen[start] + 1
                    )
                for half in halves:
                    for column in range(reach.shape[1]):
                        # Unsigned, so that the compiler need not allow for negative indices.
                        edge = np.uint32(columns // 2 + column - _SIDEWAYS - half - _FLANK_COLUMNS)
                        left = np.uint32(edge + _FLANK_COLUMNS)
                        right = np.uint32(left + 2 * half)
                        total, on = seen[right] - seen[left], filled[right] - filled[left]
                        first, second = beside[edge], beside[right]
                        flanks = min(first, second) + _FULLER_FLANK * abs(first - second)
                        gain = on - total * flanks - _HOLE_COST * (total - on)
                        clear = gain / (total + _HALF_BELIEF) - handicaps[reading]
                        if lengths[stretch] * clear > reach[row, column]:
                            reach[row, column] = lengths[stretch] * clear
                            shape[row, column, 0] = 2 * half * _STEP
                            shape[row, column, 1] = lengths[stretch]
                            shape[row, column, 2] = reading
