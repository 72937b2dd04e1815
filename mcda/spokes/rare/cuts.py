"""Cut points into parts by direction, so that a narrow spoke's points stay together."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mcda.arrays import Floats, Indices

# A cut is placed by this many directions a part, which evens the parts' sizes to a few percent.
DIRECTIONS_A_PART = 512
# About this many rows of points lie in the margin on each side of a cut across a sphere.
MARGIN_ROWS = 3.0


class Cut(NamedTuple):
    """The first `n_below` parts are below `high` along `axis`, and the others not below `low`."""

    axis: Floats
    low: float
    high: float
    n_below: int
    below: Cut | None
    above: Cut | None


def plan_cuts(directions: Floats, n_parts: int, n_points: float) -> Cut | None:
    """Halve `directions`, a sample of `n_points`, across their widest spread, again and again."""
    if n_parts < 2 or not len(directions):
        return None
    directions = directions[:: max(1, len(directions) // (DIRECTIONS_A_PART * n_parts))]
    few = directions[:: max(1, len(directions) // DIRECTIONS_A_PART)]
    few = few - few.mean(axis=0)
    axis = np.linalg.eigh(few.T @ few)[1][:, -1]
    along, n_below = directions @ axis, n_parts // 2
    share, margin = n_below / n_parts, min(MARGIN_ROWS / np.sqrt(n_points), 0.1)
    low, middle, high = np.quantile(along, [share - margin, share, share + margin]).tolist()
    below = plan_cuts(directions[along < middle], n_below, share * n_points)
    above = plan_cuts(directions[along >= middle], n_parts - n_below, (1 - share) * n_points)
    return Cut(axis, low, high, n_below, below, above)


def route(cut: Cut | None, directions: Floats, wanted: range) -> Iterator[tuple[int, Indices]]:
    """The rows in each of the `wanted` parts, in order. A row in a margin is in both parts."""
    return _route(cut, directions, np.arange(len(directions)), 0, wanted)


def _route(
    cut: Cut | None, directions: Floats, rows: Indices, first: int, wanted: range
) -> Iterator[tuple[int, Indices]]:
    if cut is None:
        if first in wanted:
            yield first, rows
        return
    along, middle = directions @ cut.axis, first + cut.n_below
    sides = (
        (cut.below, first, middle > wanted.start, np.less, cut.high),
        (cut.above, middle, middle < wanted.stop, np.greater_equal, cut.low),
    )
    for side, start, is_wanted, holds, bound in sides:
        if is_wanted and len(own := np.flatnonzero(holds(along, bound))):
            yield from _route(side, directions.take(own, axis=0), rows[own], start, wanted)
