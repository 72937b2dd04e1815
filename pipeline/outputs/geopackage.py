"""Layers as a GeoPackage that opens styled in QGIS."""

from __future__ import annotations

import sqlite3
import tempfile
from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.errors import OutputError, cause_of

if TYPE_CHECKING:
    from pyproj import CRS

    from pipeline.outputs.layers import Layer

# GDAL gives a CRS of this name the number that the standard keeps for it.
_UNDEFINED_CRS = 'LOCAL_CS["Undefined Cartesian SRS"]'
# Equal results must give equal bytes, and GDAL stamps the time.
_TIME = "1970-01-01T00:00:00.000Z"
# Where SQLite counts a file's commits and changes of schema.
_HEADER_COUNTERS = (24, 40, 92)
# A smaller layer is drawn at once without a spatial index, and is quicker to write.
_MIN_INDEXED_FEATURES = 10_000
# The table in which QGIS looks for a layer's default style.
_STYLE_TABLE = """
CREATE TABLE layer_styles (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256),
    f_table_schema TEXT(256), f_table_name TEXT(256), f_geometry_column TEXT(256),
    styleName TEXT(30), styleQML TEXT, styleSLD TEXT, useAsDefault BOOLEAN, description TEXT,
    owner TEXT(30), ui TEXT(30), update_time DATETIME);
INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id)
    VALUES ('layer_styles', 'attributes', 'layer_styles', 0);
"""


def render_geopackage(layers: Sequence[Layer], crs: CRS | None, description: str) -> bytes:
    """The file's bytes. Without a CRS the layers are declared Cartesian and undefined."""
    from pyogrio.errors import DataLayerError, DataSourceError

    from pipeline.outputs.styles import render_style

    try:
        # pyogrio can add a second layer only to a file on disk.
        with tempfile.TemporaryDirectory(prefix="mcda-") as folder:
            path = Path(folder, "layers.gpkg")
            for layer in layers:
                _add_layer(path, layer, crs, description)
            content = path.read_bytes()
    except (OSError, DataLayerError, DataSourceError) as error:
        raise OutputError(
            f"Cannot write spokes.gpkg in the temporary folder: {cause_of(error)}; "
            "make room there, or name another in TMPDIR."
        ) from error
    with _opened(content) as database:
        database.executescript(_STYLE_TABLE)
        database.executemany(
            "INSERT INTO layer_styles VALUES (NULL, '', '', ?, 'geom', ?, ?, '', 1, '', '', '', ?)",
            [(layer.name, layer.name, render_style(layer.name), _TIME) for layer in layers],
        )
        database.execute("UPDATE gpkg_contents SET last_change = ?", [_TIME])
        return _compacted(database)


def _add_layer(path: Path, layer: Layer, crs: CRS | None, description: str) -> None:
    import pyogrio.raw
    import shapely

    pyogrio.raw.write(
        path,
        shapely.to_wkb(layer.geometries()),
        layer.columns().values(),
        layer.fields,
        layer=layer.name,
        driver="GPKG",
        geometry_type=layer.geometry_type,
        crs=crs.to_wkt() if crs else _UNDEFINED_CRS,
        dataset_options={"VERSION": "1.2"},
        layer_options={
            "DESCRIPTION": description,
            "SPATIAL_INDEX": len(layer.rows) >= _MIN_INDEXED_FEATURES,
        },
    )


def empty_layers(content: bytes, names: Collection[str]) -> bytes:
    """The GeoPackage without the features of these layers, in a tenth of GDAL's import time."""
    with _opened(content) as database:
        filled = database.execute("SELECT table_name FROM gpkg_contents WHERE min_x NOT NULL")
        emptied = [name for (name,) in filled.fetchall() if name in names]
        for name in emptied:
            database.execute(f'DELETE FROM "{name}"')
            database.execute("DELETE FROM sqlite_sequence WHERE name = ?", [name])
            database.execute(
                "UPDATE gpkg_contents SET min_x = NULL, min_y = NULL, max_x = NULL, max_y = NULL "
                "WHERE table_name = ?",
                [name],
            )
        return _compacted(database) if emptied else content


def _opened(content: bytes) -> closing[sqlite3.Connection]:
    database = sqlite3.connect(":memory:")
    # Bytes 18 and 19 name the journal. QGIS may have left one that memory cannot have.
    database.deserialize(content[:18] + b"\1\1" + content[20:])
    return closing(database)


def _compacted(database: sqlite3.Connection) -> bytes:
    """The bytes, with no trace of what was overwritten."""
    database.commit()
    database.execute("VACUUM")
    content = bytearray(database.serialize())
    for start in _HEADER_COUNTERS:
        content[start : start + 4] = (1).to_bytes(4)
    return bytes(content)
