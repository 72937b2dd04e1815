import json
import shutil

import geopandas
import pytest
import shapely
from shapely.affinity import translate
from shapely.ops import substring

import pipeline
from pipeline.town import write_town
from pipeline.town.town import ORIGIN
from tests.commands import assert_refused, run, run_for_result
from tests.nights import fly_again, rework, streets_of

INNER = sorted(streets_of(3, 300, shift=0), key=lambda street: -street[1])
MISSING, MISPLACED = INNER[0][0], max(INNER, key=lambda s: s[0].distance(INNER[0][0]))[0]


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """A folder with the tiles, and their result in `out`."""
    folder = tmp_path_factory.mktemp("town")
    streets = write_town(folder / "tiles", seed=3, size=300, density=3, tile_size=300).streets
    run_for_result("discover", folder / "tiles", out=folder / "out")
    paths = [street.path + ORIGIN for street in streets]
    return folder, [shapely.linestrings(path.real, path.imag) for path in paths]


@pytest.fixture(scope="module")
def roads(town):
    """The town's streets but for three mistakes, all 2 m too far to the north-east."""
    lines = {f"{n:03}": line for n, line in enumerate(town[1]) if not line.equals(MISSING)}
    misplaced = next(name for name, line in lines.items() if line.equals(MISPLACED))
    del lines[misplaced]
    lines["misplaced"] = MISPLACED.offset_curve(13)
    inside = shapely.box(ORIGIN.real + 15, ORIGIN.imag + 15, ORIGIN.real + 285, ORIGIN.imag + 285)
    free = inside - shapely.union_all([*town[1], lines["misplaced"]]).buffer(22)
    center = max(shapely.get_parts(free), key=lambda part: part.area).point_on_surface()
    lines["<b>invented"] = shapely.LineString([translate(center, dx) for dx in (-18, 18)])
    frame = geopandas.GeoDataFrame({"road_id": list(lines)}, geometry=[*lines.values()], crs=2154)
    return frame.set_geometry(frame.translate(1.6, 1.2))


def changes_in(folder):
    return json.loads((folder / "changes.json").read_bytes())


@pytest.mark.parametrize(("name", "crs"), [("roads.gpkg", 2154), ("roads.geojson", 4326)])
def test_a_maps_mistakes_are_listed_under_its_own_names(town, roads, tmp_path, name, crs):
    roads.to_crs(crs).to_file(tmp_path / name)
    out = tmp_path / "out"
    result = run_for_result("discover", town[0] / "tiles", "--against", tmp_path / name, out=out)
    assert result == json.loads((town[0] / "out" / "result.json").read_bytes())
    listed = changes_in(out)
    assert sorted((c["change"], c.get("map_ids")) for c in listed["changes"]) == [
        ("appeared", None),
        ("moved", ["misplaced"]),
        ("vanished", ["<b>invented"]),
    ]
    (appeared,) = (c for c in listed["changes"] if c["change"] == "appeared")
    assert MISSING.distance(shapely.Point(appeared["x"], appeared["y"])) < 3
    assert "m east and 1." in listed["notes"][0]
    assert len(geopandas.read_file(out / "spokes.gpkg", layer="changes")) == 3


def test_python_takes_a_frame_and_a_result(town, roads):
    result = pipeline.discover(town[0] / "tiles", against=roads.set_index("road_id"))
    assert set(result.changes["map_ids"].dropna()) == {"misplaced", "<b>invented"}
    assert pipeline.discover(town[0] / "tiles", against=result).changes.empty


@pytest.fixture(scope="module")
def later(town):
    folder = shutil.copytree(town[0] / "tiles", town[0] / "later")
    rework(folder, substring(MISSING, 15, 65).buffer(7, cap_style="flat"), "grass")
    fly_again(folder, seed=0)
    return folder


@pytest.mark.parametrize("name", ["", "result.json", "spokes.gpkg"])
def test_two_surveys_are_compared_by_their_evidence(town, later, tmp_path, name):
    out = shutil.copytree(town[0] / "out", tmp_path / "out")
    run_for_result("discover", later, "--against", out / name, out=out)
    (change,) = changes_in(out)["changes"]
    assert (change["change"], changes_in(out)["notes"]) == ("vanished", [])
    assert MISSING.distance(shapely.Point(change["x"], change["y"])) < 3 and change["map_ids"]


def test_a_nights_run_is_an_earlier_result(town, later, tmp_path):
    config = f'inputs = ["{town[0]}/tiles"]\nstore = "store"\nout = "nights"\n'
    (tmp_path / "nightly.toml").write_text(config)
    assert run("nightly", tmp_path / "nightly.toml").exit_code == 0
    (folder,) = (tmp_path / "nights" / "runs").iterdir()
    report = pipeline.discover(later, against=folder).change_report
    assert [change.change for change in report.changes] == ["vanished"] and not report.is_map


@pytest.mark.parametrize("cause", ["streets.map", "other settings"])
def test_without_like_evidence_only_lines_are_compared_and_it_says_so(town, tmp_path, cause):
    earlier = shutil.copytree(town[0] / "out", tmp_path / "earlier")
    options = {"z": "0:9000"} if cause == "other settings" else {}
    if not options:
        (earlier / "streets.map").write_bytes((earlier / "streets.map").read_bytes()[:-9])
    report = pipeline.discover(town[0] / "tiles", against=earlier, **options).change_report
    assert report.is_map and cause in report.notes[0] and not report.changes


def test_what_cannot_be_compared_with_is_refused_in_one_line(town, roads, tmp_path):
    roads.set_geometry(roads.translate(9000)).to_file(tmp_path / "far.gpkg")
    roads.set_geometry(roads.centroid).to_file(tmp_path / "points.gpkg")
    (tmp_path / "result.json").write_text("{}")
    line = {"type": "LineString", "coordinates": [[2.3, 47.4], [float("inf"), 47.5]]}
    (tmp_path / "inf.geojson").write_text(json.dumps({"id": "a", "geometry": line}))
    causes = {
        "inf.geojson": "Street 'a'",
        "far.gpkg": "lies on the survey",
        "points.gpkg": "no layer of lines",
        "none.gpkg": "none.gpkg",
        "result.json": "no result of mcda discover",
    }
    for name, cause in causes.items():
        arguments = "discover", town[0] / "tiles", "--against", tmp_path / name
        assert_refused(*arguments, out=tmp_path / "out", status=1, cause=cause)


def test_open_ground_shows_none_of_a_maps_streets(town, roads, tmp_path):
    tiles = shutil.copytree(town[0] / "tiles", tmp_path / "tiles")
    rework(tiles, shapely.Point(ORIGIN.real, ORIGIN.imag).buffer(500), "grass")
    empty = pipeline.discover(tiles, against=roads)
    assert set(empty.changes["change"]) == {"vanished"} and not empty.record.links
    later = pipeline.discover(town[0] / "tiles", against=empty)
    assert set(later.changes["change"]) == {"appeared"}
