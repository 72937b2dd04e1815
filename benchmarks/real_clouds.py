"""The default method on real clouds with known spokes, beside HDBSCAN on their directions.

HDBSCAN is told the true centre where one is known, and is given the median otherwise. The clouds
are read from the folder `clouds` in MCDA_TEST_DATA.
"""

import os
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.cluster import HDBSCAN

from benchmarks.measure import parser, report, timed
from mcda import MCDA, geometric_median
from mcda.arrays import Floats
from mcda.spokes.steps.polar import to_polar
from tests.real_clouds import NO_STARS, STARS, donor_shares, load, mix_voices, score

# HDBSCAN takes minutes on more directions, so it gets the farthest.
MOST_DIRECTIONS, CLUSTER_SHARE = 20_000, 0.01


def by_hdbscan(points: Floats, center: Floats) -> Floats:
    directions, radii, _ = to_polar(points - center)
    directions = directions[np.argsort(-radii)[:MOST_DIRECTIONS]]
    labels = HDBSCAN(int(CLUSTER_SHARE * len(directions)), copy=True).fit_predict(directions)
    middles = [np.median(directions[labels == k], axis=0) for k in range(labels.max() + 1)]
    return to_polar(np.reshape(middles, (-1, len(center)))).directions


def stars(folder: Path, with_peer: bool) -> None:
    for name, (tolerance, needed, fair) in STARS.items():
        cloud = load(folder, name)
        points, truth = cloud["points"], cloud["directions"]
        seconds, model = timed(partial(MCDA().fit, points), 2)
        right, false = score(truth, model.directions_, tolerance)
        found = f"{right} of {len(truth)} within {tolerance}°, {false} more; {seconds:.2f} s"
        report(name, found, f"{needed}; ≤ {fair} more", right >= needed and false <= fair)
        if name.startswith("hashing"):
            ours, theirs = donor_shares(cloud, model)
            found = f"{ours:.1%}; by the largest centred log count {theirs:.1%}"
            report("  cells given to their donor", found, "within 2 points", ours >= theirs - 0.02)
        if with_peer:
            center = cloud["center"] if "center" in cloud else geometric_median(points)
            theirs, directions = timed(partial(by_hdbscan, points, center))
            right, false = score(truth, directions, tolerance)
            found = f"{right} right, {false} more; {theirs:.2f} s: {theirs / seconds:.1f}× ours"
            report("  HDBSCAN", found, "≥ 2×", theirs >= 2 * seconds)


def no_stars(folder: Path) -> None:
    for name in NO_STARS:
        points = load(folder, name)["points"]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = MCDA().fit(points)
        count, clutter = len(model.radii_), model.clutter_counts_.sum() / len(points)
        found = f"{count} spokes, {len(caught)} warnings, {clutter:.0%} clutter"
        report(name, found, "a warning or none", (bool(caught) or not count) and clutter < 0.5)


def voices(folder: Path, seeds: range) -> None:
    exact, covered = [], []
    for seed in seeds:
        points, truth = mix_voices(folder, seed)
        model = MCDA().fit(points)
        exact.append(score(truth, model.directions_, 2) == (len(truth), 0))
        cosines = (model.directions_ @ truth.T).max(axis=1)
        covered += list(cosines > np.cos(model.confidence_angles_))
    found = f"wholly right within 2° {np.mean(exact):.0%}; covered {np.mean(covered):.0%}"
    is_met = np.mean(exact) >= 0.9 and np.mean(covered) >= 0.85
    report(f"{len(seeds)} mixtures of three or four voices", found, "≥ 90%; ≥ 85%", is_met)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seed", type=int, default=1000, help="that of the first mixture")
    options.add_argument("--alone", action="store_true", help="leave HDBSCAN out")
    given = options.parse_args()
    folder = Path(os.environ.get("MCDA_TEST_DATA", Path(__file__).parents[2] / "shared"), "clouds")
    if not folder.is_dir():
        print(f"No {folder}, so the real clouds are left out; set MCDA_TEST_DATA.")
        return
    stars(folder, with_peer=not (given.quick or given.alone))
    no_stars(folder)
    voices(folder, range(given.seed, given.seed + (5 if given.quick else 40)))


if __name__ == "__main__":
    main()
