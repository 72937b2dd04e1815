"""Exact neighbour graphs beside pynndescent's: time, recall, and the effect on the spokes.

    python -m benchmarks.neighbors [--quick] [--sizes 30000 100000] [--features 3 20]

Times are CPU seconds on one thread, after compiling, which takes pynndescent over a minute on
first use. The blocked product's time is scaled up from a few thousand of its rows.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import parser
from mcda import MCDA
from mcda.arrays import Floats
from mcda.datasets import make_paper
from mcda.spokes.steps.neighbors import TREE_FROM, NeighborSearch, choose_search, neighbor_graph
from mcda.spokes.steps.polar import to_polar
from mcda.threads import limit_threads

CHECKED_ROWS = 4000
RARE_SHARE = 0.002


def cpu_timed[T](function: Callable[[], T]) -> tuple[float, T]:
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def compare_graphs(size: int, n: int, k: int) -> None:
    directions = to_polar(make_paper(n, 4, n_points=size).points).directions
    rows = np.arange(min(size, CHECKED_ROWS))
    search = NeighborSearch(directions)
    seconds, truth = cpu_timed(partial(search.nearest, directions[rows], k, rows))
    tree = "–"
    if size > k * TREE_FROM.get(n, np.inf):
        tree = f"{cpu_timed(partial(neighbor_graph, directions, k, 'exact'))[0]:.2f}"
    descent, graph = cpu_timed(partial(neighbor_graph, directions, k, "pynndescent"))
    recall = (graph[rows, :, None] == truth[:, None]).any(axis=1).mean()
    print(
        f"{size:>9,} {n:>3} {k:>3} {seconds * size / len(rows):8.2f} {tree:>6} {descent:12.2f}"
        f" {recall:7.4f}  {choose_search(size, n, k, 'auto')}",
        flush=True,
    )


def rare_spoke(size: int, n: int, seed: int) -> tuple[Floats, Floats]:
    """An isotropic Gaussian with one narrow spoke, and that spoke's direction as a row."""
    rng = np.random.default_rng(seed)
    points, count = rng.standard_normal((size, n)), round(RARE_SHARE * size)
    direction = to_polar(rng.standard_normal((1, n))).directions
    reach = rng.uniform(0, 3 * np.sqrt(n), (count, 1))
    points[:count] = reach * (direction + 0.02 * points[:count] / np.sqrt(n))
    return rng.permutation(points), direction


def four_axes(n: int, seed: int) -> tuple[Floats, Floats]:
    data = make_paper(n, 4, "student", 0.1, seed=seed)
    return data.points, data.directions


def compare_spokes(name: str, draw: Callable[[int], tuple[Floats, Floats]], samples: int) -> None:
    worst: dict[str, list[float]] = {"exact": [], "pynndescent": []}
    for points, truth in map(draw, range(samples)):
        for search, angles in worst.items():
            found = MCDA(neighbors=search).fit(points).directions_
            if len(found) == len(truth):
                angles.append(np.arccos(min((truth @ found.T).max(axis=1).min(), 1)))
    cells = [f"{len(a)} of {samples}, {np.mean(a or np.nan):.5f}" for a in worst.values()]
    print(f"{name:<34} {cells[0]:<20} {cells[1]}", flush=True)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sizes", type=int, nargs="*", default=[30_000, 120_000, 300_000])
    arguments.add_argument("--features", type=int, nargs="+", default=[3, 10, 20, 50])
    arguments.add_argument("--neighbors", type=int, default=30)
    options = arguments.parse_args()
    for n in (3, 10):
        few = to_polar(make_paper(n, n_points=10_000).points).directions
        for search in ("exact", "pynndescent"):
            neighbor_graph(few, options.neighbors, search)
    print("   points   n   k  product   tree  pynndescent  recall  auto")
    with limit_threads(1), threadpool_limits(1):
        for size in options.sizes[: 1 if options.quick else None]:
            for n in options.features:
                compare_graphs(size, n, options.neighbors)

    samples, size = (3, 200_000) if options.quick else (10, 10**6)
    print("\nSamples with the true number of spokes, and their mean worst angle")
    print(f"{'':<34} {'exact':<20} pynndescent")
    for n in (10, 50):
        compare_spokes(f"Four axes with clutter, n = {n}", partial(four_axes, n), samples)
    compare_spokes(f"A rare spoke in {size:,}, n = 20", partial(rare_spoke, size, 20), samples)


if __name__ == "__main__":
    main()
