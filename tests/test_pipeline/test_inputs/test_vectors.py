"""Layers in any vector format, and sites as other tools export them."""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import CRS

from pipeline.errors import InputError
from pipeline.inputs.site_list import SiteRequest, load_sites
from pipeline.inputs.vectors import read_features
from tests.packing import served, zipped

UTM = CRS("EPSG:32612")
PLACES = [(500010.5, 4400020.25), (500050.0, 4400060.0)]
SITES = gpd.GeoDataFrame({"name": ["Église", "007"]}, geometry=shapely.points(PLACES), crs=UTM)


def assert_placed(given, ids=("Église", "007"), **options):
    sites = load_sites(given).place(UTM, (500000, 4400000, 500100, 4400100), **options)
    assert sorted(site.id for site in sites) == sorted(ids)
    np.testing.assert_allclose(sorted((site.x, site.y) for site in sites), PLACES, 0, 0.05)


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize(
    "suffix",
    ["shp", "gpkg", "fgb", "geojson", "geojsonl", "kml", "gml", "gpx", "tab", "gdb", "parquet"],
)
def test_sites_in_any_format_and_place(tmp_path, suffix):
    path, layer = tmp_path / f"sites.{suffix}", SITES.to_crs(4326)
    if suffix == "parquet":
        layer.to_parquet(path)
    else:
        layer.to_file(path, driver="KML" if suffix == "kml" else None)
    path = path.with_stem("my sites!")
    for file in list(tmp_path.iterdir()):
        file.rename(file.with_stem(path.stem))
    before = contents(tmp_path)
    assert_placed(path)
    assert contents(tmp_path) == before
    with served(tmp_path) as (url, _):
        assert_placed(f"{url}/{path.name}?sig=1")
    (tmp_path / "all.zip").write_bytes(zipped({f"in/{n}": data for n, data in before.items()}))
    assert_placed(tmp_path / "all.zip")
    assert_placed(tmp_path / "all.zip" / "in" / path.name)


def test_a_shapefile_without_its_companions(tmp_path):
    SITES.to_file(tmp_path / "a.shp")
    (tmp_path / "a.prj").unlink()
    assert_placed(tmp_path / "a.shp")
    (tmp_path / "a.shx").unlink()
    with pytest.raises(InputError, match=r"\.shx is missing"):
        load_sites(tmp_path / "a.shp")


@pytest.mark.parametrize(
    ("header", "row", "ids"),
    [
        ("osmid,y,x,street_count", "100{n},{y},{x},4", ["1000", "1001"]),
        ("osmid,y,x,junction", "100{n},{y},{x},roundabout", ["1000", "1001"]),
        ("X,Y,fid,name", '{x},{y},"{n}",High Street', ["0", "1"]),
        ("X,Y,osmid,y,x", "{x},{y},7{n},39.7,-111", ["70", "71"]),
        ("wkt_geom\tfid", "Point ({x} {y})\t{n}", ["0", "1"]),
        (",x,y,lanes", "{n},{x},{y},4", ["1", "2"]),
        ("OID_,POINT_X,POINT_Y", "{n},{x},{y}", ["0", "1"]),
        ("place,x,y", "at {n},{x},{y}", ["at 0", "at 1"]),
        ("WKT,node_id", '"POINT ({x} {y})",n{n}', ["n0", "n1"]),
        ("name,x,y,note", ',{x},{y},"two\nlines"', ["1", "2"]),
    ],
)
def test_a_table_as_other_tools_export_it(tmp_path, header, row, ids):
    rows = (row.format(n=n, x=x, y=y) for n, (x, y) in enumerate(PLACES))
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]))
    assert_placed(tmp_path / "a.csv", ids)


def test_the_nodes_of_an_unprojected_osmnx_graph(tmp_path):
    nodes = SITES.to_crs(4326).drop(columns="name").set_axis(pd.Index([71, 72], name="osmid"))
    nodes = nodes.assign(y=nodes.geometry.y, x=nodes.geometry.x, junction=["yes", None])
    nodes.to_csv(tmp_path / "nodes.csv")
    nodes.to_file(tmp_path / "nodes.gpkg")
    for given in (nodes, tmp_path / "nodes.csv", tmp_path / "nodes.gpkg"):
        assert_placed(given, ["71", "72"])


def test_geojson_with_an_empty_name_and_numbers_as_text(tmp_path):
    document = json.loads(SITES.assign(name=["", "1"], radius=["12.5", 7]).to_json(drop_id=True))
    for feature in document["features"]:
        feature["geometry"]["coordinates"] = [*map(str, feature["geometry"]["coordinates"])]
    (tmp_path / "a.geojson").write_text(json.dumps(document))
    assert load_sites(tmp_path / "a.geojson").sites == [
        SiteRequest("feature 1", *PLACES[0], 12.5),
        SiteRequest("1", *PLACES[1], 7),
    ]
    for number, feature in enumerate(document["features"]):
        feature["id"] = number
    (tmp_path / "a.geojson").write_text(json.dumps(document))
    assert_placed(tmp_path / "a.geojson", ["0", "1"])


def test_sites_from_a_data_frame():
    assert_placed(SITES.to_crs(3857))
    assert_placed(SITES.set_index("name"))
    assert_placed(SITES.geometry, ["1", "2"])
    assert_placed(SITES.drop(columns="name").rename_axis("osmid"), ["0", "1"])
    assert_placed(pd.DataFrame(PLACES, columns=["x", "y"]), ["1", "2"])
    with pytest.raises(InputError, match="row 1 is not a point"):
        load_sites(SITES.set_geometry(SITES.buffer(1)))


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_sites_without_a_crs_are_in_that_of_the_input_files(crs):
    assert_placed(SITES.to_crs(crs).set_crs(None, allow_override=True), input_crs=crs)


def test_the_layer_is_chosen_by_shape_and_then_by_name(tmp_path):
    path, line = tmp_path / "a.gpkg", shapely.LineString(PLACES)
    SITES.to_file(path, layer="places")
    for name in ("arms", "links"):
        gpd.GeoDataFrame({"of": [name]}, geometry=[line], crs=UTM).to_file(path, layer=name)
    links = read_features(path, "line", preferred="links")
    assert (links.fields["of"][0], links.geometries[0], links.crs) == ("links", line, "EPSG:32612")
    assert_placed(path)
    for shape, cause in [("line", r"several line layers \(arms"), ("polygon", "no layer of")]:
        with pytest.raises(InputError, match=cause):
            read_features(path, shape)


LINKING = {
    "crs.geojson": '{"type": "FeatureCollection", "crs": {"type": "link", "properties": '
    '{"href": "URL/crs"}}, "features": [{"type": "Feature", "geometry": '
    '{"type": "Point", "coordinates": [1, 2]}}]}',
    "a.vrt": "<OGRVRTDataSource><OGRVRTLayer name='a'><SrcDataSource>/vsicurl/URL/a.gpkg"
    "</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>",
    "service.gml": "<OGRWFSDataSource><URL >URL/wfs</URL ></OGRWFSDataSource>",
    "schema.gml": '<wfs:FeatureCollection xmlns:wfs="http://www.opengis.net/wfs" '
    'xmlns:gml="http://www.opengis.net/gml" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
    'xsi:schemaLocation="a URL/wfs?SERVICE=WFS&amp;VERSION=1.0.0&amp;TYPENAME=a&amp;'
    'REQUEST=DescribeFeatureType"></wfs:FeatureCollection>',
}


@pytest.mark.parametrize("name", LINKING)
def test_a_layer_makes_no_request(tmp_path, name):
    with served(tmp_path) as (url, requests):
        content = LINKING[name].replace("URL/", f"{url}/").replace("URL >", "URL>")
        (tmp_path / name).write_text(content)
        (tmp_path / "a.zip").write_bytes(zipped({name: content}))
        for given in (name, "a.zip"):
            with pytest.raises(InputError):
                load_sites(tmp_path / given).place(UTM, None)
    assert requests == []
