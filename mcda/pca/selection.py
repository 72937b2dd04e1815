"""The last step of both exact solvers: choose the K signed sums with the largest nuclear norm."""

import numpy as np

from mcda.arrays import Floats, Indices
from mcda.errors import ParameterError
from mcda.pca.nuclear import search_balls


class SearchTooLong(ParameterError):
    """An exact search needs more time or memory than it is allowed."""


def snap(points: Floats) -> Floats:
    """Round to a fine grid on which every signed sum of the points is exact.

    Equal sums then have equal bits, however they were reached.
    """
    step = 2.0 ** (np.frexp(np.abs(points).sum())[1] - 51)
    snapped = points / step
    return np.multiply(np.rint(snapped, out=snapped), step, out=snapped)


def distinct(sums: Floats) -> Floats:
    """The sums without repeats, taking m and −m as the same."""
    leading = sums[np.arange(len(sums)), (sums != 0).argmax(axis=1)]
    sums = sums * np.copysign(1.0, leading)[:, None]
    # Sorting on one generic mix of the columns brings equal rows together.
    weights = np.sqrt(np.arange(sums.shape[1]) + np.pi)
    sums = sums[np.argsort(sum(map(np.multiply, sums.T, weights, strict=True)))]
    return sums[np.append(True, (sums[1:] != sums[:-1]).any(axis=1))]


def select(sums: Floats, count: int, floor: float, budget: int) -> Floats | None:
    """The best `count` of `sums`, repeats allowed, as rows; None if no choice beats `floor`."""
    centers, radii, spans = _ball_tree(distinct(sums))
    nodes, finished = search_balls(centers, radii, spans, count, floor, budget)
    if not finished:
        raise SearchTooLong(
            f"The exact search for {count} components among {len(sums):,} sign patterns was "
            "given up, because too many choices are nearly as good; use solver='auto'."
        )
    return centers[nodes] if nodes.all() else None


def _ball_tree(leaves: Floats) -> tuple[Floats, Floats, Indices]:
    """Each node's centre, radius and range of leaves, by halving along the widest coordinate."""
    depth, width = (len(leaves) - 1).bit_length(), leaves.shape[1]
    size = 1 << depth
    # Copies fill the tree. They stay side by side, and a ball of radius 0 is never opened.
    columns = leaves[np.arange(size) * len(leaves) // size].T
    centers, radii = np.zeros((2 * size, width)), np.zeros(2 * size)
    spans = np.zeros((2 * size, 2), np.int64)
    for level in range(depth + 1):
        count = 1 << level
        nodes, groups = slice(count, 2 * count), columns.reshape(width, count, -1)
        low, high = groups.min(axis=2), groups.max(axis=2)
        middle = (low + high) / 2
        centers[nodes] = middle.T
        radii[nodes] = np.sqrt(((groups - middle[:, :, None]) ** 2).sum(axis=0).max(axis=1))
        spans[nodes] = (np.arange(count)[:, None] + [0, 1]) * (size // count)
        keys = groups[(high - low).argmax(axis=0), np.arange(count)]
        columns = np.take_along_axis(groups, np.argsort(keys, axis=1)[None], axis=2)
    return centers, radii, spans
