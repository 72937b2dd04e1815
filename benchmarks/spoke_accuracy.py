"""The default method, with no hint, on noise, stars, rare spokes, wide and incomplete clouds."""

import itertools
import tracemalloc
from collections.abc import Callable

import numpy as np

from benchmarks.measure import parser, report, timed
from mcda import MCDA
from mcda.datasets import make_paper, make_star
from tests.clouds import NOISES, angles_to, isotropic, rare_spoke, wide_spokes


def noise(samples: int, first_seed: int, is_quick: bool) -> None:
    sizes = {200: samples, 5000: samples} | ({} if is_quick else {10**5: 5, 10**6: 1})
    for size, count in sizes.items():
        seeds = range(first_seed, first_seed + count)
        cases = list(itertools.product(NOISES, (2, 3, 10, 50), seeds))
        share = np.mean([len(MCDA().fit(isotropic(*case, size)).radii_) > 0 for case in cases])
        found = f"a spoke in {share:.2%} of {len(cases)} samples"
        report(f"Isotropic, {size:,} points, n = 2 to 50", found, "≤ 1%", share <= 0.01)


def stars(samples: int, first_seed: int, is_quick: bool) -> None:
    for n, shape in itertools.product((2, 3, 10), ("cone", "tube", "strip")):
        exact, misses, covered = [], [], []
        for seed in range(first_seed, first_seed + samples):
            backdrop = ("ball", "blob", "box")[seed % 3]
            star = make_star(2 + seed % 11, n, shape, backdrop=backdrop, seed=seed)
            model = MCDA(center="vertex").fit(star.points)
            exact.append(len(model.radii_) == len(star.radii))
            misses.append(np.linalg.norm(model.center_ - star.center) / star.lengths.min())
            if exact[-1]:
                covered += list(
                    angles_to(model.directions_, star.directions) < model.confidence_angles_
                )
        near = np.mean(np.less(misses, 0.02))
        found = (
            f"exact {np.mean(exact):.0%}; centre within 2% {near:.0%} (median"
            f" {np.median(misses):.2%}); covered {np.mean(covered):.0%}"
        )
        is_met = min(np.mean(exact), near) >= 0.95
        report(f"Stars of 2 to 12 {shape}s, n = {n}", found, "≥ 95%; ≥ 95%", is_met)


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
    for (size, n), center in itertools.product(shapes, ("geometric", "vertex")):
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
    part.__name__: part for part in (noise, stars, rare, wide, missing)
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
