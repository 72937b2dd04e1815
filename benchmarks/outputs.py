"""Writing a city's results: the time beside networkx and geopandas, and the report's size.

    python -m benchmarks.outputs [--quick]

The city is a grid of streets 100 m apart, over a picture as speckled as a sparse survey's.
"""

import io
import tempfile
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


def write_with_geopandas(result: StreetResult) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in ("sites", "arms", "links"):
            frame = getattr(result, name)
            frame.to_file(Path(folder, "layers.gpkg"), layer=name)
            frame.to_file(Path(folder, f"{name}.geojson"), RFC7946=True)


def measure(result: StreetResult) -> None:
    n_sites = len(result.record.sites)
    seconds, files = timed(result.render, 2)
    for what, ours, theirs in [
        ("all files, against geopandas' layers", seconds, write_with_geopandas),
        (
            "GraphML, against networkx",
            timed(lambda: render_graphml(result.record))[0],
            write_with_networkx,
        ),
        (
            "republishing, against all files",
            timed(lambda: republish(files, ChangeReport(against="now")))[0],
            StreetResult.render,
        ),
    ]:
        ratio = ours / timed(lambda theirs=theirs: theirs(result), 2)[0]
        report(f"{n_sites:,} sites: {what}", f"{ratio:.2f}×: {ours:.3f} s")
    size, limit = len(files["report.html"]), MAP_BUDGET + BYTES_A_SITE * n_sites
    report(
        f"{n_sites:,} sites: the report",
        f"{size / 1e6:.1f} MB",
        f"≤ {limit / 1e6:.1f} MB",
        size <= limit,
    )


def main() -> None:
    for side in (30,) if parser(__doc__).parse_args().quick else (30, 120):
        measure(make_city(side))


if __name__ == "__main__":
    main()
