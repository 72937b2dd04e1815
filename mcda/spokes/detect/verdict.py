"""Judge one proposal: is there a significant valley on every side of it?

The sides tested are those where a valley is least likely: towards the nearest peaks already kept,
and both ways along any ridge that the proposal lies on.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np

from mcda.arrays import Floats, Mask
from mcda.spokes.detect.propose import Proposal
from mcda.spokes.detect.shards import Ranked, Shard
from mcda.spokes.detect.sharpen import blur_of
from mcda.spokes.detect.valleys import CLEAR_SCORE, Valley, Wedges
from mcda.spokes.detect.whitening import Whitened, whiten

# A proposal that the choosing half scores below the first is dropped. Below the second it is not
# tested, and so spends no significance. From the third, chance proposals are rare.
LEAST_SCORE, TESTED_SCORE, LIKELY_SCORE = 1.5, 2.0, 4.0
# With less than this on some of the points, a proposal is not judged on more.
PROMISING_SCORE = 2.5
# The whitened frame serves where the cloud's ellipse has this share of an even density, or more.
LEAST_DENSITY = 2 / 3
MEMBERS = 64
NEAREST_PEAKS, NEAR_COSINE = 4, -0.2
# A ridge's course is taken from these many of the shard's nearest directions.
RIDGE_POINTS = (32, 128, 512)
# Two sides with a greater cosine than this are one.
SAME_COURSE = 0.98


class Peak(NamedTuple):
    """A verified proposal.

    `half_width` and `reach`, where its nearest valley starts, are radians. It holds roughly `share`
    of the points, and stands out beyond the radius `floor`. `margin` is that of its weakest valley.
    """

    proposal: Proposal
    p_value: float
    half_width: float
    reach: float
    share: float
    floor: float
    margin: float

    def members(self, ranked: Ranked) -> Ranked:
        """A few dozen points that are mostly the peak's own, by rank."""
        directions, radii, _ = few = ranked.thinned(MEMBERS, self.share)
        cosines = np.where(radii > self.floor, directions @ self.proposal.direction, -1)
        return few.take(np.sort(np.argsort(-cosines)[: max(int(0.8 * self.share * len(radii)), 4)]))


class Judged:
    """Points to judge proposals on, and the same in the whitened frame if that is needed."""

    def __init__(self, ranked: Ranked) -> None:
        self.ranked = ranked

    @cached_property
    def whitened(self) -> Whitened:
        return whiten(self.ranked)

    @cached_property
    def facing(self) -> Judged:
        """Every point in the held-out half, and its mirror image in the choosing half."""
        doubled = self.ranked.take(np.arange(2 * len(self.ranked.radii)) // 2)
        doubled.directions[::2] *= -1
        return Judged(doubled)


class Trial(NamedTuple):
    """A proposal from `shard`, and the factors on its p-value if it is doubtful or likely."""

    proposal: Proposal
    view: Judged
    shard: Shard
    multiplicities: list[int]


class Verdict(NamedTuple):
    """The score is that of the peak's weakest side."""

    peak: Peak
    score: float


def judge(trial: Trial, others: Floats) -> Verdict | None:
    """Give the verdict of the frame that the choosing half prefers, if it is worth a test."""
    verdict = _verdict(trial.proposal, trial.shard, trial.view.ranked, others)
    if verdict and verdict.score < CLEAR_SCORE:
        verdict = max(verdict, _whitened_verdict(trial, others) or verdict, key=lambda v: v.score)
    return corrected(verdict, trial.multiplicities)


def corrected(verdict: Verdict | None, multiplicities: list[int]) -> Verdict | None:
    if verdict is None or verdict.score < TESTED_SCORE:
        return None
    p_value = verdict.peak.p_value * multiplicities[int(verdict.score >= LIKELY_SCORE)]
    return verdict._replace(peak=verdict.peak._replace(p_value=p_value))


def _whitened_verdict(trial: Trial, others: Floats) -> Verdict | None:
    white = trial.view.whitened
    proposal, stretch = white.proposal(trial.proposal)
    # Across the cloud, whitening would stretch an even background into a spoke.
    if stretch > LEAST_DENSITY ** (-1 / len(white.matrix)):
        return None
    verdict = _verdict(proposal, trial.shard, white.ranked, white.directions(others))
    if verdict is None:
        return None
    _, p_value, *angles, share, floor, margin = verdict.peak
    half_width, reach = np.arctan(np.tan(angles) * trial.proposal.spread / proposal.spread)
    peak = Peak(trial.proposal, p_value, half_width, reach, share, floor / stretch, margin)
    return verdict._replace(peak=peak)


def _verdict(proposal: Proposal, shard: Shard, ranked: Ranked, others: Floats) -> Verdict | None:
    """Judge on ever more points, until the choosing half is clear or finds a side flat."""
    pools, near = list(shard.pools(ranked)), shard.surroundings(ranked)
    # Most outer proposals fail among their surroundings, which are far fewer points.
    for pool in [near, *pools] if 4 * len(near.radii) < len(pools[0].radii) else pools:
        valleys = []
        for valley in _all_sides(proposal, shard.points(ranked), pool, others):
            if valley.score < LEAST_SCORE:
                return None
            valleys.append(valley)
        scores, margins, p_values, half_widths, starts, shares, floors = zip(*valleys, strict=True)
        if pool is not near and not PROMISING_SCORE <= min(scores) < CLEAR_SCORE:
            break
    half_width = sorted(half_widths)[(len(valleys) - 1) // 2]
    peak = Peak(
        proposal, max(p_values), half_width, min(starts), min(shares), max(floors), min(margins)
    )
    return Verdict(peak, min(scores))


def _all_sides(proposal: Proposal, shard: Ranked, pool: Ranked, others: Floats) -> Iterator[Valley]:
    direction, spread, radius = proposal
    near = near_peaks(direction, others)
    along = pool.directions @ direction
    is_own = _is_nearest(pool.directions, along, near)
    wedges = Wedges(pool, along, is_own, radius, spread, 0.25 * blur_of(proposal))
    tested: list[Floats] = []

    def is_new(course: Floats) -> bool:
        return all(course.dot(other) <= SAME_COURSE for other in tested)

    for other in near[:NEAREST_PEAKS]:
        angle = np.arccos(cosine := min(other @ direction, 1 - 1e-12))
        if is_new(tangent := (other - cosine * direction) / np.sin(angle)):
            tested.append(tangent)
            yield from wedges.valleys(pool.directions @ tangent, (angle,), LEAST_SCORE)
    for course in _ridge_courses(shard, direction):
        if ways := list(filter(is_new, (course, -course))):
            tested += ways
            yield from wedges.valleys(pool.directions @ ways[0], (np.pi,) * len(ways), LEAST_SCORE)


@numba.njit(nogil=True, cache=True, fastmath=True)
def _is_nearest(directions: Floats, along: Floats, others: Floats) -> Mask:
    """Which directions are ahead of a peak, at the cosines `along`, and no nearer to the others."""
    is_nearest = along > 0
    for i in range(len(along)):
        for k in range(len(others)):
            if not is_nearest[i]:
                break
            cosine = 0.0
            for j in range(others.shape[1]):
                cosine += directions[i, j] * others[k, j]
            is_nearest[i] = cosine <= along[i]
    return is_nearest


def near_peaks(direction: Floats, others: Floats) -> Floats:
    """The other peaks that could lend points to this one, nearest first."""
    cosines = others @ direction
    return others[np.argsort(-cosines)[: np.count_nonzero(cosines > NEAR_COSINE)]]


def _ridge_courses(shard: Ranked, direction: Floats) -> Iterator[Floats]:
    """The tangents along which the nearby directions spread most, widest view first."""
    if len(direction) == 2:
        yield np.array([-direction[1], direction[0]])
        return
    cosines = shard.directions @ direction
    ahead = np.flatnonzero(cosines > 0)
    nearest = ahead[np.argsort(-cosines[ahead])[: RIDGE_POINTS[-1]]]
    tangents = shard.directions.take(nearest, axis=0) - cosines[nearest, None] * direction
    own = direction[:, None] * direction
    for count in sorted({min(count, len(tangents)) for count in RIDGE_POINTS}, reverse=True):
        yield np.linalg.eigh(tangents[:count].T @ tangents[:count] - own)[1][:, -1]
