import csv
import io
import json
import math
import sqlite3
import struct

import numpy as np
import pyogrio
import pyogrio.raw
import pytest
from pyproj import CRS, Geod, Transformer

from pipeline.inputs.site_list import load_sites
from pipeline.outputs.folder import ResultFolder
from pipeline.outputs.site_files import render_site_files
from pipeline.results import Arm, Link, Site, SitesResult

NAMES = ['=HYPERLINK("x")', 'Straße, "7"; DROP TABLE sites']


def make_result(crs="EPSG:2154", unit_m=1.0, x=770555.5, y=6277541.5):
    arms = [Arm(0.0, 20.0, 6.0, 0.9), Arm(90.0, 30.0, 5.0, 0.4)]
    sites = [
        Site(id=NAMES[0], x=x, y=y, status="ok", kind="corner", radius=30, spokes=arms),
        Site(id=NAMES[1], x=x + 80, y=y, status="no_data", kind="none", radius=25, spokes=[]),
    ]
    path = [(x, y), (x + 40, y + 1), (x + 80, y)]
    link = Link(source=NAMES[0], target=NAMES[1], source_arm=1, target_arm=0, length=80, path=path)
    return SitesResult(crs=crs, unit_m=unit_m, n_points=9, sites=sites, links=[link])


@pytest.fixture
def write(tmp_path):
    def write(result):
        ResultFolder(tmp_path).publish(render_site_files(result, []))
        return tmp_path

    return write


def read_layer(folder, layer):
    about, _, shapes, columns = pyogrio.raw.read(folder / "spokes.gpkg", layer=layer)
    return about, shapes, dict(zip(about["fields"], map(list, columns), strict=True))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("crs", "unit_m"),
    [
        ("EPSG:2154", 1.0),
        ("EPSG:2154+5720", 1.0),
        ("EPSG:2992", 0.3048),
        (CRS("+proj=tmerc +lon_0=3.3 +ellps=GRS80").to_wkt(), 1.0),
    ],
    ids=["metres", "compound", "feet", "unregistered"],
)
def test_gdal_reads_the_geopackage(write, crs, unit_m):
    folder = write(make_result(crs, unit_m))
    layers = pyogrio.list_layers(folder / "spokes.gpkg").tolist()
    assert layers == [["sites", "Point"], ["arms", "LineString"], ["links", "LineString"]]
    about, shapes, fields = read_layer(folder, "arms")
    assert CRS(about["crs"]).equals(CRS(crs).to_2d())
    assert (fields["site"], fields["bearing"]) == ([NAMES[0]] * 2, [0, 90])
    east_arm = struct.unpack("<4d", shapes[1][9:])
    assert east_arm == pytest.approx((770555.5, 6277541.5, 770555.5 + 30 / unit_m, 6277541.5))
    assert read_layer(folder, "sites")[2]["id"] == NAMES
    assert read_layer(folder, "links")[2]["length"] == [80]


def test_geojson_is_longitude_and_latitude(write):
    collection = json.loads(
        (write(make_result("EPSG:2992", 0.3048, 636440, 849214)) / "spokes.geojson").read_bytes()
    )
    assert "crs" not in collection
    layers = [feature["properties"]["layer"] for feature in collection["features"]]
    assert layers == ["sites", "sites", "arms", "arms", "links"]
    start, end = collection["features"][3]["geometry"]["coordinates"]
    assert start == pytest.approx([-123.07, 44.05], abs=0.01)
    azimuth, _, metres = Geod(ellps="WGS84").inv(*start, *end)
    assert (azimuth, metres) == (pytest.approx(90, abs=3), pytest.approx(30, abs=0.05))


def test_lines_are_cut_at_the_antimeridian(write):
    x, y = Transformer.from_crs(4326, 3460, always_xy=True).transform(179.9999, -16.8)
    features = json.loads(
        (write(make_result("EPSG:3460", 1, x, y)) / "spokes.geojson").read_bytes()
    )
    west, east = features["features"][3]["geometry"]["coordinates"]
    assert (west[-1][0], east[0][0], west[-1][1]) == (180, -180, east[0][1])


@pytest.mark.parametrize("crs", [None, 'LOCAL_CS["site grid",UNIT["metre",1]]'])
def test_unplaced_coordinates_are_not_passed_off_as_degrees(write, crs):
    folder = write(make_result(crs, x=12, y=34))
    collection = json.loads((folder / "spokes.geojson").read_bytes())
    assert collection["features"] == [] and "--crs" in collection["note"]
    about, shapes, _ = read_layer(folder, "sites")
    assert about["crs"] is None or CRS(about["crs"]).is_engineering
    assert struct.unpack("<2d", shapes[0][5:]) == (12, 34)


def test_a_name_stays_text_in_the_csv(write):
    rows = list(csv.DictReader(io.StringIO((write(make_result()) / "arms.csv").read_text())))
    assert [row["site"] for row in rows] == [f"'{NAMES[0]}"] * 2
    assert [float(rows[0][name]) for name in ("bearing", "end_y")] == [0, 6277561.5]


@pytest.mark.parametrize("name", ["spokes.gpkg", "spokes.geojson"])
def test_our_own_layers_serve_as_a_sites_file(write, name):
    result = make_result()
    sites = load_sites(str(write(result) / name)).place(CRS(result.crs), None)
    assert [(site.id, site.radius) for site in sites] == [(NAMES[0], 30), (NAMES[1], 25)]
    assert np.allclose([site.x for site in sites], [770555.5, 770635.5], 0, 0.01)


def test_viewing_the_geopackage_does_not_block_the_next_run(write):
    path = write(make_result()) / "spokes.gpkg"
    viewer = sqlite3.connect(path)
    viewer.execute("PRAGMA journal_mode = WAL")
    viewer.close()
    assert read_layer(write(make_result(x=770000.0)), "sites")[1][0][5:13] == struct.pack(
        "<d", 770000
    )


def test_equal_results_give_equal_bytes_and_strict_json():
    result = make_result()
    result.sites[1].radius = math.nan
    files = render_site_files(result, [])
    assert files == render_site_files(result, [])
    written = json.loads(files["result.json"])
    assert (written["format_version"], written["sites"][1]["radius"]) == (1, None)
