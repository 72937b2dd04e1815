"""Look from one centre: propose on every shard, set clutter aside, and verify."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from mcda.clouds import Block
from mcda.spokes.detect.clutter import Clump, clump_labels, find_clump, find_island, without
from mcda.spokes.detect.dispersion import without_chance_clumps
from mcda.spokes.detect.evidence import Evidence
from mcda.spokes.detect.filling import fill_evenly
from mcda.spokes.detect.propose import Landscape, Mapper, Proposal, climb_shards
from mcda.spokes.detect.shape import without_blobs
from mcda.spokes.detect.shards import Ranked, mirror, rank_points
from mcda.spokes.detect.verdict import Peak
from mcda.spokes.detect.verify import PATIENCE, verify
from mcda.spokes.settings import Settings
from mcda.spokes.steps.polar import to_polar

MOST_ROUNDS = 6
# Enough of a peak's points to tell whether it is detached.
PEAK_POINTS = 1000
# A verified peak needs little more evidence to be clutter. A mere proposal is one of many.
PEAK_LEVEL, PROPOSAL_LEVEL = 1e-2, 1e-5
# Times the median radius. A group beyond this is clutter even if a spoke points at it.
FARTHEST_PART = 50.0


class Scope(NamedTuple):
    """How to look: on shards of up to `largest` points, which `spread` hands to the workers.

    If the cloud is a projection, `unseen` is the usual length of what that took from a point.
    """

    settings: Settings
    largest: int
    spread: Mapper = map
    unseen: float = 0.0


class Sighting(NamedTuple):
    """What shows from `center`. It and `ranked` are without the clumps `left_out`."""

    center: Floats
    ranked: Ranked
    peaks: list[Peak]
    clumps: list[Clump]
    left_out: list[Clump]


def explore(evidence: Evidence, locate: Callable[[list[Clump]], Floats], scope: Scope) -> Sighting:
    """Look from `locate(clutter)`. Clutter drags a centre, so each find starts afresh."""
    clumps = evidence.placeholders
    for rounds_left in reversed(range(MOST_ROUNDS)):
        center, rest = locate(clumps), without(evidence.independent, clumps)
        ranked, landscapes = survey(rest, center, scope)
        far = _far_proposals(ranked, landscapes) if rounds_left else []
        found = _clumps_at(far, ranked, center, PROPOSAL_LEVEL, scope.unseen)
        if not (found := _minority(evidence.independent, clumps, found)):
            peaks = verify(ranked, landscapes, scope.settings.significance)
            places = [(peak.proposal, ranked.thinned(PEAK_POINTS, peak.share)) for peak in peaks]
            found = _clumps_at(places, ranked, center, PEAK_LEVEL, scope.unseen)
            found = _minority(evidence.independent, clumps, found)
            # A detached peak is no spoke, even if it is too much of the cloud to be clutter.
            if not found or not rounds_left:
                break
        clumps = clumps + found
    peaks = [peak for peak in peaks if not _is_within(peak.proposal, center, found)]
    peaks = without_blobs(ranked, peaks, scope.unseen)
    # These have neighbours, so the centre is not sought again without them.
    islands = [
        find_island(p.proposal, p.half_width, ranked.thinned(PEAK_POINTS, p.share), center)
        for p in peaks
    ]
    peaks = [peak for peak, island in zip(peaks, islands, strict=True) if island is None]
    peaks = without_chance_clumps(ranked, peaks)
    found = _minority(evidence.independent, clumps, found + [each for each in islands if each])
    codes = len(evidence.placeholders)
    detached = [c for c in clumps[codes:] if not _is_on_a_spoke(c, evidence, peaks, ranked, center)]
    return Sighting(center, ranked, peaks, evidence.placeholders + detached + found, clumps)


def survey(points: Block, center: Floats, scope: Scope) -> tuple[Ranked, list[Landscape]]:
    """The paper's steps 1 to 5: the points in polar form, and the summits of the climbs."""
    seed = scope.settings.random_state
    ranked = rank_points(points.points - center, seed, points.groups)
    if scope.settings.symmetric:
        ranked = mirror(ranked, seed)
    return ranked, climb_shards(ranked, scope.largest, scope.settings, scope.spread)


def _far_proposals(ranked: Ranked, landscapes: list[Landscape]) -> list[tuple[Proposal, Ranked]]:
    """The leading proposals that lie well outside the body of the cloud, with their pools."""
    return [
        (proposal, next(shard.pools(ranked)))
        for shard, proposals in landscapes
        for proposal in proposals[:PATIENCE]
        if proposal.radius > 2 * ranked.median_radius
    ]


def _clumps_at(
    places: Iterable[tuple[Proposal, Ranked]],
    ranked: Ranked,
    center: Floats,
    level: float,
    unseen: float,
) -> list[Clump]:
    clumps: list[Clump] = []
    for proposal, pool in places:
        if not (clumps and _is_within(proposal, center, clumps)):
            body = np.hypot(ranked.median_radius, unseen)
            if clump := find_clump(proposal, pool, center, level, body):
                clumps.append(clump)
    return clumps


def _minority(points: Block, known: list[Clump], found: list[Clump]) -> list[Clump]:
    """Those of the clumps `found` that hold points, and leave most of them outside all clumps."""
    if not found:
        return found
    is_clutter, kept = clump_labels(points.points, known) >= 0, []
    for clump in found:
        more = is_clutter | (clump_labels(points.points, [clump]) == 0)
        if np.count_nonzero(is_clutter) < np.count_nonzero(more) < len(more) / 2:
            kept.append(clump)
            is_clutter = more
    return kept


def _is_on_a_spoke(
    clump: Clump, evidence: Evidence, peaks: list[Peak], ranked: Ranked, center: Floats
) -> bool:
    """Whether a clump is a spoke's continuation across a gap."""
    points = evidence.independent.points
    directions, radii, _ = to_polar(
        fill_evenly(points[clump_labels(points, [clump]) == 0] - center, 0)
    )
    return bool(len(radii) and np.median(radii) < FARTHEST_PART * ranked.median_radius) and any(
        np.median(directions @ peak.proposal.direction) > np.cos(peak.half_width) for peak in peaks
    )


def _is_within(proposal: Proposal, center: Floats, clumps: list[Clump]) -> bool:
    return clump_labels(center + proposal.radius * proposal.direction[None], clumps)[0] >= 0
