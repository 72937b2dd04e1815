"""Keep the proposals that have a significant valley on every side, and merge the duplicates.

The sides tested are those where a valley is least likely: towards the nearest peaks already kept,
and both ways along any ridge that the proposal lies on.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numba
import numpy as np

from mcda.arrays import Floats, Mask
from mcda.spokes.detect.propose import Landscape, Proposal, proposal_at
from mcda.spokes.detect.shards import Ranked, Shard
from mcda.spokes.detect.valleys import CLEAR_SCORE, Valley, Wedges
from mcda.spokes.detect.whitening import Whitened, whiten
from mcda.threads import FEWEST_THREADED_ROWS, thread_count, thread_map

# A landscape is left after this many of its summits in a row have failed, and one more for each
# thousand points, as a large shard has more chance summits to outrank a faint spoke.
PATIENCE, MOST_PATIENCE = 4, 24
# A proposal that the choosing half scores below the first is dropped. Below the second it is not
# tested, and so spends no significance. From the third, chance proposals are rare.
LEAST_SCORE, TESTED_SCORE, LIKELY_SCORE = 1.5, 2.0, 4.0
# With less than this on some of the points, a proposal is not judged on more.
PROMISING_SCORE = 2.5
LEAST_MARGIN = 2.5
# A larger shard is for narrow spokes. Its proposals are costly to judge, so they are screened.
SCREENED_SHARD = 1 << 14
# Mean shift takes this many steps with each window, and narrows it down to this many points.
SHIFTS, FEWEST_IN_WINDOW = 4, 32
# The whitened frame serves where the cloud's ellipse has this share of an even density, or more.
LEAST_DENSITY = 2 / 3
MEMBERS = 64
# So many of the proposals that narrowly failed get a second chance.
NEAR_MISSES = 3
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


class _View:
    """Points to judge proposals on, and the same in the whitened frame if that is needed."""

    def __init__(self, ranked: Ranked) -> None:
        self.ranked = ranked

    @cached_property
    def whitened(self) -> Whitened:
        return whiten(self.ranked)

    @cached_property
    def facing(self) -> _View:
        """Every point in the held-out half, and its mirror image in the choosing half."""
        doubled = self.ranked.take(np.arange(2 * len(self.ranked.radii)) // 2)
        doubled.directions[::2] *= -1
        return _View(doubled)


class _Trial(NamedTuple):
    """A proposal from `shard`, and the factors on its p-value if it is doubtful or likely."""

    proposal: Proposal
    view: _View
    shard: Shard
    multiplicities: list[int]


class _Verdict(NamedTuple):
    """The score is that of the peak's weakest side."""

    peak: Peak
    score: float


class _Examined(NamedTuple):
    """A sharpened proposal, and its verdict as if it were the only one."""

    proposal: Proposal
    verdict: _Verdict | None


class _Kept(NamedTuple):
    """A peak, and the directions of the others when it was judged."""

    trial: _Trial
    peak: Peak
    beside: Floats


def verify(
    ranked: Ranked, landscapes: list[Landscape], significance: float, opposites: bool = True
) -> list[Peak]:
    """Give the peaks among the proposals. The chance of any false one is at most `significance`.

    Without `opposites` it is quicker, and may miss faint partners.
    """
    verifier = _Verifier(ranked, significance)
    for landscape in landscapes:
        verifier.consider(landscape)
    if opposites:
        verifier.consider_opposites()
    return verifier.finish()


class _Verifier:
    """Tests proposals in turn.

    Doubtful proposals, likely ones and opposites have a third of the significance each. The j-th
    proposal of either kind to fail had 1/(j(j + 1)) of that, and those shares sum to one.
    """

    def __init__(self, ranked: Ranked, significance: float) -> None:
        self._view, self._significance = _View(ranked), significance
        self._kept: list[_Kept] = []
        self._directions = ranked.directions[:0]
        self._missed: list[_Kept] = []
        self._failed: list[_Trial] = []
        self._failures = [0, 0]

    def consider(self, landscape: Landscape) -> None:
        """Test one landscape's summits, from the most prominent."""
        shard, proposals = landscape
        misses, seen = 0, set()
        is_whole = shard.stop == len(self._view.ranked.radii)
        patience = PATIENCE + min(
            shard.stop // shard.stride // 1000, MOST_PATIENCE if is_whole else 2
        )
        threads = thread_count() if len(self._view.ranked.radii) >= FEWEST_THREADED_ROWS else 1
        ahead: list[_Examined | None] = []
        for index, proposal in enumerate(proposals):
            cosines = self._directions @ proposal.direction
            nearest = int(cosines.argmax()) if len(cosines) else None
            if nearest is not None and _is_among(proposal, self._directions):
                seen.add(nearest)
                continue
            if not ahead:
                # Most proposals fail and change no peak, so the next are examined side by side.
                new = (each for each in proposals[index:] if not _is_among(each, self._directions))
                batch = islice(new, min(threads, patience - misses))
                ahead += thread_map(partial(_examine, self._view, shard, self._directions), batch)
            if (examined := ahead.pop(0)) and self._admit(examined, shard):
                misses, ahead = 0, []
                seen.add(len(self._kept) - 1)
            elif nearest is not None and nearest not in seen:
                seen.add(nearest)  # Each known peak is expected to show once more.
            elif (misses := misses + 1) == patience:
                return

    def consider_opposites(self) -> None:
        """Spokes often come in pairs, and a faint one's partner may have been no summit.

        The points on one side can choose the wedges, which leaves all those on the other to test.
        So a pair can show although neither spoke passed on half of its points.
        """
        missed = sorted(self._missed, key=lambda each: each.peak.p_value)
        missed = [each for each in missed if not self._has(each.peak.proposal.direction, each)]
        self._face(missed[:NEAR_MISSES], is_known=False)
        self._face(self._kept, is_known=True)

    def finish(self) -> list[Peak]:
        """Judge each peak again beside its final neighbours, of which it may be a mere shoulder."""
        index = settled = 0
        while settled < len(self._kept):
            index %= len(self._kept)
            trial, _, beside = self._kept[index]
            direction, others = trial.proposal.direction, np.delete(self._directions, index, 0)
            if not np.array_equal(_near(direction, others), _near(direction, beside)):
                verdict = _judge(trial, others)
                if verdict is None or not self._passes(verdict):
                    self._directions = others
                    self._replace(self._kept.pop(index).peak)
                    settled = 0
                    continue
                self._kept[index] = _Kept(trial, verdict.peak, others)
            index, settled = index + 1, settled + 1
        return [kept.peak for kept in self._kept]

    def _face(self, sources: list[_Kept], is_known: bool) -> None:
        lone = [each for each in sources if not self._has(-each.peak.proposal.direction, each)]
        multiplicities = [9 * len(lone)] * 2
        for each in lone:
            proposal, view, (stop, stride), _ = each.trial
            opposite = proposal._replace(direction=-proposal.direction)
            # Facing doubles the ranks.
            doubled = each.trial.shard if view is not self._view else Shard(2 * stop, 2 * stride)
            if not self._has(opposite.direction, each):
                self._try(_Trial(opposite, self._view.facing, doubled, multiplicities))
            # A partner of another length or width needs wedges of its own.
            if is_known and not self._has(opposite.direction, each):
                shard = Shard(doubled.stop // 2, doubled.stride // 2)
                opposite = proposal_at(opposite.direction, shard.points(self._view.ranked))
                self._try(_Trial(opposite, self._view, shard, multiplicities))

    def _replace(self, dropped: Peak) -> None:
        """Try the last proposals that failed beside a peak that has gone: it stood in their way."""
        least = np.cos(max(dropped.half_width, dropped.proposal.spread))
        direction = dropped.proposal.direction
        near = [t for t in self._failed if t.proposal.direction @ direction > least]
        self._failed = [t for t in self._failed if t.proposal.direction @ direction <= least]
        for trial in near[: -NEAR_MISSES - 1 : -1]:
            if (verdict := self._try(trial)) and self._passes(verdict):
                return

    def _has(self, direction: Floats, like: _Kept) -> bool:
        return bool((self._directions @ direction > np.cos(like.peak.half_width)).any())

    def _admit(self, examined: _Examined, shard: Shard) -> bool:
        multiplicities = [3 * (j + 1) * (j + 2) for j in self._failures]
        trial = _Trial(examined.proposal, self._view, shard, multiplicities)
        verdict = self._keep_if_passed(trial, _corrected(examined.verdict, multiplicities))
        if not (verdict and self._passes(verdict)):
            self._failed.append(trial)
        if verdict and not self._passes(verdict) and verdict.peak.margin >= LEAST_SCORE:
            self._missed.append(_Kept(trial, verdict.peak, self._directions))
        if verdict and verdict.peak.p_value > self._significance:
            self._failures[int(verdict.score >= LIKELY_SCORE)] += 1
        return bool(verdict and self._passes(verdict))

    def _try(self, trial: _Trial) -> _Verdict | None:
        return self._keep_if_passed(trial, _judge(trial, self._directions))

    def _keep_if_passed(self, trial: _Trial, verdict: _Verdict | None) -> _Verdict | None:
        others = self._directions
        if verdict and self._passes(verdict):
            self._kept.append(_Kept(trial, verdict.peak, others))
            self._directions = np.vstack([others, trial.proposal.direction])
        return verdict

    def _passes(self, verdict: _Verdict) -> bool:
        return verdict.peak.p_value <= self._significance and verdict.peak.margin >= LEAST_MARGIN


def _is_among(proposal: Proposal, directions: Floats) -> bool:
    return bool((directions @ proposal.direction > np.cos(_blur(proposal))).any())


def _examine(view: _View, shard: Shard, others: Floats, proposal: Proposal) -> _Examined | None:
    """Sharpen and judge a proposal, unless it is plainly nothing or one of the `others`."""
    near = _near_points(proposal, shard.surroundings(view.ranked))
    if shard.stop // shard.stride > SCREENED_SHARD and not _is_crowded(proposal, near):
        return None
    if _is_among(proposal := _sharpened(proposal, near), others):
        return None
    return _Examined(proposal, _judge(_Trial(proposal, view, shard, [1, 1]), others))


def _judge(trial: _Trial, others: Floats) -> _Verdict | None:
    """Give the verdict of the frame that the choosing half prefers, if it is worth a test."""
    verdict = _verdict(trial.proposal, trial.shard, trial.view.ranked, others)
    if verdict and verdict.score < CLEAR_SCORE:
        verdict = max(verdict, _whitened_verdict(trial, others) or verdict, key=lambda v: v.score)
    return _corrected(verdict, trial.multiplicities)


def _corrected(verdict: _Verdict | None, multiplicities: list[int]) -> _Verdict | None:
    if verdict is None or verdict.score < TESTED_SCORE:
        return None
    p_value = verdict.peak.p_value * multiplicities[int(verdict.score >= LIKELY_SCORE)]
    return verdict._replace(peak=verdict.peak._replace(p_value=p_value))


def _whitened_verdict(trial: _Trial, others: Floats) -> _Verdict | None:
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


def _verdict(proposal: Proposal, shard: Shard, ranked: Ranked, others: Floats) -> _Verdict | None:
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
    return _Verdict(peak, min(scores))


def _all_sides(proposal: Proposal, shard: Ranked, pool: Ranked, others: Floats) -> Iterator[Valley]:
    direction, spread, radius = proposal
    near = _near(direction, others)
    along = pool.directions @ direction
    is_own = _is_nearest(pool.directions, along, near)
    wedges = Wedges(pool, along, is_own, radius, spread, 0.25 * _blur(proposal))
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


def _near(direction: Floats, others: Floats) -> Floats:
    """The other peaks that could lend points to this one, nearest first."""
    cosines = others @ direction
    return others[np.argsort(-cosines)[: np.count_nonzero(cosines > NEAR_COSINE)]]


def _blur(proposal: Proposal) -> float:
    """The proposal's angular radius within any one plane."""
    return proposal.spread / np.sqrt(len(proposal.direction) - 1)


def _window(proposal: Proposal) -> float:
    return min(proposal.spread + _blur(proposal), 1.5)


def _near_points(proposal: Proposal, pool: Ranked) -> Floats:
    """The choosing half's directions within three windows, at radii like the proposal's."""
    directions, radii = pool.directions[::2], pool.radii[::2]
    rows = np.flatnonzero(directions @ proposal.direction > np.cos(min(3 * _window(proposal), 1.5)))
    return directions[rows[radii[rows] > proposal.radius / 2]]


def _is_crowded(proposal: Proposal, near: Floats) -> bool:
    """Whether a proposal's window holds clearly more than its even share of the `near` points."""
    count = np.count_nonzero(near @ proposal.direction > np.cos(_window(proposal)))
    even = len(near) * 3.0 ** (1 - near.shape[1])
    return bool(count > even + PROMISING_SCORE * np.sqrt(even))


def _sharpened(proposal: Proposal, near: Floats) -> Proposal:
    """Move a proposal to the mode of the `near` points.

    Left between two close spokes, it would pass for both.
    """
    window = _window(proposal)
    direction, narrowed = _mean_shift(near, proposal.direction, window)
    return Proposal(direction, proposal.spread * narrowed / window, proposal.radius)


@numba.njit(nogil=True, cache=True, fastmath=True)
def _mean_shift(directions: Floats, start: Floats, window: float) -> tuple[Floats, float]:
    """Halve the window in turn; give the last significantly denser mode, and its window."""
    mode, best, most = start, (start, window), 0.0
    while window > 1e-4:
        least, count = np.cos(window), 0
        for _ in range(SHIFTS):
            total, count = 1e-9 * mode, 0
            for i in range(len(directions)):
                cosine = 0.0
                for j in range(len(mode)):
                    cosine += directions[i, j] * mode[j]
                if cosine > least:
                    count += 1
                    for j in range(len(mode)):
                        total[j] += directions[i, j]
            mode = total / np.sqrt((total * total).sum())
        if most and count < FEWEST_IN_WINDOW:
            break
        # The density is that along one line, as in the test.
        if not most or (count - 2 * np.sqrt(count)) / window > most:
            best, most = (mode, window), max(count, 1) / window
        window /= 2
    return best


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
