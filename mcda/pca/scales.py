"""Robust scales of projections, each with a test that rules out a low one without computing it.

A screen takes (C, N) projections and a floor for each row. It returns False only for rows whose
statistic is certainly below the floor.
"""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np

from mcda.arrays import Floats, Mask

# Croux and Rousseeuw's corrections of Qn for 2 to 9 values.
SMALL_QN_FACTORS = (0.400, 0.993, 0.514, 0.845, 0.612, 0.859, 0.670, 0.874)
# A smaller MAD counts as zero: the screen could not widen a bracket that had underflowed.
LEAST_FLOOR = 1e-300


class Scale(NamedTuple):
    """A statistic of N values, its screen, and the factor that suits it to N Gaussian values.

    `ceiling(values, slacks)` bounds the statistic of any values within `slacks` of these.
    """

    statistic: Callable[[Floats], float]
    screen: Callable[[Floats, Floats], Mask] | None
    factor: Callable[[int], float]
    seconds_per_value: float
    ceiling: Callable[[Floats, Floats], float] | None = None


def _mad(values: Floats) -> float:
    return float(np.median(np.abs(values - np.median(values))))


def _mad_ceiling(values: Floats, slacks: Floats) -> float:
    lows, highs, half = values - slacks, values + slacks, len(values) // 2
    least, most = np.partition(lows, half - 1)[half - 1], np.partition(highs, half)[half]
    return float(np.partition(np.maximum(highs - least, most - lows), half)[half])


def _root_sum_of_squares(values: Floats) -> float:
    return float(np.linalg.norm(values - values.mean()))


def _qn(values: Floats) -> float:
    """The k-th smallest gap between two values, by bisection on the bits of a float."""
    values = np.sort(values)
    low, high = 0, int(np.float64(abs(values[-1] - values[0])).view(np.int64))
    while low < high:
        middle = (low + high + 1) // 2
        if _qn_reaches(values, float(np.int64(middle).view(np.float64))):
            low = middle
        else:
            high = middle - 1
    return float(np.int64(low).view(np.float64))


def _qn_factor(count: int) -> float:
    if count < 10:
        return 2.21914446598508 * SMALL_QN_FACTORS[max(count - 2, 0)]
    return 2.21914446598508 * count / (count + (1.4 if count % 2 else 3.8))


def _screen_qn(projections: Floats, floors: Floats) -> Mask:
    return np.array(list(map(_qn_reaches, np.sort(projections, axis=1), floors, strict=True)))


@numba.njit(nogil=True, cache=True)
def _qn_reaches(ordered: Floats, floor: float) -> bool:
    """Whether fewer than Qn's k gaps are below `floor`."""
    half = len(ordered) // 2 + 1
    # A merge of two cursors, without a branch that the processor would have to guess.
    left, right, gaps = np.uint64(0), np.uint64(0), np.uint64(0)
    while right < np.uint64(len(ordered)) and floor > 0:
        close = np.uint64(ordered[right] - ordered[left] < floor)
        gaps += close * (right - left)
        right += close
        left += np.uint64(1) - close
    return bool(np.int64(gaps) < half * (half - 1) // 2)


@numba.njit(nogil=True, cache=True)
def _count_between(values: Floats, low: float, high: float) -> int:
    count = 0
    for i in range(len(values)):
        count += (values[i] > low) & (values[i] < high)
    return count


@numba.njit(nogil=True, cache=True)
def _screen_mad(projections: Floats, floors: Floats) -> Mask:
    """Close in on the median by counting, until most values are seen to lie within the floor."""
    possible = np.ones(len(projections), np.bool_)
    majority = projections.shape[1] // 2 + 1
    for row in range(len(projections)):
        if floors[row] <= 0:
            continue
        values, floor = projections[row], max(floors[row] * (1 - 1e-12), LEAST_FLOOR)
        # The points are centred, so the search starts from zero and widens only if it must.
        low, high = -floor / 16, floor / 16
        while -1e3 * floor < low and _count_between(values, low, np.inf) < majority:
            low *= 4
        while high < 1e3 * floor and _count_between(values, -np.inf, high) < majority:
            high *= 4
        if high - low >= 1e3 * floor:
            continue
        # An even number of values may have its middle pair on either side of a probe.
        above_low, below_high = high, low
        for _ in range(24):
            if _count_between(values, high - floor, low + floor) >= majority:
                possible[row] = False
                break
            if above_low - low > high - below_high:
                probe = (low + above_low) / 2
                if _count_between(values, probe, np.inf) >= majority:
                    low, below_high = probe, max(below_high, probe)
                else:
                    above_low = probe
            else:
                probe = (below_high + high) / 2
                if _count_between(values, -np.inf, probe) >= majority:
                    high, above_low = probe, min(above_low, probe)
                else:
                    below_high = probe
    return possible


SCALES = {
    "mad": Scale(_mad, _screen_mad, lambda count: 1.482602218505602, 1.5e-9, _mad_ceiling),
    "qn": Scale(_qn, _screen_qn, _qn_factor, 1.5e-8),
    "sd": Scale(_root_sum_of_squares, None, lambda count: max(count - 1, 1) ** -0.5, 0.0),
}
