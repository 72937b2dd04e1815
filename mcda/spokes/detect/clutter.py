"""Clutter: groups of points with almost nothing around them, or between them and the centre."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numba
import numpy as np
from scipy.special import bdtr

from mcda.arrays import Floats, Indices
from mcda.clouds import Block
from mcda.norms import lengths
from mcda.spokes.detect.filling import fill_evenly
from mcda.spokes.detect.propose import Proposal
from mcda.spokes.detect.shards import Ranked
from mcda.spokes.steps.polar import to_polar

# A group's surroundings hold at most this share of its own count.
ALMOST_NOTHING = 0.1
FEWEST_POINTS = 7
GAP = np.sqrt(2)
MARGIN = 1.5
MOST_GROWTH = 12
# A group that has this many points is judged as well on a share of them.
AMPLE_POINTS = 1000
# The mean cosine between a compact group's points and its middle.
COMPACT = 0.8
# Halving an even spread explains three quarters of its variance, and halving two groups more.
TWO_GROUPS = 0.85
# A streak aimed at the centre is a spoke with a hollow start, unless the gap is far the longer.
STREAK_COSINE, STREAK_ELONGATION, STREAK_GAP = np.cos(np.radians(20)), 1.5, 3.0
# Nor is it one if it starts at over this many times the cloud's median radius.
REMOTE = 15.0


class ClutterGroup(NamedTuple):
    """A detached group, by the direction and distance of its middle."""

    direction: Floats
    radius: float
    n_points: int


class Clump(NamedTuple):
    """The points within `reach` of `middle` that are farther than `floor` from `origin`."""

    origin: Floats
    middle: Floats
    reach: float
    floor: float


def find_clump(
    proposal: Proposal, pool: Ranked, origin: Floats, level: float, body: float
) -> Clump | None:
    """Give the detached group at a proposal, if its isolation has a p-value below `level`.

    `pool` is in polar form about `origin`. `body` is the cloud's median radius.
    """
    is_remote = proposal.radius > REMOTE * body
    pool = _beyond(pool, proposal.radius / 8)
    radii, cosines = pool.radii / proposal.radius, pool.directions @ proposal.direction
    floor = _find_gap(radii, cosines, proposal.spread)
    if not floor:
        return None
    outer = (radii > floor) & (cosines > STREAK_COSINE)
    is_streak = _is_streak(pool.directions[outer], radii[outer], proposal.direction)
    # The last points of a heavy tail are remote too, but few.
    if is_streak and not (is_remote and np.count_nonzero(outer) > 4 * FEWEST_POINTS):
        return None
    points = pool.directions * radii[:, None]
    middle, reach = proposal.direction, max(2 * proposal.spread, 1 - floor)
    for _ in range(MOST_GROWTH):
        distances = lengths(points - middle)
        inside = (distances <= reach) & (radii > floor)
        count = np.count_nonzero(inside)
        if count < FEWEST_POINTS or floor < GAP / 8:
            return None
        around = np.count_nonzero((distances <= MARGIN * reach) & (radii > floor / GAP)) - count
        if around <= ALMOST_NOTHING * count and bdtr(around, around + count, 0.5) < level:
            scale = proposal.radius
            return Clump(origin, origin + scale * middle, scale * MARGIN * reach, scale * floor)
        middle, reach = points[inside].mean(axis=0), 1.3 * reach
        floor = min(floor, 0.9 * radii[inside][int(0.95 * count)])
        if (step := count // AMPLE_POINTS) > 1:
            points, radii = points[::step], radii[::step]
    return None


def find_island(
    proposal: Proposal, half_width: float, pool: Ranked, origin: Floats
) -> Clump | None:
    """Give the points of a peak that a gap cuts off from the centre, whatever lies beside them."""
    radii, cosines = pool.radii / proposal.radius, pool.directions @ proposal.direction
    width = max(proposal.spread, np.sin(half_width))
    floor = _find_gap(radii, cosines, width)
    # An arm that passes beside the centre leaves the tube, but stays in the cone.
    ahead = (radii > floor / 2) & (cosines > STREAK_COSINE)
    if not floor or _is_streak(pool.directions[ahead], radii[ahead], proposal.direction):
        return None
    scale, reach = proposal.radius, MARGIN * max(width, 1 - floor)
    return Clump(origin, origin + scale * proposal.direction, scale * reach, scale * floor)


def clump_labels(points: Floats, clumps: Sequence[Clump]) -> Indices:
    """Give the first clump that holds each point, or -1. Missing entries are passed over."""
    labels = np.full(len(points), -1)
    for label, clump in enumerate(clumps):
        _claim(points, *clump, label, labels)
    return labels


def without(block: Block, clumps: Sequence[Clump]) -> Block:
    return block.take(clump_labels(block.points, clumps) < 0) if clumps else block


def describe_clutter(
    sample: Floats, clumps: Sequence[Clump], counts: Indices, center: Floats
) -> list[ClutterGroup]:
    """Give the groups in the clumps, largest first. `counts` are the clumps' in the whole cloud."""
    labels, groups = clump_labels(sample, clumps), []
    for label, count in enumerate(counts.tolist()):
        if len(members := fill_evenly(sample[labels == label] - center, seed=0)):
            parts = list(_compact_parts(members))
            ends = np.cumsum([0, *map(len, parts)]) * count // len(members)
            for part, size in zip(parts, np.diff(ends).tolist(), strict=True):
                direction, radius, _ = to_polar(part.mean(axis=0, keepdims=True))
                groups += [
                    ClutterGroup(*place, size)
                    for place in zip(direction, radius.tolist(), strict=True)
                ]
    return sorted(groups, key=lambda group: -group.n_points)


def _compact_parts(points: Floats) -> Iterator[Floats]:
    """Halve a clump that is two, or wraps around the centre, as its middle would be empty space."""
    directions, _, rows = to_polar(points)
    if len(rows) >= 4 * FEWEST_POINTS:
        directions -= (middle := directions.mean(axis=0))
        scores = directions @ np.linalg.eigh(directions.T @ directions)[1][:, -1]
        side = scores > 0
        between = scores[side].sum() ** 2 * len(rows) / max(int(side.sum() * (~side).sum()), 1)
        is_split = np.linalg.norm(middle) < COMPACT or between > TWO_GROUPS * (scores @ scores)
        if is_split and scores.std() > 1e-6:
            yield from _compact_parts(points[rows[side]])
            yield from _compact_parts(points[rows[~side]])
            return
    yield points


def _beyond(pool: Ranked, radius: float) -> Ranked:
    return pool.take(slice(len(pool.radii) - np.searchsorted(pool.radii[::-1], radius)))


@numba.njit(nogil=True, cache=True)
def _find_gap(radii: Floats, cosines: Floats, width: float) -> float:
    """Where a gap ends in the tube that leads to radius 1, or zero if the tube has none."""
    steps = 8  # a factor of 2^(1/4) each
    counts = np.zeros(steps + 3)
    for i in range(len(radii)):
        along = radii[i] * cosines[i]
        if 0.2 < along < 1.3 and radii[i] ** 2 - along**2 <= width**2:
            step = int(np.floor(1.5 - 4 * np.log2(along)))
            counts[min(max(step, 0), steps + 2)] += 1
    count = counts[0]
    for step in range(1, steps):
        count += counts[step]
        gap = counts[step + 1] + counts[step + 2]
        end = 2.0 ** ((0.5 - step) / 4)
        # Counts are compared by their density along the tube.
        if count >= FEWEST_POINTS and gap * (1.3 - end) <= ALMOST_NOTHING * count * end * 0.5:
            return end
    return 0.0


def _is_streak(directions: Floats, radii: Floats, axis: Floats) -> bool:
    if len(radii) < FEWEST_POINTS:
        return False
    near, low, high, far = np.quantile(radii, [0.05, 0.16, 0.84, 0.95])
    if near > STREAK_GAP * (far - near):
        return False
    sideways = directions - np.outer(directions @ axis, axis)
    sideways -= sideways.mean(axis=0)
    width = np.sqrt(np.linalg.eigvalsh(sideways.T @ sideways)[-1] / len(radii))
    return (high - low) / (high + low) > STREAK_ELONGATION * width


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _claim(
    points: Floats,
    origin: Floats,
    middle: Floats,
    reach: float,
    floor: float,
    label: int,
    labels: Indices,
) -> None:
    unit = 1 / floor
    for i in range(len(points)):
        outward = astray = known = 0.0
        for j in range(points.shape[1]):
            if not np.isnan(points[i, j]):
                outward += ((points[i, j] - origin[j]) * unit) ** 2
                astray += ((points[i, j] - middle[j]) * unit) ** 2
                known += 1
        # Lengths scaled up from part of a row are rough, and the surroundings are empty.
        scale, slack = points.shape[1] / known, 1.0 if known == points.shape[1] else 2.0
        is_inside = astray * scale <= slack * (reach * unit) ** 2 and outward * scale * slack**2 > 1
        if is_inside and labels[i] < 0:
            labels[i] = label
