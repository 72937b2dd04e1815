"""Compiled kernels that pick each direction's nearest neighbours, exactly."""

import numba
import numpy as np
from numpy.typing import NDArray

from mcda.arrays import Floats, Graph, Indices

_kernel = numba.njit(
    nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract", "nnan", "nsz"}
)


@_kernel
def select_nearest(
    scores: NDArray[np.floating],
    slack: float,
    queries: Floats,
    directions: Floats,
    own: Indices,
    graph: Graph,
) -> None:
    """Fill each row of `graph` with the columns of highest score, lower columns first on a tie.

    Scores that may be off by `slack` only make a shortlist, which is ranked by the true distance
    from `queries` to `directions`. Column `own[row]`, unless it is -1, comes first.
    """
    size, k = scores.shape[1], graph.shape[1]
    groups = min(size, 32 * (1 + max(3 * k, int(np.sqrt(size * k) / 2)) // 32))
    tops = np.empty(groups, scores.dtype)
    chosen, listed = np.empty(groups + 1, np.int64), np.empty(size + 1, np.int64)
    distances, ranked = np.empty(size), np.empty(size)
    order, slots = np.empty(size, np.int64), np.empty(2 * size + 2, np.int64)
    for row in range(len(scores)):
        values = scores[row]
        # The kth highest of the groups' maxima is a close lower bound on the kth highest score.
        for group in range(groups):
            tops[group] = values[group]
        for first in range(groups, size, groups):
            part = values[first : first + groups]
            for group in range(len(part)):
                tops[group] = part[group] if part[group] > tops[group] else tops[group]
        floor = _level_reached_by(tops, k) - slack
        n_chosen = count = 0
        for group in range(groups):
            chosen[n_chosen] = group
            n_chosen += tops[group] >= floor
        for first in range(0, size, groups):
            for i in range(n_chosen):
                column = first + chosen[i]
                if column >= size:
                    break
                listed[count] = column
                count += values[np.uint64(column)] >= floor

        for i in range(count):
            column, square = listed[i], 0.0
            if slack > 0:
                for j in range(directions.shape[1]):
                    square += (directions[column, j] - queries[row, j]) ** 2
            distances[i] = square if slack > 0 else -values[column]
        _rank(distances, listed, count, k, slots, ranked, order)
        taken = 0
        if own[row] >= 0:
            graph[row, 0], taken = own[row], 1
        for i in range(k):
            if taken < k and order[i] != own[row]:
                graph[row, taken] = order[i]
                taken += 1


@_kernel
def _level_reached_by(values: NDArray[np.floating], k: int) -> float:
    """A level that `k` of the values reach, and not many more."""
    low = high = values[0]
    for i in range(len(values)):
        low = values[i] if values[i] < low else low
        high = values[i] if values[i] > high else high
    for _ in range(40):
        level, count = 0.5 * low + 0.5 * high, 0
        for i in range(len(values)):
            count += values[i] >= level
        if count < k:
            high = level
        elif count <= k + k // 8:
            return level
        else:
            low = level
    return low


@_kernel
def _rank(
    distances: Floats,
    listed: Indices,
    count: int,
    k: int,
    slots: Indices,
    ranked: Floats,
    order: Indices,
) -> None:
    """Put the `k` nearest of `listed` first in `order`: a stable bucket sort, then insertions."""
    low = high = distances[0]
    for i in range(count):
        low, high = min(low, distances[i]), max(high, distances[i])
    buckets = 2 * count
    stretch = (buckets - 1) / max(high - low, 1e-290)
    for bucket in range(buckets + 1):
        slots[bucket] = 0
    for i in range(count):
        slots[np.uint64(int((distances[i] - low) * stretch) + 1)] += 1
    total = 0
    for bucket in range(buckets + 1):
        total += slots[bucket]
        slots[bucket] = total
    for i in range(count):
        home = np.uint64(int((distances[i] - low) * stretch))
        place = np.uint64(slots[home])
        ranked[place], order[place] = distances[i], listed[i]
        slots[home] += 1
    for i in range(1, count):
        distance, column, spot = ranked[i], order[i], min(i, k)
        while spot > 0 and ranked[spot - 1] > distance:
            ranked[spot], order[spot] = ranked[spot - 1], order[spot - 1]
            spot -= 1
        ranked[spot], order[spot] = distance, column


@_kernel
def select_on_circle(angles: Floats, order: Indices, graph: Graph) -> None:
    """Fill `graph` by walking both ways from each of the sorted `angles`.

    `order` gives their rows. Both are laid out three times over, a turn apart.
    """
    size = len(graph)
    for place in range(size, 2 * size):
        node, left, right = order[place], place - 1, place + 1
        graph[node, 0] = node
        for rank in range(1, graph.shape[1]):
            goes_left = angles[place] - angles[left] <= angles[right] - angles[place]
            graph[node, rank] = order[left if goes_left else right]
            left -= goes_left
            right += not goes_left
