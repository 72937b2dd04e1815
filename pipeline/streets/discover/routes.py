"""The routes through a graph that join neighbouring terminals."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from mcda.arrays import Floats, Indices


def find_routes(
    edges: Indices, costs: Floats, n_vertices: int, terminals: Indices, all_meetings: bool = False
) -> Iterator[list[int]]:
    """Give each vertex to its nearest terminal; where two shares meet, a route joins the two.

    Yields each route's vertices, cheapest route first: one for each pair of terminals or, with
    `all_meetings`, one for each edge between their shares.
    """
    graph = coo_array((costs, edges.T.astype(np.int32)), shape=(n_vertices, n_vertices))
    distances, previous, origins = dijkstra(
        graph, directed=False, indices=terminals, return_predecessors=True, min_only=True
    )
    meetings = np.flatnonzero(origins[edges[:, 0]] != origins[edges[:, 1]])
    totals = distances[edges[meetings]].sum(axis=1) + costs[meetings]
    meetings = meetings[np.argsort(totals, kind="stable")]
    if not all_meetings:
        pairs = np.sort(origins[edges[meetings]], axis=1)
        meetings = meetings[np.sort(np.unique(pairs, axis=0, return_index=True)[1])]

    def way_home(vertex: int) -> list[int]:
        way = [vertex]
        while (vertex := previous[vertex]) >= 0:
            way.append(vertex)
        return way

    for a, b in edges[meetings].tolist():
        yield way_home(a)[::-1] + way_home(b)
