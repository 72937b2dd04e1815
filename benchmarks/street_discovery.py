"""`mcda discover` with default settings: accuracy by scene, invariance, speed and memory.

The real scenes are in MCDA_TEST_DATA. Their labels are model-labelled: junctions.json there, and
junction_labels.json here, of which "km3 north" played no part in setting any threshold. Each scene
is also moved against the grid of cells and blocks, since one placing may be lucky.
"""

import io
import json
import os
import tempfile
import tracemalloc
from contextlib import redirect_stderr
from pathlib import Path

import laspy
import numpy as np

from benchmarks.measure import parser, report, timed
from pipeline.cluster import Execution, open_cluster
from pipeline.filters import PointFilter
from pipeline.store.opening import open_archive
from pipeline.streets.discover import discover_sites, plan_blocks
from pipeline.streets.discover.search import search_block
from pipeline.town import write_town
from tests import discovery
from tests.discovery import Score, discover

HERE = Path(__file__).parent
LIDAR = Path(os.environ.get("MCDA_TEST_DATA", HERE.parents[1] / "shared")) / "lidar"
STREETS = PointFilter.parse(streets=True)
SHIFTS = (0j, 211.4 + 88.9j, 73.7 + 402.2j, 358.1 + 243.6j)
TARGET = 0.85


def report_scores(what: str, scores: list[Score]) -> None:
    total = Score(*np.sum(scores, axis=0).tolist())
    found = (
        f"precision {total.precision:4.0%}, recall {total.recall:4.0%} "
        f"({total.found} of {total.true}, {total.false} false)"
    )
    report(what, found, f"both ≥ {TARGET:.0%}", min(total.precision, total.recall) >= TARGET)


def labelled(folder: Path, quick: bool) -> None:
    given = json.loads((LIDAR / "junctions.json").read_text())
    areas = {name: {"scene": name, **labels} for name, labels in given.items()}
    areas |= json.loads((HERE / "junction_labels.json").read_text())
    shifts = SHIFTS[:1] if quick else SHIFTS
    scores: dict[str, list[Score]] = {name: [] for name in areas}
    for scene in dict.fromkeys(area["scene"] for area in areas.values()):
        points = discovery.read_points(LIDAR / "scenes" / scene)
        for shift in shifts:
            shifted = points | {"x": points["x"] + shift.real, "y": points["y"] + shift.imag}
            sites = discovery.moved(discover(discovery.write_tiles(folder, shifted)).sites, -shift)
            for name, area in areas.items():
                if area["scene"] == scene:
                    scores[name].append(discovery.score_labels(sites, area))
    scores["junctions.json"] = []
    for name, column in scores.items():
        parts = [scores[scene] for scene in given] if name == "junctions.json" else [column]
        report_scores(name, [part[0] for part in parts])
        if len(shifts) > 1:
            report_scores(
                f"  at {len(shifts) - 1} other placings", [s for p in parts for s in p[1:]]
            )


def listed(folder: Path, quick: bool) -> None:
    """The junctions and empty sites of sites.json, which lists only some of each."""
    labels = json.loads((LIDAR / "sites.json").read_text())
    scenes = ["forest", "reunion", "ign6"] if quick else sorted({s["scene"] for s in labels})
    for scene in scenes:
        places = discovery.places_of(discover(LIDAR / "scenes" / scene).sites)
        unit_m = discovery.FOOT if scene == "autzen" else 1
        junctions, empty = [], []
        for label in (label for label in labels if label["scene"] == scene):
            distances = np.abs(places - complex(label["x"], label["y"])) * unit_m
            if len(label["arms"]) >= 3:
                junctions.append(any(distances <= discovery.NEAR_METRES))
            elif not label["arms"]:
                empty.append(any(distances <= label["radius"]))
        found = (
            f"{sum(junctions)} of {len(junctions)} found; {sum(empty)} of {len(empty)} empty "
            f"sites hold one; {len(places)} in all"
        )
        goal = ("no junction", not len(places)) if scene == "forest" else ("", None)
        report(f"sites.json's junctions in {scene}", found, *goal)


def generated(folder: Path, quick: bool) -> None:
    for hard, density in [(True, 2)] if quick else [(False, 2), (True, 0.3), (True, 2), (True, 10)]:
        scores = []
        for seed in range(200, 201 if quick else 204):
            town = write_town(folder, seed, size=600, density=density, tile_size=300, hard=hard)
            scores.append(discovery.score_town(discover(folder), town))
        name = f"{'hard' if hard else 'plain'} towns at {density} points/m²"
        for index, part in enumerate(("junctions", "arms", "links")):
            report_scores(f"{name}: {part}", [score[index] for score in scores])


def invariance(folder: Path, quick: bool) -> None:
    """Junctions that stay within 0.5 m, with every arm within 1°."""
    changes = {"retiled": {"cuts": 3}, "shuffled": {"shuffled": True}, "in feet": {"in_feet": True}}
    for scene in ("delft",) if quick else ("delft", "km3"):
        sites = discover(LIDAR / "scenes" / scene).sites
        points = discovery.read_points(LIDAR / "scenes" / scene)
        for name, change in changes.items():
            others = discover(discovery.write_tiles(folder / scene / name, points, **change)).sites
            same = discovery.count_same(sites, others, discovery.FOOT if "in_feet" in change else 1)
            found = f"{same} of {len(sites)} the same; {len(others)} found"
            report(f"{scene} {name}", found, "all", same == len(sites) == len(others))


def speed(folder: Path, quick: bool) -> None:
    """From a store, without the report, on workers that have started."""
    size, tiles = 1000 if quick else 2000, folder / "tiles"
    write_town(tiles, seed=200, size=size, density=10, tile_size=500)
    decoding, _ = timed(
        lambda: [
            len(laspy.read(path, laz_backend=laspy.LazBackend.Lazrs)) for path in tiles.iterdir()
        ]
    )
    seconds = {}
    for workers in (1,) if quick else (1, 2):
        with (
            open_cluster(Execution(workers=workers)) as cluster,
            open_archive([tiles], cluster, store=folder / "store") as archive,
        ):
            seconds[workers], _ = timed(lambda: discover_sites(archive, STREETS, cluster, False), 2)
    ratio = seconds[1] / decoding
    found = f"{ratio:.2f}× ({seconds[1]:.1f} s against {decoding:.1f} s)"
    report(f"{size} m at 10 points/m², against decoding", found, "≤ 2×", ratio <= 2)
    if 2 in seconds:
        gain = seconds[1] / seconds[2]
        report(
            "two workers against one", f"{gain:.2f}× ({seconds[2]:.1f} s)", "≥ 1.7×", gain >= 1.7
        )


def memory(folder: Path, quick: bool) -> None:
    size = 150 if quick else 600
    write_town(folder, seed=200, size=size, density=100, tile_size=150)
    with open_cluster() as cluster, open_archive([folder], cluster) as archive:
        tracemalloc.start()
        search_block(archive, plan_blocks(archive)[0], STREETS)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    report(f"arrays of one task, {size} m at 100 points/m²", f"{peak / 1e6:.0f} MB")


def main() -> None:
    real = (labelled, listed, invariance)
    parts = {part.__name__: part for part in (*real, generated, speed, memory)}
    options = parser(__doc__)
    options.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    arguments = options.parse_args()
    for name in arguments.parts:
        if parts[name] in real and not LIDAR.is_dir():
            report(name, f"skipped: no {LIDAR}")
            continue
        with tempfile.TemporaryDirectory() as folder, redirect_stderr(io.StringIO()):
            parts[name](Path(folder), arguments.quick)


if __name__ == "__main__":
    main()
