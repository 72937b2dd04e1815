"""The default method, with no hint, on generated clouds that are not the paper's."""

import itertools
import tracemalloc
from collections.abc import Callable

import numpy as np

from benchmarks.measure import parser, report, timed
from mcda import MCDA
from mcda.datasets import make_paper, make_star
from tests.clouds import (
    NOISES,
    angles_to,
    isotropic,
    near_copies,
    random_walks,
    rare_spoke,
    wide_spokes,
)


def noise(samples: int, first_seed: int, is_quick: bool) -> None:
    sizes = {200: samples, 5000: samples} | ({} if is_quick else {10**5: 5, 10**6: 1})
    for size, count in sizes.items():
        seeds = range(first_seed, first_seed + count)
        cases = list(itertools.product(NOISES, (2, 3, 10, 50), seeds))
        share = np.mean([len(MCDA().fit(isotropic(*case, size)).radii_) > 0 for case in cases])
        found = f"a spoke in {share:.2%} of {len(cases)} samples"
        report(f"Isotropic, {size:,} points, n = 2 to 50", found, "≤ 1%", share <= 0.01)


def stars(samples: int, first_seed: int, is_quick: bool) -> None:
    for n, shape in itertools.product((2, 3, 10, 50), ("cone", "tube", "strip")):
        exact, covered = [], []
        for seed in range(first_seed, first_seed + samples):
            backdrop = ("ball", "blob", "box")[seed % 3]
            star = make_star(2 + seed % 11, n, shape, backdrop=backdrop, seed=seed)
            model = MCDA().fit(star.points)
            is_near = angles_to(star.directions, model.directions_).max() < np.radians(1.5)
            exact.append(len(model.radii_) == len(star.radii) and is_near)
            covered += list(
                angles_to(model.directions_, star.directions) < model.confidence_angles_
            )
        found = f"exact within 1.5° {np.mean(exact):.0%}; covered {np.mean(covered):.0%}"
        is_met = np.mean(exact) >= 0.95 and 0.9 <= np.mean(covered) <= 0.99
        report(f"Stars of 2 to 12 {shape}s, n = {n}", found, "≥ 95%; 90–99%", is_met)


def dependent(samples: int, first_seed: int, is_quick: bool) -> None:
    seeds = range(first_seed, first_seed + samples)
    for blur in (0.001, 0.01, 0.05):
        cases = itertools.product((2, 3, 10), seeds)
        found = [len(MCDA().fit(near_copies(n, blur, seed)).radii_) > 0 for n, seed in cases]
        what = f"Noise with 4 to 30 copies of each point, within {blur}"
        report(what, f"a spoke in {np.mean(found):.1%}", "≤ 2%", np.mean(found) <= 0.02)
    walks = (random_walks(n, seed) for n, seed in itertools.product((2, 3, 10), seeds))
    share = np.mean([len(MCDA().fit(X, groups=groups).radii_) > 0 for X, groups in walks])
    report("60 random walks, with groups", f"a spoke in {share:.1%}", "≤ 2%", share <= 0.02)


def rounded(samples: int, first_seed: int, is_quick: bool) -> None:
    for step, n, tails in itertools.product((0.1, 0.25), (3, 10), ("gaussian", "student")):
        radii, counts = [], []
        for seed in range(first_seed, first_seed + max(2, samples // 10)):
            points = make_paper(n, 4, tails, seed=seed).points
            plain, coarse = MCDA().fit(points), MCDA().fit(step * np.round(points / step))
            same = (plain.directions_[:4] @ coarse.directions_.T).argmax(axis=1)
            radii += list(np.abs(coarse.radii_[same] / plain.radii_[:4] - 1))
            counts += list(np.abs(coarse.counts_[same] / plain.counts_[:4] - 1))
        found = f"the four longest: radii within {max(radii):.0%}, counts within {max(counts):.0%}"
        report(f"Rounded to {step}, n = {n}, {tails}", found, "radii ≤ 10%", max(radii) <= 0.1)


def rare(samples: int, first_seed: int, is_quick: bool) -> None:
    seeds = range(first_seed, first_seed + (1 if is_quick else 3))
    for n, stretch, search in itertools.product((3, 20), (1, 3), ("exact", "pynndescent")):
        if is_quick and search == "pynndescent":
            continue
        angles = []
        for seed in seeds:
            points, direction = rare_spoke(10**6, n, stretch, seed)
            found = MCDA(neighbors=search).fit(points).directions_
            angles.append(angles_to(direction, found)[0] if len(found) == 1 else np.nan)
        what = f"0.2% of 10⁶ points, n = {n}, {stretch}× as far, {search}"
        found = (
            f"alone in {np.isfinite(angles).sum()} of {len(angles)}; angle {np.mean(angles):.4f}"
        )
        report(what, found, "found, alone", bool(np.isfinite(angles).all()))


def wide(samples: int, first_seed: int, is_quick: bool) -> None:
    shapes = [(1000, 10**4)] if is_quick else [(3000, 10**4), (300, 10**6)]
    for (size, n), center in itertools.product(shapes, ("auto", "geometric")):
        points, directions = wide_spokes(size, n, first_seed)
        tracemalloc.start()
        seconds, model = timed(lambda: MCDA(center=center).fit(points))  # noqa: B023
        memory = 1 + tracemalloc.get_traced_memory()[1] / points.nbytes
        tracemalloc.stop()
        count, angle = len(model.radii_), angles_to(directions, model.directions_).max()
        found = f"{count} spokes, within {angle:.3f} rad; {seconds:.1f} s; memory {memory:.2f}×"
        what = f"3 spokes, {size:,} × {n:,}, {center} centre"
        report(what, found, "3; under 3×", count == 3 and memory < 3)


def missing(samples: int, first_seed: int, is_quick: bool) -> None:
    for axes, tails, clutter in itertools.product((1, 4), ("gaussian", "student"), (0, 0.1)):
        exact, whole, gapped = [], [], []
        for seed in range(first_seed, first_seed + max(2, samples // 4)):
            data = make_paper(10, axes, tails, clutter, seed=seed)
            whole += list(angles_to(data.directions, MCDA().fit(data.points).directions_))
            data.points[np.random.default_rng(seed).random(data.points.shape) < 0.2] = np.nan
            found = MCDA().fit(data.points).directions_
            exact.append(len(found) == 2 * axes)
            gapped += list(angles_to(data.directions, found))
        ratio = np.mean(gapped) / np.mean(whole)
        found = (
            f"exact {np.mean(exact):.0%} of {len(exact)}; angle {ratio:.2f}× that on complete data"
        )
        what = f"A fifth missing, n = 10, {axes} axes, {tails}, clutter {clutter:.0%}"
        report(what, found, "exact; ≤ 2×", all(exact) and ratio <= 2)


PARTS: dict[str, Callable[[int, int, bool], None]] = {
    part.__name__: part for part in (noise, stars, dependent, rounded, rare, wide, missing)
}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options.add_argument("--samples", type=int, help="samples a cell (default: 99)")
    options.add_argument("--seed", type=int, default=1000, help="the first seed")
    given = options.parse_args()
    for name in given.only:
        PARTS[name](given.samples or (6 if given.quick else 99), given.seed, given.quick)


if __name__ == "__main__":
    main()
