"""Streets: the accuracy of networks, sites and confidences on the real scenes.

Give the folder that `python -m benchmarks.training` wrote, and each scene is mapped by a model that
saw nothing of its survey. Without it the shipped model is scored, on scenes that it was trained on.
The labels are model-labelled. `score_network.py`, beside them, holds the rules for networks.
"""

import importlib.util
import io
import json
import sys
import tempfile
import zlib
from collections import Counter, defaultdict
from contextlib import ExitStack, redirect_stderr
from pathlib import Path
from unittest.mock import patch

import msgspec
import numpy as np
import shapely

from benchmarks.measure import parser, report
from benchmarks.training import scenes
from benchmarks.training.confidences import judge
from pipeline.cluster import open_cluster
from pipeline.filters import PointFilter
from pipeline.inputs.boxes import enclose
from pipeline.inputs.site_list import SiteRequest
from pipeline.streets import arms, sites, spokes
from pipeline.streets.finder import NoMemory, trace_network
from pipeline.streets.graph import Graph
from pipeline.streets.skeleton import ridge_lines
from tests.street_sites import Score, score_site

TARGETS = {
    "recall": 0.9,
    "precision": 0.9,
    "completeness": 0.92,
    "correctness": 0.92,
    "routes": 0.85,
}
RIGHT_SITES, MOVED_METRES = 0.9, 3
# Each takes one part of the search for arms away.
ABLATIONS = {
    "as it is": [],
    "edges only, no spokes": [(arms, "spoke_confidence", lambda *_: 0.0)],
    "spokes only, no edges": [(sites, "trace", lambda _: Graph())],
    "spokes only, without the median radius": [
        (sites, "trace", lambda _: Graph()),
        (spokes, "median_radius", lambda graph, radii: radii),
    ],
    "spokes only, without the merge by prominence": [
        (sites, "trace", lambda _: Graph()),
        (spokes, "_LEAST_PROMINENCE", -1.0),
    ],
}


def load_scorer():
    sys.dont_write_bytecode = True
    spec = importlib.util.spec_from_file_location("scorer", scenes.LIDAR / "score_network.py")
    scorer = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(scorer)
    return scorer


def network_of(street_map, unit_m):
    with open_cluster() as cluster:
        found, links = trace_network(street_map, unit_m, cluster, NoMemory())
    return msgspec.to_builtins({"sites": [measured.site for measured in found], "links": links})


def baseline_of(street_map, unit_m):
    """The same map, cut at one half and thinned."""
    street = street_map.window("street", enclose([block.box() for block in street_map.blocks]))
    lines = ridge_lines((street.values > 0.5).astype(np.float32), 0.5)
    graph = Graph(
        ((line + 0.5) * street.cell + (street.west, street.south)) / unit_m for line in lines
    )
    nodes = [{"x": n.place[0], "y": n.place[1], "spokes": n.exits} for n in graph.nodes]
    return {"sites": nodes, "links": [{"path": edge.path} for edge in graph]}


def networks(names, map_of, unit_of) -> None:
    scorer, totals, judged = load_scorer(), {"finder": Counter(), "baseline": Counter()}, []
    for name in names:
        reference = scorer.Reference(scenes.LIDAR / "networks" / f"{name}.geojson")
        results = {"finder": network_of, "baseline": baseline_of}
        results = {way: run(map_of(name), unit_of(name)) for way, run in results.items()}
        for way, result in results.items():
            totals[way].update(counts := scorer.tally(result, reference))
            print(f"{name:<12} {way:<9} {scorer.describe(counts)}", flush=True)
        judged += truths(results["finder"], scenes.load_labels(name), unit_of(name))
    for way, counts in totals.items():
        print(f"{'all':<12} {way:<9} {scorer.describe(counts)}")
    for figure, value in scorer.figures(totals["finder"]).items():
        report(figure, f"{value:.1%}", f"≥ {TARGETS[figure]:.0%}", value >= TARGETS[figure])
    for subject in ("link", "arm"):
        stated, real = np.array([row[1:] for row in judged if row[0] == subject]).T
        for low, high in ((0.5, 0.7), (0.7, 0.9), (0.9, 1.01)):
            if (chosen := (stated >= low) & (stated < high)).any():
                mean, share = stated[chosen].mean(), real[chosen].mean()
                found = f"{share:.2f} of {chosen.sum()} are real"
                report(
                    f"{subject}s of confidence {mean:.2f}",
                    found,
                    "within 0.1",
                    abs(share - mean) <= 0.1,
                )


def truths(result, labels, unit_m):
    """Each link's and arm's confidence, and whether it lies within 5 m of a street."""
    is_real, rows = judge(labels), []
    for link in result["links"]:
        line = shapely.LineString(np.array(link["path"]) * unit_m).segmentize(2)
        rows.append(("link", link["confidence"], is_real(shapely.get_coordinates(line), 5)))
    for site in result["sites"]:
        for arm in site["spokes"]:
            step = np.sin(np.radians(arm["bearing"])), np.cos(np.radians(arm["bearing"]))
            along = np.linspace(0.3, 0.8, 6)[:, None] * arm["radius"]
            path = np.array([site["x"], site["y"]]) * unit_m + along * step
            rows.append(("arm", arm["confidence"], is_real(path, 5)))
    return [row for row in rows if row[2] is not None]


def score_sites(labels, map_of, unit_of, seeds, is_filtered=False):
    """Each site is moved in a random direction for each seed, or with its filter not at all."""
    batches = defaultdict(list)
    for label, seed in ((label, seed) for label in labels for seed in seeds):
        point_filter = scenes.STREETS
        turn = np.random.default_rng([zlib.crc32(label["id"].encode()), seed]).random()
        step = MOVED_METRES / unit_of(label["scene"]) * np.exp(2j * np.pi * turn)
        if is_filtered:
            given = label["classes"], label["intensity"] or "all"
            step, point_filter = 0j, PointFilter.parse(*given, streets=True)
        request = SiteRequest("", label["x"] + step.real, label["y"] + step.imag, label["radius"])
        batches[label["scene"], point_filter].append((label, request))
    score = Score()
    for (name, point_filter), batch in batches.items():
        own, requests = zip(*batch, strict=True)
        measured = sites.measure_sites(map_of(name, point_filter), requests, unit_of(name))
        score = sum(map(score_site, (found.site for found in measured), own, strict=True), score)
    share = score.right / score.sites
    arms_found = f"{len(score.errors) / score.arms:.0%} of arms, {np.median(score.errors):.1f}°"
    empty = f"{score.empty_given_arms} of {score.empty} empty"
    return share, f"{share:.0%} of {score.sites}; {arms_found}; {empty}"


def all_sites(names, map_of, unit_of, seeds) -> None:
    own = json.loads(Path(__file__).with_name("site_labels.json").read_text())
    sets = {
        f: json.loads((scenes.LIDAR / f).read_text()) for f in ("sites.json", "more_sites.json")
    }
    sets["site_labels.json"] = [{**label, "scene": name} for name in own for label in own[name]]
    sets = {key: [label for label in sets[key] if label["scene"] in names] for key in sets}
    for key, labels in sets.items():
        share, found = score_sites(labels, map_of, unit_of, seeds)
        report(
            f"{key}, 3 m off: exactly right", found, f"≥ {RIGHT_SITES:.0%}", share >= RIGHT_SITES
        )
    _, found = score_sites(sets["sites.json"], map_of, unit_of, [0], is_filtered=True)
    report("sites.json, given the centre and a filter", found)
    labels = [label for labels in sets.values() for label in labels]
    for way, patches in ABLATIONS.items():
        with ExitStack() as stack:
            for change in patches:
                stack.enter_context(patch.object(*change))
            report(f"all sites, {way}", score_sites(labels, map_of, unit_of, seeds)[1])


def main() -> None:
    options = parser(__doc__)
    options.add_argument("folds", nargs="?", type=Path, help="the folder of the folds' models")
    given = options.parse_args()
    if not scenes.NETWORKS:
        return print(f"The real scenes are skipped: there is no {scenes.LIDAR}.")
    names = ["delft", "fusa", "km1"] if given.quick else scenes.labelled_scenes()
    with tempfile.TemporaryDirectory() as scratch, redirect_stderr(io.StringIO()):
        folder = given.folds or Path(scratch)

        def map_of(name, point_filter=scenes.STREETS):
            return scenes.street_map_of(name, folder, bool(given.folds), point_filter)

        def unit_of(name):
            return scenes.archive_of(name, folder).unit_m

        networks([name for name in scenes.NETWORKS if name in names], map_of, unit_of)
        all_sites(names, map_of, unit_of, range(1 if given.quick else 3))


if __name__ == "__main__":
    main()
