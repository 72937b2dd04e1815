"""Layers as a GeoPackage 1.2.

Written with SQLite alone: importing GDAL's bindings takes longer than analysing a small area, and
GDAL stamps the time, so that equal results would differ.
"""

import sqlite3
import struct
from collections.abc import Sequence
from contextlib import closing

from pyproj import CRS

from pipeline.outputs.layers import Layer, Point

_UNDEFINED_CARTESIAN, _UNDEFINED_GEOGRAPHIC, _WGS84, _UNREGISTERED = -1, 0, 4326, 100_000
_COLUMN_TYPES = {str: "TEXT", int: "INTEGER", float: "REAL"}
_SCHEMA = """
PRAGMA application_id = 0x47504B47;
PRAGMA user_version = 10200;
CREATE TABLE gpkg_spatial_ref_sys (
    srs_name TEXT NOT NULL, srs_id INTEGER NOT NULL PRIMARY KEY, organization TEXT NOT NULL,
    organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL, description TEXT);
CREATE TABLE gpkg_contents (
    table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL, identifier TEXT UNIQUE,
    description TEXT DEFAULT '',
    last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
    min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE,
    srs_id INTEGER REFERENCES gpkg_spatial_ref_sys(srs_id));
CREATE TABLE gpkg_geometry_columns (
    table_name TEXT NOT NULL UNIQUE REFERENCES gpkg_contents(table_name),
    column_name TEXT NOT NULL, geometry_type_name TEXT NOT NULL,
    srs_id INTEGER NOT NULL REFERENCES gpkg_spatial_ref_sys(srs_id),
    z TINYINT NOT NULL, m TINYINT NOT NULL, PRIMARY KEY (table_name, column_name));
"""


def render_geopackage(layers: Sequence[Layer], crs: CRS | None, description: str) -> bytes:
    """The file's bytes. Without a CRS the layers are declared Cartesian and undefined."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(_SCHEMA)
        srs_id = _add_reference_systems(database, crs)
        for layer in layers:
            _add_layer(database, layer, srs_id, description)
        database.commit()
        return database.serialize()


def _add_reference_systems(database: sqlite3.Connection, crs: CRS | None) -> int:
    """Add the three that the standard requires, and `crs`, whose number is returned."""
    systems = [
        ("Undefined Cartesian SRS", _UNDEFINED_CARTESIAN, "NONE", -1, "undefined"),
        ("Undefined geographic SRS", _UNDEFINED_GEOGRAPHIC, "NONE", 0, "undefined"),
        _describe(CRS(_WGS84)),
        *([_describe(crs)] if crs else []),
    ]
    insert = "INSERT OR IGNORE INTO gpkg_spatial_ref_sys VALUES (?, ?, ?, ?, ?, NULL)"
    database.executemany(insert, systems)
    return systems[-1][1] if crs else _UNDEFINED_CARTESIAN


def _describe(crs: CRS) -> tuple[str, int, str, int, str]:
    code = crs.to_epsg(min_confidence=100)
    number = code or _UNREGISTERED
    return crs.name, number, "EPSG" if code else "NONE", number, crs.to_wkt("WKT1_GDAL")


def _add_layer(database: sqlite3.Connection, layer: Layer, srs_id: int, description: str) -> None:
    geometry = layer.geometry.upper()
    columns = ", ".join(f'"{name}" {_COLUMN_TYPES[kind]}' for name, kind in layer.fields.items())
    database.execute(
        f'CREATE TABLE "{layer.name}" '
        f"(fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, geom {geometry}, {columns})"
    )
    x = [point[0] for shape in layer.shapes for point in shape]
    y = [point[1] for shape in layer.shapes for point in shape]
    extent = (min(x), min(y), max(x), max(y)) if x else (None,) * 4
    database.execute(
        "INSERT INTO gpkg_contents "
        "VALUES (?, 'features', ?, ?, '1970-01-01T00:00:00.000Z', ?, ?, ?, ?, ?)",
        (layer.name, layer.name, description, *extent, srs_id),
    )
    database.execute(
        "INSERT INTO gpkg_geometry_columns VALUES (?, 'geom', ?, ?, 0, 0)",
        (layer.name, geometry, srs_id),
    )
    database.executemany(
        f'INSERT INTO "{layer.name}" VALUES (NULL, ?{", ?" * len(layer.fields)})',
        (
            (_encode(shape, layer.geometry, srs_id), *row)
            for shape, row in zip(layer.shapes, layer.rows, strict=True)
        ),
    )


def _encode(shape: list[Point], geometry: str, srs_id: int) -> bytes:
    """A little-endian header without an envelope, and then well-known binary."""
    header = struct.pack("<2sBBi", b"GP", 0, 1, srs_id)
    is_point = geometry == "Point"
    start = struct.pack("<BI", 1, 1) if is_point else struct.pack("<BII", 1, 2, len(shape))
    return header + start + b"".join(struct.pack("<dd", *point) for point in shape)
