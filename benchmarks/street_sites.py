"""`mcda sites`: accuracy by scene, invariance, speed and memory.

The real scenes are in MCDA_TEST_DATA, and their labels are model-labelled. Each site is moved in
several random directions, and every move counts as a site. The weights of the evidence were fitted
on those sites among others, but not on those of site_labels.json, in the south of scene km1. These
are model-labelled too, more roughly, and leave some drives unmarked.
"""

import io
import json
import os
import tempfile
import time
import tracemalloc
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np

from benchmarks.measure import parser, report
from pipeline.cluster import Cluster, Execution, open_cluster
from pipeline.inputs.site_list import SiteRequest
from pipeline.store.opening import open_archive
from pipeline.streets.sites import analyze_sites, stream_sites
from pipeline.town import write_town
from tests.discovery import count_same
from tests.street_sites import (
    MODES,
    STREETS,
    Score,
    arms_under_rewriting,
    moved,
    real_labels,
    score_labels,
    town_labels,
)

LIDAR = Path(os.environ.get("MCDA_TEST_DATA", Path(__file__).parents[2] / "shared")) / "lidar"
RIGHT = dict(zip(MODES, (0.9, 0.85, 0.8), strict=True))
ARMS_FOUND, REAL_ERROR, TOWN_ERROR, SITES_A_SECOND = 0.95, 2.0, 0.5, 100


def describe(score: Score) -> str:
    parts = [f"{score.empty_given_arms}/{score.empty} empty"] if score.empty else []
    if score.sites:
        arms = f"{len(score.errors)}/{score.arms} arms, {score.false} false"
        error = f"{np.median(score.errors or np.nan):.2f}°"
        parts[:0] = f"{score.right}/{score.sites} right", arms, error
    return ", ".join(parts)


def judge(what: str, mode: str, score: Score, error: float) -> None:
    """Print a total beside each of its targets."""
    right, found = score.right / score.sites, len(score.errors) / score.arms
    target = RIGHT[mode]
    report(f"{what}: exactly right", f"{right:.1%}", f"≥ {target:.0%}", right >= target)
    if MODES[mode][0] == 0:
        report(f"{what}: arms found", f"{found:.1%}", f"≥ {ARMS_FOUND:.0%}", found >= ARMS_FOUND)
        median = np.median(score.errors)
        report(f"{what}: median bearing error", f"{median:.2f}°", f"≤ {error}°", median <= error)
    given = score.empty_given_arms
    report(f"{what}: empty sites given an arm", f"{given} of {score.empty}", "none", not given)


def real(folder: Path, cluster: Cluster, seeds: range) -> None:
    scores: dict[str, dict[str, Score]] = {mode: {} for mode in MODES}
    wrong: dict[str, list[str]] = {mode: [] for mode in MODES}
    junctions = json.loads((LIDAR / "junctions.json").read_text())
    forks = {}
    for scene, labels in real_labels(LIDAR).items():
        with open_archive([LIDAR / "scenes" / scene], cluster, folder / scene) as archive:
            for mode in MODES:
                each = score_labels(archive, cluster, labels, mode, seeds)
                scores[mode][scene] = sum(each, Score())
                for label, score in zip(labels, each, strict=True):
                    if count := score.sites - score.right + score.empty_given_arms:
                        wrong[mode].append(f"{label['id']} ×{count}")
            places = junctions.get(scene, {}).get("clear", [])
            requests = [SiteRequest("", x, y) for x, y in places]
            forks[scene] = analyze_sites(archive, requests, STREETS, cluster, pictures=False)[0]
    for mode in MODES:
        print(f"\nReal scenes, {mode}")
        for scene, score in scores[mode].items():
            report(f"  {scene}", describe(score))
        judge("  all", mode, sum(scores[mode].values(), Score()), REAL_ERROR)
        print("  wrong:", ", ".join(wrong[mode]))
    print("\nThe clear junctions of junctions.json, with default settings")
    for scene in junctions:
        count = sum(len(site.spokes) >= 3 for site in forks[scene])
        report(f"  {scene}: given three arms or more", f"{count} of {len(forks[scene])}")


def unfitted(cluster: Cluster, seeds: range) -> None:
    print("\nReal sites that the weights were not fitted on")
    scenes = json.loads(Path(__file__).with_name("site_labels.json").read_text())
    for scene, labels in scenes.items():
        with open_archive([LIDAR / "scenes" / scene], cluster) as archive:
            for mode, target in RIGHT.items():
                score = sum(score_labels(archive, cluster, labels, mode, seeds), Score())
                is_met = score.right >= target * score.sites and not score.empty_given_arms
                report(f"  {scene}, {mode}", describe(score), f"≥ {target:.0%}", is_met)


def generated(folder: Path, cluster: Cluster, seeds: range, size: int) -> None:
    for kind in ("easy", "hard"):
        scores: dict[str, dict[float, Score]] = {mode: {} for mode in MODES}
        for seed, density in enumerate((0.25, 2, 10), start=100):
            tiles = folder / f"{kind}{seed}"
            labels = town_labels(write_town(tiles, seed, size, density, hard=kind == "hard"))
            with open_archive([tiles], cluster) as archive:
                for mode in MODES:
                    each = score_labels(archive, cluster, labels, mode, seeds[:2])
                    scores[mode][density] = sum(each, Score())
        for mode in MODES:
            print(f"\nGenerated {kind} towns, {mode}")
            for density, score in scores[mode].items():
                report(f"  {density} points/m²", describe(score))
            judge("  all", mode, sum(scores[mode].values(), Score()), TOWN_ERROR)


def invariance(folder: Path, cluster: Cluster) -> None:
    print("\nThe same sites, within half a metre and 1°")
    for scene in ("delft", "km3"):
        requests = [moved(label, 3, 0) for label in real_labels(LIDAR)[scene]]
        found = arms_under_rewriting(LIDAR / "scenes" / scene, folder / scene, requests, cluster)
        first = found.pop("as it is")
        for way, sites in found.items():
            same = count_same(first, sites)
            report(f"  {scene}, {way}", f"{same} of {len(first)}", "all", same == len(first))


def speed(folder: Path, cluster: Cluster, size: int, count: int) -> None:
    print("\nFrom a store at 10 points/m², one core, default settings")
    town = write_town(folder / "tiles", 7, size, 10, hard=True)
    labels = [label for label in town_labels(town) if len(label["arms"]) >= 3]
    requests = [moved(labels[i % len(labels)], 3, i) for i in range(count)]
    with open_archive([folder / "tiles"], cluster, folder / "store") as archive:
        analyze_sites(archive, requests[:2], STREETS, cluster)
        for pictures in (False, True):
            start = time.process_time()
            analyze_sites(archive, requests, STREETS, cluster, pictures)
            rate = count / (time.process_time() - start)
            target = () if pictures else (f"≥ {SITES_A_SECOND}", rate >= SITES_A_SECOND)
            what = "  junctions a second" + (", with the report's pictures" if pictures else "")
            report(what, f"{rate:.0f}", *target)
        for part in (requests[: count // 8], requests):
            tracemalloc.start()
            for _ in stream_sites(archive, part, STREETS, cluster, pictures=False):
                pass
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            report(f"  peak memory for {len(part)} sites", f"{peak / 1e6:.1f} MB")


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    seeds, size = (range(3), 260) if quick else (range(10), 600)
    with (
        tempfile.TemporaryDirectory() as name,
        open_cluster(Execution(workers=1)) as cluster,
        redirect_stderr(io.StringIO()),  # A line of progress for every site would bury the table.
    ):
        folder = Path(name)
        if LIDAR.is_dir():
            real(folder / "real", cluster, seeds)
            unfitted(cluster, seeds)
            invariance(folder / "rewritten", cluster)
        else:
            print(f"The real scenes are skipped: there is no {LIDAR}.")
        generated(folder / "towns", cluster, seeds, size)
        # Few enough to run in this process, whose processor time is what is measured.
        speed(folder / "speed", cluster, size, 160)


if __name__ == "__main__":
    main()
