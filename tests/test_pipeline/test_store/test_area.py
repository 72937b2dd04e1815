"""`--area` reads only the tiles under it."""

import json
import zipfile
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely

from pipeline.errors import InputError, UsageError
from pipeline.inputs.reprojection import reproject
from pipeline.store.plan import plan_update
from tests.commands import run
from tests.lidar_files import CRS, EAST, NORTH, cut, opened, scatter, write_las

BOX = (EAST + 10, NORTH + 10, EAST + 150, NORTH + 50)
# Its box covers all four tiles, and it does not reach the north-eastern one.
TRIANGLE = shapely.Polygon([(EAST, NORTH), (EAST + 180, NORTH), (EAST, NORTH + 180)])


@pytest.fixture
def tiles(tmp_path):
    for number, name in enumerate(["sw", "se", "nw", "ne"]):
        points = scatter(200, number, EAST + number % 2 * 100, NORTH + number // 2 * 100)
        write_las(tmp_path / "tiles" / f"{name}.laz", points, point_format=6)
    return tmp_path / "tiles"


def used(*inputs, **options):
    with opened(*inputs, **options) as archive:
        assert not archive.skipped
        return {Path(tile.name).stem for tile in archive.tiles}


@pytest.mark.parametrize(
    "spelling",
    [
        "{},{},{},{}",
        " {}, {}, {}, {} ",
        "[{} {} {} {}]",
        "{},{} : {},{}",
        "([{0}, {2}], [{1}, {3}])",
        "([{0},{2}],[{1},{3}],[0,99])",
        "{0},{2},{1},{3} [EPSG:32617]",
        "POLYGON (({0} {1}, {2} {1}, {2} {3}, {0} {3}, {0} {1}))",
        None,
    ],
)
def test_tiles_beyond_a_box_are_not_read(tiles, spelling):
    cut(tiles / "ne.laz", -100)
    area = spelling.format(*BOX) if spelling else BOX
    with opened(tiles, area=area) as archive:
        assert archive.area.bounds == BOX
    assert used(tiles, area=area) == {"sw", "se"}


@pytest.mark.parametrize("form", ["geometry", "frame", "a.gpkg", "a.geojson", "a.shp"])
def test_polygons_in_a_crs_of_their_own(tiles, tmp_path, form):
    frame = geopandas.GeoDataFrame(geometry=[TRIANGLE], crs=CRS).to_crs(4326)
    area = {"geometry": TRIANGLE, "frame": frame}.get(form, tmp_path / form)
    if isinstance(area, Path):
        frame.to_file(area)
    assert used(tiles, area=area) == {"sw", "se", "nw"}
    with opened(tiles, area=area) as archive:
        assert archive.area.hausdorff_distance(TRIANGLE) < 0.01


def test_a_box_is_in_the_crs_of_most_tiles_even_where_others_lie(tiles):
    points = scatter(100, east=EAST + 1000)
    points["x"], points["y"] = reproject(CRS, "EPSG:3857", points["x"], points["y"])
    write_las(tiles / "web.laz", points, "EPSG:3857")
    box = (EAST + 1000, NORTH, EAST + 1050, NORTH + 50)
    with opened(tiles, area=box) as archive:
        assert (archive.n_points, archive.input_crs) == (100, CRS)
        assert archive.area.bounds == pytest.approx(box)


def test_zipped_tiles_and_tables_are_chosen_too(tiles):
    for name in ("sw", "ne"):
        with zipfile.ZipFile(tiles / f"{name}.zip", "w", zipfile.ZIP_DEFLATED) as packed:
            packed.write(cut(tiles / f"{name}.laz", -100 if name == "ne" else None), f"{name}.laz")
        (tiles / f"{name}.laz").unlink()
    np.savetxt(tiles / "near.xyz", [[EAST + 20, NORTH + 20, 5]])
    np.savetxt(tiles / "far.xyz", [[EAST + 20, NORTH + 900, 5]])
    assert used(tiles, area=BOX) == {"sw", "se", "near"}


@pytest.mark.parametrize("options", [{}, {"nightly": True}, {"keep_others": True}])
def test_an_area_drops_no_stored_tile(tiles, tmp_path, options):
    store = tmp_path / "store"
    assert used(tiles, store=store, area=BOX, **options) == used(store) == {"sw", "se"}
    used(tiles, store=store, **options)
    (tiles / "ne.laz").unlink()
    write_las(tiles / "nw.laz", scatter(3, north=NORTH + 100))
    plan = plan_update([tiles], store, area=BOX)
    assert (plan.removed, plan.changed, plan.unchanged) == ([], [], 2)
    with opened(tiles, store=store, area=BOX, **options) as archive:
        assert archive.changes == plan
    assert used(store, area=BOX) == {"sw", "se"}
    with opened(store) as archive:
        assert archive.n_points == 800


def test_the_command_ingests_a_district(tiles, tmp_path):
    outcome = run("ingest", tiles, "--store", tmp_path / "s", "--area", ",".join(map(str, BOX)))
    assert "400 points in 2 tiles" in outcome.stderr


@pytest.mark.parametrize("area", ["1,2,3", "3,2,1,4", "1,5;2,5;3,5;4,5", "", (0, 0, np.inf, 1)])
def test_a_wrong_box_is_refused(tiles, area):
    with pytest.raises(UsageError, match="XMIN,YMIN,XMAX,YMAX"):
        used(tiles, area=area)


def test_a_box_with_both_x_first_is_refused(tiles):
    with pytest.raises(UsageError, match="as in 500010,4400010,500150,4400050"):
        used(tiles, area="500010,500150,4400010,4400050")
    assert len(used(tiles, area="0,0,1e7,1e7")) == 4


def test_an_area_without_tiles_says_where_they_are(tiles, tmp_path):
    with pytest.raises(
        InputError, match=f"No tile lies under --area; the tiles span 500.* in {CRS}"
    ):
        used(tiles, area="-81.1,39.7,-80.9,39.8", store=tmp_path / "store")
    assert not (tmp_path / "store").exists()
    point = {"type": "Feature", "properties": {}, "geometry": shapely.Point(0, 0).__geo_interface__}
    (tmp_path / "a.geojson").write_text(json.dumps(point))
    with pytest.raises(InputError, match=r"a\.geojson.*polygon"):
        used(tiles, area=tmp_path / "a.geojson")
