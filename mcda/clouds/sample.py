"""Seeded samples that do not depend on how a cloud is chunked."""

from functools import partial
from operator import add

import numpy as np

from mcda.arrays import Floats, Indices
from mcda.clouds.cloud import Block, Cloud, join_blocks
from mcda.clouds.memory import MemoryCloud, as_rows

MOST_COPIES = 4


def draw_block(cloud: Cloud, size: int, seed: int) -> Block:
    """Take `size` rows, or all if there are no more, in one pass and in the cloud's order.

    One row is drawn from each of `size` equal runs of rows, by its number alone, and keeps its
    weight and group.
    """
    size = min(size, cloud.n_points)
    if isinstance(cloud, MemoryCloud):
        whole = size == cloud.n_points
        rows = slice(None) if whole else _drawn_rows(0, size, cloud.n_points, size, seed)
        drawn = cloud.block.take(rows)
        return drawn._replace(points=as_rows(drawn.points))
    take = partial(_take, n_points=cloud.n_points, size=size, seed=seed)
    return join_blocks(cloud.reduce(take, add))


def draw_sample(cloud: Cloud, size: int, seed: int) -> Floats:
    """The points of `draw_block`."""
    return draw_block(cloud, size, seed).points


def by_weight(weights: Floats, count: int) -> Indices:
    """`count` rows at even steps of the summed weight, so a heavy row is taken again."""
    ends = np.cumsum(weights)
    return np.searchsorted(ends, (np.arange(count) + 0.5) / count * ends[-1])


def unweighted(block: Block, most: int, seed: int) -> Floats:
    """A copy of at most so many points, which stand for the block's without their weights."""
    if block.weights is None:
        return draw_sample(MemoryCloud(block.points), most, seed).copy()
    positive = block.weights[block.weights > 0]
    # Small whole weights come out as exactly that many copies.
    count = min(positive.sum() / positive.min(), MOST_COPIES * len(positive), most)
    return block.points[by_weight(block.weights, round(count))]


def _take(block: Block, *, n_points: int, size: int, seed: int) -> list[Block]:
    start, stop = block.first_row, block.first_row + len(block.points)
    first_run, last_run = start * size // n_points, min(stop * size // n_points + 2, size)
    rows = _drawn_rows(first_run, last_run, n_points, size, seed)
    return [block.take(rows[(rows >= start) & (rows < stop)] - start)]


def _drawn_rows(first_run: int, last_run: int, n_points: int, size: int, seed: int) -> Indices:
    runs = np.arange(first_run, last_run + 1)
    edges = runs * (n_points // size) + runs * (n_points % size) // size
    # Philox can jump to any run's number, so each block draws only its own.
    generator = np.random.Philox(key=seed, counter=first_run // 4)
    draws = generator.random_raw(last_run - first_run + first_run % 4)[first_run % 4 :]
    return edges[:-1] + (draws >> 1).astype(np.int64) % np.diff(edges)
