"""Keep the proposals that have a significant valley on every side, and merge the duplicates.

The sides tested are those where a valley is least likely: towards the nearest peaks already kept,
and both ways along any ridge that the proposal lies on.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from mcda.spokes.detect.propose import Proposal, proposal_at
from mcda.spokes.detect.shards import Ranked, Shard
from mcda.spokes.detect.valleys import Valley, Wedges

# A landscape is left after this many of its summits in a row have failed, and one more for each
# thousand points, as a large shard has more chance summits to outrank a faint spoke.
PATIENCE, MOST_PATIENCE = 4, 24
# A proposal that the choosing half cannot support is not tested, and so spends no significance.
LEAST_SCORE = 1.0
LEAST_MARGIN = 2.5
# An outer proposal must reach the first among its surroundings. Short of the second, any proposal
# is judged again on more points.
PROMISING_SCORE, CLEAR_SCORE = 2.0, 7.0
CENTERING_STEPS = 3
MEMBERS = 64
NEAREST_PEAKS, NEAR_COSINE, OPPOSITE_COSINE = 4, -0.2, 0.95
# A ridge's course is taken from these many of the shard's nearest directions.
RIDGE_POINTS = (32, 128, 512)


class Peak(NamedTuple):
    """A verified proposal.

    `half_width` and `reach`, where its nearest valley starts, are radians. It holds roughly `share`
    of the points, and stands out beyond the radius `floor`.
    """

    proposal: Proposal
    p_value: float
    half_width: float
    reach: float
    share: float
    floor: float

    def members(self, ranked: Ranked) -> Ranked:
        """A few dozen points that are mostly the peak's own, by rank."""
        directions, radii = ranked.thinned(MEMBERS, self.share)
        cosines = np.where(radii > self.floor, directions @ self.proposal.direction, -1)
        rows = np.sort(np.argsort(-cosines)[: max(int(0.8 * self.share * len(radii)), 4)])
        return Ranked(directions[rows], radii[rows])


class _Trial(NamedTuple):
    """A proposal, the points that it is judged on, and the factor on its p-value."""

    proposal: Proposal
    source: Shard
    shard: Ranked
    pool: Ranked
    multiplicity: int


class _Verdict(NamedTuple):
    """The score and margin are those of the peak's weakest sides."""

    peak: Peak
    score: float
    margin: float


class _Kept(NamedTuple):
    """A peak, and the directions of the others when it was judged."""

    trial: _Trial
    peak: Peak
    beside: Floats


class Verifier:
    """Tests proposals in turn, so that the chance of any false peak is at most `significance`.

    The j-th test to fail had 1/(j(j + 1)) of the significance, and those shares sum to one.
    """

    def __init__(self, ranked: Ranked, significance: float) -> None:
        self._ranked, self._significance = ranked, significance
        self._kept: list[_Kept] = []
        self._failures = 0

    def consider(self, proposals: list[Proposal], shard: Shard) -> None:
        """Test one landscape's summits, from the most prominent."""
        misses, seen = 0, set()
        patience = PATIENCE + min(shard.stop // shard.stride // 1000, MOST_PATIENCE)
        for proposal in proposals:
            cosines = self._directions() @ proposal.direction
            nearest = int(cosines.argmax()) if len(cosines) else None
            if nearest is not None and cosines[nearest] > np.cos(_blur(proposal)):
                seen.add(nearest)
            elif self._admit(proposal, shard):
                misses = 0
                seen.add(len(self._kept) - 1)
            elif nearest is not None and nearest not in seen:
                seen.add(nearest)  # Each known peak is expected to show once more.
            elif (misses := misses + 1) == patience:
                return

    def consider_opposites(self) -> None:
        """Spokes often come in pairs, and a faint one's partner may have been no summit."""
        for trial, *_ in list(self._kept):
            direction = -trial.proposal.direction
            if not (self._directions() @ direction > OPPOSITE_COSINE).any():
                self._admit(proposal_at(direction, trial.shard), trial.source)

    def finish(self) -> list[Peak]:
        """Judge each peak again beside its final neighbours, of which it may be a mere shoulder."""
        index = 0
        while index < len(self._kept):
            trial, _, beside = self._kept[index]
            others = np.delete(self._directions(), index, axis=0)
            if not np.array_equal(_near(trial, others), _near(trial, beside)):
                verdict = _judge(trial, others, LEAST_SCORE)
                if verdict is None or not self._passes(verdict):
                    del self._kept[index]
                    index = 0
                    continue
                self._kept[index] = _Kept(trial, verdict.peak, others)
            index += 1
        return [kept.peak for kept in self._kept]

    def _directions(self) -> Floats:
        shape = (len(self._kept), self._ranked.directions.shape[1])
        return np.reshape([kept.trial.proposal.direction for kept in self._kept], shape)

    def _admit(self, proposal: Proposal, shard: Shard) -> bool:
        ranked, others = self._ranked, self._directions()
        multiplicity = (self._failures + 1) * (self._failures + 2)
        trial = _Trial(
            proposal, shard, shard.points(ranked), shard.surroundings(ranked), multiplicity
        )
        is_far_out = 4 * len(trial.pool.radii) < len(next(shard.pools(ranked)).radii)
        if is_far_out and _judge(trial, others, PROMISING_SCORE) is None:
            return False
        for pool in shard.pools(ranked):
            trial = trial._replace(pool=pool)
            verdict = _judge(trial, others, LEAST_SCORE)
            if verdict and verdict.score < CLEAR_SCORE:
                trial = trial._replace(proposal=_centered(trial.proposal, pool))
                verdict = _judge(trial, others, LEAST_SCORE)
            if verdict is None:
                return False
            if verdict.score >= CLEAR_SCORE:
                break
        if verdict and self._passes(verdict):
            self._kept.append(_Kept(trial, verdict.peak, others))
            return True
        self._failures += bool(verdict and verdict.peak.p_value > self._significance)
        return False

    def _passes(self, verdict: _Verdict) -> bool:
        return verdict.peak.p_value <= self._significance and verdict.margin >= LEAST_MARGIN


def _judge(trial: _Trial, others: Floats, least_score: float) -> _Verdict | None:
    """Give no verdict if the choosing half finds a side with no valley."""
    valleys = []
    for valley in _all_sides(trial, others):
        if valley.score < least_score:
            return None
        valleys.append(valley)
    scores, margins, p_values, half_widths, starts, shares, floors = np.transpose(valleys)
    shape = (np.median(half_widths), starts.min(), shares.min(), floors.max())
    peak = Peak(trial.proposal, trial.multiplicity * p_values.max(), *shape)
    return _Verdict(peak, scores.min(), margins.min())


def _all_sides(trial: _Trial, others: Floats) -> Iterator[Valley]:
    (direction, spread, radius), (directions, radii) = trial.proposal, trial.pool
    near = _near(trial, others)
    table = np.vstack([direction, near]) @ directions.T
    along, is_own = table[0], table[0] >= table.max(axis=0)
    wedges = Wedges(along, radii, is_own, radius, spread, 0.25 * _blur(trial.proposal))
    for cosine, towards in zip(near[:NEAREST_PEAKS] @ direction, table[1:], strict=False):
        angle = np.arccos(min(cosine, 1 - 1e-12))
        yield from wedges.valleys((towards - cosine * along) / np.sin(angle), (angle,))
    for course in _ridge_courses(trial.shard, direction):
        yield from wedges.valleys(directions @ course, (np.pi, np.pi))


def _near(trial: _Trial, others: Floats) -> Floats:
    """The other peaks that could lend points to this one, nearest first."""
    cosines = others @ trial.proposal.direction
    return others[np.argsort(-cosines)[: np.count_nonzero(cosines > NEAR_COSINE)]]


def _blur(proposal: Proposal) -> float:
    """The proposal's angular radius within any one plane."""
    return proposal.spread / np.sqrt(len(proposal.direction) - 1)


def _centered(proposal: Proposal, ranked: Ranked) -> Proposal:
    """Shift a proposal to the mean of the choosing half's points about it."""
    directions, direction = ranked.directions[::2], proposal.direction
    is_alike = ranked.radii[::2] > proposal.radius / 2
    least = np.cos(proposal.spread + _blur(proposal))
    for _ in range(CENTERING_STEPS):
        total = direction + directions[is_alike & (directions @ direction > least)].sum(axis=0)
        direction = total / np.linalg.norm(total)
    return proposal._replace(direction=direction)


def _ridge_courses(shard: Ranked, direction: Floats) -> Iterator[Floats]:
    """The distinct tangents along which the nearby directions spread most, widest view first."""
    cosines = shard.directions @ direction
    ahead = np.flatnonzero(cosines > 0)
    nearest = ahead[np.argsort(-cosines[ahead])[: RIDGE_POINTS[-1]]]
    tangents = shard.directions[nearest] - np.outer(cosines[nearest], direction)
    given: list[Floats] = []
    for count in sorted({min(count, len(tangents)) for count in RIDGE_POINTS}, reverse=True):
        scatter = tangents[:count].T @ tangents[:count] - np.outer(direction, direction)
        course = np.linalg.eigh(scatter)[1][:, -1]
        if all(abs(course @ other) < 0.98 for other in given):
            given.append(course)
            yield course
