"""`mcda discover` with default settings: accuracy by scene, invariance, speed and memory.

    python benchmarks/street_discovery.py [--quick] [--size METRES] [PART ...]

The parts are real, generated, invariance, speed and memory; all run by default. The real scenes
are in MCDA_TEST_DATA, and their labels are model-labelled. `--size` is the timed town's width.
"""

import argparse
import json
import os
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import laspy
import numpy as np

from pipeline.analysis.discover import discover_sites, plan_blocks
from pipeline.analysis.discover.search import search_block
from pipeline.archive.opening import open_archive
from pipeline.cluster import Execution, open_cluster
from pipeline.filters import PointFilter
from pipeline.town import write_town

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from tests import discovery  # noqa: E402
from tests.discovery import Score, discover  # noqa: E402

LIDAR = Path(os.environ.get("MCDA_TEST_DATA", ROOT.parent / "shared")) / "lidar"
STREETS = PointFilter.parse(streets=True)


def total(scores: list[Score]) -> Score:
    return Score(*np.sum(scores, axis=0).tolist())


def describe(score: Score) -> str:
    return (
        f"precision {score.precision:4.0%}, recall {score.recall:4.0%} "
        f"({score.found} of {score.true}, {score.false} false)"
    )


def real(folder: Path, arguments: argparse.Namespace) -> None:
    print("Real scenes. Targets: precision and recall of 85%, and no junction in the forest.")
    if not LIDAR.is_dir():
        print(f"  skipped: no {LIDAR}")
        return
    labels = json.loads((LIDAR / "junctions.json").read_text())
    scenes = (*labels, "forest", "km1", "km2", "ign6", "ignbig", "reunion")
    found = {scene: discover(LIDAR / "scenes" / scene).sites for scene in scenes}
    scores = {scene: discovery.score_labels(found[scene], labels[scene]) for scene in labels}
    for scene, score in (*scores.items(), ("both", total(list(scores.values())))):
        print(f"  {scene:8} {describe(score)}")
    print("The junctions and empty sites of sites.json, which lists only some:")
    listed = json.loads((LIDAR / "sites.json").read_text())
    for scene, sites in found.items():
        junctions, empty = [], []
        for label in (label for label in listed if label["scene"] == scene):
            distances = np.abs(discovery.places_of(sites) - complex(label["x"], label["y"]))
            if len(label["arms"]) >= 3:
                junctions.append(any(distances <= discovery.NEAR_METRES))
            elif not label["arms"]:
                empty.append(any(distances <= label["radius"]))
        print(
            f"  {scene:8} {len(sites):3} junctions in all; {sum(junctions)} of {len(junctions)} "
            f"listed ones found; {sum(empty)} of {len(empty)} empty sites hold one"
        )


def generated(folder: Path, arguments: argparse.Namespace) -> None:
    print("Generated towns, 600 m wide, by points a square metre.")
    for hard in (False, True):
        for density in (0.3, 2) if arguments.quick else (0.3, 2, 10):
            scores = []
            for seed in range(100, 101 if arguments.quick else 104):
                town = write_town(folder, seed, size=600, density=density, tile_size=300, hard=hard)
                scores.append(discovery.score_town(discover(folder), town))
            name = f"{'hard' if hard else 'plain'} {density}"
            for part, column in zip(
                ("junctions", "arms", "links"), zip(*scores, strict=True), strict=True
            ):
                print(f"  {name:10} {part:10} {describe(total(list(column)))}")


def invariance(folder: Path, arguments: argparse.Namespace) -> None:
    print("Junctions that stay within 0.5 m, with every arm within 1°. Target: all.")
    write_town(folder / "town", seed=100, size=600, density=2, hard=True)
    changes = {"retiled": {"cuts": 3}, "shuffled": {"shuffled": True}, "in feet": {"in_feet": True}}
    for scene in filter(
        Path.is_dir, (folder / "town", LIDAR / "scenes/delft", LIDAR / "scenes/km3")
    ):
        sites, points = discover(scene).sites, discovery.read_points(scene)
        for name, change in changes.items():
            others = discover(
                discovery.write_tiles(folder / name / scene.name, points, **change)
            ).sites
            same = discovery.count_same(sites, others, discovery.FOOT if "in_feet" in change else 1)
            print(f"  {scene.name:8} {name:9} {same} of {len(sites)}; {len(others)} found")


def speed(folder: Path, arguments: argparse.Namespace) -> None:
    size = arguments.size or (1000 if arguments.quick else 2000)
    print(f"Speed from a store: a hard town {size} m wide, flown at 10 points a square metre.")
    write_town(folder / "tiles", seed=100, size=size, density=10, tile_size=500, hard=True)
    start, start_cpu = time.perf_counter(), time.process_time()
    for path in (folder / "tiles").iterdir():
        laspy.read(path, laz_backend=laspy.LazBackend.Lazrs)
    decoding = time.perf_counter() - start
    print(f"  decoding {decoding:6.2f} s ({time.process_time() - start_cpu:.2f} s of CPU)")
    seconds = {}
    for workers in (1, 2):
        with (
            open_cluster(Execution(workers=workers)) as cluster,
            open_archive([folder / "tiles"], cluster, store=folder / "store") as archive,
        ):
            rounds = []
            for _ in range(2):
                start = time.perf_counter()
                sites = discover_sites(archive, STREETS, cluster, pictures=False).sites
                rounds.append(time.perf_counter() - start)
            seconds[workers] = rounds[1]
            print(
                f"  discover, {workers} of {cluster.kind:11} {rounds[1]:6.2f} s "
                f"({rounds[0]:.2f} s with start-up), {len(sites)} junctions"
            )
    print(f"  one worker against decoding: {seconds[1] / decoding:.2f}× (target: at most 2)")
    print(f"  two workers against one: {seconds[1] / seconds[2]:.2f}× as fast (target: 1.7)")


def memory(folder: Path, arguments: argparse.Namespace) -> None:
    size = 200 if arguments.quick else 500
    write_town(folder, seed=100, size=size, density=100, tile_size=100)
    with open_cluster() as cluster, open_archive([folder], cluster) as archive:
        tracemalloc.start()
        results = [search_block(archive, block, STREETS) for block in plan_blocks(archive)]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    print(f"Peak arrays of one task, {size} m at 100 points a square metre: {peak / 1e6:.0f} MB")
    print(f"  {archive.n_points:,} points, {sum(len(r.sites) for r in results)} junctions")


def main() -> None:
    parts = {part.__name__: part for part in (real, generated, invariance, speed, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(parts))
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--size", type=int)
    arguments = parser.parse_args()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), arguments)


if __name__ == "__main__":
    main()
