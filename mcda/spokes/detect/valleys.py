"""Compare a peak with the valley beside it, in one plane through the centre.

Points near the plane are counted by their angle within it. Where a cloud has no preferred
direction in that plane, the counts in two wedges are in proportion to the wedges' angles, in any
dimension and whatever the tails. One half of the points chooses the wedges, the other tests them.
"""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from mcda.arrays import Floats, Mask

Counts = NDArray[np.int32]

# A spoke has over 1.5 + 2φ times as many points beyond some radius as a valley φ radians away has
# beyond 1/√2 of that radius. The corners of a square or a cube fall short of that. It is capped.
CONTRAST, CONTRAST_A_RADIAN, MOST_CONTRAST = 1.5, 2.0, 2.8
# Radial levels are a factor of √2 apart. Level 0 takes every point.
LEVELS, PROPOSAL_LEVEL = 9, 6
# Each slab about the plane is twice as thick as the one before, and the last takes every point.
SLABS = 6
# Angles are binned by the leading bits of 1 - cos: four bins each time the angle doubles.
BINS, _LAST_CODE = 58, 253
_CODES = np.arange(_LAST_CODE - BINS + 1, _LAST_CODE + 1, dtype=np.int32)
EDGES = np.arccos(1 - (_CODES << 22).view(np.float32).astype(np.float64))
"""The upper edge of each bin. The last is 76°, and points beyond it are not counted."""
FAINT_SCORE, PLAIN_MARGIN = 6.0, 2.0
# A wedge narrower than the spacing of its points would take a row of a lattice for a spoke.
LEAST_ANGLE_TIMES_COUNT = 0.75


class Valley(NamedTuple):
    """The best comparison on one side of a peak. Angles are radians from the peak.

    The contrast exceeds what a spoke needs by `score` standard errors in the choosing half, and by
    `margin` in both. `p_value` is from the other half, for there being no contrast at all. `share`
    of the points lie in the peak's wedge, and it stands out only beyond the radius `floor`.
    """

    score: float
    margin: float = 0.0
    p_value: float = 1.0
    half_width: float = 0.0
    start: float = 0.0
    share: float = 0.0
    floor: float = 0.0


class Wedges:
    """The points about a peak, ready to be counted in any plane through it.

    Parameters
    ----------
    along : (N,) array
        The cosine of each point's angle from the peak.
    is_own : (N,) array
        Only these points count for the peak, so that it cannot borrow another's.
    radius, spread, finest : float
        The peak's rough radius and angular radius, and the least angle of interest.
    """

    def __init__(
        self,
        along: Floats,
        radii: Floats,
        is_own: Mask,
        radius: float,
        spread: float,
        finest: float,
    ) -> None:
        self.along, self.reaches, self.is_own = along, radii / radius, is_own
        self.floors = radius * 2.0 ** ((np.arange(LEVELS) - PROPOSAL_LEVEL) / 2)
        self.floors[0] = 0
        self.edges = EDGES[min(int(np.searchsorted(EDGES, finest)), BINS - 12) :]
        self.slabs = 0.5 * np.tan(min(spread, 1.0)) * 2.0 ** np.arange(SLABS)
        self.slabs[-1] = np.inf

    def valleys(self, across: Floats, limits: tuple[float, ...]) -> list[Valley]:
        """Find the valley on the positive side of `across`, and given two limits, the other too."""
        bins, thinness = len(self.edges), self.slabs[0] ** -2
        counts = _count(self.along, across, self.is_own, self.reaches, bins, thinness)
        return [self._valley(counts[:, 2], counts[:, side], end) for side, end in enumerate(limits)]

    def _valley(self, highs: Counts, lows: Counts, limit: float) -> Valley:
        valley = self._best(highs, lows, limit)
        if 0 < valley.score < FAINT_SCORE:
            # A short spoke stands out better without the background that lies beyond its end.
            inner = self._best(_inner(highs), _inner(lows), limit)
            valley = inner if inner.score > valley.score else valley
        if valley.floor:
            # Other wedges may show it among all the points, and then all should refine it.
            whole = self._best(highs[:, :, :1].copy(), lows[:, :, :1].copy(), limit)
            if whole.margin > PLAIN_MARGIN:
                return whole._replace(
                    score=valley.score, margin=valley.margin, p_value=valley.p_value
                )
        return valley

    def _best(self, highs: Counts, lows: Counts, limit: float) -> Valley:
        edges = self.edges
        score, slab, level, peak, start, stop = _choose(highs[0], lows[0], edges, self.slabs, limit)
        if score <= 0:
            return Valley(0.0)
        high, low = highs[:, slab, :, peak], lows[:, slab, :, stop] - lows[:, slab, :, start]
        even = 2 * edges[peak] / (edges[stop] - edges[start])
        held_high, held_low = int(high[1, level]), int(low[1, level])
        p_value = bdtrc(held_high - 1, held_high + held_low, even / (1 + even)) if held_high else 1
        high, low, odds = (
            high[0] + high[1],
            low[0] + low[1],
            _needed(edges[start], edges[stop]) * even,
        )
        margin = (
            2 * (high[level] ** 0.5 - (odds * low[max(level - 1, 0)]) ** 0.5) / (1 + odds) ** 0.5
        )
        while level and high[level - 1] > odds * low[level - 1]:
            level -= 1
        share = high[level] / len(self.along)
        return Valley(score, margin, p_value, edges[peak], edges[start], share, self.floors[level])


def _inner(counts: Counts) -> Counts:
    """Leave out the points beyond √2 times the peak's radius."""
    return np.maximum(counts - counts[:, :, PROPOSAL_LEVEL + 1, None], 0)


@numba.njit(nogil=True, cache=True)
def _needed(start: float, stop: float) -> float:
    """The contrast that a spoke needs with a valley between these angles."""
    return min(CONTRAST + CONTRAST_A_RADIAN * (start + stop) / 2, MOST_CONTRAST)


@numba.njit(inline="always")
def _bits(value: float) -> int:
    """A float's bits grow as its logarithm, and cost nothing to take."""
    return int(np.float32(abs(value)).view(np.int32))


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _count(
    along: Floats, across: Floats, is_own: Mask, reaches: Floats, bins: int, thinness: float
) -> Counts:
    """Count by half, kind, slab, level and angle: within the slab and angle, beyond the level.

    The kinds are the points on either side of the peak, and its own points on both.
    """
    cells = np.empty(len(along), np.int32)
    for i in range(len(along)):
        square = along[i] * along[i] + across[i] * across[i] + 1e-300
        angle = _bits(1 - along[i] / np.sqrt(square)) >> 22
        tilt = _bits((1 - square) / square * thinness) >> 23
        slab = min(max((tilt - 125) >> 1, 0), SLABS - 1)
        level = (_bits(reaches[i] * reaches[i]) >> 23) - 127 + PROPOSAL_LEVEL
        cell = (slab * LEVELS + min(max(level, 0), LEVELS - 1)) * bins + max(
            angle - _LAST_CODE + bins, 0
        )
        cells[i] = cell if angle < _LAST_CODE else -1
    tables = np.zeros((6, SLABS * LEVELS * bins), np.int32)
    for i in range(len(along)):
        if cells[i] >= 0:
            tables[3 * (i & 1) + (across[i] < 0), cells[i]] += 1
            tables[3 * (i & 1) + 2, cells[i]] += is_own[i]
    for table in tables:
        for row in range(0, len(table), bins):
            for cell in range(row + 1, row + bins):
                table[cell] += table[cell - 1]
        for slab in range(SLABS):
            for cell in range(((slab + 1) * LEVELS - 1) * bins - 1, slab * LEVELS * bins - 1, -1):
                table[cell] += table[cell + bins]
        for cell in range(LEVELS * bins, len(table)):
            table[cell] += table[cell - LEVELS * bins]
    return tables.reshape(2, 3, SLABS, LEVELS, bins)


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _choose(
    highs: Counts, lows: Counts, edges: Floats, slabs: Floats, limit: float
) -> tuple[float, int, int, int, int, int]:
    """The slab, level and wedges that contrast most, by Freeman and Tukey's binomial score."""
    best = (0.0, 0, 0, 0, 0, 0)
    for slab in range(SLABS):
        # A thinner slab could slip off a ridge and see a valley where none is.
        end = min(limit, 2 * slabs[slab]) if slabs[slab] < 0.5 else limit
        for level in range(highs.shape[1]):
            below, before = lows[slab, max(level - 1, 0)], 0
            for peak in range(len(edges)):
                high = highs[slab, level, peak]
                if high * edges[peak] < LEAST_ANGLE_TIMES_COUNT:
                    continue
                if high == before or 4 * high <= best[0] ** 2:
                    continue
                before = high
                for start in range(peak, len(edges) - 1):
                    for bins in (1, 2, 3, 5, 8, 16):
                        stop = min(start + bins, len(edges) - 1)
                        low, gap = below[stop] - below[start], edges[stop] - edges[start]
                        wedge = _needed(edges[start], edges[stop]) * 2 * edges[peak]
                        is_wide = high * gap >= LEAST_ANGLE_TIMES_COUNT
                        if (
                            is_wide
                            and edges[stop] <= end
                            and 4 * high * gap > best[0] ** 2 * (gap + wedge)
                        ):
                            # One more point keeps a narrow, chance gap from winning.
                            excess = np.sqrt(high * gap) - np.sqrt((low + 1) * wedge)
                            score = 2 * excess / np.sqrt(gap + wedge)
                            if score > best[0]:
                                best = (score, slab, level, peak, start, stop)
    return best
