"""What a morning's list holds, on real scenes that are flown again, edited and mishandled.

    python -m benchmarks.changes [--quick] [--seed N] [--scenes NAME ...] [--only PART ...]

The thresholds were set on the scenes in TUNED_ON with seed 1. The street model has learnt from all
the scenes, which flatters the comparison with a map. `--evidence` prints how much evidence works
and mere noise reach, beside the threshold between them. The parts `kills` and `speed` run
benchmarks.crashes and benchmarks.nightly.
"""

import contextlib
import io
import json
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import shapely
from shapely.affinity import translate

import pipeline
from benchmarks.flights import WORKS, Flight, flown_again, load_flight, thinned, with_works
from benchmarks.measure import parser, report
from benchmarks.training.scenes import NETWORKS
from pipeline.cluster import Execution, open_cluster
from pipeline.outputs.changes import ON_THE_GROUND
from pipeline.outputs.street_result import StreetResult
from pipeline.streets.changes import surveys
from pipeline.streets.changes.lines import compare_lines
from pipeline.streets.changes.names import keep_names
from tests.commands import run
from tests.nights import without_names

TUNED_ON = ("km3", "stuttgart2", "delft", "fusa", "georgetown", "km1")
SCENES = (*TUNED_ON, "km2", "vaihingen5", "vaihingen6")
PARTS = ("flights", "map", "tiles", "release", "kills", "speed")
NEAR, WORKS_A_KM2, MAPS = 25.0, 20, 4
RELEASE_TEST = "tests/test_pipeline/test_nightly/test_changes.py"


def discover(flight: Flight, against: StreetResult | None = None) -> StreetResult:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        return pipeline.discover(flight.write(Path(folder, "tile.las")), against)


def place(item) -> shapely.Point:
    return shapely.Point(item.x, item.y)


def count_flights(flight: Flight, first: StreetResult, rng, evidence: dict | None) -> Counter:
    counts = Counter(km2=flight.km2)
    counts["thinned"] = len(discover(thinned(flight, 0.02, rng), first).change_report.changes)
    again = discover(flown_again(flight, rng), first)
    counts["again"] = len(again.change_report.changes)
    named = keep_names(again.findings, first.record.sites, first.record.sites, 1.0).sites
    for site in (site for site in first.record.sites if len(site.spokes) > 2):
        near = [other for other in named if place(other).distance(place(site)) < 12]
        counts.update(junctions=1, kept=site.id in {other.id for other in named})
        counts.update(refound=bool(near), refound_kept=site.id in {other.id for other in near})

    # No point is in both, so unlike above all the noise is new.
    is_first = rng.random(len(flight.points)) < 0.5
    half = discover(flight.with_points(flight.points[is_first]))
    other = discover(flown_again(flight.with_points(flight.points[~is_first]), rng, 0), half)
    counts["halves"] = sum(c.change in ON_THE_GROUND for c in other.change_report.changes)

    worked, works = with_works(flight, rng, max(3, round(WORKS_A_KM2 * flight.km2)))
    later = discover(flown_again(worked, rng), first)
    changes = later.change_report.changes
    for work in works:
        kinds = [c.change for c in changes if place(c).distance(work.line.centroid) <= NEAR]
        is_listed = ("appeared" if work.kind == "newly laid" else "vanished") in kinds
        counts.update({work.kind: 1, f"{work.kind} listed": is_listed})
        counts["twice"] += sum(place(c).distance(work.line) <= NEAR for c in changes) > 1
    counts["beside"] = sum(all(place(c).distance(w.line) > NEAR for w in works) for c in changes)
    if evidence is not None:
        evidence["noise"] += [e for e, _ in weigh(first, again) + weigh(half, other)]
        found = weigh(first, later)
        for work in works:
            near = [e for e, lines in found if lines.distance(work.line) < 10]
            evidence["works"].append(max(near, default=0))
    return counts


def weigh(before: StreetResult, after: StreetResult) -> list[tuple[float, shapely.Geometry]]:
    maps = before.findings.street_map, after.findings.street_map
    with open_cluster(Execution()) as cluster, contextlib.redirect_stderr(io.StringIO()):
        pieces, _, _ = surveys.compare_maps(*maps, surveys.differing_blocks(*maps), cluster)
    events = [e for kind in ("vanished", "appeared") for e in surveys.stretches_of(pieces, kind)]
    return [(surveys.evidence_of(event), event.lines) for event in events]


def count_map(flight: Flight, first: StreetResult, rng: np.random.Generator) -> Counter:
    """A street runs from junction to junction. Those edited are over 30 m long."""
    labelled = shapely.union_all([line for line, _ in flight.streets]) & flight.area
    streets = list(shapely.get_parts(shapely.line_merge(labelled)))
    long = [i for i, street in enumerate(streets) if street.length > 30]
    removed = set(rng.choice(long, max(1, round(len(long) / 10)), replace=False).tolist())
    invented = invent_streets(flight, [streets[i].length for i in long], len(removed), rng)
    lines = [street for i, street in enumerate(streets) if i not in removed] + invented
    shift = 2 * np.exp(1j * rng.uniform(0, 2 * np.pi))
    drawn = np.array([translate(line, shift.real, shift.imag) for line in lines])
    ids = [str(number) for number in range(len(lines))]
    changes = compare_lines(drawn, ids, first.findings, 1.0, flight.area).changes

    edits = [("appeared", streets[i]) for i in removed] + [("vanished", s) for s in invented]
    paths = [shapely.LineString(change.path) for change in changes]
    is_match = np.array(
        [
            [
                c.change in (kind, "moved")
                and (path & line.buffer(20 if c.change == "moved" else 7)).length > 12
                for kind, line in edits
            ]
            for c, path in zip(changes, paths, strict=True)
        ]
    ).reshape(-1, len(edits))
    optional = flight.ways.difference(labelled.buffer(1)).buffer(6)
    counts = Counter(edits=len(edits), found=is_match.any(axis=0).sum())
    for change, path, is_true in zip(changes, paths, is_match.any(axis=1), strict=True):
        is_optional = change.change == "appeared" and (path & optional).length > path.length / 2
        counts["true" if is_true else "optional" if is_optional else "untrue"] += 1
    return counts


def invent_streets(flight: Flight, lengths: list[float], count: int, rng) -> list:
    """Straight streets that leave a real one, and mostly keep clear of all ways."""
    invented, taken = [], flight.ways.buffer(10)
    for _ in range(200 * count):
        street, _ = flight.streets[rng.integers(len(flight.streets))]
        start = complex(*street.interpolate(rng.random(), normalized=True).coords[0])
        end = start + min(rng.choice(lengths), 150) * np.exp(1j * rng.uniform(0, 2 * np.pi))
        line = shapely.LineString([(start.real, start.imag), (end.real, end.imag)])
        if flight.area.contains(line) and (line & taken).length < line.length / 3:
            invented.append(line)
            taken |= line.buffer(10)
            if len(invented) == count:
                break
    return invented


def count_tiles(flight: Flight, rng: np.random.Generator) -> Counter:
    """Nights over the scene in four tiles, of which two lie in a sub-folder."""
    counts = Counter()
    east, north = (flight.points[axis] > np.median(flight.points[axis]) for axis in "xy")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "spare" / "disk").mkdir(parents=True)
        names = ["a.las", "b.las", "disk/c.las", "disk/d.las"]
        for number, tile in enumerate(names):
            flight.with_points(flight.points[2 * east + north == number]).write(
                folder / "spare" / tile
            )
        tiles = shutil.copytree(folder / "spare", folder / "tiles")
        (folder / "nightly.toml").write_text('inputs = ["tiles"]\nstore = "store"\nout = "out"\n')

        def night() -> dict:
            summary = json.loads(run("nightly", folder / "nightly.toml", "--json").stdout)
            kinds = summary["changes"].items()
            counts["false"] += sum(n for kind, n in kinds if kind.endswith(ON_THE_GROUND))
            counts["failed"] += summary["status"] == "failed"
            return json.loads((folder / "out" / "result.json").read_bytes())

        whole = night()
        for tile in names[2:]:
            (tiles / tile).unlink()
        counts["lost"] += night()["n_points"] != whole["n_points"]
        shutil.copytree(folder / "spare", tiles, dirs_exist_ok=True)
        content = (tiles / names[0]).read_bytes()
        (tiles / names[0]).write_bytes(content[: len(content) // 2])
        counts["lost"] += night()["n_points"] != whole["n_points"]
        (tiles / names[0]).write_bytes(content)
        for tile in rng.permutation(names)[:2]:
            shutil.copytree(folder / "spare", tiles, dirs_exist_ok=True)
            (tiles / tile).unlink()
            result = night()
            run("discover", tiles, "--out", folder / "scratch")
            scratch = json.loads((folder / "scratch" / "result.json").read_bytes())
            counts.update(nights=1, same=without_names(result) == without_names(scratch))
        shutil.copytree(folder / "spare", tiles, dirs_exist_ok=True)
        counts["renamed"] += night()["sites"] != whole["sites"]
    return counts


def share(part: float, whole: float) -> str:
    return f"{part / whole:.1%} of {whole}" if whole else "none tried"


def report_flights(c: Counter) -> None:
    km2 = c["km2"]
    report(
        "2% of the points dropped",
        f"{c['thinned']} in {km2:.1f} km²",
        "no change",
        not c["thinned"],
    )
    report("Flown again: false changes", f"{c['again'] / km2:.2f} a km²", "≤ 1", c["again"] <= km2)
    found = (
        f"{share(c['kept'], c['junctions'])}; {share(c['refound_kept'], c['refound'])} found again"
    )
    report("Flown again: junctions' names kept", found, "≥ 95%", c["kept"] >= 0.95 * c["junctions"])
    report("Two halves of the points: false changes", f"{c['halves'] / km2:.2f} a km²")
    listed, works = sum(c[f"{kind} listed"] for kind in WORKS), sum(c[kind] for kind in WORKS)
    found = f"{share(listed, works)}; {c['twice']} twice; {c['beside']} entries elsewhere"
    report("Works on 50 m listed within 25 m", found, "≥ 90%", listed >= 0.9 * works)
    for kind in WORKS:
        report(f"  {kind}", share(c[f"{kind} listed"], c[kind]))


def report_map(c: Counter) -> None:
    report(
        "Edits of a map found",
        share(c["found"], c["edits"]),
        "≥ 85%",
        c["found"] >= 0.85 * c["edits"],
    )
    judged = c["true"] + c["untrue"]
    found = f"{share(c['true'], judged)}; {c['optional']} on drives and tracks excused"
    report("Entries true", found, "≥ 85%", c["true"] >= 0.85 * judged)


def report_tiles(c: Counter) -> None:
    found = (
        f"{c['false']} false changes; points lost {c['lost']} times; {c['failed']} nights failed"
    )
    is_met = not c["false"] + c["lost"] + c["failed"]
    report("A tile removed, a folder empty, a tile half copied", found, "none", is_met)
    found = f"{c['same']} of {c['nights']} nights; names not restored {c['renamed']} times"
    report("The same streets as from scratch", found, "all", c["same"] == c["nights"])


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    arguments.add_argument("--scenes", nargs="+", choices=NETWORKS)
    arguments.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments.add_argument("--evidence", action="store_true")
    options = arguments.parse_args()
    if not NETWORKS:
        return print("Skipped: set MCDA_TEST_DATA to the folder that holds lidar/.")
    print(f"Seed {options.seed}")
    evidence = {"works": [], "noise": []} if options.evidence else None
    totals = {is_tuned: Counter() for is_tuned in (True, False)}
    for name in options.scenes or (("km3", "fusa") if options.quick else SCENES):
        rng = np.random.default_rng([options.seed, NETWORKS.index(name)])
        flight = load_flight(name, 600 if name == "georgetown" else 1000)
        first, counts = discover(flight), Counter()
        if "flights" in options.only:
            counts.update(count_flights(flight, first, rng, evidence))
        for _ in range(MAPS if "map" in options.only else 0):
            counts.update(count_map(flight, first, rng))
        if "tiles" in options.only:
            counts.update(count_tiles(flight, rng))
        print(
            f"{name}: " + ", ".join(f"{key} {value:.3g}" for key, value in counts.items() if value)
        )
        totals[name in TUNED_ON].update(counts)
    for title, counts in (
        ("Scenes not tuned on", totals[False]),
        ("All scenes", totals[True] + totals[False]),
    ):
        print(f"\n{title}" if counts else "", end="\n" * bool(counts))
        for part, tell in (
            ("flights", report_flights),
            ("map", report_map),
            ("tiles", report_tiles),
        ):
            if counts and part in options.only:
                tell(counts)
    if evidence:
        works, noise = (
            np.percentile(evidence["works"], [10, 25, 50]),
            sorted(evidence["noise"])[-5:],
        )
        print(
            f"Evidence: threshold {surveys.LEAST_EVIDENCE:g}; greatest of noise {np.round(noise)};"
        )
        print(f"  of works, 10th, 25th and 50th percentiles {works.round()}")
    if "release" in options.only:
        test = [sys.executable, "-m", "pytest", "-q", RELEASE_TEST, "-k", "released_version"]
        holds = subprocess.run(test, capture_output=True).returncode == 0
        report(
            "A results folder of version 0.1.0",
            "its test passes" if holds else "its test fails",
            "goes on",
            holds,
        )
    for part, script in (("kills", "crashes"), ("speed", "nightly")):
        if part in options.only:
            sys.stdout.flush()
            subprocess.run(
                [sys.executable, "-m", f"benchmarks.{script}", *["--quick"] * options.quick]
            )


if __name__ == "__main__":
    main()
