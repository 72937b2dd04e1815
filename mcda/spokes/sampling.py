"""The first pass: the uniform sample in which most spokes are found."""

from typing import NamedTuple

import numpy as np

from mcda.center.entries import refuse_empty_columns
from mcda.clouds import Block, Cloud, MemoryCloud, draw_block, without_weightless
from mcda.errors import DataError
from mcda.spokes.fit.tally import count_cloud_gaps

MOST_ROWS, MOST_VALUES = 1 << 20, 1 << 25


class Sample(NamedTuple):
    """`rows` have a weight and a value, and each stands for `rows_each` of the cloud's.

    `source` is the cloud, or its copy in memory if all of it was drawn.
    """

    rows: Block
    rows_each: float
    source: Cloud


def take_sample(cloud: Cloud, seed: int) -> Sample:
    drawn = draw_block(cloud, min(MOST_ROWS, MOST_VALUES // cloud.n_features), seed)
    rows, rows_each = require_weight(drawn), cloud.n_points / len(drawn.points)
    if not np.isfinite(rows.points).all():
        if np.isinf(rows.points).any():
            count_cloud_gaps(cloud)  # It names the first infinite row.
        known = ~np.isnan(rows.points)
        refuse_empty_columns(np.asarray(known.any(axis=0)))
        rows = rows.take(known.any(axis=1))
    return Sample(rows, rows_each, MemoryCloud(*drawn) if rows_each == 1 else cloud)


def require_weight(drawn: Block) -> Block:
    """The rows of a sample that have any weight."""
    if not len((kept := without_weightless(drawn)).points):
        raise DataError(
            f"Every weight is zero in the {len(drawn.points):,} rows that were sampled; give more"
            " rows a positive weight, or leave out those with none."
        )
    return kept
