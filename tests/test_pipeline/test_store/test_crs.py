"""Tiles in any CRS come out east, north and in true metres."""

import geopandas
import numpy as np
import pyproj
import pytest

from pipeline.analysis.cloud import open_cloud
from pipeline.cluster import open_cluster
from pipeline.errors import InputError
from pipeline.inputs import reprojection
from pipeline.inputs.crs import reference_of
from tests.commands import run_for_result
from tests.lidar_files import (
    CRS,
    EAST,
    EVERYWHERE,
    NORTH,
    US_FOOT,
    assert_same_points,
    check,
    cut,
    geokeys,
    junction,
    opened,
    problems,
    scatter,
    write_las,
)

EARTH = pyproj.Geod(ellps="WGS84")
DEGREES, GEOCENTRIC = "EPSG:4326", "EPSG:4978"


def about(longitude, latitude, count=300, size=200.0, seed=0):
    """Points in degrees, numbered by their intensity."""
    points, rng = scatter(count, seed), np.random.default_rng(seed)
    start = np.full(count, float(longitude)), np.full(count, float(latitude))
    course = rng.uniform(0, 360, count), size * np.sqrt(rng.random(count))
    points["x"], points["y"], _ = EARTH.fwd(*start, *course)
    points["intensity"], points["withheld"] = np.arange(count), False
    return points


def moved(points, crs, source=DEGREES):
    points, axes = points.copy(), "xyz" if crs == GEOCENTRIC else "xy"
    transformer = pyproj.Transformer.from_crs(source, crs, always_xy=True)
    for axis, values in zip(axes, transformer.transform(*(points[a] for a in axes)), strict=True):
        points[axis] = values
    return points


def write_in(path, points, crs, is_labeled=True, step=1e-8):
    scale = (step, step, 0.001) if pyproj.CRS(crs).is_geographic else 0.001
    return write_las(path, moved(points, crs), crs if is_labeled else None, 6, scale)


def in_order(archive):
    found = archive.read_window(*EVERYWHERE)
    return found[np.argsort(found.intensity)]


def assert_true_to_the_ground(archive, points, turn=3.1):
    found = in_order(archive)
    bearings, _, metres = EARTH.inv(*(points[a][s] for s in (np.s_[:-1], np.s_[1:]) for a in "xy"))
    steps = (np.diff(found.y) + 1j * np.diff(found.x)) * archive.unit_m
    np.testing.assert_allclose(np.abs(steps), metres, rtol=0.01, atol=0.01)
    assert np.abs(np.angle(steps / np.exp(1j * np.radians(bearings)), deg=True)).max() < turn
    assert not archive.skipped


@pytest.mark.parametrize(
    ("crs", "place", "working"),
    [
        ("EPSG:3857", (9, 60), "EPSG:32632"),
        ("EPSG:4326", (-70.6, -33.4), "EPSG:32719"),
        ("EPSG:4326", (179.9, -16.8), "EPSG:32760"),
        ("EPSG:2053", (28.2, -26), "EPSG:32735"),  # west and south
        ("EPSG:5513", (14.4, 50), "EPSG:32633"),  # south and west
        ("EPSG:32631", (18.5, 40.5), "EPSG:32634"),  # a zone 15° away
        ("EPSG:3413", (20, 69.6), "EPSG:32634"),  # polar, and turned by 65°
        ("EPSG:6933", (5, 52), "EPSG:32631"),  # equal in area, and stretched
        (GEOCENTRIC, (5, 52), "EPSG:32631"),
        ("EPSG:2154", (2.3, 48.8), "EPSG:2154"),
        ("EPSG:2263", (-74, 40.7), "EPSG:2263"),
        ("EPSG:3006", (16, 59), "EPSG:3006"),  # its northing comes first
        ("EPSG:6247", (-74.1, 4.7), "EPSG:6247"),  # it has no WKT1
    ],
)
def test_lengths_and_bearings_are_true_in_any_crs(tmp_path, crs, place, working):
    points = about(*place)
    with opened(write_in(tmp_path / "a.laz", points, crs)) as archive:
        assert archive.crs_name == working
        assert_true_to_the_ground(archive, points)
        found, own = in_order(archive), moved(points, archive.input_crs)
        np.testing.assert_allclose(archive.bring(own["x"], own["y"]), [found.x, found.y], atol=0.01)
        heights = points["z"] * (US_FOOT if crs == "EPSG:2263" else 1)
        np.testing.assert_allclose(found.z, heights, atol=0.01)


@pytest.mark.parametrize(("crs", "size"), [(DEGREES, 300), ("EPSG:3857", 2e5), (GEOCENTRIC, 300)])
def test_a_reprojected_window_is_a_crop_of_projs_own_points(tmp_path, crs, size):
    rng, points = np.random.default_rng(0), about(9.5, 60, 40_000, size)
    with opened(write_in(tmp_path / "a.las", points, crs)) as archive:
        whole, expected = in_order(archive), moved(points, archive.crs_name)
        np.testing.assert_allclose([whole.x, whole.y], [expected["x"], expected["y"]], 0, 0.003)
        assert len(archive.read_window(*archive.bounds)) == len(points)
        for _ in range(4):
            x, y = (np.sort(rng.choice(axis, 2)) for axis in (whole.x, whole.y))
            inside = (whole.x >= x[0]) & (whole.x <= x[1]) & (whole.y >= y[0]) & (whole.y <= y[1])
            assert_same_points(archive.read_window(x[0], y[0], x[1], y[1]), whole[inside])
        side = size / 4
        blocks = set(zip(whole.x // side, whole.y // side, strict=True))
        assert set(archive.occupied_blocks(side)) == blocks


def test_a_survey_split_between_two_zones_is_joined(tmp_path):
    points = about(12, 50)
    write_in(tmp_path / "west.laz", points[points["x"] < 12.001], "EPSG:32632")
    write_in(tmp_path / "east.laz", points[points["x"] >= 12.001], "EPSG:32633")
    with opened(tmp_path) as archive:
        assert archive.crs_name == archive.input_crs == "EPSG:32632"
        assert "east.laz in EPSG:32633 reprojected to EPSG:32632" in archive.warnings[0]
        assert_true_to_the_ground(archive, points)


@pytest.mark.parametrize(("first", "later"), [("EPSG:32632", "EPSG:32633"), (DEGREES, DEGREES)])
def test_a_store_keeps_its_crs_as_tiles_come_and_go(tmp_path, first, later):
    tiles, store = tmp_path / "tiles", tmp_path / "store"
    west = write_in(tiles / "west.laz", about(11.9, 50), first)
    with opened(tiles, store=store) as archive:
        assert (archive.input_crs, archive.crs_name) == (first, "EPSG:32632")
    for number in range(3):
        write_in(tiles / f"{number}.laz", about(12.1, 50, seed=number), later)
    for inputs, options in [(tiles, {"store": store}), (store, {})]:
        with opened(inputs, **options) as archive:
            assert (archive.input_crs, archive.crs_name) == (first, "EPSG:32632")
    west.unlink()
    with opened(tiles, store=store) as archive:
        assert (archive.input_crs, archive.crs_name) == (later, "EPSG:32632")
    with opened(tiles) as archive:
        assert archive.crs_name == "EPSG:32633"


def test_a_corrected_label_changes_a_stores_crs(tmp_path):
    tile = write_las(tmp_path / "a.laz", scatter(100))
    for crs in (None, "EPSG:26917", None):
        with opened(tile, store=tmp_path / "store", crs=crs) as archive:
            assert archive.crs_name == (crs or CRS)


@pytest.mark.parametrize("dialect", ["WKT1_ESRI", "WKT1_GDAL", "WKT2_2019"])
def test_a_prj_beside_a_tile_counts_and_decodes_nothing(tmp_path, dialect):
    points, tiles, store = about(-74, 40.7), tmp_path / "tiles", tmp_path / "store"
    write_in(tiles / "a.las", points, "EPSG:2263", is_labeled=False)
    with opened(tiles, store=store) as archive:
        assert archive.crs_name is None
    (tiles / "a.prj").write_text(pyproj.CRS(2263).to_wkt(dialect))
    with opened(tiles, store=store) as archive:
        assert archive.crs_name == "EPSG:2263" and len(archive.changes.changed) == 1
        assert_true_to_the_ground(archive, points)
    assert check(tiles)[0]["crs"] == "EPSG:2263"


@pytest.mark.parametrize("code", [2180, 2193, 3006, 3035, 31467])
def test_a_prj_names_a_crs_whose_northing_comes_first(code):
    assert reference_of(pyproj.CRS(code).to_wkt("WKT1_ESRI")).crs == f"EPSG:{code}"


def test_a_prj_in_windows_1252(tmp_path):
    text = pyproj.CRS(CRS).to_wkt("WKT1_ESRI").replace("WGS_1984_UTM", "Gauß")
    (tmp_path / "a.prj").write_text(text, "cp1252")
    assert check(write_las(tmp_path / "a.las", scatter(9), None))[0]["crs"] == CRS


def test_a_crs_without_a_code_keeps_its_datum_shift(tmp_path):
    crs = "+proj=tmerc +lon_0=9.3 +x_0=50000 +ellps=bessel +towgs84=598,74,418 +type=crs"
    path = write_in(tmp_path / "a.laz", about(9.4, 50, size=0.1), crs, is_labeled=False)
    (tmp_path / "a.prj").write_text(pyproj.CRS(crs).to_wkt("WKT1_GDAL"))
    with opened(path) as archive:
        assert archive.bring(9.4, 50, DEGREES) == pytest.approx(archive.bounds[:2], abs=1)


@pytest.mark.parametrize(
    ("crs", "place"),
    [
        ("EPSG:6247", (-74.1, 4.7)),  # it has no WKT1
        ("+proj=tmerc +lon_0=9.3 +ellps=bessel +towgs84=598,74,418 +type=crs", (9.3, 50)),
    ],
)
def test_results_are_written_in_a_crs_that_is_hard_to_spell(tmp_path, crs, place):
    points, middle = junction(), reprojection.reproject(DEGREES, crs, *place)
    points["x"] += middle[0] - EAST
    points["y"] += middle[1] - NORTH
    tile, sites, out = (tmp_path / name for name in ("a.laz", "sites.csv", "out"))
    sites.write_text("id,lon,lat\na,{},{}".format(*place))
    run_for_result("sites", write_las(tile, points, crs, 6), "--sites", sites, out=out)
    for name, layer in [("spokes.gpkg", "sites"), ("spokes.geojson", None)]:
        written = geopandas.read_file(out / name, layer=layer).to_crs(DEGREES).geometry[0]
        assert (written.x, written.y) == pytest.approx(place, abs=1e-4)


def test_a_prj_that_is_wrong_is_named(tmp_path):
    (tmp_path / "a.prj").write_text(pyproj.CRS(2263).to_wkt())
    assert f"its own CRS, {CRS}, is used" in problems(write_las(tmp_path / "a.las", scatter(9)))
    (tmp_path / "a.prj").write_text("Flown in spring")
    assert ".prj states no CRS" in problems(write_las(tmp_path / "a.las", scatter(9), None))


@pytest.mark.parametrize("crs", [None, "EPSG:4269"])
def test_degrees_without_a_label(tmp_path, crs):
    points = about(-81, 40)
    with opened(write_in(tmp_path / "a.laz", points, DEGREES, False), crs=crs) as archive:
        assert any("WGS 84 is assumed" in warning for warning in archive.warnings) == (not crs)
        assert_true_to_the_ground(archive, points)


@pytest.mark.parametrize(
    ("crs", "zone", "place"), [("EPSG:25832", 32, (9, 51.45)), ("EPSG:4548", 39, (116.4, 39.9))]
)
def test_eastings_that_begin_with_their_zone(tmp_path, crs, zone, place):
    points = moved(about(*place), crs)
    points["x"] += zone * 1e6
    with opened(write_las(tmp_path / "a.laz", points, crs, 6)) as archive:
        assert "zone's number" in archive.warnings[0] and archive.input_crs == archive.crs_name
        corner = reprojection.reproject(archive.crs_name, DEGREES, *archive.bounds[:2])
        assert corner == pytest.approx(place, abs=0.01)


def test_coordinates_outside_their_crs_are_named(tmp_path):
    path = write_las(tmp_path / "a.laz", scatter(100, east=0, north=0), "EPSG:2154")
    assert "outside the area of EPSG:2154" in problems(path)
    with opened(path) as archive:
        assert archive.crs_name == "EPSG:2154" and str(path) in archive.warnings[0]
    path = write_las(path, scatter(100), DEGREES)
    with pytest.raises(InputError, match="outside the area of EPSG:4326"), opened(path):
        pass


def test_a_tile_across_the_180th_meridian(tmp_path):
    points = about(180, -16.8)
    assert "from 0 to 360" in problems(write_in(tmp_path / "a.laz", points, DEGREES, step=1e-6))
    points["x"] %= 360
    with opened(write_las(tmp_path / "a.laz", points, DEGREES, 6, (1e-8, 1e-8, 0.01))) as archive:
        assert_true_to_the_ground(archive, points)


def test_a_label_that_takes_a_tile_from_among_the_others_is_doubted(tmp_path):
    write_las(tmp_path / "a.laz", scatter(200))
    write_las(tmp_path / "b.laz", scatter(100, east=EAST + 100), "EPSG:32618")
    assert "if its label is wrong" in check(tmp_path)[1]["problems"][0]
    with opened(tmp_path, crs=CRS) as archive:
        assert archive.bounds[2] <= EAST + 200 and not archive.warnings


def test_a_tile_on_another_continent_is_skipped_by_name(tmp_path):
    write_in(tmp_path / "a.laz", about(2.3, 48.8), "EPSG:2154")
    far = write_in(tmp_path / "b.laz", about(55.5, -21, 100), "EPSG:2975")
    with opened(tmp_path) as archive:
        (skipped,) = archive.skipped
        assert (archive.crs_name, skipped.file) == ("EPSG:2154", str(far))
        assert "too far from the other tiles" in skipped.reason


def test_a_damaged_tile_leaves_its_gap_in_the_archives_crs(tmp_path):
    write_in(tmp_path / "a.laz", about(9, 60), "EPSG:3857")
    cut(write_in(tmp_path / "b.laz", about(9.1, 60), "EPSG:3857"), -100)
    with opened(tmp_path) as archive:
        x, y = archive.bring(9.1, 60, DEGREES)
        assert archive.skipped_under(x, y, x, y) and not archive.skipped_under(*archive.bounds)


def test_a_compound_code_with_a_contrary_unit_key(tmp_path):
    points = scatter(100, east=330_000, north=1_480_000)
    keys = geokeys({1024: 1, 3072: 7415, 3076: 9002})
    with opened(write_las(tmp_path / "a.las", points, None, vlrs=[keys])) as archive:
        assert archive.unit_m == 0.3048
        assert_same_points(archive.read_window(*EVERYWHERE), points)


def test_analyze_measures_true_metres(tmp_path):
    points = about(9, 60)
    path = write_in(tmp_path / "a.laz", points, "EPSG:3857")
    with open_cluster() as cluster, open_cloud([path], cluster) as found:
        assert (found.crs_name, found.unit_m) == ("EPSG:32632", 1)
        assert np.ptp(found.cloud.points[:, :2], axis=0) == pytest.approx([400, 400], rel=0.1)


def test_proj_stays_off_the_network():
    pyproj.network.set_network_enabled(True)
    try:
        reprojection._transformer.cache_clear()
        assert not reprojection._transformer(CRS, DEGREES).is_network_enabled
    finally:
        pyproj.network.set_network_enabled(False)
    assert reprojection.reproject(CRS, DEGREES, EAST, NORTH)[0] == pytest.approx(-81)
