"""Units, CRSs, tilings and flags: each must leave a junction's points and arms as they were."""

import laspy
import numpy as np
import pyproj
import pytest

from pipeline.analysis.cloud import open_cloud
from pipeline.cluster import open_cluster
from tests.commands import run_for_result
from tests.lidar_files import (
    CRS,
    EAST,
    NORTH,
    US_FOOT,
    along,
    assert_same_points,
    check,
    cut,
    geokeys,
    junction,
    opened,
    read_all,
    scatter,
    write_las,
)

BEARINGS = (20, 110, 290)
# The same projection of North Carolina, in metres and in US survey feet.
METRES, FEET = "EPSG:32119", "EPSG:2264"


@pytest.fixture
def find(tmp_path):
    """Run `mcda sites` on the folder of tiles, at places that default to the junction."""

    def run_sites(*options, places=((EAST, NORTH),), status=0):
        rows = "".join(f"{n},{x},{y}\n" for n, (x, y) in enumerate(places))
        (tmp_path / "sites.csv").write_text(f"id,x,y\n{rows}")
        arguments = ("sites", tmp_path / "tiles", "--sites", tmp_path / "sites.csv", *options)
        return run_for_result(*arguments, out=tmp_path / "out", status=status)

    return run_sites


@pytest.fixture
def tiles(tmp_path):
    return tmp_path / "tiles"


def arms(result):
    spokes = result["sites"][0]["spokes"]
    found = np.array(sorted((arm["bearing"], arm["radius"], arm["width"]) for arm in spokes))
    assert found[:, 0] == pytest.approx(BEARINGS, abs=3)
    return found


def in_feet(points, axes="xyz"):
    points = points.copy()
    for axis in axes:
        points[axis] /= US_FOOT
    return points


def quarters(points):
    quarter = 2 * (points["x"] > EAST) + (points["y"] > NORTH)
    return [points[quarter == number] for number in range(4)]


def test_any_tiling_format_scale_or_suffix_gives_the_same_points_and_arms(tiles, find):
    points = junction(BEARINGS)
    whole = write_las(tiles / "whole.laz", points)
    expected = arms(find())
    whole.unlink()
    first, second, third, fourth = quarters(points)
    write_las(tiles / "A.LAS", first, offset=(0, 0, 0))
    write_las(tiles / "B.LAZ", second, point_format=3, scale=0.001)
    write_las(tiles / "C.COPC.LAZ", third, point_format=6)
    write_las(tiles / "Straße été" / "d.laz", fourth)
    write_las(tiles / "empty.las", points[:0])
    assert_same_points(read_all(tiles), points)
    assert arms(find()) == pytest.approx(expected, abs=0.2)


def test_feet_give_the_same_arms_in_metres(tiles, find):
    write_las(tiles / "a.laz", junction(BEARINGS), METRES)
    expected = arms(find())
    write_las(tiles / "a.laz", in_feet(junction(BEARINGS)), FEET, scale=0.001)
    result = find(places=[(EAST / US_FOOT, NORTH / US_FOOT)])
    assert (result["crs"], result["unit_m"]) == (FEET, pytest.approx(US_FOOT))
    assert arms(result) == pytest.approx(expected, abs=0.5)
    assert any("vertical unit" in warning for warning in result["warnings"])


def test_one_grid_in_two_units_is_joined(tiles):
    points = scatter(300)
    write_las(tiles / "a.laz", points[:100], METRES)
    write_las(tiles / "b.laz", points[100:200], METRES)
    write_las(tiles / "c.laz", in_feet(points[200:]), FEET, scale=1e-6)
    assert_same_points(read_all(tiles), points)


def test_a_tie_of_units_goes_to_metres_and_is_told(tiles):
    points = scatter(300)
    write_las(tiles / "a.laz", in_feet(points[:200]), FEET, scale=1e-6)
    write_las(tiles / "b.laz", points[200:], METRES)
    with opened(tiles) as archive:
        assert (archive.crs_name, archive.unit_m) == (METRES, 1)
        assert f"a.laz in {FEET} converted to {METRES}" in "".join(archive.warnings)


def test_heights_in_their_own_unit(tiles):
    points = scatter(100)
    write_las(tiles / "a.laz", in_feet(points, "z"), "EPSG:26917+6360", point_format=6, scale=1e-6)
    assert_same_points(read_all(tiles), points)


def test_a_truncated_tile_marks_the_sites_that_it_touches(tiles, find):
    write_las(tiles / "good.laz", junction(BEARINGS))
    bad = write_las(tiles / "bad.laz", scatter(150_000, east=EAST + 1000))
    cut(bad, bad.stat().st_size // 2)
    result = find(places=[(EAST, NORTH), (EAST + 990, NORTH + 50)], status=3)
    assert [site["status"] for site in result["sites"]] == ["ok", "skipped_tile"]
    (skipped,) = result["skipped"]
    assert skipped["file"] == str(bad) and "cut short" in skipped["reason"]


def test_a_disc_beyond_the_archive_is_flagged(tiles, find):
    write_las(tiles / "a.laz", junction(BEARINGS))
    (site,) = find("--radius", 150)["sites"]
    assert (site["status"], site["radius"]) == ("partial", 150)
    assert find(places=[(EAST + 65, NORTH)])["sites"][0]["status"] == "partial"


@pytest.mark.parametrize("point_format", [1, 6])
def test_withheld_points_make_no_arm(tiles, find, point_format):
    false = junction([200])
    false = false[along(false, 200)]
    false["withheld"] = True
    points = np.concatenate([junction(BEARINGS), *[false] * 5])
    write_las(tiles / "a.laz", points, point_format=point_format)
    assert len(arms(find())) == 3


def test_noise_and_withheld_points_are_left_out_and_counted(tiles):
    points = scatter(100)
    points["withheld"] = np.arange(100) >= 96
    points["classification"][:5], points["z"][:5] = [7, 7, 7, 18, 18], [-90] * 3 + [900] * 2
    write_las(tiles / "a.laz", points, point_format=6)
    with open_cluster() as cluster, open_cloud([tiles], cluster) as found:
        assert (found.n_points, found.cloud.n_points) == (100, 91)
        assert sorted(found.cloud.points[:, 2]) == pytest.approx(sorted(points["z"][5:96]))
        assert found.warnings == ["left out by default: 5 points of noise and 4 withheld"]


def test_an_empty_crs_record_is_an_unknown_crs(tiles):
    record = laspy.VLR("LASF_Projection", 2112, record_data=b"")
    path = write_las(tiles / "a.las", scatter(100), None, vlrs=[record])
    with opened(path) as archive:
        assert archive.crs is None and f"no CRS is known for {path}" in archive.warnings[0]
    with opened(path, crs=CRS) as archive:
        assert (archive.crs_name, archive.warnings) == (CRS, [])


def test_user_defined_keys_still_give_the_unit(tiles):
    keys = geokeys({1024: 1, 3072: 32767, 3076: 9002})
    (report,) = check(write_las(tiles / "a.las", scatter(100), None, vlrs=[keys]))
    assert (report["crs"], report["unit_m"]) == (None, 0.3048)
    assert "unresolved" in report["problems"][0]
    wkt = laspy.VLR("LASF_Projection", 2112, record_data=pyproj.CRS(2994).to_wkt().encode())
    (report,) = check(write_las(tiles / "a.las", scatter(100), None, vlrs=[keys, wkt]))
    assert report["crs"] == "EPSG:2994"


def test_a_tile_without_a_crs_joins_only_its_neighbours(tiles):
    write_las(tiles / "a.laz", scatter(100))
    write_las(tiles / "near.laz", scatter(100, east=EAST + 100), None)
    far = write_las(tiles / "far.laz", scatter(100, east=0, north=0), None)
    with opened(tiles) as archive:
        assert archive.n_points == 200 and "near.laz" in archive.warnings[0]
        assert [item.file for item in archive.skipped] == [str(far)]
