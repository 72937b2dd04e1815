"""Compiled searches for the largest nuclear norm of K signed sums of the points.

Both bound every option cheaply, and take the norm only of those that could win.
"""

import numba
import numpy as np

from mcda.arrays import Floats, Indices, Mask


@numba.njit(nogil=True, cache=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def nuclear_norm(rows: Floats) -> float:
    """The sum of singular values, by rotating pairs of rows, in place, until all are orthogonal.

    Eigenvalues of the Gram matrix would lose half the digits near rank deficiency.
    """
    count, width = rows.shape
    for _ in range(30):
        settled = True
        for a in range(count):
            for b in range(a):
                aa = bb = ab = 0.0
                for j in range(width):
                    aa += rows[a, j] ** 2
                    bb += rows[b, j] ** 2
                    ab += rows[a, j] * rows[b, j]
                # The norm's error is of second order in the cosine, and at most the shorter row.
                if ab * ab <= 1e-16 * aa * bb or min(aa, bb) <= 1e-32 * max(aa, bb):
                    continue
                settled = False
                half = (bb - aa) / (2 * ab)
                tangent = np.copysign(1.0, half) / (abs(half) + np.sqrt(1 + half * half))
                cosine = 1 / np.sqrt(1 + tangent * tangent)
                for j in range(width):
                    first, second = rows[a, j], rows[b, j]
                    rows[a, j] = cosine * (first - tangent * second)
                    rows[b, j] = cosine * (second + tangent * first)
        if settled or count == 2:
            break
    total = 0.0
    for a in range(count):
        square = 0.0
        for j in range(width):
            square += rows[a, j] ** 2
        total += np.sqrt(square)
    return total


@numba.njit(nogil=True, cache=True)
def best_flip(
    points: Floats, sums: Floats, signs: Floats, free: Mask, bounds: Floats, floor: float
) -> tuple[int, int]:
    """The component and point whose flip gives the largest norm above `floor`, or (-1, -1).

    `sums` is (K, D). `signs`, `free` and the norms' upper `bounds` are (K, N).
    """
    count, n_points = signs.shape
    best, trial = (-1, -1), np.empty_like(sums)
    # The highest bound goes first, since its norm rules out most of the others.
    likeliest, highest = (0, 0), -np.inf
    for k in range(count):
        for n in range(n_points):
            if bounds[k, n] > highest and free[k, n]:
                likeliest, highest = (k, n), bounds[k, n]
    for turn in range(-1, count):
        k, start, stop = turn, 0, n_points
        if turn < 0:
            k, start, stop = likeliest[0], likeliest[1], likeliest[1] + 1
        for n in range(start, stop):
            if bounds[k, n] > floor and free[k, n]:
                for row in range(count):
                    change = 2 * signs[k, n] if row == k else 0.0
                    for j in range(sums.shape[1]):
                        trial[row, j] = sums[row, j] - change * points[n, j]
                norm = nuclear_norm(trial)
                if norm > floor:
                    best, floor = (k, n), norm
    return best


@numba.njit(nogil=True, cache=True)
def search_balls(
    centers: Floats, radii: Floats, spans: Indices, count: int, floor: float, budget: int
) -> tuple[Indices, bool]:
    """The `count` leaves of a ball tree with the largest norm above `floor`, by branch and bound.

    Node n has children 2n and 2n + 1, and covers the leaves `spans[n]`. Moving a row changes the
    norm by no more than the distance moved, which gives the bound. Returns node 0 where nothing
    beats `floor`, and whether the search ended within `budget` norms.
    """
    best, nodes = np.zeros(count, np.int64), np.empty(count, np.int64)
    stack, size = np.ones((64 * count, count), np.int64), 1
    rows = np.empty((count, centers.shape[1]))
    while size and budget:
        size, budget = size - 1, budget - 1
        slack, widest = 0.0, 0
        for k in range(count):
            nodes[k] = stack[size, k]
            for j in range(rows.shape[1]):
                rows[k, j] = centers[nodes[k], j]
            slack += radii[nodes[k]]
            if radii[nodes[k]] > radii[nodes[widest]]:
                widest = k
        norm = nuclear_norm(rows)
        if norm + slack <= floor * (1 + 1e-14):
            continue
        if slack == 0:
            floor = norm
            for k in range(count):
                best[k] = nodes[k]
            continue
        for child in range(2 * nodes[widest], 2 * nodes[widest] + 2):
            nodes[widest] = child
            # The order of the rows does not matter, so only ascending choices are followed.
            ascending, first = True, 0
            for k in range(count):
                stack[size, k] = nodes[k]
                first = max(first, spans[nodes[k], 0])
                ascending &= first < spans[nodes[k], 1]
            size += ascending
    return best, size == 0
