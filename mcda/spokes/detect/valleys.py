"""Compare a peak with the valley beside it, in one plane through the centre.

Points near the plane are counted by their angle within it. Where a cloud has no preferred
direction in that plane, the counts in two wedges are in proportion to the wedges' angles, in any
dimension and whatever the tails. One half of the points chooses the wedges, the other tests them.

Any real cloud is slightly uneven, so a spoke must also be more than a corner or a slight oval.
Either it has a high contrast, or it has a low one that remains without its outermost points.
"""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc, stdtr

from mcda.arrays import Floats, Indices, Mask
from mcda.spokes.detect.shards import Ranked

Counts = NDArray[np.int32]

# A high contrast is 1.5 + 2φ times as many points beyond some radius as a valley φ radians away
# has beyond 1/√2 of that radius. A square's corners have 1 + 2φ. It is capped.
HIGH_CONTRAST, MOST_CONTRAST = 1.5, 2.8
# A low one is 1.15 + 2φ², which an ellipse of 1.5 to 1 does not reach.
LOW_CONTRAST = 1.15
# Radial levels are a factor of √2 apart. Level 0 takes every point.
LEVELS, PROPOSAL_LEVEL = 11, 6
# A triangle's corners, the longest of any even shape, start two levels below their tips.
CORNER_LEVELS = 2
# Each slab about the plane is twice as thick as the one before, and the last takes every point.
SLABS = 6
# Angles are binned by the leading bits of 1 - cos: four bins each time the angle doubles.
BINS, _LAST_CODE = 58, 253
_CODES = np.arange(_LAST_CODE - BINS + 1, _LAST_CODE + 1, dtype=np.int32)
EDGES = np.arccos(1 - (_CODES << 22).view(np.float32).astype(np.float64))
"""The upper edge of each bin. The last is 76°, and points beyond it are not counted."""
# In standard errors: no other wedges are sought once a contrast is this clear.
CLEAR_SCORE = 7.0
# A wedge narrower than the spacing of its points would take a row of a lattice for a spoke.
LEAST_ANGLE_TIMES_COUNT = 0.75


class Valley(NamedTuple):
    """The best comparison on one side of a peak. Angles are radians from the peak.

    The contrast exceeds what a spoke needs by `score` standard errors in the choosing half, and by
    `margin` in both. `p_value` is from the other half, for there being no contrast at all. `share`
    of the points lie in the peak's wedge beyond the radius `floor`, from which it stands out.
    """

    score: float
    margin: float = 0.0
    p_value: float = 1.0
    half_width: float = 0.0
    start: float = 0.0
    share: float = 0.0
    floor: float = 0.0


class _Choice(NamedTuple):
    """Levels from `level` up to `top`; the peak's bins up to `peak`; the valley's after `start`."""

    score: float
    slab: int
    level: int
    peak: int
    start: int
    stop: int
    top: int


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
        self, pool: Ranked, along: Floats, is_own: Mask, radius: float, spread: float, finest: float
    ) -> None:
        self.along, self.is_own, self.groups = along, is_own, pool.groups
        self.radius, self.reaches = radius, pool.radii / radius
        self.edges = EDGES[min(int(EDGES.searchsorted(finest)), BINS - 12) :]
        self.slabs = 0.5 * np.tan(min(spread, 1.0)) * _DOUBLINGS

    def valleys(self, across: Floats, limits: tuple[float, ...], least: float) -> list[Valley]:
        """Find the valley on the positive side of `across`, and given two limits, the other too.

        If one scores no more than `least`, the list is of one valley with no score.
        """
        bins = len(self.edges)
        cells = _cells(self.along, across, self.reaches, bins, self.slabs[0] ** -2)
        counts = _count(cells, across, self.is_own, bins)
        found = []
        for side, limit in enumerate(limits):
            choice = _Choice(
                *_choose(counts[0, 2], counts[0, side], self.edges, self.slabs, limit, least)
            )
            if choice.score <= least:
                return [Valley(0.0)]
            valley = self._test(choice, counts[:, 2, choice.slab], counts[:, side, choice.slab])
            if self.groups is not None:
                p_value = self._test_groups(choice, cells, (across < 0) == side, self.groups)
                valley = valley._replace(p_value=max(valley.p_value, p_value))
            found.append(valley)
        return found

    def _test(self, choice: _Choice, highs: Counts, lows: Counts) -> Valley:
        """An exact binomial test on the held-out half. Tables are by half, level and angle."""
        score, _, level, peak, start, stop, top = choice
        edges, is_low = self.edges, top < LEVELS
        high, low = highs[:, :, peak], lows[:, :, stop] - lows[:, :, start]
        if is_low:
            high, low = high - high[:, top, None], low - low[:, top, None]
        even = self._even_odds(choice)
        held_high, held_low = int(high[1, level]), int(low[1, level])
        p_value = bdtrc(held_high - 1, held_high + held_low, even / (1 + even)) if held_high else 1
        odds = even * _needed(edges[start], edges[stop], is_low)
        below = low[:, level if is_low else max(level - 1, 0)].tolist()
        high, low = (high[0] + high[1]).tolist(), (low[0] + low[1]).tolist()
        margin = _score(float(high[level]), float(sum(below)), odds)
        # The choosing half must not make up for a held-out half that is clearly short of it.
        margin *= _score(float(held_high), float(below[1]), odds) > -2
        while level and high[level - 1] - high[level] >= odds * (low[level - 1] - low[level]):
            level -= 1
        floor = self.radius * 2 ** ((level - PROPOSAL_LEVEL) / 2) if level else 0.0
        share = high[level] / len(self.along)
        return Valley(score, margin, p_value, edges[peak], edges[start], share, floor)

    def _test_groups(self, choice: _Choice, cells: Counts, is_side: Mask, groups: Indices) -> float:
        """Student's test that the held-out groups favour the peak, each counting once."""
        cells, is_side, is_own = cells[1::2], is_side[1::2], self.is_own[1::2]
        layer, angle = np.divmod(cells, len(self.edges))
        slab, level = np.divmod(layer, LEVELS)
        counts = (
            (cells >= 0) & (slab <= choice.slab) & (level >= choice.level) & (level < choice.top)
        )
        high = counts & is_own & (angle <= choice.peak)
        low = counts & is_side & (angle > choice.start) & (angle <= choice.stop)
        excess = np.bincount(groups[1::2], high - self._even_odds(choice) * low)
        excess = excess[np.bincount(groups[1::2]) > 0]
        if len(excess) < 2:
            return 1.0
        error = max(excess.std(ddof=1), 1e-9) / np.sqrt(len(excess))
        return stdtr(len(excess) - 1, -excess.mean() / error)

    def _even_odds(self, choice: _Choice) -> float:
        return 2 * self.edges[choice.peak] / (self.edges[choice.stop] - self.edges[choice.start])


_DOUBLINGS = np.append(2.0 ** np.arange(SLABS - 1), np.inf)


@numba.njit(nogil=True, cache=True)
def _needed(start: float, stop: float, is_low: bool) -> float:
    """The contrast that a spoke needs with a valley between these angles."""
    angle = (start + stop) / 2
    return LOW_CONTRAST + 2 * angle**2 if is_low else min(HIGH_CONTRAST + 2 * angle, MOST_CONTRAST)


@numba.njit(inline="always")
def _bits(value: float) -> int:
    """A float's bits grow as its logarithm, and cost nothing to take."""
    return int(np.float32(abs(value)).view(np.int32))


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _cells(along: Floats, across: Floats, reaches: Floats, bins: int, thinness: float) -> Counts:
    """Number each point's slab, level and angle, or give -1 if its angle is beyond the last."""
    cells = np.empty(len(along), np.int32)
    for i in range(len(along)):
        square = along[i] * along[i] + across[i] * across[i] + 1e-300
        angle = _bits(1 - along[i] / np.sqrt(square)) >> 22
        tilt = _bits((1 - square) / square * thinness) >> 23
        slab = min(max((tilt - 125) >> 1, 0), SLABS - 1)
        level = (_bits(reaches[i] * reaches[i]) >> 23) - 127 + PROPOSAL_LEVEL
        layer = slab * LEVELS + min(max(level, 0), LEVELS - 1)
        cell = layer * bins + max(angle - _LAST_CODE + bins, 0)
        cells[i] = cell if angle < _LAST_CODE else -1
    return cells


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _count(cells: Counts, across: Floats, is_own: Mask, bins: int) -> Counts:
    """Count by half, kind, slab, level and angle: within the slab and angle, beyond the level.

    The kinds are the points on either side of the peak, and its own points on both.
    """
    tables = np.zeros((6, SLABS * LEVELS * bins), np.int32)
    for i in range(len(cells)):
        if cells[i] >= 0:
            tables[3 * (i & 1) + (across[i] < 0), cells[i]] += 1
            tables[3 * (i & 1) + 2, cells[i]] += is_own[i]
    beyond = np.empty(bins, np.int32)
    for table in tables.reshape(6, SLABS, LEVELS, bins):
        for slab in range(SLABS):
            beyond[:] = 0
            for level in range(LEVELS - 1, -1, -1):
                row, thinner, within = table[slab, level], table[max(slab - 1, 0), level], 0
                for angle in range(bins):
                    within += row[angle]
                    beyond[angle] += within
                    row[angle] = beyond[angle] + (thinner[angle] if slab else 0)
    return tables.reshape(2, 3, SLABS, LEVELS, bins)


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _choose(
    highs: Counts, lows: Counts, edges: Floats, slabs: Floats, limit: float, least: float
) -> tuple[float, int, int, int, int, int, int]:
    """The `_Choice` that contrasts most, by Freeman and Tukey's binomial score."""
    best = (least, 0, 0, 0, 0, 0, 0)
    below = np.empty(len(edges))
    for is_low in (False, True):
        if best[0] >= CLEAR_SCORE:
            break
        for slab in range(SLABS - 1, -1, -1):
            # A thinner slab could slip off a ridge and see a valley where none is.
            end = min(limit, 2 * slabs[slab]) if slabs[slab] < 0.5 else limit
            if slab < SLABS - 1 and highs[slab, 0, -1] == highs[slab + 1, 0, -1]:
                continue
            for peak in range((len(edges) - 1) % 2, len(edges) - 1, 2):
                if edges[peak + 1] > end:
                    break
                top = _below_tip(highs[slab, :, peak]) if is_low else LEVELS
                for level in range(top):
                    high = highs[slab, level, peak] - (highs[slab, top, peak] if is_low else 0)
                    if high * edges[peak] < LEAST_ANGLE_TIMES_COUNT or 4 * high <= best[0] ** 2:
                        break
                    # The next level has the same points in the peak, and no more in a valley.
                    if level + 1 < top and highs[slab, level + 1, peak] == highs[slab, level, peak]:
                        continue
                    for start in range(peak, len(edges)):
                        below[start] = (
                            lows[slab, level, start] - lows[slab, top, start]
                            if is_low
                            else lows[slab, max(level - 1, 0), start]
                        )
                    score, start, stop = _deepest(high, below, edges, peak, end, is_low, best[0])
                    if score > best[0]:
                        best = (score, slab, level, peak, start, stop, top)
    return best


@numba.njit(nogil=True, cache=True)
def _below_tip(beyond: Counts) -> int:
    """The level below which a wedge's points are not those of a corner."""
    tip = LEVELS - 1
    while tip and beyond[tip] < 3 + beyond[0] // 200:
        tip -= 1
    return max(tip - CORNER_LEVELS + 1, 0)


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _deepest(
    high: int, below: Floats, edges: Floats, peak: int, end: float, is_low: bool, least: float
) -> tuple[float, int, int]:
    """The score and the bins of the best valley for one wedge, if it scores above `least`."""
    best = (least, 0, 0)
    wedge = 2 * edges[peak]
    for start in range(peak, len(edges) - 1, 2):
        for bins in (1, 2, 3, 5, 8, 16):
            stop = min(start + bins, len(edges) - 1)
            if edges[stop] > end:
                break
            # One more point keeps a narrow, chance gap from winning.
            low, gap = below[stop] - below[start] + 1, edges[stop] - edges[start]
            needed = _needed(edges[start], edges[stop], is_low)
            # No score exceeds that of any contrast at all, whose bound needs no root.
            bar = max(best[0] ** 2 * (gap + wedge) / 4 + low * wedge, low * wedge * needed)
            if high * gap >= max(LEAST_ANGLE_TIMES_COUNT, bar):
                # The held-out half tests for any contrast, which full wedges show best.
                excess = _score(high, low, wedge * needed / gap)
                score = min(1.5 * excess, (excess + _score(high, low, wedge / gap)) / 2)
                if score > best[0]:
                    best = (score, start, stop)
    return best


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _score(high: float, low: float, odds: float) -> float:
    """Freeman and Tukey's standard score, for `high` being more than `odds` times `low`."""
    return 2 * (np.sqrt(high) - np.sqrt(odds * low)) / np.sqrt(1 + odds)
