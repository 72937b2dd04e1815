"""One pass of the geometric median: the slope and curvature of the sum of distances."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats, Mask
from mcda.center.sums import (
    HEAVIEST,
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
    """Sums over rows at distance d from a centre, in the unit direction u, each times its mass."""

    totals: Floats
    force: Floats
    """Σ u, the downhill slope."""
    weights: Floats
    """Σ 1/d over the incomplete rows that have each column; empty if there are none."""
    moments: Floats
    """The lower triangle of Σ uuᵀ/d or, in many dimensions, that matrix times the given axis."""
    nearest: Floats
    """The nearest complete row that is not on the centre."""

    def normalized(self) -> Pull:
        """As if the heaviest row had a mass of 1."""
        heaviest = self.totals[HEAVIEST]
        if heaviest in (0, 1):
            return self
        totals = np.append(self.totals[:INCOMPLETE] / heaviest, self.totals[INCOMPLETE:])
        sums = (each / heaviest for each in (self.force, self.weights, self.moments))
        return Pull._make((totals, *sums, self.nearest))


def measure_pull(
    center: Floats,
    blur: float,
    axis: Floats | None,
    unit: float,
    keep: RowFilter | None,
    block: Block,
) -> Pull:
    """Sum over the rows that `keep` allows. An incomplete row is √(d² + `blur`²) away."""
    points, masses, n = block.points, block.weights, len(center)
    kept = None if keep is None else keep(block)
    if kept is not None and not kept.all():
        points = points.compress(kept, axis=0)
        masses = None if masses is None else masses[kept]
    totals = np.array([0, 0, 0, 0, 0, 0, np.inf, -1, np.inf, 0])
    force, weights = np.zeros(n), np.zeros(n)
    moments = np.zeros((n, n) if axis is None else n)
    rows = _read_only(points), None if masses is None else _read_only(masses)
    if axis is None:
        sum_by_tiles(*rows, center, 1 / unit, blur, totals, force, weights, moments)
    else:
        sum_by_rows(*rows, center, 1 / unit, blur, axis, totals, force, weights, moments)
    if totals[INFINITE_ROW] < np.inf:
        totals[INFINITE_ROW] = block.first_row + np.isinf(block.points).any(axis=1).argmax()
    nearest = points[int(totals[NEAREST_ROW])].copy() if totals[NEAREST_ROW] >= 0 else center
    return Pull(totals, force, weights if totals[INCOMPLETE] else np.empty(0), moments, nearest)


def _read_only(values: Floats) -> Floats:
    """One signature: numba would compile again for an array that cannot be written to."""
    values = np.ascontiguousarray(values).view()
    values.flags.writeable = False
    return values


def add_pulls(left: Pull, right: Pull) -> Pull:
    totals = left.totals + right.totals
    totals[NEAREST:] = np.minimum(left.totals[NEAREST:], right.totals[NEAREST:])
    totals[HEAVIEST] = max(left.totals[HEAVIEST], right.totals[HEAVIEST])
    if len(left.weights) and len(right.weights):
        weights = left.weights + right.weights
    else:
        weights = max(left.weights, right.weights, key=len)
    nearer = left if left.totals[NEAREST] <= right.totals[NEAREST] else right
    return Pull(
        totals, left.force + right.force, weights, left.moments + right.moments, nearer.nearest
    )
