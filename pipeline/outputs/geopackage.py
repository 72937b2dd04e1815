"""Layers as a GeoPackage that opens styled in QGIS."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

lazy import pyogrio.raw
lazy import shapely
lazy from pyogrio.errors import DataLayerError, DataSourceError
lazy from pyproj import CRS

from pipeline.errors import OutputError, cause_of
from pipeline.outputs.geopackage_edits import compacted, open_database
from pipeline.outputs.styles import render_style
lazy from pipeline.outputs.layers import Layer

# GDAL gives a CRS of this name the number that the standard keeps for it.
_UNDEFINED_CRS = 'LOCAL_CS["Undefined Cartesian SRS"]'
# Equal results must give equal bytes, and GDAL stamps the time.
_TIME = "1970-01-01T00:00:00.000Z"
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
    with open_database(content) as database:
        database.executescript(_STYLE_TABLE)
        database.executemany(
            "INSERT INTO layer_styles VALUES (NULL, '', '', ?, 'geom', ?, ?, '', 1, '', '', '', ?)",
            [(layer.name, layer.name, render_style(layer.name), _TIME) for layer in layers],
        )
        database.execute("UPDATE gpkg_contents SET last_change = ?", [_TIME])
        return compacted(database)


def _add_layer(path: Path, layer: Layer, crs: CRS | None, description: str) -> None:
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
