"""The paper's step 4: the median radius over neighbouring directions."""

import numba
import numpy as np

from mcda.arrays import Floats, Graph


def median_radius(graph: Graph, radii: Floats, levels: int = 2) -> Floats:
    """Replace each node's radius by the median over its neighbours, `levels` times."""
    for _ in range(levels):
        radii = _neighborhood_median(graph, radii)
    return radii


@numba.njit(nogil=True, cache=True)
def _neighborhood_median(graph: Graph, values: Floats) -> Floats:
    medians = np.empty(len(graph))
    scratch = np.empty(graph.shape[1])
    for node in range(len(graph)):
        count = 0
        for neighbor in graph[node]:
            if neighbor >= 0:
                scratch[count] = values[neighbor]
                count += 1
        medians[node] = _median_in_place(scratch, count)
    return medians


@numba.njit(nogil=True, cache=True)
def _median_in_place(values: Floats, count: int) -> float:
    """Quickselect with a branch-free partition; `np.median` allocates and compiles slowly."""
    middle, low, high = count // 2, 0, count
    while high - low > 1:
        pivot = values[(low + high) // 2]
        below = low
        for i in range(low, high):
            value = values[i]
            values[i] = values[below]
            values[below] = value
            below += value < pivot
        if middle < below:
            high = below
        elif below > low:
            low = below
        else:  # The pivot is the least value: step over all its copies, as ties are common.
            for i in range(low, high):
                value = values[i]
                values[i] = values[below]
                values[below] = value
                below += value <= pivot
            if middle < below or below == low:
                break
            low = below
    if count % 2:
        return values[middle]
    lower = values[0]
    for i in range(1, middle):
        lower = max(lower, values[i])
    return 0.5 * (lower + values[middle])
