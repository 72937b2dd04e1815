"""Which columns of a file are its points, by the conventions of the program that wrote it."""

import pickle

import cloudpickle
import dask
import dask.dataframe as dd
import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import xarray as xr
import zarr

from mcda.errors import McdaError
from pipeline.analysis import cloud
from tests.lidar_files import CRS, load, load_blocks, problems, read_all, scatter, write_las

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
RNG = np.random.default_rng(0)
XYZ = (RNG.normal(size=(120, 3)) * 10 + [100, 200, 30]).round(2)
RGB = RNG.integers(1, 256, (120, 3)).astype("u1")
FRAME = pd.DataFrame(XYZ, columns=list("xyz"))
LINES = ["1.5,2.5,3.5", "4.5,5.5,6.5", "7.5,8.5,9.5", "1.25,2.25,3.25"]


def outcome(path, lines):
    path.write_text("\n".join(lines))
    try:
        return sorted(np.nan_to_num(load(path)[0], nan=-1).tolist())
    except McdaError as error:
        return str(error).split("line ")[1][1:]


@pytest.mark.parametrize("header", [[], ["x,y,z"], ["a,b,c"], ["Survey of May", "x,y,z"]])
@pytest.mark.parametrize(
    "row", ["1.5,oops,bad", "oops,bad,1.5", "nan,nan,nan", "0,1,2", "NA,,", "1.5"]
)
def test_a_first_row_is_treated_as_it_would_be_lower_down(tmp_path, header, row):
    lower = outcome(tmp_path / "a.csv", [*header, LINES[0], row, *LINES[1:]])
    assert outcome(tmp_path / "a.csv", [*header, row, *LINES]) == lower
    assert isinstance(lower, str) or len(lower) == 5


def test_words_under_the_header_are_units_or_are_mentioned(tmp_path):
    for row, n_warnings in [("m,m,m", 0), ("east,north,up;", 0), ("oops,bad,worse", 1)]:
        (tmp_path / "a.csv").write_text("\n".join(["x,y,z", row, *LINES]))
        rows, warnings = load(tmp_path / "a.csv")
        assert (len(rows), len(warnings)) == (4, n_warnings)


@pytest.mark.parametrize("width", [3, 4, 6, 7])
def test_pts(tmp_path, width):
    intensity = RNG.integers(-2048, 2048, (120, 1))
    rows = np.hstack([XYZ, *[intensity] * (width in (4, 7)), *[RGB] * (width > 4)])
    with open(tmp_path / "a.pts", "w") as file:
        for scan in (rows[:50], rows[50:]):
            np.savetxt(file, scan, "%g", header=str(len(scan)), comments="")
    assert sorted(load(tmp_path / "a.pts")[0].tolist()) == sorted(XYZ.tolist())
    points = read_all(tmp_path / "a.pts")
    assert points.intensity.sum() == intensity.sum() * (width in (4, 7))
    assert points.green.sum() == RGB[:, 1].sum() * (width > 4)
    lines = (tmp_path / "a.pts").read_text().splitlines()
    (tmp_path / "a.pts").write_text("\n".join(lines[:-1]))
    with pytest.raises(McdaError, match="promises 120 points, file holds 119"):
        load(tmp_path / "a.pts")


def test_a_ply_vertex_lies_at_its_x_y_and_z(tmp_path):
    properties = "".join(f"property double {name}\n" for name in ("x", "y", "z", "quality"))
    header = f"ply\nformat ascii 1.0\ncomment é\nelement vertex 1\n{properties}end_header\n"
    (tmp_path / "a.ply").write_text(f"{header}1 2 3 4\n", "cp1252")
    assert load(tmp_path)[0].tolist() == [[1, 2, 3]]


FRAMES = {
    "Dask": lambda path: dd.from_pandas(FRAME, npartitions=12).to_parquet(path),
    "Dask, CSV": lambda path: dd.from_pandas(FRAME, npartitions=12).to_csv(f"{path}/part-*.csv"),
    "Dask, unnamed": lambda path: dd.from_array(XYZ, columns=[*"012"]).to_parquet(path),
    "named index": lambda path: (
        FRAME.set_axis(XYZ[:, 0]).rename_axis("t").to_parquet(path / "a.pq")
    ),
    "x as index": lambda path: FRAME.set_index("x").to_parquet(path / "a.pq"),
    "two levels": lambda path: FRAME.set_axis([*RGB.T[:2]]).to_parquet(path / "a.pq"),
    "numbered": lambda path: FRAME.assign(**{"No.": 1, "node_id": 2, "level_0": 3}).to_csv(
        path / "a.csv"
    ),
    "also in degrees": lambda path: FRAME.assign(lon=2.5, lat=48.5).to_csv(path / "a.csv"),
    "a worded class": lambda path: FRAME.assign(classification="ground").to_csv(path / "a.csv"),
    "a date": lambda path: FRAME.assign(gps_time=pd.Timestamp(0)).to_parquet(path / "a.pq"),
    "lists": lambda path: pd.DataFrame({"position": list(XYZ)}).to_parquet(path / "a.pq"),
    "GeoArrow": lambda path: gpd.GeoDataFrame(geometry=gpd.points_from_xy(*XYZ.T)).to_parquet(
        path / "a.parquet", geometry_encoding="geoarrow"
    ),
    "XYZ": lambda path: np.savetxt(path / "a.xyz", np.hstack([XYZ, RGB])),
    "PTS with normals": lambda path: np.savetxt(path / "a.pts", np.hstack([XYZ, RGB, XYZ])),
    "saved twice": lambda path: FRAME.assign(**{"Unnamed: 0.1": 1}).to_csv(path / "a.csv"),
    "GeoParquet": lambda path: gpd.GeoDataFrame(geometry=gpd.points_from_xy(*XYZ.T)).to_parquet(
        path / "a.parquet"
    ),
}


@pytest.mark.parametrize("name", FRAMES)
def test_an_index_is_no_dimension(tmp_path, name):
    FRAMES[name](tmp_path)
    np.testing.assert_array_equal(load(tmp_path)[0], XYZ)


def test_the_parts_of_a_table_share_one_warning(tmp_path):
    FRAMES["Dask"](tmp_path)
    (warning,) = load(tmp_path)[1]
    assert "and 11 more" in warning


def test_a_class_in_the_names_of_parquets_folders(tmp_path):
    twice = pd.concat([FRAME.assign(classification=code) for code in (2, 7)], ignore_index=True)
    twice.to_parquet(tmp_path / "a", partition_cols=["classification"], index=False)
    assert np.bincount(read_all(tmp_path).classification)[[2, 7]].tolist() == [120, 120]
    assert sorted(load(tmp_path)[0].tolist()) == sorted(XYZ.tolist())


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("a.txt", "//X Y Z Reflectance R G B\n120"),
        ("a.txt", "//X Y Z Intensity Rf Gf Bf"),
        ("a.xyz", "x y z i r g b"),
        ("a.xyzrgb", ""),
    ],
)
def test_intensity_and_colour_as_scanners_head_them(tmp_path, name, header):
    np.savetxt(tmp_path / name, np.hstack([XYZ, -XYZ[:, :1], RGB]), header=header, comments="")
    points = read_all(tmp_path)
    assert (points.intensity.min(), points.blue.sum()) == (
        np.float32(-XYZ[:, 0].max()),
        RGB[:, 2].sum(),
    )


@pytest.mark.parametrize(
    ("header", "unit"),
    [
        ("x (m),y (m),z (cm)", 0.01),
        ("easting_m,northing_m,elevation_ft", 0.3048),
        ("x,y,z\nm,m,US survey feet", 1200 / 3937),
    ],
)
def test_heights_in_another_unit(tmp_path, header, unit):
    np.savetxt(tmp_path / "a.csv", XYZ / [1, 1, unit], delimiter=",", header=header, comments="")
    np.testing.assert_allclose(np.sort(load(tmp_path)[0], axis=0), np.sort(XYZ, axis=0))


def test_a_fourth_column_without_a_name_is_lidars_intensity(tmp_path):
    np.savetxt(tmp_path / "a.txt", np.hstack([XYZ, RGB[:, :1]]))
    assert read_all(tmp_path).intensity.sum() == RGB[:, 0].sum()
    assert "taken as x, y, z and intensity" in problems(tmp_path)


def test_a_readme_among_tables_is_named_and_not_read(tmp_path):
    FRAME.to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "README.txt").write_text("Flown in 2020\nversion 2\n")
    rows, (warning,) = load(tmp_path)
    assert len(rows) == 120 and "README.txt" in warning


COLUMNS = {axis: ("point", FRAME[axis].to_numpy()) for axis in "xyz"}
COLORS = {"rgb": (("point", "band"), RGB)}
TIMES = ("point", pd.date_range("2020", periods=120))
DATASETS = {
    "columns": xr.Dataset(COLUMNS, {"point": np.arange(120), "time": TIMES}),
    "columns and colours": xr.Dataset(COLUMNS | COLORS),
    "as coordinates": xr.Dataset(COLORS, COLUMNS),
    "a class of zeros": xr.Dataset(COLUMNS | {"classification": ("point", np.zeros(120, "u1"))}),
    "from a frame": FRAME.set_axis([*"abc"], axis=1).to_xarray(),
    "matrix and colours": xr.Dataset({"cloud": (("point", "axis"), XYZ)} | COLORS),
    "named axes": xr.Dataset(
        {"cloud": (("point", "axis"), XYZ[:, ::-1])}, {"axis": np.array([*"zyx"], object)}
    ),
}


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("name", DATASETS)
def test_a_zarr_group_from_xarray(tmp_path, name, version):
    DATASETS[name].to_zarr(tmp_path / "a.zarr", zarr_format=version)
    assert sorted(load(tmp_path / "a.zarr")[0].tolist()) == sorted(XYZ.tolist())


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    "encoding",
    [
        {"dtype": "i2", "scale_factor": 0.01, "add_offset": 100, "_FillValue": -32768},
        {"dtype": "i4", "scale_factor": 0.01, "missing_value": -1},
        {"_FillValue": -9999.0},
    ],
)
def test_packed_and_missing_values_are_those_that_xarray_reads(tmp_path, version, encoding):
    values = XYZ.copy()
    values[7, 1] = np.nan
    matrix = xr.Dataset({"cloud": (("point", "axis"), values)})
    columns = xr.Dataset({a: ("point", v) for a, v in zip("xyz", values.T, strict=True)})
    for number, dataset in enumerate((matrix, columns)):
        path = tmp_path / f"{number}.zarr"
        dataset.to_zarr(path, zarr_format=version, encoding=dict.fromkeys(dataset, encoding))
        np.testing.assert_allclose(load(path)[0], values, atol=1e-9)


@pytest.mark.parametrize(
    "marking",
    [
        {"fill_value": -9999},
        {"attributes": {"nodata": -9999}},
        {"attributes": {"valid_min": 0}},
        {"attributes": {"valid_range": [0, 1000]}},
    ],
)
def test_other_marks_of_a_missing_value(tmp_path, marking):
    values = XYZ.copy()
    values[7, 1], values[8, 2] = np.nan, 0
    zarr.create_array(tmp_path / "a.zarr", data=np.nan_to_num(values, nan=-9999), **marking)
    np.testing.assert_array_equal(load(tmp_path)[0], values)


def test_zarr_records_in_a_nested_group(tmp_path):
    records = np.ascontiguousarray(XYZ).view([(axis, "f8") for axis in "xyz"]).ravel()
    zarr.create_group(tmp_path / "a.zarr", zarr_format=2).create_array("scan/all", data=records)
    np.testing.assert_array_equal(load(tmp_path)[0], XYZ)


def test_the_attributes_beside_a_zarr_matrix(tmp_path):
    arrays = {"points": (("point", "axis"), XYZ), "intensity": ("point", RGB[:, 0] / 256)}
    xr.Dataset(arrays | COLORS).to_zarr(tmp_path / "a.zarr")
    points = read_all(tmp_path)
    assert [256 * points.intensity.sum(), points.green.sum()] == RGB[:, :2].sum(axis=0).tolist()
    assert sorted(load(tmp_path)[0].tolist()) == sorted(XYZ.tolist())


def test_a_zarr_group_is_read_by_workers_where_it_lies(tmp_path, monkeypatch):
    monkeypatch.setattr(cloud, "MEMORY_VALUES", 0)
    dataset = xr.Dataset(COLUMNS | {"mass": ("point", RGB[:, 0])}).chunk(50)
    packing = {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -1}
    dataset.to_zarr(tmp_path / "a.zarr", encoding={"x": packing})

    def sending(graph, keys):
        return dask.get(pickle.loads(cloudpickle.dumps(dict(graph))), keys)

    with dask.config.set(scheduler=sending):
        np.testing.assert_allclose(load(tmp_path, weights="mass")[0], XYZ)


def test_a_zarr_group_as_lidar(tmp_path):
    heights = {"z": ("point", XYZ[:, 2] / 0.3048, {"units": "ft"})}
    dataset = xr.Dataset(COLUMNS | COLORS | heights).chunk(50)
    dataset.to_zarr(tmp_path / "a.zarr")
    points = read_all(tmp_path / "a.zarr")
    assert points.blue.sum() == RGB[:, 2].sum()
    np.testing.assert_allclose(np.sort(points.z), np.sort(XYZ[:, 2]))
    (tmp_path / "a.zarr/y/c/1").unlink()
    with pytest.raises(McdaError, match="missing"):
        load(tmp_path / "a.zarr")


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_a_table_in_degrees_or_a_distorting_grid_is_reprojected(tmp_path, crs):
    x, y = pyproj.Transformer.from_crs(CRS, crs, always_xy=True).transform(
        XYZ[:, 0] + 500_000, XYZ[:, 1] + 6_000_000
    )
    FRAME.assign(x=x, y=y).to_csv(tmp_path / "a.csv", index=False)
    given = load(tmp_path, crs=crs)[0]
    (tmp_path / "a.prj").write_text(pyproj.CRS(crs).to_wkt("WKT1_ESRI"))
    for rows in (given, load(tmp_path)[0]):
        np.testing.assert_allclose(rows.std(axis=0), XYZ.std(axis=0), rtol=0.01)
    if crs == "EPSG:3857":
        assert "distorts lengths" in load(tmp_path, columns=["x", "y"])[1][0]


def test_degrees_beside_other_dimensions_are_refused(tmp_path):
    places = gpd.points_from_xy(*(XYZ / [1e4, 1e4, 1]).T)
    gpd.GeoDataFrame({"mass": RGB[:, 0]}, geometry=places, crs=4326).to_parquet(tmp_path / "a.pq")
    with pytest.raises(McdaError, match=r"a\.pq: its coordinates are in degrees"):
        load(tmp_path)
    assert load_blocks(tmp_path, columns=["-", "-", "x", "y", "z"])[1].crs_name == "EPSG:32631"


def test_a_stated_crs_comes_with_a_table(tmp_path):
    xr.Dataset(COLUMNS, {"spatial_ref": ((), 0, {"crs_wkt": CRS})}).to_zarr(tmp_path / "a.zarr")
    gpd.GeoDataFrame(geometry=gpd.points_from_xy(*XYZ.T), crs=CRS).to_parquet(tmp_path / "b.pq")
    for name in ("a.zarr", "b.pq"):
        assert load_blocks(tmp_path / name)[1].crs_name == CRS


@pytest.mark.parametrize(
    ("dataset", "cause"),
    [
        (
            xr.Dataset({"z": (("y", "x"), np.ones((3, 3)))}, {"x": [1, 2, 3], "y": [4, 5, 6]}),
            "grid",
        ),
        (xr.Dataset({"cloud": (("axis", "point"), XYZ.T)}), "transpose"),
    ],
)
def test_zarr_that_has_no_point_a_row(tmp_path, dataset, cause):
    dataset.to_zarr(tmp_path / "a.zarr")
    with pytest.raises(McdaError, match=cause):
        load(tmp_path / "a.zarr")


@pytest.mark.parametrize("in_memory", [True, False])
@pytest.mark.parametrize("labels", [["a", "b c", "#d"], [2**60, 2**60 + 1, 7]])
def test_weights_and_groups_are_no_dimensions(tmp_path, monkeypatch, in_memory, labels):
    monkeypatch.setattr(cloud, "MEMORY_VALUES", 10**6 * in_memory)
    frame = FRAME.assign(Mass=RGB[:, 0], id=labels * 40)[["x", "Mass", "id", "y", "z"]]
    frame[:40].to_csv(tmp_path / "a.csv", index=False)
    frame[40:80].to_csv(tmp_path / "b.csv", index=False, sep=";", decimal=",")
    frame[80:].to_parquet(tmp_path / "c.parquet", index=False)
    blocks, found = load_blocks(tmp_path, weights="mass", groups="3")
    assert (found.columns, found.warnings) == (("x", "y", "z"), [])
    points, weights, groups = (
        np.concatenate([getattr(block, name) for block in blocks])
        for name in ("points", "weights", "groups")
    )
    np.testing.assert_array_equal(np.column_stack([points, weights]), frame[[*"xyz", "Mass"]])
    assert pd.factorize(groups)[0].tolist() == [0, 1, 2] * 40
    with pytest.raises(McdaError, match=r"no column 'weight' \(its columns: x, Mass, id"):
        load(tmp_path, weights="weight")


def test_weights_and_groups_of_lidar(tmp_path):
    points = scatter(100)
    points["withheld"] = False
    path = write_las(tmp_path / "a.laz", points)
    (block,), _ = load_blocks(path, weights="Intensity", groups="class")
    assert block.weights.sum() == points["intensity"].sum()
    assert sorted(block.groups) == sorted(points["classification"])
    with pytest.raises(McdaError, match="name one of intensity"):
        load(path, weights="mass")
