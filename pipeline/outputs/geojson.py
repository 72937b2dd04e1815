"""Layers as one RFC 7946 GeoJSON collection, in longitude and latitude."""

import io
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError
lazy import pyogrio.raw
lazy import shapely

from pipeline.outputs.layers import Layer
from pipeline.results import FORMAT_VERSION

NO_CRS = (
    "Longitude and latitude need a CRS (--crs), so spokes.geojson is empty. "
    "The other results are in the cloud's own coordinates."
)
_DECIMALS = 8  # about a millimetre


class _Written(msgspec.Struct):
    features: list[msgspec.Raw]


@lru_cache(maxsize=4)
def horizontal_crs(name: str | None) -> CRS | None:
    return CRS(name).to_2d() if name else None


@lru_cache(maxsize=4)
def find_projection(crs_name: str | None) -> Transformer | None:
    """From the CRS to longitude and latitude, unless it is unknown or merely local."""
    crs = horizontal_crs(crs_name)
    try:
        return Transformer.from_crs(crs, "OGC:CRS84", always_xy=True) if crs else None
    except ProjError:
        return None


def render_geojson(layers: Sequence[Layer], projection: Transformer | None) -> bytes:
    """Every feature, with its layer's name; without a projection, none, and a note of why."""
    collection: dict[str, Any] = {"type": "FeatureCollection", "format_version": FORMAT_VERSION}
    if projection is None:
        return msgspec.json.encode(collection | {"note": NO_CRS, "features": []})
    # Written together, every feature would carry the other layers' fields as nulls.
    features = [item for layer in layers if layer.rows for item in _features(layer, projection)]
    return msgspec.json.encode(collection | {"features": features})


def _features(layer: Layer, projection: Transformer) -> list[msgspec.Raw]:
    columns = {"layer": np.full(len(layer.rows), layer.name, object), **layer.columns()}
    file = io.BytesIO()
    pyogrio.raw.write(
        file,
        shapely.to_wkb(layer.geometries(projection)),
        columns.values(),
        columns,
        layer=layer.name,
        driver="GeoJSON",
        geometry_type=layer.geometry_type,
        crs="EPSG:4326",
        layer_options={
            "RFC7946": True,
            "COORDINATE_PRECISION": _DECIMALS,
            # Or a site named "[1]" would be written as a list.
            "AUTODETECT_JSON_STRINGS": False,
        },
    )
    return msgspec.json.decode(file.getvalue(), type=_Written).features
