"""Split a sample into the shards that propose spokes, and the held-out half that tests them.

Points are ranked by radius. Even ranks propose and odd ranks test, so no step of the search
depends on the order, orientation or scale of the points.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats, Indices
from mcda.spokes.detect.filling import fill_evenly
from mcda.spokes.polar import Polar, to_polar

SMALLEST_WHOLE, USUAL, LARGEST = 200, 1024, 1 << 18
# Outer shards hold the farthest sixth of the points, the farthest sixth of those, and so on.
OUTER_SHARE, OUTER_SIZE, SMALLEST_OUTER = 6, 512, 32
# A first pool has this many points for each of the shard's, or down to a quarter if that is ample.
POOL_PER_SHARD_POINT, AMPLE_POOL, POOL_GROWTH = 16, 1 << 14, 6
# Ranks are shuffled in groups, as the arms of a regular star would take them in turn.
SHUFFLED = 8
FEW_COPIES = 0.01


class Ranked(NamedTuple):
    """Distinct points in polar form, farthest first but for a local shuffle."""

    directions: Floats
    radii: Floats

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
    """Rank points, filling their gaps. Copies are no further evidence, so one of each is kept."""
    centered = fill_evenly(centered, seed)
    rng = np.random.default_rng(seed)
    polar = to_polar(centered)
    order = _distinct_order(polar)
    if len(order) < (1 - FEW_COPIES) * len(polar.radii) and (steps := _grid_steps(centered)).any():
        # The rows of a coarse grid would pass for spokes, so each point goes anywhere in its cell.
        distinct = centered[polar.rows[order]]
        polar = to_polar(distinct + steps * rng.uniform(-0.5, 0.5, distinct.shape))
        order = np.argsort(-polar.radii)
    groups = order[: len(order) // SHUFFLED * SHUFFLED].reshape(-1, SHUFFLED)
    rng.permuted(groups, axis=1, out=groups)
    return Ranked(polar.directions.take(order, axis=0), polar.radii[order])


def _distinct_order(polar: Polar) -> Indices:
    directions, radii, _ = polar
    order = np.argsort(-radii)
    if not (np.diff(radii[order]) == 0).any():
        return order
    # Any direction that no lattice is aligned with tells the tied points apart.
    tiebreak = np.einsum("ij,j", directions, np.cos(np.arange(1.0, directions.shape[1] + 1)))
    order = np.lexsort((tiebreak, -radii))
    is_new = (np.diff(radii[order]) != 0) | (np.diff(tiebreak[order]) != 0)
    return order[np.append(True, is_new)]


def _grid_steps(points: Floats) -> Floats:
    """Each column's step, if it is the gap between most of its adjacent values, or else zero."""
    steps = np.zeros(points.shape[1])
    for index, column in enumerate(points.T):
        if len(gaps := np.diff(np.unique(column))):
            step = np.median(gaps)
            steps[index] = step if np.mean(np.abs(gaps - step) < 1e-3 * step) > 0.5 else 0
    return steps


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
