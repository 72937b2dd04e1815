"""A file's CRS and units, from its WKT and GeoTIFF keys or from the user."""

import math
from collections.abc import Mapping
from functools import cache, lru_cache

import pyproj
from msgspec.structs import replace
from pyproj.database import get_units_map
from pyproj.exceptions import CRSError, ProjError

from pipeline.errors import UsageError
from pipeline.inputs.boxes import Box
from pipeline.inputs.readers.reading import DEGREES, Reference

_MODEL, _GEOGRAPHIC, _PROJECTED, _UNIT, _VERTICAL, _Z_UNIT = 1024, 2048, 3072, 3076, 4096, 4099
_GEOGRAPHIC_MODEL = 2
_USER_DEFINED = 32767


@lru_cache(maxsize=256)
def read_reference(
    wkt: str, geokeys: tuple[tuple[int, int], ...]
) -> tuple[Reference, tuple[str, ...]]:
    """The reference that a LAS file's records state, and what is wrong with them.

    WKT comes first. Otherwise the unit key outranks the CRS code's own unit, since suppliers
    write the code of a zone in metres beside coordinates in feet.
    """
    keys = dict(geokeys)
    problems = []
    unit = _linear_units().get(keys.get(_UNIT, 0))
    crs = _parse(wkt) if wkt else None
    if crs is None and (crs := _from_keys(keys)) is not None and crs.is_projected and unit:
        own = crs.axis_info[0]
        if not math.isclose(own.unit_conversion_factor, unit.conv_factor, rel_tol=1e-9):
            problems.append(
                f"its CRS code is in {own.unit_name} but its unit key says {unit.name}; "
                "the unit key is used"
            )
            crs = _in_unit(crs, unit)
    if crs is not None:
        reference = _describe(crs)
    else:
        is_degrees = keys.get(_MODEL) == _GEOGRAPHIC_MODEL
        unit_m = unit.conv_factor if unit and not is_degrees else None
        reference = Reference(unit_m=unit_m, unfit=DEGREES if is_degrees else None)
        if wkt or keys.keys() & {_PROJECTED, _GEOGRAPHIC}:
            problems.append("its CRS record is user-defined or malformed, so the CRS is unresolved")
    return replace(reference, z_unit_m=reference.z_unit_m or _z_unit(keys)), tuple(problems)


@cache
def user_reference(text: str) -> Reference:
    """The reference that `--crs` states."""
    crs = _parse(text)
    if crs is None:
        raise UsageError(f"--crs {text[:80]!r} is not a known CRS; give a code such as EPSG:2154.")
    reference = _describe(crs)
    if reference.unfit or not reference.unit_m:
        raise UsageError(
            f"--crs {text[:80]} is not a projected CRS; it must name the one that the points "
            "are in, and points in degrees must be reprojected first."
        )
    return reference


def reproject_box(box: Box, source: str, target: str) -> Box | None:
    """The box that holds `box` in another CRS, or None if there is none."""
    try:
        moved = _transformer(source, target).transform_bounds(*box, densify_pts=2)
    except ProjError:
        return None
    return moved if all(map(math.isfinite, moved)) else None


@lru_cache(maxsize=64)
def _transformer(source: str, target: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def _parse(text: str) -> pyproj.CRS | None:
    try:
        crs = pyproj.CRS.from_user_input(text)
    except CRSError:
        return None
    horizontal = _horizontal(crs)
    # Some writers put a nameless local system where they know none.
    is_known = horizontal.is_projected or horizontal.is_geographic or horizontal.is_geocentric
    return crs if is_known else None


def _horizontal(crs: pyproj.CRS) -> pyproj.CRS:
    while crs.is_bound or crs.is_compound:
        crs = crs.source_crs if crs.is_bound and crs.source_crs else crs.sub_crs_list[0]
    return crs


def _from_keys(keys: Mapping[int, int]) -> pyproj.CRS | None:
    # In a projected model, the geographic key is only the projection's base.
    is_projected = _PROJECTED in keys or keys.get(_MODEL, _GEOGRAPHIC_MODEL) != _GEOGRAPHIC_MODEL
    code = keys.get(_PROJECTED if is_projected else _GEOGRAPHIC, 0)
    if keys.get(_MODEL) == _GEOGRAPHIC_MODEL and not 0 < code < _USER_DEFINED:
        code = keys.get(_GEOGRAPHIC, 0)
    return _parse(f"EPSG:{code}") if 0 < code < _USER_DEFINED else None


def _z_unit(keys: Mapping[int, int]) -> float | None:
    if unit := _linear_units().get(keys.get(_Z_UNIT, 0)):
        return unit.conv_factor
    try:
        vertical = pyproj.CRS.from_epsg(keys[_VERTICAL])
    except (KeyError, CRSError):
        return None
    return vertical.axis_info[0].unit_conversion_factor if vertical.is_vertical else None


def _describe(crs: pyproj.CRS) -> Reference:
    heights = [axis.unit_conversion_factor for axis in crs.axis_info if axis.direction == "up"]
    z_unit_m = _standard_unit(heights[0]) if heights else None
    horizontal = _horizontal(crs).to_2d()
    authority = horizontal.to_authority("EPSG", min_confidence=70)
    name = ":".join(authority) if authority else horizontal.to_wkt()
    title = name if authority else horizontal.name
    if horizontal.is_geographic:
        return Reference(name, title, None, z_unit_m, DEGREES)
    unit_m = _standard_unit(horizontal.axis_info[0].unit_conversion_factor)
    unfit = "its coordinates are geocentric" if horizontal.is_geocentric else None
    return Reference(name, title, unit_m, z_unit_m, unfit)


def _standard_unit(metres: float) -> float:
    """One value for a unit, to however many digits a file spells it."""
    known = (unit.conv_factor for unit in _linear_units().values())
    return next((factor for factor in known if math.isclose(factor, metres, rel_tol=1e-9)), metres)


def _in_unit(crs: pyproj.CRS, unit: pyproj.database.Unit) -> pyproj.CRS:
    definition = crs.to_json_dict()
    definition.pop("id", None)
    definition["name"] += f" ({unit.name})"
    linear = {"type": "LinearUnit", "name": unit.name, "conversion_factor": unit.conv_factor}
    for axis in definition["coordinate_system"]["axis"]:
        axis["unit"] = linear
    return pyproj.CRS.from_json_dict(definition)


@cache
def _linear_units() -> dict[int, pyproj.database.Unit]:
    return {int(unit.code): unit for unit in get_units_map("EPSG", "linear").values()}
