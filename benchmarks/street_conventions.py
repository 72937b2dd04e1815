"""What the street network must not depend on: a supplier's conventions, tiling and order.

Each real scene in MCDA_TEST_DATA is rewritten under each convention. A junction is the same if one
lies within 10 m, as in the scoring of discovery; the share is of the larger count, before or after.
A second share also asks for every arm within 10°, and 5 m. Retiled, shuffled or given to `sites`,
the first share asks for those, and the second for 1° and 0.5 m.
"""

import io
import tempfile
from collections import defaultdict
from contextlib import redirect_stderr
from pathlib import Path

from benchmarks.measure import parser, report
from benchmarks.training.scenes import FEET, LIDAR
from pipeline.inputs.site_list import SiteRequest
from tests.discovery import (
    CONVENTIONS,
    CUTS,
    NEAR_METRES,
    count_same,
    find,
    junctions_of,
    pair,
    places_of,
    read_points,
    write_tiles,
)

SCENES = ("delft", "km3", "vaihingen5", "fusa", "km2", "stuttgart2", "georgetown")
TARGET = 0.93


def compare(scene: str, wanted: str) -> dict[str, tuple[int, int, int]]:
    """The number of junctions that stay the same under each change, by both rules, and in all."""
    points = read_points(LIDAR / "scenes" / scene)
    points |= {axis: points[axis] * FEET.get(scene, 1) for axis in "xyz"}

    def junctions(points, cuts, requests=None, shuffled=False):
        with tempfile.TemporaryDirectory() as folder:
            return junctions_of(find(write_tiles(Path(folder), points, cuts, shuffled), requests))

    before, counts = junctions(points, 1), {}
    for name, convention in CONVENTIONS.items():
        if wanted in name:
            after = junctions(convention(points), CUTS)
            same = count_same(before, after, metres=5, degrees=10)
            near = pair(abs(places_of(before)[:, None] - places_of(after)), NEAR_METRES)
            counts[name] = len(near), same, max(len(before), len(after))
    requests = [SiteRequest(site.id, site.x, site.y) for site in before]
    exact = {
        "retiled and shuffled": junctions(points, CUTS + 1, shuffled=True),
        "`sites` at discovery's junctions": junctions(points, 1, requests),
    }
    for name, after in exact.items():
        same = count_same(before, after, metres=5, degrees=10)
        counts[name] = same, count_same(before, after), max(len(before), len(after))
    return counts


def main() -> None:
    options = parser(__doc__)
    options.add_argument("scenes", nargs="*", help=f"by default {', '.join(SCENES)}")
    options.add_argument("--only", default="", help="the conventions whose names hold this text")
    given = options.parse_args()
    if not LIDAR.is_dir():
        report("street conventions", f"skipped: no {LIDAR}")
        return
    scenes = given.scenes or (SCENES[:2] if given.quick else SCENES)
    rows = defaultdict(list)
    with redirect_stderr(io.StringIO()):
        for scene in scenes:
            for name, counts in compare(scene, given.only).items():
                rows[name].append(counts)
    print(f"Junctions that stay the same: pooled by both rules, and in {', '.join(scenes)}")
    for name, counts in rows.items():
        same, strictly, total = map(sum, zip(*counts, strict=True))
        target = TARGET if name in CONVENTIONS else 1
        each = " ".join(f"{count}/{n}" for count, _, n in counts)
        found = f"{same / total:4.0%} {strictly / total:4.0%} {each}"
        report(name, found, f"≥ {target:.0%}", same >= target * total)


if __name__ == "__main__":
    main()
