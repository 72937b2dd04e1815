"""Every sign pattern of the points: exact, and exponential in their number."""

from functools import partial

import numpy as np

from mcda.arrays import Floats
from mcda.threads import thread_map


def every_sum(points: Floats) -> Floats:
    """Xᵀb for each of the 2^(N−1) sign vectors b whose first sign is +1."""
    sums = points[:1]
    for point in points[1:]:
        sums = np.concatenate([sums + point, sums - point])
    return sums


def longest_sum(points: Floats) -> Floats:
    """The longest Xᵀb, as one row. Sums of the two halves are paired by matrix products."""
    half = len(points) // 2
    if half == 0:
        return points
    first, second = every_sum(points[:half]), every_sum(points[half:])
    rows = max(1, (1 << 17) // len(second))
    batches = [first[start : start + rows] for start in range(0, len(first), rows)]
    pair = partial(_longest_pair, second=second, squares=(second**2).sum(axis=1))
    return max(thread_map(pair, batches), key=np.linalg.norm)[None]


def _longest_pair(first: Floats, *, second: Floats, squares: Floats) -> Floats:
    lengths = np.abs(2 * first @ second.T)
    lengths += squares
    i = (lengths.max(axis=1) + (first**2).sum(axis=1)).argmax()
    partner = second[lengths[i].argmax()]
    return first[i] + np.copysign(1.0, first[i] @ partner) * partner
