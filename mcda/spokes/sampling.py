"""The sample that spokes are searched for in."""

import numpy as np

from mcda.arrays import Floats
from mcda.center.entries import refuse_empty_columns
from mcda.clouds import Block, Cloud, MemoryCloud, draw_block, without_weightless
from mcda.errors import DataError
from mcda.spokes.fit.tally import count_cloud_gaps

MOST_ROWS, MOST_VALUES = 1 << 20, 1 << 25


def search_sample(cloud: Cloud, seed: int) -> tuple[Floats, MemoryCloud | None]:
    """Give a sample with no empty row, and the cloud in memory if the sample was all of it."""
    block = draw_block(cloud, min(MOST_ROWS, MOST_VALUES // cloud.n_features), seed)
    require_weight(block)
    drawn = sample = block.points
    if not np.isfinite(drawn).all():
        if np.isinf(drawn).any():
            count_cloud_gaps(cloud)  # It names the first infinite row.
        known = ~np.isnan(drawn)
        refuse_empty_columns(np.asarray(known.any(axis=0)))
        sample = drawn[known.any(axis=1)]
    return sample, MemoryCloud(drawn) if len(drawn) == cloud.n_points else None


def require_weight(drawn: Block) -> Block:
    """The rows of a sample that have any weight."""
    if not len((kept := without_weightless(drawn)).points):
        raise DataError(
            f"Every weight is zero in the {len(drawn.points):,} rows that were sampled; give more"
            " rows a positive weight, or leave out those with none."
        )
    return kept
