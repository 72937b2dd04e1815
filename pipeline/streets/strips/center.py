"""The centre of strips: first where corridors reach furthest, then where the midlines meet.

The geometric median will not do, as it slides down the stem of a T.
"""

import math
from functools import cache

import numba
import numpy as np

from mcda.arrays import Floats, Indices
from pipeline.streets.strips.corridors import Corridors, columns_of
from pipeline.streets.strips.model import MAX_SHIFT, Sought, Strip

# Standard deviations: of the rough centre, and of real midlines about their common centre.
_ROUGH, _MISS = 3.0, 0.8
# A centre `MAX_SHIFT` from the rough one must be better by this part.
_SHIFT_COST = 0.2
# In a small disc the centre moves at most this part of the radius.
_MAX_SHIFT_PART = 0.4
# Peaks fewer than this many bearings apart are one.
_PEAK_WIDTH = 10


def best_center(corridors: Corridors, sought: Sought, floor: float) -> Floats:
    """The point whose corridors reach furthest in all, beyond `floor` each."""
    centers, trust, columns = _candidates(int(min(MAX_SHIFT, _MAX_SHIFT_PART * sought.radius)))
    totals = np.zeros(len(centers))
    _add_peaks(corridors.eased, columns, floor, totals)
    return centers[np.argmax(totals * trust)]


def recenter(center: Floats, strips: list[Strip]) -> tuple[Floats, list[Strip]]:
    """Move the centre to where the likely strips' midlines meet, and measure offsets from there.

    Along a lone street it stays level with the origin, and with no strips it returns there.
    """
    likely = [strip for strip in strips if strip.odds > 0] or strips
    bearings = np.array([strip.bearing for strip in likely])
    normals = np.column_stack([np.cos(bearings), -np.sin(bearings)])
    offsets = normals @ center + [strip.offset for strip in likely]
    weighted = normals.T / [_MISS**2 + strip.offset_error**2 for strip in likely]
    met = np.linalg.solve(weighted @ normals + np.eye(2) / _ROUGH**2, weighted @ offsets)
    met /= max(1.0, math.hypot(*met) / (MAX_SHIFT + 1))
    return met, [s._replace(offset=s.offset - s.offset_of(met - center)) for s in strips]


@cache
def _candidates(limit: int) -> tuple[Floats, Floats, Indices]:
    """Centres a metre apart, nearest first, so that a tie goes to the least shift."""
    centers = np.indices((2 * limit + 1,) * 2, float).reshape(2, -1).T - limit
    shifts = np.hypot(*centers.T)
    near = np.argsort(shifts, kind="stable")[: np.sum(shifts <= limit)]
    trust = 1 - _SHIFT_COST * (shifts[near] / MAX_SHIFT) ** 2
    return centers[near], trust, columns_of(centers[near])


@numba.njit(nogil=True, cache=True)
def _add_peaks(reach: Floats, columns: Indices, floor: float, totals: Floats) -> None:
    count = len(reach)
    for center in range(len(columns)):
        for row in range(count):
            peak = reach[row, columns[center, row]]
            step = 1
            while peak > floor and step < _PEAK_WIDTH:
                before, after = (row - step) % count, (row + step) % count
                if (
                    reach[before, columns[center, before]] >= peak
                    or reach[after, columns[center, after]] > peak
                ):
                    peak = floor
                step += 1
            totals[center] += max(peak - floor, 0.0)
