"""The paper's step 3: the directions that are nearest to each direction.

Directions are unit rows, and their angular measure is a norm of their difference.
"""

import logging
import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from pynndescent import NNDescent
lazy from scipy.spatial import KDTree
lazy from scipy.spatial.distance import cdist

from mcda.arrays import Floats, Graph, Indices
from mcda.errors import ParameterError
from mcda.norms import Norm, lengths
from mcda.spokes.steps.selection import select_nearest, select_on_circle
from mcda.threads import thread_count, thread_map

SEARCHES = ("auto", "exact", "pynndescent")
MAX_EDGES = 500_000_000
SCORES_AT_ONCE = 1 << 17
# Beyond this, float32 scores are too rough to shorten the list.
SINGLE_PRECISION_FEATURES = 256
# Crossovers from benchmarks/neighbors.py. A tree wins beyond these many directions a neighbour.
TREE_FROM = {1: 0, 2: 300, 3: 300, 4: 450, 5: 700, 6: 1200, 7: 2000}
# pynndescent wins from this many directions, once the two seconds of loading it are counted.
DESCENT_FROM, DESCENT_MAX_NEIGHBORS = 120_000, 60

logger = logging.getLogger(__name__)
# numba's fallback thread pool aborts the process when two threads enter it at once.
_descent_lock = threading.Lock()


def neighbor_graph(
    directions: Floats, k: int, neighbors: str = "auto", seed: int = 0, norm: Norm = 2
) -> Graph:
    """List each direction's `k` nearest, or all if there are fewer: itself, then nearest first.

    The same input and seed give the same graph on any number of threads, ties included.
    """
    directions = np.ascontiguousarray(directions, np.float64)
    size, n_features = directions.shape
    k = min(k, size)
    if choose_search(size, n_features, k, neighbors, norm) == "pynndescent":
        _refuse_too_large(size, k)
        return _by_descent(directions, k, seed, norm)
    if n_features == 2 and norm == 2:
        return _on_circle(directions, k)
    return NeighborSearch(directions, norm).nearest(directions, k, own=np.arange(size))


def choose_search(size: int, n_features: int, k: int, neighbors: str, norm: Norm = 2) -> str:
    """Resolve `neighbors` to "exact" or "pynndescent"."""
    if neighbors not in SEARCHES:
        raise ParameterError(
            f"neighbors={neighbors!r} is not known; give 'auto', 'exact' or 'pynndescent'."
        )
    if neighbors == "pynndescent" and callable(norm):
        raise ParameterError("pynndescent cannot use a norm function; set neighbors='exact'.")
    if not 1 < k < size:  # There is nothing to search for.
        return "exact"
    if neighbors != "auto":
        return neighbors
    large = size >= DESCENT_FROM and k <= DESCENT_MAX_NEIGHBORS and n_features not in TREE_FROM
    return "pynndescent" if large and not callable(norm) else "exact"


class NeighborSearch:
    """Exact searches among fixed directions, prepared once for many queries."""

    def __init__(self, directions: Floats, norm: Norm = 2) -> None:
        self.directions, self.norm = np.ascontiguousarray(directions, np.float64), norm
        self._by_product = norm == 2 and directions.shape[1] <= SINGLE_PRECISION_FEATURES
        self._columns = np.array(directions.T, np.float32, order="C") if self._by_product else None

    def nearest(self, queries: Floats, k: int, own: Indices | None = None) -> Graph:
        """List the `k` nearest to each query. `own` gives the queries' rows, which come first."""
        queries = np.ascontiguousarray(queries, np.float64)
        size, n_features = self.directions.shape
        k = min(k, size)
        _refuse_too_large(len(queries), k)
        graph = np.empty((len(queries), k), np.int32)
        if graph.size == 0:
            return graph
        if not callable(self.norm) and len(queries) > k * TREE_FROM.get(n_features, np.inf):
            return self._by_tree(queries, k, own)
        first = np.full(len(queries), -1) if own is None else own.astype(np.int64)
        # Twice the most that rounding can move a float32 product of unit vectors.
        slack = (n_features + 3) * 1.2e-7 if self._by_product else 0.0

        def select(rows: slice) -> None:
            part = queries[rows]
            select_nearest(
                self._scores(part), slack, part, self.directions, first[rows], graph[rows]
            )

        self._in_blocks(select, len(queries))
        return graph

    def within(self, queries: Floats, angle: float, own: Indices | None = None) -> Graph:
        """List the directions within `angle` radians of each query (the paper's Remark 2).

        In another norm, the bound is the length of the angle's chord.
        """
        chord = 2 * np.sin(angle / 2) if angle < np.pi else np.inf
        counts = np.zeros(len(queries), np.int64)

        def count(rows: slice) -> None:
            counts[rows] = np.count_nonzero(self._distances(queries[rows]) <= chord, axis=1)
            _refuse_too_large(len(queries), int(counts[rows].max()))

        self._in_blocks(count, len(queries))
        graph = self.nearest(queries, int(counts.max(initial=1)), own)
        graph[np.arange(graph.shape[1]) >= counts[:, None]] = -1
        return graph

    def _in_blocks(self, visit: Callable[[slice], None], n_queries: int) -> None:
        size, n_features = self.directions.shape
        rows = max(SCORES_AT_ONCE // max(size, 1), min(4 * n_features, 128))

        def run(first: int) -> None:
            for start in range(first, min(first + 8 * rows, n_queries), rows):
                visit(slice(start, start + rows))

        for _ in thread_map(run, range(0, n_queries, 8 * rows)):
            pass

    def _scores(self, queries: Floats) -> NDArray[Any]:
        """Higher for nearer directions."""
        if self._columns is not None:
            return queries.astype(np.float32) @ self._columns
        return queries @ self.directions.T if self.norm == 2 else -self._distances(queries)

    def _distances(self, queries: Floats) -> Floats:
        if callable(self.norm):
            return np.array([lengths(self.directions - query, self.norm) for query in queries])
        return cdist(queries, self.directions, "minkowski", p=self.norm)

    def _by_tree(self, queries: Floats, k: int, own: Indices | None) -> Graph:
        tree = KDTree(self.directions, leafsize=24, balanced_tree=False)
        # Queries that lie together find the tree's nodes still in the cache.
        order = tree.indices if len(queries) == tree.n else np.arange(len(queries))
        graph = np.empty((len(queries), k), np.int32)

        def query(rows: Indices) -> None:
            graph[rows] = tree.query(queries[rows], k, p=self.norm)[1].reshape(-1, k)

        parts = max(thread_count(), graph.size // SCORES_AT_ONCE)
        for _ in thread_map(query, np.array_split(order, parts)):
            pass
        return graph if own is None else _put_first(graph, own)


def _refuse_too_large(size: int, k: int) -> None:
    if size * k > MAX_EDGES:
        raise ParameterError(
            f"{size:,} neighbourhoods of {k:,} points need {4e-9 * size * k:,.1f} GB, above the"
            f" limit of {4e-9 * MAX_EDGES:g} GB; use smaller neighbourhoods or fewer points."
        )


def _on_circle(directions: Floats, k: int) -> Graph:
    _refuse_too_large(len(directions), k)
    angles = np.arctan2(directions[:, 1], directions[:, 0])
    order = np.argsort(angles, kind="stable")
    turns = 2 * np.pi * np.array([[-1], [0], [1]])
    graph = np.empty((len(directions), k), np.int32)
    select_on_circle((angles[order] + turns).ravel(), np.tile(order, 3), graph)
    return graph


def _put_first(graph: Graph, own: Indices) -> Graph:
    """Move each node to the head of its row, where a copy of it may stand."""
    rows = np.flatnonzero(graph[:, 0] != own)
    others = graph[rows] != own[rows, None]
    others[others.all(axis=1), -1] = False
    graph[rows, 1:] = graph[rows][others].reshape(len(rows), graph.shape[1] - 1)
    graph[rows, 0] = own[rows]
    return graph


def _by_descent(directions: Floats, k: int, seed: int, norm: Norm) -> Graph:
    names: dict[Norm, str] = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
    with _descent_lock:
        if "pynndescent" not in sys.modules:
            logger.warning("Loading pynndescent, which compiles for over a minute on first use.")
        index = NNDescent(
            directions,
            metric=names.get(norm, "minkowski"),
            metric_kwds=None if norm in names else {"p": norm},
            n_neighbors=k,
            random_state=seed % 2**32,
            n_jobs=1,  # Its graph depends on the number of threads.
        )
    return _put_first(np.array(index.neighbor_graph[0], np.int32), np.arange(len(directions)))
