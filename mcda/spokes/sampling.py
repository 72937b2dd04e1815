"""The sample that spokes are searched for in."""

import numpy as np

from mcda.arrays import Floats
from mcda.center.entries import refuse_empty_columns
from mcda.clouds import Cloud, MemoryCloud, draw_sample
from mcda.spokes.fit.tally import count_cloud_gaps

MOST_ROWS, MOST_VALUES = 1 << 20, 1 << 25


def search_sample(cloud: Cloud, seed: int) -> tuple[Floats, MemoryCloud | None]:
    """Give a sample with no empty row, and the cloud in memory if the sample was all of it."""
    drawn = sample = draw_sample(cloud, min(MOST_ROWS, MOST_VALUES // cloud.n_features), seed)
    if not np.isfinite(drawn).all():
        if np.isinf(drawn).any():
            count_cloud_gaps(cloud)  # It names the first infinite row.
        known = ~np.isnan(drawn)
        refuse_empty_columns(np.asarray(known.any(axis=0)))
        sample = drawn[known.any(axis=1)]
    return sample, MemoryCloud(drawn) if len(drawn) == cloud.n_points else None
