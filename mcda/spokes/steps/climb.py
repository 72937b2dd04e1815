"""The paper's step 5: hill climbs over the neighbour graph, from every start at once."""

import numba
import numpy as np

from mcda.arrays import Floats, Graph, Indices


@numba.njit(nogil=True, cache=True)
def climb(graph: Graph, heights: Floats) -> Indices:
    """Give, for each node, the local maximum of `heights` that a climb from it ends on.

    A climb moves to its highest neighbour, the nearest on a tie, while that is strictly higher.
    """
    summits = np.empty(len(graph), np.int64)
    for node in range(len(graph)):
        best = node
        for neighbor in graph[node]:
            if neighbor >= 0 and heights[neighbor] > heights[best]:
                best = neighbor
        summits[node] = best
    for node in range(len(graph)):
        summit = summits[node]
        while summits[summit] != summit:
            summit = summits[summit]
        summits[node] = summit
    return summits
