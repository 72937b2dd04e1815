"""Keep the proposals that have a significant valley on every side, and merge the duplicates.

The sides tested are those where a valley is least likely: towards the nearest peaks already kept,
and both ways along any ridge that the proposal lies on.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from mcda.spokes.propose import Proposal
from mcda.spokes.shards import Ranked
from mcda.spokes.valleys import EDGES, Valley, find_valleys, radial_levels

# A landscape is left after this many of its summits in a row have failed.
PATIENCE = 4
# A proposal that the choosing half cannot support is not tested, and so spends no significance.
LEAST_SCORE = 2.5
NEAREST_PEAKS = 4
# A ridge's course is taken from these many of the shard's nearest directions.
RIDGE_POINTS = (32, 128, 512)


class Peak(NamedTuple):
    """A verified proposal.

    `half_width`, `reach` (where its nearest valley starts) are radians. It holds roughly `share`
    of the points, stands out beyond the radius `floor`, and spreads in `dimension` directions.
    """

    proposal: Proposal
    p_value: float
    half_width: float
    reach: float
    share: float
    floor: float
    dimension: float


class _Viewpoint:
    """The points of a pool as seen from one proposal."""

    def __init__(self, proposal: Proposal, pool: Ranked) -> None:
        self.proposal, self.pool = proposal, pool
        self.along = pool.directions @ proposal.direction
        self.levels = radial_levels(pool.radii, proposal.radius)
        self.finest = 0.25 * proposal.spread / np.sqrt(len(proposal.direction) - 1)

    def valleys(self, tangent: Floats, limits: tuple[float, ...]) -> list[Valley]:
        across = self.pool.directions @ tangent
        spread = self.proposal.spread
        return find_valleys(self.along, across, self.levels, spread, self.finest, limits)

    def valley_towards(self, other: Floats) -> Valley:
        cosine = other @ self.proposal.direction
        tangent = other - cosine * self.proposal.direction
        sine = np.linalg.norm(tangent)
        return self.valleys(tangent / max(sine, 1e-300), (np.arctan2(sine, cosine),))[0]


class Verifier:
    """Tests proposals in turn, so that the chance of any false peak is at most `significance`.

    The j-th test to fail had 1/(j(j + 1)) of the significance, and those shares sum to one.
    """

    def __init__(self, significance: float) -> None:
        self.significance = significance
        self.peaks: list[Peak] = []
        self._failures = 0

    def consider(self, proposals: list[Proposal], shard: Ranked, pool: Ranked) -> None:
        """Test one landscape's summits, from the most prominent."""
        misses, seen = 0, set()
        for proposal in proposals:
            near = self._peaks_near(proposal.direction)
            if self._admit(proposal, near, shard, pool):
                misses = 0
                seen.add(id(self.peaks[-1]))
            elif near and id(near[0]) not in seen:
                seen.add(id(near[0]))  # Each known peak is expected to show once more.
            elif (misses := misses + 1) == PATIENCE:
                return

    def _peaks_near(self, direction: Floats) -> list[Peak]:
        cosines = [peak.proposal.direction @ direction for peak in self.peaks]
        order = np.argsort(cosines)[::-1][:NEAREST_PEAKS]
        return [self.peaks[i] for i in order if cosines[i] > np.cos(EDGES[-1])]

    def _admit(self, proposal: Proposal, near: list[Peak], shard: Ranked, pool: Ranked) -> bool:
        blur = proposal.spread / np.sqrt(len(proposal.direction) - 1)
        if near and np.linalg.norm(near[0].proposal.direction - proposal.direction) < blur:
            return False
        view, valleys = _Viewpoint(proposal, pool), []
        for valley in _all_sides(view, near, shard):
            if valley.score < LEAST_SCORE:
                return False
            valleys.append(valley)
        multiplicity = (self._failures + 1) * (self._failures + 2)
        p_value = multiplicity * max(valley.p_value for valley in valleys)
        if p_value > self.significance:
            self._failures += 1
            return False
        # A peak kept earlier may turn out to be this one's shoulder.
        shoulders = {id(peak) for peak in near if _is_shoulder(peak, proposal, pool)}
        self.peaks = [peak for peak in self.peaks if id(peak) not in shoulders]
        _, _, half_widths, starts, shares, floors = np.transpose(valleys)
        dimension = _lateral_dimension(_nearest(shard, proposal.direction)[: RIDGE_POINTS[0]])
        shape = (np.median(half_widths), starts.min(), shares.min(), floors.max(), dimension)
        self.peaks.append(Peak(proposal, p_value, *shape))
        return True


def _all_sides(view: _Viewpoint, near: list[Peak], shard: Ranked) -> Iterator[Valley]:
    for peak in near:
        yield view.valley_towards(peak.proposal.direction)
    for tangent in _ridge_courses(shard, view.proposal.direction):
        yield from view.valleys(tangent, (np.pi, np.pi))


def _is_shoulder(peak: Peak, higher: Proposal, pool: Ranked) -> bool:
    if peak.proposal.direction @ higher.direction < np.cos(
        max(2 * peak.reach, peak.proposal.spread)
    ):
        return False
    return _Viewpoint(peak.proposal, pool).valley_towards(higher.direction).score < LEAST_SCORE


def _nearest(shard: Ranked, direction: Floats) -> Floats:
    """The shard's directions in the hemisphere about `direction`, nearest first."""
    cosines = shard.directions @ direction
    ahead = np.flatnonzero(cosines > 0)
    return shard.directions[ahead[np.argsort(-cosines[ahead])[: RIDGE_POINTS[-1]]]]


def _ridge_courses(shard: Ranked, direction: Floats) -> Iterator[Floats]:
    """The distinct tangents along which the nearby directions spread most, widest view first."""
    nearest = _nearest(shard, direction)
    tangents = nearest - np.outer(nearest @ direction, direction)
    given: list[Floats] = []
    for count in sorted({min(count, len(tangents)) for count in RIDGE_POINTS}, reverse=True):
        scatter = tangents[:count].T @ tangents[:count] - np.outer(direction, direction)
        course = np.linalg.eigh(scatter)[1][:, -1]
        if all(abs(course @ other) < 0.98 for other in given):
            given.append(course)
            yield course


def _lateral_dimension(directions: Floats) -> float:
    """In d dimensions, the mean squared cosine between random steps is 1/d."""
    steps = np.diff(directions, axis=0)[::2]
    steps /= np.linalg.norm(steps, axis=1, keepdims=True) + 1e-300
    squares = np.square(steps @ steps.T)
    between = squares.sum() - squares.trace()
    return len(steps) * (len(steps) - 1) / between if between > 0 else 1.0
