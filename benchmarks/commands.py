"""The command as its user waits for it: start-up, a first run, a small job and a large report.

    python -m benchmarks.commands [--quick]

`--quick` leaves out the run on an empty numba cache.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import laspy
import numpy as np
from msgspec.structs import replace

from benchmarks.measure import parser, report, timed
from pipeline.cluster import open_cluster
from pipeline.filters import PointFilter
from pipeline.inputs.site_list import SiteRequest
from pipeline.outputs.site_files import describe_findings, render_site_files
from pipeline.store.opening import open_archive
from pipeline.store.overview import draw_overview
from pipeline.streets.sites import analyze_sites
from pipeline.town import write_town

N_SITES = 10_000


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


def write_large_report(folder: Path) -> Path:
    """A hard town's junctions and their pictures, repeated over a city."""
    town = write_town(folder / "hard", seed=2, size=400, density=8, hard=True)
    requests = [SiteRequest(site.id, site.x, site.y) for site in town.junctions]
    streets = PointFilter.parse(streets=True)
    with open_cluster() as cluster, open_archive([folder / "hard"], cluster) as archive:
        found, drawn = analyze_sites(archive, requests, streets, cluster)
        overview = draw_overview(archive)
    sites, pictures = [], []
    for number in range(N_SITES):
        copy, own = divmod(number, len(found))
        east, north = np.multiply(divmod(copy, round((N_SITES / len(found)) ** 0.5)), 400).tolist()
        site, picture = found[own], drawn[own]
        sites.append(replace(site, id=f"j{number}", x=site.x + east, y=site.y + north))
        pictures.append(picture and replace(picture, x=picture.x + east, y=picture.y + north))
    west, south = overview.bounds[:2]
    reach = 400 * (N_SITES / len(found)) ** 0.5 + 400
    layers = (
        np.tile(layer, (4, 4))[:1024, :1024] for layer in (overview.height, overview.intensity)
    )
    overview = type(overview)((west, south, west + reach, south + reach), *layers)
    result = describe_findings(archive, streets, sites, [])
    seconds, files = timed(lambda: render_site_files(result, pictures, overview))
    size = len(files["report.html"]) / 1e6
    report(
        f"{N_SITES:,} sites: making all five files", f"{seconds:.2f} s; a report of {size:.1f} MB"
    )
    (folder / "report.html").write_bytes(files["report.html"])
    return folder / "report.html"


def time_browser(path: Path, chromium: str) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        steps = {
            "opening the report": (lambda: page.goto(path.as_uri()), "#site-name:not(:empty)"),
            "sorting by name": (lambda: page.click("[data-sort=id]"), "#sites [title=j0]"),
            "searching": (lambda: page.fill("#search", "j9999"), "#site-name[title=j9999]"),
        }
        for name, (act, outcome) in steps.items():
            start = time.perf_counter()
            act()
            page.wait_for_selector(outcome)
            report(f"{N_SITES:,} sites: {name}", f"{time.perf_counter() - start:.2f} s")


def main() -> None:
    is_quick = parser(__doc__).parse_args().quick
    show("mcda --help", warm_median("--help"), 0.3)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not is_quick:
            cold = run_command("demo", "--out", folder / "demo", NUMBA_CACHE_DIR=f"{name}/numba")
            show("mcda demo on an empty numba cache", cold, 30)
        time_small_job(folder)
        path = write_large_report(folder)
        if chromium := shutil.which("chromium"):
            time_browser(path, chromium)
        else:
            print("Opening the report was not timed: no chromium on PATH.")


if __name__ == "__main__":
    main()
