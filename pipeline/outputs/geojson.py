"""Layers as one RFC 7946 GeoJSON collection, in longitude and latitude."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

import msgspec
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from pipeline.outputs.layers import Layer, Point
from pipeline.results import FORMAT_VERSION

NO_CRS = (
    "Longitude and latitude need a CRS (--crs), so spokes.geojson is empty. "
    "The other results are in the cloud's own coordinates."
)
_DECIMALS = 8  # about a millimetre


def find_projection(crs: CRS | None) -> Transformer | None:
    """From `crs` to longitude and latitude, unless it is unknown or merely local."""
    try:
        return Transformer.from_crs(crs, "OGC:CRS84", always_xy=True) if crs else None
    except ProjError:
        return None


def render_geojson(layers: Sequence[Layer], projection: Transformer | None) -> bytes:
    """Every feature, with its layer's name; without a projection, none, and a note of why."""
    collection: dict[str, Any] = {"type": "FeatureCollection", "format_version": FORMAT_VERSION}
    if projection is None:
        return msgspec.json.encode(collection | {"note": NO_CRS, "features": []})
    features = [feature for layer in layers for feature in _features(layer, projection)]
    return msgspec.json.encode(collection | {"features": features})


def _features(layer: Layer, projection: Transformer) -> Iterator[dict[str, Any]]:
    x = [point[0] for shape in layer.shapes for point in shape]
    y = [point[1] for shape in layer.shapes for point in shape]
    degrees = (
        (round(longitude, _DECIMALS), round(latitude, _DECIMALS))
        for longitude, latitude in zip(*projection.transform(x, y), strict=True)
    )
    for row, shape in zip(layer.rows, layer.shapes, strict=True):
        yield {
            "type": "Feature",
            "geometry": _geometry(list(islice(degrees, len(shape)))),
            "properties": {"layer": layer.name, **dict(zip(layer.fields, row, strict=True))},
        }


def _geometry(vertices: list[Point]) -> dict[str, Any] | None:
    if not all(math.isfinite(longitude + latitude) for longitude, latitude in vertices):
        return None
    if len(vertices) == 1:
        return {"type": "Point", "coordinates": vertices[0]}
    parts = _cut_at_antimeridian(vertices)
    if len(parts) == 1:
        return {"type": "LineString", "coordinates": vertices}
    return {"type": "MultiLineString", "coordinates": parts}


def _cut_at_antimeridian(vertices: list[Point]) -> list[list[Point]]:
    parts = [vertices[:1]]
    for (x0, y0), (x1, y1) in pairwise(vertices):
        if 180 < abs(x1 - x0) < 360:
            edge = math.copysign(180, x0)
            latitude = round(y0 + (y1 - y0) * (edge - x0) / (x1 + 2 * edge - x0), _DECIMALS)
            parts[-1].append((edge, latitude))
            parts.append([(-edge, latitude)])
        parts[-1].append((x1, y1))
    return parts
