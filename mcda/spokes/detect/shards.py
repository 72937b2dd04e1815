"""Split a sample into the shards that propose spokes, and the held-out half that tests them.

Points are ranked by radius. Even ranks propose and odd ranks test, so no step of the search
depends on the order, orientation or scale of the points.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats
from mcda.spokes.detect.filling import fill_evenly
from mcda.spokes.detect.ties import grid_steps, order_by_radius
from mcda.spokes.steps.polar import to_polar

SMALLEST_WHOLE, USUAL, LARGEST = 200, 1024, 1 << 18
# Outer shards hold the farthest sixth of the points, the farthest sixth of those, and so on.
OUTER_SHARE, OUTER_SIZE, SMALLEST_OUTER = 6, 512, 32
# A first pool has this many points for each of the shard's, or down to a quarter if that is ample.
POOL_PER_SHARD_POINT, AMPLE_POOL, POOL_GROWTH = 16, 1 << 14, 6
# Ranks are shuffled in groups, as the arms of a regular star would take them in turn.
SHUFFLED = 8
# Times the median radius. Farther points are drawn in, so that squares stay in range.
FARTHEST = 1e50


class Ranked(NamedTuple):
    """Distinct points in polar form, farthest first but for a local shuffle."""

    directions: Floats
    radii: Floats

    @property
    def median_radius(self) -> float:
        return self.radii[len(self.radii) // 2]

    def thinned(self, count: int, share: float = 1.0) -> "Ranked":
        """Evenly spaced ranks, in which a `share` of the points still numbers about `count`."""
        return self.take(slice(None, None, max(1, int(share * len(self.radii)) // count)))

    def take(self, rows: slice) -> "Ranked":
        return Ranked(self.directions[rows], self.radii[rows])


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
        """An outer shard's own ranks and the next, which are far fewer than its pools."""
        return ranked.take(slice(None, OUTER_SHARE * self.stop, self.stride // 4 | 1))


def rank_points(centered: Floats, seed: int) -> Ranked:
    """Rank points, filling their gaps and leaving out copies, unless a grid explains those."""
    steps, rng = grid_steps(centered), np.random.default_rng(seed)
    centered = fill_evenly(centered, seed)
    polar = to_polar(centered)
    order = order_by_radius(polar, with_copies=bool(steps.any()))
    if steps.any():
        # The rows of a grid would pass for spokes, so each point goes anywhere in its cell.
        cells = centered[polar.rows[order]]
        polar = to_polar(cells + steps * rng.uniform(-0.5, 0.5, cells.shape))
        order = np.argsort(-polar.radii)
    groups = order[: len(order) // SHUFFLED * SHUFFLED].reshape(-1, SHUFFLED)
    rng.permuted(groups, axis=1, out=groups)
    radii = polar.radii[order]
    limit = FARTHEST * float(radii[len(radii) // 2]) if len(radii) else 0
    return Ranked(polar.directions.take(order, axis=0), np.minimum(radii, limit))


def largest_shard(n_points: int) -> int:
    """A graph's cost is at worst the square of its size, so this keeps it linear in the cloud's."""
    return min(max(USUAL, min(n_points // 8, 16 * math.isqrt(n_points))), LARGEST)


def plan_shards(n_ranked: int, largest: int) -> list[Shard]:
    """Whole shards, from small for broad spokes to large for rare ones; then outer shards."""
    stride = _stride(n_ranked, largest)
    shards = [Shard(n_ranked, stride)]
    while n_ranked // (stride := 4 * stride) >= SMALLEST_WHOLE:
        shards.insert(0, Shard(n_ranked, stride))
    stop = n_ranked
    while (stop := stop // OUTER_SHARE) >= 2 * SMALLEST_OUTER:
        shards.append(Shard(stop, _stride(stop, max(OUTER_SIZE, largest // 8))))
    return shards


def _stride(n_ranks: int, size: int) -> int:
    return 2 * max(1, math.ceil(n_ranks / (2 * size)))
