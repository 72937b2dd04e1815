"""`geometric_median` beside geomad and R's pcaPP::l1median_NLM: wall time and objective.

python benchmarks/geometric_median.py [--quick]
"""

import argparse
import math
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

from mcda import geometric_median
from mcda.arrays import Floats
from mcda.datasets import make_paper
from mcda.threads import thread_count

# Rows, columns, and how many times as fast as the faster peer we must be.
CASES = [(10**6, 3, 10), (10**5, 100, 3), (10**7, 3, 10)]
R_PROGRAM = """
given <- commandArgs(TRUE); size <- as.numeric(given[2:3]); library(pcaPP)
X <- matrix(readBin(given[1], "double", prod(size)), size[1])
seconds <- system.time(found <- l1median_NLM(X))[["elapsed"]]
cat(sprintf("%.17g", c(seconds, found$par)))
"""


def best_of_three(find: Callable[[], Floats]) -> tuple[float, Floats]:
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        center = find()
        seconds.append(time.perf_counter() - start)
    return min(seconds), center


def by_geomad(X: Floats) -> tuple[float, Floats]:
    from geomad import nangeomedian_pcm

    # geomad fails on float64, and the conversion is not timed.
    pixel = np.ascontiguousarray(X.T, np.float32)[None, None]
    return best_of_three(lambda: nangeomedian_pcm(pixel, num_threads=thread_count()).ravel())


def by_pcapp(X: Floats) -> tuple[float, Floats]:
    with tempfile.TemporaryDirectory() as folder:
        np.ascontiguousarray(X.T).tofile(path := Path(folder, "points"))
        command = ["Rscript", "-e", R_PROGRAM, str(path), *map(str, X.shape)]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds, *center = map(float, printed.split())
    return seconds, np.array(center)


def compare(name: str, X: Floats, target: int) -> None:
    seconds, center = best_of_three(lambda: geometric_median(X))
    distances = np.linalg.norm(X - center, axis=1)
    print(f"{name} {len(X):,} × {X.shape[1]}: {seconds:.4f} s")
    for peer, run in (("geomad", by_geomad), ("pcaPP::l1median_NLM", by_pcapp)):
        try:
            theirs, found = run(X)
        except (ImportError, FileNotFoundError, subprocess.CalledProcessError) as error:
            print(f"  {peer:<20} not run ({type(error).__name__})")
            continue
        excess = math.fsum(np.linalg.norm(X - found, axis=1) - distances) / distances.sum()
        is_met = theirs >= target * seconds and excess > -1e-15
        print(
            f"  {peer:<20} {theirs:6.3f} s: {theirs / seconds:5.1f}× (target {target}×);"
            f" its objective exceeds ours by {excess:8.1e}  {'met' if is_met else 'MISSED'}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out 10⁷ points")
    for size, n, target in CASES[: 2 if parser.parse_args().quick else None]:
        compare("Isotropic", np.random.default_rng(0).standard_normal((size, n)), target)
        compare("Student t, clutter", make_paper(n, 4, "student", 0.1, size).points, target)
    small = make_paper(3, 4, n_points=2000).points
    seconds = min(timeit.repeat(lambda: geometric_median(small), number=1, repeat=200))
    print(f"2,000 × 3: {1e6 * seconds:.0f} µs a call")


if __name__ == "__main__":
    main()
