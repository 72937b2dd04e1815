"""Keep the proposals that pass their test, and merge the duplicates."""

from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from mcda.spokes.detect.propose import Landscape, Proposal, proposal_at
from mcda.spokes.detect.shards import Ranked, Shard
from mcda.spokes.detect.sharpen import blur_of, is_crowded, near_points, sharpened
from mcda.spokes.detect.verdict import (
    LEAST_SCORE,
    LIKELY_SCORE,
    Judged,
    Peak,
    Trial,
    Verdict,
    corrected,
    judge,
    near_peaks,
)
from mcda.threads import FEWEST_THREADED_ROWS, thread_count, thread_map

# A landscape is left after this many of its summits in a row have failed, and one more for each
# thousand points, as a large shard has more chance summits to outrank a faint spoke.
PATIENCE, MOST_PATIENCE = 4, 24
LEAST_MARGIN = 2.5
# A larger shard is for narrow spokes. Its proposals are costly to judge, so they are screened.
SCREENED_SHARD = 1 << 14
# So many of the proposals that narrowly failed get a second chance.
NEAR_MISSES = 3


class _Examined(NamedTuple):
    """A sharpened proposal, and its verdict as if it were the only one."""

    proposal: Proposal
    verdict: Verdict | None


class _Kept(NamedTuple):
    """A peak, and the directions of the others when it was judged."""

    trial: Trial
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
        self._view, self._significance = Judged(ranked), significance
        self._kept: list[_Kept] = []
        self._directions = ranked.directions[:0]
        self._missed: list[_Kept] = []
        self._failed: list[Trial] = []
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
            if not np.array_equal(near_peaks(direction, others), near_peaks(direction, beside)):
                verdict = judge(trial, others)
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
                self._try(Trial(opposite, self._view.facing, doubled, multiplicities))
            # A partner of another length or width needs wedges of its own.
            if is_known and not self._has(opposite.direction, each):
                shard = Shard(doubled.stop // 2, doubled.stride // 2)
                opposite = proposal_at(opposite.direction, shard.points(self._view.ranked))
                self._try(Trial(opposite, self._view, shard, multiplicities))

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
        trial = Trial(examined.proposal, self._view, shard, multiplicities)
        verdict = self._keep_if_passed(trial, corrected(examined.verdict, multiplicities))
        if not (verdict and self._passes(verdict)):
            self._failed.append(trial)
        if verdict and not self._passes(verdict) and verdict.peak.margin >= LEAST_SCORE:
            self._missed.append(_Kept(trial, verdict.peak, self._directions))
        if verdict and verdict.peak.p_value > self._significance:
            self._failures[int(verdict.score >= LIKELY_SCORE)] += 1
        return bool(verdict and self._passes(verdict))

    def _try(self, trial: Trial) -> Verdict | None:
        return self._keep_if_passed(trial, judge(trial, self._directions))

    def _keep_if_passed(self, trial: Trial, verdict: Verdict | None) -> Verdict | None:
        others = self._directions
        if verdict and self._passes(verdict):
            self._kept.append(_Kept(trial, verdict.peak, others))
            self._directions = np.vstack([others, trial.proposal.direction])
        return verdict

    def _passes(self, verdict: Verdict) -> bool:
        return verdict.peak.p_value <= self._significance and verdict.peak.margin >= LEAST_MARGIN


def _is_among(proposal: Proposal, directions: Floats) -> bool:
    return bool((directions @ proposal.direction > np.cos(blur_of(proposal))).any())


def _examine(view: Judged, shard: Shard, others: Floats, proposal: Proposal) -> _Examined | None:
    """Sharpen and judge a proposal, unless it is plainly nothing or one of the `others`."""
    near = near_points(proposal, shard.surroundings(view.ranked))
    if shard.stop // shard.stride > SCREENED_SHARD and not is_crowded(proposal, near):
        return None
    if _is_among(proposal := sharpened(proposal, near), others):
        return None
    return _Examined(proposal, judge(Trial(proposal, view, shard, [1, 1]), others))
