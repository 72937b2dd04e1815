"""One real scene in feet, Web Mercator, degrees and two UTM zones, against itself in metres."""

import os
import tempfile
from pathlib import Path

import laspy
import numpy as np
import pyproj
from scipy.spatial import KDTree

import pipeline
from benchmarks.measure import parser, report
from mcda.arrays import Floats
from pipeline.inputs.reprojection import reproject
from pipeline.results import Site, SitesResult

SCENES = {"km1": "EPSG:2154", "delft": "EPSG:28992", "km3": "EPSG:2154", "km2": "EPSG:2154"}
SAME_JUNCTION_M = 10
SAME_ARM_DEGREES = 10


def forms(crs: str, x: float, y: float) -> dict[str, list[str]]:
    """The CRSs that share each form of a scene, from west to east."""
    zone = int((reproject(crs, "EPSG:4326", x, y)[0] + 180) // 6) + 1
    feet = pyproj.CRS(crs).to_json_dict()
    del feet["id"]
    feet["name"] += " in feet"
    for axis in feet["coordinate_system"]["axis"]:
        axis["unit"] = {"type": "LinearUnit", "name": "foot", "conversion_factor": 0.3048}
    return {
        "feet": [pyproj.CRS.from_json_dict(feet).to_wkt()],
        "Web Mercator": ["EPSG:3857"],
        "degrees": ["EPSG:4326"],
        "two UTM zones": [f"EPSG:{32600 + zone}", f"EPSG:{32601 + zone}"],
    }


def write_form(tiles: list[laspy.LasData], source: str, targets: list[str], folder: Path) -> Path:
    folder.mkdir()
    for number, tile in enumerate(tiles):
        for half, rows in enumerate(np.array_split(np.argsort(tile.X), len(targets))):
            crs, points = pyproj.CRS(targets[half]), tile.points[rows]
            x, y = reproject(source, targets[half], points.x, points.y)
            header = laspy.LasHeader(point_format=6)
            step = 1e-8 if crs.is_geographic else 0.001
            header.scales, header.offsets = np.array([step, step, 0.001]), np.array([x[0], y[0], 0])
            header.add_crs(crs)
            data = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(x), header=header))
            z_unit = 1 if crs.is_geographic else crs.axis_info[0].unit_conversion_factor
            data.x, data.y, data.z = x, y, np.array(points.z) / z_unit
            for name in ("intensity", "classification", "point_source_id"):
                data[name] = np.array(points[name])
            data.write(folder / f"{number}-{half}.las")
    return folder


def junctions(result: SitesResult, crs: str) -> tuple[list[Site], Floats, Floats]:
    """Each junction, its place in `crs`, and the bearing there of the result's grid north."""
    sites = [site for site in result.sites if len(site.spokes) >= 3]
    x, y = np.array([(site.x, site.y) for site in sites]).T
    here, north = (reproject(str(result.crs), crs, x, y + step) for step in (0, 10))
    return sites, here.T, np.degrees(np.arctan2(*(north - here)))


def compare(what: str, base: SitesResult, other: SitesResult) -> None:
    expected, places, _ = junctions(base, str(base.crs))
    found, moved, turns = junctions(other, str(base.crs))
    distances, nearest = KDTree(moved).query(places)
    angles, widths = [], []
    for number in np.flatnonzero(distances <= SAME_JUNCTION_M):
        own = nearest[number]
        for arm in expected[number].spokes:
            off, width = min(
                (abs((twin.bearing + turns[own] - arm.bearing + 180) % 360 - 180), twin.width)
                for twin in found[own].spokes
            )
            if off <= SAME_ARM_DEGREES:
                angles.append(off)
                widths.append(abs(width / arm.width - 1))
    same = np.sum(distances <= SAME_JUNCTION_M) / max(len(expected), len(found))
    angle, width = np.median(angles), np.median(widths)
    figures = f"{same:.0%} of {len(expected)} junctions; widths {width:.1%}; bearings {angle:.2f}°"
    report(what, figures, "93%; 5%; 1°", same >= 0.93 and width <= 0.05 and angle <= 1)


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    scenes = Path(os.environ.get("MCDA_TEST_DATA", "../shared"), "lidar", "scenes")
    if not scenes.is_dir():
        print(f"Skipped: there are no scenes in {scenes}; set MCDA_TEST_DATA.")
        return
    for name, crs in list(SCENES.items())[: 1 if quick else None]:
        tiles = [laspy.read(path) for path in sorted((scenes / name).glob("*.laz"))]
        with tempfile.TemporaryDirectory(prefix="mcda-benchmark-") as place:
            base = pipeline.discover(write_form(tiles, crs, [crs], Path(place, "metres"))).record
            for form, targets in forms(crs, *tiles[0].header.mins[:2]).items():
                folder = write_form(tiles, crs, targets, Path(place, form))
                compare(f"{name} in {form}", base, pipeline.discover(folder).record)


if __name__ == "__main__":
    main()
