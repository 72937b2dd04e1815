"""Rare spokes in large clouds, and what the search of every point costs.

    python -m benchmarks.whole_cloud [--quick] [--seed N] [--folder DIR] [PART ...]

far       By default, 700 points among 10⁸ in 3-D and 120 among 4×10⁷ in 16-D.
billion   The same 700 among 10⁹.
inside    search="all" on 1,200 points within 0.002 rad, inside the body of 4×10⁷.
noise     search="all" on 4×10⁷ points with no spoke.
growth    `mcda analyze --search all` on 10⁷ and 10⁸ points in Zarr (2.3 GB in DIR, then deleted).
workers   The same on 2×10⁷ points, on one worker and on two.

The body is a standard normal cloud, drawn as it is read. A far spoke's points are three times as
far out as the body's, with a standard deviation of 0.02 rad each way.
"""

import json
import resource
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import zarr

from benchmarks.measure import parser, report, timed
from mcda import MCDA
from mcda.arrays import Floats
from mcda.clouds.chunked import READ_VALUES, ChunkedCloud
from mcda.threads import thread_map

# Runs the command, then prints its own and its workers' processor time and their greatest memory.
MEASURED_COMMAND = """
import resource, sys
from pipeline.cli import main
main(sys.argv[1:], standalone_mode=False)
own, workers = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
print(sum(own[:2]), sum(workers[:2]), workers.ru_maxrss)
"""


@dataclass(frozen=True)
class Planted:
    """A normal cloud in which `count` evenly spaced rows form a spoke."""

    n_points: int
    n_features: int
    count: int
    is_far: bool
    seed: int

    @property
    def direction(self) -> Floats:
        return unit(np.random.default_rng(self.seed).standard_normal((1, self.n_features)))[0]

    @property
    def edges(self) -> list[int]:
        return [*range(0, self.n_points, READ_VALUES // self.n_features), self.n_points]

    def read(self, start: int, stop: int) -> Floats:
        rng = np.random.default_rng([self.seed, 1, start])
        points = rng.standard_normal((stop - start, self.n_features))
        rows = np.arange(self.count) * self.n_points // max(self.count, 1)
        rows = rows[(rows >= start) & (rows < stop)] - start
        aside = rng.standard_normal((len(rows), self.n_features))
        aside -= np.outer(aside @ self.direction, self.direction)
        aside = (
            0.02 * aside if self.is_far else 0.002 * unit(aside) * rng.random((len(rows), 1)) ** 0.5
        )
        radii = np.linalg.norm(points[rows], axis=1, keepdims=True) * (3 if self.is_far else 1)
        points[rows] = radii * unit(self.direction + aside)
        return points


def unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def seek(cloud: Planted, search: str) -> None:
    chunked = ChunkedCloud(cloud.read, cloud.edges, cloud.n_features)
    seconds, model = timed(partial(MCDA(search=search).fit, chunked))
    angles = np.arccos(np.minimum(model.directions_ @ cloud.direction, 1))
    found = f"{len(angles)} found in {seconds:.0f} s"
    if len(angles):
        found += (
            f": {model.counts_[0]} points, {angles[0]:.1e} ± {model.standard_errors_[0]:.0e} rad"
        )
    what = f"{cloud.count:,} among {cloud.n_points:.0e} in {cloud.n_features}-D, search={search!r}"
    is_met = len(angles) == bool(cloud.count) and (angles < 0.02).all()
    report(what, found, "found, alone" if cloud.count else "none", bool(is_met))


def far(options: Namespace) -> None:
    seek(Planted(10**8 // options.shrink, 3, 700, True, options.seed), "auto")
    seek(Planted(4 * 10**7 // options.shrink, 16, 120, True, options.seed), "auto")


def billion(options: Namespace) -> None:
    seek(Planted(10**9 // options.shrink**2, 3, 700, True, options.seed), "auto")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    report("  memory", f"{peak:.2f} GB")


def inside(options: Namespace, count: int = 1200) -> None:
    seek(Planted(4 * 10**7 // options.shrink, 3, count, False, options.seed), "all")


def search_all(options: Namespace, n_points: int, *workers: int) -> list[tuple[float, ...]]:
    """For each number of workers: wall time, the client's and the workers' CPU time, and kB."""
    cloud = Planted(n_points // options.shrink, 3, 1200, False, options.seed)
    edges, figures = cloud.edges, []
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        path, out = Path(name, "cloud.zarr"), Path(name, "out")
        array = zarr.create_array(path, shape=(edges[-1], 3), chunks=(edges[1], 3), dtype="f8")

        def write(chunk: int) -> None:
            array.blocks[chunk] = cloud.read(*edges[chunk : chunk + 2])

        list(thread_map(write, range(len(edges) - 1)))
        for count in workers:
            given = ["analyze", path, "--out", out, "--search=all", f"--workers={count}", "--quiet"]
            command = [sys.executable, "-c", MEASURED_COMMAND, *given, "--memory-limit=1.5GB"]
            run = partial(subprocess.run, command, capture_output=True, text=True, check=True)
            seconds, outcome = timed(run)
            figures.append((seconds, *map(float, outcome.stdout.splitlines()[-1].split())))
            n_found = len(json.loads((out / "result.json").read_bytes())["spokes"])
            what = f"analyze --search all, {edges[-1]:.0e} points, {count} workers"
            report(what, f"{n_found} found in {seconds:.1f} s", "1", n_found == 1)
    return figures


def growth(options: Namespace) -> None:
    [(small, *_)], [(large, client, workers, peak)] = (
        search_all(options, n, 2) for n in (10**7, 10**8)
    )
    share = client / (client + workers)
    report("  ten times the points", f"{large / small:.1f}× the time", "≤ 12×", large <= 12 * small)
    report("  largest worker", f"{peak / 1e6:.2f} GB", "≤ 1.5 GB", peak <= 1.5e6)
    report(
        "  the client's share", f"{share:.1%} of {client + workers:.0f} s", "≤ 10%", share <= 0.1
    )


def workers(options: Namespace) -> None:
    (two, *_), (one, *_) = search_all(options, 2 * 10**7, 2, 1)
    report("  two workers against one", f"{one / two:.2f}×", "≥ 1.8×", one >= 1.8 * two)


def main() -> None:
    parts: dict[str, Callable[[Namespace], None]] = {
        "far": far,
        "billion": billion,
        "inside": inside,
        "noise": partial(inside, count=0),
        "growth": growth,
        "workers": workers,
    }
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", metavar="|".join(parts))
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--folder")
    options = arguments.parse_args()
    options.shrink = 20 if options.quick else 1
    for part in options.parts or parts:
        parts[part](options)


if __name__ == "__main__":
    main()
