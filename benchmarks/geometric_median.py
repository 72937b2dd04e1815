"""`geometric_median` beside geomad and R's pcaPP::l1median_NLM: wall time and objective.

    python -m benchmarks.geometric_median [--quick]

geomad works in float32 and stops at a coarser tolerance. It starts from the mean, which on
isotropic points is all but the answer. Neither peer takes a weight for each row, so the weighted
median is timed beside their unweighted one.
"""

import math
import subprocess
from functools import partial

import numpy as np

from benchmarks.measure import parser, report, run_in_r, timed
from mcda import geometric_median
from mcda.arrays import Floats
from mcda.datasets import make_paper
from mcda.threads import thread_count

# Rows, columns, and how many times as fast as each peer we must be.
CASES = [(10**6, 3, 15), (10**5, 100, 4), (10**7, 3, 15)]
REPEATS = 5
R_PROGRAM = """
library(pcaPP)
seconds <- system.time(found <- l1median_NLM(X))[["elapsed"]]
cat(sprintf("%.17g", c(seconds, found$par)))
"""


def by_geomad(X: Floats) -> tuple[float, Floats]:
    from geomad import nangeomedian_pcm

    # It fails on float64. Converting to its type and layout is not timed.
    pixel = np.ascontiguousarray(X.T, np.float32)[None, None]
    return timed(lambda: nangeomedian_pcm(pixel, num_threads=thread_count()).ravel(), REPEATS)


def by_pcapp(X: Floats) -> tuple[float, Floats]:
    seconds, *center = run_in_r(R_PROGRAM, X)
    return seconds, np.array(center)


def compare(name: str, X: Floats, target: int) -> None:
    seconds, center = timed(partial(geometric_median, X), REPEATS)
    weights = np.random.default_rng(0).exponential(size=len(X))
    weighted = timed(partial(geometric_median, X, weights), REPEATS)[0]
    distances = np.linalg.norm(X - center, axis=1)
    for peer, run in (("geomad", by_geomad), ("pcaPP", by_pcapp)):
        what = f"{name}, {len(X):,}×{X.shape[1]}: {peer}"
        try:
            theirs, found = run(X)
        except (ImportError, FileNotFoundError, subprocess.CalledProcessError) as error:
            report(what, f"not run ({type(error).__name__})")
            continue
        excess = math.fsum(np.linalg.norm(X - found, axis=1) - distances) / distances.sum()
        figures = f"{seconds:.4f} s against {theirs:.3f}: {theirs / seconds:.1f}×"
        is_met = theirs >= target * seconds and excess > -1e-15
        report(what, f"{figures}; its objective {excess:+.0e}", f"≥ {target}×, no worse", is_met)
        figures = f"{weighted:.4f} s: {theirs / weighted:.1f}×"
        report("  weighted", figures, f"≥ {target}×", theirs >= target * weighted)


def time_other_shapes(size: int) -> None:
    """Inputs that leave the fastest path, beside the plain one and a bare sum."""
    rng = np.random.default_rng(0)
    X = make_paper(3, 4, "student", 0.1, size).points
    shapes = {
        "float64": X,
        "float32": X.astype(np.float32),
        "Fortran order": np.asfortranarray(X),
        "map coordinates": X * [100, 100, 1] + 6e6,
        "a fifth missing": np.where(rng.random(X.shape) < 0.2, np.nan, X),
    }
    reading = timed(X.sum, REPEATS)[0]
    for name, points in shapes.items():
        seconds = timed(partial(geometric_median, points), REPEATS)[0]
        report(f"{name}, {size:,}×3", f"{seconds:.4f} s: {seconds / reading:.1f}× a bare sum")
    report("2,000×3", f"{1e6 * timed(partial(geometric_median, X[:2000]), 200)[0]:.0f} µs")


def main() -> None:
    is_quick = parser(__doc__).parse_args().quick
    for size, n, target in CASES[: 2 if is_quick else None]:
        compare("Student t, clutter", make_paper(n, 4, "student", 0.1, size).points, target)
        compare("Gaussian axes", make_paper(n, 4, n_points=size).points, target)
        compare("Isotropic", np.random.default_rng(0).standard_normal((size, n)), target)
    time_other_shapes(10**6)


if __name__ == "__main__":
    main()
