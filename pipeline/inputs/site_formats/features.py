"""Sites as point features, in GeoJSON or a GeoPackage."""

import struct
import warnings
from collections.abc import Iterable
from typing import Any

import msgspec

from pipeline.inputs.site_formats.entries import (
    LONGITUDE_LATITUDE,
    Entry,
    Fault,
    check_radius_unit,
    find_roles,
    read_radius,
)


class _Geometry(msgspec.Struct):
    type: str
    coordinates: Any = None


class _Feature(msgspec.Struct):
    geometry: _Geometry | None = None
    properties: dict[str, Any] | None = None
    id: str | int | float | None = None


class _Crs(msgspec.Struct):
    properties: dict[str, Any]


class _Document(_Feature):
    features: list[_Feature] | None = None
    crs: _Crs | None = None


def read_geojson(text: str) -> tuple[list[Entry], str | None]:
    try:
        document = msgspec.json.decode(text, type=_Document)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Fault(f"it is not valid GeoJSON ({error}); export it again.") from None
    entries = []
    features = [document] if document.features is None else document.features
    for count, feature in enumerate(features, 1):
        properties = feature.properties or {}
        position = _position(feature.geometry)
        # The lines of our own `spokes.geojson` are passed over, so that it can serve as a list.
        if position or properties.get("layer") not in ("arms", "links"):
            has_id = feature.id is not None
            name = feature.id if has_id else count
            entries.append(_feature_entry(count, position, properties, name, has_id))
    crs = document.crs.properties.get("name", "") if document.crs else LONGITUDE_LATITUDE
    return entries, str(crs)


def _position(geometry: _Geometry | None) -> tuple[float, float] | None:
    match geometry:
        case _Geometry("Point", [int() | float() as x, int() | float() as y, *_]):
            return x, y
        case _Geometry("MultiPoint", [point]):
            return _position(_Geometry("Point", point))
    return None


def _feature_entry(
    count: int,
    position: tuple[float, float] | None,
    properties: dict[str, Any],
    own_id: object,
    prefer_own_id: bool = False,
) -> Entry:
    where = f"feature {count}"
    if position is None:
        raise Fault(f"{where} is not a point; give each site as one point, in numbers.")
    check_radius_unit(properties)
    given = {key: value for key, value in properties.items() if str(value) not in ("None", "nan")}
    keys, roles = list(given), find_roles(given)
    name = own_id
    if "id" in roles and (keys[roles["id"]].lower() == "id" or not prefer_own_id):
        name = given[keys[roles["id"]]]
    # A column of whole numbers with a gap in it is read as floats.
    text = str(int(name) if isinstance(name, float) and name.is_integer() else name).strip()
    radius = read_radius(where, given[keys[roles["radius"]]]) if "radius" in roles else None
    return Entry(where, text, float(position[0]), float(position[1]), radius)


def read_geopackage(content: bytes) -> tuple[list[Entry], str | None]:
    import pyogrio.raw
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        # GDAL remarks that bytes have no file extension.
        with warnings.catch_warnings(action="ignore"):
            layer = _choose_layer(pyogrio.list_layers(content))
            about, fids, shapes, columns = pyogrio.raw.read(
                content, layer=layer, force_2d=True, return_fids=True
            )
    except (DataSourceError, DataLayerError):
        raise Fault("it is not a readable GeoPackage; export it again.") from None
    entries = []
    for count, (fid, shape, *values) in enumerate(zip(fids, shapes, *columns, strict=True), 1):
        properties = dict(zip(about["fields"], values, strict=True))
        entries.append(_feature_entry(count, _wkb_position(shape), properties, fid))
    crs = about["crs"]
    return entries, None if crs is None or "Undefined" in crs else crs


def _choose_layer(layers: Iterable[tuple[str, str | None]]) -> str:
    names = [name for name, kind in layers if kind and ("Point" in kind or kind == "Unknown")]
    if len(names) > 1 and "sites" not in names:
        raise Fault(f"it has several point layers ({', '.join(names)}); name one of them sites.")
    if not names:
        raise Fault("it has no layer of points; give each site as a single point.")
    return "sites" if "sites" in names else names[0]


def _wkb_position(shape: bytes | None) -> tuple[float, float] | None:
    single_multipoint, point = struct.pack("<BII", 1, 4, 1), struct.pack("<BI", 1, 1)
    shape = (shape or b"").removeprefix(single_multipoint)
    return struct.unpack("<dd", shape[len(point) :]) if shape.startswith(point) else None
