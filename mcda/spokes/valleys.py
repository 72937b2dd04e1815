"""Compare a peak with the valley beside it, in one plane through the centre.

Points near the plane are counted by their angle within it. Where a cloud has no preferred
direction in that plane, the counts in two wedges are in proportion to the wedges' angles, in any
dimension and whatever the tails. One half of the points chooses the wedges and the other tests them.
"""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from mcda.arrays import Floats

# A spoke has over twice as many points beyond some radius as its valley has beyond 1/√2 of that
# radius. The corners of a square fall just short of it.
CONTRAST = 2.0
# Radial levels are a factor of √2 apart. Level 0 takes every point.
LEVELS, PROPOSAL_LEVEL = 9, 6
# Each slab is twice as thick as the one before, and the last takes every point.
SLABS = 6
# Angles are binned by the leading bits of 1 - cos: four bins each time the angle doubles.
BINS = 60
_LAST_CODE = 2 * 127 + 1
EDGES = np.arccos(
    1 - ((np.arange(-BINS, 0, dtype=np.int32) + _LAST_CODE + 1) << 22).view("f4").astype(float)
)
"""The upper edge of each bin. The last is 120°, and points beyond it are not counted."""
WIDEST_PEAK = np.radians(61)
# A wedge narrower than the spacing of its points would take a row of a lattice for a spoke.
LEAST_ANGLE_TIMES_COUNT = 1.5


class Valley(NamedTuple):
    """The best comparison on one side of a peak. Angles are radians from the peak.

    `score` is the choosing half's contrast in standard errors, and `p_value` the other half's.
    `share` of the points lie in the peak's wedge, and it stands out only beyond the radius `floor`.
    """

    score: float
    p_value: float
    half_width: float
    start: float
    share: float
    floor: float


def radial_levels(radii: Floats, radius: float) -> tuple[NDArray[np.int8], Floats]:
    """Give the level of each of the descending `radii`, and where the levels about `radius` start."""
    floors = radius * 2.0 ** ((np.arange(LEVELS) - PROPOSAL_LEVEL) / 2)
    floors[0] = 0
    counts = np.diff(np.searchsorted(radii[::-1], floors), append=len(radii))
    return np.repeat(np.arange(LEVELS, dtype=np.int8)[::-1], counts[::-1]), floors


def find_valleys(
    along: Floats,
    across: Floats,
    levels: tuple[NDArray[np.int8], Floats],
    spread: float,
    finest: float,
    limits: tuple[float, ...],
) -> list[Valley]:
    """Find the valley towards `across`, and with a second limit the one away from it.

    `along` and `across` are the directions' coordinates in the plane. Each valley ends within its
    limit. `spread` is the peak's rough angular radius, and `finest` the least angle of interest.
    """
    first = min(int(np.searchsorted(EDGES, finest)), BINS - 12)
    edges = EDGES[first:]
    slabs = 0.5 * np.tan(min(spread, 1.0)) * 2.0 ** np.arange(SLABS)
    slabs[-1] = np.inf
    counts = _count(along, across, levels[0], first, 1 / slabs[0] ** 2)
    valleys = []
    for side, limit in enumerate(limits):
        score, slab, level, peak, start, stop = _choose(counts[0], side, edges, slabs, limit)
        if score <= 0:
            valleys.append(Valley(0.0, 1.0, 0.0, 0.0, 0.0, 0.0))
            continue
        high = counts[:, slab, :, 0, peak] + counts[:, slab, :, 1, peak]
        low = counts[:, slab, :, side, stop] - counts[:, slab, :, side, start]
        odds = CONTRAST * 2 * edges[peak] / (edges[stop] - edges[start])
        held_high, held_low = int(high[1, level]), int(low[1, max(level - 1, 0)])
        p_value = bdtrc(held_high - 1, held_high + held_low, odds / (1 + odds)) if held_high else 1
        high, low = high[0] + high[1], low[0] + low[1]
        while level and high[level - 1] > odds * low[level - 1]:
            level -= 1
        share = high[level] / len(along)
        valleys.append(Valley(score, p_value, edges[peak], edges[start], share, levels[1][level]))
    return valleys


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _count(
    along: Floats, across: Floats, levels: NDArray[np.int8], first: int, thinness: float
) -> NDArray[np.int32]:
    """Count by half, slab, level, side and angle: within the slab and angle, beyond the level."""
    bins = BINS - first
    cells = np.empty(len(along), np.int32)
    for i in range(len(along)):
        square = along[i] * along[i] + across[i] * across[i] + 1e-300
        angle = np.float32(abs(1 - along[i] / np.sqrt(square))).view(np.int32) >> 22
        angle = min(max(angle - _LAST_CODE + bins, 0), bins)
        tilt = np.float32(abs(1 - square) / square * thinness).view(np.int32) >> 23
        slab = min(max((tilt - 125) >> 1, 0), SLABS - 1)
        row = (((i & 1) * SLABS + slab) * LEVELS + levels[i]) * 2 + (across[i] < 0)
        cells[i] = row * (bins + 1) + angle
    flat = np.zeros(2 * SLABS * LEVELS * 2 * (bins + 1), np.int32)
    for cell in cells:
        flat[cell] += 1
    counts = flat.reshape(2, SLABS, LEVELS, 2, bins + 1)
    for half in range(2):
        for side in range(2):
            for slab in range(SLABS):
                for level in range(LEVELS - 1, -1, -1):
                    total = 0
                    for angle in range(bins):
                        total += counts[half, slab, level, side, angle]
                        outer = (
                            counts[half, slab, level + 1, side, angle] if level + 1 < LEVELS else 0
                        )
                        counts[half, slab, level, side, angle] = total + outer
            for slab in range(1, SLABS):
                for level in range(LEVELS):
                    for angle in range(bins):
                        counts[half, slab, level, side, angle] += counts[
                            half, slab - 1, level, side, angle
                        ]
    return counts


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _choose(
    counts: NDArray[np.int32], side: int, edges: Floats, slabs: Floats, limit: float
) -> tuple[float, int, int, int, int, int]:
    """The slab, level and wedges with the most significant contrast, by Freeman and Tukey's score."""
    best = (0.0, 0, 0, 0, 0, 0)
    for slab in range(SLABS):
        for level in range(LEVELS):
            for peak in range(len(edges)):
                high = counts[slab, level, 0, peak] + counts[slab, level, 1, peak]
                if edges[peak] > WIDEST_PEAK:
                    break
                if 4 * high <= best[0] ** 2 or 2 * high * edges[peak] < LEAST_ANGLE_TIMES_COUNT:
                    continue
                if (
                    peak
                    and high == counts[slab, level, 0, peak - 1] + counts[slab, level, 1, peak - 1]
                    and 2 * high * edges[peak - 1] >= LEAST_ANGLE_TIMES_COUNT
                ):
                    continue
                lows, wedge = counts[slab, max(level - 1, 0), side], CONTRAST * 2 * edges[peak]
                for start in range(peak, len(edges) - 1):
                    for bins in (1, 2, 4, 8, 16):
                        stop = min(start + bins, len(edges) - 1)
                        # A thinner slab could slip off a ridge and see a valley where none is.
                        if edges[stop] > limit or min(edges[stop], 1.0) > 2 * slabs[slab]:
                            break
                        low, gap = lows[stop] - lows[start], edges[stop] - edges[start]
                        if 4 * high * gap <= best[0] ** 2 * (gap + wedge):
                            continue
                        score = (
                            2 * (np.sqrt(high * gap) - np.sqrt(low * wedge)) / np.sqrt(gap + wedge)
                        )
                        if score > best[0]:
                            best = (score, slab, level, peak, start, stop)
    return best
