"""Exact neighbour graphs beside pynndescent's: CPU time on one thread, recall, and `auto`'s choice.

    python benchmarks/neighbors.py [--sizes 30000 100000 300000] [--features 3 10 20 50] [--quick]

Above 50,000 directions, a blocked product's time (marked ~) is scaled up from 4,000 of its rows.
"""

import argparse
import time

import numpy as np
from threadpoolctl import threadpool_limits

from mcda.datasets import make_paper
from mcda.spokes.neighbors import TREE_FROM, NeighborSearch, choose_search, neighbor_graph
from mcda.spokes.polar import to_polar
from mcda.threads import limit_threads

CHECKED_ROWS = 4000


def compare(size: int, n: int, k: int) -> None:
    directions = to_polar(make_paper(n, 4, n_points=size).points).directions
    rows = np.arange(min(size, CHECKED_ROWS))
    search = NeighborSearch(directions)
    start = time.process_time()
    truth = search.nearest(directions[rows], k, rows)
    exact = (time.process_time() - start) * size / len(rows)
    if is_whole := size <= 50_000 or n in TREE_FROM:
        start = time.process_time()
        neighbor_graph(directions, k, "exact")
        exact = time.process_time() - start
    start = time.process_time()
    graph = neighbor_graph(directions, k, "pynndescent")
    descent = time.process_time() - start
    recall = (graph[rows, :, None] == truth[:, None]).any(axis=1).mean()
    print(
        f"{size:>9,} {n:>3} {k:>3} {' ' if is_whole else '~'}{exact:7.3f} {descent:12.3f}"
        f" {recall:7.4f}  {choose_search(size, n, k, 'auto')}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[2000, 30_000, 100_000, 300_000])
    parser.add_argument("--features", type=int, nargs="+", default=[3, 10, 20, 50])
    parser.add_argument("--neighbors", type=int, default=30)
    parser.add_argument("--quick", action="store_true", help="only the first two sizes")
    options = parser.parse_args()
    few = to_polar(make_paper(3, n_points=3000).points).directions
    for k, search in ((2, "exact"), (30, "exact"), (30, "pynndescent")):
        neighbor_graph(few, k, search)
    print("   points   n   k exact, s  pynndescent  recall  auto")
    with limit_threads(1), threadpool_limits(1):
        for size in options.sizes[: 2 if options.quick else None]:
            for n in options.features:
                compare(size, n, options.neighbors)


if __name__ == "__main__":
    main()
