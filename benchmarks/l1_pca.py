"""The L1-PCA family beside its peers: agreement, speed, and memory on a Zarr array.

    python -m benchmarks.l1_pca [--quick] [--zarr-points 1e8]

Times are wall times with compiled code. Rows that need R's pcaPP or the outside reference answers
(in MCDA_TEST_DATA) say so when those are missing.
"""

import os
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import zarr

from benchmarks import measure
from benchmarks.measure import report, timed
from mcda import L1PCA, L1PCAStar, ProjectionPursuitPCA
from mcda.arrays import Floats
from mcda.datasets import make_paper
from tests import naive_pca, reference_pca
from tests.degenerate import KINDS, draw_exact_problem

# Rows, columns, components, and the rows that the authors' code was found to manage in 10 s.
EXACT_SIZES = [(10**7, 2, 1, 15_000), (5000, 3, 1, 310), (400, 4, 1, 76), (250, 3, 2, 47)]


def report_speed(what: str, ours: float, peer: str, theirs: float, gap: float, ratio: int) -> None:
    found = f"{ours:.3f} s; {peer} {theirs:.2f} s: {theirs / ours:.1f}×; differ by {gap:.0e}"
    report(what, found, f"≥ {ratio}×, the same", theirs / ours >= ratio and gap < 1e-7)


def gaussian(*shape: int) -> Floats:
    """Isotropic points, the hardest case for every search."""
    return np.random.default_rng(0).standard_normal(shape)


def compile_kernels() -> None:
    for model in (L1PCA(2, "polynomial"), L1PCA(2, "bit_flipping"), L1PCAStar()):
        model.fit(gaussian(30, 3))
    ProjectionPursuitPCA().fit(gaussian(30, 3))
    L1PCA(1, "fixed_point").fit(gaussian(50_000, 3))


def reference_answers() -> None:
    folder = (
        Path(os.environ.get("MCDA_TEST_DATA", Path(__file__).parents[2] / "shared")) / "reference"
    )
    if not folder.is_dir():
        print(f"No reference answers in {folder}; set MCDA_TEST_DATA.")
        return
    for name, compare in reference_pca.COMPARISONS.items():
        gaps = np.array(list(compare(folder)))
        components, objective = gaps.max(axis=0)
        found = f"{len(gaps)} entries: components {components:.0e}, objectives {objective:.0e}"
        report(f"Reference: {name}", found, "1e-7, 1e-9", components < 1e-7 and objective < 1e-9)
    ratios = np.array(list(reference_pca.auto_over_peers(folder)))
    found = f"{len(ratios)} entries: {ratios.min():.12f}× to {ratios.max():.4f}× their objective"
    report("auto against bit flipping and Kwak", found, "never below", ratios.min() > 1 - 1e-12)


def exact_agreement(n_seeds: int) -> None:
    gaps = []
    for kind in KINDS:
        for seed in range(n_seeds):
            X, count = draw_exact_problem(kind, seed)
            fits = [L1PCA(count, solver, None).fit(X) for solver in ("polynomial", "exhaustive")]
            gaps.append(abs(fits[0].objective_ - fits[1].objective_) / (fits[1].objective_ or 1))
    found = f"{len(gaps):,} random and degenerate clouds: at most {max(gaps):.0e} apart"
    report("polynomial against exhaustive", found, "the same", max(gaps) < 1e-11)


def bit_flipping(n_points: int) -> None:
    X = gaussian(n_points, 20)
    ours, model = timed(partial(L1PCA(3, "bit_flipping", None).fit, X))
    theirs, objective = timed(partial(naive_pca.bit_flipping, X, 3))
    gap = abs(model.objective_ / objective - 1)
    report_speed(f"Bit flipping, {n_points}×20, K = 3", ours, "NumPy", theirs, gap, 20)


def exact_sizes(shrink: int) -> None:
    for n_points, n_features, count, authors in EXACT_SIZES:
        X = gaussian(n_points // shrink, n_features)
        seconds, model = timed(partial(L1PCA(count, "polynomial").fit, X))
        found = f"{seconds:.2f} s; the authors' code reaches {authors:,} points in 10 s"
        what = f"Exact, {len(X):,}×{n_features}, K = {count}"
        report(what, found, "10 s", model.certified_ and seconds <= 10)


def projection_pursuit(n_points: int) -> None:
    if not naive_pca.has_pcapp():
        print("Projection pursuit is not compared: install R and pcaPP.")
        return
    for n_features in (3, 10, 50):
        X = make_paper(n_features).points[:n_points]
        peer = naive_pca.pcaproj(X, 2, "mad")
        ours = timed(partial(ProjectionPursuitPCA().fit, X))[0]
        # pcaPP's own centre is good to only a few digits, so the answers are compared about it.
        model = ProjectionPursuitPCA(center=peer.center).fit(X)
        gap = reference_pca.axis_gap(model.components_, peer.components)
        what = f"ProjectionPursuitPCA, {len(X)}×{n_features}"
        report_speed(what, ours, "pcaPP", peer.seconds, gap, 3)


def l1pca_star(n_points: int) -> None:
    for n_features in (3, 10):
        X = make_paper(n_features).points[:n_points]
        ours, model = timed(partial(L1PCAStar(n_features).fit, X))
        theirs, (components, _) = timed(partial(naive_pca.l1pca_star, X))
        gap = reference_pca.axis_gap(model.components_, components)
        report_speed(f"L1PCAStar, {len(X)}×{n_features}", ours, "SciPy", theirs, gap, 3)


def fit_store(path: Path, load: bool) -> tuple[Floats, float, float]:
    """The components, the seconds taken, and this process's peak memory in MB."""
    store = zarr.open_array(path)
    seconds, model = timed(partial(L1PCA(1, "fixed_point").fit, store[:] if load else store))
    peak = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]
    return model.components_, seconds, int(peak) / 1024


def zarr_fixed_point(n_points: int, chunk: int = 250_000) -> None:
    def fit_alone(path: Path, load: bool) -> tuple[Floats, float, float]:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            return process.submit(fit_store, path, load).result()

    rng, mixing = np.random.default_rng(0), gaussian(3, 3)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "points.zarr"
        store = zarr.create_array(path, shape=(0, 3), chunks=(chunk, 3), dtype="f8")
        runs = []
        for size in (n_points // 3, n_points):
            while (missing := size - store.shape[0]) > 0:
                store.append(rng.standard_t(3, (min(missing, 8 * chunk), 3)) @ mixing)
            runs.append(fit_alone(path, load=False))
        (_, _, third), (components, seconds, peak) = runs
        expected, _, loaded = fit_alone(path, load=True)
    gap = reference_pca.axis_gap(components, expected)
    found = (
        f"{seconds:.1f} s; {peak:.0f} MB ({third:.0f} at a third, {loaded:.0f} loaded); {gap:.0e}"
    )
    what = f"Fixed point, {n_points:,}×3 in Zarr"
    report(what, found, "flat, the same", peak < 1.25 * third and gap < 1e-7)


def main() -> None:
    parser = measure.parser(__doc__.splitlines()[0])
    parser.add_argument("--zarr-points", type=float, default=1e8, help="rows of the Zarr run")
    options = parser.parse_args()
    shrink = 4 if options.quick else 1
    compile_kernels()
    reference_answers()
    exact_agreement(200 // shrink)
    bit_flipping(1000)
    exact_sizes(shrink)
    projection_pursuit(8000 // shrink)
    l1pca_star(8000 // shrink)
    if not options.quick:
        zarr_fixed_point(int(options.zarr_points))


if __name__ == "__main__":
    main()
