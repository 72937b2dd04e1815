"""`mcda discover` and `mcda sites`: speed, gain from a second worker, and memory.

The commands run from the shell, start-up and report included. laspy decodes on one core, in this
process, so its start-up is not counted.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stderr
from pathlib import Path
from typing import NamedTuple

import laspy

from benchmarks.measure import parser, report, timed
from benchmarks.training.scenes import LIDAR
from pipeline.cluster import Execution, open_cluster
from pipeline.store.opening import open_archive
from pipeline.streets.finder import find_streets
from pipeline.town import write_town
from tests.street_sites import STREETS, moved, town_labels

BESIDE_DECODING, SITES_A_SECOND, SECOND_WORKER = 2.5, 100, 1.8


class Cost(NamedTuple):
    """Seconds, and the bytes of the largest process."""

    wall: float
    cpu: float
    peak: float


def discover(*arguments: object) -> Cost:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "pipeline.cli", "discover", *map(str, arguments)]
        start = time.perf_counter()
        process = subprocess.Popen([*command, "--out", out, "--quiet"], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def decode(tiles: Path) -> Cost:
    wall, cpu = time.perf_counter(), time.process_time()
    for path in tiles.glob("*.laz"):
        laspy.read(path, laz_backend=laspy.LazBackend.Lazrs)
    return Cost(time.perf_counter() - wall, time.process_time() - cpu, 0)


def georgetown(folder: Path, quick: bool) -> None:
    tiles, repeats = LIDAR / "scenes" / "georgetown", range(2 if quick else 3)
    if not tiles.is_dir():
        report("`discover` on georgetown", f"skipped: no {tiles}")
        return
    decoding = min(decode(tiles) for _ in repeats)
    for name, options in {"by default": (), "on one worker": ("--workers", 1)}.items():
        cost = min(discover(tiles, "--crs", "EPSG:3089", *options) for _ in repeats)
        ratio = cost.wall / decoding.wall
        found = f"{ratio:.2f}× ({cost.wall:.1f} s; {cost.cpu / decoding.cpu:.2f}× in CPU time)"
        goal = () if options else (f"≤ {BESIDE_DECODING}×", ratio <= BESIDE_DECODING)
        report(f"`discover` on georgetown {name}, by decoding", found, *goal)
        report("  peak memory", f"{cost.peak / 1e6:.0f} MB")


def sites(folder: Path, quick: bool) -> None:
    """Every junction once, 3 m off, so that no more sites share a block than do in a town."""
    town = write_town(folder / "tiles", 7, 640 if quick else 1280, 10, 320, hard=True)
    requests = [moved(label, 3, 0) for label in town_labels(town) if len(label["arms"]) >= 3]
    with (
        open_cluster(Execution(workers=1)) as cluster,
        open_archive([folder / "tiles"], cluster, folder / "store") as archive,
    ):
        find_streets(archive, STREETS, cluster, requests[:2])
        start = time.process_time()
        find_streets(archive, STREETS, cluster, requests)
        rate = len(requests) / (time.process_time() - start)
    found = f"{rate:.0f} a second a core ({len(requests)} sites)"
    report("`sites` from a store at 10 points/m²", found, "≥ 100", rate >= SITES_A_SECOND)


def workers(folder: Path, quick: bool) -> None:
    """From a store, without the report, on workers that have started."""
    size, seconds = 1280 if quick else 2560, []
    write_town(folder / "tiles", seed=200, size=size, density=10, tile_size=500)
    for count in (1, 2):
        with (
            open_cluster(Execution(workers=count)) as cluster,
            open_archive([folder / "tiles"], cluster, folder / "store") as archive,
        ):
            seconds.append(timed(lambda: find_streets(archive, STREETS, cluster), 3)[0])
    gain = seconds[0] / seconds[1]
    found = f"{gain:.2f}× ({seconds[0]:.1f} s against {seconds[1]:.1f} s)"
    what = f"two workers against one, {size} m at 10 points/m²"
    report(what, found, f"≥ {SECOND_WORKER}×", gain >= SECOND_WORKER)


def memory(folder: Path, quick: bool) -> None:
    for size, density in [(320, 10)] if quick else [(320, 10), (1280, 10), (320, 100)]:
        write_town(tiles := folder / f"{size}-{density}", 200, size, density, tile_size=320)
        peak = discover(tiles, "--workers", 1).peak
        report(f"peak memory, {size} m at {density} points/m²", f"{peak / 1e6:.0f} MB")


def main() -> None:
    parts = {part.__name__: part for part in (georgetown, memory, sites, workers)}
    options = parser(__doc__)
    options.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    given = options.parse_args()
    for name in given.parts:
        with tempfile.TemporaryDirectory() as folder, redirect_stderr(io.StringIO()):
            parts[name](Path(folder), given.quick)


if __name__ == "__main__":
    main()
