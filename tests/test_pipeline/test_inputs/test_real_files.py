"""Other projects' files, against the counts, bounds and units that their manifests record."""

import json
import re
from pathlib import Path

import laspy
import numpy as np
import pytest

from pipeline.inputs.readers.las_header import check_header
from pipeline.inputs.readers.laz import LazRecords
from tests.commands import run
from tests.lidar_files import FIELDS, US_FOOT, assert_same_points, check, read_all

UNITS = {"metre": 1.0, "foot": 0.3048, "US survey foot": US_FOOT}
REFUSED = {
    "pdal__1.2-no-points.las": "promises 1065 points, file holds 0",
    "pdal__1.2-with-color-clipped.las": "promises 1065 points, file holds 1064",
    "pdal__simple-laszip-compressor-version-1.2r0.laz": "early LASzip",
    "ign-pdal-tools__Semis_2022_0906_6665_LA93_IGN69_nok.laz": "header was never completed",
}
# The manifest's units are laspy's. Its notes, and these files' own records, say otherwise.
TRUE_UNITS = {"pdal__autzen-thin-srs.las": 0.3048}
UNIT_KEYS = {9001: 1.0, 9002: 0.3048, 9003: US_FOOT}


def entries(folder):
    return json.loads((folder / "manifest.json").read_text())


def expected_unit(entry):
    stated = UNITS.get((entry["units"] or [None])[0])
    if "degree" in str(entry["units"]).lower():
        return None
    from_key = UNIT_KEYS.get((entry.get("geokeys") or {}).get("3076"))
    return TRUE_UNITS.get(entry["file"]) or from_key or stated


@pytest.mark.parametrize("name", ["formats", "scenes"])
def test_every_file_is_read_or_refused_with_its_cause(shared, name):
    folder = shared / "lidar" / name
    files = [entry for entry in entries(folder) if not entry["file"].endswith(".vpc")]
    reports = {r["file"]: r for r in check(*(folder / entry["file"] for entry in files))}
    assert len(reports) == len(files) > 15
    for entry in files:
        report = reports[str(folder / entry["file"])]
        if cause := REFUSED.get(entry["file"]):
            assert report["status"] == "skipped" and cause in report["problems"][0]
            continue
        assert report["n_points"] == entry["count"], entry["file"]
        if entry["bounds"]:
            assert report["bounds"] == pytest.approx(entry["bounds"], abs=1e-6), entry["file"]
        assert report["unit_m"] == pytest.approx(expected_unit(entry)), entry["file"]
        if entry.get("classes"):
            assert report["classes"] == entry["classes"], entry["file"]
        has_wrong_bounds = any("header bounds differ" in flag for flag in entry.get("flags", ()))
        assert has_wrong_bounds == ("header's bounds" in str(report["problems"])), entry["file"]


def test_every_las_file_comes_back_from_a_store_as_laspy_reads_it(shared):
    folder = shared / "lidar" / "formats"
    for entry in entries(folder):
        if entry["version"] and entry["count"] and entry["file"] not in REFUSED:
            data = laspy.read(folder / entry["file"])
            expected = np.zeros(len(data), list(FIELDS.items()))
            for field in FIELDS:
                expected[field] = data[field]
            if len(entry["units"] or ()) == 3:
                expected["z"] *= UNITS[entry["units"][2]]
            assert_same_points(read_all(folder / entry["file"], crs="EPSG:2154"), expected)


def test_no_sound_file_is_taken_for_damaged(shared):
    for path in (shared / "lidar" / "formats").glob("*.laz"):
        if path.name not in REFUSED:
            with laspy.open(path) as reader, open(path, "rb") as file:
                description = reader.header.vlrs.get("LasZipVlr")[0].record_data
                size = reader.header.point_format.size
                records = LazRecords(file, check_header(file), description, size)
                records.check_count()
                records.check_chunks()
                assert sum(map(len, records.batches())) == size * reader.header.point_count


def test_a_virtual_cloud_names_its_absent_files(shared, tmp_path):
    for cloud in (shared / "lidar" / "formats").glob("*.vpc"):
        links = re.findall(r'"href":\s*"([^"]+\.laz)"', cloud.read_text())
        assert {Path(r["file"]).name for r in check(cloud)} == {Path(link).name for link in links}
        outcome = run("ingest", cloud, "--store", tmp_path / "store")
        assert outcome.exit_code == 1 and "no such file" in outcome.stderr
        assert not (tmp_path / "store").exists()
