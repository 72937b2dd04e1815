import json
import struct

import numpy as np
import pyogrio.raw
import pytest
from pyproj import CRS, Transformer

from pipeline.errors import InputError, UsageError
from pipeline.inputs.site_list import SiteRequest, load_sites
from tests.packing import zipped

LAMBERT = CRS("EPSG:2154")
BOUNDS = (770500.0, 6277500.0, 770650.0, 6277600.0)
SITES = [SiteRequest("Église", 770555.5, 6277541.25, 12.5), SiteRequest("007", 770601, 6277560, 25)]
CLEAN = "id,x,y,radius\nÉglise,770555.5,6277541.25,12.5\n007,770601,6277560,\n"


@pytest.fixture
def read(tmp_path):
    def read(content, crs=LAMBERT, bounds=BOUNDS, radius=None):
        path = tmp_path / "sites [1].txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_sites(str(path), radius).place(crs, bounds)

    return read


def projected(crs):
    transformer = Transformer.from_crs(LAMBERT, crs, always_xy=True)
    return [transformer.transform(site.x, site.y) for site in SITES]


def collection(positions, **members):
    features = [
        {
            "type": "Feature",
            "properties": {"ID": site.id, "radius": site.radius},
            "geometry": {"type": "Point", "coordinates": position},
        }
        for site, position in zip(SITES, positions, strict=True)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features, **members})


def assert_same_sites(found):
    assert [(site.id, site.radius) for site in found] == [(s.id, s.radius) for s in SITES]
    assert np.allclose([(s.x, s.y) for s in found], [(s.x, s.y) for s in SITES], 0, 1e-3)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        f"```csv\n{CLEAN}```\n",
        "# " + CLEAN.replace(",", "   "),
        "Junctions by x and y,,\n\n" + CLEAN.replace("\n", ",,\n,,,\n"),
        CLEAN.replace("radius\n", "radius\n,m,m,m\n# surveyed in May\n"),
        CLEAN + "id,x,y,radius\nTotal,1541156.5,12555101.25,12.5\n",
        'Northing,Note,Site ID,X (m),Radius [m]\n"6,277,541.25","a, b",Église,770555.5,12.5 m\n'
        "6277560,,007,770601,n/a",
    ],
)
def test_a_table_as_people_save_it(read, text):
    assert read(text) == SITES


def test_the_radius_option_serves_sites_without_their_own(read):
    assert [site.radius for site in read(CLEAN, radius=40)] == [12.5, 40]
    for radius in (0, -1, 1e9, float("nan")):
        with pytest.raises(UsageError, match="--radius"):
            read(CLEAN, radius=radius)


def test_an_id_may_start_like_a_comment(read):
    assert read("id,x,y\n#12,770555,6277541\n")[0].id == "#12"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "header id,x,y"),
        ("a,770555,6277541\n", "header id,x,y"),
        ("id,x,y\n", "lists no sites"),
        ("id,x,x,y\na,1,2,3\n", "two columns are headed 'x'"),
        (CLEAN + "007,1,2\n", "line 4: the id '007' is already used by line 3"),
        (CLEAN + ",1,2\n", "line 4: the id is empty"),
        (CLEAN + "c,1\n", "line 4: y is missing"),
        (CLEAN + "c,nan,2\n", "line 4: x 'nan' is not a number"),
        (CLEAN + "c,1e999,2\n", "line 4: .* not a place"),
        (CLEAN + "c,1,2,1e9\n", "line 4: the radius 1e.09 is out of range"),
        (CLEAN + "c,1,2,0\n", "line 4: the radius 0 is out of range"),
        (CLEAN + "c,770555,5,6277541,25\n", "line 4 has 5 cells"),
        ("id;x;y\na;770,555;627,754\n", "decimal comma or a thousands separator"),
        (CLEAN.replace("radius", "radius (ft)"), "not in metres"),
        (CLEAN.replace("x,y", "y,x"), "swapped"),
        *(
            (f"id,x,y\na,{770555.5 * factor},{6277541.5 * factor}", "feet and metres")
            for factor in (0.3048, 3937 / 1200)
        ),
        ("id,x,y\na,{1},{0}".format(*projected(4326)[0]), "look like degrees"),
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        *((CLEAN.encode(code), "CSV UTF-8") for code in ("utf-16", "utf-16-le", "utf-16-be")),
        ("id,x,y\na,1,2\n".encode("utf-16-le"), "CSV UTF-8"),
        ("// junctions\n" + collection(projected(4326)), "does not start with {"),
        (f"```json\n{collection(projected(4326))}\n```", "does not start with {"),
        (zipped({"[Content_Types].xml": b""}), "workbook"),
        (b"\xd0\xcf\x11\xe0", "workbook"),
        (b"SQLite format 3\0....", "not a readable GeoPackage"),
        ('{"features": [', "not valid GeoJSON"),
        (collection(projected(LAMBERT)), "feature 1: .* not a longitude and a latitude"),
        (collection([point[::-1] for point in projected(4326)]), "swapped"),
        (collection(projected(4326)).replace("Point", "LineString"), "no layer of points"),
        (collection(projected(4326)).replace("Point", "LineString", 1), "feature 1 is not a point"),
        (collection([(1, 2)] * 2, crs={"properties": {"name": "Oz"}}), "its CRS is unknown"),
    ],
)
def test_a_fault_is_named(read, content, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(content)
    assert "sites [1].txt" in str(caught.value)


@pytest.mark.parametrize("crs", [LAMBERT, None])
def test_a_site_that_is_merely_elsewhere_is_kept(read, crs):
    assert read("id,x,y\nfar,0,0\n", crs) == [SiteRequest("far", 0, 0)]


def test_longitude_and_latitude_are_projected(read):
    (x0, y0), (x1, y1) = projected(4326)
    assert_same_sites(read(f"name,lat,lon,radius\nÉglise,{y0},{x0},12.5\n007,{y1},{x1}"))
    assert_same_sites(read(collection(projected(4326))))


def test_geojson_that_names_its_crs(read):
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32631"}}
    assert_same_sites(read(collection(projected(32631), crs=crs)))


def test_a_layer_cannot_be_placed_on_a_cloud_without_a_crs(read):
    with pytest.raises(InputError, match="--crs"):
        read(collection(projected(4326)), crs=None)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", None])
def test_geopackage(read, tmp_path, crs):
    path = tmp_path / "sites.gpkg"
    points = [struct.pack("<BIdd", 1, 1, *point) for point in projected(crs or LAMBERT)]
    columns = [np.array(["Église", "007"], object), np.array([12.5, np.nan])]
    pyogrio.raw.write(
        path, np.array(points, object), columns, ["id", "radius"], geometry_type="Point", crs=crs
    )
    assert_same_sites(read(path.read_bytes()))
