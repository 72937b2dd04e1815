"""`MCDA().fit` beside ROBPCA, scikit-learn and the paper in plain NumPy, and through each door.

ROBPCA (Debian's r-cran-rrcov) finds one robust axis, and is timed inside R.
"""

import subprocess
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import zarr
from sklearn.decomposition import PCA

from benchmarks.commands import run_command
from benchmarks.measure import parser, report, run_in_r, timed
from mcda import MCDA
from mcda.arrays import Floats
from mcda.datasets import make_paper
from pipeline.cluster import Execution, open_cluster
from tests import naive

ROBPCA = """
suppressMessages(library(rrcov))
cat(min(replicate(3, system.time(PcaHubert(X, k = 1))[["elapsed"]])))
"""
CHUNK_ROWS = 1_000_000


def by_robpca(X: Floats) -> float:
    return run_in_r(ROBPCA, X)[0]


def by_plain_numpy(X: Floats) -> float:
    """The paper's steps, vectorised: `tests.naive` sorts for each point and is far slower."""

    def find() -> list[tuple[Floats, float]]:
        theta, radii = naive.polar(X - naive.central_point(X, 30))
        size = len(X) // 50
        parts = np.array_split(theta, size)
        near = np.vstack([np.argpartition(-part @ theta.T, size)[:, :size] for part in parts])
        heights = np.median(np.median(radii[near], axis=1)[near], axis=1)
        summits = np.flatnonzero(heights[near].max(axis=1) == heights)
        return [naive.refine(theta, radii, near[summit]) for summit in summits]

    return timed(find)[0]


def against_peers(is_quick: bool) -> None:
    cases = [(by_robpca, "ROBPCA", 3 if n <= 4 else 2, 1, n) for n in (3, 4, 10, 50)]
    cases += [] if is_quick else [(by_plain_numpy, "plain NumPy", 10, 4, n) for n in (3, 50)]
    for peer, name, target, axes, n in cases:
        for tails, clutter in (("gaussian", 0), ("student", 0.1)):
            X = make_paper(n, axes, tails, clutter, seed=77).points
            what = f"{len(X):,}×{n}, {tails}, clutter {clutter:.0%}"
            ours = timed(partial(MCDA().fit, X), 5)[0]
            try:
                theirs = peer(X)
            except FileNotFoundError, subprocess.CalledProcessError:
                report(what, f"{ours:.3f} s; {name} is not installed")
                continue
            found = f"{ours:.3f} s; {name} {theirs:.3f} s: {theirs / ours:.1f}×"
            report(what, found, f"≥ {target}×", theirs >= target * ours)


def through_each_door(size: int, n: int) -> None:
    X = make_paper(n, 4, "student", 0.1, size, seed=78).points
    plain = timed(partial(PCA(2, svd_solver="covariance_eigh").fit, X), 2)[0]
    report(f"{size:,}×{n}: scikit-learn's PCA, not robust", f"{plain:.3f} s")
    with tempfile.TemporaryDirectory() as folder:
        path, chunks = Path(folder, "cloud.zarr"), (min(CHUNK_ROWS, size), n)
        stored = zarr.create_array(path, data=X, chunks=chunks)
        report("  reading it from Zarr", f"{timed(lambda: stored[:], 2)[0]:.3f} s")
        doors = {
            "NumPy": X,
            "NumPy, float32": X.astype(np.float32),
            "NumPy, Fortran order": np.asfortranarray(X),
            "Dask": da.from_array(X, chunks, name=False),
            "Zarr": stored,
        }
        for door, points in doors.items():
            seconds = timed(partial(MCDA().fit, points), 2)[0]
            tracemalloc.start()
            count = len(MCDA().fit(points).radii_)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            report(f"  {door}", f"{seconds:.3f} s, {peak:.0f} MB more, {count} spokes")
        with open_cluster(Execution(memory_limit="2GB")) as cluster, cluster.computing("Fitting"):
            report("  Zarr, on processes", f"{timed(partial(MCDA().fit, stored), 2)[0]:.3f} s")
        seconds = run_command("analyze", path, "--out", Path(folder, "out"))[0]
        report("  the command, with its report", f"{seconds:.3f} s")


def main() -> None:
    is_quick = parser(__doc__).parse_args().quick
    against_peers(is_quick)
    for size, n in [(10**4, 3), (10**6, 3), (10**7, 3), (10**6, 20)][: 2 if is_quick else None]:
        through_each_door(size, n)


if __name__ == "__main__":
    main()
