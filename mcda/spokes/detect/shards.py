"""Split points into the shards that propose spokes, and the held-out half that tests them.

Points are ranked by radius. Even ranks propose and odd ranks test, so no step of the search
depends on the order, orientation or scale of the points.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats, Indices, take_rows
from mcda.spokes.detect.filling import fill_evenly
from mcda.spokes.steps.polar import to_polar

SMALLEST_WHOLE, USUAL, LARGEST = 200, 1024, 1 << 18
# Outer shards hold the farthest sixth of the points, the farthest sixth of those, and so on.
OUTER_SHARE, SMALLEST_OUTER, LARGEST_OUTER = 6, 32, 1 << 13
# A first pool has this many points for each of the shard's, or down to a quarter if that is ample.
POOL_PER_SHARD_POINT, AMPLE_POOL, POOL_GROWTH = 16, 1 << 14, 6
# Ranks are shuffled in runs, as the arms of a regular star would take them in turn.
SHUFFLED = 8
# Times the median radius. Farther points are drawn in, so that squares stay in range.
FARTHEST = 1e50


class Ranked(NamedTuple):
    """Points in polar form, each half farthest first but for a local shuffle.

    `groups` are numbered from 0, and each lies in one half.
    """

    directions: Floats
    radii: Floats
    groups: Indices | None = None

    @property
    def median_radius(self) -> float:
        return self.radii[len(self.radii) // 2]

    def thinned(self, count: int, share: float = 1.0) -> Ranked:
        """Evenly spaced ranks, in which a `share` of the points still numbers about `count`."""
        return self.take(slice(None, None, max(1, int(share * len(self.radii)) // count)))

    def take(self, rows: slice | Indices) -> Ranked:
        groups = None if self.groups is None else self.groups[rows]
        return Ranked(take_rows(self.directions, rows), self.radii[rows], groups)


class Shard(NamedTuple):
    """Every `stride`-th of the first `stop` ranks. The stride is even."""

    stop: int
    stride: int

    def points(self, ranked: Ranked) -> Ranked:
        return ranked.take(slice(0, self.stop, self.stride))

    def pools(self, ranked: Ranked) -> Iterator[Ranked]:
        """Ever more points to judge a proposal on. Odd steps keep the halves alternating."""
        step = self.stride / POOL_PER_SHARD_POINT
        step = int(max(step, min(4 * step, self.stop / AMPLE_POOL))) | 1
        while step > 1:
            yield ranked.take(slice(None, None, step))
            step = step // POOL_GROWTH | 1
        yield ranked

    def surroundings(self, ranked: Ranked) -> Ranked:
        """The part of the first pool in the shard's own ranks and those of the next shard in."""
        pool = next(self.pools(ranked))
        return pool.take(slice(OUTER_SHARE * self.stop * len(pool.radii) // len(ranked.radii)))


def rank_points(centered: Floats, seed: int, groups: Indices | None = None) -> Ranked:
    """Rank points, filling their gaps."""
    polar, rng = to_polar(fill_evenly(centered, seed)), np.random.default_rng(seed)
    order = np.argsort(-polar.radii)
    runs = order[: len(order) // SHUFFLED * SHUFFLED].reshape(-1, SHUFFLED)
    rng.permuted(runs, axis=1, out=runs)
    if groups is not None and len(order):
        kept, groups = _halve_by_group(groups[polar.rows[order]])
        order = order[kept]
    radii = polar.radii[order]
    limit = FARTHEST * float(radii[len(radii) // 2]) if len(radii) else 0
    return Ranked(polar.directions.take(order, axis=0), np.minimum(radii, limit), groups)


def mirror(ranked: Ranked, seed: int) -> Ranked:
    """Add each point's mirror image, in the same half. No wedge is wide enough to hold both."""
    pairs = np.arange(len(ranked.radii) // 2 * 2).reshape(-1, 2)
    doubled = ranked.take(np.hstack([pairs, pairs]).ravel())
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], pairs.shape)
    return doubled._replace(directions=doubled.directions * np.c_[signs, -signs].reshape(-1, 1))


def largest_shard(n_points: int) -> int:
    """A graph's cost is at worst the square of its size, so this keeps it linear in the cloud's."""
    return min(max(USUAL, min(n_points // 8, 16 * math.isqrt(n_points))), LARGEST)


def plan_shards(n_ranked: int, largest: int) -> list[Shard]:
    """Whole shards, from small for broad spokes to large for rare ones; then outer shards."""
    stride = _stride(n_ranked, largest)
    shards = [Shard(n_ranked, stride)]
    while n_ranked // (stride := 4 * stride) >= SMALLEST_WHOLE:
        shards.insert(0, Shard(n_ranked, stride))
    stop, largest = n_ranked, max(min(2 * largest, LARGEST_OUTER), largest // 8)
    while (stop := stop // OUTER_SHARE) >= 2 * SMALLEST_OUTER:
        shards.append(Shard(stop, _stride(stop, largest)))
    return shards


def _stride(n_ranks: int, size: int) -> int:
    return 2 * max(1, math.ceil(n_ranks / (2 * size)))


def _halve_by_group(groups: Indices) -> tuple[Indices, Indices]:
    """Deal whole groups to the halves by size, and interleave as many ranks of each.

    Gives those ranks and their groups, numbered in a way that the given codes do not affect.
    """
    _, firsts, groups, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    groups = np.argsort(np.lexsort((firsts, -sizes)))[groups]
    halves = [np.flatnonzero((groups + 1) // 2 % 2 == half) for half in (0, 1)]
    count = min(map(len, halves))
    ranks = np.column_stack([h[np.arange(count) * len(h) // max(count, 1)] for h in halves]).ravel()
    return ranks, groups[ranks]
