"""Writing a city's results: the time that it takes, and the report's size.

    python -m benchmarks.outputs [--quick]

The city is a grid of streets 100 m apart, over a picture as speckled as a sparse survey's.
"""

import io
import shutil
import tempfile
import time
from itertools import product
from pathlib import Path

import networkx

from benchmarks.measure import parser, report, timed
from pipeline.outputs.changes import ChangeReport, republish
from pipeline.outputs.graph import render_graphml
from pipeline.outputs.rasters import MAP_BUDGET
from pipeline.outputs.street_result import StreetResult
from tests.street_results import make_link, make_map, make_result, make_site

SPACING = 100.0
BYTES_A_SITE = 500


def make_city(side: int) -> StreetResult:
    sites = {
        (i, j): make_site(f"{i}-{j}", i * SPACING, j * SPACING, bearings=(0.0, 90.0, 180.0, 270.0))
        for i, j in product(range(side), repeat=2)
    }
    links = [
        make_link(site, sites[neighbor], arm, arm + 2, width=6.0, gradient=0.01, confidence=0.9)
        for (i, j), site in sites.items()
        for arm, neighbor in enumerate([(i, j + 1), (i + 1, j)])
        if neighbor in sites
    ]
    street_map = make_map((0, 0, side * SPACING, side * SPACING), shades=(100, 116))
    return make_result(list(sites.values()), links, street_map, (), ChangeReport(against="before"))


def write_with_networkx(result: StreetResult) -> None:
    graph = result.to_networkx()
    for *_, edge in graph.edges(data=True):
        edge.update({name: str(value) for name, value in edge.items()})
    networkx.write_graphml(graph, io.BytesIO())


def measure(result: StreetResult) -> None:
    n_sites = len(result.record.sites)
    label = f"{n_sites:,} sites"
    writing, files = timed(result.render, 2)
    report(f"{label}: every file", f"{writing:.2f} s")
    again, _ = timed(lambda: republish(files, ChangeReport(against="now")), 2)
    report(f"{label}: republishing, against that", f"{again / writing:.3f}×")
    ours, _ = timed(lambda: render_graphml(result.record), 2)
    theirs, _ = timed(lambda: write_with_networkx(result), 2)
    report(f"{label}: GraphML, against networkx", f"{ours / theirs:.2f}×")
    size, limit = len(files["report.html"]) / 1e6, (MAP_BUDGET + BYTES_A_SITE * n_sites) / 1e6
    report(f"{label}: the report", f"{size:.1f} MB", f"≤ {limit:.1f} MB", size <= limit)
    if chromium := shutil.which("chromium"):
        time_browser(files["report.html"], chromium, label)
    else:
        print("Opening the report was not timed: no chromium on PATH.")


def time_browser(content: bytes, chromium: str, label: str) -> None:
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        (path := Path(folder, "report.html")).write_bytes(content)
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        steps = {
            "opening the report": (lambda: page.goto(path.as_uri()), "#site-name:not(:empty)"),
            "drawing the rest of its map": (lambda: None, "#map[aria-busy=false]"),
            "sorting by name": (lambda: page.click("[data-sort=id]"), "[data-sort=id][aria-sort]"),
            "searching": (lambda: page.fill("#search", "29-28"), "#site-name:text-is('29-28')"),
        }
        for name, (act, outcome) in steps.items():
            start = time.perf_counter()
            act()
            page.wait_for_selector(outcome)
            report(f"{label}: {name}", f"{time.perf_counter() - start:.2f} s")


def main() -> None:
    for side in (30,) if parser(__doc__).parse_args().quick else (30, 120):
        measure(make_city(side))


if __name__ == "__main__":
    main()
