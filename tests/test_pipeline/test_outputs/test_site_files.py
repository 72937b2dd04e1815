import csv
import io
import json
import math
import pickle
import re
import sqlite3
import struct
import subprocess
import sys
from xml.etree.ElementTree import fromstring

import geopandas
import numpy as np
import pyogrio
import pyogrio.raw
import pytest
from pyproj import CRS, Geod, Transformer

from pipeline.errors import OutputError
from pipeline.inputs.site_list import load_sites
from pipeline.outputs import SITE_FILES
from pipeline.outputs.changes import ChangeReport, republish
from pipeline.results import Change
from tests.street_results import NAMES, make_pair, make_result, make_site

X, Y = 770555.5, 6277541.5
CHANGES = [
    Change(subject="site", change="covered", site="", x=X, y=Y + 500, confidence=1.0),
    Change(subject="arm", change="turned", site="a", x=X, y=Y, confidence=0.6, bearing=9.0),
    Change(
        subject="link",
        change="vanished",
        site="",
        x=X + 20,
        y=Y,
        confidence=0.9,
        map_ids=("way/7", "8"),
        path=((X, Y), (X + 40, Y)),
    ),
]


@pytest.fixture
def write(tmp_path):
    def write(result):
        result.write(tmp_path)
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
        ("EPSG:6247", 1.0),
        (CRS("+proj=tmerc +lon_0=3.3 +ellps=GRS80").to_wkt(), 1.0),
    ],
    ids=["metres", "compound", "feet", "no WKT1", "unregistered"],
)
def test_gdal_reads_the_geopackage(write, crs, unit_m):
    folder = write(make_pair(crs, unit_m))
    layers = pyogrio.list_layers(folder / "spokes.gpkg").tolist()
    assert layers[:3] == [["sites", "Point"], ["arms", "LineString"], ["links", "LineString"]]
    about, shapes, fields = read_layer(folder, "arms")
    assert CRS(about["crs"]).equals(CRS(crs).to_2d())
    assert (fields["site"], fields["bearing"]) == ([NAMES[0]] * 2, [0, 90])
    east_arm = struct.unpack("<4d", shapes[1][9:])
    assert east_arm == pytest.approx((770555.5, 6277541.5, 770555.5 + 20 / unit_m, 6277541.5))
    assert read_layer(folder, "sites")[2]["id"] == NAMES
    assert read_layer(folder, "links")[2]["length"] == [100 * unit_m]


def test_every_form_of_a_layer_has_the_same_fields(write):
    result = make_pair()
    folder = write(result)
    features = json.loads((folder / "spokes.geojson").read_bytes())["features"]
    site = {"id": NAMES[0], "status": "ok", "kind": "corner", "n_arms": 2, "radius": 30, "note": ""}
    arm = {"site": NAMES[0], "arm": 0, "bearing": 0, "radius": 20, "width": 6, "confidence": 0.9}
    link = {"id": f"{NAMES[0]}/1", "source": NAMES[0], "target": NAMES[1], "length": 100}
    measures = {"width": 6.5, "gradient": 0.02, "bridge": True, "divided": False, "confidence": 0.8}
    for layer, first in {
        "sites": site | {"z": 12.5, "skew": 3},
        "arms": arm | {"status": "ok", "kind": "corner"},
        "links": link | {"source_arm": 1, "target_arm": 0} | measures,
    }.items():
        assert {name: v[0] for name, v in read_layer(folder, layer)[2].items()} == first
        assert {"layer": layer} | first in [feature["properties"] for feature in features]
        frame = getattr(result, layer)
        assert frame.drop(columns="geometry").iloc[0].to_dict() == first
        assert frame.geom_equals(geopandas.read_file(folder / "spokes.gpkg", layer=layer)).all()
        assert frame.crs == "EPSG:2154"
    assert features[1]["properties"]["z"] is None and math.isnan(result.sites.z[1])
    assert result.changes is None


@pytest.mark.filterwarnings("error")
def test_an_empty_result_has_empty_layers(write):
    result = make_result([], change_report=ChangeReport(against=None))
    for layer in ("sites", "arms", "links", "changes"):
        about, shapes, _ = read_layer(write(result), layer)
        assert len(shapes) == 0 and getattr(result, layer).empty
        assert [*about["fields"], "geometry"] == list(getattr(result, layer).columns)


def test_without_geopandas_the_frames_name_the_remedy():
    script = (
        "import pickle, sys\nsys.modules['geopandas'] = None\npickle.load(sys.stdin.buffer).sites"
    )
    given = pickle.dumps(make_pair())
    ran = subprocess.run([sys.executable, "-c", script], input=given, capture_output=True)
    assert b"needs geopandas: pip install geopandas" in ran.stderr.splitlines()[-1]


def test_changes_are_layers_with_the_surest_first(write):
    report = ChangeReport(against="roads.gpkg", is_map=True, changes=CHANGES, json=b"{}")
    result = make_pair(change_report=report)
    folder = write(result)
    points = read_layer(folder, "changes")[2]
    assert points["change"] == list(result.changes.change) == ["vanished", "turned", "covered"]
    assert (points["number"], points["map_ids"]) == ([1, 2, 3], ["way/7, 8", None, None])
    assert list(result.changes.geometry.x) == points["x"] == [X + 20, X, X]
    _, (line,), fields = read_layer(folder, "change_paths")
    assert struct.unpack("<4d", line[9:]) == (X, Y, X + 40, Y)
    assert fields["description"] == ["street is not shown by the lidar"]
    assert (folder / "changes.json").read_bytes() == b"{}"


def test_republishing_drops_the_changes_and_keeps_the_rest(tmp_path):
    files = make_pair(change_report=ChangeReport(against="a", changes=CHANGES, json=b"1")).render()
    quiet = ChangeReport(against="b", json=b"2")
    again = republish(files, quiet)
    assert list(again) == ["changes.json", *SITE_FILES] and again["changes.json"] == b"2"
    assert republish(again, quiet) == again == make_pair(change_report=quiet).render()
    (tmp_path / "spokes.gpkg").write_bytes(again["spokes.gpkg"])
    counts = {"changes": 0, "change_paths": 0, "sites": 2}
    for layer, count in counts.items():
        assert pyogrio.read_info(tmp_path / "spokes.gpkg", layer=layer)["features"] == count
    assert again["result.json"] == files["result.json"] and b"way/7" not in again["report.html"]


def test_republishing_imports_nothing_slow():
    code = "import sys, pipeline.outputs.changes; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"pyogrio", "jinja2", "pyproj", "shapely"}.isdisjoint(imported)


def test_a_command_loads_pyogrio_without_pandas_and_leaves_pandas_usable():
    code = (
        "import sys; from pipeline.cli.lean_imports import hide_frames_from_pyogrio as hide; "
        "hide(); import pyogrio; assert 'pandas' not in sys.modules; import pandas"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_temporary_folder_that_cannot_be_written_is_named_as_the_cause(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(OutputError, match="TMPDIR"):
        make_pair().render()


def test_every_layer_has_a_default_style_whose_rules_cover_its_features(write):
    folder = write(make_pair(change_report=ChangeReport(against="a", changes=CHANGES)))
    styles = read_layer_styles(folder)
    assert list(styles) == ["sites", "arms", "links", "changes", "change_paths"]
    drawn = {}
    for layer, style in styles.items():
        kind = "marker" if layer in ("sites", "changes") else "line"
        symbols = {s.get("name") for s in style.iterfind(f".//symbol[@type='{kind}']")}
        rules = style.findall("renderer-v2/rules/rule")
        assert {rule.get("symbol") for rule in rules} == symbols
        assert [rule.get("filter") for rule in rules].count("ELSE") == 1
        for rule in rules:
            if (test := rule.get("filter")) != "ELSE":
                fields = read_layer(folder, layer)[2]
                assert set(re.findall('"(.*?)"', test)) <= set(fields)
                fids = pyogrio.read_bounds(folder / "spokes.gpkg", layer=layer, where=test)[0]
                drawn |= {(layer, rule.get("label")): len(fids)} if len(fids) else {}
    assert drawn == {
        ("sites", "junction"): 1,
        ("links", "bridge"): 1,
        ("changes", "vanished"): 1,
        ("changes", "turned"): 1,
        ("change_paths", "vanished"): 1,
    }


def read_layer_styles(folder):
    """As QGIS looks them up."""
    wanted = "f_table_schema = '' AND f_geometry_column = 'geom' AND useAsDefault"
    styles = pyogrio.read_dataframe(folder / "spokes.gpkg", layer="layer_styles", where=wanted)
    return dict(zip(styles.f_table_name, map(fromstring, styles.styleQML), strict=True))


def test_geojson_is_longitude_and_latitude(write):
    collection = json.loads(
        (write(make_pair("EPSG:2992", 0.3048, 636440, 849214)) / "spokes.geojson").read_bytes()
    )
    assert "crs" not in collection
    layers = [feature["properties"]["layer"] for feature in collection["features"]]
    assert layers == ["sites", "sites", "arms", "arms", "links"]
    start, end = collection["features"][3]["geometry"]["coordinates"]
    assert start == pytest.approx([-123.07, 44.05], abs=0.01)
    azimuth, _, metres = Geod(ellps="WGS84").inv(*start, *end)
    assert (azimuth, metres) == (pytest.approx(90, abs=3), pytest.approx(20, abs=0.05))


def test_lines_are_cut_at_the_antimeridian(write):
    x, y = Transformer.from_crs(4326, 3460, always_xy=True).transform(179.9999, -16.8)
    features = json.loads((write(make_pair("EPSG:3460", 1, x, y)) / "spokes.geojson").read_bytes())
    west, east = features["features"][3]["geometry"]["coordinates"]
    assert (west[-1][0], east[0][0], west[-1][1]) == (180, -180, east[0][1])


@pytest.mark.parametrize("crs", [None, 'LOCAL_CS["site grid",UNIT["metre",1]]'])
def test_unplaced_coordinates_are_not_passed_off_as_degrees(write, crs):
    folder = write(make_pair(crs, x=12, y=34))
    collection = json.loads((folder / "spokes.geojson").read_bytes())
    assert collection["features"] == [] and "--crs" in collection["note"]
    about, shapes, _ = read_layer(folder, "sites")
    assert about["crs"] is None or CRS(about["crs"]).is_engineering
    assert struct.unpack("<2d", shapes[0][5:]) == (12, 34)


def test_a_name_stays_text_in_the_geojson():
    names = ["[1]", '{"a": 1}', "007", "2024-01-01", "true"]
    collection = json.loads(make_result(list(map(make_site, names))).render()["spokes.geojson"])
    assert [feature["properties"]["id"] for feature in collection["features"][:5]] == names


def test_a_name_stays_text_in_the_csv(write):
    rows = list(csv.DictReader(io.StringIO((write(make_pair()) / "arms.csv").read_text())))
    assert [row["site"] for row in rows] == [f"'{NAMES[0]}"] * 2
    assert [float(rows[0][name]) for name in ("bearing", "end_y")] == [0, 6277561.5]


@pytest.mark.parametrize("name", ["spokes.gpkg", "spokes.geojson"])
def test_our_own_layers_serve_as_a_sites_file(write, name):
    result = make_pair()
    sites = load_sites(str(write(result) / name)).place(CRS(result.record.crs), None)
    assert [(site.id, site.radius) for site in sites] == [(NAMES[0], 30), (NAMES[1], 25)]
    assert np.allclose([site.x for site in sites], [770555.5, 770635.5], 0, 0.01)


def test_viewing_the_geopackage_does_not_block_the_next_run(write):
    path = write(make_pair()) / "spokes.gpkg"
    viewer = sqlite3.connect(path)
    viewer.execute("PRAGMA journal_mode = WAL")
    viewer.close()
    assert read_layer(write(make_pair(x=770000.0)), "sites")[1][0][5:13] == struct.pack(
        "<d", 770000
    )


def test_equal_results_give_equal_bytes_and_strict_json():
    result = make_pair()
    result.record.sites[1].z = math.nan
    files = result.render()
    assert files == result.render()
    written = json.loads(files["result.json"])
    assert (written["format_version"], written["sites"][1]["z"]) == (1, None)
