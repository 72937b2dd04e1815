"""Merge the summits of the climbs by prominence: how far one must descend to reach a higher one."""

import numba
import numpy as np

from mcda.arrays import Floats, Graph, Indices
from mcda.spokes.steps.climb import climb


def prominent_summits(graph: Graph, heights: Floats, depth: float = 0.0) -> tuple[Indices, Floats]:
    """Climb from every node; give the distinct summits and their prominences, most prominent first.

    The highest summit of each connected part stands above a floor, `depth` below the lowest node.
    Ties between summits go to the lower node, so a plateau has one prominent summit.
    """
    summits, basins = np.unique(climb(graph, heights), return_inverse=True)
    first, second, saddles = _passes(graph, heights, basins)
    order = np.argsort(-saddles, kind="stable")
    prominences = _flood(
        heights[summits], first[order], second[order], saddles[order], heights.min() - depth
    )
    ranking = np.argsort(-prominences, kind="stable")
    return summits[ranking], prominences[ranking]


@numba.njit(nogil=True, cache=True)
def _passes(graph: Graph, heights: Floats, basins: Indices) -> tuple[Indices, Indices, Floats]:
    """List the edges that lead from one basin to another, each at the height of its lower end."""
    first = np.empty(graph.size, np.int64)
    second = np.empty(graph.size, np.int64)
    saddles = np.empty(graph.size)
    count = 0
    for node in range(len(graph)):
        start = count
        for neighbor in graph[node]:
            if neighbor < 0 or basins[neighbor] == basins[node]:
                continue
            saddle = min(heights[node], heights[neighbor])
            slot = start
            while slot < count and second[slot] != basins[neighbor]:
                slot += 1
            if slot == count:
                first[slot], second[slot], saddles[slot] = basins[node], basins[neighbor], saddle
                count += 1
            saddles[slot] = max(saddles[slot], saddle)
    return first[:count], second[:count], saddles[:count]


@numba.njit(nogil=True, cache=True)
def _flood(tops: Floats, first: Indices, second: Indices, saddles: Floats, floor: float) -> Floats:
    """Join basins across their passes, highest pass first; the lower summit ends there."""
    owners = np.empty(len(tops), np.int64)
    prominences = np.empty(len(tops))
    for basin in range(len(tops)):
        owners[basin], prominences[basin] = basin, tops[basin] - floor
    for i in range(len(saddles)):
        high, low = first[i], second[i]
        while owners[high] != high:
            owners[high] = high = owners[owners[high]]
        while owners[low] != low:
            owners[low] = low = owners[owners[low]]
        if high != low:
            if tops[low] > tops[high] or (tops[low] == tops[high] and low < high):
                high, low = low, high
            owners[low], prominences[low] = high, tops[low] - saddles[i]
    return prominences
