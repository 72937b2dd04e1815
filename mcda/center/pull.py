"""One pass of the geometric median: the slope and curvature of the sum of distances."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats, Mask
from mcda.center.sums import (
    INCOMPLETE,
    INFINITE_ROW,
    NEAREST,
    NEAREST_ROW,
    sum_by_rows,
    sum_by_tiles,
)
from mcda.clouds import Block

RowFilter = Callable[[Block], Mask]


class Pull(NamedTuple):
    """Sums over rows at distance d from a centre, in the unit direction u."""

    totals: Floats
    force: Floats
    """Σ u, the downhill slope."""
    weights: Floats
    """Σ 1/d over the incomplete rows that have each column; empty if there are none."""
    moments: Floats
    """The lower triangle of Σ uuᵀ/d or, in many dimensions, that matrix times the given axis."""
    nearest: Floats
    """The nearest complete row that is not on the centre."""


def measure_pull(
    center: Floats,
    blur: float,
    axis: Floats | None,
    unit: float,
    keep: RowFilter | None,
    block: Block,
) -> Pull:
    """Sum over the rows that `keep` allows. An incomplete row is √(d² + `blur`²) away."""
    points, n = block.points, len(center)
    kept = None if keep is None else keep(block)
    if kept is not None and not kept.all():
        points = points.compress(kept, axis=0)
    totals = np.array([0, 0, 0, 0, 0, len(points), np.inf, -1, np.inf])
    force, weights = np.zeros(n), np.zeros(n)
    moments = np.zeros((n, n) if axis is None else n)
    # One signature: numba would compile again for an array that cannot be written to.
    points = points.view()
    points.flags.writeable = False
    if axis is None:
        sum_by_tiles(points, center, 1 / unit, blur, totals, force, weights, moments)
    else:
        sum_by_rows(points, center, 1 / unit, blur, axis, totals, force, weights, moments)
    if totals[INFINITE_ROW] < np.inf:
        totals[INFINITE_ROW] = block.first_row + np.isinf(block.points).any(axis=1).argmax()
    nearest = points[int(totals[NEAREST_ROW])].copy() if totals[NEAREST_ROW] >= 0 else center
    return Pull(totals, force, weights if totals[INCOMPLETE] else np.empty(0), moments, nearest)


def add_pulls(left: Pull, right: Pull) -> Pull:
    totals = left.totals + right.totals
    totals[NEAREST:] = np.minimum(left.totals[NEAREST:], right.totals[NEAREST:])
    if len(left.weights) and len(right.weights):
        weights = left.weights + right.weights
    else:
        weights = max(left.weights, right.weights, key=len)
    nearer = left if left.totals[NEAREST] <= right.totals[NEAREST] else right
    return Pull(
        totals, left.force + right.force, weights, left.moments + right.moments, nearer.nearest
    )
