"""`--area`: the district to which a run is limited."""

import math
import os
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from pipeline.errors import InputError, UsageError
from pipeline.inputs.crs import reference_of
from pipeline.inputs.reprojection import reproject
from pipeline.inputs.vectors import read_features

_NUMBERS = re.compile(r"[-+\d.,;:eE\s()\[\]]*")
# Both give the two x first: ([1,2],[3,4]) and 1,2,3,4 [EPSG:2154].
_PDAL_BOUNDS = re.compile(r"\s*\(\s*\[[^]]*\]\s*,\s*\[[^]]*\]\s*(,\s*\[[^]]*\]\s*)?\)\s*")
_QGIS_EXTENT = re.compile(rf"({_NUMBERS.pattern})\[([A-Za-z]+:\w+)\]\s*")
_WKT = re.compile(r"(?i)\s*(multi)?polygon\s*z?\s*\(")
# A box this many times as wide as it would be with the two x first was given in that order.
_MISORDERED = 100
# A straight edge bends in another CRS, so it is cut into pieces of this part of the area's size.
_PIECE = 0.01


@dataclass(frozen=True)
class Area:
    """Polygons in `crs`, which is None for the input's."""

    geometry: shapely.Geometry
    crs: str | None = None

    def drawn_in(self, crs: str | None, input_crs: str | None) -> shapely.Geometry:
        """The polygons in `crs`. They are empty if it cannot hold them."""
        source = self.crs or input_crs
        if source == crs:
            return self.geometry
        if source is None or crs is None:
            raise InputError(
                "--area has a CRS and the points have none, so it cannot be placed; "
                "give theirs with --crs."
            )
        west, south, east, north = self.geometry.bounds
        pieces = shapely.segmentize(self.geometry, _PIECE * max(east - west, north - south))
        moved = reproject(source, crs, *shapely.get_coordinates(pieces).T).T
        if not np.isfinite(moved).all():
            return shapely.Polygon()
        return shapely.make_valid(shapely.transform(pieces, lambda _: moved))


def read_area(given: Any) -> Area:
    """From four numbers, a box or WKT as text, a file of polygons, a geometry or a GeoDataFrame."""
    if isinstance(given, Area):
        return given
    if isinstance(given, shapely.Geometry):
        return _united([given], None, "The area")
    if hasattr(given, "geometry"):
        return _united(list(given.geometry), given.crs and given.crs.to_wkt(), "The area")
    if isinstance(given, str) and is_typed_area(given):
        return _typed(given)
    if isinstance(given, str | os.PathLike):
        features = read_features(os.fspath(given), shape="polygon")
        return _united(features.geometries, features.crs, features.name)
    return _box(given, given)


def is_typed_area(text: str) -> bool:
    """Whether this is the area itself, and not the name of a file."""
    return bool(_WKT.match(text) or _QGIS_EXTENT.fullmatch(text) or _NUMBERS.fullmatch(text))


def _typed(text: str) -> Area:
    """A box or WKT, as people type them or copy them from other programs."""
    if _WKT.match(text):
        return _united([shapely.from_wkt(text, on_invalid="ignore")], None, "--area")
    extent = _QGIS_EXTENT.fullmatch(text)
    numbers = re.findall(r"[^,;:\s()\[\]]+", extent[1] if extent else text)
    if _PDAL_BOUNDS.fullmatch(text) or (extent and len(numbers) == 4):
        numbers = numbers[0:4:2] + numbers[1:4:2]
    if extent and not reference_of(extent[2]).crs:
        raise UsageError(f"--area names {extent[2]}, which is not a known CRS; correct it.")
    return Area(_box(numbers, text).geometry, reference_of(extent[2]).crs if extent else None)


def _box(numbers: Any, given: Any) -> Area:
    try:
        west, south, east, north = map(float, numbers)
    except TypeError, ValueError:
        west = south = east = north = math.nan
    if not (0 < east - west < math.inf and 0 < north - south < math.inf):
        raise UsageError(
            f"--area {given!r} is not a box; give XMIN,YMIN,XMAX,YMAX with decimal points and "
            "each minimum below its maximum, or a file of polygons."
        )
    sides = south - west, north - east
    if min(sides) > 0 and _MISORDERED * max(sides) < east - west:
        raise UsageError(
            f"--area {given!r} seems to give both x first; give XMIN,YMIN,XMAX,YMAX, "
            f"as in {west:.12g},{east:.12g},{south:.12g},{north:.12g}."
        )
    return Area(shapely.box(west, south, east, north))


def _united(geometries: Any, crs: str | None, name: str) -> Area:
    parts = shapely.get_parts(shapely.make_valid(geometries))
    union = shapely.union_all(parts[shapely.area(parts) > 0])
    if union.is_empty:
        raise InputError(f"{name} holds no polygon; give polygons or XMIN,YMIN,XMAX,YMAX.")
    return Area(union, crs)
