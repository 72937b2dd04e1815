"""Search a sample for clutter and peaks: propose on every shard, then verify."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from mcda.clouds import Cloud
from mcda.spokes.detect.body import without_body, without_stubs
from mcda.spokes.detect.clutter import (
    Clump,
    clump_labels,
    find_clump,
    find_island,
    find_placeholders,
)
from mcda.spokes.detect.dimension import spread_dimension
from mcda.spokes.detect.propose import Proposal, propose
from mcda.spokes.detect.shards import Ranked, Shard, largest_shard, plan_shards, rank_points
from mcda.spokes.detect.ties import FEWEST_COPIES, grid_steps
from mcda.spokes.detect.verify import PATIENCE, Peak, Verifier
from mcda.spokes.settings import Settings

FEWEST_POINTS = 16
MOST_ROUNDS = 6
# Enough of a peak's points to tell whether it is detached.
PEAK_POINTS = 1000
# A verified peak needs little more evidence to be clutter. A mere proposal is one of many.
PEAK_LEVEL, PROPOSAL_LEVEL = 1e-2, 1e-5


class Findings(NamedTuple):
    """`points` is the sample less its clutter. The centre was found without `left_out`."""

    center: Floats
    peaks: list[Peak]
    dimension: int
    clumps: list[Clump]
    left_out: list[Clump]
    points: Floats


class Survey:
    """The proposals about one centre. Their shards are climbed wherever `cloud` is processed."""

    def __init__(self, points: Floats, center: Floats, cloud: Cloud, settings: Settings) -> None:
        self.center, self.settings = center, settings
        self.ranked = rank_points(points - center, settings.random_state)
        size = len(self.ranked.radii)
        largest = settings.shard_size or largest_shard(cloud.n_points)
        shards = plan_shards(size, largest) if size >= FEWEST_POINTS else []
        found = cloud.map(
            partial(propose, settings=settings), [s.points(self.ranked) for s in shards]
        )
        self.landscapes: list[tuple[Shard, list[Proposal]]] = [
            (shard, proposals)
            for shard, both in zip(shards, found, strict=True)
            for proposals in both
        ]

    def peaks(self) -> list[Peak]:
        verifier = Verifier(self.ranked, self.settings.significance)
        for shard, proposals in self.landscapes:
            verifier.consider(proposals, shard)
        verifier.consider_opposites()
        return verifier.finish()

    def far_proposals(self) -> Iterator[tuple[Proposal, Ranked]]:
        """The leading proposals that lie well outside the body of the cloud, with their pools."""
        for shard, proposals in self.landscapes:
            body = self.ranked.median_radius
            for proposal in proposals[:PATIENCE]:
                if proposal.radius > 2 * body:
                    yield proposal, next(shard.pools(self.ranked))


def explore(
    sample: Floats,
    locate: Callable[[Floats], Floats],
    cloud: Cloud,
    settings: Settings,
    unseen: float,
) -> Findings:
    """Find the peaks about `locate(points)`. Clutter drags a centre, so each find starts afresh."""
    points, center = sample, locate(sample)
    clumps: list[Clump] = []
    left_out = clumps
    for rounds_left in reversed(range(MOST_ROUNDS)):
        survey = Survey(points, center, cloud, settings)
        found = _clumps_at(survey.far_proposals(), points, center, PROPOSAL_LEVEL, unseen)
        if not found and len(survey.ranked.radii) < len(points) - FEWEST_COPIES:
            found = [] if grid_steps(points - center).any() else find_placeholders(points, center)
        if not found or not rounds_left:
            peaks = survey.peaks()
            places = (
                (peak.proposal, survey.ranked.thinned(PEAK_POINTS, peak.share)) for peak in peaks
            )
            found = _clumps_at(places, points, center, PEAK_LEVEL, unseen)
        rest = points[clump_labels(points, found) < 0] if found else points
        if len(rest) == len(points):
            break
        clumps, points = clumps + found, rest
        # A minority of the points cannot speak for the cloud.
        if rounds_left and 2 * len(points) > len(sample):
            center, left_out = locate(points), clumps
    peaks = [peak for peak in peaks if not _is_within(peak.proposal, center, found)]
    dimension = spread_dimension(survey.ranked, peaks)
    peaks = without_body(survey.ranked, peaks, dimension, unseen)
    if settings.center_kind not in ("given", "vertex"):
        peaks = without_stubs(survey.ranked, peaks)
    # These have neighbours, so the centre is not sought again without them.
    islands = [
        find_island(p.proposal, p.half_width, survey.ranked.thinned(PEAK_POINTS, p.share), center)
        for p in peaks
    ]
    peaks = [peak for peak, island in zip(peaks, islands, strict=True) if island is None]
    if found := [island for island in islands if island]:
        clumps, points = clumps + found, points[clump_labels(points, found) < 0]
    return Findings(center, peaks, dimension, clumps, left_out, points)


def _clumps_at(
    places: Iterator[tuple[Proposal, Ranked]],
    points: Floats,
    center: Floats,
    level: float,
    unseen: float,
) -> list[Clump]:
    clumps: list[Clump] = []
    for proposal, pool in places:
        if not _is_within(proposal, center, clumps):
            clump = find_clump(proposal, pool, center, level, unseen)
            # A group that holds most of the points is the cloud itself, seen from a hollow.
            if clump and 0 < np.mean(clump_labels(points, [clump]) == 0) <= 0.5:
                clumps.append(clump)
    return clumps


def _is_within(proposal: Proposal, center: Floats, clumps: list[Clump]) -> bool:
    return clump_labels(center + proposal.radius * proposal.direction[None], clumps)[0] >= 0
