"""The command as its user waits for it: start-up, a first run and a small job.

    python -m benchmarks.commands [--quick]

`--quick` leaves out the run on an empty numba cache.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import laspy
import numpy as np

from benchmarks.measure import parser, report
from pipeline.town import write_town


def run_command(*arguments: object, **environment: str) -> tuple[float, float]:
    """The wall and CPU seconds of `mcda` in a process of its own."""
    command = [sys.executable, "-m", "pipeline.cli", *map(str, arguments)]
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    run = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if run.returncode:
        sys.exit(run.stderr)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def warm_median(*arguments: object) -> tuple[float, float]:
    run_command(*arguments)
    return sorted(run_command(*arguments) for _ in range(5))[2]


def show(name: str, seconds: tuple[float, float], target: float) -> None:
    wall, cpu = seconds
    report(name, f"{wall:.2f} s ({cpu:.2f} s of CPU)", f"≤ {target:g} s", wall <= target)


def time_small_job(folder: Path) -> None:
    """Six tiles of 50 m at 28 points/m², as a national survey gives them."""
    town = write_town(folder / "all", seed=2, size=200, density=28, tile_size=50)
    junction = town.junctions[len(town.junctions) // 2]

    def distance(path: Path) -> float:
        with laspy.open(path) as tile:
            middle = (tile.header.mins + tile.header.maxs) / 2
        return np.hypot(middle[0] - junction.x, middle[1] - junction.y)

    tiles = sorted((folder / "all").glob("*.laz"), key=distance)[:6]
    rows = [f"{site.id},{site.x + 2},{site.y}\n" for site in town.junctions]
    (folder / "sites.csv").write_text("".join(["id,x,y\n", *rows]))
    seconds = warm_median("sites", *tiles, "--sites", folder / "sites.csv", "--out", folder / "six")
    sites = json.loads((folder / "six" / "result.json").read_bytes())["sites"]
    if not any(site["spokes"] for site in sites):
        sys.exit("No junction lies on the six tiles, so their time would mean nothing.")
    show("mcda sites on six small tiles, warm, with its report", seconds, 3)


def main() -> None:
    is_quick = parser(__doc__).parse_args().quick
    show("mcda --help", warm_median("--help"), 0.3)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not is_quick:
            cold = run_command("demo", "--out", folder / "demo", NUMBA_CACHE_DIR=f"{name}/numba")
            show("mcda demo on an empty numba cache", cold, 30)
        time_small_job(folder)


if __name__ == "__main__":
    main()
