"""A user's own street lines, with their identifiers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from pipeline.errors import InputError
from pipeline.inputs.vectors import LONGITUDE_LATITUDE, read_features

_ID_HEADING = re.compile(r"(?i)(.*[_ ]|osm|object|way|link|road|edge|to|uu|gu|[fgou]|)id|id_.*")
_LINES = (shapely.GeometryType.LINESTRING, shapely.GeometryType.LINEARRING)


@dataclass(frozen=True)
class StreetLines:
    """`lines` are in `crs`, or where that is None in the input's. A street's parts share its id."""

    name: str
    lines: NDArray[Any]
    ids: list[str]
    crs: str | None


def read_street_file(location: str) -> StreetLines:
    layer = read_features(location, shape="line", preferred="links")
    crs = layer.crs
    # GeoJSON that states no CRS should be in degrees, but is often in the survey's coordinates.
    if crs == LONGITUDE_LATITUDE and (abs(shapely.get_coordinates(layer.geometries)) > 360).any():
        crs = None
    return _gather(layer.name, layer.geometries, layer.fields, layer.fids.tolist(), crs)


def read_street_frame(frame: Any) -> StreetLines:
    """From a GeoDataFrame or a GeoSeries. Without a column of identifiers, its index serves."""
    columns = [name for name in getattr(frame, "columns", ()) if name != frame.geometry.name]
    fields = {str(name): frame[name].to_numpy(object, na_value=None) for name in columns}
    crs = frame.crs and frame.crs.to_wkt()
    return _gather("the given streets", frame.geometry.to_numpy(), fields, list(frame.index), crs)


def _gather(
    name: str,
    geometries: NDArray[Any],
    fields: Mapping[str, NDArray[Any]],
    numbers: Sequence[Any],
    crs: str | None,
) -> StreetLines:
    ids = _identifiers(fields, numbers)
    places, features = shapely.get_coordinates(geometries, return_index=True)
    if len(broken := features[~np.isfinite(places).all(axis=1)]):
        raise InputError(
            f"Street {ids[broken[0]]!r} of {name} has a coordinate that is no number; correct it."
        )
    members, owners = shapely.get_parts(geometries, return_index=True)
    # A collection may hold lines of several parts.
    parts, within = shapely.get_parts(shapely.force_2d(members), return_index=True)
    is_line = np.isin(shapely.get_type_id(parts), _LINES) & (shapely.length(parts) > 0)
    if not is_line.any():
        raise InputError(f"There is no line in {name}; give a layer of streets' centre lines.")
    return StreetLines(name, parts[is_line], [ids[i] for i in owners[within][is_line]], crs)


def _identifiers(fields: Mapping[str, NDArray[Any]], numbers: Sequence[Any]) -> list[str]:
    """The column `id`; else the most varied one named like it; else any text that is unique."""
    columns = {name: [_text(value) for value in values] for name, values in fields.items()}
    variety = {name: len(set(values) - {""}) for name, values in columns.items()}
    named = [name for name in columns if _ID_HEADING.fullmatch(name) and variety[name]]
    named.sort(key=lambda name: (name.lower() != "id", -variety[name]))
    unique = [
        name
        for name, values in fields.items()
        if 0 < variety[name] == len(numbers) and isinstance(values[0], str)
    ]
    chosen = next((columns[name] for name in named + unique), [""] * len(numbers))
    return [text or _text(number) for text, number in zip(chosen, numbers, strict=True)]


def _text(value: Any) -> str:
    """A column of whole numbers with a gap in it is read as floats."""
    if isinstance(value, float | np.floating) and not np.isfinite(value):
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return "" if value is None else str(value).strip()
